"""A pool and the sheets that came back, as labelled rows."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.core.files import as_path
from shotcast.core.results import Label
from shotcast.data.checks import check_options
from shotcast.data.dataset import Dataset, as_dataset
from shotcast.data.embeddings import Embeddings, Unlabelled
from shotcast.data.read.frames import is_source
from shotcast.data.read.loading import read_unasked
from shotcast.data.read.parts import joined
from shotcast.data.rows import Layout, Reading
from shotcast.data.split import Split, split_of
from shotcast.data.split.reserve import FIRST_SHARE, Reserve
from shotcast.project.sheet_labels import labels_of
from shotcast.project.sheet_rows import rows_of
from shotcast.project.sheets import SHEET, Entry, ids_of, read_sheet

_FAIR = ("random", "test")
_NO_POOL = "Sheets label the unlabelled rows of a pool, and there are none. Give the pool first."


@dataclass(frozen=True, eq=False)
class Pile:
    """The books of a project, as far as its sheets tell them."""

    data: Dataset
    blank: Mapping[int, str] = field(default_factory=dict)
    """The rows that were offered and have no label, with the role of their first offer."""
    declined: np.ndarray = field(default_factory=lambda: np.arange(0))
    """Chosen rows that were left blank twice."""
    seed: int | None = None
    version: int = SHEET.version
    several: bool = False
    """Whether its sheets ask for tags, though it may have none yet."""

    def reserve(self, split: Split, seed: int) -> Reserve:
        return split.reserve(seed) if self.version > 1 else Reserve(self.data, self.data.groups, seed, FIRST_SHARE)

    def labelled(self) -> Dataset:
        if len(labels := self.data.task.values) < 2:
            found = f"only the label {str(labels[0])!r}" if labels else "no labels"
            raise InputError(f"The sheets hold {found} so far. Fill in more, or run `shotcast suggest` for other rows.")
        return self.data


def as_pool(given: Any) -> Dataset:
    """`Embeddings`, `Unlabelled` or an array; or a file or a DataFrame, whose examples get the default encoder."""
    if isinstance(given, Embeddings | Unlabelled):
        return given.dataset
    if not is_source(given):
        return as_dataset(given)
    from shotcast.encoding.embedding import default_encoder
    from shotcast.encoding.encoder import FINAL, Options
    from shotcast.encoding.pipeline import encode_parts

    parts = read_unasked(given, Layout(labelled=None, pile=True))
    if parts[0].raw:
        parts = encode_parts(parts, default_encoder(parts[0]), [FINAL], Options(), None)[FINAL]
    return joined(*parts)


def with_sheets(pool: Any, sheets: Iterable[str | PathLike[str]], **options: Any) -> Embeddings:
    """The pool, with the labels of the sheets that `suggest` wrote for it. Blank rows stay unlabelled.

    `encoding`, `no_label`, `keep_label` and `separator` say how to read the sheets, as in `load`.
    """
    check_options(options, Reading)
    paths = [sheets] if isinstance(sheets, str | PathLike) else list(sheets)
    return Embeddings.of(gather(as_pool(pool), paths, Reading(**options)).labelled())


def gather(data: Dataset, sheets: Sequence[str | PathLike[str]], reading: Reading) -> Pile:
    if data.known.all():
        raise InputError(_NO_POOL)
    data, read = data.with_numbered_pool(), [read_sheet(as_path(path), reading.encoding) for path in sheets]
    entries, caveats = [entry for some, _ in read for entry in some], [note for _, notes in read for note in notes]
    told = any(entry.several for entry in entries) or reading.separator not in (None, "none")
    several = not data.task.exclusive if data.known.any() else told or None
    if not entries:
        return Pile(data, several=bool(several))
    if len(seeds := {entry.seed for entry in entries} - {None}) > 1:
        raise InputError("The sheets were made with different seeds, so their test rows are no fair draw. Keep one's.")
    if stray := next((entry for entry in entries if not entry.role), None):
        raise InputError(f"{stray.place}: this sheet is a project's. Bring it in with: shotcast add PROJECT SHEET")
    version = 1 if any(entry.version == 1 for entry in entries) else SHEET.version
    pile = Pile(data, seed=next(iter(seeds), None), version=version, several=bool(several))
    lines = _by_row([row for some, _ in read for row in rows_of(data, some)], entries)
    labels, notes = labels_of([some for some, _ in read], data.task.classes, reading, several)
    reserve = pile.reserve(split_of(data), pile.seed or 0)
    roles = _roles(lines, reserve, caveats)
    filled = {row: found for row, some in lines.items() if (found := _filled(some, labels, caveats))}
    blank = {row: role for row, role in roles.items() if row not in filled}
    if blank:
        caveats.append(Caveat(Kind.SHEETS_UNFINISHED, f"The sheets leave {count(len(blank), 'row')} blank."))
    present, last = {entry.round for entry in entries}, max(entry.round for entry in entries)
    if missing := [turn for turn in range(data.rounds.last + 1, last) if turn not in present]:
        note = f"There is no sheet of round {listing(missing)}, so its labels are left out. Give every sheet."
        caveats.append(Caveat(Kind.ROUND_MISSING, note))

    passed, waiting = ({role: _blank(lines, roles, filled, role, reserve)[side] for role in _FAIR} for side in (0, 1))
    removed = {role: _removed(lines, role) for role in _FAIR}
    if passed["test"] or removed["test"]:
        names = [*ids_of(data, np.array(passed["test"], np.intp)), *["a deleted line"] * removed["test"]]
        caveats.append(Caveat(Kind.SKIPPED_TEST_ROWS, f"The test rows that were passed over: {listing(names, 10)}."))
    answered = max((some[-1].round for some in filled.values()), default=0)
    tested = min((lines[row][0].round for row in filled if roles[row] == "test"), default=None)
    # Each round from the first test rows on is one more look at them.
    look = answered if pile.version == 1 or data.rounds.look else tested and answered - tested + 1
    rounds = replace(
        data.rounds,
        look=max(look or 0, data.rounds.look or 0) or None,
        blank_tests=data.rounds.blank_tests + len(passed["test"]) + removed["test"],
        blank_random=data.rounds.blank_random + len(passed["random"]) + removed["random"],
        open_tests=sum(lines[row][0].round <= answered for row in waiting["test"]),
        seed=pile.seed or 0,
        last=max(last, data.rounds.last),
    )
    data = replace(_with_labels(data, filled, labels, roles).noting(*caveats, *notes), rounds=rounds)
    twice = [row for row, role in blank.items() if role == "chosen" and len({each.round for each in lines[row]}) > 1]
    return replace(pile, data=data, blank=blank, declined=np.array(sorted(twice), np.intp))


def _by_row(rows: Sequence[int], entries: Sequence[Entry]) -> dict[int, list[Entry]]:
    lines = defaultdict(list)
    for row, entry in sorted(zip(rows, entries, strict=True), key=lambda line: line[1].round):
        lines[row].append(entry)
    return dict(lines)


def _roles(lines: Mapping[int, list[Entry]], reserve: Reserve, caveats: list[str]) -> dict[int, str]:
    """That of each row's first offer. Where only a cell says that a row is a fair draw, the reserve has to agree."""
    roles = {row: some[0].role for row, some in lines.items()}
    claimed = [row for row, some in lines.items() if some[0].role in _FAIR and some[0].alike is None]
    if false := np.setdiff1d(claimed, reserve.queue()).astype(int).tolist() if claimed else []:
        note = f"{count(len(false), 'row')} with the role 'test' or 'random' are no random draw from this pool"
        caveats.append(Caveat(Kind.NOT_TEST_ROWS, f"{note}, and count as chosen."))
    return roles | dict.fromkeys(false, "chosen")


