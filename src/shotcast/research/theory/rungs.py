"""The ladder's statements, each as a rung."""

import math
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.data.embeddings import Embeddings
from shotcast.data.split.units import rows_by_class
from shotcast.research.geometry import margins
from shotcast.research.geometry.moments import class_moments
from shotcast.research.geometry.separation import separation
from shotcast.research.theory import lemmas
from shotcast.research.theory.generalization import lemma1, lemma2, theorem6
from shotcast.research.theory.networks import Network
from shotcast.research.theory.pairs import moment_errors
from shotcast.research.theory.results import Bound, Certificate, Rung, RungKind, make_rung
from shotcast.research.theory.tails import kl_limit

_SAME_MEAN = "two classes have the same mean"
_SUPPORTS = 4000
"""The supports drawn for the pairwise errors, over all classes together."""
_MARGIN_SHARES = np.linspace(0.04, 0.48, 12)
"""The margins at which Lemma 4 is tried, as shares of the distance between the means."""


def theorem_rung(bound: Bound, network: Network | None, kind: RungKind, ways: int) -> Rung:
    note = "a floor under the whole theorem"
    if network is not None:
        note = f"C(f) = 10^{network.log_complexity / math.log(10):.1f}, depth {network.depth}"
    return make_rung(bound.name, kind, bound.value, ways, note, log10=bound.log10)


def guarantee_rung(certificate: Certificate) -> Rung:
    note = "for fresh examples" if certificate.over == "these_classes" else f"from {certificate.classes:,} classes"
    name = f"Guarantee, {certificate.over.replace('_', ' ')}"
    return make_rung(
        name, "guaranteed", certificate.error_bound, certificate.ways, f"{note}, delta {certificate.delta:g}"
    )


