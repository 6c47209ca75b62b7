"""Multinomial logistic regression.

Minimise  sum of cross-entropies + alpha * variance * |W|^2 / 2,  with a free intercept. The variance is
mean |x - mean|^2, so the features' scale does not matter. The solution lies in the span of the rows, so it is sought
along their principal axes. There are at most as many axes as rows, and along them the Hessian is close to diagonal.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from shotcast.core.backend import Array, beside, namespace, row_slices
from shotcast.learning import ridge
from shotcast.learning.centres import add_to_classes, one_hot
from shotcast.learning.rule import Fit, Linear, Refit, Rule, as_refit
from shotcast.learning.sample import Sample
from shotcast.learning.softmax_solver import minimise

_FEW_CELLS = 1 << 21
"""A larger sample is solved in float32, and only until the mean loss is settled to four decimals."""


def _fit(sample: Sample, alpha: float) -> Fit:
    large = len(sample) * min(len(sample), sample.dimensions) > _FEW_CELLS
    inputs, mean, axes = _coordinates(sample, np.float32 if large else np.float64)
    slack = 1e-4 * sample.weights.sum() if large else 0.0

    def solve(weights: np.ndarray, start: np.ndarray, tolerance: float, slack: float) -> np.ndarray:
        def targets(part: slice) -> np.ndarray:
            return (sample.codes[part] == np.arange(sample.classes)[:, None]).astype(start.dtype)

        parts = list(row_slices(len(sample), len(start) * sample.classes, max(1 << 17, 4 * start.size)))
        parts = parts if len(parts) > 1 or not large else list(row_slices(*inputs.shape))
        table, weights = inputs[None].astype(start.dtype, copy=False), weights[:, None].astype(start.dtype)
        return minimise(
            table, targets, alpha, start, weights=weights, parts=parts, enough=lambda loss: tolerance * loss + slack
        )

    def linear(solution: np.ndarray) -> Linear:
        weights = solution[:, :-1] @ axes.T
        return Linear(weights, solution[:, -1] - weights @ mean)

    start, apart = np.zeros((1, sample.classes, inputs.shape[1]), inputs.dtype), sample.folds.for_refitting >= 0
    if large:
        # Solving that stops early remembers where it began. So it begins without the rows that will be scored.
        kept = sample.weights * ~apart if apart.mean() < 0.3 else sample.weights
        start = solve(kept[None], _first_guess(sample, inputs, kept, alpha)[None].astype(np.float32), 4e-6, slack)
    solution = solve(sample.weights[None], start, 4e-6 if large else 1e-9, slack)

    def without(masks: Sequence[np.ndarray]) -> Iterator[Refit]:
        for some in row_slices(len(masks), solution.size, 1 << 17):
            gone = np.array(masks[some])
            unseen = large and apart.mean() < 0.3 and apart[gone.any(axis=0)].all()
            begin = np.repeat((start if unseen else solution).astype(np.float32), len(gone), axis=0)
            solutions = solve(sample.weights * ~gone, begin, 2e-5, slack if unseen else 0.0)
            yield from (as_refit(linear(each), sample) for each in solutions)

    return Fit(linear(solution[0]), without=without)


def _coordinates(sample: Sample, dtype: type) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(rows - mean) @ axes, with a total variance of one and a last column of ones; then the mean and the axes.

    Where rows outnumber dimensions, any axes span them, so those of a sample will do.
    """
    some = sample.read(np.random.default_rng(0).permutation(len(sample))[: max(20 * sample.dimensions, 2000)])
    mean = some.mean(axis=0)
    some -= mean
    if len(sample) > sample.dimensions:
        axes = np.linalg.eigh(some.T @ some)[1]
    else:
        spreads, axes = np.linalg.eigh(some @ some.T)
        real = spreads > len(some) * np.finfo(float).eps * spreads.sum()  # the other axes are rounding noise
        axes = some.T @ (axes[:, real] / np.sqrt(spreads[real]))
    size = np.abs(some).max() or 1.0  # so that float32 can hold them
    inputs: np.ndarray = np.ones((len(sample), axes.shape[1] + 1), dtype)
    onto = axes.astype(inputs.dtype)
    for part, block in sample.blocks():
        inputs[part, :-1] = ((block - mean) / size).astype(dtype) @ onto
    shares, rows = (sample.weights / sample.weights.sum()).astype(dtype), inputs[:, :-1]
    variance = float(shares @ np.vecdot(rows, rows)) - float(np.sum((shares @ rows) ** 2))
    scale = math.sqrt(max(variance, 0)) or 1.0
    rows /= scale
    return inputs, mean, axes / (size * scale)


