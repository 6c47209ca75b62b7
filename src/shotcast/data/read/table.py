"""Named columns that are read on demand, whether they come from a table or from a file of arrays."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import InputError
from shotcast.data.read.names import among, numbered, plain_name, quoted
from shotcast.data.rows import Layout, where

NUMBER = r"[-+\u2212]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+\u2212]?\d+)?"
# What Python, NumPy, torch and PostgreSQL print around the numbers of a vector.
WRAPPING = re.compile(r"\b(?:np\.float\d+|array|tensor)\b|,\s*(?:dtype|device|shape|grad_fn)=.*|[][(){}']", re.DOTALL)
_VECTOR = re.compile(r"[-+\u2212\d.eE]+(?:[\s,;|]+(?:[-+\u2212\d.eE]+|-?nan|-?inf))+[\s,]*", re.IGNORECASE)
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8|RIFF|GIF8|II\*\0|MM\0\*|BM..[\0-\x0f]\0|\0\0\0.(ftyp|jP)", re.DOTALL)


class NoContentError(InputError):
    """A table has no features where those were looked for, or no examples."""


class NoLabelsError(InputError):
    """Labels are needed, and nothing in or beside the file could be them."""


def is_missing(cell: Any) -> bool:
    """An empty cell, as Python, NumPy and pandas write it."""
    return (
        cell is None or (isinstance(cell, float | np.floating) and math.isnan(cell)) or type(cell).__name__ == "NAType"
    )


def cell_kind(cell: Any) -> str:
    """One of "empty", "whole", "number", "vector", "text", "image" or "other"."""
    if cell is None or cell != cell:
        return "empty"
    if isinstance(cell, int | float):
        return "whole" if isinstance(cell, int) or cell.is_integer() else "number"
    if isinstance(cell, list):
        return "vector" if cell and cell_kind(cell[0]) in ("whole", "number", "vector", "empty") else "other"
    if not isinstance(cell, str):
        content = cell.get("bytes") if isinstance(cell, dict) else cell
        return "image" if isinstance(content, bytes) and _IMAGE.match(content) else "other"
    cell = cell.strip()
    if not cell:
        return "empty"
    if re.fullmatch(NUMBER, cell):
        return "whole" if re.fullmatch(r"[-+\u2212]?\d+(?:[.,]0)?", cell) else "number"
    if re.fullmatch(r"[-+\u2212]?\d{1,3}(?:[ .,'\u2019\xa0\u202f]\d{3})+(?:[.,]\d+)?", cell):
        return "number"  # with thousands separators, which reading it will then refuse by name
    return "vector" if _VECTOR.fullmatch(WRAPPING.sub("", cell).strip()) else "text"


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    columns: Mapping[str, Callable[[], Any]]
    """Each gives a NumPy array, or the column's Arrow chunks."""
    noun: str = "column"
    lines: Sequence[int] | None = None
    """Each row's line in a text file."""
    caveats: tuple[str, ...] = ()
    rows: int = 0
    """The length of Arrow columns. Arrays each have their own."""
    files: tuple[Path, ...] = ()
    """What was read for it, beside `path`."""
    splits: Sequence[str] = ()
    """Each row's split, such as "train", where the table was put together from several."""
    _kinds: dict[str, str] = field(default_factory=dict, init=False)

    def called(self, usual: Collection[str]) -> list[str]:
        return [name for name in self.columns if plain_name(name) in usual]

    def named(self, given: object, option: str) -> str:
        """The column that the user asked for, in any case or spacing."""
        found = [str(given)] if str(given) in self.columns else self.called([plain_name(str(given))])
        if len(found) != 1:
            there = quoted(self.columns)
            raise InputError(f"{self.path} has no {self.noun} {str(given)!r}. Give {option} one of {there}.")
        return found[0]

    def which(self, what: str, option: str, found: list[str]) -> InputError:
        return InputError(f"Which {self.noun} of {self.path} holds the {what}? Give {option} one of {quoted(found)}.")

    def matching(self, column: str, option: str = "--column") -> list[str]:
        """The columns that a name, a pattern, or several of them with commas pick."""
        if column in self.columns:
            return [column]
        matches = [name for name in self.columns if fnmatchcase(name, column.strip())]
        if matches:
            in_order = numbered(matches)
            return in_order if len(in_order) == len(matches) else matches
        if "," in column and not self.called([plain_name(column)]):
            return list(dict.fromkeys(name for part in column.split(",") for name in self.matching(part, option)))
        return [self.named(column, option)]

    def asked(self, layout: Layout) -> list[str] | None:
        """The columns that --column picks, or that are expected. Where both agree, the expected order holds."""
        given = None if layout.column is None or self.noun == "line" else self.matching(layout.column)
        expected = () if self.noun in ("line", "array") else layout.expected or ()
        found = among(expected, given or self.columns)
        missing = [name for name in expected if name not in found]
        if found and missing and not given:
            raise InputError(f"{self.path} lacks {quoted(missing)}, which the training rows had. Add what is missing.")
        return list(found.values()) if found and not missing else given

    def repeats(self, name: str) -> bool:
        """Whether a column sorts the rows into a few sets, as labels and groups do."""
        if self.kind(name) not in ("text", "whole"):
            return False
        cells = [cell for cell in map(str, self.cells(name).tolist()) if cell.strip() not in ("", "None", "nan")]
        return 1 < len(set(cells)) <= 0.75 * len(cells)

    def mostly(self, name: str, pattern: str) -> bool:
        head = self.head(name)
        return sum(bool(re.fullmatch(pattern, str(cell).strip())) for cell in head) > len(head) / 2

    def chunks(self, name: str) -> Iterator[Any]:
        column = self.columns[name]()
        return iter([column] if isinstance(column, np.ndarray) else column)

    def cells(self, name: str) -> np.ndarray:
        """A column as it is stored, with None in its gaps."""
        column = self.columns[name]()
        if isinstance(column, np.ndarray):
            return column
        return np.fromiter((cell for chunk in column for cell in chunk.to_pylist()), object)

    def head(self, name: str) -> list[Any]:
        """A column's first cells that are not empty."""
        for chunk in self.chunks(name):
            for start in range(0, len(chunk), 32):
                part = chunk[start : start + 32]
                cells = part.tolist() if isinstance(part, np.ndarray) else part.to_pylist()
                if filled := [cell for cell in cells if cell_kind(cell) != "empty"]:
                    return filled
        return []

    def kind(self, name: str) -> str:
        """The `cell_kind` of most of a column's first cells."""
        if name not in self._kinds:
            self._kinds[name] = self._kind(name)
        return self._kinds[name]

    def _kind(self, name: str) -> str:
        try:
            first = next(self.chunks(name), None)
        except InputError:  # a pickled array only matters if it is asked for
            return "other"
        if isinstance(first, np.ndarray) and first.ndim != 1:
            return "vector" if first.ndim > 1 and first.dtype.kind in "fiub" else "other"
        kinds = Counter(map(cell_kind, self.head(name)))
        if kinds["number"]:
            kinds["number"] += kinds.pop("whole", 0)
        return kinds.most_common(1)[0][0] if kinds else "empty"

    def where(self, rows: Sequence[int]) -> str:
        return where(rows, self.lines)


def table_of(path: Path, columns: Mapping[str, Sequence[Any]], **more: Any) -> Table:
    """A table of Python values."""
    cells = {name: np.fromiter(values, object, len(values)) for name, values in columns.items()}
    return Table(
        path, {name: each.view for name, each in cells.items()}, rows=max(map(len, cells.values()), default=0), **more
    )
