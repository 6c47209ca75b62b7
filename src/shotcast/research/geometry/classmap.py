"""Which classes crowd each other, and how to lay them out: on a plane, and in a row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform

from shotcast.core.results import Label
from shotcast.research.geometry.moments import Moments
from shotcast.research.geometry.separation import MeanDistances, ratio

MOST_MAPPED = 200
MOST_PAIRED = 40
_FEW = 10
"""The most classes that a map has room to name."""


@dataclass(frozen=True, eq=False)
class Crowd:
    """Some of `total` classes. A pair's CDNV is the average of its two."""

    classes: tuple[Label, ...]
    cdnv: np.ndarray
    """[classes, classes], with NaN on the diagonal."""
    rivals: tuple[Label, ...]
    """For each class, the one among all `total` with which its CDNV is largest."""
    rival_cdnv: np.ndarray
    total: int

    def take(self, kept: np.ndarray) -> Crowd:
        classes, rivals = (tuple(names[index] for index in kept) for names in (self.classes, self.rivals))
        return Crowd(classes, self.cdnv[np.ix_(kept, kept)], rivals, self.rival_cdnv[kept], self.total)

    def closest(self, most: int) -> list[tuple[Label, Label, float]]:
        """The pairs with the largest CDNV, largest first."""
        firsts, seconds = np.triu_indices(len(self.classes), 1)
        values = self.cdnv[firsts, seconds]
        order = np.argsort(-values, kind="stable")[:most]
        return [(self.classes[firsts[pair]], self.classes[seconds[pair]], float(values[pair])) for pair in order]


@dataclass(frozen=True, eq=False)
class ClassMap:
    crowd: Crowd
    positions: np.ndarray | None
    """[classes, 2], or None where no plane holds their distances."""
    paired: Crowd
    """Fewer classes, in an order that keeps rivals together."""


def map_classes(moments: Moments, names: tuple[Label, ...]) -> ClassMap:
    crowd = most_crowded(moments, names, MOST_MAPPED)
    return ClassMap(crowd, positions(crowd), clustered(crowd, MOST_PAIRED))


def most_crowded(moments: Moments, names: tuple[Label, ...], most: int) -> Crowd:
    """The classes with the largest CDNV to a rival, largest first. No table of every pair is held."""
    rivals, worst = np.zeros(len(names), np.intp), np.zeros(len(names))
    for some, squared in MeanDistances(moments):
        # Classes with no spread all have a CDNV of zero, so distance has to choose among them.
        table = ratio((moments.variances[some, None] + moments.variances) / 2, squared)
        worst[some] = table.max(axis=1)
        rivals[some] = np.where(worst[some] > 0, table.argmax(axis=1), squared.argmin(axis=1))
    chosen = np.argsort(-worst, kind="stable")[:most]
    kept = moments.take(chosen)
    cdnv = ratio((kept.variances[:, None] + kept.variances) / 2, MeanDistances(kept)[slice(0, len(chosen))])
    np.fill_diagonal(cdnv, np.nan)
    classes, their_rivals = (tuple(names[code] for code in codes) for codes in (chosen, rivals[chosen]))
    return Crowd(classes, cdnv, their_rivals, worst[chosen], len(names))


def clustered(crowd: Crowd, most: int) -> Crowd:
    """The first `most` classes, reordered so that those which crowd each other stand together."""
    crowd = crowd.take(np.arange(len(crowd.classes))[:most])
    tree = linkage(squareform(_gaps(crowd), checks=False), "average", optimal_ordering=True)
    return crowd.take(leaves_list(tree))


def positions(crowd: Crowd) -> np.ndarray | None:
    """[classes, 2] points, if they keep every distance to within a quarter, and the closest pair the closest."""
    if crowd.total > _FEW:
        return None
    gaps = _gaps(crowd)
    squares = gaps**2 - (gaps**2).mean(axis=0)
    strengths, axes = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)  # classical scaling
    points = axes[:, :-3:-1] * np.sqrt(strengths[:-3:-1].clip(0))
    drawn, true = pdist(points), squareform(gaps, checks=False)
    return points if np.allclose(drawn, true, rtol=0.25) and np.isclose(true[drawn.argmin()], true.min()) else None


def _gaps(crowd: Crowd) -> np.ndarray:
    """The distance between two means in units of the pair's spread, which is 1 / sqrt(CDNV), and finite."""
    gaps = np.nan_to_num(crowd.cdnv, nan=np.inf, posinf=np.inf).clip(1e-12) ** -0.5
    return (gaps + gaps.T) / 2
