"""Ranking encoders on the same rows, by the classifier that each gives and by the same episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, count
from typing import Any

import numpy as np

from shotcast.classifier.encoders import rank_encoders
from shotcast.classifier.predictor import Predictor
from shotcast.classifier.scoring import side_by_side
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, listing, one_of, whole_number
from shotcast.core.results import Interval, Progress, Result
from shotcast.data.embeddings import Embeddings, check_embeddings, random_rows
from shotcast.data.features import Features
from shotcast.data.rows import Rows
from shotcast.learning.heads import Head, as_head
from shotcast.learning.learner import as_learner
from shotcast.measuring.ranking import Ranking
from shotcast.research.alignment import align
from shotcast.research.episodes import intervals
from shotcast.research.episodes.design import Design, Ways, plan, usual_ways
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
    """The fields from `candidates` to `normalized` are the episodes', and are empty where there are none."""

    order: list[str]
    """Names, best first: by `classifiers`, or where there are none, by the episodes."""
    classifiers: Ranking | None = None
    """How the classifier from these rows fares with each. None for `over="new_classes"`."""
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    """Best first."""
    gaps: tuple[Gap, ...] = ()
    """Every pair, the better one first."""
    ways: int | None = None
    shots: int | None = None
    head: Head | None = None
    over: str = "these_classes"
    episodes: int = field(default=0, repr=False)
    seed: int = field(default=0, repr=False)
    normalized: bool = field(default=False, repr=False)
    failures: dict[str, str] = field(default_factory=dict)
    """The candidates that could not be ranked, with the reason."""
    rows: int = field(repr=False)
    classes: int = field(repr=False)
    caveats: tuple[str, ...]

    @property
    def paired_gaps(self) -> tuple[Gap, ...]:
        """Those of `classifiers`."""
        pairs = self.classifiers.pairs if self.classifiers else ()
        return tuple(Gap(first=p.first, second=p.second, difference=p.difference, interval=p.interval) for p in pairs)

    def gap(self, first: str, second: str) -> Gap:
        """In the episodes, if there are any."""
        for gap in self.gaps or self.paired_gaps:
            if (gap.first, gap.second) == (first, second):
                return gap
            if (gap.second, gap.first) == (first, second):
                interval = gap.interval and Interval(-gap.interval.high, -gap.interval.low)
                return Gap(first=first, second=second, difference=-gap.difference, interval=interval)
        raise InputError(f"There is no gap between {first!r} and {second!r}. Name two of: {listing(self.order, 20)}.")

    def tied(self, first: str, second: str) -> bool:
        """Whether `gap` cannot tell the two apart. For `order`, ask `classifiers.tied`."""
        return (first == second and first in self.order) or self.gap(first, second).tied


