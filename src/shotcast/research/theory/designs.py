"""The episodes of a certificate. They are fixed from the labels, the groups and the seed, before any is scored."""

from dataclasses import replace

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count
from shotcast.data.embeddings import Embeddings
from shotcast.data.split.units import Units
from shotcast.learning.heads import Head
from shotcast.research.episodes.design import Design, Ways, plan
from shotcast.research.episodes.evaluation import episode_cost
from shotcast.research.theory.safeguards import NoGuaranteeError

_BUDGET = 2e10
_EPISODES = 4000
"""Enough to leave little noise in the observed error."""
_FEWEST_INDEPENDENT = 8
EPISODES_PER_SAMPLE = 20
"""With this many, the draw of the episodes widens a bound over these classes by about 2.5%."""


def certificate_design(
    emb: Embeddings, *, over: str, ways: Ways, shots: int, head: Head, episodes: int | None, seed: int
) -> Design:
    """Whole partitions of the classes for "new_classes"; independent episodes for "these_classes"."""
    independent = over == "these_classes"
    wanted = 1 if episodes is None else episodes
    design = plan(emb, ways=ways, shots=shots, queries=1, episodes=wanted, seed=seed, independent=independent)
    if design.source.groups is not None:
        design = _uncrossed(design, design.source.groups)
    # The bounds count episodes and classes, never queries: more of those only steady the observed error.
    queries = 25 // design.ways if independent else min(500 // design.ways, 200_000 // len(design.classes))
    design = replace(design, queries=max(1, queries))

    if episodes is None:
        cost = episode_cost(design, head, emb.dimensions)
        useful = max(_EPISODES, EPISODES_PER_SAMPLE * effective_samples(design) if independent else 0)
        wanted = int(min(useful, max(_BUDGET, 100 * len(emb) * emb.dimensions) / cost))
        wanted = max(wanted, _FEWEST_INDEPENDENT if independent else 1)
    return replace(design, episodes=int(wanted if independent else wanted + -wanted % design.per_round))


def effective_samples(design: Design) -> float:
    """floor(L/k) disjoint tasks, or L*m/(k*n+1): one row is in at most one in that many one-query episodes."""
    if not design.independent:
        return design.per_round
    return len(design.classes) * int(design.units.min()) / (design.ways * design.shots + 1)


def _uncrossed(design: Design, groups: np.ndarray) -> Design:
    """Keep each group's rows in one class only.

    Classes that share a group share its luck, and every bound here needs them to be independent.
    """
    source, rng, least = design.source, np.random.default_rng([design.seed, 1]), design.shots + 1
    owners = np.repeat(np.arange(len(source.counts)), source.counts)
    total = int(groups.max()) + 1
    # Any classes will do for a guarantee over new ones, so take no more than the groups can serve.
    classes = design.classes if design.independent else rng.permutation(design.classes)[: total // least]
    kept = _deal(np.flatnonzero(np.isin(owners, classes)), owners, groups, rng)
    counts = np.bincount(owners[kept], minlength=len(source.counts))
    classes = np.flatnonzero(counts >= least)
    needed = len(design.classes) if design.independent else design.ways
    if len(classes) < needed:
        raise NoGuaranteeError(
            f"There is no guarantee for {'these' if design.independent else 'new'} classes: {count(total, 'group')} "
            f"that span classes cannot give {needed:,} classes {least:,} groups each, with none shared. "
            "Use fewer shots, or add groups."
        )

    sizes = np.diff(np.asarray(source.bounds))
    rows = source.rows[np.repeat(kept, sizes)]
    caveat = Caveat(
        Kind.CROSSED_GROUPS,
        f"Groups span classes, so each group serves only one of its classes. The guarantee rests on "
        f"{counts[classes].sum():,} groups in {len(classes):,} classes, and is for tasks whose classes share no group.",
    )
    units = Units(counts, rows, np.append(0, np.cumsum(sizes[kept])))
    return replace(design, classes=classes, source=units, caveats=(*design.caveats, caveat))


def _deal(units: np.ndarray, owners: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask that keeps one of each group's `units`: the one whose class has the fewest so far."""
    choices = np.bincount(groups[units], minlength=groups.max() + 1)
    kept = np.zeros(len(owners), bool)
    kept[units[choices[groups[units]] == 1]] = True
    held = np.bincount(owners[kept], minlength=owners.max() + 1).tolist()
    options: dict[int, list[tuple[int, int]]] = {}
    shared = rng.permutation(units[~kept[units]])
    for unit, group, owner in zip(shared.tolist(), groups[shared].tolist(), owners[shared].tolist(), strict=True):
        options.setdefault(group, []).append((unit, owner))
    for shares in sorted(options.values(), key=len):
        unit, owner = min(shares, key=lambda share: held[share[1]])
        kept[unit] = True
        held[owner] += 1
    return kept
