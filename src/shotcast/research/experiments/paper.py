"""The paper's experiments as sweeps, at its own scale and at two that a CPU can run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import InputError, one_of
from shotcast.research.experiments.grid import Job, expand
from shotcast.research.pretraining.datasets.folders import list_folder, seeded_split
from shotcast.research.pretraining.presets import PRESETS
from shotcast.research.pretraining.recipe import Recipe

EXPERIMENTS = ("table1", "figure1", "figure2", "figure3", "figure4")
NETWORK = PRESETS["paper-constant"]["network"]


@dataclass(frozen=True)
class Scale:
    seeds: int
    dataset: str
    """The default."""
    changes: Mapping[str, Any]
    """To the paper's recipes."""
    most_sources: float = math.inf
    most_targets: float = math.inf


SCALES = {
    "full": Scale(20, "cifar-fs", {}),
    # Chosen by source accuracy alone. The cuts fall at 30% and 60% of training, as the paper's do.
    "medium": Scale(
        3,
        "omniglot",
        {
            "network": "conv4-32",
            "epochs": 40,
            "cuts": (12, 24),
            "select_within": 24,
            "batch_size": 32,
            "shift": 2,
            "source_images": 100,
            "measure_images": 60,
            "measure_every": 2,
        },
        most_sources=120,
        most_targets=60,
    ),
    "small": Scale(
        3,
        "cifar-fs",
        {
            "network": "conv4-32",
            "size": 16,
            "epochs": 10,
            "cuts": (3, 6),
            "select_within": 6,
            "source_images": 200,
            "measure_images": 60,
        },
        most_targets=200,
    ),
}

# Table 1 of the paper, in percent: the accuracy and its margin, at 1 shot and at 5.
METHODS = ("constant rate", "stepped rate", "stepped rate, model selection")
PUBLISHED = {
    "mini-imagenet": (((58.12, 1.19), (72.0, 0.99)), ((60.37, 1.25), (72.35, 0.99)), ((61.27, 1.14), (74.74, 0.76))),
    "cifar-fs": (((68.81, 1.20), (81.49, 0.98)), ((70.0, 1.29), (81.39, 0.96)), ((72.37, 1.12), (82.94, 0.89))),
    "fc100": (((44.96, 1.14), (57.21, 10.89)), ((43.42, 1.0), (54.14, 1.1)), ((45.81, 1.27), (56.85, 1.30))),
}

_CLASSES = {  # source and target
    "cifar-fs": (64, 20),
    "fc100": (60, 20),
    "mini-imagenet": (64, 20),
    "emnist": (35, 12),
    "omniglot": (964, 659),
    "glyphs": (300, 200),
}


def paper_jobs(
    experiment: str, *, scale: str, datasets: Sequence[str], seeds: int | None, network: str | None = None
) -> list[Job]:
    """Experiments share runs wherever their recipes agree. The paper names no rate for Figure 1, which takes 2^-4.

    The stepped runs always select an epoch. Selection changes no step of training, so one run gives the second and
    third rows of Table 1, and a curve of Figure 4.
    """
    one_of("The experiment", experiment, EXPERIMENTS)
    one_of("--scale", scale, SCALES)
    size = SCALES[scale]
    datasets = datasets or (list(PUBLISHED) if (experiment, scale) == ("table1", "full") else [size.dataset])
    if experiment != "table1" and len(datasets) > 1:
        raise InputError(f"{experiment} is drawn for one dataset at a time. Repeat the command for each.")

    jobs = []
    for dataset in dict.fromkeys(Recipe(dataset=name).dataset for name in datasets):
        sources, targets = _CLASSES.get(dataset) or _count_classes(dataset)
        used = int(min(sources, size.most_sources))
        sweep: dict[str, Any] = {"seeds": size.seeds if seeds is None else seeds, **size.changes}
        if network is not None:
            sweep["network"] = network
        if targets > size.most_targets:
            sweep["target_classes"] = size.most_targets
        if experiment == "table1":
            sweep["source_classes"] = None if used == sources else used
            grid: dict[str, list[Any]] = {"dataset": [dataset], "preset": ["paper-constant", "paper-selected"]}
        else:
            sweep |= {"dataset": dataset, "preset": "paper-selected" if experiment == "figure4" else "paper-constant"}
            grid = {"rate": [2.0 ** (-2 * i - 2) for i in (1, 2, 3, 4)]} if experiment == "figure2" else {}
            grid["source_classes"] = [None if n == sources else n for n in _source_counts(experiment, scale, used)]
        jobs += [_counted(job, sources) for job in expand(sweep | {"grid": grid})]
    return jobs


def _counted(job: Job, sources: int) -> Job:
    """A recipe for all source classes gives no count, so that it is Table 1's run; but the legend wants one."""
    if job.setting.get("source_classes", 0) is None:
        return Job(job.recipe, {**job.setting, "source_classes": sources})
    return job


def _source_counts(experiment: str, scale: str, sources: int) -> list[int]:
    if scale == "medium":
        return sorted({max(2, round(sources / share)) for share in (8, 4, 2, 1)})
    if scale == "small" or sources > 64:
        fewest = min(max(8, sources / 32), max(2, sources / 4))
        counts = sorted(set(np.geomspace(fewest, sources, 4 if scale == "small" else 7).round().astype(int).tolist()))
        # Four rates are four times the work.
        return counts[:3] if (experiment, scale) == ("figure2", "small") else counts
    most = min(sources, 60 if experiment in ("figure1", "figure2") else 64)
    return [*(classes for classes in (5, 10, 20, 30, 40, 50) if classes < most), most]


def _count_classes(folder: str) -> tuple[int, int]:
    labels = list_folder(Path(folder)).labels
    target, validation = seeded_split(labels, seed=0)
    sources = len(set(labels)) - len(target) - len(validation)
    if sources < 2:
        raise InputError(f"{folder} has too few classes: five are targets, and training needs two more. Add classes.")
    return sources, len(target)
