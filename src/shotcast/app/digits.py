"""A project to try the app on, with no download and no torch: scikit-learn's handwritten digits, as pictures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_digits

from shotcast.project.project import Project

_SIDE, _MARGIN = 96, 48


def digit_pixels(pictures: list[Image.Image]) -> np.ndarray:
    """The encoder: how much ink there is in each of 8 by 8 cells."""
    inner = (ImageOps.crop(picture.convert("L"), min(picture.size) // 4) for picture in pictures)
    cells = [np.asarray(picture.resize((8, 8), Image.Resampling.BOX), np.float32) for picture in inner]
    return 1 - np.reshape(cells, (len(cells), -1)) / 255


def _drawn(ink: np.ndarray) -> Image.Image:
    """Smoothed, and then given an edge again: 8 by 8 cells are hard to read."""
    smooth = np.asarray(Image.fromarray(ink.astype(np.float32)).resize((_SIDE, _SIDE), Image.Resampling.LANCZOS))
    shades = (255 * np.clip((10 - smooth) / 6, 0, 1)).astype(np.uint8)
    return Image.fromarray(np.pad(shades, _MARGIN, constant_values=255))


def digits_project(folder: Path) -> Project:
    """Made once, and then opened."""
    project = Project(folder, digit_pixels)
    if not len(project):
        (pictures := Path(project.folder, "digits")).mkdir(exist_ok=True)
        for number, ink in enumerate(load_digits().images):
            _drawn(ink).save(pictures / f"{number:04}.png", compress_level=1)
        project.target = 0.8
        for digit in range(10):
            project.describe(str(digit), "")
        project.add(pictures, embed=False)
    return project
