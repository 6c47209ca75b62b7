"""What outcomes add up to: overall, class by class, and by how sure the classifier was."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shotcast.core.results import Interval, Label
from shotcast.data.split.units import rows_by_class
from shotcast.measuring.outcomes import Evidence, FitEvidence, Outcomes
from shotcast.measuring.rates import LEFT_OUT, rate


@dataclass(frozen=True, kw_only=True)
class Measured:
    on: Literal["left_out", "test"]
    rows: int
    accuracy: float
    interval: Interval
    balanced_accuracy: float
    """The mean recall of the classes that have such rows; when left out, of those that have two or more."""
    balanced_interval: Interval
    guessing: float
    """The accuracy of always naming the commonest class."""


@dataclass(frozen=True, kw_only=True)
class ClassFigures:
    """A figure is None where no row bears on it."""

    rows: int
    """Its rows that were scored."""
    correct: int
    predicted: int
    """The scored rows that were given this class."""
    recall: float | None
    recall_interval: Interval | None
    precision: float | None
    precision_interval: Interval | None


@dataclass(frozen=True)
class Mixup:
    actual: Label
    predicted: Label
    rows: int
    examples: tuple[int, ...]
    """Row numbers, the most confident mistakes first."""
    places: tuple[str, ...]
    """Where the user finds each."""


@dataclass(frozen=True)
class Band:
    """Some of the rows, by the probability of their predicted class."""

    share: float
    probability: float
    """For a bin its mean; for the rows that would be accepted, the least."""
    accuracy: float
    interval: Interval


def _discount(evidence: Evidence, outcomes: Outcomes) -> float:
    return LEFT_OUT if outcomes is evidence.random else 1.0


def measured(evidence: Evidence, outcomes: Outcomes) -> Measured | None:
    if not len(outcomes):
        return None
    weights, discount = evidence.weights(outcomes), _discount(evidence, outcomes)
    blanks = evidence.data.rounds.blank_random if outcomes is evidence.random else 0
    # A row that was passed over is one more group, and wrong.
    weight, others = 1 / len(np.unique(outcomes.groups)), -1 - np.arange(blanks)
    hits, groups = np.append(outcomes.hits, np.zeros(blanks, bool)), np.append(outcomes.groups, others)
    accuracy, interval = rate(hits, np.append(weights, np.full(blanks, weight)), groups, discount)

    sizes = np.full(len(outcomes), np.inf)
    if isinstance(evidence, FitEvidence) and outcomes is evidence.random:
        sizes = evidence.observations_of(outcomes)
    recalled = outcomes.take(sizes > 1)  # a class that went with its only row has no recall to measure
    equal = recalled.weights(np.ones(len(evidence.data.task)))
    balanced, balanced_interval = rate(recalled.hits, equal, recalled.groups, discount)
    balanced_interval = _allowing_for_one_short(balanced_interval, recalled, equal, sizes[sizes > 1])
    if evidence.prevalence is not None or outcomes.balanced:
        interval = _allowing_for_one_short(interval, outcomes, weights, sizes)
    return Measured(
        on="left_out" if outcomes is evidence.random else "test",
        rows=len(outcomes),
        accuracy=accuracy,
        interval=interval,
        balanced_accuracy=balanced,
        balanced_interval=balanced_interval,
        guessing=float(np.bincount(outcomes.actual, weights).max()),
    )


def _allowing_for_one_short(interval: Interval, outcomes: Outcomes, weights: np.ndarray, sizes: np.ndarray) -> Interval:
    """A left-out row's class is one short. In a class of n, the classifier that ships may mend 1 / n of the errors.

    Where the classes' shares are those of a random draw, that is made up for by the classes that the draw missed.
    """
    return Interval(interval.low, min(interval.high + float(weights @ (~outcomes.hits / sizes)), 1.0))


def by_class(evidence: Evidence, outcomes: Outcomes) -> dict[Label, ClassFigures]:
    classes, hits, discount = evidence.data.task.classes, outcomes.hits, _discount(evidence, outcomes)
    if not len(outcomes):
        weights = plain = np.zeros(0)
    else:
        weights, plain = evidence.weights(outcomes), outcomes.weights(None)

    def figure(some: np.ndarray, weights: np.ndarray) -> tuple[float | None, Interval | None]:
        return rate(hits[some], weights[some], outcomes.groups[some], discount) if weights[some].any() else (None, None)

    found = {}
    members = (rows_by_class(codes, len(classes)) for codes in (outcomes.actual, outcomes.predicted))
    for label, own, given in zip(classes, *members, strict=True):
        (recall, recall_interval), (precision, precision_interval) = figure(own, plain), figure(given, weights)
        found[label] = ClassFigures(
            rows=len(own),
            correct=int(hits[own].sum()),
            predicted=len(given),
            recall=recall,
            recall_interval=recall_interval,
            precision=precision,
            precision_interval=precision_interval,
        )
    return found


def mixups(evidence: Evidence, outcomes: Outcomes) -> tuple[Mixup, ...]:
    """Every mistake, the commonest pairs of classes first."""
    data, classes = evidence.data, evidence.data.task.classes
    wrong = outcomes.take(~data.task.right(outcomes.predicted, outcomes.actual))
    wrong = wrong.take(np.lexsort((-wrong.confidence, wrong.predicted, wrong.actual)))
    pairs = defaultdict(list)
    for row, actual, predicted in zip(wrong.rows.tolist(), wrong.actual, wrong.predicted, strict=True):
        pairs[classes[actual], classes[predicted]].append(row)
    found = (
        Mixup(*pair, len(rows), tuple(data.among_labelled(np.array(rows)).tolist()), tuple(map(data.row_name, rows)))
        for pair, rows in pairs.items()
    )
    return tuple(sorted(found, key=lambda each: -each.rows))


def bands(evidence: Evidence, outcomes: Outcomes) -> tuple[tuple[Band, ...], tuple[Band, ...]]:
    """Up to ten bins of equal count, least sure first; and the surest twentieth, tenth and so on of the rows."""
    if len(outcomes) < 40:
        return (), ()
    weights, discount = evidence.weights(outcomes), _discount(evidence, outcomes)
    order = np.argsort(outcomes.confidence, kind="stable")
    order = order[weights[order] > 0]

    def band(some: np.ndarray, probability: float) -> Band:
        figures = rate(outcomes.hits[some], weights[some], outcomes.groups[some], discount)
        return Band(float(weights[some].sum()), float(probability), *figures)

    bins = np.array_split(order, max(1, min(10, len(order) // 20)))
    surest = [order[start:] for start in np.unique(len(order) * np.arange(20) // 20)[::-1]]
    return (
        tuple(band(some, np.average(outcomes.confidence[some], weights=weights[some])) for some in bins),
        tuple(band(some, outcomes.confidence[some[0]]) for some in surest),
    )
