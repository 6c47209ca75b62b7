"""Scores for rows by a head that did not see them, nor any row of their group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.learning.folds import folds_of
from shotcast.learning.heads import Head
from shotcast.learning.rule import Fit, Function, exact_scores, widened
from shotcast.learning.sample import LARGEST_GROUP, Sample

_EXACT_ROWS, _EXACT_CELLS = 20_000, 1 << 26
"""About how many rows, and how many scores, are worked out exactly where there are more."""


@dataclass(frozen=True, eq=False)
class LeftOut:
    sample: Sample
    head: Head
    fit: Fit
    offsets: np.ndarray | float = 0.0

    @property
    def method(self) -> Literal["exact", "folds"]:
        return "exact" if self.fit.left_out and self.sample.group_sizes.max() <= LARGEST_GROUP else "folds"

    @cached_property
    def places(self) -> np.ndarray:
        """The rows that can be scored: all of them, or a sample of whole groups that has every class."""
        if len(self.sample.group_sizes) == 1:
            return np.arange(0)
        if self.method == "exact":
            rows = min(_EXACT_ROWS, _EXACT_CELLS // self.sample.classes)
            return self.sample.about(rows, least=min(20, max(1, rows // self.sample.classes)))
        return np.flatnonzero(self._fold >= 0)

    def blocks(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of `places`, in whole groups, and their scores."""
        sample = self.sample
        if self.method == "exact":
            for some in sample.whole_groups(places):
                yield some.ravel(), exact_scores(sample, self.fit, some) + self.offsets
            return
        for fold, function in enumerate(self._functions):
            inside = places[self._fold[places] == fold]
            for part in row_slices(len(inside), max(sample.classes, sample.dimensions)):
                yield inside[part], function(sample.read(inside[part]))

    def without(self, masks: Sequence[np.ndarray]) -> Iterator[Function]:
        """The head fitted without the rows of each mask."""
        sample = self.sample
        functions = self.fit.without(masks) if self.fit.without else map(self._afresh, masks)
        for mask, function in zip(masks, functions, strict=True):
            gone = np.where(np.bincount(sample.codes[~mask], minlength=sample.classes), 0.0, -np.inf)
            yield _plus(function, gone + self.offsets)

    def shifted(self, offsets: np.ndarray) -> "LeftOut":
        moved = replace(self, offsets=offsets)
        if self.method == "folds":
            vars(moved)["_functions"] = [_plus(function, offsets) for function in self._functions]
        return moved

    def _afresh(self, mask: np.ndarray) -> Function:
        part, present = self.sample.take(np.flatnonzero(~mask))
        return widened(self.head.rule.fit(part, self.head.alpha).function, present, self.sample.classes)

    @cached_property
    def _fold(self) -> np.ndarray:
        return folds_of(self.sample)

    @cached_property
    def _functions(self) -> list[Function]:
        folds = range(self._fold.max() + 1) if len(self.places) else ()
        return list(self.without([self._fold == fold for fold in folds]))


def _plus(function: Function, offsets: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda rows: function(rows) + offsets
