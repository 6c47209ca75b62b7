"""The nearest class centre: the head of the paper's theory.

-|x - c|^2 / 2 = x.c - |c|^2 / 2 - (the same for every class)
"""

import numpy as np

from shotcast.core.backend import Array, namespace
from shotcast.learning.centres import batch_sums, class_centres, gathering_cost, moved_centres
from shotcast.learning.rule import ExactFit, Linear, Rule
from shotcast.learning.sample import Sample


def _fit(sample: Sample, _alpha: None) -> ExactFit[Linear]:
    # Measuring from the mean keeps a large common offset from swamping the differences between classes.
    centres = class_centres(sample, sample.mean)

    def left_out(positions: np.ndarray) -> np.ndarray:
        moved = moved_centres(sample, positions, sample.read(positions) - sample.mean, centres)
        return moved.products - moved.squares / 2

    return ExactFit(Linear(centres, -np.vecdot(centres, centres) / 2 - centres @ sample.mean), left_out)


def _fit_batch(support: Array, ways: int, _alpha: None) -> tuple[Array, Array]:
    centres = batch_sums(support, ways) / (support.shape[1] // ways)
    return centres, -namespace(support).vecdot(centres, centres) / 2


RULE = Rule(
    name="ncc",
    title="nearest centre",
    fit=_fit,
    fit_batch=_fit_batch,
    ignores_offset=True,
    cost=lambda ways, rows, dimensions: gathering_cost(rows, dimensions),
)
