"""A sheet of rows to label: a CSV file that has to survive a spreadsheet.

Spreadsheets turn ids into numbers and dates, and garble text. So each row also has a key that they leave alone: the
format's version, the reserve's seed, and a hash of the row's id and content. Then come, where they apply, a fair draw's
role and how many the round had; `g` and a hash of the picture; `m` for several tags a row; and `q` where the page has
put an apostrophe before the label.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shotcast.core.errors import InputError, listing
from shotcast.core.spreadsheets import unescaped
from shotcast.core.versions import Format
from shotcast.data.checks import as_text
from shotcast.data.copies import fingerprints
from shotcast.data.dataset import ROLES, Dataset
from shotcast.data.modality import modality_of
from shotcast.data.read.formats import read_table
from shotcast.data.read.names import plain_name
from shotcast.data.read.table import Table
from shotcast.data.rows import Layout
from shotcast.data.split.reserve import hashed

SHEET = Format("shotcast-sheet", [lambda same: same] * 2)
"""In version 1 the reserve is a fifth, in which each copy of a row has its own turn, and no key holds a role. Up to
version 2, a label's apostrophe is always taken for the page's."""
HEADER = ("round", "id", "example", "label", "role", "key")
_KEY = re.compile(
    r"v(?P<version>\d+)s(?P<seed>\d+)x(?P<mark>[0-9a-f]{12})(?:(?P<role>[rtp])(?P<alike>\d+))?"
    r"(?:g(?P<picture>[0-9a-f]{8}))?(?P<several>m?)(?P<quoted>q?)"
)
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


def picture_of(data: Dataset, row: int) -> str | None:
    """A hash of what the row's file holds now, if it is a picture and is at hand."""
    modality = modality_of(data.provenance.modality)
    with suppress(InputError):
        if modality.has_pixels and data.examples:
            return (modality.content_key(Path(data.examples[row])) or b"").hex()[:8]
    return None


def harmless(text: str) -> str:
    """With its control characters spelt out, since a terminal would obey them."""
    return re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def sheet_lines(
    data: Dataset, rows: np.ndarray, roles: Sequence[str], turn: int, seed: int, version: int, several: bool
) -> list[list[object]]:
    if data.with_numbered_pool() is not data and (data.examples is not None or turn > 1):
        raise InputError("A sheet names rows by their ids, and these have none. Give the pool ids, and suggest again.")
    data, sizes, lines = data.with_numbered_pool(), Counter(roles), list[list[object]]()
    draws = {role: f"{letter}{sizes[role]}" for letter, role in _LETTERS.items() if version > 1}
    for row, name, role, mark in zip(rows, ids_of(data, rows), roles, marks(data, rows).tolist(), strict=True):
        picture, example = picture_of(data, row), "" if data.examples is None else data.examples[row]
        key = f"v{version}s{seed}x{mark:012x}{draws.get(role, '')}{f'g{picture}' if picture else ''}{'m' * several}"
        lines.append([turn, harmless(name), harmless(example), "", role, key])
    return lines


@dataclass(frozen=True)
class Entry:
    """A line of a sheet as it came back."""

    place: str
    id: str
    example: str
    label: str
    role: str
    round: int
    key: str = ""
    version: int = SHEET.version
    seed: int | None = None
    mark: int | None = None
    alike: int | None = None
    """How many lines of its role its round had, where its key says so."""
    picture: str | None = None
    several: bool = False


def table_in(path: Path, encoding: str | None) -> Table | None:
    """If it could be one that a project wrote."""
    with suppress(InputError):
        if path.is_file() and path.stat().st_size <= _LARGEST:
            return read_table(path, Layout(encoding=encoding), always=True)
    return None


def texts_of(table: Table, name: str) -> list[str]:
    """A column's cells. One that is missing is blank."""
    found = table.called([plain_name(name)])
    cells = table.cells(found[0]).tolist() if found else [None] * table.rows
    return ["" if cell is None else as_text(cell).strip() for cell in cells]


def is_sheet(path: Path, encoding: str | None = None) -> bool:
    """Even one that has lost a column, lest its lines be taken for new rows."""
    table = table_in(path, encoding)
    missing = [name for name in HEADER if name != "example" and not (table and table.called([name]))]
    return len(missing) <= 1 and "round" not in missing


def read_sheet(path: Path, encoding: str | None = None) -> tuple[list[Entry], tuple[str, ...]]:
    table = read_table(path, Layout(encoding=encoding), always=True)
    if missing := [name for name in ("id", "label", "role") if not table.called([name]) or not table.rows]:
        raise InputError(
            f"{path} is not a sheet from `shotcast suggest`: it has no column {listing(map(repr, missing))}. "
            "Give the pool first and then its sheets, with their columns. Give other labels with --metadata."
        )
    lines = enumerate(zip(*(texts_of(table, name) for name in HEADER), strict=True))
    return [_entry(f"{path}, {table.where([row])}", *cells) for row, cells in lines], table.caveats


def _entry(place: str, turn: str, name: str, example: str, label: str, role: str, key: str) -> Entry:
    if not (number := re.fullmatch(r"(\d{,6})([.,]0+)?", turn)):
        raise InputError(f"{place}: the round has been changed to {turn!r}. Put its number back.")
    entry = Entry(place, unescaped(name), unescaped(example), label, role.lower() or "chosen", int(number[1] or 1) or 1)
    if parts := _KEY.fullmatch(key.lower()):
        SHEET.upgrade({}, version := int(parts["version"]), place)
        entry = replace(
            entry,
            label=unescaped(label).strip() if parts["quoted"] or version < 3 else label,
            key=parts[0].removesuffix("q"),
            version=version,
            seed=int(parts["seed"]),
            mark=int(parts["mark"], 16),
            picture=parts["picture"],
            several=bool(parts["several"]),
        )
        if version > 1:
            return replace(entry, role=_LETTERS.get(parts["role"], "chosen"), alike=int(parts["alike"] or 0) or None)
    if entry.role not in ROLES:
        raise InputError(f"{place}: the role has been changed to {role!r}. Put back 'chosen', 'random' or 'test'.")
    return entry
