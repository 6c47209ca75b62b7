"""Lemmas 3 to 5: one ordered pair's few-shot soft-margin error, from its variances and the distance between its means.

Queries come from the class with `variance` (v_i) and the rival has `rival_variance` (v_j); a variance is E|x - mean|^2.
In the formulas, d is `distance`, D `margin`, n `shots`, p `dimensions` and s `effective_dimension`. Lemmas 4 and 5 are
false as the paper prints them; docs/proofs.md has the counterexamples to those and the proofs of these.
"""

from collections.abc import Iterable, Mapping
from math import inf, log, sqrt
from typing import Any

import numpy as np
from scipy.special import chdtrc

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import one_of, whole_number
from shotcast.research.theory.preconditions import needs, number, positive
from shotcast.research.theory.results import Bound, log_or_minus_inf, summed

_LOSS = "one pair's few-shot soft-margin error"
_REPLACEMENT = "Supports and the query are drawn independently, that is, with replacement."
_ISOTROPY = "The query's class has at most 1/effective_dimension of its variance along any one direction."
_NOT_GAUSSIAN = Caveat(
    Kind.NOT_GAUSSIAN, "Real features are not spherical Gaussians: on them this is a model's prediction, and no bound."
)
_ROUNDING = 1 + 1e-12
"""Lets a margin that was computed to lie on a precondition's edge pass."""


# These four also take arrays, with one entry a pair.
def cdnv_terms(own: Any, rival: Any, distance: Any, shots: int, s: Any) -> dict[str, Any]:
    return {
        "query": 128 * (1 / shots + 1 / s) * own / distance / distance,
        "centres": 100 / shots * (own + rival) / distance / distance,
    }


def minkowski_term(own: Any, rival: Any, gap: Any, shots: int) -> Any:
    ratio = ((own + rival / shots) ** 0.5 + (own + own / shots) ** 0.5) / gap
    return ratio * ratio


def centres_term(own: Any, rival: Any, margin: Any, shots: int) -> Any:
    ratio = (own**0.5 + rival**0.5) / margin
    return ratio * ratio / (4 * shots)


def gaussian_tails(own: Any, rival: Any, gap: Any, shots: int, dimensions: int) -> dict[str, Any]:
    spreads = {"query": own, "own_centre": own / shots, "rival_centre": rival / shots}
    with np.errstate(divide="ignore", over="ignore"):  # with no spread, there is no tail
        ratios = {term: np.square(gap / np.sqrt(spread)) for term, spread in spreads.items()}
    return {term: chdtrc(dimensions, dimensions / 16 * ratio) for term, ratio in ratios.items()}


def lemma3(
    *,
    variance: float,
    rival_variance: float,
    distance: float,
    margin: float,
    shots: int = 5,
    effective_dimension: float = 1,
    form: str = "paper",
) -> Bound:
    """The loss from the CDNVs V_ij = v_i/d^2 and V_ji.

    "paper", for D <= 0.1*d/sqrt(s):   128*(1/n + 1/s)*V_ij + (100/n)*(V_ij + V_ji)
    "minkowski", for D < d:            (sqrt(v_i + v_j/n) + sqrt(v_i + v_i/n))^2 / (d - D)^2
    """
    one_of("form", form, ("paper", "minkowski"))
    own, rival, distance, margin, shots = _checked(variance, rival_variance, distance, margin, shots)
    s = number("effective_dimension", effective_dimension, 1)
    if form == "minkowski":
        needs(margin < distance, "Lemma 3's Minkowski form", "margin < distance", "Use a smaller margin.")
        return _bound("Lemma 3, Minkowski form", {"spread": minkowski_term(own, rival, distance - margin, shots)})
    most = 0.1 * distance / sqrt(s)
    precondition = f"margin <= 0.1 * distance / sqrt(effective_dimension), which is {most:.6g}"
    needs(margin <= most * _ROUNDING, "Lemma 3", precondition, 'Use a smaller margin, or the form "minkowski".')
    return _bound("Lemma 3", cdnv_terms(own, rival, distance, shots, s), (_ISOTROPY,) if s > 1 else ())


