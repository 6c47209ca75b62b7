"""What is said of one classifier, in the same sentences on a terminal and on a page."""

import math

from shotcast.core.errors import count, listing
from shotcast.core.results import Label
from shotcast.measuring.figures import ClassFigures, Measured
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.validation import Validation
from shotcast.report.wording import at_most, percent, rounded, span, with_interval


def accuracy(found: Measured) -> str:
    rows = count(found.rows, "test row") if found.on == "test" else f"{count(found.rows, 'row')} when left out"
    return (
        f"It gets {percent(found.accuracy, found.interval)} right (95% interval {span(found.interval)}), measured on "
        f"{rows}. Always naming the commonest class gets {found.guessing:.0%}."
    )


def mean_recall(found: Measured) -> str:
    figure = with_interval(found.balanced_accuracy, found.balanced_interval)
    return f"With every class counted alike, it gets {figure}: the mean recall."


def on_test_rows(result: Validation) -> str | None:
    test = result.test
    if test is None or test == result.measured:
        return None
    return f"On the {count(test.rows, 'test row')} it gets {with_interval(test.accuracy, test.interval)}."


def weakest_first(result: Validation) -> list[tuple[Label, ClassFigures]]:
    """A class of one or two rows does not stand first for a miss or two. Unmeasured classes come last."""

    def standing(found: ClassFigures) -> float:
        return math.inf if found.recall is None else (found.recall * found.rows + 2) / (found.rows + 2)

    return sorted(result.classes.items(), key=lambda item: standing(item[1]))


def failures(result: Validation) -> str:
    weak = [(label, found) for label, found in weakest_first(result) if found.correct < found.rows][:3]
    if not weak:
        return "It got every row right."
    named = (f"{str(label)[:60]} ({found.correct:,} of {found.rows:,} right)" for label, found in weak)
    return f"It is weakest on {listing(named)}."


def more_labels(result: Validation) -> str | None:
    if not result.ahead or not result.growth:
        return None
    more, ahead = result.ahead.rows - result.growth.now.rows, result.ahead
    low, high = math.floor(100 * ahead.interval.low), min(math.ceil(100 * ahead.interval.high), 100)
    labels = "labels" if result.growth.of_loop else "random labels"
    return f"With {more:,} more {labels}, expect about {min(ahead.accuracy, 0.99):.0%} ({low} to {high}%)."


def rows_for_target(result: Validation) -> str | None:
    needed = result.needed
    if not needed or not result.growth:
        return None
    goal, now = f"{100 * needed.target:g}%", result.growth.now.rows
    counted = "labels" if result.growth.of_loop else "random rows"
    if needed.high == now:
        return f"It has reached {goal} already."
    top = f"{rounded(needed.high):,}" if needed.high else f"more than {needed.searched:,}"
    if needed.rows == now:
        return f"It has probably reached {goal}; to be sure takes {top} {counted} in all."
    if needed.rows and needed.low:
        within = f"from {max(rounded(needed.low), now):,} to {top}"
        return f"{goal} takes about {max(rounded(needed.rows), now + 1):,} {counted} in all ({within})."
    verdict = "is unlikely" if needed.low else "is out of reach"
    return f"{goal} {verdict} with up to {needed.searched:,} {counted}. Try another encoder, or merge confused classes."


def labels_to_check(result: Validation) -> str | None:
    if not result.doubts:
        return None
    return f"Check the {count(len(result.doubts), 'label')} that it disputes most: a wrong label misleads it twice."


def additions(result: Validation) -> str | None:
    names = {"chosen": "Class names and other chosen rows", "unlabelled": "Unlabelled rows"}
    sentences = (f"{names[kind]} added {100 * gain:.1f} points." for kind, gain in result.added.items())
    return " ".join(sentences) or None


def confidence(delta: float) -> str:
    """Rounded down."""
    return f"{math.floor(round(1e4 * (1 - delta), 6)) / 100:g}%"


def error_promise(found: Guarantee) -> str:
    return (
        f"With {confidence(found.delta)} confidence, its error is at most {at_most(found.error_bound)}. "
        f"On {count(found.rows, 'test row')}, it was {found.observed_error:.1%}.{_weighing(found.weighing)}"
    )


def precision_promise(found: Acceptance | None) -> str | None:
    if found is None or found.threshold is None:
        return None
    return (
        f"With {confidence(found.delta)} confidence, at least {100 * found.precision:g}% of the rows that it accepts "
        f"are right. It accepted {found.share:.0%} of the test rows; the rest need a person.{_weighing(found.weighing)}"
    )


def _weighing(words: str) -> str:
    return f" Both figures are with {words}." if words else ""


def sizes(result: Validation) -> str:
    rows = dict(result.rows)
    if not any(number for role, number in rows.items() if role != "random"):
        return count(rows["random"], "row")
    return ", ".join(f"{number:,} {role}" for role, number in rows.items() if number) + " rows"
