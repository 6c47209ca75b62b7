"""A sheet of rows to label: a CSV file that has to survive a spreadsheet.

Spreadsheets turn ids into numbers and dates, and garble text. So each row also has a key that they leave alone: the
format's version, the reserve's seed, a hash of the row's id and content, and for a fair draw, its role and how many
the round had.
"""

import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shotcast.core.atomic import write_text
from shotcast.core.errors import InputError, listing
from shotcast.core.spreadsheets import unescaped, write_rows
from shotcast.core.versions import Format
from shotcast.data.checks import as_text
from shotcast.data.copies import fingerprints
from shotcast.data.dataset import ROLES, Dataset
from shotcast.data.modality import modality_of
from shotcast.data.read.formats import read_table
from shotcast.data.read.table import Table
from shotcast.data.rows import Layout
from shotcast.data.split.reserve import hashed

SHEET = Format("shotcast-sheet", [lambda same: same])
"""In version 1 the reserve is a fifth, in which each copy of a row has its own turn, and no key holds a role."""
HEADER = ("round", "id", "example", "label", "role", "key")
_KEY = re.compile(r"v(\d+)s(\d+)x([0-9a-f]{12})(?:([rtp])(\d+))?")
_LARGEST = 1 << 26
_LETTERS = {"r": "random", "t": "test", "p": ""}
"""A project's sheet shows no role, since the project knows it."""


def ids_of(data: Dataset, rows: np.ndarray) -> list[str]:
    return list(map(as_text, (rows if data.ids is None else data.ids[rows]).tolist()))


def marks(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """48 bits that tell a row from every other, and from what a changed pool has under its id."""
    if data.examples is None:
        contents = fingerprints(data.features, rows).tolist()
    else:
        contents = [modality_of(data.provenance.modality).lasting_part(data.examples[row]) for row in rows]
    return hashed(map("{}\0{}".format, ids_of(data, rows), contents), 0) >> np.uint64(16)


def sheet_lines(
    data: Dataset, rows: np.ndarray, roles: Sequence[str], turn: int, seed: int, version: int = SHEET.version
) -> list[list[object]]:
    if data.with_numbered_pool() is not data and (data.examples is not None or turn > 1):
        raise InputError("A sheet names rows by their ids, and these have none. Give the pool ids, and suggest again.")
    data, sizes = data.with_numbered_pool(), Counter(roles)
    examples = [""] * len(rows) if data.examples is None else [data.examples[row] for row in rows]
    tags = {role: f"{letter}{sizes[role]}" for letter, role in _LETTERS.items() if version > 1}
    keys = (f"v{version}s{seed}x{mark:012x}" for mark in marks(data, rows).tolist())
    lines = zip(ids_of(data, rows), examples, roles, keys, strict=True)
    return [[turn, name, example, "", role, key + tags.get(role, "")] for name, example, role, key in lines]


def check_new(path: str | os.PathLike[str]) -> None:
    if os.path.lexists(os.path.expanduser(path)):
        raise InputError(f"{path} exists, and may hold labels. A sheet is never replaced: choose another name.")


def write_sheet(lines: list[list[object]], path: str | os.PathLike[str]) -> None:
    check_new(path)
    write_rows(content := io.StringIO(), HEADER, lines)
    text = content.getvalue()
    write_text(path, text if text.isascii() else f"\ufeff{text}")  # without the mark, Excel takes UTF-8 for a code page


@dataclass(frozen=True)
class Entry:
    """A line of a sheet as it came back."""

    place: str
    id: str
    label: str
    role: str
    round: int
    version: int = SHEET.version
    seed: int | None = None
    mark: int | None = None
    alike: int | None = None
    """How many lines of its role its round had, where its key says so."""


def table_in(path: Path, encoding: str | None) -> Table | None:
    """If it could be one that a project wrote."""
    with suppress(InputError):
        if path.is_file() and path.stat().st_size <= _LARGEST:
            return read_table(path, Layout(encoding=encoding), always=True)
    return None


def texts_of(table: Table, name: str) -> list[str]:
    """A column's cells as they were written. One that is missing is blank."""
    found = table.called([name])
    cells = table.cells(found[0]).tolist() if found else [None] * len(table.cells(table.called(["id"])[0]))
    return ["" if cell is None else unescaped(as_text(cell)).strip() for cell in cells]


def is_sheet(path: Path, encoding: str | None = None) -> bool:
    """Even one that has lost a column, lest its lines be taken for new rows."""
    table = table_in(path, encoding)
    missing = [name for name in HEADER if name != "example" and not (table and table.called([name]))]
    return len(missing) <= 1 and "round" not in missing


def read_sheet(path: Path, encoding: str | None = None) -> tuple[list[Entry], tuple[str, ...]]:
    table = read_table(path, Layout(encoding=encoding), always=True)
    found = {name: table.called([name]) for name in HEADER}
    if missing := [name for name in ("id", "label", "role") if not found[name]]:
        raise InputError(
            f"{path} is not a sheet from `shotcast suggest`: it has no column {listing(map(repr, missing))}. "
            "Give the pool first and then its sheets, with their columns. Give other labels with --metadata."
        )

    entries = []
    for row, (name, label, role, turn, key) in enumerate(
        zip(*(texts_of(table, name) for name in ("id", "label", "role", "round", "key")), strict=True)
    ):
        place, parts = f"{path}, {table.where([row])}", _KEY.fullmatch(key.lower())
        if parts:
            SHEET.upgrade({}, parts[1], path)
        if not (number := re.fullmatch(r"(\d{,6})([.,]0+)?", turn)):
            raise InputError(f"{place}: the round has been changed to {turn!r}. Put its number back.")
        entry = Entry(place, name, label, role.lower() or "chosen", max(int(number[1] or 1), 1))
        if parts:
            entry = replace(entry, version=int(parts[1]), seed=int(parts[2]), mark=int(parts[3], 16))
        if parts and entry.version > 1:
            entry = replace(entry, role=_LETTERS.get(parts[4], "chosen"), alike=int(parts[5]) if parts[5] else None)
        elif entry.role not in ROLES:
            raise InputError(f"{place}: the role has been changed to {role!r}. Put back 'chosen', 'random' or 'test'.")
        entries.append(entry)
    return entries, table.caveats


def rows_of(data: Dataset, entries: Sequence[Entry]) -> list[int]:
    """Each line's row: by its key, or by its id where the key has gone."""
    pool, wanted = np.flatnonzero(~data.known), {entry.id for entry in entries}
    by_id = {name: row for row, name in zip(pool.tolist(), ids_of(data, pool), strict=True) if name in wanted}
    named = np.array(list(by_id.values()), np.intp)
    by_mark = dict(zip(marks(data, named).tolist(), named.tolist(), strict=True))
    if lost := [entry.mark for entry in entries if entry.mark is not None and entry.mark not in by_mark]:
        every = marks(data, pool)
        found = np.isin(every, np.array(lost, np.uint64))
        by_mark |= dict(zip(every[found].tolist(), pool[found].tolist(), strict=True))
    rows = []
    for entry in entries:
        row = by_id.get(entry.id) if entry.mark is None else by_mark.get(entry.mark)
        if row is None:
            raise InputError(
                f"{entry.place}: the pool has no unlabelled row {entry.id!r}, or has another example under that id. "
                "Give the pool that the sheet was made from, read with the same flags."
            )
        if by_id.get(entry.id, row) != row and ids_of(data, np.array([row]))[0].lstrip("0") != entry.id:
            raise InputError(
                f"{entry.place}: the id and the key are of different rows. Sort whole rows, not one column."
            )
        rows.append(row)
    return rows
