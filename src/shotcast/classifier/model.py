"""The one fit. `validate` reports on what it makes, and `FewShotClassifier` ships that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError, fraction
from shotcast.core.results import Label
from shotcast.data.checks import of_one_kind
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings, check_embeddings
from shotcast.data.provenance import Provenance
from shotcast.data.split import Split, split_of
from shotcast.data.task import Task
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner, Scorer, as_learner
from shotcast.measuring.outcomes import Evidence, FitEvidence
from shotcast.measuring.safeguards import Safeguards, safeguard, with_promises
from shotcast.measuring.validation import Options, Validation, validation_of

REFIT = "This classifier was stored with no probabilities, promises or rows to compare with. Fit it again to get them."


@dataclass(frozen=True, eq=False)
class Settings:
    learner: Learner
    min_precision: float | None = None
    delta: float = 0.05


def as_settings(
    head: str | Head, dimensions: int, *, min_precision: float | None = None, delta: float = 0.05, **options: Any
) -> Settings:
    """The public options, checked."""
    precision = None if min_precision is None else fraction("min_precision", min_precision)
    return Settings(as_learner(head, dimensions, **options), precision, fraction("delta", delta))


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """All that is stored of a classifier."""

    settings: Settings
    scorer: Scorer
    safeguards: Safeguards | None
    """None for a classifier from version 1."""
    classes: np.ndarray
    dimensions: int
    columns: Sequence[str] | None
    feature_names: Sequence[str] | None = None
    provenance: Provenance

    def kept(self) -> Safeguards:
        if self.safeguards is None:
            raise InputError(REFIT)
        return self.safeguards

    def noting(self, *caveats: Caveat) -> Model:
        return replace(self, safeguards=replace(self.kept(), caveats=gathered(*caveats, *self.kept().caveats)))

    def renamed(self, names: Sequence[Label]) -> Model:
        """With new names for its classes. A merge can only mend errors, but leaves the thresholds unproved."""
        if list(names) == self.classes.tolist():
            return self
        task, now = Task.of(np.array(of_one_kind(list(names)), object))
        earlier, kept = self.scorer.renamed, self.kept()
        if len(task) < len(self.classes):
            kept = replace(kept, acceptance=None, conformal=None)
        scorer = replace(self.scorer, renamed=now if earlier is None else now[earlier])
        return replace(self, scorer=scorer, classes=task.names(np.arange(len(task))), safeguards=kept)


def frozen(split: Split, settings: Settings) -> tuple[Model, FitEvidence]:
    """A classifier with no promise. Its Scorer has read no test label."""
    data, evidence = split.data, FitEvidence.of(split, settings.learner)
    model = Model(
        settings=settings,
        scorer=evidence.scorer,
        safeguards=safeguard(evidence),
        classes=data.task.names(evidence.codes),
        dimensions=data.features.dimensions,
        columns=data.columns,
        provenance=data.provenance,
    )
    return model, evidence


def prove(model: Model, evidence: Evidence) -> Model:
    """With the promises that the test rows give."""
    settings = model.settings
    return replace(model, safeguards=with_promises(model.kept(), evidence, settings.min_precision, settings.delta))


def fit(split: Split, settings: Settings) -> tuple[Model, FitEvidence]:
    model, evidence = frozen(split, settings)
    return prove(model, evidence), evidence


def measure(model: Model, evidence: Evidence, target: float | None = None) -> Validation:
    learner, transform = model.settings.learner, model.settings.learner.transform
    centered = transform.center is not None
    options = Options(learner.head, learner.prevalence, model.settings.delta, centered, transform.normalize)
    return validation_of(evidence, model.kept(), options, target)


def evidence_for(model: Model, data: Dataset) -> Evidence:
    """Rows that a stored classifier was not fitted on. Their roles say which are its test rows."""
    task, labels, codes = data.task.widened(model.classes.tolist())
    data = replace(data, task=task, labels=np.append(labels, 0)[data.labels])
    return Evidence(split_of(data), model.scorer, codes, model.settings.learner.prevalence)


def validate(
    embeddings: Embeddings,
    *,
    head: str | Head = "auto",
    prevalence: Any = None,
    target: float | None = None,
    min_precision: float | None = None,
    delta: float = 0.05,
    center: Any = None,
    normalize: bool = False,
) -> Validation:
    """Measure the classifier that `FewShotClassifier` fits on these rows with these options.

    `prevalence` is how common the classes will be in use: "equal", or a mapping of shares. Without it, every figure
    supposes the shares in the rows. `target` is an accuracy, and the result says how many rows it takes.
    """
    check_embeddings(embeddings)
    target = None if target is None else fraction("target", target)
    options = {"center": center, "normalize": normalize, "prevalence": prevalence}
    settings = as_settings(head, embeddings.dimensions, min_precision=min_precision, delta=delta, **options)
    return measure(*fit(embeddings.split, settings), target)
