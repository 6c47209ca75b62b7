"""Feature vectors with and without labels, validated once so that nothing downstream has to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from shotcast.core.backend import Array, take_rows, to_host
from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError, count, fraction, listing, whole_number
from shotcast.core.limits import check_limit
from shotcast.core.results import Label
from shotcast.data.checks import as_features, as_names
from shotcast.data.near_copies import near_copy_groups
from shotcast.data.signs import signs

ROLES = ("random", "chosen", "test")


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where features came from. Every field is optional."""

    encoder: str | None = None
    """The model's name, or its folder."""
    revision: str | None = None
    """A commit or a digest that identifies the weights."""
    layer: str | None = None
    modality: str | None = None
    """"image" or "text"."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Pooling, preprocessing and whatever else decides the features, as JSON values."""
    data: str | None = None
    """The file or folder that was embedded."""
    source_classes: tuple[str, ...] = ()
    """Classes that the encoder was trained on. No new-class guarantee is given on them."""


@dataclass(frozen=True)
class Rounds:
    """What a promise has to allow for where labels came in rounds."""

    look: int | None = None
    """Which look at the test rows this is, from 1, in a loop that may stop at the first good one."""
    blank_tests: int = 0
    """Test rows that were passed over with no label. They may be the hard ones, so each counts as an error."""
    looks: int | None = None
    """The most looks that there will be, if that was fixed before the first."""

    def __post_init__(self) -> None:
        whole_number("look", 1 if self.look is None else self.look)
        whole_number("looks", 1 if self.looks is None else self.looks)
        whole_number("blank_tests", self.blank_tests, least=0)

    @property
    def share(self) -> float:
        """The part of delta that this look may spend. The parts add up to one, however many looks there are."""
        if self.looks:
            return 1 / self.looks
        return 1 / (self.look * (self.look + 1)) if self.look else 1.0


