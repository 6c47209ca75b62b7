"""What every result shares."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Label: TypeAlias = str | int
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the work done so far and the total, in any one unit."""


@dataclass(frozen=True)
class Interval:
    """A 95% interval."""

    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __repr__(self) -> str:
        return f"[{self.low:.4g}, {self.high:.4g}]"


class Result:
    """The conveniences of a result. Fields whose names start with an underscore are not written."""

    def to_json(self, path: str | PathLike[str]) -> None:
        """Write the result as versioned JSON, which `shotcast.load_result` reads."""
        from shotcast.core.result_files import write_result

        write_result(self, path)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the result as one self-contained page."""
        from shotcast.report.html import write_html

        write_html(self, path)

    def figures(self) -> "dict[str, Figure]":
        """The report's figures by name, as new Matplotlib figures. A result that has none gives an empty dictionary."""
        from shotcast.report.figures.catalogue import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from shotcast.report.html import notebook_html

        return notebook_html(self)
