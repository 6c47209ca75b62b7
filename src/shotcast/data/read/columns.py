"""What a table says of its rows: their labels, ids, groups and roles."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count
from shotcast.data.checks import as_text
from shotcast.data.read import names
from shotcast.data.read.cells import labels_in, read_names
from shotcast.data.read.label_columns import label_columns
from shotcast.data.read.names import plain_name, quoted
from shotcast.data.read.splits import with_test_split
from shotcast.data.read.table import Table
from shotcast.data.rows import UNLABELLED, Layout, Rows


@dataclass(frozen=True, eq=False)
class Annotations:
    """What a table says about its rows, apart from their content."""

    table: Table
    used: dict[str, str]
    """The column of each of "labels", "ids", "groups" and "roles" that was found."""
    cells: dict[str, np.ndarray]
    unlabelled: list[int]
    caveats: tuple[str, ...]
    further: dict[str, str] = field(default_factory=dict)
    """Columns of tags, or of groups that nobody named, with the words that say so."""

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
        rows = replace(rows, **given, choices=(*choices, *dict.fromkeys(self.further.values())), files=files).noting(
            *self.caveats
        )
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
    taken = {*content, *used.values()}
    labels, caveats = label_columns(table, layout, taken) if wanted and layout.guess_labels else ([], [])
    cells, blank = {}, list[int]()
    if labels:
        cells["labels"], blank, notes = labels_in(table, labels, layout)
        caveats += notes

    others = [name for name in table.columns if name not in taken and name not in labels]
    for name in others:
        if "ids" not in used and _identifies(table, name, blank):
            used["ids"] = name
    cells |= {part: _complete(table, name, part[:-1], blank) for part, name in used.items()}
    used = {"labels": labels[0]} | used if len(labels) == 1 else used
    tags = dict.fromkeys(labels, f"labels: {quoted(labels, 4)}") if labels[1:] else {}
    return Annotations(table, used, cells, blank, (*table.caveats, *caveats), tags)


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
