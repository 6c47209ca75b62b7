"""A folder as an input: images or text files, labelled by their folders or by a table; or the shards of a table."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError, listing
from shotcast.core.files import Text
from shotcast.data.read import names
from shotcast.data.read.columns import meaning_none, set_aside
from shotcast.data.read.examples import image_rows, is_image, text_rows
from shotcast.data.read.folders import Folder, classes_of, left_out, no_classes, walk
from shotcast.data.read.formats import read_shards, read_table
from shotcast.data.read.metadata import find_sheet, matched, read_sheet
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
    if not images and not texts and (shards := named(r".*\.(csv|tsv|jsonl)(\.gz)?")):
        return read_shards(root, shards, layout)
    if not embedding:
        raise InputError(f"{root} is a folder. To embed what it holds, give --encoder (shotcast.embed in Python).")
    if not images and not texts:
        only = listing([path.relative_to(root) for path in found if path != root], 3) or "hidden files, if any"
        raise InputError(f"There are no images, text files or shards under {root}, only {only}. Check the path.")
    if 2 * len(images) >= len(texts):
        paths, rows = images, image_rows(images)
    else:
        paths, files = texts, [Text(path, layout.encoding) for path in texts]
        rows = text_rows(["".join(file).strip() for file in files])
        rows = rows.noting(*{note for file in files for note in file.caveats})
    sheets, kind = named(r"metadata\.(csv|jsonl|parquet)"), str(rows.provenance.modality)
    ids = np.array([path.relative_to(root).as_posix() for path in paths], object)
    rows = replace(rows, ids=ids, files=(root, *paths), choices=(f"{kind}s: the files",))
    rows = rows.noting(*left_out(root, found, [*paths, *sheets], kind))
    if layout.labelled is False and layout.group is None:
        return rows

    tree, layout = classes_of(root, paths, layout.depth), find_sheet(Table(root, {}), layout)
    sheet = read_sheet(layout, len(paths)) if layout.metadata else _beside_files(root, sheets, layout, tree)
    if sheet is None:
        return _by_folder(rows, tree, layout)
    keys = {"path": ids.tolist(), "name": [path.name for path in paths], "stem": [path.stem for path in paths]}
    return replace(matched(table_of(root, keys), sheet, layout, by_name=True).onto(rows), ids=ids)


def _by_folder(rows: Rows, tree: Folder, layout: Layout) -> Rows:
    root = rows.files[0]
    wrong = [option for option in ("label", "column", "id", "role") if getattr(layout, option)]
    if wrong and not layout.further:
        raise InputError(f"{root} is a folder, whose subfolders are the classes. --{wrong[0]} applies to tables.")
    if layout.group == "folder" and layout.depth is not None:
        rows = replace(rows, groups=np.array(tree.groups, object))
    elif layout.group is not None and not layout.further:
        raise InputError(
            "To group the files of a tree such as class/patient/image.png, give --depth 1 --group folder. "
            "For other groups, give a table with --metadata."
        )
    if layout.labelled and not any(tree.labels):
        raise no_classes(root)
    if layout.labelled is False or not any(tree.labels):
        return rows
    rows = replace(rows, labels=np.array(tree.labels, object), choices=(*rows.choices, "labels: their folders"))
    rows = rows.noting(*tree.caveats).unlabelling([row for row, label in enumerate(tree.labels) if not label])
    return set_aside(rows, meaning_none(rows.labels, layout))


def _beside_files(root: Path, sheets: list[Path], layout: Layout, tree: Folder) -> Table | None:
    """Hugging Face's tables with a `file_name` column, as one. Folders that are classes win unless they name labels."""
    tables = [table for path in sheets if (table := read_table(path, layout)).called(["file_name"])]
    labels = layout.label or any(table.called(names.ANY_LABEL) for table in tables)
    if not tables or (len(set(tree.labels)) > 1 and not labels):
        return None
    columns: dict[str, list[Any]] = {name: [] for table in tables for name in table.columns}
    for table in tables:
        folder = table.path.parent.relative_to(root)
        for name, cells in columns.items():
            own = table.cells(name).tolist() if name in table.columns else [None] * table.rows
            cells += [(folder / str(cell)).as_posix() for cell in own] if names.like(name, "file_name") else own
    caveats = [note for table in tables for note in table.caveats]
    if len(tables) > 1:
        caveats.append(Caveat("splits_pooled", f"The rows of {listing(sheets)} were pooled. --test keeps some apart."))
    return table_of(tables[0].path, columns, caveats=tuple(caveats), files=tuple(sheets))
