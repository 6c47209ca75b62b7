"""Figures with a named row for each statement: the ladder of bounds, and a ranking."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from shotcast.core.results import Interval
from shotcast.measuring.ranking import Ranking
from shotcast.report.figures.style import BLUE, GREEN, GRID, INK, MUTED, ORANGE, as_typed, new_figure, shortened
from shotcast.report.wording import at_most, percent
from shotcast.research.comparison import Candidate, Gap
from shotcast.research.report.answers import KINDS
from shotcast.research.report.figures.texts import at_end
from shotcast.research.theory.results import Ladder, Rung

_MARKS: dict[str, dict[str, Any]] = {
    "measured": {"marker": "o", "color": BLUE},
    "guaranteed": {"marker": "<", "color": GREEN, "markersize": 8},
    "sample_bound": {"marker": "s", "color": MUTED, "markersize": 5},
    "prediction": {"marker": "o", "color": ORANGE, "markerfacecolor": "white"},
}


def rung_value(rung: Rung) -> str:
    """A bound is rounded up and follows a "≤", and a prediction follows a "~". Past 100%, a number is no error."""
    bound = rung.kind in ("guaranteed", "sample_bound")
    if rung.value > 1:
        return "vacuous" if bound else "over 100%"
    if bound:
        return f"≤ {at_most(rung.value)}"
    return f"~{percent(rung.value)}" if rung.kind == "prediction" else percent(rung.value)


def ladder_figure(ladder: Ladder, narrow: bool = False) -> Figure:
    """The axis is logarithmic and ends at an error of 1. What lies beyond stands past its end."""
    rungs = ladder.rungs
    figure, axes = _rows([rung.name for rung in rungs], narrow, extra=1.3 if narrow else 1.05)
    first = max(-4, math.floor(min([-1, *(rung.log10 - 0.05 for rung in rungs if rung.value > 0)])))
    beyond, guessing = -0.07 * first, math.log10(1 - 1 / ladder.ways)
    for row, rung in enumerate(rungs):
        position = beyond if rung.value > 1 else max(rung.log10, first)
        axes.plot(position, row, clip_on=False, zorder=3, **_MARKS[rung.kind])
        weight = "bold" if rung.kind == "guaranteed" and not rung.vacuous else "normal"
        _value(axes, row, rung_value(rung), narrow, color=MUTED if rung.vacuous else INK, weight=weight)
    axes.set_xlim(first, 2 * beyond)
    axes.axvspan(guessing, 2 * beyond, color=MUTED, alpha=0.1, linewidth=0)
    above: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "ha": "right"}
    axes.annotate("no better than guessing", (2 * beyond, 1), (0, 4), color=MUTED, fontsize=9, **above)
    steps = (1, 2, 5) if first >= (-1 if narrow else -2) else (1,)
    ticks = [*(step * 10.0**power for power in range(first, 0) for step in steps), 1]
    axes.set_xticks([math.log10(tick) for tick in ticks], [f"{100 * tick:g}%" for tick in ticks])
    axes.set_xlabel(f"{ladder.ways:,}-way {ladder.shots:,}-shot error")
    kinds = [kind for kind in KINDS if any(rung.kind == kind for rung in rungs)]
    keys = [Line2D([], [], linestyle="", label=KINDS[kind], **_MARKS[kind]) for kind in kinds]
    figure.legend(
        handles=keys, loc="outside lower center", ncols=2 if narrow else 4, handletextpad=0.1, columnspacing=1
    )
    return figure


def ranking_figure(subject: Ranking | Sequence[Candidate], narrow: bool = False) -> Figure:
    ranked: Sequence[Any] = subject.standings if isinstance(subject, Ranking) else subject
    figure, axes = _rows([found.name for found in ranked], narrow, extra=0.65)
    for row, found in enumerate(ranked):
        _estimate(axes, row, found.accuracy, found.interval, BLUE)
        _value(axes, row, percent(found.accuracy, found.interval), narrow)
    axes.xaxis.set_major_locator(MaxNLocator(4 if narrow else 7, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter("{x:g}%")
    axes.set_xlabel(f"measured {subject.figure if isinstance(subject, Ranking) else 'accuracy'}")
    return figure


def gaps_figure(gaps: Sequence[Gap], narrow: bool = False) -> Figure:
    """How far each candidate is behind the first. An interval that touches zero is a tie."""
    best = gaps[0].first
    others = [gap for gap in gaps if gap.first == best]
    figure, axes = _rows([gap.second for gap in others], narrow, extra=0.65)
    for row, gap in enumerate(others):
        _estimate(axes, row, gap.difference, gap.interval, MUTED if gap.tied else BLUE)
        _value(axes, row, f"{100 * gap.difference:.1f}{', a tie' if gap.tied else ''}", narrow)
    rows, reach = np.arange(len(others)), 0.15 if narrow else 0.5  # a whole line would cross the names over the rows
    axes.vlines(np.zeros(len(rows)), rows - reach, rows + reach, color=MUTED, linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(4 if narrow else 7, steps=[1, 2, 5, 10]))
    axes.set_xlabel(f"points behind {shortened(best, 28 if narrow else 50)}", **as_typed())
    return figure


def _rows(names: Sequence[str], narrow: bool, *, extra: float) -> tuple[Figure, Axes]:
    """Names stand beside their rows, or over them where width is scarce."""
    figure = new_figure(narrow, len(names) * (0.42 if narrow else 0.29) + extra)
    axes = figure.subplots()
    axes.set_ylim(len(names) - 0.5, -0.8 if narrow else -0.5)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    for row, name in enumerate(names):
        axes.axhline(row, color=GRID, linewidth=1, zorder=1)
        text = shortened(name, 40 if narrow else 46)
        at_end(axes, 0, row, text, (0, 10) if narrow else (-12, 0), "left" if narrow else "right", **as_typed())
    return figure, axes


def _value(axes: Axes, row: int, text: str, narrow: bool, **look: Any) -> None:
    at_end(axes, 1, row, text, (-2, 10) if narrow else (10, 0), "right" if narrow else "left", **look)


def _estimate(axes: Axes, row: int, value: float, interval: Interval | None, colour: str) -> None:
    if interval:
        axes.plot([100 * interval.low, 100 * interval.high], [row, row], color=colour, linewidth=2.2)
    axes.plot(100 * value, row, "o", color=colour)
