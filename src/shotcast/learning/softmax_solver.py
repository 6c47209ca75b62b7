"""Penalised multinomial regression for a batch of problems, by preconditioned L-BFGS."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from shotcast.core.backend import Array, beside, in_parallel, namespace

_MEMORY = 6
_MOST_STEPS = 2000


def minimise(
    inputs: Array,
    targets: Callable[[slice], Array],
    alpha: float,
    start: Array,
    *,
    weights: Array | None = None,
    parts: Sequence[slice] = (slice(None),),
    enough: Callable[[Array], Array] | None = None,
) -> Array:
    """Coefficients [problems, classes, axes + 1]. Each problem stops when it has converged.

    `inputs` is [problems, rows, axes + 1] with ones last, or one table for all problems, along axes on which the
    Hessian is close to diagonal. `weights` is [problems, 1, rows], on the host. `targets` gives the one-hot labels
    [classes, rows] of each of `parts`, which are slices of the rows that are small enough to work on at once. `enough`
    turns the loss into the gain at which to stop, for a caller who needs less than the numbers' precision allows.
    """
    xp = namespace(inputs)
    (problems, classes, width), rows = start.shape, inputs.shape[1]
    penalty = beside(np.append(np.full(width - 1, alpha), 0.0), inputs, inputs.dtype)
    tolerance = 4e-6 if inputs.dtype == xp.float32 else 1e-9  # on what a further step would gain, as a share
    rounding = 8 * min(rows, 10_000) * xp.finfo(inputs.dtype).eps
    if weights is None:
        spreads = xp.sum(inputs * inputs, axis=1, keepdims=True)
    else:
        spreads = sum(weights[..., part] @ inputs[:, part] ** 2 for part in parts)

    def share_of(point: Array, part: slice) -> tuple[Array, Array, Array]:
        wanted, some = targets(part), inputs[:, part]
        logits = point @ some.mT
        logits -= xp.max(logits, axis=1, keepdims=True)
        shares = xp.exp(xp.maximum(logits, floor))  # denormal numbers are very slow
        totals = xp.sum(shares, axis=1, keepdims=True)
        shares /= totals
        if weights is None:
            loss = xp.sum(xp.log(totals), axis=2, keepdims=True) - _dot(logits, wanted[None])
            return loss, (shares - wanted) @ some, rows - _dot(shares, shares)
        weight = weights[..., part]
        loss = _dot(xp.log(totals) - np.einsum("pcr,cr->pr", logits, wanted)[:, None], weight)
        doubt = _dot(1 - np.einsum("pcr,pcr->pr", shares, shares)[:, None], weight)
        shares -= wanted
        shares *= weight
        return loss, shares @ some, doubt

    def objective(point: Array) -> tuple[Array, Array, Array]:
        """The loss, its gradient, and the sum over rows of 1 - |probabilities|^2, which sets the curvature."""
        if len(parts) == 1:
            loss, gradient, doubt = share_of(point, parts[0])
        else:
            loss = gradient = doubt = 0
            for more in in_parallel(lambda part: share_of(point, part), parts, inputs):
                loss, gradient, doubt = loss + more[0], gradient + more[1], doubt + more[2]
        pull = penalty * point
        return loss + _dot(pull, point) / 2, gradient + pull, doubt

    floor = beside(np.array(-40.0), inputs, inputs.dtype)
    solution, point, positions = xp.zeros_like(start), start, beside(np.arange(problems), inputs)
    loss, gradient, doubt = objective(point)
    history: deque[tuple[Array, ...]] = deque(maxlen=_MEMORY)
    done = loss < 0
    for _ in range(_MOST_STEPS):
        curvature = doubt / (spreads[..., -1:] * (classes - 1))
        direction = _direction(gradient, history, 1 / (xp.clip(curvature, min=1e-6) * spreads + penalty))
        slope = _dot(direction, gradient)
        done = done | (-slope <= (enough(loss) if enough else tolerance * loss))
        if 4 * int(xp.count_nonzero(done)) >= len(positions):
            solution[positions] = point
            going = ~done[:, 0, 0]
            if not xp.any(going):
                return solution
            positions, spreads, point, loss, gradient, direction, slope, done = (
                part[going] for part in (positions, spreads, point, loss, gradient, direction, slope, done)
            )
            inputs = inputs if inputs.shape[0] == 1 else inputs[going]
            weights = None if weights is None else weights[going]
            history = deque((tuple(part[going] for part in pair) for pair in history), maxlen=_MEMORY)

        length = xp.astype(~done, inputs.dtype)
        for _ in range(30):
            step = length * direction
            new_loss, new_gradient, doubt = objective(point + step)
            too_far = new_loss > loss + 1e-4 * length * slope + rounding * (1 + loss / rows)
            if not xp.any(too_far):
                break
            length = xp.where(too_far, length * 0.3, length)
        change = new_gradient - gradient
        bend = _dot(step, change)
        history.append((step, change, (bend > 1e-30) / xp.clip(bend, min=1e-30)))
        point, loss, gradient = point + step, new_loss, new_gradient
    solution[positions] = point
    return solution


def _direction(gradient: Array, history: deque[tuple[Array, ...]], diagonal: Array) -> Array:
    """L-BFGS's two-loop recursion, with `diagonal` as the first guess at the inverse Hessian."""
    direction = -gradient
    amounts = []
    for step, change, inverse_bend in reversed(history):
        amounts.append(inverse_bend * _dot(step, direction))
        direction -= amounts[-1] * change
    direction *= diagonal
    if history:  # scale the guess to the curvature that the last step met
        _, change, inverse_bend = history[-1]
        met = inverse_bend * _dot(change, diagonal * change)
        direction /= namespace(met).where(met > 0, met, met + 1)
    for (step, change, inverse_bend), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - inverse_bend * _dot(change, direction)) * step
    return direction


def _dot(a: Array, b: Array) -> Array:
    """Each episode's inner product, as [episodes, 1, 1]."""
    xp = namespace(a)
    return xp.vecdot(xp.reshape(a, (a.shape[0], -1)), xp.reshape(b, (b.shape[0], -1)))[:, None, None]
