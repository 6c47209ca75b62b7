"""The fewest labels a class that reach a target accuracy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, fraction
from shotcast.core.results import Result
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.learning.heads import HEADS, Head, as_head
from shotcast.learning.transforms import as_transform
from shotcast.research.episodes.design import Ways, on_copies
from shotcast.research.episodes.evaluation import BUDGET
from shotcast.research.forecasts.curves import FEWEST_ROWS, SHOTS, Curve
from shotcast.research.forecasts.extrapolation import probit
from shotcast.research.forecasts.readings import Forecast, Pilot


@dataclass(frozen=True, kw_only=True)
class LabelsNeeded(Result):
    """Counts are labels a class."""

    status: Literal["reached", "out_of_reach", "too_few_rows"]
    """"too_few_rows": the best guess never reaches the target, but this data cannot rule it out."""
    shots: int | None
    low: int | None
    """With fewer than this, even the top of the accuracy's interval misses the target."""
    high: float | None
    """With this many, even its bottom reaches it. Infinite where the target may never be reached."""
    target: float
    ways: int
    head: Head
    kind: Literal["measured", "forecast"]
    """Whether the accuracy at `shots` was measured."""
    ceiling: Forecast | None = field(repr=False)
    """The accuracy at 1,000 shots, for a target that is not reached."""
    others: tuple["LabelsNeeded", ...] = field(repr=False, default=())
    """The answers for the other heads that were tried, best first."""
    caveats: tuple[str, ...]


def labels_needed(
    embeddings: Embeddings,
    *,
    target: float,
    ways: Ways = "all",
    head: str | Head | Sequence[str | Head] = "ncc",
    over: str = "these_classes",
    seed: int = 0,
    center: Any = None,
    normalize: bool = False,
) -> LabelsNeeded:
    """The fewest shots, up to 1,000, at which accuracy reaches `target`, with a 95% range.

    With `head="all"`, or a list of heads, the answer is for the head that gets there first.
    """
    embeddings = random_rows(embeddings)
    target = fraction("target", target)
    heads = HEADS if head == "all" else [head] if isinstance(head, str | Head) else head
    if not heads:
        raise InputError('head is an empty list. Name at least one head, or use "all".')
    pilot = Pilot(embeddings, as_transform(center, normalize, embeddings.dimensions), seed)
    answer = first_to_reach([Curve(pilot, as_head(name), ways, over, 10 * BUDGET) for name in heads], target)
    if answer.status != "reached" and len(heads) == 1:
        text = f'This is for the {answer.head} head alone, and another may go further: try head="all".'
        return replace(answer, caveats=(*answer.caveats, Caveat(Kind.ONE_HEAD, text)))
    return answer


def first_to_reach(curves: Sequence[Curve], target: float) -> LabelsNeeded:
    best, *others = sorted((_search(curve, target) for curve in curves), key=_rank)
    return replace(best, others=tuple(others))


def _rank(answer: LabelsNeeded) -> tuple[float, ...]:
    ceiling = answer.ceiling.accuracy if answer.ceiling else 0
    return answer.shots or math.inf, answer.status == "out_of_reach", -ceiling, answer.high or math.inf


def _search(curve: Curve, target: float) -> LabelsNeeded:
    points: list[Forecast] = []
    if curve.pilot.rows > 1 and (curve.extends or not curve.adds_classes):
        for step in SHOTS if curve.extends else range(1, curve.most_shots + 1):
            points.append(curve.at(step))
            if points[-1].band.low >= target:
                break
    shots = _crossing(points, lambda point: point.accuracy, target)
    for _ in range(5):  # a crossing between two points is only a guess, so look there
        wanted = {step for step in ((shots, shots - 1) if shots else ()) if step > 0} - {p.shots for p in points}
        if not wanted or max(wanted) > curve.most_shots:
            break
        points = sorted([*points, curve.at(max(wanted))], key=lambda point: point.shots)
        shots = _crossing(points, lambda point: point.accuracy, target)

    sure = bool(points) and all(point.interval for point in points)
    low = _crossing(points, lambda point: point.band.high, target) if sure else None
    high = _crossing(points, lambda point: point.band.low, target) or math.inf
    basis = next((point for point in points if shots and point.shots >= shots), points[-1] if points else None)
    embeddings = curve.pilot.embeddings
    caveats = list(basis.caveats if basis else embeddings.caveats)
    kind = basis.kind if basis and basis.shots == shots else "forecast"
    status: Literal["reached", "out_of_reach", "too_few_rows"] = "reached"
    if shots is None:
        status = "out_of_reach" if sure and low is None and curve.extends else "too_few_rows"
    if shots is None and not curve.extends:
        text = f"A forecast needs at least {FEWEST_ROWS} {embeddings.units.noun}s of most classes."
        caveats.append(Caveat(Kind.TOO_FEW_ROWS, text + on_copies(embeddings)))
    if kind == "measured" and curve.most_shots < high < math.inf:
        text = f"The labels needed were measured, but the top of their range, {high:,}, is a forecast."
        caveats.append(Caveat(Kind.FORECAST_RANGE, text))
    if shots and any(point.shots > shots and point.band.high < target for point in points):
        caveats.append(Caveat(Kind.DIP, "With more shots this head's accuracy dips under the target again."))
    return LabelsNeeded(
        status=status,
        shots=shots,
        low=low,
        high=None if low is None else high,
        target=target,
        ways=curve.ways,
        head=curve.head,
        kind=kind,
        ceiling=points[-1] if shots is None and curve.extends else None,
        caveats=tuple(caveats),
    )


def _crossing(points: list[Forecast], value: Callable[[Forecast], float], target: float) -> int | None:
    """The first shots at which `value` reaches the target, between points on the scale where curves are straightest."""
    if not points:
        return None
    shots = np.arange(1, points[-1].shots + 1)
    curve = np.interp(-(shots**-0.5), [-(point.shots**-0.5) for point in points], [probit(value(p)) for p in points])
    reached = shots[curve >= float(ndtri(target))]
    return int(reached[0]) if len(reached) else None
