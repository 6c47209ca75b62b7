"""The encoder that a classifier was fitted on, loaded once and kept."""

import os
import threading
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from shotcast.core.results import Progress
from shotcast.data.identity import check_same_encoder
from shotcast.data.modality import Modality, modality_of
from shotcast.data.provenance import Provenance
from shotcast.data.rows import Rows
from shotcast.encoding.checkpoints import loadable_name as loadable_name
from shotcast.encoding.encoder import FINAL, Model, Options
from shotcast.encoding.forward import Runner, running
from shotcast.encoding.models import as_model
from shotcast.encoding.pipeline import Encoded, encode
from shotcast.encoding.tuned import Tuned, with_tuning

_UNCACHED = Options(cache=False)


class Embedder:
    """Embeds as `provenance` says that features were embedded, and refuses an encoder that turns out to be another.

    `encoder` is where that encoder is now: a folder that has moved, an export, or the caller's module or function.
    Threads may share an `Embedder`, and take turns. A pickle or a copy holds no weights but those of `tuned`.
    """

    def __init__(
        self, provenance: Provenance, *, encoder: Any = None, options: Options = _UNCACHED, tuned: Tuned | None = None
    ) -> None:
        self.provenance, self.encoder, self.tuned = provenance, encoder, tuned
        self.layer = provenance.layer or FINAL
        self.options = replace(options, prompt=provenance.settings.get("prompt", options.prompt))
        self._models: dict[Modality, Model] = {}
        self._runners: dict[Modality, Runner] = {}
        self._open, self._lock = ExitStack(), threading.Lock()

    def __call__(self, rows: Rows, progress: Progress | None = None) -> Encoded:
        """The features are in `layers[self.layer]`, with a caveat where the encoder cannot be checked."""
        modality = modality_of(rows.provenance.modality)
        with self._lock:
            if modality not in self._models:
                encoder = loadable_name(self.provenance) if self.encoder is None else self.encoder
                self._models[modality] = with_tuning(
                    as_model(encoder, modality, self.options, self.provenance), self.tuned
                )
            start = partial(self._start, modality)
            encoded = encode(rows, self._models[modality], [self.layer], self.options, progress, start)
        features = encoded.layers[self.layer]
        doubts = check_same_encoder(self.provenance, features.provenance)
        return replace(encoded, layers={self.layer: features.noting(*doubts)})

    def _start(self, modality: Modality) -> AbstractContextManager[Runner]:
        """A model stays ready from its first use on. The caller's own is handed back after every use."""
        model = self._models[modality]
        if model.borrowed:
            return running(model, [self.layer], self.options)
        if modality not in self._runners:
            self._runners[modality] = self._open.enter_context(running(model, [self.layer], self.options))
        return nullcontext(self._runners[modality])

    def __reduce__(self) -> tuple[Any, ...]:
        named = self.encoder if isinstance(self.encoder, str | os.PathLike) else None
        options = replace(self.options, preprocess=None)
        return partial(Embedder, encoder=named, options=options, tuned=self.tuned), (self.provenance,)
