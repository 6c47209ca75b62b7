"""A status as the page shows it: sentences, and the points of one curve. It names no row's guess."""

from typing import Any

import numpy as np

from shotcast.app.changes import as_sent
from shotcast.core.caveats import Kind, about
from shotcast.data.checks import as_text
from shotcast.measuring.figures import ClassFigures
from shotcast.measuring.growth import Growth
from shotcast.measuring.thresholds import Threshold
from shotcast.measuring.validation import Validation
from shotcast.project.status import Status
from shotcast.report import advice, aims, verdicts
from shotcast.report.terminal.status import about_batch, agreement, old_and_new, promises, tries
from shotcast.report.wording import percent, short, span


def panel(status: Status) -> dict[str, Any]:
    found = status.validation
    caveats = [each for each in status.caveats if getattr(each, "kind", None) != Kind.NOT_EMBEDDED]
    notes = [
        verdicts.other_figures(found.measured) if found and found.measured else None,
        verdicts.tuning(found.tuning, found.figure) if found else None,
        *tries(status),
        f"The last batch: {about_batch(status.batches[-1])}" if len(status.batches) > 1 else None,
        old_and_new(status),
        agreement(status),
        *about(caveats, "rows", "classifier", "promise", "input"),
    ]
    disagreements = status.agreement.disputed if status.agreement else {}
    weakest = verdicts.failing(found)[:5] if found else []
    return {
        **_headline(found),
        "kind": status.advice.kind,
        "advice": advice.sentence(status.advice, found),
        "tune": status.advice.tune,
        "curve": _curve(found.growth) if found and found.growth else None,
        "promise": " ".join(promises(status)),
        "outdated": " ".join(each for each in caveats if getattr(each, "kind", None) == Kind.PROMISE_OUTDATED),
        "weakest": [{"name": as_text(name), "counts": counts} for name, counts in weakest],
        "disagreements": {as_text(id): {by: as_sent(said[by]) for by in said} for id, said in disagreements.items()},
        "notes": list(filter(None, notes)),
    }


def _headline(found: Validation | None) -> dict[str, str]:
    """The measured figure that matters most: a recall that is asked for, or that of a rare class, or the score."""
    if found is None or (measured := found.measured) is None:
        return {"number": "", "interval": "Not measured yet", "price": ""}
    own: Threshold | ClassFigures | None = None
    if aimed := [each for each in found.thresholds if each.recall is not None]:
        own, label = aimed[0], aimed[0].aim.label
        price = " ".join(filter(None, [aims.price(own), *aims.in_brief(aimed[1:])]))
    elif found.skew and not found.target and (rare := aims.rare_classes(found.skew, found.classes, ())):
        own, label = found.classes[rare[0]], rare[0]
        price = f"{aims.right_when_flagged(own).capitalize()}. {aims.dominance(found.skew)}"
    if own and own.recall is not None:
        value, interval, words = own.recall, own.recall_interval, f"of {short(label)} found"
    else:
        value, interval, price = measured.score, measured.interval, ""
        words = "right" if measured.micro_f1 is None else "micro-F1"
    return {"number": percent(value, interval), "interval": f"{words} (95% interval {span(interval)})", "price": price}


def _curve(growth: Growth) -> dict[str, Any]:
    now = growth.now
    ahead = [growth.at(round(rows)) for rows in np.linspace(now.rows, 3 * now.rows, 12).tolist()]
    return {
        "measured": [*sorted(growth.earlier), (now.rows, now.accuracy)],
        "forecast": [(each.rows, each.accuracy, each.interval.low, each.interval.high) for each in ahead],
    }
