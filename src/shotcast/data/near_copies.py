"""Rows that are all but the same: frames of a video, crops of a photograph, a text embedded twice.

A row's near-copies are the rows of its class before a cliff in its sorted distances: the next row is `_CLIFF` times as
far, and so is the class's typical row. A class that is tight as a whole has no such cliff.
"""

from collections.abc import Iterator
from hashlib import blake2b

import numpy as np

from shotcast.core.backend import Array, beside, cast, row_slices, take_rows, to_host

NEAR_COPIES = "near-copies"
"""As the name of a group, it asks for `near_copy_groups`."""
_CLIFF = 5
_SAMPLE = 128
_NEIGHBOURS = 256
_SKETCH = 32
"""A random projection to this many dimensions moves a distance by about an eighth, which leaves a cliff a cliff."""


def originals(features: Array) -> np.ndarray:
    """For each row, the first row that equals it. A few columns pick the suspects, and only those are read in full."""
    columns = np.linspace(0, features.shape[1] - 1, 8).astype(np.intp)
    probe = to_host(cast(features[:, beside(columns, features)], "float64"))
    _, place, times = np.unique(
        (probe * np.sqrt(np.arange(2.0, 10.0))).sum(axis=1), return_inverse=True, return_counts=True
    )
    suspects = np.flatnonzero(times[place] > 1)
    seen: dict[bytes, int] = {}
    first = np.arange(len(probe))
    for part in row_slices(len(suspects), features.shape[1]):
        vectors = to_host(take_rows(features, suspects[part])) + 0.0  # -0.0 becomes 0.0
        for row, vector in zip(suspects[part].tolist(), vectors, strict=True):
            first[row] = seen.setdefault(blake2b(vector.tobytes(), digest_size=16).digest(), row)
    return first


class _Class:
    """The distinct rows of one class, sketched and centred."""

    def __init__(self, features: Array, rows: np.ndarray, projection: np.ndarray | None) -> None:
        blocks, origin = [], to_host(take_rows(features, rows[:1]))
        for part in row_slices(len(rows), features.shape[1]):
            block = to_host(take_rows(features, rows[part])) - origin.astype(np.result_type(origin, np.float32))
            blocks.append(block if projection is None else block @ projection)
        self.rows, self.points = rows, np.concatenate(blocks, dtype=np.float64)
        self.points -= self.points.mean(axis=0)
        self.lengths = np.einsum("ij,ij->i", self.points, self.points)
        self.spread = np.sqrt(2 * np.median(self.lengths))
        """The typical distance between two rows."""

    def copies(self, row: int) -> tuple[np.ndarray, float]:
        """A row's near-copies, and the distance to the farthest."""
        place = np.searchsorted(self.rows, row)
        rough = self.lengths - 2 * self.points @ self.points[place]
        nearest = np.argpartition(rough, min(_NEIGHBOURS, len(rough) - 1))[: _NEIGHBOURS + 1]
        nearest = nearest[nearest != place]
        distances = np.linalg.norm(self.points[nearest] - self.points[place], axis=1)
        nearest, distances = nearest[distances.argsort()], np.sort(distances)
        cliffs = np.flatnonzero(_CLIFF * distances[:-1] < np.minimum(distances[1:], self.spread))
        return (self.rows[nearest[: cliffs[-1] + 1]], distances[cliffs[-1]]) if len(cliffs) else (self.rows[:0], 0.0)

    def dimension(self) -> float:
        """How many directions the rows really vary in: the participation ratio of their covariance."""
        gram = self.points[:4096].T @ self.points[:4096] / (self.lengths.max() or 1)
        return float(np.trace(gram) ** 2 / (np.sum(gram**2) or 1))


def _classes(features: Array, codes: np.ndarray, first: np.ndarray, every: bool) -> Iterator[tuple[_Class, np.ndarray]]:
    """Each class that has rows in a seeded sample, or `every` class, with those rows."""
    rng, width = np.random.default_rng(0), features.shape[1]
    projection = rng.standard_normal((width, _SKETCH), np.float32) if width > _SKETCH else None
    distinct = np.flatnonzero(first == np.arange(len(first)))
    sample = rng.choice(distinct, min(len(distinct), _SAMPLE), replace=False)
    order = distinct[np.argsort(codes[distinct], kind="stable")]
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        asked = sample[codes[sample] == codes[rows[0]]]
        if len(rows) > 2 and (every or len(asked)):
            yield _Class(features, rows, projection), asked


def share_with_near_copies(
    features: Array, codes: np.ndarray, groups: np.ndarray | None, first: np.ndarray
) -> tuple[float, tuple[int, int] | None]:
    """The share of a sample that has a near-copy outside its group, and one such pair unless chance explains them."""
    pairs, rows, chance = [], 0, 0.0
    for members, asked in _classes(features, codes, first, every=False):
        rows += len(asked)
        # In m dimensions the second neighbour is c times as far as the first with probability c^-m. Rows on a curved
        # surface have fewer dimensions than their covariance shows, hence the third.
        chance += len(asked) * 1.5 * _CLIFF ** -max(1, members.dimension() / 3)
        for row in asked.tolist():
            copies = members.copies(row)[0]
            copies = copies if groups is None else copies[groups[copies] != groups[row]]
            pairs += [(row, int(copies[0]))] if len(copies) else []
    beyond_chance = len(pairs) > max(3, 0.05 * rows, chance + 4 * np.sqrt(chance))
    return len(pairs) / max(rows, 1), min(pairs) if beyond_chance else None


def near_copy_groups(features: Array, codes: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """A group for each row, which its copies, the near-copies in its class and the rest of its `groups` share."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    first = originals(features)
    classes = list(_classes(features, codes, first, every=True))
    reach = [members.copies(row)[1] for members, asked in classes for row in asked]
    radius = 2 * np.quantile([each for each in reach if each] or [0], 0.9)
    links = [np.stack([np.arange(len(first)), first])]
    if groups is not None:
        _, leads, members_of = np.unique(groups, return_index=True, return_inverse=True)
        links.append(np.stack([np.arange(len(first)), leads[members_of]]))
    for members, _ in classes:
        within = np.clip(radius, members.spread / 1000, members.spread / _CLIFF)
        distances, nearest = KDTree(members.points).query(members.points, 32, distance_upper_bound=within)
        linked = np.isfinite(distances)
        links.append(members.rows[np.stack([linked.nonzero()[0], nearest[linked]])])
    ends = np.concatenate(links, axis=1)
    return connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(first),) * 2), directed=False)[1]
