"""`shotcast sweep`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from shotcast.cli.own_files import Outputs
from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs, save
from shotcast.report.terminal.style import console
from shotcast.report.wording import printable
from shotcast.research.experiments.grid import Job, expand, take_shard
from shotcast.research.experiments.placement import Placement
from shotcast.research.experiments.running import run_jobs
from shotcast.research.experiments.stored import FILES, SWEEP, write_table
from shotcast.research.experiments.summary import read_finished, summarize, writing
from shotcast.research.pretraining.recipe import read_toml
from shotcast.research.report.terminal.sweep import render_plan, render_sweep

Where = Annotated[Placement, Parameter(name="*", group=Group("Where it runs", sort_key=1), negative=())]
DryRun = Annotated[bool, Parameter(negative=(), help="List the runs and where each stands, and train nothing.")]
HERE = Placement()


def sweep(
    grid: Path,
    /,
    *,
    out: Path | None = None,
    dry_run: DryRun = False,
    outputs: Outputs = Outputs(),  # noqa: B008
    placement: Where = HERE,
) -> int:
    """Train every recipe of a grid at several seeds, and average the results.

    Repeat the command to finish what is left. The exit code is 1 if a run failed.

    Example: `shotcast sweep rates.toml --shard 3/8`, where the file holds `seeds = 5`, then `[grid]`, then
    `rate = [0.1, 0.01]`, each on a line

    Parameters
    ----------
    grid
        A TOML file: a preset, fixed recipe fields, seeds, and a [grid] table of fields to vary.
    out
        The folder for runs and results. By default, runs/ and the file's name.
    """
    check_outputs(outputs.json, outputs.html, inputs=[grid])
    jobs, out = expand(read_toml(grid)), (out or Path("runs", grid.stem)).expanduser()
    runs = out / "runs"
    outputs.spare(out, [*FILES, runs.name])
    if dry_run:
        return list_jobs(jobs, runs, placement)
    failures = train_jobs(jobs, runs, placement)
    with writing(out):
        result = summarize(jobs, read_finished(jobs, runs), runs, out)
        result.to_json(out / SWEEP)
        write_table(result)
    console().print(render_sweep(result))
    save(result, outputs.json, outputs.html)
    return int(failures > 0)


def list_jobs(jobs: Sequence[Job], runs: Path, placement: Placement) -> int:
    share = take_shard(jobs, placement.shard)
    console().print(render_plan(summarize(share, read_finished(share, runs), runs, runs)))
    return 0


def train_jobs(jobs: Sequence[Job], runs: Path, placement: Placement) -> int:
    with progress_bar(f"Training in {runs}") as progress:

        def on_result(job: Job, error: str | None, done: int, total: int) -> None:
            progress(done, total)
            outcome = "finished" if error is None else f"failed: {error}"
            print(printable(f"{done}/{total} {job.recipe.name} {outcome}"), file=sys.stderr)

        return run_jobs(jobs, runs, placement, on_result)
