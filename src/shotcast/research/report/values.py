"""Values as the paper's templates show them, where that takes more than a format string."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from shotcast.report.values import shown
from shotcast.report.wording import percent
from shotcast.research.experiments.stored import Average, Sweep

Item = TypeVar("Item")


def rough(value: float) -> str:
    """To three digits."""
    return shown(float(f"{value:.3g}"))


def rate(share: float) -> str:
    """Of one pair of classes, which is known to about a point at best."""
    return f"{share:.0%}" if share >= 0.005 else "under 1%"


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` items, with the first and the last among them."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def setting_name(setting: Mapping[str, Any]) -> str:
    named = (f"{name.replace('_', ' ')} {'all' if value is None else value}" for name, value in setting.items())
    return ", ".join(named) or "the one setting"


def metric_name(metric: str) -> str:
    """ "target_accuracy_5" is "5-shot target accuracy"."""
    stem, _, last = metric.rpartition("_")
    return (f"{last}-shot {stem}" if last.isdigit() else metric).replace("_", " ").replace("cdnv", "CDNV")


def metric_value(value: float, metric: str) -> str:
    return percent(value) if "accuracy" in metric else rough(value)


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
