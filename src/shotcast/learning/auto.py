"""The head that tunes itself on left-out rows.

It is a blend of a kernel and a discriminant, on the last layer or on a mix with inner ones. With unlabelled rows, a
second blend sees each row smoothed over its neighbours among them, and left-out rows decide its share of the scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.learning.blend import Blend, Blender, Settings
from shotcast.learning.kernel import EXACT_ROWS
from shotcast.learning.layers import Mix, mixes
from shotcast.learning.rule import ExactFit, Fit, Refit, Rule
from shotcast.learning.sample import Sample
from shotcast.learning.smoothing import FEWEST_ROWS, Smoothing, fit_smoothing
from shotcast.learning.tuning import TuningRows, steps_from, tunable

_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7)
_LAYER_STEPS = np.array([0.0, 0.0, 0.0, 1.0])
_MOST_LABELLED = 20_000
"""With more labelled rows than this, unlabelled ones have nothing to add."""
_FEW_GROUPS, _TUNING_FOLDS = 150, 5
"""With fewer groups, tuning flatters the scores that it was done on. Each fold is then scored at the others' tuning."""


@dataclass(frozen=True, eq=False)
class Auto:
    plain: Blend
    smoothing: Smoothing | None = None
    smoothed: Blend | None = None
    mix: Mix | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scores = self.plain(self.mix(rows) if self.mix else rows)
        if not (self.smoothing and self.smoothed):
            return scores
        return scores + self.smoothed(self.smoothing(rows[:, : len(self.smoothing.origin) - 1]))


Mixture = list[tuple[float, int, Settings]]
"""The share, the view and the settings of the plain blend, and of the smoothed one if it has any share."""


def _fit(sample: Sample, _alpha: None) -> ExactFit[Auto]:
    layers, smoothing, pool = mixes(sample), None, sample.pool
    views = [Blender.of(rows) for _, rows in layers]
    if pool and len(pool.rows) >= FEWEST_ROWS and len(sample) <= _MOST_LABELLED and tunable(sample) is sample:
        smoothing = fit_smoothing(pool.rows)
        views.append(Blender.of(smoothing.of_fitted(sample, pool)))
    mixture = _tuned(views, len(layers))
    fits = [(share, views[view].fit(settings)) for share, view, settings in mixture]
    plain, *smoothed = (fit.function.scaled(share) for share, fit in fits)
    mix = layers[mixture[0][1]][0]

    def without(masks: Sequence[np.ndarray]) -> Iterator[Refit]:
        for refits in zip(*(fit.without(masks) for _, fit in fits if fit.without), strict=True):
            yield _added([(share, refit) for (share, _), refit in zip(fits, refits, strict=True)])

    left_out = _added([(share, fit.left_out) for share, fit in fits])
    if len(sample.folds.sizes) < _FEW_GROUPS and len(sample) <= EXACT_ROWS and TuningRows(sample).enough:
        left_out = _tuned_without_each_fold(views, len(layers))
    function = Auto(plain, smoothing, smoothed[0], mix) if smoothed else Auto(plain, mix=mix)
    return ExactFit(function, left_out, without=without, caveats=_caveats(sample, function, smoothing))


def _fixed(sample: Sample, _alpha: None) -> Iterator[Fit[Auto]]:
    for mix, rows in mixes(sample):
        yield Fit(Auto(Blender.of(rows).fit(Settings()).function, mix=mix))


def _best_layers(views: Sequence[Blender]) -> int:
    few = [view.few() for view in views]
    rows = TuningRows(few[0].sample)
    if not rows.enough:
        return 0
    return rows.best((rows.scores(view.fit(Settings())) for view in few), _LAYER_STEPS[: len(views)])


def _tuned(views: Sequence[Blender], layers: int) -> Mixture:
    """The first views are the mixes of `layers`, and a further one is smoothed."""
    best = _best_layers(views[:layers]) if layers > 1 else 0
    used = [views[best], *views[layers:]]
    settings = [view.tuned() for view in used]
    if len(used) == 1:
        return [(1.0, best, settings[0])]
    # Smoothing helps most where labels are fewest, which is also where they cannot tell.
    rows, share = TuningRows(views[0].sample), 0.5
    if rows.enough:
        first, second = (rows.scores(view.fit(each)) for view, each in zip(used, settings, strict=True))
        candidates = ((1 - share) * first + share * second if share else first for share in _SHARES)
        share = _SHARES[rows.best(candidates, steps_from(0.3, _SHARES))]
    return [(1 - share, best, settings[0]), (share, layers, settings[1])] if share else [(1.0, best, settings[0])]


def _left_out(views: Sequence[Blender], mixture: Mixture) -> Callable[[np.ndarray], np.ndarray]:
    return _added([(share, views[view].fit(settings).left_out) for share, view, settings in mixture])


def _added(parts: Sequence[tuple[float, Refit]]) -> Refit:
    return lambda positions: np.add.reduce([share * scores(positions) for share, scores in parts])


def _tuned_without_each_fold(views: Sequence[Blender], layers: int) -> Callable[[np.ndarray], np.ndarray]:
    """Each row is still left out alone, with its group, so that its head has as many rows as can be."""
    sample = views[0].sample
    folds = sample.folds.into(_TUNING_FOLDS)

    @cache
    def scores() -> np.ndarray:
        found = np.empty((len(sample), sample.classes))
        for fold in np.unique(folds):
            left_out = _left_out(views, _tuned([view.without(folds == fold)[0] for view in views], layers))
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


RULE = Rule(name="auto", title="auto", fit=_fit, fixed=_fixed, function=Auto, ignores_offset=True, tunes_itself=True)
