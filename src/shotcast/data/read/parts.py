"""An input with its test rows and its unlabelled rows, from up to three files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError, listing
from shotcast.core.files import as_path
from shotcast.data.checks import as_names, as_text
from shotcast.data.embeddings import Embeddings, Rounds, Unlabelled
from shotcast.data.identity import known_to_differ
from shotcast.data.near_copies import NEAR_COPIES, near_copy_groups
from shotcast.data.read.metadata import label_file
from shotcast.data.rows import UNLABELLED, Layout, Rows

Reader = Callable[[Path, Layout], Rows]


def read_parts(read: Reader, path: Any, layout: Layout, test: Any = None, unlabelled: Any = None) -> list[Rows]:
    """The rows of each file, in their roles. The further files are read as the first was."""
    paths = [as_path(each) for each in (path, test, unlabelled) if each is not None]
    apart = frozenset(map(os.path.realpath, paths))
    if len(apart) < len(paths):
        raise InputError(
            f"One file is given twice in {listing(paths)}. To split a file, give --role a column of roles."
        )
    copies_grouped = layout.group == NEAR_COPIES
    layout = replace(layout, apart=apart, group=None if copies_grouped else layout.group)
    parts = [first := replace(read(paths[0], layout), copies_grouped=copies_grouped)]
    own_label = None if label_file(layout) in first.files else layout.label
    layout = replace(layout, label=own_label, metadata=None, expected=first.columns, further=True)
    if test is not None:
        parts.append(_as_test(read(paths[1], replace(layout, labelled=True))))
        if shared := set(map(os.path.abspath, first.files)) & set(map(os.path.abspath, parts[1].files)):
            raise InputError(f"{paths[0]} and {paths[1]} both use {listing(sorted(shared), 3)}. Give each its own.")
    if unlabelled is not None:
        rows = read(paths[-1], replace(layout, labelled=False, role=None))
        parts.append(replace(rows, labels=None, roles=None, rounds=Rounds()).unlabelling(range(len(rows))))
    return parts


def _as_test(rows: Rows) -> Rows:
    blank = rows.having(UNLABELLED)
    if blank.all() or rows.having("chosen").any():
        raise InputError(f"{rows.files[0]} has no labels, or has chosen rows. Give --test a labelled, random draw.")
    rounds = replace(rows.rounds, blank_tests=max(rows.rounds.blank_tests, int(blank.sum())))
    return replace(rows, roles=np.where(blank, UNLABELLED, "test"), rounds=rounds)


@dataclass(frozen=True)
class Input:
    labelled: Rows
    """These may be none, or of one class."""
    unlabelled: Unlabelled | None

    @property
    def classes(self) -> int:
        return len(set(self.labelled.labels.tolist())) if self.labelled.labels is not None else 0

    def embeddings(self) -> Embeddings | Unlabelled:
        rows = self.labelled
        if not len(rows) and self.unlabelled is not None:
            return self.unlabelled
        more = {"roles": rows.roles, "unlabelled": self.unlabelled, "rounds": rows.rounds}
        return _validated(Embeddings, rows, labels=rows.labels, **more)


def _validated(kind: Callable[..., Any], rows: Rows, **more: Any) -> Any:
    about = {name: getattr(rows, name) for name in ("ids", "groups", "examples", "columns", "provenance", "caveats")}
    try:
        return kind(rows.values, **about, **more)
    except InputError as error:
        raise InputError(f"{rows.files[0] if rows.files else 'The examples'}: {error}") from error


def joined(first: Rows, *further: Rows) -> Input:
    """The features of several files as one input."""
    caveats = list(first.caveats)
    for rows in further:
        caveats += _check_alike(first, rows)
        caveats += [Caveat(each.kind, f"{rows.files[0].name}: {each}", each.about) for each in gathered(*rows.caveats)]
    parts = [replace(rows, provenance=first.provenance, columns=first.columns) for rows in (first, *further)]
    look = max(rows.rounds.look or 0 for rows in parts)
    looks = max(rows.rounds.looks or 0 for rows in parts)
    rounds = Rounds(look or None, sum(rows.rounds.blank_tests for rows in parts), looks or None)
    labelled = _stacked([rows.without(np.flatnonzero(rows.having(UNLABELLED))) for rows in parts], caveats)
    pool = _stacked([rows.without(np.flatnonzero(~rows.having(UNLABELLED))) for rows in parts], caveats)
    if first.copies_grouped and len(labelled):
        emb = _validated(Embeddings, labelled, labels=labelled.labels)
        labelled = replace(labelled, groups=near_copy_groups(emb.features, emb.codes, emb.groups))
    labelled = replace(labelled, caveats=tuple(caveats), rounds=rounds)
    pool = replace(pool, caveats=() if len(labelled) else tuple(caveats))
    return Input(labelled, _validated(Unlabelled, pool) if len(pool) else None)


def _check_alike(first: Rows, other: Rows) -> list[Caveat]:
    """Refuse features that are known to come from another encoder, and say where that cannot be told."""
    ours, theirs, sides = first.provenance, other.provenance, ", and ".join(map(_origin, (first, other)))
    if first.values.shape[1] != other.values.shape[1] or known_to_differ(ours, theirs):
        raise InputError(f"The features differ: {sides}. Embed both with one encoder, layer, prompt and preprocessing.")
    note = f"The features have to be made alike, which cannot be checked: {sides}."
    return [Caveat("encoder_unchecked", note)] if bool(ours.encoder) != bool(theirs.encoder) else []


def _origin(rows: Rows) -> str:
    return f"{rows.files[0]} has {rows.values.shape[1]:,} from {rows.provenance.encoder or 'an unnamed encoder'}"


def _stacked(parts: Sequence[Rows], caveats: list[str]) -> Rows:
    """One file's rows after another's. What only some of the files have is made up for the others."""
    parts = [rows for rows in parts if len(rows)] or parts[:1]

    def of_each(name: str) -> list[Any]:
        cells = [getattr(rows, name) for rows in parts]
        return [None if each is None or not len(each) or each[0] is None else each for each in cells]

    labels, ids, groups, examples = map(of_each, ("labels", "ids", "groups", "examples"))
    if len(parts) == 1:
        return replace(parts[0], labels=labels[0], ids=ids[0], groups=groups[0], examples=examples[0])
    if bare := [rows.files[0] for rows, each in zip(parts, groups, strict=True) if each is None and _any(groups)]:
        text = f"{listing(bare)} has no groups, so each of its rows counts as a group that no other file shares."
        caveats.append(Caveat("groups_missing", text))
    texts = [each or [""] * len(rows) for rows, each in zip(parts, examples, strict=True)]
    return replace(
        parts[0],
        values=np.concatenate([rows.values for rows in parts]),
        labels=None if parts[0].having(UNLABELLED).any() else _one_kind(_labels(parts)),
        ids=_names(parts, ids, distinct=True),
        groups=_names(parts, groups, distinct=False),
        roles=np.concatenate([np.full(len(rows), "random") if rows.roles is None else rows.roles for rows in parts]),
        examples=list(chain(*texts)) if _any(examples) else None,
        lines=None,
    )


def _any(columns: list[Any]) -> bool:
    return any(each is not None for each in columns)


def _one_kind(values: list[Any]) -> np.ndarray:
    mixed = len({isinstance(value, str) for value in values}) > 1
    return np.array(list(map(as_text, values)) if mixed else values, object)


def _labels(parts: Sequence[Rows]) -> list[Any]:
    """The test file's labels as the first file spells them: 7 for "7"."""
    ours, theirs = (as_names("labels", rows.labels, len(rows)).tolist() for rows in parts)
    known = {as_text(label): label for label in set(ours)}
    if not any(as_text(label) in known for label in set(theirs)):
        first, test = (listing(map(repr, dict.fromkeys(each)), 3) for each in (ours, theirs))
        raise InputError(f"The test rows have none of the labels {first}, but {test}. Spell them alike.")
    return ours + [known.get(as_text(label), label) for label in theirs]


def _names(parts: Sequence[Rows], columns: list[Any], distinct: bool) -> np.ndarray | None:
    """Ids or groups. A file's name goes before its row numbers where it has none, and before ids that would clash."""
    if not _any(columns):
        return None
    names: list[Any] = []
    for rows, each in zip(parts, columns, strict=True):
        own = range(len(rows)) if each is None else each.tolist()
        clash = each is None or (distinct and not set(map(as_text, names)).isdisjoint(map(as_text, own)))
        names += [f"{rows.files[0]}:{as_text(name)}" for name in own] if clash else own
    return _one_kind(names)
