"""The answers in plain sentences, the same on a terminal and on a page."""

import math

from shotcast.core.caveats import about
from shotcast.core.errors import count, listing
from shotcast.report.wording import head_name, percent, span, with_interval
from shotcast.research.assessment import Assessment
from shotcast.research.comparison import Comparison, Gap
from shotcast.research.episodes.evaluation import Evaluation
from shotcast.research.forecasts.budgets import LabelsNeeded
from shotcast.research.theory.results import Certificate

KINDS = {
    "measured": "measured",
    "guaranteed": "guaranteed",
    "sample_bound": "bound on these rows only",
    "prediction": "prediction",
}
INTERVAL_NAMES = {
    "these_classes": "fresh examples of these classes",
    "new_classes": "new classes from the same pool",
    "episodes_only": "these very rows only, as papers quote it",
}


def task(ways: int, classes: int) -> str:
    return f"all {ways:,} classes" if ways == classes else f"{ways:,} classes at a time"


def accuracy_answer(result: Assessment) -> list[str]:
    shown = result.evaluation
    assert shown is not None
    sentences = [
        f"With {count(shown.shots, 'label')} a class, telling apart {task(shown.ways, result.classes)} is "
        f"{percent(shown.accuracy, shown.these_classes)} accurate ({head_name(shown.head)} head; "
        f"guessing gives {percent(1 / shown.ways)})."
    ]
    widest = result.by_ways[-1]
    if widest.ways > shown.ways:
        figure = with_interval(widest.accuracy, widest.interval)
        sentences.append(f"Telling apart {task(widest.ways, result.classes)} is harder: {figure}.")
    return sentences


def spread_answer(shown: Evaluation) -> str:
    return f"One draw of classes and labels can give anything from {span(shown.spread)} (19 draws in 20)."


def labels_answer(labels: LabelsNeeded, classes: int) -> str:
    goal = f"{100 * labels.target:g}% on {task(labels.ways, classes)}"
    head = f"the {head_name(labels.head)} head"
    if labels.shots:
        sooner = labels.others and labels.others[0].shots != labels.shots
        first = ", which gets there first" if sooner else ""
        return f"{goal} takes {count(labels.shots, 'label')} a class with {head}{first} ({labels_range(labels)})."
    ceiling, top = "", labels.ceiling
    if top:
        ceiling = f" The ceiling is forecast at about {top.accuracy:.0%} ({span(top.interval)}), with {head}."
    if labels.status == "out_of_reach":
        return f"{goal} is not reachable with this encoder{'' if labels.others else ' and head'}.{ceiling}"
    return f"This data is too small to tell whether {goal} can be reached.{ceiling}"


def labels_range(labels: LabelsNeeded) -> str:
    if labels.low is None or labels.high is None:
        return labels.kind
    if math.isinf(labels.high):
        return f"{labels.kind}; at least {labels.low:,}, and perhaps never"
    return labels.kind if labels.low == labels.high else f"{labels.kind}; between {labels.low:,} and {labels.high:,}"


def best_head_answer(result: Assessment) -> str:
    best = result.best
    assert best is not None
    rivals = [point for curve in result.curves for point in curve.points if point.shots == best.shots]
    close = [
        head_name(point.head) for point in rivals if point.head != best.head and point.accuracy in (best.interval or ())
    ]
    return (
        f"Of these heads, the best at {count(best.shots, 'label')} a class is {head_name(best.head)}, "
        f"with {with_interval(best.accuracy, best.interval)} on {task(best.ways, result.classes)}."
        + (f" Within that interval: {listing(close)}." if close else "")
    )


def classes_advice(certificate: Certificate) -> str | None:
    if certificate.target is None or certificate.classes_needed is None:
        return None
    return (
        f"To guarantee {100 * certificate.target:g}% on new classes at the same observed error takes "
        f"{certificate.classes_needed:,} held-out classes; there are {certificate.classes:,}."
    )


def comparison_answer(result: Comparison) -> str:
    """Of the episodes."""
    best, *others = (each.name for each in result.candidates)
    if not others:
        return f"Only {best} could be ranked."
    tied = [name for name in others if result.tied(best, name)]
    if tied:
        return f"There is no clear winner: this data cannot tell {best} from {listing(tied)}."
    return f"{best} is best, ahead of {others[0]} by {gap_points(result.gap(best, others[0]))}."


def episodes_title(result: Comparison) -> str:
    assert result.ways and result.shots and result.head
    setting = f"{count(result.shots, 'label')} a class, {task(result.ways, result.classes)}"
    return f"Few-shot episodes: {setting}, {head_name(result.head)} head"


def on_episodes(result: Comparison) -> list[str]:
    """The caveats that go beside the episodes, where those are not the answer."""
    return [*about(result.caveats, "episodes")] if result.classifiers and result.candidates else []


def disagreement(result: Comparison) -> str | None:
    if not result.classifiers or result.classifiers.tied(result.order[0], result.candidates[0].name):
        return None
    return f"The episodes put {result.candidates[0].name} first, but they are another task. Choose by your classifier."


def gap_points(gap: Gap) -> str:
    within = f" ({100 * gap.interval.low:.1f} to {100 * gap.interval.high:.1f})" if gap.interval else ""
    return f"{100 * gap.difference:.1f} points{within}"
