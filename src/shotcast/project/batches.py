"""Rows coming into a project. A source that was added before is known by its content, and adds nothing."""

import json
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count
from shotcast.core.limits import check_limit
from shotcast.core.result_files import plain
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.identity import known_to_differ
from shotcast.data.modality import modality_of
from shotcast.data.provenance import read_provenance
from shotcast.data.rows import UNLABELLED, Rows
from shotcast.data.tags import TagSet
from shotcast.project.history import History, Said, as_label, record
from shotcast.project.offers import OPEN
from shotcast.project.settings import has_labels
from shotcast.project.sources import contents
from shotcast.project.store import Store


def add_rows(store: Store, rows: Rows, *, random: bool, person: str) -> tuple[list[Label], np.ndarray]:
    """Each row's id, and its number in the project. The rows are not yet embedded."""
    keys, labelled = contents(rows), ~rows.having(UNLABELLED)
    with store.writing():
        _check_alike(store, rows)
        numbers = _known_rows(store, keys, rows.ids)
        if rows.raw and modality_of(rows.provenance.modality).has_pixels:  # they may have moved
            moved = [(path, number) for path, number in zip(rows.examples or (), numbers.tolist(), strict=True)]
            store.run_each("UPDATE rows SET example = ? WHERE row = ?", moved)
        if len(new := np.flatnonzero(numbers < 0)):
            # Rows that all come with chosen labels were picked, and say nothing of traffic.
            numbers[new] = _insert(store, rows, new, keys, is_traffic=random or not labelled[new].all())
        if rows.labels is not None and labelled.any():
            _import_labels(store, rows, numbers, labelled, random, person)
        ids = np.array(store.column("SELECT id FROM rows WHERE row >= ? ORDER BY row", int(numbers.min())), object)
    return ids[numbers - numbers.min()].tolist(), numbers


def _check_alike(store: Store, rows: Rows) -> None:
    """The first rows say what the project holds."""
    origin, dimensions = store.setting("provenance"), store.setting("dimensions")
    width = None if rows.raw else int(rows.values.shape[1])
    if origin is None:
        store.set(provenance=plain(rows.provenance), dimensions=width, columns=rows.columns, embeds=rows.raw)
    elif rows.raw != store.setting("embeds") or (rows.raw and rows.provenance.modality != origin["modality"]):
        held = f"{modality_of(origin['modality']).noun}s" if store.setting("embeds") else "features"
        raise InputError(f"The project holds {held}, and this input does not. Add {held}, or start another project.")
    elif not rows.raw and (width != dimensions or known_to_differ(read_provenance(origin), rows.provenance)):
        raise InputError(f"These features are not like the project's {dimensions:,}. Embed them with the same encoder.")
    elif not rows.raw and rows.columns and list(rows.columns) != (store.setting("columns") or list(rows.columns)):
        raise InputError("The features' columns have other names, or another order, than the project's. Match them.")
    if rows.repeats:
        store.set(repeats=True)


def _known_rows(store: Store, keys: np.ndarray, ids: np.ndarray | None) -> np.ndarray:
    """Each row's number, or -1. A row is known by its id and its content. And a source is an earlier one, reordered or
    grown, if it holds all of that one's rows."""
    numbers, waiting = np.full(len(keys), -1), None
    if ids is not None:
        named = {}
        for row, key, own, content in store.run("SELECT row, key, source_id, content FROM rows"):
            named[key, content] = named[key if own is None else as_text(own), content] = row
        numbers[:] = [named.get(pair, -1) for pair in zip(map(as_text, ids.tolist()), keys.tolist(), strict=True)]
    found = set(numbers.tolist())
    for batch, size in store.run("SELECT batch, count(*) FROM rows GROUP BY batch"):
        if size > len(keys) or store.value("SELECT content FROM rows WHERE batch = ? LIMIT 1", batch) not in keys:
            continue
        if waiting is None:
            waiting = defaultdict(list)
            for position in np.flatnonzero(numbers < 0)[::-1].tolist():
                waiting[int(keys[position])].append(position)
        earlier = store.run("SELECT row, content FROM rows WHERE batch = ? ORDER BY row", batch)
        earlier = [(row, key) for row, key in earlier if row not in found]
        if all(len(waiting[key]) >= times for key, times in Counter(key for _, key in earlier).items()):
            for row, key in earlier:
                numbers[waiting[key].pop()] = row
    return numbers


