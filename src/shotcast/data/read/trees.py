"""A folder as an input: images or text files, labelled by their folders or by a table; or the shards of a table."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import InputError
from shotcast.core.files import Text
from shotcast.data.modality import modality_of
from shotcast.data.read import names
from shotcast.data.read.columns import set_aside
from shotcast.data.read.examples import image_rows, is_image, text_rows
from shotcast.data.read.folders import Folder, classes_of, left_out, no_classes, none_found, walk
from shotcast.data.read.formats import read_shards, read_table
from shotcast.data.read.groups import with_guessed_groups
from shotcast.data.read.labels import read_labels
from shotcast.data.read.metadata import find_metadata, matched, read_metadata
from shotcast.data.read.splits import with_test_split
from shotcast.data.read.table import Table, table_of
from shotcast.data.rows import Layout, Rows


def read_folder(root: Path, layout: Layout, *, embedding: bool) -> Table | Rows:
    """Whichever the folder mostly holds."""
    found = list(walk(root, layout.apart))

    def named(pattern: str) -> list[Path]:
        return [path for path in found if re.fullmatch(pattern, path.name.lower()) and not os.path.isdir(path)]

    images, texts = list(filter(is_image, found)), named(r"(?!readme|licen[sc]e|_)([^.]*|.*\.(txt|md|eml|\d+))")
    shards = named(r"(?!cache-|metadata\.).*\.(parquet|pq|arrow)")
    if shards and len(images) + len(texts) <= len(shards) + 2:  # a data set's card may have a figure or two
        return read_shards(root, shards, layout)
    shards = named(r".*\.(csv|tsv|jsonl)(\.gz)?")
    if shards and not images and not texts:
        return read_shards(root, shards, layout)
    if not embedding:
        raise InputError(f"{root} is a folder. To embed what it holds, give --encoder (shotcast.embed in Python).")
    if not images and not texts:
        raise none_found(root, found, "images, text files or shards")
    if 2 * len(images) >= len(texts):
        paths, rows = images, image_rows(images)
    else:
        paths, files = texts, [Text(path, layout.encoding) for path in texts]
        rows = text_rows(["".join(file).strip() for file in files])
        rows = rows.noting(*{note for file in files for note in file.caveats})
    tables, kind = named(r"metadata\.(csv|jsonl|parquet)"), modality_of(rows.provenance.modality).noun
    ids = np.array([path.relative_to(root).as_posix() for path in paths], object)
    rows = replace(rows, ids=ids, files=(root, *paths), choices=(f"{kind}s: the files",))
    rows = rows.noting(*left_out(root, found, [*paths, *tables], kind))
    if layout.labelled is False and layout.group is None and not layout.further:
        return rows

    tree, layout = classes_of(root, paths, layout.depth), find_metadata(Table(root, {}), layout)
    metadata = (
        read_metadata(layout, len(paths)) if layout.metadata is not None else _beside_files(root, tables, layout, tree)
    )
    if metadata is None:
        return _by_folder(rows, tree, layout)
    keys = {"path": ids.tolist(), "name": [path.name for path in paths], "stem": [path.stem for path in paths]}
    said = matched(table_of(root, keys), metadata, layout, by_name=True)
    said = with_guessed_groups(said, said.table, layout, len(rows))
    return replace(said.onto(rows, layout, tree.splits), ids=ids)


def _by_folder(rows: Rows, tree: Folder, layout: Layout) -> Rows:
    root = rows.files[0]
    wrong = [option for option in ("label", "column", "id", "role") if getattr(layout, option)]
    if wrong and not layout.further:
        raise InputError(f"{root} is a folder, whose subfolders are the classes. --{wrong[0]} applies to tables.")
    if layout.group == "folder" and layout.depth is not None:
        rows = replace(rows, groups=np.array(tree.groups, object))
    elif layout.group not in (None, "none") and not layout.further:
        raise InputError(
            "To group the files of a tree such as class/patient/image.png, give --depth 1 --group folder. "
            "For other groups, give a table with --metadata."
        )
    if layout.labelled and not any(tree.labels):
        raise no_classes(root)
    if layout.labelled is False or not layout.guess_labels or not any(tree.labels):
        return rows
    loose = [row for row, label in enumerate(tree.labels) if not label]
    labels, blank, caveats = read_labels(root, np.array(tree.labels, object), loose, layout)
    rows = replace(rows, labels=labels, choices=(*rows.choices, "labels: their folders"))
    rows = with_test_split(rows, tree.splits, blank, layout).noting(*tree.caveats, *caveats)
    return set_aside(rows.unlabelling(loose), sorted(set(blank) - set(loose)))


def _beside_files(root: Path, paths: list[Path], layout: Layout, tree: Folder) -> Table | None:
    """Hugging Face's tables with a `file_name` column, as one. Folders that are classes win unless they name labels."""
    tables = [read_table(path, layout) for path in paths]
    tables = [table for table in tables if table.called(["file_name"])]
    labels = layout.label or any(table.called(names.ANY_LABEL) for table in tables)
    if not tables or (len(set(tree.labels)) > 1 and not labels):
        return None
    columns: dict[str, list[Any]] = {name: [] for table in tables for name in table.columns}
    for table in tables:
        folder = table.path.parent.relative_to(root)
        for name, cells in columns.items():
            own = table.cells(name).tolist() if name in table.columns else [None] * table.rows
            cells += [(folder / str(cell)).as_posix() for cell in own] if names.like(name, "file_name") else own
    caveats = tuple(note for table in tables for note in table.caveats)
    return table_of(tables[0].path, columns, caveats=caveats, files=tuple(paths))
