"""Running sums over a design's episodes: all that the intervals and the summaries need."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from shotcast.research.episodes.design import Design
from shotcast.research.episodes.scoring import Scores


@dataclass(frozen=True, eq=False)
class Tally:
    design: Design
    accuracy: np.ndarray
    """[episodes]"""
    members: np.ndarray
    """[episodes, ways] Indices into `Design.classes`."""
    halves: np.ndarray
    """[episodes]"""
    query_weights: np.ndarray
    """[2 halves, units] A unit's weight as a query; all of them add up to the number of episodes."""
    query_hits: np.ndarray
    supported: np.ndarray
    """[2 halves, units] The episodes in which a unit was a labelled example."""
    supported_accuracy: np.ndarray
    """[2 halves, units] Their accuracies, summed."""
    confusions: np.ndarray
    """Rows of (class, the class that it was taken for, the share of its queries summed over episodes)."""

    @property
    def mean(self) -> float:
        return float(np.clip(self.accuracy.mean(), 0, 1))

    def minus(self, other: "Tally") -> "Tally":
        """The paired difference from a tally of the same episodes."""
        return replace(
            self,
            accuracy=self.accuracy - other.accuracy,
            query_hits=self.query_hits - other.query_hits,
            supported_accuracy=self.supported_accuracy - other.supported_accuracy,
        )


def tally(design: Design, scored: Iterable[Scores]) -> Tally:
    sums = np.zeros((4, 2, design.source.counts.sum()))
    accuracy, members, halves = [], [], []
    confusions = np.zeros((0, 3))
    for scores in scored:
        block = scores.block
        accuracy.append(scores.accuracy)
        members.append(block.classes[block.members].astype(np.int32))
        halves.append(np.full(len(block.members), block.half, np.int8))
        weights, hits, supported, supported_accuracy = sums[:, block.half]
        np.add.at(weights, block.window.ravel(), scores.query_weights.ravel())
        np.add.at(hits, block.window.ravel(), scores.query_hits.ravel())
        support = block.support.ravel()
        np.add.at(supported, support, 1.0)
        np.add.at(supported_accuracy, support, np.repeat(accuracy[-1], design.ways * design.shots))
        if len(scores.confusions):
            confusions = _merged(np.concatenate([confusions, scores.confusions]), len(design.classes))
    per_episode = (np.concatenate(parts) for parts in (accuracy, members, halves))
    return Tally(design, *per_episode, *sums, confusions)  # type: ignore[call-arg]


def _merged(confusions: np.ndarray, classes: int) -> np.ndarray:
    """One row for each pair of classes."""
    codes = (confusions[:, 0] * classes + confusions[:, 1]).astype(np.int64)
    pairs, inverse = (
        (np.arange(classes**2), codes) if classes**2 < len(codes) else np.unique(codes, return_inverse=True)
    )
    shares = np.bincount(inverse, confusions[:, 2], len(pairs))
    return np.column_stack([*np.divmod(pairs, classes), shares])[shares > 0]
