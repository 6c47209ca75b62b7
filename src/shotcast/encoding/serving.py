"""The encoder that a classifier was fitted on, loaded once and kept, and the raw examples that it takes."""

import math
import os
import re
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shotcast.core.errors import InputError
from shotcast.core.results import Progress
from shotcast.data.embeddings import Provenance
from shotcast.data.identity import check_same_encoder
from shotcast.data.read.examples import are_images, image_rows, text_rows
from shotcast.data.rows import Rows
from shotcast.encoding.encoder import FINAL, Model, Options
from shotcast.encoding.forward import Runner, running
from shotcast.encoding.models import as_model
from shotcast.encoding.pipeline import Encoded, encode_with

_UNCACHED = Options(cache=False)


class Embedder:
    """Embeds as `provenance` says that features were embedded, and refuses an encoder that turns out to be another.

    `encoder` is where that encoder is now: a folder that has moved, an export, or the caller's module or function.
    Threads may share an `Embedder`, and take turns. A pickle or a copy holds no weights.
    """

    def __init__(self, provenance: Provenance, *, encoder: Any = None, options: Options = _UNCACHED) -> None:
        self.provenance, self.encoder = provenance, encoder
        self.layer = provenance.layer or FINAL
        self.options = replace(options, prompt=provenance.settings.get("prompt", options.prompt))
        self._models: dict[str, _Kept] = {}
        self._turn = threading.Lock()

    def __call__(self, rows: Rows, progress: Progress | None = None) -> Encoded:
        """The features are in `layers[self.layer]`, with a caveat where the encoder cannot be checked."""
        with self._turn:
            kept = self._kept(str(rows.provenance.modality))
            encoded = encode_with(rows, kept.model, [self.layer], self.options, progress, kept.start)
        features = encoded.layers[self.layer]
        doubts = check_same_encoder(self.provenance, features.provenance)
        return replace(encoded, layers={self.layer: features.noting(*doubts)})

    def _kept(self, modality: str) -> "_Kept":
        if modality not in self._models:
            encoder = whereabouts(self.provenance) if self.encoder is None else self.encoder
            self._models[modality] = _Kept(as_model(encoder, modality, self.options), self.layer, self.options)
        return self._models[modality]

    def __reduce__(self) -> tuple[Any, ...]:
        named = self.encoder if isinstance(self.encoder, str | os.PathLike) else None
        return partial(Embedder, encoder=named, options=replace(self.options, preprocess=None)), (self.provenance,)


class _Kept:
    """A model that stays ready from its first use on. The caller's own is handed back after every use."""

    def __init__(self, model: Model, layer: str, options: Options) -> None:
        self.model = model
        self._running = partial(running, model, [layer], options)
        self._open = ExitStack()

    @cached_property
    def _runner(self) -> Runner:
        return self._open.enter_context(self._running())

    def start(self) -> AbstractContextManager[Runner]:
        return self._running() if self.model.borrowed else nullcontext(self._runner)


def whereabouts(origin: Provenance) -> str:
    """The name that loads the very weights that made these features."""
    name, revision = origin.encoder, origin.revision or ""
    if name and not os.path.isabs(name) and re.fullmatch("[0-9a-f]{40}", revision):
        return f"{name}@{revision}"
    if name and os.path.isdir(name):
        return name
    known = f"came from {name}, which is not here to load" if name else "do not name their encoder"
    raise InputError(f"The classifier's features {known}. Give features, or the encoder's name or folder as --encoder.")


def as_examples(values: Any, modality: str | None) -> Rows | None:
    """Texts, image paths, PIL images or arrays of bytes as rows to embed, and None for anything else, such as features.

    `modality` is the encoder's, and decides whether a string is a text or a path.
    """
    if isinstance(values, str | os.PathLike | Image.Image):
        raise InputError("Give a list of examples, even of one: put this one in square brackets.")
    if modality == "image" and _is_pixels(values) and values.ndim == 3 and values.shape[2] in (3, 4):
        raise InputError(f"An array of shape {values.shape} is one image. Put it in square brackets.")
    column = isinstance(values, list | tuple) or getattr(values, "ndim", None) == 1
    if not (column or (modality == "image" and _is_pixels(values) and values.ndim > 2)):
        return None
    items = list(values)
    if modality == "image":
        items = [_as_image(item) if _is_pixels(item) else item for item in items]
    if not any(isinstance(item, str | os.PathLike | Image.Image) for item in items):
        return None
    if modality is None:
        modality = "image" if are_images([str(item) for item in items]) or _has(items, Image.Image) else "text"
    return _images(items) if modality == "image" else _texts(items)


def _has(items: Sequence[Any], kind: type) -> bool:
    return any(isinstance(item, kind) for item in items)


def _is_pixels(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim > 1


def _as_image(pixels: np.ndarray) -> Image.Image:
    if pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"An image has shape {pixels.shape}. Give height x width x channels, with 1, 3 or 4 channels.")
    return Image.fromarray(pixels.reshape(pixels.shape[:2]) if pixels.shape[2:] == (1,) else pixels)


def _images(items: list[Any]) -> Rows:
    _check_kinds(items, (str, os.PathLike, Image.Image), "images or their paths")
    if not _has(items, Image.Image):
        return image_rows([Path(os.path.expanduser(item)) for item in items])
    images = [item if isinstance(item, Image.Image) else Path(os.path.expanduser(item)) for item in items]
    return Rows(images, provenance=Provenance(modality="image"))


def _texts(items: list[Any]) -> Rows:
    texts = ["" if _is_missing(item) else item for item in items]
    _check_kinds(texts, (str,), "texts")
    return text_rows([text.encode(errors="replace").decode() for text in texts])  # tokenizers refuse lone surrogates


def _is_missing(item: Any) -> bool:
    """An empty cell, as Python, NumPy and pandas write it."""
    return item is None or (isinstance(item, float) and math.isnan(item)) or type(item).__name__ == "NAType"


def _check_kinds(items: list[Any], kinds: tuple[type, ...], wanted: str) -> None:
    for row, item in enumerate(items):
        if not isinstance(item, kinds):
            raise InputError(
                f"Row {row} (counting from 0) is of type {type(item).__name__}. "
                f"The classifier's encoder takes {wanted}: give only those, or only features."
            )
