"""Features kept by the content of their example, so that nothing is embedded twice and a broken run resumes."""

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from shotcast.core.downloads import cache_folder
from shotcast.core.errors import InputError

VERSION = 3
"""Part of every file's name. Raise it when the tables change, or the features that an example gets."""
TRUNCATED, UNREAD = 1, 2
"""An entry's marks, as bits."""
_COLUMNS = "key BLOB PRIMARY KEY, vector BLOB, marks INT, checksum INT"


class FeatureCache:
    """One SQLite file for each `identity`: the JSON values that decide what features an example gets.

    A damaged entry counts as missing, so it is embedded again and replaced.
    """

    def __init__(self, identity: Mapping[str, Any]) -> None:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]
        self.path = cache_folder() / "embeddings" / f"v{VERSION}-{digest}.sqlite"

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute(f"CREATE TABLE IF NOT EXISTS features ({_COLUMNS})")
                database.execute("CREATE TABLE IF NOT EXISTS about (only INT PRIMARY KEY, json TEXT)")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot use the cache {self.path}: {getattr(error, 'strerror', error)}. "
                "Delete that file, set SHOTCAST_CACHE to another folder, or give --no-cache."
            ) from error

    def about(self) -> dict[str, Any]:
        """What was noted of the encoder, which is empty if nothing is stored."""
        if not os.path.exists(self.path):
            return {}
        with self._database() as database:
            stored = database.execute("SELECT json FROM about").fetchone()
        try:
            return json.loads(stored[0])
        except (TypeError, ValueError):
            return {}

    def get(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, np.ndarray, int]]:
        """Each key that is stored, with its features and the marks for what its text lost."""
        if not keys:
            return
        with self._database() as database:
            for key in keys:
                query = "SELECT CAST(vector AS BLOB), CAST(marks AS INT), checksum FROM features WHERE key = ?"
                vector, marks, checksum = database.execute(query, [key]).fetchone() or (None, None, None)
                if vector and zlib.crc32(vector) == checksum:
                    yield key, np.frombuffer(vector, "<f4"), (marks or 0) & (TRUNCATED | UNREAD)

    def put(self, entries: Sequence[tuple[bytes, np.ndarray, int]], about: Mapping[str, Any]) -> None:
        if not entries:
            return
        packed = ((key, vector.astype("<f4").tobytes(), marks) for key, vector, marks in entries)
        rows = ((key, vector, marks, zlib.crc32(vector)) for key, vector, marks in packed)
        with self._database() as database:
            database.execute("INSERT OR REPLACE INTO about VALUES (0, ?)", [json.dumps(about)])
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", rows)
