"""Panels of curves over training: side by side, or in one column where width is scarce."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from shotcast.report.figures.style import MUTED, new_figure
from shotcast.report.wording import printable
from shotcast.research.experiments.stored import Sweep

MOST_BANDS = 12
"""More bands than this hide each other, and are most of a page's size."""
DASHES = ("-", "--", "-.", ":")
UPRIGHT: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1}


def new_panels(rows: Sequence[int], narrow: bool) -> Figure:
    """`rows` says how many panels each row has."""
    rows = [1] * sum(rows) if narrow else rows
    figure = new_figure(narrow, (2.3 if narrow else 2.7) * len(rows))
    grid = figure.add_gridspec(len(rows), max(rows))
    for row, panels in enumerate(rows):
        for column in range(panels):
            figure.add_subplot(grid[row, column])
    return figure


def draw_bands(axes: Axes, sweep: Sweep, metric: str, settings: Mapping[str, Mapping[str, Any]], *, along: str) -> None:
    """A curve for each named setting, against "epoch" or "step"."""
    means, scale = [], scale_of(metric)
    curves = {name: sweep.find(setting, metric, "epoch") for name, setting in settings.items()}
    for index, ((name, rows), colour) in enumerate(zip(curves.items(), ordered_colours(len(curves)), strict=True)):
        if not rows:
            continue
        x, y = [getattr(row, along) for row in rows], [row.mean * scale for row in rows]
        axes.plot(x, y, color=colour, linestyle=DASHES[index % 4], label=printable(name).replace("$", r"\$"))
        ends = np.array([(row.interval.low, row.interval.high) if row.interval else (np.nan, np.nan) for row in rows])
        if sum(map(bool, curves.values())) <= MOST_BANDS:
            axes.fill_between(x, *ends.T * scale, color=colour, alpha=0.14, linewidth=0)
        means += [value for value in y if 0 < value < np.inf]
    if not means:
        axes.text(0.5, 0.5, "not measured", transform=axes.transAxes, ha="center", color=MUTED)
        axes.set_yticks([])
    elif "cdnv" in metric:  # a band that reaches zero has no end on a logarithmic axis
        axes.set_ylim(min(means) / 1.3, max(means) * 1.3)


def finish_panel(axes: Axes, title: str, along: str, *, log_x: bool = False, log_y: bool = False) -> None:
    axes.set_title(title, fontsize=9, loc="left")
    axes.set_xlabel(along, fontsize=9)
    axes.tick_params(labelsize=8)
    if not axes.lines:
        axes.set_xticks([])
        return
    axes.grid(linewidth=0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for wanted, axis, rescale in ((log_x, axes.xaxis, axes.set_xscale), (log_y, axes.yaxis, axes.set_yscale)):
        if wanted and axis.get_data_interval()[1] > 0:
            rescale("log")
            low, high = axis.get_view_interval()
            marks = (1,) if high > 200 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
            axis.set_major_locator(LogLocator(subs=marks) if high > 4 * low else MaxNLocator(5))
            axis.set_major_formatter(lambda value, _: f"{value / 1000:g}k" if value >= 1000 else f"{value:g}")
            axis.set_minor_formatter(NullFormatter())


def add_legend(figure: Figure, title: str) -> None:
    """Under the panels. The figure grows to hold it."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    if not lines:
        return
    width = figure.get_figwidth()
    longest, letters = max(map(len, lines)), int(13 * (width - 0.4))
    columns = max(1, int(width / (0.65 + 0.07 * longest)))
    title, *names = (textwrap.fill(text, letters) for text in (title, *lines))
    figure.legend(lines.values(), names, title=title, loc="outside lower center", fontsize=9, ncols=columns)
    rows = math.ceil(len(names) / columns) * math.ceil(longest / letters) + len(title.splitlines())
    figure.set_figheight(figure.get_figheight() + 0.2 * rows)


def ordered_colours(number: int) -> np.ndarray:
    """Dark to light, which survives colour blindness and grey print."""
    return colormaps["viridis"](np.linspace(0, 0.8, number))


def scale_of(metric: str) -> int:
    return 100 if "accuracy" in metric else 1
