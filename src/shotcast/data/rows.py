"""What a reader is asked for, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import listing
from shotcast.data.dataset import Rounds
from shotcast.data.provenance import Provenance

UNLABELLED = "unlabelled"
"""The role of a row with no label, until `Embeddings` keeps such rows apart."""
PER_ROW = ("values", "labels", "ids", "groups", "roles", "examples", "lines")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where an input keeps what. A part that is not named is looked for under its usual names."""

    label: str | PathLike[str] | None = None
    column: str | None = None
    id: str | None = None
    group: str | None = None
    """A column, or "none" to take no column or array for groups."""
    role: str | None = None
    metadata: str | PathLike[str] | None = None
    depth: int | None = None
    test: str | PathLike[str] | None = None
    """The test rows that were asked for, which win over a split named `test`."""
    no_label: Any = ()
    keep_label: Any = ()
    label_case: str | None = None
    encoding: str | None = None
    labelled: bool | None = True
    """None where there may be no labels. False where they are neither needed nor read, as in rows to be predicted."""
    expected: Sequence[str] | None = None
    """The columns that a classifier was fitted on, or that the first of several files has."""
    further: bool = False
    """Whether this is a file beside the first, which may lack its columns of ids, groups and roles."""
    first: Rows | None = None
    """The first file's rows, whose groups and spellings of labels a further file follows."""
    apart: frozenset[str] = frozenset()
    """The real paths of the other inputs, which are no part of a folder that holds them."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, or the examples that will become features, with what is known of each row."""

    values: Any
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    examples: Sequence[str] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    caveats: tuple[str, ...] = ()
    lines: Sequence[int] | None = None
    """Each row's line in a text file."""
    roles: np.ndarray | None = None
    rounds: Rounds = field(default_factory=Rounds)
    columns: tuple[str, ...] | None = None
    """The columns of a table that the values came from."""
    files: tuple[Path, ...] = ()
    """The input, and every other file that was read for it."""
    choices: tuple[str, ...] = ()
    """What was taken for what, in words."""
    tests_inferred: bool = False
    """Whether the test rows are such only because their split is named so. An encoder is measured on those too."""
    repeats: bool = False
    """Whether the user says that traffic repeats these very items."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def raw(self) -> bool:
        """Whether the values are yet to be embedded."""
        return not isinstance(self.values, np.ndarray)

    def having(self, role: str) -> np.ndarray:
        usual = UNLABELLED if self.labels is None else "random"
        return np.full(len(self), role == usual) if self.roles is None else self.roles == role

    def where(self, rows: Any) -> str:
        return where(rows, self.lines)

    def noting(self, *caveats: str) -> Rows:
        return replace(self, caveats=(*self.caveats, *caveats))

    def without(self, rows: Any) -> Rows:
        if not len(rows):
            return self
        keep = np.delete(np.arange(len(self)), rows)
        run = len(keep) and keep[-1] - keep[0] == len(keep) - 1

        def pick(column: Any) -> Any:
            if column is not None and run:  # a slice leaves a mapped file mapped
                return column[keep[0] : keep[-1] + 1]
            return column[keep] if isinstance(column, np.ndarray) else column and [column[row] for row in keep]

        return replace(self, **{name: pick(getattr(self, name)) for name in PER_ROW})

    def unlabelling(self, blank: Any) -> Rows:
        """With the rows `blank` marked as unlabelled. Where there are no ids, those rows keep their numbers."""
        if not len(blank):
            return self
        roles = np.full(len(self), "random", object) if self.roles is None else self.roles.astype(object)
        tests = self.rounds.blank_tests + int(np.sum(roles[blank] == "test"))
        roles[blank] = UNLABELLED
        ids = np.full(len(self), None) if self.ids is None else self.ids
        if ids.dtype == object:
            ids = ids.copy()
            ids[blank] = [row if ids[row] is None else ids[row] for row in blank]
        return replace(self, roles=roles, ids=ids, rounds=replace(self.rounds, blank_tests=tests))


def where(rows: Any, lines: Sequence[int] | None) -> str:
    """Rows in the words that help to find them: "lines 4, 9"."""
    plural = "s" if len(rows) > 1 else ""
    if lines is None:
        return f"row{plural} {listing(rows)} (counting from 0)"
    return f"line{plural} {listing(lines[row] for row in rows)}"
