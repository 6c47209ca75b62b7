"""What a classifier said of labelled rows that it had not seen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import starmap

import numpy as np

from shotcast.data.embeddings import Embeddings
from shotcast.learning.calibration import Calibration
from shotcast.learning.learner import Fitted
from shotcast.learning.weighing import given_shares, row_weights, spelled


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Classes are places in the embeddings' `classes`, which may hold some that only test rows have."""

    rows: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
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
    def hits(self) -> np.ndarray:
        return self.actual == self.predicted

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
    """A fitted classifier, with every row that can speak of it."""

    emb: Embeddings
    fitted: Fitted

    @cached_property
    def codes(self) -> np.ndarray:
        """Each of the classifier's classes' place in the embeddings'."""
        return np.unique(self.emb.codes[self.fitted.sample.rows])

    @cached_property
    def groups(self) -> np.ndarray:
        groups = self.emb.groups
        return np.arange(len(self.emb)) if groups is None else np.unique(groups, return_inverse=True)[1]

    @cached_property
    def observations(self) -> np.ndarray:
        """Each fitted class's groups; 1 where the class goes with its only random one.

        A name that was made from a label is there only because a row had that label, and must not vouch for that row.
        Chosen rows that did not follow the draw would also have reached classes that it missed.
        """
        sample = self.fitted.sample
        chosen = np.bincount(sample.codes[self.emb.roles[sample.rows] == "chosen"], minlength=sample.classes)
        drawn = sample.observations - chosen
        lone, missed = ((chosen == 1) & (drawn == number) for number in (1, 0))
        by_chance = self.fitted.learner.prevalence is None and np.ptp(drawn[drawn >= min(1, drawn.max())]) > 1
        return np.where(lone & by_chance & (5 * missed.sum() < lone.sum()), 1, sample.observations)

    @cached_property
    def left_out(self) -> Outcomes:
        """Fitted rows, chosen ones too, each scored without its group. Where they are many, a sample of them."""
        left_out, sample = self.fitted.left_out, self.fitted.sample

        def scored(places: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gone = np.flatnonzero(self.observations[sample.codes[places]] == 1)
            scores[gone, sample.codes[places[gone]]] = -np.inf
            return sample.rows[places], scores

        return self.outcomes(starmap(scored, left_out.blocks(left_out.places)))

    @cached_property
    def random(self) -> Outcomes:
        """The left-out rows that are a fair draw. None can speak where every class went with its only row."""
        found = self.left_out.take(self.emb.roles[self.left_out.rows] == "random")
        return found if np.isfinite(found.lead).any() else found.take(np.arange(0))

    @cached_property
    def leaked(self) -> np.ndarray:
        """The test rows that share a group with a fitted row, and so are not new to the classifier."""
        test = np.flatnonzero(self.emb.roles == "test")
        return test[np.isin(self.groups[test], self.groups[self.fitted.sample.rows])]

    @cached_property
    def test(self) -> Outcomes:
        return self.outcomes(self.scores(np.setdiff1d(np.flatnonzero(self.emb.roles == "test"), self.leaked)))

    def shares(self, outcomes: Outcomes) -> np.ndarray | None:
        """The given share of each class that was fitted or has such rows as `outcomes`, and zero for the others."""
        prevalence = self.fitted.learner.prevalence
        if prevalence is None:
            return None
        shares = np.zeros(len(self.emb.classes))
        given = {} if isinstance(prevalence, str) else given_shares(prevalence)
        among = self.emb.codes[self.emb.roles == "test"] if outcomes is self.test else outcomes.actual
        for code in np.union1d(self.codes, among):
            shares[code] = given.get(spelled(self.emb.classes[code]), 0.0) if given else 1.0
        return shares / shares.sum()

    def weights(self, outcomes: Outcomes) -> np.ndarray:
        """For measured figures. A sample of the random rows favours small classes, so it is weighed back."""
        shares, random = self.shares(outcomes), self.emb.roles == "random"
        if shares is None and outcomes is self.random and len(outcomes) < random.sum():
            codes = self.emb.codes[random]
            shares = np.bincount(codes, row_weights(codes, self.groups[random], None), len(self.emb.classes))
        return outcomes.weights(shares if shares is None or shares[outcomes.actual].any() else None)

    def scores(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The shipped classifier's scores of some rows, a block at a time."""
        done = 0
        for scores in self.fitted.scorer.blocks(self.emb.features, rows):
            yield rows[done : done + len(scores)], scores
            done += len(scores)

    def outcomes(self, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Outcomes:
        empty = self._outcomes(np.arange(0), np.zeros((0, len(self.codes))))
        joined = empty.joined(*(self._outcomes(rows, scores) for rows, scores in blocks))
        return joined.take(np.argsort(joined.rows))

    def recalibrated(self, calibration: Calibration) -> Evidence:
        return Evidence(self.emb, replace(self.fitted, scorer=replace(self.fitted.scorer, calibration=calibration)))

    def _outcomes(self, rows: np.ndarray, scores: np.ndarray) -> Outcomes:
        actual, each = self.emb.codes[rows], np.arange(len(rows))
        place = np.searchsorted(self.codes, actual).clip(max=len(self.codes) - 1)
        own = np.where(self.codes[place] == actual, scores[each, place], -np.inf)
        known, best = np.isfinite(own), scores.argmax(axis=1)
        chances = self.fitted.scorer.calibration(scores)
        others = np.where(np.arange(len(self.codes)) == place[:, None], -np.inf, scores).max(axis=1)
        lead = np.subtract(own, others, out=np.full(len(rows), np.nan), where=known)
        own_chance = chances[each, place] * known
        return Outcomes(rows, actual, self.codes[best], chances[each, best], own_chance, lead, self.groups[rows])
