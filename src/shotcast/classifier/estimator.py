"""The scikit-learn estimator."""

from __future__ import annotations

import os
import warnings
from copy import copy
from itertools import groupby
from typing import Any

import numpy as np
from array_api_compat import is_torch_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from shotcast.classifier.inputs import Batch, as_batch, as_input_errors, as_rows, read_inputs
from shotcast.classifier.predictions import REFIT, Predictions, drift_of, predictions
from shotcast.classifier.stored import StoredClassifier, read_classifier, write_classifier
from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError, fraction, listing
from shotcast.core.files import as_path
from shotcast.core.results import Progress
from shotcast.data.embeddings import Embeddings, Unlabelled, check_embeddings
from shotcast.data.read.in_memory import as_examples
from shotcast.data.rows import Layout, Rows
from shotcast.encoding.encoder import Options
from shotcast.encoding.export_folder import open_export
from shotcast.encoding.exporting import Checked, export
from shotcast.encoding.serving import Embedder
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner, Scorer, as_learner
from shotcast.learning.rule import Linear
from shotcast.measuring.decisions import decide
from shotcast.measuring.drift import Drift
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.safeguards import Safeguards, safeguard

_FLOATS = (np.float64, np.float32, np.float16)


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier: the very one that `validate` measures with the same options.

    `head` is "ncc", "cosine", "ridge", "logistic", "auto" or a `Head`. `center` is a vector to subtract, and
    `normalize` then scales each row to length one. `prevalence` is how common the classes will be in use: "equal", or
    a mapping of shares. `min_precision` is what `accepts` has to promise, and `delta` the chance that a promise may
    be wrong.

    `fit` takes `Embeddings` too, with their groups, roles and unlabelled rows, and remembers their encoder. Every
    other method then takes texts or images as well as features, and refuses features from another encoder.

    After `fit`: `classes_`; `measured_`, the accuracy on left-out rows; `guarantee_` and `acceptance_`, the promises
    from test rows; `novelty_threshold_`; `caveats_`; `provenance_` and `columns_`, where the features came from; and
    for a linear head, `coef_` and `intercept_`.
    """

    __module__ = "shotcast.classifier"  # what pickles name

    def __init__(
        self,
        head: str | Head = "ncc",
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

    def fit(self, X: Any, y: Any = None) -> FewShotClassifier:
        delta = fraction("delta", self.delta)
        precision = None if self.min_precision is None else fraction("min_precision", self.min_precision)
        emb, classes, feature_names = self._labelled(X, y)
        options = {"center": self.center, "normalize": self.normalize, "prevalence": self.prevalence}
        learner = as_learner(self.head, emb.dimensions, **options)
        evidence = Evidence(emb, learner.fit(emb))
        self._adopt(
            StoredClassifier(
                learner=learner,
                scorer=evidence.fitted.scorer,
                safeguards=safeguard(evidence, min_precision=precision, delta=delta),
                classes=classes[evidence.codes],
                dimensions=emb.dimensions,
                min_precision=precision,
                delta=delta,
                columns=emb.columns or feature_names,
                feature_names=feature_names,
                provenance=emb.provenance,
            )
        )
        self._warn("never_predicted", "nothing_accepted", "promise_withdrawn")
        return self

    def _labelled(self, X: Any, y: Any) -> tuple[Embeddings, np.ndarray, list[str] | None]:
        """The rows, their classes in the labels' own type, and a data frame's column names."""
        if isinstance(X, Embeddings) and y is None:
            return X, X.labels[np.unique(X.codes, return_index=True)[1]], None
        if isinstance(X, Unlabelled) and y is None:
            check_embeddings(X)
        if as_examples(X, None) is not None:
            raise InputError("fit takes features. Embed texts or images first: fit(shotcast.embed(..., labels=y)).")
        rows, checker = X if isinstance(X, Embeddings | Unlabelled) else None, copy(self)
        with as_input_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # one row a class is the usual case here
            X, y = validate_data(checker, _plain(X if rows is None else rows.features), _plain(y), dtype=_FLOATS)
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("The labels hold only one class. Give rows from at least two classes.")
        parts = ("ids", "groups", "roles", "unlabelled", "rounds", "columns", "provenance")
        emb = Embeddings(X, codes, **{name: getattr(rows, name) for name in parts if hasattr(rows, name)})
        emb.classes = tuple(classes.tolist())  # scikit-learn allows more kinds of label than Embeddings does
        names = getattr(checker, "feature_names_in_", None)
        return emb, classes, None if names is None else names.tolist()

    def _adopt(self, fitted: StoredClassifier) -> None:
        for name in ("coef_", "intercept_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if isinstance(function := fitted.scorer.function, Linear):
            self.coef_, self.intercept_ = function.weights, function.bias + fitted.scorer.offsets
        if fitted.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.feature_names, dtype=object)
        self.classes_, self.n_features_in_ = fitted.classes, fitted.dimensions
        self.provenance_, self.columns_ = fitted.provenance, fitted.columns and tuple(fitted.columns)
        kept = fitted.safeguards
        self.measured_ = kept.measured if kept else None
        self.guarantee_ = kept.guarantee if kept else None
        self.acceptance_ = kept.acceptance if kept else None
        self.novelty_threshold_ = kept.reference.threshold if kept else None
        self.caveats_ = kept.caveats if kept else ()
        self._fitted, self._embedder = fitted, Embedder(fitted.provenance)

    def _warn(self, *kinds: str) -> None:
        for caveat in self.caveats_:
            if caveat.kind in kinds:
                warnings.warn(caveat, stacklevel=3)

    def use_encoder(self, encoder: Any = None, **options: Any) -> FewShotClassifier:
        """Say where the encoder is now (a folder, or the module or function that was given), or how it is to run.

        The options are those of `embed`: `device`, `batch_size`, `precision`, `trust_remote_code`, `preprocess`, and
        `cache`, which is off here.
        """
        origin = self._stored().provenance
        encoder = self._embedder.encoder if encoder is None else encoder
        options.setdefault("cache", False)
        self._embedder = Embedder(origin, encoder=encoder, options=Options(**options))
        return self

    def _stored(self) -> StoredClassifier:
        if not hasattr(self, "_fitted"):
            with as_input_errors():
                check_is_fitted(self, "_fitted")
        return self._fitted

    def _safeguards(self) -> Safeguards:
        if (kept := self._stored().safeguards) is None:
            raise InputError(REFIT)
        return kept

    def _batch(self, X: Any, progress: Progress | None = None) -> Batch:
        fitted = self._stored()
        rows = as_rows(X) if isinstance(X, Embeddings | Unlabelled) else X
        rows = rows if isinstance(rows, Rows) else as_examples(X, fitted.provenance.modality)
        if rows is None and fitted.columns and fitted.feature_names is None and hasattr(X, "columns"):
            known = [name for name in fitted.columns if name in X.columns]
            rows = Rows(X[known].to_numpy(), columns=tuple(known)) if known and len(fitted.columns) > 1 else None
        if rows is not None:
            return as_batch(rows, self._embedder, fitted.dimensions, fitted.columns, progress)
        with as_input_errors():
            features = validate_data(self, _plain(X), dtype=_FLOATS, reset=False)
        return Batch(Rows(features), features)

    def _features(self, X: Any) -> Any:
        """For the methods that give an array, which has no place for a row that could not be embedded."""
        batch = self._batch(X)
        if batch.left_out:
            reasons = listing(f"{row} ({reason})" for row, reason in batch.left_out.items())
            raise InputError(f"Some rows cannot be embedded: {reasons}. Remove them, or use `label`, which notes them.")
        named = batch.given.provenance.encoder is not None  # bare features are the caller's to vouch for
        for caveat in gathered(*batch.caveats):
            if caveat.kind == "columns_by_position" or (caveat.kind == "encoder_unchecked" and named):
                warnings.warn(caveat, stacklevel=3)
        return batch.features

    def _scores(self, X: Any) -> np.ndarray:
        return np.concatenate(list(self._stored().scorer.blocks(self._features(X))))

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's score, which is not a probability. With two classes, the second's score less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        blocks = self._stored().scorer.blocks(self._features(X))
        return self.classes_[np.concatenate([scores.argmax(axis=1) for scores in blocks])]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, calibrated on left-out rows. The likeliest class is the one that is predicted."""
        calibration = self._safeguards().calibration or self._fitted.scorer.calibration
        self._warn("uncalibrated")
        return calibration(self._scores(X))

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
            warnings.warn(Caveat("coverage_out_of_reach", f"{note} Label more rows.", "promise"), stacklevel=2)
        chances = self._fitted.scorer.calibration(self._scores(X))
        return chances >= np.minimum(conformal.least(coverage), chances.max(axis=1))[:, None]

    def accepts(self, X: Any) -> np.ndarray:
        """Whether each row may go through unseen, at the precision that `acceptance_` promises."""
        kept = self._safeguards()
        if kept.acceptance is None:
            raise InputError(
                "accepts needs a precision to promise. Fit with min_precision, such as 0.95, and test rows."
            )
        return np.asarray(decide(self._fitted.scorer, kept, self._features(X)).accepted)

    def novelty(self, X: Any) -> np.ndarray:
        """Higher is less like every known class. One ordinary row in twenty lies above `novelty_threshold_`."""
        reference, features = self._safeguards().reference, self._features(X)
        return reference.novelty(self._fitted.scorer.transform, features, np.arange(len(features)))

    def drift(self, X: Any) -> Drift:
        """Whether this batch differs from the rows behind the classifier, and which of its rows look new."""
        return drift_of([self._batch(X)], self._stored().scorer, self._safeguards())

    def label(self, *inputs: Any, progress: Progress | None = None, **layout: Any) -> Predictions:
        """All that `shotcast predict` writes, for examples, features, or files and folders given as `pathlib.Path`.

        `column`, `id`, `group` and `encoding` say how to read a table. A row that cannot be embedded gets a note.
        """
        fitted, batches = self._stored(), list[Batch]()
        if not inputs:
            raise InputError("Give something to label: images, a folder, a table or a text file.")
        for files, some in groupby(inputs, lambda each: isinstance(each, os.PathLike)):
            read = list(some)
            if files:
                where = Layout(labelled=False, expected=self.columns_, **layout)
                read = list(read_inputs(read, where, self.provenance_))
            batches += [self._batch(each, progress) for each in read]
        return predictions(batches, fitted.scorer, fitted.safeguards, self.classes_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that get their own label."""
        with as_input_errors():
            return super().score(X, X.labels if y is None and isinstance(X, Embeddings) else _plain(y), sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier as versioned safetensors. The file holds the features of some of the rows."""
        write_classifier(self._stored(), path)

    def export(self, folder: str | os.PathLike[str]) -> Checked:
        """Write the classifier with its encoder as ONNX, in a folder that `load` opens with no torch and no network.

        It is refused unless the exported features match the original's. The result says how closely they do.
        """
        origin, embedder = self._stored().provenance, self._embedder
        trust = embedder.options.trust_remote_code
        return export(origin, folder, write_classifier=self.save, encoder=embedder.encoder, trust_remote_code=trust)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FewShotClassifier:
        """Read what `save`, `export` or `shotcast fit` wrote. Nothing in it is run."""
        file, encoder = open_export(path) if as_path(path).is_dir() else (as_path(path), None)
        stored = read_classifier(file)
        head, transform = stored.learner.head, stored.learner.transform
        model = cls(
            head.name if head == Head(head.name) else head,
            center=transform.center,
            normalize=transform.normalize,
            prevalence=stored.learner.prevalence,
            min_precision=stored.min_precision,
            delta=stored.delta,
        )
        model._adopt(stored)
        return model.use_encoder(encoder)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from the first release lacks the newer options, and holds its head as bare weights."""
        super().__setstate__({"prevalence": None, "min_precision": None, "delta": 0.05} | state)
        if "_head" in state:
            learner = Learner(self.__dict__.pop("_head"), self.__dict__.pop("_transform"))
            names = state["feature_names_in_"].tolist() if "feature_names_in_" in state else None
            self._adopt(
                StoredClassifier(
                    learner=learner,
                    scorer=Scorer(learner.transform, Linear(self.coef_, self.intercept_), 0 * self.intercept_),
                    safeguards=None,
                    classes=self.classes_,
                    dimensions=self.n_features_in_,
                    min_precision=None,
                    delta=self.delta,
                    columns=names,
                    feature_names=names,
                    provenance=self.provenance_,
                )
            )


def _plain(values: Any) -> Any:
    return to_host(values) if is_torch_array(values) else values