def lemma4(
    *,
    variance: float,
    rival_variance: float,
    distance: float,
    margin: float,
    margin_error: float | None = None,
    shots: int = 5,
    effective_dimension: float = 1,
    form: str = "sharp",
) -> Bound:
    """The loss from `margin_error`, the pair's margin error E at 2 * margin. Corrected: the paper has n^2 for n.

    "sharp":                E + (sqrt(v_i) + sqrt(v_j))^2 / (4*n*D^2)
    "minimal":              E + 4*(v_i + v_j)/(n*D^2)
    "cdnv", for D <= d/4:   64*(1/s + D^2/d^2)*v_i/d^2 + 4*(v_i + v_j)/(n*D^2)
    """
    one_of("form", form, ("sharp", "minimal", "cdnv"))
    own, rival, distance, margin, shots = _checked(variance, rival_variance, distance, margin, shots)
    s = number("effective_dimension", effective_dimension, 1)
    if form == "cdnv":
        precondition = f"margin <= distance / 4, which is {distance / 4:.6g}"
        needs(margin <= distance / 4 * _ROUNDING, "Lemma 4's CDNV form", precondition, "Use a smaller margin.")
        first = 64 * (1 / s + (margin / distance) ** 2) * own / distance / distance
    else:
        needs(
            margin_error is not None, "Lemma 4", "margin_error", 'Give it at twice the margin, or use the form "cdnv".'
        )
        first = number("margin_error", margin_error, 0, 1)
    minimal = 4 * (own + rival) / shots / margin / margin
    return _bound(
        f"Lemma 4, corrected, {form} form",
        {"margin_error": first, "centres": centres_term(own, rival, margin, shots) if form == "sharp" else minimal},
        (_ISOTROPY,) if form == "cdnv" and s > 1 else (),
    )


def lemma5(
    *,
    variance: float,
    rival_variance: float,
    distance: float,
    margin: float,
    dimensions: int,
    shots: int = 5,
    form: str = "chi2",
) -> Bound:
    """The loss of two spherical Gaussians, for D < d. Corrected: the paper leaves out the rival's centre.

    "chi2":      T(v_i) + T(v_i/n) + T(v_j/n),  with T(v) = P(chi2_p > p*(d-D)^2/(16*v))
    "minimal":   3*exp(-p/(32*W)) / (e*W)^(p/2),  for W = max(v_i, v_j/n)/(d-D)^2 <= 1/16
    """
    one_of("form", form, ("chi2", "minimal"))
    own, rival, distance, margin, shots = _checked(variance, rival_variance, distance, margin, shots)
    p = whole_number("dimensions", dimensions)
    needs(margin < distance, "Lemma 5", "margin < distance", "Use a smaller margin.")
    if form == "chi2":
        tails = gaussian_tails(own, rival, distance - margin, shots, p)
        logs = {term: log_or_minus_inf(tail) for term, tail in tails.items()}
    else:
        w = max(own, rival / shots) / (distance - margin) / (distance - margin)
        precondition = f"max(variance, rival_variance / shots) / (distance - margin)^2 <= 1/16, but it is {w:.6g}"
        needs(w <= _ROUNDING / 16, "Lemma 5's minimal form", precondition, 'Use the form "chi2".')
        logs = {"tails": log(3) - p / (32 * w) - p / 2 * (1 + log(w)) if w else -inf}
    return summed(
        f"Lemma 5, corrected, {form} form",
        _LOSS,
        logs,
        (_REPLACEMENT, "Both classes are spherical Gaussians."),
        (_NOT_GAUSSIAN,),
    )


def _checked(
    variance: float, rival_variance: float, distance: float, margin: float, shots: int
) -> tuple[float, float, float, float, int]:
    return (
        number("variance", variance),
        number("rival_variance", rival_variance),
        positive("distance", distance),
        positive("margin", margin),
        whole_number("shots", shots),
    )


def _bound(name: str, terms: Mapping[str, float], assumptions: Iterable[str] = ()) -> Bound:
    logs = {term: log_or_minus_inf(value) for term, value in terms.items()}
    return summed(name, _LOSS, logs, (_REPLACEMENT, *assumptions))
