"""A project's labels in files: sheets that go out and come back, and the table of them all."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import numpy as np

from shotcast.core.atomic import replacing
from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError
from shotcast.core.spreadsheets import write_rows
from shotcast.data.checks import as_text
from shotcast.data.spelling import bare, tidied
from shotcast.project.batches import import_labels, mark_random
from shotcast.project.chunks import Embedded
from shotcast.project.history import History, record
from shotcast.project.sheets import read_sheet, rows_of
from shotcast.project.sources import TABLE
from shotcast.project.store import Store
from shotcast.project.suggestions import Suggestions


def as_round(store: Store, embedded: Embedded, numbers: Sequence[int], examples: Sequence[str | None]) -> Suggestions:
    """Rows that have been offered, for a sheet or a page. They stay that person's for as long as a sheet takes."""
    with store.writing():
        store.set(rounds=(turn := store.setting("rounds", 0) + 1))
        store.set(**{f"round {turn}": store.last_event})  # a sheet comes back with the names of that moment
        until = time.time() + _SHEET_DAYS * 86_400
        store.run_each("UPDATE offers SET time = ? WHERE row = ?", [(until, number) for number in numbers])
    data = embedded.data.take(embedded.rows(numbers))
    return Suggestions(
        rows=np.arange(len(numbers)),
        roles=np.full(len(numbers), ""),
        round=turn,
        seed=store.setting("seed"),
        classes=tuple(History(store).classes),
        caveats=(),
        _data=data if data.examples is None else replace(data, examples=tuple(each or "" for each in examples)),
    )


_SHEET_DAYS = 7


def take_sheet(
    store: Store, embedded: Embedded, path: Path, person: str, *, encoding: str | None, skip_blank: bool
) -> tuple[list[int], list[Caveat]]:
    """The number of each line's row. A pile's sheet will do too, so that a pile can become a project."""
    entries, _ = read_sheet(path, encoding)
    numbers = embedded.numbers[rows_of(embedded.data, entries)].tolist()
    lines = list(zip(numbers, entries, strict=True))
    filled = {number: entry for number, entry in lines if entry.label}
    for number, entry in lines:
        if entry.label and bare(entry.label) != bare(filled[number].label):
            raise InputError(f"{entry.place} and {filled[number].place} label one row differently. Make them agree.")
    with store.writing():
        history = History(store)
        classes = {as_text(name) for name in history.classes}
        since = store.setting(f"round {entries[0].round}", store.last_event)
        typed = list(map(as_text, history.renamed([each.label for each in filled.values()], since)))
        typed = [name if name in classes else as_text(history.renamed([name], 0)[0]) for name in typed]
        labels, caveats = tidied(typed, history.classes)
        by = person or store.value("SELECT person FROM offers WHERE row = ? ORDER BY time DESC", numbers[0]) or ""
        import_labels(store, list(zip(filled, labels, strict=True)), by, f"round {entries[0].round} by {by}")
        mark_random(store, [number for number, entry in filled.items() if entry.role in ("random", "test")])

        # Blank lines above a filled one were passed over. A test row waits, since a skip there cannot be taken back.
        reached = max((position for position, (_, entry) in enumerate(lines) if entry.label), default=0)
        tests = set(store.column("SELECT row FROM roles JOIN attempts USING (attempt) WHERE closed_at IS NULL"))
        blank = numbers if skip_blank else [number for number in numbers[:reached] if number not in tests]
        passed = [number for number in dict.fromkeys(blank) if number not in filled and number not in history.latest]
        record(store, "skip", [(number, None, None) for number in passed], by)
    return numbers, caveats


def write_table(store: Store, path: str | PathLike[str]) -> None:
    """Every row, with its label if it has one. No role is shown before its row has an answer, which a skip is."""
    with store.reading():
        latest, traffic = History(store).latest, store.traffic
        query = "SELECT row FROM roles JOIN rows USING (row) JOIN batches USING (batch) WHERE role != 'chosen'"
        fair = set(store.column(f"{query} AND traffic = ?", traffic))
        rows = store.run("SELECT row, id, example, group_name, source_id, batch FROM rows ORDER BY row")

    def line(row: int, name: object, example: object, *rest: object) -> tuple[object, ...]:
        if (answer := latest.get(row)) is None:
            return name, example, None, None, None, None, *rest
        when = datetime.fromtimestamp(answer.time, UTC).isoformat(timespec="seconds")
        return name, example, answer.label, "random" if row in fair else "chosen", answer.by, when, *rest

    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8-sig", newline="") as file:
        write_rows(file, TABLE, (line(*row) for row in rows))
