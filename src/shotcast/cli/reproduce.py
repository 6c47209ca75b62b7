"""`shotcast reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from shotcast.cli.own_files import Outputs
from shotcast.cli.saving import check_outputs, save
from shotcast.cli.sweep import HERE, DryRun, Where, list_jobs, train_jobs
from shotcast.core.atomic import replacing
from shotcast.report.figures.style import report_style
from shotcast.report.terminal.style import console
from shotcast.research.experiments.paper import paper_jobs
from shotcast.research.experiments.reproduction import assemble
from shotcast.research.experiments.stored import FILES, REPRODUCTION, write_table
from shotcast.research.experiments.summary import writing
from shotcast.research.report.figures.training import paper_figure
from shotcast.research.report.terminal.reproduction import render_reproduction


def reproduce(
    experiment: Literal["table1", "figure1", "figure2", "figure3", "figure4"],
    /,
    *,
    scale: Literal["full", "medium", "small"] = "full",
    dataset: Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    network: str | None = None,
    seeds: int | None = None,
    out: Path = Path("runs/paper"),
    dry_run: DryRun = False,
    outputs: Outputs = Outputs(),  # noqa: B008
    placement: Where = HERE,
) -> int:
    """Run one of the paper's experiments, draw its figure or table, and test its claims.

    Experiments with the same --out share their runs. The exit code is 1 if a run failed, whatever the claims' verdicts.

    Example: `shotcast reproduce figure4 --scale medium`

    Parameters
    ----------
    experiment
        The table or figure, as the paper numbers it.
    scale
        full is the paper's, and needs GPUs. medium fits its networks on a CPU, in under an hour for all five
        experiments. small takes minutes, and underfits.
    dataset
        cifar-fs, fc100, mini-imagenet, emnist, omniglot, glyphs or a folder. By default cifar-fs, or omniglot at
        medium scale. table1 takes several, and at full scale defaults to the paper's three.
    network
        In place of the scale's own, such as conv-28-2. `shotcast train --help` lists the families.
    seeds
        Runs of each setting: by default 20, or 3 at the smaller scales.
    out
        The folder for runs and results.
    """
    check_outputs(outputs.json, outputs.html)
    out = out.expanduser()
    jobs, runs = paper_jobs(experiment, scale=scale, datasets=dataset, seeds=seeds, network=network), out / "runs"
    datasets = dict.fromkeys(Path(job.recipe.dataset).name for job in jobs)
    folder = out / "_".join(filter(None, [experiment, *datasets, network, scale]))
    pictures = [] if experiment == "table1" else [f"{experiment}.png", f"{experiment}.pdf"]
    outputs.spare(folder, [*FILES, *pictures])
    outputs.spare(out, [runs.name])
    if dry_run:
        return list_jobs(jobs, runs, placement)
    failures = train_jobs(jobs, runs, placement)
    with writing(folder):
        result = assemble(experiment, scale, jobs, runs, folder)
        result.to_json(folder / REPRODUCTION)
        write_table(result.sweep)
        for name in pictures:
            with replacing(folder / name) as scratch, report_style():
                paper_figure(result).savefig(scratch, format=name[-3:], dpi=150)
    console().print(render_reproduction(result))
    save(result, outputs.json, outputs.html)
    return int(failures > 0)
