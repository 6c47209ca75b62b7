"""What a head's file has to say about it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shotcast.core.backend import Array
from shotcast.learning.sample import Sample

Function: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""Transformed rows to a score for each class. To be stored, it is a frozen dataclass of arrays, or of more such."""


@dataclass(frozen=True, eq=False)
class Linear:
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weights.T + self.bias


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted head, with the short cuts that it knows. Without them, it is simply fitted again on fewer rows."""

    function: Function
    left_out: Callable[[np.ndarray], np.ndarray] | None = None
    """Places [groups, rows of a group] to their exact scores [groups, rows, classes], each without its own group."""
    without: Callable[[Sequence[np.ndarray]], Iterable[Function]] | None = None
    """For each mask over the places, the head at the same settings without those rows."""
    caveats: tuple[str, ...] = ()


def exact_scores(sample: Sample, fit: Fit, places: np.ndarray) -> np.ndarray:
    """`fit.left_out` as [rows, classes], with -inf for a class that went with the group."""
    assert fit.left_out is not None
    scores = fit.left_out(places)
    group, row = np.nonzero(sample.observations[sample.codes[places]] == 1)
    scores[group, :, sample.codes[places[group, row]]] = -np.inf
    return scores.reshape(-1, sample.classes)


def widened(function: Function, present: np.ndarray, classes: int) -> Function:
    """A function for some of the classes, as one for all of them."""

    def scores(rows: np.ndarray) -> np.ndarray:
        every = np.full((len(rows), classes), -np.inf)
        every[:, present] = function(rows)
        return every

    return scores


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    title: str
    """Its name in a report."""
    fit: Callable[[Sample, Any], Fit]
    """Takes the sample, in which every class has a row, and the penalty."""
    function: type = Linear
    """The type of what `fit` makes."""
    alpha: float | None = None
    """The default penalty, if it has one."""
    ignores_offset: bool = False
    """Whether adding one vector to every row leaves its answers as they were."""
    tunes_itself: bool = False
    """Whether it weighs groups, and allows for the classes' shares, without being asked."""
    cost: Callable[[int, int, int], float] = lambda ways, rows, dimensions: 1e8 + rows**2 * (rows + dimensions)
    """Roughly how many multiplications one episode's fit takes, counting slow operations several times."""

    fit_batch: Callable[[Array, int, Any], tuple[Array, Array]] | None = None
    """For a linear head, many episodes at once: support [episodes, ways * shots, p] in class order, the ways and the
    penalty, to weights [episodes, ways, p] and biases [episodes, ways]. Only such a head has curves by shots."""
    batch_scale: int = 1
    """How many times the usual number of episodes `fit_batch` should get at once."""
    finest_detail: Callable[[Any], float] = lambda alpha: np.inf
    """The least squared length, given the penalty, that rounding must not blur."""
    learns_shapes: bool = False
    """Whether more shots teach it more than the classes' centres, so that its curve keeps climbing."""
    dips: bool = False
    """Whether its curve can dip where the labelled rows number about as many as the dimensions."""
