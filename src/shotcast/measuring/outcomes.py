"""What a classifier said of labelled rows that it had not seen."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from shotcast.data.checks import as_text
from shotcast.data.dataset import Dataset
from shotcast.data.split import Split
from shotcast.learning.learner import Fitted, Learner, Scorer
from shotcast.learning.weighing import Prevalence, given_shares, row_weights


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Classes are those of the Dataset's task, which may hold some that only test rows have."""

    rows: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    hits: np.ndarray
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

    def take(self, kept: np.ndarray) -> Outcomes:
        return Outcomes(*(getattr(self, item.name)[kept] for item in fields(self)))

    def joined(self, *others: Outcomes) -> Outcomes:
        return Outcomes(
            *(np.concatenate([getattr(part, item.name) for part in (self, *others)]) for item in fields(self))
        )

    def weights(self, shares: np.ndarray | None) -> np.ndarray:
        """Each group counts once, and each class by its share if there are `shares`. They add up to one."""
        weights = row_weights(self.actual, self.groups, shares)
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
        return outcomes.weights(shares if shares is None or shares[outcomes.actual].any() else None)

    def shipped(self, rows: np.ndarray) -> Outcomes:
        """What the classifier that ships says of some rows."""
        return self.outcomes(self.scorer.blocks(self.data.features, rows))

    def outcomes(self, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Outcomes:
        empty = self._outcomes(np.arange(0), np.zeros((0, len(self.codes))))
        joined = empty.joined(*(self._outcomes(rows, scores) for rows, scores in blocks))
        return joined.take(np.argsort(joined.rows))

    def _outcomes(self, rows: np.ndarray, scores: np.ndarray) -> Outcomes:
        task, actual = self.data.task, self.data.labels[rows]
        labels = np.zeros(len(task), np.intp)
        labels[self.codes] = np.arange(len(self.codes))
        labels = labels[actual]
        decided, chances = task.decide(scores), self.scorer.calibration(scores)
        lead = np.where(self.codes[labels] == actual, task.lead(scores, labels), np.nan)
        hits = task.right(self.codes[decided], actual)
        if self.data.superseded is not None:
            changed = np.flatnonzero(np.not_equal(self.data.superseded[rows], None))  # type: ignore[call-overload]
            guesses = task.names(self.codes[decided[changed]])
            hits[changed] = [
                as_text(a) == as_text(b) for a, b in zip(guesses, self.data.superseded[rows[changed]], strict=True)
            ]
        return Outcomes(
            rows=rows,
            actual=actual,
            predicted=self.codes[decided],
            hits=hits,
            confidence=task.of_label(chances, decided),
            own=np.where(np.isnan(lead), 0.0, task.of_label(chances, labels)),
            lead=lead,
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
        chosen = np.bincount(sample.codes[~sample.fair], minlength=sample.classes)
        drawn = sample.folds.observations - chosen
        lone, missed = ((chosen == 1) & (drawn == number) for number in (1, 0))
        by_chance = self.prevalence is None and np.ptp(drawn[drawn >= min(1, drawn.max())]) > 1
        return np.where(lone & by_chance & (5 * missed.sum() < lone.sum()), 1, sample.folds.observations)

    def observations_of(self, outcomes: Outcomes) -> np.ndarray:
        """For each left-out row, those of its class."""
        return self.observations[np.searchsorted(self.codes, outcomes.actual)]

    @cached_property
    def left_out(self) -> Outcomes:
        """Fitted rows, chosen ones too, each scored without its group. Where they are many, a sample of them."""
        sample, blocks = self.fitted.sample, self.fitted.left_out_scores()

        def scored(positions: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gone = self.observations[sample.codes[positions]] == 1
            scores[gone] = sample.task.without(scores[gone], sample.labels[positions[gone]])
            return sample.rows[positions], scores

        return self.outcomes(scored(*block) for block in blocks)
