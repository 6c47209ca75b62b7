"""The caveats on a classifier's measured figures."""

import numpy as np

from shotcast.core.caveats import Caveat
from shotcast.core.errors import count, listing
from shotcast.measuring.figures import headline
from shotcast.measuring.outcomes import Evidence


def figure_caveats(evidence: Evidence) -> list[Caveat]:
    emb, sample, outcomes = evidence.emb, evidence.fitted.sample, headline(evidence)
    noun, random = "row" if emb.groups is None else "group", int((emb.roles == "random").sum())
    if not len(outcomes):
        cause = f"no class has a second {noun}" if random else "chosen rows are no sample of traffic"
        note = f"The classifier is not measured, since {cause}. Label some rows at random, to leave out or to test on."
        return [Caveat("not_measured", note, "classifier")]

    def named(codes: np.ndarray) -> str:
        return listing((repr(emb.classes[code]) for code in codes), 8)

    caveats, counts = [], np.bincount(outcomes.actual, minlength=len(emb.classes))
    if evidence.fitted.learner.prevalence is None:
        if outcomes.balanced:
            note = "The classes have equal numbers of rows, so the figures suppose that they are equally common in use."
            caveats.append(Caveat("equal_shares", f"{note} If they are not, give their prevalence.", "classifier"))
        else:
            note = "The figures suppose that classes are as common in use as in these rows, unless prevalence is given."
            caveats.append(Caveat("shares_as_in_rows", note, "classes"))
    if len(unmeasured := np.flatnonzero(counts == 0)):
        note = f"Unmeasured, for want of a fair row to score: {named(unmeasured)}. The figures leave them out."
        caveats.append(Caveat("unmeasured_classes", note, "classifier" if sample.shares is not None else "classes"))
    if len(unknown := np.setdiff1d(evidence.test.actual, evidence.codes)):
        note = f"Only test rows have {named(unknown)}, so the classifier cannot give that. Label more rows to fit on."
        caveats.append(Caveat("only_in_test_rows", note, "classifier"))
    if outcomes is not evidence.random:
        return caveats

    if len(single := evidence.codes[evidence.observations == 1]) and counts[single].any():
        note = (
            f"Leaving out the only {noun} of a class takes the class away, so it counts as wrong. That stands in for "
            f"classes that the rows have missed: {named(single[counts[single] > 0])}."
        )
        caveats.append(Caveat("single_rows", note, "classes"))
    sizes = sample.observations[counts[evidence.codes] > 0]
    if sizes.max() <= 5 and np.ptp(sizes) <= 1:
        note = f"Leaving a {noun} out puts its class one short of the rest. At {sizes.max()} a class, that reads low."
        caveats.append(Caveat("few_rows", note, "classifier"))
    elif sizes.min() < 10:
        note = f"The recall of a class with under ten {noun}s tends to read low, and the mean recall with it."
        caveats.append(Caveat("small_classes", note, "classes"))
    if len(outcomes) < random:
        note = f"A sample of {len(outcomes):,} of the {count(random, 'random row')} was left out and scored."
        caveats.append(Caveat("sampled_rows", note, "classes"))
    if emb.groups is not None:
        note = "Groups are left out whole, and each counts once whatever its size. Counts are of rows."
        caveats.append(Caveat("grouped", note, "classes"))
    return caveats


def never_predicted(evidence: Evidence) -> list[Caveat]:
    """Classes that no left-out row is given, and that have eight rows or are not given their own rows either."""
    sample, emb = evidence.fitted.sample, evidence.emb
    absent = np.setdiff1d(evidence.codes, evidence.left_out.predicted)
    rows = sample.rows[np.isin(emb.codes[sample.rows], absent)]
    own = evidence.outcomes(evidence.scores(rows[:: 1 + len(rows) // 5000]))
    plenty = np.bincount(evidence.left_out.actual, minlength=len(emb.classes))[absent] >= 8
    plenty &= sample.observations[np.searchsorted(evidence.codes, absent)] >= 8
    never = absent[plenty | (np.isin(absent, own.actual) & ~np.isin(absent, own.predicted))]
    if not len(never):
        return []
    remedy = "Label more of" if evidence.fitted.learner.prevalence else 'Give prevalence "equal", or label more of'
    names = listing((repr(emb.classes[code]) for code in never), 10)
    note = f"The classifier never predicts {names}. {remedy} {'them' if len(never) > 1 else 'it'}."
    return [Caveat("never_predicted", note, "classifier")]
