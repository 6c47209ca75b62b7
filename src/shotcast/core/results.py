"""What every result shares."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias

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


class Page(Protocol):
    """How a result is shown."""

    @property
    def write(self) -> Callable[..., None]:
        """Takes a path, and the page's own options."""

    def figures(self) -> "dict[str, Figure]": ...

    def fragment(self) -> str | None: ...


class Result:
    """The conveniences of a result. Fields whose names start with an underscore are not written."""

    json_properties: ClassVar[tuple[str, ...]] = ()
    """The properties that JSON holds beside the fields."""
    _page_of: ClassVar[Callable[["Result"], Page]]
    """Set by the package, since pages lie above every result."""

    def to_json(self, path: str | PathLike[str]) -> None:
        """Write the result as versioned JSON, which `shotcast.load_result` reads."""
        from shotcast.core.result_files import plain, write_result

        write_result(type(self).__name__, plain(self), path)

    def to_html(self, path: str | PathLike[str], **options: Any) -> None:
        """Write the result as one self-contained page. For suggestions, `sheet` names the sheet that it saves."""
        Result._page_of(self).write(path, **options)

    def figures(self) -> "dict[str, Figure]":
        """The report's figures by name, as new Matplotlib figures. A result that has none gives an empty dictionary."""
        return Result._page_of(self).figures()

    def _repr_html_(self) -> str | None:
        return Result._page_of(self).fragment()
