"""A project at one moment, as the Dataset that its classifier is fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.dataset import CHOSEN, RANDOM, TEST, Dataset
from shotcast.data.rounds import Rounds
from shotcast.data.split import Split, split_of
from shotcast.project.chunks import Embedded, of_traffic
from shotcast.project.history import Answer, History, tag_set
from shotcast.project.late_tags import Late
from shotcast.project.store import Store
from shotcast.project.tag_names import name_rows


@dataclass(frozen=True, eq=False)
class Books:
    """Masks and rows are those of `embedded`. In `data`, the tags' names follow those."""

    embedded: Embedded
    history: History
    event: int
    in_traffic: np.ndarray
    fair: np.ndarray
    """Drawn from this traffic: random rows, and those of tests that are over."""
    awaited: np.ndarray
    """The rows of the open test. Their labels reach nothing."""
    offered: np.ndarray
    seen_with: dict[int, int]
    """By a row's number, the event of the label that it had when a guess for it was first shown."""
    several: bool
    vectors: dict[str, np.ndarray]
    """Of the texts that name or describe tags."""

    @classmethod
    def of(cls, store: Store, embedded: Embedded) -> "Books":
        def mask(query: str) -> np.ndarray:
            found = np.zeros(len(embedded.data), bool)
            found[embedded.rows(store.column(query))] = True
            return found

        with store.reading():
            in_traffic = of_traffic(store, embedded, store.traffic)
            awaited = mask("SELECT row FROM roles JOIN attempts USING (attempt) WHERE closed_at IS NULL")
            return cls(
                embedded=embedded,
                history=History(store),
                event=store.last_event,
                in_traffic=in_traffic,
                fair=mask("SELECT row FROM roles WHERE role != 'chosen'") & in_traffic & ~awaited,
                awaited=awaited,
                offered=mask("SELECT row FROM roles UNION SELECT row FROM events WHERE row >= 0 AND undone IS NULL"),
                seen_with=dict(store.run("SELECT row, event FROM guesses_shown")),
                several=store.setting("several", False),
                vectors=store.vectors(""),
            )

    @cached_property
    def _answers(self) -> list[Answer]:
        """The standing labels, but for those of the open test."""
        awaited = set(self.embedded.numbers[self.awaited].tolist())
        return [self.history.latest[number] for number in self.history.labels if number not in awaited]

    @cached_property
    def classes(self) -> list[Label]:
        return self.history.classes_of(self._answers)

    @cached_property
    def _late(self) -> list[Late]:
        return self.history.late(self._answers)

    def value(self, answer: Answer) -> Any:
        """Its label, as the task takes it."""
        return tag_set(answer, self._late, self.classes) if self.several else answer.label

    @cached_property
    def labels(self) -> dict[int, Any]:
        """By row here."""
        embedded = self.embedded
        found = {int(embedded.positions[each.row]): each for each in self._answers if embedded.has(each.row)}
        return {row: self.value(found[row]) for row in sorted(found)}

    @property
    def labelled(self) -> np.ndarray:
        return np.isin(np.arange(len(self.offered)), list(self.labels))

    @cached_property
    def data(self) -> Dataset:
        embedded, rows = self.embedded, np.array(list(self.labels), np.intp)
        unseen = np.where(self.in_traffic & embedded.reserved, RANDOM, CHOSEN)
        data = replace(embedded.data, roles=np.where(self.awaited, TEST, unseen).astype(np.uint8))
        if len(rows):
            data = data.labelled(
                rows, list(self.labels.values()), np.where(self.fair[rows], "random", "chosen").tolist()
            )
        turns = np.zeros(len(data))
        turns[rows] = [self.history.first_events[number] for number in embedded.numbers[rows].tolist()]
        skipped = embedded.rows([number for number, answer in self.history.latest.items() if answer.label is None])
        rounds = Rounds(blank_random=int(self.fair[skipped].sum()))
        data = replace(data, turns=turns, superseded=self._superseded(), rounds=rounds)
        if not (self.several and len(rows)):
            return data
        task, labels, _ = data.task.with_classes(self.classes)
        data, names = (
            replace(data, task=task, labels=labels[data.labels]),
            name_rows(self.history, self.classes, self.vectors),
        )
        return data if names is None else data.followed_by(names)

    @cached_property
    def before_guesses(self) -> dict[int, Answer]:
        """By number, the labels that changed once a guess was shown. Figures and tests keep to these, since people go
        back only to the rows where the classifier disagrees."""
        events, now = set(self.seen_with.values()), self.history.labels
        earlier = (each for each in self.history.answers if each.event in events and each.row in now)
        return {
            each.row: each
            for each in earlier
            if each.label is not None and as_text(each.label) != as_text(now[each.row])
        }

    def _superseded(self) -> np.ndarray | None:
        if not (changed := self.before_guesses):
            return None
        found = np.full(len(self.embedded.data), None)
        for number, answer in changed.items():
            found[self.embedded.positions[number]] = self.value(answer)
        return found

    @cached_property
    def split(self) -> Split:
        return split_of(self.data)

    @property
    def reserved(self) -> np.ndarray:
        """By row of `data`, of any traffic."""
        return np.pad(self.embedded.reserved, (0, len(self.data) - len(self.embedded.reserved)))

    def for_the_chooser(self) -> Split:
        hidden = self.embedded.reserved & self.in_traffic
        return self.split.for_the_chooser(np.pad(hidden, (0, len(self.data) - len(hidden))))

    @property
    def taught(self) -> list[Label]:
        """The classes that some fitted row has."""
        return self.data.task.class_names[self.data.task.counts(self._taught_labels) > 0].tolist()

    @property
    def _taught_labels(self) -> np.ndarray:
        return self.data.labels[self.split.fitted[~self.data.is_class_name(self.split.fitted)]]

    @property
    def can_fit(self) -> bool:
        return len(set(self._taught_labels.tolist())) > 1

    @property
    def open_rows(self) -> np.ndarray:
        """What the chooser may pick from."""
        return np.flatnonzero(self.in_traffic & ~self.embedded.reserved & ~self.offered)
