"""Words at the end of a row or a level. They cost a fraction of what ticks do."""

from typing import Any

from matplotlib.axes import Axes


def at_end(axes: Axes, end: int, level: float, text: str, shift: tuple[int, int], align: str, **look: Any) -> None:
    """`end` is 0 for the left and 1 for the right, and `shift` is in points."""
    look = {"ha": align, "va": "center"} | look
    axes.annotate(text, (end, level), shift, ("axes fraction", "data"), "offset points", **look)
