"""The paper's pairwise quantities, measured on embeddings, with the Cantelli bound and the Gaussian prediction."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import fraction, whole_number
from shotcast.core.results import Label, Result
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.research.geometry import margins
from shotcast.research.theory.preconditions import number
from shotcast.research.theory.tails import kl_limit

ON_THE_SAMPLE = Caveat(
    Kind.ON_THE_SAMPLE,
    "Pairwise figures describe episodes drawn from these very rows, with replacement, and not new data.",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pairwise(Result):
    """Matrices whose entry [i, j] has queries from `classes[i]` and `classes[j]` as the rival. Diagonals are NaN."""

    classes: tuple[Label, ...]
    shots: int
    margin: float
    soft_margin_error: np.ndarray
    """The few-shot soft-margin error at `margin`, by Monte Carlo. At margin 0 it is the two-way error."""
    standard_error: np.ndarray
    """The Monte Carlo error of each entry of `soft_margin_error`."""
    mean_soft_margin_error: float
    mean_soft_margin_limit: float
    """With probability 1 - `delta` over the draws, the exact mean over these pairs is at most this."""
    delta: float
    margin_error: np.ndarray
    """How often a row is not closer to its own class's mean than to the rival's by more than `margin`."""
    cantelli: np.ndarray
    """An upper bound on the two-way error, from the exact mean and variance of the few-shot margin."""
    gaussian_prediction: np.ndarray
    """The two-way error if that margin were Gaussian. It is no bound."""
    variances: np.ndarray
    distances: np.ndarray
    effective_dimensions: np.ndarray
    """Each class's total variance over its largest variance along one direction."""
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Pairwise({len(self.classes)} classes, {self.shots}-shot; mean soft-margin error "
            f"{self.mean_soft_margin_error:.4f} at margin {self.margin:g}, Cantelli bound "
            f"{np.nanmean(self.cantelli):.4f}, Gaussian prediction {np.nanmean(self.gaussian_prediction):.4f})"
        )


def soft_margin_loss(excess: Any, *, margin: float) -> np.ndarray:
    """The paper's ramp: 0 up to -margin, 1 from 0 on. `excess` is the distance to one's own centre less the rival's."""
    return margins.soft_margin(np.asarray(excess, dtype=float), number("margin", margin))


def pairwise(
    emb: Embeddings,
    *,
    shots: int = 5,
    margin: float = 0.0,
    draws: int = 1000,
    max_classes: int = 100,
    delta: float = 0.05,
    seed: int = 0,
) -> Pairwise:
    """Measure every ordered pair of classes, or of a random `max_classes` of them, under the nearest-centre rule."""
    emb = random_rows(emb)
    shots, margin, draws = whole_number("shots", shots), number("margin", margin), whole_number("draws", draws, 2)
    delta, rng = fraction("delta", delta), np.random.default_rng(whole_number("seed", seed, 0))
    most = whole_number("max_classes", max_classes, 2)
    sample = margins.sample_classes(emb, np.arange(len(emb.classes)), rng, most=most)
    errors, standard_errors = margins.soft_margin_errors(sample, shots, margin, draws, rng)
    cantelli, gaussian = moment_errors(sample, shots)
    diagonal = np.diag(np.full(len(errors), np.nan))
    return Pairwise(
        classes=tuple(emb.classes[code] for code in sample.classes),
        shots=shots,
        margin=margin,
        soft_margin_error=errors + diagonal,
        standard_error=standard_errors + diagonal,
        mean_soft_margin_error=margins.pair_mean(errors),
        mean_soft_margin_limit=kl_limit(margins.pair_mean(errors), draws, delta),
        delta=delta,
        margin_error=margins.margin_errors(sample, np.full(errors.shape, margin)) + diagonal,
        cantelli=cantelli + diagonal,
        gaussian_prediction=gaussian + diagonal,
        variances=sample.variances,
        distances=sample.distances + diagonal,
        effective_dimensions=margins.effective_dimensions(sample),
        caveats=(*emb.caveats, *sample.caveats, ON_THE_SAMPLE),
    )


def moment_errors(sample: margins.ClassSample, shots: int) -> tuple[np.ndarray, np.ndarray]:
    """Cantelli's bound var/(var + mean^2) on each pair's error, and the prediction Phi(-mean/sqrt(var))."""
    size = sample.distances.max()
    if 0 < size < 1e-50:  # fourth powers would underflow, and pass for certainty
        sample = replace(sample, means=sample.means / size, deviations=[rows / size for rows in sample.deviations])
    mean, variance = margins.margin_moments(sample, shots)
    # With no variance the margin is certain, and a margin of zero is a tie.
    score = np.divide(mean, np.sqrt(variance), out=np.where(mean > 0, np.inf, -np.inf), where=variance > 0)
    return np.hypot(1, np.maximum(score, 0)) ** -2, ndtr(-score)
