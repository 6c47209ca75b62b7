"""Guesses for labelled rows. Each one that is shown is recorded, so that it cannot flatter a figure."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shotcast.core.errors import InputError
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.modality import TEXTS
from shotcast.measuring.suspects import doubts
from shotcast.project.history import History, Said
from shotcast.project.present import Moment
from shotcast.project.sources import content_of
from shotcast.project.status import Item
from shotcast.project.store import Store


@dataclass(frozen=True)
class Guess:
    item: Item
    label: Said
    predicted: Said


def note(store: Store, numbers: Iterable[int]) -> None:
    with store.writing():
        latest = History(store).latest
        shown = [(number, latest[number].event) for number in numbers if number in latest]
        store.run_each("INSERT OR IGNORE INTO guesses_shown VALUES (?, ?)", shown)


def note_text(store: Store, text: str) -> None:
    """A typed text may be a row's own. The rule is the same for every role, so that it tells none."""
    with store.writing():
        rows = store.column("SELECT row FROM rows WHERE content = ?", content_of(TEXTS.name, text))
        tested = store.column("SELECT row FROM roles JOIN attempts USING (attempt) WHERE closed_at IS NULL")
        if set(rows) - (History(store).labels.keys() - tested):
            raise InputError("That text is a row that awaits its label or test. A guess would sway it: try another.")
        note(store, rows)


def mistakes(store: Store, moment: Moment, label: Label, count: int) -> list[Guess]:
    """On the scored rows of one class."""
    task, scored = moment.evidence.data.task, moment.evidence.random
    rows, missed, _ = task.mistakes(scored.predicted, scored.actual)
    codes = [code for code, name in enumerate(task.classes) if as_text(name) == as_text(label)]
    wrong = scored.take(rows[np.isin(missed, codes)])
    numbers = moment.books.embedded.numbers[wrong.rows].tolist()
    return _shown(store, moment, list(zip(numbers, moment.evidence.spoken(wrong.predicted), strict=True)), count)


def disputed(store: Store, moment: Moment, count: int) -> list[Guess]:
    """Without those that were labelled again once their guess was shown: someone has looked."""
    looked_at = "SELECT row FROM guesses_shown AS shown JOIN events USING (row) WHERE events.event > shown.event"
    query = f"SELECT key, row FROM rows WHERE row IN (SELECT row FROM events EXCEPT {looked_at} AND undone IS NULL)"
    numbers, every = dict(store.run(query)), doubts(moment.evidence, len(moment.books.labels))
    found = [(numbers[as_text(each.id)], each.predicted) for each in every if as_text(each.id) in numbers]
    return _shown(store, moment, found, count)


def _shown(store: Store, moment: Moment, found: list[tuple[int, Said]], count: int) -> list[Guess]:
    """Labels and names may have changed since the fit."""
    with store.writing():
        past, reserve = History(store), set(store.column("SELECT row FROM reserve JOIN events USING (row)"))
        kept = [(row, guess) for row, guess in found if row in past.labels and row not in reserve][:count]
        note(store, [row for row, _ in kept])
        since = moment.books.event
        return [Guess(Item(*store.shown(row)), past.labels[row], past.relabelled(guess, since)) for row, guess in kept]
