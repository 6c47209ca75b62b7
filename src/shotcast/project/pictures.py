"""A project keeps a picture's path and the hash of its content, and finds it again by the hash if it has moved."""

import os
from itertools import islice
from pathlib import Path

from shotcast.core.errors import InputError
from shotcast.data.modality import PICTURES
from shotcast.project.sources import content_of
from shotcast.project.store import Store

_MOST_FOLDERS = 20_000


def located(store: Store, row: int, *, required: bool = True) -> str:
    """The path that holds this row's picture now. Another picture under its old name will not do."""
    ((path, content),) = store.run("SELECT example, content FROM rows WHERE row = ?", row)
    if not content or _holds(path, content):
        return path
    if found := _search(store, Path(path), content):
        _follow(store, row, Path(path), found)
        return str(found)
    if not required and not os.path.exists(path):
        return path
    raise InputError(
        f"{path} has moved or changed, and was not found near there or near the project. "
        f"Add its folder again, which adds no row twice: shotcast add {store.folder} FOLDER"
    )


def _holds(path: str | Path, content: int) -> bool:
    return os.path.isfile(path) and content_of(PICTURES.name, Path(path)) == content


def _search(store: Store, old: Path, content: int) -> Path | None:
    """Under any name in its old folder; or under its old name, beside that folder or beside the project."""
    if old.parent.is_dir() and (same := next((each for each in old.parent.iterdir() if _holds(each, content)), None)):
        return same
    above = next(parent for parent in old.parent.parents if parent.is_dir())
    for root in dict.fromkeys([store.folder.parent, above]):
        for folder, _, names in islice(os.walk(root), _MOST_FOLDERS if root != root.parent else 0):
            if old.name in names and _holds(Path(folder, old.name), content):
                return Path(folder, old.name)
    return None


def _follow(store: Store, row: int, old: Path, new: Path) -> None:
    """Where a folder has gone, its other pictures will have gone the same way."""
    with store.writing():
        store.run("UPDATE rows SET example = ? WHERE row = ?", str(new), row)
        while old.name == new.name and old.name and not old.parent.exists():
            old, new = old.parent, new.parent
        if not old.exists() and new.is_dir():
            before, after = os.path.join(old, ""), os.path.join(new, "")
            moved = "UPDATE rows SET example = ? || substr(example, ?) WHERE substr(example, 1, ?) = ?"
            store.run(moved, after, len(before) + 1, len(before), before)
