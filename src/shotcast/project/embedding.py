"""Embedding a project's examples in their stored random order, so that labelling can start on a fair part of them."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shotcast.classifier.stored import read_classifier
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.result_files import plain
from shotcast.core.results import Progress
from shotcast.data.read.examples import image_rows, text_rows
from shotcast.encoding.serving import Embedder
from shotcast.project.chunks import add_chunk
from shotcast.project.encoders import Encoders
from shotcast.project.pictures import located
from shotcast.project.store import Store

_FIRST_CHUNK, _ONE_CHUNK, _FIRST_OF_A_LATER_BATCH = 64, 500, 2000
"""A person waits for the first chunk of all, and a later batch's decides whether it has drifted. Each further chunk is
as large as all before it."""


def waiting_rows(store: Store) -> int:
    usable = store.value("SELECT count(*) FROM rows WHERE note IS NULL")
    return usable - store.value("SELECT coalesce(sum(size), 0) FROM chunks")


def embed_waiting(encoders: Encoders, progress: Progress | None) -> None:
    """One process at a time. One that was cut off is carried on by the next."""
    store = encoders.store
    with store.lock("embedding"):
        total, done, embedder = waiting_rows(store), 0, None
        for batch in store.column("SELECT batch FROM batches ORDER BY batch") if total else ():
            while lines := _next_chunk(store, batch):
                embedder = embedder or encoders.for_the_pile()
                told = progress and partial(_tell, progress, done, len(lines), total)
                _embed_chunk(encoders, batch, lines, embedder, told)
                done += len(lines)


def _tell(progress: Progress, before: int, size: int, total: int, done: int, of: int) -> None:
    progress(before + size * done // max(of, 1), total)


def _next_chunk(store: Store, batch: int) -> list[tuple[int, str]]:
    done = store.value("SELECT coalesce(sum(size), 0) FROM chunks WHERE batch = ?", batch)
    large = store.value("SELECT 1 FROM rows WHERE batch = ? LIMIT 1 OFFSET ?", batch, _ONE_CHUNK)
    size = max(done, _FIRST_OF_A_LATER_BATCH if batch else _FIRST_CHUNK if large else _ONE_CHUNK)
    query = "SELECT row, example FROM rows WHERE batch = ? AND note IS NULL ORDER BY draw LIMIT ? OFFSET ?"
    return sorted(store.run(query, batch, size, done))


def _embed_chunk(
    encoders: Encoders, batch: int, lines: list[tuple[int, str]], embedder: Embedder, progress: Progress | None
) -> None:
    store, origin, numbers = encoders.store, encoders.origin, np.array([row for row, _ in lines])
    if encoders.modality.has_pixels:
        examples = image_rows([Path(located(store, row, required=False)) for row, _ in lines])
    else:
        examples = text_rows([text for _, text in lines])
    encoded = embedder(examples, progress)
    found, notes = encoded.layers[embedder.layer], [(reason, lines[row][0]) for row, reason in encoded.left_out.items()]
    if found.provenance.tuning and not origin.encoder and os.path.isfile(path := os.path.expanduser(embedder.encoder)):
        tuned = read_classifier(Path(path)).tuned  # that file may be replaced, and the project goes on
        store.set(**{"came tuned": tuned and encoders.keep(tuned)})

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

    add_chunk(store, batch, np.delete(numbers, list(encoded.left_out)), found.values, found.tuned_on, note)
