"""CSV that a spreadsheet shows and does not run."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Number
from os import PathLike
from typing import TextIO

from shotcast.core.atomic import replacing

# With the signs' full-width forms, and with any apostrophes that the text has itself, so that escaping can be undone.
_FORMULA = re.compile(r"'*(\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r])")


def escaped(value: object) -> object:
    """Text that would start a formula gets an apostrophe before it. Numbers stay numbers."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return float(f"{value:.7g}")
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescaped(cell: str) -> str:
    """Text as it was before it was written."""
    return cell[1:] if escaped(cell[1:]) == cell else cell


def write_csv(
    path: str | PathLike[str], header: Sequence[str], rows: Iterable[Sequence[object]], *, new: bool = False
) -> None:
    """Without a byte-order mark, Excel takes UTF-8 for a code page, and saves other scripts as question marks."""
    with (
        replacing(path, new=new) as scratch,
        open(scratch, "w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, header, rows)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """By columns, which is four times as fast as `csv.writer` with every cell escaped."""
    file.write(",".join(header) + "\n")
    rows = iter(rows)
    while some := list(islice(rows, 10_000)):
        lines = zip(*map(_column, zip(*some, strict=True)), strict=True)
        file.write("\n".join(map(",".join, lines)) + "\n")


def _column(cells: Sequence[object]) -> Iterable[str]:
    kinds = set(map(type, cells))
    if kinds in ({int}, {float}):
        return map(str if int in kinds else "{:.7g}".format, cells)
    if kinds <= {str, bool, type(None)}:  # labels and flags repeat, so each is written out once
        return map({cell: _cell(cell) for cell in set(cells)}.__getitem__, cells)
    return map(_cell, cells)


def _cell(value: object) -> str:
    """All text is quoted, so that a spreadsheet set to split at semicolons or tabs finds no new cell inside one."""
    if isinstance(value, list | tuple):
        value = json.dumps(value, ensure_ascii=False)
    value = "" if value is None else escaped(value)
    return str(value) if isinstance(value, Number) else '"' + str(value).replace('"', '""') + '"'
