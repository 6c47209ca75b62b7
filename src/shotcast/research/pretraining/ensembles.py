"""One encoder from several runs: their features, side by side."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.encoding.runs.record import WEIGHTS, Run, write_run
from shotcast.encoding.runs.trained import Joined, open_run
from shotcast.encoding.runs.weights import write_tensors
from shotcast.research.pretraining.datasets import load_dataset
from shotcast.research.pretraining.folder import check_images, earlier_run, holding
from shotcast.research.pretraining.hardware import choose_device, within_memory
from shotcast.research.pretraining.measuring import finish
from shotcast.research.pretraining.recipe import make_recipe


@within_memory()
def join_runs(
    folders: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Run:
    """Write a run whose encoder joins those of `folders`, and score it on the tasks of the first."""
    out = Path(out).expanduser()
    encoders = [open_run(folder) for folder in folders]
    runs = [encoder.run for encoder in encoders]
    if len(runs) < 2 or any(run.joined for run in runs):
        raise InputError("Joining takes two or more runs, none of them joined already. Name each of the trained runs.")
    if len({(each.input_shape, each.run.inputs["inverted"], each.run.target_classes) for each in encoders}) > 1:
        raise InputError("The runs differ in their images or target classes. Join runs of one dataset, size and split.")
    recipe, where, members = make_recipe(**runs[0].recipe), choose_device(device), tuple(run.recipe for run in runs)
    earlier = earlier_run(out, recipe)
    if earlier and earlier.joined != members:
        raise InputError(f"{out} holds another run. Name a new folder.")

    dataset = load_dataset(recipe, data)
    check_images(runs[0], dataset.describe())
    source = {name for run in runs for name in run.seen_classes}
    if dataset.validation and source & set(dataset.validation.classes):
        dataset = replace(dataset, validation=None)
    caveats = list(dataset.caveats)
    if not all(run.recipe["normalize"] for run in runs):
        text = "Some of the runs do not normalise their features, so the one with the longest counts most."
        caveats.append(Caveat(Kind.UNEQUAL_LENGTHS, text))
    joined = replace(
        runs[0],
        folder=os.fspath(out),
        status="unfinished",
        source_classes=tuple(sorted(source)),
        seconds=sum(run.seconds for run in runs),
        history=(),
        kept_epoch=None,
        scores=(),
        joined=members,
        teacher=None,
        caveats=tuple(caveats),
    )
    with holding(out):
        write_run(joined)
        write_tensors(out / WEIGHTS, Joined(encoder.module for encoder in encoders).state_dict())
        return finish(joined, dataset, recipe, where)
