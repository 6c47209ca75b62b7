"""A project's encoder, as it came and as it was tuned. Each is loaded when it is first needed."""

import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shotcast.core.containers import read_versioned, write_versioned
from shotcast.core.errors import InputError
from shotcast.core.versions import Format
from shotcast.data.modality import Modality, modality_of
from shotcast.data.provenance import TAPPED, Provenance, read_provenance
from shotcast.data.read.examples import text_rows
from shotcast.data.rows import Rows
from shotcast.encoding.checkpoints import CONVENTIONS
from shotcast.encoding.encoder import Options
from shotcast.encoding.serving import Embedder, loadable_name
from shotcast.encoding.tuned import Tuned
from shotcast.project.store import Store

WEIGHTS = Format("shotcast-project-weights")


class Encoders:
    def __init__(self, store: Store, given: Any, options: Options) -> None:
        self.store, self.given, self.options = store, given, options
        self._embedders: dict[str | None, Embedder] = {}
        self._weights: dict[str, Tuned] = {}

    @property
    def origin(self) -> Provenance:
        return read_provenance(self.store.setting("provenance"))

    @property
    def modality(self) -> Modality:
        return modality_of(self.origin.modality if self.store.setting("embeds") else None)

    def source(self) -> Any:
        """The caller's own object, or a name that loads the very weights of the project's features."""
        store, given, origin = self.store, self.given, self.origin
        if not store.setting("embeds") or not isinstance(given, str | os.PathLike | None):
            return given
        if given is None and store.setting("encoder_is_an_object"):
            raise InputError(
                f"The project's encoder is your own {origin.encoder}. Give it again: Project(folder, encoder)."
            )
        stored = store.setting("encoder")
        if origin.encoder and (given is None or stored in (given, os.path.abspath(os.path.expanduser(given)))):
            return stored if store.setting("encoder_is_a_folder") else loadable_name(origin)
        return given or stored or CONVENTIONS[self.modality].default

    def weights(self, setting: str) -> Tuned | None:
        """Those that the encoder "came tuned" with, or those of the project's own "tuning"."""
        if (file := self.store.setting(setting)) and file not in self._weights:
            with read_versioned(self.store.folder / file, WEIGHTS) as (arrays, _):
                if (tuned := Tuned.from_arrays(arrays)) is None:
                    raise ValueError("it holds no weights")
            self._weights = {name: self._weights[name] for name in list(self._weights)[-1:]} | {file: tuned}
        return self._weights[file] if file else None

    def keep(self, tuned: Tuned) -> str:
        file = f"weights/{secrets.token_hex(6)}.safetensors"
        write_versioned(self.store.folder / file, WEIGHTS, tuned.arrays(), {})
        return file

    def for_the_pile(self) -> Embedder:
        """One of its own, since a chunk would keep every other use waiting."""
        origin, options = self.origin, replace(self.options, prompt=self.store.setting("prompt"))
        if not origin.encoder:
            origin = replace(origin, layer=self.store.setting("layer") or TAPPED)
        return Embedder(origin, encoder=self.source(), options=options, tuned=self.weights("came tuned"))

    def for_a_classifier(self, origin: Provenance, tuned: Tuned | None) -> Embedder:
        """An encoder that has to be given again is asked for only when an example comes."""
        lacking = self.given is None and self.store.setting("encoder_is_an_object")
        options = replace(self.options, cache=False)
        return Embedder(origin, encoder=None if lacking else self.source(), options=options, tuned=tuned)

    def embedder(self, tuned: Tuned | None = None) -> Embedder:
        """It gives all the project's layers, and stays loaded."""
        tuned = tuned or self.weights("came tuned")
        origin = replace(self.origin, tuning=tuned.digest) if tuned else self.origin
        if origin.tuning not in self._embedders:
            self._embedders[origin.tuning] = self.for_a_classifier(origin, tuned)
        return self._embedders[origin.tuning]

    def vectors(
        self, names: Sequence[str], rows: Callable[[list[str]], Rows], tuned: Tuned | None = None
    ) -> dict[str, np.ndarray]:
        """Stored features, with any of the `names` that were lacking and can be read. `rows` gives their examples."""
        known = self.store.vectors(tuning := tuned.digest if tuned else "")
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            encoded = (embedder := self.embedder(tuned))(rows(new))
            kept = (name for row, name in enumerate(new) if row not in encoded.left_out)
            found = dict(zip(kept, encoded.layers[embedder.layer].values.astype("<f4"), strict=True))
            with self.store.writing():
                lines = [(tuning, name, features.tobytes()) for name, features in found.items()]
                self.store.run_each("REPLACE INTO vectors VALUES (?, ?, ?)", lines)
            known |= found
        return known

    def of_text(self, text: str, tuned: Tuned | None = None) -> Rows:
        if not self.modality.has_tokens or not text.strip():
            raise InputError("That takes a project of texts, and some words. Else look for rows that are like one row.")
        embedder = self.embedder(tuned)
        return embedder(text_rows([text])).layers[embedder.layer]
