"""The training figures, which are laid out for paper, at the widths of a page."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from shotcast.report.figures.style import NARROW, WIDE
from shotcast.research.report.figures.training import add_legend

MOST_BANDS = 12
"""More bands than this hide each other, and are most of a page's size."""
_LETTERS = 42
"""What a line of a narrow legend holds."""


def refitted(draw: Callable[[Any], Figure], result: Any, narrow: bool) -> Figure:
    """The same panels, in one column if `narrow`. The page's own text stands in for the titles."""
    figure = draw(result)
    for title in figure.texts:
        title.set_visible(False)
    for axes in figure.axes:
        if axes.get_xscale() == "log":
            axes.xaxis.set_major_formatter(lambda value, _: f"{value / 1000:g}k" if value >= 1000 else f"{value:g}")
    legend_height = _refit_legend(figure, narrow) if figure.legends else 0

    parts: list[Any] = list(figure.subfigs) or [figure]
    if narrow:
        for part in parts:
            grid = part.add_gridspec(len(part.axes), 1)
            for row, axes in enumerate(part.axes):
                axes.set_subplotspec(grid[row])
                axes.tick_params(labelleft=True)
        figure.set_size_inches(NARROW, 2.3 * len(figure.axes) + legend_height)
    else:
        rows = sum(part.axes[0].get_gridspec().nrows for part in parts)
        for axes in figure.axes:
            axes.set_title(axes.get_title("left"), loc="left", fontsize=9 if len(figure.axes) > 3 * rows else 10)
        figure.set_size_inches(WIDE, 2.7 * rows + legend_height)
    return figure


def _refit_legend(figure: Figure, narrow: bool) -> float:
    """Gives the new legend's height, in inches."""
    names = [text.get_text() for text in figure.legends.pop().get_texts()]
    longest, letters = max(map(len, names)), _LETTERS if narrow else 3 * _LETTERS
    for axes in figure.axes:
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True):
            line.set_label(textwrap.fill(label, letters))
        for band in list(axes.collections) if len(names) > MOST_BANDS else ():
            band.remove()
    columns = max(1, int((NARROW if narrow else WIDE) / (0.65 + 0.07 * longest)))
    add_legend(figure, "source classes" if all(map(str.isdigit, names)) else "", columns=columns)
    return 0.2 + 0.2 * math.ceil(len(names) / columns) * math.ceil(longest / letters)
