"""A project tunes its encoder on the labelled rows outside the reserve, so that its random rows can still measure."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shotcast.classifier.model import Model
from shotcast.classifier.tuned import FEWEST_GROUPS, examples_as_rows, targets_of, with_tuned_features
from shotcast.core.errors import InputError, count
from shotcast.core.limits import check_limit
from shotcast.core.results import Progress
from shotcast.data.checks import as_text
from shotcast.data.dataset import Dataset
from shotcast.data.rows import Rows
from shotcast.data.split import Split
from shotcast.encoding import tuning
from shotcast.encoding.models import as_model
from shotcast.encoding.tuned import TUNABLE, Tuned, with_tuning
from shotcast.project.books import Books
from shotcast.project.encoders import Encoders
from shotcast.project.pictures import located


def can_tune(encoders: Encoders) -> bool:
    return bool(encoders.store.setting("embeds")) and encoders.origin.settings.get("library") in TUNABLE


def tune(encoders: Encoders, books: Books, progress: Progress | None) -> None:
    """It starts from the encoder as it came, and takes the place of any earlier tuning."""
    store, data, origin = encoders.store, books.data, encoders.origin
    rows, others = books.split.beside(books.reserved)
    if min(len(rows), len(others)) < FEWEST_GROUPS:
        raise InputError(
            f"Tuning takes {FEWEST_GROUPS} labelled rows to tune on, and as many from the reserve to measure on. "
            f"There are {len(rows):,} and {count(len(others), 'such row')}. Label more."
        )
    check_limit("rows to tune on", len(rows))
    options = replace(encoders.options, prompt=origin.settings.get("prompt"), cache=False)
    base = with_tuning(as_model(encoders.source(), encoders.modality, options, origin), encoders.weights("came tuned"))
    examples, targets = _examples(encoders, _names(encoders, data, rows)), targets_of(data.task, data.labels[rows])
    tuned = tuning.tune(examples, targets, base, options, several=books.several, progress=progress)
    file = encoders.keep(tuned)
    with store.writing():
        earlier = store.setting("tuning")
        store.set(tuning=file, **{"tuned on": _ids(data, rows)})
        store.run("DELETE FROM vectors WHERE tuning != ''")
    if earlier:
        (store.folder / earlier).unlink(missing_ok=True)


def tuned_split(encoders: Encoders, split: Split) -> tuple[Split, Tuned] | None:
    """The same rows through the project's tuning, if it has one."""
    with encoders.store.reading():
        tuned, ids = encoders.weights("tuning"), set(encoders.store.setting("tuned on", []))
    if tuned is None:
        return None
    rows, fitted = split.worth_embedding(), split.fitted
    tuned_on = fitted[np.array([name in ids for name in _ids(split.data, fitted)], bool)]
    return split.after_tuning(_through(encoders, tuned, split.data, rows), rows, tuned_on), tuned


def as_seen_by(encoders: Encoders, model: Model, data: Dataset) -> Dataset:
    """Some of the project's rows, with the features that one of its classifiers takes."""
    if model.tuned is None or model.provenance.tuning == encoders.origin.tuning:
        return data
    return _through(encoders, model.tuned, data, np.arange(len(data)))


def _through(encoders: Encoders, tuned: Tuned, data: Dataset, rows: np.ndarray) -> Dataset:
    names = _names(encoders, data, rows)
    vectors = encoders.vectors(names, partial(_examples, encoders), tuned)
    if lacking := [name for name in names if name not in vectors]:
        raise InputError(f"Row {lacking[0]!r} can no longer be read, and the tuned encoder needs it. Put it back.")
    return with_tuned_features(data, rows, np.array([vectors[name] for name in names]), tuned)


def _ids(data: Dataset, rows: np.ndarray) -> list[str]:
    assert data.ids is not None
    return list(map(as_text, data.ids[rows].tolist()))


def _names(encoders: Encoders, data: Dataset, rows: np.ndarray) -> list[str]:
    """What their features are stored under: a text itself, or a picture's id, since its path may change."""
    return _ids(data, rows) if encoders.modality.has_pixels else [(data.examples or ())[row] for row in rows]


def _examples(encoders: Encoders, names: Sequence[str]) -> Rows:
    store = encoders.store
    if encoders.modality.has_pixels:
        names = [located(store, store.value("SELECT row FROM rows WHERE key = ?", name)) for name in names]
    return examples_as_rows(encoders.modality, names)
