"""Arrays out of safetensors files, and out of any file's bytes."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from safetensors import SafetensorError, safe_open

from shotcast.core.errors import InputError
from shotcast.core.files import reading

LARGEST_COPY = 1 << 31
"""In bytes. A larger array is mapped, and so changes if its file is rewritten in place."""
_KINDS = {"F": "f", "I": "i", "U": "u"}


def open_tensors(path: Path, *, mapped: bool = False) -> tuple[dict[str, Callable[[], np.ndarray]], dict[str, str]]:
    """A reader for each tensor, and the file's metadata."""
    with reading(path, SafetensorError), open(path, "rb") as file:
        with safe_open(path, "numpy"):  # checks the header against the file's length
            length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    metadata = header.pop("__metadata__", None) or {}
    return {name: partial(_tensor, path, 8 + length, entry, mapped) for name, entry in header.items()}, metadata


def _tensor(path: Path, start: int, entry: dict[str, Any], mapped: bool) -> np.ndarray:
    stored = {"BF16": "U16", "BOOL": "U8"}.get(entry["dtype"], entry["dtype"])
    if stored[0] not in _KINDS or stored[1:] not in ("8", "16", "32", "64"):
        raise InputError(f"{path} holds {stored} numbers. Save them as float16, bfloat16, float32 or float64.")
    dtype = np.dtype(f"<{_KINDS[stored[0]]}{int(stored[1:]) // 8}")
    array = array_at(path, start + entry["data_offsets"][0], dtype, tuple(entry["shape"]), mapped=mapped)
    if entry["dtype"] == "BF16":  # the top half of a float32
        return np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
    return array


def array_at(
    path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...], fortran: bool = False, *, mapped: bool = False
) -> np.ndarray:
    """A read-only copy of the file's bytes, or if `mapped` or very large, a view of them."""
    cells, order = math.prod(shape), cast(Literal["C", "F"], "F" if fortran else "C")
    if not cells * dtype.itemsize:
        return np.empty(shape, dtype)
    with reading(path, ValueError):
        if mapped or cells * dtype.itemsize > LARGEST_COPY:
            return np.asarray(np.memmap(path, dtype, "r", offset, shape, order))
        array = np.fromfile(path, dtype, cells, offset=offset)
        array.flags.writeable = False
        return array.reshape(shape, order=order)
