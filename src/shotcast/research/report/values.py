"""Values as the templates show them, where that takes more than a format string."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from shotcast.core.errors import listing
from shotcast.core.results import Interval
from shotcast.learning.heads import Head
from shotcast.measuring.validating import Validation
from shotcast.report.wording import percent
from shotcast.research.assessment import Assessment
from shotcast.research.experiments.stored import Average, Sweep
from shotcast.research.report.answers import head_name

Item = TypeVar("Item")


def shown(value: Any, exact: bool = False) -> str:
    """Any field of a result, on one line. An `exact` one is neither rounded nor cut short, as a setting must not be."""
    most = len(value) if exact and isinstance(value, Sized) else 20
    match value:
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return "infinite" if value == math.inf else f"{value:.{15 if exact else 4}g}"
        case Interval():
            return f"{shown(value.low)} to {shown(value.high)}"
        case Head():
            return head_name(value)
        case np.ndarray():
            return f"a table of {' by '.join(map(str, value.shape))}"
        case Mapping():
            return listing((f"{name}: {shown(item, exact)}" for name, item in value.items()), most) or "none"
        case list() | tuple():
            return listing((shown(item, exact) for item in value), most) or "none"
    return str(value)


def rate(share: float) -> str:
    """Of one pair of classes, which is known to about a point at best."""
    return f"{share:.0%}" if share >= 0.005 else "under 1%"


def public_fields(result: Any) -> dict[str, Any]:
    names = [item.name for item in fields(result)] if is_dataclass(result) else []
    return {name: getattr(result, name) for name in names if name[0] != "_" and name != "caveats"}


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` items, with the first and the last among them."""
    return [items[place] for place in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def python_call(result: Assessment | Validation) -> str:
    found = result if isinstance(result, Validation) else result.validation
    options: dict[str, Any] = {"head": found.head, "target": found.needed and found.needed.target}
    if isinstance(result, Assessment):
        names = ("ways", "shots", "head", "episodes", "seed")
        options = {name: getattr(result.evaluation, name, None) for name in names} | {"target": result.target}
    if (head := options["head"]) and head == Head(head.name):
        options["head"] = head.name
    options |= {"delta": found.delta, "normalize": found.normalized or None, "prevalence": found.prevalence}
    options |= {"min_precision": found.acceptance and found.acceptance.precision}
    words = [f"{name}={value!r}" for name, value in options.items() if value is not None]
    call = ", ".join(["embeddings", *words, *["center=center"] * found.centered]).replace("=Head(", "=shotcast.Head(")
    return f"shotcast.{'validate' if result is found else 'assess'}({call})"


def setting_name(setting: Mapping[str, Any]) -> str:
    named = (f"{name.replace('_', ' ')} {'all' if value is None else value}" for name, value in setting.items())
    return ", ".join(named) or "the one setting"


def metric_name(metric: str) -> str:
    """ "target_accuracy_5" is "5-shot target accuracy"."""
    stem, _, last = metric.rpartition("_")
    return (f"{last}-shot {stem}" if last.isdigit() else metric).replace("_", " ").replace("cdnv", "CDNV")


def metric_value(value: float, metric: str) -> str:
    return percent(value) if "accuracy" in metric else shown(float(f"{value:.3g}"))


def scored_metrics(sweep: Sweep) -> list[str]:
    """The finished encoders' accuracies: validation before target, and fewest shots first."""
    metrics = {row.metric for row in sweep.averages if row.at == "encoder"}
    return sorted(metrics, key=lambda metric: (metric.startswith("target"), int(metric.rpartition("_")[2])))


def curves_by_metric(sweep: Sweep) -> dict[str, dict[str, dict[int | None, Average]]]:
    """The averages along training, by metric, then setting, then epoch."""
    curves: dict[str, dict[str, dict[int | None, Average]]] = {}
    for row in sweep.averages:
        if row.at == "epoch":
            curves.setdefault(row.metric, {}).setdefault(setting_name(row.setting), {})[row.epoch] = row
    return curves
