"""The offline page on which a sheet's rows are labelled. It shares `labeller.js` and its style with the app."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from shotcast.core.atomic import write_text
from shotcast.core.errors import InputError
from shotcast.core.files import as_path
from shotcast.core.spreadsheets import escaped
from shotcast.data.modality import PICTURES, TEXTS, Modality, modality_of
from shotcast.data.read.examples import are_images
from shotcast.data.rows import Reading, classes_in
from shotcast.project.sheet_labels import labels_of
from shotcast.project.sheets import HEADER, read_sheet
from shotcast.project.suggestions import Suggestions
from shotcast.report.html.pages import environment

_ID, _EXAMPLE, _LABEL = map(HEADER.index, ("id", "example", "label"))


def write_page(found: Suggestions, path: str | PathLike[str], sheet: str | None) -> None:
    modality = modality_of(found.in_pile()[0].provenance.modality)
    name = sheet or f"round-{found.round}.csv"
    _write(found.lines(), modality, list(map(str, found.classes)), found.several, name, path)


def write_page_for(sheet: Path, others: Sequence[Path], path: str | PathLike[str], reading: Reading) -> None:
    """For a sheet that exists, with the labels that it has. The `others` lend their classes."""
    entries = read_sheet(as_path(sheet), reading.encoding)[0]
    if not all(entry.key for entry in entries):
        raise InputError(f"{sheet} has lost some of its keys. Give the sheet as `suggest` wrote it.")
    several, earlier = entries[0].several, [read_sheet(as_path(other), reading.encoding)[0] for other in others]
    labels, _ = labels_of([*earlier, entries], (), reading, several)
    cells = {
        entry: json.dumps(list(label), ensure_ascii=False) if several else label for entry, label in labels.items()
    }
    rows: list[list[Any]] = [
        [each.round, each.id, each.example, cells.get(each, ""), each.role, each.key] for each in entries
    ]
    classes = classes_in(np.array([labels[each] for some in earlier for each in some if each in labels], object))
    modality = PICTURES if are_images([each.example for each in entries]) else TEXTS
    _write(rows, modality, sorted(map(str, classes)), several, sheet.name, path)


def _write(
    rows: list[list[Any]], modality: Modality, classes: list[str], several: bool, sheet: str, path: str | PathLike[str]
) -> None:
    data = {
        "items": [_item(row, modality) for row in rows],
        "classes": classes,
        "several": several,
        "labels": [row[_LABEL] for row in rows],
        "header": HEADER,
        "rows": [list(map(escaped, row)) for row in rows],
        "file": sheet,
        "storage": "shotcast " + hashlib.sha256(ascii(rows).encode()).hexdigest()[:16],
    }
    script = _source("labeller.js") + _source("labelling.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"script": Markup(script), "style": Markup(_source("labeller.css")), "digest": digest}
    write_text(
        path, environment().get_template("labelling.html").render(data=data, round=rows[0][0], **parts), new=True
    )


def _source(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _item(row: list[Any], modality: Modality) -> dict[str, str | None]:
    if not row[_EXAMPLE]:
        return {"text": f"Row {row[_ID]}", "picture": None}
    found = modality.preview(row[_EXAMPLE], 640)
    wording = "{} cannot be read" if modality.has_pixels else "{}"
    return {"text": "" if found.picture else wording.format(found.text), "picture": found.picture}
