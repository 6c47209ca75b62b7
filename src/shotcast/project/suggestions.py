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
from shotcast.data.dataset import Dataset, Rounds, as_dataset
from shotcast.data.embeddings import Embeddings, Unlabelled
from shotcast.data.split import split_of
from shotcast.learning.heads import Head, as_head
from shotcast.learning.learner import Learner
from shotcast.project.piles import Pile
from shotcast.project.sheets import sheet_lines, write_sheet


@dataclass(frozen=True, kw_only=True, eq=False)
class Suggestions(Result):
    rows: np.ndarray
    """Positions among the unlabelled rows. Test rows are scattered among the others."""
    roles: np.ndarray
    """For each, "chosen" or "test". Keep it with the label."""
    round: int
    seed: int = field(repr=False)
    caveats: tuple[str, ...]
    _pile: Pile = field(repr=False)

    @property
    def rounds(self) -> Rounds:
        """For the `Embeddings` that take these labels, so that promises allow for one look a round."""
        return Rounds(self.round, seed=self.seed)

    @property
    def classes(self) -> tuple[Label, ...]:
        """Those that have been named so far."""
        return self._pile.data.task.classes

    def in_pile(self) -> tuple[Dataset, np.ndarray]:
        return self._pile.data, np.flatnonzero(~self._pile.data.known)[self.rows]

    def lines(self) -> list[list[object]]:
        return sheet_lines(*self.in_pile(), self.roles, self.round, self.seed, self._pile.version)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write a sheet to fill in, which `shotcast.with_sheets` reads back. It never replaces a file."""
        write_sheet(self.lines(), path)


def suggest(
    embeddings: Any, *, count: int = 100, test: int = 0, seed: int = 0, head: str | Head = "auto"
) -> Suggestions:
    """The next `count` of the unlabelled rows to label. `test` of them are a random draw, to test on.

    `embeddings` is `Embeddings` with unlabelled rows; or where nothing is labelled yet, an array or `Unlabelled`. Keep
    one `seed` for all rounds: it fixes the reserve that test rows come from.
    """
    data = embeddings.dataset if isinstance(embeddings, Embeddings | Unlabelled) else as_dataset(embeddings)
    return next_round(Pile(data, last_round=data.rounds.look or 0), count, test, seed, head)


def next_round(pile: Pile, count: int, test: int, seed: int, head: str | Head) -> Suggestions:
    count, test, seed = whole_number("count", count), whole_number("test", test, 0), whole_number("seed", seed, 0)
    check_limit("suggestions", count)
    if pile.data.known.all():
        raise InputError("Every row has a label. Give the rows to choose from as `unlabelled`, or with --unlabelled.")
    if test > count:
        raise InputError(f"test={test} is more than count={count}, which includes the test rows. Raise count.")
    split, rng, caveats = split_of(pile.data), np.random.default_rng(seed), []
    reserve = pile.reserve(split, seed)
    if test and not reserve.fits_earlier_rounds():
        raise InputError("Earlier rounds had another seed, so these test rows would be too easy. Give that seed.")
    tests = reserve.queue()[:test]
    if len(tests) < test:
        note = f"The reserve had only {len(tests):,} of the {test:,} test rows. Test on rows from outside this pool."
        caveats.append(Caveat(Kind.RESERVE_EXHAUSTED, note))

    rows, spare = (some[~np.isin(some, pile.declined)] for some in reserve.open_to_the_chooser(tests))
    chosen = choose(Learner(as_head(head)), split, rows, pile.declined, count - len(tests), rng)
    if len(tests) + len(chosen) < count:
        chosen = np.append(chosen, spare[: count - len(tests) - len(chosen)])
        note = "The pool has run out, but for rows that were reserved for testing. Those are suggested too, if any."
        caveats.append(Caveat(Kind.POOL_EXHAUSTED, note))
    if not len(tests) + len(chosen):
        raise InputError("No row is left to suggest. Add unlabelled rows, or fit on what is labelled.")

    # Each kind keeps its order, so a sheet that is filled from the top leaves no gap among the test rows.
    is_test = rng.permutation(len(tests) + len(chosen)) < len(tests)
    offered = np.empty(len(is_test), np.intp)
    offered[is_test], offered[~is_test] = tests, chosen
    return Suggestions(
        rows=np.searchsorted(np.flatnonzero(~pile.data.known), offered),
        roles=np.where(is_test, "test", "chosen"),
        round=pile.last_round + 1,
        seed=seed,
        caveats=tuple(caveats),
        _pile=pile,
    )
