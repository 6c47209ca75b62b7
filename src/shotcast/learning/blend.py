"""A kernel and a discriminant, each the best of its family on left-out rows, added up.

Adding the two beats picking one, since log loss and accuracy often disagree on which is better.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shotcast.learning.discriminant import Scatter
from shotcast.learning.kernel import Kernel, fit_kernel, suits_a_kernel, try_kernels
from shotcast.learning.rule import ExactFit, Refit, as_refit
from shotcast.learning.sample import Sample
from shotcast.learning.sphere import on_sphere, sphere_origin
from shotcast.learning.tuning import TuningRows, steps_from, tunable

_SHARPNESS = (0.7, 2.0, 6.0)
_PENALTIES = (0.003, 0.015, 0.07, 0.3, 1.5)
_SHRINKAGES = (0.03, 0.3, 1.0, 3.0, 10.0, 100.0)
_TUNING_ROWS = 1000
_FEW_LANDMARKS = 500
"""More are kept in float32, which halves the file and the time to predict."""


@dataclass(frozen=True)
class Settings:
    """The defaults serve where there are too few rows to tune on."""

    sharpness: float = 2.0
    penalty: float = 0.07
    shrinkage: float = 10.0
    kernel: float = 1.0
    """The factor of the kernel's scores; then of the discriminant's, and of the logarithms of the classes' shares."""
    discriminant: float = 1.5
    prior: float = 0.0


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
        return self.of_directions(on_sphere(rows, self.origin))

    def of_directions(self, rows: np.ndarray) -> np.ndarray:
        scores = rows @ self.weights.T + self.bias
        return scores + self._kernel(rows) if len(self.landmarks) else scores

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self.landmarks, self.coefficients, self.sharpness.item())

    def scaled(self, factor: float) -> Blend:
        weights, bias, coefficients = (factor * part for part in (self.weights, self.bias, self.coefficients))
        return replace(self, weights=weights, bias=bias, coefficients=coefficients)


