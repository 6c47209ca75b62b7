"""A recall or a precision for one class: the threshold that gives it, and its price.

Test rows promise it. Without enough of those it is set on left-out rows, and called measured.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, fraction, listing
from shotcast.core.results import Interval, Label, Result
from shotcast.data.checks import as_text
from shotcast.data.task import Cut
from shotcast.learning.calibration import just_under
from shotcast.measuring import promises
from shotcast.measuring.figures import by_class, discount_of
from shotcast.measuring.outcomes import Evidence, Outcomes
from shotcast.measuring.promises import Trial
from shotcast.measuring.rates import rate


@dataclass(frozen=True)
class Aim:
    label: Label
    figure: Literal["recall", "precision"]
    least: float


@dataclass(frozen=True, kw_only=True)
class Threshold(Result):
    """If it is "guaranteed", the aim holds with probability at least 1 - `delta`. The other figures are measured."""

    aim: Aim
    kind: Literal["guaranteed", "measured", "not_set"]
    probability: float | None
    """From which the class is given."""
    delta: float
    rows: int
    """The rows of the class that set it."""
    recall: float | None
    recall_interval: Interval | None
    precision: float | None
    precision_interval: Interval | None
    flagged: float | None
    """The share of traffic that is given the class."""
    flagged_interval: Interval | None
    rows_needed: int | None
    """For a promise: the fewest test rows of the class; or for a precision, that are given it."""
    test_rows_needed: int | None
    """For a recall, about how many random test rows hold that many."""
    weighing: str = ""
    """How rows count in a promise, in words, unless they all count alike."""
    caveats: tuple[str, ...] = ()


def as_aims(min_recall: Any, min_precision: Any) -> tuple[Aim, ...]:
    """In the order named. A `min_precision` that names no class is no aim of this kind."""
    if not isinstance(min_recall, Mapping | None):
        raise InputError(f'min_recall names each class with its recall, as in {{"spam": 0.9}}, not {min_recall!r}.')
    precisions = min_precision if isinstance(min_precision, Mapping) else {}
    aims = [Aim(name, "recall", fraction("min_recall", least)) for name, least in (min_recall or {}).items()]
    aims += [Aim(name, "precision", fraction("min_precision", least)) for name, least in precisions.items()]
    if len({as_text(aim.label) for aim in aims}) < len(aims):
        raise InputError("A class has one threshold, which sets its recall or its precision. Ask for one of the two.")
    return tuple(aims)


def rank_for_recall(rows: int, recall: float, delta: float) -> int:
    """The largest k with P(Binomial(rows, 1 - recall) >= k) >= 1 - delta: a threshold at the k-th lowest score."""
    return int(np.sum(scipy.special.bdtr(np.arange(rows), rows, 1 - recall) <= delta))


def fewest_rows(least: float, delta: float) -> int:
    return math.ceil(math.log(delta) / math.log(least))


def _codes(evidence: Evidence, aims: Sequence[Aim]) -> list[int]:
    """Among the classifier's classes."""
    task = evidence.data.task
    known = {as_text(task.classes[code]): position for position, code in enumerate(evidence.codes)}
    if unknown := [repr(aim.label) for aim in aims if as_text(aim.label) not in known]:
        raise InputError(f"No row to fit on has {listing(unknown)}. The classes are {listing(map(repr, known), 10)}.")
    precise = sum(aim.figure == "precision" for aim in aims)
    if task.exclusive and precise and (precise < len(aims) or precise == len(known)):
        raise InputError(
            "With one label a row, thresholds compete for rows. Ask for recalls alone, or for the precisions of "
            "fewer than all classes."
        )
    return [known[as_text(aim.label)] for aim in aims]


