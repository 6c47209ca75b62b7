"""Examples to features: take what the cache has, embed the rest, and account for every row that is left out."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import TRAINING_ROWS, Caveat, Kind
from shotcast.core.errors import InputError, count
from shotcast.core.results import Progress
from shotcast.data.modality import modality_of
from shotcast.data.read.images import UnreadableError
from shotcast.data.rows import Rows
from shotcast.encoding.batches import Prepared, batches, prefetched, split, token_counts
from shotcast.encoding.cache import TRUNCATED, UNREAD, FeatureCache
from shotcast.encoding.checkpoints import CONVENTIONS
from shotcast.encoding.encoder import FINAL, TAPPED, Model, Options
from shotcast.encoding.forward import RowsHiddenError, Runner, running
from shotcast.encoding.models import as_model
from shotcast.encoding.scripts import MULTILINGUAL, check_script, unread_rows
from shotcast.encoding.tuned import row_keys

_SECONDS_BETWEEN_SAVES = 2.0


@dataclass(frozen=True)
class Encoded:
    layers: dict[str, Rows]
    """Each layer's features, for the rows that could be embedded."""
    left_out: dict[int, str]
    """The other rows, with the reason."""


def encode(
    examples: Rows,
    encoder: Any,
    layers: Sequence[str],
    options: Options,
    progress: Progress | None = None,
    start: Callable[[], AbstractContextManager[Runner]] | None = None,
) -> Encoded:
    """The model is loaded only if the cache lacks a row. `start` stands in for that where it is kept ready."""
    model = as_model(encoder, modality_of(examples.provenance.modality), options)
    job = _Job(examples, model, layers, options)
    # Features in full precision serve any request, and finding either kind spares the time that torch takes to load.
    usable = ["full"] if options.precision == "full" or options.device == "cpu" else ["full", "mixed"]
    if not any(job.restore(precision) and not job.any_to_embed() for precision in usable) and job.any_to_embed():
        with start() if start else running(model, layers, options) as runner:
            job.embed(runner, progress)
    return job.result()


def encode_parts(
    parts: Sequence[Rows], encoder: Any, layers: Sequence[str], options: Options, progress: Progress | None = None
) -> dict[str, list[Rows]]:
    """An input's files in each layer. Those that hold features already stay as they are."""
    encoded = [encode(rows, encoder, layers, options, progress).layers if rows.raw else {} for rows in parts]
    return {layer: [each.get(layer, rows) for each, rows in zip(encoded, parts, strict=True)] for layer in layers}


