"""What a label is: one class a row, or any number of tags.

Either way a row's label is a number, its position in the task's `values`, so that rows are stored, joined and split
alike. Scores are [rows, classes], with -inf for a class that cannot be given.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from shotcast.core.errors import InputError, count
from shotcast.core.limits import check_limit
from shotcast.core.results import Label
from shotcast.data.checks import as_names, as_text, of_one_kind
from shotcast.data.tags import TagSet, as_tags


@dataclass(frozen=True)
class Cut:
    """A class is given wherever its probability is at least `least`; and if `only`, nowhere else."""

    code: int
    least: float
    only: bool = False


@dataclass(frozen=True)
class Task:
    """One class a row. A decision is a class's position."""

    classes: tuple[Label, ...] = ()

    figure: ClassVar[str] = "accuracy"
    """What targets, forecasts and the error bound are about."""
    noun: ClassVar[str] = "class"
    plural: ClassVar[str] = "classes"
    exclusive: ClassVar[bool] = True
    """Whether the classes compete for a row, so that they have centres, shares and episodes."""

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def values(self) -> tuple[Any, ...]:
        return self.classes

    @classmethod
    def of(cls, names: np.ndarray) -> tuple[Task, np.ndarray]:
        """The task whose classes are these names, sorted, and each name as a label."""
        classes, labels = np.unique(names, return_inverse=True)
        check_limit("classes", len(classes))
        return Task(tuple(classes.tolist())), labels

    @cached_property
    def class_names(self) -> np.ndarray:
        wide = any(len(str(name)) > 100 for name in self.classes)  # one long name would widen every row
        return np.array(self.classes, object if wide else None)

    def names(self, labels: np.ndarray) -> np.ndarray:
        return self.class_names[labels]

    def counted(self, number: int) -> str:
        return count(number, self.noun, self.plural)

    def of_class(self, name: Label) -> Any:
        """The label of a row that has this class and no other."""
        return name

    def narrowed(self, labels: np.ndarray) -> tuple[Task, np.ndarray, np.ndarray]:
        """The task of just the classes that `labels` can teach, the labels in it, and its classes' positions here."""
        present = np.flatnonzero(np.bincount(labels, minlength=len(self)))
        return Task(tuple(self.classes[label] for label in present)), np.searchsorted(present, labels), present

    def widened(self, names: Sequence[Any]) -> tuple[Task, np.ndarray, np.ndarray]:
        """The task that also has `names`, what this one's labels become, and the names as labels. 7 matches "7"."""
        if any(isinstance(name, TagSet) for name in names):
            if self.classes:
                raise _mixed()
            return Tags().widened(names)
        task, labels = Task.of(np.array(of_one_kind([*self.classes, *self._spelled(names)]), object))
        return task, labels[: len(self)], labels[len(self) :]

    def with_classes(self, names: Sequence[Label]) -> tuple[Task, np.ndarray, np.ndarray]:
        """As `widened`, for classes: the last are their positions."""
        return self.widened(names)

    def _spelled(self, names: Iterable[Label]) -> list[Label]:
        return [self._spellings.get(name, self._spellings.get(as_text(name), name)) for name in names]

    @cached_property
    def _spellings(self) -> dict[Label, Label]:
        return {as_text(name): name for name in self.classes} | {name: name for name in self.classes}

    def class_of(self, labels: np.ndarray) -> np.ndarray:
        """The one class that each row counts towards: in a centre, in a stratified draw, and in the classes' shares."""
        return labels

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """[..., classes] What perfect probabilities would be."""
        return (labels[..., None] == np.arange(len(self))).astype(float)

    def asked(self, labels: np.ndarray) -> np.ndarray:
        """[rows, classes] Whether it is known if the class applies."""
        return np.ones((len(labels), len(self)), bool)

    def not_always_asked(self, labels: np.ndarray) -> np.ndarray:
        return labels[:0]

    def has(self, labels: np.ndarray, code: int) -> np.ndarray:
        """Whether each row is of one class: 1, 0, or NaN where that is unknown."""
        return (labels == code).astype(float)

    def counts(self, labels: np.ndarray) -> np.ndarray:
        """Each class's rows."""
        return np.bincount(labels, minlength=len(self))

    def members(self, labels: np.ndarray) -> list[np.ndarray]:
        """Each class's rows, as positions."""
        return np.split(np.argsort(labels, kind="stable"), np.cumsum(self.counts(labels))[:-1])

    def given(self, decided: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        """The rows that were given each class, of those where it is known whether that is right."""
        return self.members(decided)

    def gives(self, decided: np.ndarray, code: int) -> np.ndarray:
        return decided == code

    def decide(self, scores: np.ndarray, chances: Any = None, cuts: Sequence[Cut] = ()) -> np.ndarray:
        """An earlier cut takes a row before a later one."""
        if barred := [cut.code for cut in cuts if cut.only]:
            scores = np.where(np.isin(np.arange(scores.shape[1]), barred), -np.inf, scores)
        decided = scores.argmax(axis=1)
        for cut in reversed(cuts):
            decided[chances[:, cut.code] >= cut.least] = cut.code
        return decided

    def as_decisions(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def spoken(self, decided: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Decisions as users get them."""
        return classes[decided]

    def tally(self, decided: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each row earns, and what it could have. The `figure` is the one sum over the other."""
        return (decided == labels).astype(float), np.ones(len(labels))

    def mistakes(self, decided: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each mistake: its row, the class that was missed and the class that was given, or -1 for none."""
        wrong = np.flatnonzero(decided != labels)
        return wrong, labels[wrong], decided[wrong]

    @staticmethod
    def log_probabilities(logits: np.ndarray) -> np.ndarray:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    @staticmethod
    def probabilities(logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def of_label(self, chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each row's probability for a label."""
        return chances[np.arange(len(labels)), labels]

    def of_decision(self, chances: np.ndarray, decided: np.ndarray) -> np.ndarray:
        return self.of_label(chances, decided)

    def without(self, scores: np.ndarray, decided: np.ndarray) -> np.ndarray:
        """The scores if each row could not be given that."""
        others = scores.copy()
        others[np.arange(len(decided)), decided] = -np.inf
        return others

    def lead(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """How far the scores are from contradicting each label; NaN where it cannot be given."""
        own, best_other = self.of_label(scores, labels), self.without(scores, labels).max(axis=1)
        return np.subtract(own, best_other, out=np.full(len(own), np.nan), where=np.isfinite(own))

    def doubt(self, scores: np.ndarray) -> np.ndarray:
        """Higher is less sure."""
        return -self.lead(scores, self.decide(scores))


@dataclass(frozen=True)
class Tags(Task):
    """Any number of tags a row. A decision is a row of booleans, which are true where the score is above zero."""

    sets: tuple[TagSet, ...] = ()
    """The labels that occur."""

    figure = "micro-F1"
    noun, plural = "tag", "tags"
    exclusive = False

    @property
    def values(self) -> tuple[Any, ...]:
        return self.sets

    @classmethod
    def of(cls, names: Any, classes: Sequence[Label] = ()) -> tuple[Task, np.ndarray]:
        """`classes` are tags that no row needs to have."""
        distinct = dict.fromkeys(names)
        if not all(isinstance(each, TagSet) for each in distinct):
            raise _mixed()
        tags = list(dict.fromkeys([*classes, *(tag for each in distinct for tag in each.present + each.unknown)]))
        check_limit("classes", len(tags))
        spelled = dict(zip(tags, of_one_kind(tags), strict=True))
        now = {each: TagSet.of(map(spelled.get, each.present), map(spelled.get, each.unknown)) for each in distinct}
        positions = {each: position for position, each in enumerate(sorted(set(now.values())))}
        labels = np.array([positions[now[each]] for each in names], np.intp)
        return Tags(tuple(sorted(set(spelled.values()))), tuple(positions)), labels

    @cached_property
    def _table(self) -> np.ndarray:
        """[sets, tags] 1, 0, or -1 for unknown."""
        table, code = np.zeros((len(self.sets), len(self)), np.int8), {tag: at for at, tag in enumerate(self.classes)}
        for line, each in zip(table, self.sets, strict=True):
            line[[code[tag] for tag in each.present]], line[[code[tag] for tag in each.unknown]] = 1, -1
        return table

    def names(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.sets, object)[labels]

    def of_class(self, name: Label) -> TagSet:
        return TagSet((name,))

    def narrowed(self, labels: np.ndarray) -> tuple[Task, np.ndarray, np.ndarray]:
        return self, labels, np.arange(len(self))  # a tag that no row has is taught as absent

    def widened(self, names: Sequence[Any]) -> tuple[Task, np.ndarray, np.ndarray]:
        if not all(isinstance(name, TagSet) for name in names):
            raise _mixed()
        spelled = [TagSet.of(self._spelled(name.present), self._spelled(name.unknown)) for name in names]
        task, labels = Tags.of([*self.sets, *spelled], self.classes)
        return task, labels[: len(self.sets)], labels[len(self.sets) :]

    def with_classes(self, names: Sequence[Label]) -> tuple[Task, np.ndarray, np.ndarray]:
        task, labels = Tags.of(self.sets, [*self.classes, *self._spelled(names)])
        return task, labels, np.array([task.classes.index(name) for name in task._spelled(names)], np.intp)

    def class_of(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros_like(labels)

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return (self._table[labels] > 0).astype(float)

    def asked(self, labels: np.ndarray) -> np.ndarray:
        return self._table[labels] >= 0

    def not_always_asked(self, labels: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~self.asked(np.unique(labels)).all(axis=0))

    def has(self, labels: np.ndarray, code: int) -> np.ndarray:
        return np.array([0.0, 1.0, np.nan])[self._table[labels, code]]

    def counts(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(self.sets)) @ (self._table > 0)

    def members(self, labels: np.ndarray) -> list[np.ndarray]:
        return list(map(np.flatnonzero, self._table[labels].T > 0))

    def given(self, decided: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        return list(map(np.flatnonzero, (decided & self.asked(labels)).T))

    def gives(self, decided: np.ndarray, code: int) -> np.ndarray:
        return decided[:, code]

    def decide(self, scores: np.ndarray, chances: Any = None, cuts: Sequence[Cut] = ()) -> np.ndarray:
        decided = scores > 0
        for cut in cuts:
            decided[:, cut.code] = (chances[:, cut.code] >= cut.least) | (decided[:, cut.code] & (not cut.only))
        return decided

    def as_decisions(self, labels: np.ndarray) -> np.ndarray:
        return self._table[labels] > 0

    def spoken(self, decided: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return np.fromiter((classes[line].tolist() for line in decided), object, len(decided))

    def tally(self, decided: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """2 TP, and 2 TP + FP + FN."""
        present, given = self._table[labels] > 0, decided & self.asked(labels)
        return 2.0 * (present & given).sum(axis=1), 1.0 * present.sum(axis=1) + given.sum(axis=1)

    def mistakes(self, decided: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, tags = np.nonzero(self._table[labels] == ~decided)
        return rows, np.where(decided[rows, tags], -1, tags), np.where(decided[rows, tags], tags, -1)

    def of_label(self, chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.where(self._table[labels] > 0, chances, 1 - chances).prod(axis=1, where=self.asked(labels))

    def of_decision(self, chances: np.ndarray, decided: np.ndarray) -> np.ndarray:
        return np.where(decided, chances, 1 - chances).prod(axis=1)

    def without(self, scores: np.ndarray, decided: np.ndarray) -> np.ndarray:
        return np.where(decided, -np.inf, scores)

    def lead(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        signed = np.where(self._table[labels] > 0, scores, -scores)
        return signed.min(axis=1, where=self.asked(labels) & np.isfinite(scores), initial=1.0)

    def doubt(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-((scores / 0.15) ** 2)).sum(axis=1)  # about how many tags are in the balance


def _mixed() -> InputError:
    return InputError("Some rows have one label, and others a list of tags. Give all of them in one form.")


def task_of(values: Any, rows: int) -> tuple[Task, np.ndarray]:
    """From labels as a user or a reader hands them over."""
    if tagged := as_tags(values):
        return Tags.of(as_names("labels", tagged[0], rows), tagged[1] or ())
    return Task.of(as_names("labels", values, rows))
