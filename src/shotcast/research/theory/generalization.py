"""The paper's generalization bounds with their explicit constants: Lemmas 1 and 2, eq. 55 and Theorem 6.

In the formulas, l is `classes`, m `rows`, n `shots`, k `ways` and D `margin`; p, q, B and a = max(1, ceil(C(f))) come
from the network; x = a*p*B/D and g(t) = |ln(t/B)| + 2. Terms are carried as logarithms, since C(f) can overflow.
"""

from math import log, pi, sqrt

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import fraction, whole_number
from shotcast.research.theory.networks import Network
from shotcast.research.theory.preconditions import needs, number, positive
from shotcast.research.theory.results import Bound, log_or_minus_inf, summed

_TRANSFER_ERROR = "the nearest-centre error on new classes"
_PLAIN_NETWORK = "The encoder is a plain ReLU network, and no input's norm exceeds input_norm."
_RANDOM_CLASSES = "The source classes and the new ones are drawn independently from one pool."
_RANDOM_ROWS = "Each source class has the same number of rows, drawn independently."
_ISOTROPY = "No class has more than 1/effective_dimension of its variance along any one direction."


def lemma1(network: Network, *, loss: float, margin: float, classes: int, ways: int = 5, delta: float = 0.05) -> Bound:
    """From the source classes to new classes. `loss` is their mean few-shot soft-margin error at 2 * margin.

    (k-1) * [loss + delta^2 + x/sqrt(l) * (566*sqrt(q*pi*ln(l)) + 16.5*sqrt(ln(sqrt(3)*(a+1)*g(D)/delta)))]
    """
    _check(network, delta)
    rivals, classes = whole_number("ways", ways, 2) - 1, whole_number("classes", classes, 2)
    scale = log(rivals) + _log_x(network, positive("margin", margin)) - log(classes) / 2
    terms = {
        "empirical": log_or_minus_inf(rivals * number("loss", loss, 0, 1)),
        "delta": log(rivals) + 2 * log(delta),
        "classes": scale + log(566 * sqrt(network.depth * pi * log(classes))),
        "classes_confidence": scale + log(16.5 * sqrt(log(3) / 2 + _log_union(network, margin) - log(delta))),
    }
    return summed("Lemma 1", _TRANSFER_ERROR, terms, (_PLAIN_NETWORK, _RANDOM_CLASSES))


def lemma2(network: Network, *, loss: float, margin: float, rows: int, shots: int = 5, delta: float = 0.05) -> Bound:
    """From a pair's rows to its classes (eq. 51). `loss` is the rows' few-shot soft-margin error at 2 * margin.

    m/(m-n)*loss + x*(227*c1 + 113.5*c2 + 454*c3 + 454*c4)*sqrt(q*ln(2m))
                 + x*(23*c1 + 3*c2)*sqrt(ln(3*(a+1)^2*g(D)^2/delta))
    """
    _check(network, delta)
    c1, c2, c3, c4 = _rates(rows, shots)
    scale = _log_x(network, positive("margin", margin))
    size = sqrt(network.depth * log(2 * rows))
    terms = {
        "empirical": log_or_minus_inf(rows / (rows - shots) * number("loss", loss, 0, 1)),
        "samples_1": scale + log(227 * c1 * size),
        "samples_2": scale + log(113.5 * c2 * size),
        "samples_3": scale + log(454 * c3 * size),
        "samples_4": scale + log(454 * c4 * size),
        "samples_confidence": scale
        + log((23 * c1 + 3 * c2) * sqrt(log(3) + 2 * _log_union(network, margin) - log(delta))),
    }
    return summed("Lemma 2", "one pair's few-shot soft-margin error", terms, (_PLAIN_NETWORK, _RANDOM_ROWS))


def equation55(
    network: Network,
    *,
    loss: float,
    margin: float,
    classes: int,
    rows: int,
    ways: int = 5,
    shots: int = 5,
    delta: float = 0.05,
) -> Bound:
    """Lemmas 1 and 2 together. `loss` is the source rows' mean few-shot soft-margin error at 4 * margin.

    Where `loss` is a Monte Carlo estimate, give its upper limit, and add that limit's delta to this one.
    """
    _check(network, delta)
    terms = _empirical_terms(number("loss", loss, 0, 1), classes, rows, ways, shots, delta)
    margin = positive("margin", margin)
    terms |= _capacity_terms(network, margin, 2 * margin, 1004, classes, rows, ways, shots, delta)
    return summed("Eq. 55", _TRANSFER_ERROR, terms, (_PLAIN_NETWORK, _RANDOM_CLASSES, _RANDOM_ROWS))


