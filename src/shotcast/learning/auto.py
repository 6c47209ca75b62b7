"""The head that tunes itself on left-out rows.

It is a blend of a kernel and a discriminant. With unlabelled rows, a second blend sees each row smoothed over its
neighbours among them, and left-out rows decide how much of a say it gets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.learning.blend import Blend, fit_blend
from shotcast.learning.rule import Fit, Function, Rule
from shotcast.learning.sample import Sample
from shotcast.learning.smoothing import FEWEST_ROWS, Smoothing, fit_smoothing
from shotcast.learning.tuning import Judge, steps_from, tunable

_SAYS = (0.0, 0.15, 0.3, 0.5, 0.7)
_MOST_LABELLED = 20_000
"""With more labelled rows than this, unlabelled ones have nothing to add."""


@dataclass(frozen=True, eq=False)
class Auto:
    plain: Blend
    smoothing: Smoothing | None = None
    smoothed: Blend | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scores = self.plain(rows)
        return scores + self.smoothed(self.smoothing(rows)) if self.smoothing and self.smoothed else scores


def _fit(sample: Sample, _alpha: None) -> Fit:
    plain = fit_blend(sample)
    assert isinstance(plain.function, Blend)
    alone = replace(plain, function=Auto(plain.function))
    if sample.unlabelled is None:
        return alone
    if len(sample.unlabelled) < FEWEST_ROWS or len(sample) > _MOST_LABELLED or tunable(sample) is not sample:
        needs = f"at least {FEWEST_ROWS} of them, at most {_MOST_LABELLED:,} labelled rows, and no huge groups"
        return _noting(alone, f"The unlabelled rows were not used: that takes {needs}.")

    smoothing = fit_smoothing(sample.unlabelled)
    smoothed = fit_blend(sample.mapped(smoothing, keep=True))
    assert isinstance(smoothed.function, Blend)
    if not (say := _say(sample, plain, smoothed)):
        return _noting(alone, "The unlabelled rows did not help on left-out rows, so they were not used.")

    def left_out(places: np.ndarray) -> np.ndarray:
        assert plain.left_out and smoothed.left_out
        return (1 - say) * plain.left_out(places) + say * smoothed.left_out(places)

    def without(masks: Sequence[np.ndarray]) -> Iterator[Function]:
        assert plain.without and smoothed.without
        for first, second in zip(plain.without(masks), smoothed.without(masks), strict=True):
            yield lambda rows, a=first, b=second: (1 - say) * a(rows) + say * b(smoothing(rows))  # type: ignore[misc]

    function = Auto(plain.function.scaled(1 - say), smoothing, smoothed.function.scaled(say))
    return Fit(function, left_out, without, plain.caveats)


def _say(sample: Sample, plain: Fit, smoothed: Fit) -> float:
    """The smoothed blend's share. It helps most where labels are fewest, which is also where they cannot tell."""
    judge = Judge(sample)
    if not judge.able:
        return 0.5
    first, second = judge.scores(plain), judge.scores(smoothed)
    candidates = ((1 - say) * first + say * second if say else first for say in _SAYS)
    return _SAYS[judge.best(candidates, steps_from(0.3, _SAYS))]


def _noting(fit: Fit, note: str) -> Fit:
    return replace(fit, caveats=(*fit.caveats, Caveat("unlabelled_unused", note, "input")))


RULE = Rule(name="auto", title="auto", fit=_fit, function=Auto, ignores_offset=True, tunes_itself=True)
