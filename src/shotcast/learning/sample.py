"""The rows that a head is fitted on. They are read a block at a time, so the features are never copied whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shotcast.core.backend import Array, row_slices, to_host
from shotcast.data.features import Features
from shotcast.data.split.folds import Folds
from shotcast.data.task import Task
from shotcast.learning.transforms import Transform

_KEPT_CELLS = 1 << 22
LARGEST_GROUP = 1000
"""Leaving a group out exactly costs the cube of its rows. Larger groups are left out by fitting again."""


@dataclass(frozen=True, eq=False)
class Pool:
    """A bounded number of unlabelled rows."""

    rows: Sample
    visible: Callable[[np.ndarray], np.ndarray] | None
    """Positions in the fitted sample to [positions, pool]: which rows each may lean on. None where all may."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """A position is an index into `rows`, `labels`, `weights`, `fair`, `telling` and `folds`. Every class has a row."""

    features: Features
    rows: np.ndarray
    task: Task
    labels: np.ndarray
    weights: np.ndarray
    fair: np.ndarray
    """Which rows are a fair draw of traffic."""
    telling: np.ndarray
    """Which rows say something when they are left out: not those that the encoder was tuned on, nor a tag's name."""
    folds: Folds
    widths: tuple[int, ...] = ()
    """Of each layer, where inner ones may be used."""
    transform: Transform = field(default_factory=Transform)
    shares: np.ndarray | None = None
    """How common each class will be in use, where that was given."""
    pool: Pool | None = None
    then: Callable[[np.ndarray], np.ndarray] | None = None
    """A head's own step after the transform."""
    as_new: Sample | None = None
    """The rows as traffic would show them, where they were fitted on with help that traffic lacks."""

    @classmethod
    def of(cls, features: Features | Array, rows: np.ndarray, labels: np.ndarray | None = None) -> Sample:
        """Independent rows that weigh alike. Without labels, they are one class."""
        task, labels = Task.of(np.zeros(len(rows), np.intp) if labels is None else labels)
        return cls(
            features=features if isinstance(features, Features) else Features.of(features),
            rows=rows,
            task=task,
            labels=labels,
            weights=np.ones(len(rows)),
            fair=np.ones(len(rows), bool),
            telling=np.ones(len(rows), bool),
            folds=Folds.of(task.class_of(labels)),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def classes(self) -> int:
        return len(self.task)

    @property
    def codes(self) -> np.ndarray:
        """Each row's class, for what goes by class centres or by the classes' shares."""
        return self.folds.codes

    @cached_property
    def dimensions(self) -> int:
        return self.read(slice(1)).shape[1]

    def read(self, positions: np.ndarray | slice) -> np.ndarray:
        """Those rows transformed, in float64 on the host."""
        rows = to_host(self.transform.apply(self.features.take(self.rows[positions])))
        return rows if self.then is None else self.then(rows)

    def read_for(self, function: object, positions: np.ndarray | slice) -> np.ndarray:
        """As a head's function takes them: with every layer, if it mixes them."""
        return (replace(self, features=self.features.whole) if getattr(function, "mix", None) else self).read(positions)

    def read_as_new(self, positions: np.ndarray) -> np.ndarray:
        return (self.as_new or self).read(positions)

    def targets(self, positions: np.ndarray | slice) -> np.ndarray:
        return self.task.targets(self.labels[positions])

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> Sample:
        """The rows after a further step. They are worked out once if they are few, or else on request."""
        earlier = self.then
        sample = replace(self, then=function if earlier is None else lambda rows: function(earlier(rows)))
        sample = replace(sample, as_new=self.as_new and self.as_new.mapped(function))
        if len(sample) * sample.dimensions > _KEPT_CELLS:
            return sample
        return sample.replaced_by(np.concatenate([block for _, block in sample.blocks()]))

    def replaced_by(self, rows: np.ndarray) -> Sample:
        return replace(self, features=Features.of(rows), rows=np.arange(len(rows)), transform=Transform(), then=None)

    def blocks(self, width: int = 0, cells: int = 1 << 20) -> Iterator[tuple[slice, np.ndarray]]:
        """Every row, in blocks that stay small even where each row becomes `width` numbers."""
        return ((part, self.read(part)) for part in row_slices(len(self), max(width, self.dimensions), cells))

    def whole_groups(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        return self.folds.batches(positions, max(self.classes, self.dimensions))

    @cached_property
    def mean(self) -> np.ndarray:
        sums = (self.weights[part] @ block for part, block in self.blocks())
        return sum(sums, np.zeros(self.dimensions)) / self.weights.sum()

    @cached_property
    def totals(self) -> np.ndarray:
        """Each class's weight."""
        return np.bincount(self.codes, self.weights)

    def take(self, positions: np.ndarray) -> tuple[Sample, np.ndarray]:
        """Some of the rows, with the same weights and no pool; and which classes they have."""
        task, labels, present = self.task.narrowed(self.labels[positions])
        part = replace(
            self,
            rows=self.rows[positions],
            task=task,
            labels=labels,
            weights=self.weights[positions],
            fair=self.fair[positions],
            telling=self.telling[positions],
            folds=self.folds.take(positions),
            shares=None if self.shares is None else self.shares[present] / self.shares[present].sum(),
            pool=None,
            as_new=self.as_new and self.as_new.take(positions)[0],
        )
        return part, present

    @property
    def typical(self) -> Sample:
        """The rows to centre on."""
        return self.take(np.flatnonzero(self.telling))[0] if 10 <= self.telling.sum() < len(self) else self

    def thinned(self, most: int) -> Sample:
        """With at most `most` rows of each class in each group, which keep the weight of them all."""
        kept, stands_for = self.folds.thinned(most)
        if len(kept) == len(self):
            return self
        part, _ = self.take(kept)
        return replace(part, weights=part.weights * stands_for)

    def bounded(self, rows: int) -> tuple[Sample, np.ndarray]:
        """About that many rows, which keep the weight of their classes; and each row's position among them, or -1."""
        if len(self) <= rows:
            return self, np.arange(len(self))
        kept, positions = self.folds.sample(rows, least=max(1, rows // 4 // self.classes)), np.full(len(self), -1)
        part, positions[kept] = self.take(kept)[0], np.arange(len(kept))
        return replace(part, weights=part.weights * (self.totals / part.totals)[part.codes]), positions
