"""A Model with its encoder: whatever it is given, as features, and then as predictions. It needs no scikit-learn."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from shotcast.classifier.model import Model
from shotcast.classifier.predictions import Batch, Predictions, predictions
from shotcast.classifier.stored import CLASSIFIER, read_classifier
from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing
from shotcast.core.files import as_path, file_format
from shotcast.core.results import Progress
from shotcast.core.tensors import open_tensors
from shotcast.data.checks import as_features, as_names, as_text, check_options
from shotcast.data.dataset import NEAR_COPIES, NO_GROUPS
from shotcast.data.embeddings import Embeddings, Unlabelled
from shotcast.data.identity import check_same_encoder
from shotcast.data.read.examples import image_rows, is_image
from shotcast.data.read.frames import index_of, is_frame, is_source
from shotcast.data.read.in_memory import as_examples
from shotcast.data.read.loading import read_either
from shotcast.data.read.parts import read_parts
from shotcast.data.rows import Layout, Reading, Rows
from shotcast.encoding.encoder import Options
from shotcast.encoding.export_folder import is_export, open_export
from shotcast.encoding.serving import Embedder

_INNER = " It embeds in its own way: give it texts or images, or fit with --layer final and no tuning."


def is_classifier(path: Path) -> bool:
    """Whether it is a classifier's file, or an export."""
    path = as_path(path)
    if not path.is_file():
        return is_export(path)
    try:
        return file_format(path) == "safetensors" and open_tensors(path)[1].get("format") == CLASSIFIER.name
    except InputError:  # whatever reads it next says what is wrong
        return False


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Model
    embedder: Embedder

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Predictor:
        """A classifier's file, or an export."""
        file, encoder = open_export(path) if as_path(path).is_dir() else (as_path(path), None)
        model = read_classifier(file)
        return cls(model, Embedder(model.provenance)).using(encoder)

    def using(self, encoder: Any = None, **options: Any) -> Predictor:
        encoder = self.embedder.encoder if encoder is None else encoder
        check_options(options, Options)
        options.setdefault("cache", False)
        embedder = Embedder(self.model.provenance, encoder=encoder, tuned=self.model.tuned, options=Options(**options))
        return replace(self, embedder=embedder)

    def read(self, paths: Sequence[str | os.PathLike[str]], **layout: Any) -> Iterator[Rows]:
        """Files and folders, with each run of single images as one input."""
        for images, some in groupby((Path(os.path.expanduser(path)) for path in paths), is_image):
            if images:
                yield image_rows(list(some))
            else:
                yield from (self._table(path, **layout) for path in some)

    @property
    def _expected(self) -> tuple[str, ...] | None:
        return tuple(self.model.columns) if self.model.columns else None

    @property
    def _embeds(self) -> bool:
        """Whether it was fitted on a table's texts or paths."""
        return bool(self.model.provenance.modality and self._expected)

    def labelled(self, given: Any, labels: Any = None, **reading: Any) -> Rows:
        """Rows to test on: a file or a folder, `Embeddings`, or examples or features with their `labels`."""
        check_options(reading, Reading)
        if is_source(given) and labels is None:
            classes, several = frozenset(map(as_text, self.model.classes)), not self.model.scorer.task.exclusive
            layout = Layout(expected=self._expected, classes=classes, several=several, **reading)
            return read_parts(partial(read_either, examples_first=self._embeds), given, layout)[0]
        rows, group = self._rows(given) or Rows(to_host(as_features(given))), reading.pop("group", None)
        if reading or not (group is None or str(group) in (NO_GROUPS, NEAR_COPIES)):
            raise InputError("Those options say how to read a file. For rows in groups, give Embeddings.")
        if isinstance(given, Embeddings):
            data = given.dataset
            rounds = replace(data.rounds, blank_tests=max(data.rounds.blank_tests, len(data) - len(given)))
            rows = replace(rows, labels=given.labels, roles=given.roles, rounds=rounds, repeats=data.repeats)
            rows = rows.noting(*data.caveats)
        if group == NO_GROUPS:
            rows = replace(rows, groups=None, repeats=True)
        return rows if labels is None else replace(rows, labels=as_names("labels", labels, len(rows)))

    def batch(self, given: Any, progress: Progress | None = None, check: Callable[[Any], Any] = as_features) -> Batch:
        """Examples are embedded. Features are checked for their origin, or if they are a bare array, by `check`."""
        rows = self._rows(given)
        rows = rows if rows is None or rows.raw else self._in_its_layers(rows)
        if rows is None:
            features = check(given)
            batch = Batch(Rows(features), features)
        elif rows.raw:
            encoded = self.embedder(rows, progress)
            found = encoded.layers[self.embedder.layer]
            batch = Batch(rows, as_features(found.values), encoded.left_out, found.caveats, found.tuned_on)
        else:
            doubts = check_same_encoder(self.model.provenance, rows.provenance)
            batch = self._by_name(Batch(rows, as_features(rows.values), {}, (*rows.caveats, *doubts), rows.tuned_on))
        if batch.features.shape[1] != self.model.dimensions:
            raise InputError(
                f"The classifier takes {self.model.dimensions:,} features a row, and these rows have "
                f"{batch.features.shape[1]:,}. Embed them with the encoder that it was fitted on, or name the right "
                "column with --column." + (_INNER if self.model.provenance.taps else "")
            )
        return batch

    def _in_its_layers(self, rows: Rows) -> Rows:
        """Features of its own encoder may have more layers than it takes; or fewer, or lack its tuning."""
        ours, theirs = self.model.provenance, rows.provenance
        if theirs.taps and not ours.taps:
            rows = replace(rows, values=rows.values[:, : theirs.taps[0][1]], provenance=(theirs := theirs.last_layer()))
        if (bool(ours.taps), ours.tuning) == (bool(theirs.taps), theirs.tuning) or not theirs.encoder:
            return rows
        check_same_encoder(replace(ours.last_layer(), tuning=theirs.tuning), theirs.last_layer())
        if not (rows.examples and all(rows.examples) and (examples := as_examples(list(rows.examples), ours.modality))):
            raise InputError(f"These features come without their examples, which the classifier needs.{_INNER}")
        return replace(rows, values=examples.values, provenance=examples.provenance)

    def label(self, *inputs: Any, progress: Progress | None = None, **layout: Any) -> Predictions:
        if not inputs:
            raise InputError("Give something to label: images, a folder, a table or a text file.")
        batches = []
        for files, some in groupby(inputs, lambda each: isinstance(each, os.PathLike)):
            if files:
                batches += [self.batch(rows, progress) for rows in self.read(list(some), **layout)]
            else:
                batches += [self._indexed(each, progress, layout) for each in some]
        return predictions(batches, self.model)

    def _indexed(self, given: Any, progress: Progress | None, layout: dict[str, Any]) -> Batch:
        """Rows in memory. Those of a DataFrame or a Series go by its index."""
        batch = self.batch(self._table(given, **layout) if is_frame(given) and layout else given, progress)
        index = None if layout.get("id") else index_of(given, as_it_is=True)
        return batch if index is None else replace(batch, given=replace(batch.given, ids=index))

    def _table(self, source: Any, **layout: Any) -> Rows:
        check_options(layout, Reading)
        return read_either(
            source, Layout(labelled=False, expected=self._expected, **layout), examples_first=self._embeds
        )

    def _rows(self, given: Any) -> Rows | None:
        if isinstance(given, Embeddings | Unlabelled):
            parts = ("ids", "groups", "examples", "columns", "provenance")
            data = given.dataset
            tuned_on = None if data.tuned_on is None else data.tuned_on[given.rows]
            values = to_host(data.features.whole.view(given.rows))
            return Rows(values, tuned_on=tuned_on, **{name: getattr(given, name) for name in parts})
        if is_frame(given):
            bare = given.shape[1] == self.model.dimensions and not self._expected and to_host(given).dtype != object
            return None if bare else self._table(given)
        return given if isinstance(given, Rows) else as_examples(given, self.model.provenance.modality)

    def _by_name(self, batch: Batch) -> Batch:
        given, wanted = batch.given.columns, self.model.columns
        if not (wanted and given and len(wanted) == self.model.dimensions and len(given) == batch.features.shape[1]):
            return batch
        positions = {name: position for position, name in enumerate(given)}
        if not (missing := [name for name in wanted if name not in positions]):
            order = [positions[name] for name in wanted]
            return batch if order == list(range(len(given))) else replace(batch, features=batch.features[:, order])
        if len(missing) < len(wanted):
            raise InputError(f"The classifier was fitted on {listing(map(repr, missing))} too. Add those columns.")
        if any(getattr(caveat, "kind", None) == Kind.COLUMNS_BY_POSITION for caveat in batch.caveats):
            return batch
        note = f"No column has a name that the classifier knows ({listing(wanted, 3)}), so they were taken by position."
        return replace(batch, caveats=(*batch.caveats, Caveat(Kind.COLUMNS_BY_POSITION, note)))
