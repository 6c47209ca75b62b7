"""Left-out comparisons of a classifier with what it could have been."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.data.embeddings import Embeddings
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner
from shotcast.learning.weighing import spelled
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.rates import LEFT_OUT

_ROWS = 1000


def _accuracy(evidence: Evidence) -> float:
    return float(evidence.weights(evidence.random) @ evidence.random.hits) if len(evidence.random) else 0.0


def additions(evidence: Evidence) -> dict[str, float]:
    """The left-out accuracy that "chosen" rows, such as class names, add; and then "unlabelled" ones."""
    emb, learner = evidence.emb, evidence.fitted.learner
    if not len(evidence.random):
        return {}
    added, accuracy = {}, _accuracy(evidence)
    if emb.unlabelled and learner.head.rule.tunes_itself:
        emb = copy(emb)
        emb.unlabelled = None
        without = _accuracy(Evidence(emb, learner.fit(emb)))
        added["unlabelled"], accuracy = accuracy - without, without
    if (emb.roles == "chosen").any() and len(np.unique(emb.codes[emb.roles == "random"])) > 1:
        emb = copy(emb)
        emb.roles = np.where(emb.roles == "random", "random", "test")  # set aside, with every class still named
        added = {"chosen": accuracy - _accuracy(Evidence(emb, learner.fit(emb)))} | added
    return added


def auto_is_better(emb: Embeddings, learner: Learner) -> list[Caveat]:
    """A caveat where the auto head gets clearly more of the same left-out rows right. Many rows are sampled."""
    if learner.head.rule.tunes_itself:
        return []
    rows = np.flatnonzero(emb.roles != "test")
    sample = learner.sample(emb.features, rows, np.unique(emb.codes[rows], return_inverse=True)[1])
    if sample.classes > _ROWS / 2:
        return []
    part = emb.take(rows[sample.about(_ROWS, least=2)])
    part.unlabelled = None
    if isinstance(learner.prevalence, Mapping):  # test rows may have been the only ones of a class that it names
        names = set(map(spelled, part.classes))
        learner = replace(
            learner, prevalence={k: share for k, share in learner.prevalence.items() if spelled(k) in names}
        )
    ours, theirs = (Evidence(part, each.fit(part)) for each in (learner, replace(learner, head=AUTO)))
    if not len(ours.random) or len(ours.random) != len(theirs.random):
        return []
    gains, weights = 1.0 * theirs.random.hits - ours.random.hits, ours.weights(ours.random)
    gain = float(weights @ gains)
    noise = np.sqrt(LEFT_OUT * (np.bincount(ours.random.groups, weights * (gains - gain)) ** 2).sum())
    if gain < max(0.02, 1.96 * noise):
        return []
    on = "the same rows" if len(part) == len(rows) else f"a sample of {len(part):,} rows"
    figures = f"{_accuracy(theirs):.0%} against {_accuracy(ours):.0%} when left out, on {on}"
    return [
        Caveat("auto_is_better", f"The auto head would do clearly better: {figures}. Use --head auto.", "classifier")
    ]
