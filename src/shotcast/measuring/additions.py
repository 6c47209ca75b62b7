"""What chosen and unlabelled rows add to a classifier, on the same left-out rows."""

from shotcast.data.split import Split
from shotcast.measuring.outcomes import Evidence


def additions(evidence: Evidence) -> dict[str, float]:
    """The left-out accuracy that "chosen" rows, such as class names, add; and then "unlabelled" ones."""
    split, learner, sample = evidence.split, evidence.fitted.learner, evidence.fitted.sample
    if not len(evidence.random):
        return {}

    def accuracy_on(split: Split) -> float:
        return _accuracy(Evidence(split, learner.fit(split)))

    added, accuracy = {}, _accuracy(evidence)
    if sample.pool:
        split = split.without_neighbours()
        without = accuracy_on(split)
        added["unlabelled"], accuracy = accuracy - without, without
    if not sample.fair.all() and len(set(sample.codes[sample.fair].tolist())) > 1:
        added = {"chosen": accuracy - accuracy_on(split.without_chosen_rows())} | added
    return added


def _accuracy(evidence: Evidence) -> float:
    return float(evidence.weights(evidence.random) @ evidence.random.hits) if len(evidence.random) else 0.0
