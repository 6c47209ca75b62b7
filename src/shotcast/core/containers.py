"""Our own safetensors files: arrays, JSON details and a version, with no pickle."""

import json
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
from shotcast.core.files import damaged
from shotcast.core.tensors import open_tensors
from shotcast.core.versions import Format


def write_versioned(
    path: str | PathLike[str], kind: Format, arrays: Mapping[str, np.ndarray], details: Mapping[str, Any]
) -> None:
    """Write `arrays`, with `details` as JSON in a tensor of bytes, since a safetensors header has a size limit."""
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors["details"] = np.frombuffer(json.dumps(details).encode(), np.uint8)
    with replacing(path) as scratch:
        mode = scratch.stat().st_mode
        try:
            save_file(tensors, scratch, {"format": kind.name, "version": str(kind.version)})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        scratch.chmod(mode)  # the library would leave the file readable by its owner alone


@contextmanager
def read_versioned(path: Path, kind: Format) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """The arrays and details, as the newest version has them. A part that the block finds missing counts as damage.

    A migration gets the details, with the arrays under the key "arrays".
    """
    tensors, metadata = open_tensors(path)
    if metadata.get("format") != kind.name:
        raise InputError(f"{path} is a {metadata.get('format', 'plain safetensors')} file. Give a {kind.name} file.")
    try:
        arrays = {name: read() for name, read in tensors.items()}
        details = json.loads(arrays.pop("details").tobytes()) if "details" in arrays else {}
        details = kind.upgrade(details | {"arrays": arrays}, metadata.get("version"), path)
        yield details.pop("arrays"), details
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error