def _filled(lines: Sequence[Entry], labels: Mapping[Entry, Label], caveats: list[str]) -> list[Entry]:
    """A row's lines that have a label. A later round corrects an earlier; within one, nothing says which is right."""
    filled = [entry for entry in lines if entry in labels]
    for earlier, later in pairwise(filled):
        if labels[earlier] != labels[later]:
            both = f"{earlier.place} says {earlier.label!r} of {later.id!r}, and {later.place} says {later.label!r}"
            if earlier.round == later.round:
                raise InputError(f"{both}. Make them agree, or give only one of the sheets.")
            caveats.append(Caveat(Kind.LABEL_CORRECTED, f"{both}, which stands."))
    return filled


def _blank(
    lines: Mapping[int, list[Entry]], roles: Mapping[int, str], filled: Container[int], role: str, reserve: Reserve
) -> tuple[list[int], list[int]]:
    """Of the fair rows of one role that were offered: those that were passed over, and those still to be reached."""
    rows = [row for row in lines if roles[row] == role]
    if all(row in filled for row in rows):
        return [], []
    rows.sort(key=lambda row: (lines[row][0].round, reserve.draws[row]))
    reached = max((position for position, row in enumerate(rows) if row in filled), default=-1)
    return [row for row in rows[: reached + 1] if row not in filled], rows[reached + 1 :]


def _removed(lines: Mapping[int, list[Entry]], role: str) -> int:
    """How many fair rows of one role were offered, and have lost their lines."""
    offers = {(row, each.round, each.alike) for row, some in lines.items() for each in some if each.role == role}
    found = Counter((turn, alike) for _, turn, alike in offers if alike)
    return sum(max(alike - number, 0) for (_, alike), number in found.items())


def _with_labels(
    data: Dataset, filled: Mapping[int, list[Entry]], labels: Mapping[Entry, Label], roles: Mapping[int, str]
) -> Dataset:
    rows = sorted(filled)
    turns, superseded = np.zeros(len(data)) if data.turns is None else data.turns.copy(), np.full(len(data), None)
    for row in rows:
        first, last = filled[row][0], filled[row][-1]
        turns[row] = first.round
        if roles[row] == "random" and labels[first] != labels[last]:  # a report may have shown a guess
            superseded[row] = labels[first]
    if rows:
        data = data.labelled(np.array(rows), [labels[filled[row][-1]] for row in rows], [roles[row] for row in rows])
    return replace(data, turns=turns, superseded=superseded)
