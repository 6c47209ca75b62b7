"""Tuning the encoder on the fitted rows: once for each fold, to measure, and then on all of them if that helps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count
from shotcast.core.limits import check_limit
from shotcast.core.results import Progress
from shotcast.data.dataset import Dataset
from shotcast.data.features import Features
from shotcast.data.modality import Modality, modality_of
from shotcast.data.provenance import Provenance
from shotcast.data.rows import Rows
from shotcast.data.split import Split
from shotcast.data.task import Task
from shotcast.encoding.embedding import kept_examples
from shotcast.encoding.encoder import FINAL, Options
from shotcast.encoding.models import as_model, tuned_model
from shotcast.encoding.pipeline import encode
from shotcast.encoding.serving import loadable_name
from shotcast.encoding.tuned import Tuned, check_tunable
from shotcast.encoding.tuning import tune
from shotcast.learning import held_out
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner
from shotcast.learning.sample import LARGEST_GROUP, Sample
from shotcast.measuring.outcomes import FitEvidence
from shotcast.measuring.reference import Reference, gaps, threshold_of
from shotcast.measuring.safeguards import Safeguards, safeguard
from shotcast.measuring.tuning import Tuning, held_out_cdnv

FEWEST_GROUPS = 10
_SLIP = 0.05
"""A tuning that scores this much less on its own rows than the folds did on new ones has gone astray."""
_ASTRAY = Caveat(
    Kind.TUNING_NOT_KEPT, "The last tuning did not learn its rows as the folds' did, so the frozen encoder is kept."
)
_NOT_KEPT = Caveat(
    Kind.TUNING_NOT_KEPT,
    "Tuning did not help on held-out rows, so the frozen encoder is kept. The figures allow for that choice.",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Tuner:
    """Where the encoder and the examples are, if not where the rows say; and how the encoder runs."""

    encoder: Any = None
    options: Options = field(default_factory=Options)
    examples: Sequence[Any] | None = None
    progress: Progress | None = None


class _Tunings:
    def __init__(self, tuner: Tuner, split: Split, sample: Sample) -> None:
        origin, self.sample, self.progress = split.data.provenance, sample, tuner.progress
        self.examples = kept_examples(split.data).values if tuner.examples is None else tuner.examples
        self.modality, self.layer = modality_of(origin.modality), origin.layer or FINAL
        self.options = replace(tuner.options, prompt=origin.settings.get("prompt", tuner.options.prompt), cache=False)
        encoder = loadable_name(origin) if tuner.encoder is None else tuner.encoder
        self.base = as_model(encoder, self.modality, self.options, origin)
        check_tunable(self.base)

    def _rows(self, rows: np.ndarray) -> Rows:
        return examples_as_rows(self.modality, [self.examples[row] for row in rows])

    def without(self, mask: np.ndarray, turn: int, turns: int) -> Tuned:
        task = self.sample.task
        targets = targets_of(task, self.sample.labels[~mask])
        told = self.progress and partial(_tell, self.progress, turn, turns)
        rows = self._rows(self.sample.rows[~mask])
        return tune(rows, targets, self.base, self.options, several=not task.exclusive, progress=told)

    def embedded(self, tuned: Tuned, rows: np.ndarray) -> Rows:
        model = tuned_model(self.base, tuned, self.modality, self.options)
        found = encode(self._rows(rows), model, [self.layer], self.options).layers[self.layer]
        if len(found) < len(rows):
            raise InputError(f"Some examples can no longer be read. {' '.join(found.caveats)} Put them back.")
        return found


def examples_as_rows(modality: Modality, examples: Sequence[Any]) -> Rows:
    return Rows(list(examples), provenance=Provenance(modality=modality.name))


def targets_of(task: Task, labels: np.ndarray) -> np.ndarray:
    """As `tune` takes them."""
    task, labels, _ = task.narrowed(labels)
    return np.where(task.asked(labels), task.targets(labels), np.nan)


def with_tuned_features(data: Dataset, rows: np.ndarray, values: np.ndarray, tuned: Tuned) -> Dataset:
    """The other rows get zeros, which take no memory until they are read."""
    every = np.zeros((len(data), values.shape[1]), np.float32)
    every[rows] = values
    origin = replace(data.provenance, tuning=tuned.digest)
    return replace(data, features=_layered(every, data.features), provenance=origin)


def _tell(progress: Progress, turn: int, turns: int, done: int, total: int) -> None:
    progress(100 * turn + 100 * done // total, 100 * turns)


def _layered(values: np.ndarray, like: Features) -> Features:
    return Features.of(values) if like.layers is None else Features.of(values).with_first(like.dimensions)


def fit_tuned(split: Split, learner: Learner, tuner: Tuner) -> tuple[FitEvidence, Safeguards, Tuned | None]:
    """The weights are None where the frozen encoder is kept."""
    sample = _checked(split, learner)
    tunings, masks = _Tunings(tuner, split, sample), held_out.folds_for_tuning(sample)
    frozen, folds, turns = FitEvidence.of(split, learner), [], len(masks) + 1
    for turn, mask in enumerate(masks):
        features = _layered(tunings.embedded(tunings.without(mask, turn, turns), sample.rows).values, sample.features)
        folds.append((mask, replace(frozen.fitted.sample, features=features, rows=np.arange(len(sample)), pool=None)))
    among = held_out.candidates(frozen.fitted, folds)
    best, fitted = held_out.chosen(among, masks)
    tuning = Tuning(
        kept=best > 0,
        folds=len(masks),
        frozen=among[0].score,
        tuned=min(among[1:], key=lambda each: each.losses.sum()).score,
        cdnv_before=held_out_cdnv([(mask, sample) for mask in masks]),
        cdnv_after=held_out_cdnv(folds),
    )
    if not tuning.kept:
        evidence = replace(frozen, fitted=fitted)
        return evidence, _noting(safeguard(evidence), tuning, _NOT_KEPT), None

    weights = tunings.without(np.zeros(len(sample), bool), len(masks), turns)
    rows = split.worth_embedding()
    data = with_tuned_features(split.data, rows, tunings.embedded(weights, rows).values, weights)
    split = replace(split.after_tuning(data, rows, split.fitted), scored=split.scored)  # the folds score those
    final = replace(fitted.sample, features=split.data.features)
    (fit,) = held_out.fixed_fits(frozen.fitted, final, only=best - 1)
    if held_out.Candidate.of(learner.finished(final, fit), among[best].positions).score < among[best].score - _SLIP:
        return frozen, _noting(safeguard(frozen), replace(tuning, kept=False), _ASTRAY), None
    scorer = replace(fitted.scorer, function=fit.function)
    fitted = replace(fitted, scorer=scorer, left_out=replace(fitted.left_out, sample=final), refits=False)
    evidence = replace(frozen, split=split, scorer=scorer, fitted=fitted)
    kept = safeguard(evidence)
    if len(split.fair_rows(np.random.default_rng(0))) < sum(mask.sum() for mask in masks):
        kept = replace(kept, reference=replace(kept.reference, threshold=_novelty_threshold(kept.reference, folds)))
    share = 1 - masks[0].mean()
    note = f"The figures are of encoders that were tuned on {share:.0%} of the rows, and so read a little low."
    return evidence, _noting(kept, tuning, Caveat(Kind.TUNED_IN_FOLDS, note)), weights


def fit_either(split: Split, tuned_split: Split, learner: Learner) -> tuple[FitEvidence, Safeguards]:
    """Through the frozen encoder, or one that was tuned on some of the rows, as the other rows decide."""
    frozen, sample = FitEvidence.of(split, learner), learner.sample(tuned_split)
    if len(np.unique(sample.folds.groups[sample.telling])) < FEWEST_GROUPS or sample.folds.sizes.max() > LARGEST_GROUP:
        return frozen, safeguard(frozen)
    tuned, masks = FitEvidence.of(tuned_split, learner), held_out.folds_for_choosing(sample)
    held = np.any(masks, axis=0)
    among = [held_out.Candidate.of(each.fitted, np.flatnonzero(held)) for each in (frozen, tuned)]
    best, fitted = held_out.chosen(among, masks)
    before, after = (held_out_cdnv([(mask, each.fitted.sample) for mask in masks]) for each in (frozen, tuned))
    tuning = Tuning(
        kept=best > 0, folds=1, frozen=among[0].score, tuned=among[1].score, cdnv_before=before, cdnv_after=after
    )
    evidence = replace(tuned, fitted=replace(fitted, refits=False)) if tuning.kept else replace(frozen, fitted=fitted)
    return evidence, _noting(safeguard(evidence), tuning, *(() if tuning.kept else (_NOT_KEPT,)))


def _checked(split: Split, learner: Learner) -> Sample:
    if learner.head != AUTO:
        raise InputError("A tuned encoder goes with the auto head. Leave out the head.")
    sample = learner.sample(split)
    groups = len(np.unique(sample.folds.groups[sample.telling]))
    check_limit("rows to tune on", len(sample))
    if groups < FEWEST_GROUPS or sample.folds.sizes.max() > LARGEST_GROUP:
        raise InputError(
            f"Tuning takes at least {FEWEST_GROUPS} labelled rows that are new to the encoder, in groups of "
            f"at most {LARGEST_GROUP:,}. These are {count(len(sample), 'row')}, with {count(groups, 'new group')}. "
            "Change the rows, or leave out tuning."
        )
    return sample


def _novelty_threshold(reference: Reference, folds: list[tuple[np.ndarray, Sample]]) -> float | None:
    found = []
    for mask, sample in folds:
        held, rest = (
            reference.place(sample.transform, sample.features, np.flatnonzero(each)) for each in (mask, ~mask)
        )
        found.append(gaps(held[sample.fair[mask]], rest).min(axis=1))
    return threshold_of(np.concatenate(found), reference)


def _noting(kept: Safeguards, tuning: Tuning, *caveats: Caveat) -> Safeguards:
    return replace(kept, tuning=tuning, caveats=(*caveats, *kept.caveats))
