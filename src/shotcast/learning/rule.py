"""What a head's file has to say about it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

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


Refit: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""A head fitted without some of a sample's rows: positions in the sample, to their scores."""
F = TypeVar("F", bound=Function, covariant=True)


@dataclass(frozen=True, eq=False)
class Fit(Generic[F]):
    """A fitted head. To leave rows out, it is fitted again without them."""

    function: F
    without: Callable[[Sequence[np.ndarray]], Iterable[Refit]] | None = field(default=None, kw_only=True)
    """A short cut: for each mask over the positions, the head at the same settings without those rows."""
    caveats: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True, eq=False)
class ExactFit(Fit[F]):
    """A fitted head that knows its left-out scores at no further fit."""

    left_out: Callable[[np.ndarray], np.ndarray]
    """Positions [groups, rows of a group] to their scores [groups, rows, classes], each without its own group."""

    def scores(self, sample: Sample, positions: np.ndarray) -> np.ndarray:
        """`left_out` as [rows, classes], with -inf for a class that went with the group."""
        scores = self.left_out(positions)
        group, row = np.nonzero(sample.folds.observations[sample.codes[positions]] == 1)
        scores[group, :, sample.codes[positions[group, row]]] = -np.inf
        return scores.reshape(-1, sample.classes)


def as_refit(function: Function, sample: Sample, present: np.ndarray | slice = slice(None)) -> Refit:
    """From a function that knows the classes `present`."""

    def scores(positions: np.ndarray) -> np.ndarray:
        every = np.full((len(positions), sample.classes), -np.inf)
        every[:, present] = function(sample.read_as_new(positions))
        return every

    return scores


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    title: str
    """Its name in a report."""
    fit: Callable[[Sample, Any], Fit]
    """Takes the sample, in which every class has a row, and the penalty."""
    fixed: Callable[[Sample, Any], Iterable[Fit]] | None = None
    """For a head that tunes itself, fits at a few fixed settings, the usual first, for rows that cannot choose."""
    function: type = Linear
    """The type of what `fit` makes."""
    alpha: float | None = None
    """The default penalty, if it has one."""
    ignores_offset: bool = False
    """Whether adding one vector to every row leaves its answers as they were."""
    tunes_itself: bool = False
    """Whether it weighs groups and columns, uses unlabelled rows, and allows for the classes' shares, unasked."""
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
