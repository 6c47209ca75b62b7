"""A head on a tuned encoder. Its rows sit on their centres, so all that is chosen or measured comes from folds.

Each fold has an encoder that was tuned without it. The frozen classifier is one of the candidates, and a fold's rows
are scored by the candidate that the other folds would have chosen, so that the figure allows for the choice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from shotcast.learning.learner import Fitted
from shotcast.learning.rule import ExactFit, Fit
from shotcast.learning.sample import Sample

_FOLDS, _ENOUGH_ROWS, _FEWEST_FAIR = 5, 1000, 10


def folds_for_tuning(sample: Sample) -> list[np.ndarray]:
    """Masks of whole groups, each about a fifth of the rows at most. Chosen rows are never scored, so they stay in."""
    positions = _to_hold_out(sample)
    return _masks(sample, positions, max(math.ceil(_FOLDS * len(positions) / len(sample)), 2))


def folds_for_choosing(sample: Sample) -> list[np.ndarray]:
    """Where the encoder was tuned on none of the rows that are held out, and a fold costs nothing."""
    return _masks(sample, _to_hold_out(sample), _FOLDS)


def _to_hold_out(sample: Sample) -> np.ndarray:
    scored = sample.fair & sample.telling
    scored = scored if scored.sum() >= _FEWEST_FAIR else sample.telling
    positions = sample.folds.with_their_groups(np.flatnonzero(scored))
    return positions[sample.telling[positions]]


def _masks(sample: Sample, positions: np.ndarray, number: int) -> list[np.ndarray]:
    folds = np.full(len(sample), -1)
    folds[positions] = sample.folds.take(positions).into(number)
    masks = [folds == fold for fold in range(min(number, math.ceil(_ENOUGH_ROWS * number / len(positions))))]
    return [mask for mask in masks if mask.any()]


@dataclass(frozen=True, eq=False)
class Candidate:
    fitted: Fitted
    positions: np.ndarray
    scores: np.ndarray
    """Of the held-out rows, with the offsets."""

    @classmethod
    def of(cls, fitted: Fitted, positions: np.ndarray) -> "Candidate":
        some, scores = map(np.concatenate, zip(*fitted.left_out.blocks(positions), strict=True))
        return cls(fitted, positions, fitted.adjustment.of_left_out(fitted.sample, some, scores)[np.argsort(some)])

    @property
    def losses(self) -> np.ndarray:
        """Brier's, for each row."""
        sample, positions = self.fitted.sample, self.positions
        misses = self.fitted.scorer.calibration(self.scores) - sample.targets(positions)
        return sample.weights[positions] * (misses**2).sum(axis=1, where=sample.task.asked(sample.labels[positions]))

    @property
    def score(self) -> float:
        sample, positions = self.fitted.sample, self.positions
        earned, stake = sample.task.tally(sample.task.decide(self.scores), sample.labels[positions])
        return float(sample.weights[positions] @ earned / (sample.weights[positions] @ stake or 1.0))


def fixed_fits(frozen: Fitted, sample: Sample, only: int | None = None) -> list[Fit]:
    rule = frozen.learner.rule(sample.task)
    assert rule.fixed is not None
    return list(islice(rule.fixed(sample, None), only, None if only is None else only + 1))


def candidates(frozen: Fitted, folds: Sequence[tuple[np.ndarray, Sample]]) -> list[Candidate]:
    """The frozen classifier, and then one for each of the head's fixed settings."""
    held, tables = np.any([mask for mask, _ in folds], axis=0), list[np.ndarray]()
    for mask, sample in folds:
        part, present = sample.take(np.flatnonzero(~mask))
        fits = fixed_fits(frozen, part)
        tables = tables or [np.full((len(sample), sample.classes), -np.inf) for _ in fits]
        for table, fit in zip(tables, fits, strict=True):
            table[np.ix_(mask, present)] = fit.function(sample.read_for(fit.function, np.flatnonzero(mask)))
    sample, function = replace(frozen.sample, telling=held, pool=None), frozen.scorer.function
    tuned = [frozen.learner.finished(sample, ExactFit(function, table.__getitem__)) for table in tables]
    return [Candidate.of(fitted, np.flatnonzero(held)) for fitted in (frozen, *tuned)]


def chosen(among: Sequence[Candidate], masks: Sequence[np.ndarray]) -> tuple[int, Fitted]:
    """The best candidate, whose left-out scores become those of the whole procedure."""
    losses, positions = np.array([each.losses for each in among]), among[0].positions
    best = int(losses.sum(axis=1).argmin())
    fitted, swapped = among[best].fitted, dict[int, np.ndarray]()
    parts = [mask[positions] for mask in masks] if len(masks) > 1 else []
    for part in parts:
        if (other := among[int(losses[:, ~part].sum(axis=1).argmin())]) is not among[best]:
            scale = fitted.scorer.calibration.temperature / other.fitted.scorer.calibration.temperature
            swapped |= zip(positions[part].tolist(), scale * other.scores[part] - fitted.scorer.offsets, strict=True)
    fit = fitted.left_out.exact
    assert fit is not None

    def left_out(batch: np.ndarray) -> np.ndarray:
        scores = np.array(fit.left_out(batch))
        for place in zip(*np.nonzero(np.isin(batch, list(swapped))), strict=True):
            scores[place] = swapped[batch[place]]
        return scores

    return best, replace(fitted, left_out=replace(fitted.left_out, fit=replace(fit, left_out=left_out)))
