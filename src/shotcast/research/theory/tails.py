"""Upper confidence limits for the mean of a statistic in [0, 1]. docs/proofs.md says why each one applies."""

import math
from bisect import bisect_left

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import betainc

from shotcast.core.errors import InputError, fraction, whole_number
from shotcast.measuring.rates import kl_limit
from shotcast.research.theory.preconditions import number

_TOLERANCE = 1e-13
_MOST_BLOCKS = 1 << 22


def hinge_limit(observed: float, samples: int, delta: float) -> float:
    """The limit for a statistic that is no more spread out, in the convex order, than X/N with X ~ Bin(N, t).

    It is the t at which  min over whole j > N*observed of  E(j - X)+ / (j - N*observed)  falls to delta.
    """
    if samples > _MOST_BLOCKS:  # the two limits differ by less than 0.001 by then
        return kl_limit(observed, samples, delta)
    seen = samples * observed
    # Every j gives a valid bound, and the best lies within a few standard deviations.
    knots = np.arange(math.floor(seen) + 1, min(samples, math.ceil(seen + 4 * math.sqrt(samples))) + 1)

    def excess(mean: float) -> float:
        # E(j - X)+ = j*P(X < j) - N*t*P(Bin(N-1, t) < j-1)
        below = np.where(knots > 1, betainc(samples - knots + 1, np.maximum(knots - 1, 1), 1 - mean), 0)
        hinges = knots * betainc(samples - knots + 1, knots, 1 - mean) - samples * mean * below
        return float(np.min(hinges / (knots - seen))) - delta

    if observed >= 1 - _TOLERANCE:
        return 1.0
    if excess(observed) <= 0:  # only by rounding, at a delta next to 1
        return kl_limit(observed, samples, delta)
    return min(1.0, brentq(excess, observed, 1, xtol=_TOLERANCE) + _TOLERANCE)


def resampled_limit(observed: float, samples: float, episodes: int, delta: float) -> float:
    """The limit for the mean of E independent episodes on data that is worth N samples.

    One Chernoff bound covers both draws, so delta is not split between them. For every r > 0,

        t <= (1 - exp(-(r*observed + ln(1/delta))/N)) / (1 - exp(-E*(1 - exp(-r/E))/N))
    """

    def limit(log_rate: float) -> float:
        rate = math.exp(log_rate)
        rate_on_data = -episodes * math.expm1(-rate / episodes)
        return math.expm1((math.log(delta) - rate * observed) / samples) / math.expm1(-rate_on_data / samples)

    # The curve is flat at large r, where a search alone would stall.
    grid = math.log(min(samples, episodes)) + np.linspace(-12, 6, 73)
    start = min(grid, key=limit)
    best = minimize_scalar(limit, bounds=(start - 0.25, start + 0.25), method="bounded")
    return min(1.0, float(best.fun))


def blocks_needed(target: float, observed: float, delta: float) -> int | None:
    """The least N at which `hinge_limit` reaches `target`, or None where no practical N does."""
    if target <= observed:
        return None
    low, high = 0, 1
    while hinge_limit(observed, high, delta) > target:
        low, high = high, 2 * high
        if high > _MOST_BLOCKS:
            return None
    return bisect_left(range(high), True, low + 1, key=lambda blocks: hinge_limit(observed, blocks, delta) <= target)


def classes_needed(*, target: float, observed_error: float, ways: int = 5, delta: float = 0.05) -> int:
    """How many held-out classes certify a new-class error of `target`, if they show `observed_error`."""
    observed_error = number("observed_error", observed_error, 0, 1)
    ways = whole_number("ways", ways, 2)
    blocks = blocks_needed(fraction("target", target), observed_error, fraction("delta", delta))
    if blocks is None:
        raise InputError(
            f"No practical number of classes certifies an error of {target:g} when {observed_error:g} is observed. "
            "Choose a target that is clearly above the observed error."
        )
    return blocks * ways
