"""What chosen rows, unlabelled rows and inner layers add to a classifier, on the same left-out rows."""

from dataclasses import replace

from shotcast.data.split import Split
from shotcast.learning.learner import Learner
from shotcast.measuring.outcomes import Evidence, FitEvidence


def additions(split: Split, learner: Learner, score: float, layered: bool) -> dict[str, float]:
    """Of the left-out `score`, what "chosen" rows, such as class names, add; then "unlabelled" ones; then "layers"."""
    added = {}

    def take_away(name: str) -> float:
        without = left_out_score(FitEvidence.of(split, learner))
        added[name] = score - without
        return without

    if split.data.features.layers is not None:
        split = replace(split, data=split.data.last_layer())
        added["layers"] = 0.0
        score = take_away("layers") if layered else score
    if len(split.neighbours) and learner.head.rule.tunes_itself and split.data.task.exclusive:
        split = split.without_neighbours()
        score = take_away("unlabelled")
    if len(split.scored) < len(split.fitted) and len(set(split.data.labels[split.scored].tolist())) > 1:
        split = split.without_chosen_rows()
        take_away("chosen")
    return dict(reversed(added.items()))


def left_out_score(evidence: Evidence) -> float:
    found = evidence.random
    if not found.stake.any():
        return 0.0
    return float(evidence.weights(found) @ found.earned / (evidence.weights(found) @ found.stake))
