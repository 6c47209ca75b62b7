"""Everything that shotcast can say of some labelled rows: first of their classifier, then of their encoder."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shotcast.classifier.model import validate
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import count, fraction, listing
from shotcast.core.results import Progress, Result
from shotcast.data.embeddings import Embeddings, check_embeddings, random_rows
from shotcast.data.provenance import Provenance
from shotcast.learning.heads import HEADS, Head, as_head
from shotcast.learning.kernel import EXACT_ROWS
from shotcast.learning.transforms import as_transform
from shotcast.measuring.validation import Validation
from shotcast.research.episodes.design import Ways, usual_ways
from shotcast.research.episodes.evaluation import BUDGET, Evaluation, evaluate
from shotcast.research.forecasts.budgets import LabelsNeeded, first_to_reach
from shotcast.research.forecasts.curves import SHOTS, Curve
from shotcast.research.forecasts.readings import Forecast, Pilot, as_point, usual_shots
from shotcast.research.geometry.measurement import Geometry, measure
from shotcast.research.theory.ladders import ladder
from shotcast.research.theory.results import Certificate, Ladder

_WAYS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_ROUND_TARGETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)


@dataclass(frozen=True)
class LearningCurve:
    head: Head
    points: tuple[Forecast, ...]
    """By shots, ascending. Each point's `kind` says whether it was measured."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Assessment(Result):
    """All but `validation` is about the encoder, and is absent where roles leave too few random rows."""

    validation: Validation
    """The classifier that the auto head fits on these rows."""
    evaluation: Evaluation | None = None
    """Measured few-shot accuracy at the chosen ways, shots and head."""
    geometry: Geometry | None = None
    curves: tuple[LearningCurve, ...] = ()
    """One for each head, at the evaluation's ways."""
    by_ways: tuple[Forecast, ...] = ()
    """Measured with the evaluation's head and shots, from 2 ways up to every class."""
    best: Forecast | None = None
    """The best head's point, at the most shots that every curve measured."""
    labels: LabelsNeeded | None = None
    """For `target`; without one, for the highest round accuracy that some curve safely reaches."""
    ladder: Ladder | None = None
    target: float | None
    delta: float
    rows: int
    dimensions: int
    classes: int
    provenance: Provenance
    caveats: tuple[str, ...]

    @property
    def accuracy(self) -> float | None:
        """The encoder's few-shot accuracy. The classifier's is `validation.accuracy`."""
        return self.evaluation.accuracy if self.evaluation else None

    @property
    def best_head(self) -> Head | None:
        return self.best.head if self.best else None

    @property
    def certificates(self) -> tuple[Certificate, ...]:
        """The guarantees over these classes and over new ones, where the data supports them."""
        return self.ladder.certificates if self.ladder else ()

    def __repr__(self) -> str:
        shown = self.evaluation
        if not shown or not self.geometry:
            return f"Assessment({self.validation})"
        return (
            f"Assessment({self.validation}, {shown.ways}-way {shown.shots}-shot {shown.head} "
            f"accuracy {shown.accuracy:.4f}, "
            f"these_classes={shown.these_classes}, new_classes={shown.new_classes}, best_head='{self.best_head}', "
            f"cdnv={self.geometry.cdnv:.4g}, {count(len(self.caveats), 'caveat')})"
        )


def assess(
    embeddings: Embeddings,
    *,
    ways: Ways | None = None,
    shots: int | None = None,
    head: str | Head = "ncc",
    target: float | None = None,
    delta: float = 0.05,
    episodes: int | None = None,
    seed: int = 0,
    center: Any = None,
    normalize: bool = False,
    prevalence: Any = None,
    min_precision: Any = None,
    min_recall: Any = None,
    progress: Progress | None = None,
) -> Assessment:
    """Validate the classifier from these rows; then measure, forecast and certify their encoder's few-shot accuracy.

    `prevalence`, `min_precision` and `min_recall` are for the classifier, as in `validate`; the rest for the encoder.
    `ways` is by default 5, as in papers. It is "all" where there are under 10 classes, and where a `target` accuracy
    is given, since a label budget is for a classifier over every class. `shots` is 5, or what small classes allow.
    `head` and `episodes` are for its headline; the learning curves cover every head that has one. Past 4,000 rows
    they take fewer episodes, and have wider intervals; `evaluate` gives any one point in full.
    """
    check_embeddings(embeddings)
    head, delta = as_head(head), fraction("delta", delta)
    target = None if target is None else fraction("target", target)
    shared: dict[str, Any] = {"target": target, "delta": delta, "center": center, "normalize": normalize}
    stages = itertools.count(1)

    def finished() -> None:
        if progress:
            progress(next(stages), 6 + len(HEADS))

    fair = np.isin(embeddings.rows, embeddings.split.for_encoder)
    if (
        fair.all()
        or not embeddings.dataset.task.exclusive
        or np.count_nonzero(np.bincount(embeddings.codes[fair]) > 1) > 1
    ):
        rows = random_rows(embeddings)
        shots = usual_shots(rows.units.counts) if shots is None else shots
        if ways is None:
            ways = usual_ways(rows, shots) if target is None else "all"
        task = {"ways": ways, "shots": shots, "head": head, "seed": seed, "center": center, "normalize": normalize}
        encoder = _encoder(rows, task, episodes, target, delta, finished)
    else:
        note = "The encoder's few-shot figures are left out: they take two random rows of each of two classes."
        encoder = {"caveats": [Caveat(Kind.NO_RANDOM_ROWS, note)]}
    validation = validate(
        embeddings, prevalence=prevalence, min_precision=min_precision, min_recall=min_recall, **shared
    )
    finished()
    return Assessment(
        validation=validation,
        caveats=gathered(*encoder.pop("caveats"), *validation.caveats),
        target=target,
        delta=delta,
        rows=len(embeddings),
        dimensions=embeddings.dimensions,
        classes=len(embeddings.classes),
        provenance=embeddings.provenance,
        **encoder,
    )


