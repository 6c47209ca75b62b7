"""Carrying measured accuracy to more shots and more ways, on the probit scale.

The constants were set on the development pools of benchmarks/forecasts.py.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from shotcast.core.results import Interval

_EDGE = 1e-4
_USUAL_WAYS_SLOPE = -0.35


def probit(accuracy: float) -> float:
    return float(ndtri(min(max(accuracy, _EDGE), 1 - _EDGE)))


def signal(accuracy: float, ways: int) -> float:
    """z: how far an accuracy is above chance, in probits."""
    return probit(accuracy) - float(ndtri(1 / ways))


@dataclass(frozen=True)
class Estimate:
    """A probit, and how far its 95% interval reaches down and up."""

    centre: float
    down: float
    up: float

    @staticmethod
    def of(accuracy: float, interval: Interval) -> "Estimate":
        centre = probit(accuracy)
        return Estimate(centre, centre - probit(interval.low), probit(interval.high) - centre)

    def __add__(self, other: "Estimate") -> "Estimate":
        """The sum of two independent estimates."""
        return Estimate(self.centre + other.centre, math.hypot(self.down, other.down), math.hypot(self.up, other.up))

    def at_least(self, accuracy: float) -> "Estimate":
        return Estimate(max(self.centre, float(ndtri(accuracy))), self.down, self.up)

    @property
    def accuracy(self) -> float:
        return float(ndtr(self.centre))

    @property
    def interval(self) -> Interval:
        high = float(ndtr(self.centre + self.up))
        return Interval(float(ndtr(self.centre - self.down)), 1.0 if high >= 1 - 2 * _EDGE else high)


def more_shots(
    measured: Sequence[int], accuracies: Sequence[float], last: Estimate, *, ways: int, shots: int, learns_shapes: bool
) -> Estimate:
    """Fit  1 / z^2 = a + b / shots^power  to the measured points, and read it at `shots`.

    A class centre's error adds a variance of 1 / shots to every margin, so the power is 1 for heads that use centres.
    Logistic regression also keeps learning the classes' shapes, so its noise fades more slowly. `last` is the estimate
    at the largest measured shots.
    """
    power, doubt = (0.7, 0.35) if learns_shapes else (1.0, 0.2)
    if measured[0] == 1:  # one shot often lies under the curve of the rest, and tilts the fit
        doubt += 0.1
    chance = float(ndtri(1 / ways))
    z = np.array([max(signal(accuracy, ways), 1e-3) for accuracy in accuracies])
    slope, floor = np.polyfit((measured[-1] / np.array(measured)) ** power, z**-2, 1, w=z**3)
    top = (slope + floor) ** -0.5 if slope > 0 and slope + floor > 0 else float(z[-1])
    share = min(max(slope * top**2, 0.0), 1.0)  # of the last point's noise, the part that more shots take away
    fade = 1 - (measured[-1] / shots) ** power

    def reach(z: float, share: float) -> float:
        return max(z, 0.0) / math.sqrt(1 - fade * min(max(share, 0.0), 1.0))

    # Near chance, or on few rows, the points hardly fix the share. A logistic curve can also stall, then climb again.
    unsure = math.hypot(doubt * share, 0.25 * (last.down + last.up) / top, 0.15 if learns_shapes else 0)
    centre = reach(top, share)
    down = math.hypot(centre - reach(top - last.down, share), centre - reach(top, share - unsure))
    up = math.hypot(reach(top + last.up, share) - centre, reach(top, share + unsure) - centre)
    # A curve that is not clearly above chance is not expected to climb, though it may.
    guess = reach(top, share * min(max(top / max(last.down, 1e-9) - 1, 0.0), 1.0))
    return Estimate(chance + guess, max(down + guess - centre, last.down), up + centre - guess)


def more_ways(two_way: float, all_way: float, *, classes: int, ways: int) -> Estimate:
    """The change in probit from `classes` to `ways` ways. The probit falls almost linearly in ln(ways - 1).

    A few classes give that line's slope poorly, so the slope that real embeddings usually have counts double.
    """
    slope = _USUAL_WAYS_SLOPE
    if classes > 2:
        slope += (min((probit(all_way) - probit(two_way)) / math.log(classes - 1), 0.0) - slope) / 3
    change = slope * math.log((ways - 1) / (classes - 1))
    return Estimate(change, -0.3 * change, -0.3 * change)
