"""The rows that are set aside for testing, from the first round on.

Test rows drawn from whatever is left would be too easy, since the hard rows have been chosen. So a seeded hash of each
row puts a fifth of the pool out of the chooser's sight, and in order. That needs no stored state.
"""

from hashlib import blake2b
from typing import Any

import numpy as np

from shotcast.data.copies import fingerprints
from shotcast.data.embeddings import Embeddings, Unlabelled

SHARE = 0.2


def hashed(names: Any, seed: int) -> np.ndarray:
    key = str(seed).encode()[:64]
    digests = (blake2b(str(name).encode(errors="replace"), digest_size=8, key=key).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def lots(pool: Unlabelled, seed: int, emb: Embeddings | None = None) -> np.ndarray:
    """A number between 0 and 1 for each row of the pool, which is the same in every round. The lowest are reserved."""
    # Examples may be embedded again, to other last digits, so they go by their ids.
    if (names := pool.groups if pool.groups is not None or pool.examples is None else pool.ids) is not None:
        return hashed(names.tolist(), seed) / 2.0**64
    # Copies of a row draw a lot each. Those that have been labelled took the lowest, if tested, or else the highest.
    prints, before = fingerprints(pool.features, np.arange(len(pool)), seed), 0
    if emb is not None:
        tested, others = (
            fingerprints(emb.features, np.flatnonzero(emb.roles == role), seed) for role in ("test", "chosen")
        )
        prints, before = np.concatenate([tested, prints, others]), len(tested)
    order = np.argsort(prints, kind="stable")
    copy = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
    drawn, found = _mixed(prints[order] + _mixed(copy.astype(np.uint64))) / 2.0**64, np.empty(len(prints))
    found[order] = drawn[np.lexsort((drawn, prints[order]))]
    return found[before : before + len(pool)]


def _mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64's last step."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


def queue(pool: Unlabelled, drawn: np.ndarray, seed: int, emb: Embeddings | None) -> np.ndarray:
    """The reserved rows in the order in which they become test rows. A group gives one row, unless it has a label."""
    rows = np.flatnonzero(drawn < SHARE)
    if pool.groups is not None:
        if emb is not None and emb.groups is not None:
            rows = rows[~np.isin(pool.groups[rows], emb.groups)]
        named = pool.examples is not None and pool.ids is not None
        within = hashed((pool.ids[rows] if named else fingerprints(pool.features, rows)).tolist(), seed + 1)  # type: ignore[index]
        rows = rows[np.argsort(within, kind="stable")]
        rows = rows[np.unique(pool.groups[rows], return_index=True)[1]]
    return rows[np.argsort(drawn[rows], kind="stable")]
