"""Examples that the caller holds in a list or an array, as rows to embed."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shotcast.core.errors import InputError
from shotcast.data.modality import PICTURES, TEXTS, VECTORS, modality_of
from shotcast.data.provenance import Provenance
from shotcast.data.read.examples import are_images, image_rows, text_rows
from shotcast.data.read.frames import index_of
from shotcast.data.read.table import is_missing
from shotcast.data.rows import Rows


def as_examples(values: Any, modality_name: str | None) -> Rows | None:
    """Texts, image paths, PIL images or arrays of bytes as rows to embed, and None for anything else, such as features.

    `modality_name` is that of the encoder's provenance, and decides whether a string is a text or a path.
    """
    modality = modality_of(modality_name)
    if isinstance(values, str | os.PathLike | Image.Image):
        raise InputError("Give a list of examples, even of one: put this one in square brackets.")
    if getattr(values, "ndim", None) == 2 and values.shape[1] == 1 and hasattr(values, "astype"):
        column = np.asarray(values)[:, 0]
        values = column if column.dtype.kind in "OUT" else values
    stacked = modality.has_pixels and _is_pixels(values) and values.ndim > 2
    if stacked and values.ndim == 3 and values.shape[2] in (3, 4):
        raise InputError(f"An array of shape {values.shape} is one image. Put it in square brackets.")
    if not (stacked or isinstance(values, list | tuple) or getattr(values, "ndim", None) == 1):
        return None
    items = [_as_image(item) if modality.has_pixels and _is_pixels(item) else item for item in values]
    if not any(isinstance(item, str | os.PathLike | Image.Image) for item in items):
        return None
    rows = {TEXTS: _texts, PICTURES: _images, VECTORS: _texts_or_images}[modality](items)
    return replace(rows, ids=index_of(values))


def any_examples(given: Any) -> Rows:
    """For an encoder that is not known yet, which may be the caller's own and take tensors."""
    values = list(given)
    if not values:
        raise InputError("The list of examples is empty. Give at least one.")
    if all(_is_pixels(value) and value.shape[2:] == (3,) for value in values):
        values = [Image.fromarray(value) for value in values]
    rows = as_examples(values, None)
    if rows is None and not all(hasattr(value, "shape") for value in values):
        raise InputError("The examples are of mixed or unknown types. Give texts, image paths, PIL images or tensors.")
    return replace(rows or Rows(values), ids=index_of(given))


def _is_pixels(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim > 1


def _as_image(pixels: np.ndarray) -> Image.Image:
    if pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"An image has shape {pixels.shape}. Give height x width x channels, with 1, 3 or 4 channels.")
    return Image.fromarray(pixels.reshape(pixels.shape[:2]) if pixels.shape[2:] == (1,) else pixels)


def _texts_or_images(items: list[Any]) -> Rows:
    pictures = any(isinstance(item, Image.Image) for item in items) or are_images(items)
    return _images(items) if pictures else _texts(items)


def _images(items: list[Any]) -> Rows:
    _check_kinds(items, (str, os.PathLike, Image.Image), "images or their paths")
    images: list[Any] = [item if isinstance(item, Image.Image) else Path(os.path.expanduser(item)) for item in items]
    if all(isinstance(image, Path) for image in images):
        return image_rows(images)
    return Rows(images, provenance=Provenance(modality=PICTURES.name))


def _texts(items: list[Any]) -> Rows:
    texts = ["" if is_missing(item) else item for item in items]
    _check_kinds(texts, (str,), "texts")
    return text_rows([text.encode(errors="replace").decode() for text in texts])  # tokenizers refuse lone surrogates


def _check_kinds(items: list[Any], kinds: tuple[type, ...], wanted: str) -> None:
    for row, item in enumerate(items):
        if not isinstance(item, kinds):
            raise InputError(
                f"Row {row} (counting from 0) is of type {type(item).__name__}. "
                f"The encoder takes {wanted} here: give only those."
            )
