"""Stored classifiers on new labelled rows: one with its figures and a promise, or several side by side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shotcast.classifier.model import Model, measure, prove
from shotcast.classifier.new_rows import evidence_on, may_hide_copies
from shotcast.classifier.predictor import Predictor
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import count, fraction, listing
from shotcast.core.results import Progress
from shotcast.data.rows import UNLABELLED, Rows
from shotcast.learning.weighing import as_prevalence, class_shares
from shotcast.measuring.figures import measured
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.ranking import Ranking, rank
from shotcast.measuring.reference import Reference
from shotcast.measuring.safeguards import Safeguards
from shotcast.measuring.validation import Validation

_NO_FORECAST = Caveat(Kind.NO_FORECAST, "A stored classifier has no forecast. For one, validate its labelled rows.")
_HIDDEN_COPIES = Caveat(Kind.PROMISE_WITHDRAWN, "There is no promise: copies may remain. Test on fresh rows.")
_NO_ROWS = Reference(np.zeros(0), np.zeros(0), np.zeros((0, 0)), np.zeros(0, bool), np.zeros(0, bool), grouped=False)


def validate_stored(
    predictor: Predictor, rows: Rows, *, prevalence: Any = None, delta: float = 0.05, progress: Progress | None = None
) -> Validation:
    """No figure, promise, caveat or class share that was stored with the classifier takes part."""
    stored, shares, delta = predictor.model, as_prevalence(prevalence), fraction("delta", delta)
    evidence = replace(evidence_on([(predictor, rows)], progress)[0], prevalence=shares)
    class_shares(shares, evidence.data.task.classes, evidence.data.task.classes)  # refuses a class with no share
    fresh = Safeguards(
        measured=measured(evidence, evidence.test),
        guarantee=None,
        acceptance=None,
        conformal=None,
        calibrated=stored.safeguards is not None and stored.safeguards.calibrated,
        reference=_NO_ROWS,
        caveats=gathered(*_caveats(stored, evidence), *_on_classes(evidence), *_on_lost_rows(rows, evidence)),
    )
    # A threshold that was set on these rows would not be the one that the classifier applies.
    learner = replace(stored.settings.learner, prevalence=shares)
    settings = replace(stored.settings, learner=learner, min_precision=None, delta=delta, aims=())
    model = replace(stored, settings=settings, safeguards=fresh)
    model = model.noting(_HIDDEN_COPIES) if may_hide_copies(stored, evidence) else prove(model, evidence)
    result = measure(model, evidence)
    result = replace(result, caveats=(*model.kept().caveats, _NO_FORECAST))
    return result if fresh.calibrated else replace(result, reliability=(), surest=())


def side_by_side(
    tests: Mapping[str, tuple[Predictor, Rows]], progress: Progress | None = None
) -> tuple[Ranking, int, dict[str, list[Caveat]]]:
    """The ranking on the rows that are new to all, the number of their classes, and each classifier's caveats."""
    found = evidence_on(list(tests.values()), progress)
    evidence = {name: replace(each, prevalence=None) for name, each in zip(tests, found, strict=True)}
    ranking = rank(evidence)
    assert ranking is not None
    caveats = {name: _caveats(tests[name][0].model, each) for name, each in evidence.items()}
    return ranking, int(np.count_nonzero(found[0].data.task.counts(found[0].test.actual))), caveats


def _caveats(model: Model, evidence: Evidence) -> list[Caveat]:
    caveats, data, test = list(evidence.split.caveats), evidence.data, evidence.test
    members = data.task.members(test.actual)
    if unknown := [code for code, rows in enumerate(members) if len(rows) and code not in evidence.codes]:
        names = listing((repr(data.task.classes[code]) for code in unknown), 8)
        rows = np.unique(np.concatenate([members[code] for code in unknown]))
        note = f"The classifier does not know {names}, so it is wrong on {count(len(rows), 'row')} for that."
        caveats.append(Caveat(Kind.ONLY_IN_TEST_ROWS, note))
    if model.safeguards is None and not data.repeats:
        note = "The classifier was stored with none of its rows, so test rows that copy them cannot be found."
        caveats.append(Caveat(Kind.COPIES_UNCHECKED, f"{note} Give only rows that it never saw."))
    if may_hide_copies(model, evidence):
        note = "The classifier keeps only a sample of its rows. Copies of the others stay in, and flatter it."
        caveats.append(Caveat(Kind.COPIES_UNCHECKED, f"{note} Give only rows that it never saw."))
    return caveats


def _on_classes(evidence: Evidence) -> list[Caveat]:
    caveats, classes, given = [], evidence.data.task.classes, evidence.prevalence is not None
    if not given and evidence.data.task.exclusive:
        note = "The figures suppose that classes are as common in use as in these rows, unless prevalence is given."
        caveats.append(Caveat(Kind.EQUAL_SHARES if evidence.test.balanced else Kind.SHARES_AS_IN_ROWS, note))
    if len(absent := evidence.codes[evidence.data.task.counts(evidence.test.actual)[evidence.codes] == 0]):
        note = f"There is no test row of {listing((repr(classes[code]) for code in absent), 8)}."
        kind = Kind.SHARES_UNMEASURED if given else Kind.UNMEASURED_CLASSES
        caveats.append(Caveat(kind, f"{note} The figures leave them out."))
    return caveats


def _on_lost_rows(rows: Rows, evidence: Evidence) -> list[Caveat]:
    if not (lost := len(rows) - int(rows.having(UNLABELLED).sum()) - len(evidence.data)):
        return []
    return [Caveat(Kind.BLANK_TEST_ROWS, f"{count(lost, 'test row')} could not be embedded: that counts as no label.")]
