"""From a pile to a proved classifier, with the books kept."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shotcast.classifier.model import Model, measure
from shotcast.classifier.predictions import Prediction
from shotcast.classifier.predictor import Predictor
from shotcast.core.errors import InputError, count, whole_number
from shotcast.core.files import as_path
from shotcast.core.limits import check_limit
from shotcast.core.results import Label, Progress
from shotcast.data.checks import as_text, check_options
from shotcast.data.embeddings import Embeddings
from shotcast.data.modality import Modality, Preview
from shotcast.data.rows import Rows
from shotcast.data.tags import TagSet
from shotcast.encoding.encoder import Options
from shotcast.encoding.tuned import WHAT_TUNES
from shotcast.measuring.tuning import Tuning
from shotcast.measuring.validation import Validation
from shotcast.project import (
    ahead,
    attempts,
    goals,
    guesses,
    history,
    offers,
    proving,
    requests,
    search,
    transfers,
    tuning,
)
from shotcast.project.batches import add_rows
from shotcast.project.blank import check_filled
from shotcast.project.embedding import embed_waiting
from shotcast.project.encoders import Encoders
from shotcast.project.guesses import Guess
from shotcast.project.history import Answer, Class, History, Said, as_label, as_name, as_person
from shotcast.project.pictures import located
from shotcast.project.present import TOO_EARLY, Present
from shotcast.project.ready import keep_features
from shotcast.project.settings import settle
from shotcast.project.sheets import is_sheet
from shotcast.project.sources import read_source
from shotcast.project.status import Item, Status, with_tags
from shotcast.project.suggestions import Suggestions
from shotcast.project.summary import status_of

if TYPE_CHECKING:
    from shotcast.classifier.estimator import FewShotClassifier


class Project:
    """One folder that holds the rows, every offer and label, every look at test rows, and the classifiers.

    It opens the folder, or makes it. Reopening keeps every setting, and a `target`, `overlap` or `hold` that is given
    takes the stored one's place. Several processes and threads may use it at once.

    `encoder` is as `embed` takes it; by default there is one for texts and one for pictures. With `several`, a label is
    a list of tags. `target` is the accuracy to prove, or for tags the micro-F1. `min_recall` takes its place, and maps
    classes to the recall to prove. `delta` is the chance, over all tries on one traffic, of a false proof. `overlap` is
    the share of rows that go to two people, and `hold` the seconds after which a row that is not labelled may go to
    another. The further options say how the encoder runs, as in `embed`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        encoder: Any = None,
        target: float | None = None,
        several: bool = False,
        seed: int = 0,
        *,
        min_recall: Mapping[Label, float] | None = None,
        delta: float | None = None,
        overlap: float | None = None,
        hold: float | None = None,
        layer: str | None = None,
        **options: Any,
    ) -> None:
        check_options(options, Options)
        running = Options(**options)
        given = {
            "target": target,
            "min_recall": min_recall,
            "delta": delta,
            "overlap": overlap,
            "hold": hold,
            "layer": layer,
        }
        self._store = settle(folder, encoder, several=several, seed=seed, prompt=running.prompt, **given)
        self._encoders = Encoders(self._store, encoder, running)
        self._present = Present(self._encoders)

    @property
    def folder(self) -> os.PathLike[str]:
        return self._store.folder

    @property
    def target(self) -> float | None:
        return self._store.setting("target")

    @target.setter
    def target(self, target: float | None) -> None:
        goals.set_goal(self._store, *goals.checked(target, self.min_recall if target is None else None))

    @property
    def min_recall(self) -> dict[Label, float]:
        return goals.recalls_of(self._store)

    @min_recall.setter
    def min_recall(self, recalls: Mapping[Label, float] | None) -> None:
        goals.set_goal(self._store, *goals.checked(None if recalls else self.target, recalls))

    @property
    def several(self) -> bool:
        """Whether a label is a list of tags."""
        return self._store.setting("several", False)

    @property
    def encoder(self) -> str | None:
        """Its name, once there is one."""
        return self._store.setting("provenance", {}).get("encoder") or self._store.setting("encoder")

    @property
    def rounds(self) -> int:
        """How many sheets it has given out."""
        return self._store.setting("rounds", 0)

    @property
    def modality(self) -> Modality:
        """What it embeds. Features that came ready are vectors."""
        return self._encoders.modality

    @property
    def has_features(self) -> bool:
        """Whether any row is embedded, so that labelling can start."""
        return bool(self._store.value("SELECT 1 FROM chunks"))

    @property
    def revision(self) -> tuple[Any, ...]:
        """The number of the last event, and whatever else a status rests on. It is quick to read."""
        return self._store.revision

    def __len__(self) -> int:
        return self._store.size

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
            return self._add_sheet(source, person, skip_blank, options)
        rows = source if isinstance(source, Rows) else self.read(source, **options)
        self._present.close_test()
        if rows.raw:
            ids, _ = add_rows(store, rows, random=random, person=person)
            if embed:
                self.embed(progress=progress)
            return ids
        with store.lock("embedding"):
            ids, numbers = add_rows(store, rows, random=random, person=person)
            keep_features(store, rows, numbers)
        return ids

    def read(self, source: Any, **options: Any) -> Rows:
        """What `add` would take from a source."""
        embeds = self._store.setting("embeds", self._encoders.given is not None or self.encoder is not None)
        return read_source(source, embeds=embeds, **options)

    def _add_sheet(self, path: Any, person: str, skip_blank: bool, options: dict[str, Any]) -> list[Label]:
        if (embedded := self._present.embedded()) is None:
            raise InputError(f"{path} is a sheet, and the project has no rows yet. Add its pile first.")
        if not skip_blank:
            check_filled([as_path(path)], options.get("encoding"))
        numbers, caveats = transfers.take_sheet(
            self._store, embedded, as_path(path), person, skip_blank=skip_blank, **options
        )
        for caveat in caveats:
            warnings.warn(caveat, stacklevel=3)
        return [self._store.value("SELECT id FROM rows WHERE row = ?", number) for number in numbers]

    def embed(self, *, progress: Progress | None = None) -> None:
        """Embed the examples that wait for it, in a random order. Labelling can go on meanwhile."""
        if self._store.setting("embeds"):
            embed_waiting(self._encoders, progress)

    def item(self, id: Label) -> Item:
        return self._item(self._number(id))

    def _number(self, id: Any) -> int:
        number = self._store.value("SELECT row FROM rows WHERE key = ?", as_text(id).encode(errors="replace").decode())
        if number is None:
            raise InputError(f"The project has no row {id!r}. Give an id that `add` or `next` gave.")
        return number

    def _item(self, number: int) -> Item:
        name, example = self._store.shown(number)
        return Item(name, located(self._store, number) if self.modality.has_pixels else example)

    def preview(self, id: Label, pixels: int = 640) -> Preview:
        """A row as a page shows it. One that waits in the reserve is refused."""
        return self.modality.preview(self._item(self._showable(id)).example or "", pixels)

    def _showable(self, id: Label) -> int:
        if not search.may_show(self._store, self._present.embedded(), number := self._number(id)):
            raise InputError(f"Row {id!r} has not come up yet. Give an id that `next` or `search` gave.")
        return number

    def search(
        self, words: str = "", *, meaning: bool = False, like: Label | None = None, count: int = 50
    ) -> list[Item]:
        """Rows that nobody has been offered, outside the reserve. Their labels count as chosen.

        They hold all the `words`; or are nearest to them in `meaning`; or are nearest to the row with the id `like`.
        """
        books, count = self._present.books(), whole_number("count", count)
        if books is None:
            return []
        if like is not None:
            if not books.embedded.has(number := self._showable(like)):
                raise InputError(f"Row {like!r} is not embedded. Wait for it, or search by another.")
            vector = books.embedded.data.features.take(books.embedded.rows([number]))[0]
        elif meaning:
            vector = self._encoders.of_text(words).values[0, : books.embedded.data.features.dimensions]
        else:
            return [Item(*self._store.shown(row)) for row in search.by_words(books, words, count)]
        return [Item(*self._store.shown(row)) for row in search.by_meaning(books, np.asarray(vector), count)]

    # Labels

    def next(self, count: int = 1, *, by: str | None = None) -> list[Item]:
        """Rows to label: first those that this person has not answered. Fewer, or none, when rows run out."""
        numbers = self._offer(count, by)
        return with_tags(self._store, {number: self._item(number) for number in numbers})

    def sheet(self, count: int = 100, *, by: str | None = None) -> Suggestions:
        """The same rows as `next`, to write with `to_csv` or `to_html`. `add` takes the sheet back."""
        numbers, embedded = self._offer(count, by), self._present.embedded()
        if not numbers or embedded is None:
            raise InputError("No row is left to offer. Add rows, or bring in the sheets that are out.")
        return transfers.as_round(self._store, embedded, numbers, [self._item(each).example for each in numbers])

    def _offer(self, count: int, by: str | None) -> list[int]:
        check_limit("suggestions", whole_number("count", count, least=0))
        self._present.close_test()
        return offers.offer(self._store, count, as_person(by), self._present.named_books)

    def plan_ahead(self) -> None:
        """Choose further rows now if few are left, so that `next` need not."""
        ahead.plan(self._present)

    def unanswered(self, ids: Iterable[Label], *, by: str | None = None) -> list[Label]:
        """Those of some offered rows that still want this person's answer. An open test puts all others off."""
        waiting = ahead.waiting(self._store, as_person(by))
        return [id for id in ids if as_text(id) in waiting]

    def label(self, id: Label, label: Said | TagSet, *, by: str | None = None) -> None:
        """It is on disk when this returns. Labelling a row again corrects it. For tags, [] says that none applies."""
        history.record(self._store, "label", [(self._number(id), as_label(label), None)], as_person(by))

    def label_many(
        self,
        ids: Iterable[Label],
        label: Said | TagSet,
        *,
        by: str | None = None,
        adding: bool = False,
        since: int | None = None,
        sender: str = "",
    ) -> int:
        """One label for several rows, which one undo takes back. Gives how many rows took it.

        With `adding`, tags join those that a row has, and say nothing of any other. A label that comes late names the
        last event that its `sender` knew of. It yields to what others did `since`.
        """
        with self._store.writing():
            numbers = list(map(self._number, ids))
            return requests.label(self._store, numbers, as_label(label), as_person(by), adding, since, sender)

    def once(self, key: str, *, sender: str = "") -> AbstractContextManager[bool]:
        """For a change that may be sent twice: `with project.once(key) as new`, and make the change there if `new`."""
        return requests.once(self._store, key, sender)

    def skip(self, id: Label, *, by: str | None = None) -> None:
        """Pass over a row. A random or test row then counts as an error, until it has a label."""
        history.record(self._store, "skip", [(self._number(id), None, None)], as_person(by))

    def rename(self, old: Label, new: Label, *, by: str | None = None) -> None:
        """Renaming to a class that exists merges the two. It reaches the stored classifiers too."""
        with self._store.writing():
            past, old, new = History(self._store), as_name(old), as_name(new)
            past.check_class(old)
            merges = as_text(new) in set(map(as_text, past.classes)) - {as_text(old)}
            history.record(self._store, "merge" if merges else "rename", [(None, new, old)], as_person(by))

    def describe(self, name: Label, description: str, *, by: str | None = None) -> None:
        """Say what belongs in a class, for those who label. The class need not have a row yet."""
        words = str(description).strip().encode(errors="replace").decode()
        history.record(self._store, "describe", [(None, as_name(name), words)], as_person(by))

    def undo(self, *, by: str | None = None, key: str | None = None) -> bool:
        """Take back the latest change: that person's, or anyone's; or that of `once(key)`. False if there is none."""
        if key is not None:
            return requests.mark(self._store, key, undone=True)
        return history.undo(self._store, None if by is None else as_person(by))

    def redo(self, *, by: str | None = None, key: str | None = None) -> bool:
        if key is not None:
            return requests.mark(self._store, key, undone=False)
        return history.redo(self._store, None if by is None else as_person(by))

    def classes(self) -> list[Class]:
        """Each with its number of rows and its description."""
        return History(self._store).counted()

    def recent(self, count: int = 50, *, words: str = "") -> list[tuple[Item, Answer]]:
        """Rows with their standing answers, the newest first. `words` are looked for in text, label and author."""
        answers = search.recent(self._store, words, whole_number("count", count))
        return [(Item(*self._store.shown(answer.row)), answer) for answer in answers]

    def labels(self) -> dict[Label, Said]:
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

    def embeddings(self) -> Embeddings:
        """The rows as the classifier of this moment has them, without the labels of an open test."""
        self._present.close_test()
        if (books := self._present.books()) is None or not books.can_fit:
            raise InputError(TOO_EARLY)
        return Embeddings.of(books.data)

    def note_guesses(self, validation: Validation) -> None:
        """Record the rows for which a report shows a guess, so that a change of their labels cannot flatter it."""
        rows = [
            *(each.row for each in validation.doubts),
            *(row for each in validation.confusions for row in each.examples),
        ]
        ids = validation._embeddings.ids
        guesses.note(self._store, [self._number(name) for name in ([] if ids is None else ids[rows].tolist())])

    def status(self, *, shown: bool = True) -> Status:
        """The figures for every label so far, and what to do next. Its guesses are noted, if they are `shown`."""
        found = status_of(self._present, self.encoder)
        if shown and found.validation:
            self.note_guesses(found.validation)
        return found

    def validate(self, target: float | None = None) -> Validation:
        """Of the classifier of this moment, however early it is, and towards any target."""
        if (moment := self._present.moment()) is None:
            raise InputError(TOO_EARLY)
        return moment.validation if target is None else measure(moment.model, moment.evidence, target)

    def disputed(self, count: int = 20) -> list[Guess]:
        """The labels that the classifier of the last status contradicts most, and that nobody has checked since."""
        moment = self._present.last_moment or self._present.moment()
        return guesses.disputed(self._store, moment, count) if moment else []

    def mistakes(self, label: Label, count: int = 20) -> list[Guess]:
        """The scored rows of one class that the classifier of the last status got wrong."""
        moment = self._present.last_moment or self._present.moment()
        return guesses.mistakes(self._store, moment, label, count) if moment else []

    def guess(self, text: str) -> Prediction:
        """What the classifier of the last status makes of a text. That does not put it in service."""
        if (moment := self._present.last_moment or self._present.moment()) is None:
            raise InputError(TOO_EARLY)
        model, found = moment.model, self._encoders.of_text(text, moment.model.tuned)
        guesses.note_text(self._store, text.strip())
        return Predictor(model, self._encoders.embedder(model.tuned)).label(found)[0]

    @property
    def can_tune(self) -> bool:
        return tuning.can_tune(self._encoders)

    def tune(self, *, progress: Progress | None = None) -> Tuning | None:
        """Tune the encoder on the labelled rows outside the reserve. Labelling can go on meanwhile.

        From then on the random rows choose between the tuned and the frozen encoder, and the figures allow for that.
        """
        if not self.can_tune:
            raise InputError(f"{self.encoder or 'A file of features'} cannot be tuned. {WHAT_TUNES}")
        with self._store.lock("tuning"):
            if (books := self._present.named_books()) is None or not books.can_fit:
                raise InputError(TOO_EARLY)
            tuning.tune(self._encoders, books, progress)
        moment = self._present.moment()
        return moment.validation.tuning if moment else None

    def prove(self, size: int | None = None, *, min_precision: float | None = None) -> int:
        """Freeze the classifier, and draw its test. `next` then gives the test's rows, until all have an answer.

        By default the test is sized to prove the goal. `min_precision` also asks for a promise on accepted rows.
        The result is the test's size. While a test is open, this changes nothing.
        """
        return proving.start_test(self._present, size, min_precision)

    def abandon(self) -> None:
        """Give up the open test with no look at it. The try is spent, and its rows become random rows."""
        attempts.abandon(self._store)

    def model(self, which: Literal["proved", "current"] | None = None, *, ask: bool = False) -> Model:
        """What `classifier` gives, as it is stored. With `ask`, an outdated promise is not taken unasked."""
        return proving.model_of(self._present, which, ask)

    def classifier(self, which: Literal["proved", "current"] | None = None, *, ask: bool = False) -> FewShotClassifier:
        """The newest proved classifier, with `guarantee_`, or else that of this moment. Its first caveat says which."""
        from shotcast.classifier.estimator import FewShotClassifier

        model = self.model(which, ask=ask)
        return FewShotClassifier.of(Predictor(model, self._encoders.for_a_classifier(model.provenance, model.tuned)))
