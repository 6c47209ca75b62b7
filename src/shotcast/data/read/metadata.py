"""A second file that holds the labels: finding it, and matching its rows to those of the first."""

import os
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.core.files import Text, as_path, file_format
from shotcast.data.checks import as_text
from shotcast.data.read import names
from shotcast.data.read.columns import Annotations, annotations
from shotcast.data.read.formats import read_lines, read_table
from shotcast.data.read.frames import frame_table, is_frame
from shotcast.data.read.names import like, plain_name
from shotcast.data.read.table import NoLabelsError, Table, table_of
from shotcast.data.rows import Layout

_LABEL_FILES = (".npy", ".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".pt")


def label_file(layout: Layout) -> Path | None:
    path = as_path(str(layout.label))
    return path if layout.label and (path.suffix.lower() in _LABEL_FILES or os.path.isfile(path)) else None


def find_metadata(table: Table, layout: Layout) -> Layout:
    """Take a `label` that is a file as the metadata. A bare array may have its labels in a file beside it."""
    if layout.metadata is not None or layout.labelled is False:
        return layout
    if label_file(layout) and not table.called([plain_name(str(layout.label))]):
        return replace(layout, label=None, metadata=label_file(layout))
    if layout.label is not None or list(table.columns) != ["arr_0"]:
        return layout
    beside = []
    with suppress(OSError):
        beside = sorted(other for other in table.path.parent.iterdir() if "label" in other.name.lower())
    beside = [other for other in beside if other.suffix.lower() in _LABEL_FILES and other != table.path]
    own = [other for other in beside if plain_name(other.stem) == f"{plain_name(table.path.stem)}_labels"]
    own = own or [other for other in beside if len(beside) == 1 and other.stem.lower() == "labels"]
    if len(own) != 1 and layout.labelled:
        raise (InputError if beside else NoLabelsError)(
            f"{table.path} holds features alone. Give --label a file with one label for each row"
            f"{', such as ' + listing(beside, 3) if beside else ''}."
        )
    return replace(layout, metadata=own[0]) if len(own) == 1 else layout


def read_metadata(layout: Layout, rows: int) -> Table:
    """A file of labels alone needs no header, and unless it is a CSV file its labels may hold commas."""
    if is_frame(layout.metadata):
        return frame_table(layout.metadata)
    path = as_path(layout.metadata)
    if file_format(path) != "text" or path.suffix.lower() in (".json", ".jsonl", ".gz"):
        return read_table(path, layout, always=True)
    table = read_lines(Text(path, layout.encoding), "label")
    cells = table.cells("label").tolist()
    if not cells or any(mark in cell for cell in cells for mark in ("\t" if path.suffix == ".txt" else '\t,;"')):
        return read_table(path, layout, always=True)
    header, usual = cells[0].strip(), like(cells[0], *names.ANY_LABEL)
    if cells[0] in cells[1:] or not (usual or len(cells) == rows + 1):
        return table
    note = Caveat(Kind.HEADER_GUESSED, f"The first line of {path.name}, {header!r}, was taken as a header.")
    caveats = (*table.caveats, note) if not usual else table.caveats
    return table_of(path, {header: cells[1:]}, lines=range(2, len(cells) + 1), caveats=caveats)


def _keys(table: Table, among: Collection[str]) -> dict[str, list[str]]:
    """The columns that could tell which row is which."""
    series = set(names.numbered(among))
    found = [name for name in among if name not in series and table.kind(name) in ("text", "whole")]
    return {name: list(map(_spelling, table.cells(name).tolist())) for name in found}


def _spelling(cell: object) -> str:
    return unicodedata.normalize("NFC", as_text(cell)).strip().replace("\\", "/").removeprefix("./")


def _same_name(first: str, second: str) -> bool:
    return plain_name(first) == plain_name(second) or (like(first, *names.IDS) and like(second, *names.IDS))


def matched(table: Table, metadata: Table, layout: Layout, *, by_name: bool = False) -> Annotations:
    """What `metadata` says of the rows of `table`: joined by --id, or by position where nothing speaks against it.

    `by_name` is for the files of a folder, which have no order.
    """
    key = None if layout.id is None else metadata.named(layout.id, "--id")
    ours, theirs = _keys(table, table.columns), _keys(metadata, metadata.columns if key is None else [key])
    distinct = {name for name, cells in ours.items() if len(set(cells)) == len(cells)}
    pairs = [(a, b) for a in ours for b in theirs if _same_name(a, b)]
    if not (key and pairs):
        pairs += [(a, b) for a in ours for b in theirs if a in distinct and (by_name or table.kind(a) == "text")]
    shared = {(a, b): len(set(ours[a]) & set(theirs[b])) for a, b in pairs if a in distinct}
    best = max(shared, key=shared.__getitem__, default=None)
    if (key or by_name) and best and shared[best]:
        return annotations(_joined(metadata, ours[best[0]], theirs[best[1]], best[1], table.path), layout)
    if by_name or (key and table.called([plain_name(key)])):
        raise InputError(
            f"Cannot join {metadata.path} to {table.path}: they share no ids, or the ids of the second repeat. "
            "Give --id a column that names each row, spelt alike in both."
        )
    note = f"The labels in {metadata.path.name} were matched to the rows by position."
    metadata = replace(metadata, caveats=(Caveat(Kind.JOINED_BY_POSITION, note), *metadata.caveats))
    found = annotations(metadata, layout)
    for a, b in dict.fromkeys(pairs):
        if ours[a] == theirs[b]:
            continue
        if shared.get((a, b)) and (
            (_same_name(a, b) and like(a, *names.IDS)) or shared[a, b] == min(len(ours[a]), len(theirs[b]))
        ):
            cause = f"{metadata.path} has {a!r} in another order, or other rows."
            raise InputError(f"{cause} To join by it, give --id {b!r}.")
        relabelled = b == found.used.get("labels") or like(b, *names.LABELS[0], names.MADE_UP)
        if _same_name(a, b) and not relabelled and len(ours[a]) == len(theirs[b]):
            raise InputError(
                f"{b!r} in {metadata.path} disagrees with {table.path}, so labels would land on the wrong rows. Give "
                "--id a column that names each row in both; or, if the rows are in the same order, rename that column."
            )
    return found


def _joined(metadata: Table, wanted: list[str], given: list[str], key: str, path: Path) -> Table:
    """The metadata's rows in the order of the ids `wanted`, with empty ones where it has none."""
    row_of = {name: row for row, name in enumerate(given)}
    repeated = sorted(map(repr, {name for row, name in enumerate(given) if row_of[name] != row} & set(wanted)))
    if repeated:
        raise InputError(f"{metadata.path} has more than one row for {listing(repeated)} in {key!r}. Keep one.")
    columns = {name: metadata.cells(name).tolist() for name in metadata.columns}
    for name, cells in columns.items():
        if len(cells) == len(given):
            columns[name] = [cells[row_of[each]] if each in row_of else None for each in wanted]
    columns[key] = [each if cell is None else cell for each, cell in zip(wanted, columns[key], strict=True)]
    caveats = metadata.caveats
    if spare := sorted(set(given) - set(wanted)):
        note = f"Left out {count(len(spare), 'row')} of {metadata.path.name} that {path.name} lacks: {listing(spare)}."
        caveats += (Caveat(Kind.IDS_UNMATCHED, note),)
    return table_of(metadata.path, columns, noun=metadata.noun, caveats=caveats, files=metadata.files)
