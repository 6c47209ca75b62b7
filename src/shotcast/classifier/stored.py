"""Fitted classifiers: safetensors, with a version and no pickle."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.classifier.model import Model, Settings
from shotcast.core.containers import read_versioned, write_versioned
from shotcast.core.errors import InputError
from shotcast.core.files import file_format
from shotcast.core.nested import flatten, rebuild
from shotcast.core.result_files import plain
from shotcast.core.versions import Format
from shotcast.data.provenance import read_provenance
from shotcast.data.task import Cut, Tags, Task
from shotcast.encoding.tuned import Tuned
from shotcast.learning.calibration import Calibration, TagCalibration
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner, Scorer
from shotcast.learning.transforms import as_transform
from shotcast.measuring.safeguards import Safeguards
from shotcast.measuring.thresholds import Aim


def _to_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held a linear head, and nothing beside it."""
    arrays = old["arrays"]
    arrays |= {f"function.{name}": arrays.pop(name) for name in ("weights", "bias")}
    arrays["offsets"] = np.zeros(len(old["classes"]))
    absent = dict.fromkeys(("prevalence", "min_precision", "safeguards"))
    function = {"weights": "float64", "bias": "float64"}
    return old | absent | {"function": function, "calibration": {}, "delta": 0.05, "columns": old["feature_names"]}


def _to_version_3(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 could show probabilities by one calibration, and hold its thresholds by another."""
    if (kept := old["safeguards"]) is None:
        return old
    shown = kept.pop("calibration")
    kept["calibrated"] = shown is not None
    if shown not in (None, old["calibration"]):
        kept["promised_on"], old["calibration"] = old["calibration"], shown
    return old


def _to_version_4(old: dict[str, Any]) -> dict[str, Any]:
    """A reader of version 3 may pass over tags and a class's threshold."""
    return {"several": False, "as_matrix": False, "aims": (), "cuts": ()} | old


CLASSIFIER = Format("shotcast-classifier", [_to_version_2, _to_version_3, _to_version_4])


def write_classifier(model: Model, path: str | PathLike[str]) -> None:
    settings, transform = model.settings, model.scorer.transform
    head, prevalence = settings.learner.head, settings.learner.prevalence
    given = {"offsets": model.scorer.offsets, "center": transform.center, "spread": transform.spread}
    given["renamed"] = model.scorer.renamed
    arrays = {name: array for name, array in given.items() if array is not None}
    parts = ("classes", "dimensions", "columns", "feature_names", "provenance")
    details = {name: plain(getattr(model, name)) for name in parts} | {
        "min_precision": settings.min_precision,
        "delta": settings.delta,
        "head": head.name,
        "alpha": None if head.alpha is None else float(head.alpha),
        "normalize": transform.normalize,
        # As pairs, since JSON would turn the class 7 into "7".
        "prevalence": plain(list(prevalence.items())) if isinstance(prevalence, dict) else prevalence,
        "calibration": plain(model.scorer.calibration),
        "several": not model.scorer.task.exclusive,
        "as_matrix": model.as_matrix,
        "aims": plain(settings.aims),
        "cuts": plain(model.scorer.cuts),
        "function": flatten(model.scorer.function, "function", arrays),
        "safeguards": flatten(model.safeguards, "safeguards", arrays),
    }
    write_versioned(path, CLASSIFIER, arrays | (model.tuned.arrays() if model.tuned else {}), details)


def read_classifier(path: Path) -> Model:
    if file_format(path) != "safetensors":
        raise InputError(f"{path} is not a classifier. Give a file that `shotcast fit` wrote.")
    with read_versioned(path, CLASSIFIER) as (arrays, details):
        head, classes, prevalence = Head(details["head"], details["alpha"]), details["classes"], details["prevalence"]
        dimensions = details.get("dimensions") or arrays["function.weights"].shape[1]
        transform = as_transform(arrays.get("center"), details["normalize"], dimensions)
        learner = Learner(head, transform, dict(prevalence) if isinstance(prevalence, list) else prevalence)
        task, calibration = (Tags(), TagCalibration) if details["several"] else (Task(), Calibration)
        function = rebuild(learner.rule(task).function, details["function"], "function", arrays)
        scaled = replace(transform, spread=np.array(arrays["spread"])) if "spread" in arrays else transform
        renamed = np.array(arrays["renamed"]) if "renamed" in arrays else None
        cuts = rebuild(tuple[Cut, ...], details["cuts"])
        aims = rebuild(tuple[Aim, ...], details["aims"])
        offsets = np.array(arrays["offsets"])
        scorer = Scorer(scaled, function, offsets, calibration(**details["calibration"]), renamed, task, cuts)
        trial = scorer(np.ones((1, dimensions)))
        usable = np.isfinite(trial).all() and scorer.calibration.temperature > 0
        if trial.shape != (1, len(set(classes))) or not usable:
            raise ValueError("the weights do not match the classes")
        if not max((array for name, array in arrays.items() if name.startswith("function")), key=np.size).any():
            raise ValueError("the weights are all zero")
        scorer.calibration(trial), scorer.decide(trial)
        return Model(
            settings=Settings(learner, details["min_precision"], details["delta"], aims),
            scorer=scorer,
            safeguards=rebuild(Safeguards | None, details["safeguards"], "safeguards", arrays),
            classes=Task(tuple(classes)).class_names,
            dimensions=dimensions,
            columns=rebuild(tuple[str, ...] | None, details["columns"]),
            feature_names=rebuild(tuple[str, ...] | None, details["feature_names"]),
            provenance=read_provenance(details["provenance"]),
            tuned=Tuned.from_arrays(arrays),
            as_matrix=details["as_matrix"],
        )
