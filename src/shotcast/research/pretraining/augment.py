"""Augmentation in two halves: chance is drawn on the host, an epoch at a time, and applied on the device.

The training step therefore holds no random generator. One seed gives the same batches on every device, a captured graph
has no stream of its own, and a checkpoint needs no generator's state.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shotcast.encoding.runs.views import as_floats, resample, resized_crops
from shotcast.research.pretraining.recipe import Recipe


class Draws(NamedTuple):
    """What is done to each image of a batch; with a leading axis of steps, of an epoch."""

    rows: Tensor
    maps: Tensor
    """Affine maps (2 x 3) from the output's coordinates to the image's, both from -1 to 1."""
    colours: Tensor
    """Factors of brightness, contrast and saturation."""
    turns: Tensor
    """Quarter turns, which `maps` includes. Only the first half of a batch is turned."""
    shares: Tensor
    """Mixup's weight on the image itself, against the one before it."""


def draw_epoch(recipe: Recipe, epoch: int, *, rows: int, size: int, flip: bool) -> Draws:
    """Whole batches only, since a captured graph has one shape. The rows left over differ in each epoch."""
    rng = np.random.default_rng([recipe.seed, 1, epoch])
    batch = min(recipe.batch_size, rows)
    shape = (rows // batch, batch)
    count = shape[0] * batch

    order = rng.permutation(rows)[:count]
    maps = resized_crops(rng, count, recipe.crop_area)
    maps[:, :, 2] += rng.integers(-recipe.shift, recipe.shift + 1, (count, 2)) * 2 / size
    linear = maps[:, :, :2] @ (np.eye(2) + rng.uniform(-recipe.warp, recipe.warp, (count, 2, 2)))
    if flip:
        linear[:, :, 0] *= rng.choice([-1, 1], (count, 1))
    turns = np.zeros(shape, np.int64)
    if recipe.rotation:
        turns[:, : batch // 2] = rng.integers(4, size=(shape[0], batch // 2))
    quarters = np.stack([np.linalg.matrix_power([[0, -1], [1, 0]], turn) for turn in range(4)])
    maps[:, :, :2] = linear @ quarters[turns.ravel()]
    colours = rng.uniform(1 - recipe.jitter, 1 + recipe.jitter, (*shape, 3))
    shares = rng.beta(recipe.mixup, recipe.mixup, shape) if recipe.mixup else np.ones(shape)
    return Draws(
        rows=torch.from_numpy(order.reshape(shape)),
        maps=torch.from_numpy(maps.reshape(*shape, 2, 3)).float(),
        colours=torch.from_numpy(colours).float(),
        turns=torch.from_numpy(turns),
        shares=torch.from_numpy(shares).float(),
    )


def augment(images: Tensor, draws: Draws, recipe: Recipe) -> Tensor:
    batch = resample(as_floats(images[draws.rows]), draws.maps)
    if recipe.jitter:
        brightness, contrast, saturation = draws.colours.T[:, :, None, None, None]
        batch = batch * brightness
        batch = torch.lerp(batch.mean(dim=(1, 2, 3), keepdim=True), batch, contrast)
        batch = torch.lerp(batch.mean(dim=1, keepdim=True), batch, saturation).clamp(0, 1)
    if recipe.mixup:
        batch = torch.lerp(batch.roll(1, 0), batch, draws.shares[:, None, None, None])
    return batch.contiguous(memory_format=torch.channels_last)
