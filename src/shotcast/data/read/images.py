"""Images as RGB, however they were stored. Pillow is imported on use, since reading features needs none."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.core.limits import check_limit

if TYPE_CHECKING:
    from PIL import Image

# Pillow goes by content, and would hand a PostScript file to another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")


class UnreadableError(InputError):
    def __init__(self, example: object, reason: str) -> None:
        super().__init__(example, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.args[0]}: {self.reason}. Replace or remove it."


def image_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise UnreadableError(path, "not an ordinary file")
        return Path(path).read_bytes()
    except (OSError, UnicodeError) as error:
        raise UnreadableError(path, str(getattr(error, "strerror", error)).lower()) from error


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    """The image at `path` as 8-bit RGB, the right way up."""
    with _opened(path) as image:
        return as_rgb(image)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    from PIL import Image

    content = image_bytes(path)
    Image.init()
    try:
        with Image.open(io.BytesIO(content), formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            check_limit("pixels", image.width * image.height)
            image.load()
            yield image
    except Image.UnidentifiedImageError as error:
        raise UnreadableError(path, "not an image" if content else "an empty file") from error
    except (InputError, Image.DecompressionBombError) as error:
        raise UnreadableError(path, "too many pixels; scale it down") from error
    except Exception as error:  # decoders raise all sorts for a damaged file
        raise UnreadableError(path, f"cut short or damaged: {error}".rstrip(".")) from error


def as_rgb(image: Image.Image) -> Image.Image:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I"):
        values, black, white = _range(image)  # Pillow's own conversion clips at 255, which turns 16 bits white
        image = Image.fromarray(np.rint((values - black) * (255 / ((white - black) or 1))).astype(np.uint8))
    if image.has_transparency_data:
        # Dropping the alpha channel would show the colours under it, which are often all black.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _range(image: Image.Image) -> tuple[np.ndarray, float, float]:
    """The values of a deep image, and those that stand for black and white. Cameras put 10 or 12 bits in 16."""
    values = np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0)
    whites = (1,) if image.mode == "F" else (255, 1023, 4095, 65535)
    low, high = min(values.min(), 0), values.max()
    return values, low, next((white for white in whites if high <= white and not low), high)


def depth_caveats(paths: Sequence[Path]) -> list[Caveat]:
    """A look at a few of the images, for bits that they leave unused."""
    deep = [path for path in paths if path.suffix.lower() in (".png", ".tif", ".tiff", ".pgm", "")]
    for path in deep[:: len(deep) // 3 + 1]:
        with suppress(UnreadableError), _opened(path) as image:
            if image.mode.startswith("I") and _range(image)[2] != 65535:
                text = "does not fill 16 bits, so each such image is scaled from the 8, 10 or 12 that hold it"
            elif image.mode == "RGB" and 0 < np.asarray(image).max() < 16:
                text = "is nearly black, as when 10 or 12 bits of colour are stored in 16"
            else:
                continue
            return [
                Caveat(Kind.IMAGE_DEPTH, f"{path} {text}. If brightness matters, convert the images to 8 bits first.")
            ]
    return []
