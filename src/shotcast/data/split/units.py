"""What an episode draws: rows, or, where rows are grouped, each class's share of each group."""

from dataclasses import dataclass

import numpy as np

from shotcast.data.split.sides import Split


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


def episode_units(split: Split, names: np.ndarray | None) -> Units:
    """Of the labelled rows, numbered among themselves. `names` are their given groups."""
    data = split.data
    codes = data.task.class_of(data.labels[data.known])
    # Seeded episodes follow the order of the groups' names.
    groups = np.arange(len(codes)) if names is None else np.unique(names, return_inverse=True)[1]
    lowest = np.full(len(data), len(codes))
    np.minimum.at(lowest, split.groups[data.known], groups)
    distinct, groups = np.unique(lowest[split.groups[data.known]], return_inverse=True)
    cells = codes * len(distinct) + groups
    rows = np.argsort(cells, kind="stable")
    _, firsts = np.unique(cells[rows], return_index=True)
    leaders = rows[firsts]
    if names is None and len(leaders) == len(rows):
        return Units(np.bincount(codes), np.argsort(codes, kind="stable"))
    # A copy under another label flatters nothing, so only given groups span classes.
    crossed = names is not None and len(leaders) > len(distinct)
    return Units(np.bincount(codes[leaders]), rows, np.append(firsts, len(rows)), groups[leaders] if crossed else None)
