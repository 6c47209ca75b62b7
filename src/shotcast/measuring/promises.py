"""What test rows prove about one classifier. docs/theory.md gives each promise its assumption and its source.

Only the test rows' outcomes reach this file, after the classifier is fixed, so nothing here can tune it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from shotcast.core.results import Result
from shotcast.measuring.outcomes import Outcomes
from shotcast.measuring.rates import binomial_limit, kl_limit

THRESHOLDS = np.append(1 / (1 + np.exp(-np.arange(7.0, -3.0, -0.125))), 0.0)
"""The probabilities at which accepting is tried, strictest first. They are fixed before any row is seen."""
MOST_WRONG_TAGS = 8
_BETS = np.array([0.1, 0.25, 0.5, 0.75, 0.95])


@dataclass(frozen=True, kw_only=True)
class Guarantee(Result):
    """With probability at least 1 - `delta` over the draw of the test rows, the error is at most `error_bound`.

    With several labels a row, the error is one less micro-F1.
    """

    error_bound: float
    observed_error: float
    delta: float
    spent: float
    """The part of `delta` that this look takes, in a loop of rounds."""
    weighing: str
    """How rows count, in words, unless they all count alike."""
    rows: int
    effective_rows: float
    """How many independent, equally weighted rows the test rows are worth."""
    method: str
    conditions: tuple[str, ...]
    figure: str = "accuracy"
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Acceptance(Result):
    """With probability at least 1 - `delta`, at least `precision` of the accepted traffic gets the right label."""

    precision: float
    threshold: float | None
    """The least probability that is accepted. None accepts nothing."""
    share: float
    """Of the test rows, the share that is accepted: a measured figure."""
    delta: float
    rows_needed: int | None
    """Where nothing is accepted, about how many test rows it would take. None if more would not help."""
    weighing: str = ""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Trial:
    """The test rows, as they stand for traffic."""

    outcomes: Outcomes
    weights: np.ndarray
    unseen: float
    """The share of traffic in classes that have no test row. It counts as wrong."""
    blanks: int
    """Test rows that were passed over. They count as wrong too."""
    exact: bool
    """Whether each row is a group of its own, and all weigh the same."""
    share: float = 1.0
    """Of delta, for this look."""
    weighing: str = ""

    def limit(self, losses: np.ndarray, delta: float, among: np.ndarray | slice = slice(None)) -> tuple[float, float]:
        """An upper limit on the mean of losses between 0 and 1, and the number of rows that it counts.

        A group is one observation. For equal weights and losses of 0 or 1 this is Clopper and Pearson's limit.
        Otherwise it is Chernoff's, which holds at 1 / (the largest weight) observations, by Jensen's inequality.
        """
        _, groups = np.unique(self.outcomes.groups[among], return_inverse=True)
        weights = np.bincount(groups, self.weights[among])
        losses = np.bincount(groups, (self.weights * losses)[among]) / np.where(weights > 0, weights, 1)
        weights = np.append(weights, np.full(self.blanks, self.weights.sum() / len(np.unique(self.outcomes.groups))))
        losses = np.append(losses, np.ones(self.blanks))
        if not weights.any():
            return 1.0, 0.0
        mean, rows = min(float(weights @ losses / weights.sum()), 1.0), float(weights.sum() / weights.max())
        bound = binomial_limit(round(mean * rows), round(rows), delta) if self.exact else kl_limit(mean, rows, delta)
        return self.unseen + (1 - self.unseen) * bound, rows


def guarantee(trial: Trial, delta: float, conditions: tuple[str, ...], caveats: tuple[str, ...]) -> Guarantee:
    wrong = ~trial.outcomes.hits
    bound, rows = trial.limit(wrong, delta * trial.share)
    return Guarantee(
        error_bound=bound,
        observed_error=float(trial.weights @ wrong),
        delta=delta,
        spent=delta * trial.share,
        weighing=trial.weighing,
        rows=len(trial.outcomes),
        effective_rows=rows,
        method="Clopper-Pearson" if trial.exact else "Chernoff (KL)",
        conditions=conditions,
        caveats=caveats,
    )


def f1_guarantee(
    trial: Trial, tags: int, delta: float, conditions: tuple[str, ...], caveats: tuple[str, ...]
) -> Guarantee:
    """Micro-F1 is above f exactly when the mean of X = 2 TP - f (2 TP + FP + FN) is above 0.

    If it is not, the product of 1 + bet * X over the groups has a mean of at most 1, and so passes 1 / delta with
    probability at most delta (Markov). That needs X >= -1 / bet, so a row counts for at most `most` wrong tags.
    Where test rows have more, the bound is also taken with all of theirs, and the lower one stands.
    """
    outcomes, most = trial.outcomes, min(tags, MOST_WRONG_TAGS)
    groups, missed = np.unique(outcomes.groups, return_inverse=True)[1], outcomes.stake - outcomes.earned

    def least(most: float) -> float:
        shares = most / np.maximum(missed, most) / np.bincount(groups)[groups]
        earned = np.append(np.bincount(groups, shares * outcomes.earned), np.zeros(trial.blanks))
        stakes = earned + np.append(np.bincount(groups, shares * missed), np.full(trial.blanks, most))

        def surplus(figure: float) -> float:
            logs = np.log1p(np.outer(_BETS / most, earned - figure * stakes)).sum(axis=1)
            return scipy.special.logsumexp(logs) - math.log(len(_BETS) / (delta * trial.share))

        return max(scipy.optimize.brentq(surplus, 0, 1, xtol=1e-9) - 1e-9, 0.0) if surplus(0) > 0 else 0.0

    if most < tags:
        conditions += (f"Rows with more than {most} wrong tags are not much commoner than among the test rows.",)
    stake = trial.weights @ outcomes.stake
    return replace(
        guarantee(trial, delta, conditions, caveats),
        error_bound=1 - min(map(least, {most, max(most, float(missed.max()))})),
        observed_error=float(trial.weights @ missed / stake) if stake else 1.0,
        method="Betting",
        figure="micro-F1",
    )


def acceptance(
    trial: Trial, ordinary: np.ndarray, precision: float, delta: float, starts: np.ndarray, *, iid: bool
) -> Acceptance:
    """The loosest threshold that passes, of those tested in order (Learn then Test, with Wiens's fallback).

    `starts` gives each threshold its part of delta, and was fixed without the test rows. One that passes hands all it
    has to the next, and one that fails loses it. Rows that are not `ordinary` are never accepted.

    Precision is at least 1 - a where the mean of  a + accepted * (wrong - a)  is at most a. Where the groups are
    `iid`, those with no accepted row say nothing of that, and the test is sharper without them.
    """
    outcomes, allowed, starts = trial.outcomes, 1 - precision, starts * trial.share
    wrong, held, threshold, share = ~outcomes.hits, 0.0, None, 0.0
    for candidate, part in zip(THRESHOLDS, starts, strict=True):
        held += part * delta
        if not held:
            continue
        accepted = ordinary & (outcomes.confidence >= candidate)
        losses = np.where(accepted, wrong, allowed)
        if iid:
            bound, _ = trial.limit(losses, held, np.isin(outcomes.groups, outcomes.groups[accepted]))
        else:
            bound, _ = replace(trial, exact=False).limit(losses, held)
        if bound <= allowed and accepted.any():
            threshold, share = float(candidate), float(trial.weights @ accepted)
        else:
            held = 0.0
    needed = None
    if threshold is None:
        needed = rows_for_precision(outcomes.take(ordinary), trial.weights[ordinary], precision, delta * starts.max())
        worth = trial.limit(wrong, delta)[1]
        needed = needed and max(math.ceil(needed * len(outcomes) / worth), math.ceil(1.2 * len(outcomes)))
    return Acceptance(
        precision=precision, threshold=threshold, share=share, delta=delta, rows_needed=needed, weighing=trial.weighing
    )


def _accepted(outcomes: Outcomes, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each threshold, the weight of the accepted rows, and of the wrong ones among them."""
    accepted = outcomes.confidence >= THRESHOLDS[:, None]
    return accepted @ weights, accepted @ (weights * ~outcomes.hits)


def starts_from(left_out: Outcomes, weights: np.ndarray, precision: float) -> np.ndarray:
    """Where to start testing. Not at the strictest threshold, whose few rows could not pass even if all were right.

    Random left-out rows show where a pass is likeliest. Without enough of those, several starts share delta.
    """
    starts = np.zeros(len(THRESHOLDS))
    if len(left_out) < 100:
        starts[np.searchsorted(-THRESHOLDS, [-0.95, -0.8, -0.6, -0.3])] = 0.25
        return starts
    accepted, wrong = _accepted(left_out, weights * len(left_out))
    room = (1 - precision - (wrong + 1) / (accepted + 2)) * np.sqrt(accepted)
    room[accepted == 0] = -np.inf
    starts[np.flatnonzero(room >= room.max() - 1e-9)[0]] = 1.0
    return starts


def rows_for_precision(outcomes: Outcomes, weights: np.ndarray, precision: float, delta: float) -> int | None:
    """The fewest test rows that would prove a precision at some threshold, if they fared as these rows did."""
    accepted, wrong = _accepted(outcomes, weights)
    wrong, accepted = wrong[accepted >= 0.05], accepted[accepted >= 0.05]
    for rows in np.unique(np.geomspace(5, 1e5, 400).astype(int)).tolist():
        limits = scipy.special.betaincinv(rows * wrong + 1, np.maximum(rows * (accepted - wrong), 1e-9), 1 - delta)
        if (limits <= 1 - precision).any():
            return rows
    return None
