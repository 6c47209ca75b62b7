"""What chosen and unlabelled rows add to a classifier, on the same left-out rows."""

from shotcast.data.split import Split
from shotcast.learning.learner import Learner
from shotcast.measuring.outcomes import Evidence, FitEvidence


def additions(split: Split, learner: Learner, accuracy: float) -> dict[str, float]:
    """Of the left-out `accuracy`, what "chosen" rows, such as class names, add; and then "unlabelled" ones."""
    added = {}
    if len(split.neighbours) and learner.head.rule.tunes_itself:
        split = split.without_neighbours()
        without = left_out_accuracy(FitEvidence.of(split, learner))
        added["unlabelled"], accuracy = accuracy - without, without
    if len(split.scored) < len(split.fitted) and len(set(split.data.labels[split.scored].tolist())) > 1:
        added = {"chosen": accuracy - left_out_accuracy(FitEvidence.of(split.without_chosen_rows(), learner))} | added
    return added


def left_out_accuracy(evidence: Evidence) -> float:
    return float(evidence.weights(evidence.random) @ evidence.random.hits) if len(evidence.random) else 0.0
