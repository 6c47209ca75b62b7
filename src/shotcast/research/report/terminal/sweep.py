"""A sweep on the screen."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Group

from shotcast.core.errors import count, listing
from shotcast.report.terminal.style import bullets, section, table
from shotcast.report.wording import duration, percent, span
from shotcast.research.experiments.stored import Average, Sweep


def render_plan(sweep: Sweep) -> Group:
    rows = [(run.name, *_values(run.setting), run.status) for run in sweep.runs]
    title = f"{count(len(rows), 'run')} in {sweep.folder}, {len(sweep.having('finished'))} finished"
    return section(title, table(rows, ("run", *sweep.varied, "status")))


def render_sweep(sweep: Sweep) -> Group:
    return Group(_means(sweep), render_standing(sweep), bullets("Caveats", sweep.caveats))


def render_standing(sweep: Sweep) -> Group:
    """How many runs finished, where the results are, and why any failed."""
    tally = ", ".join(
        f"{len(runs)} {status}"
        for status in ("finished", "failed", "unfinished", "not started")
        if (runs := sweep.having(status))
    )
    failures = defaultdict(list)
    for run in sweep.having("failed"):
        failures[run.error].append(run.name)
    return Group(
        section(
            f"{count(len(sweep.runs), 'run')}: {tally}",
            f"{duration(sweep.seconds)} of training on {'; '.join(sweep.hardware)}" if sweep.hardware else None,
            f"Every metric at every epoch: {Path(sweep.folder, 'results.csv')} and .parquet",
        ),
        bullets("Failed", (f"{listing(names, 2)}: {error}" for error, names in failures.items())),
    )


def _means(sweep: Sweep) -> Group:
    scored = list(dict.fromkeys(row.metric for row in sweep.averages if row.at == "encoder"))
    shown: dict[str, str] = {}
    for role in ("validation", "target"):
        shots = sorted(int(metric.rpartition("_")[2]) for metric in scored if metric.startswith(role))
        shown |= {f"{role} {n}-shot": f"{role}_accuracy_{n}" for n in shots[:2]}
    rows = [
        (
            *_values(setting),
            cdnv[0].seeds,
            f"{cdnv[0].mean:.3f}",
            *(_accuracy(sweep.find(setting, metric, "encoder")) for metric in shown.values()),
        )
        for setting in sweep.settings
        if (cdnv := sweep.find(setting, "target_cdnv", "kept"))
    ]
    if not rows:
        return Group()
    title = "The finished encoders: means, with 95% intervals over seeds"
    return section(title, table(rows, (*sweep.varied, "seeds", "target CDNV", *shown)))


def _values(setting: Mapping[str, Any]) -> list[str]:
    return ["all" if value is None else str(value) for value in setting.values()]


def _accuracy(found: list[Average]) -> str:
    if not found:
        return ""
    mean, interval = found[0].mean, found[0].interval
    return percent(mean, interval) + (f" ({span(interval)})" if interval else "")
