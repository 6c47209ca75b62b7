"""For a page that holds some rows ahead of the one that it shows."""

from shotcast.project import attempts, offers
from shotcast.project.present import Present
from shotcast.project.store import Store

_FEW = 10


def plan(present: Present) -> None:
    store = present.store
    if store.value("SELECT count(*) FROM plan") <= _FEW and not attempts.open_attempt(store):
        offers.plan(store, present.named_books(), _FEW)


def waiting(store: Store, person: str) -> set[str]:
    """The ids, as texts, of the offers that are open to this person."""
    test = attempts.open_attempt(store)
    query = f"""SELECT key FROM offers JOIN rows USING (row) LEFT JOIN roles USING (row)
        WHERE {offers.OPEN} AND (NOT second OR person = ?1) AND (?2 IS NULL OR attempt = ?2)"""
    return set(store.column(query, person, test and test.attempt))
