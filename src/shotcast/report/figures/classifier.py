"""One classifier: what more rows buy, what a threshold trades, and how far its probabilities can be believed."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from shotcast.measuring.figures import Band
from shotcast.measuring.growth import FURTHEST
from shotcast.measuring.validation import Validation
from shotcast.report.figures.axes import DASHED, accuracy_axis, count_axis
from shotcast.report.figures.style import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, as_typed, new_figure, shortened
from shotcast.report.wording import rounded


def growth_curve(result: Validation, narrow: bool = False) -> Figure:
    assert result.growth is not None
    figure, growth, now = new_figure(narrow, 3.0), result.growth, result.growth.now
    axes = figure.subplots()
    ahead = [growth.at(round(rows)) for rows in np.geomspace(now.rows, FURTHEST * now.rows, 24)]
    rows, seen = [point.rows for point in ahead], np.array([*growth.earlier, (now.rows, now.accuracy)])
    lows, highs = 100 * np.array([(point.interval.low, point.interval.high) for point in ahead]).T
    axes.fill_between(rows, lows, highs, color=ORANGE, alpha=0.12, linewidth=0)
    axes.plot(seen[:, 0], 100 * seen[:, 1], "o-", color=BLUE, label="measured", zorder=3)
    axes.vlines(now.rows, lows[0], highs[0], color=BLUE)
    axes.plot(rows, [100 * point.accuracy for point in ahead], color=ORANGE, linestyle=DASHED, label="forecast")
    reach = [*lows, *highs, *100 * seen[:, 1]]
    if result.needed:
        reach.append(100 * result.needed.target)
        axes.axhline(reach[-1], color=INK, linewidth=0.7, label=f"target {reach[-1]:g}%")
    accuracy_axis(axes, min(reach) - 2, max(reach) + 2, result.figure)
    ticks = [int(seen[0, 0]), now.rows, *(rounded(now.rows * times) for times in (2, 4, FURTHEST))]
    counted = "labels in all" if growth.of_loop else "random labels in all"
    count_axis(axes, [max(tick, 1) for tick in ticks], counted, narrow)
    figure.legend(loc="outside upper left", ncols=3)
    return figure


def trade_curves(result: Validation, narrow: bool = False) -> Figure:
    """Precision against recall for the rare classes, each with a dot where the classifier stands."""
    assert result.skew is not None
    figure, lines = new_figure(narrow, 3.4 if narrow else 2.8), []
    axes = figure.subplots()
    for (label, curve), colour in zip(result.skew.curves.items(), (BLUE, PURPLE, MUTED, INK), strict=False):
        lines += axes.plot(
            [100 * each.recall for each in curve], [100 * each.precision for each in curve], color=colour
        )
        own = result.classes[label]
        if own.recall is not None and own.precision is not None:
            axes.plot(100 * own.recall, 100 * own.precision, "o", color=colour, markersize=8, clip_on=False)
    _percent_axes(axes, 0, "how much of the class it finds (recall)", "right when flagged (precision)")
    names = [shortened(label, 16 if narrow else 28) for label in result.skew.curves]
    legend = figure.legend(lines, ["-"] * len(names), loc="outside upper left", ncols=2 if narrow else 4)
    for entry, name in zip(legend.get_texts(), names, strict=True):
        entry.set(text=name, **as_typed())
    return figure


def sureness(result: Validation, narrow: bool = False) -> Figure:
    """A reliability plot, beside precision against the share of rows that are accepted."""
    figure = new_figure(narrow, 5.8 if narrow else 3.3)
    left, right = figure.subplots(2, 1) if narrow else figure.subplots(1, 2)
    left.plot([0, 100], [0, 100], color=MUTED, linestyle=(0, (1, 2)), linewidth=1.2)
    said, accuracy, lows, highs = _columns(result.reliability)[1:]
    left.vlines(said, lows, highs, color=BLUE, alpha=0.35)
    left.plot(said, accuracy, "o", color=BLUE, markersize=5, clip_on=False)
    _percent_axes(left, 0, "the probability that it gave", "how often it was right")

    shares, _, precision, lows, highs = _columns(result.surest)
    right.fill_between(shares, lows, highs, color=BLUE, alpha=0.12, linewidth=0)
    right.plot(shares, precision, color=BLUE, linewidth=2, label="measured")
    floor = min(lows[len(lows) // 4 :].min(), precision.min())
    promise = result.acceptance
    if promise and promise.threshold is not None:
        floor = min(floor, 100 * promise.precision)
        right.plot(100 * promise.share, 100 * promise.precision, "^", color=GREEN, markersize=9, label="promised")
        right.legend(loc="lower left")
    _percent_axes(right, max(floor - 3, 0), "rows accepted, surest first", "precision")
    return figure


def _columns(bands: Sequence[Band]) -> np.ndarray:
    parts = [(band.share, band.probability, band.accuracy, band.interval.low, band.interval.high) for band in bands]
    return 100 * np.array(parts).T


def _percent_axes(axes: Axes, low: float, across: str, up: str) -> None:
    accuracy_axis(axes, low, 101, up)
    axes.set(xlim=(0, 102), xlabel=across)
    axes.xaxis.set_major_formatter(PercentFormatter())
