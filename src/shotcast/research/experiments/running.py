"""Training a sweep's runs here or on Ray. All that a run reports, it leaves in the folder of runs."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from shotcast.core.atomic import check_writable, write_text
from shotcast.core.errors import InputError, require
from shotcast.encoding.runs.record import Run, is_run, read_run
from shotcast.research.experiments.grid import Job, take_shard
from shotcast.research.experiments.placement import Placement
from shotcast.research.pretraining.folder import check_finished
from shotcast.research.pretraining.recipe import Recipe, make_recipe

_WAIT = 60  # seconds for which a lost worker may still hold its run's folder


def run_jobs(
    jobs: Sequence[Job], runs: Path, placement: Placement, on_result: Callable[[Job, str | None, int, int], None]
) -> int:
    """Train what is unfinished of this shard, and return the number of failures.

    `on_result` is told each job, its error if it failed, and how many of how many are done.
    """
    share = sorted(take_shard(jobs, placement.shard), key=lambda job: job.recipe.seed)  # whole seeds come in early
    earlier = {job.recipe: run for job in jobs if (run := finished_run(job.recipe, runs))}
    waiting = {job.recipe: job for job in share if job.recipe not in earlier}
    check_finished(earlier.values(), placement.data, download=bool(waiting))
    if not waiting:
        return 0
    check_writable(runs / "run")
    if placement.ray is None:
        results = _here(list(waiting), runs, placement)
    else:
        require("ray", extra="ray", purpose="--ray")
        from shotcast.research.experiments.cluster import on_ray

        results = on_ray(attempt, list(waiting), runs, placement)
    failures = 0
    for done, (recipe, error) in enumerate(results, 1):
        if error is None:
            error_file(recipe, runs).unlink(missing_ok=True)
        else:
            failures += 1
            write_text(error_file(recipe, runs), f"{error}\n")
        on_result(waiting[recipe], error and error.splitlines()[0], done, len(waiting))
    # The images may have changed meanwhile, or another shard may have read others.
    later = (finished_run(job.recipe, runs) for job in jobs if job.recipe not in earlier)
    check_finished(filter(None, later), placement.data, download=True)
    return failures


def _here(recipes: list[Recipe], runs: Path, placement: Placement) -> Iterator[tuple[Recipe, str | None]]:
    require("torch", extra="torch", purpose="Training")
    from shotcast.research.pretraining.hardware import choose_device

    choose_device(placement.device)  # a wrong flag is one message, not a failure of every run
    for recipe in recipes:
        yield recipe, attempt(recipe, runs, placement)


def attempt(recipe: Recipe, runs: Path, placement: Placement) -> str | None:
    """Train one run, and return what went wrong: a line, with the traceback under it if nobody foresaw it."""
    try:
        require("torch", extra="torch", purpose="Training")  # a worker may lack what the driver has
        from shotcast.research.pretraining.loop import train

        train(
            recipe,
            runs / recipe.name,
            data=placement.data,
            device=placement.device,
            compile=placement.compile,
            wait=_WAIT,
        )
    except InputError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}"
    return None


def finished_run(recipe: Recipe, runs: Path) -> Run | None:
    try:
        run = read_run(runs / recipe.name)
    except InputError:  # training says what is wrong with it
        return None
    return run if run.status == "finished" and make_recipe(**run.recipe) == recipe else None


def error_file(recipe: Recipe, runs: Path) -> Path:
    return runs / f"{recipe.name}.error.txt"


def unfinished_status(recipe: Recipe, runs: Path) -> tuple[str, str | None]:
    """The status, and the error if the run failed."""
    path = error_file(recipe, runs)
    if path.is_file():
        return "failed", path.read_text(encoding="utf-8", errors="replace").partition("\n")[0]
    return "unfinished" if is_run(runs / recipe.name) else "not started", None
