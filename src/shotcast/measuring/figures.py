"""What outcomes add up to: overall, class by class, and by how sure the classifier was."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from shotcast.core.results import Interval, Label
from shotcast.measuring.outcomes import Evidence, FitEvidence, Outcomes
from shotcast.measuring.rates import LEFT_OUT, rate
from shotcast.measuring.tag_figures import best_constant, macro_f1, micro_f1, stand_ins


@dataclass(frozen=True, kw_only=True)
class Measured:
    on: Literal["left_out", "test"]
    rows: int
    accuracy: float
    """With several labels a row, the share of rows that are wholly right."""
    interval: Interval
    """Of the `score`."""
    balanced_accuracy: float
    """The mean recall of the classes that have such rows; when left out, of those that have two or more."""
    balanced_interval: Interval
    guessing: float
    """The `score` of always naming the commonest class, or the commonest tags."""
    micro_f1: float | None = None
    macro_f1: float | None = None
    macro_interval: Interval | None = None
    accuracy_interval: Interval | None = None
    """These four are for several labels a row."""
    worth: float = 1.0
    """About how much one test row proves, beside a row with one label."""

    @property
    def score(self) -> float:
        """What targets, forecasts and promises are about: micro-F1 where there is one, or else the accuracy."""
        return self.accuracy if self.micro_f1 is None else self.micro_f1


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
    """Of tags, it has only the one that was missed, or only the one that was wrongly given."""

    actual: Label | None
    predicted: Label | None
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


def discount_of(evidence: Evidence, outcomes: Outcomes) -> float:
    return LEFT_OUT if outcomes is evidence.random else 1.0


def measured(evidence: Evidence, outcomes: Outcomes) -> Measured | None:
    if not len(outcomes):
        return None
    weights, discount = evidence.weights(outcomes), discount_of(evidence, outcomes)
    blanks = evidence.data.rounds.blank_random if outcomes is evidence.random else 0
    if len(evidence.data.task.not_always_asked(outcomes.actual)):
        # Only a row that was asked about the tags can be wholly right.
        asked = evidence.data.task.asked(outcomes.actual)[:, stand_ins(evidence.data.task, outcomes) > 0].all(axis=1)
        weights = weights * asked / (weights @ asked) if asked.any() else weights
    # A row that was passed over is one more group, and wrong.
    weight, others = 1 / len(np.unique(outcomes.groups)), -1 - np.arange(blanks)
    hits, groups = np.append(outcomes.hits, np.zeros(blanks, bool)), np.append(outcomes.groups, others)
    accuracy, interval = rate(hits, np.append(weights, np.full(blanks, weight)), groups, discount)
    overall = partial(Measured, on="left_out" if outcomes is evidence.random else "test", rows=len(outcomes))
    if not evidence.data.task.exclusive:
        return overall(accuracy=accuracy, accuracy_interval=interval, **_of_tags(evidence, outcomes, blanks))

    sizes = np.full(len(outcomes), np.inf)
    if isinstance(evidence, FitEvidence) and outcomes is evidence.random:
        sizes = evidence.observations_of(outcomes)
    recalled = outcomes.take(sizes > 1)  # a class that went with its only row has no recall to measure
    equal = recalled.weights(np.ones(len(evidence.data.task)))
    balanced, balanced_interval = rate(recalled.hits, equal, recalled.groups, discount)
    balanced_interval = _allowing_for_one_short(balanced_interval, recalled, equal, sizes[sizes > 1])
    if evidence.prevalence is not None or outcomes.balanced:
        interval = _allowing_for_one_short(interval, outcomes, weights, sizes)
    return overall(
        accuracy=accuracy,
        interval=interval,
        balanced_accuracy=balanced,
        balanced_interval=balanced_interval,
        guessing=float(np.bincount(outcomes.actual, weights).max()),
    )


def _of_tags(evidence: Evidence, outcomes: Outcomes, blanks: int) -> dict[str, Any]:
    task, weights, discount = evidence.data.task, evidence.weights(outcomes), discount_of(evidence, outcomes)
    micro, interval = micro_f1(task, outcomes, weights, blanks, discount)
    macro, macro_interval = macro_f1(task, outcomes, weights, discount)
    rows, tags = np.nonzero(task.targets(outcomes.actual))
    recall = 0.0, Interval(0.0, 1.0)
    if len(rows):
        equal = weights[rows] / np.bincount(tags, weights[rows])[tags]
        recall = rate(outcomes.predicted[rows, tags], equal, outcomes.groups[rows], discount)
    return {
        "micro_f1": micro,
        "interval": interval,
        "macro_f1": macro,
        "macro_interval": macro_interval,
        "balanced_accuracy": recall[0],
        "balanced_interval": recall[1],
        "guessing": best_constant(task, outcomes, weights),
        "worth": float(np.clip(outcomes.stake.mean() / 4, 0.01, 1)),
    }


def _allowing_for_one_short(interval: Interval, outcomes: Outcomes, weights: np.ndarray, sizes: np.ndarray) -> Interval:
    """A left-out row's class is one short. In a class of n, the classifier that ships may mend 1 / n of the errors.

    Where the classes' shares are those of a random draw, that is made up for by the classes that the draw missed.
    """
    return Interval(interval.low, min(interval.high + float(weights @ (~outcomes.hits / sizes)), 1.0))


def by_class(evidence: Evidence, outcomes: Outcomes) -> dict[Label, ClassFigures]:
    task, discount = evidence.data.task, discount_of(evidence, outcomes)
    if not len(outcomes):
        weights = plain = np.zeros(0)
    else:
        weights, plain = evidence.weights(outcomes), outcomes.weights(None)

    def figure(some: np.ndarray, right: np.ndarray, weights: np.ndarray) -> tuple[float | None, Interval | None]:
        if not weights[some].any():
            return None, None
        return rate(np.isin(some, right), weights[some], outcomes.groups[some], discount)

    found, sides = {}, (task.members(outcomes.actual), task.given(outcomes.predicted, outcomes.actual))
    for label, own, given in zip(task.classes, *sides, strict=True):
        right = np.intersect1d(own[~outcomes.revised[own]], given, assume_unique=True)
        recall, recall_interval = figure(own, right, plain)
        precision, precision_interval = figure(given, right, weights)
        found[label] = ClassFigures(
            rows=len(own),
            correct=len(right),
            predicted=len(given),
            recall=recall,
            recall_interval=recall_interval,
            precision=precision,
            precision_interval=precision_interval,
        )
    return found


def mixups(evidence: Evidence, outcomes: Outcomes) -> tuple[Mixup, ...]:
    """Every mistake, the commonest pairs of classes first."""
    data, classes = evidence.data, (*evidence.data.task.classes, None)
    wrong, missed, given = data.task.mistakes(outcomes.predicted, outcomes.actual)
    pairs = defaultdict(list)
    for at in np.lexsort((-outcomes.confidence[wrong], given, missed)):
        pairs[classes[missed[at]], classes[given[at]]].append(int(outcomes.rows[wrong[at]]))
    found = (
        Mixup(*pair, len(rows), tuple(data.among_labelled(np.array(rows)).tolist()), tuple(map(data.row_name, rows)))
        for pair, rows in pairs.items()
    )
    return tuple(sorted(found, key=lambda each: -each.rows))


def bands(evidence: Evidence, outcomes: Outcomes) -> tuple[tuple[Band, ...], tuple[Band, ...]]:
    """Up to ten bins of equal count, least sure first; and the surest twentieth, tenth and so on of the rows."""
    if len(outcomes) < 40:
        return (), ()
    weights, discount = evidence.weights(outcomes), discount_of(evidence, outcomes)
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
