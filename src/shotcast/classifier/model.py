"""The one fit. `validate` reports on what it makes, and `FewShotClassifier` ships that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, fraction
from shotcast.core.results import Label
from shotcast.data.checks import as_text, of_one_kind
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings, check_embeddings
from shotcast.data.modality import modality_of
from shotcast.data.provenance import Provenance
from shotcast.data.split import Split, split_of
from shotcast.data.tags import as_tags
from shotcast.data.task import Task
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner, Scorer, as_learner
from shotcast.measuring.caveats import never_predicted
from shotcast.measuring.figures import measured
from shotcast.measuring.outcomes import Evidence, FitEvidence
from shotcast.measuring.safeguards import Safeguards, safeguard, with_aims, with_promises
from shotcast.measuring.thresholds import Aim, as_aims, with_thresholds
from shotcast.measuring.validation import Options, Validation, validation_of

if TYPE_CHECKING:  # encoders load the image library, which a file of features does without
    from shotcast.classifier.tuned import Tuner
    from shotcast.encoding.tuned import Tuned

REFIT = "This classifier was stored with no probabilities, promises or rows to compare with. Fit it again to get them."


@dataclass(frozen=True, eq=False)
class Settings:
    learner: Learner
    min_precision: float | None = None
    delta: float = 0.05
    aims: tuple[Aim, ...] = ()
    tuner: Tuner | None = None
    encoder: Any = None
    """Where the rows' encoder is. If that is a tuned classifier's file, its weights are taken along."""

    def asked(self, figure: str) -> dict[Label, float] | None:
        return {aim.label: aim.least for aim in self.aims if aim.figure == figure} or None


def as_settings(
    head: str | Head,
    dimensions: int,
    *,
    min_precision: Any = None,
    min_recall: Any = None,
    delta: float = 0.05,
    tuner: Tuner | None = None,
    encoder: Any = None,
    **options: Any,
) -> Settings:
    """The public options, checked."""
    precision = None if isinstance(min_precision, Mapping | None) else fraction("min_precision", min_precision)
    if (aims := as_aims(min_recall, min_precision)) and precision:
        raise InputError(
            "A recall's threshold changes the decisions, so the same test rows cannot also prove a precision for the "
            "accepted rows. Ask for one of the two."
        )
    return Settings(as_learner(head, dimensions, **options), precision, fraction("delta", delta), aims, tuner, encoder)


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
    tuned: Tuned | None = None
    as_matrix: bool = False
    """Whether tags are given as a matrix, and not as lists."""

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
        model, kept = self._reordered(now, task.class_names), self.kept()
        if len(task) < len(self.classes):
            return replace(model, safeguards=replace(kept, acceptance=None, conformal=None, thresholds=()))
        new = dict(zip(map(as_text, self.classes.tolist()), names, strict=True))
        aims = tuple(replace(aim, label=new[as_text(aim.label)]) for aim in self.settings.aims)
        thresholds = tuple(replace(each, aim=aim) for each, aim in zip(kept.thresholds, aims, strict=False))
        if kept.conformal and (codes := kept.conformal.codes) is not None:
            kept = replace(kept, conformal=replace(kept.conformal, codes=np.append(now, -1)[codes]))
        return replace(
            model, settings=replace(self.settings, aims=aims), safeguards=replace(kept, thresholds=thresholds)
        )

    def _reordered(self, now: np.ndarray, classes: np.ndarray) -> Model:
        earlier, cuts = self.scorer.renamed, tuple(replace(cut, code=int(now[cut.code])) for cut in self.scorer.cuts)
        scorer = replace(self.scorer, renamed=now if earlier is None else now[earlier], cuts=cuts)
        return replace(self, scorer=scorer, classes=classes)

    def giving_a_matrix(self, columns: Sequence[Label]) -> Model:
        """With its tags in the order of these columns, and then any that were only described."""
        ours = list(map(as_text, self.classes.tolist()))
        order = list(dict.fromkeys([*map(as_text, columns), *ours]))
        now = np.array([order.index(name) for name in ours])
        return replace(self._reordered(now, self.classes[np.argsort(now)]), as_matrix=True)

    def named_columns(self, labels: Any) -> Any:
        """A bare matrix of labels has the classifier's tags for its columns."""
        tagged = None if labels is None or hasattr(labels, "columns") else as_tags(labels, self.classes.tolist())
        return tagged[0] if tagged else labels


