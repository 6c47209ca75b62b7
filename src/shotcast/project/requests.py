"""Changes that come over a network, and so may come twice, or late."""

from collections.abc import Iterator
from contextlib import contextmanager

from shotcast.project.history import put_back, take_back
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


def labelled_by_others(store: Store, since: int, sender: str) -> set[int]:
    query = """SELECT row FROM events WHERE event > ? AND kind = 'label' AND undone IS NULL
        AND action NOT IN (SELECT action FROM requests WHERE sender = ? AND action IS NOT NULL)"""
    return set(store.column(query, since, sender))
