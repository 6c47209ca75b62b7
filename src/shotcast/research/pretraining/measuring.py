"""What Figures 1 to 4 of the paper plot, and the scores of the finished encoder."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shotcast.core.caveats import TRAINING_ROWS
from shotcast.data.embeddings import Embeddings
from shotcast.data.modality import PICTURES
from shotcast.data.provenance import Provenance
from shotcast.encoding.runs.record import SOURCE, TARGET, Run, Score, write_run
from shotcast.encoding.runs.trained import load_encoder
from shotcast.encoding.runs.views import as_floats
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner
from shotcast.learning.transforms import Transform
from shotcast.research.episodes.design import plan
from shotcast.research.episodes.evaluation import evaluate
from shotcast.research.episodes.scoring import episode_errors
from shotcast.research.geometry.moments import class_moments
from shotcast.research.geometry.projections import separation_of_rows
from shotcast.research.pretraining.datasets import Dataset, Images
from shotcast.research.pretraining.recipe import Recipe
from shotcast.research.pretraining.step import Stepper

_FINAL_TASKS = 10
"""The finished encoder is scored on this many times the tasks of a measurement during training."""


@torch.no_grad()
def features_of(module: nn.Module, images: Images, device: torch.device, *, bfloat16: bool = False) -> Tensor:
    module.eval()
    rows = max(1, (1 << 20 if device.type == "cuda" else 1 << 16) // images.pixels.shape[1] ** 2)
    with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
        batches = torch.from_numpy(images.pixels).to(device).split(rows)
        features = torch.cat([module(as_floats(batch)).float() for batch in batches])
    if not features.isfinite().all():
        raise FloatingPointError("the features are not finite")
    return features


def measure_epoch(stepper: Stepper, dataset: Dataset, recipe: Recipe) -> dict[str, float]:
    """Collapse is measured on the bare network's features of unaugmented images. Every epoch gets the same tasks."""
    model, transform = stepper.model, Transform()
    metrics: dict[str, Any] = {}
    parts = {
        "source_train": dataset.source_train.first(recipe.measure_images),
        "source_test": dataset.source_test,
        "target": dataset.target,
        "validation": dataset.validation,
    }
    for name, images in parts.items():
        if images is None:
            continue
        on_device = features_of(model.network, images, stepper.device, bfloat16=stepper.bfloat16)
        features = on_device.cpu().numpy()
        embeddings = Embeddings(features, images.codes, groups="none")
        found = separation_of_rows(embeddings, class_moments(features, images.codes, len(images.classes)))
        metrics |= {
            f"{name}_cdnv": found.cdnv,
            f"{name}_directional_cdnv": found.directional_cdnv,
            f"{name}_distance": found.min_distance,
            f"{name}_ncc_error": found.ncc_error,
        }
        if name == "source_train" and recipe.normalize:
            transform = Transform(features.mean(axis=0, dtype=np.float64), normalize=True)
        if name.startswith("source"):
            with torch.no_grad():
                predicted = model.top(on_device)[:, : model.classes].argmax(dim=1).cpu().numpy()
            metrics[f"{name}_accuracy"] = np.mean(predicted == images.codes)
            continue
        for shots in possible_shots(images, recipe):
            setting = {"ways": recipe.ways, "queries": recipe.queries, "episodes": recipe.tasks, "seed": recipe.seed}
            design = plan(embeddings, shots=shots, independent=True, **setting)
            errors = episode_errors(embeddings, design, Learner(Head(recipe.head, recipe.alpha), transform))
            metrics[f"{name}_accuracy_{shots}"] = 1 - errors.mean()
    return {name: float(value) for name, value in metrics.items() if not math.isnan(value)}


def possible_shots(images: Images, recipe: Recipe) -> list[int]:
    """Those that leave a query in enough classes to make a task."""
    return [shots for shots in recipe.shots if np.sum(np.bincount(images.codes) > shots) >= recipe.ways]


def finish(run: Run, dataset: Dataset, recipe: Recipe, device: torch.device) -> Run:
    """Score the weights as they stand on disk, store the target embeddings, and only then call the run finished."""
    encoder = load_encoder(run)
    module = encoder.module.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    origin = Provenance(
        encoder=str(Path(run.folder).absolute()),
        revision=encoder.revision,
        modality=PICTURES.name,
        settings=encoder.settings,
        source_classes=run.seen_classes,
    )

    def embedded(images: Images, role: str) -> Embeddings:
        features, labels = features_of(module, images, device).cpu().numpy(), np.array(images.classes)[images.codes]
        provenance = replace(origin, data=f"{recipe.dataset}, {role} classes")
        caveats = (*dataset.caveats, TRAINING_ROWS) if role == "source" else dataset.caveats
        return Embeddings(features, labels, groups="none", provenance=provenance, caveats=caveats)

    scores, caveats = [], list(run.caveats)
    for role, images in (("target", dataset.target), ("validation", dataset.validation)):
        if images is None:
            continue
        embeddings = embedded(images, role)
        if role == "target":
            embeddings.save(Path(run.folder, TARGET))
        for shots in possible_shots(images, recipe):
            found = evaluate(
                embeddings,
                ways=recipe.ways,
                shots=shots,
                head=Head(recipe.head, recipe.alpha),
                queries=recipe.queries,
                episodes=_FINAL_TASKS * recipe.tasks,
                seed=recipe.seed,
            )
            scores.append(Score(role, recipe.ways, shots, found.accuracy, found.these_classes, found.new_classes))
            if role == "target":
                caveats += found.caveats
    if recipe.network.startswith("relu") and not run.joined:  # Theorem 6 is stated on the source training sample
        embedded(dataset.source_train, "source").save(Path(run.folder, SOURCE))
    run = replace(run, status="finished", scores=tuple(scores), caveats=tuple(dict.fromkeys(caveats)))
    write_run(run)
    return run
