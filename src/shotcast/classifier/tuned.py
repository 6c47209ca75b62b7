"""Tuning the encoder on the fitted rows: once for each fold, to measure, and then on all of them if that helps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count
from shotcast.core.results import Progress
from shotcast.data.features import Features
from shotcast.data.modality import modality_of
from shotcast.data.provenance import Provenance
from shotcast.data.rows import Rows
from shotcast.data.split import Split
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

_FEWEST_GROUPS, _MOST_ROWS, _FAIR_ROWS = 10, 20_000, 500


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
        return Rows([self.examples[row] for row in rows], provenance=Provenance(modality=self.modality.name))

    def without(self, mask: np.ndarray, turn: int, turns: int) -> Tuned:
        task, labels = self.sample.task, self.sample.labels[~mask]
        task, labels, _ = task.narrowed(labels)
        targets = np.where(task.asked(labels), task.targets(labels), np.nan)
        told = self.progress and partial(_tell, self.progress, turn, turns)
        rows = self._rows(self.sample.rows[~mask])
        return tune(rows, targets, self.base, self.options, several=not task.exclusive, progress=told)

    def embedded(self, tuned: Tuned, rows: np.ndarray) -> Rows:
        model = tuned_model(self.base, tuned, self.modality, self.options)
        found = encode(self._rows(rows), model, [self.layer], self.options).layers[self.layer]
        if len(found) < len(rows):
            raise InputError(f"Some examples can no longer be read. {' '.join(found.caveats)} Put them back.")
        return found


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
        note = "Tuning did not help on held-out rows, so the frozen encoder is kept. The figures allow for that choice."
        return evidence, _noting(safeguard(evidence), tuning, Caveat(Kind.TUNING_NOT_KEPT, note)), None

    weights = tunings.without(np.zeros(len(sample), bool), len(masks), turns)
    split = _through(split, tunings, weights)
    final = replace(fitted.sample, features=split.data.features)
    (fit,) = held_out.fixed_fits(frozen.fitted, final, only=best - 1)
    scorer = replace(fitted.scorer, function=fit.function)
    fitted = replace(fitted, scorer=scorer, left_out=replace(fitted.left_out, sample=final), refits=False)
    evidence = replace(frozen, split=split, scorer=scorer, fitted=fitted)
    kept = safeguard(evidence)
    if len(split.fair_rows(np.random.default_rng(0))) < sum(mask.sum() for mask in masks):
        kept = replace(kept, reference=replace(kept.reference, threshold=_novelty_threshold(kept.reference, folds)))
    share = 1 - masks[0].mean()
    note = f"The figures are of encoders that were tuned on {share:.0%} of the rows, and so read a little low."
    return evidence, _noting(kept, tuning, Caveat(Kind.TUNED_IN_FOLDS, note)), weights


def _checked(split: Split, learner: Learner) -> Sample:
    if learner.head != AUTO:
        raise InputError("A tuned encoder goes with the auto head. Leave out the head.")
    sample = learner.sample(split)
    groups = len(np.unique(sample.folds.groups[sample.telling]))
    if groups < _FEWEST_GROUPS or sample.folds.sizes.max() > LARGEST_GROUP or len(sample) > _MOST_ROWS:
        raise InputError(
            f"Tuning takes {_FEWEST_GROUPS} to {_MOST_ROWS:,} labelled rows that are new to the encoder, in groups of "
            f"at most {LARGEST_GROUP:,}. These are {count(len(sample), 'row')}, with {count(groups, 'new group')}. "
            "Change the rows, or leave out tuning."
        )
    return sample


def _through(split: Split, tunings: _Tunings, weights: Tuned) -> Split:
    """With the tuned features. Of the unlabelled rows only a fair few are embedded, and the rest say nothing."""
    data, fair = split.data, np.random.default_rng(0).permutation(split.unseen_by_the_chooser())[:_FAIR_ROWS]
    new = np.union1d(split.test, fair)
    rows = np.union1d(np.flatnonzero(data.known), new)
    found, values = tunings.embedded(weights, rows), np.zeros((len(data), data.features.whole.dimensions), np.float32)
    values[rows] = found.values
    origin = replace(data.provenance, tuning=found.provenance.tuning)
    data = replace(data, features=_layered(values, data.features), provenance=origin)
    unseen = np.setdiff1d(new, np.flatnonzero(np.isin(split.groups, split.groups[split.fitted])))
    return replace(split.without_neighbours(), data=data, tuned_on=np.setdiff1d(np.arange(len(data)), unseen))


def _novelty_threshold(reference: Reference, folds: list[tuple[np.ndarray, Sample]]) -> float | None:
    found = []
    for mask, sample in folds:
        held, rest = (
            reference.place(sample.transform, sample.features, np.flatnonzero(each)) for each in (mask, ~mask)
        )
        found.append(gaps(held[sample.fair[mask]], rest).min(axis=1))
    return threshold_of(np.concatenate(found), reference)


def _noting(kept: Safeguards, tuning: Tuning, caveat: Caveat) -> Safeguards:
    return replace(kept, tuning=tuning, caveats=(caveat, *kept.caveats))
