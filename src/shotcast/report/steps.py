"""What to do next: the one answer that a first screen gives."""

import math
from typing import NamedTuple

from shotcast.core.errors import count
from shotcast.measuring.advice import Advice
from shotcast.measuring.growth import Growth, RowsNeeded
from shotcast.measuring.validation import Validation
from shotcast.report.advice import instead, sentence
from shotcast.report.aims import how_to_find_more
from shotcast.report.wording import roughly, rounded, scoring


class Step(NamedTuple):
    kind: str
    """What it rests on: "measured", "forecast", "guaranteed", or "absent" for no figure."""
    headline: str
    sentence: str


def next_step(result: Validation) -> Step:
    found, growth = result.measured, result.growth
    if result.advice:
        return advised(result.advice, result)
    if growth and result.needed:
        return _to_target(result, result.needed, growth)
    if found and result.target and found.interval.low >= result.target:
        return _reached(result.target)
    if result.thresholds and not result.target:
        return _after_thresholds(result)
    if found and found.accuracy == 1 and not result.target:
        return Step("measured", "Nothing to do", "There is no mistake for more labels to mend.")
    if result.skew and result.skew.curves and not result.target:
        return Step("absent", "Choose a recall", how_to_find_more(next(iter(result.skew.curves))))
    if growth:
        return Step("forecast", "Set a target", f"{more_labels(result)} Set a target to be told how many it takes.")
    what = f"how many labels {100 * result.target:g}% takes" if result.target else "what more labels would add"
    return Step("absent", "Label more", f"Too few rows were picked at random to tell {what}. Label 30 or more such.")


def _after_thresholds(result: Validation) -> Step:
    unproved = [each for each in result.thresholds if each.kind != "guaranteed"]
    if not unproved:
        return Step("absent", "Weigh the price", "What you asked for is guaranteed. More labels may lower its price.")
    if any(each.kind == "not_set" for each in unproved):
        return Step("absent", "Label more", "These rows could not set a threshold. Label more at random, or ask less.")
    return Step("absent", "Label test rows", "For a promise, label more rows at random, and give them as --test.")


def advised(advice: Advice, result: Validation | None) -> Step:
    kind, headline = {
        "label": ("forecast", f"About {rounded(advice.more or 0):,} more"),
        "ready": ("forecast", "Ready to prove"),
        "testing": ("absent", "Finish the test"),
        "proved": ("guaranteed", "You can stop"),
        "out_of_reach": ("forecast", "Out of reach"),
    }[advice.kind]
    match advice.reason:
        case "no_target":
            kind, headline = "absent", "Set a target"
        case "too_early":
            kind, headline = "absent", headline if advice.more else "Add rows"
        case "class_unseen":
            kind, headline = "absent", "Find the class"
        case "no_rows":
            kind, headline = "absent", "Add rows"
    return Step(kind, headline, sentence(advice, result))


def _reached(target: float) -> Step:
    return Step("measured", "Nothing to do", f"It has reached {100 * target:g}% already.")


def _to_target(result: Validation, needed: RowsNeeded, growth: Growth) -> Step:
    """Every count is of labels beyond those in hand."""
    goal, now = f"{scoring(result.figure)}{100 * needed.target:g}%", growth.now.rows
    rows = "rows" if growth.of_loop else "rows, picked at random,"

    def more(total: int | None) -> str:
        return f"{rounded(total - now):,}" if total else f"over {rounded(needed.searched - now):,}"

    if needed.high == now:
        return _reached(needed.target)
    if needed.rows == now:
        sure = f"To be sure, label {'about ' if needed.high else ''}{more(needed.high)} more {rows.rstrip(',')}."
        return Step("forecast", "Probably there", f"It has probably reached {goal}. {sure}")
    if needed.rows:
        within = f"from {more(needed.low)} to" if needed.low != now else "up to"
        within = f"It could take {within} {more(needed.high)}." if needed.high else "It could take many more."
        words = f"Label about {more(needed.rows)} more {rows} to reach {goal}. {within}"
        return Step("forecast", f"About {more(needed.rows)} more", words)
    verdict = "unlikely" if needed.low else "out of reach"
    words = (
        f"{goal[0].upper()}{goal[1:]} is {verdict}, even with {more(needed.searched)} more labels. {instead(result)}"
    )
    return Step("forecast", "Target unlikely" if needed.low else "Out of reach", words)


def more_labels(result: Validation) -> str | None:
    if not result.ahead or not result.growth or result.accuracy == 1:
        return None
    more, ahead = result.ahead.rows - result.growth.now.rows, result.ahead
    low, high = math.floor(100 * ahead.interval.low), min(math.ceil(100 * ahead.interval.high), 100)
    labels = "labels" if result.growth.of_loop else "random labels"
    return f"With {more:,} more {labels}, expect {scoring(result.figure)}{roughly(ahead.accuracy)} ({low} to {high}%)."


def labels_to_check(result: Validation) -> str | None:
    if not result.doubts:
        return None
    return f"Check the {count(len(result.doubts), 'label')} that it disputes most: a wrong label misleads it twice."
