"""An export: a folder with a classifier, its encoder as ONNX, and a versioned record of how the two are used."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shotcast.core.atomic import check_writable
from shotcast.core.errors import InputError, listing
from shotcast.core.files import reading
from shotcast.core.result_files import plain
from shotcast.core.versions import Format
from shotcast.data.provenance import Provenance, read_provenance
from shotcast.encoding.digests import file_digest

EXPORT = Format("shotcast-export")
RECORD = "export.json"
CLASSIFIER = "classifier.safetensors"
TOKENIZER = "tokenizer.json"


@dataclass(frozen=True, kw_only=True)
class Export:
    original: Provenance
    """The encoder that was exported, whose features the graph gives."""
    graph: Mapping[str, Any]
    """The ONNX file, and how it is fed and pooled."""
    caveats: list[tuple[str, str]]
    """The kind and the text of each that the encoder came with."""
    digests: Mapping[str, str]
    """The SHA-256 of each of the encoder's files."""


def is_export(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(path), RECORD))


def open_export(folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The classifier's file, and what to give as its encoder."""
    folder = Path(os.path.abspath(os.path.expanduser(folder)))
    if not is_export(folder):
        raise InputError(
            f"{folder} has no {RECORD}. Give a classifier's file, or a folder that `shotcast export` wrote."
        )
    read_export(folder)
    return folder / CLASSIFIER, folder


def read_export(folder: Path) -> Export:
    path = folder / RECORD
    with reading(path, ValueError, RecursionError):
        stored = json.loads(path.read_bytes())
    if not isinstance(stored, dict) or stored.get("format") != EXPORT.name:
        raise InputError(f"{path} is not the record of an export. Give a folder that `shotcast export` wrote.")
    stored = EXPORT.upgrade(stored, stored.get("version"), folder)
    with reading(path, LookupError, TypeError, ValueError):
        return Export(
            original=read_provenance(stored["original"]),
            graph=dict(stored["graph"]),
            caveats=[(kind, text) for kind, text in stored["caveats"]],
            digests=dict(stored["digests"]),
        )


def write_record(folder: Path, export: Export) -> None:
    header = {"format": EXPORT.name, "version": EXPORT.version, "shotcast": version("shotcast")}
    (folder / RECORD).write_text(json.dumps(header | plain(export), indent=1) + "\n", encoding="ascii")


def check_files(folder: Path, export: Export) -> None:
    """ONNX keeps no checksum, and a graph with damaged weights would still give numbers."""
    for name, digest in export.digests.items():
        if not (folder / name).is_file() or file_digest(folder / name) != digest:
            raise InputError(
                f"{folder / name} is missing, or is not the file that was exported. Copy the folder again."
            )


@contextmanager
def replacing_export(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder, which takes the place of `folder` once the block has ended well."""
    target = Path(os.path.realpath(os.path.expanduser(folder)))
    check_writable(target / RECORD)
    scratch, earlier = (
        target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.{end}") for end in ("part", "old")
    )
    try:
        _check_replaceable(target)
        scratch.mkdir(parents=True)
        yield scratch
        for path in scratch.iterdir():
            with open(path, "rb+") as file:
                os.fsync(file.fileno())
        _check_replaceable(target)
        _swap(scratch, target, earlier)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror or error}. Free some space or choose another place."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check_replaceable(target: Path) -> None:
    if target == Path.cwd():
        raise InputError("An export takes the place of its folder, which cannot be the current one. Name a new folder.")
    own = {RECORD, CLASSIFIER, *read_export(target).digests} if is_export(target) else set()
    if others := sorted(set(os.listdir(target) if target.exists() else ()) - own):
        raise InputError(f"{target} holds {listing(others, 3)}, which an export would remove. Name a new folder.")


def _swap(scratch: Path, target: Path, earlier: Path) -> None:
    """One rename cannot replace a folder that holds files, so the earlier one steps aside, and back on a failure."""
    try:
        if target.exists():
            shutil.copymode(target, scratch)
            target.rename(earlier)
        scratch.rename(target)
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
    shutil.rmtree(earlier, ignore_errors=True)