def compare(
    candidates: Mapping[str, Any],
    *,
    test: Any = None,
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
    """Rank embeddings of the same examples by the left-out accuracy of their classifiers, and in few-shot episodes.

    A candidate may be a function that returns its embeddings. If one raises, it is listed in `failures` and the rest
    are still ranked. `ways` is by default 5, or "all" where there are under 10 classes; `shots` is 5, or what
    small classes allow. They and `head` are for the episodes: the classifier's head is "auto".

    With `test`, the candidates are fitted `FewShotClassifier`s, and are set side by side on the rows of it that are new
    to all. It is a labelled file, `Embeddings`, or a pair of examples and their labels.
    """
    if not isinstance(candidates, Mapping) or len(candidates) < 2:
        raise InputError('A comparison needs at least two named candidates, such as {"a": first, "b": second}.')
    if test is not None:
        return compare_stored(_with_rows(candidates, test), progress)
    head, steps = as_head(head), count(1)
    one_of("over", over, OVER)
    whole_number("queries", queries)
    whole_number("seed", seed, least=0)
    loaded, failures = _load(candidates)
    own = over == "these_classes"

    def tick() -> None:
        if progress:
            progress(next(steps), (1 + own) * len(loaded))

    fair: dict[str, Embeddings] = {}
    design = shortage = None
    try:
        fair = {name: random_rows(found) for name, found in loaded.items()}
    except InputError as error:
        shortage = error
    if fair := fair and align(fair):
        reference = _most_grouped(list(fair.values()))
        usual = shots is None and ways in (None, "all")
        shots = usual_shots(reference.units.counts) if shots is None else shots
        ways = usual_ways(reference, shots) if ways is None else ways
        try:
            design = plan(reference, ways=ways, shots=shots, queries=queries, seed=seed)
        except InputError as error:
            if not usual:
                raise
            shortage = error

    if design:
        design = sized(design, episodes, head, max(found.dimensions for found in fair.values()))
        result = _by_episodes(fair, reference, design, head, over, normalize, tick)
    ranking, notes = _by_classifier(loaded, fair, normalize, tick) if own else (None, [])
    if shortage:
        if ranking is None:
            raise shortage
        needs = "one label a row, and two classes with two random rows each"
        note = Caveat(Kind.NO_RANDOM_ROWS, f"There are no episodes: they take {needs}.")
        caveats = (*_by_name({name: found.caveats for name, found in loaded.items()}), note)
        classes = len(next(iter(loaded.values())).classes)
        result = Comparison(order=[], normalized=bool(normalize), rows=ranking.rows, classes=classes, caveats=caveats)
    notes += [Caveat(Kind.NOT_RANKED, f"{name} is not ranked: {reason}") for name, reason in failures.items()]
    order, caveats = ranking.order if ranking else result.order, gathered(*result.caveats, *notes)
    return replace(result, order=order, classifiers=ranking, failures=failures, caveats=caveats)


def compare_stored(tests: Mapping[str, tuple[Predictor, Rows]], progress: Progress | None = None) -> Comparison:
    """Each classifier comes with the test rows as it reads them."""
    ranking, classes, caveats = side_by_side(tests, progress)
    return Comparison(
        order=ranking.order, classifiers=ranking, rows=ranking.rows, classes=classes, caveats=_by_name(caveats)
    )


def _with_rows(classifiers: Mapping[str, Any], test: Any) -> dict[str, tuple[Predictor, Rows]]:
    from shotcast.classifier.estimator import FewShotClassifier

    if odd := [name for name, each in classifiers.items() if not isinstance(each, FewShotClassifier)]:
        raise InputError(f"With `test`, every candidate is a fitted FewShotClassifier, and {listing(odd)} is not.")
    given = test if isinstance(test, tuple) and len(test) == 2 else (test,)
    return {name: (each._fitted(), each._fitted().labelled(*given)) for name, each in classifiers.items()}


def _load(candidates: Mapping[str, Any]) -> tuple[dict[str, Embeddings], dict[str, str]]:
    loaded, failures = {}, {}
    for name, candidate in candidates.items():
        if hasattr(candidate, "predict"):
            raise InputError(f"{name} is a classifier. Give labelled rows to compare classifiers on, as `test`.")
        try:
            found = candidate() if callable(candidate) else candidate
            check_embeddings(found)
            loaded[name] = found
        except Exception as error:  # a model can fail in any way, and the others may have taken hours
            failures[name] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if not loaded:
        name, reason = next(iter(failures.items()))
        raise InputError(f"No candidate could be used. {name}: {reason}")
    return loaded, failures


def _by_classifier(
    loaded: dict[str, Embeddings], fair: dict[str, Embeddings], normalize: bool, tick: Callable[[], None]
) -> tuple[Ranking | None, list[Caveat]]:
    labelled, notes = dict(loaded), []
    for name, found in loaded.items():
        if len(found) < len(found.dataset):
            labelled[name] = Embeddings.of(
                found.dataset.take(found.rows, Features.of(found.dataset.features.whole.view(found.rows)))
            )
    try:
        aligned = align(labelled)
    except InputError:
        if not (aligned := fair):
            raise
        note = "The candidates differ in their chosen or test rows, so the classifiers are fitted on random rows alone."
        notes.append(Caveat(Kind.RANKED_ON_A_SAMPLE, note))
    features = {name: found.dataset for name, found in aligned.items()}
    ranking, caveats = rank_encoders(_most_grouped(list(aligned.values())).split, features, normalize, tick)
    return ranking, [*notes, *caveats]


def _by_episodes(
    aligned: dict[str, Embeddings],
    reference: Embeddings,
    design: Design,
    head: Head,
    over: str,
    normalize: bool,
    tick: Callable[[], None],
) -> Comparison:
    ranked, tallies = [], {}
    caveats = [*design.caveats, *_by_name({name: found.caveats for name, found in aligned.items()})]
    for name, found in aligned.items():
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
        caveats += notes
        tick()

    ranked.sort(key=lambda candidate: -candidate.accuracy)
    pairs = list(combinations(ranked, 2))
    level = 1 - 0.05 / max(len(pairs), 1)  # Bonferroni
    gaps = tuple(_gap(a, b, tallies[a.name].minus(tallies[b.name]), over, level) for a, b in pairs)
    if any(gap.interval is None for gap in gaps):
        caveats.append(Caveat(Kind.GAP_WITHOUT_INTERVAL, "In the episodes, a gap with no interval counts as a tie."))
    return Comparison(
        order=[candidate.name for candidate in ranked],
        candidates=tuple(ranked),
        gaps=gaps,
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


def _by_name(caveats: Mapping[str, Sequence[Caveat]]) -> tuple[Caveat, ...]:
    """A caveat that not all candidates share starts with its candidate's name."""
    return gathered(
        *(
            note
            if all(note in other for other in caveats.values())
            else Caveat(note.kind, f"{name}: {note}", note.about)
            for name, own in caveats.items()
            for note in own
        )
    )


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
