"""How a new batch of traffic differs from the old: whether it has drifted, and its new kinds of row."""

from dataclasses import dataclass

import numpy as np
import scipy

from shotcast.core.backend import to_host
from shotcast.data.features import Features
from shotcast.learning.sample import Sample
from shotcast.learning.sphere import on_sphere, sphere_origin
from shotcast.measuring.drift import FEWEST_ROWS, one_sidedness

_OLD_ROWS, _NEW_ROWS = 3000, 2000
_LEVEL = 0.01
"""Drift starts the measures again, which costs labels, so it has to be clear."""
_MOST_KINDS, _ROWS_A_KIND = 10, 12


@dataclass(frozen=True, eq=False)
class Change:
    p_value: float | None
    """None where either side has too few rows to tell."""
    kinds: tuple[np.ndarray, ...] = ()
    """Sets of the batch's rows that are like each other and unlike the old: the largest, and its centre, first."""
    tested: int = 0

    @property
    def drifted(self) -> bool:
        return self.p_value is not None and self.p_value <= _LEVEL


def change_between(features: Features, old: np.ndarray, new: np.ndarray) -> Change:
    """Both are fair draws, of independent rows."""
    rng = np.random.default_rng(0)
    old = rng.permutation(old)[:_OLD_ROWS]
    new = rng.permutation(new)[: min(_NEW_ROWS, max(2 * len(old), 500))]
    if min(len(old), len(new)) < FEWEST_ROWS:
        return Change(None)
    rows = np.append(new, old)
    pooled = on_sphere(to_host(features.take(rows)), sphere_origin(Sample.of(features, rows))).astype(np.float32)
    p_value, graph, counts = one_sidedness(pooled, len(new), rng)
    if p_value > _LEVEL:
        return Change(p_value, (), len(new))
    by_chance = scipy.special.bdtrc(counts[: len(new), 0] - 2, graph.shape[1] - 1, len(new) / len(rows))
    odd = np.flatnonzero(by_chance <= max(0.003, np.sort(by_chance)[9]))
    return Change(p_value, tuple(new[odd[each]] for each in _clusters(pooled[odd])), len(new))


def _clusters(rows: np.ndarray) -> list[np.ndarray]:
    """Rather too many than too few: two sets of one kind cost a glance, and one set of two kinds hides one."""
    from scipy.cluster.hierarchy import fcluster, ward

    names = fcluster(ward(rows), min(_MOST_KINDS, 1 + len(rows) // _ROWS_A_KIND), "maxclust")
    members = sorted((np.flatnonzero(names == name) for name in np.unique(names)), key=len, reverse=True)
    return [each[np.argsort(-rows[each] @ rows[each].mean(axis=0))] for each in members if len(each) >= 3]
