"""The rows that a head is fitted on. They are read a block at a time, so the features are never copied whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shotcast.core.backend import Array, row_slices, take_rows, to_host
from shotcast.learning.transforms import Transform

_KEPT_CELLS = 1 << 22
LARGEST_GROUP = 1000
"""Leaving a group out exactly costs the cube of its rows. Larger groups are left out by fitting again."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A place is a position in `rows`, `codes`, `groups` and `weights`."""

    features: Array
    rows: np.ndarray
    """Row numbers in `features`."""
    codes: np.ndarray
    classes: int
    groups: np.ndarray
    """Numbered from 0. Rows that are not grouped each have their own."""
    weights: np.ndarray
    transform: Transform
    shares: np.ndarray | None = None
    """How common each class will be in use, where that was given."""
    unlabelled: Sample | None = None
    """A bounded number of rows with no label, as one class."""
    then: Callable[[np.ndarray], np.ndarray] | None = None
    """A head's own step after the transform."""

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def dimensions(self) -> int:
        return self.read(slice(1)).shape[1]

    def read(self, places: np.ndarray | slice) -> np.ndarray:
        """Those rows transformed, in float64 on the host."""
        rows = to_host(self.transform.apply(take_rows(self.features, self.rows[places])))
        return rows if self.then is None else self.then(rows)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray], *, keep: bool = False) -> Sample:
        """The rows after a further step. They are worked out once if they are few, or else on request."""
        earlier = self.then
        sample = replace(self, then=function if earlier is None else lambda rows: function(earlier(rows)))
        if len(sample) * sample.dimensions > _KEPT_CELLS and not keep:
            return sample
        rows = np.concatenate([block for _, block in sample.blocks()])
        return replace(sample, features=rows, rows=np.arange(len(rows)), transform=Transform(), then=None)

    def blocks(self, width: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
        """Every row, in blocks that stay small even where each row becomes `width` numbers."""
        return ((part, self.read(part)) for part in row_slices(len(self), max(width, self.dimensions)))

    @cached_property
    def mean(self) -> np.ndarray:
        sums = (self.weights[part] @ block for part, block in self.blocks())
        return sum(sums, np.zeros(self.dimensions)) / self.weights.sum()

    @cached_property
    def totals(self) -> np.ndarray:
        """Each class's weight."""
        return np.bincount(self.codes, self.weights, self.classes)

    @cached_property
    def group_sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    @cached_property
    def observations(self) -> np.ndarray:
        """How many rows each class has, with a group's rows counted as one."""
        units = np.unique(self.groups.astype(np.int64) * self.classes + self.codes)
        return np.bincount(units % self.classes, minlength=self.classes)

    def take(self, places: np.ndarray) -> tuple[Sample, np.ndarray]:
        """Some of the rows, with the same weights, and the codes that their classes have here."""
        present, codes = np.unique(self.codes[places], return_inverse=True)
        groups = np.unique(self.groups[places], return_inverse=True)[1]
        shares = None if self.shares is None else self.shares[present] / self.shares[present].sum()
        rows, weights = self.rows[places], self.weights[places]
        part = replace(self, rows=rows, codes=codes, classes=len(present), groups=groups, weights=weights)
        return replace(part, shares=shares), present

    def whole_groups(self, places: np.ndarray, width: int = 0) -> Iterator[np.ndarray]:
        """`places`, which hold whole groups, as arrays of [groups, rows of a group] that batched algebra can take."""
        sizes = self.group_sizes[self.groups[places]]
        ordered = places[np.lexsort((self.groups[places], sizes))]
        found, numbers = np.unique(sizes, return_counts=True)
        for size, same in zip(found, np.split(ordered, np.cumsum(numbers)[:-1]), strict=False):
            same = same.reshape(-1, size)
            cells = size * max(size, width, self.classes, self.dimensions)
            yield from (same[part] for part in row_slices(len(same), cells, 1 << 19))

    def dealt(self, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Shuffle the groups within their rarest class.

        For each row: its group's place among all groups, and its place within that class.
        """
        rarity = np.argsort(np.argsort(self.observations, kind="stable"))
        leads = np.full(len(self.group_sizes), self.classes)
        np.minimum.at(leads, self.groups, rarity[self.codes])
        overall = np.argsort(np.argsort(leads + np.random.default_rng(seed).random(len(leads)) / 2))
        sizes = np.bincount(leads)
        within = overall - (np.cumsum(sizes) - sizes)[leads]
        return overall[self.groups], within[self.groups]

    def thinned(self, most: int) -> Sample:
        """With at most `most` rows of each class in each group, which keep the weight of them all."""
        units = np.unique(self.groups.astype(np.int64) * self.classes + self.codes, return_inverse=True)[1]
        order, sizes = np.argsort(units + np.random.default_rng(0).random(len(self)) / 2), np.bincount(units)
        kept = np.sort(order[np.arange(len(self)) - (np.cumsum(sizes) - sizes)[units[order]] < most])
        part, _ = self.take(kept)
        return replace(part, weights=part.weights * np.maximum(sizes / most, 1)[units[kept]])

    def about(self, rows: int, least: int, seed: int = 0) -> np.ndarray:
        """The places of whole groups: about `rows` rows in the classes' proportions, and `least` groups a class."""
        if len(self) <= rows:
            return np.arange(len(self))
        overall, within = self.dealt(seed)
        share = rows / len(self)
        return np.flatnonzero((within < least) | (overall * share % 1 < share))
