"""A row as a page shows it: a little of its text, or a small picture."""

import base64
import io
from dataclasses import dataclass

from shotcast.data.read.images import UnreadableImageError, read_image
from shotcast.measuring.validating import Validation

_LETTERS = 200


@dataclass(frozen=True)
class Example:
    text: str
    """The text itself, or an image's file name."""
    picture: str | None = None
    """A data URL. An image that can no longer be read has none."""


def example(result: Validation, row: int) -> Example:
    emb = result._embeddings
    if emb.examples is None:
        return Example(f"row {row}" if emb.ids is None else f"id {emb.ids[row]}")
    return thumbnail(emb.examples[row]) if result.provenance.modality == "image" else _excerpt(emb.examples[row])


def _excerpt(text: str) -> Example:
    text = " ".join(text.split())
    return Example(text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…")


def thumbnail(path: str, pixels: int = 128) -> Example:
    name = path.replace("\\", "/").rpartition("/")[2]
    try:
        image = read_image(path)
    except (UnreadableImageError, ValueError):
        return Example(name)
    image.thumbnail((pixels, pixels))
    image.info.clear()  # a comment in the file is not the reader's business
    stored = io.BytesIO()
    image.save(stored, "JPEG", quality=85)
    return Example(name, f"data:image/jpeg;base64,{base64.b64encode(stored.getvalue()).decode()}")
