"""Few-shot accuracy, measured on episodes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import count, listing, whole_number
from shotcast.core.limits import check_limit
from shotcast.core.results import Interval, Label, Progress, Result
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.learning.heads import Head
from shotcast.learning.learner import as_learner
from shotcast.learning.transforms import Transform
from shotcast.research.episodes import intervals
from shotcast.research.episodes.design import Design, Ways, plan
from shotcast.research.episodes.scoring import score
from shotcast.research.episodes.tally import Tally, tally

BUDGET = 6e10
"""The multiplications that `episodes=None` aims to spend: about a second on a laptop.

The factors in `episode_cost` and in each head's `cost` turn gathering, sorting and factorising into the number of
float32 multiplications that take as long in NumPy on a CPU. They are rough, and only choose how many episodes to run:
changing one changes seeded results, but biases none.
"""
OVER = ("these_classes", "new_classes")
FEWEST_EPISODES = 8
_MOST_EPISODES = 10_000
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Confusion:
    actual: Label
    predicted: Label
    rate: float
    """The share of `actual`'s queries labelled `predicted`, in the episodes that hold both."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """Measured accuracy, with every class weighing the same."""

    accuracy: float
    these_classes: Interval | None
    """Covers the accuracy on fresh examples of these classes."""
    new_classes: Interval | None
    """Covers the accuracy on other classes from the same pool."""
    episodes_only: Interval | None
    """Covers only the draw of episodes from these very rows. Papers quote it; it is too narrow to plan by."""
    spread: Interval
    """The middle 95% of single episodes: what one draw of classes and labels can give."""
    ways: int
    shots: int
    head: Head
    episodes: int
    queries: int = field(repr=False)
    seed: int = field(repr=False)
    centered: bool = field(repr=False)
    normalized: bool = field(repr=False)
    class_accuracy: dict[Label, float] = field(repr=False)
    confusions: tuple[Confusion, ...] = field(repr=False)
    """The twenty most frequent, worst first."""
    caveats: tuple[str, ...]
    _transform: Transform | None = field(repr=False, compare=False, default=None)


