"""A project's labels in files: sheets that go out and come back, and the table of them all."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError
from shotcast.core.spreadsheets import write_csv
from shotcast.data.checks import as_text, check_options
from shotcast.data.rows import Reading
from shotcast.data.tag_cells import UNKNOWN
from shotcast.project.batches import import_labels, mark_random
from shotcast.project.chunks import Embedded
from shotcast.project.filled import check_holds_no_labels
from shotcast.project.history import History, record
from shotcast.project.sheet_labels import labels_of
from shotcast.project.sheet_rows import rows_of
from shotcast.project.sheets import read_sheet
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
        several=bool(store.setting("several")),
        caveats=(),
        _data=data if data.examples is None else replace(data, examples=tuple(each or "" for each in examples)),
    )


_SHEET_DAYS = 7


def take_sheet(
    store: Store, embedded: Embedded, path: Path, person: str, *, skip_blank: bool, **options: Any
) -> tuple[list[int], list[Caveat]]:
    """The number of each line's row. A pile's sheet will do too, so that a pile can become a project."""
    check_options(options, Reading)
    entries, _ = read_sheet(path, (reading := Reading(**options)).encoding)
    numbers = embedded.numbers[rows_of(embedded.data, entries)].tolist()
    lines = list(zip(numbers, entries, strict=True))
    with store.writing():
        history = History(store)
        since = store.setting(f"round {entries[0].round}", store.last_event)
        several, renamed = bool(store.setting("several")), partial(_present_names, history, since)
        labels, caveats = labels_of([entries], history.classes, reading, several, renamed)
        filled = {number: entry for number, entry in lines if entry in labels}
        for number, entry in lines:
            if entry in labels and labels[entry] != labels[filled[number]]:
                raise InputError(
                    f"{entry.place} and {filled[number].place} label one row differently. Make them agree."
                )
        by = person or store.value("SELECT person FROM offers WHERE row = ? ORDER BY time DESC", numbers[0]) or ""
        import_labels(
            store,
            [(number, labels[entry]) for number, entry in filled.items()],
            by,
            f"round {entries[0].round} by {by}",
        )
        mark_random(store, [number for number, entry in filled.items() if entry.role in ("random", "test")])

        # Blank lines above a filled one were passed over. A test row waits, since a skip there cannot be taken back.
        reached = max((position for position, (_, entry) in enumerate(lines) if entry in labels), default=0)
        tests = set(store.column("SELECT row FROM roles JOIN attempts USING (attempt) WHERE closed_at IS NULL"))
        blank = numbers if skip_blank else [number for number in numbers[:reached] if number not in tests]
        passed = [number for number in dict.fromkeys(blank) if number not in filled and number not in history.latest]
        record(store, "skip", [(number, None, None) for number in passed], by)
    return numbers, caveats


def _present_names(history: History, since: int, typed: list[str]) -> list[str]:
    classes = set(map(as_text, history.classes))
    typed = list(map(as_text, history.renamed(typed, since)))
    return [name if name in classes else as_text(history.renamed([name], 0)[0]) for name in typed]


def write_table(store: Store, path: str | PathLike[str]) -> None:
    """Every row, with its label if it has one. No role is shown before its row has an answer, which a skip is."""
    with store.reading():
        history, traffic, several = History(store), store.traffic, store.setting("several", False)
        latest, tags = history.latest, history.tag_sets if several else {}
        query = "SELECT row FROM roles JOIN rows USING (row) JOIN batches USING (batch) WHERE role != 'chosen'"
        fair = set(store.column(f"{query} AND traffic = ?", traffic))
        rows = store.run("SELECT row, id, example, group_name, source_id, batch FROM rows ORDER BY row")

    def line(row: int, name: object, example: object, *rest: object) -> tuple[object, ...]:
        if several:
            rest = (*rest, tags[row].unknown if row in tags else None)
        if (answer := latest.get(row)) is None:
            return name, example, None, None, None, None, *rest
        when = datetime.fromtimestamp(answer.time, UTC).isoformat(timespec="seconds")
        return name, example, answer.label, "random" if row in fair else "chosen", answer.by, when, *rest

    check_holds_no_labels(Path(path).expanduser(), unless=TABLE)
    write_csv(path, (*TABLE, UNKNOWN) if several else TABLE, (line(*row) for row in rows))
