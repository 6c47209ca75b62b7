"""How much each row counts: by its group, and by how common its class will be in use."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from shotcast.core.errors import InputError, listing
from shotcast.core.results import Label
from shotcast.data.checks import as_text

Prevalence: TypeAlias = Literal["equal"] | Mapping[Any, float] | None


def as_prevalence(prevalence: Any) -> Prevalence:
    if prevalence is None or (isinstance(prevalence, str) and prevalence == "equal"):
        return prevalence  # type: ignore[return-value]
    if not hasattr(prevalence, "items"):
        raise InputError(f'prevalence must be "equal" or a mapping from each class to its share, not {prevalence!r}.')
    shares = dict(prevalence.items())
    if bad := [name for name, share in shares.items() if not (isinstance(share, Real) and 0 < float(share) < math.inf)]:
        raise InputError(
            f"prevalence needs a positive share for {listing(map(repr, bad))}. "
            "Give a rare class a small share, or remove its rows."
        )
    return shares


def given_shares(prevalence: Mapping[Any, float]) -> dict[str, float]:
    """By the classes' text, since a command line and JSON cannot tell the class 7 from "7"."""
    return {as_text(name): float(share) for name, share in prevalence.items()}


def class_shares(prevalence: Prevalence, classes: Sequence[Label], known: Sequence[Label] = ()) -> np.ndarray | None:
    """The share of each of `classes`, adding up to one. A mapping may also name the `known` classes."""
    if prevalence is None:
        return None
    if isinstance(prevalence, str):
        return np.full(len(classes), 1 / len(classes))
    given = given_shares(prevalence)
    if unknown := given.keys() - map(as_text, (*classes, *known)):
        raise InputError(
            f"prevalence names {listing(map(repr, sorted(unknown)))}, which no row has. "
            f"The classes are {listing(map(repr, classes), 10)}."
        )
    if missing := [name for name in classes if as_text(name) not in given]:
        raise InputError(f"prevalence has no share for {listing(map(repr, missing))}. Give one for every class.")
    shares = np.array([given[as_text(name)] for name in classes])
    return shares / shares.sum()


def row_weights(codes: np.ndarray, groups: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """Each group counts once, and each class by its share.

    They add up to the number of equally weighted groups that would say as much (Kish), which is what a penalty meets.
    """
    weights = 1 / np.bincount(groups)[groups]
    if shares is None:
        return weights
    weights *= shares[codes] / np.bincount(codes, weights)[codes]
    return weights * weights.sum() / (np.bincount(groups, weights) ** 2).sum()
