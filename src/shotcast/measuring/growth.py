"""What more labels buy: the error is carried on as a power of the number of rows."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import whole_number
from shotcast.core.results import Interval, Result
from shotcast.learning.sample import Sample
from shotcast.measuring.figures import Measured
from shotcast.measuring.outcomes import FitEvidence

FURTHEST = 10
"""How many times the rows in hand a forecast was checked for."""
_USUAL_POWER, _DAMPING, _DOUBT = 0.25, 0.9, 0.2


@dataclass(frozen=True, kw_only=True)
class RowsForecast(Result):
    rows: int
    """Labelled rows in all: random ones, or in a loop, all of its labels."""
    accuracy: float
    """With several labels a row, micro-F1."""
    interval: Interval
    kind: Literal["measured", "forecast"]
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RowsNeeded(Result):
    """Counts are as in `RowsForecast`. One that is None lies beyond `searched`."""

    target: float
    rows: int | None
    low: int | None
    """With fewer than this, even the top of the forecast's interval misses the target."""
    high: int | None
    """With this many, even its bottom reaches it."""
    searched: int
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Growth:
    """error(rows) = floor + (error(now) - floor) * ((rows + chosen) / (now + chosen))^-power"""

    now: RowsForecast
    chosen: int
    power: float
    doubt: float
    """How far the power may be off, at 95%."""
    earlier: tuple[tuple[int, float], ...] = field(repr=False)
    """Fewer rows, with the accuracy that they gave."""
    floor: float = 0.0
    """The share of rows that people pass over, which no fit mends."""
    of_loop: bool = False
    """Whether rows are all the labels of a loop, in its mix of chosen and random ones. Else they are random rows."""

    @property
    def ahead(self) -> RowsForecast:
        return self.at(self.now.rows + min(1000, (FURTHEST - 1) * self.now.rows))

    def at(self, rows: int) -> RowsForecast:
        now, rows = self.now, whole_number("rows", rows)
        if rows == now.rows:
            return now
        step = math.log((rows + self.chosen) / (now.rows + self.chosen))
        fall = min(math.exp(-self.power * step), 1 / max(1 - now.accuracy, 1e-9))
        error, stretch = max(1 - now.accuracy - self.floor, 0.0) * fall, math.exp(self.doubt * abs(step))
        # The present figure's noise and the power's add as independent errors.
        worse = math.hypot((now.accuracy - now.interval.low) * fall, error * (stretch - 1))
        better = math.hypot((now.interval.high - now.accuracy) * fall, error * (1 - 1 / stretch))
        caveats = []
        if not 0.3 * now.rows <= rows <= FURTHEST * now.rows or now.rows < 100:
            note = f"Forecasts were checked from 100 rows or more, to {FURTHEST} times as many."
            caveats.append(Caveat(Kind.UNVALIDATED_FORECAST, f"{note} This one is outside that range."))
        error = min(error + self.floor, 1.0)
        interval = Interval(max(1 - error - worse, 0.0), min(1 - error + better, 1.0))
        return RowsForecast(rows=rows, accuracy=1 - error, interval=interval, kind="forecast", caveats=tuple(caveats))

    def needed(self, target: float) -> RowsNeeded:
        steps = np.unique(np.geomspace(self.now.rows, FURTHEST * self.now.rows, 200).round().astype(int))
        points = [self.at(rows) for rows in steps.tolist()]
        return RowsNeeded(
            target=target,
            rows=next((point.rows for point in points if point.accuracy >= target), None),
            low=next((point.rows for point in points if point.interval.high >= target), None),
            high=next((point.rows for point in points if point.interval.low >= target), None),
            searched=points[-1].rows,
            caveats=points[-1].caveats,
        )


