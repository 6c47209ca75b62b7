"""Accuracy against labels and against ways. Measured is solid with filled marks; forecast is dashed with open ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shotcast.learning.heads import RULES, Head
from shotcast.report.figures.axes import DASHED, accuracy_axis, count_axis, spaced
from shotcast.report.figures.style import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, new_figure
from shotcast.report.wording import head_name, percent
from shotcast.research.assessment import Assessment
from shotcast.research.forecasts.readings import Forecast
from shotcast.research.report.figures.texts import at_end

_LOOKS = ((BLUE, "o"), (GREEN, "^"), (PURPLE, "D"), (ORANGE, "s"), (INK, "v"))
_CHANCE: dict[str, Any] = {"color": MUTED, "linestyle": (0, (1, 2)), "linewidth": 1.2}


def learning_curve(result: Assessment, narrow: bool = False) -> Figure:
    assert result.evaluation is not None
    figure = new_figure(narrow, 4.1 if narrow else 3.7)
    points = [point for curve in result.curves for point in curve.points]
    chance, target = 1 / result.evaluation.ways, result.labels.target if result.labels and not result.target else None
    reach = [100 * value for value in (*_bands(points).ravel(), target) if value is not None]
    low, high = min(reach), max(reach)
    pad = max(0.06 * (high - low), 0.25)

    # A far-off chance line would flatten the curves, so it gets a strip of its own under a break in the axis.
    if low - 100 * chance > max(0.5 * (high - low), 2):
        axes, floor = figure.subplots(2, sharex=True, height_ratios=[10, 1], gridspec_kw={"hspace": 0})
        _break_axis(axes, floor, 100 * chance)
    else:
        axes = floor = figure.subplots()
        low = min(low, 100 * chance)
    accuracy_axis(axes, low - pad, high + pad)
    floor.axhline(100 * chance, **_CHANCE)
    _name_level(floor, 100 * chance, f"guessing, {percent(chance)}", right=True)
    if target is not None:
        axes.axhline(100 * target, color=INK, linewidth=0.7)
        early = 100 * (target - max(curve.points[0].accuracy for curve in result.curves)) < 0.15 * (high - low)
        _name_level(axes, 100 * target, f"target {100 * target:g}%", right=early)  # away from the curves

    keys = []
    for curve in result.curves:
        colour, marker = _look(curve.head)
        _draw(axes, [point.shots for point in curve.points], curve.points, colour, marker, head_name(curve.head))
        keys.append(Line2D([], [], color=colour, marker=marker, linestyle="", label=head_name(curve.head)))
    keys.append(Line2D([], [], color=INK, marker="o", markersize=4, label="measured"))
    if not all(point.measured for point in points):
        open_mark: dict[str, Any] = {"marker": "o", "markersize": 4, "markerfacecolor": "white"}
        keys.append(Line2D([], [], color=INK, linestyle=DASHED, label="forecast", **open_mark))
    spacing: dict[str, Any] = {
        "columnspacing": 0.7 if narrow else 1.6,
        "handletextpad": 0.4,
        "fontsize": 9 if narrow else 9.5,
    }
    long_names = any("alpha" in str(curve.head) for curve in result.curves)
    columns = 2 if long_names else 3
    figure.legend(handles=keys, loc="outside upper left", ncols=columns if narrow else 6, **spacing)
    count_axis(floor, [point.shots for point in points], "labels a class", narrow)
    return figure


def ways_curve(result: Assessment, narrow: bool = False) -> Figure:
    assert result.evaluation is not None
    figure = new_figure(narrow, 2.9)
    axes, points = figure.subplots(), result.by_ways
    ways = [point.ways for point in points]
    colour, marker = _look(result.evaluation.head)
    _draw(axes, ways, points, colour, marker, head_name(result.evaluation.head))
    every = np.geomspace(ways[0], ways[-1], 60)
    axes.plot(every, 100 / every, label="guessing", **_CHANCE)
    axes.annotate("guessing", (every[9], 100 / every[9]), (4, 3), textcoords="offset points", color=MUTED, fontsize=9)
    for point in _spaced_points(points, narrow):
        label = percent(point.accuracy, point.interval)
        position = (point.ways, 100 * point.band.high)
        axes.annotate(label, position, (3, 6), textcoords="offset points", ha="center", fontsize=9)
    accuracy_axis(axes, 0, 110)
    count_axis(axes, ways, "classes to tell apart", narrow)
    axes.margins(x=0.09 if narrow else 0.04)
    return figure


def _look(head: Head) -> tuple[str, str]:
    return _LOOKS[RULES.index(head.rule) % len(_LOOKS)]


def _spaced_points(points: Sequence[Forecast], narrow: bool) -> list[Forecast]:
    kept = spaced([point.ways for point in points], 6 if narrow else 16)
    return [point for point in points if point.ways in kept]


def _bands(points: Sequence[Forecast]) -> np.ndarray:
    return np.array([(point.band.low, point.band.high) for point in points])


def _draw(axes: Axes, along: Sequence[int], points: Sequence[Forecast], colour: str, marker: str, name: str) -> None:
    x, y = np.array(along), 100 * np.array([point.accuracy for point in points])
    measured = np.array([point.measured for point in points])
    known = np.array([point.interval is not None for point in points])
    lows, highs = 100 * _bands(points).T
    axes.fill_between(x[known], lows[known], highs[known], color=colour, alpha=0.1, linewidth=0)
    if known.sum() == 1:
        axes.vlines(x[known], lows[known], highs[known], color=colour, alpha=0.3, linewidth=6)
    look: dict[str, Any] = {
        "color": colour,
        "linewidth": 1.7,
        "marker": marker,
        "markersize": 4 if marker in "Ds" else 4.8,
    }
    if marker == "o":  # the cosine head's curve often lies right on top of this one
        look |= {"linewidth": 2.2, "markersize": 6.5}
    axes.plot(x, np.where(measured, y, np.nan), label=f"{name}, measured", zorder=3, **look)
    if not measured.all():
        # The stretch from a measured point to a forecast one is a forecast too.
        touched = np.convolve(~measured, [1, 1, 1])[1:-1] > 0
        look |= {"linestyle": DASHED, "markerfacecolor": "white", "markevery": (~measured).tolist()}
        axes.plot(x, np.where(touched, y, np.nan), label=f"{name}, forecast", **look)


def _break_axis(upper: Axes, lower: Axes, level: float) -> None:
    upper.spines["bottom"].set_visible(False)
    upper.tick_params(axis="x", which="both", bottom=False)
    lower.set_ylim(level - 1, level + 2)
    lower.set_yticks([])
    slash: dict[str, Any] = {"marker": [(-1, -0.5), (1, 0.5)], "markersize": 9, "color": MUTED, "markeredgewidth": 0.8}
    for axes, end in ((upper, 0), (lower, 1)):
        axes.plot(0, end, transform=axes.transAxes, clip_on=False, in_layout=False, **slash)


def _name_level(axes: Axes, level: float, name: str, *, right: bool) -> None:
    end, shift, align = (1, (0, 4), "right") if right else (0, (5, 4), "left")
    at_end(axes, end, level, name, shift, align, va="baseline", color=MUTED, fontsize=9)
