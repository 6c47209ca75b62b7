"""Images in memory as bytes, split into source, validation and target classes."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from shotcast.core.errors import InputError, count
from shotcast.core.results import Progress
from shotcast.research.pretraining.datasets import cifar, emnist, folders, glyphs, omniglot
from shotcast.research.pretraining.datasets.collection import Collection, Dataset, Files, Images
from shotcast.research.pretraining.recipe import DATASETS, Recipe

__all__ = ["Dataset", "Images", "load_dataset", "read_collection", "take_dataset"]


def load_dataset(
    recipe: Recipe, data: str | os.PathLike[str] | None = None, progress: Progress | None = None
) -> Dataset:
    """The images that a recipe asks for. Published files are read from the folder `data`, or else downloaded."""
    return take_dataset(read_collection(recipe, data, progress), recipe)


def read_collection(
    recipe: Recipe, data: str | os.PathLike[str] | None = None, progress: Progress | None = None
) -> Collection:
    """The whole dataset, which depends on the recipe's `dataset`, `size` and `split_seed` alone."""
    if recipe.dataset in DATASETS:
        folder = None if data is None else Path(data).expanduser()
        return _published(recipe.dataset, recipe.size, Files(folder, progress))
    return folders.read_folder(Path(recipe.dataset), recipe.size or 32, recipe.split_seed, progress)


def take_dataset(collection: Collection, recipe: Recipe) -> Dataset:
    if recipe.target:
        collection = replace(collection, target=recipe.target, validation=recipe.validation)

    source = _subset("source_classes", collection.source, recipe.source_classes, recipe.seed)
    target = _subset("target_classes", collection.target, recipe.target_classes, recipe.split_seed)
    wants_validation = recipe.validate or recipe.select == "validation"
    validation = collection.validation if wants_validation else ()
    needs = [("source", source, 2), ("target", target, recipe.ways)]
    if validation or recipe.select == "validation":
        needs.append(("validation", validation, recipe.ways))
    for role, classes, least in needs:
        if len(classes) < least:
            raise InputError(
                f"{recipe.dataset} gives {count(len(classes), f'{role} class', f'{role} classes')}, and this recipe "
                f"needs {least}. Add classes, lower ways, or name the classes with target and validation."
            )
    return Dataset(
        source_train=collection.pick(source, held_out=False).first(recipe.source_images),
        source_test=collection.pick(source, held_out=True).first(recipe.measure_images),
        target=collection.pick(target).first(recipe.measure_images),
        validation=collection.pick(validation).first(recipe.measure_images) if validation else None,
        flip=collection.photographs if recipe.flip is None else recipe.flip,
        inverted=collection.inverted,
        caveats=collection.caveats,
    )


@lru_cache(maxsize=1)  # the runs of a sweep read the same files
def _published(name: str, size: int | None, files: Files) -> Collection:
    if name == "glyphs":
        return glyphs.render(size or 28)
    if name == "mini-imagenet":
        return folders.read_mini_imagenet(files, size or 84)
    if name == "omniglot":
        collection = omniglot.read(files, size or 28)
    else:
        collection = (emnist.read(files) if name == "emnist" else cifar.read(files, name)).resized(size)
    return replace(collection, caveats=tuple(files.caveats))


def _subset(option: str, classes: tuple[str, ...], wanted: int | None, seed: int) -> tuple[str, ...]:
    """With one seed, a smaller subset lies inside a larger one."""
    if wanted is not None and wanted > len(classes):
        raise InputError(f"{option} is {wanted:,}, but the dataset has only {len(classes):,} of them. Ask for fewer.")
    return tuple(sorted(np.random.default_rng([seed, 0]).permutation(sorted(classes))[:wanted].tolist()))
