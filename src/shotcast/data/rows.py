"""What a reader is asked for, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from shotcast.core.errors import listing
from shotcast.core.results import Label
from shotcast.data.provenance import Provenance
from shotcast.data.rounds import Rounds
from shotcast.data.tags import TagSet

UNLABELLED = "unlabelled"
"""The role of a row with no label, until `Embeddings` keeps such rows apart."""
PER_ROW = ("values", "labels", "ids", "groups", "roles", "examples", "lines", "tuned_on")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Where an input keeps what, as flags and as keywords. What is not named is looked for under its usual names."""

    label: str | None = None
    """The column or array of labels, or a file of them. `tag_*` or `a,b` picks a column of yes and no for each tag."""
    column: str | None = None
    """The column or array of features, texts or image paths. `emb_*` or `title,text` picks several."""
    id: str | None = None
    """The column that identifies each row, and by which --metadata is joined."""
    group: str | None = None
    """The column whose rows belong together: a patient, a speaker, a video. Or `folder`, or `none`."""
    role: str | None = None
    """The column that says of each row whether it is `random`, `chosen` or `test`."""
    test: str | None = None
    """A file or folder of test rows, which are never fitted on. `fit`, `validate` and `assess` also take a share."""
    unlabelled: Path | None = None
    """A file or folder of further rows, whose labels are not read."""
    no_label: tuple[str, ...] = ()
    """A value that stands for no label, such as -1 or unknown."""
    keep_label: tuple[str, ...] = ()
    """A value that is a class, though it looks like no label, such as -1 or nan."""
    label_case: Literal["merge", "keep"] | None = None
    """Whether labels that differ only in letter case are merged into one class, or kept apart."""
    separator: str | None = None
    """What joins a row's tags in one cell, such as `;`. Or `none`, where such marks are part of the names."""
    blank: Literal["no-tag", "unlabelled"] | None = None
    """What an empty cell of tags means."""
    tag: str | None = None
    """Where each row is a yes or no for one tag: the column that names it."""
    encoding: str | None = None
    """The encoding of text files that are not Unicode, such as cp1250."""
    metadata: Path | None = None
    """A table of labels, ids and groups. It is joined by --id, or else by position."""
    depth: int | None = None
    """How many levels of a nested tree of folders name the class. By default, all."""


@dataclass(frozen=True, kw_only=True)
class Layout(Reading):
    """The user's options, with what the caller knows of a file."""

    labelled: bool | None = True
    """None where there may be no labels. False where they are neither needed nor read, as in rows to be predicted."""
    guess_labels: bool = True
    """False for a project's input, where no column becomes the labels unless it is named."""
    pile: bool = False
    """Whether the rows are yet to be labelled, so that only a column that is named for labels is taken for them."""
    expected: Sequence[str] | None = None
    """The columns that a classifier was fitted on, or that the first of several files has."""
    further: bool = False
    """Whether this is a file beside the first, which may lack its columns of ids, groups and roles."""
    first: Rows | None = None
    """The first file's rows, whose groups a further file follows."""
    classes: frozenset[str] = frozenset()
    """Those of the first file or of a classifier, as which the labels are spelt."""
    several: bool | None = None
    """Whether rows have tags, where that is settled already."""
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
    tuned_on: np.ndarray | None = None
    """Which rows the encoder was tuned on."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def raw(self) -> bool:
        """Whether the values are yet to be embedded."""
        return not isinstance(self.values, np.ndarray)

    @property
    def classes(self) -> set[Label]:
        """Or tags."""
        return set() if self.labels is None else classes_in(self.labels[~self.having(UNLABELLED)])

    @property
    def several(self) -> bool | None:
        """Whether the labels are tags. None where there are none."""
        labelled = np.flatnonzero(~self.having(UNLABELLED))
        return isinstance(self.labels[labelled[0]], TagSet) if self.labels is not None and len(labelled) else None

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


def classes_in(labels: np.ndarray) -> set[Label]:
    return {name for label in set(labels.tolist()) for name in (label if isinstance(label, TagSet) else [label])}


def where(rows: Any, lines: Sequence[int] | None) -> str:
    """Rows in the words that help to find them: "lines 4, 9"."""
    plural = "s" if len(rows) > 1 else ""
    if lines is None:
        return f"row{plural} {listing(rows)} (counting from 0)"
    return f"line{plural} {listing(lines[row] for row in rows)}"
