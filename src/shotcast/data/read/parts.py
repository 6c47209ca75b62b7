"""An input with its test rows and its unlabelled rows, from up to three files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, listing
from shotcast.data.checks import as_text
from shotcast.data.dataset import NEAR_COPIES, NO_GROUPS, Dataset, as_dataset
from shotcast.data.identity import known_to_differ
from shotcast.data.places import CLASS_NAME, LINE, POSITION, as_places
from shotcast.data.read.frames import FRAME, is_frame, path_of
from shotcast.data.read.metadata import label_file
from shotcast.data.rounds import Rounds
from shotcast.data.rows import UNLABELLED, Layout, Rows

Reader = Callable[[Any, Layout], Rows]


def read_parts(read: Reader, path: Any, layout: Layout, test: Any = None, unlabelled: Any = None) -> list[Rows]:
    """The rows of each file or DataFrame, in their roles. The further ones are read as the first was."""
    sources = [each for each in (path, test, unlabelled) if each is not None]
    paths = list(map(path_of, sources))
    apart = frozenset(str(id(each)) if is_frame(each) else os.path.realpath(path_of(each)) for each in sources)
    if len(apart) < len(paths):
        raise InputError(
            f"One file is given twice in {listing(paths)}. To split a file, give --role a column of roles."
        )
    group = layout.group
    layout = replace(layout, apart=apart, group=None if group == NEAR_COPIES else group)
    first = read(path, layout)
    repeats = first.repeats if group is None else group == NO_GROUPS  # the option wins over what a file has stored
    parts = [replace(first, repeats=repeats and first.groups is None)]
    own_label = None if label_file(layout) in first.files else layout.label
    layout = replace(layout, label=own_label, metadata=None, expected=first.columns, further=True, first=first)
    layout = replace(layout, several=first.several, classes=frozenset(map(as_text, first.classes)))
    if test is not None:
        parts.append(_as_test(read(test, replace(layout, labelled=True))))
        ours, theirs = ({os.path.abspath(file) for file in rows.files if file != FRAME} for rows in parts)
        if shared := ours & theirs:
            raise InputError(f"{paths[0]} and {paths[1]} both use {listing(sorted(shared), 3)}. Give each its own.")
    if unlabelled is not None:
        rows = read(unlabelled, replace(layout, labelled=False, role=None))
        parts.append(replace(rows, labels=None, roles=None, rounds=Rounds()).unlabelling(range(len(rows))))
    return parts


def _as_test(rows: Rows) -> Rows:
    blank = rows.having(UNLABELLED)
    if blank.all() or rows.having("chosen").any():
        raise InputError(f"{rows.files[0]} has no labels, or has chosen rows. Give --test a labelled, random draw.")
    rounds = replace(rows.rounds, blank_tests=max(rows.rounds.blank_tests, int(blank.sum())))
    return replace(rows, roles=np.where(blank, UNLABELLED, "test"), rounds=rounds)


def joined(first: Rows, *further: Rows) -> Dataset:
    """The features of several files as one input, with the labelled rows first."""
    parts, caveats = (first, *further), list(first.caveats)
    for rows in further:
        caveats += _check_alike(first, rows)
        caveats += [Caveat(each.kind, f"{rows.files[0].name}: {each}", each.about) for each in gathered(*rows.caveats)]
    labelled = _datasets([rows.without(np.flatnonzero(rows.having(UNLABELLED))) for rows in parts], caveats)
    pools = _datasets([rows.without(np.flatnonzero(~rows.having(UNLABELLED))) for rows in parts], caveats)
    if len(labelled) > 1:
        _check_labels_meet(*labelled)
    rounds = replace(
        first.rounds,
        look=max(rows.rounds.look or 0 for rows in parts) or None,
        blank_tests=sum(rows.rounds.blank_tests for rows in parts),
        looks=max(rows.rounds.looks or 0 for rows in parts) or None,
        open_tests=sum(rows.rounds.open_tests for rows in parts),
    )
    places = np.concatenate(list(map(_places, parts)))
    blank = np.concatenate([rows.having(UNLABELLED) for rows in parts])
    return replace(
        reduce(Dataset.followed_by, [*labelled, *pools]),
        places=np.append(places[~blank], places[blank]),
        repeats=first.repeats,
        tests_inferred=first.tests_inferred,
        rounds=rounds,
        columns=first.columns,
        provenance=first.provenance,
        caveats=gathered(*caveats),
    )


def _places(rows: Rows) -> np.ndarray:
    """The files of a folder are named by their ids."""
    if not rows.files or (rows.files[0].is_dir() and _given(rows.ids) is not None):
        return as_places(len(rows))
    shifted = any(caveat.kind == Kind.ROWS_LEFT_OUT for caveat in gathered(*rows.caveats))
    name = f"what was embedded of {rows.files[0].name}" if shifted else rows.files[0].name
    places = as_places(len(rows), POSITION, name, np.arange(len(rows)))
    if rows.lines is not None:
        # Stored embeddings have the lines of the file that was embedded, and -1 for a class's name.
        lines, file = np.asarray(rows.lines), Path(rows.provenance.data or rows.files[0]).name
        places[lines > 0] = as_places(len(rows), LINE, file, lines)[lines > 0]
        places["kind"][lines < 0] = CLASS_NAME
    return places


def _check_alike(first: Rows, other: Rows) -> list[Caveat]:
    """Refuse features that are known to come from another encoder, and say where that cannot be told."""
    ours, theirs, sides = first.provenance, other.provenance, ", and ".join(map(_origin, (first, other)))
    if first.values.shape[1] != other.values.shape[1] or known_to_differ(ours, theirs):
        raise InputError(f"The features differ: {sides}. Embed both with one encoder, layer, prompt and preprocessing.")
    note = f"The features have to be made alike, which cannot be checked: {sides}."
    return [Caveat(Kind.ENCODER_UNCHECKED, note)] if bool(ours.encoder) != bool(theirs.encoder) else []


def _origin(rows: Rows) -> str:
    return f"{rows.files[0]} has {rows.values.shape[1]:,} from {rows.provenance.encoder or 'an unnamed encoder'}"


def _datasets(parts: Sequence[Rows], caveats: list[str]) -> list[Dataset]:
    """The files' labelled rows, or their unlabelled ones. A file's name goes before ids that are lacking or clash."""
    parts = [rows for rows in parts if len(rows)]
    if 0 < len(bare := [rows.files[0] for rows in parts if _given(rows.groups) is None and rows.files]) < len(parts):
        text = f"{listing(bare)} has no groups, so each of its rows counts as a group that no other file shares."
        caveats.append(Caveat(Kind.GROUPS_MISSING, text))
    found, taken = [], set[str]()
    for rows in parts:
        ids = _given(rows.ids)
        if len(parts) > 1 and any(_given(each.ids) is not None for each in parts):
            own = list(map(as_text, range(len(rows)) if ids is None else ids.tolist()))
            if ids is None or not taken.isdisjoint(own):
                ids = own = [f"{rows.files[0]}:{name}" for name in own]
            taken.update(own)
        labels, roles = (None, None) if rows.having(UNLABELLED).any() else (rows.labels, rows.roles)
        about = {"examples": _given(rows.examples), "tuned_on": rows.tuned_on}
        try:
            found.append(as_dataset(rows.values, labels, ids, _given(rows.groups), roles=roles, **about))
        except InputError as error:
            raise InputError(f"{rows.files[0] if rows.files else 'The examples'}: {error}") from error
    return found


def _given(cells: Any) -> Any:
    return None if cells is None or cells[0] is None else cells


def _check_labels_meet(first: Dataset, test: Dataset) -> None:
    if test.task.classes and set(map(as_text, first.task.classes)).isdisjoint(map(as_text, test.task.classes)):
        ours, theirs = (listing(map(repr, data.task.classes), 3) for data in (first, test))
        raise InputError(f"The test rows have none of the labels {ours}, but {theirs}. Spell them alike.")
