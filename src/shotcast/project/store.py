"""A project's folder: one SQLite database, with its features and classifiers in files that never change."""

import json
import os
import re
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from shotcast.core.atomic import check_writable
from shotcast.core.errors import InputError, listing
from shotcast.core.files import damaged
from shotcast.core.versions import Format

PROJECT = Format("shotcast-project")
DATABASE = "project.sqlite"
_WAIT = 300
"""Seconds, for another process's transaction."""

# Labels and ids have no declared type, so that 7 stays a number and "007" a text.
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE batches (
    batch INTEGER PRIMARY KEY, source TEXT, time REAL, is_traffic INTEGER NOT NULL, caveats TEXT NOT NULL,
    traffic INTEGER,  -- set once it is embedded; it goes up by one where a batch has drifted
    p_value REAL, kinds TEXT
);
CREATE TABLE rows (
    row INTEGER PRIMARY KEY, batch INTEGER NOT NULL, id NOT NULL, key TEXT NOT NULL UNIQUE, source_id, example TEXT,
    content INTEGER NOT NULL, group_name TEXT, draw REAL NOT NULL,
    note TEXT  -- why it cannot be embedded
);
CREATE TABLE chunks (chunk INTEGER PRIMARY KEY, batch INTEGER NOT NULL, file TEXT NOT NULL, size INTEGER NOT NULL);
CREATE TABLE reserve (row INTEGER PRIMARY KEY, traffic INTEGER NOT NULL, turn REAL NOT NULL);
CREATE INDEX reserve_in_order ON reserve (traffic, turn);
CREATE TABLE plan (position INTEGER PRIMARY KEY, row INTEGER NOT NULL);
CREATE TABLE roles (
    position INTEGER PRIMARY KEY, row INTEGER NOT NULL UNIQUE, role TEXT NOT NULL,
    attempt INTEGER,
    since INTEGER, tag  -- for a row that is asked again: only later events answer that, and the late tag that it is for
);
CREATE INDEX asked_again ON roles (since) WHERE since IS NOT NULL;
CREATE TABLE offers (
    row INTEGER NOT NULL, second INTEGER NOT NULL, person TEXT NOT NULL, process TEXT, time REAL NOT NULL,
    PRIMARY KEY (row, second)
);
CREATE TABLE events (
    event INTEGER PRIMARY KEY AUTOINCREMENT, action INTEGER NOT NULL, kind TEXT NOT NULL, row INTEGER, label, old,
    person TEXT NOT NULL, time REAL NOT NULL, source TEXT, undone REAL
);
CREATE INDEX events_of_a_row ON events (row);
CREATE TABLE requests (key TEXT PRIMARY KEY, sender TEXT NOT NULL, action INTEGER);
CREATE TABLE guesses_shown (row INTEGER PRIMARY KEY, event INTEGER NOT NULL);
CREATE TABLE attempts (
    attempt INTEGER PRIMARY KEY, traffic INTEGER NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL,
    min_precision REAL, file TEXT, frozen_at INTEGER, closed_at INTEGER, error_bound REAL,
    recalls TEXT, guaranteed INTEGER
);
CREATE TABLE vectors (  -- of tags' names, and of rows through a tuned encoder
    tuning TEXT NOT NULL, name TEXT NOT NULL, features BLOB NOT NULL, PRIMARY KEY (tuning, name)
);
CREATE TABLE classifiers (batch INTEGER PRIMARY KEY, file TEXT NOT NULL, frozen_at INTEGER NOT NULL, time REAL);
"""
_TABLES = re.findall(r"CREATE TABLE (\w+)", _SCHEMA)
# Only our own connections have these triggers, so a change by anything else leaves a table at odds with its checksum.
_TRIGGER = """CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table}
    BEGIN UPDATE checksums SET total = total {change} WHERE name = '{table}'; END"""


def is_project(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(path), DATABASE))


def _digest(*cells: object) -> int:
    return zlib.crc32(ascii([(zlib.crc32(cell),) if type(cell) is bytes else cell for cell in cells]).encode())


def _digest_of(connection: sqlite3.Connection, table: str, row: str) -> str:
    columns = (f"{row}.{name}" for _, name, *_ in connection.execute(f"PRAGMA table_info({table})"))
    return f"digest({', '.join(columns)})"


def _keep_checksums(connection: sqlite3.Connection) -> None:
    connection.create_function("digest", -1, _digest, deterministic=True)
    connection.execute("PRAGMA recursive_triggers = ON")  # or REPLACE would not count as a deletion
    connection.execute("CREATE TABLE IF NOT EXISTS checksums (name TEXT PRIMARY KEY, total INTEGER NOT NULL)")
    for table in _TABLES:
        new, old = f"+ {_digest_of(connection, table, 'NEW')}", f"- {_digest_of(connection, table, 'OLD')}"
        for event, change in {"INSERT": new, "DELETE": old, "UPDATE": new + old}.items():
            connection.execute(_TRIGGER.format(table=table, event=event, change=change))


class Store:
    """Each thread and process has its own connection. A transaction is on disk when its block ends."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.abspath(os.path.expanduser(folder)))
        self._local = threading.local()
        if not is_project(self.folder):
            self._create()
        self._check()

    def _check(self) -> None:
        """SQLite notices no changed value, and one could move a label or make up a promise."""
        for table in _TABLES:
            with self._explained():
                total = f"SELECT coalesce(sum({_digest_of(self._connection, table, table)}), 0) FROM {table}"
            whole = self.value(f"SELECT total = ({total}) FROM checksums WHERE name = ?", table)
            if whole is None:
                self.run(f"INSERT OR IGNORE INTO checksums VALUES (?, ({total}))", table)
            elif not whole:
                raise InputError(
                    f"{self.folder / DATABASE} is damaged, or another program has changed its table {table!r}. Put "
                    "back a copy. Or, to take it as it is, with figures that may be wrong, drop its table 'checksums'."
                )

    def _create(self) -> None:
        check_writable(self.folder / DATABASE)
        self.folder.mkdir(parents=True, exist_ok=True)
        others = [name for name in os.listdir(self.folder) if not name.startswith(".")]
        if others and not is_project(self.folder):
            raise InputError(f"{self.folder} holds {listing(others, 3)}, and is no project. Name a new folder.")
        with self.lock("creating"):
            if is_project(self.folder):
                return
            (scratch := self.folder / ".new.sqlite").unlink(missing_ok=True)
            new = sqlite3.connect(scratch, isolation_level=None)
            new.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {PROJECT.version}; COMMIT;")
            new.execute("PRAGMA journal_mode = WAL")
            new.close()
            scratch.replace(self.folder / DATABASE)

    def lock(self, name: str) -> FileLock:
        """For work that is too long for a transaction. A process that dies lets go of it."""
        return FileLock(self.folder / ".locks" / name)

    @property
    def _connection(self) -> sqlite3.Connection:
        if getattr(self._local, "process", None) != os.getpid():
            address = f"{(self.folder / DATABASE).as_uri()}?mode=rw"
            connection = sqlite3.connect(address, timeout=_WAIT, isolation_level=None, uri=True)
            connection.execute("PRAGMA synchronous = FULL")
            PROJECT.upgrade({}, connection.execute("PRAGMA user_version").fetchone()[0], self.folder)
            _keep_checksums(connection)
            self._local.connection, self._local.process = connection, os.getpid()
        return self._local.connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot use {self.folder / DATABASE}: {error}. Check the folder and its disk.") from error
        except sqlite3.DatabaseError as error:
            raise damaged(self.folder / DATABASE, str(error)) from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.run(begin)
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def writing(self) -> Any:
        return self._transaction("BEGIN IMMEDIATE")

    def reading(self) -> Any:
        """One moment's view."""
        return self._transaction("BEGIN")

    def run(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    def column(self, statement: str, *values: object) -> list[Any]:
        return [row[0] for row in self.run(statement, *values)]

    def value(self, statement: str, *values: object) -> Any:
        return next(iter(self.column(statement, *values)), None)

    def run_each(self, statement: str, values: Iterator[Sequence[object]] | Sequence[Sequence[object]]) -> None:
        with self._explained():
            self._connection.executemany(statement, values)

    def setting(self, name: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM settings WHERE name = ?", name)
        return default if stored is None else json.loads(stored)

    def set(self, **values: object) -> None:
        with self.writing():
            self.run_each("REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])

    def shown(self, row: int) -> tuple[Any, ...]:
        """A row's id and example."""
        return self.run("SELECT id, example FROM rows WHERE row = ?", row)[0]

    def vectors(self, tuning: str) -> dict[str, np.ndarray]:
        found = self.run("SELECT name, features FROM vectors WHERE tuning = ?", tuning)
        return {name: np.frombuffer(features, "<f4") for name, features in found}

    @property
    def size(self) -> int:
        return self.value("SELECT coalesce(max(row) + 1, 0) FROM rows")

    @property
    def revision(self) -> tuple[object, ...]:
        """It changes with anything that a status rests on."""
        query = """SELECT max(event), total(undone), (SELECT max(row) FROM rows), (SELECT count(*) FROM chunks),
            (SELECT count(*) + count(closed_at) FROM attempts),
            (SELECT group_concat(value) FROM settings WHERE name IN ('target', 'min_recall', 'tuning')) FROM events"""
        return self.run(query)[0]

    @property
    def traffic(self) -> int:
        """Which population the figures are about."""
        return self.value("SELECT max(traffic) FROM batches") or 0

    @property
    def last_event(self) -> int:
        return self.value("SELECT max(event) FROM events") or 0

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Store, (self.folder,)
