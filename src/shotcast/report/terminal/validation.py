"""One classifier on the screen."""

from collections.abc import Iterable
from typing import Any

from rich.console import Group
from rich.text import Text

from shotcast.core.caveats import About, about
from shotcast.core.results import Interval
from shotcast.data.modality import modality_of
from shotcast.measuring.advice import Advice
from shotcast.measuring.figures import Measured
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.validation import Validation
from shotcast.report import verdicts
from shotcast.report.advice import sentence
from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import head_name, percent, span

_FEW, _MANY = 8, 200


def notes(caveats: Iterable[str], *figures: About) -> list[Text]:
    """The caveats that go beside some figures."""
    return [text(f"Note: {caveat}", "dim") for caveat in about(caveats, *figures)]


def render_validation(result: Validation, *, every_class: bool = False) -> Group:
    caveats, found = result.caveats, result.measured
    title = f"The classifier ({head_name(result.head)} head, {verdicts.sizes(result)})"
    answer = [verdicts.accuracy(found), verdicts.mean_recall(found), verdicts.failures(result)] if found else []
    steps = [verdicts.rows_for_target(result), verdicts.more_labels(result), verdicts.labels_to_check(result)]
    return Group(
        section(title, *answer or ["Not measured."], verdicts.on_test_rows(result), verdicts.additions(result)),
        bullets("What could change this", about(caveats, "rows", "classifier")),
        section("What next", *steps, *notes(caveats, "forecast")),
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
            *([verdicts.accuracy(found), verdicts.on_test_rows(result), verdicts.failures(result)] if found else ()),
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
            f"{found.correct:,} of {found.rows:,}" if found.rows else "unmeasured",
            *_figure(found.recall, found.recall_interval),
            f"{found.correct:,} of {found.predicted:,}",
            *_figure(found.precision, found.precision_interval),
        ]
        for label, found in verdicts.weakest_first(result)[:most]
    ]
    rest = len(result.classes) - len(rows)
    return section(
        "Class by class, weakest first",
        table(rows, ["class", "found", "recall", "", "right when named", "precision", ""], right=range(1, 7)),
        text(f"{rest:,} more classes are in --html and --json.", "dim") if rest else None,
        *notes(result.caveats, "classes"),
    )


def _mistakes(result: Validation) -> Group:
    examples, ids = result._embeddings.examples, result._embeddings.ids

    def shown(row: int) -> str:
        name = f"row {row}" if ids is None else str(ids[row])
        if examples is None or (modality_of(result.provenance.modality).has_pixels and ids is not None):
            return name
        words = " ".join(examples[row].split())
        return f"{name}: {words}" if len(words) <= 60 else f"{name}: {words[:60]}..."

    mixups = [(each.actual, each.predicted, each.rows, shown(each.examples[0])) for each in result.confusions[:5]]
    doubts = [(each.label, each.predicted, percent(each.probability), shown(each.row)) for each in result.doubts[:10]]
    parts: dict[str, tuple[list[Any], list[str]]] = {
        "The commonest mistakes": (mixups, ["class", "taken for", "rows", "such as"]),
        "The first labels to check": (doubts, ["labelled", "looks like", "how sure", ""]),
    }
    return Group(*(section(title, table(rows, header, right=[2])) for title, (rows, header) in parts.items() if rows))
