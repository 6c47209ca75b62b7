"""What the paper's bounds need to know of a network."""

import math
from dataclasses import dataclass

from shotcast.core.errors import InputError, whole_number
from shotcast.core.results import Result
from shotcast.research.theory.preconditions import number, positive
from shotcast.research.theory.results import exp_or_inf, log_or_minus_inf


@dataclass(frozen=True, kw_only=True)
class Network(Result):
    """A plain ReLU network without biases. Give `complexity`, or `log_complexity` where that would overflow."""

    depth: int
    """q, the number of linear maps."""
    dimensions: int
    """p, the number of features."""
    input_norm: float
    """B, the supremum of the norm over every possible input, not over a sample."""
    complexity: float = math.nan
    """C(f), eq. 3: the last map's largest row norm, times the Frobenius norms of the others."""
    log_complexity: float = math.nan
    caveats: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        whole_number("depth", self.depth)
        whole_number("dimensions", self.dimensions)
        positive("input_norm", self.input_norm)
        if math.isnan(self.log_complexity):
            object.__setattr__(self, "log_complexity", log_or_minus_inf(number("complexity", self.complexity)))
        elif self.log_complexity == math.inf:
            raise InputError("log_complexity must be finite. Check the network's weights.")
        elif math.isnan(self.complexity):
            object.__setattr__(self, "complexity", exp_or_inf(self.log_complexity))
        elif not math.isclose(self.complexity, exp_or_inf(self.log_complexity)):
            raise InputError("complexity and log_complexity disagree. Give only one of them.")

    def log_ceiling(self, plus: int = 0) -> float:
        """ln(max(1, ceil(C(f))) + plus), which is how C(f) enters every bound."""
        if math.isinf(self.complexity):
            return self.log_complexity
        return math.log(max(1, math.ceil(self.complexity)) + plus)
