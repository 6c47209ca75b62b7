"""Where one class dominates, accuracy says little, and the rare classes' recall and precision say more."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.results import Label
from shotcast.measuring.figures import Measured
from shotcast.measuring.outcomes import Evidence

_DOMINANT, _MOST_CURVES, _POINTS = 0.6, 4, 40


@dataclass(frozen=True)
class Trade:
    """What one threshold on a class's probability gives. It is measured."""

    probability: float
    recall: float
    precision: float
    flagged: float


@dataclass(frozen=True, kw_only=True)
class Skew:
    commonest: Label
    share: float
    no_better: bool
    """Whether the accuracy cannot be told from that of always naming the commonest class."""
    curves: dict[Label, tuple[Trade, ...]]
    """For the largest of the other classes, by rising recall."""


def skew_of(evidence: Evidence, figures: Measured | None) -> Skew | None:
    task, outcomes = evidence.data.task, evidence.headline
    if figures is None or not task.exclusive or figures.guessing < _DOMINANT:
        return None
    weights = evidence.weights(outcomes)
    shares = np.bincount(outcomes.actual, weights, len(task))
    commonest, *others = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist()
    rare = [code for code in others if code in evidence.codes][:_MOST_CURVES]
    chances = evidence.chances(outcomes, [evidence.codes.tolist().index(code) for code in rare])
    return Skew(
        commonest=task.classes[commonest],
        share=figures.guessing,
        no_better=figures.interval.low <= figures.guessing,
        curves={
            task.classes[code]: _trades(own, outcomes.actual == code, weights)
            for code, own in zip(rare, chances.T, strict=True)
        },
    )


def _trades(chances: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[Trade, ...]:
    found = []
    for least in np.unique(np.quantile(chances[truth], np.linspace(0, 1, _POINTS + 1), method="lower"))[::-1]:
        flagged, caught = weights[chances >= least].sum(), weights[truth & (chances >= least)].sum()
        if flagged:
            found.append(Trade(*map(float, (least, caught / weights[truth].sum(), caught / flagged, flagged))))
    return tuple(found)
