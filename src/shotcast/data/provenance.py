"""Where features came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

TAPPED = "auto"
"""The layer name of a model's own features with those of inner layers beside them."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where features came from. Every field is optional."""

    encoder: str | None = None
    """The model's name, or its folder."""
    revision: str | None = None
    """A commit or a digest that identifies the weights."""
    tuning: str | None = None
    """A digest of the weights that tuning put in place of some of those."""
    layer: str | None = None
    taps: tuple[tuple[str, int], ...] = ()
    """For the layer "auto", the name and width of each layer in the features, in order. The last layer comes first."""
    modality: str | None = None
    """"image" or "text"."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Pooling, preprocessing and whatever else decides the features, as JSON values."""
    data: str | None = None
    """The file or folder that was embedded."""
    source_classes: tuple[str, ...] = ()
    """Classes that the encoder was trained on. No new-class guarantee is given on them."""

    def last_layer(self) -> "Provenance":
        """That of the first tap's columns alone."""
        return replace(self, layer=None, taps=()) if self.taps else self

    def trained_on(self, classes: Iterable[object]) -> list[str]:
        """Those of `classes` that are source classes, whatever their case or outer spaces."""
        source = {str(name).strip().casefold() for name in self.source_classes}
        return [str(name) for name in classes if str(name).strip().casefold() in source]


def read_provenance(stored: dict[str, Any]) -> Provenance:
    origin = Provenance(**stored)
    taps = tuple((name, width) for name, width in origin.taps)
    names = (origin.encoder, origin.revision, origin.tuning, origin.layer, origin.modality, origin.data)
    if not (
        isinstance(origin.settings, Mapping)
        and all(isinstance(name, str | None) for name in (*names, origin.settings.get("prompt")))
        and all(isinstance(name, str) and isinstance(width, int) and width > 0 for name, width in taps)
    ):
        raise ValueError("its provenance has a field of the wrong type")
    return replace(origin, source_classes=tuple(stored["source_classes"]), taps=taps)
