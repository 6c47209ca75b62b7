"""One classifier on the screen."""

from collections.abc import Iterable

from rich.console import Group
from rich.text import Text

from shotcast.core.caveats import About, about
from shotcast.core.results import Interval
from shotcast.data.modality import modality_of
from shotcast.measuring.advice import Advice
from shotcast.measuring.figures import Measured
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.validation import Validation
from shotcast.report import steps, verdicts
from shotcast.report.advice import sentence
from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import percent, span

_FEW, _MANY = 8, 200


def notes(caveats: Iterable[str], *figures: About) -> list[Text]:
    """The caveats that go beside some figures."""
    return [text(f"Note: {caveat}", "dim") for caveat in about(caveats, *figures)]


def render_validation(result: Validation, *, every_class: bool = False) -> Group:
    caveats, found = result.caveats, result.measured
    answer: list[str | None] = ["Not measured."]
    if found:
        answer = [verdicts.accuracy(found, result.options.prevalence), verdicts.mean_recall(found)]
        answer += [verdicts.on_test_rows(result), verdicts.additions(result), verdicts.failures(result)]
    step = text(steps.next_step(result).sentence, "bold")
    return Group(
        section(f"The classifier, from {verdicts.extent(result)}", *answer),
        bullets("What could change this", about(caveats, "rows", "classifier")),
        section("What next", step, steps.labels_to_check(result), *notes(caveats, "forecast")),
        _promises(result.guarantee, result.acceptance, caveats),
        _classes(result, _MANY if every_class else _FEW),
        _mistakes(result) if every_class else Group(),
        bullets("On the input", about(caveats, "input")),
    )


def render_standing(result: Validation, advice: Advice) -> Group:
    """Where a loop of labelling has got to."""
    found, promise, caveats = result.measured, result.guarantee, result.caveats
    return Group(
        section(
            f"So far: {len(result.classes):,} classes; {verdicts.sizes(result)}",
            verdicts.accuracy(found, result.options.prevalence) if found else None,
            verdicts.on_test_rows(result),
            verdicts.failures(result) if found else None,
            verdicts.error_promise(promise) if promise else None,
            verdicts.precision_promise(result.acceptance),
            text(sentence(advice), "bold"),
        ),
        bullets("Caveats", about(caveats, "rows", "classifier", "promise", "input")),
    )


def render_fit(
    found: Measured | None, guarantee: Guarantee | None, acceptance: Acceptance | None, caveats: Iterable[str]
) -> Group:
    return Group(
        section("Measured", verdicts.accuracy(found), verdicts.mean_recall(found), *notes(caveats, "classes"))
        if found
        else Group(*notes(caveats, "classes")),
        _promises(guarantee, acceptance, caveats),
        bullets("Caveats", about(caveats, "rows", "classifier", "input")),
    )


def _promises(guarantee: Guarantee | None, acceptance: Acceptance | None, caveats: Iterable[str]) -> Group:
    if guarantee is None:
        return section("Promises", *about(caveats, "promise"))
    conditions = text(f"This holds if: {' '.join(guarantee.conditions)}", "dim")
    promised = verdicts.error_promise(guarantee), verdicts.precision_promise(acceptance)
    return section("Guaranteed", *promised, *about(caveats, "promise"), conditions)


def _figure(value: float | None, interval: Interval | None) -> list[str]:
    return ["", ""] if value is None else [percent(value, interval), span(interval)]


def _classes(result: Validation, most: int) -> Group:
    if result.measured is None:
        return Group(*notes(result.caveats, "classes"))
    rows = [
        [
            label,
            verdicts.counts(found.recall, found.correct, found.rows) if found.rows else "unmeasured",
            *_figure(found.recall, found.recall_interval),
            verdicts.counts(found.precision, found.correct, found.predicted),
            *_figure(found.precision, found.precision_interval),
        ]
        for label, found in verdicts.weakest_first(result)[:most]
    ]
    rest, weighting = len(result.classes) - len(rows), verdicts.weighting(result)
    return section(
        "Class by class, weakest first",
        table(rows, ["class", "found", "recall", "", "right when named", "precision", ""], right=range(1, 7)),
        text(f"{rest:,} more classes are in --html and --json.", "dim") if rest else None,
        text(weighting, "dim") if weighting else None,
        *notes(result.caveats, "classes"),
    )


def _mistakes(result: Validation) -> Group:
    examples = None if modality_of(result.provenance.modality).has_pixels else result._embeddings.examples

    def shown(row: int, place: str) -> str:
        words = " ".join(examples[row].split()) if examples else ""
        return f"{place}: {words[:60]}{'...' * (len(words) > 60)}" if words else place

    commonest = {each.actual: each for each in reversed(result.confusions)}
    weakest = [commonest[label] for label, _ in verdicts.failing(result)[:3] if label in commonest]
    mixups = [
        (each.actual, each.predicted, each.rows, shown(each.examples[0], each.places[0]))
        for each in dict.fromkeys([*result.confusions[:5], *weakest])
    ]
    doubts = [
        (each.label, each.predicted, percent(each.probability), shown(each.row, each.place)) for each in result.doubts
    ]
    mistakes = section(
        "The commonest mistakes, and those of the weakest classes",
        table(mixups, ["class", "taken for", "rows", "such as"], right=[2]),
        text("Every class's mistakes are in --html and --json.", "dim"),
    )
    to_check = section("The labels to check", table(doubts, ["labelled", "looks like", "how sure", ""], right=[2]))
    return Group(mistakes if mixups else Group(), to_check if doubts else Group())
