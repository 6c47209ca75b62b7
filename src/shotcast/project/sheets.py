"""A sheet of rows to label: a CSV file that has to survive a spreadsheet.

Spreadsheets turn ids into numbers and dates, and garble text. So each row also has a key that they leave alone: the
format's version, the reserve's seed, and a hash of the row's id and content.
"""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shotcast.choosing.reserve import hashed
from shotcast.choosing.suggesting import Suggestions
from shotcast.core.atomic import write_text
from shotcast.core.errors import InputError, listing
from shotcast.core.spreadsheets import unescaped, write_rows
from shotcast.core.versions import Format
from shotcast.data.checks import as_text
from shotcast.data.copies import fingerprints
from shotcast.data.embeddings import ROLES, Unlabelled
from shotcast.data.read.formats import read_table
from shotcast.data.rows import Layout

SHEET = Format("shotcast-sheet")
HEADER = ("round", "id", "example", "label", "role", "key")
_KEY = re.compile(r"v(\d+)s(\d+)x([0-9a-f]{12})")


def ids_of(pool: Unlabelled, rows: np.ndarray) -> list[str]:
    return list(map(as_text, (rows if pool.ids is None else pool.ids[rows]).tolist()))


def marks(pool: Unlabelled, rows: np.ndarray) -> np.ndarray:
    """48 bits that tell a row from every other, and from what a changed pool has under its id."""
    if pool.examples is None:
        contents = fingerprints(pool.features, rows).tolist()
    elif pool.provenance.modality == "image":  # the folder may move
        contents = [os.path.basename(pool.examples[row]) for row in rows]
    else:
        contents = ["".join(pool.examples[row].split()) for row in rows]
    return hashed(map("{}\0{}".format, ids_of(pool, rows), contents), 0) >> np.uint64(16)


def sheet_rows(found: Suggestions) -> list[list[object]]:
    pool, rows = found._pool, found.rows
    if pool.ids is None and (pool.examples is not None or found.round > 1):
        raise InputError("A sheet names rows by their ids, and these have none. Give the pool ids, and suggest again.")
    examples = [""] * len(rows) if pool.examples is None else [pool.examples[row] for row in rows]
    keys = (f"v{SHEET.version}s{found.seed}x{mark:012x}" for mark in marks(pool, rows).tolist())
    lines = zip(ids_of(pool, rows), examples, found.roles.tolist(), keys, strict=True)
    return [[found.round, name, example, "", role, key] for name, example, role, key in lines]


def check_new(path: str | os.PathLike[str]) -> None:
    if os.path.lexists(os.path.expanduser(path)):
        raise InputError(f"{path} exists, and may hold labels. A sheet is never replaced: choose another name.")


def write_sheet(found: Suggestions, path: str | os.PathLike[str]) -> None:
    check_new(path)
    write_rows(content := io.StringIO(), HEADER, sheet_rows(found))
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
    seed: int | None
    mark: int | None


def read_sheet(path: Path, encoding: str | None = None) -> tuple[list[Entry], tuple[str, ...]]:
    table = read_table(path, Layout(encoding=encoding), always=True)
    found = {name: table.called([name]) for name in HEADER}
    if missing := [name for name in ("id", "label", "role") if not found[name]]:
        raise InputError(
            f"{path} is not a sheet from `shotcast suggest`: it has no column {listing(map(repr, missing))}. "
            "Give the pool first and then its sheets, with their columns. Give other labels with --metadata."
        )

    def column(name: str) -> Iterator[str]:
        cells = table.cells(found[name][0]).tolist() if found[name] else [None] * len(table.cells(found["id"][0]))
        return ("" if cell is None else unescaped(as_text(cell)).strip() for cell in cells)

    entries = []
    for row, (name, label, role, turn, key) in enumerate(
        zip(*map(column, ("id", "label", "role", "round", "key")), strict=True)
    ):
        place, parts = f"{path}, {table.places([row])}", _KEY.fullmatch(key.lower())
        if parts:
            SHEET.upgrade({}, parts[1], path)
        if not (number := re.fullmatch(r"(\d{,6})([.,]0+)?", turn)):
            raise InputError(f"{place}: the round has been changed to {turn!r}. Put its number back.")
        if (role.lower() or "chosen") not in ROLES:
            raise InputError(f"{place}: the role has been changed to {role!r}. Put back 'chosen' or 'test'.")
        seed, mark = (int(parts[2]), int(parts[3], 16)) if parts else (None, None)
        entries.append(Entry(place, name, label, role.lower() or "chosen", max(int(number[1] or 1), 1), seed, mark))
    return entries, table.caveats
