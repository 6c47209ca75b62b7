"""Several arrays of features as one, so that joining rows never copies them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shotcast.core.backend import Array, take_rows, to_host


@dataclass(frozen=True, eq=False)
class Features:
    parts: tuple[Array, ...]
    layers: Features | None = None
    """Where inner layers were tapped too: every layer side by side, of which `parts` are the first columns."""

    @classmethod
    def of(cls, array: Array) -> Features:
        return cls((array,))

    def with_first(self, columns: int) -> Features:
        return Features(tuple(part[:, :columns] for part in self.parts), self)

    @property
    def whole(self) -> Features:
        """What a classifier is given."""
        return self if self.layers is None else self.layers

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def dimensions(self) -> int:
        return int(self.parts[0].shape[1])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each part's first row, and the end."""
        return np.cumsum([0, *(part.shape[0] for part in self.parts)])

    def take(self, rows: np.ndarray) -> Array:
        """A copy of some rows, for indices of any shape. It is on the host unless they all lie in one part."""
        if len(self.parts) == 1:
            return take_rows(self.parts[0], rows)
        owners = np.searchsorted(self.starts, rows, side="right") - 1
        pieces = {
            owner: take_rows(self.parts[owner], rows[owners == owner] - self.starts[owner])
            for owner in np.unique(owners).tolist() or [0]
        }
        if len(pieces) == 1:
            return pieces.popitem()[1].reshape(*rows.shape, self.dimensions)
        pieces = {owner: to_host(piece) for owner, piece in pieces.items()}
        taken = np.empty((*rows.shape, self.dimensions), np.result_type(*pieces.values()))
        for owner, piece in pieces.items():
            taken[owners == owner] = piece
        return taken

    def view(self, rows: np.ndarray) -> Array:
        """As `take` for ascending rows, with no copy where they follow each other in one part."""
        if not len(rows):
            return self.take(rows)
        owner = np.searchsorted(self.starts, rows[0], side="right") - 1
        if rows[-1] - rows[0] != len(rows) - 1 or rows[-1] >= self.starts[owner + 1]:
            return self.take(rows)
        part, start = self.parts[owner], int(rows[0] - self.starts[owner])
        return part if len(rows) == part.shape[0] else part[start : start + len(rows)]
