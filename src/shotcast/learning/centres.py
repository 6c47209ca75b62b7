"""Class centres, and where they move when a group is left out."""

from dataclasses import dataclass

import numpy as np
import scipy

from shotcast.core.backend import Array, beside, namespace
from shotcast.learning.sample import Sample


def gathering_cost(rows: int, dimensions: int) -> float:
    return 40.0 * rows * (dimensions + 80)


def one_hot(ways: int, support: Array) -> Array:
    """[ways, rows] for a batch of episodes."""
    classes = np.arange(ways)
    return beside(classes[:, None] == np.repeat(classes, support.shape[1] // ways), support, support.dtype)


def batch_sums(support: Array, ways: int) -> Array:
    """[episodes, ways, p]"""
    xp = namespace(support)
    episodes, rows, width = support.shape
    return xp.ones_like(support[0, : rows // ways, 0]) @ xp.reshape(support, (episodes, ways, -1, width))


def add_to_classes(sums: np.ndarray, block: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
    present, positions = np.unique(codes, return_inverse=True)
    sums[present] += scipy.sparse.csc_array((weights.astype(block.dtype), positions, np.arange(len(codes) + 1))) @ block


def class_centres(sample: Sample, origin: np.ndarray | float = 0.0) -> np.ndarray:
    sums = np.zeros((sample.classes, sample.dimensions))
    for part, block in sample.blocks(cells=1 << 18):
        add_to_classes(sums, block - origin, sample.codes[part], sample.weights[part])
    return sums / sample.totals[:, None]


@dataclass(frozen=True, eq=False)
class Moved:
    """Inner products with the centres m' that each group leaves behind. r is a row less its class's centre."""

    products: np.ndarray
    """[groups, rows, classes] x.m'"""
    squares: np.ndarray
    """[groups, 1, classes] m'.m'"""
    pulls: np.ndarray
    """[groups, rows, classes] m' = m - pulls' r"""
    strays: np.ndarray
    """[groups, rows, p] r"""


def moved_centres(
    sample: Sample, positions: np.ndarray, rows: np.ndarray, centres: np.ndarray, asked: np.ndarray | None = None
) -> Moved:
    """For `positions` [groups, rows of a group], in the coordinates of `centres`. x is `asked`, or their `rows`."""
    asked = rows if asked is None else asked
    codes = sample.codes[positions]
    pulls = sample.targets(positions) * sample.weights[positions][..., None]
    left = sample.totals - pulls.sum(axis=1, keepdims=True)
    pulls /= np.where(left > 1e-9 * sample.totals, left, np.inf)
    strays = rows - centres[codes]
    products = times(asked, centres.T) - asked @ strays.mT @ pulls
    shifts = pulls * (strays @ strays.mT @ pulls - 2 * times(strays, centres.T))
    return Moved(products, np.vecdot(centres, centres) + shifts.sum(axis=1, keepdims=True), pulls, strays)


def times(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`stack @ matrix` as one product, where NumPy would make one for each item."""
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)
