"""A sheet that came back blank, which mostly means that the filled one lies where a browser put it."""

import glob
import shlex
from collections.abc import Sequence
from pathlib import Path

from shotcast.core.errors import InputError
from shotcast.core.files import as_path
from shotcast.project.sheets import read_sheet


def check_filled(sheets: Sequence[Path], encoding: str | None) -> None:
    """Some sheet of the last round has to hold a label."""
    lines = [(path, entry) for path in sheets for entry in read_sheet(as_path(path), encoding)[0]]
    last = max((entry.round for _, entry in lines), default=0)
    lines = [(path, entry) for path, entry in lines if entry.round == last]
    if not lines or any(entry.label for _, entry in lines):
        return
    path = lines[0][0]
    saved = (Path.home() / "Downloads").glob(f"{glob.escape(path.stem)}*.csv")
    newest = max((each for each in saved if not each.samefile(as_path(path))), key=_changed, default=None)
    page = shlex.join(["shotcast", "suggest", str(path), "--html", f"{path.stem}-page.html"])
    raise InputError(
        f"{path} is blank. If you saved it from a page, the filled sheet is in your browser's Downloads folder"
        f"{f', perhaps as {newest}' if newest else ''}: move it over this one. Or fill it in; for a page, run: {page}"
    )


def _changed(path: Path) -> float:
    return path.stat().st_mtime
