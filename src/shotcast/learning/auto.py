"""The head that tunes itself on left-out rows.

It is a blend of a kernel and a discriminant. With unlabelled rows, a second blend sees each row smoothed over its
neighbours among them, and left-out rows decide its share of the scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.learning.blend import Blend, Blender, Settings
from shotcast.learning.kernel import EXACT_ROWS
from shotcast.learning.rule import ExactFit, Refit, Rule
from shotcast.learning.sample import Sample
from shotcast.learning.smoothing import FEWEST_ROWS, Smoothing, fit_smoothing
from shotcast.learning.tuning import TuningRows, steps_from, tunable

_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7)
_MOST_LABELLED = 20_000
"""With more labelled rows than this, unlabelled ones have nothing to add."""
_FEW_GROUPS, _TUNING_FOLDS = 150, 5
"""With fewer groups, tuning flatters the scores that it was done on. Each fold is then scored at the others' tuning."""


@dataclass(frozen=True, eq=False)
class Auto:
    plain: Blend
    smoothing: Smoothing | None = None
    smoothed: Blend | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scores = self.plain(rows)
        return scores + self.smoothed(self.smoothing(rows)) if self.smoothing and self.smoothed else scores


Mixture = list[tuple[float, Settings]]
"""The share and the settings of the plain blend, and of the smoothed one if it has any share."""


def _fit(sample: Sample, _alpha: None) -> ExactFit[Auto]:
    views, smoothing, pool = [Blender.of(sample)], None, sample.pool
    if pool and len(pool.rows) >= FEWEST_ROWS and len(sample) <= _MOST_LABELLED and tunable(sample) is sample:
        smoothing = fit_smoothing(pool.rows)
        views.append(Blender.of(smoothing.of_fitted(sample, pool)))
    mixture = _tuned(views)
    fits = [(share, view.fit(settings)) for view, (share, settings) in zip(views, mixture, strict=False)]
    plain, *smoothed = (fit.function.scaled(share) for share, fit in fits)

    def without(masks: Sequence[np.ndarray]) -> Iterator[Refit]:
        for refits in zip(*(fit.without(masks) for _, fit in fits if fit.without), strict=True):
            yield _added([(share, refit) for (share, _), refit in zip(fits, refits, strict=True)])

    left_out = _added([(share, fit.left_out) for share, fit in fits])
    if len(sample.folds.sizes) < _FEW_GROUPS and len(sample) <= EXACT_ROWS and TuningRows(sample).enough:
        left_out = _tuned_without_each_fold(views)
    function = Auto(plain, smoothing, *smoothed) if smoothed else Auto(plain)
    return ExactFit(function, left_out, without=without, caveats=_caveats(sample, function, smoothing))


def _tuned(views: Sequence[Blender]) -> Mixture:
    settings = [view.tuned() for view in views]
    if len(views) == 1:
        return [(1.0, settings[0])]
    # Smoothing helps most where labels are fewest, which is also where they cannot tell.
    rows, share = TuningRows(views[0].sample), 0.5
    if rows.enough:
        first, second = (rows.scores(view.fit(each)) for view, each in zip(views, settings, strict=True))
        candidates = ((1 - share) * first + share * second if share else first for share in _SHARES)
        share = _SHARES[rows.best(candidates, steps_from(0.3, _SHARES))]
    return [(1 - share, settings[0]), (share, settings[1])] if share else [(1.0, settings[0])]


def _left_out(views: Sequence[Blender], mixture: Mixture) -> Callable[[np.ndarray], np.ndarray]:
    return _added([(share, view.fit(each).left_out) for view, (share, each) in zip(views, mixture, strict=False)])


def _added(parts: Sequence[tuple[float, Refit]]) -> Refit:
    return lambda positions: np.add.reduce([share * scores(positions) for share, scores in parts])


def _tuned_without_each_fold(views: Sequence[Blender]) -> Callable[[np.ndarray], np.ndarray]:
    """Each row is still left out alone, with its group, so that its head has as many rows as can be."""
    sample = views[0].sample
    folds = sample.folds.into(_TUNING_FOLDS)

    @cache
    def scores() -> np.ndarray:
        found = np.empty((len(sample), sample.classes))
        for fold in np.unique(folds):
            left_out = _left_out(views, _tuned([view.without(folds == fold)[0] for view in views]))
            for batch in sample.whole_groups(np.flatnonzero(folds == fold)):
                found[batch] = left_out(batch)
        return found

    return lambda positions: scores()[positions]


def _caveats(sample: Sample, function: Auto, tried: Smoothing | None) -> tuple[Caveat, ...]:
    caveats = []
    if len(sample) > EXACT_ROWS:
        landmarks = len(function.plain.landmarks)
        used = f"a kernel on {landmarks:,} of them as landmarks" if landmarks else "no kernel"
        caveats.append(Caveat(Kind.LANDMARKS, f"The auto head is fitted on {len(sample):,} rows, with {used}."))
    if sample.pool and not function.smoothed:
        needs = f"that takes {FEWEST_ROWS} of them, at most {_MOST_LABELLED:,} labelled rows, and no huge groups"
        cause = "they did not help on left-out rows" if tried else needs
        caveats.append(Caveat(Kind.UNLABELLED_UNUSED, f"The unlabelled rows were not used: {cause}."))
    return tuple(caveats)


RULE = Rule(name="auto", title="auto", fit=_fit, function=Auto, ignores_offset=True, tunes_itself=True)
