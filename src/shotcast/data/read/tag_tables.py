"""Tags that are spread over a table as yes and no: a column for each tag, or a row for each example and tag."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from shotcast.core.errors import InputError
from shotcast.data.checks import as_text
from shotcast.data.read import names
from shotcast.data.read.labels import blank_means_no_tag, words
from shotcast.data.read.names import like
from shotcast.data.read.table import Table, is_missing
from shotcast.data.rows import Layout
from shotcast.data.tags import TagSet

YES, NO, BLANK, TICK = range(4)
_ANSWERS = {
    **dict.fromkeys(("1", "true", "yes", "y", "t", "wahr", "ja"), YES),
    **dict.fromkeys(("0", "false", "no", "n", "f", "falsch", "nein"), NO),
    **dict.fromkeys(("", "nan"), BLANK),
    **dict.fromkeys(("x", "\u2713", "\u2714"), TICK),
}


@lru_cache(maxsize=256)
def _word(cell: str) -> str:
    return re.sub(r"(?<=^[01])([.,]0+)?(e\+0+)?$", "", unicodedata.normalize("NFKC", cell).strip().casefold())


def _texts(table: Table, name: str) -> list[str]:
    return ["" if is_missing(cell) else as_text(cell).strip() for cell in table.cells(name).tolist()]


def is_yes_or_no(table: Table, name: str) -> bool:
    """But for a few slips, which reading it then refuses by line."""
    head = [_word(as_text(cell)) in _ANSWERS for cell in table.head(name)]
    return table.kind(name) in ("whole", "number", "text") and sum(head) >= 0.9 * len(head)


def _answers(table: Table, name: str, layout: Layout) -> np.ndarray:
    known = _ANSWERS | dict.fromkeys(map(_word, words(layout.no_label)), BLANK)
    cells = _texts(table, name)
    answers = np.array([known.get(_word(cell), -1) for cell in cells])
    if odd := np.flatnonzero(answers < 0).tolist():
        raise InputError(
            f"{table.path}, {table.where(odd[:1])}: {cells[odd[0]]!r} in {name!r} is neither a yes nor a no. Write 1 "
            "or 0; or if it stands for no answer, give it with --no-label."
        )
    return answers


def from_columns(table: Table, columns: list[str], layout: Layout) -> list[TagSet | None]:
    """Beside a column's zeros, a blank is a tag that nobody was asked about. Beside ticks alone, it is a no."""
    answers = np.stack([_answers(table, name, layout) for name in columns], axis=1)
    untouched, has_no = (answers == BLANK).all(axis=1), (answers == NO).any(axis=0)
    ticked = ~has_no & ((answers == TICK).any(axis=0) | ~has_no.any())
    if ticked.all() and untouched.any() and blank_means_no_tag(table, np.flatnonzero(untouched).tolist(), layout):
        untouched[:] = False
    tags, (lines, alike) = np.array(columns, object), np.unique(answers, axis=0, return_inverse=True)
    labels = [TagSet.of(tags[(line == YES) | (line == TICK)], tags[(line == BLANK) & ~ticked]) for line in lines]
    return [None if none else labels[line] for line, none in zip(alike.ravel(), untouched, strict=True)]


def with_a_row_each(table: Table, layout: Layout) -> Table:
    """A table with a row for each example and tag, as one with a row for each example. Any other stays as it is."""
    usual = [name for each in names.LABELS for name in table.called(each)]
    if layout.tag is None and (layout.label is not None or len(usual) + len(table.called(["tag", "tag_name"])) < 2):
        return table
    tag = None if layout.tag is None else table.named(layout.tag, "--tag")
    if layout.label is None:
        answers = [name for name in table.columns if name != tag and is_yes_or_no(table, name)]
        answers = [name for name in usual if name in answers][:1] or answers
    else:
        answers = [table.named(layout.label, "--label")]
    if tag is None:
        return _unless_unclear(table, answers[0], layout) if usual[0] in answers[:1] else table
    if len(answers) != 1:
        raise table.which("yes or no", "--label", answers or list(table.columns))
    return _gathered(table, tag, answers[0], layout)


def _examples(table: Table, layout: Layout, taken: Collection[str]) -> list[tuple[str, ...]]:
    """What tells one example from another."""
    usual = table.called((*names.TEXTS, *names.IMAGES, *names.FEATURES))
    rest = [name for name in table.columns if name not in taken and not like(name, names.BOOKKEEPING)]
    columns = table.asked(layout) or usual or rest or list(table.columns)
    return list(zip(*(_texts(table, name) for name in columns), strict=True))


def _unless_unclear(table: Table, answer: str, layout: Layout) -> Table:
    """A plain `category` may only describe the row, so it is asked about where examples come under several."""
    for name in table.called(("category_name", "tag_name", "tag", "category", "intent")):
        if name == answer or table.noun == "array":
            continue
        tags, examples = _texts(table, name), _examples(table, layout, (name, answer))
        restates = len(set(zip(tags, _texts(table, answer), strict=True))) == len(set(tags)) == 2
        repeated = len(set(zip(examples, tags, strict=True))) > 1.1 * len(set(examples))
        if not restates and len(set(tags)) > 1 and (repeated or not like(name, "category", "intent")):
            raise InputError(
                f"{table.path} has a yes or no in {answer!r}, beside {name!r}. If each row says whether that tag "
                f"applies, give --tag {name!r}; if yes and no are the classes, give --label {answer!r}."
            )
    return table


def _gathered(table: Table, tag: str, answer: str, layout: Layout) -> Table:
    import pyarrow as pa

    said: dict[tuple[str, ...], dict[str, bool]] = {}
    first: dict[tuple[str, ...], int] = {}
    tags = [unicodedata.normalize("NFC", name) for name in _texts(table, tag)]
    lines = zip(_examples(table, layout, (tag, answer)), tags, _answers(table, answer, layout).tolist(), strict=True)
    for row, (example, name, given) in enumerate(lines):
        own, _ = said.setdefault(example, {}), first.setdefault(example, row)
        if given != BLANK and (not name or own.setdefault(name, given != NO) != (given != NO)):
            cause = f"an earlier row says the opposite of {name!r}. Keep one" if name else "no tag is named. Name it"
            raise InputError(f"{table.path}, {table.where([row])}: {cause}.")
    every, rows = {name for own in said.values() for name in own}, list(first.values())
    labels = (TagSet.of(filter(own.get, own), every - own.keys()) if own else None for own in said.values())

    def taken(name: str) -> Any:
        return pa.chunked_array([pa.array(chunk) for chunk in table.chunks(name)]).take(rows).chunks

    columns: dict[str, Any] = {name: partial(taken, name) for name in table.columns if name not in (tag, answer)}
    return replace(
        table,
        columns=columns | {answer if layout.label else "label": np.fromiter(labels, object, len(rows)).view},
        rows=len(rows),
        lines=table.lines and [table.lines[row] for row in rows],
        splits=table.splits and [table.splits[row] for row in rows],
    )