def with_thresholds(
    evidence: Evidence, aims: Sequence[Aim], delta: float, trial: Trial | None
) -> tuple[Evidence, tuple[Threshold, ...]]:
    """The classifier that obeys them. The aims share delta. With no left-out rows, an earlier threshold stays."""
    earlier, cuts, found = {cut.code: cut for cut in evidence.scorer.cuts}, list[Cut](), []
    spent = delta * evidence.data.rounds.share / len(aims)
    # Classes that compete for a row, each at a precision, must not both claim it.
    floor = 0.5 if evidence.data.task.exclusive and len(aims) > 1 else 0.0
    for aim, code in zip(aims, _codes(evidence, aims), strict=True):
        least, outcomes = None, evidence.test
        if trial:
            least = _proved(_Scores.of(evidence, trial.outcomes, code, cuts), aim, spent, trial, floor)
        proved = least is not None
        if not proved and code in earlier and not len(evidence.random):
            least = earlier[code].least
        elif not proved and len(outcomes := evidence.headline):
            least = _measured(_Scores.of(evidence, outcomes, code, cuts), aim, floor)
        cuts += [] if least is None else [Cut(code, least, only=aim.figure == "precision")]
        found.append((aim, code, least, trial if proved else None))
    evidence = replace(evidence, scorer=replace(evidence.scorer, cuts=tuple(cuts)))
    return evidence, tuple(_priced(evidence, *each, delta, spent) for each in found)


@dataclass(frozen=True, eq=False)
class _Scores:
    evidence: Evidence
    outcomes: Outcomes
    chances: np.ndarray
    """Of the class; -1 where an earlier threshold takes the row."""
    truth: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, outcomes: Outcomes, code: int, cuts: Sequence[Cut]) -> "_Scores":
        rivals = cuts if evidence.data.task.exclusive else ()
        chances = evidence.chances(outcomes, [code, *(cut.code for cut in rivals)])
        taken = (chances[:, 1:] >= [cut.least for cut in rivals]).any(axis=1)
        truth = evidence.data.task.has(outcomes.actual, evidence.codes[code])
        return cls(evidence, outcomes, np.where(taken, -1.0, chances[:, 0]), truth)

    def of_the_class(self, blanks: int) -> np.ndarray:
        """Ascending, with one row from each group. A row that was passed over counts as one that is missed."""
        rows = self.evidence.split.one_of_each_group(self.outcomes.rows[self.truth == 1], np.random.default_rng(0))
        return np.append(np.full(blanks, -1.0), np.sort(self.chances[np.isin(self.outcomes.rows, rows)]))


def _proved(scores: _Scores, aim: Aim, delta: float, trial: Trial, floor: float) -> float | None:
    if aim.figure == "recall":
        own = scores.of_the_class(trial.blanks + int(np.isnan(scores.truth).sum()))
        rank = rank_for_recall(len(own), aim.least, delta)
        return float(just_under(own[rank - 1])) if rank and own[rank - 1] >= 0 else None
    flags = replace(trial.outcomes, confidence=scores.chances, hits=scores.truth == 1)
    starts, iid = promises.starts_from(flags.take(np.arange(0)), np.zeros(0), aim.least), not trial.weighing
    trial = replace(trial, outcomes=flags, share=1.0)
    found = promises.acceptance(trial, scores.chances > floor, aim.least, delta, starts, iid=iid)
    return None if found.threshold is None else max(found.threshold, float(np.nextafter(floor, 1)))


def _measured(scores: _Scores, aim: Aim, floor: float) -> float | None:
    if aim.figure == "recall":
        own = scores.of_the_class(0)  # the k-th of n leaves k / (n + 1) below it, on average
        least = own[max(int((len(own) + 1) * (1 - aim.least) + 1e-9), 1) - 1] if len(own) else -1
        return float(just_under(least)) if least > 0 else None
    order = np.argsort(-scores.chances, kind="stable")
    order = order[~np.isnan(scores.truth[order]) & (scores.chances[order] > floor)]
    weights = scores.evidence.weights(scores.outcomes)[order] * len(scores.outcomes)
    tried = np.maximum(just_under(scores.chances[order]), np.nextafter(floor, 1))
    last = np.searchsorted(-scores.chances[order], -tried, side="right") - 1  # rows that tie pass together
    right, given = np.cumsum(weights * scores.truth[order])[last], np.cumsum(weights)[last]
    # Less half a standard error, since the loosest threshold that passes is a lucky one.
    passes = np.flatnonzero(right / (given + 1) - np.sqrt(aim.least * (1 - aim.least) / given) / 2 >= aim.least)
    return float(tried[passes[-1]]) if len(passes) else None


