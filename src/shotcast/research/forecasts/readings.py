"""The measurements that a forecast starts from, each made once and within a budget."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import count
from shotcast.core.results import Interval, Result
from shotcast.data.embeddings import Embeddings
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner
from shotcast.learning.transforms import Transform
from shotcast.research.episodes import intervals
from shotcast.research.episodes.design import Design, Ways, plan
from shotcast.research.episodes.evaluation import BUDGET, Evaluation, episode_cost, interval_over, sized
from shotcast.research.episodes.prepared import Prepared
from shotcast.research.episodes.scoring import score
from shotcast.research.episodes.tally import tally


def usable_rows(counts: np.ndarray) -> int:
    """The size of the smallest class that curves use.

    A curve has to keep to one set of classes, and small classes are often the hard ones. So only classes under 5 rows
    are left out, and only where most are larger.
    """
    counts = np.sort(counts)[::-1]
    several = counts[: max(np.count_nonzero(counts > 1), 2)]
    return int(counts[counts >= min(5, several[len(several) // 2])].min())


def usual_shots(counts: np.ndarray) -> int:
    """5, as in papers, or what leaves small classes the two spare rows that an interval needs."""
    return min(5, max(1, usable_rows(counts) - 2))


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
    _steady_accuracy: float = field(default=math.nan, repr=False, compare=False)
    """Of a measurement: with every row weighed equally, which leaves less Monte Carlo noise for a fit to amplify."""

    @property
    def measured(self) -> bool:
        return self.kind == "measured"

    @property
    def band(self) -> Interval:
        """The interval, or the accuracy alone where there is none."""
        return self.interval or Interval(self.accuracy, self.accuracy)


def as_point(evaluation: Evaluation) -> Forecast:
    return Forecast(
        accuracy=evaluation.accuracy,
        interval=evaluation.these_classes,
        kind="measured",
        ways=evaluation.ways,
        shots=evaluation.shots,
        head=evaluation.head,
        over="these_classes",
        caveats=(),
        _steady_accuracy=float(np.mean(list(evaluation.class_accuracy.values()))),
    )


@dataclass(frozen=True, eq=False)
class Pilot:
    """The data in hand, with the settings that all of its measurements share."""

    embeddings: Embeddings
    transform: Transform
    seed: int
    budget: float = BUDGET / 3
    """Multiplications for one reading."""
    brief: bool = False
    """Whether a reading takes fewer episodes than that pays for. Its interval allows for it."""
    _prepared: dict[Head, Prepared] = field(default_factory=dict)
    _readings: dict[tuple[object, ...], Forecast] = field(default_factory=dict)

    @property
    def counts(self) -> np.ndarray:
        """The rows of each class, or its groups."""
        return self.embeddings.units.counts

    @cached_property
    def rows(self) -> int:
        return usable_rows(self.counts)

    @cached_property
    def classes(self) -> int:
        """How many classes have that many rows."""
        return int(np.count_nonzero(self.counts >= self.rows))

    def design(self, head: Head, ways: Ways, shots: int, smallest_class: int = 0) -> Design:
        """As many episodes as the budget pays for, and fewer queries where even the fewest episodes cost too much."""
        design = plan(self.embeddings, ways=ways, shots=shots, seed=self.seed, smallest_class=smallest_class)
        budget = self.budget / 4 if self.brief else self.budget
        design = sized(design, None, head, self.embeddings.dimensions, budget)
        # Past a few rounds for each row, the rows limit the precision, not the episodes.
        rounds = 250 if self.brief else max(250, 4 * int(design.units.max()))
        design = replace(design, episodes=min(design.episodes, design.per_round * rounds))
        lean = replace(design, queries=max(5, 20_000 // len(design.classes)))
        return lean if self.cost(head, design) > max(3 * self.budget, 1.5 * self.cost(head, lean)) else design

    def cost(self, head: Head, design: Design) -> float:
        dimensions = self.embeddings.dimensions
        windows = min(design.episodes / design.per_round, 20) * len(design.classes)  # each is read for a few rounds
        return design.episodes * episode_cost(design, head, dimensions) + windows * design.window * dimensions * 100

    def remember(self, evaluation: Evaluation) -> None:
        """Reuse an evaluation, so that one report never gives two values for one setting."""
        if evaluation.these_classes:
            key = self._key(evaluation.head, evaluation.ways, evaluation.shots, "these_classes", 0)
            self._readings[key] = replace(as_point(evaluation), caveats=self.embeddings.caveats)

    def _key(self, head: Head, ways: Ways, shots: int, over: str, smallest_class: int) -> tuple[object, ...]:
        return head, ways, shots, over, np.count_nonzero(self.counts >= max(smallest_class, shots + 1))

    def read(self, head: Head, ways: Ways, shots: int, over: str, smallest_class: int = 0) -> Forecast:
        """One measurement, on every class that is large enough for it."""
        key = self._key(head, ways, shots, over, smallest_class)
        if key not in self._readings:
            design = self.design(head, ways, shots, smallest_class)
            learner = Learner(head, self.transform)
            if head not in self._prepared:
                self._prepared.clear()  # each may hold a copy of the features
                self._prepared[head] = Prepared(self.embeddings, learner)
            sums = tally(design, score(self.embeddings, design, learner, rows=self._prepared[head]))
            interval, caveats = interval_over(sums, over, self.embeddings)
            if over == "these_classes" and interval is None:
                interval = intervals.these_classes(sums)
                text = f"At {count(shots, 'shot')} one {design.source.noun} is left to test, so the interval is rough."
                caveats = [Caveat(Kind.ROUGH_INTERVAL, text)]
            self._readings[key] = Forecast(
                accuracy=sums.mean,
                interval=interval,
                kind="measured",
                ways=design.ways,
                shots=shots,
                head=head,
                over=over,
                caveats=gathered(*self.embeddings.caveats, *design.caveats, *caveats),
                _steady_accuracy=float(np.nanmean(intervals.class_accuracy(sums))),
            )
        return self._readings[key]
