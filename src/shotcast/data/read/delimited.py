"""CSV and TSV as people save them. Every cell stays text, so that `NA`, `007` and `7` stay apart."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.core.files import Text
from shotcast.core.limits import check_limit
from shotcast.data.read.names import KNOWN, LABELS, plain_name
from shotcast.data.read.table import Table, cell_kind

_SAMPLE_LINES = 200
_CHUNK_CELLS = 1 << 20


@dataclass(frozen=True)
class _Shape:
    """One way to read a file, and how well the first rows bear it out."""

    dialect: dict[str, Any]
    names: list[str]
    start: int
    """The number of rows, empty ones aside, above the data."""
    skipped: list[str]
    """Those of them that are as wide as data."""
    fit: tuple[bool, bool, int]
    evident: bool


def read_delimited(text: Text, *, always: bool, gaps: bool) -> Table | None:
    """Without `always`, None for lines that show no sign of being a table, such as sentences with a few commas.

    With `gaps`, an empty line in a table of one column is a row.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # the default is less than one long document
    path, sample = text.path, list(islice((line for line in text if line.strip()), _SAMPLE_LINES))
    # Decimal commas split rows evenly too, so the comma comes after the tab and the semicolon.
    shapes = list(filter(None, (_shape(sample, delimiter) for delimiter in "\t;,| ")))
    if not shapes:
        raise InputError(f"{path} has no rows. Give a table with a header and a row for each example.")
    shape = max(shapes, key=lambda shape: shape.fit)
    if not always and not shape.evident:
        return None
    try:
        return _read(text, shape, shape.dialect, gaps)
    except csv.Error as error:
        if shape.dialect["delimiter"] == "\t":  # many programs write tabs with no quoting at all
            with suppress(InputError):
                return _read(text, shape, shape.dialect | {"quoting": csv.QUOTE_NONE}, gaps)
        raise InputError(
            f"{path}, line {error}: a quotation mark is not closed where its cell ends, or the file is cut short. "
            'Put the whole cell in quotes, and double each quote inside it ("").'
        ) from error


def _filled(row: list[str]) -> int:
    """A row's width, less its empty cells at the end. The fence of a block of Markdown is empty."""
    width = 0 if len(row) == 1 and re.fullmatch(r"```\w*", row[0]) else len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def _shape(sample: list[str], delimiter: str) -> _Shape | None:
    # Spaces after the delimiter are padding, not text, where every line has them.
    padded = delimiter != "\t" and all(f"{delimiter} " in line for line in sample[-20:])
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": padded or delimiter == " "}
    rows = [row for row in csv.reader(sample, **dialect) if _filled(row)]
    if not rows:
        return None
    width = min(Counter(map(len, reversed(rows))).most_common(1)[0][0], max(map(_filled, rows)))
    if delimiter == " " and (width < 3 or not _mostly_numbers(rows[-1])):
        return None
    wide = [index for index, row in enumerate(rows) if _filled(row) > width / 2 and not row[0].startswith("sep=")]
    start = next((index for index in wide[:6] if _is_header(rows, index)), wide[0] if wide else 0)
    names, body = [name.strip() for name in rows[start]], rows[start + 1 :]
    skipped = [delimiter.join(rows[index]) for index in wide if index < start and _filled(rows[index]) == width]
    known = any(plain_name(name) in KNOWN and name[-1] not in ",;|" for name in names)  # `text,` wants a split
    if _is_data(names, body, known):
        names, known = [f"column {index + 1}" for index in range(max(width, _filled(names)))], False
    else:
        start += 1
        if body and all(_filled(row) == len(names) + 1 for row in body) and len({row[0] for row in body}) == len(body):
            names = ["", *names] if _mostly_numbers(body[0]) else names  # R gives its row names no header
    even = sum(_filled(row) <= width <= len(row) for row in rows)
    # Sentences have a space after each comma, and may well start alike.
    labels = any(row[-1] == rows[-1][-1] for row in rows[:-1]) if padded else _recurs(rows[-1], rows)
    regular = even >= 0.9 * len(rows) and (delimiter == "\t" or _mostly_numbers(rows[-1]) or labels)
    fit = (known and _filled(names) > 1, known or width > 1, even)
    return _Shape(dialect, names, start, skipped, fit, fit[0] or (width > 1 and regular))


def _mostly_numbers(row: list[str]) -> bool:
    return sum(cell_kind(cell) in ("whole", "number") for cell in row) > _filled(row) / 2


