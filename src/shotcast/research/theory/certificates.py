"""A finite-sample upper bound on few-shot error, from held-out rows. docs/proofs.md has the proofs."""

import math
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, fraction, one_of, whole_number
from shotcast.core.results import Progress
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.learning.heads import Head
from shotcast.learning.learner import as_learner
from shotcast.research.episodes.design import Design, Ways
from shotcast.research.episodes.evaluation import OVER
from shotcast.research.episodes.scoring import episode_errors
from shotcast.research.theory.designs import EPISODES_PER_SAMPLE, certificate_design, effective_samples
from shotcast.research.theory.results import Certificate, beats_guessing
from shotcast.research.theory.safeguards import check_centring, check_none_dropped, check_source_classes
from shotcast.research.theory.tails import blocks_needed, hinge_limit, resampled_limit


def certify(
    emb: Embeddings,
    *,
    ways: Ways = 5,
    shots: int = 5,
    head: str | Head = "ncc",
    over: str = "new_classes",
    delta: float = 0.05,
    candidates: int = 1,
    target: float | None = None,
    episodes: int | None = None,
    seed: int = 0,
    center: Any = None,
    normalize: bool = False,
    progress: Progress | None = None,
) -> Certificate:
    """Bound the expected error of `head` on tasks of `ways` classes with `shots` labelled rows each.

    `over="new_classes"` covers other classes from the same pool, and `"these_classes"` fresh examples of these. The
    bound is wrong for at most a share `delta` of the data sets that could have been drawn. If you will pick among
    several encoders, heads or settings by their results on these rows, give their number as `candidates`.
    `target` is a wanted bound over new classes; the result says how many held-out classes it would take.
    """
    emb = random_rows(emb)
    one_of("over", over, OVER)
    delta, candidates = fraction("delta", delta), whole_number("candidates", candidates)
    if target is not None:
        target = fraction("target", target)
        if over != "new_classes":
            raise InputError('target counts held-out classes, so it needs over="new_classes". Leave it out.')
    learner = as_learner(head, emb.dimensions, center=center, normalize=normalize)
    head = learner.head
    caveats = check_source_classes(emb, over)
    design = certificate_design(emb, over=over, ways=ways, shots=shots, head=head, episodes=episodes, seed=seed)
    if over == "new_classes":
        check_none_dropped(emb, design.shots)
    caveats += check_centring(emb, learner)

    observed = float(episode_errors(emb, design, learner, progress=progress).mean())
    samples, share, needed = effective_samples(design), delta / candidates, None
    if over == "new_classes":
        bound = hinge_limit(observed, design.per_round, share)
        method = f"hinge bound on {count(design.per_round, 'disjoint task')}"
        nearby = math.ceil(100 * observed + 5) / 100
        if target is None and nearby < bound:
            target = nearby
        blocks = None if target is None else blocks_needed(target, observed, share)
        if blocks:
            needed = blocks * design.ways
        elif target is not None:
            text = f"No practical number of classes certifies {target:.1%}, as {observed:.1%} is observed."
            caveats.append(Caveat(Kind.TARGET_OUT_OF_REACH, text))
    else:
        bound = resampled_limit(observed, samples, design.episodes, share)
        method = "Chernoff bound over rows and episodes"
        caveats += _slack_caveats(emb, design)

    return Certificate(
        error_bound=bound,
        observed_error=observed,
        vacuous=not beats_guessing(bound, design.ways),
        over=over,
        ways=design.ways,
        shots=design.shots,
        head=str(head),
        delta=delta,
        candidates=candidates,
        classes=len(design.classes),
        episodes=design.episodes,
        effective_samples=samples,
        method=method,
        target=target,
        classes_needed=needed,
        conditions=_conditions(design, over, candidates),
        caveats=(*emb.caveats, *design.caveats, *caveats),
        _transform=learner.transform,
    )


def _conditions(design: Design, over: str, candidates: int) -> tuple[str, ...]:
    noun = design.source.noun
    chosen = "were" if candidates == 1 else f"are one of {candidates:,} candidates, all"
    conditions = [
        f"The encoder, preprocessing, head and seed {chosen} fitted and chosen without looking at these rows.",
        f"Each class's {noun}s were drawn independently, in the same way as the examples that you will meet.",
        f"No {noun} was kept or dropped for being easy or hard.",
    ]
    if noun == "group":
        conditions.append(
            "Where a group spans classes, which ones it holds says nothing of how hard they or its rows are."
        )
    if over == "new_classes":
        conditions.append("These classes and the new ones are independent draws from one pool, unseen by the encoder.")
    return tuple(conditions)


def _slack_caveats(emb: Embeddings, design: Design) -> list[Caveat]:
    """What, other than the amount of data, holds back a bound over these classes."""
    caveats = []
    if 2 * design.units.min() <= np.median(design.units):
        smallest = emb.classes[design.classes[design.units.argmin()]]
        size = count(int(design.units.min()), design.source.noun)
        text = f"The guarantee for these classes is only as tight as the smallest allows: {smallest}, with {size}."
        caveats.append(Caveat(Kind.SMALLEST_CLASS, text))
    if design.episodes < min(effective_samples(design), 1000):
        more = math.ceil(EPISODES_PER_SAMPLE * effective_samples(design))
        text = (
            f"The guarantee for these classes rests on only {count(design.episodes, 'episode')}. "
            f"More, up to about {more:,}, would tighten it."
        )
        caveats.append(Caveat(Kind.FEW_EPISODES, text))
    return caveats
