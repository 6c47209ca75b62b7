"""Which rows count as one observation: a given group, copies of one item, or a stretch of a recording."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count
from shotcast.data.copies import copies_in, linked
from shotcast.data.dataset import Dataset, first_alike
from shotcast.data.scales import classmates, squared_gaps

_LARGE = 20
"""A tight cluster of this many distinct rows may be a kind of example, and not one example."""
_BLOCKS = 8
"""In a class of the mean size, where neighbouring rows are alike."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each array gives, for each row, the first row of its set."""

    groups: np.ndarray
    items: np.ndarray
    """A row with its copies and near-copies."""
    in_blocks: bool = False
    """Whether neighbouring rows are alike, so that the groups are a guess."""
    caveats: tuple[Caveat, ...] = ()


def grouping_of(data: Dataset, fitted: np.ndarray) -> Grouping:
    """Only the labels of the `fitted` rows decide which rows are grouped."""
    if data.repeats:
        return Grouping(data.groups, np.arange(len(data)))
    items = _items(data, fitted)
    groups, caveats = _merged(data.groups, items), _copy_caveats(data, items)
    if np.bincount(groups).max() > max(len(data) / 4, 2 * np.bincount(data.groups).max(), np.bincount(items).max()):
        # Every speaker says "yes". Items that so many groups share will come again with the next group.
        note = "Many of the groups hold copies of the same items, so new groups are taken to repeat those too."
        groups, items, caveats = data.groups, np.arange(len(data)), (Caveat(Kind.GROUPS_SHARE_ITEMS, note),)
    if not _neighbours_alike(data, fitted, groups):
        return Grouping(groups, items, False, caveats)
    note = (
        "Neighbouring rows are much more alike than other rows of their class, as in a recording or a log. So they are "
        "left out in blocks, and nothing is promised. Give --group a column that names each session or stretch of time."
    )
    return Grouping(_merged(groups, _blocks(data)), items, True, (*caveats, Caveat(Kind.NEIGHBOURS_ALIKE, note)))


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    rows = np.arange(len(first))
    if (first == rows).all() or (second == rows).all():
        return np.minimum(first, second)
    return linked(len(rows), np.tile(rows, 2), np.append(first, second))


def _items(data: Dataset, fitted: np.ndarray) -> np.ndarray:
    """Copies and near-copies, but for tight clusters that are whole classes, or large parts of them."""
    copies = copies_in(data.features)
    if (copies.near == copies.exact).all():
        return copies.exact
    sizes = np.bincount(copies.near[np.unique(copies.exact)], minlength=len(data))
    rows = fitted[np.unique(copies.exact[fitted], return_index=True)[1]]
    clusters, classes = copies.near[rows], data.labels[rows]
    cells = first_alike(clusters * len(data.task.values) + classes)
    together = np.bincount(cells)[cells]
    filled = together / np.bincount(classes)[classes]
    if (together > 1).any() and np.mean(filled[together > 1] > 0.5) > 0.5:
        return copies.exact
    is_kind = sizes > len(data) / 50
    is_kind[clusters] = False
    is_kind[clusters[filled >= 1 / 3]] = True
    return np.where((is_kind & (sizes >= _LARGE))[copies.near], copies.exact, copies.near)


def _copy_caveats(data: Dataset, items: np.ndarray) -> tuple[Caveat, ...]:
    rows = np.flatnonzero(data.known)
    first = first_alike(items[rows])
    disputed = data.labels[rows] != data.labels[rows[first]]
    repeated = np.flatnonzero((data.groups[rows] != data.groups[rows[first]]) | disputed)
    if not len(repeated):
        return ()
    other_label = f", {disputed.sum():,} of them under another label" if disputed.any() else ""
    note = (
        f"Copies or near-copies of an earlier row: {count(len(repeated), 'row')}{other_label}, such as row "
        f"{repeated[0]:,} of row {first[repeated[0]]:,} (counting from 0). They count once, so the figures are for new "
        "items. If traffic repeats these very items, give --group none."
    )
    return (Caveat(Kind.COPIES_GROUPED, note),)


def _neighbours_alike(data: Dataset, rows: np.ndarray, groups: np.ndarray) -> bool:
    """Among independent rows, the next row of a class is no nearer than any other, however the classes are sorted."""
    some, nexts, others = (rows[each] for each in classmates(data.labels[rows], data.features.dimensions))
    near, far = (squared_gaps(data.features, some, each).sum(axis=1) for each in (nexts, others))
    near = np.where(groups[some] == groups[nexts], far, near)
    wins, losses = np.sum(near < far), np.sum(near > far)
    # A sign test at four standard errors, and an effect that is large enough to matter.
    return bool(wins - losses > 4 * np.sqrt(wins + losses) and np.mean(near < 0.6 * far) > 0.5)


def _blocks(data: Dataset) -> np.ndarray:
    """Each class's rows in runs of about one length, cut where the next row is furthest from the last."""
    rows = np.flatnonzero(data.known)
    codes = data.task.class_of(data.labels[rows])
    rows, codes = rows[np.argsort(codes, kind="stable")], np.sort(codes)
    parts = row_slices(len(rows) - 1, data.features.dimensions)
    jumps = np.concatenate([squared_gaps(data.features, rows[1:][part], rows[part]).sum(axis=1) for part in parts])
    jumps[np.diff(codes) > 0] = np.inf
    # No cut falls inside a session of up to this length, where the jumps between sessions show.
    length = max(len(rows) // (_BLOCKS * len(data.task)), 8)
    blocks, start = np.arange(len(data)), 0
    while start < len(rows):
        ahead = np.append(jumps[start : start + 3 * length], np.inf if start + 3 * length >= len(jumps) else 0.0)
        finite = np.where(np.isfinite(ahead), ahead, 0.0)
        clear = np.isinf(ahead) | ((np.arange(len(ahead)) >= length // 2) & (ahead >= 0.6 * finite.max()))
        end = start + 1 + int(clear.argmax() if clear.any() else finite.argmax())
        blocks[rows[start:end]], start = rows[start], end
    return blocks
