"""The classes against each other: as a map, and as a table of colours."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from shotcast.report.figures.style import BLUE, INK, MUTED, RULE, as_typed, new_figure, shortened, text_width
from shotcast.research.geometry.classmap import ClassMap, Crowd
from shotcast.research.report.figures.texts import at_end

# One hue that only grows more opaque reads in the same direction on a light page and on a dark one.
_SHADES = LinearSegmentedColormap.from_list("crowding", [("#d9480f", 0.04), ("#d9480f", 1.0)])
_DOT, _TYPE = 60, 8.5
_LETTER = 0.55 * _TYPE / 72
"""The width of an average letter, in inches."""


def class_map(shown: ClassMap, narrow: bool = False) -> Figure:
    """A dot for each class, tied to its rival; or where a plane would mislead, the closest pairs."""
    if shown.positions is None:
        return _closest_pairs(shown.crowd, narrow)
    crowd = shown.crowd
    height = 1.1 if len(crowd.classes) == 2 else 3.0
    figure = new_figure(narrow, height + 0.6, layout=None)
    width = figure.get_figwidth()
    axes = _add_axes(figure, 0, 0.6, width, height)
    axes.set(xlim=(0, width), ylim=(0, height))  # so that a unit is an inch
    axes.set_axis_off()

    spans = np.ptp(shown.positions, axis=0)
    stretch = (np.array([0.6 * width, height - 0.55]) / np.maximum(spans, 1e-6 * spans.max() + 1e-300)).min()
    points = (shown.positions - shown.positions.min(axis=0) - spans / 2) * stretch + (width / 2, height / 2)

    where = dict(zip(crowd.classes, points, strict=True))
    ties = [(point, where[rival]) for point, rival in zip(points, crowd.rivals, strict=True)]
    axes.add_collection(LineCollection(ties, colors=RULE, linewidths=0.8, zorder=1))
    scale, values = _scale(crowd.rival_cdnv, from_zero=True)
    x, y = points.T
    axes.scatter(x, y, s=_DOT, color="white", linewidths=0)
    dots = axes.scatter(x, y, s=_DOT, c=values, cmap=_SHADES, norm=scale, edgecolors=MUTED, linewidths=0.5)
    _name_dots(axes, points, [shortened(name, 26 if narrow else 42) for name in crowd.classes])
    _key(figure, dots, "CDNV with its rival", crowd.rival_cdnv)
    return figure


def _closest_pairs(crowd: Crowd, narrow: bool) -> Figure:
    pairs = crowd.closest(12)
    figure = new_figure(narrow, 0.36 * len(pairs) + 0.2)
    axes = figure.subplots()
    scale, lengths = _scale(np.array([value for *_, value in pairs]), from_zero=True)
    axes.barh(range(len(pairs)), lengths, height=0.22, color=BLUE)
    for index, (first, second, value) in enumerate(pairs):
        names = " / ".join(shortened(name, 22 if narrow else 50) for name in (first, second))
        axes.text(0, index - 0.2, names, va="bottom", fontsize=_TYPE, **as_typed())
        axes.text(lengths[index], index, f" {value:.3g}", va="center", fontsize=_TYPE, color=MUTED)
    axes.set(xlim=(0, 1.15 * (scale.vmax or 1)), ylim=(len(pairs) - 0.6, -0.8))
    axes.set_axis_off()
    return figure


def pair_table(crowd: Crowd, narrow: bool = False) -> Figure:
    """Columns are the same classes as the rows, in the same order."""
    number = len(crowd.classes)
    names = [shortened(name, 23 if narrow else 42) for name in crowd.classes]
    row = min(0.55, max(0.16, 3.2 / number), 2 / number if narrow and number <= 10 else 1)
    figure = new_figure(narrow, number * row + 0.9, layout=None)
    margin = _LETTER * max(map(text_width, names)) * 1.08 + 0.35
    across = min(number * row, figure.get_figwidth() - margin - 0.02)
    left = margin + (figure.get_figwidth() - margin - across) / 2
    axes = _add_axes(figure, left, 0.65, across, number * row)
    scale, values = _scale(crowd.cdnv, from_zero=number <= 10)
    cells = axes.imshow(values, cmap=_SHADES, norm=scale, aspect="auto", interpolation="nearest")
    axes.set_axis_off()

    every = 1 if across / number > 0.155 else 5
    for index, name in enumerate(names):
        at_end(axes, 0, index, name, (-18, 0), "right", fontsize=_TYPE, **as_typed())
        at_end(axes, 0, index, str(index + 1), (-3, 0), "right", fontsize=7.5, color=MUTED)
        if index == 0 or (index + 1) % every == 0:
            axes.annotate(
                str(index + 1), (index, -0.5), (0, 4), textcoords="offset points", ha="center", size=7.5, color=MUTED
            )
    if across / number > 0.45:
        for (i, j), value in np.ndenumerate(crowd.cdnv):
            if i != j:
                axes.text(j, i, f"{value:.3g}", ha="center", va="center", fontsize=_TYPE, color=INK)
    _key(figure, cells, "CDNV of the pair", crowd.cdnv)
    return figure


def _add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _scale(values: np.ndarray, *, from_zero: bool) -> tuple[Normalize, np.ndarray]:
    """One extreme pair must not wash out the rest, so the scale ends at a high quantile."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), np.quantile(finite, 0.98, method="higher")) if finite.size else (0, 1)
    if from_zero or high <= low:
        low = 0
    high = high or 1
    return Normalize(low, high), np.minimum(values, high)


def _key(figure: Figure, coloured: ScalarMappable, title: str, values: np.ndarray) -> None:
    axes = _add_axes(figure, figure.get_figwidth() / 2 - 0.15, 0.27, 1.6, 0.1)
    bar = figure.colorbar(coloured, cax=axes, orientation="horizontal")
    low, high = axes.get_xlim()
    bar.set_ticks([low, high], labels=[f"{low:.3g}", f"{high:.3g}{'+' if np.nanmax(values) > high else ''}"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=_TYPE)
    axes.text(-0.06, 0.4, title, transform=axes.transAxes, ha="right", va="center", color=MUTED, fontsize=9)


def _name_dots(axes: Axes, points: np.ndarray, names: list[str]) -> None:
    """Each name takes the first side of its dot where it covers nothing, or is left out."""
    (_, width), (_, height) = axes.get_xlim(), axes.get_ylim()
    radius = math.sqrt(_DOT) / 144
    dots = [Bbox.from_bounds(x - radius, y - radius, 2 * radius, 2 * radius) for x, y in points]
    named: list[Bbox] = []
    tall, gap = 1.15 * _TYPE / 72, radius + 0.03
    for (x, y), name in zip(points, names, strict=True):
        long = _LETTER * text_width(name)
        middle = float(np.clip(x, long / 2, width - long / 2))
        sides = [(middle, y + gap + tall / 2, 0.5), (middle, y - gap - tall / 2, 0.5), (x + gap, y, 0), (x - gap, y, 1)]
        for across, up, share in sides:
            box = Bbox.from_bounds(across - share * long, up - tall / 2, long, tall)
            inside = box.x0 >= 0 and box.y0 >= 0 and box.x1 <= width and box.y1 <= height
            if inside and not box.count_overlaps(dots + named):
                align = {0: "left", 0.5: "center", 1: "right"}[share]
                axes.text(across, up, name, ha=align, va="center", fontsize=_TYPE, **as_typed())
                named.append(box)
                break
