"""A ladder from bare numbers, for planning a study or checking a paper's claim."""

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, fraction, whole_number
from shotcast.research.theory.generalization import theorem6
from shotcast.research.theory.networks import Network
from shotcast.research.theory.preconditions import needs, number
from shotcast.research.theory.results import Ladder, Rung, make_rung
from shotcast.research.theory.rungs import theorem_rung
from shotcast.research.theory.tails import classes_needed, hinge_limit, kl_limit


def calculate(
    *,
    ways: int,
    shots: int,
    delta: float,
    candidates: int = 1,
    target: float | None = None,
    observed_error: float | None = None,
    classes: int | None = None,
    rows: int | None = None,
    cdnv: float | None = None,
    min_distance: float | None = None,
    effective_dimension: float = 1,
    network: Network | None = None,
) -> Ladder:
    """The guarantees that `observed_error` would give, and Theorem 6 where `cdnv` is known."""
    ways, shots = whole_number("ways", ways, 2), whole_number("shots", shots)
    share = fraction("delta", delta) / whole_number("candidates", candidates)
    rungs, theorem = [], None
    caveats: list[str] = []
    if observed_error is not None:
        observed = number("observed_error", observed_error, 0, 1)
        needs(classes is not None or target is not None, "A guarantee", "classes or target", "Give either or both.")
        rungs.append(make_rung("Observed error", "measured", observed, ways, "as given"))
        if classes is not None:
            rungs += _guarantees(observed, whole_number("classes", classes, ways), rows, ways, shots, share)
        if target is not None:
            needed = classes_needed(target=target, observed_error=observed, ways=ways, delta=share)
            rungs.append(
                make_rung("Wanted, new classes", "prediction", target, ways, f"takes {needed:,} held-out classes")
            )
        text = (
            "The guarantees hold if the observed error is the mean over every possible episode, on held-out rows "
            "drawn independently, with ties counted as errors. Given embeddings, shotcast sees to the episodes itself."
        )
        caveats.append(Caveat(Kind.ASSUMPTION, text))
    elif target is not None:
        raise InputError("target needs observed_error: the classes that it takes depend on the gap between the two.")

    if cdnv is not None or min_distance is not None or network is not None:
        if cdnv is None or classes is None or rows is None or (network is not None and min_distance is None):
            raise InputError("Theorem 6 needs cdnv, classes and rows, and with a network min_distance too. Give them.")
        theorem = theorem6(
            network,
            cdnv=cdnv,
            min_distance=1 if min_distance is None else min_distance,  # only the terms with C(f) use it
            classes=classes,
            rows=rows,
            ways=ways,
            shots=shots,
            effective_dimension=effective_dimension,
            delta=delta,
        )
        rungs.append(theorem_rung(theorem, network, "guaranteed" if network else "sample_bound", ways))
        caveats += theorem.caveats
        caveats += [Caveat(Kind.ASSUMPTION, f"Theorem 6 assumes: {each}") for each in theorem.assumptions]
    return Ladder(
        ways=ways, shots=shots, head="ncc", rungs=tuple(rungs), certificates=(), theorem=theorem, caveats=tuple(caveats)
    )


def _guarantees(observed: float, classes: int, rows: int | None, ways: int, shots: int, delta: float) -> list[Rung]:
    bounds = {"new": hinge_limit(observed, classes // ways, delta)}
    if rows is not None:
        samples = classes * whole_number("rows", rows, shots + 1) / (ways * shots + 1)
        bounds = {"these": kl_limit(observed, samples, delta)} | bounds
    return [
        make_rung(f"Guarantee, {which} classes", "guaranteed", bound, ways, f"delta {delta:g}")
        for which, bound in bounds.items()
    ]
