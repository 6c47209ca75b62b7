"""Features or examples from a file or a folder, in whatever form they were saved."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.core.files import file_format
from shotcast.core.tensors import open_tensors
from shotcast.data.checks import check_options, show_options
from shotcast.data.embeddings import face_of
from shotcast.data.modality import modality_of
from shotcast.data.read import names
from shotcast.data.read.columns import Annotations, annotations, set_aside
from shotcast.data.read.examples import column_rows, example_columns, is_image
from shotcast.data.read.features import feature_columns, read_features
from shotcast.data.read.formats import by_class, read_table
from shotcast.data.read.frames import frame_table, index_of, is_frame, path_of
from shotcast.data.read.groups import with_guessed_groups
from shotcast.data.read.labels import rows_labelled, words
from shotcast.data.read.metadata import find_metadata, matched, read_metadata
from shotcast.data.read.names import like, plain_name, quoted
from shotcast.data.read.parts import joined, read_parts
from shotcast.data.read.table import NoContentError, NoLabelsError, Table, table_of
from shotcast.data.read.tag_tables import with_a_row_each
from shotcast.data.read.trees import read_folder
from shotcast.data.rows import UNLABELLED, Layout, Reading, Rows
from shotcast.data.stored import read_embeddings

_Reader = Callable[[Table, Layout], Rows]


def load(path: Any, label: Any = None, **options: Any) -> Any:
    """Read `Embeddings` from .safetensors, .npz, .npy, .pt, Parquet, Arrow, CSV, JSON, shards or a DataFrame.

    `label`, `id`, `group` and `role` name a column or an array, and `column` the features: one name, a pattern such
    as "emb_*", or several with commas. Those that are obvious need not be given, but roles are never guessed.
    `metadata` is a second file that holds the labels, ids and groups, joined by `id` or else by position; for labels
    alone, `label` may name the file. `test` and `unlabelled` are further files, of test rows and of rows with no label.
    `no_label` is a value, or a list of them, that stands for no label, and `keep_label` one that is a class though it
    looks like none. `label_case` says whether "Cat" and "cat" are merged or kept apart. A repeating column such as
    `patient` gives the groups, unless `group="none"`. Rows with no labels at all come as `Unlabelled`.

    Tags are lists, or cells joined by `separator`, with `blank` for what an empty one means; or a yes or no in each of
    several `label` columns, or in a row for each example and `tag`.
    """
    check_options(options, Reading)
    layout = Layout(label=label, **options)
    try:
        parts = read_parts(read_rows, path, layout, layout.test, layout.unlabelled)
    except NoLabelsError:
        parts = read_parts(read_rows, path, replace(layout, labelled=None), layout.test, layout.unlabelled)
    return face_of(joined(*parts))


show_options(load, Reading)


def read_rows(path: Any, layout: Layout) -> Rows:
    """Features."""
    return _read(path, layout, _features)


def read_either(path: Any, layout: Layout, *, examples_first: bool = False) -> Rows:
    """Features, or texts or images where there are none; `Rows.raw` says which."""
    return _read(path, layout, *((_examples, _features) if examples_first else (_features, _examples)))


def read_to_embed(path: Any, layout: Layout) -> list[Rows]:
    """An input's files, of which one at least has examples. The others may have been embedded already."""
    parts = read_parts(partial(read_either, examples_first=True), path, layout, layout.test, layout.unlabelled)
    if not any(rows.raw for rows in parts):
        raise InputError(
            f"{path_of(path)} holds features already. Leave out --encoder, or name its examples with --column."
        )
    return parts


def _read(given: Any, layout: Layout, *readers: _Reader) -> Rows:
    """Try each reader in turn on one parse of the file."""
    path = path_of(given)
    source: Table | Rows
    if is_frame(given):
        source = frame_table(given)
    elif os.path.isdir(path):
        source = read_folder(path, layout, embedding=_examples in readers)
    elif is_image(path):
        raise InputError(f"{path} is a single image. Give a folder with a subfolder of images for each class.")
    elif is_stored(path):
        source = _stored(path, layout)
    else:
        source = read_table(path, layout)
    rows = source if isinstance(source, Rows) else _from_table(source, layout, readers)
    if is_frame(given):
        rows = _with_index(rows, given)
    elif rows.raw:
        rows = replace(rows, provenance=replace(rows.provenance, data=str(path)))
    return rows.noting(*_stand_ins(rows, layout.expected or ()))


