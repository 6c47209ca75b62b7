"""What is said of one classifier, in the same sentences on a terminal and on a page."""

import math

from shotcast.core.errors import count, listing
from shotcast.core.results import Label
from shotcast.data.task import Task
from shotcast.learning.weighing import Prevalence
from shotcast.measuring.figures import ClassFigures, Measured, Mixup
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.suspects import Doubt
from shotcast.measuring.tuning import Tuning
from shotcast.measuring.validation import Validation
from shotcast.report.wording import percent, proved, scoring, short, span, with_interval


def task_of(result: Validation) -> Task:
    return result._embeddings.dataset.task


def headline(found: Measured, prevalence: Prevalence = None) -> str:
    rows = count(found.rows, "test row" if found.on == "test" else "row")
    weighted = ""
    if prevalence is not None:
        weighted = ", weighted " + (
            "so that all classes count alike" if prevalence == "equal" else "by the given shares"
        )
    figure = percent(found.score, found.interval)
    checked = f"({span(found.interval)}, with 95% confidence), checked on {rows} whose labels were hidden from it"
    if found.micro_f1 is None:
        guessing = f"Always naming the commonest class gets {found.guessing:.0%}."
        return f"It gets {figure} right {checked}{weighted}. {guessing}"
    meaning = "That score counts both the tags that it misses and those that it gives wrongly."
    return (
        f"Its micro-F1 is {figure} {checked}. {meaning} Always giving the commonest tags scores {found.guessing:.0%}."
    )


def other_figures(found: Measured) -> str | None:
    if found.macro_f1 is not None:
        macro = with_interval(found.macro_f1, found.macro_interval)
        return (
            f"With every tag counted alike (macro-F1), it scores {macro}. "
            f"On {with_interval(found.accuracy, found.accuracy_interval)} of the rows, every tag is right."
        )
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
    figure = scoring(result.figure) + with_interval(test.score, test.interval)
    return f"On the {count(test.rows, 'test row')} it gets {figure}."


def weakest_first(result: Validation) -> list[tuple[Label, ClassFigures]]:
    """A class of one or two rows does not stand first for a miss or two. Unmeasured classes come last."""
    exclusive = task_of(result).exclusive

    def standing(found: ClassFigures) -> float:
        if found.recall is None:
            return math.inf
        rows = found.rows if exclusive else (found.rows + found.predicted) / 2  # a wrong tag is no other's miss
        return (found.recall * found.rows + 2) / (rows + 2)

    return sorted(result.classes.items(), key=lambda item: standing(item[1]))


def failing(result: Validation) -> list[tuple[Label, str]]:
    """The classes with a mistake, weakest first, each with its counts in words."""
    found, exclusive = [], task_of(result).exclusive
    for label, each in weakest_first(result):
        extra = 0 if exclusive else each.predicted - each.correct
        words = f"{each.correct:,} of {each.rows:,} {'right' if exclusive else 'found'}"
        if each.correct < each.rows or extra:
            found.append((label, f"{words}, {extra:,} wrongly given" if extra else words))
    return found


def failures(result: Validation) -> str:
    named = [f"{short(label)} ({words})" for label, words in failing(result)[:3]]
    return f"It is weakest on {listing(named)}." if named else "It made no mistake on the labels that were checked."


def mistake(pair: Mixup) -> tuple[Label | None, str, Label | None]:
    """Whose mistake it is, what befell it, and any other class that took part."""
    if pair.actual is None:
        return pair.predicted, "wrongly given", None
    return pair.actual, "missed" if pair.predicted is None else "taken for", pair.predicted


def commonest_mistake(result: Validation) -> str | None:
    if not result.confusions or (pair := result.confusions[0]).rows < 2:
        return None
    label, words, other = mistake(pair)
    what = f"{short(label)} is {words}" if other is None else f"it takes {short(label)} for {short(other)}"
    return f"Most often, {what} ({pair.rows:,} times)."


def looks_like(doubt: Doubt) -> str:
    """Another class; or the tags to add, and those to take away."""
    if not (isinstance(doubt.label, list) and isinstance(doubt.predicted, list)):
        return f"{doubt.predicted} ({min(doubt.probability, 0.99):.0%} sure)"
    more = [f"also {tag}" for tag in doubt.predicted if tag not in doubt.label]
    return ", ".join([*more, *(f"not {tag}" for tag in doubt.label if tag not in doubt.predicted)])


def additions(result: Validation) -> str | None:
    emb, added = result._embeddings, dict(result.added)
    named = emb.dataset.is_class_name(emb.rows).any()
    names = {
        "chosen": f"{task_of(result).noun.title()} names and other chosen rows" if named else "Chosen rows",
        "unlabelled": "Unlabelled rows",
        "layers": "The encoder's inner layers",
    }
    layers = None if "layers" in added else layers_used(result.layers)
    if not result.layers and added.pop("layers", None) is not None:
        layers = f"{names['layers']} did not help, and are not used."
    sentences = [f"{names[kind]} added {100 * gain:.1f} points." for kind, gain in added.items()]
    return " ".join(filter(None, [*sentences, layers])) or None


def layers_used(layers: tuple[str, ...]) -> str | None:
    return f"Left-out rows gave a say to these layers of the encoder: {listing(layers)}." if layers else None


def tuning(found: Tuning | None, figure: str) -> str | None:
    if found is None:
        return None
    words = (
        f"The {'tuned' if found.kept else 'frozen'} encoder is kept. On the same held-out rows, the {figure} was "
        f"{percent(found.frozen)} frozen and {percent(found.tuned)} tuned."
    )
    if found.cdnv_before is None or found.cdnv_after is None:
        return words
    spread = "The classes' spread beside their distances (CDNV; lower is better)"
    return f"{words} {spread} went from {found.cdnv_before:.3g} to {found.cdnv_after:.3g}."


def confidence(delta: float) -> str:
    """Rounded down."""
    return f"{math.floor(round(1e4 * (1 - delta), 6)) / 100:g}%"


def error_promise(found: Guarantee) -> str:
    name, seen = (
        ("error", found.observed_error) if found.figure == "accuracy" else (found.figure, 1 - found.observed_error)
    )
    return (
        f"With {confidence(found.delta)} confidence, its {name} is {proved(found.error_bound, found.figure)}. "
        f"On {count(found.rows, 'test row')}, it was {seen:.1%}.{_weighing(found.weighing)}"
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
    kinds = f"{'in' if task_of(result).exclusive else 'with'} {task_of(result).counted(len(result.classes))}"
    rest = f"; {rows['unlabelled']:,} more have no label" if rows["unlabelled"] else ""
    return f"{count(labelled, 'labelled row')} {kinds}{tests}{rest}"


def sizes(result: Validation) -> str:
    rows = dict(result.rows)
    if not any(number for role, number in rows.items() if role != "random"):
        return count(rows["random"], "row")
    return ", ".join(f"{number:,} {role}" for role, number in rows.items() if number) + " rows"
