"""The rows, with and without labels. They are validated once, so that nothing downstream has to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError, listing
from shotcast.data.checks import as_features, as_names, as_text
from shotcast.data.features import Features
from shotcast.data.places import CLASS_NAME, NOWHERE, as_places, place_name
from shotcast.data.provenance import Provenance
from shotcast.data.rounds import Rounds
from shotcast.data.task import Task, task_of

ROLES = ("random", "chosen", "test")
RANDOM, CHOSEN, TEST = range(3)
NO_GROUPS, NEAR_COPIES = "none", "near-copies"
"""Words that stand for groups. The first says that traffic repeats these very items; the second is the default."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Labelling a row never moves it. `ids` and `group_names` hold None for a row that came without."""

    features: Features
    """The last layer's, with any inner layers behind them."""
    task: Task
    labels: np.ndarray
    """As the task has them. They mean nothing where they are not `known`."""
    known: np.ndarray
    roles: np.ndarray
    """Positions in `ROLES`. An unlabelled row is "chosen" if the chooser has seen it, and "test" if a test awaits its
    label. What follows from roles and groups is for `Split` to say."""
    ids: np.ndarray | None = None
    group_names: np.ndarray | None = None
    examples: tuple[str, ...] | None = None
    places: np.ndarray | None = None
    """As `as_places` makes them."""
    turns: np.ndarray | None = None
    """In a loop of labelling, a number for each label that says how late it came."""
    superseded: np.ndarray | None = None
    """The label that a row had when a guess for it was shown, where it has another now. It is scored against that."""
    tuned_on: np.ndarray | None = None
    """Which rows the encoder was tuned on."""
    repeats: bool = False
    """Whether traffic repeats these very items, so that a copy is a row like any other."""
    tests_inferred: bool = False
    """Whether the test rows are such only because their split is named so."""
    rounds: Rounds = field(default_factory=Rounds)
    columns: tuple[str, ...] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    caveats: tuple[Caveat, ...] = ()
    """What was noted while reading or embedding the rows."""

    def __post_init__(self) -> None:
        widths = [width for _, width in self.provenance.taps]
        if widths and self.features.dimensions == sum(widths):
            object.__setattr__(self, "features", self.features.with_first(widths[0]))
        elif widths and self.features.layers is None:
            object.__setattr__(self, "provenance", self.provenance.last_layer())

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def groups(self) -> np.ndarray:
        """For each row, the first row of its group. A row with no group's name is its own."""
        if self.group_names is None:
            return np.arange(len(self))
        if self.group_names.dtype != object:
            return first_alike(self.group_names)
        first: dict[str, int] = {}
        names = enumerate(self.group_names.tolist())
        return np.array([row if name is None else first.setdefault(as_text(name), row) for row, name in names])

    @property
    def sizes(self) -> dict[str, int]:
        """How many rows there are of each role, and "unlabelled"."""
        labelled = np.bincount(self.roles[self.known], minlength=len(ROLES)).tolist()
        return dict(zip(ROLES, labelled, strict=True)) | {"unlabelled": len(self) - sum(labelled)}

    def among_labelled(self, rows: np.ndarray) -> np.ndarray:
        """Labelled rows' numbers as `Embeddings` has them."""
        return np.searchsorted(self._labelled_rows, rows)

    @cached_property
    def _labelled_rows(self) -> np.ndarray:
        return np.flatnonzero(self.known)

    def row_name(self, row: int) -> str:
        """A labelled row, in the words by which the user can find it."""
        place = as_places(1)[0] if self.places is None else self.places[row]
        name = None if self.ids is None else self.ids[row]
        return place_name(place, name) or f"row {self.among_labelled(np.array(row))} (counting from 0)"

    def is_class_name(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows), bool) if self.places is None else self.places["kind"][rows] == CLASS_NAME

    def last_layer(self) -> Dataset:
        return self if self.features.layers is None else replace(self, features=Features(self.features.parts))

    def noting(self, *caveats: str) -> Dataset:
        return replace(self, caveats=gathered(*self.caveats, *caveats))

    def take(self, rows: np.ndarray, features: Features | None = None) -> Dataset:
        """Some rows, and the classes that they have. `features` are theirs, where the caller has them already."""
        known, labels = self.known[rows], np.zeros(len(rows), np.intp)
        task, labels[known], _ = self.task.narrowed(self.labels[rows][known])
        return replace(
            self,
            features=features or Features.of(self.features.whole.take(rows)),
            task=task,
            labels=labels,
            known=known,
            roles=self.roles[rows],
            ids=None if self.ids is None else self.ids[rows],
            group_names=None if self.group_names is None else self.group_names[rows],
            examples=None if self.examples is None else tuple(self.examples[row] for row in rows),
            places=None if self.places is None else self.places[rows],
            turns=None if self.turns is None else self.turns[rows],
            superseded=None if self.superseded is None else self.superseded[rows],
            tuned_on=None if self.tuned_on is None else self.tuned_on[rows],
        )

    def labelled(self, rows: np.ndarray, names: Sequence[Any], roles: Sequence[str]) -> Dataset:
        """With labels for some rows that had none."""
        task, earlier, added = self.task.widened(names)
        labels, known, numbers = self.labels.copy(), self.known.copy(), self.roles.copy()
        labels[known] = earlier[labels[known]]
        labels[rows], known[rows], numbers[rows] = added, True, as_roles(list(roles), len(rows))
        return replace(self, task=task, labels=labels, known=known, roles=numbers, ids=self._ids_apart(rows))

    def with_numbered_pool(self) -> Dataset:
        """Unlabelled rows that have no ids get their numbers, which stay as rows leave the pool."""
        pool = np.flatnonzero(~self.known)
        if self.ids is not None and (not len(pool) or self.ids[pool[0]] is not None):
            return self
        ids = np.full(len(self), None) if self.ids is None else self.ids.copy()
        ids[pool] = range(len(pool))
        return replace(self, ids=ids if self.known.any() else pool)

    def _ids_apart(self, rows: np.ndarray) -> np.ndarray | None:
        """A pool may number its rows as the labelled ones do, but no two labelled rows may share an id."""
        if self.ids is None or set(map(as_text, self.ids[self.known])).isdisjoint(map(as_text, self.ids[rows])):
            return self.ids
        ids = self.ids.astype(object)
        ids[rows] = [None if name is None else f"added {as_text(name)}" for name in ids[rows]]
        return ids

    def followed_by(self, more: Dataset) -> Dataset:
        """Chosen rows that follow on, and come from no file, are the classes' names."""
        kinds = NOWHERE, np.where(more.known & (more.roles == CHOSEN), CLASS_NAME, NOWHERE)
        task, ours, theirs = self.task.widened(more.task.values)
        both = (self, more)
        layered = self.features.whole.dimensions == more.features.whole.dimensions
        parts = tuple(part for data in both for part in (data.features.whole if layered else data.features).parts)
        tuned = [np.zeros(len(data), bool) if data.tuned_on is None else data.tuned_on for data in both]
        labels = [np.append(now, 0)[data.labels] for data, now in zip(both, (ours, theirs), strict=True)]
        examples = tuple(text for data in both for text in data.examples or ("",) * len(data))
        places = [
            as_places(len(data), kind) if data.places is None else data.places
            for data, kind in zip(both, kinds, strict=True)
        ]
        return replace(
            self,
            features=Features(parts),
            task=task,
            labels=np.concatenate(labels).astype(np.intp),
            known=np.concatenate([self.known, more.known]),
            roles=np.concatenate([self.roles, more.roles]),
            ids=_stacked(self.ids, len(self), more.ids, len(more)),
            group_names=_stacked(self.group_names, len(self), more.group_names, len(more)),
            examples=examples if self.examples or more.examples else None,
            places=np.concatenate(places),
            turns=None if self.turns is None else np.append(self.turns, np.zeros(len(more))),
            superseded=_stacked(self.superseded, len(self), more.superseded, len(more)),
            tuned_on=np.concatenate(tuned) if any(map(np.any, tuned)) else None,
            repeats=self.repeats or more.repeats,
        )


