"""Encoders, ranked by the classifier that each gives on the same labelled rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count
from shotcast.data.dataset import Dataset
from shotcast.data.split import Split
from shotcast.learning.learner import as_learner
from shotcast.measuring.caveats import figure_caveats
from shotcast.measuring.outcomes import FitEvidence
from shotcast.measuring.ranking import Ranking, rank

_MOST_ROWS = 10_000
"""Of random rows, and of chosen ones. They give a gap to within a point."""


def rank_encoders(
    split: Split, features: Mapping[str, Dataset], normalize: bool, tick: Callable[[], None]
) -> tuple[Ranking | None, list[Caveat]]:
    """The `features` stand in for those of the split's rows. Test rows take no part, since this steers a choice."""
    sampled = replace(_sampled(split), test=split.test[:0], leaked=split.test[:0]).without_neighbours()
    if not len(sampled.scored) or len(np.unique(split.data.labels[sampled.fitted])) < 2:
        return None, []
    evidence = {}
    for name, own in features.items():
        learner = as_learner("auto", own.features.dimensions, normalize=normalize)
        data = replace(split.data, features=own.features, provenance=own.provenance)
        evidence[name] = FitEvidence.of(replace(sampled, data=data), learner)
        tick()
    if (ranking := rank(evidence)) is None:
        return None, []
    # Those on single classes, and on their shares, are for `validate`, which shows the one and takes the other.
    caveats = figure_caveats(evidence[ranking.order[0]])
    caveats = [each for each in caveats if each.about == "classifier" and each.kind != Kind.EQUAL_SHARES]
    if len(sampled.fitted) < len(split.fitted):
        note = f"Each classifier was fitted on {len(sampled.fitted):,} of the {count(len(split.fitted), 'row')}"
        caveats.append(Caveat(Kind.RANKED_ON_A_SAMPLE, f"{note}, drawn at random. With all, it may do better."))
    return ranking, caveats


def _sampled(split: Split) -> Split:
    rng, most = np.random.default_rng(0), max(_MOST_ROWS, 5 * len(split.data.task))
    scored, chosen = (rng.permutation(rows)[:most] for rows in (split.scored, np.setdiff1d(split.fitted, split.scored)))
    return replace(split, fitted=np.union1d(scored, chosen), scored=np.sort(scored))
