"""A Learner is all that turns labelled rows into a Scorer. Whatever is measured or shipped goes through one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shotcast.core.backend import Array, row_slices, to_host
from shotcast.core.errors import InputError
from shotcast.data.features import Features
from shotcast.data.scales import loud_columns
from shotcast.data.split import Split
from shotcast.data.task import Cut, Task
from shotcast.learning import tagging
from shotcast.learning.blend import Blender, Settings
from shotcast.learning.calibration import Calibration, TagCalibration
from shotcast.learning.heads import AUTO, Head, as_head
from shotcast.learning.layers import Mix
from shotcast.learning.left_out import LeftOut
from shotcast.learning.rule import Fit, Function, Linear, Rule
from shotcast.learning.sample import Pool, Sample
from shotcast.learning.smoothing import MOST_ROWS
from shotcast.learning.traffic import Adjustment, adjusted
from shotcast.learning.transforms import Transform, as_transform
from shotcast.learning.tuning import TuningRows, tunable
from shotcast.learning.weighing import Prevalence, as_prevalence, class_shares, row_weights

_POOL_CELLS = 1 << 24


@dataclass(frozen=True, eq=False)
class Scorer:
    """What ships: features to a score for each class. It need not be linear."""

    transform: Transform
    function: Function
    offsets: np.ndarray
    """Added to the head's scores, for how common the classes will be."""
    calibration: Calibration | TagCalibration = field(default_factory=Calibration)
    """Scores to probabilities: those that are shown, and those that thresholds are set on."""
    renamed: np.ndarray | None = None
    """Where classes were renamed or merged after the fit, the class that each of the head's has become."""
    task: Task = field(default_factory=Task)
    """Its kind alone matters here."""
    cuts: tuple[Cut, ...] = ()

    @property
    def mix(self) -> Mix | None:
        """With one, it takes every layer side by side."""
        return getattr(self.function, "mix", None)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return self.task.decide(scores, self.calibration(scores) if self.cuts else None, self.cuts)

    def linear(self) -> Linear | None:
        """As scikit-learn has it: on the features as they are given, and with one row for two classes."""
        transform, function = self.transform, self.function
        if not isinstance(function, Linear) or transform.normalize or self.renamed is not None:
            return None
        bias = function.bias + self.offsets - (0 if transform.center is None else function.weights @ transform.center)
        return (
            Linear(np.diff(function.weights, axis=0), np.diff(bias))
            if len(bias) == 2
            else Linear(function.weights, bias)
        )

    def features(self, rows: Array) -> Features:
        """From what it is given, which with a mix holds every layer."""
        return Features.of(rows).with_first(self.mix.widths[0]) if self.mix else Features.of(rows)

    def inputs(self, features: Features) -> Features:
        return features.whole if self.mix else features

    def __call__(self, features: Array) -> np.ndarray:
        scores = self.function(to_host(self.transform.apply(features))) + self.offsets
        if self.renamed is None:
            return scores
        order = np.argsort(self.renamed)
        return np.maximum.reduceat(scores[:, order], np.unique(self.renamed[order], return_index=True)[1], axis=1)

    def blocks(self, features: Features, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """All rows, or `rows`, with their scores, a block at a time."""
        features, rows = self.inputs(features), np.arange(len(features)) if rows is None else rows
        width = max(features.dimensions, len(self.offsets), 2048)  # a kernel has a number for each row that it keeps
        return ((rows[part], self(features.take(rows[part]))) for part in row_slices(len(rows), width))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A Scorer, with the rows behind it and their left-out scores."""

    learner: Learner
    scorer: Scorer
    left_out: LeftOut
    adjustment: Adjustment
    refits: bool = True
    """False where the encoder was tuned on these rows, so that a head on some of them says nothing."""

    @property
    def sample(self) -> Sample:
        return self.left_out.sample

    def left_out_scores(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions, with the scores that the Scorer would have given them had it not seen their groups."""
        for positions, scores in self.left_out.blocks(self.left_out.positions):
            yield positions, self.adjustment.of_left_out(self.sample, positions, scores)


@dataclass(frozen=True, eq=False)
class Learner:
    head: Head
    transform: Transform = field(default_factory=Transform)
    prevalence: Prevalence = None
    """Episodes are balanced, so it changes nothing in them."""

    def fit(self, split: Split) -> Fitted:
        sample = self.sample(split)
        return self.finished(sample, self.fit_head(sample))

    def rule(self, task: Task) -> Rule:
        if task.exclusive:
            return self.head.rule
        if self.head != AUTO or self.prevalence is not None:
            raise InputError("With several labels a row, the head is auto, and tags have no shares. Leave those out.")
        return tagging.RULE

    def fit_head(self, sample: Sample) -> Fit:
        return self.rule(sample.task).fit(sample, self.head.alpha)

    def finished(self, sample: Sample, fit: Fit) -> Fitted:
        """With the offsets and the calibration that its left-out scores call for."""
        left_out = LeftOut(sample, self.fit_head, fit)
        found = adjusted(left_out) if sample.task.exclusive else tagging.thresholded(left_out)
        scorer = Scorer(sample.transform, fit.function, found.offsets, found.calibration, task=type(sample.task)())
        return Fitted(self, scorer, left_out, found)

    def sample(self, split: Split) -> Sample:
        """The fitted rows, as this learner weighs them. No other row's label is read."""
        data, folds = split.data, split.folds()
        task, labels, _ = data.task.narrowed(data.labels[split.fitted])
        if len(np.unique(labels)) < 2:
            raise InputError(
                "Apart from the test rows, which are never fitted on, there are rows of fewer than two classes. "
                "Label more, or keep fewer for testing."
            )
        tunes, shares = self.rule(task).tunes_itself, class_shares(self.prevalence, task.classes, data.task.classes)
        weights = row_weights(folds.codes, folds.groups, shares) if tunes or shares is not None else np.ones(len(folds))
        if tunes:  # a few large groups say more than as many rows, and less than all their rows
            weights *= np.sqrt(np.median(folds.sizes))
        names = data.is_class_name(split.fitted) & (not task.exclusive)
        sample = Sample(
            features=data.features,
            rows=split.fitted,
            task=task,
            labels=labels,
            weights=weights,
            fair=np.isin(split.fitted, split.scored),
            telling=~np.isin(split.fitted, split.tuned_on) & np.isin(folds.groups, folds.groups[~names]),
            folds=folds,
            transform=self.transform,
            shares=shares,
        )
        if not tunes:
            return sample
        if data.features.layers is not None and self.transform.center is None and not self.transform.normalize:
            sample = replace(sample, widths=tuple(width for _, width in data.provenance.taps))
        elif len(loud_columns(data, split.fitted)[0]):
            sample = _standardised(sample)
        return replace(sample, pool=_pool(split, sample.transform))


def _standardised(sample: Sample) -> Sample:
    """With columns of equal spread, unless left-out rows show that the loud ones are loud for a reason."""
    some, _ = tunable(sample).bounded(1000)
    spread = some.read(slice(None)).std(axis=0)
    scaled = replace(sample.transform, spread=np.where(spread > 1e-9 * spread.max(), spread, spread.max() or 1.0))
    if not sample.task.exclusive:
        return replace(sample, transform=scaled)
    rows = TuningRows(some)
    fits = (Blender.of(replace(some, transform=each)).fit(Settings()) for each in (scaled, sample.transform))
    return (
        sample if rows.enough and rows.best(map(rows.scores, fits), np.arange(2)) else replace(sample, transform=scaled)
    )


def _pool(split: Split, transform: Transform) -> Pool | None:
    features, rows = split.data.features, split.neighbours
    if not len(rows) or not split.data.task.exclusive:
        return None
    most = min(MOST_ROWS, _POOL_CELLS // features.dimensions, len(rows))
    rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    sample = replace(Sample.of(features, rows), transform=transform)
    if not split.has_given_groups:
        return Pool(sample, None)
    return Pool(sample, lambda positions: split.may_see(split.fitted[positions], rows))


def as_learner(
    head: str | Head, dimensions: int, *, center: Any = None, normalize: bool = False, prevalence: Any = None
) -> Learner:
    """The public options, checked."""
    return Learner(as_head(head), as_transform(center, normalize, dimensions), as_prevalence(prevalence))
