"""Groups that nobody named: a column such as `patient`, whose rows would flatter every figure if they were parted."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count
from shotcast.data.checks import as_text
from shotcast.data.read import names
from shotcast.data.read.cells import read_names
from shotcast.data.read.columns import Annotations
from shotcast.data.read.names import like, plain_name, quoted
from shotcast.data.read.table import Table
from shotcast.data.rows import Layout

_FEWEST = 3


def with_guessed_groups(
    found: Annotations, table: Table, layout: Layout, rows: int, content: Collection[str] = ()
) -> Annotations:
    """`content` has the columns of features or texts, where those are known."""
    labels = found.cells.get("labels")
    to_predict = layout.labelled is False and not layout.further
    miscounted = labels is not None and len(labels) != rows  # which is refused later, with its cause
    if layout.group is not None or "groups" in found.cells or to_predict or miscounted:
        return found
    taken = {*content, *found.used.values()} - ({found.used.get("ids")} if layout.further else set())
    free = [name for name in table.columns if name not in taken and like(name, names.GROUP, *names.IDS)]
    free = [name for name in free if table.kind(name) in ("text", "whole") and len(table.cells(name)) == rows]
    columns = {name: _groups(table, name, layout) for name in free}
    if layout.further:
        usable = _like_the_first(free, layout)
    else:
        shared = [name for name in free if _is_shared(table, name, columns[name][0], layout)]
        doubts = {name: _doubt(name, columns[name][0], labels, found.unlabelled) for name in shared}
        usable = [name for name in shared if not doubts[name]]
        if shared and not usable:
            note = (
                f"Rows share values of {shared[0]!r} but count as independent, since {doubts[shared[0]]}. That can "
                f"flatter every figure. If they belong together, give --group {shared[0]!r}; if not, --group none."
            )
            return replace(found, caveats=(*found.caveats, Caveat(Kind.UNGROUPED, note)))
    if not usable:
        return found

    name = min(usable, key=lambda name: len(set(columns[name][0])))
    groups, gaps = columns[name]
    if not all(_determines(columns[other][0], groups) for other in usable):
        raise InputError(
            f"Rows of {table.path} share values of {quoted(usable)}, and none of these holds the others. "
            "Give --group the one that will be new when the classifier is in use, or --group none."
        )
    choice = f"groups: {name!r}, unless --group none"
    if gaps:
        choice += f", with {count(len(gaps), 'row')} in no group"
    return replace(found, cells=found.cells | {"groups": groups}, further=found.further | {name: choice})


def _groups(table: Table, name: str, layout: Layout) -> tuple[np.ndarray, list[int]]:
    """A column and its gaps. A row with no value is a group of its own, which no other file shares."""
    values, gaps = read_names(table, name, trim=True)
    groups = np.array(list(map(as_text, values.tolist())), object) if gaps else values.astype(object)
    groups[gaps] = [f"{table.path}:{row}" if layout.further else f"row {row}" for row in gaps]
    return groups, gaps


def _like_the_first(free: list[str], layout: Layout) -> list[str]:
    """A further file follows the first, however few values it has itself."""
    if layout.first is not None and layout.first.groups is None:
        return []
    said = [plain_name(choice) for choice in (layout.first.choices if layout.first else ())]
    same = [name for name in free if any(choice.startswith(f"groups_{plain_name(name)}_unless") for choice in said)]
    return same or [name for name in free if like(name, names.GROUP)]


def _is_shared(table: Table, name: str, groups: np.ndarray, layout: Layout) -> bool:
    """A patient who has one row here may have more in another file. An id has to repeat too often for a slip."""
    if not like(name, names.GROUP):
        return table.repeats(name)
    distinct = len(set(groups))
    return distinct > 1 and (distinct < len(groups) or len(layout.apart) > 1)


def _doubt(name: str, groups: np.ndarray, labels: np.ndarray | None, blank: list[int]) -> str:
    """Why a column cannot be taken for the groups unasked, if it cannot."""
    distinct = len(set(groups))
    if distinct < _FEWEST:
        return "it has too few values to leave any out"
    known = np.empty(0) if labels is None else np.delete(labels, blank)
    groups = groups[:0] if labels is None else np.delete(groups, blank)
    if distinct <= len(set(known)) and _determines(known, groups):
        return "it only restates the labels"
    if not like(name, names.GROUP) and not (len(set(groups)) < len(groups) and _determines(groups, known)):
        return "it may be a count that starts again"
    return ""


def _determines(first: Collection[object], second: Collection[object]) -> bool:
    """Whether rows that share a value of `first` also share one of `second`."""
    return len(set(zip(first, second, strict=True))) == len(set(first))
