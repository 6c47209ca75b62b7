"""Rows that are the same, or all but the same: frames of a video, crops of a photograph, a text embedded twice.

A row's near-copies stand before a cliff in its sorted distances: the next row is `_CLIFF` times as far. A sample of
rows shows whether there are more cliffs than chance makes, and how near they are. No label takes part.
"""

from dataclasses import dataclass
from hashlib import blake2b
from weakref import WeakKeyDictionary

import numpy as np

from shotcast.core.backend import beside, cast, in_parallel, row_slices, to_host
from shotcast.data.dataset import first_alike
from shotcast.data.features import Features

_CLIFF = 5
_PROBES, _NEIGHBOURS = 128, 256
_SKETCH = 32
"""A random projection to this many dimensions moves a distance by about an eighth, which leaves a cliff a cliff."""
_ROUNDING = 2e-3
"""Of the typical distance between rows: float32 products cannot tell nearer ones apart."""


@dataclass(frozen=True, eq=False)
class Copies:
    """For each row, the first row that equals it, and the first of all that are linked to it as near-copies."""

    exact: np.ndarray
    near: np.ndarray


_FOUND: WeakKeyDictionary[Features, Copies] = WeakKeyDictionary()


def copies_in(features: Features) -> Copies:
    """They are found once, however often the rows are labelled or split."""
    if features not in _FOUND:
        exact = _exact(features)
        distinct = np.flatnonzero(exact == np.arange(len(features)))
        near = np.arange(len(features))
        near[distinct] = distinct[_near(features, distinct)]
        _FOUND[features] = Copies(exact, near[exact])
    return _FOUND[features]


