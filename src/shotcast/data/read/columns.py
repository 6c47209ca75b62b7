"""Which column holds the labels, the ids, the groups and the roles. What is not obvious is said, or asked for."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count
from shotcast.data.checks import as_text
from shotcast.data.read import label_studio, names
from shotcast.data.read.labels import read_labels
from shotcast.data.read.names import like, plain_name, quoted
from shotcast.data.read.splits import with_test_split
from shotcast.data.read.table import NoLabelsError, Table
from shotcast.data.rows import UNLABELLED, Layout, Rows

_DATE = r"\d{1,4}[-./]\d\d?[-./]\d{1,4}([ T].*)?"


def _label_column(table: Table, layout: Layout, taken: Collection[str | None]) -> tuple[str | None, list[Caveat]]:
    if layout.label is not None:
        return table.named(layout.label, "--label"), []
    free = [name for name in table.columns if name not in taken]
    unlabelled = layout.pile and layout.labelled is None and layout.unlabelled is None
    for usual in names.LABELS:
        found = [name for name in table.called(usual) if name in free]
        found = [name for name in found if plain_name(name) != "y" or table.kind(name) != "number"]
        if unlabelled and usual != names.LABELS[0]:  # a `category` that every row has leaves none to label
            found = [name for name in found if plain_name(name) != "tags" and _has_gaps(table, name, layout)]
        if len(found) == 1:
            return found[0], []
        if found:
            raise table.which("labels", "--label", found)
    if len(table.columns) == 1 and free and not table.called(names.TEXTS):
        return free[0], []
    if exported := label_studio.is_export(table):
        free = [name for name in free if name not in label_studio.BOOKKEEPING]
    elif "other" in map(table.kind, table.called(["annotations"])):
        raise InputError(f"{table.path} nests its labels in 'annotations'. Export it as CSV, and give that.")
    series = {name for name in names.numbered(free) if not like(name, names.MADE_UP)}
    found = [name for name in free if name not in series and not table.mostly(name, _DATE)]
    found = [name for name in found if table.repeats(name) or (exported and table.kind(name) == "other")]
    likely = [name for name in found if not like(name, names.BOOKKEEPING, *names.TEXTS, *names.IMAGES)]
    if len(likely) == 1 and (exported or (like(likely[0], names.MADE_UP) and not unlabelled)):
        return likely[0], []
    if len(likely) == 1 and table.kind(likely[0]) == "text" and not unlabelled:
        note = f"The labels were taken from {likely[0]!r}, the only {table.noun} that looks like them."
        return likely[0], [Caveat(Kind.LABELS_GUESSED, note)]
    if layout.labelled is None:
        found = [name for name in found if not like(name, names.GROUP, *names.IDS)]
        note = f"The rows were taken as unlabelled. If they have labels, give --label one of {quoted(found)}."
        return None, [Caveat(Kind.NO_LABELS, note)] if found else []
    if found:
        raise table.which("labels", "--label", found)
    raise NoLabelsError(
        f"Found no labels in {table.path}, which holds {quoted(table.columns)}. "
        f"Give --label the {table.noun} that has them, or a file with one label for each row."
    )


def _has_gaps(table: Table, name: str, layout: Layout) -> bool:
    return bool(layout.no_label) or table.noun == "array" or any(map(_blank, table.cells(name).tolist()))


def _single(table: Table, name: str) -> np.ndarray:
    """A column with one value a row. A list of one item is that item, and a one-hot row is the index of its 1."""
    cells = table.cells(name)
    if cells.ndim == 1 and not (cells.dtype == object and any(isinstance(cell, list | dict) for cell in cells)):
        return cells
    lists = [cell if isinstance(cell, list) else [] if cell is None else [cell] for cell in cells.tolist()]
    width = max(map(len, lists), default=0)
    one_hot = (len(cell) == width == cell.count(0) + min(cell.count(1), 1) for cell in lists if cell)
    if width > 1 and all(one_hot):
        lists = [[cell.index(1)] if 1 in cell else [] for cell in lists]
    several = [row for row, cell in enumerate(lists) if cell[1:] or (cell and isinstance(cell[0], list | dict))]
    if several:
        raise InputError(
            f"{name!r} in {table.path} does not hold one value for each row: see {table.where(several)}. "
            "Give a single string or integer a row; from a labelling tool, export CSV."
        )
    return np.array([cell[0] if cell else None for cell in lists], object)


def _blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str | bytes) and not cell.strip())


def read_names(table: Table, name: str, *, trim: bool = False) -> tuple[np.ndarray, list[int]]:
    """A column of labels, ids or groups, and its gaps. Without `trim`, padding that tells two names apart stays."""
    cells = _single(table, name)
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


def _with_class_names(table: Table, labels: np.ndarray, blank: list[int]) -> np.ndarray:
    """Class numbers as names, where a file of arrays lists those."""
    found = table.called(names.CLASS_NAMES) if table.noun == "array" else []
    lists = [table.cells(name) for name in found if table.kind(name) in ("text", "whole")]
    lists = [known for known in lists if isinstance(known.flat[0], str) and len(set(known.tolist())) == len(known)]
    if len(lists) != 1 or len(lists[0]) == len(labels):
        return labels
    known = dict(enumerate(lists[0].tolist()))
    if not set(np.delete(labels, blank).tolist()) <= {*known, -1}:
        return labels
    return np.array([known.get(label, "-1") for label in labels.tolist()], object)


def _labels(table: Table, name: str, layout: Layout) -> tuple[np.ndarray, list[int], list[Caveat]]:
    numbers, blank, caveats = read_labels(table.path, *read_names(table, name), layout)
    if len(blank) == len(numbers) and layout.labelled:
        raise InputError(f"No row of {table.path} has a label. Fill them in, or name others with --label.")
    labels = _with_class_names(table, numbers, blank)
    return (labels, blank, caveats) if labels is numbers else read_labels(table.path, labels, blank, layout)


@dataclass(frozen=True, eq=False)
class Annotations:
    """What a table says about its rows, apart from their content."""

    table: Table
    used: dict[str, str]
    """The column of each of "labels", "ids", "groups" and "roles" that was found."""
    cells: dict[str, np.ndarray]
    unlabelled: list[int]
    caveats: tuple[str, ...]
    guessed: dict[str, str] = field(default_factory=dict)
    """A column of groups that is not among `used`, with the words that say so."""

    def onto(self, rows: Rows, layout: Layout, splits: Sequence[str] = ()) -> Rows:
        for part, value in self.cells.items():
            if len(value) != len(rows):
                raise InputError(
                    f"There are {len(rows):,} rows of features, but {self.table.path} has {len(value):,} {part}. "
                    "Give one for each row, in the same order, or join the two by a column with --id."
                )
        beside = "" if self.table.path == rows.files[0] else f" in {self.table.path.name}"
        choices = (*rows.choices, *(f"{part}: {name!r}{beside}" for part, name in self.used.items()))
        files = tuple(dict.fromkeys((*rows.files, self.table.path, *self.table.files)))
        given: dict[str, Any] = self.cells
        rows = replace(rows, **given, choices=(*choices, *self.guessed.values()), files=files).noting(*self.caveats)
        return set_aside(with_test_split(rows, splits, self.unlabelled, layout), self.unlabelled)


def set_aside(rows: Rows, blank: list[int]) -> Rows:
    """Keep the rows `blank` as unlabelled, but for those whose features are of no use."""
    if not blank:
        return rows
    spoilt = []
    if not rows.raw and rows.values.dtype.kind == "f":
        spoilt = [row for row in blank if not (np.abs(rows.values[row]) < np.float64(1e70)).all()]
    note = f"Took {count(len(blank), 'row')} with no label as unlabelled: {rows.where(blank)}."
    if spoilt:
        note += f" Left out those with no usable features: {rows.where(spoilt)}."
    return rows.unlabelling(blank).without(spoilt).noting(Caveat(Kind.UNLABELLED_ROWS, note))


def annotations(table: Table, layout: Layout, content: Collection[str] = ()) -> Annotations:
    """`content` has the columns of features or texts, where those are known."""
    used = {}
    for option, given in (("id", layout.id), ("group", layout.group), ("role", layout.role)):
        optional = layout.further or (option, given) == ("group", "none")
        if given is not None and (not optional or table.called([plain_name(given)])):
            used[f"{option}s"] = table.named(given, f"--{option}")
    wanted = layout.labelled is not False
    stored_groups = table.called(("groups", "group"))
    if stored_groups and table.noun == "array" and (wanted or layout.further) and layout.group != "none":
        used.setdefault("groups", stored_groups[0])
    label, caveats = (
        _label_column(table, layout, {*content, *used.values()}) if wanted and layout.guess_labels else (None, [])
    )
    cells, blank = {}, list[int]()
    if label is not None:
        cells["labels"], blank, notes = _labels(table, label, layout)
        caveats += notes

    others = [name for name in table.columns if name not in {*content, *used.values(), label}]
    for name in others:
        if "ids" not in used and _identifies(table, name, blank):
            used["ids"] = name
    cells |= {part: _complete(table, name, part[:-1], blank) for part, name in used.items()}
    used = used if label is None else {"labels": label} | used
    return Annotations(table, used, cells, blank, (*table.caveats, *caveats))


def _identifies(table: Table, name: str, unlabelled: list[int]) -> bool:
    if plain_name(name) not in names.IDS or table.kind(name) not in ("text", "whole"):
        return False
    values, gaps = read_names(table, name)
    kept = np.delete(values, [row for row in unlabelled if row < len(values)]).tolist()
    return set(gaps) <= set(unlabelled) and len(set(kept)) == len(kept)


def _complete(table: Table, name: str, what: str, unlabelled: list[int]) -> np.ndarray:
    """Ids, groups or roles. An unlabelled row that lacks its own goes by its number."""
    values, gaps = read_names(table, name, trim=what != "id")
    if missing := sorted(set(gaps) - set(unlabelled)):
        raise InputError(f"{table.path} has no {what} in {name!r} on {table.where(missing)}. Give every row one.")
    if what == "role":
        words = [str(word).lower() for word in values.tolist()]
        if UNLABELLED in np.delete(words, unlabelled):
            raise InputError(f"A labelled row's role is 'random', 'chosen' or 'test', not {UNLABELLED!r}.")
        return np.array(words, object)
    if values.dtype.kind in "OU" and all(re.fullmatch(r"\d+[.,]0", str(name)) for name in values):
        values = np.array([str(name)[:-2] for name in values], object)  # saved again by way of floats
    spare = [row for row in unlabelled if row < len(values)]
    if gaps or (what == "id" and len(set(values[spare].tolist())) < len(spare)):
        values, taken = values.astype(object), {as_text(values[row]) for row in gaps}
        for row in spare:
            values[row] = f"row {row}" if as_text(values[row]) in taken else as_text(values[row])
            taken |= {values[row]} if what == "id" else set()
    return values
