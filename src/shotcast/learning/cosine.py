"""The class centre at the smallest angle."""

import numpy as np

from shotcast.core.backend import Array, namespace
from shotcast.learning.centres import batch_sums, class_centres, gathering_cost, moved_centres
from shotcast.learning.rule import ExactFit, Linear, Rule
from shotcast.learning.sample import Sample
from shotcast.learning.transforms import unit_length


def _fit(sample: Sample, _alpha: None) -> ExactFit[Linear]:
    centres = class_centres(sample)

    def left_out(positions: np.ndarray) -> np.ndarray:
        moved = moved_centres(sample, positions, sample.read(positions), centres)
        return moved.products / np.sqrt(np.where(moved.squares > 0, moved.squares, 1))

    return ExactFit(Linear(unit_length(centres), np.zeros(sample.classes)), left_out)


def _fit_batch(support: Array, ways: int, _alpha: None) -> tuple[Array, Array]:
    directions = unit_length(batch_sums(support, ways))
    return directions, namespace(support).zeros_like(directions[..., 0])


RULE = Rule(
    name="cosine",
    title="cosine",
    fit=_fit,
    fit_batch=_fit_batch,
    cost=lambda ways, rows, dimensions: gathering_cost(rows, dimensions),
)