def linked(rows: int, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each row, the first one that a chain of these links reaches."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(ones), bool), (ones, others)), (rows, rows))
    return first_alike(connected_components(graph, directed=False)[1])


def fingerprints(features: Features, rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """A 64-bit hash of each row's values in float32, the same on every machine and in any order of the rows."""
    factors = np.random.default_rng(seed).integers(1 << 63, size=features.dimensions, dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(rows), np.uint64)
    for part in row_slices(len(rows), features.dimensions, 1 << 16):
        with np.errstate(over="ignore"):
            values = to_host(features.take(rows[part])).astype(np.float32) + np.float32(0)  # -0.0 becomes 0.0
        hashes[part] = values.view(np.uint32).astype(np.uint64) @ factors
    return hashes


def _exact(features: Features) -> np.ndarray:
    """A few columns pick the suspects, and only those are read in full."""
    columns, factors = np.linspace(0, features.dimensions - 1, 8).astype(np.intp), np.sqrt(np.arange(2.0, 10.0))
    blocks = (array[part] for array in features.parts for part in row_slices(array.shape[0], 8))
    sums = [(to_host(cast(block[:, beside(columns, block)], "float64")) * factors).sum(axis=1) for block in blocks]
    alike = first_alike(np.concatenate(sums))
    suspects, first = np.flatnonzero(np.bincount(alike)[alike] > 1), np.arange(len(features))
    seen: dict[bytes, int] = {}
    for part in row_slices(len(suspects), features.dimensions):
        vectors = to_host(features.take(suspects[part])).astype(float) + 0.0  # -0.0 becomes 0.0
        for row, vector in zip(suspects[part].tolist(), vectors, strict=True):
            first[row] = seen.setdefault(blake2b(vector.tobytes(), digest_size=16).digest(), row)
    return first


class _Sketch:
    """Rows in few dimensions, where two lie about 1 apart. No column counts for more than the median one."""

    def __init__(self, features: Features, sample: np.ndarray, rng: np.random.Generator) -> None:
        some = to_host(features.take(sample))
        self.features, self.dtype = features, np.result_type(some, np.float32)
        spreads = some.std(axis=0, dtype=float)
        spreads = np.maximum(spreads, np.median(spreads[spreads > 0]) if spreads.any() else 1.0)
        width = features.dimensions
        projection = (rng.standard_normal((width, _SKETCH)) if width > _SKETCH else np.eye(width)) / spreads[:, None]
        self.mean = some.mean(axis=0, dtype=float).astype(self.dtype)
        typical = np.sqrt(2 * np.square((some - self.mean) @ projection).sum(axis=1).mean())
        self.projection = (projection / (typical or 1.0)).astype(self.dtype)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """For ascending rows."""
        parts = row_slices(len(rows), self.features.dimensions, 1 << 17)
        blocks = ((to_host(self.features.view(rows[part])) - self.mean) @ self.projection for part in parts)
        return np.concatenate([block.clip(-1e6, 1e6) for block in blocks], dtype=np.float32)


def _near(features: Features, rows: np.ndarray) -> np.ndarray:
    """Among distinct rows, the position of the first that each is linked to."""
    if len(rows) < 4:
        return np.arange(len(rows))
    rng = np.random.default_rng(0)
    # Each part is probed, since a few labelled rows may stand beside a great many unlabelled ones.
    parts = np.split(np.arange(len(rows)), np.searchsorted(rows, features.starts[1:-1]))
    probes = np.sort(np.concatenate([rng.choice(part, min(len(part), _PROBES), replace=False) for part in parts]))
    sketch = _Sketch(features, rows[probes], rng)
    radius = _radius(_nearest_distances(sketch, rows, probes))
    if radius is None:
        return np.arange(len(rows))

    from scipy.spatial import KDTree

    points = sketch(rows)
    tree, links = KDTree(points, balanced_tree=False), []
    for part in row_slices(len(rows), 16):
        # A near-copy differs little along any one axis, so a rough search finds it, and in time that stays linear.
        rough = 0 if len(rows) <= 2000 else 2
        distances, found = tree.query(points[part], 16, eps=rough, distance_upper_bound=radius)
        links.append(np.stack([part.start + np.isfinite(distances).nonzero()[0], found[np.isfinite(distances)]]))
    return linked(len(rows), *np.concatenate(links, axis=1))


def _nearest_distances(sketch: _Sketch, rows: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """[probes, neighbours], ascending. Of many rows, each run gives only its nearest, which hides no cliff."""
    points, run = sketch(rows[probes]), 1 + len(rows) // 2048

    def nearest(start: int) -> np.ndarray:
        others = sketch(rows[start : start + step])
        squares = (-2 * points) @ others.T
        squares += np.vecdot(others, others)
        inside = np.flatnonzero((probes >= start) & (probes < start + len(others)))
        squares[inside, probes[inside] - start] = np.inf
        return np.minimum.reduceat(squares, np.arange(0, len(others), run), axis=1) if run > 1 else squares

    step = run * (1 + 2048 // run)
    found = in_parallel(nearest, range(0, len(rows), step), points)
    squares = np.sort(np.concatenate(list(found), axis=1), axis=1)[:, :-1][:, :_NEIGHBOURS]
    return np.sqrt((squares + np.vecdot(points, points)[:, None]).clip(_ROUNDING**2))


def _radius(distances: np.ndarray) -> float | None:
    """Within which rows are near-copies. None where chance explains the cliffs."""
    from scipy.special import pdtrc

    steps = np.log(distances[:, 1:] / distances[:, :-1])
    cliffs = (steps > np.log(_CLIFF)) & (distances[:, :-1] < 1 / _CLIFF)
    probes = np.flatnonzero(cliffs.any(axis=1))
    # In m dimensions, k times the k-th step is exponential with mean 1 / m. Half of m is taken, to be safe.
    early = steps[:, :16] * np.arange(1, 1 + steps[:, :16].shape[1])
    dimensions = np.log(2) / max(float(np.median(early)), 1e-3)
    chance = 1.5 * len(distances) * _CLIFF ** -max(1.0, dimensions / 2)
    if not len(probes) or pdtrc(len(probes) - 1, chance) > 1e-3:
        return None
    last = cliffs.shape[1] - 1 - cliffs[probes, ::-1].argmax(axis=1)
    before, beyond = distances[probes, last], distances[probes, last + 1]
    return float(min(2 * np.quantile(before, 0.9), np.median(beyond) / 3))
