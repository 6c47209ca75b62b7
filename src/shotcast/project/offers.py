"""Which rows go to whom. Every fourth is the reserve's next, and the others come from the chooser's plan."""

import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from shotcast.choosing.chooser import choose
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner
from shotcast.project import rechecks
from shotcast.project.books import Books
from shotcast.project.goals import recalls_of
from shotcast.project.store import Store

HOLD = 3600.0
"""Seconds, after which a row that is not labelled may go to someone else."""
_EVERY, _SPARINGLY = 4, 10
_ENOUGH_RANDOM, _SMALL_RESERVE = 80, {"target": 600, "min_recall": 2000}
"""With that many random rows, a reserve this small is kept for the test."""

ANSWERED = """SELECT 1 FROM events WHERE events.row = {0}.row AND undone IS NULL
    AND event > coalesce((SELECT since FROM roles AS asked WHERE asked.row = {0}.row), 0)"""
_SECONDED = "SELECT 1 FROM events WHERE events.row = offers.row AND undone IS NULL AND events.person = offers.person"
OPEN = f"NOT CASE WHEN second THEN EXISTS ({_SECONDED}) ELSE EXISTS ({ANSWERED.format('offers')}) END"
_OPEN_TEST = "SELECT attempt FROM attempts WHERE closed_at IS NULL"
_PROCESSES: dict[tuple[int, Path], tuple[str, FileLock]] = {}


class _Offer(NamedTuple):
    row: int
    second: bool
    """Whether it is for a second opinion."""
    person: str
    process: str
    time: float
    test: int | None


def offer(store: Store, count: int, person: str, books: Callable[[], Books | None]) -> list[int]:
    """Up to `count` rows' numbers. Planning takes a fit, so it is done between transactions."""
    process, rows = "" if person else _this_process(store), list[int]()
    with store.writing():
        test = store.value(_OPEN_TEST)
        rows += _again(store, count, person, process, test)
        rows += _drawn_before(store, count - len(rows), person, process, test)
        if test is not None:
            return rows
        rows += _second_opinions(store, count - len(rows), person)
    if store.setting("several") and (likely := rechecks.due(store, count - len(rows), books)):
        with store.writing():
            rows += _give(store, rechecks.reopen(store, likely), person, process)
    while len(rows) < count:
        planned = store.value("SELECT count(*) FROM plan")
        if not planned and not plan(store, books(), count - len(rows)):
            return rows + _leftovers(store, count - len(rows), person, process, books())
        rows += _fresh(store, count - len(rows), person, process)
        if store.value(_OPEN_TEST) is not None:
            break
    return rows


def random_share(store: Store) -> float:
    small = next((rows for goal, rows in _SMALL_RESERVE.items() if store.setting(goal)), 0)
    reserve = store.value(
        "SELECT count(*) FROM (SELECT 1 FROM reserve WHERE traffic = ? LIMIT ?)", store.traffic, small
    )
    saving = reserve < small and _drawn(store, "!=") >= _ENOUGH_RANDOM
    return 1 / (_SPARINGLY if saving else _EVERY)


def _drawn(store: Store, relation: str) -> int:
    """How many of this traffic's rows have a role that stands in that relation to "chosen"."""
    query = (
        f"SELECT count(*) FROM roles JOIN rows USING (row) JOIN batches USING (batch) WHERE role {relation} 'chosen'"
    )
    return store.value(f"{query} AND traffic = ?", store.traffic)