def frozen(split: Split, settings: Settings) -> tuple[Model, FitEvidence]:
    """A classifier with no promise. Its Scorer has read no test label."""
    if settings.tuner is None:
        evidence, tuned = FitEvidence.of(split, settings.learner), None
        kept = safeguard(evidence)
    else:
        from shotcast.classifier.tuned import fit_tuned

        evidence, kept, tuned = fit_tuned(split, settings.learner, settings.tuner)
    return model_of(evidence, kept, settings, tuned)


def model_of(
    evidence: FitEvidence, kept: Safeguards, settings: Settings, tuned: Tuned | None = None
) -> tuple[Model, FitEvidence]:
    """With any thresholds set on its left-out rows."""
    if settings.aims:
        untested = replace(evidence, split=replace(evidence.split, test=evidence.split.test[:0]))
        aimed, thresholds = with_thresholds(untested, settings.aims, settings.delta, None)
        evidence = replace(evidence, scorer=aimed.scorer)
        others = (caveat for caveat in kept.caveats if caveat.kind != Kind.NEVER_PREDICTED)
        caveats = gathered(*others, *never_predicted(evidence))
        kept = replace(kept, measured=measured(evidence, evidence.headline), thresholds=thresholds, caveats=caveats)
    data = evidence.data
    model = Model(
        settings=replace(settings, tuner=None, encoder=None),
        scorer=evidence.scorer,
        safeguards=kept,
        classes=data.task.class_names[evidence.codes],
        dimensions=evidence.scorer.inputs(data.features).dimensions,
        columns=data.columns,
        provenance=data.provenance if evidence.scorer.mix else data.provenance.last_layer(),
        tuned=tuned or _weights_of(data.provenance, settings.encoder),
    )
    return model, evidence


def _weights_of(origin: Provenance, encoder: Any) -> Tuned | None:
    if not (origin.tuning and encoder):
        return None
    from shotcast.encoding.encoder import Options
    from shotcast.encoding.models import as_model

    return as_model(encoder, modality_of(origin.modality), Options(prompt=origin.settings.get("prompt")), origin).tuned


def prove(model: Model, evidence: Evidence) -> Model:
    """With the promises that the test rows give."""
    settings = model.settings
    if settings.aims:
        kept, scorer = with_aims(model.kept(), evidence, settings.aims, settings.delta)
        return replace(model, safeguards=kept, scorer=scorer)
    return replace(model, safeguards=with_promises(model.kept(), evidence, settings.min_precision, settings.delta))


def fit(split: Split, settings: Settings) -> tuple[Model, FitEvidence]:
    model, evidence = frozen(split, settings)
    model = prove(model, evidence)
    return model, evidence if model.scorer is evidence.scorer else replace(evidence, scorer=model.scorer)


def measure(model: Model, evidence: Evidence, target: float | None = None) -> Validation:
    learner, transform = model.settings.learner, model.settings.learner.transform
    centered = transform.center is not None
    options = Options(learner.head, learner.prevalence, model.settings.delta, centered, transform.normalize)
    return validation_of(evidence, model.kept(), options, target)


def evidence_for(model: Model, data: Dataset) -> Evidence:
    """Rows that a stored classifier was not fitted on. Their roles say which are its test rows."""
    if type(data.task) is not type(model.scorer.task):
        raise InputError(
            f"The classifier gives a {model.scorer.task.noun}, and these rows' labels are of another kind. "
            "Give one label a row to a classifier of classes, and lists to one of tags."
        )
    task, labels, codes = data.task.with_classes(model.classes.tolist())
    data = replace(data, task=task, labels=np.append(labels, 0)[data.labels])
    return Evidence(split_of(data), model.scorer, codes, model.settings.learner.prevalence)


def validate(
    embeddings: Embeddings,
    *,
    head: str | Head = "auto",
    prevalence: Any = None,
    target: float | None = None,
    min_precision: Any = None,
    min_recall: Any = None,
    tune: bool = False,
    delta: float = 0.05,
    center: Any = None,
    normalize: bool = False,
) -> Validation:
    """Measure the classifier that `FewShotClassifier` fits on these rows with these options.

    `prevalence` is how common the classes will be in use: "equal", or a mapping of shares. Without it, every figure
    supposes the shares in the rows. `target` is an accuracy, or for tags a micro-F1, and the result says how many
    rows it takes.
    """
    check_embeddings(embeddings)
    target = None if target is None else fraction("target", target)
    options = {"center": center, "normalize": normalize, "prevalence": prevalence, "min_recall": min_recall}
    if tune:
        from shotcast.classifier.tuned import Tuner

        options["tuner"] = Tuner()
    settings = as_settings(head, embeddings.dimensions, min_precision=min_precision, delta=delta, **options)
    return measure(*fit(embeddings.split, settings), target)
