"""What may be done to features before a head sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shotcast.core.backend import Array, beside, cast, namespace, to_host
from shotcast.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Transform:
    """Subtract `center`, scale each row to length one, then divide each column by its `spread`. All are optional."""

    center: np.ndarray | None = None
    normalize: bool = False
    spread: np.ndarray | None = None

    def apply(self, rows: Array) -> Array:
        """The transformed rows in float64. A row of zeros stays zero."""
        rows = cast(rows, "float64")
        if self.center is not None:
            rows = rows - beside(self.center, rows)
        rows = unit_length(rows) if self.normalize else rows
        return rows if self.spread is None else rows / beside(self.spread, rows)


def unit_length(rows: Array) -> Array:
    xp = namespace(rows)
    lengths = xp.sqrt(xp.vecdot(rows, rows))[..., None]
    return rows / xp.where(lengths > 0, lengths, xp.ones_like(lengths))


def as_transform(center: Any, normalize: bool, dimensions: int) -> Transform:
    if not isinstance(normalize, bool | np.bool_):
        raise InputError(f"normalize must be True or False, not {normalize!r}.")
    if center is None:
        return Transform(None, bool(normalize))
    vector = to_host(center)
    if vector.shape != (dimensions,) or vector.dtype.kind not in "fiu" or not np.isfinite(vector).all():
        raise InputError(
            f"center must be one finite vector of {dimensions:,} numbers. "
            "Give the mean feature of other data, such as the encoder's training set."
        )
    return Transform(vector.astype(np.float64), bool(normalize))
