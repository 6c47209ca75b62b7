"""Figures 1 to 4 of the paper, with its panels and axes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shotcast.report.wording import printable
from shotcast.research.experiments.stored import Reproduction
from shotcast.research.report.figures.training import SETS, add_legend, draw_bands, finish_panel

_CDNV = {f"{name}_cdnv": f"CDNV, {label}" for name, label in SETS.items()}


def paper_figure(result: Reproduction) -> Figure:
    """The figure of a reproduction of "figure1" to "figure4"."""
    if result.experiment == "figure2":
        figure = _distances(result)
    elif result.experiment == "figure1":
        figure = Figure(figsize=(12, 3.8), layout="constrained")
        _collapse(result, figure.subplots(1, 4).tolist(), shots=[5], along="epoch")
    else:
        figure = Figure(figsize=(12, 6.6), layout="constrained")
        upper, lower = figure.subfigures(2, 1, squeeze=False)[:, 0]
        _collapse(result, [*upper.subplots(1, 3), *lower.subplots(1, 4)], shots=[1, 5, 10, 20], along="step")
    figure.suptitle(f"Figure {result.experiment[-1]}. {printable(result.description)}", fontsize=11, parse_math=False)
    cuts = "; dotted uprights are the rate's cuts with the most classes" if result.cuts else ""
    add_legend(figure, f"Source classes (bands are 95% intervals over seeds{cuts})", columns=7)
    return figure


def _curves(axes: Axes, result: Reproduction, metric: str, settings: Sequence[Mapping[str, Any]], along: str) -> None:
    draw_bands(axes, result.sweep, metric, settings, [str(each["source_classes"]) for each in settings], along=along)


def _collapse(result: Reproduction, panels: Sequence[Axes], *, shots: Sequence[int], along: str) -> None:
    settings = result.sweep.settings
    titles = _CDNV | {f"target_accuracy_{number}": f"Target {number}-shot accuracy (%)" for number in shots}
    for letter, axes, (metric, title) in zip("abcdefg", panels, titles.items(), strict=False):
        _curves(axes, result, metric, settings, along)
        for row in result.sweep.find(settings[-1], metric, "epoch"):
            if row.epoch in result.cuts and row.step is not None:
                axes.axvline(row.step, color="0.4", linestyle=":", linewidth=1)
        label = "iteration" if along == "step" else along
        finish_panel(axes, f"({letter}) {title}", label, log_x=True, log_y=metric in _CDNV)


def _distances(result: Reproduction) -> Figure:
    settings = result.sweep.settings
    rates = list(dict.fromkeys(each["rate"] for each in settings))
    figure = Figure(figsize=(12, 8.4), layout="constrained")
    grid = figure.subplots(3, len(rates), sharey="row", squeeze=False)
    for letter, row, (name, label) in zip("abc", grid, SETS.items(), strict=True):
        row[0].set_ylabel("least distance between means", fontsize=9)
        for axes, rate in zip(row, rates, strict=True):
            _curves(axes, result, f"{name}_distance", [each for each in settings if each["rate"] == rate], "step")
            finish_panel(axes, f"({letter}) {label}, rate $2^{{{math.log2(rate):g}}}$", "iteration", log_x=True)
    return figure
