"""Rows that are offered again, for a tag that came after their labels.

They are chosen rows, picked by chosen rows: to put the fair ones right only where the tag is likely would sway the
figure.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.learning.transforms import unit_length
from shotcast.project.books import Books
from shotcast.project.history import History
from shotcast.project.store import Store

_EVERY = 5
_WORTH_ASKING = 0.02
"""A late tag's `chance`. It halves with each row that was asked in vain, so that a loop stops asking where the earlier
labels turn out whole."""
_PATIENCE, _RECENT = 3, 5
"""Of the recent rows for one tag, this many more may lack it than have it."""
_ASKED = "SELECT {} FROM roles WHERE since IS NOT NULL AND tag IS NOT NULL ORDER BY since"


def due(store: Store, count: int, books: Callable[[], Books | None]) -> dict[int, Label]:
    """Some of the next `count` rows, each with the tag that it may have."""
    turn = store.value("SELECT count(*) FROM offers WHERE NOT second") + store.value(_ASKED.format("count(*)"))
    if not (slots := (turn + count) // _EVERY - turn // _EVERY):
        return {}
    past, found = History(store), dict[int, Label]()
    outcomes, asked = _outcomes(store, past)
    in_vain = -sum(map(sum, outcomes.values()))
    for late in sorted(past.late([past.latest[row] for row in past.labels]), key=lambda each: each.chance):
        own = outcomes[as_text(late.tag)]
        most = min(_PATIENCE + sum(own[-_RECENT:]), slots - len(found))
        if most > 0 and late.chance <= _WORTH_ASKING * 0.5 ** max(in_vain, 0) and (now := books()):
            likely = (row for row in _likeliest(now, late.tag) if row not in found and (row, late.tag) not in asked)
            found |= {row: late.tag for row, _ in zip(likely, range(most), strict=False)}
    return found


def _outcomes(store: Store, past: History) -> tuple[dict[str, list[int]], set[tuple[int, Label]]]:
    """For each tag, 1 for a row that had it and -1 for one that has not; and the rows that were asked, with the tag."""
    outcomes, asked = defaultdict(list), set()
    for row, since, old in store.run(_ASKED.format("row, since, tag")):
        tag, names = past.renamed([old], since)[0], past.latest[row].names if row in past.latest else []
        outcomes[as_text(tag)].append(1 if as_text(tag) in map(as_text, names) else -1)
        asked.add((row, tag))
    return outcomes, asked


def _likeliest(books: Books, tag: Label) -> list[int]:
    """The rows where it is unknown, by Fisher's discriminant between those that have it and all."""
    data, codes = books.data, list(map(as_text, books.data.task.classes))
    if as_text(tag) not in codes:
        return []
    hidden = np.flatnonzero(books.fair | books.embedded.reserved)
    rows = np.setdiff1d(np.flatnonzero(data.known), hidden)
    has = data.task.has(data.labels[rows], codes.index(as_text(tag)))
    if not (has == 1).any():
        return []
    features = to_host(data.features.take(rows))
    placed = unit_length(features - features.mean(axis=0))
    direction = np.linalg.solve(placed.T @ placed + 2 * np.eye(placed.shape[1]), placed[has == 1].mean(axis=0))
    nearness = placed[np.isnan(has)] @ direction
    return books.embedded.numbers[rows[np.isnan(has)][np.argsort(-nearness, kind="stable")]].tolist()


def reopen(store: Store, likely: dict[int, Label]) -> list[int]:
    """Those that nobody is being asked about already. Each keeps its label until it has a newer one."""
    rows = [row for row in likely if row not in waiting(store)]
    for row in rows:
        store.run("INSERT OR IGNORE INTO roles (row, role) VALUES (?, 'chosen')", row)
        store.run("UPDATE roles SET since = ?, tag = ? WHERE row = ?", store.last_event, likely[row], row)
    return rows


def waiting(store: Store) -> dict[int, tuple[int, Label | None]]:
    """The rows that were asked again and have no newer answer, with the event and the tag of the asking."""
    answered = "SELECT 1 FROM events WHERE events.row = roles.row AND undone IS NULL AND event > since"
    found = store.run(f"SELECT row, since, tag FROM roles WHERE since IS NOT NULL AND NOT EXISTS ({answered})")
    return {row: (since, tag) for row, since, tag in found}
