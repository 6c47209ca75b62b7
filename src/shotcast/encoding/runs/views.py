"""Images as a network takes them, and the crops and mirrors of them that training and the encoder both use."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def resized_crops(rng: np.random.Generator, count: int, least_area: float) -> np.ndarray:
    """Maps to rectangles inside the image, with sides in a ratio of at most 4:3."""
    area = rng.uniform(least_area, 1, count)
    ratio = np.exp(rng.uniform(-1, 1, count) * np.minimum(np.log(4 / 3), -np.log(area)))
    sides = np.sqrt(np.stack([area * ratio, area / ratio], axis=1))
    centres = rng.uniform(-1, 1, (count, 2)) * (1 - sides)
    return np.concatenate([sides[:, :, None] * np.eye(2), centres[:, :, None]], axis=2)


def view_maps(views: int, *, flip: bool) -> Tensor:
    """The encoder's fixed views: the whole image, then crops of half of it or more; each followed by its mirror."""
    maps = resized_crops(np.random.default_rng(0), views, 0.5)
    maps[0] = np.eye(2, 3)
    if flip:
        maps = np.repeat(maps, 2, axis=0)[:views]
        maps[1::2, :, 0] *= -1
    return torch.from_numpy(maps).float()


def as_floats(images: Tensor) -> Tensor:
    """Bytes with channels last, to the shape and range that networks take."""
    return images.permute(0, 3, 1, 2).float() / 255


def resample(images: Tensor, maps: Tensor) -> Tensor:
    """Black lies outside the image, so a shift by whole pixels is a crop of the zero-padded image."""
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)
