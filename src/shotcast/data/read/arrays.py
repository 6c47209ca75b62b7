"""Files of arrays (.npy, .npz, .pt) as tables. Headers are checked against the bytes that follow; no pickle runs."""

import math
import pickle
import struct
import zipfile
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from shotcast.core.backend import to_host
from shotcast.core.errors import InputError, require
from shotcast.core.files import damaged, reading
from shotcast.core.limits import check_limit
from shotcast.core.tensors import LARGEST_COPY, array_at
from shotcast.data.checks import check_memory
from shotcast.data.read.table import Table

_DAMAGE = (ValueError, SyntaxError, TokenError, struct.error, RuntimeError)
_BEST_DEFLATE_RATIO = 1032


def _header(file: IO[bytes], size: int, path: Path, name: str) -> tuple[np.dtype, tuple[int, ...], bool]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} stores {name} as pickled Python objects, which could run code. "
            "Save it again with plain arrays: labels.astype(str) for text, numpy.stack(features) for vectors."
        )
    claimed, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if claimed > held or min(shape, default=0) < 0:
        raise damaged(path, f"the header of {name} claims {claimed:,} bytes, and {held:,} follow")
    for what, number in zip(("rows", "dimensions"), shape, strict=False):
        check_limit(what, number)
    return dtype, shape, fortran


def read_npy(path: Path) -> Table:
    with reading(path, *_DAMAGE), open(path, "rb") as file:
        header = _header(file, path.stat().st_size, path, "its array")
        array = array_at(path, file.tell(), *header)
    if array.dtype.names:
        return Table(
            path, {name: partial(array.__getitem__, name) for name in array.dtype.names}, "field", rows=array.size
        )
    return Table(path, {"arr_0": lambda: array}, "array")


def read_npz(path: Path) -> Table:
    with reading(path), zipfile.ZipFile(path) as archive:
        members = {item.filename[:-4]: item for item in archive.infolist() if item.filename.endswith(".npy")}
    return Table(path, {name: cache(partial(_member, path, name, item)) for name, item in members.items()}, "array")


def _member(path: Path, name: str, item: zipfile.ZipInfo) -> np.ndarray:
    ratio = 1 if item.compress_type == zipfile.ZIP_STORED else _BEST_DEFLATE_RATIO
    with reading(path, *_DAMAGE), zipfile.ZipFile(path) as archive, archive.open(item) as file:
        header = _header(file, min(item.file_size, path.stat().st_size * ratio), path, repr(name))
        if item.compress_type != zipfile.ZIP_STORED:
            dtype, cells = header[0], math.prod(header[1])
            as_floats = 0 if dtype.kind == "f" or len(header[1]) < 2 else 4 if dtype.itemsize <= 2 else 8
            check_memory(f"Unpacked, {name!r} in {path}", cells * (dtype.itemsize + as_floats))
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)
        with open(path, "rb") as raw:
            raw.seek(item.header_offset + 26)  # the lengths of the name and extras, between the entry and its data
            start = item.header_offset + 30 + sum(struct.unpack("<HH", raw.read(4)))
        array = array_at(path, start + file.tell(), *header)
        while file.read(1 << 20):  # the archive compares checksums at the end
            pass
        return array


def read_torch(path: Path) -> Table:
    torch = require("torch", extra="torch", purpose=f"Reading {path}")
    with reading(path, *_DAMAGE, LookupError):
        zipped = zipfile.is_zipfile(path)
        if zipped:
            with zipfile.ZipFile(path) as archive:  # torch compares no checksums, and can be told to write none
                summed = all(item.CRC or not item.file_size for item in archive.infolist())
                if summed and (bad := archive.testzip()):
                    raise damaged(path, f"{bad} fails its checksum")
        try:
            mapped = zipped and path.stat().st_size > LARGEST_COPY
            stored = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
        except pickle.UnpicklingError as error:
            raise InputError(
                f"{path} holds objects other than tensors, lists and strings, and loading those could run code. "
                'Save it again as torch.save({"features": tensor, "labels": list}, path).'
            ) from error
    parts = _named(stored, torch.Tensor)
    return Table(path, {name: cache(partial(_from_torch, path, name, part)) for name, part in parts}, "array")


def _named(stored: Any, tensor: type) -> Iterator[tuple[str, Any]]:
    if not isinstance(stored, Mapping):
        several = isinstance(stored, list | tuple) and stored and getattr(stored[0], "ndim", 0) >= 2
        stored = {f"arr_{index}": part for index, part in enumerate(stored if several else [stored])}
    return ((str(name), part) for name, part in stored.items() if isinstance(part, tensor | list | tuple))


def _from_torch(path: Path, name: str, part: Any) -> np.ndarray:
    try:
        if not isinstance(part, list | tuple):
            return to_host(part)
        if part and hasattr(part[0], "detach"):
            return np.stack([to_host(row) for row in part])
        return np.array(part, dtype=None if part and isinstance(part[0], list | tuple) else object)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name!r} in {path} is not a dense array ({error}). Save one tensor for it.") from error
