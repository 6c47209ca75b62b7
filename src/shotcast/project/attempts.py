"""Tries at a proof: draw the test, freeze a classifier, and open the test's labels once, when all are in."""

import json
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shotcast.classifier.model import Model, evidence_for, prove
from shotcast.classifier.stored import read_classifier, write_classifier
from shotcast.core.errors import InputError, count
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.dataset import Dataset
from shotcast.data.rounds import Rounds
from shotcast.project import goals
from shotcast.project.books import Books
from shotcast.project.history import Answer, History, as_label
from shotcast.project.offers import ANSWERED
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
    recalls: str | None
    """For a test of recalls, which has no error bound: the setting as it was."""
    guaranteed: int | None
    """Whether each of them is. None as for the bound."""

    def asked(self, past: History) -> dict[Label, float]:
        return goals.named(json.loads(self.recalls), past) if self.recalls else {}

    def lapsed(self, store: Store, past: History) -> bool:
        """A merge can only mend errors. It moves the probabilities under a recall, and can lower micro-F1."""
        return bool(self.recalls or store.setting("several")) and past.merged_since(self.closed_at or 0)

    def proves(self, store: Store, past: History) -> bool:
        return self.met(store, past) and not self.lapsed(store, past)

    def met(self, store: Store, past: History) -> bool:
        """The project's goal, as it is now."""
        target, wanted, bound = store.setting("target"), goals.recalls_of(store, past), self.error_bound
        if self.recalls:
            met = all(self.asked(past).get(name, 0) >= least for name, least in wanted.items())
            return bool(self.guaranteed) and met and target is None
        return bound is not None and bound < 1 and 1 - bound >= (target or 0) and not wanted


def attempts(store: Store) -> list[Attempt]:
    split = """SELECT 1 FROM events WHERE kind = 'merge' AND row IS NULL AND event <= closed_at
        AND undone > (SELECT time FROM events WHERE event = closed_at)"""
    found = store.run(f"SELECT *, EXISTS ({split}) FROM attempts ORDER BY attempt")
    return [
        replace(Attempt(*row), error_bound=None, guaranteed=None) if void else Attempt(*row) for *row, void in found
    ]


def open_attempt(store: Store) -> Attempt | None:
    return next((each for each in attempts(store) if each.closed_at is None), None)


def next_number(store: Store) -> int:
    return 1 + store.value("SELECT count(*) FROM attempts WHERE traffic = ?", store.traffic)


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
        recalls = json.dumps(store.setting("min_recall")) if store.setting("min_recall") else None
        store.run("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL, NULL, ?, NULL)", *values, recalls)
        store.run_each(
            f"INSERT INTO roles (row, role, attempt) VALUES (?, 'test', {attempt})", [(row,) for row in rows]
        )
        # A row that was labelled out of turn is asked again, unless that label knew every tag.
        past = History(store)
        for row in set(rows) & past.labels.keys() if store.setting("several") else ():
            if not _knows(past.latest[row], past.classes, past):
                store.run("UPDATE roles SET since = ? WHERE row = ?", store.last_event, row)
        store.run_each("DELETE FROM reserve WHERE row = ?", [(row,) for row in rows])


def _knows(answer: Answer, tags: Sequence[Label], past: History) -> bool:
    left_open = set(map(as_text, answer.unknown)) - set(map(as_text, answer.names))
    return all(tag not in left_open and past.born.get(tag, 0) <= answer.event for tag in map(as_text, tags))


def abandon(store: Store) -> None:
    with store.writing():
        store.run("UPDATE attempts SET closed_at = ? WHERE closed_at IS NULL", store.last_event)


def test_rows(store: Store, attempt: Attempt) -> list[int]:
    return store.column("SELECT row FROM roles WHERE attempt = ?", attempt.attempt)


def unanswered(store: Store, attempt: Attempt) -> int:
    query = f"SELECT count(*) FROM roles WHERE attempt = ? AND NOT EXISTS ({ANSWERED.format('roles')})"
    return store.value(query, attempt.attempt)


def freeze(store: Store, attempt: Attempt, model: Model, event: int) -> None:
    query = "UPDATE attempts SET file = ?, frozen_at = ? WHERE attempt = ?"
    store.run(query, keep(store, model), event, attempt.attempt)


def close(store: Store, attempt: Attempt, books: Books, as_seen_by: Callable[[Model, Dataset], Dataset]) -> None:
    """The one look. A skipped row counts as an error, and so does one whose label leaves a tag open."""
    numbers, past = test_rows(store, attempt), books.history
    model, bound = stored(store, attempt.file, attempt.frozen_at, past), 1.0
    answers, tags = past.latest | books.before_guesses, model.classes.tolist() if books.several else []
    answered = [number for number in numbers if number in past.labels and _knows(answers[number], tags, past)]
    # Classes may have been merged since the freeze.
    wanted, guaranteed = attempt.asked(past), 0
    model = replace(model, settings=replace(model.settings, aims=goals.aims_among(wanted, model.classes.tolist())))
    if answered:
        data = as_seen_by(model, books.embedded.data.take(books.embedded.rows(answered)))
        data = data.labelled(
            np.arange(len(data)), [as_label(answers[number].label) for number in answered], ["test"] * len(data)
        )
        # They were drawn one from a group, so no two of them are to be joined now.
        rounds = Rounds(blank_tests=len(numbers) - len(answered), attempt=attempt.number)
        model = prove(model, evidence_for(model, replace(data, rounds=rounds, repeats=True, caveats=())))
        bound = promise.error_bound if (promise := model.kept().guarantee) else 1.0
        guaranteed = sum(each.kind == "guaranteed" for each in model.kept().thresholds)
    outcome = (None, guaranteed == len(wanted)) if wanted else (bound, None)
    query = "UPDATE attempts SET file = ?, closed_at = ?, error_bound = ?, guaranteed = ? WHERE attempt = ?"
    store.run(f"{query} AND closed_at IS NULL", file := keep(store, model), books.event, *outcome, attempt.attempt)
    if store.value("SELECT file FROM attempts WHERE attempt = ?", attempt.attempt) == file:
        (store.folder / str(attempt.file)).unlink()


def keep(store: Store, model: Model) -> str:
    write_classifier(model, store.folder / (file := f"classifiers/{secrets.token_hex(6)}.safetensors"))
    return file


def stored(store: Store, file: str | None, since: int | None, history: History) -> Model:
    """With its classes under their present names. They had the stored ones at event `since`."""
    model = read_classifier(store.folder / str(file))
    return model.renamed(history.renamed(model.classes.tolist(), since or 0))
