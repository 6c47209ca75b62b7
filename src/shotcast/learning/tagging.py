"""The head for several labels a row: kernel ridge regression on the table of 0 and 1, with one threshold for all tags.

One factorisation serves every tag, and left-out scores stay exact. A threshold for each tag needs more rows than most
tags have.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import scipy

from shotcast.learning.calibration import MOST_CELLS, TagCalibration
from shotcast.learning.kernel import Kernel, fit_kernel, try_kernels
from shotcast.learning.layers import Mix, best_mix, even_mixes, mixed
from shotcast.learning.left_out import LeftOut
from shotcast.learning.rule import ExactFit, Refit, Rule, as_refit
from shotcast.learning.sample import Sample
from shotcast.learning.sphere import on_sphere, sphere_origin
from shotcast.learning.traffic import Adjustment
from shotcast.learning.tuning import steps_from, tunable

_SHARPNESS, _PENALTIES = (0.25, 0.5, 1.0, 2.0), (0.003, 0.01, 0.03, 0.1, 0.3)
_USUAL_SHARPNESS, _USUAL_PENALTY, _USUAL_THRESHOLD = 0.5, 0.03, 0.3
_THRESHOLDS = np.linspace(0.05, 0.6, 56)
_TUNING_ROWS = 1000
_UNASKED = 0.3
"""The rows on which a tag is unknown weigh this much together, as absent, lest its first row give it to all."""


@dataclass(frozen=True, eq=False)
class Tagger:
    origin: np.ndarray
    kernel: Kernel
    mix: Mix | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.kernel(on_sphere(self.mix(rows) if self.mix else rows, self.origin))


@dataclass(frozen=True, eq=False)
class _View:
    mix: Mix | None
    given: Sample

    @cached_property
    def rows(self) -> Sample:
        return mixed(self.given, self.mix)

    @cached_property
    def origin(self) -> np.ndarray:
        return sphere_origin(self.rows.typical)

    @cached_property
    def sample(self) -> Sample:
        return self.rows.mapped(lambda rows: on_sphere(rows, self.origin))

    def fit(self, sharpness: float, penalty: float) -> ExactFit[Tagger]:
        sample, fit = self.sample, _fit_where_known(self.sample, sharpness, penalty)

        def without(masks: Sequence[np.ndarray]) -> Iterator[Refit]:
            for mask in masks:
                part, _ = sample.take(np.flatnonzero(~mask))
                yield as_refit(_fit_where_known(part, sharpness, penalty).function, sample)

        kernel = replace(fit.function, landmarks=fit.function.landmarks.astype(np.float32))
        return ExactFit(Tagger(self.origin, kernel, self.mix), fit.left_out, without=without)


def _fit_where_known(sample: Sample, sharpness: float, penalty: float) -> ExactFit[Kernel]:
    """Tags that are known on the same rows share a fit. All fits have the same landmarks."""
    asked, alike = sample.task.asked(sample.labels), defaultdict(list)
    for tag, rows in enumerate(asked.T):
        alike[rows.tobytes()].append(tag)
    if len(alike) == 1 and asked.all():
        return fit_kernel(sample, sharpness, penalty)
    # The scores are kept, and not the fits, each of which holds the square of the rows.
    coefficients, scores = dict[int, np.ndarray](), np.zeros(asked.shape)
    for tags in alike.values():
        weights = sample.weights * np.where(asked[:, tags[0]], 1, _UNASKED / max(np.sum(~asked[:, tags[0]]), 30))
        fit = fit_kernel(replace(sample, weights=weights), sharpness, penalty)
        coefficients |= {tag: fit.function.coefficients[:, tag].copy() for tag in tags}
        for batch in sample.whole_groups(_scorable(sample)):
            scores[batch[..., None], tags] = fit.left_out(batch)[..., tags]
    columns = np.column_stack([coefficients[tag] for tag in range(sample.classes)])
    return ExactFit(replace(fit.function, coefficients=columns), scores.__getitem__)


def _scorable(sample: Sample) -> np.ndarray:
    return np.arange(len(sample) if tunable(sample) is sample else 0)


def _squared_error(sample: Sample, positions: np.ndarray, scores: np.ndarray) -> float:
    """A score beyond 0 or 1 is no error."""
    misses = (scores.clip(0, 1) - sample.targets(positions)) * sample.task.asked(sample.labels[positions])
    return float(sample.weights[positions] @ np.vecdot(misses, misses))


def _losses(rows: Sample, sharpness: float, penalties: Sequence[float]) -> np.ndarray:
    """Of rows on the sphere."""
    batches = list(rows.whole_groups(np.flatnonzero(rows.telling)))
    fits = try_kernels(rows, sharpness, penalties)
    return np.array(
        [sum(_squared_error(rows, some.ravel(), fit.scores(rows, some)) for some in batches) for fit in fits]
    )


def _fit(sample: Sample, _alpha: None) -> ExactFit[Tagger]:
    few = tunable(sample).bounded(_TUNING_ROWS)[0]
    mix = best_mix(few, lambda rows: _losses(_View(None, rows).sample, _USUAL_SHARPNESS, [_USUAL_PENALTY])[0])
    steps = np.add.outer(steps_from(_USUAL_SHARPNESS, _SHARPNESS), steps_from(_USUAL_PENALTY, _PENALTIES))
    rows = _View(mix, few).sample
    table = np.array([_losses(rows, sharpness, _PENALTIES) for sharpness in _SHARPNESS]) + 0.5 * steps
    row, column = divmod(int(table.argmin()), len(_PENALTIES))
    return _View(mix, sample).fit(_SHARPNESS[row], _PENALTIES[column])


def _fixed(sample: Sample, _alpha: None) -> Iterator[ExactFit[Tagger]]:
    for view in (_View(mix, sample) for mix in even_mixes(sample)):
        yield from (view.fit(_USUAL_SHARPNESS, penalty) for penalty in (_USUAL_PENALTY, 0.2))


def thresholded(left_out: LeftOut) -> Adjustment:
    """The threshold with the best left-out micro-F1, as an offset. Chosen rows take part for want of random ones."""
    sample, positions = left_out.sample, left_out.positions
    fair = sample.fair[positions].sum() >= min(30, len(positions) / 2)
    positions = positions[sample.fair[positions]] if fair else positions
    threshold, calibration = _USUAL_THRESHOLD, TagCalibration(0.1)
    set_on: Literal["random", "chosen"] | None = None
    if len(positions):
        kept = positions[sample.folds.take(positions).sample(max(4 * MOST_CELLS // sample.classes, 500), least=0)]
        some, scores = map(np.concatenate, zip(*left_out.blocks(sample.folds.with_their_groups(kept)), strict=True))
        cells = sample.task.asked(sample.labels[some]) & np.isin(some, kept)[:, None]
        scores, truth = scores[cells], sample.targets(some)[cells] > 0
        weights = np.broadcast_to(sample.weights[some, None], cells.shape)[cells]
        if 0 < truth.sum() < len(truth):
            threshold = _best_threshold(scores, truth, weights)
            calibration, set_on = TagCalibration.of(scores - threshold, truth, weights), "random" if fair else "chosen"
    return Adjustment(calibration, np.full(sample.classes, -threshold), None, set_on)


def _best_threshold(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The curve is smoothed first, since its very peak is luck."""
    given = [scores > threshold for threshold in _THRESHOLDS]
    figures = [2 * weights[each & truth].sum() / (weights[each].sum() + weights[truth].sum()) for each in given]
    pull = (_THRESHOLDS - _USUAL_THRESHOLD) ** 2 * 10 / (truth.sum() + 10)
    return float(_THRESHOLDS[np.argmax(scipy.ndimage.gaussian_filter1d(figures, 4, mode="nearest") - pull)])


RULE = Rule(name="auto", title="auto", fit=_fit, fixed=_fixed, function=Tagger, ignores_offset=True, tunes_itself=True)
