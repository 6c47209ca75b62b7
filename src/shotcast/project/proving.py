"""Starting a test, and saying which classifier is meant."""

from datetime import date

from shotcast.classifier.model import Model
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, fraction, listing, one_of, whole_number
from shotcast.core.results import Label
from shotcast.measuring.advice import size_of_test
from shotcast.measuring.recall import plan_test
from shotcast.measuring.thresholds import fewest_rows
from shotcast.project import attempts, service, status
from shotcast.project.history import History
from shotcast.project.present import TOO_EARLY, Present


def start_test(present: Present, size: int | None, min_precision: float | None) -> int:
    store, moment = present.store, present.moment()
    precision = None if min_precision is None else fraction("min_precision", min_precision)
    if test := attempts.open_attempt(store):
        return len(attempts.test_rows(store, test))
    if moment is None:
        raise InputError(TOO_EARLY)
    if obstacle := moment.books.split.why_no_fair_draw():
        raise InputError(f"Nothing can be proved: {obstacle}")
    now, found = status.standing_of(store, moment.books, 0), moment.validation
    if now.min_recall and precision:
        raise InputError("The same test rows cannot prove both a recall and --min-precision. Ask for one of the two.")
    if unseen := [
        repr(name) for name in now.min_recall or () if name not in (moment.model.settings.asked("recall") or ())
    ]:
        classes = listing(map(repr, moment.books.taught), 10)
        raise InputError(f"No row has {listing(unseen)} yet. Label some. The classes are {classes}.")
    if size is None:
        if now.target is None and not now.min_recall:
            raise InputError("There is no target to size the test by. Set one, or give the test's size (--size).")
        if found.measured is None or now.reserve < 2:
            raise InputError("Too few random rows have labels, or are left, to size a test. Label or add more.")
        size = plan_test(moment.catches, now)[0] if now.min_recall else size_of_test(found.measured, found.growth, now)
    if now.min_recall:
        _check_enough(whole_number("size", size), now.min_recall, now.delta)
    attempts.start(store, whole_number("size", size), precision)
    present.close_test()
    return size


def _check_enough(size: int, recalls: dict[Label, float], delta: float) -> None:
    """Lest a try be spent on a test that cannot pass."""
    for name, least in recalls.items():
        if size < (needed := fewest_rows(least, delta / len(recalls))):
            raise InputError(
                f"That recall takes at least {needed:,} test rows of {name!r}, and the test would have {size:,} in "
                "all. Add rows, or test on more."
            )


def model_of(present: Present, which: str | None, ask: bool) -> Model:
    store = present.store
    if which is not None:
        one_of("which", which, ("proved", "current"))
    present.close_test()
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
    if (moment := present.moment()) is None:
        raise InputError(TOO_EARLY)
    service.hand_out(store, moment.model, moment.books.event)
    note = "This is the classifier of this moment, on every label so far. It is measured, and has no promise."
    return moment.model.noting(Caveat(Kind.WHICH_CLASSIFIER, note))
