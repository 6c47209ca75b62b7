"""What a classifier said of labelled rows that it had not seen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from shotcast.core.errors import InputError
from shotcast.data.checks import as_text
from shotcast.data.dataset import Dataset
from shotcast.data.split import Split
from shotcast.data.task import Task
from shotcast.learning.learner import Fitted, Learner, Scorer
from shotcast.learning.weighing import Prevalence, given_shares, row_weights


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Classes are those of the Dataset's task, which may hold some that only test rows have."""

    rows: np.ndarray
    actual: np.ndarray
    strata: np.ndarray
    """The one class that each row counts towards."""
    predicted: np.ndarray
    hits: np.ndarray
    """Whether the row is wholly right."""
    earned: np.ndarray
    stake: np.ndarray
    """As the task tallies them."""
    revised: np.ndarray
    """Whether a label that was changed after a guess would flatter the row."""
    confidence: np.ndarray
    """The probability of the predicted class."""
    own: np.ndarray
    """The probability of the actual class."""
    lead: np.ndarray
    """The actual class's score less the best other; NaN where it could not be predicted."""
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def balanced(self) -> bool:
        """Whether the classes have equal numbers of rows, which no random draw gives."""
        return bool(np.ptp(np.unique(self.actual, return_counts=True)[1]) <= 1)

    @property
    def marks(self) -> np.ndarray:
        """A number for each row, whose mean and its error are those of the task's figure (the delta method)."""
        stake = self.stake.mean() or 1.0
        figure = self.earned.mean() / stake
        return figure + (self.earned - figure * self.stake) / stake

    def take(self, kept: np.ndarray) -> Outcomes:
        return Outcomes(*(getattr(self, item.name)[kept] for item in fields(self)))

    def joined(self, *others: Outcomes) -> Outcomes:
        return Outcomes(
            *(np.concatenate([getattr(part, item.name) for part in (self, *others)]) for item in fields(self))
        )

    def weights(self, shares: np.ndarray | None) -> np.ndarray:
        """Each group counts once, and each class by its share if there are `shares`. They add up to one."""
        weights = row_weights(self.strata, self.groups, shares)
        return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Evidence:
    """A frozen classifier, with the test rows that can speak of it."""

    split: Split
    scorer: Scorer
    codes: np.ndarray
    """Each of the classifier's classes, as the Dataset numbers it."""
    prevalence: Prevalence

    @property
    def data(self) -> Dataset:
        return self.split.data

    @cached_property
    def left_out(self) -> Outcomes:
        return self.outcomes(())

    @cached_property
    def random(self) -> Outcomes:
        """The left-out rows that are a fair draw. None can speak where every class went with its only row."""
        found = self.left_out.take(np.isin(self.left_out.rows, self.split.scored))
        return found if np.isfinite(found.lead).any() else found.take(np.arange(0))

    @cached_property
    def test(self) -> Outcomes:
        return self.shipped(self.split.test)

    @property
    def headline(self) -> Outcomes:
        """Random rows when left out, or for want of those, test rows."""
        return self.random if len(self.random) else self.test

    def shares(self, outcomes: Outcomes) -> np.ndarray | None:
        """The given share of each class that was fitted or has such rows as `outcomes`, and zero for the others."""
        prevalence, task = self.prevalence, self.data.task
        if prevalence is None:
            return None
        if not task.exclusive:
            raise InputError("With several labels a row, tags have no shares. Leave the prevalence out.")
        shares, given = np.zeros(len(task)), {} if isinstance(prevalence, str) else given_shares(prevalence)
        leaked = task.class_of(self.data.labels[self.split.leaked if outcomes is self.test else []])
        for code in {*self.codes, *outcomes.actual, *leaked}:
            shares[code] = given.get(as_text(task.classes[code]), 0.0) if given else 1.0
        return shares / shares.sum()

    def weights(self, outcomes: Outcomes) -> np.ndarray:
        """For measured figures. A sample of the random rows favours small classes, so it is weighed back."""
        shares, scored = self.shares(outcomes), self.split.scored
        if shares is None and outcomes is self.random and len(outcomes) < len(scored):
            codes = self.data.task.class_of(self.data.labels[scored])
            shares = np.bincount(codes, row_weights(codes, self.split.groups[scored], None), len(self.data.task))
        return outcomes.weights(shares if shares is None or shares[outcomes.strata].any() else None)

    def shipped(self, rows: np.ndarray) -> Outcomes:
        """What the classifier that ships says of some rows."""
        return self.outcomes(self.scorer.blocks(self.data.features, rows))

    def chances(self, outcomes: Outcomes, codes: Sequence[int]) -> np.ndarray:
        """[rows, codes] The probabilities that some of the classifier's classes got."""
        found = np.zeros((len(outcomes), len(codes)))
        for rows, scores in self._scores_of(outcomes.rows):
            kept = np.isin(rows, outcomes.rows)
            found[np.searchsorted(outcomes.rows, rows[kept])] = self.scorer.calibration(scores[kept])[:, codes]
        return found

    def _scores_of(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self.scorer.blocks(self.data.features, rows)

    def spoken(self, decided: np.ndarray) -> list:
        return self.data.task.spoken(decided, self.data.task.class_names).tolist()

    def outcomes(self, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Outcomes:
        empty = self._outcomes(np.arange(0), np.zeros((0, len(self.codes))))
        joined = empty.joined(*(self._outcomes(rows, scores) for rows, scores in blocks))
        return joined.take(np.argsort(joined.rows))

    def _said(self, task: Task, codes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores, probabilities and decisions in a task that has the classifier's classes at `codes`."""
        chances = self.scorer.calibration(scores)
        if not np.array_equal(codes, np.arange(len(task))):
            wide = np.full((len(scores), len(task)), -np.inf), np.zeros((len(scores), len(task)))
            wide[0][:, codes], wide[1][:, codes] = scores, chances
            scores, chances = wide
        cuts = [replace(cut, code=codes[cut.code]) for cut in self.scorer.cuts]
        return scores, chances, task.decide(scores, chances, cuts)

    def _outcomes(self, rows: np.ndarray, own_scores: np.ndarray) -> Outcomes:
        task, actual, superseded = self.data.task, self.data.labels[rows], self.data.superseded
        scores, chances, decided = self._said(task, self.codes, own_scores)
        earned, stake = task.tally(decided, actual)
        missed = stake - earned
        if superseded is not None and len(changed := np.flatnonzero([each is not None for each in superseded[rows]])):
            wider, _, earlier = task.widened(superseded[rows[changed]].tolist())
            codes = wider.with_classes(task.classes)[2][self.codes]
            earned[changed], stake[changed] = wider.tally(self._said(wider, codes, own_scores[changed])[2], earlier)
        return Outcomes(
            rows=rows,
            actual=actual,
            strata=task.class_of(actual),
            predicted=decided,
            hits=earned == stake,
            earned=earned,
            stake=stake,
            revised=stake - earned > missed,
            confidence=task.of_decision(chances, decided),
            own=task.of_label(chances, actual),
            lead=task.lead(scores, actual),
            groups=self.split.groups[rows],
        )


@dataclass(frozen=True, eq=False)
class FitEvidence(Evidence):
    """A classifier that has just been fitted, so that its own rows can speak too, when left out."""

    fitted: Fitted

    @classmethod
    def of(cls, split: Split, learner: Learner) -> FitEvidence:
        fitted, codes = learner.fit(split), split.data.task.narrowed(split.data.labels[split.fitted])[2]
        return cls(split, fitted.scorer, codes, learner.prevalence, fitted)

    @cached_property
    def observations(self) -> np.ndarray:
        """Each fitted class's groups; 1 where the class goes with its only random one.

        A name that was made from a label is there only because a row had that label, and must not vouch for that row.
        Chosen rows that did not follow the draw would also have reached classes that it missed.
        """
        sample = self.fitted.sample
        chosen = np.bincount(sample.codes[~sample.fair], minlength=len(sample.folds.observations))
        drawn = sample.folds.observations - chosen
        lone, missed = ((chosen == 1) & (drawn == number) for number in (1, 0))
        by_chance = self.prevalence is None and np.ptp(drawn[drawn >= min(1, drawn.max())]) > 1
        return np.where(lone & by_chance & (5 * missed.sum() < lone.sum()), 1, sample.folds.observations)

    @cached_property
    def _lone_tags(self) -> np.ndarray:
        """Likewise the tags that would go with their only group, names and all, unless they came from a list."""
        sample, named = self.fitted.sample, self.data.is_class_name(self.split.fitted)
        if sample.task.exclusive or not named.any():
            return np.arange(0)
        groups = sample.folds.groups[~named]
        sizes = np.array([len(np.unique(groups[rows])) for rows in sample.task.members(sample.labels[~named])])
        return np.flatnonzero((sizes == 1) & (5 * np.sum(sizes == 0) < np.sum(sizes == 1)))

    def observations_of(self, outcomes: Outcomes) -> np.ndarray:
        """For each left-out row, those of its class."""
        return self.observations[np.searchsorted(self.codes, outcomes.strata)]

    @cached_property
    def left_out(self) -> Outcomes:
        """Fitted rows, chosen ones too, each scored without its group. Where they are many, a sample of them."""
        return self.outcomes(self._left_out_scores())

    def _scores_of(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self._left_out_scores() if np.isin(rows[:1], self.split.fitted).any() else super()._scores_of(rows)

    def _left_out_scores(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        sample, task = self.fitted.sample, self.fitted.sample.task
        for positions, scores in self.fitted.left_out_scores():
            gone = self.observations[sample.codes[positions]] == 1
            scores[gone] = task.without(scores[gone], task.as_decisions(sample.labels[positions[gone]]))
            if len(lone := self._lone_tags):
                own = task.as_decisions(sample.labels[positions])[:, lone]
                scores[:, lone] = task.without(scores[:, lone], own)
            yield sample.rows[positions], scores
