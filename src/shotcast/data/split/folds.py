"""Which fitted rows are left out together, and samples of them that keep groups whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shotcast.core.backend import row_slices

_FOLDS = 20
"""Each fold's head lacks a twentieth of the rows, which costs little accuracy even where they are few."""
_SCORED = 4000
"""About how many rows are scored where there are more. They give an accuracy to within a point or two."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Classes and groups are numbered from 0, with none missing. Rows are known by their positions in the two."""

    codes: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, groups: np.ndarray | None = None) -> Folds:
        """Without `groups`, each row is its own."""
        return cls(_numbered(codes), np.arange(len(codes)) if groups is None else _numbered(groups))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each group's rows."""
        return np.bincount(self.groups)

    @cached_property
    def observations(self) -> np.ndarray:
        """How many rows each class has, with a group's rows counted as one."""
        if len(self.sizes) == len(self):
            return np.bincount(self.codes)
        return np.bincount(self.codes[np.unique(self._cells, return_index=True)[1]])

    @property
    def _cells(self) -> np.ndarray:
        return self.groups.astype(np.int64) * (self.codes.max() + 1) + self.codes

    def take(self, positions: np.ndarray) -> Folds:
        return Folds.of(self.codes[positions], self.groups[positions])

    def with_their_groups(self, positions: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.groups, self.groups[positions]))

    def batches(self, positions: np.ndarray, width: int) -> Iterator[np.ndarray]:
        """Whole groups, as arrays of [groups, rows of a group] that stay small with `width` numbers for each row."""
        sizes = self.sizes[self.groups[positions]]
        ordered = positions[np.lexsort((self.groups[positions], sizes))]
        found, numbers = np.unique(sizes, return_counts=True)
        for size, same in zip(found, np.split(ordered, np.cumsum(numbers)[:-1]), strict=False):
            same = same.reshape(-1, size)
            assert (self.groups[same[:, 0]] == self.groups[same[:, -1]]).all(), "a part of a group would leak"
            yield from (same[part] for part in row_slices(len(same), size * max(size, width), 1 << 19))

    @cached_property
    def _shuffled(self) -> tuple[np.ndarray, np.ndarray]:
        """Groups are shuffled within their rarest class. For each row: its group's rank overall, and in that class."""
        rarity = np.argsort(np.argsort(self.observations, kind="stable"))
        leads = np.full(len(self.sizes), len(rarity))
        np.minimum.at(leads, self.groups, rarity[self.codes])
        overall = np.argsort(np.argsort(leads + np.random.default_rng(0).random(len(leads)) / 2))
        sizes = np.bincount(leads)
        within = overall - (np.cumsum(sizes) - sizes)[leads]
        return overall[self.groups], within[self.groups]

    def into(self, folds: int) -> np.ndarray:
        """Each row's fold. Every class is spread evenly."""
        return self._shuffled[0] % folds

    @cached_property
    def for_refitting(self) -> np.ndarray:
        """Each row's fold, or -1 if it is never left out. Where only some folds are run, the first has every class."""
        within = self._shuffled[1]
        if len(self) <= _SCORED or len(self.sizes) < _SCORED / 10 or not within.any():  # every group is needed
            return self.into(_FOLDS if len(self) <= 5 * _SCORED else 5)
        folds = within % _FOLDS
        return np.where(folds <= np.searchsorted(np.cumsum(np.bincount(folds)), _SCORED), folds, -1)

    def sample(self, rows: int, least: int) -> np.ndarray:
        """Whole groups: about `rows` rows in the classes' proportions, and `least` groups a class."""
        if len(self) <= rows:
            return np.arange(len(self))
        (overall, within), share = self._shuffled, rows / len(self)
        return np.flatnonzero((within < least) | (overall * share % 1 < share))

    def thinned(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """At most `most` rows of each class in each group, and how many rows each of them stands for."""
        if self.sizes.max() <= most:
            return np.arange(len(self)), np.ones(len(self))
        cells = _numbered(self._cells)
        order, sizes = np.argsort(cells + np.random.default_rng(0).random(len(self)) / 2), np.bincount(cells)
        kept = np.sort(order[np.arange(len(self)) - (np.cumsum(sizes) - sizes)[cells[order]] < most])
        return kept, np.maximum(sizes / most, 1)[cells[kept]]

    def cuts(self, among: np.ndarray, shares: tuple[float, ...], rng: np.random.Generator) -> list[np.ndarray]:
        """For each share, a mask of the rows `among` to leave out, in whole groups, so that that share is left."""
        order = rng.permutation(np.flatnonzero(np.bincount(self.groups[among])))
        return [np.isin(self.groups, order[round(share * len(order)) :]) for share in shares]


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
