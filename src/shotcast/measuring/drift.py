"""Has a batch changed from the rows that a classifier was measured on, and which of its rows are something new?

The fair rows and the batch are pooled. A new kind of row makes neighbourhoods that hold almost none of the fair rows.
The ten most one-sided neighbourhoods are compared with those of shuffles of who is in the batch: an exact test.
"""

from dataclasses import dataclass, field

import numpy as np

from shotcast.core.backend import blas_threads, row_slices
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.results import Result
from shotcast.data.copies import copies_in
from shotcast.data.features import Features
from shotcast.learning.transforms import Transform
from shotcast.measuring.reference import Reference, gaps

FEWEST_ROWS, _MOST_ROWS = 30, 2000
_SHUFFLES = 199


@dataclass(frozen=True, kw_only=True)
class Drift(Result):
    detected: bool
    """With no change, this is true one time in twenty or less."""
    p_value: float | None
    """None where the test could not be run, and a caveat says why."""
    rows: np.ndarray = field(compare=False)
    """Row numbers in the batch that look like something new, the clearest first. Empty unless `detected`."""
    tested: int
    """How many of the batch's rows took part: a sample, where it is large."""
    caveats: tuple[str, ...] = ()


def find_drift(reference: Reference, transform: Transform, features: Features, groups: np.ndarray | None) -> Drift:
    rng, fair = np.random.default_rng(0), reference.rows[reference.fair]
    rows = rng.permutation(len(features))
    if groups is not None:  # one row from each, as in the reference
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    rows = rows[: min(_MOST_ROWS, max(4 * len(fair), 500))]
    if reference.copies_grouped:
        rows = rows[np.unique(copies_in(Features.of(features.take(rows))).near)]
    if min(len(rows), len(fair)) < FEWEST_ROWS:
        note = (
            f"Drift was not tested: that takes {FEWEST_ROWS} independent rows in the batch, and as many random or test "
            f"rows behind the classifier. There are {len(rows):,} and {len(fair):,}."
        )
        caveat = Caveat(Kind.DRIFT_UNTESTED, note)
        return Drift(detected=False, p_value=None, rows=np.arange(0), tested=0, caveats=(caveat,))

    placed = reference.place(transform, features, rows).astype(fair.dtype)  # rounded alike, so that copies still tie
    pooled = np.concatenate([placed, fair], dtype=np.float32)
    with blas_threads(1):  # its products are small, and between them idle threads would spin
        p_value, graph, counts = one_sidedness(pooled, len(rows), rng)

    caveats, new = [], np.arange(0)
    if detected := p_value <= 0.05:
        new = rows[_new_rows(graph, counts, len(rows))]
        note = "This batch is unlike the rows that the classifier was measured on. No accuracy or promise covers it."
        caveats.append(Caveat(Kind.DRIFT, f"{note} Label some of it, and fit again."))
        if reference.grouped and groups is None:
            note = "The labelled rows came in groups. If this batch does too, that alone can pass for drift: give them."
            caveats.append(Caveat(Kind.BATCH_UNGROUPED, note))
    return Drift(detected=detected, p_value=p_value, rows=new, tested=len(rows), caveats=tuple(caveats))


def one_sidedness(pooled: np.ndarray, batch: int, rng: np.random.Generator) -> tuple[float, np.ndarray, np.ndarray]:
    """The p-value that the first `batch` rows are like the rest; each row's neighbourhood; and for the true sides and
    then each shuffle, how many of it are in the batch."""
    # A neighbourhood has to hold several fair rows as a rule, and be small enough for the batch to fill.
    size = min(max(20, 10 * len(pooled) // (len(pooled) - batch)), len(pooled) // 4)
    graph, in_batch = _neighbourhoods(pooled, size, rng), np.arange(len(pooled)) < batch
    sides = np.column_stack([in_batch, *(rng.permutation(in_batch) for _ in range(_SHUFFLES))])
    counts = np.concatenate([sides[graph[part]].sum(axis=1) for part in row_slices(len(graph), size * _SHUFFLES)])
    peaks = np.sort(counts, axis=0)[-10:].sum(axis=0)
    return float(np.mean(peaks >= peaks[0])), graph, counts


def _neighbourhoods(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """[rows, size] Each row with its nearest. They are sought in a shuffled order, so that no tie favours a side."""
    order = rng.permutation(len(rows))
    shuffled, nearest = rows[order], np.empty((len(rows), size), np.intp)
    for part in row_slices(len(rows), len(rows)):
        nearest[part] = order[np.argpartition(gaps(rows[part], shuffled), size, axis=1)[:, :size]]
    return nearest


def _new_rows(graph: np.ndarray, counts: np.ndarray, batch: int) -> np.ndarray:
    """The batch's rows that stand most often in the neighbourhoods that are more one-sided than chance makes them."""
    usual = np.median(counts[:, 1:].max(axis=0))
    crowded = counts[:, 0] >= min(usual + 1, np.sort(counts[:, 0])[-5])
    votes = np.bincount(graph[crowded].ravel(), minlength=len(graph))[:batch]
    order = np.lexsort((-counts[:batch, 0], -votes))
    clear = (votes >= 2) & (counts[:batch, 0] >= usual - 1)
    return order[clear[order] | (np.arange(batch) < 10)]
