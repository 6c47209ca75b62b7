"""One head's learning curve: measured as far as the data goes, and forecast from there."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count, one_of
from shotcast.core.results import Interval, Result
from shotcast.learning.heads import NCC, Head, check_has_curve
from shotcast.research.episodes.design import Ways, count_ways
from shotcast.research.episodes.evaluation import OVER
from shotcast.research.forecasts.extrapolation import Estimate, more_shots, more_ways, probit
from shotcast.research.forecasts.readings import Pilot, Reading
from shotcast.research.forecasts.ridge_gap import RidgeGap

SHOTS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
FEWEST_ROWS = 4
"""Three measured points, the fewest that show a curve, take four rows a class."""


@dataclass(frozen=True, kw_only=True)
class Forecast(Result):
    accuracy: float
    interval: Interval | None
    """Covers the data's sampling noise and, for a forecast, the extrapolation's error."""
    kind: Literal["measured", "forecast"]
    ways: int
    shots: int
    head: Head
    over: str
    """What the interval is about: "these_classes" or "new_classes"."""
    caveats: tuple[str, ...]

    @property
    def measured(self) -> bool:
        return self.kind == "measured"

    @property
    def band(self) -> Interval:
        """The interval, or the accuracy alone where there is none."""
        return self.interval or Interval(self.accuracy, self.accuracy)


Task: TypeAlias = tuple[Head, int, int, str]
"""The head, ways, shots, and what the interval is over."""


def measured_point(pilot: Pilot, task: Task) -> Forecast:
    """One measurement on every class that is large enough for it."""
    return _point(pilot, pilot.read(*task), "measured", task)


def _point(pilot: Pilot, reading: Reading, kind: Literal["measured", "forecast"], task: Task) -> Forecast:
    head, ways, shots, over = task
    return Forecast(
        accuracy=reading.accuracy,
        interval=reading.interval,
        kind=kind,
        ways=ways,
        shots=shots,
        head=head,
        over=over,
        caveats=gathered(*pilot.embeddings.caveats, *reading.caveats),
    )


class Curve:
    """`most_cost` caps the multiplications of one measurement: larger shot counts are forecast instead."""

    def __init__(self, pilot: Pilot, head: Head, ways: Ways, over: str, most_cost: float = float("inf")) -> None:
        one_of("over", over, OVER)
        check_has_curve(head)
        self.pilot, self.head, self.most_cost = pilot, head, most_cost
        self.ways = count_ways(ways, pilot.classes)
        self.adds_classes = self.ways > pilot.classes
        self.over = "new_classes" if self.adds_classes else over
        self._points: dict[int, Forecast] = {}

    @property
    def ways_in_hand(self) -> int:
        return min(self.ways, self.pilot.classes)

    @cached_property
    def most_shots(self) -> int:
        """The most shots that are measured."""
        return max([1, *(shots for shots in self._steps(self.pilot.rows - 1) if self.affordable(shots))])

    @cached_property
    def basis(self) -> list[int]:
        """The shot counts that a forecast is fitted on. The very last one has too few queries to be steady."""
        rows = self.pilot.rows
        steps = [shots for shots in self._steps(min(rows - 1 - rows // 8, 200)) if shots <= self.most_shots]
        return [shots for shots in steps if 4.5 * shots >= steps[-1] or shots in steps[-3:]]

    @property
    def extends(self) -> bool:
        """Whether there are points enough to forecast from."""
        return self.pilot.rows >= FEWEST_ROWS and len(self.basis) >= 3

    def at(self, shots: int) -> Forecast:
        if shots not in self._points:
            if shots <= self.most_shots and not self.adds_classes:
                self._points[shots] = _point(self.pilot, self._read(self.head, shots), "measured", self._task(shots))
            else:
                self._points[shots] = self._forecast(shots)
        return self._points[shots]

    def _steps(self, last: int) -> list[int]:
        return [*(shots for shots in SHOTS if 1.15 * shots < last), max(last, 1)]

    def affordable(self, shots: int) -> bool:
        design = self.pilot.design(self.head, self.ways_in_hand, shots, self.pilot.rows)
        return self.pilot.cost(self.head, design) <= self.most_cost

    def _read(self, head: Head, shots: int, ways: int | None = None, over: str | None = None) -> Reading:
        over = over or ("these_classes" if self.adds_classes else self.over)
        return self.pilot.read(head, ways or self.ways_in_hand, shots, over, self.pilot.rows)

    def _forecast(self, shots: int) -> Forecast:
        pilot = self.pilot
        if not self.extends and (shots > self.most_shots or self.head.rule.dips):
            raise InputError(
                f"A forecast needs at least {FEWEST_ROWS} {pilot.units.noun}s of most classes, to see a curve, "
                f"and this data has {pilot.rows}. Label a few more."
            )
        head = NCC if self.head.rule.dips else self.head
        start = shots if shots <= self.most_shots else self.basis[-1]
        readings = [self._read(head, start)]
        estimate = _estimate(readings[0])
        if shots > start:
            accuracies = [self._read(head, step).steady_accuracy for step in self.basis]
            estimate = more_shots(
                self.basis,
                accuracies,
                estimate,
                ways=self.ways_in_hand,
                shots=shots,
                learns_shapes=head.rule.learns_shapes,
            )
        if self.adds_classes:
            two_way = self._read(head, start, 2, "these_classes").steady_accuracy
            estimate += more_ways(two_way, readings[0].steady_accuracy, classes=pilot.classes, ways=self.ways)
            estimate = estimate.at_least(1 / self.ways)
            # Other classes would score differently. Half the ways leaves the jackknife classes to take away.
            readings.append(self._read(head, start, max(2, pilot.classes // 2), "new_classes"))
            estimate += replace(_estimate(readings[1]), centre=0)
        if head != self.head:
            estimate += self._ridge_gap.at(self.ways, shots, estimate.accuracy)

        interval = estimate.interval if all(reading.interval for reading in readings) else None
        caveats = (*(caveat for reading in readings for caveat in reading.caveats), *self._caveats(shots))
        reading = Reading(estimate.accuracy, estimate.accuracy, interval, caveats)
        return _point(pilot, reading, "forecast", self._task(shots))

    def _task(self, shots: int) -> Task:
        return self.head, self.ways, shots, self.over

    @cached_property
    def _ridge_gap(self) -> RidgeGap:
        return RidgeGap(self.pilot, self.head, self.ways_in_hand, self.basis[-1])

    def _caveats(self, shots: int) -> list[Caveat]:
        """The limits here are those of the backtest in docs/benchmarks.md."""
        classes, longer = self.pilot.classes, shots > self.most_shots
        rows = min(self.pilot.rows, self.most_shots + 1)
        beyond = {
            f"it rests on fewer than 5 {self.pilot.units.noun}s a class": rows < 5,
            "it is for more than 100 shots, or more than 10 times the rows measured on": longer
            and shots > min(100, 10 * rows),
            "it rests on fewer than 10 classes": classes < 10 and not self.adds_classes,
            f"the {self.head.name} head's interval can be too narrow under 20 classes": self.head.rule.learns_shapes
            and 10 <= classes < 20
            and longer,
            "it adds classes to fewer than 20, or more than 5 times as many": self.adds_classes
            and (classes < 20 or self.ways > 5 * classes),
            "the head's penalty is not the default": self.head != Head(self.head.name),
        }
        caveats = []
        reasons = [reason for reason, holds in beyond.items() if holds]
        if reasons:
            text = f"A forecast here is outside the validated range: {'; '.join(reasons)}."
            caveats.append(Caveat(Kind.UNVALIDATED_CURVE, text))
        if self.adds_classes:
            text = (
                f"The data has {count(classes, 'class', 'classes')}, so the forecast for {self.ways:,} ways "
                "is about new classes, and supposes that they come from the same pool."
            )
            caveats.append(Caveat(Kind.NEW_CLASSES, text))
        return caveats


def _estimate(reading: Reading) -> Estimate:
    """The steadier accuracy, with the measured one's interval about it."""
    reach = Estimate.of(reading.accuracy, reading.interval or Interval(reading.accuracy, reading.accuracy))
    return replace(reach, centre=probit(reading.steady_accuracy))
