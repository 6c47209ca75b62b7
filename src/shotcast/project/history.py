"""Labels as events. Nothing is overwritten, so a correction, an undo and two people's agreement are all queries."""

import json
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from shotcast.core.errors import InputError, listing
from shotcast.core.results import Interval, Label
from shotcast.data.checks import as_text
from shotcast.data.tags import TagSet
from shotcast.measuring.rates import wilson
from shotcast.project.late_tags import IN_DOUBT, Late, chance_of_none
from shotcast.project.store import Store

Said: TypeAlias = Label | list[Label]
"""A row's label as users get it: its class, or its tags in order."""
_THEIRS = "person = coalesce(?, person)"


@dataclass(frozen=True)
class Answer:
    """What one person said of one row. The label is under its class's present name, and None for a skip."""

    event: int
    row: int
    label: Said | None
    by: str
    time: float
    undone: bool
    unknown: tuple[Label, ...] = ()
    """The tags that it leaves open, beside any that came later."""

    @property
    def names(self) -> list[Label]:
        return self.label if isinstance(self.label, list) else [] if self.label is None else [self.label]


@dataclass(frozen=True)
class Class:
    name: Label
    rows: int
    description: str | None


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Of the rows that two people have labelled."""

    rows: int
    share: float
    interval: Interval
    disputed: dict[Label, dict[str, Said]]
    """By id, what each said. The latest label stands, until one of them or a third person labels the row again."""


def as_label(label: Any) -> Label | TagSet:
    if isinstance(label, TagSet):
        return TagSet.of(map(as_name, label.present), map(as_name, label.unknown))
    many = isinstance(label, list | tuple | set | frozenset) or (isinstance(label, np.ndarray) and label.ndim == 1)
    return TagSet.of(map(as_name, label)) if many else as_name(label)


def as_name(label: Any) -> Label:
    if isinstance(label, Integral) and abs(int(label)) < 1 << 63:
        return int(label)
    if not isinstance(label, str) or not label.strip():
        raise InputError(f"A label is one text or one whole number, not {label!r}. To pass over a row, skip it.")
    return str(label).encode(errors="replace").decode()


def as_person(by: Any) -> str:
    if not isinstance(by, str | None):
        raise InputError(f"`by` is a person's name, not {by!r}.")
    return (by or "").strip().encode(errors="replace").decode()


def record(
    store: Store,
    kind: Literal["label", "skip", "rename", "merge", "describe"],
    changes: Iterable[tuple[int | None, Said | TagSet | None, Label | None]],
    person: str,
    source: str | None = None,
) -> None:
    """Each change is a row, a label, and an old label or a description. One undo takes them all back."""
    with store.writing():
        action, now, several = store.last_event + 1, time.time(), store.setting("several", False)
        if kind == "label":
            changes = [(row, _as_stored(as_label(label), several), old) for row, label, old in changes]
        store.run_each(
            "INSERT INTO events (action, kind, row, label, old, person, time, source) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(action, kind, *change, person, now, source) for change in changes],
        )


def _as_stored(label: Label | TagSet, several: bool) -> Any:
    """Tags are stored as bytes, which no name is."""
    if several:
        tags = label if isinstance(label, TagSet) else TagSet((label,))
        return json.dumps([tags.present, tags.unknown]).encode()
    if isinstance(label, TagSet):
        raise InputError(
            f"A label in this project is one text or one whole number, not {list(label)!r}. For several a row, "
            "make a project with several=True (--several)."
        )
    return label


def _in_order(names: Iterable[Label]) -> list[Label]:
    return sorted({as_text(name): name for name in names}.values(), key=as_text)


def undo(store: Store, person: str | None) -> bool:
    """Take back that person's latest action, or with None, anyone's."""
    with store.writing():
        action = store.value(
            f"SELECT action FROM events WHERE undone IS NULL AND {_THEIRS} ORDER BY event DESC LIMIT 1",
            person,
        )
        return action is not None and take_back(store, action)


def take_back(store: Store, action: int) -> bool:
    for new, old, when in store.run("SELECT label, old, time FROM events WHERE event = ? AND kind = 'rename'", action):
        if _built_on(store, when):
            raise InputError(f"The name {new!r} has been used since. To go back, rename it to {old!r}.")
    store.run("UPDATE events SET undone = ? WHERE event >= ? AND action = ?", time.time(), action, action)
    return True


def redo(store: Store, person: str | None) -> bool:
    """Put back the action that was undone last, unless that person has done something since."""
    with store.writing():
        found = store.run(
            f"SELECT action, undone FROM events WHERE undone AND {_THEIRS} ORDER BY undone DESC LIMIT 1", person
        )
        if not found or store.value(f"SELECT 1 FROM events WHERE time > ? AND {_THEIRS}", found[0][1], person):
            return False
        return put_back(store, found[0][0])


def put_back(store: Store, action: int) -> bool:
    undone = store.value("SELECT undone FROM events WHERE event = ? AND kind IN ('rename', 'merge')", action)
    if undone and _built_on(store, undone):
        return False
    store.run("UPDATE events SET undone = NULL WHERE action = ?", action)
    return True


def _built_on(store: Store, since: float) -> bool:
    """Whether a label or a stored classifier has taken the classes' names since that time."""
    times = "SELECT time FROM events WHERE undone IS NULL UNION ALL SELECT time FROM attempts UNION ALL "
    return bool(store.value(f"SELECT 1 FROM ({times} SELECT time FROM classifiers) WHERE time > ?", since))


