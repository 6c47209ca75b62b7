"""Labelled rows as a test of stored classifiers: those that all of them can embed, and that none was fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shotcast.classifier.model import Model, evidence_for
from shotcast.classifier.predictions import Batch
from shotcast.classifier.predictor import Predictor
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.core.results import Progress
from shotcast.data.checks import as_text
from shotcast.data.dataset import Dataset
from shotcast.data.read.parts import joined
from shotcast.data.rows import UNLABELLED, Rows
from shotcast.data.task import task_of
from shotcast.measuring.outcomes import Evidence

_REMEDY = "If traffic repeats these very items, give --group none."


def evidence_on(tests: Sequence[tuple[Predictor, Rows]], progress: Progress | None) -> list[Evidence]:
    """Each classifier comes with the rows as it reads them. The results share their test rows and their groups."""
    models = [predictor.model for predictor, _ in tests]
    batches = [predictor.batch(_labelled(rows, predictor.model), progress) for predictor, rows in tests]
    lost = sorted({row for batch in batches for row in batch.left_out})
    found = [evidence_for(model, _dataset(batch, lost, model)) for model, batch in zip(models, batches, strict=True)]
    # Encoders see different near-copies.
    grouping = min((each.split.grouping for each in found), key=lambda each: len(np.unique(each.groups)))
    copies = np.any([_copies(model, each.data) for model, each in zip(models, found, strict=True)], axis=0)
    seen = np.isin(grouping.groups, grouping.groups[copies])
    if seen.all():
        raise InputError(f"Every test row copies a fitted row, or shares its group. Give new rows. {_REMEDY}")
    sides = {"test": np.flatnonzero(~seen), "leaked": np.flatnonzero(seen)}
    notes = [_left_out(found[0].data, sides["leaked"])] if seen.any() else []
    return [
        replace(each, split=replace(each.split, data=each.data.noting(*notes), grouping=grouping, **sides))
        for each in found
    ]


def _labelled(rows: Rows, model: Model) -> Rows:
    """Rows with no ids are named by their places, which leaving some out would shift."""
    blank, source = rows.having(UNLABELLED), rows.files[0] if rows.files else "The test"
    if rows.labels is None or blank.all() or rows.having("chosen").any():
        raise InputError(f"{source} has no labels, or has chosen rows. Give a labelled, random draw to test on.")
    labels = dict.fromkeys(task_of(rows.labels[~blank], int((~blank).sum()))[0].classes)
    if set(map(as_text, labels)).isdisjoint(map(as_text, model.classes.tolist())):
        ours, theirs = (listing(map(repr, names), 3) for names in (model.classes.tolist(), labels))
        raise InputError(f"{source} has none of the classifier's labels {ours}, but {theirs}. Spell them alike.")
    ids = rows.ids
    if ids is None or ids[np.argmin(blank)] is None:
        noun, places = ("row", range(len(rows))) if rows.lines is None else ("line", rows.lines)
        ids = np.array([f"{noun} {place}" for place in places], object)
    rounds = replace(rows.rounds, blank_tests=max(rows.rounds.blank_tests, int(blank.sum())) + rows.rounds.blank_random)
    return replace(rows, ids=ids, roles=np.full(len(rows), "test"), rounds=rounds).without(np.flatnonzero(blank))


def _dataset(batch: Batch, lost: list[int], model: Model) -> Dataset:
    rows, embedded = batch.given.without(lost), np.delete(np.arange(len(batch.given)), list(batch.left_out))
    kept = ~np.isin(embedded, lost)
    origin = replace(model.provenance, data=str(rows.files[0]) if rows.files else rows.provenance.data)
    rounds = replace(rows.rounds, blank_tests=rows.rounds.blank_tests + len(lost), blank_random=0)
    features = batch.features if kept.all() else batch.features[kept]
    data = joined(replace(rows, values=features, provenance=origin, rounds=rounds, caveats=batch.caveats))
    return replace(data, tuned_on=None if batch.tuned_on is None else batch.tuned_on[kept])


def _copies(model: Model, data: Dataset) -> np.ndarray:
    """Which rows lie far nearer to a fitted row than new rows do."""
    if model.safeguards is None or data.repeats:
        return np.zeros(len(data), bool)
    reference = model.safeguards.reference
    rounding = 1e-5 * float(np.vecdot(reference.known_rows, reference.known_rows).mean())
    novelty = reference.novelty(model.scorer.transform, data.features, np.arange(len(data)))
    if model.provenance.tuning:  # its classes have collapsed, so new rows lie near to fitted ones too
        return np.zeros(len(data), bool) if data.tuned_on is None else data.tuned_on
    return novelty <= max((reference.threshold or 0) / 100, rounding)


def _left_out(data: Dataset, rows: np.ndarray) -> Caveat:
    names = listing((rows if data.ids is None else data.ids[rows]).tolist(), 10)
    note = f"Left out {count(len(rows), 'test row')} for copying a fitted row, or sharing a group with a copy: {names}."
    return Caveat(Kind.COPIES_OF_FITTED_ROWS, f"{note} {_REMEDY}")


def may_hide_copies(model: Model, evidence: Evidence) -> bool:
    """Whether copies were found of a sample of the fitted rows, so that there will be copies of the rest too."""
    kept = model.safeguards
    if kept is None or kept.measured is None or not len(evidence.split.leaked):
        return False
    return kept.measured.on == "left_out" and kept.measured.rows > int(kept.reference.known.sum())
