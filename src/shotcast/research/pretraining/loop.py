"""The training loop: train, measure, keep the best, checkpoint."""

import math
import os
import platform
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing
from shotcast.core.result_files import plain
from shotcast.core.results import Progress
from shotcast.encoding.runs.record import CHECKPOINT, TOP, WEIGHTS, Measurement, Run, dump_run, parse_run, write_run
from shotcast.encoding.runs.trained import Features, networks
from shotcast.encoding.runs.weights import prefixed, read_tensors, under, write_tensors
from shotcast.research.pretraining.augment import draw_epoch
from shotcast.research.pretraining.datasets import Dataset, load_dataset
from shotcast.research.pretraining.folder import check_finished, check_images, earlier_run, holding
from shotcast.research.pretraining.hardware import choose_device, describe, uses_bfloat16, within_memory
from shotcast.research.pretraining.measuring import features_of, finish, measure_epoch, possible_shots
from shotcast.research.pretraining.recipe import Recipe
from shotcast.research.pretraining.step import Stepper, learning_rates
from shotcast.research.pretraining.teacher import open_teacher

_DIVERGED = 1e6  # a mean cross-entropy from which no run comes back
_SAVING_SHARE = 0.05  # of the time, at most, goes to checkpoints


@within_memory()
def train(
    recipe: Recipe,
    folder: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    device: str = "auto",
    graph: bool = True,
    compile: bool = False,
    wait: float = 0,
    progress: Progress | None = None,
    on_epoch: Callable[[Run], None] | None = None,
) -> Run:
    """Train `recipe` in `folder`. An unfinished run there resumes, and a finished one is returned as it is.

    `data` is a folder that holds the dataset's published files. `graph` captures the step on a GPU. `wait` is how many
    seconds to wait for another process to leave the folder. `progress` follows the reading of the dataset.
    """
    folder, where = Path(folder).expanduser(), choose_device(device)
    run = earlier_run(folder, recipe)
    if run and run.status == "finished":
        check_finished([run], data, download=False)
        return run
    dataset = load_dataset(recipe, data, progress)
    if recipe.select == "validation" and not (dataset.validation and possible_shots(dataset.validation, recipe)):
        raise InputError("The validation classes have too few images to select by. Lower shots, or change select.")
    bfloat16, images = uses_bfloat16(recipe.precision, where), dataset.source_train
    taught_by, teacher = open_teacher(recipe.teacher, dataset) if recipe.teacher else (None, None)
    stepper = Stepper(
        recipe, images.pixels, images.codes, where, bfloat16=bfloat16, graph=graph, compile=compile, teacher=teacher
    )

    with holding(folder, wait):
        run = earlier_run(folder, recipe)
        if run and run.status == "finished":  # by the process that we waited for
            return run
        run = replace(_new_run(recipe, dataset, folder, describe(where, bfloat16)), teacher=taught_by)
        run, kept = _resume(run, stepper) if (folder / CHECKPOINT).exists() else (run, {})
        write_run(run)
        run = _run_epochs(run, kept, stepper, dataset, on_epoch)
        if top := under("top", kept):  # a checkpoint of format 1 did not keep it
            write_tensors(folder / TOP, top)
        write_tensors(folder / WEIGHTS, _encoder_weights(run, kept, stepper, dataset))
        run = finish(replace(run, caveats=(*run.caveats, *_outcome_caveats(run))), dataset, recipe, where)
        (folder / CHECKPOINT).unlink(missing_ok=True)
        return run


def _run_epochs(
    run: Run, kept: dict[str, Tensor], stepper: Stepper, dataset: Dataset, on_epoch: Callable[[Run], None] | None
) -> Run:
    """Train the epochs that are left. `kept` follows the weights of the selected epoch."""
    recipe, (rows, size, _, _) = stepper.recipe, dataset.source_train.pixels.shape
    saved, next_save = run, 0.0
    for epoch in range(run.epoch + 1, recipe.epochs + 1):
        started = time.monotonic()
        rates = learning_rates(recipe, epoch, run.steps_per_epoch)
        try:
            loss = stepper.run(draw_epoch(recipe, epoch, rows=rows, size=size, flip=dataset.flip), rates)
            finite = torch.stack([part.isfinite().all() for part in stepper.state.values()]).all()
            if not (loss < _DIVERGED and finite):
                raise FloatingPointError(f"the loss is {loss:.3g}")
            if epoch in (1, recipe.epochs) or epoch % recipe.measure_every == 0:
                metrics = {"loss": loss, "rate": float(rates[-1]), **measure_epoch(stepper, dataset, recipe)}
                run = replace(run, history=(*run.history, Measurement(epoch, epoch * len(rates), metrics)))
                if select_epoch(recipe, run.history) == epoch:
                    run = replace(run, kept_epoch=epoch)
                    weights = stepper.model.network.state_dict() | prefixed("top", stepper.model.top.state_dict())
                    kept |= {name: part.clone() for name, part in weights.items()}
        except FloatingPointError as error:
            write_run(replace(run, status="diverged"))
            raise InputError(
                f"Training diverged in epoch {epoch}: {error}. Lower rate from {recipe.rate:g}, or add warmup, "
                f"and train in a new folder. {_what_is_saved(saved)}"
            ) from error
        run = replace(run, epoch=epoch, seconds=run.seconds + time.monotonic() - started)

        now = time.monotonic()
        if now >= next_save or epoch == recipe.epochs:
            try:
                # The checkpoint holds its own copy of the record, so that one rename commits both.
                write_tensors(Path(run.folder, CHECKPOINT), stepper.state | prefixed("kept", kept), dump_run(run))
                saved = run
                write_run(run)
            except InputError as error:
                raise InputError(f"{error} {_what_is_saved(saved)} Repeat the command to resume.") from error
            next_save = now + (time.monotonic() - now) / _SAVING_SHARE
        if on_epoch:
            on_epoch(run)
    return run


