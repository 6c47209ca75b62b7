"""The public faces of a Dataset: its rows with labels, and its rows without."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np

from shotcast.core.backend import Array, to_host
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count
from shotcast.core.results import Label
from shotcast.data.checks import as_names, of_one_kind
from shotcast.data.dataset import ROLES, Dataset, as_dataset
from shotcast.data.features import Features
from shotcast.data.provenance import Provenance
from shotcast.data.rounds import Rounds
from shotcast.data.scales import loud_column_caveats
from shotcast.data.split import Split, split_of, with_test_rows
from shotcast.data.split.units import Units, episode_units
from shotcast.data.stored import write_dataset


class _Face:
    dataset: Dataset
    _labelled: bool

    @classmethod
    def of(cls, data: Dataset) -> Self:
        face = cls.__new__(cls)
        face._show(data)
        return face

    def _show(self, data: Dataset) -> None:
        self.dataset = data
        self.rows = np.flatnonzero(data.known == self._labelled)
        """Where each of these rows stands in the Dataset."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def dimensions(self) -> int:
        return self.dataset.features.dimensions

    @cached_property
    def features(self) -> Array:
        return self.dataset.features.view(self.rows)

    @cached_property
    def ids(self) -> np.ndarray | None:
        return self._names(self.dataset.ids)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Those that were given. Copies count as one group too."""
        return self._names(self.dataset.group_names)

    @cached_property
    def examples(self) -> tuple[str, ...] | None:
        examples = tuple(self.dataset.examples[row] for row in self.rows) if self.dataset.examples else ()
        return examples if any(examples) or len(examples) == len(self.dataset) else None

    @property
    def columns(self) -> tuple[str, ...] | None:
        return self.dataset.columns

    @property
    def provenance(self) -> Provenance:
        return self.dataset.provenance

    def _names(self, names: np.ndarray | None) -> np.ndarray | None:
        if names is None or names.dtype != object:
            return None if names is None else names[self.rows]
        given = names[self.rows].tolist()
        if all(name is None for name in given):
            return None
        filled = [f"row {row}" if name is None else name for row, name in enumerate(given)]
        return as_names("names", of_one_kind(filled), len(self))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned safetensors file, which `shotcast.load` reads."""
        write_dataset(self.dataset, path)

    def _described(self, *more: str) -> str:
        source = [f"from {self.provenance.encoder!r}"] if self.provenance.encoder else []
        parts = [f"{len(self):,} rows", f"{self.dimensions:,} dimensions", *more, *source]
        return f"{type(self).__name__}({', '.join(parts)})"


