"""Kernel ridge regression on rows of length one, with the kernel exp(sharpness * (cosine - 1))."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from shotcast.learning.least_squares import by_columns, by_rows, inverse_root
from shotcast.learning.rule import ExactFit
from shotcast.learning.sample import Sample

EXACT_ROWS = 4000
"""The exact fit costs the cube of the rows. Past this many, a sample of them serves as landmarks (Nystrom)."""
_MOST_ROWS = 200_000
"""More would hardly move so few landmarks' coefficients."""


@dataclass(frozen=True, eq=False)
class Kernel:
    landmarks: np.ndarray
    coefficients: np.ndarray
    sharpness: float

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return similarities(rows.astype(self.landmarks.dtype), self.landmarks, self.sharpness) @ self.coefficients


def similarities(rows: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    table = rows @ others.T
    table -= 1
    table *= sharpness
    return np.exp(table, out=table)


def suits_a_kernel(sample: Sample) -> bool:
    """Landmarks add nothing to a discriminant where the classes hardly get one each."""
    return len(sample) <= EXACT_ROWS or _landmark_count(sample) >= 2 * sample.classes


def fit_kernel(sample: Sample, sharpness: float, penalty: float) -> ExactFit[Kernel]:
    if len(sample) <= EXACT_ROWS:
        rows = sample.read(slice(None))
        among = similarities(rows, rows, sharpness)
        among[np.diag_indices(len(among))] += penalty / sample.weights
        coefficients, left_out = by_rows(sample, inverse_root(among.T), lambda new: similarities(new, rows, sharpness))
        return ExactFit(Kernel(rows, coefficients, sharpness), left_out)

    landmarks, (some, within) = sample.read(_landmarks(sample)), sample.bounded(_MOST_ROWS)
    among = similarities(landmarks, landmarks, sharpness)
    among[np.diag_indices(len(among))] += 1e-4  # landmarks can be copies of each other
    coefficients, of_some = by_columns(some, lambda rows: similarities(rows, landmarks, sharpness), penalty * among)
    kernel = Kernel(landmarks, coefficients, sharpness)

    def scores(positions: np.ndarray) -> np.ndarray:
        fitted, found = within[positions[:, 0]] >= 0, np.empty((*positions.shape, sample.classes))
        if fitted.any():
            found[fitted] = of_some(within[positions[fitted]])
        if not fitted.all():
            found[~fitted] = kernel(sample.read_as_new(positions[~fitted].ravel())).reshape(-1, *found.shape[1:])
        return found

    return ExactFit(kernel, _remembered(scores, sample) if len(sample) * sample.classes <= 1 << 20 else scores)


def _remembered(left_out: Callable[[np.ndarray], np.ndarray], sample: Sample) -> Callable[[np.ndarray], np.ndarray]:
    """Tuning, calibrating and measuring ask for the same scores, which cost as much as the fit."""
    scores = np.full((len(sample), sample.classes), np.nan)

    def recall(positions: np.ndarray) -> np.ndarray:
        if len(new := positions[np.isnan(scores[positions[:, 0], 0])]):
            scores[new] = left_out(new)
        return scores[positions]

    return recall


def try_kernels(sample: Sample, sharpness: float, penalties: Iterable[float]) -> Iterator[ExactFit[Kernel]]:
    """Rough fits, for tuning. One eigendecomposition serves every penalty."""
    rows, roots = sample.read(slice(None)).astype(np.float32), np.sqrt(sample.weights, dtype=np.float32)[:, None]
    strengths, axes = np.linalg.eigh(roots * similarities(rows, rows, sharpness) * roots.T)
    for penalty in penalties:
        root = roots * axes / np.sqrt(strengths.clip(0) + penalty)
        coefficients, left_out = by_rows(sample, root, lambda new: similarities(new, rows, sharpness))
        yield ExactFit(Kernel(rows, coefficients, sharpness), left_out)


def _landmark_count(sample: Sample) -> int:
    """40 for each class, as far as rows * landmarks^2 allows."""
    return int(np.clip(min(40 * sample.classes, (2e11 / len(sample)) ** 0.5), 1000, 3000))


def _landmarks(sample: Sample) -> np.ndarray:
    """Small classes get more than their share."""
    number = _landmark_count(sample)
    chances = np.bincount(sample.codes)[sample.codes] ** -0.5
    return np.sort(np.random.default_rng(0).choice(len(sample), number, replace=False, p=chances / chances.sum()))
