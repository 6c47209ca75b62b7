"""What unlabelled rows teach: where the clusters are. A row is replaced by the gist of its neighbourhood among them.

No label takes part. So a left-out row's label cannot reach its own score this way, and nothing is assumed of how common
the classes are, or that every unlabelled row belongs to one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from shotcast.core.backend import row_slices
from shotcast.learning.sample import Sample
from shotcast.learning.sphere import on_sphere, sphere_origin
from shotcast.learning.transforms import unit_length

FEWEST_ROWS, MOST_ROWS = 50, 10_000
_NEIGHBOURS = 15
_STEPS, _KEPT = 20, 0.1
"""Each step averages over neighbours, and keeps this share of the rows as they were."""
_OWN = 0.15
"""The share of a row itself in its smoothed form, which is all that tells apart rows with the same neighbours."""


@dataclass(frozen=True, eq=False)
class Smoothing:
    origin: np.ndarray
    pool: np.ndarray
    """The unlabelled rows, on the sphere."""
    gists: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        flat = on_sphere(rows, self.origin).reshape(-1, len(self.origin))
        smoothed = _OWN * flat + (1 - _OWN) * (_neighbours(flat, self.pool) @ self.gists)
        return unit_length(smoothed).reshape(*rows.shape[:-1], -1)


def fit_smoothing(unlabelled: Sample) -> Smoothing:
    origin = sphere_origin(unlabelled)
    pool = np.concatenate([on_sphere(block, origin).astype(np.float32) for _, block in unlabelled.blocks()])
    graph = _neighbours(pool, pool, among_themselves=True)
    graph = graph + graph.T
    graph, gists = csr_array(graph / graph.sum(axis=1)[:, None]), pool
    for _ in range(_STEPS):
        gists = _KEPT * pool + (1 - _KEPT) * (graph @ gists)
    return Smoothing(origin, pool, unit_length(gists))


def _neighbours(rows: np.ndarray, pool: np.ndarray, *, among_themselves: bool = False) -> csr_array:
    """Weights on each row's neighbours. They fade to zero at the last, so that no score jumps as a row moves."""
    places, weights = np.empty((len(rows), _NEIGHBOURS), np.intp), np.empty((len(rows), _NEIGHBOURS), np.float32)
    for part in row_slices(len(rows), len(pool), 1 << 21):
        cosines = rows[part].astype(np.float32) @ pool.T
        if among_themselves:
            np.fill_diagonal(cosines[:, part], -2)
        nearest = np.argpartition(cosines, -_NEIGHBOURS - 1, axis=1)[:, -_NEIGHBOURS - 1 :]
        near = np.take_along_axis(cosines, nearest, axis=1)
        places[part], weights[part] = nearest[:, 1:], near[:, 1:] - near[:, :1] + 1e-6
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(rows) + 1) * _NEIGHBOURS
    return csr_array((weights.ravel(), places.ravel(), starts), shape=(len(rows), len(pool)))
