"""Columns that drown the others, as in a table of mixed units."""

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import listing
from shotcast.data.dataset import Dataset
from shotcast.data.features import Features


def classmates(codes: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions: a sample of the rows; for each, the next row of its class; and any other row of its class."""
    rng, order, counts = np.random.default_rng(0), np.argsort(codes, kind="stable"), np.bincount(codes)
    drawn = np.flatnonzero(np.diff(codes[order]) == 0)
    drawn = rng.choice(drawn, min(len(drawn), 1024, max(32, (1 << 22) // dimensions)), replace=False)
    starts, sizes = (np.cumsum(counts) - counts)[codes[order[drawn]]], counts[codes[order[drawn]]]
    return order[drawn], order[drawn + 1], order[starts + (drawn - starts + rng.integers(1, sizes)) % sizes]


def squared_gaps(features: Features, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (to_host(features.take(rows)).astype(float) - to_host(features.take(others))) ** 2


def loud_columns(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """The few columns that vary far more within a class than the rest, if any, and their share of the variance."""
    some, _, others = classmates(data.task.class_of(data.labels[rows]), data.features.dimensions)
    variances = squared_gaps(data.features, rows[some], rows[others]).sum(axis=0)
    order = np.argsort(-variances)[: np.count_nonzero(variances)]
    if len(some) < 8 or len(order) < 2:
        return order[:0], 0.0
    ranked = variances[order]
    shares = np.cumsum(ranked) / ranked.sum()
    # Those above a cliff that leaves a third of the columns below it, or else a handful far above the median.
    cliffs = np.flatnonzero(ranked[:-1] > 100 * ranked[1:])
    loud = max(cliffs[cliffs < 2 * len(ranked) // 3] + 1, default=min(5, np.sum(ranked > 100 * np.median(ranked))))
    if not loud or (shares[0] <= 0.5 and shares[loud - 1] <= 0.9):
        return order[:0], 0.0
    return np.sort(order[:loud]), float(shares[loud - 1])


def loud_column_caveats(data: Dataset, rows: np.ndarray) -> list[Caveat]:
    loud, share = loud_columns(data, rows)
    if not len(loud):
        return []
    which = f"the features {listing(loud)} (counting from 0)"
    if data.columns and len(data.columns) == data.features.dimensions:
        which = listing(repr(data.columns[column]) for column in loud)
    text = (
        f"{share:.0%} of the variance within classes lies in {which}, so every head but auto all but ignores the "
        "rest. If the columns are in different units or scales, standardise them first."
    )
    return [Caveat(Kind.LOUD_COLUMNS, text)]
