"""A round of rows to label."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from shotcast.choosing.chooser import choose
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, whole_number
from shotcast.core.limits import check_limit
from shotcast.core.results import Label, Result
from shotcast.core.spreadsheets import write_csv
from shotcast.data.dataset import Dataset
from shotcast.data.rounds import Rounds
from shotcast.data.split import split_of
from shotcast.learning.heads import Head, as_head
from shotcast.learning.learner import Learner
from shotcast.measuring.advice import Advice
from shotcast.measuring.standing import advice_on_rounds
from shotcast.measuring.validation import Validation
from shotcast.project.piles import Pile, as_pool
from shotcast.project.sheets import HEADER, SHEET, sheet_lines


@dataclass(frozen=True, kw_only=True, eq=False)
class Suggestions(Result):
    rows: np.ndarray
    """Positions among the unlabelled rows. Fair draws are scattered among the others."""
    roles: np.ndarray
    """For each, "chosen", "random" or "test". Keep it with the label. A project keeps them itself, and shows none."""
    round: int
    seed: int = field(repr=False)
    classes: tuple[Label, ...] = field(repr=False)
    """Those that have been named so far."""
    several: bool = field(repr=False, default=False)
    """Whether a row takes any number of tags."""
    caveats: tuple[str, ...]
    _data: Dataset = field(repr=False)
    _version: int = field(repr=False, default=SHEET.version)

    @property
    def ids(self) -> np.ndarray:
        """The rows' ids, or their index in a DataFrame. Rows with neither go by their positions."""
        data, rows = self.in_pile()
        return self.rows if data.ids is None else data.ids[rows]

    @property
    def rounds(self) -> Rounds:
        """For the `Embeddings` that take these labels, so that promises allow for one look a round."""
        return Rounds((self._data.rounds.look or 0) + 1, seed=self.seed, last=self.round)

    def in_pile(self) -> tuple[Dataset, np.ndarray]:
        return self._data, np.flatnonzero(~self._data.known)[self.rows]

    def lines(self) -> list[list[object]]:
        return sheet_lines(*self.in_pile(), self.roles.tolist(), self.round, self.seed, self._version, self.several)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write a sheet to fill in, which `shotcast.with_sheets` reads back. It never replaces a file."""
        write_csv(path, HEADER, self.lines(), new=True)


def suggest(
    embeddings: Any,
    *,
    count: int = 100,
    test: int = 0,
    random: int = 0,
    seed: int = 0,
    head: str | Head = "auto",
    several: bool = False,
) -> Suggestions:
    """The next `count` of the unlabelled rows to label. `test` and `random` of them are fair draws, in those roles.

    `embeddings` is `Embeddings` with unlabelled rows; or where nothing is labelled yet, an array or `Unlabelled`; or a
    file or a DataFrame. Keep one `seed` for all rounds: it fixes the reserve that fair rows come from. A `Project`
    keeps these books for you. With `several`, the sheet of a pile that has no labels yet asks for tags.
    """
    return next_round(Pile(as_pool(embeddings), several=several), count, test, random, seed, head)


def next_round(pile: Pile, count: int, test: int, random: int | None, seed: int, head: str | Head) -> Suggestions:
    """By default, a quarter of the rows that are not test rows are random."""
    count, test, seed = whole_number("count", count), whole_number("test", test, 0), whole_number("seed", seed, 0)
    wanted = {
        "test": test,
        "random": max(count - test, 0) // 4 if random is None else whole_number("random", random, 0),
    }
    check_limit("suggestions", count)
    if pile.data.known.all():
        raise InputError("Every row has a label. Give the rows to choose from as `unlabelled`, or with --unlabelled.")
    if pile.several and pile.data.known.any() and pile.data.task.exclusive:
        raise InputError(
            "The labelled rows have one label each, not tags. Leave out --several, or give --separator ';'."
        )
    if sum(wanted.values()) > count:
        raise InputError(f"{sum(wanted.values())} fair rows is more than count={count}, which has them. Raise count.")
    split, rng, caveats = split_of(pile.data), np.random.default_rng(seed), []
    reserve = pile.reserve(split, seed)
    if any(wanted.values()) and not reserve.fits_earlier_rounds():
        raise InputError("Earlier rounds had another seed, so these fair rows would be too easy. Give that seed.")
    offered = _fair_rows(pile, reserve.queue(), wanted)
    fair = np.concatenate(list(offered.values()))
    if len(offered["test"]) < test:
        note = f"The reserve had only {len(offered['test']):,} of the {test:,} test rows. Test on rows from elsewhere."
        caveats.append(Caveat(Kind.RESERVE_EXHAUSTED, note))

    taken = [*pile.declined, *(row for row, role in pile.blank.items() if role != "chosen")]
    rows, spare = (some[~np.isin(some, taken)] for some in reserve.open_to_the_chooser(fair))
    chosen = choose(Learner(as_head(head)), split.for_the_chooser(), rows, pile.declined, count - len(fair), rng)
    offered["chosen"] = np.append(chosen, spare[: count - len(fair) - len(chosen)])
    if len(fair) + len(chosen) < count:
        note = "The pool has run out, but for rows that were reserved for testing. Those are suggested too, if any."
        caveats.append(Caveat(Kind.POOL_EXHAUSTED, note))
    if not len(fair) + len(offered["chosen"]):
        raise InputError("No row is left to suggest. Add unlabelled rows, or fit on what is labelled.")

    # Each role keeps its order, so a sheet that is filled from the top leaves no gap among the fair rows.
    roles = rng.permutation(np.repeat(list(offered), list(map(len, offered.values()))))
    mixed = np.empty(len(roles), np.intp)
    for role, some in offered.items():
        mixed[roles == role] = some
    return Suggestions(
        rows=np.searchsorted(np.flatnonzero(~pile.data.known), mixed),
        roles=roles,
        round=max(pile.data.rounds.last, pile.data.rounds.look or 0) + 1,
        seed=seed,
        classes=pile.data.task.classes,
        caveats=tuple(caveats),
        _data=pile.data,
        _version=pile.version,
        several=pile.several or not pile.data.task.exclusive,
    )


def _fair_rows(pile: Pile, queue: np.ndarray, wanted: dict[str, int]) -> dict[str, np.ndarray]:
    """The reserve's next. One that was left blank comes again first, in the role that it had."""
    fresh, found = queue[~np.isin(queue, list(pile.blank))], {}
    for role, number in wanted.items():
        again = queue[np.isin(queue, [row for row, had in pile.blank.items() if had == role])][:number]
        new, fresh = np.split(fresh, [number - len(again)])
        found[role] = np.append(again, new)
    return found


def advise_pile(pile: Pile, found: Validation, target: float | None, seed: int) -> Advice:
    """With the reserve that the pile's sheets were drawn from."""
    split, promise = split_of(pile.data), found.guarantee
    if target and promise and 1 - promise.error_bound >= target:
        return Advice(kind="proved", reason="met", target=target)
    reserve, delta = pile.reserve(split, seed), found.options.delta
    return advice_on_rounds(split, reserve, found.measured, found.test, found.growth, target, delta)
