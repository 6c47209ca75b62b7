"""What tuning leaves: the weights that changed, and the rows that changed them."""

import hashlib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from shotcast.core.errors import InputError
from shotcast.data.modality import Modality
from shotcast.encoding.encoder import Encoder, Model

_KEYS, _WEIGHTS = "tuned.keys", "tuned.weights."
TUNABLE = ("sentence-transformers", "transformers", "timm")
WHAT_TUNES = "Tuning takes a sentence-transformers, transformers or timm model with its torch weights, as --encoder."


@dataclass(frozen=True, eq=False, repr=False)
class Tuned:
    weights: dict[str, np.ndarray]
    """The tensors that differ from those of the encoder as it was published."""
    keys: np.ndarray
    """The `row_keys` of the rows that it was tuned on."""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(name.encode() + self.weights[name].tobytes())
        return digest.hexdigest()

    def arrays(self) -> dict[str, np.ndarray]:
        return {_KEYS: self.keys} | {_WEIGHTS + name: weight for name, weight in self.weights.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Tuned | None":
        """Copies, since a file's arrays may be mapped. Arrays with other names are ignored."""
        if _KEYS not in arrays:
            return None
        names = [name for name in arrays if name.startswith(_WEIGHTS)]
        return cls({name.removeprefix(_WEIGHTS): np.array(arrays[name]) for name in names}, np.array(arrays[_KEYS]))


def row_keys(modality: Modality, examples: Iterable[Any]) -> np.ndarray:
    """A hash of each example's content, which is the same for a picture in its file and in memory."""
    digests = (hashlib.sha256(modality.substance(modality.read(example))).digest() for example in examples)
    return np.array([int.from_bytes(digest[:8], "little") for digest in digests], np.uint64)


def check_tunable(model: Model) -> None:
    """This loads the model, which then stays loaded."""
    encoder = model.load()
    if encoder.module is None or encoder.settings.get("library") not in TUNABLE:
        raise InputError(f"{model.name} cannot be tuned. {WHAT_TUNES}")


def copied(encoder: Encoder) -> Encoder:
    """With a module of its own. A library's `forward` is a partial that holds the module, so it follows the copy."""
    module, backbone, forward = deepcopy((encoder.module, encoder.backbone, encoder.forward))
    return replace(encoder, module=module, backbone=backbone, forward=forward)


def with_tuning(base: Model, tuned: Tuned | None) -> Model:
    if tuned is None or tuned.digest == base.tuning:
        return base
    load = cache(partial(_load, base, tuned))
    return replace(base, load=load, tuning=tuned.digest, tuned=tuned, tuned_keys=tuned.keys)


def _load(base: Model, tuned: Tuned) -> Encoder:
    check_tunable(base)
    import torch

    encoder = copied(base.load())
    shapes = {name: tuple(weight.shape) for name, weight in encoder.module.state_dict().items()}
    if any(shapes.get(name) != weight.shape for name, weight in tuned.weights.items()):
        raise InputError(f"The tuned weights do not fit {base.name}. Give the encoder that was tuned, or tune again.")
    encoder.module.load_state_dict({name: torch.tensor(weight) for name, weight in tuned.weights.items()}, strict=False)
    return encoder
