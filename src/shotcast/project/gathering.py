"""A pool and the sheets that came back, as labelled rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from shotcast.choosing import reserve
from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError, count, listing
from shotcast.core.files import as_path
from shotcast.core.results import Label
from shotcast.data.embeddings import Embeddings, Rounds, Unlabelled
from shotcast.data.extending import extended
from shotcast.data.spelling import bare, tidied
from shotcast.project.sheets import Entry, ids_of, marks, read_sheet


@dataclass(frozen=True, eq=False)
class Gathered:
    """Rows are places in `pool`."""

    earlier: Embeddings | None
    pool: Unlabelled
    rows: np.ndarray
    labels: list[Label]
    roles: list[str]
    shunned: np.ndarray
    """Chosen rows that were left blank twice."""
    rounds: Rounds
    last_round: int
    seed: int | None
    caveats: tuple[str, ...]

    @property
    def unlabelled(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.pool)), self.rows)

    @property
    def has_classes(self) -> bool:
        return self.earlier is not None or len(set(self.labels)) > 1

    def embeddings(self) -> Embeddings:
        if not self.has_classes:
            found = f"only the label {self.labels[0]!r}" if self.labels else "no labels"
            raise InputError(f"The sheets hold {found} so far. Fill in more, or run `shotcast suggest` for other rows.")
        rest = self.unlabelled
        if not len(self.rows) and self.earlier is not None:
            return self.earlier
        more = self.pool.take(self.rows)
        unlabelled = self.pool.take(rest) if len(rest) else None
        return extended(self.earlier, more, self.labels, self.roles, unlabelled, self.rounds, self.caveats)


def with_sheets(
    pool: Embeddings | Unlabelled, sheets: Iterable[str | PathLike[str]], *, encoding: str | None = None
) -> Embeddings:
    """The pool, with the labels of the sheets that `suggest` wrote for it. Blank rows stay unlabelled."""
    return gather(pool, [sheets] if isinstance(sheets, str | PathLike) else list(sheets), encoding).embeddings()


def gather(given: Embeddings | Unlabelled, sheets: Sequence[str | PathLike[str]], encoding: str | None) -> Gathered:
    earlier, pool = (given, given.unlabelled) if isinstance(given, Embeddings) else (None, given)
    if not isinstance(pool, Unlabelled):
        raise InputError("Sheets label the unlabelled rows of a pool, and there are none. Give the pool first.")
    if pool.ids is None:  # they have to stay the same as rows leave the pool
        pool = pool.numbered()
    read = [read_sheet(as_path(path), encoding) for path in sheets]
    entries, caveats = [entry for some, _ in read for entry in some], [note for _, notes in read for note in notes]
    if len(seeds := {entry.seed for entry in entries} - {None}) > 1:
        raise InputError("The sheets were made with different seeds, so their test rows are no fair draw. Keep one's.")
    seed, places = next(iter(seeds), None), _places(pool, entries)
    filled = _latest([(row, entry) for row, entry in zip(places, entries, strict=True) if entry.label], caveats)
    rows = np.array(sorted(filled), np.intp)
    labels, notes = tidied([filled[row].label for row in rows], earlier.classes if earlier else ())

    # The reserve, not the role's cell, says which rows are a fair draw, and in which order.
    waiting = reserve.queue(pool, reserve.lots(pool, seed or 0, earlier), seed or 0, earlier)
    claimed = np.array([filled[row].role == "test" for row in rows], bool)
    tested = claimed & np.isin(rows, waiting)
    if (claimed & ~tested).any():
        note = f"{count(int((claimed & ~tested).sum()), 'row')} with the role 'test' are no random draw from this pool"
        notes.append(Caveat("not_test_rows", f"{note}, and count as chosen.", "promise"))
    reach = np.flatnonzero(np.isin(waiting, rows[tested])).max(initial=-1) + 1
    before = earlier.rounds if earlier else Rounds()
    blanks = int(reach - tested.sum()) + before.blank_tests
    if gaps := ids_of(pool, np.setdiff1d(waiting[:reach], rows[tested])):
        notes.append(
            Caveat("skipped_test_rows", f"The test rows that were passed over: {listing(gaps, 10)}.", "promise")
        )
    if open_rows := set(places) - set(filled):
        notes.append(Caveat("sheets_unfinished", f"The sheets leave {count(len(open_rows), 'row')} blank.", "input"))
    if to_do := int(np.isin(waiting[reach:], list(open_rows)).sum()):
        note = (
            f"{count(to_do, 'test row')} at the end of the sheets can still be labelled. Do so before you rely on this."
        )
        notes.append(Caveat("test_rows_open", note, "promise"))

    left = Counter(row for row, _ in {(row, entry.round) for row, entry in zip(places, entries, strict=True)})
    shunned = np.setdiff1d([row for row in open_rows if left[row] > 1], waiting).astype(np.intp)
    look, last = (max([before.look or 0, *(entry.round for entry in some)]) for some in (filled.values(), entries))
    rounds = replace(before, look=look or None, blank_tests=blanks)
    roles = np.where(tested, "test", "chosen").tolist()
    return Gathered(earlier, pool, rows, labels, roles, shunned, rounds, last, seed, (*caveats, *notes))


def _places(pool: Unlabelled, entries: Sequence[Entry]) -> list[int]:
    """Each line's row: by its key, or by its id where the key has gone."""
    everything = np.arange(len(pool) if entries else 0)
    wanted = {entry.id for entry in entries}
    by_id = {name: row for row, name in enumerate(ids_of(pool, everything)) if name in wanted}
    named = np.array(list(by_id.values()), np.intp)
    by_mark = dict(zip(marks(pool, named).tolist(), named.tolist(), strict=True))
    if lost := [entry.mark for entry in entries if entry.mark is not None and entry.mark not in by_mark]:
        every = marks(pool, everything)
        by_mark |= {int(every[row]): int(row) for row in np.flatnonzero(np.isin(every, np.array(lost, np.uint64)))}
    places = []
    for entry in entries:
        row = by_id.get(entry.id) if entry.mark is None else by_mark.get(entry.mark)
        if row is None:
            raise InputError(
                f"{entry.place}: the pool has no unlabelled row {entry.id!r}, or has another example under that id. "
                "Give the pool that the sheet was made from, read with the same flags."
            )
        if by_id.get(entry.id, row) != row and ids_of(pool, np.array([row]))[0].lstrip("0") != entry.id:
            raise InputError(
                f"{entry.place}: the id and the key are of different rows. Sort whole rows, not one column."
            )
        places.append(row)
    return places


def _latest(lines: Iterable[tuple[int, Entry]], caveats: list[str]) -> dict[int, Entry]:
    """One line for each row. A later round corrects an earlier one; within a round, nothing says which is right."""
    found: dict[int, Entry] = {}
    for row, entry in sorted(lines, key=lambda line: line[1].round):
        if (other := found.get(row)) and bare(other.label) != bare(entry.label):
            both = f"{other.place} says {other.label!r} of {entry.id!r}, and {entry.place} says {entry.label!r}"
            if other.round == entry.round:
                raise InputError(f"{both}. Make them agree, or give only one of the sheets.")
            caveats.append(Caveat("label_corrected", f"{both}, which stands.", "input"))
        found[row] = replace(entry, role=other.role) if other else entry
    return found
