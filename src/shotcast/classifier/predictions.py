"""All that a classifier has to say of some rows: what `shotcast predict` writes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shotcast.classifier.model import REFIT, Model
from shotcast.core.atomic import replacing, write_text
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.results import Label
from shotcast.core.spreadsheets import write_csv
from shotcast.data.features import Features
from shotcast.data.rows import Rows
from shotcast.learning.learner import Scorer
from shotcast.measuring.decisions import decide
from shotcast.measuring.drift import Drift, find_drift
from shotcast.measuring.safeguards import Safeguards

_DRIFT_ROWS = 100
"""A smaller batch seldom shows a change."""


@dataclass(frozen=True, eq=False)
class Batch:
    given: Rows
    features: Any
    """For the given rows that are not in `left_out`."""
    left_out: dict[int, str] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()
    tuned_on: np.ndarray | None = None


class Prediction(NamedTuple):
    """A field is None where there is nothing to say."""

    id: Label
    input: str | None
    label: Label | list[Label] | None = None
    score: float | None = None
    runner_up: Label | None = None
    runner_up_score: float | None = None
    note: str | None = None
    """Why the row has no label."""
    probability: float | None = None
    accepted: bool | None = None
    reason: str | None = None
    """Why the row is not accepted."""
    novel: bool | None = None


@dataclass(frozen=True)
class Predictions(Sequence[Prediction]):
    """A `Prediction` for every row that was given, in order."""

    rows: list[Prediction]
    drift: Drift | None
    """For a batch that is large enough. Its `rows` are positions in these."""
    caveats: tuple[Caveat, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def to_csv(self, path: str | PathLike[str]) -> None:
        write_csv(path, Prediction._fields, self.rows)

    def to_frame(self) -> Any:
        """A pandas DataFrame, whose index is the ids."""
        import pandas

        return pandas.DataFrame(self.rows, columns=Prediction._fields).set_index("id")

    def save(self, path: str | PathLike[str]) -> None:
        """As Parquet, JSON Lines or JSON by the extension, which keep every text as it is; or else as CSV."""
        suffix = Path(path).suffix.lower()
        lines = (json.dumps(row._asdict(), ensure_ascii=False, default=str) for row in self.rows)
        if suffix in (".parquet", ".pq"):
            self._to_parquet(path)
        elif suffix in (".jsonl", ".ndjson"):
            write_text(path, "\n".join(lines) + "\n")
        elif suffix == ".json":
            write_text(path, "[\n" + ",\n".join(lines) + "\n]\n")
        else:
            self.to_csv(path)

    def _to_parquet(self, path: str | PathLike[str]) -> None:
        import pyarrow.parquet

        from shotcast.data.read.records import as_chunks

        columns = [pyarrow.chunked_array(as_chunks(list(cells))) for cells in zip(*self.rows, strict=True)]
        with replacing(path) as scratch:
            pyarrow.parquet.write_table(pyarrow.table(columns, names=Prediction._fields), scratch)


def predictions(batches: Sequence[Batch], model: Model) -> Predictions:
    rows, safeguards = [row for batch in batches for row in _lines(batch, model)], model.safeguards
    caveats = [caveat for batch in batches for caveat in batch.caveats]
    if safeguards is None:
        return Predictions(rows, None, gathered(*caveats, Caveat(Kind.FIT_AGAIN, REFIT)))
    caveats += safeguards.acceptance.caveats if safeguards.acceptance else ()
    caveats += [caveat for caveat in safeguards.caveats if caveat.kind in (Kind.UNCALIBRATED, Kind.THRESHOLD_NOT_SET)]
    enough = sum(len(batch.features) for batch in batches) >= _DRIFT_ROWS
    drift = drift_of(batches, model.scorer, safeguards) if enough else None
    return Predictions(rows, drift, gathered(*caveats, *(drift.caveats if drift else ())))


def drift_of(batches: Sequence[Batch], scorer: Scorer, safeguards: Safeguards) -> Drift:
    """With its rows numbered among all that were given, embedded or not."""
    starts = np.cumsum([0, *(len(batch.given) for batch in batches)])
    kept = [np.delete(np.arange(len(batch.given)), list(batch.left_out)) for batch in batches]
    groups = [
        each.given.groups[rows] for each, rows in zip(batches, kept, strict=True) if each.given.groups is not None
    ]
    shared = np.concatenate(groups) if len(groups) == len(batches) else None
    features = Features(tuple(scorer.features(batch.features).parts[0] for batch in batches))
    found = find_drift(safeguards.reference, scorer.transform, features, shared)
    numbers = np.concatenate([start + rows for start, rows in zip(starts, kept, strict=False)])
    return replace(found, rows=numbers[found.rows])


def _lines(batch: Batch, model: Model) -> Iterator[Prediction]:
    given, safeguards = batch.given, model.safeguards
    found = decide(model.scorer, safeguards, model.scorer.features(batch.features))
    optional = (found.probability, found.accepted, found.novel)
    columns = [[None] * len(found.decided) if column is None else column.tolist() for column in optional]
    labels = model.scorer.task.spoken(found.decided, model.classes), model.classes[found.second]
    scores = np.where(np.isfinite(found.scores), found.scores, None)  # type: ignore[call-overload]
    answers = zip(*(each.tolist() for each in (*labels, scores)), *columns, strict=True)
    promise = safeguards.acceptance if safeguards else None
    for row, name in enumerate(range(len(given)) if given.ids is None else given.ids.tolist()):
        example = None if given.examples is None else given.examples[row]
        if note := batch.left_out.get(row):
            yield Prediction(
                name, example, note=note, accepted=False if promise else None, reason=note if promise else None
            )
            continue
        first, second, (top, next_best), probability, accepted, novel = next(answers)
        second, reason = None if next_best is None else second, None
        if promise and not accepted:
            doubt = "unlike the labelled rows" if novel else "not sure enough"
            reason = "the precision is not proved" if promise.threshold is None else doubt
        yield Prediction(name, example, first, top, second, next_best, None, probability, accepted, reason, novel)