class _Rows:
    """What rows have, with or without labels."""

    columns: tuple[str, ...] | None = None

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
        self.features: Array = as_features(features)
        rows = len(self)
        self.ids = None if ids is None else as_names("ids", ids, rows)
        self.groups = None if groups is None else as_names("groups", groups, rows)
        self.examples = None if examples is None else tuple(map(str, examples))
        self.columns = None if columns is None else tuple(map(str, columns))
        self.provenance = provenance or Provenance()
        self.given_caveats = gathered(*caveats)
        """What was noted while reading or embedding the data."""

        if self.examples is not None and len(self.examples) != rows:
            raise InputError(f"There are {rows:,} rows but {len(self.examples):,} examples. Give one for each row.")
        if self.ids is not None:
            unique, times = np.unique(self.ids, return_counts=True)
            if len(unique) < rows:
                raise InputError(
                    f"Some ids occur more than once: {listing(unique[times > 1])}. "
                    "Give each row its own id; rows that belong together share a group instead."
                )

    def __len__(self) -> int:
        return int(self.features.shape[0])

    @property
    def dimensions(self) -> int:
        return int(self.features.shape[1])

    def _parts(self, rows: np.ndarray) -> dict[str, Any]:
        """The arguments that make a copy of these rows."""
        return {
            "features": take_rows(self.features, rows),
            "ids": None if self.ids is None else self.ids[rows],
            "groups": None if self.groups is None else self.groups[rows],
            "examples": None if self.examples is None else [self.examples[row] for row in rows],
            "columns": self.columns,
            "provenance": self.provenance,
            "caveats": self.given_caveats,
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned safetensors file, which `shotcast.load` reads."""
        from shotcast.data.stored import write_embeddings

        write_embeddings(self, path)  # type: ignore[arg-type]

    def _described(self, *more: str) -> str:
        source = [f"from {self.provenance.encoder!r}"] if self.provenance.encoder else []
        parts = [f"{len(self):,} rows", f"{self.dimensions:,} dimensions", *more, *source]
        return f"{type(self).__name__}({', '.join(parts)})"


class Unlabelled(_Rows):
    """Feature vectors that nobody has labelled. The arguments are those of `Embeddings`."""

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        return self.given_caveats

    def take(self, rows: Any) -> Unlabelled:
        """The rows that an index array, a boolean mask or a slice picks."""
        return Unlabelled(**self._parts(np.arange(len(self))[rows]))

    def numbered(self) -> Unlabelled:
        """With row numbers for ids."""
        rows = copy(self)
        rows.ids = np.arange(len(self))
        return rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(to_host(self.features), dtype, copy=copy)

    def __repr__(self) -> str:
        return self._described()


class Embeddings(_Rows):
    """One feature vector and one class label for each example.

    `features` is a rows x dimensions NumPy array, torch tensor or list of lists; it is not copied, and a CUDA tensor
    stays on its device. `labels`, `ids` and `groups` hold one string or integer a row. Rows that share a group (a
    patient, a speaker, a video) count as one observation; `groups="near-copies"` finds them from the features.
    `examples` holds each row's text or image path, for reports, and
    `columns` names the columns of a table that the features or the texts came from.

    `roles` is one word, or one for each row:

    - "random", the default: a fair draw. It is fitted on, and scored when left out.
    - "chosen": picked or written. It is fitted on, and never scored.
    - "test": a fair draw that is kept apart. It is never fitted on, and is the only source of a promise.

    `unlabelled` holds further rows with no label, as an array or as `Unlabelled`. They are no part of `len`.
    `rounds` says how the test rows were gathered, where that was not all at once.
    """

    unlabelled: Unlabelled | None = None
    rounds = Rounds()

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
        find_groups = isinstance(groups, str) and groups == "near-copies"
        groups = None if find_groups else groups
        super().__init__(
            features, ids, groups, examples=examples, columns=columns, provenance=provenance, caveats=caveats
        )
        self.labels = as_names("labels", labels, len(self))
        if roles is not None:
            self.roles = _as_roles(roles, len(self))
        self.unlabelled = _as_unlabelled(unlabelled, self)
        self.rounds = rounds or Rounds()

        names, self.codes, self.counts = np.unique(self.labels, return_inverse=True, return_counts=True)
        self.classes: tuple[Label, ...] = tuple(names.tolist())
        """Class names, sorted. `codes` gives each row's place in them, and `counts` each class's rows."""

        if len(names) < 2:
            raise InputError(f"Every row has the label {self.classes[0]!r}. Give rows from at least two classes.")
        check_limit("classes", len(names))
        if find_groups:
            self.groups = near_copy_groups(self.features, self.codes)

    @cached_property
    def roles(self) -> np.ndarray:
        return _as_roles("random", len(self))

    @property
    def seen_classes(self) -> list[str]:
        """The classes that the encoder is known to have been trained on, whatever their case or outer spaces."""
        source = {str(name).strip().casefold() for name in self.provenance.source_classes}
        return [str(name) for name in self.classes if str(name).strip().casefold() in source]

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        """What a reader of any result on these rows should know: `given_caveats`, and what the rows themselves show."""
        return gathered(*self.given_caveats, *signs(self))

    def take(self, rows: Any) -> Embeddings:
        """The labelled rows that an index array, a boolean mask or a slice picks, with all the unlabelled ones."""
        rows = np.arange(len(self))[rows]
        parts: dict[str, Any] = self._parts(rows)
        parts |= {"unlabelled": self.unlabelled, "rounds": self.rounds}
        return Embeddings(labels=self.labels[rows], roles=self.roles[rows], **parts)

    def with_test(self, share: float, *, seed: int = 0) -> Embeddings:
        """The same rows, with a random `share` of the random ones made test rows, in whole groups."""
        random = self.roles == "random"
        groups = np.arange(len(self)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        drawn = np.random.default_rng(whole_number("seed", seed, least=0)).permutation(np.unique(groups[random]))
        drawn = drawn[: round(fraction("The share of test rows", share) * len(drawn))]
        if not len(drawn):
            raise InputError(f"A share of {share:g} of {count(int(random.sum()), 'random row')} is none. Give more.")
        split = copy(self)
        split.roles = np.where(random & np.isin(groups, drawn), "test", self.roles)
        return split

    def __repr__(self) -> str:
        others = [f"{number:,} {role}" for role in ROLES[1:] if (number := np.count_nonzero(self.roles == role))]
        others += [f"{len(self.unlabelled):,} unlabelled"] if self.unlabelled else []
        return self._described(f"{len(self.classes):,} classes", *others)


def _as_roles(roles: Any, rows: int) -> np.ndarray:
    words = np.array(roles) if isinstance(roles, str) else as_names("roles", roles, rows)
    if odd := [word for word in np.unique(words).tolist() if word not in ROLES]:
        raise InputError(f"A row's role is 'random', 'chosen' or 'test', not {listing(map(repr, odd))}.")
    return np.broadcast_to(words.astype("U6"), rows)


def _as_unlabelled(rows: Any, beside: Embeddings) -> Unlabelled | None:
    if rows is None or (isinstance(rows, list | tuple) and not rows) or getattr(rows, "shape", ())[:1] == (0,):
        return None
    if isinstance(rows, Embeddings):
        raise InputError("The unlabelled rows have labels. To ignore those, give their .features.")
    try:
        rows = rows if isinstance(rows, Unlabelled) else Unlabelled(rows, provenance=beside.provenance)
    except InputError as error:
        raise InputError(f"In the unlabelled rows: {error}") from error
    if rows.dimensions != beside.dimensions:
        raise InputError(
            f"The unlabelled rows have {rows.dimensions:,} dimensions, and the labelled ones {beside.dimensions:,}. "
            "Embed both with one encoder."
        )
    return rows


def check_embeddings(value: object) -> None:
    if isinstance(value, Unlabelled):
        raise InputError("These rows have no labels. Label some first: shotcast.suggest picks which.")
    if not isinstance(value, Embeddings):
        raise InputError(
            f"Expected Embeddings, not {type(value).__name__}. "
            "Use shotcast.Embeddings(features, labels) or shotcast.load(path)."
        )


def random_rows(emb: Embeddings) -> Embeddings:
    """The rows that say how good an encoder is: chosen ones are no sample, and a test row's label steers nothing."""
    check_embeddings(emb)
    kept = emb.roles == "random"
    others = [count(number, f"{role} row") for role in ROLES[1:] if (number := int((emb.roles == role).sum()))]
    if not others:
        return emb
    if len(np.unique(emb.codes[kept])) < 2:
        raise InputError(
            f"An encoder is measured on random rows of at least two classes, and beside {' and '.join(others)} "
            f"there are {int(kept.sum()):,} random. Label some rows at random."
        )
    fair = emb.take(kept)
    note = f"The encoder's figures use the {len(fair):,} random rows alone, and leave out {' and '.join(others)}."
    fair.given_caveats += (Caveat("roles_left_out", note, "episodes"),)
    return fair
