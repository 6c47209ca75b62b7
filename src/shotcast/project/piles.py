"""A pool and the sheets that came back, as labelled rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.core.files import as_path
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings, Unlabelled
from shotcast.data.spelling import bare, tidied
from shotcast.data.split import Split, split_of
from shotcast.data.split.reserve import Reserve
from shotcast.project.sheets import SHEET, Entry, ids_of, marks, read_sheet


@dataclass(frozen=True, eq=False)
class Pile:
    """The rows, with the labels that have come back."""

    data: Dataset
    declined: np.ndarray = field(default_factory=lambda: np.arange(0))
    """Chosen rows that were left blank twice."""
    last_round: int = 0
    seed: int | None = None
    version: int = SHEET.version

    def reserve(self, split: Split, seed: int) -> Reserve:
        return split.reserve(seed) if self.version > 1 else Reserve(self.data, self.data.groups, seed)

    def labelled(self) -> Dataset:
        if len(classes := self.data.task.classes) < 2:
            found = f"only the label {classes[0]!r}" if classes else "no labels"
            raise InputError(f"The sheets hold {found} so far. Fill in more, or run `shotcast suggest` for other rows.")
        return self.data


def with_sheets(
    pool: Embeddings | Unlabelled, sheets: Iterable[str | PathLike[str]], *, encoding: str | None = None
) -> Embeddings:
    """The pool, with the labels of the sheets that `suggest` wrote for it. Blank rows stay unlabelled."""
    if not isinstance(pool, Embeddings | Unlabelled):
        raise InputError(_NO_POOL)
    paths = [sheets] if isinstance(sheets, str | PathLike) else list(sheets)
    return Embeddings.of(gather(pool.dataset, paths, encoding).labelled())


_NO_POOL = "Sheets label the unlabelled rows of a pool, and there are none. Give the pool first."


def gather(data: Dataset, sheets: Sequence[str | PathLike[str]], encoding: str | None) -> Pile:
    if data.known.all():
        raise InputError(_NO_POOL)
    data, read = data.with_numbered_pool(), [read_sheet(as_path(path), encoding) for path in sheets]
    entries, caveats = [entry for some, _ in read for entry in some], [note for _, notes in read for note in notes]
    if not entries:
        return Pile(data, last_round=data.rounds.look or 0)
    if len(seeds := {entry.seed for entry in entries} - {None}) > 1:
        raise InputError("The sheets were made with different seeds, so their test rows are no fair draw. Keep one's.")
    offered = _rows_of(data, entries)
    filled = _latest([(row, entry) for row, entry in zip(offered, entries, strict=True) if entry.label], caveats)
    rows = np.array(sorted(filled), np.intp)
    labels, notes = tidied([filled[row].label for row in rows], data.task.classes)

    # The reserve, not the role's cell, says which rows are a fair draw, and in which order.
    pile = Pile(data, seed=next(iter(seeds), None), version=min(entry.version for entry in entries))
    waiting = pile.reserve(split_of(data), pile.seed or 0).queue()
    claimed = np.array([filled[row].role == "test" for row in rows], bool)
    tested = claimed & np.isin(rows, waiting)
    if (claimed & ~tested).any():
        note = f"{count(int((claimed & ~tested).sum()), 'row')} with the role 'test' are no random draw from this pool"
        notes.append(Caveat(Kind.NOT_TEST_ROWS, f"{note}, and count as chosen."))
    reach = np.flatnonzero(np.isin(waiting, rows[tested])).max(initial=-1) + 1
    if gaps := ids_of(data, np.setdiff1d(waiting[:reach], rows[tested])):
        note = f"The test rows that were passed over: {listing(gaps, 10)}."
        notes.append(Caveat(Kind.SKIPPED_TEST_ROWS, note))
    if blank := set(offered) - set(filled):
        notes.append(Caveat(Kind.SHEETS_UNFINISHED, f"The sheets leave {count(len(blank), 'row')} blank."))

    offers = Counter(row for row, _ in {(row, entry.round) for row, entry in zip(offered, entries, strict=True)})
    look, last = (max([data.rounds.look or 0, *(entry.round for entry in some)]) for some in (filled.values(), entries))
    rounds = replace(
        data.rounds,
        look=look or None,
        blank_tests=len(gaps) + data.rounds.blank_tests,
        open_tests=int(np.isin(waiting[reach:], list(blank)).sum()) if look == last else 0,
        seed=pile.seed or 0,
    )
    data = data.labelled(rows, labels, np.where(tested, "test", "chosen").tolist()) if len(rows) else data
    declined = np.setdiff1d([row for row in blank if offers[row] > 1], waiting).astype(np.intp)
    return replace(pile, data=replace(data.noting(*caveats, *notes), rounds=rounds), declined=declined, last_round=last)


def _rows_of(data: Dataset, entries: Sequence[Entry]) -> list[int]:
    """Each line's row: by its key, or by its id where the key has gone."""
    pool, wanted = np.flatnonzero(~data.known), {entry.id for entry in entries}
    by_id = {name: row for row, name in zip(pool.tolist(), ids_of(data, pool), strict=True) if name in wanted}
    named = np.array(list(by_id.values()), np.intp)
    by_mark = dict(zip(marks(data, named).tolist(), named.tolist(), strict=True))
    if lost := [entry.mark for entry in entries if entry.mark is not None and entry.mark not in by_mark]:
        every = marks(data, pool)
        found = np.isin(every, np.array(lost, np.uint64))
        by_mark |= dict(zip(every[found].tolist(), pool[found].tolist(), strict=True))
    rows = []
    for entry in entries:
        row = by_id.get(entry.id) if entry.mark is None else by_mark.get(entry.mark)
        if row is None:
            raise InputError(
                f"{entry.place}: the pool has no unlabelled row {entry.id!r}, or has another example under that id. "
                "Give the pool that the sheet was made from, read with the same flags."
            )
        if by_id.get(entry.id, row) != row and ids_of(data, np.array([row]))[0].lstrip("0") != entry.id:
            raise InputError(
                f"{entry.place}: the id and the key are of different rows. Sort whole rows, not one column."
            )
        rows.append(row)
    return rows


def _latest(lines: Iterable[tuple[int, Entry]], caveats: list[str]) -> dict[int, Entry]:
    """One line for each row. A later round corrects an earlier one; within a round, nothing says which is right."""
    found: dict[int, Entry] = {}
    for row, entry in sorted(lines, key=lambda line: line[1].round):
        if (other := found.get(row)) and bare(other.label) != bare(entry.label):
            both = f"{other.place} says {other.label!r} of {entry.id!r}, and {entry.place} says {entry.label!r}"
            if other.round == entry.round:
                raise InputError(f"{both}. Make them agree, or give only one of the sheets.")
            caveats.append(Caveat(Kind.LABEL_CORRECTED, f"{both}, which stands."))
        found[row] = replace(entry, role=other.role) if other else entry
    return found
