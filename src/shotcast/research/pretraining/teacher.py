"""Self-distillation (Tian et al., 2020): a finished run's classifier gives a student soft labels.

They report 73.9% and 86.9% at 1 and 5 shots on CIFAR-FS with it, and 71.5% and 86.0% without.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div

from shotcast.core.errors import InputError, listing
from shotcast.encoding.runs.record import TOP, Run, Teacher
from shotcast.encoding.runs.trained import Features, open_run
from shotcast.encoding.runs.weights import read_tensors
from shotcast.research.pretraining.datasets import Dataset

TEMPERATURE = 4


def distilled(loss: Tensor, logits: Tensor, taught: Tensor) -> Tensor:
    """loss/2 + T^2 * KL(teacher || student)/2, at temperature T. The T^2 keeps both gradients of one size."""
    ours, theirs = ((each / TEMPERATURE).log_softmax(dim=1) for each in (logits, taught))
    return (loss + TEMPERATURE**2 * kl_div(ours, theirs, reduction="batchmean", log_target=True)) / 2


def open_teacher(folder: str, dataset: Dataset) -> tuple[Teacher, nn.Module]:
    """Its record, and its classifier in evaluation mode: images to the logits of the student's source classes."""
    encoder = open_run(folder)
    run, wanted = encoder.run, dataset.source_train.classes
    _check_unseen(run, dataset)
    if missing := sorted(set(wanted) - set(run.source_classes)):
        raise InputError(
            f"The teacher in {folder} was not trained on {listing(missing)}. Give a teacher with all of this run's "
            "source classes: the same dataset and, with source_classes, the same seed."
        )
    ours = dataset.describe()
    if changed := [key for key in ("channels", "size", "inverted") if run.inputs[key] != ours[key]]:
        raise InputError(f"The teacher in {folder} takes other images: they differ in {listing(changed)}. Match them.")
    if not isinstance(encoder.module, Features) or not Path(folder, TOP).exists():
        raise InputError(
            f"The run in {folder} has no top layer to teach with, as it is joined or older than teaching. "
            "Give a single run, trained again in a new folder if need be."
        )

    stored, rows = read_tensors(Path(folder, TOP))[0], [run.source_classes.index(name) for name in wanted]
    with torch.random.fork_rng(devices=[]):
        top = nn.Linear(stored["weight"].shape[1], len(rows))
    top.load_state_dict({name: tensor[rows] for name, tensor in stored.items()})
    classifier = nn.Sequential(encoder.module.network, top).eval().requires_grad_(False)
    return Teacher(folder, encoder.revision, run.seen_classes), classifier


def _check_unseen(teacher: Run, dataset: Dataset) -> None:
    """What a teacher has learned of a class, it passes on."""
    held_out = {"target": dataset.target, "validation": dataset.validation}
    for role, images in held_out.items():
        seen = sorted(set(images.classes) & set(teacher.seen_classes)) if images else []
        if seen:
            raise InputError(
                f"The teacher in {teacher.folder} was trained on {listing(seen)}, of this run's {role} classes, so "
                "they would not be unseen. Give a teacher that was trained on the same split."
            )
    if teacher.recipe["select"] == "validation" and not set(dataset.target.classes) <= set(teacher.target_classes):
        raise InputError(
            f"The teacher in {teacher.folder} had its epoch selected on classes that may be among this run's targets. "
            "Give a teacher with the same target classes."
        )
