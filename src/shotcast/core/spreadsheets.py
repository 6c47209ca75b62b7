"""Predictions as CSV that a spreadsheet shows and does not run."""

from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Number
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
    value = "" if value is None else escaped(value)
    return str(value) if isinstance(value, Number) else '"' + str(value).replace('"', '""') + '"'
