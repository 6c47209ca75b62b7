"""From a head's left-out scores to the classifier's: offsets for the classes' shares in use, and one calibration."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shotcast.learning.calibration import MOST_CELLS, Calibration, Scored, TagCalibration
from shotcast.learning.left_out import LeftOut
from shotcast.learning.sample import Sample
from shotcast.learning.weighing import row_weights

_ENOUGH_FAIR_ROWS = 30


@dataclass(frozen=True, eq=False)
class Adjustment:
    calibration: Calibration | TagCalibration
    offsets: np.ndarray
    vouching: np.ndarray | None
    """For each fitted row, the part of its class's offset that is owed to the row itself."""
    set_on: Literal["random", "chosen"] | None
    """The left-out rows that set it. Where there were none, the calibration is a guess."""

    def of_left_out(self, sample: Sample, positions: np.ndarray, scores: np.ndarray) -> np.ndarray:
        scores = scores + self.offsets
        if self.vouching is not None:
            scores[np.arange(len(positions)), sample.codes[positions]] -= self.vouching[positions]
        return scores


def adjusted(left_out: LeftOut) -> Adjustment:
    """Chosen rows are unlike traffic, so they take part only for want of random ones.

    Weights alone do not undo unequal classes: a centre or a margin from few rows is noisier, and loses ground to one
    from many. So left-out rows decide how far to move each class for its number of rows, and for its share.
    """
    sample, positions = left_out.sample, left_out.positions
    fair = sample.fair[positions].sum() >= min(_ENOUGH_FAIR_ROWS, len(positions) / 2)
    among = sample.fair if fair else np.ones(len(sample), bool)
    positions, scores = _left_out_sample(left_out, positions[among[positions]])
    codes = sample.codes[positions]
    totals = np.bincount(sample.codes[among], sample.weights[among]) if sample.shares is None else sample.totals
    weights = sample.weights[positions] * totals[codes] / np.bincount(codes, sample.weights[positions])[codes]
    scored = Scored.of(sample.task, scores, sample.labels[positions], weights)
    offsets, vouching = np.zeros(sample.classes), np.zeros(len(sample))
    if not len(scored):
        return Adjustment(Calibration(_guessed_temperature(left_out)), offsets, vouching, None)

    if sample.shares is not None:
        moves = [(sample.folds.observations**-0.5 * 10, 0.0), (np.log(sample.shares), 1.0)]
        moves = [(values - values.mean(), usual) for values, usual in moves if np.ptp(values) > 0]
        scale, *factors = scored.factors(moves)
        offsets = sum((factor / scale * values for factor, (values, _) in zip(factors, moves, strict=True)), offsets)
    elif fair and (shift := _towards_fair_shares(sample)) and shift.vouching is not None:
        scale, factor = scored.factors([(shift.of_left_out(sample, positions, np.zeros_like(scores)), 1.0)])
        offsets, vouching = (max(factor, 0.0) / scale * part for part in (shift.offsets, shift.vouching))
    else:
        (scale,) = scored.factors()
    found = Adjustment(Calibration(), offsets, vouching, "random" if fair else "chosen")
    scored = Scored.of(sample.task, found.of_left_out(sample, positions, scores), sample.labels[positions], weights)
    return Adjustment(scored.calibration(1 / scale), offsets, vouching, found.set_on)


def _left_out_sample(left_out: LeftOut, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where shares were given, the offsets rest on the small classes, so those keep their rows."""
    sample = left_out.sample
    if not len(positions):
        return positions, np.zeros((0, sample.classes))
    most = max(MOST_CELLS // sample.classes, 500)
    least = 0 if sample.shares is None else most // sample.classes
    kept = positions[sample.folds.take(positions).sample(most, least)]
    some, scores = map(np.concatenate, zip(*left_out.blocks(sample.folds.with_their_groups(kept)), strict=True))
    return some[np.isin(some, kept)], scores[np.isin(some, kept)]


def _towards_fair_shares(sample: Sample) -> Adjustment | None:
    """log(share in the fair rows / share in all fitted rows), which is Bayes's rule for a change of shares.

    The first is drawn towards the second by a Dirichlet-multinomial's moments. None where chance explains the gap.
    """
    weights = row_weights(sample.codes, sample.folds.groups, None)
    usual, own = np.bincount(sample.codes, weights) / weights.sum(), np.where(sample.fair, weights, 0.0)
    counts = np.bincount(sample.codes, own)
    rows = counts.sum()
    excess = ((counts - rows * usual) ** 2 / (rows * usual)).sum() / (sample.classes - 1)
    if excess <= 1.01:
        return None
    counts += usual * max((rows - excess) / (excess - 1), 2.0)
    cells = sample.folds.groups * sample.classes + sample.codes
    alike = np.unique(cells, return_inverse=True)[1]
    vouching = -np.log1p(-np.bincount(alike, own)[alike] / counts[sample.codes])
    return Adjustment(Calibration(), np.log(counts / counts.sum() / usual), vouching, "random")


def _guessed_temperature(left_out: LeftOut) -> float:
    """One at which a fitted row's own class is about seven times as likely as all the others together."""
    sample = left_out.sample
    scores = left_out.fit.function(sample.read_for(left_out.fit.function, slice(200)))
    return float((scores.max(axis=1) - np.median(scores, axis=1)).mean() / (np.log(sample.classes) + 2)) or 1.0
