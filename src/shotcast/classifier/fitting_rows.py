"""What `fit` is given, as Embeddings: features or examples, with one label or several for each."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from shotcast.classifier.checks import FLOATS, as_input_errors, plain
from shotcast.core.errors import InputError
from shotcast.core.results import Label
from shotcast.data.dataset import as_dataset
from shotcast.data.embeddings import Embeddings, Unlabelled, check_embeddings
from shotcast.data.read.in_memory import as_examples
from shotcast.data.rows import Rows
from shotcast.data.tags import as_tags
from shotcast.data.task import Tags, Task
from shotcast.encoding.embedding import default_encoder
from shotcast.encoding.encoder import TAPPED, Options
from shotcast.encoding.naming import gets_names, with_names
from shotcast.encoding.pipeline import encode


@dataclass(frozen=True, eq=False)
class FittingRows:
    embeddings: Embeddings
    classes: np.ndarray | None = None
    """In the labels' own type, where that is not the task's."""
    matrix: list[Label] | None = None
    """The columns, where the labels were a matrix."""
    feature_names: list[str] | None = None
    examples: Sequence[Any] | None = None
    encoder: Any = None


def fitting_rows(estimator: Any, X: Any, y: Any, groups: Any, options: Options) -> FittingRows:
    if isinstance(X, Embeddings | Unlabelled):
        found = _of_embedded(X, y, groups)
    elif (examples := as_examples(X, None)) is not None:
        found = _of_examples(estimator, examples, y, groups, options)
    elif estimator.encoder is not None or estimator.layer is not None:
        raise InputError("An encoder takes texts or images, and these are features. Give those, or leave it out.")
    else:
        found = _of_features(estimator, X, y, groups)
    emb, names = found.embeddings, estimator.names
    if names is False or (names is None and not (found.examples and gets_names(emb.dataset))):
        return found
    running = vars(options) | {"encoder": found.encoder or estimator.encoder}
    named = with_names(emb, None if names in (None, True) else names, **running)
    kept = found.examples and [*found.examples, *(named.dataset.examples or ())[len(found.examples) :]]
    same = named.classes == emb.classes
    return replace(found, embeddings=named, examples=kept, classes=found.classes if same else None)


def _task(y: Any, rows: int) -> tuple[Task, np.ndarray, dict[str, Any]]:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None. Give a label for each row.")
    if tagged := as_tags(plain(y)):
        task, labels = Tags.of(tagged[0], tagged[1] or ())
        about: dict[str, Any] = {"matrix": tagged[1]}
    else:
        with as_input_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # one row a class is the usual case here
            y = column_or_1d(plain(y), warn=True)
            check_classification_targets(y)
            classes, labels = np.unique(y, return_inverse=True)
        # scikit-learn allows more kinds of label than Embeddings does.
        task, about = Task(tuple(classes.tolist())), {"classes": classes}
    if len(labels) != rows:
        raise InputError(f"There are {rows:,} rows but {len(labels):,} labels: inconsistent numbers of samples.")
    if len(task.values) < 2:
        raise InputError("The labels hold only one class. Give rows from at least two classes.")
    return task, labels, about


def _of_features(estimator: Any, X: Any, y: Any, groups: Any) -> FittingRows:
    checker = copy(estimator)
    with as_input_errors():
        X = validate_data(checker, plain(X), dtype=FLOATS)
    task, labels, about = _task(y, len(X))
    data = replace(as_dataset(X, groups=groups), task=task, labels=labels, known=np.ones(len(X), bool))
    names = getattr(checker, "feature_names_in_", None)
    return FittingRows(Embeddings.of(data), feature_names=None if names is None else names.tolist(), **about)


def _of_embedded(rows: Embeddings | Unlabelled, y: Any, groups: Any) -> FittingRows:
    if groups is not None:
        raise InputError("These rows carry their own groups. Give `groups` where they are made, and not to fit.")
    if y is None:
        check_embeddings(rows)
        return FittingRows(Embeddings.of(rows.dataset) if isinstance(rows, Unlabelled) else rows)
    labels, known = np.zeros_like(rows.dataset.labels), np.zeros_like(rows.dataset.known)
    task, labels[rows.rows], about = _task(y, len(rows))
    known[rows.rows] = True
    return FittingRows(Embeddings.of(replace(rows.dataset, task=task, labels=labels, known=known)), **about)


def _of_examples(estimator: Any, examples: Rows, y: Any, groups: Any, options: Options) -> FittingRows:
    task, labels, about = _task(y, len(examples))
    encoder = default_encoder(examples) if estimator.encoder is None else estimator.encoder
    layer = estimator.layer or TAPPED
    encoded = encode(examples, encoder, [layer], options)
    rows, kept = encoded.layers[layer], np.delete(np.arange(len(examples)), list(encoded.left_out))
    if not isinstance(groups, str | None):
        groups = as_dataset(np.zeros((len(examples), 1)), groups=groups).groups[kept]
    described: dict[str, Any] = {
        name: getattr(rows, name) for name in ("examples", "provenance", "caveats", "tuned_on")
    }
    data = as_dataset(rows.values, groups=groups, **described)
    data = replace(data, task=task, labels=labels[kept], known=np.ones(len(kept), bool))
    values = [examples.values[row] for row in kept]
    return FittingRows(Embeddings.of(data), examples=values, encoder=estimator.encoder, **about)
