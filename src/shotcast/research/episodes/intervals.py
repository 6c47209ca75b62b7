"""Three answers to "how sure is this accuracy?", each about a different thing being drawn again.

The variances serve for a tally of accuracies, and for the difference between two tallies on the same episodes.
"""

import numpy as np
from scipy.special import expit, logit, stdtrit

from shotcast.core.results import Interval
from shotcast.research.episodes.design import Design
from shotcast.research.episodes.tally import Tally


def quantile(freedom: float, level: float = 0.95) -> float:
    """Student's two-sided t."""
    return float(stdtrit(freedom, (1 + level) / 2))


def episode_variance(tally: Tally) -> float:
    """The variance from drawing episodes on these very rows: the usual s^2 / episodes, plus the cost of sharing.

    Shared windows weigh a large class's rows unevenly. Rows fall into windows at random, so that adds, for each
    class, the variance of its rows' hit rates times the sum of (weight - mean weight)^2.
    """
    design, episodes = tally.design, len(tally.accuracy)
    weights, hits = tally.query_weights.sum(axis=0), tally.query_hits.sum(axis=0)
    uneven = _class_sums(design, _residuals(design, weights / episodes, np.ones_like(weights)) ** 2)
    scatter = _class_sums(design, _share(_residuals(design, hits, weights) ** 2, weights))
    sharing = uneven * _share(scatter, _class_sums(design, weights))
    variance = tally.accuracy.var(ddof=1) / episodes + sharing[design.source.counts > design.window].sum()
    if design.source.bounds is not None and tally.halves.any():
        # A block also shares the one row that stands for each group. That luck is what sets the two halves apart.
        halves = _residuals(design, tally.query_hits, tally.query_weights) / np.bincount(tally.halves)[:, None]
        variance += ((halves[0] - halves[1]) ** 2).sum() / 4
    return float(variance)


def class_accuracy(tally: Tally) -> np.ndarray:
    """The average of each class's rows' hit rates; NaN for a class that had no query.

    Rows count equally however often they were queried, which is steadier than the episodes' mean when those are few.
    """
    weights, hits = tally.query_weights.sum(axis=0), tally.query_hits.sum(axis=0)
    queried = _class_sums(tally.design, 1.0 * (weights > 0))
    return np.where(queried > 0, _share(_class_sums(tally.design, _share(hits, weights)), queried).clip(0, 1), np.nan)


def row_variance(tally: Tally) -> float:
    """The variance from drawing each class's rows afresh, by a jackknife that refits nothing.

    A row's influence is its centred hits as a query plus the centred accuracy of the episodes that it supports.
    Multiplying the two independent halves' influences, rather than squaring one, cancels their Monte Carlo noise.
    """
    as_query, overall = _influences(tally)
    floor = max(float(as_query[0] @ as_query[1]), 0.0)
    jackknife = float(overall[0] @ overall[1])
    noise = float(np.linalg.norm(overall[0] ** 2 - overall[1] ** 2)) / 2  # its standard error
    usual = (1.2 + 3 / tally.design.shots) * floor  # a little above the ratio seen on real and simulated data
    if tally.design.crossed:  # a group that supports several classes at once is beyond this jackknife
        return 1.5 * usual
    if noise + floor == 0 or tally.design.units.min() < tally.design.shots + 2:
        return usual
    # With few episodes, or nearly every row in the support, the jackknife is mostly noise: lean on the usual ratio.
    trust = floor**2 / (floor**2 + noise**2)
    return max(trust * jackknife + (1 - trust) * usual, jackknife - 3 * noise, floor)


def _influences(tally: Tally) -> np.ndarray:
    """[as a query or overall, half, row or group]"""
    design, counts = tally.design, tally.design.source.counts
    episodes = np.bincount(tally.halves, minlength=2)[:, None]
    as_query = _residuals(design, tally.query_hits, tally.query_weights) / episodes
    as_support = _residuals(design, tally.supported_accuracy, tally.supported) / episodes
    # Leaving a row out takes with it the episodes that it supports: m (m - 1) / (m - n - 1)^2 makes up for that.
    inflation = np.sqrt(counts * (counts - 1)) / np.maximum(counts - design.shots - 1, 1)
    influences = np.stack([as_query, (as_query + as_support) * np.repeat(inflation, counts)])
    if design.source.groups is None:
        return influences
    return np.array([[np.bincount(design.source.groups, half) for half in part] for part in influences])


