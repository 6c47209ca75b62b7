"""Which rows are left out together, for a head that has to be fitted again without them."""

import numpy as np

from shotcast.learning.sample import Sample

_FOLDS = 20
"""Each fold's head lacks a twentieth of the rows, which costs little accuracy even where they are few."""
_SCORED = 4000
"""About how many rows are scored where there are more. They give an accuracy to within a point or two."""


def folds_of(sample: Sample) -> np.ndarray:
    """Each row's fold, or -1 if it is never left out. Where only some folds are run, the first has every class."""
    overall, within = sample.dealt()
    if len(sample) <= _SCORED:
        return overall % _FOLDS
    if len(sample.group_sizes) < _SCORED / 10 or not within.any():  # every group is needed
        return overall % (_FOLDS if len(sample) <= 5 * _SCORED else 5)
    folds = within % _FOLDS
    return np.where(folds <= np.searchsorted(np.cumsum(np.bincount(folds)), _SCORED), folds, -1)
