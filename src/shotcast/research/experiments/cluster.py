"""A sweep's runs as tasks on a running Ray cluster, restarted where a worker is lost."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import ray

from shotcast.core.atomic import write_text
from shotcast.core.errors import InputError, whole_number
from shotcast.research.experiments.placement import Placement
from shotcast.research.pretraining.recipe import Recipe

Attempt = Callable[[Recipe, Path, Placement], str | None]


def on_ray(
    attempt: Attempt, recipes: list[Recipe], runs: Path, placement: Placement
) -> Iterator[tuple[Recipe, str | None]]:
    """Each recipe with its error, if any, as it ends."""
    _check(placement)
    marker = runs.absolute() / f".shared-{secrets.token_hex(8)}"
    try:
        ray.init(address=placement.ray, logging_level="warning", log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot join a Ray cluster at {placement.ray}: {error} Check the address, and run this on a node."
        ) from error
    try:
        write_text(marker, "")
        gpus = float("GPU" in ray.cluster_resources()) if placement.gpus is None else placement.gpus
        # Ray's own retries have no limit when its memory monitor kills a task, so they are off and we count.
        task = ray.remote(num_cpus=placement.cpus, num_gpus=gpus, max_retries=0)(_work)
        there = replace(placement, device="cuda" if gpus else "cpu", data=placement.data and placement.data.absolute())
        pending = {task.remote(attempt, recipe, marker, there): (recipe, placement.retries) for recipe in recipes}
        while pending:
            (ready,), _ = ray.wait(list(pending))
            recipe, retries = pending.pop(ready)
            try:
                yield recipe, ray.get(ready)
            except ray.exceptions.RayError as error:
                if retries and not isinstance(error, ray.exceptions.RayTaskError):
                    pending[task.remote(attempt, recipe, marker, there)] = recipe, retries - 1
                else:
                    yield recipe, f"Ray could not finish it ({type(error).__name__}).\n\n{error}"
    finally:
        ray.shutdown()
        marker.unlink(missing_ok=True)


def _check(placement: Placement) -> None:
    whole_number("--retries", placement.retries, least=0)
    if placement.ray in ("", "local"):  # Ray would start a cluster of its own
        raise InputError("--ray takes the address of a running cluster, or auto. Leave it out to train here.")
    if not 0 < placement.cpus < 1e4 or (placement.cpus > 1 and placement.cpus % 1):
        raise InputError(f"--cpus must be a whole number, or a fraction of one CPU, not {placement.cpus:g}.")
    if not 0 <= (placement.gpus or 0) <= 1:
        raise InputError(f"A run uses one GPU at most, so --gpus must be from 0 to 1, not {placement.gpus:g}.")
    if placement.device != "auto":
        raise InputError("Ray assigns the devices. Leave out --device, and ask with --gpus; 0 trains on the CPU.")


def _work(attempt: Attempt, recipe: Recipe, marker: Path, placement: Placement) -> str | None:
    if not marker.exists():
        return f"A worker cannot see {marker.parent}. Give an --out on storage that all nodes mount at the same path."
    return attempt(recipe, marker.parent, placement)
