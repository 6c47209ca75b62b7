"""Test rows as a trial of one frozen classifier: whether they can prove anything, and on what conditions."""

from dataclasses import replace

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count, listing
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.promises import Trial


def trial_of(evidence: Evidence) -> tuple[Trial | None, list[Caveat]]:
    """The test rows with their weights, or None where they can prove nothing."""
    split, data, test, caveats = evidence.split, evidence.data, evidence.test, []
    if len(split.leaked):
        note = f"Left out {count(len(split.leaked), 'test row')} for sharing a group with a fitted row, or copying one."
        caveats.append(Caveat(Kind.TEST_ROWS_SHARE_GROUPS, f"{note} Keep each group on one side."))
    if not len(test):
        return None, caveats
    shares, blanks, unseen = evidence.shares(test), data.rounds.blank_tests, 0.0
    obstacle = split.why_no_promise()
    if shares is not None and (blanks or not shares[test.actual].all()):
        obstacle = obstacle or "under given shares, every test row needs a label, and its class a share."
    if obstacle:
        return None, [*caveats, Caveat(Kind.PROMISE_WITHDRAWN, f"There is no promise: {obstacle}")]
    if seen := data.provenance.trained_on(data.task.classes):
        note = f"The encoder was trained on {listing(seen)}. If it saw the test rows, no promise holds."
        caveats.append(Caveat(Kind.TEST_CLASSES_SEEN, note))
    if blanks:
        note = f"{count(blanks, 'test row')} had no label. A promise counts each as an error, so label them."
        caveats.append(Caveat(Kind.BLANK_TEST_ROWS, note))
    if len(data.task.not_always_asked(test.actual)):
        unknown = (~data.task.asked(test.actual)).sum(axis=1)
        test = replace(test, stake=test.stake + unknown, hits=test.hits & (unknown == 0))
        note = f"Some tag is unknown on {count(int(np.sum(unknown > 0)), 'test row')}. A promise counts it as wrong."
        caveats.append(Caveat(Kind.BLANK_TEST_ROWS, f"{note} Fill those in."))

    # A group's mix of classes is random, and would make its weight so. Copies fare alike, so one says all that they do.
    if shares is not None or not split.has_given_groups:
        test = test.take(np.isin(test.rows, split.one_of_each_group(test.rows, np.random.default_rng(0))))
    if shares is not None and len(absent := np.setdiff1d(np.flatnonzero(shares), test.actual)):
        unseen, names = float(shares[absent].sum()), listing(data.task.classes[code] for code in absent)
        note = f"There is no test row of {names}, so a promise counts that {unseen:.1%} of traffic as wrong."
        caveats.append(Caveat(Kind.CLASSES_UNTESTED, note))
    weights = test.weights(shares)
    exact = len(np.unique(test.groups)) == len(test) and np.ptp(weights) <= 1e-9 * weights.max()
    counted = {"each group counted once": split.has_given_groups, "the given class shares": shares is not None}
    weighing = " and ".join(words for words, applies in counted.items() if applies)
    return Trial(test, weights, unseen, blanks, bool(exact), data.rounds.share, weighing), caveats


def conditions_of(evidence: Evidence) -> tuple[str, ...]:
    grouped, rounds = evidence.split.has_given_groups, evidence.data.rounds
    shares = "in the test rows" if evidence.prevalence is None else "the given shares say"
    conditions = [
        f"The test {'groups' if grouped else 'rows'} were drawn at random, each on its own, from what the classifier "
        "will meet.",
        "Their labels are right, and steered no choice: of the encoder, the head, the seed or the rows to label.",
        f"Classes are as common in traffic as {shares}.",
    ]
    if grouped:
        conditions.append("Error and precision are means over new groups, each counted once whatever its size.")
    if rounds.attempt:
        return (*conditions, f"This is try {rounds.attempt}, on fresh rows. The project shares delta among its tries.")
    if rounds.share < 1:
        most = f", {rounds.looks} times at most" if rounds.looks else ""
        conditions.append(f"They are looked at once a round{most}. You may stop at the first good look.")
    conditions.append(
        "No other look was taken at them. Outside a project, and beyond its sheets, that cannot be checked."
    )
    return tuple(conditions)
