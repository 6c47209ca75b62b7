"""The revision of weights that have no commit: a digest of a folder's files, or of a module."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from shotcast.core.files import reading

_USUAL = {".json", ".safetensors", ".bin", ".pth", ".pt", ".txt", ".model", ".py", ".jinja"}
_RARER = {".bpe", ".ckpt", ".codes", ".gguf", ".spm", ".src", ".tar", ".tgt", ".tiktoken", ".tokenizer", ".vocab"}
_NAMING = ("modules.json", "*config*.json", "*.index.json")


def folder_digest(folder: Path, also: Iterable[Path] = (), weights: Iterable[Path] = ()) -> str:
    """A digest of every file that a library loads from the folder, and of those in `also` and `weights`.

    The first part covers the usual files at the top and in numbered folders. Classifiers have stored it, so it may
    never change: any other files make a second part, after a "+", and any further `weights` a third.
    """
    usual = {path for path in (*folder.glob("*"), *folder.glob("[0-9]*_*/**/*")) if path.suffix in _USUAL}
    others = {*also, *(path for path in _within_reach(folder) if path.suffix in _USUAL | _RARER)} - usual
    return "sha256:" + "+".join(
        _digest(folder, files) for files in (usual, others, {*weights} - usual - others) if files
    )


def _within_reach(folder: Path) -> Iterator[Path]:
    """The folder's files, and all under the subfolders that its configuration names. Logs and backups are not."""
    naming = b""
    for path in (path for pattern in _NAMING for path in folder.glob(pattern) if path.is_file()):
        with reading(path):
            naming += path.read_bytes()
    for entry in folder.iterdir():
        if not entry.is_dir():
            yield entry
        elif any(spelling in naming for spelling in _spellings(entry.name)):
            yield from entry.rglob("*")


def _spellings(name: str) -> list[bytes]:
    """How JSON may hold a path that is this folder, or starts with it."""
    written = (os.fsencode(name), json.dumps(name)[1:-1].encode())
    return [start + each + end for each in written for start in (b'"', b'"./') for end in (b'"', b"/")]


def _digest(folder: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, files)):
        digest.update(os.fsencode(path.relative_to(folder).as_posix()) + bytes.fromhex(file_digest(path)))
    return digest.hexdigest()


def file_digest(path: Path) -> str:
    with reading(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def weights_digest(module: Any) -> str:
    import torch

    digest = hashlib.sha256()
    for name, value in module.state_dict().items():
        digest.update(name.encode())
        if torch.is_tensor(value) and value.layout == torch.strided and not value.is_quantized:
            digest.update(value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return f"sha256:{digest.hexdigest()}"


def structure_digest(module: Any) -> str:
    """What tells apart two modules with the same weights, or with none: the kinds of their parts."""
    return hashlib.sha256(" ".join(type(part).__name__ for part in module.modules()).encode()).hexdigest()[:16]