def _stacked(first: np.ndarray | None, rows: int, second: np.ndarray | None, more: int) -> np.ndarray | None:
    if first is None and second is None:
        return None
    first, second = np.full(rows, None) if first is None else first, np.full(more, None) if second is None else second
    return np.concatenate([first, second], dtype=None if first.dtype.kind == second.dtype.kind else object)


def first_alike(values: np.ndarray) -> np.ndarray:
    """For each value, where it first stands."""
    _, firsts, alike = np.unique(values, return_index=True, return_inverse=True)
    return firsts[alike]


def as_roles(roles: Any, rows: int) -> np.ndarray:
    words = np.array([roles]) if isinstance(roles, str) else as_names("roles", roles, rows)
    distinct, positions = np.unique(words, return_inverse=True)
    if odd := [word for word in distinct.tolist() if word not in ROLES]:
        raise InputError(f"A row's role is 'random', 'chosen' or 'test', not {listing(map(repr, odd))}.")
    return np.broadcast_to(np.array([ROLES.index(word) for word in distinct], np.uint8)[positions], rows)


def as_dataset(
    features: Any,
    labels: Any = None,
    ids: Any = None,
    groups: Any = None,
    *,
    roles: Any = None,
    examples: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    provenance: Provenance | None = None,
    caveats: Iterable[str] = (),
    tuned_on: np.ndarray | None = None,
) -> Dataset:
    """Rows as a user hands them over, which all have a label, or none of which has."""
    features = as_features(features)
    rows = int(features.shape[0])
    word = groups if isinstance(groups, str) and groups in (NO_GROUPS, NEAR_COPIES) else None
    if examples is not None and len(examples) != rows:
        raise InputError(f"There are {rows:,} rows but {len(examples):,} examples. Give one for each row.")
    if ids is not None:
        ids = as_names("ids", ids, rows)
        distinct, times = np.unique(ids, return_counts=True)
        if len(distinct) < rows:
            raise InputError(
                f"Some ids occur more than once: {listing(distinct[times > 1])}. "
                "Give each row its own id; rows that belong together share a group instead."
            )
    task, coded = (Task(), np.zeros(rows, np.intp)) if labels is None else task_of(labels, rows)
    return Dataset(
        features=Features.of(features),
        task=task,
        labels=coded,
        known=np.full(rows, labels is not None),
        roles=as_roles("random" if roles is None else roles, rows),
        ids=ids,
        group_names=None if word or groups is None else as_names("groups", groups, rows),
        examples=None if examples is None else tuple(map(str, examples)),
        tuned_on=tuned_on,
        repeats=word == NO_GROUPS,
        columns=None if columns is None else tuple(map(str, columns)),
        provenance=provenance or Provenance(),
        caveats=gathered(*caveats),
    )
