"""A project to try the app on, with no download and no torch: scikit-learn's handwritten digits, as pictures."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from shotcast.project.project import Project


def digit_pixels(pictures: list[Image.Image]) -> np.ndarray:
    """The encoder: how much ink there is in each of 8 by 8 cells."""
    cells = [np.asarray(picture.convert("L").resize((8, 8), Image.Resampling.BOX), np.float32) for picture in pictures]
    return 1 - np.reshape(cells, (len(cells), -1)) / 255


def digits_project(folder: Path) -> Project:
    """Made once, and then opened."""
    project = Project(folder, digit_pixels)
    if not len(project):
        (pictures := Path(project.folder, "digits")).mkdir(exist_ok=True)
        for number, ink in enumerate(load_digits().images):
            picture = Image.fromarray((255 - ink * 255 / 16).astype(np.uint8))
            picture.resize((64, 64), Image.Resampling.BICUBIC).save(pictures / f"{number:04}.png")
        project.target = 0.85
        for digit in range(10):
            project.describe(str(digit), "")
        project.add(pictures, embed=False)
    return project
