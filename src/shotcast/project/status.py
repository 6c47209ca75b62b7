"""Where a project stands."""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from shotcast.classifier.model import Model, evidence_for
from shotcast.core.results import Label, Result
from shotcast.data.checks import as_text
from shotcast.data.dataset import TEST
from shotcast.data.rounds import Rounds
from shotcast.data.task import Tags, Task
from shotcast.measuring.advice import Advice, Standing, advise, has_flattened
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.paired import Paired, paired
from shotcast.measuring.promises import Guarantee
from shotcast.measuring.rates import LEFT_OUT
from shotcast.measuring.recall import advise_on_recall
from shotcast.measuring.thresholds import Threshold
from shotcast.measuring.validation import Validation
from shotcast.project import attempts, goals, rechecks, tuning
from shotcast.project.books import Books
from shotcast.project.encoders import Encoders
from shotcast.project.history import Agreement, History
from shotcast.project.offers import OPEN, random_share
from shotcast.project.present import Moment
from shotcast.project.store import Store

FEWEST_SCORED = 10
IN_SERVICE, CURRENT = "the classifier in service", "the classifier of this moment"


@dataclass(frozen=True)
class Item:
    """A row to look at. It never says which role it has."""

    id: Label
    example: str | None
    """Its text, or its picture's path. None for bare features."""
    tags: list[Label] | None = field(default=None, compare=False)
    """For a row that is offered again, those that it has. The answer is its whole list."""
    ask: Label | None = field(default=None, compare=False)
    """The tag that came after its label, and that it may have too."""


@dataclass(frozen=True)
class NewKind:
    """Rows of a batch that are like each other, and unlike the traffic before it."""

    share: float
    """Of the batch, roughly."""
    items: tuple[Item, ...]
    """The most typical first."""


@dataclass(frozen=True, kw_only=True)
class Batch:
    source: str | None
    rows: int
    drifted: bool | None
    """None where it was not tested: the first, a small one, or one that came before any row was offered."""
    new_kinds: tuple[NewKind, ...]


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    advice: Advice
    validation: Validation | None
    """Of the classifier of this moment. None while it is too early."""
    guarantee: Guarantee | None
    """Of the newest proved classifier, which has fewer labels than that of this moment."""
    tries: tuple[float | None, ...]
    """The error that each try on this traffic proved; None for one that is open, or was abandoned."""
    thresholds: tuple[Threshold, ...] = ()
    """The recalls that the newest proved classifier guarantees. It then has no `guarantee`."""
    recall_tries: tuple[bool | None, ...] = ()
    """As `tries`, for those at recalls: whether all were proved."""
    comparison: Paired | None
    """Of the classifier of this moment with the one in service, on random rows that the latter never saw."""
    agreement: Agreement | None
    batches: tuple[Batch, ...]
    rows: dict[str, int]
    """How many there are in "all", and how many are "labelled", "skipped", "not embedded" and "unusable"."""
    out: dict[str, int]
    """By person, the rows that were offered and have not come back."""
    encoder: str | None
    caveats: tuple[str, ...]


def with_tags(store: Store, items: dict[int, Item]) -> list[Item]:
    """Those that are asked again say what they have."""
    if again := {row: asked for row, asked in rechecks.waiting(store).items() if row in items}:
        past = History(store)
        for row in again.keys() & past.labels.keys():
            since, tag = again[row]
            ask = None if tag is None else past.relabelled(tag, since)
            items[row] = replace(items[row], tags=past.latest[row].names, ask=ask)
    return list(items.values())


def batches_of(store: Store) -> tuple[Batch, ...]:
    found, traffic = [], 0
    sizes = dict(store.run("SELECT batch, count(*) FROM rows GROUP BY batch"))
    for batch, source, now, p_value, kinds in store.run("SELECT batch, source, traffic, p_value, kinds FROM batches"):
        new = [
            NewKind(kind["share"], tuple(Item(*store.shown(row)) for row in kind["rows"][:20]))
            for kind in json.loads(kinds or "[]")
        ]
        drifted = None if p_value is None else now > traffic
        found.append(Batch(source=source, rows=sizes[batch], drifted=drifted, new_kinds=tuple(new)))
        traffic = max(traffic, now or 0)
    return tuple(found)


