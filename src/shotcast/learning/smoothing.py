"""What unlabelled rows teach: where the clusters are. A row is replaced by the gist of its neighbourhood among them.

No label takes part. So a left-out row's label cannot reach its own score this way, and nothing is assumed of how common
the classes are, or that every unlabelled row belongs to one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from shotcast.core.backend import row_slices
from shotcast.learning.sample import Pool, Sample
from shotcast.learning.sphere import on_sphere, sphere_origin
from shotcast.learning.transforms import unit_length

FEWEST_ROWS, MOST_ROWS = 50, 10_000
_NEIGHBOURS, _AXES = 15, 128
_STEPS, _KEPT = 20, 0.1
"""Each step averages over neighbours, and keeps this share of the rows as they were."""
_OWN = 0.15
"""The share of a row itself in its smoothed form, which is all that tells apart rows with the same neighbours."""


@dataclass(frozen=True, eq=False)
class Smoothing:
    origin: np.ndarray
    pool: np.ndarray
    """The directions of the unlabelled rows. Wide ones are kept as bytes, and so are their gists."""
    gists: np.ndarray
    axes: np.ndarray | None = None
    """Where rows are wide, the pool's principal axes, along which all this is done."""

    def __call__(self, rows: np.ndarray, visible: np.ndarray | None = None) -> np.ndarray:
        """`visible` is [rows, pool], where some rows may not lean on all of it."""
        flat = on_sphere(rows, self.origin)
        flat = flat if self.axes is None else unit_length(flat @ self.axes)
        pool, gists = self._directions
        nearest, weights = _neighbours(flat, pool, visible)
        return unit_length(_OWN * flat + (1 - _OWN) * (weights[:, None] @ gists[nearest])[:, 0])

    @cached_property
    def _directions(self) -> list[np.ndarray]:
        return [unit_length(rows.astype("f4")) if rows.dtype == np.int8 else rows for rows in (self.pool, self.gists)]

    def of_fitted(self, sample: Sample, pool: Pool) -> Sample:
        """A row is fitted on with the help of its own group, and scored without: traffic has no group in the pool."""
        positions, blocks = np.arange(len(sample)), list(sample.blocks(len(self.pool)))
        smoothed = sample.replaced_by(np.concatenate([self(block) for _, block in blocks]))
        if pool.visible is None:
            return smoothed
        alone = [self(block, pool.visible(positions[part])) for part, block in blocks]
        return replace(smoothed, as_new=sample.replaced_by(np.concatenate(alone)))


def fit_smoothing(unlabelled: Sample) -> Smoothing:
    origin = sphere_origin(unlabelled)
    pool = np.concatenate([on_sphere(block, origin).astype(np.float32) for _, block in unlabelled.blocks()])
    axes = None
    if pool.shape[1] > _AXES:
        axes = _principal_axes(pool)
        pool = unit_length(pool @ axes)
    nearest, weights = _neighbours(pool, pool, among_themselves=True)
    starts = np.arange(len(pool) + 1) * _NEIGHBOURS
    graph = scipy.sparse.csr_array((weights.ravel(), nearest.ravel(), starts), shape=(len(pool), len(pool)))
    graph = graph + graph.T
    graph, gists = scipy.sparse.csr_array(graph / graph.sum(axis=1)[:, None]), pool
    for _ in range(_STEPS):
        gists = _KEPT * pool + (1 - _KEPT) * (graph @ gists)
    return Smoothing(origin, _compact(pool), _compact(unit_length(gists)), axes)


def _compact(rows: np.ndarray) -> np.ndarray:
    """In many dimensions, rounding to bytes moves a cosine by far less than neighbours lie apart."""
    if rows.shape[1] < _AXES:
        return rows
    return np.round(127 * rows / np.abs(rows).max(axis=1, keepdims=True).clip(1e-30)).astype(np.int8)


def _principal_axes(pool: np.ndarray) -> np.ndarray:
    if len(pool) < pool.shape[1]:
        return np.ascontiguousarray(np.linalg.svd(pool, full_matrices=False).Vh[:_AXES].T)
    return np.ascontiguousarray(np.linalg.eigh(pool.T @ pool).eigenvectors[:, -_AXES:])


def _neighbours(
    rows: np.ndarray, pool: np.ndarray, visible: np.ndarray | None = None, *, among_themselves: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's neighbours, and weights on them. Those fade to zero, so that no score jumps as a row moves."""
    nearest, weights = np.empty((len(rows), _NEIGHBOURS), np.intp), np.empty((len(rows), _NEIGHBOURS), np.float32)
    for part in row_slices(len(rows), len(pool), 1 << 21):
        cosines = pool @ rows[part].astype(np.float32).T
        if among_themselves:
            np.fill_diagonal(cosines[part], -2)
        if visible is not None:
            cosines[~visible[part].T] = -2
        found, near = _highest(cosines, _NEIGHBOURS + 1)
        nearest[part], weights[part] = found[:, 1:], (near[:, 1:] - near[:, :1] + 1e-6) * (near[:, 1:] > -2)
    return nearest, weights / weights.sum(axis=1, keepdims=True).clip(1e-30)


def _highest(table: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """[columns, number] Where each column's highest values stand, and those values, with the least of them first.

    They lie in the runs with the highest maxima, so only those runs are searched.
    """
    run = max(1, int((len(table) / number) ** 0.5))
    runs, columns = len(table) // run, np.arange(table.shape[1])[:, None]
    maxima = table[: runs * run].reshape(runs, run, -1).max(axis=1)
    best = np.argpartition(np.ascontiguousarray(maxima.T), -number, axis=1)[:, -number:]
    rest = np.broadcast_to(np.arange(runs * run, len(table)), (len(best), len(table) - runs * run))
    candidates = np.concatenate([(best[..., None] * run + np.arange(run)).reshape(len(best), -1), rest], axis=1)
    values = table[candidates, columns]
    kept = np.argpartition(values, -number, axis=1)[:, -number:]
    return candidates[columns, kept], values[columns, kept]
