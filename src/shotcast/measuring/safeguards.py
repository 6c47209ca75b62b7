"""All that a classifier carries into service beside its Scorer: promises, short lists, and rows to compare with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count, listing
from shotcast.data.scales import loud_column_caveats
from shotcast.learning.calibration import Calibration, just_under
from shotcast.learning.learner import Scorer
from shotcast.measuring import promises
from shotcast.measuring.caveats import figure_caveats, never_predicted, probability_caveats
from shotcast.measuring.figures import Measured, measured
from shotcast.measuring.outcomes import Evidence, FitEvidence
from shotcast.measuring.promises import Acceptance, Guarantee, Trial
from shotcast.measuring.rates import binomial_limit
from shotcast.measuring.reference import Reference, keep_reference
from shotcast.measuring.thresholds import Aim, Threshold, with_thresholds
from shotcast.measuring.trials import conditions_of, trial_of
from shotcast.measuring.tuning import Tuning


@dataclass(frozen=True, eq=False)
class Conformal:
    """The probabilities that fair rows' own classes got, ascending, with the weight of those below each."""

    own: np.ndarray
    below: np.ndarray
    unknown: float
    """The share of them in classes that were not fitted, which no list holds."""
    codes: np.ndarray | None = None
    below_in_class: np.ndarray | None = None
    """Each row's class among the classifier's, and `below` within that class. Files of version 2 have neither."""

    def least(self, coverage: float) -> float:
        """The probability from which a class is listed. The new row's own group is counted among those below."""
        last = np.searchsorted(self.below, 1 - coverage + 1e-12, side="right") - 1
        return float(just_under(self.own[last])) if last >= 0 else 0.0

    def least_by_class(self, coverage: float, classes: int) -> np.ndarray:
        """A class with too few rows to tell is always listed."""
        if self.codes is None or self.below_in_class is None:
            raise InputError("This classifier was stored without its rows' classes. Fit it again to cover each class.")
        least, low = np.zeros(classes), (self.below_in_class <= 1 - coverage + 1e-12) & (self.codes >= 0)
        np.maximum.at(least, self.codes[low], self.own[low])
        return just_under(least)


@dataclass(frozen=True, eq=False, kw_only=True)
class Safeguards:
    measured: Measured | None
    guarantee: Guarantee | None
    acceptance: Acceptance | None
    conformal: Conformal | None
    calibrated: bool
    """False where no row could set the probabilities, so that none is shown."""
    reference: Reference
    caveats: tuple[Caveat, ...]
    thresholds: tuple[Threshold, ...] = ()
    tuning: Tuning | None = None
    promised_on: Calibration | None = None
    """In some files of version 2, the thresholds are on this scale, and not on that of the probabilities."""


def safeguard(evidence: FitEvidence) -> Safeguards:
    """With no promise yet."""
    split, fitted = evidence.split, evidence.fitted
    caveats = gathered(
        *split.caveats,
        *(() if fitted.learner.head.rule.tunes_itself else loud_column_caveats(split.data, split.fitted)),
        *figure_caveats(evidence),
        *fitted.left_out.fit.caveats,
        *never_predicted(evidence),
        *probability_caveats(evidence),
    )
    return Safeguards(
        measured=measured(evidence, evidence.headline),
        guarantee=None,
        acceptance=None,
        conformal=_conformal(evidence, None),
        calibrated=fitted.adjustment.set_on is not None,
        reference=keep_reference(evidence),
        caveats=caveats,
    )


def with_promises(kept: Safeguards, evidence: Evidence, min_precision: float | None, delta: float) -> Safeguards:
    """What the test rows prove of a frozen classifier. Only the thresholds that are promised depend on them."""
    trial, caveats = trial_of(evidence)
    if not len(evidence.test) and not caveats:
        caveats.append(_no_test_rows(kept.measured, len(evidence.split.fitted), delta * evidence.data.rounds.share))
    acceptance = None if min_precision is None else _acceptance(evidence, trial, kept.reference, min_precision, delta)
    return replace(
        kept,
        guarantee=_guarantee(evidence, trial, delta, tuple(caveats)) if trial else None,
        acceptance=acceptance,
        conformal=_conformal(evidence, trial) if trial else kept.conformal,
        caveats=gathered(*kept.caveats, *caveats, *(acceptance.caveats if acceptance else ())),
    )


def _guarantee(evidence: Evidence, trial: Trial, delta: float, caveats: tuple[Caveat, ...]) -> Guarantee:
    if evidence.data.task.exclusive:
        return promises.guarantee(trial, delta, conditions_of(evidence), caveats)
    return promises.f1_guarantee(trial, len(evidence.data.task), delta, conditions_of(evidence), caveats)


