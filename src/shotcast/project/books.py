"""A project at one moment, as the Dataset that its classifier is fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.dataset import CHOSEN, RANDOM, TEST, Dataset
from shotcast.data.rounds import Rounds
from shotcast.data.split import Split, split_of
from shotcast.project.chunks import Embedded, of_traffic
from shotcast.project.history import History
from shotcast.project.store import Store


@dataclass(frozen=True, eq=False)
class Books:
    """Masks and rows are those of `embedded`."""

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
            )

    @cached_property
    def labels(self) -> dict[int, Label]:
        """By row here."""
        embedded, labels = self.embedded, self.history.labels.items()
        found = {int(embedded.positions[number]): label for number, label in labels if embedded.has(number)}
        return {row: label for row, label in sorted(found.items()) if not self.awaited[row]}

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
        return replace(data, turns=turns, superseded=self._superseded(), rounds=rounds)

    @cached_property
    def before_guesses(self) -> dict[int, Label]:
        """By number, the labels that changed once a guess was shown. Figures and tests keep to these, since people go
        back only to the rows where the classifier disagrees."""
        events, now = set(self.seen_with.values()), self.history.labels
        earlier = {each.row: each.label for each in self.history.answers if each.event in events and each.row in now}
        return {
            number: label
            for number, label in earlier.items()
            if label is not None and as_text(label) != as_text(now[number])
        }

    def _superseded(self) -> np.ndarray | None:
        if not (changed := self.before_guesses):
            return None
        found = np.full(len(self.embedded.data), None)
        found[self.embedded.positions[list(changed)]] = list(changed.values())
        return found

    @cached_property
    def split(self) -> Split:
        return split_of(self.data)

    @property
    def can_fit(self) -> bool:
        return len(self.data.task) > 1 and len(set(self.data.labels[self.split.fitted].tolist())) > 1

    @property
    def open_rows(self) -> np.ndarray:
        """What the chooser may pick from."""
        return np.flatnonzero(self.in_traffic & ~self.embedded.reserved & ~self.offered)
