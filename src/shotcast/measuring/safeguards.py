"""All that a classifier carries into service beside its Scorer: promises, short lists, and rows to compare with."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import count, listing
from shotcast.data.copies import copies
from shotcast.learning.calibration import MOST_CELLS, Calibration, best_mixture, calibrated
from shotcast.measuring import promises
from shotcast.measuring.figures import Measured, headline, measured
from shotcast.measuring.outcomes import Evidence, Outcomes
from shotcast.measuring.promises import Acceptance, Guarantee, Trial
from shotcast.measuring.reference import Reference, keep_reference
from shotcast.measuring.reservations import figure_caveats, never_predicted


@dataclass(frozen=True, eq=False)
class Conformal:
    """The probabilities that fair rows' own classes got, ascending, with the weight of those below each."""

    own: np.ndarray
    below: np.ndarray
    unknown: float
    """The share of them in classes that were not fitted, which no list holds."""

    def least(self, coverage: float) -> float:
        """The probability from which a class is listed. The new row's own group is counted among those below."""
        place = np.searchsorted(self.below, 1 - coverage + 1e-12, side="right") - 1
        return float(self.own[place]) if place >= 0 else 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Safeguards:
    measured: Measured | None
    guarantee: Guarantee | None
    acceptance: Acceptance | None
    conformal: Conformal | None
    calibration: Calibration | None
    """For the probabilities that are shown; None where no row could set one. Promises use the Scorer's own."""
    reference: Reference
    caveats: tuple[Caveat, ...]


def safeguard(evidence: Evidence, *, min_precision: float | None, delta: float) -> Safeguards:
    emb, fitted, reference = evidence.emb, evidence.fitted, keep_reference(evidence)
    figures = measured(evidence, headline(evidence))
    trial, caveats = _trial(evidence)
    if not len(evidence.test) and not caveats:
        caveats.append(_no_test_rows(figures, len(emb), delta * emb.rounds.share))
    guarantee = promises.guarantee(trial, delta, _conditions(evidence), tuple(caveats)) if trial else None

    acceptance = None
    if min_precision is not None:
        acceptance = _acceptance(evidence, trial, reference, min_precision, delta)
        caveats += gathered(*acceptance.caveats)
    calibration, more = _calibration(evidence)
    return Safeguards(
        measured=figures,
        guarantee=guarantee,
        acceptance=acceptance,
        conformal=_conformal(evidence, trial),
        calibration=calibration,
        reference=reference,
        caveats=gathered(
            *figure_caveats(evidence), *fitted.left_out.fit.caveats, *never_predicted(evidence), *caveats, *more
        ),
    )


def _note(kind: str, text: str) -> Caveat:
    return Caveat(kind, text, "promise")


def _trial(evidence: Evidence) -> tuple[Trial | None, list[Caveat]]:
    """The test rows with their weights, or None where they can prove nothing."""
    emb, test, caveats = evidence.emb, evidence.test, []
    if leaked := len(evidence.leaked):
        note = f"Left out {count(leaked, 'test row')} from groups that the classifier was fitted on."
        caveats.append(_note("test_rows_share_groups", f"{note} Keep each group on one side."))
    if not len(test):
        return None, caveats
    if (look := emb.rounds.look or 1) > (emb.rounds.looks or look):
        note = f"There is no promise: this is look {look}, past the {emb.rounds.looks} planned. Test on fresh rows."
        return None, [*caveats, _note("promise_withdrawn", note)]
    if repeated := int(copies(emb.features, test.rows, emb.features, evidence.fitted.sample.rows).sum()):
        note = f"{repeated:,} of the {len(test):,} test rows are copies of rows that the classifier was fitted on."
        if repeated > len(test) / 2:
            return None, [*caveats, _note("promise_withdrawn", f"There is no promise: {note} Test on other rows.")]
        caveats.append(_note("test_rows_copied", f"{note} The promise holds only if traffic repeats them as often."))
    if emb.seen_classes:
        note = f"The encoder was trained on {listing(emb.seen_classes)}. If it saw the test rows, no promise holds."
        caveats.append(_note("seen_classes", note))
    if blanks := emb.rounds.blank_tests:
        note = f"{count(blanks, 'test row')} had no label. A promise counts each as an error, so label them."
        caveats.append(_note("blank_test_rows", note))

    shares, unseen = evidence.shares(test), 0.0
    if shares is not None:
        # A group's mix of classes is random, and would make its weight so. One row of each keeps the weights fixed.
        order = np.random.default_rng(0).permutation(len(test))
        test = test.take(np.sort(order[np.unique(test.groups[order], return_index=True)[1]]))
        if blanks or not shares[test.actual].all():
            note = "There is no promise: under given shares, every test row needs a label, and its class a share."
            return None, [*caveats, _note("promise_withdrawn", note)]
        if len(absent := np.setdiff1d(np.flatnonzero(shares), test.actual)):
            unseen, names = float(shares[absent].sum()), listing(emb.classes[code] for code in absent)
            note = f"There is no test row of {names}, so a promise counts that {unseen:.1%} of traffic as wrong."
            caveats.append(_note("classes_untested", note))
    weights = test.weights(shares)
    exact = len(np.unique(test.groups)) == len(test) and np.ptp(weights) <= 1e-9 * weights.max()
    counted = ["each group counted once"] * (emb.groups is not None) + ["the given class shares"] * (shares is not None)
    return Trial(test, weights, unseen, blanks, bool(exact), emb.rounds.share, " and ".join(counted)), caveats