def plan(store: Store, books: Books | None, least: int = 0) -> bool:
    """Choose the next rows. A plan grows with the labels, since each then changes the classifier less."""
    with store.lock("planning"):
        if store.value("SELECT count(*) FROM plan") > least:  # another process has just done so
            return True
        if books is None or not len(rows := books.open_rows):
            return False
        embedded, done = books.embedded, _drawn(store, "=")
        kinds = store.column("SELECT kinds FROM batches WHERE traffic = ? AND kinds IS NOT NULL", store.traffic)
        new = embedded.rows([row for found in kinds for kind in json.loads(found) for row in kind["rows"][:2]])
        new = new[np.isin(new, rows)]
        size = min(max(least, 24, done // 4 if done < 400 else done // 2), 2000)
        covered = np.flatnonzero(books.offered & ~books.labelled & ~embedded.reserved)
        rng = np.random.default_rng([store.setting("seed"), done])
        rows, aimed_at = np.setdiff1d(rows, new), list(recalls_of(store, books.history))
        chosen = choose(Learner(AUTO), books.for_the_chooser(), rows, np.append(covered, new), size, rng, aimed_at)
        with store.writing():
            store.run("DELETE FROM plan")
            store.run_each(
                "INSERT INTO plan (row) VALUES (?)", [(row,) for row in embedded.numbers[[*new, *chosen]].tolist()]
            )
    return True


def _give(store: Store, rows: list[int], person: str, process: str, second: bool = False) -> list[int]:
    now = time.time()
    store.run_each("REPLACE INTO offers VALUES (?, ?, ?, ?, ?)", [(row, second, person, process, now) for row in rows])
    return rows


def _again(store: Store, count: int, person: str, process: str, test: int | None) -> list[int]:
    """This person's own open offers, then those that others have held for too long. A test puts the rest off."""
    query = f"SELECT row, second, person, process, time, attempt FROM offers LEFT JOIN roles USING (row) WHERE {OPEN}"
    found = [
        each for each in map(_Offer._make, store.run(f"{query} ORDER BY offers.rowid")) if test in (None, each.test)
    ]
    ended = {other for other in {each.process for each in found} - {process, ""} if not _is_running(store, other)}
    now, hold = time.time(), store.setting("hold", HOLD)
    own = [each for each in found if each.person == person and each.process in {process, *ended}]
    lapsed = [each for each in found if not each.second and now - each.time >= hold]
    taken = list(dict.fromkeys([*own, *lapsed]))[:count]
    renewed = [(person, process, max(now, each.time), each.row, each.second) for each in taken]
    store.run_each("UPDATE offers SET person = ?, process = ?, time = ? WHERE row = ? AND second = ?", renewed)
    return [each.row for each in taken]


def _drawn_before(store: Store, count: int, person: str, process: str, test: int | None) -> list[int]:
    """The rows of the open test that nobody has been offered; or else those of one that was abandoned."""
    query = f"""SELECT row FROM roles WHERE attempt = coalesce(?, attempt) AND row NOT IN (SELECT row FROM offers)
        AND NOT EXISTS ({ANSWERED.format("roles")}) ORDER BY position LIMIT ?"""
    return _give(store, store.column(query, test, count), person, process)


def _second_opinions(store: Store, count: int, person: str) -> list[int]:
    if not (person and (share := store.setting("overlap"))):
        return []
    query = """SELECT row FROM offers JOIN rows USING (row) WHERE person NOT IN ('', ?) AND draw * 1e6 % 1000 < ?
        AND row NOT IN (SELECT row FROM offers WHERE second)
        AND NOT EXISTS (SELECT 1 FROM events WHERE events.row = offers.row AND person = ?)
        ORDER BY offers.rowid LIMIT ?"""
    return _give(store, store.column(query, person, 1000 * share, person, count), person, "", second=True)


def _fresh(store: Store, count: int, person: str, process: str) -> list[int]:
    """Until the plan runs out. Where the random row stands in each run of rows is drawn too, so that it is blind."""
    rows: list[int] = []
    with store.writing():
        every, turn, seed = (
            round(1 / random_share(store)),
            store.value("SELECT count(*) FROM offers WHERE NOT second"),
            store.setting("seed"),
        )
        while len(rows) < count:
            run, place = divmod(turn + len(rows), every)
            row = _next_reserved(store) if place == np.random.default_rng([seed, run]).integers(every) else None
            row = _next_planned(store) if row is None else row
            if row is None:
                break
            rows.append(row)
        return _give(store, rows, person, process)


def _next_reserved(store: Store) -> int | None:
    """A row that was labelled out of turn has waited for it, and now counts without being asked again."""
    query = f"SELECT row, EXISTS ({ANSWERED.format('reserve')}) FROM reserve WHERE traffic = ? ORDER BY turn LIMIT 1"
    while found := store.run(query, store.traffic):
        row, answered = found[0]
        store.run("DELETE FROM reserve WHERE row = ?", row)
        store.run("INSERT INTO roles (row, role) VALUES (?, 'random')", row)
        if not answered:
            return row
    return None


def _next_planned(store: Store) -> int | None:
    while found := store.run("SELECT position, row FROM plan ORDER BY position LIMIT 1"):
        store.run("DELETE FROM plan WHERE position = ?", found[0][0])
        if _claim(store, found[0][1]):
            return found[0][1]
    return None


def _claim(store: Store, row: int) -> bool:
    """As a chosen row, unless it has a role or an answer already."""
    taken = "SELECT 1 FROM roles WHERE row = ? UNION SELECT 1 FROM events WHERE row = ? AND undone IS NULL"
    if store.value(taken, row, row):
        return False
    store.run("INSERT INTO roles (row, role) VALUES (?, 'chosen')", row)
    return True


def _leftovers(store: Store, count: int, person: str, process: str, books: Books | None) -> list[int]:
    """Once the chooser has no rows: the rest of the reserve; then its rows' copies, and earlier traffic."""
    rows: list[int] = []
    with store.writing():
        while len(rows) < count and (row := _next_reserved(store)) is not None:
            rows.append(row)
        for row in books.embedded.numbers[~books.offered].tolist() if books else ():
            if len(rows) == count:
                break
            if _claim(store, row):
                store.run("DELETE FROM reserve WHERE row = ?", row)
                rows.append(row)
        return _give(store, rows, person, process)


def _this_process(store: Store) -> str:
    """With no name given, a process is the person for as long as it runs. It holds a lock to show that it does."""
    key = os.getpid(), store.folder
    if key not in _PROCESSES:
        name = secrets.token_hex(8)
        _PROCESSES[key] = name, FileLock(store.folder / ".locks" / name, thread_local=False)
        _PROCESSES[key][1].acquire()
    return _PROCESSES[key][0]


def _is_running(store: Store, process: str) -> bool:
    try:
        with store.lock(process).acquire(timeout=0):
            (store.folder / ".locks" / process).unlink(missing_ok=True)
            return False
    except Timeout:
        return True