def is_stored(path: Path) -> bool:
    """Whether shotcast wrote it as safetensors."""
    return file_format(path) == "safetensors" and open_tensors(path)[1].get("format", "").startswith("shotcast-")


def _with_index(rows: Rows, frame: Any) -> Rows:
    """A column of ids goes before the index."""
    index, has_ids = index_of(frame), any(choice.startswith("ids: ") for choice in rows.choices)
    return rows if index is None or has_ids or len(rows) != len(frame) else replace(rows, ids=index)


def _stand_ins(rows: Rows, expected: Sequence[str]) -> list[Caveat]:
    """The caveat for columns that were taken in place of the expected ones."""
    by_position = len(expected) > 1 and not rows.raw and rows.values.shape[1] == len(expected)
    if not (rows.columns or by_position) or len(names.among(expected, rows.columns or ())) == len(expected):
        return []
    taken = quoted(rows.columns) if rows.columns else "its unnamed columns"
    note = f"{rows.files[0].name} lacks {quoted(expected)}, so {taken} stood in"
    if len(expected) == 1:
        return [Caveat(Kind.COLUMN_RENAMED, f"{note}.")]
    return [Caveat(Kind.COLUMNS_BY_POSITION, f"{note}, by position.")]


def _from_table(table: Table, layout: Layout, readers: tuple[_Reader, ...]) -> Rows:
    if table.noun != "array" and not table.rows:
        raise InputError(f"{table.path} has no rows. Give a row for each example.")
    if layout.depth is not None and not layout.further and readers[0] is not _features:
        raise InputError(f"--depth applies to a tree of folders, and {table.path} is a table. Omit it.")
    if layout.labelled is not False and layout.guess_labels and layout.metadata is None:
        table = with_a_row_each(table, layout)
    failures = []
    for read in readers:
        try:
            rows = read(table, layout)
            return rows.unlabelling(range(len(rows))) if rows.labels is None and layout.labelled is None else rows
        except NoContentError as error:
            failures.append(error)
    raise failures[0]


def _annotations(table: Table, layout: Layout, content: list[str], rows: int) -> Annotations:
    layout = find_metadata(table, layout)
    if layout.metadata is None:
        return with_guessed_groups(annotations(table, layout, content), table, layout, rows, content)
    keys = {name: read for name, read in table.columns.items() if table.kind(name) in ("text", "whole")}
    keys = {name: read for name, read in keys.items() if table.noun != "array" or len(table.cells(name)) == rows}
    metadata = read_metadata(layout, rows)
    group = [plain_name(str(layout.group))]
    own_group = layout.group if layout.group == "none" or not metadata.called(group) else None
    own = annotations(table, Layout(group=own_group, labelled=False, further=True), content)
    if own_group and table.called(group):
        layout = replace(layout, group="none")
    found = matched(replace(table, columns=keys), metadata, layout)
    if "groups" in own.used and "groups" not in found.used:
        found = replace(found, further=found.further | {own.used["groups"]: f"groups: {own.used['groups']!r}"})
    found = replace(found, cells=own.cells | found.cells, caveats=(*own.caveats, *found.caveats))
    found = with_guessed_groups(found, found.table, layout, rows)
    return with_guessed_groups(found, table, layout, rows, content)


def _features(table: Table, layout: Layout) -> Rows:
    if layout.column is None and layout.label is None and layout.metadata is None:
        table = by_class(table)
    columns = feature_columns(table, layout)
    content = columns if columns and (len(columns) == 1 or not layout.column) else []
    length = len(np.atleast_1d(table.cells(columns[0]))) if columns and table.noun == "array" else table.rows
    found = _annotations(table, layout, content, length)
    rows = read_features(table, columns, found)
    shown = _shown(found.table, found, len(rows)) or _shown(table, found, len(rows))
    return _finished(replace(rows, examples=shown), table, list(rows.columns or ()), found, layout)


