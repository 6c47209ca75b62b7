"""From the measured error to the paper's theorem, one statement at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, fraction, whole_number
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.learning.heads import NCC, Head, as_head
from shotcast.learning.transforms import Transform, as_transform
from shotcast.research.episodes.design import Ways
from shotcast.research.episodes.evaluation import OVER, Evaluation, evaluate
from shotcast.research.geometry import margins
from shotcast.research.theory.certificates import certify
from shotcast.research.theory.networks import Network
from shotcast.research.theory.results import Certificate, Ladder, make_rung
from shotcast.research.theory.rungs import (
    earlier_rung,
    guarantee_rung,
    lemma_floors,
    lemma_rungs,
    pairwise_rungs,
    theorem_on_rows,
)
from shotcast.research.theory.safeguards import no_guarantee


def ladder(
    emb: Embeddings,
    *,
    ways: Ways = 5,
    shots: int = 5,
    head: str | Head = "ncc",
    delta: float = 0.05,
    candidates: int = 1,
    target: float | None = None,
    seed: int = 0,
    center: Any = None,
    normalize: bool = False,
    evaluation: Evaluation | None = None,
    certificates: Iterable[Certificate] | None = None,
    network: Network | None = None,
) -> Ladder:
    """Every statement about the error of one task, from the measured one to the paper's theorem.

    An `evaluation` or `certificates` of the same task are used as given. With the `network` that made the features,
    Lemmas 1 and 2 and Theorem 6 are evaluated in full; without it, only their terms that need no C(f), which are
    a floor under each.

    - A pairwise rung is k - 1 times its mean over ordered pairs of classes. With over 100 classes, or very many rows,
      it uses a random subset.
    - The earlier CDNV bound is section 4's baseline, (k + k/n) x CDNV. The paper gives it only up to a constant,
      taken here as 1, so it is a prediction.
    - Lemmas 1 and 2 are taken at Theorem 6's margin, a fortieth of the least distance, with the rows standing in for
      their classes.
    - Theorem 6 is guaranteed only with a network that it covers, on exactly the source classes' rows, without groups.
    """
    emb = random_rows(emb)
    head, transform = as_head(head), as_transform(center, normalize, emb.dimensions)
    # A bad option is an error, while a certificate that the data cannot support is only a caveat.
    delta, candidates = fraction("delta", delta), whole_number("candidates", candidates)
    target = None if target is None else fraction("target", target)
    if network is not None and (network.dimensions != emb.dimensions or transform.normalize):
        raise InputError(
            f"Theorem 6 is about the network's own {network.dimensions:,} features, not normalized. "
            "Give those, or leave the network out."
        )
    task = {"ways": ways, "shots": shots, "head": head, "seed": seed, "center": center, "normalize": normalize}
    evaluation = evaluation or evaluate(emb, **task)
    caveats: list[str] = list(emb.caveats)
    if certificates is None:
        certificates = []
        for over in OVER:
            try:
                wanted = target if over == "new_classes" else None
                certificates.append(certify(emb, over=over, delta=delta, candidates=candidates, target=wanted, **task))
            except InputError as refusal:
                caveats.append(no_guarantee(over, refusal))
    certificates = tuple(sorted(certificates, key=lambda certificate: OVER.index(certificate.over)))
    ways = evaluation.ways if ways == "all" else ways
    results: tuple[Evaluation | Certificate, ...] = (evaluation, *certificates)
    for given in results:
        _check_task(given, ways, shots, head, transform)

    classes = np.flatnonzero(emb.counts > shots)
    rng = np.random.default_rng(seed)
    sample = margins.sample_classes(emb, classes, rng, prepare=transform.apply)
    theorem, last, theorem_caveats = theorem_on_rows(emb, classes, sample, network, ways, shots, delta, rng)
    pairwise, counts = pairwise_rungs(sample, ways, shots, rng), emb.counts[classes]
    if network is None:
        chained = lemma_floors(pairwise[0], int(counts.min()), ways, shots, delta)
    else:
        chained = lemma_rungs(sample, network, counts, ways, shots, delta, rng)
    rungs = (
        make_rung("Measured error", "measured", 1 - evaluation.accuracy, ways, f"on {evaluation.episodes:,} episodes"),
        *map(guarantee_rung, certificates),
        *pairwise,
        earlier_rung(sample, ways, shots),
        *chained,
        last,
    )
    caveats += [caveat for certificate in certificates for caveat in certificate.caveats]
    caveats += [*sample.caveats, *theorem_caveats]
    if head != NCC:
        text = f"The pairwise figures and the theorem are about the nearest-centre head, not {head.name}."
        caveats.append(Caveat(Kind.OTHER_HEAD, text))
    if emb.units.bounds is not None:
        text = "The pairwise figures and the theorem ignore groups, so they can lie under the measured error."
        caveats.append(Caveat(Kind.GROUPS_IGNORED, text))
    return Ladder(
        ways=ways,
        shots=shots,
        head=str(head),
        rungs=rungs,
        certificates=certificates,
        theorem=theorem,
        caveats=gathered(*caveats),
    )


def _check_task(given: Evaluation | Certificate, ways: Ways, shots: int, head: Head, transform: Transform) -> None:
    name = type(given).__name__.lower()
    if (given.ways, given.shots, str(given.head)) != (ways, shots, str(head)):
        raise InputError(
            f"The {name} is for {given.ways}-way {given.shots}-shot {given.head}, and the ladder for {ways}-way "
            f"{shots}-shot {head}. Give the same ways, shots and head to both."
        )
    theirs = given._transform or Transform()
    if theirs.normalize != transform.normalize or not np.array_equal(theirs.center, transform.center):  # type: ignore[arg-type]
        raise InputError(
            f"The {name} was made under another center or normalize than the ladder's. Give the same to both."
        )
