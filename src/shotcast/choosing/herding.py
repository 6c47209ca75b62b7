"""Rows that stand for the most others (MaxHerding, Bae et al., 2024).

Each pick is the row that most raises the sum, over all rows, of the kernel to the nearest labelled or picked row. A
near-copy of such a row raises it by nothing.
"""

import numpy as np

from shotcast.core.backend import row_slices
from shotcast.learning.kernel import similarities

_SHARPNESS = 2.0


def coverage(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each row's kernel to its nearest known row. All are on the sphere."""
    nearest = np.full(len(rows), -1, np.float32)
    for part in row_slices(len(rows), len(known), 1 << 22) if len(known) else ():
        nearest[part] = (rows[part] @ known.T).max(axis=1)
    return np.exp(_SHARPNESS * (nearest - 1))


def herd(rows: np.ndarray, covered: np.ndarray, count: int) -> np.ndarray:
    """The places of `count` of the rows, in the order of picking."""
    kernel, covered = similarities(rows, rows, _SHARPNESS), covered.copy()
    bounds, picks = np.full(len(rows), np.inf), list[int]()
    for _ in range(min(count, len(rows))):
        # Gains only shrink, so an old gain bounds the new one, and most need not be worked out again.
        order, best = np.argsort(-bounds)[: len(rows) - len(picks)], -1.0
        for part in row_slices(len(order), 1, 32):
            if bounds[order[part.start]] <= best:
                break
            bounds[order[part]] = np.maximum(kernel[order[part]] - covered, 0).sum(axis=1)
            best = max(best, bounds[order[part]].max())
        picks.append(pick := int(bounds.argmax()))
        bounds[pick], covered = -np.inf, np.maximum(covered, kernel[pick])
    return np.array(picks, np.intp)
