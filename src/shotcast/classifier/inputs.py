"""Whatever a classifier is given, as the features that it takes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError

from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat
from shotcast.core.errors import InputError, listing
from shotcast.core.results import Progress
from shotcast.data.checks import as_features
from shotcast.data.embeddings import Embeddings, Provenance, Unlabelled
from shotcast.data.identity import check_same_encoder
from shotcast.data.read.examples import image_rows, is_image
from shotcast.data.read.loading import read_either
from shotcast.data.rows import Layout, Rows
from shotcast.encoding.serving import Embedder


class _UnfittedError(InputError, NotFittedError):
    pass


class _WrongTypeError(InputError, TypeError):
    pass


@contextmanager
def as_input_errors() -> Iterator[None]:
    """scikit-learn's checks fail with `InputError`, and still with the type that its users catch."""
    try:
        yield
    except InputError:
        raise
    except NotFittedError as error:
        raise _UnfittedError(str(error)) from error
    except (TypeError, ValueError) as error:
        raise (_WrongTypeError if isinstance(error, TypeError) else InputError)(str(error)) from error


@dataclass(frozen=True, eq=False)
class Batch:
    given: Rows
    features: Any
    """For the given rows that are not in `left_out`."""
    left_out: dict[int, str] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()


def read_inputs(paths: Sequence[str | os.PathLike[str]], layout: Layout, origin: Provenance) -> Iterator[Rows]:
    """Files and folders, with each run of single images as one input."""
    embeds = bool(origin.modality and layout.expected)  # it was fitted on a table's texts or paths
    for images, some in groupby((Path(os.path.expanduser(path)) for path in paths), is_image):
        files = list(some)
        yield from (
            [image_rows(files)] if images else (read_either(path, layout, examples_first=embeds) for path in files)
        )


def as_rows(emb: Embeddings | Unlabelled) -> Rows:
    parts = ("ids", "groups", "examples", "columns", "provenance")
    return Rows(to_host(emb.features), **{name: getattr(emb, name) for name in parts})


def as_batch(
    rows: Rows, embedder: Embedder, dimensions: int, columns: Sequence[str] | None, progress: Progress | None = None
) -> Batch:
    """Examples are embedded. Features are checked for their origin, and their columns are taken by name."""
    if rows.raw:
        encoded = embedder(rows, progress)
        found = encoded.layers[embedder.layer]
        batch = Batch(rows, as_features(found.values), encoded.left_out, found.caveats)
    else:
        doubts = check_same_encoder(embedder.provenance, rows.provenance)
        batch = _by_name(Batch(rows, as_features(rows.values), caveats=(*rows.caveats, *doubts)), columns, dimensions)
    if batch.features.shape[1] != dimensions:
        raise InputError(
            f"The classifier takes {dimensions:,} features a row, and these rows have {batch.features.shape[1]:,}. "
            "Embed them with the encoder that it was fitted on, or name the right column with --column."
        )
    return batch


def _by_name(batch: Batch, wanted: Sequence[str] | None, dimensions: int) -> Batch:
    given = batch.given.columns
    if not (wanted and given and len(wanted) == dimensions and len(given) == batch.features.shape[1]):
        return batch
    places = {name: place for place, name in enumerate(given)}
    if not (missing := [name for name in wanted if name not in places]):
        order = [places[name] for name in wanted]
        return batch if order == list(range(len(given))) else replace(batch, features=batch.features[:, order])
    if len(missing) < len(wanted):
        raise InputError(f"The classifier was fitted on {listing(map(repr, missing))} too. Add those columns.")
    if any(getattr(caveat, "kind", None) == "columns_by_position" for caveat in batch.caveats):
        return batch
    note = f"No column has a name that the classifier knows ({listing(wanted, 3)}), so they were taken by position."
    return replace(batch, caveats=(*batch.caveats, Caveat("columns_by_position", note)))