def _encoder(
    embeddings: Embeddings,
    task: dict[str, Any],
    episodes: int | None,
    target: float | None,
    delta: float,
    finished: Callable[[], None],
) -> dict[str, Any]:
    """The fields of an `Assessment` that are about the encoder. `task` has the options that its verbs share."""
    ways, shots, head = task["ways"], task["shots"], task["head"]
    transform = as_transform(task["center"], task["normalize"], embeddings.dimensions)
    budget = max(BUDGET / 8, 50 * len(embeddings) * embeddings.dimensions)  # for each of some forty readings
    # With many rows, the classifier needs its share of the time.
    pilot = Pilot(embeddings, transform, task["seed"], budget, brief=len(embeddings) > EXACT_ROWS)
    queries = replace(pilot, budget=BUDGET, brief=False).design(head, ways, shots).queries
    evaluation = evaluate(embeddings, episodes=episodes, queries=queries, **task)
    pilot.remember(evaluation)
    finished()
    geometry = measure(embeddings)
    finished()

    caveats = [*evaluation.caveats, *geometry.caveats]
    curves, drawn = [], []
    for each in (head if name == head.name else Head(name) for name in HEADS):
        curve = Curve(pilot, each, ways, "these_classes", 15 * pilot.budget)
        points = _points(curve, shots)
        if points:
            curves.append(curve)
            drawn.append(LearningCurve(each, points))
        else:
            text = f"The {each} head has no curve: it would take too long at this size. Evaluate it alone."
            caveats.append(Caveat(Kind.TOO_COSTLY, text))
        finished()
    if not drawn:
        drawn.append(LearningCurve(head, (as_point(evaluation),)))
    goal = target or _round_target(drawn)
    labels = first_to_reach(curves, goal) if goal and curves else None
    finished()
    by_ways = _by_ways(pilot, evaluation, caveats)
    finished()
    steps = ladder(embeddings, delta=delta, evaluation=evaluation, **task)
    finished()

    caveats += [caveat for caveat in gathered(*steps.caveats) if caveat.kind == Kind.NO_GUARANTEE]
    caveats += [_of_curve(caveat) for curve in drawn for point in curve.points for caveat in gathered(*point.caveats)]
    caveats += [caveat for result in (labels, *steps.certificates) if result for caveat in result.caveats]
    return {
        "evaluation": evaluation,
        "geometry": geometry,
        "curves": tuple(drawn),
        "by_ways": by_ways,
        "best": _best(drawn) or as_point(evaluation),
        "labels": labels,
        "ladder": steps,
        "caveats": caveats,
    }


def _of_curve(caveat: Caveat) -> Caveat:
    """A curve may leave out more classes than the headline does, and says so beside itself."""
    return Caveat(Kind.CURVE_LEAVES_OUT_CLASSES, caveat) if caveat.kind == Kind.CLASSES_LEFT_OUT else caveat


def _points(curve: Curve, shots: int) -> tuple[Forecast, ...]:
    """Up to 100 shots, and no further than forecasts were validated."""
    if not curve.affordable(1):
        return ()
    last = min(100, 10 * (curve.most_shots + 1)) if curve.extends else curve.most_shots
    steps = {step for step in (*SHOTS, shots, *curve.basis) if step <= last}
    return tuple(curve.at(step) for step in sorted(steps)) if curve.extends or curve.ways <= curve.pilot.classes else ()


def _by_ways(pilot: Pilot, evaluation: Evaluation, caveats: list[str]) -> tuple[Forecast, ...]:
    head, shots = evaluation.head, evaluation.shots
    classes = int(np.count_nonzero(pilot.counts > shots))
    points, skipped = [], []
    for ways in sorted({*(step for step in _WAYS if 1.25 * step < classes), evaluation.ways, classes}):
        if ways == evaluation.ways:
            points.append(as_point(evaluation))
        elif pilot.cost(head, pilot.design(head, ways, shots)) > 50 * pilot.budget:
            skipped.append(f"{ways:,}")
        else:
            points.append(pilot.read(head, ways, shots, "these_classes"))
    if skipped:
        text = f"Not measured, to save time: {listing(skipped)} ways. Ask for those ways to get them."
        caveats.append(Caveat(Kind.TOO_COSTLY, text))
    return tuple(points)


def _best(curves: list[LearningCurve]) -> Forecast | None:
    measured = [{point.shots: point for point in curve.points if point.measured} for curve in curves]
    shots = max(set.intersection(*map(set, measured)), default=None)
    return max((points[shots] for points in measured), key=lambda point: point.accuracy) if shots else None


def _round_target(curves: list[LearningCurve]) -> float | None:
    lows = [point.interval.low for curve in curves for point in curve.points if point.interval]
    chance = 1 / curves[0].points[0].ways
    return max((target for target in _ROUND_TARGETS if chance < target <= max(lows, default=0)), default=None)