def with_aims(kept: Safeguards, evidence: Evidence, aims: Sequence[Aim], delta: float) -> tuple[Safeguards, Scorer]:
    """The test rows set the thresholds. That changes the decisions on those very rows, so they prove nothing else."""
    trial, caveats = trial_of(evidence)
    evidence, thresholds = with_thresholds(evidence, aims, delta, trial)
    if trial:
        note = "The test rows go on the classes' thresholds, so the error has no bound. For one, test on fresh rows."
        caveats.append(Caveat(Kind.TEST_ROWS_SET_THRESHOLDS, note))
    kept = replace(
        kept,
        measured=measured(evidence, evidence.headline),
        thresholds=thresholds,
        conformal=_conformal(evidence, trial) if trial else kept.conformal,
        caveats=gathered(*kept.caveats, *caveats, *(note for each in thresholds for note in each.caveats)),
    )
    return kept, evidence.scorer


def _no_test_rows(figures: Measured | None, rows: int, delta: float) -> Caveat:
    note = "There is no promise, since there are no test rows."
    if figures and figures.micro_f1 is None:
        error = 1 - figures.score
        limits = {size: binomial_limit(error * size, size, delta) for size in (100, 300, 1000)}
        bounds = (f"{max(limit, 0.01):.0%} with {size:,}" for size, limit in limits.items())
        note += f" At the measured error of {error:.0%}, they would bound it at about {listing(bounds)}."
    remedy = f"Keep some back, with --test {min(0.3, 1000 / rows):.1g} or with_test."
    if rows < 500:
        remedy = "Fit on all these rows, and label further ones at random to test on."
    return Caveat(Kind.NO_TEST_ROWS, f"{note} {remedy}")


def _acceptance(
    evidence: Evidence, trial: Trial | None, reference: Reference, precision: float, delta: float
) -> Acceptance:
    random, spent = evidence.random, delta * evidence.data.rounds.share
    weights = evidence.weights(random) if len(random) else np.zeros(0)
    if trial is None:
        needed = promises.rows_for_precision(random, weights, precision, spent)
        found = Acceptance(precision=precision, threshold=None, share=0.0, delta=delta, rows_needed=needed)
    else:
        novelty = reference.novelty(evidence.scorer.transform, evidence.data.features, trial.outcomes.rows)
        # Where test rows set the threshold, those strictly under it are still a fair draw of the ordinary rows.
        ordinary = novelty < (np.inf if reference.threshold is None else reference.threshold * (1 - 1e-4))
        starts, iid = promises.starts_from(random, weights, precision), evidence.prevalence is None
        found = promises.acceptance(trial, ordinary, precision, delta, starts, iid=iid)
    if found.threshold is not None:
        return found
    remedy = f"It would take about {found.rows_needed or 0:,} test rows, if they fare as the rows so far."
    if found.rows_needed is None:
        least = int(np.ceil(np.log(spent) / np.log(precision)))
        remedy = f"It takes at least {least:,} test rows, and a classifier whose surest answers are that precise."
    have = count(len(trial.outcomes) if trial else 0, "test row")
    note = f"Nothing is accepted: {have} cannot prove a precision of {100 * precision:g}%. {remedy}"
    return replace(found, caveats=(Caveat(Kind.NOTHING_ACCEPTED, note),))


def _conformal(evidence: Evidence, trial: Trial | None) -> Conformal | None:
    """Split conformal on the test rows; without those, the same on left-out rows, which is measured and not proved."""
    outcomes = trial.outcomes if trial else evidence.random
    if not len(outcomes) or not evidence.data.task.exclusive:
        return None
    weights = trial.weights if trial else evidence.weights(outcomes)
    order, blanks = np.argsort(outcomes.own, kind="stable"), trial.blanks if trial else 0
    outcomes, weights = outcomes.take(order), weights[order]

    def below(some: np.ndarray | slice, unseen: float = 0.0) -> np.ndarray:
        """What could not be tested is taken to be missed."""
        shares = weights[some] / (weights[some].sum() or 1.0)
        groups = np.unique(outcomes.groups[some], return_inverse=True)[1]
        missed = np.bincount(groups, shares, 1).max() * (1 + blanks) + unseen / (1 - unseen)
        return (missed + np.cumsum(shares) - shares) / (1 + missed)

    codes, in_class = np.full(len(evidence.data.task), -1), np.empty(len(outcomes))
    codes[evidence.codes] = np.arange(len(evidence.codes))
    for own in evidence.data.task.members(outcomes.actual):
        in_class[own] = below(own)
    overall, unknown = below(slice(None), trial.unseen if trial else 0.0), float(weights @ np.isnan(outcomes.lead))
    return Conformal(outcomes.own, overall, unknown, codes[outcomes.actual], in_class)
