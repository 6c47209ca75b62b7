"""Kernel ridge regression on rows of length one, with the kernel exp(sharpness * (cosine - 1))."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from shotcast.learning.least_squares import by_columns, by_rows, inverse_root
from shotcast.learning.rule import Fit
from shotcast.learning.sample import Sample

EXACT_ROWS = 4000
"""The exact fit costs the cube of the rows. Past this many, a sample of them serves as landmarks (Nystrom)."""


@dataclass(frozen=True, eq=False)
class Kernel:
    landmarks: np.ndarray
    coefficients: np.ndarray
    sharpness: float

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return similarities(rows, self.landmarks, self.sharpness) @ self.coefficients


def similarities(rows: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    table = rows @ others.T
    table -= 1
    table *= sharpness
    return np.exp(table, out=table)


def fit_kernel(sample: Sample, sharpness: float, penalty: float) -> Fit:
    exact = len(sample) <= EXACT_ROWS
    landmarks = sample.read(slice(None) if exact else _landmarks(sample))
    among = similarities(landmarks, landmarks, sharpness)
    if exact:
        among[np.diag_indices(len(among))] += penalty / sample.weights
        coefficients, left_out = by_rows(sample, inverse_root(among.T))
    else:
        among[np.diag_indices(len(among))] += 1e-4  # landmarks can be copies of each other
        among *= penalty
        coefficients, left_out = by_columns(sample, lambda rows: similarities(rows, landmarks, sharpness), among)
        left_out = _remembered(left_out, sample) if len(sample) * sample.classes <= 1 << 20 else left_out
    return Fit(Kernel(landmarks, coefficients, sharpness), left_out)


def _remembered(left_out: Callable[[np.ndarray], np.ndarray], sample: Sample) -> Callable[[np.ndarray], np.ndarray]:
    """Tuning, calibrating and measuring ask for the same scores, which cost as much as the fit."""
    scores = np.full((len(sample), sample.classes), np.nan)

    def recall(places: np.ndarray) -> np.ndarray:
        if len(new := places[np.isnan(scores[places[:, 0], 0])]):
            scores[new] = left_out(new)
        return scores[places]

    return recall


def try_kernels(sample: Sample, sharpness: float, penalties: Iterable[float]) -> Iterator[Fit]:
    """Rough fits, for tuning. One eigendecomposition serves every penalty."""
    rows, roots = sample.read(slice(None)).astype(np.float32), np.sqrt(sample.weights, dtype=np.float32)[:, None]
    strengths, axes = np.linalg.eigh(roots * similarities(rows, rows, sharpness) * roots.T)
    for penalty in penalties:
        coefficients, left_out = by_rows(sample, roots * axes / np.sqrt(strengths.clip(0) + penalty))
        yield Fit(Kernel(rows, coefficients, sharpness), left_out)


def _landmarks(sample: Sample) -> np.ndarray:
    """40 for each class, as far as rows * landmarks^2 allows. Small classes get more than their share."""
    number = int(np.clip(min(40 * sample.classes, (2e11 / len(sample)) ** 0.5), 1000, 3000))
    chances = np.bincount(sample.codes)[sample.codes] ** -0.5
    return np.sort(np.random.default_rng(0).choice(len(sample), number, replace=False, p=chances / chances.sum()))
