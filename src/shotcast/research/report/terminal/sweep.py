"""A sweep on the screen."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Group

from shotcast.core.errors import count, listing
from shotcast.report.terminal.style import bullets, section, table
from shotcast.report.wording import duration, with_interval
from shotcast.research.experiments.stored import Average, Sweep


def render_plan(sweep: Sweep) -> Group:
    rows = [(run.name, *_values(run.setting), run.status) for run in sweep.runs]
    title = f"{count(len(rows), 'run')} in {sweep.folder}, {len(sweep.having('finished'))} finished"
    return section(title, table(rows, ("run", *sweep.varied, "status")))


def render_sweep(sweep: Sweep) -> Group:
    return Group(_means(sweep), render_standing(sweep), bullets("Caveats", sweep.caveats))


def render_standing(sweep: Sweep) -> Group:
    """How many runs finished, where the results are, and why any failed."""
    numbers = {status: len(sweep.having(status)) for status in ("finished", "failed", "unfinished", "not started")}
    tally = ", ".join(f"{number} {status}" for status, number in numbers.items() if number)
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
    rows = []
    for setting in sweep.settings:
        accuracies = [_accuracy(sweep.find(setting, metric, "encoder")) for metric in shown.values()]
        for cdnv in sweep.find(setting, "target_cdnv", "kept"):
            rows.append((*_values(setting), cdnv.seeds, f"{cdnv.mean:.3f}", *accuracies))
    if not rows:
        return Group()
    title = "The finished encoders: means, with 95% intervals over seeds"
    return section(title, table(rows, (*sweep.varied, "seeds", "target CDNV", *shown)))


def _values(setting: Mapping[str, Any]) -> list[str]:
    return ["all" if value is None else str(value) for value in setting.values()]


def _accuracy(found: list[Average]) -> str:
    return with_interval(found[0].mean, found[0].interval) if found else ""
