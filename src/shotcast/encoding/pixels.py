"""Image preprocessing as data, so that an ONNX encoder can repeat it with Pillow and NumPy alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image, ImageOps

from shotcast.core.errors import InputError

_LONGEST_STRIP = 32


def without_far_ends(image: Image.Image) -> Image.Image:
    """The middle of a long strip, for a model that scales up the shorter side and then keeps only the centre.

    Scaled whole, an image of 20,000 x 1 would take 5 GB.
    """
    left, top = (max(0, (side - _LONGEST_STRIP * min(image.size)) // 2) for side in image.size)
    return image.crop((left, top, image.width - left, image.height - top)) if left or top else image


def to_pixels(image: Image.Image, *, channels: int, size: int, inverted: bool = False) -> np.ndarray:
    """The central square of an image as size x size x channels bytes. Training and the encoder both use this."""
    image = ImageOps.fit(image.convert("L" if channels == 1 else "RGB"), (size, size), Image.Resampling.BICUBIC)
    pixels = np.array(image).reshape(size, size, channels)
    return 255 - pixels if inverted else pixels


@dataclass(frozen=True, kw_only=True)
class Pixels:
    """Resize, crop the centre, and standardise each channel, on a scale from 0 to 1. Sizes are height and width."""

    resize: Literal["shorter side", "stretch", "centre"]
    size: tuple[int, int]
    resample: str
    crop: tuple[int, int] | None = None
    round_crop: bool = False
    """Whether an odd margin is halved as torchvision does it, to the even number, rather than downwards."""
    mean: tuple[float, ...]
    """One number for a grey image, or three."""
    std: tuple[float, ...]

    def __call__(self, image: Image.Image) -> np.ndarray:
        image = self._resized(image.convert("L" if len(self.mean) == 1 else "RGB"))
        if self.crop:
            height, width = self.crop
            whole = round if self.round_crop else math.floor
            left, top = whole((image.width - width) / 2), whole((image.height - height) / 2)
            image = image.crop((left, top, left + width, top + height))
        values = np.atleast_3d(np.asarray(image, np.float32) / 255)
        return ((values - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)).transpose(2, 0, 1)

    def _resized(self, image: Image.Image) -> Image.Image:
        (height, width), resample = self.size, Image.Resampling[self.resample.upper()]
        if self.resize == "centre":
            return ImageOps.fit(image, (width, height), resample)
        if self.resize == "shorter side":
            image = without_far_ends(image)
            width, height = (int(height * side / min(image.size)) for side in image.size)
        return image.resize((width, height), resample)


def pixels_of(settings: Mapping[str, Any]) -> Pixels:
    """The steps that an image encoder's recorded settings describe."""
    if "networks" in settings:
        return _of_run(settings)
    if settings.get("library") == "timm":
        return _of_timm(settings["preprocessing"])
    raise InputError(
        "Of image encoders, timm's models, training runs and ONNX models can be exported: others resize with torch, "
        "or not at all. Serve the classifier's file with torch, or fit through one of those."
    )


def _of_run(settings: Mapping[str, Any]) -> Pixels:
    mean, std = (1.0, -1.0) if settings["inverted"] else (0.0, 1.0)
    channels, size = settings["channels"], settings["size"]
    return Pixels(
        resize="centre", size=(size, size), resample="bicubic", mean=(mean,) * channels, std=(std,) * channels
    )


def _of_timm(config: Mapping[str, Any]) -> Pixels:
    _, height, width = config["input_size"]
    stretch = config["crop_mode"] == "squash"
    if not stretch and (config["crop_mode"] != "center" or height != width):
        raise _unknown(f"has the crop mode {config['crop_mode']!r} at {height} x {width}")
    return Pixels(
        resize="stretch" if stretch else "shorter side",
        size=(math.floor(height / config["crop_pct"]), math.floor(width / config["crop_pct"])),
        resample=config["interpolation"],
        crop=(height, width),
        round_crop=True,
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )


def of_processor(config: Mapping[str, Any]) -> Pixels:
    """From the preprocessor_config.json of a transformers model."""
    size, crop = config.get("size"), config.get("crop_size") if config.get("do_center_crop") else None
    plain = isinstance(size, Mapping) and set(size) in ({"shortest_edge"}, {"height", "width"})
    if not plain or not config.get("do_resize", True) or config.get("do_pad") or config.get("do_flip_channel_order"):
        raise _unknown(f"is more than resizing to one size and cropping (its size is {size})")
    assert size is not None
    shorter, sides = "shortest_edge" in size, _sides(size)
    if shorter and "crop_pct" in config:  # ConvNeXt's, which ResNet shares: crop a small image, and stretch a large one
        shorter = sides[0] < 384
        sides, crop = (_sides(int(sides[0] / config["crop_pct"])), size) if shorter else (sides, None)
    scale = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
    mean, std = (config["image_mean"], config["image_std"]) if config.get("do_normalize", True) else (0, 1)
    return Pixels(
        resize="shorter side" if shorter else "stretch",
        size=sides,
        resample=Image.Resampling(config.get("resample", Image.Resampling.BILINEAR)).name.lower(),
        crop=None if crop is None else _sides(crop),
        mean=tuple((np.broadcast_to(mean, 3) / scale).tolist()),
        std=tuple((np.broadcast_to(std, 3) / scale).tolist()),
    )


def _sides(size: Any) -> tuple[int, int]:
    if isinstance(size, Mapping) and "height" in size:
        return size["height"], size["width"]
    side = size["shortest_edge"] if isinstance(size, Mapping) else size
    return side, side


def _unknown(how: str) -> InputError:
    return InputError(
        f"The encoder's image preprocessing {how}, so it cannot be repeated without torch. "
        "Use the model itself, or choose another."
    )
