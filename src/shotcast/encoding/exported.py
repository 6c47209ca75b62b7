"""An export's folder as an encoder. Its features carry the revision, layer and settings of its original."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError
from shotcast.core.files import reading
from shotcast.core.result_files import plain
from shotcast.data.identity import prompt_of
from shotcast.data.modality import Modality
from shotcast.encoding.encoder import Encoder, Graph, Model, wrong_modality
from shotcast.encoding.export_folder import RECORD, TOKENIZER, Export, check_files, read_export
from shotcast.encoding.graphs import POOLINGS, graph_encoder, open_session, read_tokenizer, runtime
from shotcast.encoding.pixels import Pixels


def exported_model(path: str | os.PathLike[str], modality: Modality, prompt: str | None) -> Model:
    folder = Path(os.path.abspath(os.path.expanduser(path)))
    export = read_export(folder)
    original = export.original
    if original.modality != modality.name:
        raise wrong_modality(str(folder), modality)
    if prompt not in (None, prompt_of(original)):
        raise InputError(f"{folder} was exported with the prompt {prompt_of(original)!r}. Leave out --prompt.")
    return Model(
        name=str(folder),
        revision=original.revision,
        load=partial(_load, folder, export, modality),
        layer=original.layer,
    )


def recorded(graph: Graph) -> dict[str, Any]:
    """The graph as an export's record holds it. The tokenizer has a file of its own."""
    steps = {name: plain(getattr(graph, name)) for name in ("output", "pooling", "normalize", "pixels")}
    return {"file": graph.path.name, **steps}


def _load(folder: Path, export: Export, modality: Modality) -> Encoder:
    runtime(f"The export {folder}")
    check_files(folder, export)
    stored, original = export.graph, export.original
    with reading(folder / RECORD, LookupError, TypeError, ValueError):
        if stored["pooling"] not in POOLINGS or stored["file"] not in export.digests:
            raise ValueError("its graph is not one that was exported")
        graph = Graph(
            path=folder / stored["file"],
            output=stored["output"],
            pooling=stored["pooling"],
            normalize=stored["normalize"],
            pixels=Pixels(**stored["pixels"]) if modality.has_pixels else None,
            tokenizer=read_tokenizer(folder / TOKENIZER) if modality.has_tokens else None,
            prompt=prompt_of(original),
        )
    return graph_encoder(
        graph,
        open_session(graph.path),
        settings=original.settings,
        source_classes=original.source_classes,
        caveats=tuple(Caveat(kind, text) for kind, text in export.caveats),
    )