class Unlabelled(_Face):
    """Feature vectors that nobody has labelled. The arguments are those of `Embeddings`."""

    _labelled = False

    def __init__(
        self,
        features: Any,
        ids: Any = None,
        groups: Any = None,
        *,
        examples: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        provenance: Provenance | None = None,
        caveats: Iterable[str] = (),
    ) -> None:
        about: dict[str, Any] = {"examples": examples, "columns": columns, "provenance": provenance}
        self._show(as_dataset(features, None, ids, groups, caveats=caveats, **about))

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        return self.dataset.caveats

    def take(self, rows: Any) -> Unlabelled:
        """The rows that an index array, a boolean mask or a slice picks."""
        return Unlabelled.of(self.dataset.take(_picked(self, rows)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(to_host(self.features), dtype, copy=copy)

    def __repr__(self) -> str:
        return self._described()


class Embeddings(_Face):
    """One feature vector and one class label for each example.

    `features` is a rows x dimensions NumPy array, torch tensor or list of lists; it is not copied, and a CUDA tensor
    stays on its device. `labels`, `ids` and `groups` hold one string or integer a row; for several labels a row,
    `labels` holds a list of tags for each, or is a matrix of 0 and 1, with NaN where a tag is unknown. Rows that share
    a group (a patient, a speaker, a video) count as one observation, and so do copies and near-copies, unless
    `groups="none"` says that traffic repeats these very items. `examples` holds each row's text or image path, for
    reports, and `columns` names the columns of a table that the features or the texts came from.

    `roles` is one word, or one for each row:

    - "random", the default: a fair draw. It is fitted on, and scored when left out.
    - "chosen": picked or written. It is fitted on, and never scored.
    - "test": a fair draw that is kept apart. It is never fitted on, and is the only source of a promise.

    `unlabelled` holds further rows with no label, as an array or as `Unlabelled`. They are no part of `len`.
    `rounds` says how the test rows were gathered, where that was not all at once.
    """

    _labelled = True

    def __init__(
        self,
        features: Any,
        labels: Any,
        ids: Any = None,
        groups: Any = None,
        *,
        roles: Any = None,
        unlabelled: Any = None,
        rounds: Rounds | None = None,
        examples: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        provenance: Provenance | None = None,
        caveats: Iterable[str] = (),
    ) -> None:
        if labels is None:
            raise InputError("Embeddings need labels. For rows with none, use Unlabelled.")
        about: dict[str, Any] = {"examples": examples, "columns": columns, "provenance": provenance}
        data = as_dataset(features, labels, ids, groups, roles=roles, caveats=caveats, **about)
        self._show(replace(_with_unlabelled(data, unlabelled), rounds=rounds or Rounds()))

    def _show(self, data: Dataset) -> None:
        if len(values := data.task.values) < 2:
            found = f"Every row has the label {str(values[0])!r}" if values else "No row has a label"
            raise InputError(f"{found}. Give rows from at least two classes.")
        super()._show(data)

    @property
    def classes(self) -> tuple[Label, ...]:
        """Class names, sorted. `codes` gives each row's position in them, and `counts` each class's rows."""
        return self.dataset.task.classes

    @cached_property
    def codes(self) -> np.ndarray:
        return self.dataset.task.class_of(self.dataset.labels[self.rows])

    @cached_property
    def counts(self) -> np.ndarray:
        return self.dataset.task.counts(self.dataset.labels[self.rows])

    @cached_property
    def labels(self) -> np.ndarray:
        return self.dataset.task.names(self.dataset.labels[self.rows])

    @cached_property
    def roles(self) -> np.ndarray:
        return np.array(ROLES)[self.dataset.roles[self.rows]]

    @property
    def rounds(self) -> Rounds:
        return self.dataset.rounds

    @cached_property
    def unlabelled(self) -> Unlabelled | None:
        rows = np.flatnonzero(~self.dataset.known)
        if not len(rows):
            return None
        return Unlabelled.of(self.dataset.take(rows, Features.of(self.dataset.features.whole.view(rows))))

    @cached_property
    def split(self) -> Split:
        return split_of(self.dataset)

    @cached_property
    def units(self) -> Units:
        return episode_units(self.split, self.groups)

    @property
    def seen_classes(self) -> list[str]:
        """The classes that the encoder is known to have been trained on."""
        return self.provenance.trained_on(self.classes)

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        """What was noted in reading the rows, and what they show themselves."""
        return gathered(*self.split.caveats, *loud_column_caveats(self.dataset, self.split.fitted))

    def take(self, rows: Any) -> Embeddings:
        """The labelled rows that an index array, a boolean mask or a slice picks, with all the unlabelled ones."""
        taken = self.dataset.take(_picked(self, rows))
        return Embeddings.of(taken.followed_by(self.unlabelled.dataset) if self.unlabelled else taken)

    def with_test(self, share: float, *, seed: int = 0) -> Embeddings:
        """The same rows, with a random `share` of the random ones made test rows, in whole groups."""
        return Embeddings.of(with_test_rows(self.split, share, seed))

    def __repr__(self) -> str:
        others = [f"{number:,} {role}" for role, number in self.dataset.sizes.items() if number and role != "random"]
        return self._described(f"{len(self.classes):,} classes", *others)


def _picked(face: _Face, rows: Any) -> np.ndarray:
    picked = face.rows[rows]
    if np.ndim(picked) != 1 or not len(picked):
        raise InputError("take needs an index array, a boolean mask or a slice that picks at least one row.")
    return picked


def _with_unlabelled(data: Dataset, rows: Any) -> Dataset:
    if rows is None or (isinstance(rows, list | tuple) and not rows) or getattr(rows, "shape", ())[:1] == (0,):
        return data
    if isinstance(rows, Embeddings):
        raise InputError("The unlabelled rows have labels. To ignore those, give their .features.")
    try:
        more = rows.dataset if isinstance(rows, Unlabelled) else as_dataset(rows)
    except InputError as error:
        raise InputError(f"In the unlabelled rows: {error}") from error
    if more.features.dimensions != data.features.dimensions:
        raise InputError(
            f"The unlabelled rows have {more.features.dimensions:,} dimensions, and the labelled ones "
            f"{data.features.dimensions:,}. Embed both with one encoder."
        )
    return data.followed_by(more)


def face_of(data: Dataset) -> Embeddings | Unlabelled:
    return Embeddings.of(data) if data.known.any() else Unlabelled.of(data)


def check_embeddings(value: object) -> None:
    if isinstance(value, Unlabelled):
        raise InputError("These rows have no labels. Label some first: shotcast.suggest picks which.")
    if not isinstance(value, Embeddings):
        raise InputError(
            f"Expected Embeddings, not {type(value).__name__}. "
            "Use shotcast.Embeddings(features, labels) or shotcast.load(path)."
        )


def random_rows(emb: Embeddings) -> Embeddings:
    """The rows that say how good an encoder is, as embeddings of their own."""
    check_embeddings(emb)
    if not emb.dataset.task.exclusive:
        raise InputError(
            "These rows have several labels each. The paper's geometry, episodes and bounds need every row to be of "
            "exactly one class. Measure a classifier of tags with `validate`."
        )
    if emb.dataset.features.layers is not None:
        emb = Embeddings.of(emb.dataset.last_layer())
    data, rows = emb.dataset, emb.split.for_encoder
    if len(rows) == len(emb):
        return Embeddings.of(replace(data, roles=np.zeros_like(data.roles))) if data.roles.any() else emb
    others = count(len(emb) - len(rows), "chosen or test row")
    if len(np.unique(data.labels[rows])) < 2:
        raise InputError(
            f"An encoder is measured on random rows of at least two classes, and beside {others} there are "
            f"{len(rows):,} random. Label some rows at random."
        )
    note = f"The encoder's figures use the {len(rows):,} random rows alone, and leave out {others}."
    fair = replace(data.take(rows), roles=np.zeros(len(rows), np.uint8))
    return Embeddings.of(fair.noting(Caveat(Kind.ROLES_LEFT_OUT, note)))
