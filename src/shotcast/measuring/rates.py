"""A measured share of rows, with its 95% interval; and upper limits on a mean of losses."""

import math

import numpy as np
import scipy

from shotcast.core.results import Interval

_TOLERANCE = 1e-13
LEFT_OUT = 1.6
"""Left-out rows say less than as many fresh ones, since two near rows decide each other. Counts are divided by this.
`benchmarks/validation.py` checks the coverage that it gives."""


def rate(hits: np.ndarray, weights: np.ndarray, groups: np.ndarray, discount: float = 1.0) -> tuple[float, Interval]:
    """Wilson's interval, at the number of independent, equally weighted rows that would say as much."""
    weights = weights / weights.sum()
    share = float(weights[hits].sum() / weights.sum())
    _, groups = np.unique(groups, return_inverse=True)
    rows, clusters = 1 / (weights**2).sum(), 1 / (np.bincount(groups, weights) ** 2).sum()
    # The rows that weigh most may fare worst, as a rare class's do in the mean recall.
    uneven = min(share * (1 - share) / (((weights * (hits - share)) ** 2).sum() * rows), 1) if 0 < share < 1 else 1
    reach = 1.96
    if groups.max() + 1 < len(groups):
        # How alike a group's rows fare is estimated, with two made-up groups that fare entirely alike.
        spread = (np.bincount(groups, weights * (hits - share)) ** 2).sum() * clusters / max(clusters - 1, 1)
        seen = spread / (share * (1 - share)) if 0 < share < 1 else 1 / clusters
        rows = np.clip((clusters + 2) / (clusters * seen + 2 / clusters), clusters, rows)
        reach = float(scipy.special.stdtrit(max(clusters - 1, 2), 0.975))
    return share, wilson(share, rows * uneven / discount, reach)


def wilson(share: float, rows: float, reach: float = 1.96) -> Interval:
    pull = reach**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return Interval(float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1)))


def binomial_limit(errors: float, rows: float, delta: float) -> float:
    return 1.0 if errors >= rows else float(scipy.special.betaincinv(errors + 1, rows - errors, 1 - delta))


def kl_limit(observed: float, samples: float, delta: float) -> float:
    """The largest t with samples * kl(observed || t) <= ln(1/delta): Chernoff's bound, inverted."""

    def excess(mean: float) -> float:
        return samples * (
            scipy.special.rel_entr(observed, mean) + scipy.special.rel_entr(1 - observed, 1 - mean)
        ) + math.log(delta)

    top = 1 - _TOLERANCE
    if observed >= top or excess(top) <= 0:
        return 1.0
    return min(1.0, scipy.optimize.brentq(excess, observed, top, xtol=_TOLERANCE) + _TOLERANCE)
