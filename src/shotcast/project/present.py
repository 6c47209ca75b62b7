"""A project as it is now: its rows, its books and its classifier, each worked out again only when it has changed."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from shotcast.classifier.model import Model, Settings, frozen, measure, model_of, prove
from shotcast.classifier.tuned import fit_either
from shotcast.core.errors import InputError
from shotcast.core.results import Label
from shotcast.data.read.examples import text_rows
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner
from shotcast.measuring.outcomes import FitEvidence
from shotcast.measuring.recall import Catch, catches
from shotcast.measuring.validation import Validation
from shotcast.project import attempts, goals, service, tuning
from shotcast.project.books import Books
from shotcast.project.chunks import Embedded, load_embedded
from shotcast.project.encoders import Encoders
from shotcast.project.history import History
from shotcast.project.tag_names import texts_of

TOO_EARLY = "There is no classifier yet: that takes labels of two classes. Label some rows first."


@dataclass(frozen=True, eq=False)
class Moment:
    books: Books
    model: Model
    evidence: FitEvidence
    validation: Validation

    @cached_property
    def catches(self) -> list[Catch]:
        return catches(self.evidence, self.validation.thresholds)


class Present:
    def __init__(self, encoders: Encoders) -> None:
        self.store, self.encoders = encoders.store, encoders
        self._loaded: tuple[object, Embedded | None] = (None, None)
        self._fitted: tuple[object, Moment | None] = (None, None)
        self._fitting = threading.RLock()

    @property
    def last_moment(self) -> Moment | None:
        """That of the last fit, with no wait for another."""
        return self._fitted[1]

    def embedded(self) -> Embedded | None:
        with self.store.reading():
            key = self.store.value("SELECT count(*) FROM chunks"), self.store.setting("repeats")
            loaded = self._loaded  # another thread may see another moment, and put its own here
            if loaded[0] != key:
                self._loaded = loaded = key, load_embedded(self.store)
            return loaded[1]

    def books(self) -> Books | None:
        with self.store.reading():
            embedded = self.embedded()
            return None if embedded is None else Books.of(self.store, embedded)

    def named_books(self) -> Books | None:
        """With the names of any new tags. Those wait for a later call where the encoder is not to be had."""
        if self.store.setting("several") and self.encoders.modality.has_tokens and self.embedded():
            past = History(self.store)
            with suppress(InputError):
                self.encoders.vectors([text for _, text in texts_of(past, past.classes)], text_rows)
        return self.books()

    def moment(self) -> Moment | None:
        """The classifier on every label so far."""
        with self._fitting:
            self.close_test()
            books, target = self.named_books(), self.store.setting("target")
            if books is None or not books.can_fit:
                self._fitted = None, None
                return None
            data, recalls = books.data, goals.recalls_of(self.store, books.history)
            labels = books.labels, data.roles.tobytes(), data.rounds, data.task, len(data), books.event
            attempt = attempts.next_number(self.store)
            key = books.embedded, labels, target, recalls, attempt, self.store.setting("tuning")
            if self._fitted[0] != key:
                model, evidence = self._frozen(books, recalls)
                # What a promise would take is said for the next try's share of delta.
                data = replace(evidence.data, rounds=replace(data.rounds, attempt=attempt))
                model = prove(
                    model, replace(evidence, split=replace(evidence.split, data=data)) if recalls else evidence
                )
                model = service.without_promise_notes(model)
                self._fitted = key, Moment(books, model, evidence, measure(model, evidence, target))
            return self._fitted[1]

    def _frozen(
        self, books: Books, recalls: dict[Label, float], min_precision: float | None = None
    ) -> tuple[Model, FitEvidence]:
        aims = goals.aims_among(recalls, books.taught)
        settings = Settings(Learner(AUTO), min_precision, self.store.setting("delta"), aims)
        weights = self.encoders.weights("came tuned")
        if found := tuning.tuned_split(self.encoders, books.split):
            evidence, kept = fit_either(books.split, found[0], settings.learner)
            return model_of(evidence, kept, settings, found[1] if kept.tuning and kept.tuning.kept else weights)
        model, evidence = frozen(books.split, settings)
        return replace(model, tuned=weights), evidence

    def close_test(self) -> None:
        """Freeze the open test's classifier if that was cut off, and look at its rows if all have an answer."""
        store = self.store
        if not (test := attempts.open_attempt(store)) or (test.file and attempts.unanswered(store, test)):
            return
        with store.lock("proving"):
            if (test := attempts.open_attempt(store)) and not test.file and (books := self.named_books()):
                model, _ = self._frozen(books, test.asked(books.history), test.min_precision)
                attempts.freeze(store, test, model, books.event)
            with store.reading():
                test, books = attempts.open_attempt(store), self.books()
                ready = test and not attempts.unanswered(store, test)
            if test and books and ready:
                attempts.close(store, test, books, partial(tuning.as_seen_by, self.encoders))
