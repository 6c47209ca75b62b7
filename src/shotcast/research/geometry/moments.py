"""Each class's count, mean and spread: all that CDNV needs, in memory that does not grow with the rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import Array, cast, in_parallel, namespace, row_slices, take_rows, to_host
from shotcast.data.split.units import rows_by_class


@dataclass(frozen=True, eq=False)
class Moments:
    """Host arrays in float64, one entry a class. A class with no rows has zeros."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    """The sum over a class's rows of |x - mean|^2."""

    @property
    def variances(self) -> np.ndarray:
        """E|x - mean|^2, dividing by the count as the paper does."""
        return self.squares / np.maximum(self.counts, 1)

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of rows together, by Chan's update, which survives a large common offset."""
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        shift = other.means - self.means
        squares = self.squares + other.squares + self.counts * share * (shift**2).sum(axis=1)
        return Moments(counts, self.means + share[:, None] * shift, squares)

    def take(self, classes: np.ndarray) -> Moments:
        return Moments(self.counts[classes], self.means[classes], self.squares[classes])


def class_moments(features: Array, codes: np.ndarray, classes: int) -> Moments:
    """The moments of `features`, whose rows belong to the classes `codes` (0 to classes - 1)."""
    xp = namespace(features)
    width = features.shape[1]
    members = rows_by_class(codes, classes)
    moments = Moments(np.bincount(codes, minlength=classes), np.zeros((classes, width)), np.zeros(classes))

    def fill(some_classes: np.ndarray) -> None:
        for code in some_classes:
            total = Moments(np.zeros(1, np.int64), np.zeros((1, width)), np.zeros(1))
            for part in row_slices(len(members[code]), width):
                block = cast(take_rows(features, members[code][part]), "float64")
                # Measuring from the first row keeps a constant class at exactly zero spread.
                origin = xp.asarray(block[0], copy=True)
                block -= origin
                shift = xp.mean(block, axis=0)
                block -= shift
                squares = np.array([float(xp.sum(xp.vecdot(block, block)))])
                total = total.merge(Moments(np.array([len(block)]), to_host(origin + shift)[None], squares))
            moments.means[code], moments.squares[code] = total.means[0], total.squares[0]

    present = np.flatnonzero(moments.counts)
    jobs = np.array_split(present, max(1, min(len(present), len(codes) * width >> 21)))
    list(in_parallel(fill, jobs, features))
    return moments
