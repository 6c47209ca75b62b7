"""Curves over training: of one run, of a sweep's settings, and Figures 1 to 4 of the paper."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shotcast.encoding.runs.record import Run
from shotcast.report.figures.style import BLUE, GREEN, ORANGE
from shotcast.report.wording import printable
from shotcast.research.experiments.stored import Reproduction, Sweep
from shotcast.research.report.figures.panels import (
    DASHES,
    MOST_BANDS,
    UPRIGHT,
    add_legend,
    draw_bands,
    finish_panel,
    new_panels,
    ordered_colours,
    scale_of,
)
from shotcast.research.report.values import setting_name

SETS = {"source_train": "source train", "source_test": "source test", "target": "target"}
_SET_COLOURS = (BLUE, GREEN, ORANGE)


def run_figure(run: Run, narrow: bool = False) -> Figure:
    """Collapse, the least distance between means, and accuracy, by epoch. A dotted line marks a selected epoch."""
    figure = new_panels([2, 2], narrow)
    cdnv, distance, source, target = figure.axes

    def draw(axes: Axes, metric: str, label: str, index: int, colour: Any) -> None:
        points = [(point.epoch, point.metrics[metric]) for point in run.history if metric in point.metrics]
        if points:
            epochs, values = np.array(points).T
            style = ("." if len(points) < 25 else "") + DASHES[index % 4]
            axes.plot(epochs, values * scale_of(metric), style, color=colour, label=label)

    for index, (name, label) in enumerate(SETS.items()):
        for axes, quantity in ((cdnv, "cdnv"), (distance, "distance"), (source, "accuracy")):
            draw(axes, f"{name}_{quantity}", label, index, _SET_COLOURS[index])
    shots = run.recipe["shots"]
    for index, (number, colour) in enumerate(zip(shots, ordered_colours(len(shots)), strict=True)):
        draw(target, f"target_accuracy_{number}", f"{number}-shot", index, colour)

    finish_panel(cdnv, "CDNV", "epoch", log_y=True)
    finish_panel(distance, "Least distance between class means", "epoch")
    finish_panel(source, "Source accuracy (%)", "epoch")
    finish_panel(target, f"Target {run.recipe['ways']}-way accuracy (%)", "epoch")
    for axes in figure.axes:
        if axes.lines:
            axes.legend(fontsize=8)
            if run.kept_epoch not in (None, run.epoch):
                axes.axvline(run.kept_epoch, **UPRIGHT)
    return figure


def sweep_figure(sweep: Sweep, narrow: bool = False) -> Figure:
    """CDNV on the source and target classes, and target accuracy, for each setting."""
    figure = new_panels([3], narrow)
    measured = {int(row.metric.rpartition("_")[2]) for row in sweep.averages if row.metric.startswith("target_acc")}
    shots = min(measured, key=lambda number: abs(number - 5), default=5)
    settings = {setting_name(setting): setting for setting in sweep.settings}
    for axes, (metric, title) in zip(figure.axes, _titles(["source_train", "target"], [shots]).items(), strict=True):
        draw_bands(axes, sweep, metric, settings, along="epoch")
        finish_panel(axes, title, "epoch", log_y="cdnv" in metric)
    add_legend(figure, "Bands are 95% intervals over seeds" if len(settings) <= MOST_BANDS else "Means over seeds")
    return figure


def paper_figure(result: Reproduction, narrow: bool = False) -> Figure:
    """The figure of a reproduction of "figure1" to "figure4", with the paper's panels and axes."""
    figure = _distances(result.sweep, narrow) if result.experiment == "figure2" else _collapse(result, narrow)
    if not narrow:
        title = f"Figure {result.experiment[-1]}. {printable(result.description)}"
        figure.suptitle(textwrap.fill(title, 115), fontsize=10, parse_math=False)
    cuts = "; dotted uprights are the rate's cuts with the most classes" if result.cuts else ""
    add_legend(figure, f"Source classes (bands are 95% intervals over seeds{cuts})")
    return figure


def _titles(sets: Iterable[str], shots: Iterable[int]) -> dict[str, str]:
    """By metric."""
    cdnv = {f"{name}_cdnv": f"CDNV, {SETS[name]}" for name in sets}
    return cdnv | {f"target_accuracy_{number}": f"{number}-shot accuracy (%)" for number in shots}


def _collapse(result: Reproduction, narrow: bool) -> Figure:
    rows, shots, along = ([4], [5], "epoch") if result.experiment == "figure1" else ([3, 4], [1, 5, 10, 20], "step")
    figure, sweep = new_panels(rows, narrow), result.sweep
    settings = {str(each["source_classes"]): each for each in sweep.settings}
    for letter, axes, (metric, title) in zip("abcdefg", figure.axes, _titles(SETS, shots).items(), strict=False):
        draw_bands(axes, sweep, metric, settings, along=along)
        for row in sweep.find(sweep.settings[-1], metric, "epoch"):
            if row.epoch in result.cuts and row.step is not None:
                axes.axvline(row.step, **UPRIGHT)
        label = "iteration" if along == "step" else along
        finish_panel(axes, f"({letter}) {title}", label, log_x=True, log_y="cdnv" in metric)
    return figure


def _distances(sweep: Sweep, narrow: bool) -> Figure:
    rates = list(dict.fromkeys(each["rate"] for each in sweep.settings))
    figure = new_panels([len(rates)] * 3, narrow)
    for letter, row, (name, label) in zip("abc", np.reshape(np.array(figure.axes), (3, -1)), SETS.items(), strict=True):
        row[0].set_ylabel("least distance between means", fontsize=9)
        for axes, rate in zip(row, rates, strict=True):
            axes.sharey(row[0])
            settings = {str(each["source_classes"]): each for each in sweep.settings if each["rate"] == rate}
            draw_bands(axes, sweep, f"{name}_distance", settings, along="step")
            finish_panel(axes, f"({letter}) {label}, rate $2^{{{math.log2(rate):g}}}$", "iteration", log_x=True)
    return figure
