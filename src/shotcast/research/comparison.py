"""Ranking encoders on the same rows and the same episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, listing, one_of
from shotcast.core.results import Interval, Progress, Result
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.learning.heads import Head, as_head
from shotcast.learning.learner import as_learner
from shotcast.research.alignment import align
from shotcast.research.episodes import intervals
from shotcast.research.episodes.design import Ways, plan, usual_ways
from shotcast.research.episodes.evaluation import OVER, interval_over, sized
from shotcast.research.episodes.scoring import score
from shotcast.research.episodes.tally import Tally, tally
from shotcast.research.forecasts.readings import usual_shots
from shotcast.research.geometry.measurement import measure


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    accuracy: float
    interval: Interval | None
    """For this accuracy alone. Two of these can overlap though the gap is real: judge by the gap's own interval."""
    cdnv: float
    directional_cdnv: float
    dimensions: int


@dataclass(frozen=True, kw_only=True)
class Gap:
    """How much more accurate `first` is than `second`."""

    first: str
    second: str
    difference: float
    interval: Interval | None
    """Paired, and widened so that all of a comparison's gaps are covered at once 95% of the time."""

    @property
    def tied(self) -> bool:
        return self.interval is None or 0 in self.interval


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    order: list[str]
    """Names, best first."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    gaps: tuple[Gap, ...]
    """Every pair, the better one first."""
    failures: dict[str, str]
    """The candidates that could not be ranked, with the reason."""
    ways: int
    shots: int
    head: Head
    over: str
    episodes: int = field(repr=False)
    seed: int = field(repr=False)
    normalized: bool = field(repr=False)
    rows: int = field(repr=False)
    classes: int = field(repr=False)
    caveats: tuple[str, ...]

    def gap(self, first: str, second: str) -> Gap:
        for gap in self.gaps:
            if (gap.first, gap.second) == (first, second):
                return gap
            if (gap.second, gap.first) == (first, second):
                interval = gap.interval and Interval(-gap.interval.high, -gap.interval.low)
                return Gap(first=first, second=second, difference=-gap.difference, interval=interval)
        raise InputError(f"There is no gap between {first!r} and {second!r}. Name two of: {listing(self.order, 20)}.")

    def tied(self, first: str, second: str) -> bool:
        """Whether this data cannot tell the two apart."""
        return (first == second and first in self.order) or self.gap(first, second).tied


def compare(
    candidates: Mapping[str, Embeddings | Callable[[], Embeddings]],
    *,
    ways: Ways | None = None,
    shots: int | None = None,
    head: str | Head = "ncc",
    over: str = "these_classes",
    queries: int = 100,
    episodes: int | None = None,
    seed: int = 0,
    normalize: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """Rank embeddings of the same examples by few-shot accuracy.

    A candidate may be a function that returns its embeddings. If one raises, it is listed in `failures` and the rest
    are still ranked. `ways` is by default 5, or "all" where there are under 10 classes; `shots` is 5, or what
    small classes allow.
    """
    head = as_head(head)
    one_of("over", over, OVER)
    loaded, failures = _load(candidates)
    aligned = align(loaded)
    reference = _most_grouped(list(aligned.values()))
    shots = usual_shots(reference.units.counts) if shots is None else shots
    ways = usual_ways(reference, shots) if ways is None else ways
    design = plan(reference, ways=ways, shots=shots, queries=queries, seed=seed)
    design = sized(design, episodes, head, max(found.dimensions for found in aligned.values()))

    ranked, tallies, caveats = [], {}, list(design.caveats)
    for done, (name, found) in enumerate(aligned.items(), 1):
        tallies[name] = tally(design, score(found, design, as_learner(head, found.dimensions, normalize=normalize)))
        interval, notes = interval_over(tallies[name], over, found)
        geometry = measure(found)
        ranked.append(
            Candidate(
                name=name,
                accuracy=tallies[name].mean,
                interval=interval,
                cdnv=geometry.cdnv,
                directional_cdnv=geometry.directional_cdnv,
                dimensions=found.dimensions,
            )
        )
        shared = [note for note in found.caveats if all(note in other.caveats for other in aligned.values())]
        own = [note for note in found.caveats if note not in shared]
        caveats += [*shared, *notes, *(Caveat(note.kind, f"{name}: {note}", note.about) for note in own)]
        if progress:
            progress(done, len(aligned))

    ranked.sort(key=lambda candidate: -candidate.accuracy)
    pairs = list(combinations(ranked, 2))
    level = 1 - 0.05 / max(len(pairs), 1)  # Bonferroni
    gaps = tuple(_gap(a, b, tallies[a.name].minus(tallies[b.name]), over, level) for a, b in pairs)
    if any(gap.interval is None for gap in gaps):
        caveats.append(Caveat(Kind.GAP_WITHOUT_INTERVAL, "A gap that has no interval counts as a tie."))
    caveats += [Caveat(Kind.NOT_RANKED, f"{name} is not ranked: {reason}") for name, reason in failures.items()]
    return Comparison(
        order=[candidate.name for candidate in ranked],
        candidates=tuple(ranked),
        gaps=gaps,
        failures=failures,
        ways=design.ways,
        shots=design.shots,
        head=head,
        over=over,
        episodes=design.episodes,
        seed=design.seed,
        normalized=bool(normalize),
        rows=len(reference),
        classes=len(reference.classes),
        caveats=gathered(*caveats),
    )


def _load(
    candidates: Mapping[str, Embeddings | Callable[[], Embeddings]],
) -> tuple[dict[str, Embeddings], dict[str, str]]:
    if not isinstance(candidates, Mapping) or len(candidates) < 2:
        raise InputError('A comparison needs at least two named candidates, such as {"a": first, "b": second}.')
    loaded, failures = {}, {}
    for name, candidate in candidates.items():
        try:
            found = candidate() if callable(candidate) else candidate
            loaded[name] = random_rows(found)
        except Exception as error:  # a model can fail in any way, and the others may have taken hours
            failures[name] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if not loaded:
        name, reason = next(iter(failures.items()))
        raise InputError(f"No candidate could be used. {name}: {reason}")
    return loaded, failures


def _most_grouped(candidates: list[Embeddings]) -> Embeddings:
    """The one whose groups all share, since encoders see different near-copies. A collapsed one sees nothing else."""
    given = [found for found in candidates if found.groups is not None] or candidates
    return min(given, key=lambda found: (np.count_nonzero(found.units.counts > 1) < 2, found.units.counts.sum()))


def _gap(first: Candidate, second: Candidate, paired: Tally, over: str, level: float) -> Gap:
    difference, interval = first.accuracy - second.accuracy, None
    if first.interval and second.interval:
        if over == "these_classes":
            reach = intervals.these_classes_reach(paired, level)
        else:
            reach = intervals.new_classes_reach(paired, intervals.without_each_class(paired), level)
        reach += 1 / intervals.observations(paired)  # one more row could go the other way
        interval = Interval(max(difference - reach, -1.0), min(difference + reach, 1.0))
    return Gap(first=first.name, second=second.name, difference=difference, interval=interval)
