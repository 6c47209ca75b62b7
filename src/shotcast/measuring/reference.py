"""A bounded sample of rows that a classifier keeps, to tell whether new rows are like them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shotcast.core.backend import row_slices, to_host
from shotcast.data.features import Features
from shotcast.learning.sphere import on_sphere
from shotcast.learning.transforms import Transform
from shotcast.measuring.outcomes import FitEvidence

FLAGGED = 0.05
"""The share of ordinary rows whose novelty passes the threshold."""
_KNOWN_ROWS, _FAIR_ROWS, _CELLS = 4000, 2000, 1 << 22


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows are kept as directions, less their mean so that rounding keeps even tight clusters apart."""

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
    copies_grouped: bool = False
    """Whether `fair` has one of each set of copies, so that a batch has to be thinned alike."""

    def place(self, transform: Transform, features: Features, rows: np.ndarray) -> np.ndarray:
        placed = np.empty((len(rows), len(self.origin)), np.float32)
        for part in row_slices(*placed.shape, 1 << 16):
            directions = on_sphere(to_host(transform.apply(features.take(rows[part]))), self.origin)
            np.subtract(directions, self.mean, out=placed[part])
        return placed

    def novelty(self, transform: Transform, features: Features, rows: np.ndarray) -> np.ndarray:
        """One less the cosine to the nearest fitted row."""
        parts = row_slices(len(rows), max(self.known_rows.shape), 1 << 21)
        return np.concatenate(
            [_least_gaps(self.place(transform, features, rows[part]), self.known_rows) for part in parts]
        )

    def is_novel(self, transform: Transform, features: Features, rows: np.ndarray) -> np.ndarray:
        """Whether `novelty` passes the threshold. Most rows soon meet one that is near enough, and drop out."""
        placed, far = self.place(transform, features, rows), np.arange(len(rows))
        for start in range(step := 1 + len(self.known_rows) // 128):
            far = far[_least_gaps(placed[far], self.known_rows[start::step]) > self.threshold]
        return np.isin(np.arange(len(rows)), far)

    @cached_property
    def known_rows(self) -> np.ndarray:
        return self.rows[self.known].astype(np.float32)


def _least_gaps(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    nearness = rows @ others.T
    nearness -= np.vecdot(others, others) / 2
    return (np.vecdot(rows, rows) / 2 - nearness.max(axis=1)).clip(0).astype(float)


def gaps(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Half the squared distances, which on the sphere are one less the cosines."""
    table = -rows @ others.T
    table += np.vecdot(others, others) / 2
    table += np.vecdot(rows, rows)[:, None] / 2
    return np.maximum(table, 0, out=table)


def keep_reference(evidence: FitEvidence) -> Reference:
    split, sample, rng = evidence.split, evidence.fitted.sample, np.random.default_rng(0)
    features = split.data.features
    most = max(_CELLS // features.dimensions, 50)
    thinned = sample.thinned(20) if len(sample) > min(most, _KNOWN_ROWS) else sample
    known = thinned.rows[thinned.folds.sample(min(most, _KNOWN_ROWS), least=1)]
    fair = _labelled_traffic(evidence, np.random.default_rng(1))[: min(most, _FAIR_ROWS)]
    rows = np.union1d(known, fair)

    # The cosine of the features as they are tells novel rows best. The lift lets a row's length count a little.
    some = to_host(sample.transform.apply(features.take(rng.permutation(known)[:200])))
    origin = np.append(np.zeros(features.dimensions), 0.3 * np.vecdot(some, some).mean() ** 0.5 or 1.0)
    mean = on_sphere(some, origin).mean(axis=0)
    kept = Reference(origin, mean, rows, np.isin(rows, known), np.isin(rows, fair), split.has_given_groups)
    placed = kept.place(sample.transform, features, rows)
    placed = placed.astype(np.float16) if placed.std() > 1e-3 else placed  # half the file, where nothing underflows
    kept = replace(kept, rows=placed, copies_grouped=not split.mostly_distinct)
    return replace(kept, threshold=_threshold(kept, evidence, known, rng))


def _labelled_traffic(evidence: FitEvidence, rng: np.random.Generator) -> np.ndarray:
    """In random order. Where the classes' shares were given, the rows are thinned to them."""
    split, shares = evidence.split, evidence.shares(evidence.test)
    rows = split.labelled_traffic(rng)
    if len(split.tuned_on) and len(rows) < _FAIR_ROWS // 20:  # tuned rows sit on their centres, unlike any traffic
        return split.fair_rows(rng)
    if shares is None or not len(rows):
        return rows
    codes = split.data.task.class_of(split.data.labels[rows])
    chances = shares[codes] / np.bincount(codes)[codes]
    return rows[rng.random(len(rows)) * chances.max() < chances]


def _threshold(kept: Reference, evidence: FitEvidence, known: np.ndarray, rng: np.random.Generator) -> float | None:
    """From fair rows, one of a group, each without its own group."""
    split, transform = evidence.split, evidence.fitted.sample.transform
    rows, others = split.fair_rows(rng)[:1000], kept.known_rows
    found = np.empty(len(rows))
    for part in row_slices(len(rows), len(others)):
        table = gaps(kept.place(transform, split.data.features, rows[part]), others)
        found[part] = table.min(axis=1, where=split.may_see(rows[part], known), initial=np.inf)
    return threshold_of(found, kept)


def threshold_of(novelties: np.ndarray, kept: Reference) -> float | None:
    found, others = np.sort(novelties[np.isfinite(novelties)]), kept.known_rows
    rank = int(np.ceil((1 - FLAGGED) * (len(found) + 1)))
    rounding = 1e-5 * float(np.vecdot(others, others).mean())  # so that a copy is never novel
    return max(float(found[rank - 1]), rounding) if rank <= len(found) else None
