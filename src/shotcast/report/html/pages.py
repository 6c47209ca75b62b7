"""A result's page: a template, filled with the result and its figures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import PurePath
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from matplotlib.figure import Figure

from shotcast.core.atomic import check_writable, write_text
from shotcast.core.caveats import about
from shotcast.core.errors import count, listing
from shotcast.core.results import Result
from shotcast.data.modality import modality_of
from shotcast.data.places import id_name
from shotcast.report import aims, steps, values, verdicts, wording
from shotcast.report.figures.style import report_style
from shotcast.report.html.examples import example, mistakes_by_class, previews
from shotcast.report.html.svg import inline_svg
from shotcast.report.terminal import status as progress


class Drawing(NamedTuple):
    draw: Callable[..., Figure]
    """Takes the subject and gives the figure on its own. For a page it also takes `narrow`."""
    subject: Any

    def svg(self) -> Markup:
        """At both widths, of which the page's style shows one."""
        wide, narrow = self.draw(self.subject, narrow=False), self.draw(self.subject, narrow=True)
        return inline_svg(wide, "wide") + inline_svg(narrow, "narrow")


@dataclass(frozen=True)
class Page:
    result: Result
    template: Template
    drawings: Mapping[str, Drawing] = field(default_factory=dict)
    page_drawings: Mapping[str, Drawing] = field(default_factory=dict)
    """Drawn on the page only: beside `drawings`, or in the place of the one with the same name."""
    python_call: str | None = None
    """What repeats the result, unless it came from a command line."""

    def figures(self) -> dict[str, Figure]:
        with report_style():
            return {name: drawing.draw(drawing.subject) for name, drawing in self.drawings.items()}

    def write(self, path: str | PathLike[str], *, command: str | None = None, fit_command: str | None = None) -> None:
        """`command` repeats the result, and `fit_command` fits its classifier."""
        check_writable(path)
        write_text(path, self._render("document.html", command, fit_command))

    def fragment(self) -> str:
        """The page's body for a notebook. Its styles reach nothing outside it."""
        return self._render("fragment.html", None, None)

    def _render(self, frame: str, command: str | None, fit_command: str | None) -> str:
        drawings = {**self.drawings, **self.page_drawings}
        with report_style():
            pictures = {name: drawing.svg() for name, drawing in drawings.items()}
        return self.template.render(
            result=self.result,
            kind=type(self.result).__name__,
            frame=frame,
            pictures=pictures,
            subjects={name: drawing.subject for name, drawing in drawings.items()},
            command=command or self.python_call,
            fit_command=fit_command,
        )


def _as_text(value: object) -> object:
    """Runs on everything that a template prints, before it is escaped."""
    return value if isinstance(value, Markup) else wording.printable(value)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (
        modality_of,
        about,
        count,
        listing,
        example,
        mistakes_by_class,
        previews,
        id_name,
        wording.percent,
        wording.span,
        wording.at_most,
        wording.proved,
        values.public_fields,
    )
    made.globals |= {helper.__name__: helper for helper in helpers}
    made.globals |= {"verdicts": verdicts, "aims": aims, "steps": steps, "progress": progress}
    made.globals["version"] = version("shotcast")
    made.filters |= {
        "shown": values.shown,
        "label_name": wording.label_name,
        "grouped": "{:,}".format,
        "last_part": lambda path: PurePath(path).name or path,
    }
    return made
