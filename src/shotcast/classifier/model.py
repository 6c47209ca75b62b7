"""The one fit. `validate` reports on what it makes, and `FewShotClassifier` ships that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shotcast.core.errors import fraction
from shotcast.data.embeddings import Embeddings, check_embeddings
from shotcast.data.provenance import Provenance
from shotcast.data.split import Split
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner, Scorer, as_learner
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.safeguards import Safeguards, safeguard
from shotcast.measuring.validation import Validation, validation_of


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


def fit(split: Split, settings: Settings) -> tuple[Model, Evidence]:
    """The Scorer is frozen before any test label is read."""
    data, evidence = split.data, Evidence(split, settings.learner.fit(split))
    model = Model(
        settings=settings,
        scorer=evidence.fitted.scorer,
        safeguards=safeguard(evidence, min_precision=settings.min_precision, delta=settings.delta),
        classes=data.task.names(evidence.codes),
        dimensions=data.features.dimensions,
        columns=data.columns,
        provenance=data.provenance,
    )
    return model, evidence


def measure(model: Model, evidence: Evidence, target: float | None = None) -> Validation:
    assert model.safeguards is not None
    return validation_of(evidence, model.safeguards, model.settings.delta, target)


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
