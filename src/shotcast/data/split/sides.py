"""The rows that a classifier is fitted on, scored on and tested on, and those that it may lean on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count, fraction, whole_number
from shotcast.data.dataset import CHOSEN, RANDOM, TEST, Dataset
from shotcast.data.split.folds import Folds
from shotcast.data.split.grouping import Grouping, grouping_of
from shotcast.data.split.reserve import FIRST_SHARE, Reserve

_ENOUGH_FAIR_ROWS, _FAIR_ROWS_TO_EMBED = 100, 500


@dataclass(frozen=True, eq=False, kw_only=True)
class Split:
    """Each array holds row numbers in the Dataset, ascending."""

    data: Dataset
    grouping: Grouping
    fitted: np.ndarray
    scored: np.ndarray
    """The fitted rows that are a fair draw, and so speak of traffic when they are left out."""
    test: np.ndarray
    leaked: np.ndarray
    """Test rows that share a group with a fitted or a `tuned_on` row. They are not new, and no part of `test`."""
    tuned_on: np.ndarray
    """The rows that the encoder was tuned on, with their groups. They may be fitted on, and say nothing of it."""
    neighbours: np.ndarray
    """The unlabelled rows that may shape the classifier: one of each item that has no label, and none of a test
    row's group. A fitted row leans only on those that it `may_see`."""

    @property
    def groups(self) -> np.ndarray:
        """For each row, the first row of its group."""
        return self.grouping.groups

    @property
    def has_given_groups(self) -> bool:
        return self.data.group_names is not None or self.grouping.in_blocks

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        return gathered(*self.data.caveats, *self.grouping.caveats)

    @property
    def for_encoder(self) -> np.ndarray:
        """The rows that measure an encoder: chosen ones are no sample, and a test row's label steers nothing."""
        if self.data.tests_inferred:
            return np.setdiff1d(np.flatnonzero(self.data.known & (self.data.roles != CHOSEN)), self.tuned_on)
        return self.scored

    def folds(self) -> Folds:
        """Of the fitted rows."""
        task, labels, _ = self.data.task.narrowed(self.data.labels[self.fitted])
        return Folds.of(task.class_of(labels), self.groups[self.fitted])

    def may_see(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[rows, others] A row that stands in for traffic sees nothing of its own group."""
        return self.groups[rows, None] != self.groups[others]

    def one_of_each_group(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """In random order."""
        rows = rng.permutation(rows)
        return rows[np.sort(np.unique(self.groups[rows], return_index=True)[1])]

    @property
    def mostly_distinct(self) -> bool:
        """Whether copies are few enough to be traffic's own. Then a flood of them in a batch is a change."""
        rows = np.append(self.scored, self.test)
        return int(np.count_nonzero(np.bincount(self.grouping.items[rows]))) >= 0.8 * len(rows)

    def labelled_traffic(self, rng: np.random.Generator) -> np.ndarray:
        """The random and test rows that a batch can be compared with, in random order."""
        rows = np.append(np.setdiff1d(self.scored, self.tuned_on), self.test)
        if self.mostly_distinct and not self.has_given_groups:
            return rng.permutation(rows)
        return self.one_of_each_group(rows, rng)

    def fair_rows(self, rng: np.random.Generator) -> np.ndarray:
        """Rows whose features are a fair draw, one from a group. Unlabelled, then test rows, make up a shortage."""
        rows = self.one_of_each_group(np.setdiff1d(self.scored, self.tuned_on), rng)
        for more in (self.unseen_by_the_chooser, lambda: self.test):
            if len(rows) < _ENOUGH_FAIR_ROWS:
                rows = self.one_of_each_group(np.append(rows, more()), rng)
        return rows

    def unseen_by_the_chooser(self) -> np.ndarray:
        data = self.data
        tested = np.append(self.test, np.flatnonzero(~data.known & (data.roles == TEST)))
        spoilt = np.isin(self.groups, self.groups[np.append(tested, self.tuned_on)])
        rows = np.flatnonzero(~data.known & (data.roles == RANDOM) & ~spoilt)
        if len(self.scored) == len(self.fitted) or not len(rows) or data.roles[~data.known].any():
            return rows
        return rows[self.reserve(data.rounds.seed).draws[rows] < FIRST_SHARE]

    def reserve(self, seed: int) -> Reserve:
        return Reserve(self.data, self.groups, seed)

    def without_neighbours(self) -> Split:
        return replace(self, neighbours=self.neighbours[:0])

    def for_the_chooser(self, reserved: np.ndarray | None = None) -> Split:
        """It sees no `reserved` row, and none that its own loop drew at random.

        It would avoid their neighbourhoods, and so leave each to be scored in a hole.
        """
        data, hidden = self.data, np.zeros(len(self.data), bool) if reserved is None else reserved.copy()
        hidden[self.scored] = data.rounds.last > 0 if data.turns is None else data.turns[self.scored] > 0
        fitted = self.fitted[~hidden[self.fitted]]
        return replace(self, fitted=fitted, scored=fitted[:0], neighbours=fitted[:0])

    def beside(self, reserved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fitted rows that share no group with a `reserved` row; and the others."""
        shared = np.isin(self.groups[self.fitted], self.groups[reserved])
        return self.fitted[~shared], self.fitted[shared]

    def worth_embedding(self) -> np.ndarray:
        """Through a tuned encoder: the labelled rows and a fair few others, which stay the same as labels come."""
        fair, draws = self.unseen_by_the_chooser(), np.random.default_rng(0).random(len(self.data))
        return np.union1d(np.flatnonzero(self.data.known), fair[np.argsort(draws[fair])[:_FAIR_ROWS_TO_EMBED]])

    def after_tuning(self, data: Dataset, embedded: np.ndarray, tuned_on: np.ndarray) -> Split:
        """With other features, which only the `embedded` rows have. The rest say nothing."""
        silent = np.isin(self.groups, self.groups[np.append(tuned_on, self.tuned_on)])
        silent[np.setdiff1d(np.arange(len(data)), embedded)] = True
        scored = self.scored[~silent[self.scored]]
        return replace(self.without_neighbours(), data=data, scored=scored, tuned_on=np.flatnonzero(silent))

    def without_chosen_rows(self) -> Split:
        return replace(self, fitted=self.scored)

    def why_no_fair_draw(self) -> str | None:
        """What is known to keep these rows from standing for new ones."""
        stored_by_a_run = (self.data.provenance.data or "").endswith(", source classes")
        if stored_by_a_run or any(caveat.kind == Kind.TRAINING_ROWS for caveat in self.data.caveats):
            return "the encoder was trained on these very rows, or some of them. Give rows that it never saw."
        if self.grouping.in_blocks:
            return "neighbouring rows are alike, so they are no independent draws. Give --group."
        return None

    def why_no_promise(self) -> str | None:
        """What is known to spoil the test rows."""
        rounds = self.data.rounds
        if any(caveat.kind == Kind.ROUND_MISSING for caveat in self.data.caveats):
            return "a round's sheet is missing, and its test rows with it. Give every sheet."
        if rounds.open_tests:
            return f"the last sheet still has {count(rounds.open_tests, 'test row')} to label. Finish it."
        if rounds.looks and (rounds.look or 1) > rounds.looks:
            return f"this is look {rounds.look}, past the {rounds.looks} planned. Test on fresh rows."
        return self.why_no_fair_draw()


def split_of(data: Dataset) -> Split:
    fitted, test = (np.flatnonzero(data.known & side) for side in (data.roles != TEST, data.roles == TEST))
    grouping = grouping_of(data, fitted if len(fitted) else test)
    groups, items = grouping.groups, grouping.items
    # A test that is yet to be labelled was drawn first, so there it is the fitted rows that give way.
    awaited = np.isin(groups, groups[~data.known & (data.roles == TEST)])
    fitted = fitted[~awaited[fitted]]
    tuned = np.zeros(len(data), bool) if data.tuned_on is None else np.isin(groups, groups[data.tuned_on])
    shared = np.isin(groups[test], groups[fitted]) | tuned[test]
    apart = ~data.known & ~awaited & ~np.isin(items, items[data.known]) & ~np.isin(groups, groups[test[~shared]])
    return Split(
        data=data,
        grouping=grouping,
        fitted=fitted,
        scored=fitted[(data.roles[fitted] == RANDOM) & ~tuned[fitted]],
        test=test[~shared],
        leaked=test[shared],
        tuned_on=np.flatnonzero(tuned),
        neighbours=np.flatnonzero(apart & ~tuned & (items == np.arange(len(data)))),
    )


def with_test_rows(split: Split, share: float, seed: int) -> Dataset:
    """With a random `share` of the random rows made test rows, in whole groups."""
    data, rng = split.data, np.random.default_rng(whole_number("seed", seed, least=0))
    if data.tests_inferred:  # a share that is asked for takes the place of a split's name
        split = split_of(data := replace(data, roles=np.where(data.roles == TEST, RANDOM, data.roles).astype("u1")))
    groups = split.groups[split.scored]
    drawn = rng.permutation(np.flatnonzero(np.bincount(groups)))
    drawn = drawn[: round(fraction("The share of test rows", share) * len(drawn))]
    if not len(drawn):
        raise InputError(f"A share of {share:g} of {count(len(split.scored), 'random row')} is none. Give more.")
    roles = data.roles.copy()
    roles[split.scored[np.isin(groups, drawn)]] = TEST
    return replace(data, roles=roles, tests_inferred=False)
