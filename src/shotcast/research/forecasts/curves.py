"""One head's learning curve: measured as far as the data goes, and forecast from there."""

from dataclasses import replace
from functools import cached_property

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count, one_of
from shotcast.learning.heads import NCC, Head, check_has_curve
from shotcast.research.episodes.design import Ways, count_ways, on_copies
from shotcast.research.episodes.evaluation import OVER
from shotcast.research.forecasts.extrapolation import Estimate, more_shots, more_ways, probit
from shotcast.research.forecasts.readings import Forecast, Pilot
from shotcast.research.forecasts.ridge_gap import RidgeGap

SHOTS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
FEWEST_ROWS = 4
"""Three measured points, the fewest that show a curve, take four rows a class."""


class Curve:
    """`most_cost` caps the multiplications of one measurement: larger shot counts are forecast instead."""

    def __init__(self, pilot: Pilot, head: Head, ways: Ways, over: str, most_cost: float = float("inf")) -> None:
        one_of("over", over, OVER)
        check_has_curve(head)
        self.pilot, self.head, self.most_cost = pilot, head, most_cost
        self.ways = count_ways(ways, pilot.classes)
        self.adds_classes = self.ways > pilot.classes
        self.over = "new_classes" if self.adds_classes else over
        self._forecasts: dict[int, Forecast] = {}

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
        if shots <= self.most_shots and not self.adds_classes:
            return self._read(self.head, shots)
        if shots not in self._forecasts:
            self._forecasts[shots] = self._forecast(shots)
        return self._forecasts[shots]

    def _steps(self, last: int) -> list[int]:
        return [*(shots for shots in SHOTS if 1.15 * shots < last), max(last, 1)]

    def affordable(self, shots: int) -> bool:
        design = self.pilot.design(self.head, self.ways_in_hand, shots, self.pilot.rows)
        return self.pilot.cost(self.head, design) <= self.most_cost

    def _read(self, head: Head, shots: int, ways: int | None = None, over: str | None = None) -> Forecast:
        over = over or ("these_classes" if self.adds_classes else self.over)
        return self.pilot.read(head, ways or self.ways_in_hand, shots, over, self.pilot.rows)

    def _forecast(self, shots: int) -> Forecast:
        pilot, noun = self.pilot, self.pilot.embeddings.units.noun
        if not self.extends and (shots > self.most_shots or self.head.rule.dips):
            raise InputError(
                f"A forecast needs at least {FEWEST_ROWS} {noun}s of most classes, to see a curve, "
                f"and this data has {pilot.rows}. Label a few more.{on_copies(pilot.embeddings)}"
            )
        head = NCC if self.head.rule.dips else self.head
        start = shots if shots <= self.most_shots else self.basis[-1]
        readings = [self._read(head, start)]
        estimate = _estimate(readings[0])
        if shots > start:
            accuracies = [self._read(head, step)._steady_accuracy for step in self.basis]
            estimate = more_shots(
                self.basis,
                accuracies,
                estimate,
                ways=self.ways_in_hand,
                shots=shots,
                learns_shapes=head.rule.learns_shapes,
            )
        if self.adds_classes:
            two_way = self._read(head, start, 2, "these_classes")._steady_accuracy
            estimate += more_ways(two_way, readings[0]._steady_accuracy, classes=pilot.classes, ways=self.ways)
            estimate = estimate.at_least(1 / self.ways)
            # Other classes would score differently. Half the ways leaves the jackknife classes to take away.
            readings.append(self._read(head, start, max(2, pilot.classes // 2), "new_classes"))
            estimate += replace(_estimate(readings[1]), centre=0)
        if head != self.head:
            estimate += self._ridge_gap.at(self.ways, shots, estimate.accuracy)

        interval = estimate.interval if all(reading.interval for reading in readings) else None
        caveats = gathered(*(caveat for reading in readings for caveat in reading.caveats), *self._caveats(shots))
        return Forecast(
            accuracy=estimate.accuracy,
            interval=interval,
            kind="forecast",
            ways=self.ways,
            shots=shots,
            head=self.head,
            over=self.over,
            caveats=caveats,
        )

    @cached_property
    def _ridge_gap(self) -> RidgeGap:
        return RidgeGap(self.pilot, self.head, self.ways_in_hand, self.basis[-1])

    def _caveats(self, shots: int) -> list[Caveat]:
        """The limits here are those of the backtest in docs/benchmarks.md."""
        classes, longer = self.pilot.classes, shots > self.most_shots
        rows = min(self.pilot.rows, self.most_shots + 1)
        beyond = {
            f"it rests on fewer than 5 {self.pilot.embeddings.units.noun}s a class": rows < 5,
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


def _estimate(reading: Forecast) -> Estimate:
    """The steadier accuracy, with the measured one's interval about it."""
    reach = Estimate.of(reading.accuracy, reading.band)
    return replace(reach, centre=probit(reading._steady_accuracy))