def _insert(store: Store, rows: Rows, new: np.ndarray, keys: np.ndarray, is_traffic: bool) -> np.ndarray:
    batch, start = (store.value(f"SELECT coalesce(max({key}) + 1, 0) FROM {table}") for key, table in _COUNTED)
    check_limit("rows", start + len(new))
    caveats = [(each.kind, each, each.about) for each in gathered(*rows.caveats)]
    store.run(
        "INSERT INTO batches (batch, source, time, is_traffic, caveats) VALUES (?, ?, ?, ?, ?)",
        *(batch, str(rows.files[0]) if rows.files else None, time.time(), is_traffic, json.dumps(caveats)),
    )
    numbers, nothing = np.arange(start, start + len(new)), [None] * len(new)
    own = None if rows.ids is None else rows.ids[new].tolist()
    ids = _ids(store, own, numbers.tolist(), batch)
    columns = (
        numbers.tolist(),
        ids,
        map(as_text, ids),
        own or nothing,
        nothing if rows.examples is None else [rows.examples[row] for row in new],
        keys[new].tolist(),
        nothing if rows.groups is None else map(as_text, rows.groups[new].tolist()),
        np.random.default_rng([store.setting("seed"), batch]).random(len(new)).tolist(),
    )
    store.run_each(f"INSERT INTO rows VALUES (?, {batch}, ?, ?, ?, ?, ?, ?, ?, NULL)", zip(*columns, strict=True))
    return numbers


_COUNTED = (("batch", "batches"), ("row", "rows"))


def _ids(store: Store, own: list[Label] | None, numbers: list[int], batch: int) -> Sequence[Label]:
    """The source's own, unless the project has one of them already; else the rows' numbers."""
    taken = set(store.column("SELECT key FROM rows"))
    for ids in (own, numbers):
        if ids and len(keys := set(map(as_text, ids))) == len(ids) and None not in ids and taken.isdisjoint(keys):
            return ids
    return [f"{batch}:{number}" for number in numbers]


def _import_labels(
    store: Store, rows: Rows, numbers: np.ndarray, labelled: np.ndarray, random: bool, person: str
) -> None:
    assert rows.labels is not None
    if random and (skipped := rows.rounds.blank_random):
        raise InputError(
            f"The table's project skipped {count(skipped, 'random row')}, so its labels are no fair draw. "
            "Label those, or leave out --random."
        )
    pairs = zip(numbers[labelled].tolist(), map(as_label, rows.labels[labelled].tolist()), strict=True)
    import_labels(store, _with_its_tags(store, list(pairs)), person, "a table")
    if random:
        drawn = numbers[labelled & ~rows.having("chosen")].tolist()
        mark_random(store, drawn)


def _with_its_tags(store: Store, labels: list[tuple[int, Label | TagSet]]) -> Sequence[tuple[int, Label | TagSet]]:
    """A table knows the tags that it has, and says nothing of the project's others."""
    tagged = [(row, label) for row, label in labels if isinstance(label, TagSet)]
    if len(tagged) < len(labels):
        return labels
    own = {as_text(tag) for _, label in tagged for tag in label}
    others = [tag for tag in History(store).classes if as_text(tag) not in own]
    return [(row, TagSet.of(label, [*label.unknown, *others])) for row, label in tagged]


def import_labels(store: Store, labels: Sequence[tuple[int, Said | TagSet]], person: str, source: str) -> None:
    """Those that are news, lest an old file undo a later correction, or vouch for tags that came after it."""
    with store.writing():
        if any(isinstance(label, TagSet | list) for _, label in labels) and not has_labels(store):
            store.set(several=True)
        past, had, several = History(store), defaultdict(set), store.setting("several", False)
        names = {answer.event: _spelled(answer.label) for answer in past.answers}
        earlier = store.run("SELECT row, label, event FROM events WHERE source = ? AND undone IS NULL", source)
        given = {row: (_spelled(label), names[event]) for row, label, event in earlier}
        asked = set(store.column(f"SELECT row FROM offers WHERE person = ? AND {OPEN}", person))
        for answer in past.answers:
            if not answer.undone and answer.label not in (None, past.labels.get(answer.row)):
                had[answer.row].add(_spelled(answer.label))
        new = {row: label for row, label in labels if _spelled(label) not in given.get(row, ())}
        for row in new.keys() & past.labels.keys() - asked if several else ():
            if _spelled(new[row]) == _spelled(past.labels[row]):
                del new[row]
        stale = {row for row in new.keys() - given.keys() - asked if _spelled(new[row]) in had[row]}
        record(store, "label", [(row, label, None) for row, label in new.items() if row not in stale], person, source)
    if stale:
        note = f"Kept the later corrections of {count(len(stale), 'row')}, for which this input has an earlier label."
        warnings.warn(Caveat(Kind.LABEL_CORRECTED, f"{note} To go back to it, label those rows again."), stacklevel=2)


def _spelled(label: Any) -> frozenset[str]:
    """The names in a label, as it is given or stored."""
    label = json.loads(label)[0] if isinstance(label, bytes) else label
    return frozenset(map(as_text, label if isinstance(label, TagSet | list) else [label]))


def mark_random(store: Store, rows: Sequence[int]) -> None:
    """Rows that the user says are a fair draw of their batch. A row that the project has offered keeps its role."""
    store.run_each("INSERT OR IGNORE INTO roles (row, role) VALUES (?, 'random')", [(row,) for row in rows])
    store.run_each("DELETE FROM reserve WHERE row = ?", [(row,) for row in rows])
