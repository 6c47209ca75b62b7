"""Finding rows by their words or their meaning, and which rows a view may show."""

import unicodedata
from collections.abc import Callable
from itertools import islice

import numpy as np

from shotcast.core.backend import to_host
from shotcast.project.books import Books
from shotcast.project.chunks import Embedded
from shotcast.project.history import Answer, History
from shotcast.project.store import Store

_BLOCK = 8192


def may_show(store: Store, embedded: Embedded | None, number: int) -> bool:
    """No reserved row before its turn. One that is not embedded has no side yet."""
    if store.value("SELECT 1 FROM offers WHERE row = ?", number):
        return True
    if store.value("SELECT 1 FROM events WHERE row = ?", number):
        return not store.value("SELECT 1 FROM reserve WHERE row = ?", number)
    return bool(embedded and embedded.has(number) and not embedded.reserved[embedded.positions[number]])


def _searchable(books: Books) -> np.ndarray:
    """Offered rows are left out whatever their role, or a search for one would tell it. So are labels, which hint."""
    return np.flatnonzero(~books.embedded.reserved & ~books.offered)


def _having(words: str) -> Callable[[str | None], bool]:
    """In any order and any case. SQLite's LIKE knows the cases of ASCII alone, and its index needs spaces."""
    wanted = unicodedata.normalize("NFC", words).casefold().split()
    return lambda text: all(word in unicodedata.normalize("NFC", text or "").casefold() for word in wanted)


def by_words(books: Books, words: str, count: int) -> list[int]:
    texts, matches = books.embedded.data.examples, _having(words)
    found = (row for row in _searchable(books).tolist() if matches(texts[row] if texts else None))
    return books.embedded.numbers[list(islice(found, count))].tolist()


def by_meaning(books: Books, vector: np.ndarray, count: int) -> list[int]:
    """The nearest first, by cosine."""
    rows = _searchable(books)
    nearness = np.empty(len(rows))
    for start in range(0, len(rows), _BLOCK):
        block = to_host(books.embedded.data.features.take(rows[start : start + _BLOCK])).astype(np.float32)
        nearness[start : start + _BLOCK] = block @ vector / np.maximum(np.linalg.norm(block, axis=1), 1e-30)
    return books.embedded.numbers[rows[np.argsort(-nearness, kind="stable")[:count]]].tolist()


def recent(store: Store, words: str, count: int) -> list[Answer]:
    """Each row's standing answer, the newest first. The words may be in its label, its author or its text."""
    with store.reading():
        query = "SELECT row, example FROM rows WHERE row IN (SELECT row FROM events EXCEPT SELECT row FROM reserve)"
        texts, answers, matches = dict(store.run(query)), History(store).latest.values(), _having(words)
    shown = sorted((each for each in answers if each.row in texts), key=lambda each: -each.event)
    found = (each for each in shown if matches(f"{each.label} {each.by} {texts[each.row] or ''}"))
    return list(islice(found, count))
