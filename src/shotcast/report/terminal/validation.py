"""One classifier on the screen."""

from collections.abc import Iterable, Mapping, Sequence

from rich.console import Group
from rich.text import Text

from shotcast.classifier.model import Model
from shotcast.core.caveats import About, about
from shotcast.core.results import Interval, Label
from shotcast.data.modality import modality_of
from shotcast.learning.layers import layers_in
from shotcast.measuring.advice import Advice
from shotcast.measuring.figures import ClassFigures
from shotcast.measuring.safeguards import Safeguards
from shotcast.measuring.skew import Skew
from shotcast.measuring.thresholds import Threshold
from shotcast.measuring.validation import Validation
from shotcast.report import aims, steps, verdicts
from shotcast.report.advice import sentence
from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import label_name, percent, short, span

_FEW, _MANY = 8, 200


def notes(caveats: Iterable[str], *figures: About) -> list[Text]:
    """The caveats that go beside some figures."""
    return [text(f"Note: {caveat}", "dim") for caveat in about(caveats, *figures)]


def render_validation(result: Validation, *, every_class: bool = False) -> Group:
    caveats, found = result.caveats, result.measured
    answer: list[str | None] = ["Not measured."]
    if found:
        answer = [*_rare(result.skew, result.classes, result.thresholds)]
        answer += [verdicts.headline(found, result.options.prevalence), verdicts.other_figures(found)]
        answer += [verdicts.on_test_rows(result), verdicts.additions(result), verdicts.failures(result)]
    step = text(steps.next_step(result).sentence, "bold")
    return Group(
        *map(render_threshold, result.thresholds),
        section(f"The classifier, from {verdicts.extent(result)}", *answer),
        _trades(result.skew),
        section("Tuning", verdicts.tuning(result.tuning, result.figure)) if result.tuning else Group(),
        bullets("What could change this", about(caveats, "rows", "classifier")),
        section("What next", step, steps.labels_to_check(result), *notes(caveats, "forecast")),
        _promises(result),
        _classes(result, _MANY if every_class else _FEW),
        _mistakes(result) if every_class else Group(),
        bullets("On the input", about(caveats, "input")),
    )


def standing(result: Validation) -> list[str | None]:
    """The measured figures in brief, for a loop of labelling."""
    if result.measured is None:
        return []
    return [
        *aims.in_brief(result.thresholds),
        *_rare(result.skew, result.classes, result.thresholds),
        verdicts.headline(result.measured, result.options.prevalence),
        verdicts.on_test_rows(result),
        verdicts.tuning(result.tuning, result.figure),
        verdicts.failures(result),
    ]


def render_standing(result: Validation, advice: Advice) -> Group:
    """Where a loop of labelling has got to."""
    promise = result.guarantee
    return Group(
        section(
            f"So far: {verdicts.task_of(result).counted(len(result.classes))}; {verdicts.sizes(result)}",
            *standing(result),
            verdicts.error_promise(promise) if promise else None,
            verdicts.precision_promise(result.acceptance),
            text(sentence(advice, result), "bold"),
        ),
        bullets("Caveats", about(result.caveats, "rows", "classifier", "promise", "input")),
    )


def render_fit(model: Model, skew: Skew | None, classes: Mapping[Label, ClassFigures]) -> Group:
    kept, layers = model.kept(), layers_in(model.scorer.mix, model.provenance.taps)
    measured = Group(*notes(kept.caveats, "classes"))
    if found := kept.measured:
        rare = aims.rare_classes(skew, classes, kept.thresholds)
        measured = section(
            "Measured",
            *_rare(skew, classes, kept.thresholds),
            verdicts.headline(found),
            verdicts.other_figures(found),
            verdicts.layers_used(layers),
            aims.how_to_find_more(rare[0]) if rare and not kept.thresholds else None,
            measured,
        )
    return Group(
        *map(render_threshold, kept.thresholds),
        measured,
        section("Tuning", verdicts.tuning(kept.tuning, model.scorer.task.figure)) if kept.tuning else Group(),
        _promises(kept),
        bullets("Caveats", about(kept.caveats, "rows", "classifier", "input")),
    )


def render_threshold(found: Threshold) -> Group:
    title, price = f"{found.aim.figure.title()} of {short(found.aim.label)}", aims.price(found)
    return section(
        f"{title}: {found.kind.replace('_', ' ')}",
        aims.aim(found),
        price and f"{'As it is' if found.kind == 'not_set' else 'The price'}, measured: {price}",
        *found.caveats,
    )


def _rare(skew: Skew | None, classes: Mapping[Label, ClassFigures], aimed: Sequence[Threshold]) -> list[str]:
    lines = [aims.rare(label, classes[label]) for label in aims.rare_classes(skew, classes, aimed)]
    return [*lines, aims.dominance(skew)] if skew else []


def _trades(skew: Skew | None) -> Group:
    rows = [
        [label, *(f"{share:.0%}" for share in (each.recall, each.precision, each.flagged))]
        for label, curve in (skew.curves if skew else {}).items()
        for each in aims.some_trades(curve)
    ]
    grid = table(rows, ["class", "recall", "precision", "rows flagged"], right=range(1, 4))
    return section("What other thresholds give, measured on the same rows", grid) if rows else Group()


def _promises(found: Validation | Safeguards) -> Group:
    others = aims.other_notes(found.caveats, found.thresholds)
    if found.guarantee is None:
        return section("Promises", *others) if others else Group()
    conditions = text(f"This holds if: {' '.join(found.guarantee.conditions)}", "dim")
    promised = verdicts.error_promise(found.guarantee), verdicts.precision_promise(found.acceptance)
    return section("Guaranteed", *promised, *others, conditions)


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
    task = verdicts.task_of(result)
    return section(
        f"{task.noun.title()} by {task.noun}, weakest first",
        table(rows, [task.noun, "found", "recall", "", "right when named", "precision", ""], right=range(1, 7)),
        text(f"{rest:,} more {task.plural} are in --html and --json.", "dim") if rest else None,
        text(weighting, "dim") if weighting else None,
        *notes(result.caveats, "classes"),
    )


def _mistakes(result: Validation) -> Group:
    examples = None if modality_of(result.provenance.modality).has_pixels else result._embeddings.examples

    def shown(row: int, place: str) -> str:
        words = " ".join(examples[row].split()) if examples else ""
        return f"{place}: {words[:60]}{'...' * (len(words) > 60)}" if words else place

    task, commonest = verdicts.task_of(result), {verdicts.mistake(each)[0]: each for each in result.confusions[::-1]}
    weakest = [commonest[label] for label, _ in verdicts.failing(result)[:3] if label in commonest]
    mixups = [
        (label, words if other is None else other, each.rows, shown(each.examples[0], each.places[0]))
        for each in dict.fromkeys([*result.confusions[:5], *weakest])
        for label, words, other in [verdicts.mistake(each)]
    ]
    doubts = [
        (label_name(each.label), verdicts.looks_like(each), shown(each.row, each.place)) for each in result.doubts
    ]
    mistakes = section(
        f"The commonest mistakes, and those of the weakest {task.plural}",
        table(mixups, [task.noun, "taken for" if task.exclusive else "was", "rows", "such as"], right=[2]),
        text(f"Every {task.noun}'s mistakes are in --html and --json.", "dim"),
    )
    to_check = section("The labels to check", table(doubts, ["labelled", "looks like", ""]))
    return Group(mistakes if mixups else Group(), to_check if doubts else Group())