class History:
    """The events at one moment."""

    def __init__(self, store: Store) -> None:
        self.answers: list[Answer] = []
        self._renames: list[tuple[int, Label, Label]] = []
        self._merges: list[tuple[int, bool]] = []
        self._described: list[tuple[bool, Label, str]] = []
        self.born: dict[str, int] = {}
        """For each tag, the first event of the action that brought it. So the labels of one table know all its tags."""
        self._first_uses: dict[str, int] = {}
        later: dict[str, Label] = {}
        merged: set[str] = set()
        columns = "event, action, kind, row, label, old, person, time, undone"
        for event, action, kind, row, label, old, person, when, undone in store.run(
            f"SELECT {columns} FROM events ORDER BY event DESC"
        ):
            if isinstance(label, bytes):
                tags, unknown = (_in_order(later.get(as_text(tag), tag) for tag in each) for each in json.loads(label))
                self.answers.append(Answer(event, row, tags, person, when, undone is not None, tuple(unknown)))
                for tag in map(as_text, tags if undone is None else ()):
                    self.born[tag] = self._first_uses[tag] = action
                continue
            name = None if label is None else later.get(as_text(label), label)
            if kind in ("label", "skip"):
                self.answers.append(Answer(event, row, name, person, when, undone is not None))
            elif undone is None and name is not None and kind == "describe":
                self._described.append((as_text(label) in merged, name, old))
                self.born[as_text(name)] = action
            elif undone is None and name is not None:
                later[as_text(old)] = name
                if kind == "merge" or as_text(label) in merged:
                    merged.add(as_text(old))
                self._renames.append((event, old, label))
                self._merges.append((event, kind == "merge"))
        self.answers.reverse()
        self._renames.reverse()

    @cached_property
    def latest(self) -> dict[int, Answer]:
        """By row. A skip never takes a label's place."""
        found: dict[int, Answer] = {}
        for answer in self.answers:
            if not answer.undone and (answer.label is not None or answer.row not in found):
                found[answer.row] = answer
        return found

    @cached_property
    def labels(self) -> dict[int, Said]:
        return {row: answer.label for row, answer in self.latest.items() if answer.label is not None}

    @cached_property
    def first_events(self) -> dict[int, int]:
        """When each row first had a label."""
        return {answer.row: answer.event for answer in reversed(self.answers) if answer.label is not None}

    @property
    def classes(self) -> list[Label]:
        """Those that have a row or a description."""
        return self.classes_of(self.latest.values())

    def classes_of(self, answers: Iterable[Answer]) -> list[Label]:
        return _in_order([*(name for _, name, _ in self._described), *(n for each in answers for n in each.names)])

    def late(self, answers: Collection[Answer]) -> list[Late]:
        """The tags that are unknown on the earlier of these standing labels."""
        events, found = sorted(each.event for each in answers), []
        every = [each.event for each in self.answers if each.label is not None and not each.undone]
        uses = Counter(as_text(tag) for each in answers for tag in each.names)
        for tag in self.classes_of(answers):
            born, having = self.born[as_text(tag)], uses[as_text(tag)]
            if earlier := bisect_left(events, born):
                # A tag that is described and then used at once was brought by that row too.
                met = having and self._first_uses[as_text(tag)] <= every[bisect_left(every, born)]
                found.append(Late(tag, born, chance_of_none(len(events), len(events) - earlier, having) if met else 0))
        return [each for each in found if each.chance < IN_DOUBT]

    @property
    def tag_sets(self) -> dict[int, TagSet]:
        """By row, with what is unknown."""
        answers = [self.latest[row] for row in self.labels]
        late, tags = self.late(answers), self.classes
        return {each.row: tag_set(each, late, tags) for each in answers}

    def counted(self) -> list[Class]:
        """A class keeps its own newest description when another is merged into it."""
        sizes, descriptions = (
            Counter(as_text(name) for each in self.latest.values() for name in each.names),
            dict[str, str](),
        )
        for _, name, description in sorted(self._described, key=lambda each: each[0]):
            descriptions.setdefault(as_text(name), description)
        return [Class(name, sizes[as_text(name)], descriptions.get(as_text(name))) for name in self.classes]

    def renamed(self, names: Sequence[Label], since: int) -> list[Label]:
        """What classes are called now that had these names at event `since`."""
        for event, old, new in self._renames:
            if event > since:
                names = [new if as_text(name) == as_text(old) else name for name in names]
        return list(names)

    def relabelled(self, label: Said | TagSet, since: int) -> Any:
        """As `renamed`, for a row's label."""
        if isinstance(label, TagSet):
            return TagSet.of(self.renamed(label.present, since), self.renamed(label.unknown, since))
        return _in_order(self.renamed(label, since)) if isinstance(label, list) else self.renamed([label], since)[0]

    def merged_since(self, since: int) -> bool:
        """Whether a later rename gave a class the name of another."""
        return any(event > since and merges for event, merges in self._merges)

    def labels_at(self, event: int) -> dict[int, Said]:
        """Under their present names, with any that were undone later."""
        return {each.row: each.label for each in self.answers if each.event <= event and each.label is not None}

    def check_class(self, name: Label) -> None:
        if as_text(name) not in map(as_text, self.classes):
            raise InputError(f"No row has the label {name!r}. The classes are {listing(map(repr, self.classes), 10)}.")

    def opinions(self) -> dict[int, dict[str, Said]]:
        """For the rows that several people have labelled, each one's last label."""
        found: dict[int, dict[str, Said]] = defaultdict(dict)
        for answer in self.answers:
            if answer.label is not None and answer.by and not answer.undone:
                found[answer.row].pop(answer.by, None)
                found[answer.row][answer.by] = answer.label
        return {row: said for row, said in found.items() if len(said) > 1}


