"""What every kind of model is reduced to, before and after it is loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError, one_of, whole_number
from shotcast.data.modality import Modality
from shotcast.data.provenance import TAPPED as TAPPED

if TYPE_CHECKING:
    import numpy as np

    from shotcast.encoding.pixels import Pixels
    from shotcast.encoding.tuned import Tuned

FINAL = "final"
"""The layer name of a model's own pooled features."""
NO_LIMIT = 1_000_000
"""Tokenizers mark "no limit" with a number past this."""


@dataclass(frozen=True, kw_only=True)
class Graph:
    """An ONNX file, how images are prepared for it, and how one of its outputs becomes features."""

    path: Path
    output: str
    pooling: str = "none"
    normalize: bool = False
    pixels: "Pixels | None" = None


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """A loaded model."""

    forward: Callable[[Any], Any]
    """A batch to its features."""
    prepare: Callable[[Any], Any] | None = None
    """One image, or a list of texts, to what `forward` takes. Without it, `forward` takes a list of examples."""
    module: Any = None
    """The torch module that holds the weights."""
    backbone: Any = None
    """The module whose parts are the layers, where that is not `module` itself."""
    trunk: str = ""
    """The part of that whose blocks follow each other, where it has several side by side."""
    taps: tuple[tuple[str, int], ...] = ()
    """For an export with inner layers, the name and width of each one that `forward` gives."""
    tokens: Callable[[list[str]], list[int]] | None = None
    """Each text's length before truncation."""
    max_tokens: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    source_classes: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    tokenizer: Any = None
    """One of the tokenizers library's, set to truncate as the model needs. An export takes it along."""
    graph: Graph | None = None
    """What `forward` runs, for an ONNX encoder."""

    @property
    def layered(self) -> Any:
        return self.module if self.backbone is None else self.backbone


@dataclass(frozen=True, kw_only=True)
class Model:
    """A model that is identified but not yet loaded: enough to find its features in the cache."""

    name: str
    revision: str | None
    load: Callable[[], Encoder]
    borrowed: bool = False
    """The caller's own object, which is handed back as it was."""
    layer: str | None = None
    """The layer of its original that an export gives."""
    cache_key: Mapping[str, Any] | None = None
    """What decides the features besides the revision. None keeps them out of the cache: the caller's code could
    change, and an export has to run where nothing can be written."""
    trained_on: Callable[[Path], bool] | None = None
    """For a training run, whether an image's file lies among those that it learned from."""
    prompt: str | None = None
    """What was asked for or assumed. With None, a model puts its own before each text, if it has one."""
    caveats: tuple[Caveat, ...] = ()
    fitted: bool = False
    """Whether it has to match features that were made earlier."""
    tuning: str | None = None
    """The digest of its tuned weights."""
    tuned: "Tuned | None" = None
    """Those weights, for a classifier to store. An export has them in its graph instead."""
    tuned_keys: "np.ndarray | None" = None


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a model runs. `shotcast.embed` describes the fields."""

    device: Any = None
    batch_size: int | None = None
    precision: Literal["auto", "full"] = "auto"
    cache: bool = True
    trust_remote_code: bool = False
    preprocess: Callable[[Any], Any] | None = None
    prompt: str | None = None

    def __post_init__(self) -> None:
        one_of("precision", self.precision, ("auto", "full"))
        if self.batch_size is not None:
            whole_number("The batch size", self.batch_size)
        if not isinstance(self.prompt, str | None):
            raise InputError(f"The prompt must be a text, such as 'query: ', not {self.prompt!r}.")


def prompted(encoder: Encoder, prompt: str | None) -> Encoder:
    """The encoder with `prompt` put before every text."""
    if not prompt:
        return encoder

    def after_prompt(step: Callable[[list[str]], Any]) -> Callable[[list[str]], Any]:
        return lambda texts: step([prompt + text for text in texts])

    tokens = None if encoder.tokens is None else after_prompt(encoder.tokens)
    return replace(encoder, prepare=after_prompt(encoder.prepare or list), tokens=tokens)


def wrong_modality(name: str, modality: Modality) -> InputError:
    return InputError(
        f"{name} does not embed {modality.noun}s, which is what the input holds. "
        f"Choose an encoder of {modality.noun}s, or another column with --column."
    )


def gist(error: BaseException) -> str:
    """A library's own message, short enough to quote."""
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
