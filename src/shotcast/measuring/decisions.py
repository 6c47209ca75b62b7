"""A classifier's answers for new rows, with whether each may go through unseen."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import Array
from shotcast.learning.learner import Scorer
from shotcast.measuring.safeguards import Safeguards


@dataclass(frozen=True, eq=False)
class Decisions:
    """A part is None where the classifier cannot give it."""

    best: np.ndarray
    """[rows, 2] The predicted class and the runner-up."""
    scores: np.ndarray
    """[rows, 2]"""
    probability: np.ndarray | None = None
    novel: np.ndarray | None = None
    accepted: np.ndarray | None = None


def decide(scorer: Scorer, safeguards: Safeguards | None, features: Array) -> Decisions:
    shown = safeguards.calibration if safeguards else None
    parts = []
    for scores in scorer.blocks(features):
        rows, first = np.arange(len(scores)), scores.argmax(axis=1)
        sure = [each(scores)[rows, first] for each in dict.fromkeys([scorer.calibration, shown or scorer.calibration])]
        top = scores[rows, first]
        scores[rows, first] = -np.inf
        second = scores.argmax(axis=1)
        parts.append(
            (np.column_stack([first, second]), np.column_stack([top, scores[rows, second]]), sure[0], sure[-1])
        )
    best, values, confidence, probability = map(np.concatenate, zip(*parts, strict=True))
    if safeguards is None:
        return Decisions(best, values)

    novel, accepted, reference = None, None, safeguards.reference
    if reference.threshold is not None:
        novel = reference.novelty(scorer.transform, features, np.arange(len(best))) > reference.threshold
    if promise := safeguards.acceptance:
        accepted = confidence >= (np.inf if promise.threshold is None else promise.threshold)
        accepted = accepted if novel is None else accepted & ~novel
    return Decisions(best, values, probability if shown else None, novel, accepted)
