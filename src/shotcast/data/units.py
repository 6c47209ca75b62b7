"""What an episode draws: rows, or, where rows are grouped, each class's share of each group."""

from dataclasses import dataclass

import numpy as np

from shotcast.data.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class Units:
    """Units are numbered class by class."""

    counts: np.ndarray
    """The number of units in each class."""
    rows: np.ndarray
    """Row numbers, unit by unit."""
    bounds: np.ndarray | None = None
    """Where each unit starts in `rows`, and the end. None where each unit is one row."""
    groups: np.ndarray | None = None
    """Each unit's group, numbered from 0. None unless some group spans classes."""

    @property
    def starts(self) -> np.ndarray:
        """Each class's first unit."""
        return np.cumsum(self.counts) - self.counts

    @property
    def noun(self) -> str:
        return "row" if self.bounds is None else "group"

    def pick_rows(self, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One row of each unit, at random."""
        if self.bounds is None:
            return self.rows[units]
        return self.rows[rng.integers(self.bounds[units], self.bounds[units + 1])]


def rows_by_class(codes: np.ndarray, classes: int) -> list[np.ndarray]:
    """The row numbers of each class, in their original order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=classes))[:-1])


def units_of(embeddings: Embeddings) -> Units:
    codes = embeddings.codes
    if embeddings.groups is None:
        return Units(embeddings.counts, np.argsort(codes, kind="stable"))
    names, groups = np.unique(embeddings.groups, return_inverse=True)
    cells = codes * len(names) + groups
    rows = np.argsort(cells, kind="stable")
    _, firsts = np.unique(cells[rows], return_index=True)
    leaders = rows[firsts]
    crossed = len(leaders) > len(names)
    return Units(np.bincount(codes[leaders]), rows, np.append(firsts, len(rows)), groups[leaders] if crossed else None)
