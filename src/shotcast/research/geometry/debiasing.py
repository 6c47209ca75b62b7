"""CDNV without the flattery of few rows.

A sample's variance is too small by the variance of its mean, and a squared distance between two sample means is too
large by the variance of both.
"""

from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import cast, take_rows, to_host
from shotcast.data.embeddings import Embeddings
from shotcast.data.split.units import Units
from shotcast.research.geometry.moments import Moments


@dataclass(frozen=True, eq=False)
class MeanNoise:
    variances: np.ndarray
    """E|sample mean - true mean|^2 for each class."""
    dimensions: float
    """(tr S)^2 / tr(S^2) for a class's covariance S: over how many directions that noise is spread."""

    def distances(self, classes: slice, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Corrected squared distances, and which of them noise alone could have produced.

        With noise N, u = observed - N is unbiased, with variance s^2 = (2 N^2 + 4 N u) / dimensions. It can be
        negative, and 1 / u is too large by a share s^2 / u^2. The root of x^2 - u x = s^2 is always positive, and is
        u + s^2 / u for a well-resolved pair, which cancels that excess.
        """
        noise = self.variances[classes, None] + self.variances
        finite = np.isfinite(observed)
        unbiased = np.where(finite, observed, 0) - noise
        under_null = 2 * noise**2 / self.dimensions
        variance = under_null + 4 * noise * np.maximum(unbiased, 0) / self.dimensions
        corrected = np.minimum((unbiased + np.sqrt(unbiased**2 + 4 * variance)) / 2, observed)
        return np.where(finite, corrected, np.inf), finite & (unbiased <= 2 * np.sqrt(under_null))


def mean_noise(embeddings: Embeddings, moments: Moments) -> MeanNoise | None:
    """None if no class has two rows, or two groups, to show its spread."""
    units = embeddings.units
    known = units.counts > 1
    if not known.any():
        return None
    scatter = moments.variances / moments.counts if units.bounds is None else _group_scatter(embeddings, units, moments)
    variances = scatter * units.counts / np.maximum(units.counts - 1, 1)
    variances[~known] = np.mean((variances * units.counts)[known])
    return MeanNoise(variances, _noise_dimensions(embeddings, units))


def _group_scatter(embeddings: Embeddings, units: Units, moments: Moments) -> np.ndarray:
    """For each class, the sum over its groups of |the group's share of the rows * (its mean - the class's)|^2."""
    assert units.bounds is not None
    scatter = np.zeros(len(units.counts))
    for code, (start, size) in enumerate(zip(units.starts, units.counts, strict=True)):
        bounds = units.bounds[start : start + size + 1]
        rows = take_rows(embeddings.features, units.rows[bounds[0] : bounds[-1]])
        residuals = to_host(cast(rows, "float64")) - moments.means[code]
        pulls = np.add.reduceat(residuals, bounds[:-1] - bounds[0]) / moments.counts[code]
        scatter[code] = (pulls**2).sum()
    return scatter


def _noise_dimensions(embeddings: Embeddings, units: Units, draws: int = 1000) -> float:
    """For independent differences a and b between rows of a class, E|a|^2 |b|^2 / E(a.b)^2 = (tr S)^2 / tr(S^2)."""
    rng = np.random.default_rng(0)
    draws = min(draws, (1 << 21) // embeddings.dimensions)
    least = 4 if units.counts.max() >= 4 else 2
    classes = rng.choice(np.flatnonzero(units.counts >= least), draws)
    offsets = (rng.integers(units.counts[classes])[:, None] + np.arange(least)) % units.counts[classes, None]
    rows = units.pick_rows(units.starts[classes, None] + offsets, rng)
    rows = to_host(cast(take_rows(embeddings.features, rows), "float64"))
    a = rows[:, 0] - rows[:, 1]
    b = rows[:, 2] - rows[:, 3] if least == 4 else np.roll(a, 1, axis=0)  # tiny classes borrow from each other
    overlap = np.mean(np.vecdot(a, b) ** 2)
    return float(np.mean(np.vecdot(a, a) * np.vecdot(b, b)) / overlap) if overlap > 0 else embeddings.dimensions
