"""Image preprocessing as data, so that an ONNX encoder can repeat it with Pillow and NumPy alone."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image, ImageOps

from shotcast.core.errors import InputError, listing

_LONGEST_STRIP = 32
_PROCESSORS: dict[str, dict[str, Any]] = {
    **{kind: {} for kind in ("ViT", "Beit", "Blip", "ConvNext", "Siglip")},
    **{
        kind: {"do_center_crop": True}
        for kind in ("Bit", "ChineseCLIP", "CLIP", "DeiT", "Levit", "MobileNetV1", "MobileNetV2")
    },
    "EfficientNet": {"include_top": True},
}
"""The processors of transformers whose steps are repeated here, with what each does unless it is told otherwise."""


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
    named = config.get("image_processor_type") or config.get("feature_extractor_type") or "ViT"
    kind = re.sub("(ImageProcessor|FeatureExtractor).*", "", named)
    if kind not in _PROCESSORS:
        raise _unknown(f"is that of {named}, whose steps shotcast does not know")
    config = {"do_normalize": True, "do_rescale": True, "rescale_factor": 1 / 255, **_PROCESSORS[kind], **config}
    size = config.get("size")
    plain = isinstance(size, Mapping) and set(size) in ({"shortest_edge"}, {"height", "width"})
    if not plain or not config.get("do_resize", True) or config.get("do_pad") or config.get("do_flip_channel_order"):
        raise _unknown(f"is more than resizing to one size and cropping (its size is {size})")
    assert size is not None
    needed = ["resample", *["image_mean", "image_std"] * bool(config["do_normalize"] or config.get("include_top"))]
    needed += ["crop_size"] * bool(config.get("do_center_crop"))
    if unstated := [name for name in needed if config.get(name) is None]:
        raise _unknown(f"does not state its {listing(unstated)}")

    shorter, sides = "shortest_edge" in size, _sides(size)
    crop = config["crop_size"] if config.get("do_center_crop") else None
    if shorter and kind == "ConvNext":  # which ResNet shares: crop a small image, and stretch a large one
        shorter = sides[0] < 384
        sides, crop = (_sides(int(sides[0] / (config.get("crop_pct") or 0.875))), size) if shorter else (sides, None)
    elif shorter and kind == "Levit":
        sides = _sides(int(256 / 224 * sides[0]))
    scale = 255 * config["rescale_factor"] if config["do_rescale"] else 255
    mean, std = (config["image_mean"], config["image_std"]) if config["do_normalize"] else (0, 1)
    if kind == "EfficientNet":  # it may shift the pixels by one, and divide by the deviation twice
        mean = np.add(mean, bool(config["do_rescale"] and config.get("rescale_offset")))
        std = np.multiply(std, config["image_std"] if config["include_top"] else 1)
    return Pixels(
        resize="shorter side" if shorter else "stretch",
        size=sides,
        resample=Image.Resampling(config["resample"]).name.lower(),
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