def _first_guess(sample: Sample, inputs: np.ndarray, kept: np.ndarray, alpha: float) -> np.ndarray:
    """The discriminant under the weights `kept`, at the scale that suits the loss. It saves many steps."""
    centres = np.zeros((sample.classes, inputs.shape[1]))
    add_to_classes(centres, inputs, sample.codes, kept)
    centres, some = (
        centres[:, :-1] / centres[:, -1:].clip(1e-30),
        sample.folds.sample(max(4000, 10 * inputs.shape[1]), least=0),
    )
    some = some[kept[some] > 0]
    strays = inputs[some, :-1] - centres[sample.codes[some]]
    scatter = strays.T @ strays / len(some)
    weights = np.linalg.solve(
        scatter + (0.1 * np.trace(scatter) + 1e-6) / len(scatter) * np.eye(len(scatter)), centres.T
    ).T
    weights -= weights.mean(axis=0)
    guess = np.column_stack([weights, np.log(sample.totals) - np.vecdot(weights, centres + centres.mean(axis=0)) / 2])
    some = some[:: 1 + len(some) * sample.classes // (1 << 18)]
    logits = inputs[some] @ guess.T

    def loss(scale: float) -> float:
        fit = -scipy.special.log_softmax(scale * logits, axis=1)[np.arange(len(some)), sample.codes[some]]
        return (
            sample.weights.sum() * np.average(fit, weights=sample.weights[some])
            + alpha * np.sum((scale * weights) ** 2) / 2
        )

    return min([0.0, *np.geomspace(1e-3, 1, 16)], key=loss) * guess


def _fit_batch(support: Array, ways: int, alpha: float) -> tuple[Array, Array]:
    xp = namespace(support)
    episodes, rows, width = support.shape
    mean = xp.mean(support, axis=1, keepdims=True)
    centred = support - mean
    scale = xp.sqrt(xp.sum(xp.vecdot(centred, centred), axis=1) / rows)[:, None, None]
    scale = xp.where(scale > 0, scale, xp.ones_like(scale))
    centred /= scale
    targets = one_hot(ways, support)

    def solve(coordinates: Array) -> Array:
        inputs = xp.concat([coordinates, xp.ones_like(coordinates[..., :1])], axis=2)
        start = beside(np.zeros((episodes, ways, inputs.shape[2])), inputs, inputs.dtype)
        return minimise(inputs, lambda _: targets, alpha, start)

    if rows <= width:
        spreads, axes = xp.linalg.eigh(centred @ centred.mT)
        real = spreads > rows * xp.finfo(spreads.dtype).eps
        lengths = xp.sqrt(xp.clip(spreads, min=1e-30))
        solution = solve(axes * (lengths * real)[:, None])
        weights = (solution[..., :-1] * (real / lengths)[:, None]) @ axes.mT @ centred
    else:
        _, axes = xp.linalg.eigh(centred.mT @ centred)
        solution = solve(centred @ axes)
        weights = solution[..., :-1] @ axes.mT
    weights /= scale
    return weights, solution[..., -1] - xp.vecdot(weights, mean)


def _cost(ways: int, rows: int, dimensions: int) -> float:
    rank, steps = min(rows, dimensions), 15 + 1.4 * math.sqrt(rows)
    solving = rank**2 * (10 * rank + 4000) + steps * ways * (3 * rows * rank + 300 * rows + 800 * rank)
    return ridge.cost(ways, rows, dimensions) + solving


RULE = Rule(
    name="logistic",
    title="logistic",
    fit=_fit,
    fit_batch=_fit_batch,
    alpha=0.01,
    ignores_offset=True,
    cost=_cost,
    batch_scale=8,  # many small steps, on far smaller arrays than the support
    learns_shapes=True,
)
