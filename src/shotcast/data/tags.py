"""Several labels a row, in the forms that users hand them over."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.errors import InputError
from shotcast.core.results import Label

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True, order=True)
class TagSet:
    """One row's label. A tag that is neither `present` nor `unknown` is absent, so TagSet() says that none applies."""

    present: tuple[Label, ...] = ()
    unknown: tuple[Label, ...] = ()

    @classmethod
    def of(cls, present: Iterable[Any] = (), unknown: Iterable[Any] = ()) -> "TagSet":
        given, unasked = ({_name(tag) for tag in tags} for tags in (present, unknown))
        return cls(tuple(sorted(given, key=str)), tuple(sorted(unasked - given, key=str)))

    def __iter__(self) -> Iterator[Label]:
        return iter(self.present)

    def __str__(self) -> str:
        return ", ".join(map(str, self.present)) or "no tag"


def _name(tag: Any) -> Label:
    if isinstance(tag, str) and tag.strip():
        return str(tag)
    if isinstance(tag, Integral):
        return int(tag)
    raise InputError(f"The tag {tag!r} is no name. Give lists of names, or a matrix that holds only 0 and 1.")


def as_tags(values: Any, columns: Any = None) -> tuple[np.ndarray, list[Label] | None] | None:
    """A TagSet for each row, and a matrix's columns. None where the values are one label a row."""
    columns = getattr(values, "columns", columns)
    values = values.toarray() if hasattr(values, "toarray") else values
    if not isinstance(values, list | tuple):
        values = to_host(values)
        if values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf":
            return _from_matrix(values, columns)
        if values.ndim == 0 or values.dtype.kind not in "OU" or values.shape[1:] == (1,):
            return None
    if not len(values) or not isinstance(values[0], (*_COLLECTIONS, TagSet)):
        return None
    for row, tags in enumerate(values):
        if not isinstance(tags, (*_COLLECTIONS, TagSet)):
            raise InputError(f"Row {row} (counting from 0) has the label {tags!r}. Give every row a list, or none.")
    if all(map(_is_line, values)) and len(set(map(len, values))) == 1:
        table = np.array([list(tags) for tags in values], float)
        if table.shape[1] == 1:
            return None
        if np.isin(table[~np.isnan(table)], (0, 1)).all():
            return _from_matrix(table, columns)
    return np.array([tags if isinstance(tags, TagSet) else TagSet.of(tags) for tags in values], object), None


def _is_line(cells: Any) -> bool:
    """Whether it could be a row of a matrix."""
    ordered = isinstance(cells, list | tuple | np.ndarray) and len(cells) > 0
    return ordered and all(isinstance(cell, Real | np.bool_) for cell in cells)


def _from_matrix(table: np.ndarray, columns: Any) -> tuple[np.ndarray, list[Label]]:
    """NaN is a tag that nobody was asked about."""
    unknown = np.isnan(table)
    if not np.isin(table[~unknown], (0, 1)).all():
        raise InputError(f"The labels have shape {table.shape}. Give one for each row, or a 0 or 1 for each tag.")
    names = np.array([_name(name) for name in (range(table.shape[1]) if columns is None else columns)], object)
    if len(set(names)) != table.shape[1]:
        raise InputError(f"The labels have {table.shape[1]} columns for {len(set(names))} tags. Give each tag one.")
    lines, alike = np.unique(np.where(unknown, -1, table).astype(np.int8), axis=0, return_inverse=True)
    distinct = np.array([TagSet.of(names[line > 0], names[line < 0]) for line in lines], object)
    return distinct[alike.ravel()], names.tolist()
