"""Files that hold somebody's labels, which no output may replace."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shotcast.core.errors import InputError
from shotcast.core.files import Text, file_format
from shotcast.core.tensors import open_tensors
from shotcast.data.read.formats import read_table
from shotcast.data.read.names import ANY_LABEL
from shotcast.data.rows import Layout

_PREDICTIONS = ("input", "label", "note")


def check_holds_no_labels(path: Path, *, unless: Sequence[str] = ()) -> None:
    """`unless` has the columns of a table that the caller itself writes."""
    holds = False
    with suppress(InputError):  # what cannot be read holds none
        holds = path.is_file() and _holds_labels(path, unless)
    if holds:
        raise InputError(f"{path} is an input or another file with labels, and would be lost. Choose another name.")


def _holds_labels(path: Path, own: Sequence[str]) -> bool:
    kind = file_format(path)
    if kind == "safetensors" and "codes" in (tensors := open_tensors(path)[0]):
        return bool(len(tensors["codes"]()))
    with open(path, "rb") as file:
        start = file.read(200).lstrip()
    if b"id,input,label," in start:  # predictions, which may be too many to read
        return False
    if start.startswith(b"<"):
        return any('id="labeller"' in line for line in Text(path, None))
    try:
        table = read_table(path, Layout(), always=True)
    except InputError:  # a sheet with a broken line is still a sheet
        return b"label" in start.partition(b"\n")[0].lower()
    written = table.called(["format"]) and table.rows == 1
    written = written or any(table.columns.keys() >= set(columns) for columns in (_PREDICTIONS, own) if columns)
    return bool(table.called(ANY_LABEL)) and not written
