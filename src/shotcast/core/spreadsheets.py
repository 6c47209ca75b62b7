"""Predictions as CSV that a spreadsheet shows and does not run."""

import csv
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TextIO

_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def escaped(value: object) -> object:
    """Text that would start a formula gets an apostrophe before it. Numbers stay numbers."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return float(f"{value:.7g}")
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def unescaped(cell: str) -> str:
    """Text as it was before it was written."""
    return cell[1:] if escaped(cell[1:]) == cell else cell


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # All text is quoted, so that a spreadsheet set to split at semicolons or tabs finds no new cell inside one.
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    file.write(",".join(header) + "\n")
    rows = iter(rows)
    while some := list(islice(rows, 10_000)):
        writer.writerows(zip(*map(_escaped_column, zip(*some, strict=True)), strict=True))


def _escaped_column(cells: Sequence[object]) -> Iterable[object]:
    """Labels and flags repeat, so each is escaped once."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int}:
        return cells
    return map({cell: escaped(cell) for cell in set(cells)}.get if kinds in ({str}, {bool}) else escaped, cells)
