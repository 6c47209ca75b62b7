"""A run or a sweep fills a folder of its own. No --json or --html may take the place of what it is about to write."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from shotcast.core.errors import InputError
from shotcast.encoding.runs.record import FILES
from shotcast.research.experiments.grid import Job
from shotcast.research.experiments.running import error_file


def spare(outputs: Iterable[Path | None], folder: Path, names: Iterable[str]) -> None:
    """Refuse an output that is `folder`, a folder above it, or one of its files `names`."""
    home = folder.expanduser().resolve()
    own = {home, *home.parents, *(home / name for name in names)}
    for path in filter(None, outputs):
        if path.expanduser().resolve() in own:
            raise InputError(f"{path} is where the command keeps its own results. Choose another name.")


def spare_runs(outputs: Sequence[Path | None], jobs: Sequence[Job], runs: Path) -> None:
    for job in jobs if any(outputs) else ():
        spare(outputs, runs / job.recipe.name, FILES)
        spare(outputs, runs, [error_file(job.recipe, runs).name])
