"""The classes that matter most: those with a threshold, and the rare ones where one class dominates."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from shotcast.core.caveats import about
from shotcast.core.results import Label
from shotcast.measuring.figures import ClassFigures
from shotcast.measuring.skew import Skew, Trade
from shotcast.measuring.thresholds import Threshold
from shotcast.report.verdicts import confidence
from shotcast.report.wording import short, with_interval


def aim(found: Threshold) -> str:
    """Whether the aim is guaranteed, measured or not set."""
    least, name = f"{100 * found.aim.least:g}%", short(found.aim.label)
    if found.kind == "not_set":
        return f"No threshold is set for {name}, so do not count on a {found.aim.figure} of {least}."
    if found.kind == "measured":
        return f"You asked for {least}. {_figure(found, found.aim.figure)}"
    promise = f"it finds at least {least} of {name}"
    if found.aim.figure == "precision":
        promise = f"at least {least} of the rows that it flags as {name} are right"
    return (
        f"With {confidence(found.delta)} confidence, {promise}{f', with {found.weighing}' if found.weighing else ''}."
    )


def price(found: Threshold) -> str | None:
    """It is measured, whatever the aim is."""
    if found.flagged is None:
        return None
    other = _figure(found, "precision" if found.aim.figure == "recall" else "recall")
    return f"It flags {with_interval(found.flagged, found.flagged_interval)} of all rows. {other}"


def in_brief(thresholds: Sequence[Threshold]) -> list[str]:
    return [f"{aim(each)} Measured: {price(each)}" if price(each) else aim(each) for each in thresholds]


def _figure(found: Threshold, figure: str) -> str:
    if figure == "recall":
        return _finds(found.aim.label, found) + "."
    return right_when_flagged(found).capitalize() + "."


def _finds(label: Label, found: Threshold | ClassFigures) -> str:
    if found.recall is None:
        return f"No row of {short(label)} was checked"
    return f"It finds {with_interval(found.recall, found.recall_interval)} of {short(label)}"


def right_when_flagged(found: Threshold | ClassFigures) -> str:
    if found.precision is None:
        return "it flagged no row that was checked"
    return f"{with_interval(found.precision, found.precision_interval)} of the rows that it flags are right"


def other_notes(caveats: Iterable[str], thresholds: Sequence[Threshold]) -> list[str]:
    """The caveats on promises, without those that stand beside a threshold."""
    return [note for note in about(caveats, "promise") if all(note not in each.caveats for each in thresholds)]


def rare_classes(skew: Skew | None, classes: Mapping[Label, ClassFigures], aimed: Sequence[Threshold]) -> list[Label]:
    """Those to lead with. A threshold speaks for its own class, and allows for the row that set it."""
    own = {str(each.aim.label) for each in aimed}
    return [name for name in (skew.curves if skew else ()) if str(name) not in own and classes[name].rows]


def rare(label: Label, found: ClassFigures) -> str:
    return f"{_finds(label, found)} (recall), and {right_when_flagged(found)} (precision)."


def dominance(skew: Skew) -> str:
    share = f"{skew.share:.0%} of the rows are {short(skew.commonest)}"
    if skew.no_better:
        return f"{share}, and its accuracy is no better than always naming that, as far as these rows can tell."
    return f"{share}, so its accuracy says little about the rest."


def how_to_find_more(label: Label) -> str:
    flag = f"--min-recall {shlex.quote(f'{label}=0.9')}"
    return f"To find more of {short(label)}, at the price of more false alarms, ask for a recall: {flag}"


def some_trades(curve: Sequence[Trade]) -> list[Trade]:
    """The first points to reach a few round recalls."""
    firsts = (next((each for each in curve if each.recall >= least), None) for least in (0.25, 0.5, 0.75, 0.9))
    return list(dict.fromkeys(filter(None, firsts)))
