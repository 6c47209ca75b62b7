"""The head that tunes itself on left-out rows.

It is a blend of a kernel and a discriminant, on the last layer or on a mix with inner ones. With unlabelled rows, a
second blend sees each row smoothed over its neighbours among them, and left-out rows decide its share of the scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.learning.blend import Blend, Blender, Settings, few_rows
from shotcast.learning.kernel import EXACT_ROWS
from shotcast.learning.layers import Mix, best_mix, even_mixes, mixed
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
    mix: Mix | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scores = self.plain(self.mix(rows) if self.mix else rows)
        if not (self.smoothing and self.smoothed):
            return scores
        return scores + self.smoothed(self.smoothing(rows[:, : len(self.smoothing.origin) - 1]))


@dataclass(frozen=True)
class _Mixture:
    mix: Mix | None
    plain: Settings
    share: float = 0.0
    smoothed: Settings = field(default_factory=Settings)


@dataclass(frozen=True, eq=False)
class _Views:
    sample: Sample
    last: Blender
    smoothed: Blender | None

    def without(self, mask: np.ndarray) -> "_Views":
        smoothed = self.smoothed and self.smoothed.without(mask)[0]
        return _Views(self.sample.take(np.flatnonzero(~mask))[0], self.last.without(mask)[0], smoothed)

    def plain(self, mix: Mix | None) -> Blender:
        if mix not in self._plain:
            self._plain[mix] = Blender.of(mixed(self.sample, mix))
        return self._plain[mix]

    @cached_property
    def _plain(self) -> dict[Mix | None, Blender]:
        return {None: self.last}

    def fits(self, mixture: _Mixture) -> list[tuple[float, ExactFit[Blend]]]:
        """The plain blend, and the smoothed one if it has any share."""
        plain = 1 - mixture.share, self.plain(mixture.mix).fit(mixture.plain)
        if not (self.smoothed and mixture.share):
            return [plain]
        return [plain, (mixture.share, self.smoothed.fit(mixture.smoothed))]


def _fit(sample: Sample, _alpha: None) -> ExactFit[Auto]:
    views, smoothing, pool = _Views(sample, Blender.of(sample), None), None, sample.pool
    if pool and len(pool.rows) >= FEWEST_ROWS and len(sample) <= _MOST_LABELLED and tunable(sample) is sample:
        smoothing = fit_smoothing(pool.rows)
        views = replace(views, smoothed=Blender.of(smoothing.of_fitted(sample, pool)))
    mixture = _tuned(views)
    fits = views.fits(mixture)
    plain, *smoothed = (fit.function.scaled(share) for share, fit in fits)

    def without(masks: Sequence[np.ndarray]) -> Iterator[Refit]:
        for refits in zip(*(fit.without(masks) for _, fit in fits if fit.without), strict=True):
            yield _added([(share, refit) for (share, _), refit in zip(fits, refits, strict=True)])

    left_out = _added([(share, fit.left_out) for share, fit in fits])
    if len(sample.folds.sizes) < _FEW_GROUPS and len(sample) <= EXACT_ROWS and TuningRows(sample).enough:
        left_out = _tuned_without_each_fold(views)
    function = Auto(plain, smoothing, smoothed[0], mixture.mix) if smoothed else Auto(plain, mix=mixture.mix)
    return ExactFit(function, left_out, without=without, caveats=_caveats(sample, function, smoothing))


def _fixed(sample: Sample, _alpha: None) -> Iterator[ExactFit[Auto]]:
    for mix in even_mixes(sample):
        fit = Blender.of(mixed(sample, mix)).fit(Settings())
        yield ExactFit(Auto(fit.function, mix=mix), fit.left_out)


def _best_mix(sample: Sample) -> Mix | None:
    if not sample.widths or not (rows := TuningRows(few_rows(tunable(sample)), least=2)).enough:
        return None
    return best_mix(rows.sample, lambda view: rows.loss(rows.scores(Blender.of(view).fit(Settings()))))


def _tuned(views: _Views) -> _Mixture:
    plain = views.plain(mix := _best_mix(views.sample))
    mixture = _Mixture(mix, plain.tuned())
    if views.smoothed is None:
        return mixture
    # Smoothing helps most where labels are fewest, which is also where they cannot tell.
    rows, mixture = TuningRows(plain.sample), replace(mixture, share=0.5, smoothed=views.smoothed.tuned())
    if not rows.enough:
        return mixture
    first, second = (rows.scores(fit) for _, fit in views.fits(mixture))
    candidates = ((1 - share) * first + share * second if share else first for share in _SHARES)
    return replace(mixture, share=_SHARES[rows.best(candidates, steps_from(0.3, _SHARES))])


def _added(parts: Sequence[tuple[float, Refit]]) -> Refit:
    return lambda positions: np.add.reduce([share * scores(positions) for share, scores in parts])


def _tuned_without_each_fold(views: _Views) -> Callable[[np.ndarray], np.ndarray]:
    """Each row is still left out alone, with its group, so that its head has as many rows as can be."""
    sample = views.sample
    folds = sample.folds.into(_TUNING_FOLDS)

    @cache
    def scores() -> np.ndarray:
        found = np.empty((len(sample), sample.classes))
        for fold in np.unique(folds):
            fits = views.fits(_tuned(views.without(folds == fold)))
            left_out = _added([(share, fit.left_out) for share, fit in fits])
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
