"""Drawing a design's episodes, block by block, on the host: one seed gives the same episodes on every device."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.data.split.units import rows_by_class
from shotcast.research.episodes.design import Design

_CELLS = 1 << 21  # queries in a block, at most


@dataclass(frozen=True, eq=False)
class Block:
    """Episodes laid out by lane and round. A lane is one class with one window of rows to query.

    In a shared design each class has a lane, which joins one episode a round. In an independent design each class of
    each episode has a lane to itself, and there is one round.
    """

    half: int
    """0 or 1. The halves are drawn independently, which lets the intervals cancel Monte Carlo noise."""
    classes: np.ndarray
    """[lanes] The class's index in `Design.classes`."""
    members: np.ndarray
    """[episodes, ways] The lanes of each episode."""
    rounds: np.ndarray
    """[episodes] The round of each episode, ascending."""
    support: np.ndarray
    """[episodes, ways, shots] Units."""
    window: np.ndarray
    """[lanes, window] Units."""
    asked: np.ndarray
    """[lanes, rounds, window] Whether that unit is a query in that round."""
    support_rows: np.ndarray
    window_rows: np.ndarray


def blocks(design: Design) -> Iterator[Block]:
    return _independent(design) if design.independent else _shared(design)


def _shared(design: Design) -> Iterator[Block]:
    """Each class is shuffled once for each half, and its window moves along that order from block to block.

    Supports are drawn from the whole class, so given its support, an episode's queries are a uniform sample of the
    rest, and the estimate is unbiased. Moving the window makes every row a query about equally often.
    """
    rng = np.random.default_rng(design.seed)
    source, sizes, lanes, width = design.source, design.units, len(design.classes), design.window
    starts = source.starts[design.classes]
    owners = np.repeat(np.arange(len(source.counts)), source.counts)
    orders = [np.argsort(owners + rng.random(len(owners)) / 2) for _ in range(2)]
    ranks = [_inverse(order) for order in orders]

    most = _CELLS // max(lanes * width, len(owners) if design.crossed else 0)
    done = 0
    for index in itertools.count():
        half = index % 2
        if not half:
            depth = max(1, min(_depth(done, sizes.max() > width or source.bounds is not None), most))
        shuffled = np.tile(np.arange(lanes), (depth, 1))
        if design.ways < lanes:
            rng.permuted(shuffled, axis=1, out=shuffled)
        members = shuffled[:, : design.per_round * design.ways].reshape(-1, design.ways)
        rounds = np.arange(len(members)) // design.per_round
        support = _supports(design, members, rounds, rng)

        first = (index // 2 * design.queries) % sizes
        window = orders[half][starts[:, None] + (first[:, None] + np.arange(width)) % sizes[:, None]]
        taken = (ranks[half][support] - (starts + first)[members][..., None]) % sizes[members][..., None]
        asked = np.zeros((lanes, depth, width), bool)
        asked[members, rounds[:, None]] = _first_free(taken, sizes[members], width, design.queries)
        block = _block(design, half, np.arange(lanes), members, rounds, support, window, asked, rng)
        left = design.episodes - done * design.per_round
        if left <= len(members):
            yield _first(block, left)
            return
        yield block
        done += depth


def _inverse(order: np.ndarray) -> np.ndarray:
    """The same as sorting a permutation, in one pass."""
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def _depth(done: int, windows_change: bool) -> int:
    """The rounds in the next two blocks. This ignores the total, so a shorter run is the start of a longer one.

    Large blocks are quicker, but small ones change the windows more often.
    """
    return max(min(done // 3 if windows_change else done, 128), done // 24)


def _first(block: Block, episodes: int) -> Block:
    block.asked[block.members[episodes:], block.rounds[episodes:, None]] = False
    return replace(
        block,
        members=block.members[:episodes],
        rounds=block.rounds[:episodes],
        support=block.support[:episodes],
        support_rows=block.support_rows[:episodes],
        asked=block.asked[:, : block.rounds[episodes - 1] + 1],
    )


def _first_free(taken: np.ndarray, sizes: np.ndarray, width: int, queries: int) -> np.ndarray:
    """A mask of the first `queries` positions in a window that are inside the class and not `taken` by the support."""
    ends = np.full(sizes.shape, queries)
    for position in np.moveaxis(np.sort(taken, axis=-1), -1, 0):
        ends += position < ends
    free = np.arange(width + 1, dtype=np.int32) < np.minimum(ends, sizes).astype(np.int32)[..., None]
    np.put_along_axis(free, np.minimum(taken, width), False, axis=-1)
    return free[..., :width]


def _independent(design: Design) -> Iterator[Block]:
    rng = np.random.default_rng(design.seed)
    width = design.window - design.shots
    cells = 16 * design.ways * design.window + (len(design.source.rows) if design.crossed else 0)
    for index, part in enumerate(row_slices(design.episodes, cells, _CELLS)):
        episodes = np.arange(part.stop - part.start)
        classes = _distinct(np.full(len(episodes), len(design.classes)), design.ways, rng)
        support = _supports(design, classes, episodes, rng)

        starts = design.source.starts[design.classes][classes.ravel(), None]
        offsets = _distinct(design.units[classes.ravel()] - design.shots, width, rng)
        window = starts + np.maximum(offsets, 0)
        for unit in np.sort(support.reshape(-1, design.shots), axis=1).T:
            window += window >= unit[:, None]  # step over the support
        members = np.arange(classes.size).reshape(classes.shape)
        asked = offsets[:, None] >= 0
        yield _block(design, index % 2, classes.ravel(), members, 0 * episodes, support, window, asked, rng)


def _distinct(sizes: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """A uniform set of `number` integers below each size. A smaller size is padded with -1."""
    largest = int(sizes.max(initial=0))
    if 16 < number < largest < number**2 // 8:
        keys = rng.random((*sizes.shape, largest), np.float32) + (np.arange(largest) >= sizes[..., None])
        lowest = np.argpartition(keys, number, axis=-1)[..., :number]
        return np.where(lowest < sizes[..., None], lowest, -1)
    # Floyd's method costs number^2, however large the sizes are.
    picks = np.empty((number, *sizes.shape), np.int32)
    for step in range(number):
        top = np.maximum(sizes - number + step, -1)
        pick = (rng.random(sizes.shape) * (top + 1)).astype(np.int32)
        picks[step] = np.where((picks[:step] == pick).any(axis=0) | (top < 0), top, pick)
    return np.moveaxis(picks, 0, -1)


def _supports(design: Design, classes: np.ndarray, rounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The units that label each of `classes` [episodes, ways]."""
    starts, groups = design.source.starts[design.classes], design.source.groups
    if groups is None:
        return starts[classes][..., None] + _distinct(design.units[classes], design.shots, rng)
    # Classes that chose freely could use up every speaker, say, between them. So each keeps the last quarter of its
    # groups, in one order for all classes, for queries.
    priority = rng.random((rounds[-1] + 1, groups.max() + 1))
    support = np.empty((classes.size, design.shots), np.intp)
    for start, size, slots in zip(starts, design.units, rows_by_class(classes.ravel(), len(starts)), strict=True):
        keys = priority[np.ix_(rounds[slots // design.ways], groups[start : start + size])]
        offered = max(design.shots, 3 * size // 4)
        free = np.argpartition(keys, offered, axis=1)
        support[slots] = start + np.take_along_axis(free, _distinct(np.full(len(slots), offered), design.shots, rng), 1)
    return support.reshape(*classes.shape, -1)


def _block(
    design: Design,
    half: int,
    classes: np.ndarray,
    members: np.ndarray,
    rounds: np.ndarray,
    support: np.ndarray,
    window: np.ndarray,
    asked: np.ndarray,
    rng: np.random.Generator,
) -> Block:
    source = design.source
    if source.groups is not None:  # a group that labels one class must not be queried for another
        episode = np.arange(len(members))[:, None, None] * (source.groups.max() + 1)
        clash = np.isin(episode + source.groups[window[members]], episode + source.groups[support])
        asked[members, rounds[:, None]] &= ~clash
    rows = source.pick_rows(support, rng), source.pick_rows(window, rng)
    return Block(half, classes, members, rounds, support, window, asked, *rows)
