"""The scikit-learn estimator."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from array_api_compat import is_torch_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from shotcast.classifier.model import as_settings, fit
from shotcast.classifier.predictions import Batch, Predictions, drift_of
from shotcast.classifier.predictor import Predictor
from shotcast.classifier.scoring import validate_stored
from shotcast.classifier.stored import write_classifier
from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, fraction, listing
from shotcast.core.results import Progress
from shotcast.data.embeddings import Embeddings, Unlabelled, check_embeddings
from shotcast.data.features import Features
from shotcast.data.read.in_memory import as_examples
from shotcast.data.rows import Rows
from shotcast.data.task import Task
from shotcast.encoding.exporting import Checked, export
from shotcast.encoding.serving import Embedder
from shotcast.learning.heads import Head
from shotcast.learning.rule import Linear
from shotcast.measuring.decisions import decide
from shotcast.measuring.drift import Drift
from shotcast.measuring.safeguards import Safeguards
from shotcast.measuring.validation import Validation

_FLOATS = (np.float64, np.float32, np.float16)


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier: the very one that `validate` measures with the same options.

    `head` is "auto", "ncc", "cosine", "ridge", "logistic" or a `Head`. `center` is a vector to subtract, and
    `normalize` then scales each row to length one. `prevalence` is how common the classes will be in use: "equal", or
    a mapping of shares. `min_precision` is what `accepts` has to promise, and `delta` the chance that a promise may
    be wrong.

    `fit` takes `Embeddings` too, with their groups, roles and unlabelled rows, and remembers their encoder. Every
    other method then takes texts or images as well as features, and refuses features from another encoder.

    After `fit`: `classes_`; `measured_`, the accuracy on left-out rows; `guarantee_` and `acceptance_`, the promises
    from test rows; `novelty_threshold_`; `caveats_`; `provenance_` and `columns_`, where the features came from; and
    for a linear head, `coef_` and `intercept_`.
    """

    def __init__(
        self,
        head: str | Head = "auto",
        *,
        center: Any = None,
        normalize: bool = False,
        prevalence: Any = None,
        min_precision: float | None = None,
        delta: float = 0.05,
    ) -> None:
        self.head = head
        self.center = center
        self.normalize = normalize
        self.prevalence = prevalence
        self.min_precision = min_precision
        self.delta = delta

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> FewShotClassifier:
        """`groups` is for bare features, as `Embeddings` takes it."""
        emb, classes, feature_names = self._labelled(X, y, groups)
        options = self.get_params()
        model, evidence = fit(emb.split, as_settings(options.pop("head"), emb.dimensions, **options))
        columns = model.columns or feature_names
        model = replace(model, classes=classes[evidence.codes], columns=columns, feature_names=feature_names)
        self._adopt(Predictor(model, Embedder(model.provenance)))
        self._warn(Kind.NEVER_PREDICTED, Kind.NOTHING_ACCEPTED, Kind.PROMISE_WITHDRAWN)
        return self

    def _labelled(self, X: Any, y: Any, groups: Any) -> tuple[Embeddings, np.ndarray, list[str] | None]:
        """The rows, their classes in the labels' own type, and a data frame's column names."""
        rows, checker = X if isinstance(X, Embeddings | Unlabelled) else None, copy(self)
        if rows is not None and groups is not None:
            raise InputError("These rows carry their own groups. Give `groups` where they are made, and not to fit.")
        if rows is not None and y is None:
            check_embeddings(X)
            return X, X.dataset.task.names(np.arange(len(X.classes))), None
        if as_examples(X, None) is not None:
            raise InputError("fit takes features. Embed texts or images first: fit(shotcast.embed(..., labels=y)).")
        with _as_input_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # one row a class is the usual case here
            X, y = validate_data(checker, _plain(X if rows is None else rows.features), _plain(y), dtype=_FLOATS)
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("The labels hold only one class. Give rows from at least two classes.")
        if rows is None:
            data = Embeddings(X, codes, groups=groups).dataset
        else:
            labels, known = np.zeros_like(rows.dataset.labels), np.zeros_like(rows.dataset.known)
            labels[rows.rows], known[rows.rows] = codes, True
            data = replace(rows.dataset, labels=labels, known=known)
        names = getattr(checker, "feature_names_in_", None)
        # scikit-learn allows more kinds of label than Embeddings does.
        emb = Embeddings.of(replace(data, task=Task(tuple(classes.tolist()))))
        return emb, classes, None if names is None else names.tolist()

    def _adopt(self, predictor: Predictor) -> None:
        model, kept = predictor.model, predictor.model.safeguards
        for name in ("coef_", "intercept_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if isinstance(function := model.scorer.function, Linear):
            self.coef_, self.intercept_ = function.weights, function.bias + model.scorer.offsets
        if model.feature_names is not None:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        self.classes_, self.n_features_in_ = model.classes, model.dimensions
        self.provenance_, self.columns_ = model.provenance, model.columns and tuple(model.columns)
        self.measured_ = kept.measured if kept else None
        self.guarantee_ = kept.guarantee if kept else None
        self.acceptance_ = kept.acceptance if kept else None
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
        with _as_input_errors():
            check_is_fitted(self, "_predictor")
        return self._predictor

    def _safeguards(self) -> Safeguards:
        return self._fitted().model.kept()

    def _batch(self, X: Any) -> Batch:
        def check(values: Any) -> np.ndarray:
            with _as_input_errors():
                return validate_data(self, _plain(values), dtype=_FLOATS, reset=False)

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
        return Features.of(batch.features)

    def _scores(self, X: Any) -> np.ndarray:
        return np.concatenate([scores for _, scores in self._fitted().model.scorer.blocks(self._features(X))])

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's score, which is not a probability. With two classes, the second's score less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        blocks = self._fitted().model.scorer.blocks(self._features(X))
        return self.classes_[np.concatenate([Task.decide(scores) for _, scores in blocks])]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, calibrated on left-out rows. The likeliest class is the one that is predicted."""
        self._safeguards()
        self._warn(Kind.UNCALIBRATED)
        return self._fitted().model.scorer.calibration(self._scores(X))

    def predict_set(self, X: Any, *, coverage: float = 0.9) -> np.ndarray:
        """Booleans, rows x `classes_`: a short list, with the predicted class, that holds the right one that often.

        That is a mean over draws of the test rows. Without test rows it is measured on left-out rows, and not proved.
        """
        if (conformal := self._safeguards().conformal) is None:
            raise InputError("Short lists need test rows, or random rows to leave out. Label some, and fit again.")
        if fraction("coverage", coverage) > 1 - conformal.unknown:
            note = (
                f"No list can cover {100 * coverage:g}%: {conformal.unknown:.0%} of rows are of classes not fitted on."
            )
            warnings.warn(Caveat(Kind.COVERAGE_OUT_OF_REACH, f"{note} Label more rows."), stacklevel=2)
        chances = (self._safeguards().promised_on or self._fitted().model.scorer.calibration)(self._scores(X))
        return chances >= np.minimum(conformal.least(coverage), chances.max(axis=1))[:, None]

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
        """The share of rows that get their own label."""
        with _as_input_errors():
            return super().score(X, X.labels if y is None and isinstance(X, Embeddings) else _plain(y), sample_weight)

    def validate(
        self, X: Any, y: Any = None, *, prevalence: Any = None, delta: float = 0.05, **reading: Any
    ) -> Validation:
        """Its figures and an error bound on new rows: `Embeddings`, a labelled file, or examples or features and `y`.

        Rows that copy those that it was fitted on are left out, unless `group="none"`. The other options for reading a
        file are those of `load`. The classifier, with its stored figures and promises, stays as it is.
        """
        predictor = self._fitted()
        return validate_stored(predictor, predictor.labelled(X, y, **reading), prevalence=prevalence, delta=delta)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier as versioned safetensors. The file holds the features of some of the rows."""
        write_classifier(self._fitted().model, path)

    def export(self, folder: str | os.PathLike[str]) -> Checked:
        """Write the classifier with its encoder as ONNX, in a folder that `load` opens with no torch and no network.

        It is refused unless the exported features match the original's. The result says how closely they do.
        """
        origin, embedder = self._fitted().model.provenance, self._fitted().embedder
        trust = embedder.options.trust_remote_code
        return export(origin, folder, write_classifier=self.save, encoder=embedder.encoder, trust_remote_code=trust)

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
            min_precision=settings.min_precision,
            delta=settings.delta,
        )
        estimator._adopt(predictor)
        return estimator


class _UnfittedError(InputError, NotFittedError):
    pass


class _WrongTypeError(InputError, TypeError):
    pass


@contextmanager
def _as_input_errors() -> Iterator[None]:
    """scikit-learn's checks fail with `InputError`, and still with the type that its users catch."""
    try:
        yield
    except InputError:
        raise
    except NotFittedError as error:
        raise _UnfittedError(str(error)) from error
    except (TypeError, ValueError) as error:
        raise (_WrongTypeError if isinstance(error, TypeError) else InputError)(str(error)) from error


def _plain(values: Any) -> Any:
    return to_host(values) if is_torch_array(values) else values
