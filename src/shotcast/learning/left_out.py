"""Scores for rows by a head that did not see them, nor any row of their group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.learning.rule import ExactFit, Fit, Refit, as_refit
from shotcast.learning.sample import LARGEST_GROUP, Sample

_EXACT_ROWS, _EXACT_CELLS = 20_000, 1 << 24
"""About how many rows, and how many scores, are worked out exactly where there are more."""


@dataclass(frozen=True, eq=False)
class LeftOut:
    sample: Sample
    refit: Callable[[Sample], Fit]
    fit: Fit

    @cached_property
    def exact(self) -> ExactFit | None:
        """None where the head is fitted again for each fold."""
        return self.fit if isinstance(self.fit, ExactFit) and self.sample.folds.sizes.max() <= LARGEST_GROUP else None

    @cached_property
    def positions(self) -> np.ndarray:
        """The rows that can be scored: all of them, or a sample of whole groups that has every class."""
        folds, classes = self.sample.folds, self.sample.classes
        if len(folds.sizes) == 1:
            return np.arange(0)
        if not self.exact:
            return np.flatnonzero((folds.for_refitting >= 0) & self.sample.telling)
        rows = min(_EXACT_ROWS, max(_EXACT_CELLS // classes, 5000))
        positions = folds.sample(rows, least=min(20, max(1, rows // classes)))
        return positions[self.sample.telling[positions]]

    def blocks(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of `positions`, in whole groups, and their scores."""
        sample = self.sample
        if self.exact:
            yield from ((some.ravel(), self.exact.scores(sample, some)) for some in sample.whole_groups(positions))
            return
        for fold, function in enumerate(self._functions):
            inside = positions[sample.folds.for_refitting[positions] == fold]
            for part in row_slices(len(inside), max(sample.classes, sample.dimensions)):
                yield inside[part], function(inside[part])

    def without(self, masks: Sequence[np.ndarray]) -> Iterator[Refit]:
        """The head fitted without the rows of each mask."""
        sample = self.sample
        functions = self.fit.without(masks) if self.fit.without else map(self._afresh, masks)
        for mask, function in zip(masks, functions, strict=True):
            gone = np.full(sample.classes, -np.inf)
            gone[sample.task.narrowed(sample.labels[~mask])[2]] = 0.0
            yield _plus(function, gone)

    def _afresh(self, mask: np.ndarray) -> Refit:
        part, present = self.sample.take(np.flatnonzero(~mask))
        return as_refit(self.refit(part).function, self.sample, present)

    @cached_property
    def _functions(self) -> list[Refit]:
        folds = self.sample.folds.for_refitting
        return list(self.without([folds == fold for fold in range(folds.max() + 1 if len(self.positions) else 0)]))


def _plus(function: Refit, offsets: np.ndarray) -> Refit:
    return lambda positions: function(positions) + offsets
