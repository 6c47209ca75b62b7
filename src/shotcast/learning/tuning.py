"""Choosing among fits by their left-out scores."""

from collections.abc import Iterable, Sequence

import numpy as np

from shotcast.learning.calibration import MOST_CELLS, Scored
from shotcast.learning.rule import ExactFit
from shotcast.learning.sample import LARGEST_GROUP, Sample

_STEP = 0.5
"""What a step from the default has to gain, in summed Brier score: about a third of a wrong row."""


class TuningRows:
    """Left-out rows of the classes that have `least` rows, or one large group less, to be known by."""

    def __init__(self, sample: Sample, least: int = 3) -> None:
        self.sample, folds = sample, sample.folds
        self.batches = list(sample.whole_groups(folds.sample(max(MOST_CELLS // sample.classes, 500), least=0)))
        positions = np.concatenate([batch.ravel() for batch in self.batches])
        known = folds.observations + (np.bincount(sample.codes) >= 20) >= least
        self.kept = known[sample.codes[positions]] & sample.telling[positions]
        self.labels, self.weights = sample.labels[positions][self.kept], sample.weights[positions][self.kept]
        evidence = max(len(np.unique(folds.groups[positions][self.kept])), self.weights.sum())
        self.enough = evidence >= 10 and sample.classes > 1

    def scores(self, fit: ExactFit) -> np.ndarray:
        return np.concatenate([fit.scores(self.sample, batch) for batch in self.batches])[self.kept]

    def factors(self, scores: np.ndarray, offsets: Sequence[tuple[np.ndarray, float]] = ()) -> np.ndarray:
        """What makes the scores, and each offset, into logits."""
        scored = Scored.of(self.sample.task, scores, self.labels, self.weights)
        return scored.factors(offsets) if len(scored) else np.ones(1 + len(offsets))

    def best(self, candidates: Iterable[np.ndarray], steps: np.ndarray) -> int:
        """The scores with the least Brier loss. Each pays for its `steps`, so that luck on few rows picks none."""
        return int(np.argmin(np.array([self.loss(scores) for scores in candidates]) + _STEP * steps.ravel()))

    def loss(self, scores: np.ndarray) -> float:
        task = self.sample.task
        misses = task.probabilities(scores * self.factors(scores)[0]) - task.targets(self.labels)
        return float(self.weights @ np.vecdot(misses, misses))


def steps_from(default: float, choices: Sequence[float]) -> np.ndarray:
    return np.abs(np.arange(len(choices)) - choices.index(default))


def tunable(sample: Sample) -> Sample:
    """The sample, with any group that is too large to leave out exactly thinned."""
    if sample.folds.sizes.max() <= LARGEST_GROUP:
        return sample
    return sample.thinned(max(1, LARGEST_GROUP // 4 // sample.classes))
