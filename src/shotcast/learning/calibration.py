"""Scores to probabilities: the few numbers that make left-out scores most likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from shotcast.core.backend import one_thread

MOST_CELLS = 1 << 18
"""Scores enough to fix a few numbers."""


@dataclass(frozen=True)
class Calibration:
    """softmax(asinh(bend * z) / (bend * temperature)), where z is a row's scores less their mean.

    With no bend it is a plain temperature. Least squares needs one, since its scores are more like probabilities than
    like their logarithms. The order of a row's classes never changes.
    """

    temperature: float = 1.0
    bend: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        centred, possible = _centred(scores)
        bent = np.arcsinh(self.bend * centred) / self.bend if self.bend else centred
        return softmax(np.where(possible, bent / self.temperature, -1e300), axis=1)


def _centred(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    possible = np.isfinite(scores)
    scores = np.where(possible, scores, 0.0)
    return (
        scores - scores.sum(axis=-1, keepdims=True) / possible.sum(axis=-1, keepdims=True).clip(1)
    ) * possible, possible


def _targets(possible: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """One more row could be wrong (Platt), which keeps the factors finite where none is."""
    observations = weights.sum() ** 2 / (weights**2).sum()
    wanted = possible / possible.sum(axis=1, keepdims=True) / (observations + 1)
    wanted[np.arange(len(codes)), codes] += observations / (observations + 1)
    return wanted, observations


def _usable(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    possible = np.isfinite(scores)
    return possible[np.arange(len(codes)), codes] & (possible.sum(axis=1) > 1)


def calibrated(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, temperature: float) -> Calibration:
    """From the `temperature` with the least log loss. A few wrong labels sway that, so Brier's loss has most say."""
    usable = _usable(scores, codes)
    (centred, possible), weights = _centred(scores[usable]), weights[usable]
    wanted, observations = _targets(possible, codes[usable], weights)
    spread = np.average(centred.var(axis=1), weights=weights) ** 0.5 or 1.0
    centred, weights = (centred / spread).astype(np.float32), weights[:, None] / weights.sum()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        factor, bend = np.exp(point).tolist()
        logits = np.arcsinh(bend * centred) * (factor / bend)
        logs = log_softmax(np.where(possible, logits, -1e9).astype(float), axis=1)
        chances = np.exp(logs)
        misses = chances - wanted
        slopes = weights * (2 * chances * (misses - np.vecdot(misses, chances)[:, None]) + misses / 4)
        turn = factor * centred / np.sqrt(1 + (bend * centred) ** 2) - logits
        # Few rows cannot show a bend, so it has a price.
        value = (weights * (misses**2 - logs * wanted / 4)).sum() + bend / observations
        return float(value), np.array([(slopes * logits).sum(), (slopes * turn).sum() + bend / observations])

    start = np.log([spread / temperature, 0.2])
    bounds = [(start[0] - 2, start[0] + 4), (-5, 2)]
    factor, bend = np.exp(_lowest(loss, start, bounds, 1e-6))
    return Calibration(float(spread / factor), float(bend / spread))


def best_mixture(
    scores: Sequence[np.ndarray],
    codes: np.ndarray,
    weights: np.ndarray,
    *,
    offsets: Sequence[tuple[np.ndarray, float]] = (),
) -> np.ndarray | None:
    """The factors for each of `scores`, then of `offsets`, whose sum has the least log loss as logits.

    Scores are [rows, classes], with -inf for a class that cannot be chosen, and get a positive factor. An offset is a
    value for each class, with the factor that it gets for want of evidence. None if no row's class could be chosen.
    """
    if not (usable := _usable(scores[0], codes)).any():
        return None
    possible, codes, weights = np.isfinite(scores[0][usable]), codes[usable], weights[usable]
    base = np.where(possible, 0.0, -1e9)
    parts = np.array([_centred(np.where(possible, part[usable], -np.inf))[0] for part in scores], float)
    spreads = np.sqrt((parts**2).sum(axis=(1, 2)) / possible.sum())
    spreads[spreads == 0] = 1
    parts /= spreads[:, None, None]
    shifts = np.array([values for values, _ in offsets]).reshape(len(offsets), possible.shape[1])
    usual = np.array([factor for _, factor in offsets])

    wanted, observations = _targets(possible, codes, weights)
    weights = (weights / weights.sum())[:, None]

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        scales, moves = factors[: len(parts)], factors[len(parts) :]
        logs = log_softmax(np.tensordot(scales, parts, 1) + moves @ shifts + base, axis=1)
        misses, pull = (np.exp(logs) - wanted) * weights, 0.25 * (moves - usual) / observations
        slopes = np.append(np.tensordot(parts, misses, 2), shifts @ misses.sum(axis=0) + pull)
        return float(pull @ (moves - usual) / 2 - (logs * wanted * weights).sum()), slopes

    start = np.append(np.full(len(parts), 2 / len(parts)), usual)
    bounds = [(1e-3, 1e4)] * len(parts) + [(None, None)] * len(usual)
    return _lowest(loss, start, bounds, 1e-10) / np.append(spreads, np.ones(len(usual)))


def _lowest(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: Sequence[tuple[float | None, float | None]],
    tolerance: float,
) -> np.ndarray:
    with one_thread():
        return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": tolerance}).x
