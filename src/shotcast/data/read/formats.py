"""Any supported file, or a folder of shards, as a `Table`. pyarrow and torch load only for formats that need them."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.core.files import Text, file_format
from shotcast.core.tensors import open_tensors
from shotcast.data.read import names
from shotcast.data.read.arrays import read_npy, read_npz, read_torch
from shotcast.data.read.splits import shard_splits
from shotcast.data.read.table import Table, table_of
from shotcast.data.rows import Layout

_SHARD = re.compile(r"^(.*?)\d+-of-(\d+)")
_ARRAYS = {
    "npy": read_npy,
    "npz": read_npz,
    "torch": read_torch,
    "safetensors": lambda path: Table(path, open_tensors(path)[0], "array"),
}


def read_table(path: Path, layout: Layout, *, always: bool = False) -> Table:
    """A text file that shows no sign of being a table has a text on each line, unless it is `always` a table."""
    kind = file_format(path)
    if kind in _ARRAYS:
        return _ARRAYS[kind](path)
    from shotcast.data.read import delimited, records

    if kind != "text":
        return records.read_columnar(path, kind)
    text, suffixes = Text(path, layout.encoding), {suffix.lower() for suffix in path.suffixes[-2:]}
    first = next((line.strip() for line in text if line.strip()), "")
    to_predict = layout.labelled is False and not (layout.further or layout.column or (layout.expected or ())[1:])
    if to_predict and path.suffix.lower() == ".txt":
        return read_lines(text, "text")
    if first and (suffixes & {".json", ".jsonl", ".ndjson"} or first.startswith('{"')):
        return records.read_json(text)
    if first.startswith("__label__"):
        lines = read_lines(text, "text")
        labels = [re.findall(r"__label__(\S+)", line) or None for line in lines.cells("text")]
        texts = [re.sub(r"__label__\S+", "", line) for line in lines.cells("text")]
        return table_of(path, {"text": texts, "label": labels}, lines=lines.lines, caveats=text.caveats)
    header = re.split(r"\s*[\t;,|]\s*", first.replace('"', ""))
    always |= bool(suffixes & {".csv", ".tsv"}) or layout.column in header or layout.label in header
    always |= bool(layout.labelled and layout.label is None and layout.metadata is None)
    gaps = not layout.further and (layout.labelled is False or not layout.guess_labels)  # each row gets an answer
    return delimited.read_delimited(text, always=always, gaps=gaps) or read_lines(text, "text")


def read_lines(text: Text, name: str) -> Table:
    """A text file as one column, with a row for each line down to the last that is not blank."""
    cells = [line.rstrip("\n") for line in text]
    while cells and not cells[-1].strip():
        cells.pop()
    return table_of(text.path, {name: cells}, noun="line", lines=range(1, len(cells) + 1), caveats=text.caveats)


def by_class(table: Table) -> Table:
    """A file that holds an array for each class and nothing else, as features and labels. Any other stays as it is."""
    if table.noun != "array" or len(table.columns) < 2 or table.called((*names.FEATURES, *names.ANY_LABEL)):
        return table
    parts = all(names.like(name, names.MADE_UP) or names.splits(name) for name in table.columns)
    if parts or any(table.kind(name) != "vector" for name in table.columns):
        return table
    arrays = [table.cells(name) for name in table.columns]
    if len({array.shape[1:] for array in arrays}) > 1:
        return table
    features, labels = np.concatenate(arrays), np.repeat(np.array(list(table.columns), object), list(map(len, arrays)))
    note = Caveat(Kind.LABELS_GUESSED, f"Each array was taken as the rows of a class: {names.quoted(table.columns)}.")
    return Table(table.path, {"features": features.view, "labels": labels.view}, "array", caveats=(note,))


def read_shards(root: Path, paths: list[Path], layout: Layout) -> Table:
    """Tables with the same columns, one after another. A folder named `label=cat` gives its rows that cell."""
    import pyarrow as pa

    _check_complete(paths)
    tables, splits = [], []
    for path, split in zip(paths, shard_splits([path.relative_to(root) for path in paths]), strict=True):
        table = read_table(path, layout)
        cells = (part.split("=", 1) for part in path.relative_to(root).parts[:-1] if "=" in part)
        more: Any = {name: partial(list, [pa.repeat(unquote(cell), table.rows)]) for name, cell in cells}
        tables += [replace(table, columns=more | dict(table.columns))] if table.rows else []
        splits += [split] * table.rows
    odd = [table for table in tables if table.columns.keys() != tables[0].columns.keys()]
    if odd or not tables:
        cause = f"{tables[0].path} and {odd[0].path} have different columns" if tables else f"{root} has no rows"
        raise InputError(f"{cause}. Give one file, or a folder with the shards of one table.")

    def chunks(name: str) -> Iterator[Any]:
        return (chunk for table in tables for chunk in table.chunks(name))

    caveats = tuple(caveat for table in tables for caveat in table.caveats)
    columns: dict[str, Any] = {name: partial(chunks, name) for name in tables[0].columns}
    return Table(root, columns, caveats=caveats, rows=len(splits), files=tuple(paths), splits=splits)


def _check_complete(paths: list[Path]) -> None:
    """Shards are often sorted, so some of them are no sample of all. One that is given as --test counts as there."""
    series = {(path.parent, name, total) for path in paths for name, total in _SHARD.findall(path.name)}
    for folder, name, total in sorted(series):
        held = {file.name.partition("-of-")[0] for file in folder.glob(f"{glob.escape(name)}[0-9]*-of-{total}*")}
        if len(held) < int(total):
            raise InputError(
                f"{folder} has only {len(held):,} of the {int(total):,} shards {name}*-of-{total}. Fetch the rest; "
                "or, to use these alone, take the '-of-' out of their names."
            )
