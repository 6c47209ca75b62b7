"""From a pile to a proved classifier, with the books kept."""

from __future__ import annotations

import os
import threading
import warnings
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shotcast.classifier.model import Model, fit, measure
from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count, fraction, one_of, whole_number
from shotcast.core.files import as_path
from shotcast.core.limits import check_limit
from shotcast.core.results import Label, Progress
from shotcast.data.checks import as_text, check_options
from shotcast.data.embeddings import Embeddings
from shotcast.data.modality import modality_of
from shotcast.data.rows import Rows
from shotcast.encoding.encoder import Options
from shotcast.measuring.advice import size_of_test
from shotcast.measuring.outcomes import FitEvidence
from shotcast.measuring.validation import Validation
from shotcast.project import attempts, history, offers, service, status, transfers
from shotcast.project.batches import add_rows
from shotcast.project.books import Books
from shotcast.project.chunks import Embedded, add_chunk, load_embedded
from shotcast.project.embedding import embed_waiting, encoder_of, waiting_rows
from shotcast.project.history import Answer, History, as_label, as_person
from shotcast.project.pictures import located
from shotcast.project.settings import settle
from shotcast.project.sheets import is_sheet
from shotcast.project.sources import read_source
from shotcast.project.status import Item, Status
from shotcast.project.suggestions import Suggestions

if TYPE_CHECKING:
    from shotcast.classifier.estimator import FewShotClassifier


@dataclass(frozen=True, eq=False)
class _Moment:
    books: Books
    model: Model
    evidence: FitEvidence
    validation: Validation