def theorem6(
    network: Network | None,
    *,
    cdnv: float,
    min_distance: float,
    classes: int,
    rows: int,
    ways: int = 5,
    shots: int = 5,
    effective_dimension: float = 1,
    delta: float = 0.05,
) -> Bound:
    """The transfer error from the source rows' mean CDNV and least distance between class means (eq. 57).

    It is eq. 55 at D = min_distance/(40*sqrt(s)), with (328/n + 128/s)*cdnv for the loss. With no `network`, only the
    terms that need no C(f) are given: the theorem is at least that large.
    """
    _check(network, delta)
    s = number("effective_dimension", effective_dimension, 1, network.dimensions if network else float("inf"))
    margin = positive("min_distance", min_distance) / (40 * sqrt(s))
    loss = (328 / whole_number("shots", shots) + 128 / s) * number("cdnv", cdnv)
    terms = _empirical_terms(loss, classes, rows, ways, shots, delta)
    isotropy = (_ISOTROPY,) if s > 1 else ()
    if network is None:
        text = "The terms that need C(f) are left out, so this is a floor under Theorem 6 and no guarantee."
        caveat = Caveat(Kind.NO_COMPLEXITY, text)
        return summed("Theorem 6 without C(f)", "the nearest-centre error on these rows", terms, isotropy, (caveat,))
    terms |= _capacity_terms(network, margin, margin, 1004 * sqrt(pi), classes, rows, ways, shots, delta)
    return summed("Theorem 6", _TRANSFER_ERROR, terms, (_PLAIN_NETWORK, _RANDOM_CLASSES, _RANDOM_ROWS, *isotropy))


def _check(network: Network | None, delta: float) -> None:
    fraction("delta", delta)
    if network is not None:
        needs(isinstance(network, Network), "This bound", "a Network", "Use Network(...) or measure_network(...).")
        needs(network.dimensions >= 2, "This bound", "dimensions >= 2", "Its constants are not proved for one feature.")


def _rates(rows: int, shots: int) -> tuple[float, float, float, float]:
    """c1 = sqrt(m)/((m-n)*n),  c2 = m^1.5/(m-n)^2,  c3 = (n+1)*c2,  c4 = m/(m-n)*c3."""
    m, n = whole_number("rows", rows), whole_number("shots", shots)
    needs(m > n, "This bound", f"rows > shots, but rows is {m} and shots is {n}", "Give more rows or fewer shots.")
    c2 = sqrt(m) * (m / (m - n) ** 2)
    return sqrt(m) / ((m - n) * n), c2, (n + 1) * c2, m / (m - n) * (n + 1) * c2


def _log_x(network: Network, margin: float) -> float:
    return network.log_ceiling() + log(network.dimensions) + log(network.input_norm) - log(margin)


def _log_union(network: Network, margin: float) -> float:
    """ln((a+1)*g(margin)), the price of holding for every norm and margin at once."""
    return network.log_ceiling(plus=1) + log(abs(log(margin) - log(network.input_norm)) + 2)


def _empirical_terms(loss: float, classes: int, rows: int, ways: int, shots: int, delta: float) -> dict[str, float]:
    """(k-1)*m/(m-n) * (loss + delta^2/4)"""
    whole_number("classes", classes, 2)
    _rates(rows, shots)
    scale = log((whole_number("ways", ways, 2) - 1) * rows / (rows - shots))
    return {"empirical": scale + log_or_minus_inf(loss), "delta": scale + 2 * log(delta / 2)}


def _capacity_terms(
    network: Network,
    margin: float,
    sample_margin: float,
    class_constant: float,
    classes: int,
    rows: int,
    ways: int,
    shots: int,
    delta: float,
) -> dict[str, float]:
    """The four terms that eqs. 55 and 57 share, which differ only in `sample_margin` and `class_constant`.

    (k-1)*x * [(454*c1 + 227*c2 + 908*c3 + 908*c4)*sqrt(q*ln(2m))
               + (46*c1 + 6*c2)*sqrt(ln(6*l^2*(a+1)*g(sample_margin)/delta))
               + (class_constant*sqrt(q*ln(l)) + 16.5*sqrt(ln(3.5*(a+1)*g(D)/delta)))/sqrt(l)]
    """
    c1, c2, c3, c4 = _rates(rows, shots)
    sample_union = log(6) + 2 * log(classes) + _log_union(network, sample_margin) - log(delta)
    factors = {
        "samples": (454 * c1 + 227 * c2 + 908 * c3 + 908 * c4) * sqrt(network.depth * log(2 * rows)),
        "samples_confidence": (46 * c1 + 6 * c2) * sqrt(sample_union),
        "classes": class_constant * sqrt(network.depth * log(classes) / classes),
        "classes_confidence": 16.5 * sqrt((log(3.5) + _log_union(network, margin) - log(delta)) / classes),
    }
    return {term: log(ways - 1) + _log_x(network, margin) + log(factor) for term, factor in factors.items()}
