"""What the theory returns: a bound term by term, a certificate, and the ladder that sets them side by side."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from shotcast.core.results import Result
from shotcast.learning.transforms import Transform

RungKind: TypeAlias = Literal["measured", "guaranteed", "sample_bound", "prediction"]


def exp_or_inf(logarithm: float) -> float:
    try:
        return math.exp(logarithm)
    except OverflowError:
        return math.inf


def log_or_minus_inf(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


def beats_guessing(error: float, ways: int) -> bool:
    return error < 1 - 1 / ways


@dataclass(frozen=True, kw_only=True, repr=False)
class Bound(Result):
    """The right-hand side of one inequality. A value past the range of a float is `inf`; its logarithm is kept."""

    name: str
    bounds: str
    """The left-hand side, in words."""
    value: float
    log10: float
    vacuous: bool
    """Whether the value is 1 or more, which says nothing about an error."""
    terms: Mapping[str, float]
    """The summands, in the order of the formula."""
    log10_terms: Mapping[str, float]
    assumptions: tuple[str, ...]
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        value = f"10^{self.log10:.1f}" if math.isinf(self.value) else f"{self.value:.4g}"
        return f"Bound({self.name}: {self.bounds} <= {value}{', vacuous' if self.vacuous else ''})"


def summed(
    name: str, bounds: str, log_terms: Mapping[str, float], assumptions: Iterable[str], caveats: Iterable[str] = ()
) -> Bound:
    """A bound from the natural logarithms of its terms."""
    total = float(np.logaddexp.reduce(list(log_terms.values())))
    return Bound(
        name=name,
        bounds=bounds,
        value=exp_or_inf(total),
        log10=total / math.log(10),
        vacuous=total >= 0,
        terms={term: exp_or_inf(value) for term, value in log_terms.items()},
        log10_terms={term: value / math.log(10) for term, value in log_terms.items()},
        assumptions=tuple(assumptions),
        caveats=tuple(caveats),
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate(Result):
    """With probability at least 1 - `delta` over the data, the expected error is at most `error_bound`."""

    error_bound: float
    observed_error: float
    """The mean error of the certificate's own episodes, with ties counted as errors."""
    vacuous: bool
    """Whether the bound is no better than guessing, whose error is 1 - 1/ways."""
    over: str
    """"new_classes", or "these_classes" for fresh examples of the evaluated classes."""
    ways: int
    shots: int
    head: str
    delta: float
    candidates: int
    """How many certificates share `delta`."""
    classes: int
    episodes: int
    effective_samples: float
    """How many independent trials the data is worth: this, not the number of episodes, sets the slack."""
    method: str
    target: float | None
    classes_needed: int | None
    """The held-out classes that an `error_bound` of `target` would take at the same observed error."""
    conditions: tuple[str, ...]
    """What has to be true, and cannot be checked from the embeddings."""
    caveats: tuple[str, ...] = ()
    _transform: Transform = field(default_factory=Transform, compare=False)

    def __repr__(self) -> str:
        return (
            f"Certificate({self.ways}-way {self.shots}-shot {self.head} error over {self.over.replace('_', ' ')} "
            f"<= {math.ceil(self.error_bound * 1e4) / 1e4:g} at delta={self.delta:g}, "
            f"observed {self.observed_error:.4f}{', vacuous' if self.vacuous else ''})"
        )


@dataclass(frozen=True, kw_only=True)
class Rung:
    """One statement about the error of a task with the ladder's ways and shots."""

    name: str
    kind: RungKind
    """"sample_bound" holds for episodes drawn from these very rows, and says nothing of others."""
    value: float
    log10: float
    """Finite even where `value` is too large for a float."""
    vacuous: bool
    """Whether a bound or a prediction is no better than guessing."""
    note: str
    pair_value: float | None = None
    """For a rung that works on pairs of classes, the mean over pairs; `value` is ways - 1 times this."""


def make_rung(
    name: str,
    kind: RungKind,
    value: float,
    ways: int,
    note: str,
    pair_value: float | None = None,
    log10: float | None = None,
) -> Rung:
    return Rung(
        name=name,
        kind=kind,
        value=value,
        log10=log_or_minus_inf(value) / math.log(10) if log10 is None else log10,
        vacuous=kind != "measured" and not beats_guessing(value, ways),
        note=note,
        pair_value=pair_value,
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Ladder(Result):
    """The measured error, then the guarantees, the pairwise bounds, the paper's lemmas and its theorem."""

    ways: int
    shots: int
    head: str
    rungs: tuple[Rung, ...]
    certificates: tuple[Certificate, ...]
    theorem: Bound | None
    """Theorem 6 term by term: all of it with a network, otherwise the terms that need no C(f)."""
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        rungs = "".join(f"\n  {rung.name}: {rung.value:.4g} ({rung.kind})" for rung in self.rungs)
        return f"Ladder({self.ways}-way {self.shots}-shot error{rungs}\n)"
