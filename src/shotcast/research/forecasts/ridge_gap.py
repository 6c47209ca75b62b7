"""How far ridge will be from nearest-centre."""

import math

from shotcast.learning.heads import NCC, Head
from shotcast.research.forecasts.extrapolation import Estimate, signal
from shotcast.research.forecasts.readings import Pilot
from shotcast.research.forecasts.standin import fit_stand_in


class RidgeGap:
    """Ridge is taken apart into a well-penalised ridge, whose curve is smooth, and the loss from its own penalty.

    The pilot measures the first part's lead over nearest-centre at `known_shots`. The stand-in gives the loss, and
    how the lead grows. It overstates that growth, since Gaussian noise is easier to whiten than real noise.
    """

    def __init__(self, pilot: Pilot, head: Head, ways: int, known_shots: int) -> None:
        self.pilot, self.stand_in = pilot, fit_stand_in(pilot)
        self.heads = [NCC, *(Head(head.name, (head.alpha or 1) * factor) for factor in (1, 30, 1000))]
        ncc, *ridges = (
            signal(pilot.read(each, ways, known_shots, "these_classes", pilot.rows)._steady_accuracy, ways)
            for each in self.heads
        )
        self.lead = max(ridges) - ncc
        ncc, *ridges = self._stand_in(ways, known_shots)
        self.stand_in_lead = max(ridges) - ncc

    def at(self, ways: int, shots: int, ncc_accuracy: float) -> Estimate:
        """The gap in probits."""
        real = max(signal(ncc_accuracy, ways), 0.0)
        ncc, *ridges = self._stand_in(ways, shots)
        growth = min(real, 1) * math.tanh(2 * (max(ridges) - ncc - self.stand_in_lead))
        lead = self.lead + 0.15 * growth
        signal_at_best, lost = max(real + lead, 0), 1 - ridges[0] / max(ridges)
        # Real shallow dips are shallower than the stand-in's, hence the square. The interval allows for either.
        doubt = math.hypot(0.1, 0.2 * growth, signal_at_best * lost * max(1 - lost, 0.3))
        return Estimate(lead - signal_at_best * lost**2, doubt, doubt)

    def _stand_in(self, ways: int, shots: int) -> list[float]:
        accuracies = self.stand_in.accuracies(self.heads, ways, shots, self.pilot.seed, self.pilot.budget / 6)
        return [max(signal(accuracy, ways), 0.05) for accuracy in accuracies]
