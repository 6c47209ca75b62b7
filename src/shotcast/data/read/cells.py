"""What a column says of each row: a name, or as a label, a list of them."""

import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError
from shotcast.data.checks import as_text
from shotcast.data.read import label_studio, names
from shotcast.data.read.labels import blank_means_no_tag, no_labels, read_labels, read_tags
from shotcast.data.read.table import Table
from shotcast.data.read.tag_tables import from_columns
from shotcast.data.rows import Layout
from shotcast.data.tag_cells import NO_TAG, UNKNOWN, is_name, listed, separators_in, tags_in
from shotcast.data.tags import TagSet

Labels = tuple[np.ndarray, list[int], list[Caveat]]
"""With the rows that have none, and what to say of them."""


def read_names(table: Table, name: str, *, trim: bool = False) -> tuple[np.ndarray, list[int]]:
    """A column of labels, ids or groups, and its gaps. Without `trim`, padding that tells two names apart stays."""
    cells = table.cells(name)
    if _holds_lists(cells):
        lists = _lists(table, name, cells)
        if several := [row for row, cell in enumerate(lists) if cell and cell[1:]]:
            raise _not_names(table, name, several)
        cells = np.array([cell[0] if cell else None for cell in lists], object)
    if cells.dtype.kind not in "OUS":
        return cells, np.flatnonzero(cells != cells).tolist()
    values = cells.tolist()
    distinct = dict.fromkeys(values)
    blank = set(filter(_blank, distinct))
    tidy = {text: unicodedata.normalize("NFC", text) for text in distinct.keys() - blank if isinstance(text, str)}
    if trim or len({text.strip() for text in tidy.values()}) == len(set(tidy.values())):
        tidy = {text: value.strip() for text, value in tidy.items()}
    if any(text != value for text, value in tidy.items()):
        cells = np.array([tidy.get(value, value) for value in values], dtype=cells.dtype)
    return cells, [row for row, value in enumerate(values) if value in blank] if blank else []


def _blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str | bytes) and not cell.strip())


def _holds_lists(cells: np.ndarray) -> bool:
    return cells.ndim != 1 or (cells.dtype == object and any(isinstance(cell, list | dict) for cell in cells))


def _lists(table: Table, name: str, cells: Any) -> list[list[Any] | None]:
    """Each row's names. In rows of 0 and 1, those are the places of the ones."""
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    lists = [cell if isinstance(cell, list) else None if _blank(cell) else [cell] for cell in cells]
    width = max((len(cell) for cell in lists if cell), default=0)
    if width > 1 and all(len(cell) == width == cell.count(0) + cell.count(1) for cell in lists if cell):
        return [cell and [place for place, one in enumerate(cell) if one] for cell in lists]
    if odd := [row for row, cell in enumerate(lists) if not all(map(is_name, cell or ()))]:
        raise _not_names(table, name, odd)
    return lists


def _not_names(table: Table, name: str, rows: list[int]) -> InputError:
    return InputError(
        f"{name!r} in {table.path} does not hold one value for each row: see {table.where(rows)}. "
        "Give a single string or integer a row, or for tags, a list of them; from a labelling tool, export CSV."
    )


def labels_in(table: Table, columns: list[str], layout: Layout) -> Labels:
    several = layout.several or layout.separator not in (None, "none") or layout.blank == "no-tag"
    several |= UNKNOWN in table.columns
    if columns[1:]:
        tags = from_columns(table, columns, layout)
    else:
        tags = _tags(table, columns[0], replace(layout, several=several or layout.several))
    if tags and (several or any(each.unknown or len(each.present) != 1 for each in filter(None, tags))):
        found = read_tags(table.path, tags, layout)
    elif tags:
        labels = np.array([each and each.present[0] for each in tags], object)
        found = read_labels(table.path, labels, [row for row, each in enumerate(tags) if each is None], layout)
    else:
        found = _with_class_names(table, read_labels(table.path, *read_names(table, columns[0]), layout), layout)
    if len(found[0]) == len(found[1]) and layout.labelled:
        raise InputError(f"No row of {table.path} has a label. Fill them in, or name others with --label.")
    return found


def _tags(table: Table, name: str, layout: Layout) -> list[TagSet | None]:
    """Each row's tags, or nothing at all where the column has one label a row."""
    column = table.cells(name)
    if column.ndim == 0 or (column.ndim == 1 and column.dtype.kind not in "OU" and not layout.several):
        return []
    if TagSet in map(type, cells := column.tolist()):
        return cells
    if not _holds_lists(column) and not (cells := _parted(table, cells, layout)):
        return []
    lists = _lists(table, name, cells)
    says_none = layout.several is None and layout.blank != "unlabelled" and [] in cells
    if not (layout.several or says_none or any(cell and cell[1:] for cell in lists)):
        return []
    if label_studio.is_export(table) and "annotation_id" in table.columns:  # it was looked at, and nothing was ticked
        answered = table.cells("annotation_id").tolist()
        lists = [cell or (None if _blank(answer) else []) for cell, answer in zip(lists, answered, strict=True)]
    known = _class_names(table, len(lists))

    def named(tag: Any) -> Any:
        is_text = isinstance(tag, str | bytes)
        return unicodedata.normalize("NFC", as_text(tag)) if is_text else known.get(int(tag), int(tag))

    unknown = table.cells(UNKNOWN).tolist() if UNKNOWN in table.columns else [None] * len(lists)
    return [
        None
        if cell is None
        else TagSet.of((named(tag) for tag in cell if not _blank(tag)), listed(str(left_open)) or ())
        for cell, left_open in zip(lists, unknown, strict=True)
    ]


def _parted(table: Table, cells: list[Any], layout: Layout) -> list[Any]:
    """Cells of text as lists, if any is a list or joins several names."""
    none = no_labels(layout)
    texts = {cell: as_text(cell).strip() for cell in set(cells) if not _blank(cell)}
    distinct, known = set(texts.values()) - none, layout.classes
    printed = (layout.several or layout.separator != "none") and any(listed(text) is not None for text in distinct)
    separators = [] if printed else separators_in(table.path, distinct, known, layout.separator, layout.several)
    if not (printed or separators or layout.several):
        return []
    lists = {text: tags_in(text, separators, known) for text in distinct}
    explicit = printed or label_studio.is_export(table) or any(text.casefold() in NO_TAG for text in distinct)
    blank = [row for row, cell in enumerate(cells) if cell not in texts]
    no_tag = blank and (layout.blank or not explicit) and blank_means_no_tag(table, blank, layout)
    return [lists.get(texts[cell]) if cell in texts else [] if no_tag else None for cell in cells]


def _class_names(table: Table, rows: int) -> dict[int, str]:
    """The names of class numbers, where a file of arrays lists those."""
    found = table.called(names.CLASS_NAMES) if table.noun == "array" else []
    lists = [table.cells(name) for name in found if table.kind(name) in ("text", "whole")]
    lists = [known for known in lists if isinstance(known.flat[0], str) and len(set(known.tolist())) == len(known)]
    return dict(enumerate(lists[0].tolist())) if len(lists) == 1 and len(lists[0]) != rows else {}


def _with_class_names(table: Table, found: Labels, layout: Layout) -> Labels:
    numbers, blank, _ = found
    known = _class_names(table, len(numbers))
    if not known or not set(np.delete(numbers, blank).tolist()) <= {*known, -1}:
        return found
    labels = np.array([known.get(number, "-1") for number in numbers.tolist()], object)
    return read_labels(table.path, labels, blank, layout)
