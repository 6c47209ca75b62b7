"""A bounded sample of rows that a classifier keeps, to tell whether new rows are like them."""

from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.backend import Array, row_slices, take_rows, to_host
from shotcast.learning.sphere import on_sphere
from shotcast.learning.transforms import Transform
from shotcast.measuring.outcomes import Evidence

FLAGGED = 0.05
"""The share of ordinary rows whose novelty passes the threshold."""
_KNOWN_ROWS, _FAIR_ROWS, _CELLS = 4000, 2000, 1 << 22


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows are kept as directions, less their mean so that float32 holds even tight clusters apart."""

    origin: np.ndarray
    mean: np.ndarray
    rows: np.ndarray
    known: np.ndarray
    """Which of them were fitted on."""
    fair: np.ndarray
    """Which are a fair draw of traffic: random or test rows, one from a group."""
    grouped: bool
    threshold: float | None = None
    """None where no fair rows could set it."""

    def place(self, transform: Transform, features: Array, rows: np.ndarray) -> np.ndarray:
        placed = np.empty((len(rows), len(self.origin)), np.float32)
        for part in row_slices(*placed.shape, 1 << 18):
            placed[part] = on_sphere(to_host(transform.apply(take_rows(features, rows[part]))), self.origin) - self.mean
        return placed

    def novelty(self, transform: Transform, features: Array, rows: np.ndarray) -> np.ndarray:
        """One less the cosine to the nearest fitted row."""
        known = self.rows if self.known.all() else self.rows[self.known]
        found = np.empty(len(rows))
        for part in row_slices(len(rows), max(known.shape)):
            found[part] = gaps(self.place(transform, features, rows[part]), known).min(axis=1)
        return found


def gaps(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Half the squared distances, which on the sphere are one less the cosines."""
    table = -rows @ others.T
    table += np.vecdot(others, others) / 2
    table += np.vecdot(rows, rows)[:, None] / 2
    return np.maximum(table, 0, out=table)


def keep_reference(evidence: Evidence) -> Reference:
    """Only `fair` depends on the test rows, so a promise may rest on the novelty."""
    emb, sample, rng = evidence.emb, evidence.fitted.sample, np.random.default_rng(0)
    most = max(_CELLS // emb.dimensions, 50)
    thinned = sample.thinned(20) if len(sample) > min(most, _KNOWN_ROWS) else sample
    known = thinned.rows[thinned.about(min(most, _KNOWN_ROWS), least=1)]
    fair = _fair_rows(evidence, rng)[: min(most, _FAIR_ROWS)]
    rows = np.union1d(known, fair)

    # The cosine of the features as they are tells novel rows best. The lift lets a row's length count a little.
    some = to_host(sample.transform.apply(take_rows(emb.features, rng.permutation(known)[:200])))
    origin = np.append(np.zeros(emb.dimensions), 0.3 * np.vecdot(some, some).mean() ** 0.5 or 1.0)
    mean = on_sphere(some, origin).mean(axis=0)
    kept = Reference(origin, mean, rows, np.isin(rows, known), np.isin(rows, fair), emb.groups is not None)
    kept = replace(kept, rows=kept.place(sample.transform, emb.features, rows))
    return replace(kept, threshold=_threshold(kept, evidence, known, rng))


def _fair_rows(evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
    """In random order. Where the classes' shares were given, the rows are thinned to them."""
    emb = evidence.emb
    rows = rng.permutation(np.flatnonzero(emb.roles != "chosen"))
    rows = rows[np.sort(np.unique(evidence.groups[rows], return_index=True)[1])]
    if (shares := evidence.shares(evidence.test)) is None or not len(rows):
        return rows
    chances = shares[emb.codes[rows]] / np.bincount(emb.codes[rows])[emb.codes[rows]]
    return rows[rng.random(len(rows)) * chances.max() < chances]


def _threshold(kept: Reference, evidence: Evidence, known: np.ndarray, rng: np.random.Generator) -> float | None:
    """From random rows, each without its own group. Chosen rows lie too far apart, but unlabelled ones will do."""
    emb, transform = evidence.emb, evidence.fitted.sample.transform
    rows = rng.permutation(np.flatnonzero(emb.roles == "random"))[:1000]
    if len(rows) < 100 and emb.unlabelled and len(emb.unlabelled) >= 100:
        found = kept.novelty(transform, emb.unlabelled.features, rng.permutation(len(emb.unlabelled))[:1000])
    else:
        found, others, groups = np.empty(len(rows)), kept.rows[kept.known], evidence.groups[np.sort(known)]
        for part in row_slices(len(rows), len(others)):
            table = gaps(kept.place(transform, emb.features, rows[part]), others)
            found[part] = table.min(axis=1, where=evidence.groups[rows[part], None] != groups, initial=np.inf)
    found = np.sort(found[np.isfinite(found)])
    rank = int(np.ceil((1 - FLAGGED) * (len(found) + 1)))
    rounding = 1e-5 * float(np.vecdot(kept.rows, kept.rows)[kept.known].mean())  # so that a copy is never novel
    return max(float(found[rank - 1]), rounding) if rank <= len(found) else None