def evaluate(
    embeddings: Embeddings,
    *,
    ways: Ways = 5,
    shots: int = 5,
    head: str | Head = "ncc",
    queries: int = 100,
    episodes: int | None = None,
    seed: int = 0,
    center: Any = None,
    normalize: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """The accuracy of `head` on tasks of `ways` classes with `shots` labelled rows each.

    `queries` is the most rows of a class that an episode labels. `episodes=None` runs up to 10,000, fewer where they
    are costly. One seed gives one sequence of episodes, whatever the head, the encoder or the device. `center` is
    a vector to subtract from every row, and `normalize` then scales each row to length one.
    """
    embeddings = random_rows(embeddings)
    learner = as_learner(head, embeddings.dimensions, center=center, normalize=normalize)
    design = plan(embeddings, ways=ways, shots=shots, queries=queries, seed=seed)
    design = sized(design, episodes, learner.head, embeddings.dimensions)
    sums = tally(design, score(embeddings, design, learner, confusions=True, progress=progress))

    names = [embeddings.classes[code] for code in design.classes]
    rates = intervals.class_accuracy(sums)[design.classes]
    these, these_caveats = interval_over(sums, "these_classes", embeddings)
    new, new_caveats = interval_over(sums, "new_classes", embeddings)
    return Evaluation(
        accuracy=sums.mean,
        these_classes=these,
        new_classes=new,
        episodes_only=intervals.episodes_only(sums) if design.episodes > 1 else None,
        spread=Interval(*np.quantile(sums.accuracy, [0.025, 0.975]).clip(0, 1).tolist()),
        ways=design.ways,
        shots=design.shots,
        head=learner.head,
        episodes=design.episodes,
        queries=design.queries,
        seed=design.seed,
        centered=learner.transform.center is not None,
        normalized=learner.transform.normalize,
        _transform=learner.transform,
        class_accuracy={name: float(rate) for name, rate in zip(names, rates, strict=True) if not np.isnan(rate)},
        confusions=_worst_confusions(sums, names),
        caveats=gathered(*embeddings.caveats, *design.caveats, *these_caveats, *new_caveats),
    )


def sized(design: Design, episodes: int | None, head: Head, dimensions: int, budget: float = BUDGET) -> Design:
    """The design with exactly `episodes` episodes, or with as many as `budget` pays for."""
    if episodes is None:
        affordable = int(budget / episode_cost(design, head, dimensions))
        rounds = 4 if design.per_round < 32 else 2
        episodes = max(min(affordable, _MOST_EPISODES), FEWEST_EPISODES, rounds * design.per_round)
    check_limit("episodes", whole_number("episodes", episodes))
    return replace(design, episodes=int(episodes))


def episode_cost(design: Design, head: Head, dimensions: int) -> float:
    """Roughly how many multiplications one episode takes, counting slow operations several times."""
    scoring = design.ways * design.window * (design.ways * (dimensions + 60) + 200)
    same_rivals = design.ways == len(design.classes) and not design.independent
    gathering = 0 if same_rivals else 30 * design.ways**2 * dimensions
    ordering = 600 * design.ways * (design.units.mean() + 5 * design.window) if design.crossed else 0
    return head.rule.cost(design.ways, design.ways * design.shots, dimensions) + scoring + gathering + float(ordering)


def interval_over(sums: Tally, over: str, embeddings: Embeddings) -> tuple[Interval | None, list[Caveat]]:
    """The interval over "these_classes" or "new_classes", or None, with what a reader should know of it."""
    reason = _why_no_interval(sums, over, embeddings)
    if reason:
        return None, [Caveat(Kind.NO_INTERVAL, reason)]
    if over == "these_classes":
        return intervals.these_classes(sums), []
    classes, caveats = len(sums.design.classes), []
    if classes < _FEW_CLASSES:
        text = f"The interval for new classes rests on only {classes} classes, so take it as rough."
        caveats.append(Caveat(Kind.FEW_CLASSES, text))
    return intervals.new_classes(sums), caveats


def _why_no_interval(sums: Tally, over: str, embeddings: Embeddings) -> str | None:
    design = sums.design
    small = [embeddings.classes[code] for code in design.classes[design.units < design.shots + 2]]
    if over == "new_classes":
        needed = max(design.ways + 3, 8)
        if len(design.classes) < needed:
            return (
                f"There is no interval for new classes: at {design.ways:,} ways it takes at least {needed:,} classes, "
                f"and {len(design.classes):,} took part."
            )
        if embeddings.seen_classes:
            return (
                f"There is no interval for new classes: the encoder was trained on {listing(embeddings.seen_classes)}."
            )
    elif small:
        return (
            f"There is no interval for these classes at {count(design.shots, 'shot')}: it takes "
            f"{design.shots + 2:,} {design.source.noun}s of each class. One short: {listing(map(repr, small))}."
        )
    if design.episodes < max(FEWEST_EPISODES, 2 * design.per_round) or (
        over == "new_classes" and np.bincount(sums.members.ravel()).max() == design.episodes
    ):
        return f"There are too few episodes ({design.episodes:,}) for an interval that covers fresh data. Run more."
    return None


def _worst_confusions(sums: Tally, names: list[Label], most: int = 20) -> tuple[Confusion, ...]:
    # Picking by the total, not by the rate, keeps out pairs that met once and were unlucky.
    worst = sums.confusions[np.argsort(-sums.confusions[:, 2], kind="stable")[:most]]
    present = {code: (sums.members == code).any(axis=1) for code in np.unique(worst[:, :2])}
    found = [
        Confusion(names[int(a)], names[int(b)], min(float(share / np.count_nonzero(present[a] & present[b])), 1.0))
        for a, b, share in worst
    ]
    return tuple(sorted(found, key=lambda confusion: -confusion.rate))