def tag_set(answer: Answer, late: Iterable[Late], tags: Iterable[Label]) -> TagSet:
    """A tag that is no longer among the `tags` is not unknown either."""
    left_open = set(map(as_text, answer.unknown))
    unknown = [tag for tag in tags if as_text(tag) in left_open] if left_open else []
    return TagSet.of(answer.names, [*unknown, *(each.tag for each in late if answer.event < each.born)])


def agreement(store: Store, history: History) -> Agreement | None:
    """Its share is of first labels, on rows that were offered twice: those that people went back to are no sample."""
    firsts: dict[int, dict[str, str]] = defaultdict(dict)
    settled = set[int]()
    twice = set(store.column("SELECT row FROM offers WHERE second"))
    for answer in history.answers:
        if answer.row in twice and answer.label is not None and not answer.undone:
            if len(firsts[answer.row]) > 1:
                settled.add(answer.row)
            firsts[answer.row].setdefault(answer.by, as_text(answer.label))
    same = [len(set(list(said.values())[:2])) == 1 for said in firsts.values() if len(said) > 1]
    if not same:
        return None
    disputed = {
        store.value("SELECT id FROM rows WHERE row = ?", row): said
        for row, said in history.opinions().items()
        if row not in settled and len(said) == 2 and len(set(map(as_text, said.values()))) > 1
    }
    share = sum(same) / len(same)
    return Agreement(rows=len(same), share=share, interval=wilson(share, len(same)), disputed=disputed)
