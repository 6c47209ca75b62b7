"""Changes that come over a network, and so may come twice, or late."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from shotcast.core.results import Label
from shotcast.data.tags import TagSet
from shotcast.project.history import History, put_back, record, take_back
from shotcast.project.store import Store


@contextmanager
def once(store: Store, key: str, sender: str) -> Iterator[bool]:
    """Whether the key is new. It is kept in the same transaction as the change."""
    with store.writing():
        new, before = not store.value("SELECT 1 FROM requests WHERE key = ?", key), store.last_event
        yield new
        if new:
            action = before + 1 if store.last_event > before else None
            store.run("INSERT INTO requests VALUES (?, ?, ?)", key, sender, action)


def mark(store: Store, key: str, *, undone: bool) -> bool:
    """Undo or redo the change that was made under this key, and no other."""
    with store.writing():
        action = store.value("SELECT action FROM requests WHERE key = ?", key)
        return action is not None and (take_back if undone else put_back)(store, action)


def label(
    store: Store, rows: Sequence[int], said: Label | TagSet, person: str, adding: bool, since: int | None, sender: str
) -> int:
    """Gives how many rows took it."""
    taken = set() if since is None else _labelled_by_others(store, since, sender)
    said = said if since is None else History(store).relabelled(said, since)
    labels = {row: said for row in rows if row not in taken}
    if adding and store.setting("several"):
        past, new = History(store), list(said) if isinstance(said, TagSet) else [said]
        known, unasked = past.tag_sets, TagSet.of((), past.classes)
        for row in labels:
            had = known.get(row, unasked)
            labels[row] = TagSet.of([*had, *new], had.unknown)
    record(store, "label", [(row, each, None) for row, each in labels.items()], person)
    return len(labels)


def _labelled_by_others(store: Store, since: int, sender: str) -> set[int]:
    query = """SELECT row FROM events WHERE event > ? AND kind = 'label' AND undone IS NULL
        AND action NOT IN (SELECT action FROM requests WHERE sender = ? AND action IS NOT NULL)"""
    return set(store.column(query, since, sender))
