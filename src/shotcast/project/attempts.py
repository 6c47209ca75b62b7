"""Tries at a proof: draw the test, freeze a classifier, and open the test's labels once, when all are in."""

import secrets
import time
from dataclasses import dataclass, replace

import numpy as np

from shotcast.classifier.model import Model, Settings, evidence_for, prove
from shotcast.classifier.stored import read_classifier, write_classifier
from shotcast.core.errors import InputError, count
from shotcast.data.rounds import Rounds
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner
from shotcast.project.books import Books
from shotcast.project.history import History
from shotcast.project.store import Store


@dataclass(frozen=True)
class Attempt:
    attempt: int
    traffic: int
    number: int
    """Among the tries on its traffic, from 1."""
    time: float
    min_precision: float | None
    file: str | None
    frozen_at: int | None
    """The last event that its classifier knows of."""
    closed_at: int | None
    error_bound: float | None
    """None while it is open, for one that was abandoned, and once a merge that it was tested under is undone."""

    def proves(self, target: float | None) -> bool:
        return self.error_bound is not None and self.error_bound < 1 and 1 - self.error_bound >= (target or 0)


def attempts(store: Store) -> list[Attempt]:
    split = """SELECT 1 FROM events WHERE kind = 'merge' AND row IS NULL AND event <= closed_at
        AND undone > (SELECT time FROM events WHERE event = closed_at)"""
    found = store.run(f"SELECT *, EXISTS ({split}) FROM attempts ORDER BY attempt")
    return [replace(Attempt(*row), error_bound=None) if void else Attempt(*row) for *row, void in found]


def open_attempt(store: Store) -> Attempt | None:
    return next((each for each in attempts(store) if each.closed_at is None), None)


def next_number(store: Store) -> int:
    return 1 + store.value("SELECT count(*) FROM attempts WHERE traffic = ?", store.traffic)


def settings_of(store: Store, min_precision: float | None = None) -> Settings:
    return Settings(Learner(AUTO), min_precision, store.setting("delta"))


def start(store: Store, size: int, min_precision: float | None) -> None:
    """The try is spent from here on, whatever becomes of it."""
    with store.writing():
        if open_attempt(store):
            return
        rows = store.column("SELECT row FROM reserve WHERE traffic = ? ORDER BY turn LIMIT ?", store.traffic, size)
        if len(rows) < size:
            raise InputError(f"The reserve has {count(len(rows), 'row')} left to test on. Add rows, or test on fewer.")
        attempt = 1 + len(attempts(store))
        values = attempt, store.traffic, next_number(store), time.time(), min_precision
        store.run("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)", *values)
        store.run_each(
            f"INSERT INTO roles (row, role, attempt) VALUES (?, 'test', {attempt})", [(row,) for row in rows]
        )
        store.run_each("DELETE FROM reserve WHERE row = ?", [(row,) for row in rows])


def abandon(store: Store) -> None:
    with store.writing():
        store.run("UPDATE attempts SET closed_at = ? WHERE closed_at IS NULL", store.last_event)


def test_rows(store: Store, attempt: Attempt) -> list[int]:
    return store.column("SELECT row FROM roles WHERE attempt = ?", attempt.attempt)


def unanswered(store: Store, attempt: Attempt) -> int:
    answered = "SELECT 1 FROM events WHERE events.row = roles.row AND undone IS NULL"
    return store.value(f"SELECT count(*) FROM roles WHERE attempt = ? AND NOT EXISTS ({answered})", attempt.attempt)


def freeze(store: Store, attempt: Attempt, model: Model, event: int) -> None:
    query = "UPDATE attempts SET file = ?, frozen_at = ? WHERE attempt = ?"
    store.run(query, keep(store, model), event, attempt.attempt)


def close(store: Store, attempt: Attempt, books: Books) -> None:
    """The one look. A skipped row counts as an error."""
    numbers, labels = test_rows(store, attempt), books.history.labels | books.before_guesses
    answered = [number for number in numbers if number in labels]
    model, bound = stored(store, attempt.file, attempt.frozen_at, books.history), 1.0
    if answered:
        data = books.embedded.data.take(books.embedded.rows(answered))
        data = data.labelled(np.arange(len(data)), [labels[number] for number in answered], ["test"] * len(data))
        # They were drawn one from a group, so no two of them are to be joined now.
        rounds = Rounds(blank_tests=len(numbers) - len(answered), attempt=attempt.number)
        model = prove(model, evidence_for(model, replace(data, rounds=rounds, repeats=True, caveats=())))
        bound = promise.error_bound if (promise := model.kept().guarantee) else 1.0
    query = "UPDATE attempts SET file = ?, closed_at = ?, error_bound = ? WHERE attempt = ? AND closed_at IS NULL"
    store.run(query, file := keep(store, model), books.event, bound, attempt.attempt)
    if store.value("SELECT file FROM attempts WHERE attempt = ?", attempt.attempt) == file:
        (store.folder / str(attempt.file)).unlink()


def keep(store: Store, model: Model) -> str:
    write_classifier(model, store.folder / (file := f"classifiers/{secrets.token_hex(6)}.safetensors"))
    return file


def stored(store: Store, file: str | None, since: int | None, history: History) -> Model:
    """With its classes under their present names. They had the stored ones at event `since`."""
    model = read_classifier(store.folder / str(file))
    return model.renamed(history.renamed(model.classes.tolist(), since or 0))
