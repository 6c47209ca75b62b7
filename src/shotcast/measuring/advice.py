"""What to do next in a loop of labelling: label more, prove, or try something else."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from shotcast.core.results import Label, Result
from shotcast.measuring.figures import Measured
from shotcast.measuring.growth import FURTHEST, Growth, RowsForecast, usual_growth

Stage: TypeAlias = Literal["label", "ready", "testing", "proved", "out_of_reach"]
Reason: TypeAlias = Literal[
    "too_early",  # too few random rows have labels to say more
    "no_target",
    "short",  # more labels make a proof likely, or cheaper
    "unsure",  # no plan makes a proof likely yet, and the target cannot be ruled out
    "failed_try",
    "likely",  # a test would probably prove the target
    "best_chance",  # less probably, but more labels would use up the rows to test on
    "test_open",
    "met",
    "ceiling",  # the forecast for the whole pile misses the target
    "no_rows",  # too few rows are left to test on
    "class_unseen",  # no row has the class whose recall is asked for
    "price",  # more labels would clearly raise the precision at that recall
]
FEWEST_FAIR, FAIR_TO_GIVE_UP, _STEADY = 30, 80, 220
LIKELY, _STILL_LIKELY = 0.8, 0.65
"""The chance of a proof that makes a classifier ready, and that keeps it so, lest the advice flicker."""
_LITTLE, _GOOD = 0.03, 0.9
"""What twice the labels add to a curve that has flattened; and a figure that needs no other remedy."""
_SMALLEST_TEST = 20
_TEST_SIZES = np.unique(np.geomspace(_SMALLEST_TEST, 2000, 60).round())


@dataclass(frozen=True, kw_only=True)
class Advice(Result):
    kind: Stage
    reason: Reason
    target: float | None
    figure: str = "accuracy"
    """What the target is of."""
    more: int | None = None
    """About how many more labels: before a test, or for "ready" and "testing", of the test."""
    low: int | None = None
    high: int | None = None
    """`more` if the forecast is a standard error too low, or too high. None where the pile would not do."""
    test_rows: int | None = None
    """The size of the test that is planned."""
    chance: float | None = None
    """That such a test proves the target."""
    ceiling: RowsForecast | None = None
    """The forecast for the whole pile, or for ten times the labels."""
    tune: bool = False
    """Whether to try tuning the encoder, since labels alone seem not to reach the target."""
    min_recall: dict[Label, float] | None = None
    """The aim, in place of a target. The fields that follow go with it."""
    rare: Label | None = None
    """The class that this is about: the one that sizes the test, or whose price would fall."""
    class_rows: int | None = None
    """About how many of the `test_rows` are of that class."""
    price: float | None = None
    price_ahead: float | None = None
    """Its precision at that recall: as measured now, and as forecast after `more` labels."""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where a loop is."""

    target: float | None
    delta: float
    """What the next test may spend."""
    labels: int
    open_rows: int
    """The unlabelled rows outside the reserve."""
    reserve: int
    """The rows that can still be drawn, to measure or to test on."""
    random_share: float
    """Of the labels to come."""
    earlier: str | None = None
    """The last advice's kind."""
    wait: int = 0
    """After a failed try, the labels to add before another."""
    worth: float = 1.0
    """Of a test row, as the figures have it."""
    figure: str = "accuracy"
    min_recall: dict[Label, float] | None = None

    def advice(self, kind: Stage, reason: Reason, **details: Any) -> Advice:
        return Advice(
            kind=kind, reason=reason, target=self.target, figure=self.figure, min_recall=self.min_recall, **details
        )


@dataclass(frozen=True)
class _Plan:
    more: int
    test_rows: int
    chance: float
    cost: float
    """In labels, with what a failure would cost."""


