"""The scikit-learn estimator."""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from shotcast.classifier.checks import FLOATS, as_input_errors, plain
from shotcast.classifier.fitting_rows import fitting_rows
from shotcast.classifier.model import as_settings, fit
from shotcast.classifier.predictions import Batch, Predictions, drift_of
from shotcast.classifier.predictor import Predictor
from shotcast.classifier.scoring import validate_stored
from shotcast.classifier.stored import write_classifier
from shotcast.classifier.tuned import Tuner
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, fraction, listing
from shotcast.core.results import Progress
from shotcast.data.checks import check_options
from shotcast.data.embeddings import Embeddings
from shotcast.data.features import Features
from shotcast.data.rows import Rows
from shotcast.data.task import task_of
from shotcast.encoding.encoder import Options
from shotcast.encoding.exporting import Checked, export
from shotcast.encoding.serving import Embedder
from shotcast.learning.heads import Head
from shotcast.learning.layers import layers_in
from shotcast.measuring.decisions import decide
from shotcast.measuring.drift import Drift
from shotcast.measuring.safeguards import Safeguards
from shotcast.measuring.validation import Validation

_WARNINGS = (
    Kind.NEVER_PREDICTED,
    Kind.NOTHING_ACCEPTED,
    Kind.PROMISE_WITHDRAWN,
    Kind.ROWS_LEFT_OUT,
    Kind.THRESHOLD_NOT_SET,
)


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier: the very one that `validate` measures with the same options.

    `head` is "auto", "ncc", "cosine", "ridge", "logistic" or a `Head`. `center` is a vector to subtract, and
    `normalize` then scales each row to length one. `prevalence` is how common the classes will be in use: "equal", or
    a mapping of shares. `min_precision` is what `accepts` has to promise, and `delta` the chance that a promise may
    be wrong. `min_recall` maps classes to the recall that `predict` is to have, and so may `min_precision`.

    `fit` takes features, or texts or images for the `encoder`, with one label or a list of tags for each. Inner layers
    get a say unless `layer` fixes one, and `tune` also tunes the encoder. `names` adds a row for each class's name, or
    for its description in a mapping or a file; tags get that by default. `fit` takes `Embeddings` too, with their
    groups, roles and unlabelled rows. Every other method then takes texts or images as well as features, and refuses
    features from another encoder.

    After `fit`: `classes_`; `measured_`, the figures on left-out rows; `guarantee_`, `acceptance_` and `thresholds_`,
    the promises; `layers_` and `tuning_`; `novelty_threshold_`; `caveats_`; `provenance_` and `columns_`, where the
    features came from; and for a linear head, `coef_` and `intercept_`.
    """

    def __init__(
        self,
        head: str | Head = "auto",
        *,
        encoder: Any = None,
        layer: str | None = None,
        tune: bool = False,
        names: Any = None,
        center: Any = None,
        normalize: bool = False,
        prevalence: Any = None,
        min_precision: Any = None,
        min_recall: Any = None,
        delta: float = 0.05,
    ) -> None:
        self.head = head
        self.encoder = encoder
        self.layer = layer
        self.tune = tune
        self.names = names
        self.center = center
        self.normalize = normalize
        self.prevalence = prevalence
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.delta = delta

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, progress: Progress | None = None, **running: Any
    ) -> FewShotClassifier:
        """`groups` is as `Embeddings` takes it. `progress` follows tuning, and the rest is as in `use_encoder`."""
        check_options(running, Options)
        options = Options(**running)
        rows = fitting_rows(self, X, y, groups, options)
        emb, tuner = rows.embeddings, None
        if self.tune:
            tuner = Tuner(encoder=self.encoder, options=options, examples=rows.examples, progress=progress)
        names = ("encoder", "center", "normalize", "prevalence", "min_precision", "min_recall", "delta")
        settings = as_settings(self.head, emb.dimensions, tuner=tuner, **{name: getattr(self, name) for name in names})
        model, evidence = fit(emb.split, settings)
        model = replace(model, columns=model.columns or rows.feature_names, feature_names=rows.feature_names)
        if rows.classes is not None:
            model = replace(model, classes=rows.classes[evidence.codes])
        if rows.matrix is not None:
            model = model.giving_a_matrix(rows.matrix)
        self._adopt(Predictor(model, Embedder(model.provenance)).using(self.encoder, **running))
        self._warn(*_WARNINGS)
        return self

    def _adopt(self, predictor: Predictor) -> None:
        model, kept = predictor.model, predictor.model.safeguards
        for name in ("coef_", "intercept_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if linear := model.scorer.linear():
            self.coef_, self.intercept_ = linear.weights, linear.bias
        if model.feature_names is not None:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        self.classes_, self.n_features_in_ = model.classes, model.dimensions
        self.provenance_, self.columns_ = model.provenance, model.columns and tuple(model.columns)
        self.measured_ = kept.measured if kept else None
        self.guarantee_ = kept.guarantee if kept else None
        self.acceptance_ = kept.acceptance if kept else None
        self.thresholds_ = {each.aim.label: each for each in kept.thresholds} if kept else {}
        self.layers_, self.tuning_ = layers_in(model.scorer.mix, model.provenance.taps), kept.tuning if kept else None
        self.novelty_threshold_ = kept.reference.threshold if kept else None
        self.caveats_ = kept.caveats if kept else ()
        self._predictor = predictor

    def _warn(self, *kinds: Kind) -> None:
        for caveat in self.caveats_:
            if caveat.kind in kinds:
                warnings.warn(caveat, stacklevel=3)

    def use_encoder(self, encoder: Any = None, **options: Any) -> FewShotClassifier:
        """Say where the encoder is now (a folder, or the module or function that was given), or how it is to run.

        The options are those of `embed`: `device`, `batch_size`, `precision`, `trust_remote_code`, `preprocess`, and
        `cache`, which is off here.
        """
        self._predictor = self._fitted().using(encoder, **options)
        return self

    def _fitted(self) -> Predictor:
        with as_input_errors():
            check_is_fitted(self, "_predictor")
        return self._predictor

    def _safeguards(self) -> Safeguards:
        return self._fitted().model.kept()

    def _batch(self, X: Any) -> Batch:
        def check(values: Any) -> np.ndarray:
            with as_input_errors():
                return validate_data(self, plain(values), dtype=FLOATS, reset=False)

        predictor = self._fitted()
        if predictor.model.feature_names is not None and hasattr(X, "iloc"):  # scikit-learn's rules for a frame hold
            return Batch(Rows(features := check(X)), features)
        return predictor.batch(X, check=check)

    def _features(self, X: Any) -> Features:
        """For the methods that give an array, which has no place for a row that could not be embedded."""
        batch = self._batch(X)
        if batch.left_out:
            reasons = listing(f"{row} ({reason})" for row, reason in batch.left_out.items())
            raise InputError(f"Some rows cannot be embedded: {reasons}. Remove them, or use `label`, which notes them.")
        doubts = [Kind.COLUMNS_BY_POSITION, Kind.COLUMN_RENAMED]
        if batch.given.provenance.encoder is not None:  # bare features are the caller's to vouch for
            doubts.append(Kind.ENCODER_UNCHECKED)
        for caveat in gathered(*batch.caveats):
            if caveat.kind in doubts:
                warnings.warn(caveat, stacklevel=3)
        return self._fitted().model.scorer.features(batch.features)

    def _scores(self, X: Any) -> np.ndarray:
        return np.concatenate([scores for _, scores in self._fitted().model.scorer.blocks(self._features(X))])

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's score, which is not a probability. With two classes, the second's score less the first's.

        The thresholds of `min_recall` and `min_precision` are on the probabilities, and do not show here.
        """
        scores = self._scores(X)
        binary = scores.shape[1] == 2 and self._fitted().model.scorer.task.exclusive
        return scores[:, 1] - scores[:, 0] if binary else scores

    def predict(self, X: Any) -> Any:
        """For tags, in the form that `fit` was given: a matrix of 0 and 1, or a list of lists."""
        model, decided = self._fitted().model, self._decided(X)
        if model.as_matrix:
            return decided.astype(int)
        labels = model.scorer.task.spoken(decided, self.classes_)
        return labels if model.scorer.task.exclusive else labels.tolist()

    def _decided(self, X: Any) -> np.ndarray:
        scorer = self._fitted().model.scorer
        return np.concatenate([scorer.decide(scores) for _, scores in scorer.blocks(self._features(X))])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, calibrated on left-out rows. Thresholds apart, the likeliest is predicted."""
        self._safeguards()
        self._warn(Kind.UNCALIBRATED)
        return self._fitted().model.scorer.calibration(self._scores(X))

    def predict_set(self, X: Any, *, coverage: float = 0.9, each_class: bool = False) -> np.ndarray:
        """Booleans, rows x `classes_`: a short list, with the predicted class, that holds the right one that often.

        That is a mean over draws of the test rows, and over the classes unless it is asked of `each_class`. Without
        test rows it is measured on left-out rows, and not proved.
        """
        scorer = self._fitted().model.scorer
        if not scorer.task.exclusive:
            raise InputError("Short lists are for one label a row. To miss a tag less often, fit with min_recall.")
        if (conformal := self._safeguards().conformal) is None:
            raise InputError("Short lists need test rows, or random rows to leave out. Label some, and fit again.")
        if fraction("coverage", coverage) > 1 - conformal.unknown:
            note = (
                f"No list can cover {100 * coverage:g}%: {conformal.unknown:.0%} of rows are of classes not fitted on."
            )
            warnings.warn(Caveat(Kind.COVERAGE_OUT_OF_REACH, f"{note} Label more rows."), stacklevel=2)
        chances = (self._safeguards().promised_on or scorer.calibration)(scores := self._scores(X))
        listed = chances >= (
            conformal.least_by_class(coverage, len(self.classes_)) if each_class else conformal.least(coverage)
        )
        listed[np.arange(len(listed)), scorer.decide(scores)] = True
        return listed

    def accepts(self, X: Any) -> np.ndarray:
        """Whether each row may go through unseen, at the precision that `acceptance_` promises."""
        kept = self._safeguards()
        if kept.acceptance is None:
            raise InputError(
                "accepts needs a precision to promise. Fit with min_precision, such as 0.95, and test rows."
            )
        return np.asarray(decide(self._fitted().model.scorer, kept, self._features(X)).accepted)

    def novelty(self, X: Any) -> np.ndarray:
        """Higher is less like every known class. One ordinary row in twenty lies above `novelty_threshold_`."""
        reference, features = self._safeguards().reference, self._features(X)
        return reference.novelty(self._fitted().model.scorer.transform, features, np.arange(len(features)))

    def drift(self, X: Any) -> Drift:
        """Whether this batch differs from the rows behind the classifier, and which of its rows look new."""
        return drift_of([self._batch(X)], self._fitted().model.scorer, self._safeguards())

    def label(self, *inputs: Any, progress: Progress | None = None, **layout: Any) -> Predictions:
        """All that `shotcast predict` writes, for examples, features, or files and folders given as `pathlib.Path`.

        `column`, `id`, `group` and `encoding` say how to read a table. A row that cannot be embedded gets a note.
        """
        return self._fitted().label(*inputs, progress=progress, **layout)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that get their own label; or for tags, micro-F1."""
        y, model = X.labels if y is None and isinstance(X, Embeddings) else plain(y), self._fitted().model
        if model.scorer.task.exclusive:
            with as_input_errors():
                return super().score(X, y, sample_weight)
        ours = self._decided(X)
        task, labels = task_of(model.named_columns(y), len(ours))
        task, now, codes = task.with_classes(self.classes_.tolist())
        decided = np.zeros((len(ours), len(task)), bool)
        decided[:, codes] = ours
        earned, stake = (np.average(each, weights=sample_weight) for each in task.tally(decided, now[labels]))
        return float(earned / stake) if stake else 1.0

    def validate(
        self, X: Any, y: Any = None, *, prevalence: Any = None, delta: float = 0.05, **reading: Any
    ) -> Validation:
        """Its figures and an error bound on new rows: `Embeddings`, a labelled file, or examples or features and `y`.

        Rows that copy those that it was fitted on are left out, unless `group="none"`. The other options for reading a
        file are those of `load`. The classifier, with its stored figures and promises, stays as it is.
        """
        predictor = self._fitted()
        return validate_stored(
            predictor,
            predictor.labelled(X, predictor.model.named_columns(y), **reading),
            prevalence=prevalence,
            delta=delta,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier as versioned safetensors. The file holds the features of some of the rows."""
        write_classifier(self._fitted().model, path)

    def export(self, folder: str | os.PathLike[str]) -> Checked:
        """Write the classifier with its encoder as ONNX, in a folder that `load` opens with no torch and no network.

        It is refused unless the exported features match the original's. The result says how closely they do.
        """
        model, embedder = self._fitted().model, self._fitted().embedder
        return export(
            model.provenance,
            folder,
            write_classifier=partial(write_classifier, replace(model, tuned=None)),  # the graph has those weights
            encoder=embedder.encoder,
            tuned=model.tuned,
            trust_remote_code=embedder.options.trust_remote_code,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FewShotClassifier:
        """Read what `save`, `export` or `shotcast fit` wrote. Nothing in it is run."""
        return cls.of(Predictor.load(path))

    @classmethod
    def of(cls, predictor: Predictor) -> FewShotClassifier:
        settings = predictor.model.settings
        head, transform = settings.learner.head, settings.learner.transform
        estimator = cls(
            head.name if head == Head(head.name) else head,
            center=transform.center,
            normalize=transform.normalize,
            prevalence=settings.learner.prevalence,
            min_precision=settings.asked("precision") or settings.min_precision,
            min_recall=settings.asked("recall"),
            tune=bool(predictor.model.safeguards and predictor.model.safeguards.tuning),
            delta=settings.delta,
        )
        estimator._adopt(predictor)
        return estimator