def _examples(table: Table, layout: Layout) -> Rows:
    columns = example_columns(table, layout)
    found = _annotations(table, layout, columns, table.rows)
    rows = column_rows(table, columns, layout, [*found.used.values(), *found.further])
    return _finished(rows, table, columns, found, layout)


def _finished(rows: Rows, table: Table, columns: list[str], found: Annotations, layout: Layout) -> Rows:
    what = f"{modality_of(rows.provenance.modality).noun}s" if rows.raw else "features"
    real = table.noun not in ("array", "line") and not like(columns[0], names.MADE_UP)
    choice = f"{what}: {'its lines' if table.noun == 'line' else quoted(columns)}"
    rows = replace(rows, lines=table.lines, files=(table.path, *table.files), choices=(choice,))
    rows = found.onto(replace(rows, columns=tuple(columns) if real else None), layout, table.splits)
    taken = {*columns, *found.used.values(), *found.further}
    rest = [name for name in table.columns if name not in taken]
    return replace(rows, choices=(*rows.choices, f"not used: {quoted(rest, 4)}")) if rest else rows


def _shown(table: Table, found: Annotations, rows: int) -> list[str] | None:
    """The texts or paths that were saved beside the features, for reports."""
    for name in table.called((*names.TEXTS, *names.IMAGES, "examples")):
        cells = table.cells(name).tolist() if name != found.used.get("labels") and table.kind(name) == "text" else None
        if cells is not None and len(cells) == rows:
            return ["" if cell is None else cell for cell in cells]
    return None


def _stored(path: Path, layout: Layout) -> Rows:
    rows = replace(read_embeddings(path), files=(path,), choices=("stored embeddings",))
    if rows.columns and len(rows.columns) == rows.values.shape[1]:
        order = table_of(path, dict.fromkeys(rows.columns, ())).asked(replace(layout, column=None))
        if order and tuple(order) != rows.columns:
            place_of = {name: index for index, name in enumerate(rows.columns)}
            rows = replace(rows, values=rows.values[:, [place_of[name] for name in order]], columns=tuple(order))
    if layout.group == "none":
        rows = replace(rows, groups=None)
    keys = {"id": rows.ids, "example": rows.examples}
    table = table_of(path, {name: list(cells) for name, cells in keys.items() if cells is not None})
    layout = find_metadata(table, layout)
    if layout.metadata is not None:
        found = matched(table, read_metadata(layout, len(rows)), layout)
        if rows.groups is None:
            found = with_guessed_groups(found, found.table, layout, len(rows))
        roles = None if rows.roles is None else np.where(rows.having(UNLABELLED), "random", rows.roles)
        return found.onto(replace(rows, roles=roles), layout)
    for option, stored in (("label", rows.labels), ("id", rows.ids), ("group", rows.groups), ("role", rows.roles)):
        given = None if layout.further or (option, layout.group) == ("group", "none") else getattr(layout, option)
        if given is not None and (stored is None or (option == "label" and given not in names.LABELS[0])):
            raise InputError(
                f"{path} keeps the labels, ids, groups and roles that it was saved with, and has no {given!r}. "
                f"Leave out --{option}, or give a table that has that column with --metadata."
            )
    return set_aside(rows, rows_labelled(rows.labels, words(layout.no_label)))


def read_unasked(path: Any, layout: Layout) -> list[Rows]:
    """An input's files where no encoder is named: features if the first has any, and otherwise examples."""

    def read(file: Any, layout: Layout) -> Rows:
        if layout.first is None:
            return read_either(file, layout)
        return read_either(file, layout, examples_first=True) if layout.first.raw else read_rows(file, layout)

    return read_parts(read, path, layout, layout.test, layout.unlabelled)
