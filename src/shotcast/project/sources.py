"""Whatever is added to a project, as rows."""

from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.errors import InputError
from shotcast.core.spreadsheets import unescaped
from shotcast.data.checks import as_features, as_names, check_options
from shotcast.data.copies import fingerprints
from shotcast.data.dataset import NEAR_COPIES, NO_GROUPS
from shotcast.data.embeddings import Embeddings, Unlabelled
from shotcast.data.features import Features
from shotcast.data.modality import modality_of
from shotcast.data.read.cells import labels_in
from shotcast.data.read.frames import is_source, path_of
from shotcast.data.read.images import UnreadableError
from shotcast.data.read.in_memory import as_examples
from shotcast.data.read.loading import read_either
from shotcast.data.read.table import Table, is_missing
from shotcast.data.rounds import Rounds
from shotcast.data.rows import UNLABELLED, Layout, Reading, Rows
from shotcast.data.tag_cells import UNKNOWN
from shotcast.data.tags import as_tags
from shotcast.project.history import as_label
from shotcast.project.sheets import table_in, texts_of

FOLDERS = "folder"
"""As `label`, it takes the names of a tree's folders."""
TABLE = ("id", "example", "label", "role", "by", "time", "group", "id_in_source", "batch")
"""The columns of a project's own table."""


def read_source(
    source: Any, *, embeds: bool, several: bool = False, labels: Any = None, groups: Any = None, **options: Any
) -> Rows:
    """A file's column is taken for labels only if it is named. With `embeds`, examples go before features."""
    check_options(options, Reading)
    if options.get("test") is not None or options.get("unlabelled") is not None:
        raise InputError("A project draws its own test rows, and takes one input at a time. Add each by itself.")
    if is_source(source):
        rows = _from_table(source, embeds, Layout(**options, labelled=None, several=several or None))
    elif options.keys() - {"group"} or options.get("group") not in (None, NO_GROUPS, NEAR_COPIES):
        raise InputError("Those options say how to read a file or a table. For a list or an array, give `labels`.")
    else:
        rows = _in_memory(source)
    if NO_GROUPS in (options.get("group"), groups if isinstance(groups, str) else None) and rows.groups is None:
        rows = replace(rows, repeats=True)
    elif groups is not None:
        rows = replace(rows, groups=as_names("groups", groups, len(rows)))
    return rows if labels is None else _with_labels(rows, labels)


def _from_table(source: Any, embeds: bool, layout: Layout) -> Rows:
    path, wanted = path_of(source), any(each is not None for each in (layout.label, layout.metadata, layout.tag))
    layout = replace(layout, guess_labels=wanted)
    if (table := table_in(path, layout.encoding)) and all(table.called([name]) for name in TABLE):
        return _from_a_project(path, table, layout)
    if path.is_dir() and layout.label == FOLDERS:
        layout = replace(layout, label=None)
    rows = read_either(
        source, replace(layout, group=None) if layout.group == NEAR_COPIES else layout, examples_first=embeds
    )
    return rows if wanted else replace(rows, labels=None, roles=None)


def _from_a_project(path: Path, table: Table, layout: Layout) -> Rows:
    """Its cells are as that project had them, but for the apostrophes that keep a spreadsheet from running them."""
    plain = replace(layout, column="example", id="id", label=None, guess_labels=False)
    ids = np.array(list(map(unescaped, texts_of(table, "id"))), object)
    rows = replace(read_either(path, plain, examples_first=True), labels=None, roles=None, ids=ids)
    if modality_of(rows.provenance.modality).has_tokens:
        rows = replace(rows, values=(texts := list(map(unescaped, rows.values))), examples=texts)
    if not layout.label:
        return rows
    column, roles = table.named(layout.label, "--label"), np.array(texts_of(table, "role"))
    labels: Any = list(map(unescaped, texts_of(table, column)))
    blank = np.array(labels) == ""
    if UNKNOWN in table.columns:
        labels = labels_in(table, [column], replace(layout, label_case="keep", blank="unlabelled"))[0]
    rounds = Rounds(blank_random=int((blank & (roles == "random")).sum()))
    roles = np.where(blank, UNLABELLED, np.where(roles == "random", roles, "chosen"))
    return replace(_with_labels(rows, labels), roles=roles, rounds=rounds)


def _in_memory(source: Any) -> Rows:
    if isinstance(source, Embeddings) and source.unlabelled:
        raise InputError("These embeddings have unlabelled rows too. Add `.unlabelled`, and the rest apart from it.")
    if isinstance(source, Embeddings | Unlabelled):
        parts = {name: getattr(source, name) for name in ("ids", "groups", "examples", "columns", "provenance")}
        labels = source.labels if isinstance(source, Embeddings) else None
        data = source.dataset
        return Rows(to_host(source.features), labels, caveats=data.caveats, repeats=data.repeats, **parts)
    if hasattr(source, "__len__") and not len(source):
        raise InputError("There is nothing to add. Give at least one row.")
    rows = as_examples(source, None) or Rows(to_host(as_features(source)))
    if rows.raw and rows.examples is None:
        raise InputError("A project keeps pictures by their paths. Save them as files, and add those.")
    return rows


def _with_labels(rows: Rows, labels: Any) -> Rows:
    """None, NaN and an empty text are no label."""
    matrix = as_tags(labels) if getattr(labels, "ndim", 1) == 2 else None
    if len(given := list(matrix[0] if matrix else labels)) != len(rows):
        raise InputError(f"There are {len(rows):,} rows but {len(given):,} labels. Give one, or None, for each row.")
    blank = np.array([is_missing(label) or str(label) == "" for label in given])
    filled = [int(each) if isinstance(each, float) and each.is_integer() else each for each in compress(given, ~blank)]
    names, tags = np.full(len(given), None), as_tags(filled)
    names[~blank] = np.fromiter(map(as_label, tags[0] if tags else filled), object)
    return replace(rows, labels=names, roles=np.where(blank, UNLABELLED, "random"))


def contents(rows: Rows) -> np.ndarray:
    """64 bits of each row's content, by which it is known again. An example that cannot be read gets 0."""
    if not rows.raw:
        return fingerprints(Features.of(as_features(rows.values)), np.arange(len(rows))).view(np.int64)
    return np.array([content_of(rows.provenance.modality, value) for value in rows.values], np.int64)


def content_of(modality: str | None, example: Any) -> int:
    try:
        return int.from_bytes((modality_of(modality).content_key(example) or b"")[:8], signed=True)
    except UnreadableError:
        return 0
