"""A kernel and a discriminant, each the best of its family on left-out rows, added up.

Adding the two beats picking one, since log loss and accuracy often disagree on which is better.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.learning.discriminant import Scatter
from shotcast.learning.kernel import EXACT_ROWS, Kernel, fit_kernel, similarities, try_kernels
from shotcast.learning.rule import Fit, Function, Linear, widened
from shotcast.learning.sample import Sample
from shotcast.learning.sphere import on_sphere, sphere_origin
from shotcast.learning.tuning import Judge, steps_from, tunable

_SHARPNESS = (0.7, 2.0, 6.0)
_PENALTIES = (0.003, 0.015, 0.07, 0.3, 1.5)
_SHRINKAGES = (0.03, 0.3, 1.0, 3.0, 10.0, 100.0)
_TUNING_ROWS = 1000
_MOST_KERNEL_CLASSES = 1000


@dataclass(frozen=True)
class _Settings:
    """The defaults serve where there are too few rows to tune on."""

    sharpness: float = 2.0
    penalty: float = 0.07
    shrinkage: float = 10.0
    factors: tuple[float, float, float] = (1.0, 1.5, 0.0)
    """Of the kernel's scores, the discriminant's, and the logarithms of the classes' shares."""


@dataclass(frozen=True, eq=False)
class Blend:
    """With u = the row on the sphere:  u weights' + bias + exp(sharpness * (u landmarks' - 1)) coefficients."""

    origin: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    landmarks: np.ndarray
    coefficients: np.ndarray
    sharpness: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        rows = on_sphere(rows, self.origin)
        nearness = similarities(rows, self.landmarks, self.sharpness.item())
        return rows @ self.weights.T + self.bias + nearness @ self.coefficients

    def scaled(self, factor: float) -> "Blend":
        weights, bias, coefficients = (factor * part for part in (self.weights, self.bias, self.coefficients))
        return replace(self, weights=weights, bias=bias, coefficients=coefficients)


def fit_blend(given: Sample) -> Fit:
    origin = sphere_origin(given)
    sample = given.mapped(lambda rows: on_sphere(rows, origin))
    tuned_on = tunable(sample)
    settings, parts = _tune(tuned_on)
    kernel, linear = parts if tuned_on is sample else _parts(sample, settings)
    prior = _Prior(sample)

    def left_out(places: np.ndarray) -> np.ndarray:
        scores = settings.factors[2] * prior.without(places)
        for factor, fit in zip(settings.factors, (kernel, linear), strict=False):
            scores = scores + (factor * fit.left_out(places) if fit and fit.left_out else 0)
        return scores

    def without(masks: Sequence[np.ndarray]) -> Iterator[Function]:
        for mask in masks:
            part, present = sample.take(np.flatnonzero(~mask))
            blend = _blend(origin, settings, _Prior(part), *_parts(part, settings))
            yield widened(blend, present, sample.classes)

    return Fit(_blend(origin, settings, prior, kernel, linear), left_out, without, _caveats(sample, kernel))


def _parts(sample: Sample, settings: _Settings) -> tuple[Fit | None, Fit | None]:
    return (
        fit_kernel(sample, settings.sharpness, settings.penalty) if settings.factors[0] else None,
        Scatter(sample).fit(settings.shrinkage) if settings.factors[1] else None,
    )


def _blend(origin: np.ndarray, settings: _Settings, prior: "_Prior", kernel: Fit | None, linear: Fit | None) -> Blend:
    classes, (first, second, third) = len(prior.logs), settings.factors
    bent = kernel.function if kernel else Kernel(np.zeros((0, len(origin))), np.zeros((0, classes)), 1.0)
    straight = linear.function if linear else Linear(np.zeros((classes, len(origin))), np.zeros(classes))
    assert isinstance(bent, Kernel) and isinstance(straight, Linear)
    bias = second * straight.bias + third * prior.logs
    sharpness = np.array([bent.sharpness])
    return Blend(origin, second * straight.weights, bias, bent.landmarks, first * bent.coefficients, sharpness)


