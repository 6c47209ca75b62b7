"""Curves over training: of one run, and of a sweep's settings with bands over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from shotcast.encoding.runs.record import Run
from shotcast.report.figures.style import BLUE, GREEN, ORANGE
from shotcast.report.wording import printable
from shotcast.research.experiments.stored import Sweep

SETS = {"source_train": "source train", "source_test": "source test", "target": "target"}
_SET_COLOURS = (BLUE, GREEN, ORANGE)
_DASHES = ("-", "--", "-.", ":")


def run_figure(run: Run) -> Figure:
    """Collapse, the least distance between means, and accuracy, by epoch. A dotted line marks a selected epoch."""
    figure = Figure(figsize=(9, 6), layout="constrained")
    (cdnv, distance), (source, target) = figure.subplots(2, 2)

    def draw(axes: Axes, metric: str, label: str, index: int, colour: Any) -> None:
        points = [(point.epoch, point.metrics[metric]) for point in run.history if metric in point.metrics]
        if points:
            epochs, values = np.array(points).T
            style = ("." if len(points) < 25 else "") + _DASHES[index % 4]
            axes.plot(epochs, values * _scale(metric), style, color=colour, label=label)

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
            axes.legend(frameon=False, fontsize=8)
            if run.kept_epoch not in (None, run.epoch):
                axes.axvline(run.kept_epoch, color="0.4", linestyle=":", linewidth=1)
    return figure


def sweep_figure(sweep: Sweep) -> Figure:
    """CDNV on the source and target classes, and target accuracy, for each setting."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    measured = {int(row.metric.rpartition("_")[2]) for row in sweep.averages if row.metric.startswith("target_acc")}
    shots = min(measured, key=lambda number: abs(number - 5), default=5)
    panels = {
        "source_train_cdnv": "CDNV, source train",
        "target_cdnv": "CDNV, target",
        f"target_accuracy_{shots}": f"Target {shots}-shot accuracy (%)",
    }
    labels = [", ".join(f"{name} {'all' if v is None else v}" for name, v in each.items()) for each in sweep.settings]
    for axes, (metric, title) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        draw_bands(axes, sweep, metric, sweep.settings, [label or "mean" for label in labels], along="epoch")
        finish_panel(axes, title, "epoch", log_y="cdnv" in metric)
    add_legend(figure, "Bands are 95% intervals over seeds", columns=3)
    return figure


def draw_bands(
    axes: Axes, sweep: Sweep, metric: str, settings: Sequence[Mapping[str, Any]], labels: Sequence[str], *, along: str
) -> None:
    """A curve for each setting, against "epoch" or "step"."""
    means, scale = [], _scale(metric)
    for index, (setting, label, colour) in enumerate(zip(settings, labels, ordered_colours(len(labels)), strict=True)):
        rows = sweep.find(setting, metric, "epoch")
        if not rows:
            continue
        x, y = [getattr(row, along) for row in rows], [row.mean * scale for row in rows]
        axes.plot(x, y, color=colour, linestyle=_DASHES[index % 4], label=printable(label).replace("$", r"\$"))
        ends = np.array([(row.interval.low, row.interval.high) if row.interval else (np.nan, np.nan) for row in rows])
        axes.fill_between(x, *ends.T * scale, color=colour, alpha=0.14, linewidth=0)
        means += [value for value in y if 0 < value < np.inf]
    if not means:
        axes.text(0.5, 0.5, "not measured", transform=axes.transAxes, ha="center", color="0.4")
        axes.set_yticks([])
    elif "cdnv" in metric:  # a band that reaches zero has no end on a logarithmic axis
        axes.set_ylim(min(means) / 1.3, max(means) * 1.3)


def finish_panel(axes: Axes, title: str, along: str, *, log_x: bool = False, log_y: bool = False) -> None:
    axes.set_title(title, fontsize=10, loc="left")
    axes.set_xlabel(along, fontsize=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    if not axes.lines:
        axes.set_xticks([])
        return
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for wanted, axis, rescale in ((log_x, axes.xaxis, axes.set_xscale), (log_y, axes.yaxis, axes.set_yscale)):
        if wanted and axis.get_data_interval()[1] > 0:
            rescale("log")
            low, high = axis.get_view_interval()
            marks = (1,) if high > 200 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
            axis.set_major_locator(LogLocator(subs=marks) if high > 4 * low else MaxNLocator(5))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_formatter(NullFormatter())


def add_legend(figure: Figure, title: str, *, columns: int) -> None:
    entries = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    if entries:
        look = {"frameon": False, "fontsize": 9, "title_fontsize": 9, "ncols": columns}
        figure.legend(entries.values(), map(str, entries), title=title, loc="outside lower center", **look)


def ordered_colours(number: int) -> np.ndarray:
    """Dark to light, which survives colour blindness and grey print."""
    return colormaps["viridis"](np.linspace(0, 0.8, number))


def _scale(metric: str) -> int:
    return 100 if "accuracy" in metric else 1
