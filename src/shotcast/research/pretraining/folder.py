"""Taking a folder for a run: never someone else's files, a run of another recipe or images, or one under way."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from shotcast.core.atomic import check_writable
from shotcast.core.errors import InputError, listing
from shotcast.encoding.runs.record import RECORD, Run, is_run, read_run
from shotcast.research.pretraining.datasets import read_collection, take_dataset
from shotcast.research.pretraining.datasets.collection import Collection
from shotcast.research.pretraining.recipe import DATASETS, Recipe, make_recipe


def earlier_run(folder: Path, recipe: Recipe) -> Run | None:
    """The run of this recipe that the folder holds, if any."""
    if not is_run(folder):
        check_writable(folder / RECORD)
        if folder.is_dir() and any(not name.startswith(".") for name in os.listdir(folder)):
            raise InputError(f"{folder} holds files, and is not a run. Name a new or empty folder.")
        return None
    run = read_run(folder)
    theirs, ours = asdict(make_recipe(**run.recipe)), asdict(recipe)
    if changes := [f"{key} is {theirs[key]!r} (not {ours[key]!r})" for key in ours if theirs[key] != ours[key]]:
        raise InputError(
            f"{folder} holds a run of another recipe: {listing(changes, 3)}. "
            "Repeat its own command to resume it, or name another folder."
        )
    return run


def check_images(run: Run, now: Mapping[str, object]) -> None:
    """`now` is what `Dataset.describe` says of the run's images today."""
    if any(now.get(key) != value for key, value in run.inputs.items()):
        raise InputError(
            f"The images have changed since the run in {run.folder} began. Restore them, or give a new --out folder."
        )


def check_finished(runs: Iterable[Run], data: str | os.PathLike[str] | None, *, download: bool) -> None:
    """Refuse runs whose images have changed. Images that are gone contradict nothing, so their runs still open."""

    @lru_cache(maxsize=1)
    def collection(dataset: str, size: int | None, split_seed: int) -> Collection | None:
        if download or data is not None or dataset not in DATASETS:
            with suppress(InputError):
                return read_collection(Recipe(dataset=dataset, size=size, split_seed=split_seed), data)
        return None

    for run in sorted(runs, key=lambda run: run.recipe["dataset"]):
        recipe, now = make_recipe(**run.recipe), {}
        if found := collection(recipe.dataset, recipe.size, recipe.split_seed):
            with suppress(InputError):  # too few classes are left for the recipe
                now = take_dataset(found, recipe).describe()
            check_images(run, now)


@contextmanager
def holding(folder: Path, wait: float = 0) -> Iterator[None]:
    """The system releases the lock when its holder dies, so a killed run leaves nothing to clear by hand."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=wait)
    except Timeout as error:
        raise InputError(f"Another process is training in {folder}. Wait for it, or name another folder.") from error
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Choose another place.") from error
    with lock:
        for scratch in folder.glob(".*.part"):
            scratch.unlink()
        yield
