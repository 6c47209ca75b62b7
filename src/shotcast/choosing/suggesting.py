"""Which rows to label next."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from shotcast.choosing import reserve
from shotcast.choosing.herding import coverage, herd
from shotcast.core.backend import Array, row_slices, take_rows, to_host
from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError, whole_number
from shotcast.core.limits import check_limit
from shotcast.core.results import Label, Result
from shotcast.data.embeddings import Embeddings, Rounds, Unlabelled
from shotcast.learning.heads import Head, as_head
from shotcast.learning.learner import Learner
from shotcast.learning.sphere import on_sphere, sphere_origin

_HERDED, _SCORED, _SCREENED = 6000, 30_000, 300_000
"""The most rows that are compared in pairs, that the classifier scores, and that are searched for rare classes."""
_DOUBTFUL = 0.3
"""Once there is a classifier, the rows that count are this share of the pool: those that it is least sure of."""
_RARE, _REMOTE = 0.15, 0.05
"""This share of the picks goes to that share of the pool: the rows furthest from any label, where rare classes are."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Suggestions(Result):
    rows: np.ndarray
    """Places among the unlabelled rows. Test rows are scattered among the others."""
    roles: np.ndarray
    """For each, "chosen" or "test". Keep it with the label."""
    round: int
    seed: int = field(repr=False)
    classes: tuple[Label, ...] = field(repr=False)
    """Those that have been named so far."""
    caveats: tuple[str, ...]
    _pool: Unlabelled = field(repr=False)

    @property
    def rounds(self) -> Rounds:
        """For the `Embeddings` that take these labels, so that promises allow for one look a round."""
        return Rounds(self.round)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write a sheet to fill in, which `shotcast.with_sheets` reads back. It never replaces a file."""
        from shotcast.project.sheets import write_sheet

        write_sheet(self, path)

    def to_html(self, path: str | PathLike[str], *, sheet: str | None = None) -> None:
        """Write an offline page on which to label the rows. It saves the same sheet, under the name `sheet`."""
        from shotcast.report.html.labelling import write_page

        write_page(self, path, sheet)

    _repr_html_ = None  # type: ignore[assignment]


def suggest(
    embeddings: Any, *, count: int = 100, test: int = 0, seed: int = 0, head: str | Head = "auto"
) -> Suggestions:
    """The next `count` of the unlabelled rows to label. `test` of them are a random draw, to test on.

    `embeddings` is `Embeddings` with unlabelled rows; or where nothing is labelled yet, an array or `Unlabelled`. Keep
    one `seed` for all rounds: it fixes the reserve that test rows come from.
    """
    return next_round(embeddings, count, test, seed, head, skip=())


def next_round(embeddings: Any, count: int, test: int, seed: int, head: str | Head, skip: Any) -> Suggestions:
    """`skip` lists places that sheets have dealt with. It must hold no test row that is still to be labelled."""
    emb, pool = _split(embeddings)
    count, test, seed = whole_number("count", count), whole_number("test", test, 0), whole_number("seed", seed, 0)
    check_limit("suggestions", count)
    if test > count:
        raise InputError(f"test={test} is more than count={count}, which includes the test rows. Raise count.")
    learner, rng = Learner(as_head(head)), np.random.default_rng(seed)
    free, drawn = ~np.isin(np.arange(len(pool)), skip), reserve.lots(pool, seed, emb)
    reserved, waiting = drawn < reserve.SHARE, reserve.queue(pool, drawn, seed, emb)
    tests = waiting[free[waiting]][:test]
    if emb is not None and emb.groups is not None and pool.groups is not None:  # a group stays on one side
        free &= ~np.isin(pool.groups, emb.groups[emb.roles == "test"])

    seen, passed = np.flatnonzero(free & ~reserved), np.flatnonzero(np.isin(np.arange(len(pool)), skip) & ~reserved)
    chosen = _choose(learner, emb, pool.features, seen, passed, count - len(tests), rng)
    caveats = _caveats(emb, pool, seed, test, len(tests))
    if (short := count - len(tests) - len(chosen)) > 0:  # the end of the queue is the last that a test would need
        spare = np.flatnonzero(free & reserved & ~np.isin(drawn, drawn[tests]))
        chosen = np.append(chosen, spare[np.argsort(-drawn[spare])][:short])
        note = "The pool has run out, but for rows that were reserved for testing. Those are suggested too, if any."
        caveats.append(Caveat("pool_exhausted", note))
    if not len(tests) + len(chosen):
        raise InputError("No row is left to suggest. Add unlabelled rows, or fit on what is labelled.")

    # Each kind keeps its order, so a sheet that is filled from the top leaves no gap among the test rows.
    is_test = rng.permutation(len(tests) + len(chosen)) < len(tests)
    rows = np.empty(len(is_test), np.intp)
    rows[is_test], rows[~is_test] = tests, chosen
    return Suggestions(
        rows=rows,
        roles=np.where(is_test, "test", "chosen"),
        round=1 + (emb.rounds.look or 0 if emb else 0),
        seed=seed,
        classes=emb.classes if emb else (),
        caveats=tuple(caveats),
        _pool=pool,
    )


def _split(given: Any) -> tuple[Embeddings | None, Unlabelled]:
    if not isinstance(given, Embeddings):
        return None, given if isinstance(given, Unlabelled) else Unlabelled(given)
    if given.unlabelled is None:
        raise InputError("Every row has a label. Give the rows to choose from as `unlabelled`, or with --unlabelled.")
    return given, given.unlabelled


def _choose(
    learner: Learner,
    emb: Embeddings | None,
    features: Array,
    rows: np.ndarray,
    passed: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    if len(rows) <= count or not count:
        return rows[:count]
    rows, most = rng.permutation(rows), max(min(_HERDED, (1 << 25) // features.shape[1]), 2 * count)
    origin = sphere_origin(learner.sample(features, rows[:most], np.zeros(len(rows[:most]), np.intp)))

    def place(some: np.ndarray, source: Array = features) -> np.ndarray:
        placed = np.empty((len(some), len(origin)), np.float32)
        for part in row_slices(*placed.shape):
            placed[part] = on_sphere(to_host(take_rows(source, some[part])).astype(float), origin)
        return placed

    known = place(passed)
    if emb is not None:
        known = np.concatenate(
            [known, place(rng.permutation(np.flatnonzero(emb.roles != "test"))[:20_000], emb.features)]
        )

    def picks(among: np.ndarray, number: int) -> np.ndarray:
        placed = place(among)
        return among[herd(placed, coverage(placed, known), number)]

    first = picks(_doubtful(learner, emb, features, rows, 2 * count)[:most], count - int(_RARE * count))
    known, rest = np.concatenate([known, place(first)]), rows[~np.isin(rows, first)][:_SCREENED]
    return np.append(first, picks(_remote(rest, place, known, 3 * count)[:most], count - len(first)))


def _doubtful(learner: Learner, emb: Embeddings | None, features: Array, rows: np.ndarray, least: int) -> np.ndarray:
    """The rows with the smallest margins, in random order. All of them, until there are two labels a class."""
    codes = emb.codes[emb.roles != "test"] if emb else np.zeros(0)
    if emb is None or not 4 <= 2 * len(np.unique(codes)) <= len(codes):
        return rows
    labelled, rows = copy(emb), rows[: max(_SCORED, least)]
    labelled.unlabelled = None  # they would let the reserve in
    scorer = learner.fit(labelled).scorer
    margins = np.concatenate([np.ptp(np.partition(each, -2)[:, -2:], axis=1) for each in scorer.blocks(features, rows)])
    return rows[np.sort(np.argsort(margins)[: max(int(_DOUBTFUL * len(rows)), least)])]


def _remote(rows: np.ndarray, place: Callable[[np.ndarray], np.ndarray], known: np.ndarray, least: int) -> np.ndarray:
    """The rows that are least like any known one, the furthest first."""
    rows = rows[: max(int(2e11) // known.size, _HERDED, least)]
    covered = np.concatenate([coverage(place(rows[part]), known) for part in row_slices(len(rows), known.shape[1])])
    return rows[np.argsort(covered)[: max(int(_REMOTE * len(rows)), least)]]


def _caveats(emb: Embeddings | None, pool: Unlabelled, seed: int, wanted: int, found: int) -> list[Caveat]:
    caveats = []
    if found < wanted:
        note = f"The reserve had only {found:,} of the {wanted:,} test rows left. Test on rows from outside this pool."
        caveats.append(Caveat("reserve_exhausted", note, "promise"))
    if emb is not None and found and (emb.roles == "test").any():
        inside = (
            reserve.lots(Unlabelled(emb.features, emb.ids, emb.groups, examples=emb.examples), seed) < reserve.SHARE
        )
        chosen, tested = inside[emb.roles == "chosen"], inside[emb.roles == "test"]
        if chosen.sum() > len(chosen) / 10 and tested.mean() < 0.5:
            note = "Earlier rounds seem to have had another seed, so these test rows may be too easy. Keep one seed."
            caveats.append(Caveat("seed_changed", note, "promise"))
    return caveats
