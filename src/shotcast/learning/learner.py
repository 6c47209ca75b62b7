"""A Learner is all that turns labelled rows into a Scorer. Whatever is measured or shipped goes through one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from shotcast.core.backend import Array, row_slices, take_rows, to_host
from shotcast.core.errors import InputError
from shotcast.core.results import Label
from shotcast.data.copies import copies
from shotcast.data.embeddings import Embeddings
from shotcast.learning.calibration import MOST_CELLS, Calibration, best_mixture, calibrated
from shotcast.learning.heads import Head, as_head
from shotcast.learning.left_out import LeftOut
from shotcast.learning.rule import Function
from shotcast.learning.sample import Sample
from shotcast.learning.smoothing import MOST_ROWS
from shotcast.learning.transforms import Transform, as_transform
from shotcast.learning.weighing import Prevalence, as_prevalence, class_shares, row_weights

_POOL_CELLS = 1 << 24


@dataclass(frozen=True, eq=False)
class Scorer:
    """What ships: features to a score for each class. It need not be linear."""

    transform: Transform
    function: Function
    offsets: np.ndarray
    """Added to the head's scores, for how common the classes will be."""
    calibration: Calibration = field(default_factory=Calibration)
    """Scores to probabilities."""

    def __call__(self, features: Array) -> np.ndarray:
        return self.function(to_host(self.transform.apply(features))) + self.offsets

    def blocks(self, features: Array, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """The scores of all rows, or of `rows`, a block at a time."""
        width = max(features.shape[1], len(self.offsets), 2048)  # a kernel has a number for each row that it keeps
        for part in row_slices(len(features if rows is None else rows), width):
            yield self(features[part] if rows is None else take_rows(features, rows[part]))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A Scorer, with the rows behind it and their left-out scores."""

    learner: Learner
    classes: tuple[Label, ...]
    scorer: Scorer
    left_out: LeftOut
    calibrated_on: Literal["random", "chosen"] | None
    """The left-out rows that set the probabilities. Where there were none, they are a guess."""

    @property
    def sample(self) -> Sample:
        return self.left_out.sample


@dataclass(frozen=True, eq=False)
class Learner:
    head: Head
    transform: Transform = field(default_factory=Transform)
    prevalence: Prevalence = None
    """Episodes are balanced, so it changes nothing in them."""

    def fit(self, emb: Embeddings) -> Fitted:
        """Fit on every row but the test rows, whose labels are not read."""
        rows = np.flatnonzero(emb.roles != "test")
        present, codes = np.unique(emb.codes[rows], return_inverse=True)
        classes = tuple(emb.classes[code] for code in present)
        if len(classes) < 2:
            raise InputError(
                "Apart from the test rows, which are never fitted on, there are rows of fewer than two classes. "
                "Label more, or keep fewer for testing."
            )
        sample = self.sample(
            emb.features,
            rows,
            codes,
            groups=None if emb.groups is None else emb.groups[rows],
            shares=class_shares(self.prevalence, classes, emb.classes),
            unlabelled=self._unlabelled(emb),
        )
        left_out = LeftOut(sample, self.head, self.head.rule.fit(sample, self.head.alpha))
        # Chosen rows are harder than traffic, so they set the probabilities only for want of random ones.
        random = emb.roles[rows[left_out.places]] == "random"
        enough = random.sum() >= min(50, len(random))
        found = _calibrate(left_out, left_out.places[random] if enough else left_out.places)
        calibration, offsets = found or (Calibration(_guessed_temperature(left_out)), np.zeros(len(classes)))
        scorer = Scorer(self.transform, left_out.fit.function, offsets, calibration)
        return Fitted(self, classes, scorer, left_out.shifted(offsets), found and ("random" if enough else "chosen"))

    def _unlabelled(self, emb: Embeddings) -> Sample | None:
        """A bounded sample. Copies and group-mates of the rows that measure the classifier must not shape it."""
        pool = emb.unlabelled
        if pool is None or not self.head.rule.tunes_itself:
            return None
        most = min(MOST_ROWS, _POOL_CELLS // emb.dimensions, len(pool))
        rows = np.sort(np.random.default_rng(0).choice(len(pool), most, replace=False))
        rows = rows[~copies(pool.features, rows, emb.features, np.arange(len(emb)))]
        if pool.groups is not None and emb.groups is not None:
            rows = rows[~np.isin(pool.groups[rows], emb.groups[emb.roles == "test"])]
        weights = np.ones(len(rows))
        return Sample(pool.features, rows, 0 * rows, 1, np.arange(len(rows)), weights, self.transform)

    def sample(
        self,
        features: Array,
        rows: np.ndarray,
        codes: np.ndarray,
        *,
        groups: np.ndarray | None = None,
        shares: np.ndarray | None = None,
        unlabelled: Sample | None = None,
    ) -> Sample:
        """Those rows as this learner weighs them. `codes` has to hold every number up to its largest."""
        groups = np.arange(len(rows)) if groups is None else np.unique(groups, return_inverse=True)[1]
        weighed = shares is not None or self.head.rule.tunes_itself
        weights = row_weights(codes, groups, shares) if weighed else np.ones(len(rows))
        if self.head.rule.tunes_itself:  # a few large groups say more than as many rows, and less than all their rows
            weights *= np.sqrt(np.median(np.bincount(groups)))
        return Sample(features, rows, codes, int(codes.max()) + 1, groups, weights, self.transform, shares, unlabelled)


def as_learner(
    head: str | Head, dimensions: int, *, center: Any = None, normalize: bool = False, prevalence: Any = None
) -> Learner:
    """The public options, checked."""
    return Learner(as_head(head), as_transform(center, normalize, dimensions), as_prevalence(prevalence))


def _guessed_temperature(left_out: LeftOut) -> float:
    """One at which a fitted row's own class is about seven times as likely as all the others together."""
    sample = left_out.sample
    scores = left_out.fit.function(sample.read(slice(200)))
    return float((scores.max(axis=1) - np.median(scores, axis=1)).mean() / (np.log(sample.classes) + 2)) or 1.0


def _calibrate(left_out: LeftOut, places: np.ndarray) -> tuple[Calibration, np.ndarray] | None:
    """The probabilities, and the offsets that given shares call for.

    Weights alone do not undo unequal classes: a centre or a margin from few rows is noisier, and loses ground to one
    from many. So left-out rows decide how far to move each class for its number of rows, and for its share.
    """
    sample = left_out.sample
    if sample.observations.max() == 1 or not len(places):
        return None
    # Where shares were given, the offsets rest on the small classes, so those keep their rows.
    most = max(MOST_CELLS // sample.classes, 500)
    kept = np.zeros(len(sample.group_sizes), bool)
    part, _ = sample.take(places)
    kept[sample.groups[places[part.about(most, least=0 if sample.shares is None else most // sample.classes)]]] = True
    found = [
        (some[np.isin(some, places)], scores[np.isin(some, places)])
        for some, scores in left_out.blocks(np.flatnonzero(kept[sample.groups]))
    ]
    if not found:
        return None
    places, scores = map(np.concatenate, zip(*found, strict=True))
    codes, weights = sample.codes[places], sample.weights[places]
    weights = weights * sample.totals[codes] / np.bincount(codes, weights)[codes]

    offsets: Sequence[tuple[np.ndarray, float]] = ()
    if sample.shares is not None:
        offsets = [(sample.observations**-0.5 * 10, 0.0), (np.log(sample.shares), 1.0)]
        offsets = [(values - values.mean(), usual) for values, usual in offsets if np.ptp(values) > 0]
    factors = best_mixture([scores], codes, weights, offsets=offsets)
    if factors is None:
        return None
    moves = (factor * values for factor, (values, _) in zip(factors[1:], offsets, strict=True))
    shift = sum(moves, np.zeros(sample.classes)) / factors[0]
    return calibrated(scores + shift, codes, weights, 1 / factors[0]), shift
