"""An export: a folder with a classifier, its encoder as ONNX, and a versioned record of how the two are used.

As an encoder, it gives features that carry the revision, layer and settings of its original.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError
from shotcast.core.files import reading
from shotcast.core.result_files import plain
from shotcast.core.versions import Format
from shotcast.data.identity import prompt_of
from shotcast.data.modality import Modality, modality_of
from shotcast.data.provenance import Provenance, read_provenance
from shotcast.encoding.digests import file_digest
from shotcast.encoding.encoder import Encoder, Graph, Model, wrong_modality
from shotcast.encoding.graphs import POOLINGS, graph_encoder, open_session, read_tokenizer, runtime
from shotcast.encoding.pixels import Pixels

EXPORT = Format("shotcast-export", [lambda old: old | {"tuned_keys": None}])
"""Version 1 had no tuning, and no digest of its record or of its classifier."""
INCOMING = ".incoming"
"""A whole export inside an earlier one's folder. It is the one that counts until its files have replaced the others."""
RECORD = "export.json"
CLASSIFIER = "classifier.safetensors"
TOKENIZER = "tokenizer.json"


@dataclass(frozen=True, kw_only=True)
class Export:
    original: Provenance
    """The encoder that was exported, whose features the graph gives."""
    graph: Graph
    caveats: Sequence[tuple[str, str]]
    """The kind and the text of each that the encoder came with."""
    digests: Mapping[str, str]
    """The SHA-256 of each file."""
    tuned_keys: np.ndarray | None


def is_export(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(path), RECORD))


def open_export(folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The classifier's file, and what to give as its encoder."""
    folder = Path(os.path.abspath(os.path.expanduser(folder)))
    if not is_export(folder):
        raise InputError(
            f"{folder} has no {RECORD}. Give a classifier's file, or a folder that `shotcast export` wrote."
        )
    export = read_export(_current(folder))
    _check_files(export, export.digests.keys() & {CLASSIFIER})
    return export.graph.path.with_name(CLASSIFIER), folder


def _current(folder: Path) -> Path:
    return folder / INCOMING if is_export(folder / INCOMING) else folder


def _checksum(record: Mapping[str, Any]) -> str:
    contents = {name: value for name, value in record.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def read_export(folder: Path) -> Export:
    path = folder / RECORD
    with reading(path, ValueError, RecursionError):
        stored = json.loads(path.read_bytes())
    if not isinstance(stored, dict) or stored.get("format") != EXPORT.name:
        raise InputError(f"{path} is not the record of an export. Give a folder that `shotcast export` wrote.")
    unchecked = stored.get("version") == 1 and "checksum" not in stored
    whole = unchecked or stored.get("checksum") == _checksum(stored)
    stored = EXPORT.upgrade(stored, stored.get("version"), folder)
    with reading(path, ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError):
        if not whole:
            raise ValueError("it is not the record that was exported")
        original, steps, digests = read_provenance(stored["original"]), stored["graph"], dict(stored["digests"])
        if steps["pooling"] not in POOLINGS or steps["file"] not in digests:
            raise ValueError("its graph is not one that was exported")
        graph = Graph(
            path=folder / steps["file"],
            output=steps["output"],
            pooling=steps["pooling"],
            normalize=steps["normalize"],
            pixels=Pixels(**steps["pixels"]) if modality_of(original.modality).has_pixels else None,
        )
        if graph.pixels:  # steps that cannot run are damage too
            graph.pixels(Image.new("RGB", (1, 1)))
        caveats = [(str(kind), str(text)) for kind, text in stored["caveats"]]
        keys = None if stored["tuned_keys"] is None else np.array(stored["tuned_keys"], np.uint64)
    return Export(original=original, graph=graph, caveats=caveats, digests=digests, tuned_keys=keys)


def write_record(folder: Path, export: Export) -> None:
    header = {"format": EXPORT.name, "version": EXPORT.version, "shotcast": version("shotcast")}
    steps = {name: plain(getattr(export.graph, name)) for name in ("output", "pooling", "normalize", "pixels")}
    record = header | plain(export) | {"graph": {"file": export.graph.path.name, **steps}}
    (folder / RECORD).write_text(
        json.dumps(record | {"checksum": _checksum(record)}, indent=1) + "\n", encoding="ascii"
    )


def exported_model(path: str | os.PathLike[str], modality: Modality, prompt: str | None) -> Model:
    folder = Path(os.path.abspath(os.path.expanduser(path)))
    export = read_export(_current(folder))
    original = export.original
    if original.modality != modality.name:
        raise wrong_modality(str(folder), modality)
    if prompt not in (None, prompt_of(original)):
        raise InputError(f"{folder} was exported with the prompt {prompt_of(original)!r}. Leave out --prompt.")
    load = cache(partial(_load, folder, export, modality))
    return Model(
        name=str(folder),
        revision=original.revision,
        load=load,
        layer=original.layer,
        prompt=prompt,
        tuning=original.tuning,
        tuned_keys=export.tuned_keys,
    )


def _check_files(export: Export, names: Iterable[str]) -> None:
    """ONNX keeps no checksum, and a graph with damaged weights would still give numbers."""
    for name in names:
        path = export.graph.path.parent / name
        if not os.path.isfile(path) or file_digest(path) != export.digests[name]:
            raise InputError(f"{path} is missing, or is not the file that was exported. Copy the folder again.")


def _load(folder: Path, export: Export, modality: Modality) -> Encoder:
    runtime(f"The export {folder}")
    _check_files(export, sorted(export.digests.keys() - {CLASSIFIER}))
    return graph_encoder(
        export.graph,
        open_session(export.graph.path),
        tokenizer=read_tokenizer(export.graph.path.with_name(TOKENIZER)) if modality.has_tokens else None,
        prompt=prompt_of(export.original),
        settings=export.original.settings,
        taps=export.original.taps,
        source_classes=export.original.source_classes,
        caveats=tuple(Caveat(kind, text) for kind, text in export.caveats),
    )
