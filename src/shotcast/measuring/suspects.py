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
    label: Label
    predicted: Label
    probability: float


def doubts(evidence: Evidence, most: int = 20) -> tuple[Doubt, ...]:
    """Left-out rows to which another class is more likely than not, by how far it leads their own."""
    data, found = evidence.data, evidence.left_out
    found = found.take((found.lead < 0) & (found.confidence > 0.5))
    found = found.take(np.argsort(found.lead, kind="stable")[:most])
    ids = [None] * len(found) if data.ids is None else data.ids[found.rows].tolist()
    labels, predicted = (data.task.names(each).tolist() for each in (found.actual, found.predicted))
    return tuple(
        map(Doubt, data.among_labelled(found.rows).tolist(), ids, labels, predicted, found.confidence.tolist())
    )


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
    return data.among_labelled(fitted[np.argsort(found, kind="stable")])
