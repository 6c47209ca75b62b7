"""The axes that curves of accuracy share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

DASHED = (0, (3, 2))


def spaced(counts: Sequence[int], most: int) -> list[int]:
    """The counts that stand far enough apart on a logarithmic axis to be labelled, from the largest down."""
    step, kept = (max(counts) / min(counts)) ** (1 / most), [max(counts)]
    for number in sorted(set(counts), reverse=True)[1:]:
        if number * step <= kept[-1]:
            kept.append(number)
    return kept[::-1]


def accuracy_axis(axes: Axes, low: float, high: float, label: str = "accuracy") -> None:
    ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low, high)
    lowest = low + 0.04 * (high - low) if low > 0 else 0
    ticks = [tick for tick in ticks if lowest <= tick <= min(high, 100)]
    axes.set_yticks(ticks)
    axes.yaxis.set_major_formatter(PercentFormatter(decimals=int(any(round(tick, 6) % 1 for tick in ticks))))
    axes.set_ylim(low, high)
    axes.set_ylabel(label)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y")


def count_axis(axes: Axes, counts: Sequence[int], label: str, narrow: bool) -> None:
    axes.set_xscale("log")
    ticks = spaced(counts, 7 if narrow else 24)
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel(label)
