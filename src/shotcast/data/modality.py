"""What an example is: a text, a picture or a vector.

No other code asks which of them it holds. It calls the modality, reads a fact that the modality states, or looks the
modality up in a table.
"""

import base64
import hashlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import InputError, count, listing
from shotcast.data.read.images import UnreadableError, as_rgb, image_bytes, read_image

_LONGEST_TRIAL = 2100  # in words; attention over the whole limit of some models would not fit in memory
_ODD_TEXTS = (
    "  Where's MY Café card?!\tIt cost £1,234.50,\nsee https://example.org/a_b ",
    "我的卡丢了。カードをなくしました 카드",
    "Моя карта потеряна, Straße İstanbul ﬁn e\u0301",
    "فقدت بطاقتي मेरा कार्ड खो गया 💳🙁",
    "?",
)
_IMAGE_SIZES = ((64, 64), (333, 250), (251, 334), (640, 481), (23, 31), (225, 224), (900, 7))


@dataclass(frozen=True)
class Preview:
    text: str
    """The text itself, or a picture's file name."""
    picture: str | None = None
    """A data URL. A picture that can no longer be read has none."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Modality:
    """The defaults are those of an example that goes to the encoder as it is."""

    name: str | None
    """What `Provenance.modality` holds."""
    noun: str
    extra: str
    """The extra that installs its encoders."""
    has_tokens: bool = False
    """It takes a prompt, is batched by length, and a class's name is an example of the class."""
    has_pixels: bool = False
    """Its examples are kept as paths, and its preview is a picture."""
    content_key: Callable[[Any], bytes | None] = lambda _: None
    """What finds an example in the cache. An object in memory has none. Raises `UnreadableError`."""
    read: Callable[[Any], Any] = lambda example: example
    """The example as an encoder takes it. Raises `UnreadableError`."""
    substance: Callable[[Any], bytes] = lambda example: np.asarray(example).tobytes()
    """What an example that has been read shares with its copies. Tuned encoders store a hash of it: never change it."""
    describe_unreadable: Callable[[list[tuple[Any, str]], str], str] = lambda _, where: where
    """Examples, each with its reason, and where their rows are, in words."""
    lasting_part: Callable[[str], str] = lambda text: "".join(text.split())
    """What stays of a kept example when it is wrapped anew or moved. Sheets store a hash of it: never change it."""
    preview: Callable[[str, int], Preview] = lambda text, _: Preview(text)
    """A kept example as a page shows it, in at most this many pixels a side."""
    trial_inputs: Callable[[Any, int | None], list[Any]] | None = None
    """Examples to check an export on, given the encoder's tokenizer and its limit. Without them there is no export."""


def _text_key(text: str) -> bytes:
    if not text.strip():
        raise UnreadableError(text, "empty text")
    return hashlib.sha256(text.encode()).digest()


def _trial_texts(tokenizer: Any, max_tokens: int | None) -> list[str]:
    """Odd texts, and the model's own words at lengths from one to past its limit, in sets that can share a batch."""
    if tokenizer is None:
        raise InputError(
            "The encoder has no tokenizer that the tokenizers library can run, so it cannot be exported. "
            "Serve the classifier's file with torch, or choose another encoder."
        )
    rng = np.random.default_rng(0)
    tokens = rng.integers(tokenizer.get_vocab_size(), size=500).tolist()
    words = [tokenizer.decode([token]).strip() for token in tokens]
    words = [word for word in words if word.isalpha()] or ["a", "b"]
    texts = list(_ODD_TEXTS)
    for length, copies in ((1, 5), (3, 5), (8, 5), (40, 5), (min((max_tokens or 600) + 9, _LONGEST_TRIAL), 2)):
        first, *rest = rng.choice(words, length).tolist()
        texts += [" ".join([first, *rng.permutation(rest).tolist()]) for _ in range(copies)]
    return list(dict.fromkeys(texts))


def _picture_key(picture: Any) -> bytes | None:
    return hashlib.sha256(image_bytes(picture)).digest() if isinstance(picture, Path) else None


def _read_picture(picture: Any) -> Any:
    if isinstance(picture, Path):
        return read_image(picture)
    if not min(picture.size):
        raise UnreadableError(picture, "no pixels")
    try:
        return as_rgb(picture)
    except OSError as error:  # Pillow reads a file only now
        raise UnreadableError(picture, f"cut short or damaged: {error}") from error


def _describe_pictures(unreadable: list[tuple[Any, str]], _where: str) -> str:
    files = (f"{picture} ({reason})" for picture, reason in unreadable)
    return f"{count(len(unreadable), 'unreadable image')}: {listing(files, 10)}"


def _thumbnail(path: str, pixels: int) -> Preview:
    name = path.replace("\\", "/").rpartition("/")[2]
    try:
        image = read_image(path)
    except ValueError:
        return Preview(name)
    image.thumbnail((pixels, pixels))
    image.info.clear()  # a comment in the file is not the reader's business
    stored = io.BytesIO()
    image.save(stored, "JPEG", quality=85)
    return Preview(name, f"data:image/jpeg;base64,{base64.b64encode(stored.getvalue()).decode()}")


def _trial_pictures(_tokenizer: Any, _max_tokens: int | None) -> list[Any]:
    """Smooth colours under noise, so that both a shift and another filter show, in shapes that round differently."""
    from PIL import Image

    rng = np.random.default_rng(0)
    images = []
    for width, height in _IMAGE_SIZES:
        colours = Image.fromarray(rng.integers(0, 200, (4, 4, 3), np.uint8)).resize((width, height))
        images.append(Image.fromarray(np.asarray(colours) // 2 + rng.integers(0, 128, (height, width, 3), np.uint8)))
    return images


TEXTS = Modality(
    name="text",
    noun="text",
    extra="text",
    has_tokens=True,
    content_key=_text_key,
    substance=lambda text: " ".join(text.casefold().split()).encode(),
    describe_unreadable=lambda empty, where: f"{count(len(empty), 'empty text')}: {where}",
    trial_inputs=_trial_texts,
)
PICTURES = Modality(
    name="image",
    noun="image",
    extra="images",
    has_pixels=True,
    content_key=_picture_key,
    read=_read_picture,
    describe_unreadable=_describe_pictures,
    lasting_part=os.path.basename,
    preview=_thumbnail,
    trial_inputs=_trial_pictures,
)
VECTORS = Modality(name=None, noun="vector", extra="torch")
"""Features, and the tensors that the caller's own module takes. Any example kept beside them is shown as a text."""


def modality_of(name: str | None) -> Modality:
    """From `Provenance.modality`."""
    return {TEXTS.name: TEXTS, PICTURES.name: PICTURES}.get(name, VECTORS)
