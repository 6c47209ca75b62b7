"""Two classifiers on the same rows. Only the rows that one gets right and the other wrong tell them apart."""

from dataclasses import dataclass

import numpy as np
import scipy

from shotcast.core.results import Interval, Result
from shotcast.measuring.outcomes import Outcomes


@dataclass(frozen=True, kw_only=True)
class Paired(Result):
    first: str
    second: str
    first_accuracy: float
    second_accuracy: float
    difference: float
    """The first's accuracy, or micro-F1, less the second's."""
    interval: Interval
    rows: int
    only_first: int
    """The rows that only the first gets right."""
    only_second: int
    caveats: tuple[str, ...] = ()

    json_properties = ("better",)

    @property
    def better(self) -> str | None:
        """None where the rows cannot tell."""
        if 0 in self.interval:
            return None
        return self.first if self.difference > 0 else self.second


def paired(
    names: tuple[str, str], first: Outcomes, second: Outcomes, *, blanks: int = 0, discount: float = 1, pairs: int = 1
) -> Paired | None:
    """On the rows that both have, with `first`'s groups, and `blanks` more that both get wrong. None with no such row.

    Each of the four outcomes gets half a made-up group (Agresti and Min, 2005). The variance is multiplied by
    `discount` for left-out rows, and the interval is widened for the number of `pairs` that are compared.
    """
    first, second = first.take(np.isin(first.rows, second.rows)), second.take(np.isin(second.rows, first.rows))
    if not len(first):
        return None
    groups = np.unique(first.groups, return_inverse=True)[1]
    ours, theirs = (np.bincount(groups, each.marks) / np.bincount(groups) for each in (first, second))
    ours, theirs = np.append(ours, np.zeros(blanks)), np.append(theirs, np.zeros(blanks))
    gaps, size = ours - theirs, len(ours) + 2
    centre = gaps.sum() / size
    spread = np.sqrt(discount * ((gaps @ gaps + 1) / size - centre**2) / size)
    reach = float(scipy.special.ndtri(1 - 0.025 / pairs) * spread)
    return Paired(
        first=names[0],
        second=names[1],
        first_accuracy=float(ours.mean()),
        second_accuracy=float(theirs.mean()),
        difference=float(gaps.mean()),
        interval=Interval(max(float(centre) - reach, -1.0), min(float(centre) + reach, 1.0)),
        rows=len(first) + blanks,
        only_first=int((first.hits & ~second.hits).sum()),
        only_second=int((second.hits & ~first.hits).sum()),
    )