def advise(measured: Measured | None, growth: Growth | None, now: Standing) -> Advice:
    left, fair = now.open_rows + now.reserve, measured.rows if measured else 0
    advice = now.advice("label", "too_early")
    if now.reserve and (measured is None or fair < FEWEST_FAIR):
        return replace(advice, more=min(math.ceil(max(FEWEST_FAIR - fair, 1) / now.random_share), left))
    if now.target is None:
        return replace(advice, reason="no_target")
    if measured is None:
        return replace(advice, kind="out_of_reach", reason="no_rows")

    growth = growth or usual_growth(measured, now.labels)
    ceiling = _ahead(growth, min(left, (FURTHEST - 1) * now.labels))
    advice = replace(advice, ceiling=ceiling)
    # The figure is looked at again and again, and swings most while the rows are few.
    doubt = 0.5 if now.earlier == "out_of_reach" else min(max(_STEADY / fair, 1), 2) if now.reserve else 1
    if ceiling.accuracy + doubt * _error(ceiling) < now.target and (fair >= FAIR_TO_GIVE_UP or not now.reserve):
        return replace(advice, kind="out_of_reach", reason="ceiling")
    if now.reserve < _SMALLEST_TEST:
        return replace(advice, kind="out_of_reach", reason="no_rows")

    now = replace(now, worth=measured.worth)
    at_once, *later = _plans(growth, fair, now)
    best = _best([at_once, *later])
    if reason := None if now.wait and now.open_rows else _readiness(at_once, best, now):
        size = at_once.test_rows
        return replace(advice, kind="ready", reason=reason, more=size, test_rows=size, chance=at_once.chance)
    if best.chance < 0.5:
        more = min(now.open_rows or left, max(now.labels // 2, 50))
        return replace(advice, reason="failed_try" if now.wait else "unsure", more=more)
    hopeful, wary = (_best(_plans(growth, fair, now, shift)) for shift in (1, -1))
    more = max(best.more, now.wait, 10)
    return replace(
        advice,
        reason="failed_try" if now.wait else "short",
        more=more,
        low=min(hopeful.more, more),
        high=max(wary.more, more) if wary.chance >= LIKELY else None,
        test_rows=best.test_rows,
        chance=best.chance,
    )


def has_flattened(advice: Advice, measured: Measured | None, growth: Growth | None) -> bool:
    """Whether labels alone seem not to reach the target; or with none, would add little to a middling figure."""
    if advice.reason == "ceiling":
        return True
    if advice.reason not in ("no_target", "unsure") or not (measured and growth) or measured.rows < FEWEST_FAIR:
        return False
    return _ahead(growth, growth.now.rows).accuracy < min(growth.now.accuracy + _LITTLE, advice.target or _GOOD)


def size_of_test(measured: Measured, growth: Growth | None, now: Standing) -> int:
    """The test rows that would probably, and most cheaply, prove the target now; or else all that can be had."""
    now = replace(now, worth=measured.worth)
    return _plans(growth or usual_growth(measured, now.labels), measured.rows, now)[0].test_rows


def _readiness(at_once: _Plan, best: _Plan, now: Standing) -> Reason | None:
    if at_once.chance >= LIKELY and at_once.cost <= 1.1 * best.cost:
        return "likely"
    if now.earlier == "ready" and at_once.chance >= _STILL_LIKELY:
        return "likely"
    # Once only the reserve is left, a test costs no labels: its rows are fitted on afterwards.
    if best.chance < LIKELY and at_once.chance >= (max(best.chance - 0.03, 0.5) if now.open_rows else 0.05):
        return "best_chance"
    return None


def _best(plans: list[_Plan]) -> _Plan:
    """The cheapest that is likely to succeed; or else the likeliest."""
    likely = [plan for plan in plans if plan.chance >= LIKELY]
    return min(likely, key=lambda plan: plan.cost) if likely else max(plans, key=lambda plan: plan.chance)


def _ahead(growth: Growth, more: int) -> RowsForecast:
    return growth.at(growth.now.rows + more)


def _error(forecast: RowsForecast) -> float:
    """Its standard error."""
    return (forecast.interval.high - forecast.interval.low) / (2 * 1.96)


def _plans(growth: Growth, fair: int, now: Standing, shift: float = 0) -> list[_Plan]:
    """For each number of further labels, from none, the test that would follow. `shift` is in standard errors."""
    most, plans = min(now.open_rows + now.reserve, (FURTHEST - 1) * now.labels), []
    for more in sorted({0, *(int(float(f"{step:.2g}")) for step in np.geomspace(10, max(most, 10), 30))}):
        drawn = max(round(more * now.random_share), more - now.open_rows)
        if more and now.reserve - drawn < _SMALLEST_TEST:
            break
        ahead = _ahead(growth, more)
        # The interval's middle, since a figure near 100% from few rows is partly luck.
        accuracy = min(ahead.accuracy, (ahead.interval.low + ahead.interval.high) / 2) + shift * _error(ahead)
        known_to = _error(growth.now) * math.sqrt(fair / (fair + drawn))
        accuracy -= known_to / 4  # "ready" tends to come when the figure is at its luckiest
        spare = now.reserve - drawn
        sizes = np.append(_TEST_SIZES[spare > _TEST_SIZES], min(spare, _TEST_SIZES[-1]))
        chances = chance_of_proof(accuracy, known_to, np.ceil(now.worth * sizes), now.target or 0.5, now.delta)
        # A second try has less delta and needs more rows. Where they are not there, a failure is a dead end.
        failure = np.where(5 * sizes <= spare, 3 * sizes, 6 * (now.labels + more + sizes))
        costs = more + sizes + (1 - chances) * failure
        pick = np.where(chances >= LIKELY, costs, np.inf).argmin() if chances.max() >= LIKELY else -1
        plans.append(_Plan(more, int(sizes[pick]), float(chances[pick]), float(costs[pick])))
    return plans


def chance_of_proof(accuracy: float, error: float, sizes: np.ndarray, target: float, delta: float) -> np.ndarray:
    """P(wrong test rows <= the most that still prove the target), for an accuracy with that standard error."""
    allowed = np.array([_errors_allowed(size, target, delta) for size in sizes.tolist()])
    wrong = float(np.clip(1 - accuracy, 1e-3, 1 - 1e-3))
    chances = scipy.special.ndtr(((allowed + 0.5) / sizes - wrong) / np.sqrt(wrong * (1 - wrong) / sizes + error**2))
    return np.where(target**sizes <= delta, chances, 0.0)


@lru_cache(1024)
def _errors_allowed(size: int, target: float, delta: float) -> float:
    return np.floor(scipy.special.bdtrik(delta, size, 1 - target) + 1e-6)