class _Job:
    def __init__(self, examples: Rows, model: Model, layers: Sequence[str], options: Options) -> None:
        self.examples, self.model, self.layers, self.options = examples, model, layers, options
        self.modality = modality_of(examples.provenance.modality)
        self.left_out: dict[int, str] = {}
        self.features: dict[str, np.ndarray] = {}
        self.about: dict[str, dict[str, Any]] = {}
        self.marks = np.zeros(len(examples), np.uint8)
        self.rows: dict[Any, list[int]] = defaultdict(list)
        """The rows of each distinct content. It is embedded once, from the first."""
        for keys in prefetched(lambda some: [(row, self._key(row)) for row in some], split(range(len(examples)), 256)):
            for row, key in keys:
                if key is not None:
                    self.rows[key].append(row)
        self.missing = dict.fromkeys(self.rows)
        self.cached = options.cache and model.cache_key is not None and all(isinstance(key, bytes) for key in self.rows)

    def _key(self, row: int) -> Hashable | None:
        try:
            return self.modality.content_key(self.examples.values[row]) or row
        except UnreadableError as error:
            self.left_out[row] = error.reason
            return None

    def _cache(self, precision: str, layer: str) -> FeatureCache:
        identity: dict[str, Any] = {"revision": self.model.revision, "precision": precision}
        identity |= {"modality": self.modality.name, "prompt": self.model.prompt, "model": self.model.cache_key}
        identity |= {"tuning": self.model.tuning}
        for library in CONVENTIONS[self.modality].libraries:  # a new release may preprocess differently
            with suppress(PackageNotFoundError):
                identity[library] = version(library)
        return FeatureCache(identity | {"layer": layer})

    def _place(self, layer: str, key: Hashable, vector: np.ndarray, marks: int) -> None:
        if layer not in self.features:
            self.features[layer] = np.empty((len(self.examples), len(vector)), np.float32)
        if len(vector) != self.features[layer].shape[1]:
            raise InputError(
                f"The encoder gave {len(vector):,} features for one example and {self.features[layer].shape[1]:,} for "
                "another. Pool its output, or bring the examples to one size."
            )
        self.features[layer][self.rows[key]] = vector
        self.marks[self.rows[key]] = marks

    def restore(self, precision: str) -> bool:
        """Start again from what the cache holds at this precision. False if it holds nothing."""
        found = set(self.rows) if self.cached else set()
        for layer in self.layers if found else ():
            stored: set[bytes] = set()
            for source in (FINAL, TAPPED) if layer == FINAL else (layer,):  # the taps start with the last layer
                cache = self._cache(precision, source)
                if about := cache.about():
                    self.about[layer], width = about, dict(about.get("taps", ())).get(layer)
                    for key, vector, marks in cache.get(found - stored):
                        self._place(layer, key, vector[:width], marks)
                        stored.add(key)
            found = stored
        self.missing = dict.fromkeys(key for key in self.rows if key not in found)
        return bool(found)

    def _drop(self, key: Hashable, reason: str) -> None:
        self.left_out |= dict.fromkeys(self.rows.pop(key), reason)
        del self.missing[key]

    def any_to_embed(self) -> bool:
        """Whether the model is needed. A damaged file is never in the cache, and is no reason to load it."""
        for key in list(self.missing):
            try:
                self.modality.read(self.examples.values[self.rows[key][0]])
                return True
            except UnreadableError as error:
                self._drop(key, error.reason)
        return False

    def embed(self, runner: Runner, progress: Progress | None) -> None:
        encoder, values, size = runner.encoder, self.examples.values, self.options.batch_size
        self.restore(runner.precision)
        caches = {layer: self._cache(runner.precision, layer) for layer in self.layers if self.cached}
        keys = {self.rows[key][0]: key for key in self.missing}
        tokens = token_counts(values, list(keys), encoder)
        for row in [row for row, length in tokens.items() if not length]:  # only characters that the tokenizer drops
            self._drop(keys.pop(row), "empty text")
        unread = unread_rows({row: values[row] for row in keys}, encoder.tokenizer) if encoder.tokenizer else set()
        for row, key in keys.items():
            cut = tokens.get(row, 0) > (encoder.max_tokens or math.inf)
            self.marks[self.rows[key]] = TRUNCATED * cut + UNREAD * (row in unread)
        self._check_script()
        unsaved: list[int] = []
        saved_at = time.monotonic()

        def batched(rows: list[int]) -> Generator[Prepared]:
            return batches(self.modality, {row: values[row] for row in rows}, tokens, encoder, runner.device, size)

        def run(rows: list[int], batch: Any) -> dict[str, np.ndarray]:
            try:
                return runner.run(batch, len(rows))
            except RowsHiddenError:
                for _, alone in next(batched(rows[:1])).batches:
                    runner.run(alone, 1)
                return runner.run(batch, len(rows))

        def save() -> None:
            self.about = {layer: _about(runner, layer, self.model.prompt) for layer in self.layers}
            for layer, cache in caches.items():
                entries = [(keys[row], self.features[layer][row], int(self.marks[row])) for row in unsaved]
                cache.put(entries, self.about[layer])
            unsaved.clear()

        try:
            with closing(batched(list(keys))) as stream:
                for prepared in stream:
                    for row, reason in prepared.unreadable.items():
                        self._drop(keys[row], reason)
                    for rows, batch in prepared.batches:
                        for layer, block in run(rows, batch).items():
                            for row, vector in zip(rows, block, strict=True):
                                self._place(layer, keys[row], vector, self.marks[row])
                        unsaved += rows
                        for row in rows:
                            del self.missing[keys[row]]
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        save()
                        saved_at = time.monotonic()
                    if progress:
                        progress(len(self.rows) - len(self.missing), len(self.rows))
        finally:  # after Ctrl-C too, so that the next run starts from here
            save()

    def _check_script(self) -> None:
        """Once a classifier or a project has its encoder, no batch of texts stops it."""
        if not self.model.fitted:
            unread = sum(bool(self.marks[rows[0]] & UNREAD) for rows in self.rows.values())
            check_script(self.model.name, unread, len(self.rows))

    def result(self) -> Encoded:
        self._check_script()
        left_out = dict(sorted(self.left_out.items()))
        if not self.rows:
            raise InputError(f"Nothing could be embedded: {self._describe(left_out)}. Check the input, and --column.")
        caveats = list(self._caveats(left_out))
        layers, tuned_on = {}, self._tuned_on()
        for layer in self.layers:
            taps = tuple((name, width) for name, width in self.about[layer].get("taps", ())) if layer == TAPPED else ()
            own = None if self.model.layer == TAPPED else self.model.layer
            provenance = replace(
                self.examples.provenance,
                encoder=self.model.name,
                revision=self.model.revision,
                tuning=self.model.tuning,
                layer=own if layer in (FINAL, TAPPED) and not taps else layer,
                taps=taps,
                settings=self.about[layer]["settings"],
                source_classes=tuple(self.about[layer]["source_classes"]),
            )
            rows = replace(self.examples, values=self.features.pop(layer), provenance=provenance, tuned_on=tuned_on)
            if layer == TAPPED and not taps:
                rows = rows.noting(Caveat(Kind.LAST_LAYER_ONLY, f"{self.model.name} offers no inner layers to use."))
            layers[layer] = rows.noting(*caveats).without(list(left_out))
        return Encoded(layers, left_out)

    def _tuned_on(self) -> np.ndarray | None:
        if self.model.tuned_keys is None:
            return None
        rows = [row for row in range(len(self.examples)) if row not in self.left_out]
        keys = row_keys(self.modality, (self.examples.values[row] for row in rows))
        tuned_on = np.zeros(len(self.examples), bool)
        tuned_on[rows] = np.isin(keys, self.model.tuned_keys)
        return tuned_on

    def _caveats(self, left_out: dict[int, str]) -> Iterator[Caveat]:
        about = self.about[self.layers[0]]
        if left_out:
            yield Caveat(Kind.ROWS_LEFT_OUT, f"Left out {self._describe(left_out)}.")
        yield from (Caveat(kind, text) for kind, text in about["caveats"])
        yield from self.model.caveats
        if unread := int(np.count_nonzero(self.marks & UNREAD)):
            note = f"The encoder cannot read the script of {count(unread, 'text')}. {MULTILINGUAL} reads more scripts."
            yield Caveat(Kind.TEXTS_UNREAD, note)
        if truncated := int(np.count_nonzero(self.marks & TRUNCATED)):
            texts, limit = count(truncated, "text"), about["max_tokens"]
            yield Caveat(Kind.TEXTS_TRUNCATED, f"Truncated {texts} to the encoder's limit of {limit:,} tokens.")
        if self.model.trained_on:  # labels cannot tell: the rows may have none yet, or others than the run had
            by_folder = {path.parent: path for path in self.examples.values if isinstance(path, Path)}
            if any(map(self.model.trained_on, by_folder.values())):
                yield TRAINING_ROWS

    def _describe(self, left_out: dict[int, str]) -> str:
        unreadable = [(self.examples.values[row], reason) for row, reason in left_out.items()]
        return self.modality.describe_unreadable(unreadable, self.examples.where(list(left_out)))


def _about(runner: Runner, layer: str, prompt: str | None) -> dict[str, Any]:
    """What the cache keeps of the encoder, as JSON values."""
    encoder = runner.encoder
    settings = {**encoder.settings, "precision": runner.precision}
    if layer not in (FINAL, TAPPED):
        settings["pooling"] = "mean of the positions"
    if prompt is not None:
        settings["prompt"] = prompt
    return {
        "settings": settings,
        "taps": list(runner.taps.items()) if layer == TAPPED else [],
        "source_classes": encoder.source_classes,
        "max_tokens": encoder.max_tokens,
        "caveats": [(caveat.kind, str(caveat)) for caveat in encoder.caveats],
    }