def _priced(
    evidence: Evidence, aim: Aim, code: int, least: float | None, proved: Trial | None, delta: float, spent: float
) -> Threshold:
    task, outcomes, position = evidence.data.task, evidence.test if proved else evidence.headline, evidence.codes[code]
    own, flagged, interval, share = by_class(evidence, outcomes)[task.classes[position]], None, None, 0.0
    if len(outcomes):
        weights, discount = evidence.weights(outcomes), discount_of(evidence, outcomes)
        flagged, interval = rate(task.gives(outcomes.predicted, position), weights, outcomes.groups, discount)
        asked = np.isfinite(task.has(outcomes.actual, position)).sum()
        share = own.rows / asked if own.rows and aim.figure == "recall" else 0.0
    recall, precision = (own.recall, own.recall_interval), (own.precision, own.precision_interval)
    if least is not None and aim.figure == "recall":
        recall = _less_one_row(*recall, own.rows)
    elif least is not None and not proved:
        precision = _less_one_row(*precision, own.predicted)
    needed = fewest_rows(aim.least, spent if aim.figure == "recall" else spent / 4)
    found = Threshold(
        aim=aim,
        kind="guaranteed" if proved else "not_set" if least is None else "measured",
        probability=least,
        delta=delta,
        rows=own.rows,
        recall=recall[0],
        recall_interval=recall[1],
        precision=precision[0],
        precision_interval=precision[1],
        flagged=flagged,
        flagged_interval=interval,
        rows_needed=None if proved else needed,
        test_rows_needed=None if proved or not share else rows_to_hold(needed, share),
        weighing=proved.weighing if proved else "",
    )
    return found if proved else replace(found, caveats=(_shortfall(found, evidence, position),))


def _less_one_row(share: float | None, interval: Interval | None, rows: int) -> tuple[float | None, Interval | None]:
    """The rows that a threshold was set on flatter it: the last one that it takes is right by design."""
    if share is None or interval is None:
        return None, None
    share *= rows / (rows + 1)
    return share, replace(interval, low=min(interval.low, share))


def rows_to_hold(wanted: int, share: float) -> int:
    """The random rows that hold `wanted` of a class with this share, nine times in ten."""
    return wanted if share >= 1 else wanted + math.ceil(scipy.special.nbdtrik(0.9, wanted, share))


def _shortfall(found: Threshold, evidence: Evidence, position: int) -> Caveat:
    aim, tested = found.aim, evidence.data.task.counts(evidence.test.actual)[position]
    asked = f"{aim.figure} of {100 * aim.least:g}% for {aim.label!r}"
    rows = "of that class" if aim.figure == "recall" else "that it flags, and far more if any is wrong"
    takes = f"A promise takes at least {found.rows_needed:,} test rows {rows}"
    takes += f", so about {found.test_rows_needed:,} random ones." if found.test_rows_needed else "."
    if aim.figure == "precision" and len(evidence.test):
        takes = f"The {count(len(evidence.test), 'test row')} do not prove it. Ask for less, or test on more."
    elif tested >= (found.rows_needed or 0):
        takes = f"The test has {tested:,} rows of it, but a group counts once, and a row counts as missed if it has no "
        takes += "label or a class that was named earlier takes it."
    elif len(evidence.test):
        takes += f" The test has {count(int(tested), 'row')} of it."
    if found.kind == "not_set":
        note = f"No threshold gives a {asked} on the fair rows, so none is set. Label more at random"
        note += ", or ask less of the classes before it, which take its rows." if evidence.scorer.cuts else "."
        return Caveat(Kind.THRESHOLD_NOT_SET, f"{note} {takes}")
    return Caveat(Kind.THRESHOLD_NOT_PROVED, f"The {asked} is measured, and no promise. {takes}")
