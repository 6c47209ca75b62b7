"""Embedding a project's examples in their stored random order, so that labelling can start on a fair part of them."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError
from shotcast.core.result_files import plain
from shotcast.core.results import Progress
from shotcast.data.modality import modality_of
from shotcast.data.provenance import read_provenance
from shotcast.data.read.examples import image_rows, text_rows
from shotcast.encoding.checkpoints import CONVENTIONS
from shotcast.encoding.encoder import Options
from shotcast.encoding.serving import Embedder, loadable_name
from shotcast.project.chunks import add_chunk
from shotcast.project.pictures import located
from shotcast.project.store import Store

_FIRST_CHUNK, _FIRST_OF_A_LATER_BATCH = 500, 2000
"""A later batch's first chunk decides whether it has drifted. Each further chunk is as large as all before it."""


def waiting_rows(store: Store) -> int:
    usable = store.value("SELECT count(*) FROM rows WHERE note IS NULL")
    return usable - store.value("SELECT coalesce(sum(size), 0) FROM chunks")


def encoder_of(store: Store, given: Any) -> Any:
    """The caller's own object, or a name that loads the very weights of the project's features."""
    origin = read_provenance(store.setting("provenance"))
    if given is not None and not isinstance(given, str | os.PathLike):
        return given
    if given is None and store.setting("encoder_is_an_object"):
        raise InputError(
            f"The project's encoder is your own {origin.encoder}. Give it again: Project(folder, encoder)."
        )
    if origin.encoder and (given is None or given == store.setting("encoder")):
        return store.setting("encoder") if store.setting("encoder_is_a_folder") else loadable_name(origin)
    return given or store.setting("encoder") or CONVENTIONS[modality_of(origin.modality)].default


def embed_waiting(store: Store, given: Any, options: Options, progress: Progress | None) -> None:
    """One process at a time. One that was cut off is carried on by the next."""
    with store.lock("embedding"):
        total, done, embedder = waiting_rows(store), 0, None
        for batch in store.column("SELECT batch FROM batches ORDER BY batch") if total else ():
            while lines := _next_chunk(store, batch):
                origin = read_provenance(store.setting("provenance"))
                origin = replace(origin, layer=origin.layer or store.setting("layer"))
                options = replace(options, prompt=store.setting("prompt"))
                embedder = embedder or Embedder(origin, encoder=encoder_of(store, given), options=options)
                told = progress and partial(_tell, progress, done, len(lines), total)
                _embed_chunk(store, batch, lines, embedder, told)
                done += len(lines)


def _tell(progress: Progress, before: int, size: int, total: int, done: int, of: int) -> None:
    progress(before + size * done // max(of, 1), total)


def _next_chunk(store: Store, batch: int) -> list[tuple[int, str]]:
    done = store.value("SELECT coalesce(sum(size), 0) FROM chunks WHERE batch = ?", batch)
    size = max(done, _FIRST_OF_A_LATER_BATCH if batch else _FIRST_CHUNK)
    query = "SELECT row, example FROM rows WHERE batch = ? AND note IS NULL ORDER BY draw LIMIT ? OFFSET ?"
    return sorted(store.run(query, batch, size, done))


def _embed_chunk(
    store: Store, batch: int, lines: list[tuple[int, str]], embedder: Embedder, progress: Progress | None
) -> None:
    numbers, origin = np.array([row for row, _ in lines]), read_provenance(store.setting("provenance"))
    if modality_of(origin.modality).has_pixels:
        examples = image_rows([Path(located(store, row, required=False)) for row, _ in lines])
    else:
        examples = text_rows([text for _, text in lines])
    encoded = embedder(examples, progress)
    found, notes = encoded.layers[embedder.layer], [(reason, lines[row][0]) for row, reason in encoded.left_out.items()]

    def note() -> None:
        store.run_each("UPDATE rows SET note = ? WHERE row = ?", notes)
        if not origin.encoder:
            store.set(provenance=plain(replace(found.provenance, data=origin.data)))
        # One caveat of each kind, since those of a chunk count its own rows.
        stored = [
            Caveat(*each) for each in json.loads(store.value("SELECT caveats FROM batches WHERE batch = ?", batch))
        ]
        skipped = {Kind.ROWS_LEFT_OUT, Kind.ENCODER_UNCHECKED, *(each.kind for each in stored)}
        caveats = [*stored, *(each for each in gathered(*found.caveats) if each.kind not in skipped)]
        listed = json.dumps([(each.kind, each, each.about) for each in caveats])
        store.run("UPDATE batches SET caveats = ? WHERE batch = ?", listed, batch)

    add_chunk(store, batch, np.delete(numbers, list(encoded.left_out)), found.values, note)
