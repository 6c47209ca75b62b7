"""What a label is. Here a row has one class, and its label is that class's position in `classes`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shotcast.core.limits import check_limit
from shotcast.core.results import Label
from shotcast.data.checks import as_text, of_one_kind


@dataclass(frozen=True)
class Task:
    """Scores are [rows, classes], with -inf for a class that cannot be given."""

    classes: tuple[Label, ...] = ()

    def __len__(self) -> int:
        return len(self.classes)

    @classmethod
    def of(cls, names: np.ndarray) -> tuple[Task, np.ndarray]:
        """The task whose classes are these names, sorted, and each name as a label."""
        classes, labels = np.unique(names, return_inverse=True)
        check_limit("classes", len(classes))
        return cls(tuple(classes.tolist())), labels

    def names(self, labels: np.ndarray) -> np.ndarray:
        wide = any(len(str(name)) > 100 for name in self.classes)  # one long name would widen every row
        return np.array(self.classes, object if wide else None)[labels]

    def narrowed(self, labels: np.ndarray) -> tuple[Task, np.ndarray, np.ndarray]:
        """The task of just the classes that `labels` have, the labels in it, and its classes' labels in this one."""
        present = np.flatnonzero(np.bincount(labels, minlength=len(self)))
        return Task(tuple(self.classes[label] for label in present)), np.searchsorted(present, labels), present

    def widened(self, names: Sequence[Label]) -> tuple[Task, np.ndarray, np.ndarray]:
        """The task that also has `names`, what this one's labels become, and the names as labels. 7 matches "7"."""
        known = {as_text(name): name for name in self.classes} | {name: name for name in self.classes}
        spelled = [known.get(name, known.get(as_text(name), name)) for name in names]
        task, labels = Task.of(np.array(of_one_kind([*self.classes, *spelled]), object))
        return task, labels[: len(self)], labels[len(self) :]

    def class_of(self, labels: np.ndarray) -> np.ndarray:
        """The one class that each row counts towards: in a centre, in a stratified draw, and in the classes' shares."""
        return labels

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """[..., classes] What perfect probabilities would be."""
        return (labels[..., None] == np.arange(len(self))).astype(float)

    @staticmethod
    def decide(scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1)

    @staticmethod
    def right(decided: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return decided == labels

    @staticmethod
    def log_probabilities(logits: np.ndarray) -> np.ndarray:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    @staticmethod
    def probabilities(logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    @staticmethod
    def of_label(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each row's score or probability for a label."""
        return values[np.arange(len(labels)), labels]

    @staticmethod
    def without(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The scores if each row could not be given that label."""
        others = scores.copy()
        others[np.arange(len(labels)), labels] = -np.inf
        return others

    def lead(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A label's score less the best other; NaN where it cannot be given."""
        own, best_other = self.of_label(scores, labels), self.without(scores, labels).max(axis=1)
        return np.subtract(own, best_other, out=np.full(len(own), np.nan), where=np.isfinite(own))

    def doubt(self, scores: np.ndarray) -> np.ndarray:
        """Higher is less sure."""
        return -self.lead(scores, self.decide(scores))