def _recurs(row: list[str], below: list[list[str]]) -> bool:
    """Whether a cell of `row` occurs again in its column, as a label does and a heading does not."""
    cells = [cell.strip() for cell in row]
    others = [other for other in below if [cell.strip() for cell in other] != cells]
    return any(
        cell == again.strip() and cell_kind(cell) == "text"
        for other in others
        for cell, again in zip(cells, other, strict=False)
    )


def _is_header(rows: list[list[str]], index: int) -> bool:
    """Whether it names the labels; or the texts, in one column, where a title is as wide as a row."""
    named = any(plain_name(cell) in (*LABELS[0], *LABELS[1]) for cell in rows[index])
    named |= [cell.strip().lower() for cell in rows[index]] == ["text"] and plain_name(rows[0][0]) not in KNOWN
    return named and (index == 0 or not _recurs(rows[index], rows[index + 1 :]))


def _is_data(row: list[str], below: list[list[str]], known: bool) -> bool:
    """Whether the table has no header, so that its first row is an example."""
    kinds = [cell_kind(cell) for cell in row]
    wholes = [cell for cell, kind in zip(row, kinds, strict=True) if kind == "whole"]
    counted = len(wholes) > 1 and any(wholes == [str(first + n) for n in range(len(wholes))] for first in (0, 1))
    if "number" in kinds or "vector" in kinds or (len(row) == 1 and row[0].count(" ") > 2):
        return True
    if any(plain_name(cell) in LABELS[0] for cell in row):
        return False
    return (bool(wholes) and not counted and not known) or (not known and _recurs(row, below))


def _records(lines: Iterable[str], dialect: dict[str, Any], start: int, gaps: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows past the first `start`, each with the line that it starts on. Empty lines at the end are never rows."""
    reader = csv.reader(lines, strict=True, **dialect)
    line, seen, empty = 1, 0, list[int]()
    try:
        for row in reader:
            if reader.line_num > line and _swallows_rows(row, dialect["delimiter"]):
                raise csv.Error
            if seen < start:
                seen += bool(_filled(row))
            elif _filled(row) or (gaps and row == [""]):
                yield from ((number, [""]) for number in empty)
                yield line, row
                empty.clear()
            elif gaps:
                empty.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"{line:,}") from error


def _swallows_rows(row: list[str], delimiter: str) -> bool:
    """Whether a row's lines are rows themselves, between two stray quotes. Prose has commas, but seldom tabs."""
    lines = [line.split(delimiter) for line in delimiter.join(row).split("\n") if line]
    whole = [cells for cells in lines if len(cells) == len(row) > 1 and cells[0].strip()]
    whole = [cells for cells in whole if any(re.search(r"\w{3}", cell) for cell in cells)]
    if delimiter == "\t":
        return len(lines) > 1 and len(whole) > len(lines) / 2 and max(map(len, whole)) <= len(lines[0])
    return len(whole) == len(lines) > 3 and all(cell[:1].strip() for cells in whole for cell in cells)


def _read(text: Text, shape: _Shape, dialect: dict[str, Any], gaps: bool) -> Table:
    path, names = text.path, [name or f"Unnamed: {index}" for index, name in enumerate(shape.names)]
    width = len(names)
    check_limit("dimensions", width)
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path} has more than one column named {listing(map(repr, repeated))}. Rename them.")
    columns: list[list[pa.Array]] = [[] for _ in names]
    numbers = array("q")
    cells: list[str] = []

    def flush() -> None:
        block = pa.array(cells, pa.large_string())
        for index, chunks in enumerate(columns):
            chunks.append(block.take(np.arange(index, len(cells), width)))
        cells.clear()
        check_limit("rows", len(numbers))

    for line, row in _records(text, dialect, shape.start, gaps and width == 1):
        if _filled(row) > width:
            raise InputError(
                f"{path}, line {line:,}: {_filled(row):,} cells under a header of {width:,}. "
                f"Put quotes around any cell that holds {dialect['delimiter']!r}."
            )
        if row[0].strip() == shape.names[0] and [cell.strip() for cell in row] == shape.names:
            continue  # the header again, where files were joined
        numbers.append(line)
        cells += row if len(row) == width else (row + [""] * width)[:width]
        if len(cells) >= max(_CHUNK_CELLS, 256 * width):
            flush()
    flush()
    if not numbers:
        raise InputError(f"{path} has a header but no rows. Give a row for each example.")
    above = f"Read past {count(len(shape.skipped), 'line')} above the header: {listing(map(repr, shape.skipped), 2)}."
    readers: dict[str, Any] = {name: partial(list, chunks) for name, chunks in zip(names, columns, strict=True)}
    caveats = (*text.caveats, Caveat(Kind.LINES_SKIPPED, above)) if shape.skipped else text.caveats
    return Table(path, readers, lines=numbers, caveats=caveats, rows=len(numbers))
