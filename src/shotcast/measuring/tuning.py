"""What tuning the encoder did, on rows that it was not tuned on."""

from dataclasses import dataclass

import numpy as np

from shotcast.core.results import Result
from shotcast.learning.centres import class_centres
from shotcast.learning.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Tuning(Result):
    kept: bool
    """If not, the frozen encoder did as well, and the classifier uses that."""
    folds: int
    """How many tunings the figures rest on."""
    frozen: float
    tuned: float
    """The accuracy, or micro-F1, of each on the same held-out rows. The headline allows for choosing between them."""
    cdnv_before: float | None
    cdnv_after: float | None
    """How far held-out rows lie from their class's centre, beside the distances between centres. None for tags."""


def held_out_cdnv(folds: list[tuple[np.ndarray, Sample]]) -> float | None:
    """The mean over pairs of classes of Var_i / |mean_i - mean_j|^2, with the means from each fold's other rows."""
    ratios, codes = [], []
    for held, sample in folds:
        part, present = sample.take(np.flatnonzero(~held))
        if not sample.task.exclusive or len(present) < 2:
            return None
        centres, rows = class_centres(part), np.flatnonzero(held & np.isin(sample.codes, present))
        own, lengths = np.searchsorted(present, sample.codes[rows]), np.vecdot(centres, centres)
        apart = lengths[own, None] + lengths - 2 * centres[own] @ centres.T
        apart[np.arange(len(own)), own] = np.inf
        strays = ((sample.read(rows) - centres[own]) ** 2).sum(axis=1)
        ratios.append(strays * (1 / apart.clip(1e-12)).sum(axis=1) / (len(present) - 1))
        codes.append(sample.codes[rows])
    classes = np.unique(np.concatenate(codes), return_inverse=True)[1]
    return float(np.mean(np.bincount(classes, np.concatenate(ratios)) / np.bincount(classes))) if len(classes) else None