def _conditions(evidence: Evidence) -> tuple[str, ...]:
    emb = evidence.emb
    noun = "rows" if emb.groups is None else "groups"
    conditions = [
        f"The test {noun} were drawn at random, each on its own, from what the classifier will meet.",
        "Their labels are right, and steered no choice: of the encoder, the head, the seed or the rows to label.",
        "Classes are as common in traffic as in the test rows."
        if evidence.fitted.learner.prevalence is None
        else "Classes are as common in traffic as the given shares say.",
    ]
    if emb.groups is not None:
        conditions.append("Error and precision are means over new groups, each counted once whatever its size.")
    if emb.rounds.share < 1:
        most = f", {emb.rounds.looks} times at most" if emb.rounds.looks else ""
        conditions.append(f"They are looked at once a round{most}. You may stop at the first good look.")
    else:
        conditions.append("This is the only look at them.")
    return tuple(conditions)


def _no_test_rows(figures: Measured | None, rows: int, delta: float) -> Caveat:
    note = "There is no promise, since there are no test rows."
    if figures:
        error = 1 - figures.accuracy
        bounds = (
            f"{promises.binomial_limit(error * size, size, delta):.0%} with {size:,}" for size in (100, 300, 1000)
        )
        note += f" At the measured error of {error:.0%}, they would bound it at about {listing(bounds)}."
    if rows < 500:
        return _note("no_test_rows", f"{note} Fit on all these rows, and label further ones at random to test on.")
    return _note("no_test_rows", f"{note} Keep some back, with --test {min(0.3, 1000 / rows):.1g} or with_test.")


def _acceptance(
    evidence: Evidence, trial: Trial | None, reference: Reference, precision: float, delta: float
) -> Acceptance:
    random, spent = evidence.random, delta * evidence.emb.rounds.share
    weights = evidence.weights(random) if len(random) else np.zeros(0)
    if trial is None:
        needed = promises.rows_for_precision(random, weights, precision, spent)
        found = Acceptance(precision=precision, threshold=None, share=0.0, delta=delta, rows_needed=needed)
    else:
        novelty = reference.novelty(evidence.fitted.scorer.transform, evidence.emb.features, trial.outcomes.rows)
        ordinary = novelty <= (np.inf if reference.threshold is None else reference.threshold)
        starts, iid = promises.starts_from(random, weights, precision), evidence.fitted.learner.prevalence is None
        found = promises.acceptance(trial, ordinary, precision, delta, starts, iid=iid)
    if found.threshold is not None:
        return found
    remedy = f"It would take about {found.rows_needed or 0:,} test rows, if they fare as the rows so far."
    if found.rows_needed is None:
        least = int(np.ceil(np.log(spent) / np.log(precision)))
        remedy = f"It takes at least {least:,} test rows, and a classifier whose surest answers are that precise."
    have = count(len(trial.outcomes) if trial else 0, "test row")
    note = f"Nothing is accepted: {have} cannot prove a precision of {100 * precision:g}%. {remedy}"
    return replace(found, caveats=(_note("nothing_accepted", note),))


def _conformal(evidence: Evidence, trial: Trial | None) -> Conformal | None:
    """Split conformal on the test rows; without those, the same on left-out rows, which is measured and not proved."""
    outcomes: Outcomes = trial.outcomes if trial else evidence.random
    if not len(outcomes):
        return None
    weights = trial.weights if trial else evidence.weights(outcomes)
    largest = np.bincount(outcomes.groups, weights).max()
    # What could not be tested is taken to be missed.
    missed = largest * (1 + trial.blanks) + trial.unseen / (1 - trial.unseen) if trial else largest
    order = np.argsort(outcomes.own, kind="stable")
    below = (missed + np.cumsum(weights[order]) - weights[order]) / (1 + missed)
    return Conformal(outcomes.own[order], below, float(weights @ np.isnan(outcomes.lead)))


def _calibration(evidence: Evidence) -> tuple[Calibration | None, list[Caveat]]:
    fitted, test = evidence.fitted, evidence.test
    if fitted.calibrated_on == "random":
        return fitted.scorer.calibration, []
    known = test.take(np.flatnonzero(np.isfinite(test.lead))[: max(MOST_CELLS // len(fitted.classes), 500)])
    if len(known) >= 30:
        scores = np.concatenate([block for _, block in evidence.scores(known.rows)])
        codes, weights = np.searchsorted(evidence.codes, known.actual), evidence.weights(known)
        factors = best_mixture([scores], codes, weights)
        return None if factors is None else calibrated(scores, codes, weights, 1 / factors[0]), []
    if fitted.calibrated_on:
        note = "The probabilities were set on chosen rows, which are unlike traffic. 30 test rows would set them right."
        return fitted.scorer.calibration, [Caveat("probabilities_from_chosen_rows", note, "classes")]
    note = "The probabilities are not calibrated, since no class has a row to leave out. Label two of each."
    return None, [Caveat("uncalibrated", note, "classes")]
