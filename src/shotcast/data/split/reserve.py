"""The rows that are set aside to measure and test on, from the first round on.

Fair rows drawn from whatever is left would be too easy, since the hard rows have been chosen. So a seeded hash of each
group puts a third of the pool out of the chooser's sight, and in order. That needs no stored state.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np

from shotcast.data.copies import fingerprints
from shotcast.data.dataset import CHOSEN, TEST, Dataset

SHARE, FIRST_SHARE = 1 / 3, 0.2
"""Of the groups; and in sheets of version 1, whose reserve lies within the later one."""


def hashed(names: Iterable[object], seed: int) -> np.ndarray:
    key = str(seed).encode()[:64]
    digests = (blake2b(str(name).encode(errors="replace"), digest_size=8, key=key).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True, eq=False)
class Reserve:
    data: Dataset
    groups: np.ndarray
    seed: int
    share: float = SHARE

    @cached_property
    def draws(self) -> np.ndarray:
        """A number between 0 and 1 for each row, which its group shares, and which is the same in every round."""
        hashes = self._hashes()
        if (self.groups != np.arange(len(hashes))).any():
            order = np.lexsort((_mixed(hashes), self.groups))  # any one member draws for all
            hashes = hashes[order[np.searchsorted(self.groups[order], self.groups)]]
        return hashes / 2.0**64

    @property
    def holds(self) -> np.ndarray:
        return self.draws < self.share

    def queue(self) -> np.ndarray:
        """Unlabelled rows in the order in which they are drawn: one of each reserved group with no label."""
        data = self.data
        rows = np.flatnonzero(self.holds & ~np.isin(self.groups, self.groups[data.known]))
        if len(np.unique(self.groups[rows])) < len(rows):
            names = self._names(data.ids) if data.examples else None
            keys = fingerprints(data.features, rows) if names is None else names[rows]
            rows = rows[np.argsort(hashed(keys.tolist(), self.seed + 1), kind="stable")]
            rows = rows[np.unique(self.groups[rows], return_index=True)[1]]
        return rows[np.argsort(self.draws[rows], kind="stable")]

    def open_to_the_chooser(self, tests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unlabelled rows outside the reserve; and those in it, which a test would need last coming first."""
        tested = np.append(np.flatnonzero(self.data.known & (self.data.roles == TEST)), tests)
        free = ~self.data.known & ~np.isin(self.groups, self.groups[tested])
        spare = np.flatnonzero(free & self.holds)
        return np.flatnonzero(free & ~self.holds), spare[np.argsort(-self.draws[spare], kind="stable")]

    def fits_earlier_rounds(self) -> bool:
        """False where the chosen rows reach into this reserve, and the test rows lie outside it."""
        chosen, tested = (self.holds[self.data.known & (self.data.roles == role)] for role in (CHOSEN, TEST))
        return not (len(tested) and chosen.sum() > len(chosen) / 10 and tested.mean() < 0.5)

    def _names(self, names: np.ndarray | None) -> np.ndarray | None:
        """The names, if the pool has any."""
        return None if names is None or all(name is None for name in names[~self.data.known]) else names

    def _hashes(self) -> np.ndarray:
        data = self.data
        names = self._names(data.group_names)
        if names is None and data.examples:  # they may be embedded again, to other last digits
            names = self._names(data.ids)
        if names is not None:
            return hashed(
                (f"row {row}" if name is None else name for row, name in enumerate(names.tolist())), self.seed
            )
        # Each copy of a row draws anew. Those that were tested took the lowest draws, and those chosen the highest.
        prints = fingerprints(data.features, np.arange(len(data)), self.seed)
        turn = np.select([~data.known, data.roles == TEST, data.roles == CHOSEN], [1, 0, 2], 3)
        order = np.lexsort((turn, prints))
        copy = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
        drawn, hashes = _mixed(prints[order] + _mixed(copy.astype(np.uint64))), np.empty_like(prints)
        hashes[order] = drawn[np.lexsort((drawn, turn[order] == 3, prints[order]))]
        return hashes


def _mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64's last step."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