def select_epoch(recipe: Recipe, history: tuple[Measurement, ...]) -> int:
    """The earliest of the best epochs. No metric of the target classes is looked at."""
    if recipe.select == "last":
        return history[-1].epoch
    candidates = [point for point in history if point.epoch <= (recipe.select_within or math.inf)]
    prefix = "source_test_accuracy" if recipe.select == "source" else "validation_accuracy"
    return max(candidates, key=lambda at: sum(v for name, v in at.metrics.items() if name.startswith(prefix))).epoch


def _new_run(recipe: Recipe, dataset: Dataset, folder: Path, hardware: str) -> Run:
    caveats = list(dataset.caveats)
    if beyond := sorted(set(recipe.shots) - set(possible_shots(dataset.target, recipe))):
        text = f"Not measured at {listing(beyond)} shots: the target classes have too few images."
        caveats.append(Caveat(Kind.SHOTS_NOT_MEASURED, text))
    fewest = np.bincount(dataset.source_test.codes).min()
    if fewest < 10:
        text = (
            f"Source classes have as few as {fewest} test images. Their CDNV is biased low, and the distances between "
            "their means high: follow the trend, not the level."
        )
        caveats.append(Caveat(Kind.FEW_TEST_IMAGES, text))
    return Run(
        folder=str(folder),
        status="unfinished",
        recipe=plain(recipe),
        source_classes=dataset.source_train.classes,
        target_classes=dataset.target.classes,
        inputs=dataset.describe(),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in ("shotcast", "torch", "numpy")},
        hardware=hardware,
        steps_per_epoch=max(1, len(dataset.source_train.codes) // recipe.batch_size),
        caveats=tuple(caveats),
    )


def _resume(fresh: Run, stepper: Stepper) -> tuple[Run, dict[str, Tensor]]:
    tensors, record = read_tensors(Path(fresh.folder, CHECKPOINT))
    run = parse_run(record, fresh.folder)
    check_images(run, fresh.inputs)
    if run.teacher != fresh.teacher:
        raise InputError(
            f"The teacher has changed since the run in {run.folder} began. Restore it, or train in a new folder."
        )
    stepper.load(tensors)
    if (run.hardware, run.versions) != (fresh.hardware, fresh.versions):
        text = (
            f"Resumed after epoch {run.epoch} on {fresh.hardware} with torch {fresh.versions['torch']}, "
            "so rounding may differ from an unbroken run's."
        )
        run = replace(run, caveats=(*run.caveats, Caveat(Kind.RESUMED_ELSEWHERE, text)))
    return run, under("kept", tensors)


def _what_is_saved(run: Run) -> str:
    return f"The checkpoint of epoch {run.epoch} in {run.folder} is whole." if run.epoch else "No epoch was saved."


def _encoder_weights(run: Run, kept: dict[str, Tensor], stepper: Stepper, dataset: Dataset) -> dict[str, Tensor]:
    uncentred: dict[str, Any] = networks(run)[0] | {"normalize": False}
    module = Features(run.inputs, flip=dataset.flip, **uncentred).to(stepper.device)
    module.network.load_state_dict({name: kept[name] for name in module.network.state_dict()})
    if stepper.recipe.normalize:
        module.center.copy_(features_of(module, dataset.source_train.first(100), stepper.device).mean(dim=0))
    return module.state_dict()


def _outcome_caveats(run: Run) -> list[Caveat]:
    assert run.kept is not None
    accuracy = run.kept.metrics["source_train_accuracy"]
    if accuracy > 1.2 / len(run.source_classes):
        return []
    text = f"The network has not learned: its accuracy on its own training images, {accuracy:.1%}, is about chance."
    return [Caveat(Kind.NOT_LEARNED, text)]
