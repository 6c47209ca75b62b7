"""A project's status, put together."""

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import count
from shotcast.project import attempts, service, status
from shotcast.project.embedding import waiting_rows
from shotcast.project.history import History, agreement
from shotcast.project.present import Present
from shotcast.project.status import Status


def status_of(present: Present, encoder: str | None) -> Status:
    store, moment, waiting = present.store, present.moment(), waiting_rows(present.store)
    books = moment.books if moment else present.books()
    measured = moment.validation.measured if moment else None
    validation = moment.validation if moment and measured and measured.rows >= status.FEWEST_SCORED else None
    past = books.history if books else History(store)
    proved, used = service.proved(store, past), service.in_service(store, past)
    caveats = [*(validation.caveats if validation else ()), *(proved.notes if proved else ())]
    if proved and proved.model.kept().thresholds:  # that note is about the classifier of this moment
        caveats = [each for each in caveats if getattr(each, "kind", None) != Kind.THRESHOLD_NOT_PROVED]
    if waiting:
        note = f"{count(waiting, 'row')} are not embedded yet, and take no part. Add the same input again."
        caveats.append(Caveat(Kind.NOT_EMBEDDED, note))
    tries = [each for each in attempts.attempts(store) if each.traffic == store.traffic]
    comparison = None
    if used and moment:
        comparison = status.compared(present.encoders, used.model, used.since, moment.books, moment.evidence)
    return Status(
        advice=status.advice_for(present.encoders, past, moment, validation, status.standing_of(store, books, waiting)),
        validation=validation,
        guarantee=proved.model.kept().guarantee if proved else None,
        tries=tuple(each.error_bound for each in tries if not each.recalls),
        thresholds=proved.model.kept().thresholds if proved else (),
        recall_tries=tuple(
            None if each.guaranteed is None else bool(each.guaranteed) for each in tries if each.recalls
        ),
        comparison=comparison,
        agreement=agreement(store, past),
        batches=status.batches_of(store),
        rows={
            "all": store.size,
            "labelled": len(past.labels),
            "skipped": len(past.latest) - len(past.labels),
            "not embedded": waiting,
            "unusable": store.value("SELECT count(*) FROM rows WHERE note IS NOT NULL"),
        },
        out=status.rows_out(store),
        encoder=encoder,
        caveats=gathered(*caveats),
    )
