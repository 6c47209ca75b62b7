"""A shrunk linear discriminant: the nearest centre, in the metric of the classes' pooled scatter plus a constant."""

import numpy as np

from shotcast.learning.centres import class_centres, moved_centres, times
from shotcast.learning.least_squares import solve_each
from shotcast.learning.rule import ExactFit, Linear
from shotcast.learning.sample import Sample

_MOST_AXES = 2048
_SCATTER_ROWS = 50
"""For each dimension."""


class Scatter:
    """The class centres and the scatter about them, along its own axes, so that any shrinkage is then cheap."""

    def __init__(self, sample: Sample) -> None:
        basis = None
        if sample.dimensions > min(len(sample), _MOST_AXES):  # nothing outside the span of the rows tells classes apart
            spanning = np.random.default_rng(0).permutation(len(sample))[:_MOST_AXES]
            basis = np.linalg.qr(sample.read(spanning).T)[0]
        within = sample if basis is None else sample.mapped(lambda rows: times(rows, basis))
        centres, scatter = class_centres(within), np.zeros((within.dimensions, within.dimensions))
        some, positions = within.bounded(_SCATTER_ROWS * within.dimensions + 20_000)
        self.weights = np.where(positions >= 0, some.weights[positions], 0.0)
        """Of each row in the scatter. The centres take every row, but a sample fixes the scatter."""
        for part, block in some.blocks():
            strays = (block - centres[some.codes[part]]) * np.sqrt(some.weights[part, None])
            scatter += strays.T @ strays
        spreads, axes = np.linalg.eigh(scatter)
        self.spreads, self.centres, self.axes = spreads.clip(0), centres @ axes, axes if basis is None else basis @ axes
        self.unit = max(self.spreads.sum(), 1e-6 * sample.weights.sum()) / sample.dimensions
        self.sample = sample

    def fit(self, shrinkage: float) -> ExactFit[Linear]:
        """With `shrinkage` times the scatter's mean eigenvalue added to it.

        Leaving out a group with strays R, weights w and pulls A moves the centres, and takes R'CR from the scatter,
        with C = diag(w) (I + B) and B the pulls on each row's own class. Where the whole scatter is I, the inverse of
        what is left is I + R'(I - C R R')^-1 C R (Woodbury).
        """
        sample, scales = self.sample, (self.spreads + shrinkage * self.unit) ** -0.5
        whitening, centres = self.axes * scales, self.centres * scales
        # So that the scores of fits to more and to fewer rows are on one scale.
        size = (1 + shrinkage) * self.unit

        def left_out(positions: np.ndarray) -> np.ndarray:
            rows, codes = times(sample.read(positions), whitening), sample.codes[positions]
            asked = rows if sample.as_new is None else times(sample.as_new.read(positions), whitening)
            moved = moved_centres(sample, positions, rows, centres, asked)
            strays, identity = moved.strays, np.eye(positions.shape[1])
            overlaps = strays @ strays.mT
            own_pulls = np.take_along_axis(moved.pulls, codes[:, None], axis=2).mT
            taken = self.weights[positions][..., None] * (identity + own_pulls)
            along = times(strays, centres.T) - overlaps @ moved.pulls
            stretched = solve_each(identity - taken @ overlaps, taken @ along)
            squares = moved.squares + (along * stretched).sum(axis=1, keepdims=True)
            return size * (moved.products + asked @ strays.mT @ stretched - squares / 2)

        return ExactFit(Linear(size * centres @ whitening.T, -size * np.vecdot(centres, centres) / 2), left_out)
