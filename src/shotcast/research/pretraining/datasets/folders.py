"""Datasets kept as image files: any folder with a subfolder for each class, and Mini-ImageNet."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shotcast.core.errors import InputError, count, listing
from shotcast.core.results import Progress
from shotcast.data.read.folders import Folder, scan_folder
from shotcast.data.read.images import read_image
from shotcast.encoding.pixels import to_pixels
from shotcast.research.pretraining.datasets.collection import Collection, Files, last_sixth
from shotcast.research.pretraining.recipe import DATASETS


def list_folder(root: Path) -> Folder:
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Give a folder of images, or one of {', '.join(DATASETS)}.")
    return scan_folder(root)


def seeded_split(labels: Sequence[str], seed: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Target classes, a fifth of all but at least five; and validation classes, 16% if that makes five or more."""
    classes = np.random.default_rng([seed, 2]).permutation(sorted(set(labels))).tolist()
    targets = max(5, len(classes) // 5)
    validation = len(classes) * 16 // 100 if len(classes) >= 32 else 0
    return tuple(classes[:targets]), tuple(classes[targets : targets + validation])


def read_folder(root: Path, size: int, seed: int, progress: Progress | None) -> Collection:
    found = list_folder(root)
    labels = np.array(found.labels)
    target, validation = seeded_split(found.labels, seed)
    return Collection(
        pixels=_decode(found.paths, size, progress),
        labels=labels,
        held_out=last_sixth(labels),
        target=target,
        validation=validation,
        caveats=found.caveats,
    )


def read_mini_imagenet(files: Files, size: int) -> Collection:
    """The layout of Ravi and Larochelle (2017): three tables with the columns filename and label, and images/."""
    root = files.folder / "mini-imagenet"
    if not (root / "images").is_dir():
        raise InputError(
            f"Mini-ImageNet cannot be downloaded, because ImageNet is shared only on request. Put its images in "
            f"{root / 'images'}, and the train.csv, val.csv and test.csv of Ravi and Larochelle in {root}."
        )
    parts = {name: _table(root / f"{name}.csv") for name in ("train", "val", "test")}
    source, validation, target = ({label for _, label in rows} for rows in parts.values())
    if shared := sorted(source & validation | source & target | validation & target):
        raise InputError(f"Some classes are in two of the tables in {root}: {listing(shared)}. Use the published ones.")
    rows = [row for part in parts.values() for row in part]
    paths = [root / "images" / name for name, _ in rows]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(
            f"{root / 'images'} lacks {count(len(missing), 'listed image')}: {listing(missing)}. Add them."
        )
    labels = np.array([label for _, label in rows])
    return Collection(
        pixels=_decode(paths, size, files.progress),
        labels=labels,
        held_out=last_sixth(labels),
        target=tuple(sorted(target)),
        validation=tuple(sorted(validation)),
        photographs=True,
    )


def _table(path: Path) -> list[tuple[str, str]]:
    remedy = "Use the published table, whose lines are `filename,label` and then one for each image."
    try:
        with open(path, newline="", encoding="utf-8-sig") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file) if "".join(row).strip()]
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}. {remedy}") from error
    if len(rows) < 2 or rows[0] != ["filename", "label"] or any(len(row) != 2 or not all(row) for row in rows):
        raise InputError(f"{path} is not a table of file names and labels. {remedy}")
    return [(name, label) for name, label in rows[1:]]


def _decode(paths: Sequence[Path], size: int, progress: Progress | None) -> np.ndarray:
    pixels = np.empty((len(paths), size, size, 3), np.uint8)
    for row, path in enumerate(paths):
        pixels[row] = to_pixels(read_image(path), channels=3, size=size)
        if progress:
            progress(row + 1, len(paths))
    return pixels
