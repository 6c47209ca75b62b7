"""A classifier's answers for new rows, with whether each may go through unseen."""

from dataclasses import dataclass

import numpy as np

from shotcast.data.features import Features
from shotcast.data.task import Task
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


def decide(scorer: Scorer, safeguards: Safeguards | None, features: Features) -> Decisions:
    parts = []
    for _, scores in scorer.blocks(features):
        first = Task.decide(scores)
        best = first, Task.decide(Task.without(scores, first))
        probability = confidence = Task.of_label(scorer.calibration(scores), first)
        if safeguards and safeguards.promised_on:
            confidence = Task.of_label(safeguards.promised_on(scores), first)
        values = np.column_stack([Task.of_label(scores, each) for each in best])
        parts.append((np.column_stack(best), values, confidence, probability))
    labels, values, confidence, probability = map(np.concatenate, zip(*parts, strict=True))
    if safeguards is None:
        return Decisions(labels, values)

    novel, accepted, reference = None, None, safeguards.reference
    if reference.threshold is not None:
        novel = reference.novelty(scorer.transform, features, np.arange(len(labels))) > reference.threshold
    if promise := safeguards.acceptance:
        accepted = confidence >= (np.inf if promise.threshold is None else promise.threshold)
        accepted = accepted if novel is None else accepted & ~novel
    return Decisions(labels, values, probability if safeguards.calibrated else None, novel, accepted)