@dataclass(frozen=True, eq=False)
class Blender:
    """Rows on the sphere, with what fits at several settings share."""

    origin: np.ndarray
    sample: Sample

    @classmethod
    def of(cls, given: Sample) -> Blender:
        origin = sphere_origin(given)
        return cls(origin, given.mapped(lambda rows: on_sphere(rows, origin)))

    def without(self, mask: np.ndarray) -> tuple[Blender, np.ndarray]:
        """The other rows, and which classes they have."""
        part, present = self.sample.take(np.flatnonzero(~mask))
        return Blender(self.origin, part), present

    @cached_property
    def _scatter(self) -> Scatter:
        return Scatter(self.sample)

    @cached_property
    def _kernels(self) -> dict[tuple[float, float], ExactFit[Kernel]]:
        return {}

    def _kernel(self, settings: Settings) -> ExactFit[Kernel]:
        key = settings.sharpness, settings.penalty
        if key not in self._kernels:
            self._kernels[key] = fit_kernel(self.sample, *key)
        return self._kernels[key]

    def fit(self, settings: Settings) -> ExactFit[Blend]:
        sample, prior = self.sample, _Prior(self.sample)
        linear = self._scatter.fit(settings.shrinkage)
        kernel = self._kernel(settings) if settings.kernel else None
        bent = (
            kernel.function if kernel else Kernel(np.zeros((0, len(self.origin))), np.zeros((0, sample.classes)), 1.0)
        )
        precision = np.float32 if len(bent.landmarks) > _FEW_LANDMARKS else np.float64
        blend = Blend(
            origin=self.origin,
            weights=settings.discriminant * linear.function.weights,
            bias=settings.discriminant * linear.function.bias + settings.prior * prior.logs,
            landmarks=bent.landmarks.astype(precision),
            coefficients=(settings.kernel * bent.coefficients).astype(precision),
            sharpness=np.array([bent.sharpness]),
        )

        def left_out(positions: np.ndarray) -> np.ndarray:
            scores = settings.discriminant * linear.left_out(positions)
            if kernel:
                scores += settings.kernel * kernel.left_out(positions)
            return scores + settings.prior * prior.without(positions) if prior.logs.any() else scores

        def without(masks: Sequence[np.ndarray]) -> Iterator[Refit]:
            for part, present in map(self.without, masks):
                yield as_refit(part.fit(settings).function.of_directions, sample, present)

        return ExactFit(blend, left_out, without=without)

    def tuned(self) -> Settings:
        if (thinned := tunable(self.sample)) is not self.sample:
            return Blender(self.origin, thinned).tuned()
        rows, bends = TuningRows(self.sample), suits_a_kernel(self.sample)
        settings = Settings() if bends else Settings(kernel=0.0, discriminant=1.0)
        if not rows.enough:
            return settings
        if bends and (few := TuningRows(few_rows(self.sample))).enough:
            fits = (fit for sharpness in _SHARPNESS for fit in try_kernels(few.sample, sharpness, _PENALTIES))
            steps = np.add.outer(steps_from(settings.sharpness, _SHARPNESS), steps_from(settings.penalty, _PENALTIES))
            row, column = divmod(few.best(map(few.scores, fits), steps), len(_PENALTIES))
            settings = replace(settings, sharpness=_SHARPNESS[row], penalty=_PENALTIES[column])
        candidates = [rows.scores(self._scatter.fit(shrinkage)) for shrinkage in _SHRINKAGES]
        best = rows.best(candidates, steps_from(settings.shrinkage, _SHRINKAGES))

        # Each at its own temperature, and then one for the sum: a free mixture follows log loss too closely.
        prior = [(_Prior(self.sample).logs, 0.5)]
        linear = float(rows.factors(candidates[best], prior)[0])
        kernel, total = 0.0, linear * candidates[best]
        if bends:
            scores = rows.scores(self._kernel(settings))
            kernel = float(rows.factors(scores, prior)[0])
            total += kernel * scores
        both, of_prior = rows.factors(total, prior).tolist()
        factors = {"kernel": both * kernel, "discriminant": both * linear, "prior": max(of_prior, 0.0)}
        return replace(settings, shrinkage=_SHRINKAGES[best], **factors)


class _Prior:
    """The classes' shares in the rows, drawn towards equal as far as chance could explain their differences.

    Where traffic has other shares, given or seen in the fair rows, the Learner allows for those.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, totals = sample, sample.totals
        # The moments of a Dirichlet-multinomial give the rows that each class is worth before any is seen.
        excess = totals.var(ddof=1) / totals.mean() - 1 if sample.classes > 1 and sample.shares is None else 0
        self.counts = totals + max(totals.mean() / excess, 0.5) if excess > 1e-6 else np.full(sample.classes, np.inf)
        self.logs = np.log(self.counts / self.counts.mean()) if excess > 1e-6 else np.zeros(sample.classes)

    def without(self, positions: np.ndarray) -> np.ndarray:
        """A row must not vouch for its own class."""
        held = self.sample.targets(positions) * self.sample.weights[positions][..., None]
        return self.logs + np.log1p(-held.sum(axis=1, keepdims=True) / self.counts)


def few_rows(sample: Sample) -> Sample:
    """Rows enough to tune a kernel on. Fewer classes of several rows each say more than many classes of one."""
    if len(sample) <= _TUNING_ROWS:
        return sample
    sample = sample.thinned(10)
    sample, _ = sample.take(sample.folds.sample(max(_TUNING_ROWS - sample.classes, 1), least=8))
    order = np.random.default_rng(0).permutation(sample.classes)
    enough = max(2, np.searchsorted(np.cumsum(np.bincount(sample.codes)[order]), 1.2 * _TUNING_ROWS))
    return sample.take(np.flatnonzero(np.isin(sample.codes, order[:enough])))[0]
