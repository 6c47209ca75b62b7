"""Scores to probabilities: the few numbers that make left-out scores most likely."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from shotcast.core.backend import blas_threads
from shotcast.data.task import Task

MOST_CELLS = 1 << 18
"""Scores enough to fix a few numbers."""
_IMPOSSIBLE = -1e9


@dataclass(frozen=True)
class Calibration:
    """The logits asinh(bend * z) / (bend * temperature), where z is a row's scores less their mean.

    With no bend it is a plain temperature. Least squares needs one, since its scores are more like probabilities than
    like their logarithms. The order of a row's classes never changes.
    """

    temperature: float = 1.0
    bend: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        centred = _centred(scores)
        logits = (np.arcsinh(self.bend * centred) / self.bend if self.bend else centred) / self.temperature
        logits[~np.isfinite(scores)] = -1e300
        return Task.probabilities(logits)


@dataclass(frozen=True)
class TagCalibration:
    """Each tag on its own, with the logit score / temperature + shift (Platt)."""

    temperature: float = 1.0
    shift: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (1 + np.tanh((scores / self.temperature + self.shift) / 2)) / 2

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> "TagCalibration":
        """From cells of left-out scores. One more of each kind could be wrong, which keeps the slope finite."""
        wanted = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            logits = point[0] * scores + point[1]
            misses = weights * (scipy.special.expit(logits) - wanted)
            return weights @ (np.logaddexp(0, logits) - wanted * logits), np.array([misses @ scores, misses.sum()])

        with blas_threads(1):
            slope, shift = scipy.optimize.minimize(loss, [10.0, 0.0], jac=True, bounds=[(0.1, 30), (-20, 20)]).x
        return cls(float(1 / slope), float(shift))


def just_under(chances: Any) -> Any:
    """For a threshold at a row's probability. Rows that tie with it must pass in any batch, whatever the rounding."""
    return scipy.special.expit(scipy.special.logit(np.minimum(chances, 1 - 1e-12)) - 1e-3)


def _centred(scores: np.ndarray) -> np.ndarray:
    possible = np.isfinite(scores)
    if possible.all():
        return scores - scores.mean(axis=1, keepdims=True)
    scores = np.where(possible, scores, 0.0)
    means = scores.sum(axis=1, keepdims=True) / possible.sum(axis=1, keepdims=True).clip(1)
    return np.where(possible, scores - means, 0.0)


@dataclass(frozen=True, eq=False)
class Scored:
    """Left-out rows whose own class, and some other, could have been given."""

    scores: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    usable: np.ndarray
    """Which of the rows that were given these are."""

    @classmethod
    def of(cls, task: Task, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Scored":
        usable = np.isfinite(task.of_label(scores, labels)) & (np.isfinite(scores).sum(axis=1) > 1)
        return cls(scores[usable], task.targets(labels[usable]), weights[usable], usable)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def observations(self) -> float:
        return self.weights.sum() ** 2 / (self.weights**2).sum()

    @cached_property
    def wanted(self) -> np.ndarray:
        """One more row could be wrong (Platt), which keeps the factors finite where none is."""
        possible = np.isfinite(self.scores)
        guess = possible / possible.sum(axis=1, keepdims=True)
        return (guess + self.observations * self.targets) / (self.observations + 1)

    def factors(self, offsets: Sequence[tuple[np.ndarray, float]] = ()) -> np.ndarray:
        """The factors for the scores, then for each offset, whose sum has the least log loss as logits.

        That of the scores is positive. An offset is a value for each class, or for each row and class, with the factor
        that it gets for want of evidence. The loss is convex, and Newton's steps find its least.
        """
        centred, base = _centred(self.scores), np.where(np.isfinite(self.scores), 0.0, _IMPOSSIBLE)
        spread = np.sqrt((centred**2).sum() / np.isfinite(self.scores).sum()) or 1.0
        shifts = (values[self.usable] if values.ndim == 2 else values for values, _ in offsets)
        parts = np.stack(np.broadcast_arrays(centred / spread, *shifts))
        usual = np.array([2.0, *(factor for _, factor in offsets)])
        pulls = np.array([0.0, *(0.25 / self.observations for _ in offsets)])
        weights = self.weights / self.weights.sum()
        aims = np.vecdot(parts, self.wanted) @ weights

        def at(factors: np.ndarray) -> tuple[float, np.ndarray]:
            logs = Task.log_probabilities(np.einsum("k,krc->rc", factors, parts) + base)
            return float(pulls @ (factors - usual) ** 2 / 2 - np.vecdot(logs, self.wanted) @ weights), logs

        factors, (loss, logs) = usual, at(usual)
        for _ in range(50):
            weighed = parts * np.exp(logs)
            means = weighed.sum(axis=2)
            slopes = means @ weights - aims + pulls * (factors - usual)
            curvature = (np.vecdot(weighed[:, None], parts) - means[:, None] * means) @ weights + np.diag(pulls + 1e-12)
            step = -np.linalg.solve(curvature, slopes)
            if factors[0] + step[0] < 1e-3:  # the scores say nothing, and the offsets do what they can alone
                step[0] = 1e-3 - factors[0]
                step[1:] = -np.linalg.solve(curvature[1:, 1:], slopes[1:] + curvature[1:, 0] * step[0])
            if -slopes @ step < 1e-9:
                break
            step *= min(1.0, 4 * max(factors[0], 1.0) / np.abs(step).max())
            for _ in range(20):
                if (tried := at(factors + step))[0] < loss:
                    break
                step /= 2
            else:
                break
            factors, (loss, logs) = factors + step, tried
        return factors / np.append(spread, np.ones(len(offsets)))

    def calibration(self, temperature: float) -> Calibration:
        """From the `temperature` with the least log loss. A few wrong labels sway that, so Brier's has most say."""
        centred, possible, wanted = _centred(self.scores), np.isfinite(self.scores), self.wanted
        spread = np.average(centred.var(axis=1), weights=self.weights) ** 0.5 or 1.0
        centred, weights = (centred / spread).astype(np.float32), self.weights[:, None] / self.weights.sum()

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            factor, bend = np.exp(point).tolist()
            logits = np.arcsinh(bend * centred) * (factor / bend)
            logs = Task.log_probabilities(np.where(possible, logits, _IMPOSSIBLE).astype(float))
            chances = np.exp(logs)
            misses = chances - wanted
            slopes = weights * (2 * chances * (misses - np.vecdot(misses, chances)[:, None]) + misses / 4)
            turn = factor * centred / np.sqrt(1 + (bend * centred) ** 2) - logits
            price = bend / self.observations  # few rows cannot show a bend
            value = (weights * (misses**2 - logs * wanted / 4)).sum() + price
            return float(value), np.array([(slopes * logits).sum(), (slopes * turn).sum() + price])

        start = np.log([spread / temperature, 0.2])
        bounds = [(start[0] - 2, start[0] + 4), (-5, 2)]
        minimize = scipy.optimize.minimize
        with blas_threads(1):  # NumPy and SciPy each have a BLAS, whose idle threads spin
            best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
        factor, bend = np.exp(best)
        return Calibration(float(spread / factor), float(bend / spread))
