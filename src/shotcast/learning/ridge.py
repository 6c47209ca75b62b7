"""Least squares on one-hot labels with no intercept, and the penalty alpha * sqrt(labelled rows) (section 6.1).

W = (X'X + penalty I)^-1 X'Y = X'(XX' + penalty I)^-1 Y, by whichever system is smaller.
"""

import math

import numpy as np

from shotcast.core.backend import Array, beside, namespace
from shotcast.learning.centres import batch_sums, gathering_cost, one_hot
from shotcast.learning.least_squares import by_columns, by_rows, inverse_root
from shotcast.learning.rule import ExactFit, Linear, Rule
from shotcast.learning.sample import Sample


def _fit(sample: Sample, alpha: float) -> ExactFit[Linear]:
    penalty = alpha * math.sqrt(sample.weights.sum())
    if len(sample) <= sample.dimensions:
        rows = sample.read(slice(None))
        root = inverse_root(rows @ rows.T + np.diag(penalty / sample.weights))
        coefficients, left_out = by_rows(sample, root, lambda new: new @ rows.T)
        weights = coefficients.T @ rows
    else:
        coefficients, left_out = by_columns(sample, lambda rows: rows, penalty * np.eye(sample.dimensions))
        weights = coefficients.T
    return ExactFit(Linear(weights, np.zeros(sample.classes)), left_out)


def _fit_batch(support: Array, ways: int, alpha: float) -> tuple[Array, Array]:
    xp = namespace(support)
    episodes, rows, width = support.shape
    gram = support @ support.mT if rows <= width else support.mT @ support
    # A penalty under the Gram matrix's rounding error would leave it singular.
    floor = 4 * xp.finfo(gram.dtype).eps * xp.max(xp.linalg.diagonal(gram), axis=1)
    penalty = xp.clip(floor, min=alpha * math.sqrt(rows))
    gram += penalty[:, None, None] * beside(np.eye(min(rows, width)), gram, gram.dtype)
    if rows <= width:
        targets = xp.broadcast_to(one_hot(ways, support).mT, (episodes, rows, ways))
        weights = xp.linalg.solve(gram, targets).mT @ support
    else:
        weights = xp.linalg.solve(gram, batch_sums(support, ways).mT).mT
    return weights, xp.zeros_like(weights[..., 0])


def cost(ways: int, rows: int, dimensions: int) -> float:
    rank = min(rows, dimensions)
    return gathering_cost(rows, dimensions) + rows * dimensions * (rank + ways) + rank**2 * (2 * rank + 500)


RULE = Rule(
    name="ridge",
    title="ridge",
    fit=_fit,
    fit_batch=_fit_batch,
    alpha=1.0,
    cost=cost,
    finest_detail=lambda alpha: 10 * alpha,
    dips=True,
)
