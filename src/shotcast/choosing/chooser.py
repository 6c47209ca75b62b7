"""The rows whose labels teach most: those that cover the pool's doubtful part, and a few far from every label."""

from collections.abc import Callable, Sequence

import numpy as np

from shotcast.choosing.herding import coverage, herd
from shotcast.core.backend import in_parallel, row_slices, to_host
from shotcast.core.results import Label
from shotcast.data.split import Split
from shotcast.learning.learner import Learner
from shotcast.learning.sample import Sample
from shotcast.learning.sphere import on_sphere, sphere_origin

_HERDED, _SCORED, _SCREENED = 6000, 30_000, 300_000
"""The most rows that are compared in pairs, that the classifier scores, and that are searched for rare classes."""
_DOUBTFUL, _DOUBTFUL_OF_ONE = 0.3, 0.1
"""Once there is a classifier, the rows that count are this share of the pool: those that it is least sure of."""
_RARE, _REMOTE = 0.15, 0.05
"""This share of the picks goes to that share of the pool: the rows furthest from any label, where rare classes are."""


def choose(
    learner: Learner,
    split: Split,
    rows: np.ndarray,
    covered: np.ndarray,
    count: int,
    rng: np.random.Generator,
    aimed_at: Sequence[Label] = (),
) -> np.ndarray:
    """`count` of the `rows`, from a split `for_the_chooser`. The `covered` rows need no stand-in.

    With classes `aimed_at`, only doubt about those counts.
    """
    if len(rows) <= count or not count:
        return rows[:count]
    features = split.data.features
    rows, most = rng.permutation(rows), max(min(_HERDED, (1 << 25) // features.dimensions), 2 * count)
    origin = sphere_origin(Sample.of(features, rows[:most]))

    def directions(some: np.ndarray) -> np.ndarray:
        placed = np.empty((len(some), len(origin)), np.float32)
        for part in row_slices(*placed.shape, 1 << 17):
            placed[part] = on_sphere(to_host(features.take(some[part])), origin)
        return placed

    known = directions(np.append(covered, rng.permutation(split.fitted)[:20_000]))

    def picks(among: np.ndarray, number: int) -> np.ndarray:
        placed = directions(among)
        return among[herd(placed, coverage(placed, known), number)]

    first = picks(_doubtful(learner, split, rows, 2 * count, aimed_at)[:most], count - int(_RARE * count))
    known, rest = np.concatenate([known, directions(first)]), rows[~np.isin(rows, first)][:_SCREENED]
    return np.append(first, picks(_remote(rest, directions, known, 3 * count)[:most], count - len(first)))


def _doubtful(learner: Learner, split: Split, rows: np.ndarray, least: int, aimed_at: Sequence[Label]) -> np.ndarray:
    """The rows that the classifier doubts most, in random order. All of them, until there are two labels a class."""
    task, labels, _ = split.data.task.narrowed(split.data.labels[split.fitted])
    if len(np.unique(labels)) < 2 or task.counts(labels).sum() < 2 * len(task):
        return rows
    sample, rows = learner.sample(split), rows[: max(_SCORED, least)]
    scorer = learner.finished(sample, learner.fit_head(sample)).scorer
    codes = [code for code, name in enumerate(task.classes) if name in aimed_at and task.counts(labels)[code]]

    def doubt_of(scores: np.ndarray) -> np.ndarray:
        return -np.abs(scorer.calibration(scores)[:, codes] - 0.5).min(axis=1) if codes else task.doubt(scores)

    doubt = np.concatenate([doubt_of(scores) for _, scores in scorer.blocks(split.data.features, rows)])
    share = min(_DOUBTFUL_OF_ONE * len(codes), _DOUBTFUL) if codes else _DOUBTFUL
    return rows[np.sort(np.argsort(-doubt)[: max(int(share * len(rows)), least)])]


def _remote(
    rows: np.ndarray, directions: Callable[[np.ndarray], np.ndarray], known: np.ndarray, least: int
) -> np.ndarray:
    """The rows that are least like any known one, the furthest first."""
    rows = rows[: max(int(2e11) // known.size, _HERDED, least)]
    parts = row_slices(len(rows), known.shape[1])
    covered = np.concatenate(list(in_parallel(lambda part: coverage(directions(rows[part]), known), parts, known)))
    return rows[np.argsort(covered)[: max(int(_REMOTE * len(rows)), least)]]
