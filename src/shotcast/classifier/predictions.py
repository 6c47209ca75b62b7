"""All that a classifier has to say of some rows: what `shotcast predict` writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from shotcast.classifier.inputs import Batch
from shotcast.core.atomic import replacing
from shotcast.core.backend import take_rows, to_host
from shotcast.core.caveats import Caveat, gathered
from shotcast.core.results import Label
from shotcast.core.spreadsheets import write_rows
from shotcast.learning.learner import Scorer
from shotcast.measuring.decisions import decide
from shotcast.measuring.drift import Drift, find_drift
from shotcast.measuring.safeguards import Safeguards

_DRIFT_ROWS = 100
"""A smaller batch seldom shows a change."""
REFIT = "This classifier was stored with no probabilities, promises or rows to compare with. Fit it again to get them."


class Prediction(NamedTuple):
    """A field is None where there is nothing to say."""

    id: Label
    input: str | None
    label: Label | None = None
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
    """For a batch that is large enough. Its `rows` are places in these."""
    caveats: tuple[Caveat, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: Any) -> Any:
        return self.rows[place]

    def to_csv(self, path: str | PathLike[str]) -> None:
        with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", errors="replace", newline="") as file:
            write_rows(file, Prediction._fields, self.rows)


def predictions(
    batches: Sequence[Batch], scorer: Scorer, safeguards: Safeguards | None, classes: np.ndarray
) -> Predictions:
    rows = [row for batch in batches for row in _lines(batch, scorer, safeguards, classes)]
    caveats = [caveat for batch in batches for caveat in batch.caveats]
    if safeguards is None:
        return Predictions(rows, None, gathered(*caveats, Caveat("fit_again", REFIT, "promise")))
    caveats += safeguards.acceptance.caveats if safeguards.acceptance else ()
    caveats += [caveat for caveat in safeguards.caveats if caveat.kind == "uncalibrated"]
    drift = (
        drift_of(batches, scorer, safeguards) if sum(len(batch.features) for batch in batches) >= _DRIFT_ROWS else None
    )
    return Predictions(rows, drift, gathered(*caveats, *(drift.caveats if drift else ())))


def drift_of(batches: Sequence[Batch], scorer: Scorer, safeguards: Safeguards) -> Drift:
    """With its rows numbered among all that were given, embedded or not."""
    places, features, groups, start = [], [], [], 0
    step = 1 + sum(len(batch.features) for batch in batches) // 20_000 * (len(batches) > 1)  # joining makes a copy
    for batch in batches:
        kept = np.delete(np.arange(len(batch.given)), list(batch.left_out))[::step]
        places.append(start + kept)
        features.append(batch.features[::step])
        groups += [] if batch.given.groups is None else [batch.given.groups[kept]]
        start += len(batch.given)
    joined = features[0] if len(batches) == 1 else np.concatenate([to_host(part) for part in features])
    shared = np.concatenate(groups) if len(groups) == len(batches) else None
    found = find_drift(safeguards.reference, scorer.transform, joined, shared)
    return replace(found, rows=take_rows(np.concatenate(places), found.rows))


def _lines(batch: Batch, scorer: Scorer, safeguards: Safeguards | None, classes: np.ndarray) -> Iterator[Prediction]:
    found, given = decide(scorer, safeguards, batch.features), batch.given
    optional = (found.probability, found.accepted, found.novel)
    columns = [[None] * len(found.best) if column is None else column.tolist() for column in optional]
    answers = zip(classes[found.best].tolist(), found.scores.tolist(), *columns, strict=True)
    promise = safeguards.acceptance if safeguards else None
    for row, name in enumerate(range(len(given)) if given.ids is None else given.ids.tolist()):
        example = None if given.examples is None else given.examples[row]
        if note := batch.left_out.get(row):
            yield Prediction(
                name, example, note=note, accepted=False if promise else None, reason=note if promise else None
            )
            continue
        (first, second), (top, next_best), probability, accepted, novel = next(answers)
        reason = None
        if promise and not accepted:
            doubt = "unlike the labelled rows" if novel else "not sure enough"
            reason = "the precision is not proved" if promise.threshold is None else doubt
        yield Prediction(name, example, first, top, second, next_best, None, probability, accepted, reason, novel)
