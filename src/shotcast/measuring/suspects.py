"""The labels that a classifier disputes."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.results import Label
from shotcast.data.dataset import Dataset
from shotcast.learning.learner import Scorer
from shotcast.measuring.outcomes import Evidence


@dataclass(frozen=True)
class Doubt:
    """A row whose label the classifier contradicts with confidence."""

    row: int
    id: Label | None
    label: Label | list[Label]
    predicted: Label | list[Label]
    probability: float
    place: str
    """Where the user finds the row, such as "questions.csv, line 202"."""


def doubts(evidence: Evidence, most: int = 20) -> tuple[Doubt, ...]:
    """The first of the suspects: left-out rows to which some class is twice as likely as their own.

    That class need not be likely itself, since a wrong label's row may lie between two others.
    """
    data, found = evidence.data, evidence.left_out
    found = found.take((found.lead < 0) & (found.confidence > 2 * found.own) & ~data.is_class_name(found.rows))
    found = found.take(np.argsort(found.lead, kind="stable")[:most])
    ids = [None] * len(found) if data.ids is None else data.ids[found.rows].tolist()
    labels, predicted = map(evidence.spoken, (data.task.as_decisions(found.actual), found.predicted))
    rows, places = data.among_labelled(found.rows).tolist(), map(data.row_name, found.rows.tolist())
    return tuple(map(Doubt, rows, ids, labels, predicted, found.confidence.tolist(), places))


def ranked_suspects(
    data: Dataset, scorer: Scorer, fitted: np.ndarray, rows: np.ndarray, leads: np.ndarray
) -> np.ndarray:
    """The `fitted` rows by their own class's lead: that of the left-out `rows`, and for the rest, the Scorer's."""
    task, labels, _ = data.task.narrowed(data.labels[fitted])
    found = np.empty(len(fitted))
    found[np.searchsorted(fitted, rows)] = np.nan_to_num(leads)  # a class's only row shows nothing
    for some, scores in scorer.blocks(data.features, np.setdiff1d(fitted, rows)):
        positions = np.searchsorted(fitted, some)
        found[positions] = task.lead(scores, labels[positions])
    ranked = fitted[np.argsort(found, kind="stable")]
    return data.among_labelled(ranked[~data.is_class_name(ranked)])
