"""Micro-F1 and macro-F1, which are no means over rows, with their intervals."""

import numpy as np

from shotcast.core.results import Interval
from shotcast.data.task import Task
from shotcast.measuring.outcomes import Outcomes
from shotcast.measuring.rates import wilson

_RESAMPLES, _MOST_ROWS = 200, 20_000


def stand_ins(task: Task, outcomes: Outcomes) -> np.ndarray:
    """For each tag, how many rows where it is unknown each of the others stands for.

    Without that a late tag, which is the worst learnt, would hardly count. Its first row may be what brought it, and
    stands for no other.
    """
    known, having = task.asked(outcomes.actual).sum(axis=0), task.counts(outcomes.actual)
    return (len(outcomes) - known) / (known + 1) * (1 - 1 / having.clip(1))


def _cells(task: Task, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """[rows, tags] 2 TP, and 2 TP + FP + FN."""
    present, given = task.as_decisions(outcomes.actual), outcomes.predicted & task.asked(outcomes.actual)
    return 2.0 * (present & given), 1.0 * present + given


def micro_f1(
    task: Task, outcomes: Outcomes, weights: np.ndarray, blanks: int, discount: float
) -> tuple[float, Interval]:
    """F = sum(earned) / sum(stake), with variance sum((earned - F stake)^2) / sum(stake)^2 over groups.

    The interval is Wilson's at the number of rows that would give a share that variance. A row that was passed over
    is one more group, with the usual stake and nothing earned.
    """
    groups, tallies = np.unique(outcomes.groups, return_inverse=True)[1], [outcomes.earned, outcomes.stake]
    if (more := stand_ins(task, outcomes)).any():
        tallies = [own + cells @ more for own, cells in zip(tallies, _cells(task, outcomes), strict=True)]
    earned, stakes = (np.bincount(groups, weights * each) for each in tallies)
    earned, stakes = np.append(earned, np.zeros(blanks)), np.append(stakes, np.full(blanks, stakes.mean()))
    if not stakes.any():
        return 0.0, Interval(0.0, 1.0)
    figure, counted = float(earned.sum() / stakes.sum()), np.count_nonzero(stakes)
    variance = ((earned - figure * stakes) ** 2).sum() / stakes.sum() ** 2
    # Two made-up groups that are wholly right or wholly wrong keep a lucky few from looking exact.
    spread = (counted**2 * variance / (figure * (1 - figure)) + 2) / (counted + 2) if 0 < figure < 1 else 1.0
    return figure, wilson(figure, counted / spread / discount)


def macro_f1(task: Task, outcomes: Outcomes, weights: np.ndarray, discount: float) -> tuple[float, Interval]:
    """The mean F1 of the tags that some row has, with its spread over resampled groups."""
    if not (used := task.counts(outcomes.actual) > 0).any():
        return 0.0, Interval(0.0, 1.0)
    earned, stakes = (each[:, used] for each in _cells(task, outcomes))

    def figure(weights: np.ndarray) -> float:
        return float(np.mean(weights @ earned / (weights @ stakes)))

    rng, groups = np.random.default_rng(0), np.unique(outcomes.groups, return_inverse=True)[1]
    draws = range(_RESAMPLES if len(groups) <= _MOST_ROWS else _RESAMPLES // 5)
    spread = np.var([figure(weights * rng.exponential(size=groups.max() + 1)[groups]) for _ in draws])
    # Resampling cannot move a tag whose few rows all fared alike.
    counts = task.counts(outcomes.actual)[used]
    reach = 1.96 * np.sqrt(discount * spread + np.mean(0.25 / (counts + 1) ** 2) / len(counts))
    found = figure(weights)
    return found, Interval(max(found - float(reach), 0.0), min(found + float(reach), 1.0))


def best_constant(task: Task, outcomes: Outcomes, weights: np.ndarray) -> float:
    """The micro-F1 of giving every row the commonest tags, as many as serve best."""
    shares = np.sort(weights @ task.targets(outcomes.actual))[::-1] / weights.sum()
    return float((2 * np.cumsum(shares) / (shares.sum() + np.arange(1, len(shares) + 1))).max())
