"""Files coming from the page and going to it. The page never names a path."""

import os
import shutil
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Literal

from fastapi import UploadFile
from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from shotcast.core.errors import InputError, count
from shotcast.data.modality import modality_of
from shotcast.data.read.examples import is_image
from shotcast.project.project import Project
from shotcast.project.sheets import is_sheet

Download = Literal["labels.csv", "model.classifier", "model.zip"]


def add_upload(project: Project, uploads: list[UploadFile], column: str, by: str) -> str:
    """One table or sheet, or any number of pictures. Pictures stay in the project, since it keeps them by path."""
    names = [each.filename or "" for each in uploads]
    if any(name.startswith(".") or not 0 < len(name.encode()) < 250 or set(name) & set("/\\:\0") for name in names):
        raise InputError("A file's name is empty, too long, hidden, or holds a path. Rename the file.")
    pictures = all(map(is_image, names))
    if len(set(names)) < len(names) or (len(names) > 1 and not pictures):
        raise InputError("Add one table, or pictures with different names.")
    folder, keep = Path(tempfile.mkdtemp(prefix="upload-", dir=project.folder)), False
    rows, labels = len(project), project.labels()
    try:
        for name, upload in zip(names, uploads, strict=True):
            with open(folder / name, "wb") as file:
                shutil.copyfileobj(upload.file, file)
        notes = _add(project, folder if pictures else folder / names[0], column, by)
        keep = pictures
    except InputError as error:
        raise InputError(str(error).replace(os.path.join(folder, ""), "")) from error.__cause__
    finally:
        if not keep:
            shutil.rmtree(folder)
    new = sum(labels.get(id) != label for id, label in project.labels().items())
    return " ".join([f"Added {count(len(project) - rows, 'row')} and {count(new, 'label')}.", *notes])


def _add(project: Project, path: Path, column: str, by: str) -> list[str]:
    if is_sheet(path):
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
            project.add(path, by=by)
        return [str(note.message) for note in notes or () if note.category is UserWarning]
    rows = project.read(path, **{"column": column} if column else {})
    if path.is_file() and modality_of(rows.provenance.modality).has_pixels and rows.examples:
        raise InputError("This table names files, which the page may not do. Choose the pictures themselves.")
    project.add(rows, embed=False)
    return []


def download(project: Project, name: Download, which: Literal["proved", "current"] | None) -> FileResponse:
    folder = Path(tempfile.mkdtemp(prefix="shotcast-"))
    try:
        if name == "labels.csv":
            project.to_csv(folder / name)
        elif name == "model.classifier":
            project.classifier(which, ask=True).save(folder / name)
        else:
            project.classifier(which, ask=True).export(folder / "model")
            with zipfile.ZipFile(folder / name, "w") as archive:
                for path in sorted((folder / "model").rglob("*")):
                    archive.write(path, path.relative_to(folder))
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(folder / name, filename=name, background=BackgroundTask(shutil.rmtree, folder))
