"""The caveats on a classifier's measured figures."""

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count, listing
from shotcast.measuring.outcomes import FitEvidence, Outcomes


def figure_caveats(evidence: FitEvidence) -> list[Caveat]:
    split, sample, outcomes = evidence.split, evidence.fitted.sample, evidence.headline
    classes, noun = split.data.task.classes, "row" if len(sample.folds.sizes) == len(sample) else "group"
    caveats, unscored = [], np.setdiff1d(np.intersect1d(split.tuned_on, [*split.fitted, *split.leaked]), split.scored)
    if split.data.tuned_on is not None and len(unscored):
        note = f"The encoder was tuned on {count(len(unscored), 'labelled row')} here, or on their copies. They are"
        caveats.append(Caveat(Kind.TUNED_ON_THESE_ROWS, f"{note} not scored or tested on, since it knows them."))
    if not len(outcomes):
        cause = f"no class has a second {noun}" if len(split.scored) else "chosen rows are no sample of traffic"
        cause = "no fair row is new to the encoder" if caveats else cause
        note = f"The classifier is not measured, since {cause}. Label some rows at random, to leave out or to test on."
        return [*caveats, Caveat(Kind.NOT_MEASURED, note)]

    def named(codes: np.ndarray) -> str:
        return listing((repr(classes[code]) for code in codes), 8)

    task = split.data.task
    counts = task.counts(outcomes.actual)
    if len(unknown := task.not_always_asked(outcomes.actual)):
        note = f"On some rows nobody was asked about {named(unknown)}. The other rows stand in for those."
        caveats.append(Caveat(Kind.TAGS_UNKNOWN, note))
    if evidence.prevalence is None and task.exclusive:
        if _equal_classes(evidence):
            note = "The classes have equal numbers of rows, so the figures suppose that they are equally common in use."
            caveats.append(Caveat(Kind.EQUAL_SHARES, f"{note} If they are not, give their shares as the prevalence."))
        else:
            note = "The figures suppose that classes are as common in use as in these rows, unless prevalence is given."
            caveats.append(Caveat(Kind.SHARES_AS_IN_ROWS, note))
    if len(unmeasured := np.flatnonzero(counts == 0)):
        note = f"Unmeasured, for want of a fair row to score: {named(unmeasured)}. The figures leave them out."
        if sample.shares is None:
            caveats.append(Caveat(Kind.UNMEASURED_CLASSES, note))
        else:
            caveats.append(Caveat(Kind.SHARES_UNMEASURED, note))
    taught = task.counts(split.data.labels[split.fitted]) > 0
    if len(unknown := np.flatnonzero((task.counts(evidence.test.actual) > 0) & ~taught)):
        note = f"Only test rows have {named(unknown)}, so the classifier cannot give that. Label more rows to fit on."
        caveats.append(Caveat(Kind.ONLY_IN_TEST_ROWS, note))
    if outcomes is not evidence.random:
        return caveats

    if blanks := split.data.rounds.blank_random:
        note = f"{count(blanks, 'random row')} had no label. Each counts as an error, since the hard ones get skipped."
        caveats.append(Caveat(Kind.SKIPPED_RANDOM_ROWS, f"{note} A class such as 'other' can take them."))
    earlier = () if split.data.superseded is None else split.data.superseded[split.scored].tolist()
    if changed := sum(label is not None for label in earlier):
        note = f"{count(changed, 'random row')} got another label after a guess could be seen. The fit takes the new"
        caveats.append(Caveat(Kind.SCORED_AS_FIRST_LABELLED, f"{note} label, and the figures keep to the old."))
    if len(single := np.unique(outcomes.strata[evidence.observations_of(outcomes) == 1])):
        note = (
            f"Leaving out the only {noun} of a class takes the class away: {named(single)}. The mean recall leaves "
            "those out. In the accuracy they count as wrong, and stand in for classes that the rows have missed."
        )
        caveats.append(Caveat(Kind.SINGLE_ROWS, note))
    sizes = sample.folds.observations[np.searchsorted(evidence.codes, np.unique(outcomes.strata))]
    if sizes.max() <= 5 and np.ptp(sizes) <= 1:
        note = f"With only {count(sizes.max(), noun)} a class, the figures read low: each check hides one of them."
        caveats.append(Caveat(Kind.FEW_ROWS, note))
    elif sizes.min() < 10:
        note = f"The recall of a class with under ten {noun}s tends to read low, and the mean recall with it."
        caveats.append(Caveat(Kind.SMALL_CLASSES, note))
    if len(outcomes) < len(split.scored):
        note = f"A sample of {len(outcomes):,} of the {count(len(split.scored), 'random row')} was left out and scored."
        caveats.append(Caveat(Kind.SAMPLED_ROWS, note))
    if split.has_given_groups:
        note = "Groups are left out whole, and each counts once whatever its size. Counts are of rows."
        caveats.append(Caveat(Kind.GROUPED, note))
    return caveats


def _equal_classes(evidence: FitEvidence) -> bool:
    """Of all the fair rows, since a sample of them favours small classes. In large classes, one row may be over."""
    data, split = evidence.data, evidence.split
    rows = split.scored if evidence.headline is evidence.random else split.test
    counts = np.unique(data.task.class_of(data.labels[rows]), return_counts=True)[1]
    return len(counts) > 1 and bool(np.ptp(counts) <= (counts.min() >= 10))


def never_predicted(evidence: FitEvidence) -> list[Caveat]:
    """Classes that no left-out row is given, and that have eight rows or are not given their own rows either."""
    task, left_out, rows = evidence.data.task, evidence.left_out, evidence.split.fitted
    classes, labels = task.classes, evidence.data.labels

    def ungiven(outcomes: Outcomes) -> np.ndarray:
        return np.array([not len(rows) for rows in task.given(outcomes.predicted, outcomes.actual)])

    absent, members = ungiven(left_out), task.members(labels[rows])
    rows = rows[np.unique(np.concatenate([rows[:0], *(members[code] for code in np.flatnonzero(absent))]))]
    own = evidence.shipped(rows[:: 1 + len(rows) // 5000])
    groups = evidence.split.groups[evidence.split.fitted]
    large = [code for code in np.flatnonzero(absent) if len(np.unique(groups[members[code]])) >= 8]
    plenty = np.isin(np.arange(len(task)), large) & (task.counts(left_out.actual) >= 8)
    never = np.flatnonzero(plenty | (absent & (task.counts(own.actual) > 0) & ungiven(own) & task.exclusive))
    if not len(never):
        return []
    settled = evidence.prevalence or not task.exclusive or evidence.scorer.cuts or evidence.data.turns is not None
    remedy = "Label more of" if settled else 'Give prevalence "equal", or label more of'
    names = listing((repr(classes[code]) for code in never), 10)
    note = f"The classifier never predicts {names}. {remedy} {'them' if len(never) > 1 else 'it'}."
    return [Caveat(Kind.NEVER_PREDICTED, note)]


def probability_caveats(evidence: FitEvidence) -> list[Caveat]:
    match evidence.fitted.adjustment.set_on:
        case "chosen":
            note = "The probabilities were set on chosen rows, which are unlike traffic. 30 random rows would set them."
            return [Caveat(Kind.PROBABILITIES_FROM_CHOSEN_ROWS, note)]
        case None:
            note = "The probabilities are not calibrated, since no class has a row to leave out. Label two of each."
            return [Caveat(Kind.UNCALIBRATED, note)]
    return []