def growth(evidence: FitEvidence, now: Measured) -> Growth | None:
    """The head is fitted again on parts of the rows, and scored on the other random ones."""
    sample, scored = evidence.fitted.sample, evidence.random
    random, rng = sample.fair, np.random.default_rng(0)
    groups = np.flatnonzero(np.bincount(sample.folds.groups[random]))
    if len(groups) < 10:
        return None
    turns, named = evidence.data.turns, evidence.data.is_class_name(sample.rows)

    def counted(of_loop: bool) -> tuple[int, int]:
        """The labels that grow, and the rows that do not. Nobody labels a class's name."""
        fixed = named if of_loop else ~random
        return int((~fixed).sum()), int(fixed.sum())

    if not evidence.fitted.refits:
        labels, chosen = counted(turns is not None)
        return replace(usual_growth(now, labels), chosen=chosen, of_loop=turns is not None)
    shares, masks = _first_parts(sample, turns[sample.rows], named) if turns is not None else ((), [])
    of_loop = bool(masks)
    if not of_loop:
        shares = (0.3, 0.55) if len(sample) <= 2000 else (0.3,)
        repeats = range(int(np.clip(3000 // len(sample), 1, 8)))
        masks = [random & cut for _ in repeats for cut in sample.folds.cuts(random, shares, rng)]

    positions, weights = np.searchsorted(sample.rows, scored.rows), evidence.weights(scored)
    sums = np.zeros((len(shares), 3))
    for turn, (mask, function) in enumerate(zip(masks, evidence.fitted.left_out.without(masks), strict=True)):
        asked = np.flatnonzero(mask[positions])
        for part in row_slices(len(asked), max(sample.classes, sample.dimensions, 2048)):
            some = asked[part]
            scores = function(positions[some]) + evidence.fitted.scorer.offsets
            earned, stake = sample.task.tally(evidence.scorer.decide(scores), sample.labels[positions[some]])
            earned *= evidence.observations[sample.codes[positions[some]]] > 1
            misses = stake - earned, scored.stake[some] - scored.earned[some], np.ones(len(some))
            sums[turn % len(shares)] += weights[some] @ np.column_stack(misses)
    # Each is compared with the whole fit on the same rows. Two made-up errors keep the ratio finite.
    pad, error = 2 * sums[:, 2] / len(scored) + 1e-12, 1 - now.score
    rises = np.log((sums[:, 0] + pad) / (sums[:, 1] + pad))
    rows, chosen = counted(of_loop)
    blanks = evidence.data.rounds.blank_random
    steps = -np.log((np.array(shares) * rows + chosen) / (rows + chosen))
    seen = max(float(rises @ steps / (steps @ steps)), 0.0)
    # Few errors hardly fix a slope, so it leans on the usual one. Near guessing, there may be nothing to learn.
    errors = error * min(len(scored), 2 * len(groups))
    trust = errors / (errors + 20)
    usual = _USUAL_POWER if now.interval.low > now.guessing else 0.0
    return Growth(
        now=RowsForecast(rows=rows, accuracy=now.score, interval=now.interval, kind="measured"),
        chosen=chosen,
        floor=blanks / (blanks + len(groups)),
        of_loop=of_loop,
        power=_DAMPING * (trust * seen + (1 - trust) * usual),
        doubt=_DOUBT + 0.2 * (1 - trust),
        earlier=tuple(
            (round(share * rows), max(1 - error * math.exp(rise), 0.0))
            for share, rise in zip(shares, rises, strict=True)
        ),
    )


def _first_parts(sample: Sample, turns: np.ndarray, named: np.ndarray) -> tuple[tuple[float, ...], list[np.ndarray]]:
    """Shares of a loop as it ran, and masks of the rows that came later. None, where too few of those are random."""
    shares = (0.25, 0.4, 0.6) if len(sample) <= 2000 else (0.3,)
    order = np.lexsort((np.random.default_rng(0).random(len(sample)), turns, ~named))[named.sum() :]
    later = (sample.folds.with_their_groups(order[round(share * len(order)) :]) for share in shares)
    masks = [np.isin(np.arange(len(sample)), positions) for positions in later]
    return shares, masks if sample.fair[masks[-1]].sum() >= 4 and not masks[0].all() else []


def usual_growth(now: Measured, labels: int) -> Growth:
    """For a classifier that only test rows have measured, which may not be used to fit a slope."""
    point = RowsForecast(rows=labels, accuracy=now.score, interval=now.interval, kind="measured")
    return Growth(now=point, chosen=0, power=_DAMPING * _USUAL_POWER, doubt=2 * _DOUBT, earlier=(), of_loop=True)
