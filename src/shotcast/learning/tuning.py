"""Choosing among fits by their left-out scores."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import softmax

from shotcast.learning.calibration import MOST_CELLS, best_mixture
from shotcast.learning.rule import Fit, exact_scores
from shotcast.learning.sample import LARGEST_GROUP, Sample

_STEP = 0.5
"""What a step from the default has to gain, in summed Brier score: about a third of a wrong row."""


class Judge:
    """Left-out rows of the classes that still have two others, or one large group, to be known by."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.batches = list(sample.whole_groups(sample.about(max(MOST_CELLS // sample.classes, 500), least=0)))
        places = np.concatenate([batch.ravel() for batch in self.batches])
        known = sample.observations + (np.bincount(sample.codes) >= 20) >= 3
        self.kept = known[sample.codes[places]]
        self.codes, self.weights = sample.codes[places][self.kept], sample.weights[places][self.kept]
        evidence = max(len(np.unique(sample.groups[places][self.kept])), self.weights.sum())
        self.able = evidence >= 10 and sample.classes > 1

    def scores(self, fit: Fit) -> np.ndarray:
        return np.concatenate([exact_scores(self.sample, fit, batch) for batch in self.batches])[self.kept]

    def factors(self, scores: np.ndarray, offsets: Sequence[tuple[np.ndarray, float]] = ()) -> np.ndarray:
        """What makes the scores, and each offset, into logits."""
        found = best_mixture([scores], self.codes, self.weights, offsets=offsets)
        return np.ones(1 + len(offsets)) if found is None else found

    def best(self, candidates: Iterable[np.ndarray], steps: np.ndarray) -> int:
        """The scores with the least Brier loss. Each pays for its `steps`, so that luck on few rows picks none."""
        return int(np.argmin(np.array([self._loss(scores) for scores in candidates]) + _STEP * steps.ravel()))

    def _loss(self, scores: np.ndarray) -> float:
        misses = softmax(scores * self.factors(scores)[0], axis=1)
        misses[np.arange(len(misses)), self.codes] -= 1
        return float(self.weights @ np.vecdot(misses, misses))


def steps_from(default: float, choices: Sequence[float]) -> np.ndarray:
    return np.abs(np.arange(len(choices)) - choices.index(default))


def tunable(sample: Sample) -> Sample:
    """The sample, with any group that is too large to leave out exactly thinned."""
    if sample.group_sizes.max() <= LARGEST_GROUP:
        return sample
    return sample.thinned(max(1, LARGEST_GROUP // 4 // sample.classes))
