"""The classifiers that a project has made, and what has happened to them since."""

import time
from dataclasses import dataclass, replace

from shotcast.classifier.model import Model
from shotcast.classifier.stored import read_classifier
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count, listing
from shotcast.data.checks import as_text
from shotcast.project.attempts import attempts, keep, stored, test_rows
from shotcast.project.history import History
from shotcast.project.store import Store


@dataclass(frozen=True, eq=False)
class Made:
    model: Model
    since: int
    """It was fitted or tested on the labels up to this event."""
    time: float
    outdated: str | None = None
    notes: tuple[Caveat, ...] = ()


def proved(store: Store, history: History) -> Made | None:
    """The newest whose promise meets the goal."""
    attempt = next((each for each in reversed(attempts(store)) if each.met(store, history)), None)
    if attempt is None or attempt.closed_at is None:
        return None
    model = read_classifier(store.folder / str(attempt.file))
    names, outdated, notes = history.renamed(model.classes.tolist(), attempt.closed_at), None, []
    if lapsed := attempt.lapsed(store, history):
        model = replace(model, safeguards=replace(model.kept(), guarantee=None, acceptance=None, thresholds=()))
    if attempt.traffic != store.traffic:
        outdated = "Traffic has drifted since the promise was made, which is about the traffic before."
    elif history.merged_since(attempt.closed_at):
        outdated = "Classes have been merged since the promise was made. "
        outdated += "It no longer holds." if lapsed else "Its bound holds, and its thresholds do not."
    if outdated:
        notes.append(Caveat(Kind.PROMISE_OUTDATED, outdated))
    if new := [repr(name) for name in history.classes if as_text(name) not in set(map(as_text, names))]:
        note = f"The proved classifier never gives {listing(new, 8)}, which it was not fitted on. For that, prove again"
        notes.append(Caveat(Kind.PROMISE_OUTDATED, f"{note}, or take the current one."))
    rows, then = set(test_rows(store, attempt)), history.labels_at(attempt.closed_at)
    if changed := sum(as_text(then.get(row)) != as_text(history.labels.get(row)) for row in rows):
        note = f"{count(changed, 'test label')} changed after the test was opened. The promise stays as it was."
        notes.append(Caveat(Kind.TEST_LABELS_CHANGED, note))
    return Made(model.renamed(names), attempt.closed_at, attempt.time, outdated, tuple(notes))


def in_service(store: Store, history: History) -> Made | None:
    """Of those that were proved or handed out: the newest from before the last batch, or else the newest."""
    handed = store.run("SELECT batch, file, frozen_at, time FROM classifiers ORDER BY batch")
    before = [each for each in handed if each[0] < store.value("SELECT max(batch) FROM batches")]
    latest = (before or handed)[-1:]
    promised = proved(store, history)
    if not latest or (promised and promised.since >= latest[0][2]):
        return promised
    _, file, since, when = latest[0]
    return Made(stored(store, file, since, history), since, when)


def hand_out(store: Store, model: Model, event: int) -> None:
    """One is kept for each batch, so that month two can be set beside month one."""
    batch = store.value("SELECT max(batch) FROM batches")
    if store.value("SELECT frozen_at FROM classifiers WHERE batch = ?", batch) == event:
        return
    file = keep(store, model)
    with store.writing():
        earlier = store.value("SELECT file FROM classifiers WHERE batch = ?", batch)
        store.run("REPLACE INTO classifiers VALUES (?, ?, ?, ?)", batch, file, event, time.time())
    if earlier:
        (store.folder / earlier).unlink(missing_ok=True)


def without_promise_notes(model: Model) -> Model:
    """The advice says how a project gets its test rows."""
    kept = model.kept()
    caveats = tuple(caveat for caveat in kept.caveats if caveat.kind != Kind.NO_TEST_ROWS)
    return replace(model, safeguards=replace(kept, caveats=caveats))
