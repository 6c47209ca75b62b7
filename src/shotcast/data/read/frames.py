"""A DataFrame as a table, so that it is read as the same table in a file would be."""

import os
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import InputError, listing
from shotcast.core.files import as_path
from shotcast.data.checks import of_one_kind
from shotcast.data.read.table import Table

FRAME = Path("the DataFrame")
"""What stands for its file."""


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "shape")


def is_source(value: Any) -> bool:
    """Whether the readers take it: a file, a folder or a DataFrame."""
    return isinstance(value, str | os.PathLike) or is_frame(value)


def path_of(source: Any) -> Path:
    return FRAME if is_frame(source) else as_path(source)


def frame_table(frame: Any) -> Table:
    from shotcast.data.read.records import as_chunks

    if repeated := [name for name, times in Counter(map(str, frame.columns)).items() if times > 1]:
        raise InputError(f"{FRAME} has more than one column named {listing(map(repr, repeated))}. Rename them.")
    return Table(FRAME, {str(name): cache(partial(as_chunks, frame[name])) for name in frame.columns}, rows=len(frame))


def index_of(values: Any, *, as_it_is: bool = False) -> np.ndarray | None:
    """A pandas index as ids, unless it only counts the rows. Ids are distinct texts or whole numbers."""
    index = values.index.tolist() if hasattr(values, "iloc") else []
    if index == list(range(len(index))):
        return None
    if not as_it_is:
        index = of_one_kind([name if type(name) is int else str(name) for name in index])
    return np.fromiter(index, object, len(index)) if as_it_is or len(set(index)) == len(index) else None
