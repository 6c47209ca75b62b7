"""How far apart classes lie, from their moments alone (section 3)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.core.results import Result
from shotcast.research.geometry.moments import Moments


@dataclass(frozen=True, kw_only=True)
class Separation(Result):
    cdnv: float
    """Class-distance normalised variance, averaged over ordered pairs. Infinite where two means coincide."""
    min_distance: float
    """The least distance between two class means."""
    classes: int
    rows: int
    directional_cdnv: float | None = None
    """CDNV with only the variance along the line between the two means. It needs rows, as well as moments."""
    ncc_error: float | None = None
    """Eq. 5: how often another class's mean is as near to a row as its own, averaged over ordered pairs."""
    caveats: tuple[str, ...] = ()


class MeanDistances:
    """Squared distances between class means, a few rows of the table at a time."""

    def __init__(self, moments: Moments) -> None:
        self.centred = moments.means - moments.means.mean(axis=0)
        self.squares = np.vecdot(self.centred, self.centred)
        # Means that differ by no more than their own rounding error coincide.
        self.rounding = 1e-30 * (np.vecdot(moments.means, moments.means) + 1e4 * moments.variances)

    def __getitem__(self, classes: slice) -> np.ndarray:
        """[classes, every class], with infinity from a class to itself so that it drops out of ratios and minima."""
        scale = self.squares[classes, None] + self.squares
        table = scale - 2 * self.centred[classes] @ self.centred.T
        own = np.arange(len(table))
        table[own, own + classes.start] = np.inf
        # The product loses its digits for a pair that is close, compared with the rest.
        close = np.argwhere(table < 1e-7 * scale)
        for part in row_slices(len(close), self.centred.shape[1]):
            i, j = close[part].T
            table[i, j] = ((self.centred[classes][i] - self.centred[j]) ** 2).sum(axis=1)
        table[table <= self.rounding[classes, None]] = 0
        return table

    def __iter__(self) -> Iterator[tuple[slice, np.ndarray]]:
        return ((classes, self[classes]) for classes in row_slices(len(self.squares), len(self.squares)))


def ratio(spread: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """spread / distance, and infinity at no distance: classes that coincide never count as well separated."""
    return np.divide(spread, distance, out=np.full(distance.shape, np.inf), where=distance > 0)


def separation(moments: Moments) -> Separation:
    """V_ij = Var_i / |mean_i - mean_j|^2, over the classes that have rows."""
    moments = moments.take(np.flatnonzero(moments.counts))
    classes = len(moments.counts)
    if classes < 2:
        raise InputError(f"CDNV needs rows from at least two classes, and there are rows from {classes}. Give more.")
    total, least = 0.0, np.inf
    for some, table in MeanDistances(moments):
        total += ratio(moments.variances[some, None], table).sum()
        least = min(least, table.min())
    return Separation(
        cdnv=float(total / (classes * (classes - 1))),
        min_distance=float(np.sqrt(least)),
        classes=classes,
        rows=int(moments.counts.sum()),
        caveats=few_rows_caveats(moments.counts),
    )


def few_rows_caveats(counts: np.ndarray, remedy: str = "") -> tuple[Caveat, ...]:
    if counts.min() >= 20:
        return ()
    text = f"The smallest class has only {counts.min()} of the 20 or so rows that plain CDNV needs"
    return (Caveat(Kind.CDNV_READS_LOW, f"{text}: on few rows it reads too low. {remedy}".strip()),)
