"""A classifier's answers for new rows, with whether each may go through unseen."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import in_parallel, row_slices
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
    def of_block(part: slice) -> Decisions:
        return _decide(scorer, safeguards, features, np.arange(part.start, part.stop))

    parts = list(row_slices(len(features), max(features.dimensions, len(scorer.offsets), 1024)))
    if len(parts) == 1:
        return of_block(parts[0])
    columns = zip(*(vars(each).values() for each in in_parallel(of_block, parts, features.parts[0])), strict=True)
    return Decisions(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]


def _decide(scorer: Scorer, safeguards: Safeguards | None, features: Features, rows: np.ndarray) -> Decisions:
    scores = scorer(features.view(rows))
    first = Task.decide(scores)
    second = Task.decide(Task.without(scores, first))
    best, values = (
        np.column_stack([first, second]),
        np.column_stack([Task.of_label(scores, each) for each in (first, second)]),
    )
    if safeguards is None:
        return Decisions(best, values)

    probability = confidence = Task.of_label(scorer.calibration(scores), first)
    if safeguards.promised_on:
        confidence = Task.of_label(safeguards.promised_on(scores), first)
    novel, accepted, reference = None, None, safeguards.reference
    if reference.threshold is not None:
        novel = reference.is_novel(scorer.transform, features, rows)
    if promise := safeguards.acceptance:
        accepted = confidence >= (np.inf if promise.threshold is None else promise.threshold)
        accepted = accepted if novel is None else accepted & ~novel
    return Decisions(best, values, probability if safeguards.calibrated else None, novel, accepted)