def pairwise_rungs(sample: margins.ClassSample, ways: int, shots: int, rng: np.random.Generator) -> list[Rung]:
    """A query is wrong only if some rival beats its class, so ways - 1 times a mean pairwise bound bounds the error.

    The error is at most the soft-margin error at any margin, so each lemma takes the margin that suits it best.
    """
    own, rival, apart = sample.variances[:, None], sample.variances, sample.distances > 0
    distances = np.where(apart, sample.distances, 1)
    simulated, _ = margins.soft_margin_errors(sample, shots, 0, _SUPPORTS // len(sample.classes), rng)
    cantelli, gaussian = moment_errors(sample, shots)
    tried = _MARGIN_SHARES[:, None, None] * distances
    fourth = (margins.margin_errors(sample, 2 * tried) + lemmas.centres_term(own, rival, tried, shots)).min(axis=0)
    fifth = sum(lemmas.gaussian_tails(own, rival, distances, shots, sample.means.shape[1]).values())
    minkowski = lemmas.minkowski_term(own, rival, distances, shots)
    third = sum(lemmas.cdnv_terms(own, rival, distances, shots, 1).values())

    def rung(name: str, kind: RungKind, values: Any, note: str, *, any_distance: bool = False) -> Rung:
        mean = margins.pair_mean(np.where(apart | any_distance, values, np.inf))
        return make_rung(name, kind, (ways - 1) * mean, ways, note, mean)

    return [
        rung("Sum of pairwise errors", "measured", simulated, "what the lines below aim at", any_distance=True),
        rung("Gaussian margin", "prediction", gaussian, "if margins were Gaussian; no bound", any_distance=True),
        rung("Cantelli", "sample_bound", cantelli, "from exact margin moments", any_distance=True),
        rung("Lemma 3, Minkowski form", "sample_bound", minkowski, "from variances and distances"),
        rung("Lemma 4, corrected", "sample_bound", fourth, "at each pair's best margin"),
        rung("Lemma 5, corrected", "prediction", fifth, "if classes were spherical Gaussians"),
        rung("Lemma 3", "sample_bound", third, "from CDNV, with s = 1"),
    ]


def earlier_rung(sample: margins.ClassSample, ways: int, shots: int) -> Rung:
    """(k + k/n) * CDNV, of Galanti et al. (2022b). Section 4 gives it only up to a constant, so here it is no bound."""
    note = "(k + k/n) CDNV, given only up to a constant"
    return make_rung("Earlier CDNV bound", "prediction", (ways + ways / shots) * sample.cdnv, ways, note)


def lemma_floors(pairwise_sum: Rung, rows: int, ways: int, shots: int, delta: float) -> list[Rung]:
    """What is left of Lemmas 1 and 2 without C(f), at the margin 0, where the soft-margin error is least."""
    floors = {1: pairwise_sum.value + (ways - 1) * delta**2, 2: rows / (rows - shots) * pairwise_sum.value}
    note = "without C(f): a floor under the lemma, no bound"
    return [
        make_rung(f"Lemma {number}, measured part", "measured", value, ways, note) for number, value in floors.items()
    ]


def lemma_rungs(
    sample: margins.ClassSample,
    network: Network,
    counts: np.ndarray,
    ways: int,
    shots: int,
    delta: float,
    rng: np.random.Generator,
) -> list[Rung]:
    """Lemmas 1 and 2 as Theorem 6 chains them, at its margin D: the least distance between two means, over 40.

    Lemma 1 asks for the classes' own error at 2D, and is given the rows'. Lemma 2 bounds that from the rows' at 4D.
    """
    margin = sample.min_distance / 40
    if not margin:
        return [make_rung(f"Lemma {number}", "sample_bound", math.inf, ways, _SAME_MEAN) for number in (1, 2)]

    def loss(margin: float) -> float:
        draws = _SUPPORTS // len(sample.classes)
        errors, _ = margins.soft_margin_errors(sample, shots, margin, draws, rng)
        return kl_limit(margins.pair_mean(errors), draws, delta)

    first = lemma1(network, loss=loss(2 * margin), margin=margin, classes=len(counts), ways=ways, delta=delta)
    second = lemma2(network, loss=loss(4 * margin), margin=2 * margin, rows=counts.min(), shots=shots, delta=delta)
    return [
        make_rung("Lemma 1", "sample_bound", first.value, ways, "to new classes", log10=first.log10),
        make_rung(
            "Lemma 2",
            "sample_bound",
            (ways - 1) * second.value,
            ways,
            "to new rows",
            second.value,
            second.log10 + math.log10(ways - 1),
        ),
    ]


def theorem_on_rows(
    emb: Embeddings,
    classes: np.ndarray,
    sample: margins.ClassSample,
    network: Network | None,
    ways: int,
    shots: int,
    delta: float,
    rng: np.random.Generator,
) -> tuple[Bound | None, Rung, list[Caveat]]:
    rows, caveats = int(emb.counts[classes].min()), []
    if network is None:
        nearest, cdnv = sample.min_distance, sample.cdnv
    else:
        # The theorem is about equal classes, so each keeps `rows` rows, and the rest go to a class that is dropped.
        codes, members = np.full(len(emb), len(classes)), rows_by_class(emb.codes, len(emb.classes))
        for index, code in enumerate(classes):
            codes[rng.choice(members[code], rows, replace=False)] = index
        found = separation(class_moments(emb.features, codes, len(classes) + 1).take(np.arange(len(classes))))
        nearest, cdnv = found.min_distance, found.cdnv
        if emb.counts[classes].max() > rows:
            text = f"Theorem 6 needs classes of one size, so it uses {rows:,} random rows of each."
            caveats.append(Caveat(Kind.EQUAL_CLASSES, text))

    on_source = len(emb.seen_classes) == len(emb.classes) == len(emb.provenance.source_classes)
    if on_source:
        text = "Theorem 6 takes these rows to be the training sample of the source classes."
        caveats.append(Caveat(Kind.ASSUMPTION, text))
    else:
        text = (
            "Theorem 6's CDNV, least distance and sizes are meant to be those of the source classes' training rows. "
            "These are not known to be such rows, so its value here only shows its scale."
        )
        caveats.append(Caveat(Kind.NOT_SOURCE_ROWS, text))
    kind: RungKind = "guaranteed" if network and on_source and emb.units.bounds is None else "sample_bound"
    if not nearest or not math.isfinite(cdnv):
        return None, make_rung("Theorem 6", kind, math.inf, ways, _SAME_MEAN), caveats
    bound = theorem6(
        network, cdnv=cdnv, min_distance=nearest, classes=len(classes), rows=rows, ways=ways, shots=shots, delta=delta
    )
    return bound, theorem_rung(bound, network, kind, ways), caveats
