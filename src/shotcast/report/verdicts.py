"""What is said of one classifier, in the same sentences on a terminal and on a page."""

import math

from shotcast.core.errors import count, listing
from shotcast.core.results import Label
from shotcast.learning.weighing import Prevalence
from shotcast.measuring.figures import ClassFigures, Measured
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.validation import Validation
from shotcast.report.wording import at_most, percent, span, with_interval


def accuracy(found: Measured, prevalence: Prevalence = None) -> str:
    rows = count(found.rows, "test row" if found.on == "test" else "row")
    weighted = ""
    if prevalence is not None:
        weighted = ", weighted " + (
            "so that all classes count alike" if prevalence == "equal" else "by the given shares"
        )
    return (
        f"It gets {percent(found.accuracy, found.interval)} right ({span(found.interval)}, with 95% confidence), "
        f"checked on {rows} whose labels were hidden from it{weighted}. "
        f"Always naming the commonest class gets {found.guessing:.0%}."
    )


def mean_recall(found: Measured) -> str | None:
    if found.balanced_accuracy == 1 or math.isclose(found.balanced_accuracy, found.accuracy):
        return None
    return f"With every class counted alike, it gets {with_interval(found.balanced_accuracy, found.balanced_interval)}."


def is_weighted(share: float | None, some: int, total: int) -> bool:
    """Whether a figure is not what its counts give."""
    return share is not None and abs(share - some / total) > 0.0005


def counts(share: float | None, some: int, total: int) -> str:
    return f"{some:,} of {total:,}" + (", weighted" if is_weighted(share, some, total) else "")


def weighting(result: Validation) -> str | None:
    found = result.classes.values()
    pairs = [(each.recall, each.correct, each.rows) for each in found]
    pairs += [(each.precision, each.correct, each.predicted) for each in found]
    if not any(is_weighted(*pair) for pair in pairs):
        return None
    return "A weighted figure differs from its count: a class counts by its share in use, and a group of rows once."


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


def failing(result: Validation) -> list[tuple[Label, ClassFigures]]:
    """The classes with a mistake, weakest first."""
    return [(label, found) for label, found in weakest_first(result) if found.correct < found.rows]


def failures(result: Validation) -> str:
    named = [f"{str(label)[:60]} ({found.correct:,} of {found.rows:,} right)" for label, found in failing(result)[:3]]
    return f"It is weakest on {listing(named)}." if named else "It made no mistake on the labels that were checked."


def commonest_mistake(result: Validation) -> str | None:
    if not result.confusions or (pair := result.confusions[0]).rows < 2:
        return None
    return f"Most often, it takes {str(pair.actual)[:60]} for {str(pair.predicted)[:60]} ({pair.rows:,} times)."


def additions(result: Validation) -> str | None:
    emb = result._embeddings
    named = emb.dataset.is_class_name(emb.rows).any()
    names = {"chosen": "Class names and other chosen rows" if named else "Chosen rows", "unlabelled": "Unlabelled rows"}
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


def extent(result: Validation) -> str:
    """For a reader who knows nothing of roles."""
    emb, rows = result._embeddings, result.rows
    labelled = len(emb) - int(emb.dataset.is_class_name(emb.rows).sum())
    tests = f", {rows['test']:,} of them kept for testing" if rows["test"] else ""
    rest = f"; {rows['unlabelled']:,} more have no label" if rows["unlabelled"] else ""
    return f"{count(labelled, 'labelled row')} in {len(result.classes):,} classes{tests}{rest}"


def sizes(result: Validation) -> str:
    rows = dict(result.rows)
    if not any(number for role, number in rows.items() if role != "random"):
        return count(rows["random"], "row")
    return ", ".join(f"{number:,} {role}" for role, number in rows.items() if number) + " rows"
