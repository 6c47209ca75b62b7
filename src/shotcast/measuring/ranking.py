"""Several classifiers in order, from what each said of the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Literal

import numpy as np

from shotcast.core.errors import InputError, listing
from shotcast.core.results import Interval, Label
from shotcast.measuring.figures import measured
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.paired import Paired, paired
from shotcast.measuring.rates import LEFT_OUT


@dataclass(frozen=True, kw_only=True)
class Standing:
    name: str
    accuracy: float
    """With several labels a row, micro-F1."""
    interval: Interval
    """For this accuracy alone. Two of these can overlap though the gap is real: judge by the pair's own interval."""
    dimensions: int


@dataclass(frozen=True, kw_only=True)
class Win:
    """A row that only one classifier gets right."""

    id: Label
    example: str | None
    label: Label
    predicted: dict[str, Label]
    """What each of the others took it for."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    on: Literal["left_out", "test"]
    rows: int
    standings: tuple[Standing, ...]
    """Best first."""
    pairs: tuple[Paired, ...]
    """Every pair, the better one first. The intervals all hold at once 95% of the time."""
    wins: dict[str, tuple[Win, ...]]
    """For test rows, a few that each alone gets right."""
    figure: str = "accuracy"

    json_properties = ("advised",)

    @property
    def order(self) -> list[str]:
        return [each.name for each in self.standings]

    @property
    def leaders(self) -> list[Standing]:
        """The best, and those that are tied with it."""
        return [each for each in self.standings if self.tied(self.standings[0].name, each.name)]

    @property
    def advised(self) -> str:
        """Of the leaders, the one with the fewest dimensions."""
        return min(self.leaders, key=lambda each: each.dimensions).name

    def tied(self, first: str, second: str) -> bool:
        """Whether these rows cannot tell the two apart."""
        if not {first, second} <= set(self.order):
            raise InputError(f"{first!r} and {second!r} are no pair. Name two of: {listing(self.order, 20)}.")
        return all(pair.better is None for pair in self.pairs if {pair.first, pair.second} == {first, second})


def rank(evidence: Mapping[str, Evidence]) -> Ranking | None:
    """For classifiers that share their rows and groups. None where no fair row can be scored."""
    standings = []
    for name, each in evidence.items():
        if (found := measured(each, each.headline)) is None:
            return None
        dimensions = each.data.features.dimensions
        standings.append(Standing(name=name, accuracy=found.score, interval=found.interval, dimensions=dimensions))
    standings.sort(key=lambda each: -each.accuracy)
    best = evidence[standings[0].name]
    left_out, pairs = best.headline is best.random, []
    for first, second in combinations((each.name for each in standings), 2):
        pair = paired(
            (first, second),
            evidence[first].headline,
            evidence[second].headline,
            blanks=best.data.rounds.blank_random if left_out else 0,
            discount=LEFT_OUT if left_out else 1,
            pairs=comb(len(standings), 2),
        )
        if pair is None:
            return None
        pairs.append(pair)
    return Ranking(
        on="left_out" if left_out else "test",
        rows=len(best.headline),
        figure=best.data.task.figure,
        standings=tuple(standings),
        pairs=tuple(pairs),
        wins={} if left_out else {each.name: _wins(each.name, evidence) for each in standings},
    )


def _wins(name: str, evidence: Mapping[str, Evidence], most: int = 5) -> tuple[Win, ...]:
    """Those that it is surest of, from as many classes as there are."""
    own, data = evidence[name].test, evidence[name].data
    others = {other: each for other, each in evidence.items() if other != name}
    alone = np.flatnonzero(own.hits & ~np.any([each.test.hits for each in others.values()], axis=0))
    alone = alone[np.argsort(-own.confidence[alone], kind="stable")]
    firsts = np.isin(alone, alone[np.unique(own.actual[alone], return_index=True)[1]])
    return tuple(
        Win(
            id=int(own.rows[at]) if data.ids is None else data.ids.item(own.rows[at]),
            example=None if data.examples is None else data.examples[own.rows[at]],
            label=evidence[name].spoken(data.task.as_decisions(own.actual[[at]]))[0],
            predicted={other: each.spoken(each.test.predicted[[at]])[0] for other, each in others.items()},
        )
        for at in np.append(alone[firsts], alone[~firsts])[:most]
    )
