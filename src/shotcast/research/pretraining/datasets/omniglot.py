"""Omniglot (Lake, Salakhutdinov and Tenenbaum, 2015): two archives of SET/ALPHABET/CHARACTER/DRAWING.png."""

import re
import zipfile

import numpy as np
from PIL import Image

from shotcast.core.downloads import Published
from shotcast.encoding.pixels import to_pixels
from shotcast.research.pretraining.datasets.collection import Collection, Files, last_sixth

_HOME = "https://raw.githubusercontent.com/brendenlake/omniglot/master/python"
BACKGROUND = Published(
    f"{_HOME}/images_background.zip", 9_464_212, "ad41ab679c8b5d90b271ef46be6987cc81211774a695c29dcc5367b2b26ee640"
)
EVALUATION = Published(
    f"{_HOME}/images_evaluation.zip", 6_462_886, "1f61a8f3366785b057fc117d9228e78a16e3d976c8953b2a10fcc74cf0609cee"
)
_DRAWING = re.compile(r"images_\w+/([^/]+/character\d+)/\d+_\d+\.png")


def read(files: Files, size: int) -> Collection:
    source_pixels, source = _drawings(files, BACKGROUND, size)
    target_pixels, target = _drawings(files, EVALUATION, size)
    labels = np.array(source + target)
    return Collection(
        pixels=np.stack(source_pixels + target_pixels),
        labels=labels,
        held_out=last_sixth(labels),
        target=tuple(sorted(set(target))),
        inverted=True,
    )


def _drawings(files: Files, published: Published, size: int) -> tuple[list[np.ndarray], list[str]]:
    pixels, labels = [], []
    with files.reading(published) as path, zipfile.ZipFile(path) as archive:
        for match in filter(None, map(_DRAWING.fullmatch, sorted(archive.namelist()))):
            with archive.open(match[0]) as file, Image.open(file, formats=["PNG"]) as image:
                pixels.append(to_pixels(image, channels=1, size=size, inverted=True))
            labels.append(match[1])
        if not labels:
            raise ValueError("it holds no drawings")
    return pixels, labels