def row_freedom(design: Design) -> int:
    """The degrees of freedom of `row_variance`."""
    within_classes = int((design.units - 1).sum())
    groups = design.source.groups
    return within_classes if groups is None else min(within_classes, int(groups.max()))


def without_each_class(tally: Tally) -> np.ndarray:
    """The accuracy of the episodes that lack each class in turn."""
    classes, members = len(tally.design.classes), tally.members.ravel()
    others = len(tally.accuracy) - np.bincount(members, minlength=classes)
    return (tally.accuracy.sum() - np.bincount(members, np.repeat(tally.accuracy, tally.design.ways), classes)) / others


def episodes_only(tally: Tally) -> Interval:
    reach = quantile(len(tally.accuracy) - 1) * np.sqrt(episode_variance(tally))
    return Interval(max(float(tally.mean - reach), 0.0), min(float(tally.mean + reach), 1.0))


def these_classes_reach(tally: Tally, level: float = 0.95) -> float:
    rows = quantile(row_freedom(tally.design), level) * row_variance(tally) ** 0.5
    return float(np.hypot(rows, quantile(len(tally.accuracy) - 1, level) * episode_variance(tally) ** 0.5))


def these_classes(tally: Tally) -> Interval:
    return around(tally.mean, these_classes_reach(tally), unseen=_unseen(tally))


def new_classes_reach(tally: Tally, replicates: np.ndarray, level: float = 0.95) -> float:
    """From the jackknife's `replicates`, one for each class left out."""
    reach = quantile(len(replicates) - 1, level) * np.sqrt((len(replicates) - 1) * replicates.var())
    # Every class shares the luck of groups that span classes, which leaving a class out does not show.
    return float(np.hypot(reach, these_classes_reach(tally, level) if tally.design.crossed else 0))


def new_classes(tally: Tally) -> Interval:
    """A leave-one-class-out jackknife on the logit scale. 20 classes miss a 5% kind of class a third of the time."""
    design, classes, edge = tally.design, len(tally.design.classes), 0.5 / observations(tally)
    logits = logit(np.clip(without_each_class(tally), edge, 1 - edge))
    reach = new_classes_reach(tally, logits * _slope(tally.mean, edge))
    # The rule of three on pairs: one pair in classes (classes - 1) / 6 could be inseparable and not have shown up.
    unseen = 3 * (design.ways - 1) / (classes * (classes - 1))
    return around(tally.mean, reach, unseen=max(unseen, _unseen(tally)))


def observations(tally: Tally) -> int:
    """The rows that were queried, with a class's rows from one group counted once."""
    return int(tally.query_weights.any(axis=0).sum())


def _unseen(tally: Tally) -> float:
    """The rule of three on rows; and on groups, where one that spans classes could spoil all of them."""
    groups = tally.design.source.groups
    by_groups = 0 if groups is None else tally.mean - 0.05 ** (1 / (groups.max() + 1))
    return float(max(3 / observations(tally), by_groups))


def around(accuracy: float, reach: float, *, unseen: float) -> Interval:
    """accuracy +- reach, bent on the logit scale to fit between 0 and 1.

    Errors too rare to have been seen leave no trace in a variance, so `low` is at least `unseen` under the accuracy.
    """
    edge = min(unseen / 6, 0.25)
    centre, stretch = logit(np.clip(accuracy, edge, 1 - edge)), reach / _slope(accuracy, edge)
    low = min(expit(centre - stretch), accuracy - unseen)
    high = max(expit(centre + stretch), accuracy, min(unseen, 1))
    return Interval(max(float(low), 0.0), float(high))


def _slope(accuracy: float, edge: float) -> float:
    accuracy = min(max(accuracy, edge), 1 - edge)
    return accuracy * (1 - accuracy)


def _class_sums(design: Design, values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, design.source.starts, axis=-1)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)


def _residuals(design: Design, totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each unit's total, less what its weight would earn at its class's rate."""
    rates = _share(_class_sums(design, totals), _class_sums(design, weights))
    return totals - weights * np.repeat(rates, design.source.counts, axis=-1)
