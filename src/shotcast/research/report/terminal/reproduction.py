"""One of the paper's experiments on the screen: its table, or the verdict on each of its claims."""

from pathlib import Path

from rich.console import Group

from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import with_interval
from shotcast.research.experiments.stored import Reproduction, TableEntry
from shotcast.research.report.terminal.sweep import render_standing

_STYLES = {"held": "bold green", "did not hold": "bold red"}


def render_reproduction(result: Reproduction) -> Group:
    name = f"{result.experiment[:-1].title()} {result.experiment[-1]}"
    drawn = None if result.table else f"Drawn in {Path(result.sweep.folder, result.experiment)}.png and .pdf"
    return Group(
        section(f"{name} of the paper", result.description, drawn),
        _table(result) if result.table else _claims(result),
        render_standing(result.sweep),
        bullets("Caveats", result.caveats),
    )


def _claims(result: Reproduction) -> Group:
    rows = [
        (
            text(claim.verdict, _STYLES.get(claim.verdict, "bold")),
            text(claim.statement) + "\n" + text(claim.evidence, "dim"),
        )
        for claim in result.claims
    ]
    grid = table(rows)
    grid.columns[0].no_wrap = True
    return section("The paper's claims", grid)


def _table(result: Reproduction) -> Group:
    rows = [(Path(e.dataset).name, e.method, e.shots, _published(e), _measured(e), e.seeds) for e in result.table]
    ours = "measured here, reduced" if result.reduced else "measured here"
    header = ("dataset", "method", "shots", "published in the paper", ours, "seeds")
    return section("5-way accuracy on the target classes, with 95% intervals", table(rows, header, right=(2, 5)))


def _published(entry: TableEntry) -> str:
    if entry.published is None or entry.published_margin is None:
        return "none"
    return f"{entry.published:.2%} +- {100 * entry.published_margin:.2f}"


def _measured(entry: TableEntry) -> str:
    return "no finished run" if entry.measured is None else with_interval(entry.measured, entry.interval)
