"""Our own safetensors files: arrays, JSON details, a version and a checksum, with no pickle."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from shotcast.core.atomic import replacing
from shotcast.core.errors import InputError
from shotcast.core.files import damaged, reading
from shotcast.core.tensors import open_tensors
from shotcast.core.versions import Format

_SUMMED_ROWS = 1024


def write_versioned(
    path: str | PathLike[str], kind: Format, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]
) -> None:
    """Write `arrays`, with `details` as JSON in a tensor of bytes, since a safetensors header has a size limit."""
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors["details"] = np.frombuffer(json.dumps(details).encode(), np.uint8)
    metadata = {"format": kind.name, "version": str(kind.version), "checksum": _checksum(tensors, kind.version)}
    with replacing(path) as scratch:
        mode = scratch.stat().st_mode
        try:
            save_file(tensors, scratch, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        scratch.chmod(mode)  # the library would leave the file readable by its owner alone


@contextmanager
def read_versioned(
    path: Path, kind: Format, *, mapped: bool = False
) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """The arrays and details, as the newest version has them. Whatever the block cannot use counts as damage.

    A migration gets the details, with the arrays under the key "arrays". Only a file that nothing rewrites should be
    `mapped`. Older files have no checksum.
    """
    tensors, metadata = open_tensors(path, mapped=mapped)
    if metadata.get("format") != kind.name:
        raise InputError(f"{path} is a {metadata.get('format', 'plain safetensors')} file. Give a {kind.name} file.")
    arrays, version = {name: read() for name, read in tensors.items()}, metadata.get("version", "")
    is_newer = version.isdecimal() and int(version) > kind.version
    if "checksum" in metadata and not is_newer and metadata["checksum"] != _checksum(arrays, version):
        raise damaged(path, "its contents do not match its checksum")
    with reading(path, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
        details = json.loads(arrays.pop("details").tobytes()) if "details" in arrays else {}
        details = kind.upgrade(details | {"arrays": arrays}, version, path)
        yield details.pop("arrays"), details


def _checksum(arrays: Mapping[str, np.ndarray], version: object) -> str:
    """Of `features`, evenly spaced rows stand for all, so that a mapped file is not read whole."""
    total = zlib.crc32(str(version).encode())
    for name, array in sorted(arrays.items()):
        kind = "uint8" if array.dtype == bool else array.dtype.name  # as it is read back
        total = zlib.crc32(f"{name} {kind} {array.shape}".encode(), total)
        summed = array[:: len(array) // _SUMMED_ROWS + 1] if name == "features" and array.ndim else array
        total = zlib.crc32(np.ascontiguousarray(summed).data, total)
    return f"crc32:{total:08x}"
