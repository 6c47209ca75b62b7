"""A classifier's answers for new rows, with whether each may go through unseen."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import in_parallel, row_slices
from shotcast.data.features import Features
from shotcast.learning.learner import Scorer
from shotcast.measuring.safeguards import Safeguards


@dataclass(frozen=True, eq=False)
class Decisions:
    """A part is None where the classifier cannot give it."""

    decided: np.ndarray
    second: np.ndarray
    """The likeliest class that is not given."""
    scores: np.ndarray
    """[rows, 2] Of the least likely class that is given, or NaN; and of the second."""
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
    task, scores = scorer.task, scorer(scorer.inputs(features).view(rows))
    first = scorer.decide(scores)
    others = task.without(scores, first)
    given = scores.min(axis=1, where=others != scores, initial=np.inf)
    best = first, others.argmax(axis=1), np.column_stack([np.where(given < np.inf, given, np.nan), others.max(axis=1)])
    if safeguards is None:
        return Decisions(*best)

    probability = confidence = task.of_decision(scorer.calibration(scores), first)
    if safeguards.promised_on:
        confidence = task.of_decision(safeguards.promised_on(scores), first)
    novel, accepted, reference = None, None, safeguards.reference
    if reference.threshold is not None:
        novel = reference.is_novel(scorer.transform, features, rows)
    if promise := safeguards.acceptance:
        accepted = confidence >= (np.inf if promise.threshold is None else promise.threshold)
        accepted = accepted if novel is None else accepted & ~novel
    return Decisions(*best, probability if safeguards.calibrated else None, novel, accepted)
