"""An assessment on one screen or two."""

import math

from rich.console import Group, RenderableType
from rich.text import Text

from shotcast.core.errors import count
from shotcast.report.terminal.style import section, table, text
from shotcast.report.terminal.validation import notes, render_validation
from shotcast.report.wording import at_most, head_name, percent, span
from shotcast.research.assessment import Assessment
from shotcast.research.episodes.evaluation import Evaluation
from shotcast.research.forecasts.readings import Forecast
from shotcast.research.geometry.measurement import Geometry
from shotcast.research.report import answers


def render_assessment(result: Assessment, name: str) -> Group:
    encoder = f", from {result.provenance.encoder}" if result.provenance.encoder else ""
    size = f"{result.rows:,} rows, {result.classes:,} classes, {count(result.dimensions, 'dimension')}{encoder}"
    parts: list[RenderableType] = [text(f"{name}: {size}", "bold"), "", render_validation(result.validation)]
    apart = text(
        "This compares encoders. It is not your classifier's accuracy, nor the labels that yours needs.", "dim"
    )
    parts += [text("The encoder, on balanced few-shot tasks", "bold underline"), apart, ""]
    if not result.evaluation or not result.geometry:
        return Group(*parts, *notes(result.caveats, "episodes"), "")
    shown = result.evaluation
    return Group(
        *parts,
        _accuracy(result, shown),
        _labels(result),
        _trouble(shown),
        _geometry(result.geometry, result.caveats),
        _guarantees(result, shown),
    )


def _accuracy(result: Assessment, shown: Evaluation) -> Group:
    covered = [(f"95% interval for {name}", span(getattr(shown, key))) for key, name in answers.INTERVAL_NAMES.items()]
    first, *more = answers.accuracy_answer(result)
    return section(
        f"Measured on {shown.episodes:,} episodes",
        first,
        table([covered[0], covered[1], [text(cell, "dim") for cell in covered[2]]], right=[1]),
        answers.spread_answer(shown),
        *(f"{sentence} Add --ways all for its curve." for sentence in more),
        *notes(result.caveats, "episodes"),
    )


def _labels(result: Assessment) -> Group:
    columns = [{point.shots: point for point in curve.points} for curve in result.curves]
    rows = [
        [f"{shots:,}", *(_cell(column.get(shots)) for column in columns)] for shots in sorted(set().union(*columns))
    ]
    header = ["labels a class", *(head_name(curve.head) for curve in result.curves)]
    forecast = any(not point.measured for column in columns for point in column.values())
    return section(
        f"With more labels, on {answers.task(result.curves[0].points[0].ways, result.classes)}",
        table(rows, header, right=range(len(header))),
        text("~ marks a forecast, with its 95% interval. The rest is measured.", "dim") if forecast else None,
        # A target has had its answer, for the classifier.
        answers.labels_answer(result.labels, result.classes) if result.labels and not result.target else None,
        answers.best_head_answer(result),
        *notes(result.caveats, "curves"),
    )


def _cell(point: Forecast | None) -> Text:
    if point is None:
        return text("")
    if point.measured:
        return text(percent(point.accuracy))
    within = (
        f" ({math.floor(100 * point.interval.low)}-{math.ceil(100 * point.interval.high)})" if point.interval else ""
    )
    return text(f"~{min(point.accuracy, 0.99):.0%}{within}", "italic")


def _guarantees(result: Assessment, shown: Evaluation) -> Group:
    if not result.certificates:
        return section("Bounds", *notes(result.caveats, "bounds"))
    rows = [
        (
            f"On {answers.INTERVAL_NAMES[found.over]}, the error is at most",
            at_most(found.error_bound),
            "(no better than guessing)" if found.vacuous else "",
        )
        for found in result.certificates
    ]
    return section(
        f"Guaranteed for such tasks, each with {100 * (1 - result.delta):.10g}% confidence (the measured error is "
        f"{percent(1 - shown.accuracy, shown.these_classes)})",
        table(rows, right=[1]),
        *map(answers.classes_advice, result.certificates),
        text("These hold if rows are independent, and nothing was trained or chosen on them.", "dim"),
        *notes(result.caveats, "bounds"),
    )


def _trouble(shown: Evaluation) -> Group:
    if not shown.confusions:
        return Group()
    weakest = sorted(shown.class_accuracy.items(), key=lambda item: item[1])[: min(3, len(shown.class_accuracy) - 1)]
    return section(
        "Where the episodes go wrong",
        table(
            [(found.actual, found.predicted, f"{found.rate:.0%}") for found in shown.confusions[:5]],
            ["class", "taken for", "when both are offered"],
            right=[2],
        ),
        "Weakest classes: " + ", ".join(f"{name} ({percent(rate)})" for name, rate in weakest),
    )


def _geometry(geometry: Geometry, caveats: tuple[str, ...]) -> Group:
    corrected = "" if geometry.corrected_cdnv is None else f"; {geometry.corrected_cdnv:.3g} corrected for few rows"
    rows = [
        ("CDNV", f"{geometry.cdnv:.3g}", f"spread in a class over squared distance to another{corrected}"),
        ("Directional CDNV", f"{geometry.directional_cdnv:.3g}", "only the spread towards that other class"),
        ("Least distance", f"{geometry.min_distance:.3g}", "between two class means"),
        ("Nearest centre", percent(geometry.ncc_accuracy), "all classes, fitted and scored on all rows: optimistic"),
    ]
    closest = ", ".join(f"{pair.first} / {pair.second} ({pair.cdnv:.3g})" for pair in geometry.closest_pairs[:3])
    return section(
        "Class geometry (lower CDNV is better)",
        table(rows, right=[1]),
        f"Closest pairs: {closest}",
        *notes(caveats, "geometry"),
    )