class Project:
    """One folder that holds the rows, every offer and label, every look at test rows, and the classifiers.

    It opens the folder, or makes it. Reopening keeps every setting, and a `target`, `overlap` or `hold` that is given
    takes the stored one's place. Several processes and threads may use it at once.

    `encoder` is as `embed` takes it; by default there is one for texts and one for pictures. `target` is the accuracy
    to prove, and `delta` the chance that any promise on one traffic is wrong. `overlap` is the share of rows that go to
    two people, and `hold` the seconds after which a row that is not labelled may go to another. The further options
    say how the encoder runs, as in `embed`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        encoder: Any = None,
        target: float | None = None,
        several: bool = False,
        seed: int = 0,
        *,
        delta: float | None = None,
        overlap: float | None = None,
        hold: float | None = None,
        layer: str | None = None,
        **options: Any,
    ) -> None:
        check_options(options, Options)
        self._options, self._encoder = Options(**options), encoder
        given = {"target": target, "delta": delta, "overlap": overlap, "hold": hold, "layer": layer}
        self._store = settle(folder, encoder, several=several, seed=seed, prompt=self._options.prompt, **given)
        self._loaded: tuple[object, Embedded | None] = (None, None)
        self._fitted: tuple[object, _Moment | None] = (None, None)
        self._fitting = threading.RLock()

    @property
    def folder(self) -> os.PathLike[str]:
        return self._store.folder

    @property
    def target(self) -> float | None:
        return self._store.setting("target")

    @target.setter
    def target(self, target: float | None) -> None:
        self._store.set(target=None if target is None else fraction("target", target), advice=None)

    @property
    def encoder(self) -> str | None:
        """Its name, once there is one."""
        return self._store.setting("provenance", {}).get("encoder") or self._store.setting("encoder")

    @property
    def rounds(self) -> int:
        """How many sheets it has given out."""
        return self._store.setting("rounds", 0)

    def __len__(self) -> int:
        return self._store.value("SELECT coalesce(max(row) + 1, 0) FROM rows")

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r}, {count(len(self), 'row')})"

    # Rows

    def add(
        self,
        source: Any,
        *,
        random: bool = False,
        by: str | None = None,
        skip_blank: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
        **options: Any,
    ) -> list[Label]:
        """Add a file, a folder, a DataFrame, a list of texts or paths, or an array, and give each row's id.

        Labels come along only if `label` names their column, or `labels` lists them. They count as chosen, unless
        `random` says that they are a fair draw. The other options are those of `load`, and `groups` for a list. Adding
        a source again adds nothing. Without `embed`, examples wait for `embed()`.

        A filled sheet brings its labels back. With `skip_blank`, all its blank lines count as skipped.
        """
        store, person = self._store, as_person(by)
        if isinstance(source, str | os.PathLike) and is_sheet(as_path(source), options.get("encoding")):
            return self._add_sheet(source, person, options.get("encoding"), skip_blank)
        rows = source if isinstance(source, Rows) else self.read(source, **options)
        self._close_test()
        if rows.raw:
            ids, _ = add_rows(store, rows, random=random, person=person)
            if embed:
                self.embed(progress=progress)
            return ids
        with store.lock("embedding"):
            ids, numbers = add_rows(store, rows, random=random, person=person)
            self._keep_features(rows, numbers)
        return ids

    def read(self, source: Any, **options: Any) -> Rows:
        """What `add` would take from a source."""
        embeds = self._store.setting("embeds", self._encoder is not None or self.encoder is not None)
        return read_source(source, embeds=embeds, **options)

    def _keep_features(self, rows: Rows, numbers: np.ndarray) -> None:
        """Of the rows that have none yet: the new ones, or those of an `add` that was cut off."""
        store = self._store
        for batch in store.column("SELECT batch FROM batches WHERE batch NOT IN (SELECT batch FROM chunks)"):
            first, last = store.run("SELECT min(row), max(row) FROM rows WHERE batch = ?", batch)[0]
            if (new := (numbers >= first) & (numbers <= last)).any():
                add_chunk(store, batch, numbers[new], rows.values if new.all() else rows.values[new])

    def _add_sheet(self, path: Any, person: str, encoding: str | None, skip_blank: bool) -> list[Label]:
        if (embedded := self._embedded()) is None:
            raise InputError(f"{path} is a sheet, and the project has no rows yet. Add its pile first.")
        numbers, caveats = transfers.take_sheet(
            self._store, embedded, as_path(path), person, encoding=encoding, skip_blank=skip_blank
        )
        for caveat in caveats:
            warnings.warn(caveat, stacklevel=3)
        return [self._store.value("SELECT id FROM rows WHERE row = ?", number) for number in numbers]

    def embed(self, *, progress: Progress | None = None) -> None:
        """Embed the examples that wait for it, in a random order. Labelling can go on meanwhile."""
        if self._store.setting("embeds"):
            embed_waiting(self._store, self._encoder, self._options, progress)

    def item(self, id: Label) -> Item:
        return self._item(self._number(id))

    def _number(self, id: Any) -> int:
        number = self._store.value("SELECT row FROM rows WHERE key = ?", as_text(id).encode(errors="replace").decode())
        if number is None:
            raise InputError(f"The project has no row {id!r}. Give an id that `add` or `next` gave.")
        return number

    def _item(self, number: int) -> Item:
        name, example = self._store.run("SELECT id, example FROM rows WHERE row = ?", number)[0]
        store = self._store
        moves = store.setting("embeds") and modality_of(store.setting("provenance")["modality"]).has_pixels
        return Item(name, located(store, number) if moves else example)

    # Labels

    def next(self, count: int = 1, *, by: str | None = None) -> list[Item]:
        """Rows to label: first those that this person has not answered. Fewer, or none, when rows run out."""
        return list(map(self._item, self._offer(count, by)))

    def sheet(self, count: int = 100, *, by: str | None = None) -> Suggestions:
        """The same rows as `next`, to write with `to_csv` or `to_html`. `add` takes the sheet back."""
        numbers, embedded = self._offer(count, by), self._embedded()
        if not numbers or embedded is None:
            raise InputError("No row is left to offer. Add rows, or bring in the sheets that are out.")
        return transfers.as_round(self._store, embedded, numbers, [self._item(each).example for each in numbers])

    def _offer(self, count: int, by: str | None) -> list[int]:
        check_limit("suggestions", whole_number("count", count, least=0))
        self._close_test()
        return offers.offer(self._store, count, as_person(by), self._books)

    def label(self, id: Label, label: Label, *, by: str | None = None) -> None:
        """It is on disk when this returns. Labelling a row again corrects it."""
        history.record(self._store, "label", [(self._number(id), as_label(label), None)], as_person(by))

    def skip(self, id: Label, *, by: str | None = None) -> None:
        """Pass over a row. A random or test row then counts as an error, until it has a label."""
        history.record(self._store, "skip", [(self._number(id), None, None)], as_person(by))

    def rename(self, old: Label, new: Label, *, by: str | None = None) -> None:
        """Renaming to a class that exists merges the two. It reaches the stored classifiers too."""
        with self._store.writing():
            past, old, new = History(self._store), as_label(old), as_label(new)
            past.check_class(old)
            merges = as_text(new) in set(map(as_text, past.classes)) - {as_text(old)}
            history.record(self._store, "merge" if merges else "rename", [(None, new, old)], as_person(by))

    def undo(self, *, by: str | None = None) -> bool:
        """Take back the latest label, skip, rename or import: that person's, or anyone's. False if there is none."""
        return history.undo(self._store, None if by is None else as_person(by))

    def redo(self, *, by: str | None = None) -> bool:
        return history.redo(self._store, None if by is None else as_person(by))

    def labels(self) -> dict[Label, Label]:
        """Each labelled row's label, by its id."""
        with self._store.reading():
            ids = dict(self._store.run("SELECT row, id FROM rows WHERE row IN (SELECT row FROM events)"))
            return {ids[number]: label for number, label in History(self._store).labels.items()}

    def history(self, id: Label) -> list[Answer]:
        """Every answer that a row has had, with its author and its time."""
        number = self._number(id)
        return [answer for answer in History(self._store).answers if answer.row == number]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write every row with its label, as a half-labelled table."""
        transfers.write_table(self._store, path)

    # Figures and classifiers

    def _embedded(self) -> Embedded | None:
        with self._store.reading():
            key = self._store.value("SELECT count(*) FROM chunks"), self._store.setting("repeats")
            if self._loaded[0] != key:
                self._loaded = key, load_embedded(self._store)
            return self._loaded[1]

    def _books(self) -> Books | None:
        with self._store.reading():
            embedded = self._embedded()
            return None if embedded is None else Books.of(self._store, embedded)

    def _moment(self) -> _Moment | None:
        """The classifier on every label so far. It is fitted again only when something has changed."""
        with self._fitting:
            self._close_test()
            books = self._books()
            if books is None or not books.can_fit:
                return None
            data = books.data
            key = books.embedded, books.labels, data.roles.tobytes(), data.rounds, self.target, books.event
            if self._fitted[0] != key:
                model, evidence = fit(books.split, attempts.settings_of(self._store))
                model = service.without_promise_notes(model)
                self._fitted = key, _Moment(books, model, evidence, measure(model, evidence, self.target))
            return self._fitted[1]

    def _close_test(self) -> None:
        """Freeze the open test's classifier if that was cut off, and look at its rows if all have an answer."""
        store = self._store
        if not (test := attempts.open_attempt(store)) or (test.file and attempts.unanswered(store, test)):
            return
        with store.lock("proving"):
            if (test := attempts.open_attempt(store)) and not test.file and (books := self._books()):
                attempts.freeze(store, test, books)
            with store.reading():
                test, books = attempts.open_attempt(store), self._books()
                ready = test and not attempts.unanswered(store, test)
            if test and books and ready:
                attempts.close(store, test, books)

    def embeddings(self) -> Embeddings:
        """The rows as the classifier of this moment has them, without the labels of an open test."""
        self._close_test()
        if (books := self._books()) is None or not books.can_fit:
            raise InputError(_TOO_EARLY)
        return Embeddings.of(books.data)

    def note_guesses(self, validation: Validation) -> None:
        """Record the rows for which a report shows a guess, so that a change of their labels cannot flatter it."""
        rows = [
            *(each.row for each in validation.doubts),
            *(row for each in validation.confusions for row in each.examples),
        ]
        ids = validation._embeddings.ids
        with self._store.writing():
            latest = History(self._store).latest
            numbers = [self._number(name) for name in ([] if ids is None else ids[rows].tolist())]
            shown = [(number, latest[number].event) for number in numbers if number in latest]
            self._store.run_each("INSERT OR IGNORE INTO guesses_shown VALUES (?, ?)", shown)

    def status(self) -> Status:
        """The figures for every label so far, and what to do next."""
        store, moment, waiting = self._store, self._moment(), waiting_rows(self._store)
        books = moment.books if moment else self._books()
        measured = moment.validation.measured if moment else None
        validation = moment.validation if moment and measured and measured.rows >= status.FEWEST_SCORED else None
        if validation:
            self.note_guesses(validation)
        past = books.history if books else History(store)
        proved, used = service.proved(store, past), service.in_service(store, past)
        caveats = [*(validation.caveats if validation else ()), *(proved.notes if proved else ())]
        if waiting:
            note = f"{count(waiting, 'row')} are not embedded yet, and take no part. Add the same input again."
            caveats.append(Caveat(Kind.NOT_EMBEDDED, note))
        return Status(
            advice=status.advice_for(store, validation, status.standing_of(store, books, waiting)),
            validation=validation,
            guarantee=proved.model.kept().guarantee if proved else None,
            tries=tuple(each.error_bound for each in attempts.attempts(store) if each.traffic == store.traffic),
            comparison=status.compared(used.model, used.since, moment.books, moment.evidence)
            if used and moment
            else None,
            agreement=history.agreement(store, past),
            batches=status.batches_of(store),
            rows={
                "all": len(self),
                "labelled": len(past.labels),
                "skipped": len(past.latest) - len(past.labels),
                "not embedded": waiting,
                "unusable": store.value("SELECT count(*) FROM rows WHERE note IS NOT NULL"),
            },
            out=status.rows_out(store),
            encoder=self.encoder,
            caveats=gathered(*caveats),
        )

    def prove(self, size: int | None = None, *, min_precision: float | None = None) -> int:
        """Freeze the classifier, and draw its test. `next` then gives the test's rows, until all have an answer.

        By default the test is sized to prove the target. `min_precision` also asks for a promise on accepted rows.
        The result is the test's size. While a test is open, this changes nothing.
        """
        store, moment = self._store, self._moment()
        precision = None if min_precision is None else fraction("min_precision", min_precision)
        if test := attempts.open_attempt(store):
            return len(attempts.test_rows(store, test))
        if moment is None:
            raise InputError(_TOO_EARLY)
        if obstacle := moment.books.split.why_no_fair_draw():
            raise InputError(f"Nothing can be proved: {obstacle}")
        if size is None:
            now, found = status.standing_of(store, moment.books, 0), moment.validation
            if now.target is None:
                raise InputError("There is no target to size the test by. Set one, or give the test's size (--size).")
            if found.measured is None or now.reserve < 2:
                raise InputError("Too few random rows have labels, or are left, to size a test. Label or add more.")
            size = size_of_test(found.measured, found.growth, now)
        attempts.start(store, whole_number("size", size), precision)
        self._close_test()
        return size

    def abandon(self) -> None:
        """Give up the open test with no look at it. The try is spent, and its rows become random rows."""
        attempts.abandon(self._store)

    def model(self, which: Literal["proved", "current"] | None = None, *, ask: bool = False) -> Model:
        """What `classifier` gives, as it is stored. With `ask`, an outdated promise is not taken unasked."""
        store = self._store
        if which is not None:
            one_of("which", which, ("proved", "current"))
        self._close_test()
        proved = None if which == "current" else service.proved(store, History(store))
        if proved and proved.outdated and ask and which is None:
            raise InputError(
                f"{proved.outdated} Which classifier is meant? Give --which proved for the one with that promise, "
                "or --which current for one on every label so far, which has none."
            )
        if proved:
            note = f"This is the proved classifier, which was frozen on {date.fromtimestamp(proved.time)}."
            return proved.model.noting(Caveat(Kind.WHICH_CLASSIFIER, note), *proved.notes)
        if which == "proved":
            raise InputError("No classifier has been proved yet. Run `shotcast prove`, or take the current one.")
        if (moment := self._moment()) is None:
            raise InputError(_TOO_EARLY)
        service.hand_out(store, moment.model, moment.books.event)
        note = "This is the classifier of this moment, on every label so far. It is measured, and has no promise."
        return moment.model.noting(Caveat(Kind.WHICH_CLASSIFIER, note))

    def classifier(self, which: Literal["proved", "current"] | None = None, *, ask: bool = False) -> FewShotClassifier:
        """The newest proved classifier, with `guarantee_`, or else that of this moment. Its first caveat says which."""
        from shotcast.classifier.estimator import FewShotClassifier
        from shotcast.classifier.predictor import Predictor
        from shotcast.encoding.serving import Embedder

        model, store = self.model(which, ask=ask), self._store
        named = store.setting("embeds") and (self._encoder is not None or not store.setting("encoder_is_an_object"))
        encoder = encoder_of(store, self._encoder) if named else self._encoder
        embedder = Embedder(model.provenance, encoder=encoder, options=replace(self._options, cache=False))
        return FewShotClassifier.of(Predictor(model, embedder))


_TOO_EARLY = "There is no classifier yet: that takes labels of two classes. Label some rows first."