class _Prior:
    """The classes' shares in the rows, drawn towards equal as far as chance could explain their differences.

    Where shares were given, the Learner allows for those instead.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, totals = sample, sample.totals
        # The moments of a Dirichlet-multinomial give the rows that each class is worth before any is seen.
        excess = totals.var(ddof=1) / totals.mean() - 1 if sample.classes > 1 and sample.shares is None else 0
        self.counts = totals + max(totals.mean() / excess, 0.5) if excess > 1e-6 else np.full(sample.classes, np.inf)
        self.logs = np.log(self.counts / self.counts.mean()) if excess > 1e-6 else np.zeros(sample.classes)

    def without(self, places: np.ndarray) -> np.ndarray:
        """A row must not vouch for its own class."""
        sample = self.sample
        held = (sample.codes[places][..., None] == np.arange(sample.classes)) * sample.weights[places][..., None]
        return self.logs + np.log1p(-held.sum(axis=1, keepdims=True) / self.counts)


def _tune(sample: Sample) -> tuple[_Settings, tuple[Fit | None, Fit | None]]:
    settings, judge = _Settings(), Judge(sample)
    bends = len(sample) <= EXACT_ROWS or sample.classes <= _MOST_KERNEL_CLASSES
    if not judge.able:
        settings = settings if bends else replace(settings, factors=(0.0, 1.0, 0.0))
        return settings, _parts(sample, settings)

    if bends and (small := Judge(_few_rows(sample))).able:
        fits = (fit for sharpness in _SHARPNESS for fit in try_kernels(small.sample, sharpness, _PENALTIES))
        steps = np.add.outer(steps_from(settings.sharpness, _SHARPNESS), steps_from(settings.penalty, _PENALTIES))
        row, column = divmod(small.best(map(small.scores, fits), steps), len(_PENALTIES))
        settings = replace(settings, sharpness=_SHARPNESS[row], penalty=_PENALTIES[column])
    kernel = fit_kernel(sample, settings.sharpness, settings.penalty) if bends else None
    scatter = Scatter(sample)
    candidates = (judge.scores(scatter.fit(shrinkage)) for shrinkage in _SHRINKAGES)
    shrinkage = _SHRINKAGES[judge.best(candidates, steps_from(settings.shrinkage, _SHRINKAGES))]
    linear = scatter.fit(shrinkage)

    # Each at its own temperature, and then one for the sum: a free mixture follows log loss too closely.
    prior = [(_Prior(sample).logs, 0.5)]
    scores = [judge.scores(fit) for fit in (kernel, linear) if fit]
    alone = np.array([judge.factors(each, prior)[0] for each in scores])
    both, third = judge.factors(sum(map(np.multiply, alone[1:], scores[1:]), alone[0] * scores[0]), prior)
    first, second = [0.0] * (not bends) + (both * alone).tolist()
    third = max(float(third), 0.0)
    return replace(settings, shrinkage=shrinkage, factors=(first, second, third)), (kernel, linear)


def _few_rows(sample: Sample) -> Sample:
    """Rows enough to tune a kernel on. Fewer classes of several rows each say more than many classes of one."""
    if len(sample) <= _TUNING_ROWS:
        return sample
    sample = sample.thinned(10)
    sample, _ = sample.take(sample.about(_TUNING_ROWS - sample.classes, least=8))
    order = np.random.default_rng(0).permutation(sample.classes)
    enough = max(2, np.searchsorted(np.cumsum(np.bincount(sample.codes)[order]), 1.2 * _TUNING_ROWS))
    return sample.take(np.flatnonzero(np.isin(sample.codes, order[:enough])))[0]


def _caveats(sample: Sample, kernel: Fit | None) -> tuple[Caveat, ...]:
    if len(sample) <= EXACT_ROWS:
        return ()
    used = "no kernel"
    if kernel and isinstance(kernel.function, Kernel):
        used = f"a kernel on {len(kernel.function.landmarks):,} of them as landmarks"
    return (Caveat("landmarks", f"The auto head is fitted on all {len(sample):,} rows, with {used}.", "input"),)