def rows_out(store: Store) -> dict[str, int]:
    return dict(store.run(f"SELECT person, count(*) FROM offers WHERE {OPEN} GROUP BY person"))


def standing_of(store: Store, books: Books | None, waiting: int) -> Standing:
    """Rows that are `waiting` to be embedded will fall on the two sides as the others have."""
    reserve = store.value("SELECT count(*) FROM reserve WHERE traffic = ?", store.traffic)
    last = next((each for each in reversed(attempts.attempts(store)) if each.traffic == store.traffic), None)
    labels, wait = len(books.labels) if books else 0, 0
    if books and last and last.closed_at is not None:
        since = sum(event > last.closed_at for event in books.history.first_events.values())
        wait = max(max(20, (labels - since) // 10) - since, 0)
    return Standing(
        target=store.setting("target"),
        delta=store.setting("delta") * Rounds(attempt=attempts.next_number(store)).share,
        labels=max(labels, 1),
        open_rows=(len(books.open_rows) if books else 0) + waiting - waiting // 3,
        reserve=reserve + waiting // 3,
        random_share=random_share(store),
        earlier=store.setting("advice"),
        figure=(Tags if store.setting("several") else Task).figure,
        wait=wait,
        min_recall=goals.recalls_of(store, books.history if books else None) or None,
    )


def advice_for(
    encoders: Encoders, past: History, moment: Moment | None, validation: Validation | None, now: Standing
) -> Advice:
    store = encoders.store
    if test := attempts.open_attempt(store):
        left, size = attempts.unanswered(store, test), len(attempts.test_rows(store, test))
        return now.advice("testing", "test_open", more=left, test_rows=size)
    if any(each.traffic == store.traffic and each.proves(store, past) for each in attempts.attempts(store)):
        return now.advice("proved", "met")
    if (
        not validation
        and (not store.value("SELECT 1 FROM batches WHERE is_traffic") or rows_out(store))
        and not now.reserve
    ):
        return now.advice("label", "too_early")
    if now.min_recall:
        taught = set(map(as_text, moment.books.taught if moment else past.classes))
        unseen = [name for name in now.min_recall if as_text(name) not in taught]
        advice = advise_on_recall(moment.catches if moment else [], unseen, now)
    else:
        advice = advise(validation.measured, validation.growth, now) if validation else advise(None, None, now)
    if advice.kind != now.earlier:
        store.set(advice=advice.kind)
    if validation and not store.setting("tuning") and tuning.can_tune(encoders):
        return replace(advice, tune=has_flattened(advice, validation.measured, validation.growth))
    return advice


def compared(encoders: Encoders, old: Model, since: int, books: Books, evidence: Evidence) -> Paired | None:
    """The old classifier was fitted or tested on the labels up to event `since`."""
    first_events, numbers, split = books.history.first_events, books.embedded.numbers, books.split
    seen = books.embedded.rows([number for number, event in first_events.items() if event <= since])
    rows = evidence.random.rows[~np.isin(split.groups[evidence.random.rows], split.groups[seen])]
    if len(rows) < FEWEST_SCORED:
        return None
    data = replace(books.data.take(rows), roles=np.full(len(rows), TEST, np.uint8), repeats=True)
    theirs = replace(evidence_for(old, tuning.as_seen_by(encoders, old, data)).test, rows=rows)
    skips = (answer for answer in books.history.latest.values() if answer.label is None and answer.event > since)
    blanks = int(np.isin(numbers[books.fair], [answer.row for answer in skips]).sum())
    return paired((CURRENT, IN_SERVICE), evidence.random, theirs, blanks=blanks, discount=LEFT_OUT)
