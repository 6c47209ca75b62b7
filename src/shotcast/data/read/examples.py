"""Texts and images that are yet to be embedded: the files of a tree, or a column of a table."""

import hashlib
import os
import re
from collections import defaultdict
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

from shotcast.core.atomic import replacing
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.downloads import cache_folder
from shotcast.core.errors import InputError, listing
from shotcast.data.modality import PICTURES, TEXTS
from shotcast.data.provenance import Provenance
from shotcast.data.read import label_studio, names
from shotcast.data.read.folders import IMAGES, walk
from shotcast.data.read.images import depth_caveats
from shotcast.data.read.names import like, quoted
from shotcast.data.read.table import NoContentError, Table
from shotcast.data.read.tag_tables import is_yes_or_no
from shotcast.data.rows import Layout, Rows


def text_rows(texts: list[str]) -> Rows:
    return Rows(texts, examples=texts, provenance=Provenance(modality=TEXTS.name))


def image_rows(paths: list[Path]) -> Rows:
    examples = [os.path.abspath(path) for path in paths]
    return Rows(paths, examples=examples, provenance=Provenance(modality=PICTURES.name)).noting(*depth_caveats(paths))


def is_image(path: str | os.PathLike[str]) -> bool:
    return os.path.splitext(path)[1].lower() in IMAGES and not os.path.isdir(path)


def are_images(cells: list[Any]) -> bool:
    return sum(is_image(str(cell).strip().replace("\0", "")) for cell in cells) > len(cells) / 2


def example_columns(table: Table, layout: Layout) -> list[str]:
    """The column to embed, or the columns of texts to join."""
    if table.noun == "line":
        return ["text"]
    asked = None if table.noun == "array" else table.asked(layout)
    if asked:
        kinds = {"text" if like(name, "text") else table.kind(name) for name in asked}
        if kinds & {"vector", "other"} or (len(asked) > 1 and ("number" in kinds or "text" not in kinds)):
            raise NoContentError(f"{table.path} has no texts or images in {quoted(asked)}. Give --column another.")
        return asked
    texts = _texts(table, layout)
    found = [name for name in texts if table.kind(name) == "image"]
    found = found or [name for name in texts if are_images(table.head(name))]
    found += [name for name in table.called(names.TEXTS) if name in texts and name not in found]
    if not found:
        found = [name for name in texts if not like(name, names.BOOKKEEPING)]
        varied = [name for name in found if not table.repeats(name)]
        if not varied and not {"number", "vector"} & set(map(table.kind, table.columns)):
            found = [name for name in table.columns if _names_images(table, name)][:1] or found
        elif all(like(name, names.MADE_UP) for name in found):  # with no header, the labels are what repeats
            found = varied or found
        empty = [name for name in table.called(names.TEXTS) if table.kind(name) == "empty"]
        if empty and found and not any(_is_prose(table, name) or _names_images(table, name) for name in found):
            raise NoContentError(f"{table.path} has nothing in {quoted(empty)}. Fill it in, or give --column another.")
    if len(found) > 1:
        raise InputError(f"{table.path} has several things to embed. Give --column one of {quoted(found)}.")
    if not found:
        raise NoContentError(
            f"Found no texts or images in {table.path}, which holds {quoted(table.columns)}. "
            "If it holds features already, leave out --encoder; otherwise name the column with --column."
        )
    return found


def _texts(table: Table, layout: Layout) -> list[str]:
    asked = {names.plain_name(str(name)) for name in (layout.label, layout.group, layout.role) if name is not None}
    labels = table.called(asked | set(names.ANY_LABEL))
    texts = [name for name in table.columns if table.noun != "array" and table.kind(name) in ("text", "image")]
    return [
        name for name in texts if name not in labels and (like(name, *names.TEXTS) or not is_yes_or_no(table, name))
    ]


def column_rows(table: Table, columns: list[str], layout: Layout, used: list[str]) -> Rows:
    first = columns[0]
    if table.kind(first) == "image":
        cells = (cell for chunk in table.chunks(first) for cell in chunk.to_pylist())
        return image_rows([_unpacked(cell, table.path.parent) for cell in cells])
    parts = [["" if cell is None else str(cell).strip() for cell in table.cells(name)] for name in columns]
    if len(columns) == 1 and (are_images(table.head(first)) or _names_images(table, first)):
        return image_rows(_located(parts[0], table.path))
    rows = text_rows(["\n".join(filter(None, row)).replace("\r\n", "\n") for row in zip(*parts, strict=True)])
    others = [name for name in _texts(table, layout) if name not in (*columns, *used) and _is_prose(table, name)]
    if layout.column or layout.expected or not others:
        return rows
    both = ",".join(name for name in table.columns if name in (*others, first))
    note = Caveat(
        Kind.COLUMNS_LEFT_OUT, f"{quoted(others)} was not embedded. To join the texts, give --column {both!r}."
    )
    return rows.noting(note)


def _is_prose(table: Table, name: str) -> bool:
    cells = "\n".join(map(str, table.head(name)))
    words = re.search(r"[^\W\d]{3}", cells) and not like(name, names.BOOKKEEPING) and not table.repeats(name)
    return bool(words or re.search(r"[^\W\d] [^\W\d]", cells)) and not are_images(table.head(name))


def _unpacked(cell: Any, folder: Path) -> Path:
    """An image that a table holds as bytes, as a file in the cache."""
    content, path = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    if not content:
        return folder / (path or "")
    path = cache_folder() / "images" / hashlib.sha256(content).hexdigest()
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    return path


def _names_images(table: Table, name: str) -> bool:
    """Whether a column holds the names of images near the table, with no folder or extension."""
    if not like(name, r"(.+_)?(id|name|code)", *names.IMAGES) or table.noun == "array":
        return False
    head, near = table.head(name), _images_near(table.path)
    return sum(str(cell).strip() in near for cell in head) > len(head) / 2


def _images_near(table: Path) -> dict[str, list[Path]]:
    """The images under a table's folder, by name and by stem. For `train.csv`, those in `train*/` come first."""
    own, others = defaultdict[str, list[Path]](list), defaultdict[str, list[Path]](list)
    for path in filter(is_image, walk(table.parent)):
        for name in (path.name, path.stem):
            (own if table.stem in str(path.parent.relative_to(table.parent)) else others)[name].append(path)
    return dict(others | own)


def _located(cells: list[str], table: Path) -> list[Path]:
    """Paths as a table gives them: from its folder or the current one, with either slash, or by bare name."""
    paths, near = [], cache(partial(_images_near, table))
    for cell in (cell.replace("\0", "") for cell in cells):
        spellings = [os.path.expanduser(cell), PureWindowsPath(cell).as_posix(), *label_studio.served_paths(cell)]
        places = [base / spelling for base in (table.parent, Path()) for spelling in spellings]
        found = [place for place in places if os.path.isfile(place)][:1]
        for name in (spelling for spelling in spellings if not re.search(r"[/\\]|^$", spelling)):
            found = found or near().get(name, [])
        if len(found) > 1:
            raise InputError(f"{cell!r} in {table} could be {listing(found)}. Give each image's path in the table.")
        paths.append((found or places)[0])
    return paths
