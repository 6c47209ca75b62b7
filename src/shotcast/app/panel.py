"""A status as the page shows it: sentences, and the points of one curve. It names no row's guess."""

from typing import Any

import numpy as np

from shotcast.core.caveats import Kind, about
from shotcast.data.checks import as_text
from shotcast.measuring.growth import Growth
from shotcast.project.status import Status
from shotcast.report import advice, verdicts
from shotcast.report.terminal.status import about_batch, agreement, old_and_new, tries
from shotcast.report.wording import percent, span


def panel(status: Status) -> dict[str, Any]:
    found = status.validation
    measured = found.measured if found else None
    weakest = [each for each in verdicts.weakest_first(found) if each[1].correct < each[1].rows] if found else []
    caveats = [each for each in status.caveats if getattr(each, "kind", None) != Kind.NOT_EMBEDDED]
    notes = [
        *tries(status),
        f"The last batch: {about_batch(status.batches[-1])}" if len(status.batches) > 1 else None,
        old_and_new(status),
        agreement(status),
        *about(caveats, "rows", "classifier", "promise", "input"),
    ]
    disagreements = status.agreement.disputed if status.agreement else {}
    return {
        "kind": status.advice.kind,
        "advice": advice.sentence(status.advice),
        "accuracy": percent(measured.accuracy, measured.interval) if measured else None,
        "interval": span(measured.interval) if measured else None,
        "curve": _curve(found.growth) if found and found.growth else None,
        "promise": verdicts.error_promise(status.guarantee) if status.guarantee else None,
        "outdated": " ".join(each for each in caveats if getattr(each, "kind", None) == Kind.PROMISE_OUTDATED),
        "weakest": [{"name": as_text(name), "right": each.correct, "rows": each.rows} for name, each in weakest[:5]],
        "disagreements": {as_text(id): {by: as_text(said[by]) for by in said} for id, said in disagreements.items()},
        "notes": list(filter(None, notes)),
    }


def _curve(growth: Growth) -> dict[str, Any]:
    now = growth.now
    ahead = [growth.at(round(rows)) for rows in np.linspace(now.rows, 3 * now.rows, 12).tolist()]
    return {
        "measured": [*sorted(growth.earlier), (now.rows, now.accuracy)],
        "forecast": [(each.rows, each.accuracy, each.interval.low, each.interval.high) for each in ahead],
    }
