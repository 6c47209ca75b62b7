"""Where features came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where features came from. Every field is optional."""

    encoder: str | None = None
    """The model's name, or its folder."""
    revision: str | None = None
    """A commit or a digest that identifies the weights."""
    layer: str | None = None
    modality: str | None = None
    """"image" or "text"."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Pooling, preprocessing and whatever else decides the features, as JSON values."""
    data: str | None = None
    """The file or folder that was embedded."""
    source_classes: tuple[str, ...] = ()
    """Classes that the encoder was trained on. No new-class guarantee is given on them."""

    def trained_on(self, classes: Iterable[object]) -> list[str]:
        """Those of `classes` that are source classes, whatever their case or outer spaces."""
        source = {str(name).strip().casefold() for name in self.source_classes}
        return [str(name) for name in classes if str(name).strip().casefold() in source]


def read_provenance(stored: dict[str, Any]) -> Provenance:
    return replace(Provenance(**stored), source_classes=tuple(stored["source_classes"]))
