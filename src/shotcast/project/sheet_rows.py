"""The row of each line of a sheet. A line that shows another example than its row has is refused."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np

from shotcast.core.errors import InputError
from shotcast.core.retyping import could_be
from shotcast.data.dataset import Dataset
from shotcast.data.modality import modality_of
from shotcast.project.sheets import Entry, harmless, ids_of, marks, picture_of

_SORTED = "Sort whole rows, not one column."
_CHANGED = "Give the pool that the sheet was made from, read with the same flags."


def rows_of(data: Dataset, entries: Sequence[Entry]) -> list[int]:
    """For the lines of one sheet: by their keys, or by their ids where the keys have gone."""
    pool, wanted = np.flatnonzero(~data.known), {entry.id for entry in entries}
    by_id = {name: row for row, name in zip(pool.tolist(), ids_of(data, pool), strict=True) if name in wanted}
    named = np.array(list(by_id.values()), np.intp)
    by_mark = dict(zip(marks(data, named).tolist(), named.tolist(), strict=True))
    if any(entry.mark is not None and entry.mark not in by_mark for entry in entries):
        by_mark = dict(zip(marks(data, pool).tolist(), pool.tolist(), strict=True))
    # A project's ids are objects, and last. These are only places in a file.
    counted = data.ids is not None and data.ids.dtype != object and np.array_equal(data.ids, np.arange(len(data)))
    rows = []
    for entry in entries:
        row = by_id.get(entry.id) if entry.mark is None else by_mark.get(entry.mark)
        if row is None:
            cause = f"the pool has no unlabelled row {entry.id!r}, or has another example under that id"
            raise InputError(f"{entry.place}: {cause}. {_CHANGED}")
        if counted and entry.mark is None and not entry.example and entry.label:
            cause = "the line has no key and no example, and its id only counts the pool's rows"
            raise InputError(f"{entry.place}: {cause}. Put the column `key` back.")
        if entry.picture and picture_of(data, row) not in (None, entry.picture):
            raise InputError(f"{entry.place}: {entry.id} is no longer the picture that was offered. {_CHANGED}")
        rows.append(row)
    _check_examples(data, entries, rows)
    _check_ids(entries, ids_of(data, np.array(rows, np.intp)))
    return rows


def _check_examples(data: Dataset, entries: Sequence[Entry], rows: Sequence[int]) -> None:
    if data.examples is None:
        return
    own, pictures = [data.examples[row] for row in rows], modality_of(data.provenance.modality).has_pixels
    offered = set(own)
    for entry, example in zip(entries, own, strict=True):
        if entry.example == example or not re.sub(r"^#[A-Z/0]+[?!]?$|^Err:\d+$|[?#\s]", "", entry.example):
            continue  # the same; or lost, which shows no other row
        if pictures:  # their folder may have moved
            shown, name = (PureWindowsPath(path).name for path in (entry.example, example))
            same = entry.example not in offered and could_be(shown, name)
        else:
            same = could_be(entry.example, harmless(example)) or could_be(entry.example, example)
        if not same:
            raise InputError(
                f"{entry.place}: the example is {entry.example[:60]!r}, but the row that the line names has "
                f"{example[:60]!r}. {_SORTED} Leave the examples as they are. {_CHANGED}"
            )


def _check_ids(entries: Sequence[Entry], own: Sequence[str]) -> None:
    """Ids that a spreadsheet retyped, or that another tool counted anew, do no harm. Ids that changed places may."""
    offered = {name.lstrip("0") for name in own}
    changed = [entry for entry, name in zip(entries, own, strict=True) if entry.id.lstrip("0") != name.lstrip("0")]
    moved = [entry for entry in changed if entry.id and entry.id.lstrip("0") in offered]
    ids = {entry.id for entry in entries}
    counted_anew = any(ids == set(map(str, range(first, first + len(ids)))) for first in (0, 1))
    confirmed = all(entry.example for entry in moved) or {name.lstrip("0") for name in ids} != offered
    if len(moved) > len(changed) / 2 and not (counted_anew and confirmed):
        raise InputError(f"{moved[0].place}: the id and the key are of different rows. {_SORTED}")
