"""Filling the template of a result's kind."""

from functools import cache
from importlib.metadata import version
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shotcast.core.caveats import about
from shotcast.core.errors import count, listing
from shotcast.core.results import Result
from shotcast.learning.heads import Head
from shotcast.report import verdicts, wording
from shotcast.report.figures.catalogue import drawings
from shotcast.report.figures.style import report_style
from shotcast.report.html.examples import example
from shotcast.report.html.svg import inline_svg
from shotcast.report.wording import at_most, duration, magnitude
from shotcast.research.assessment import Assessment
from shotcast.research.report import answers, values
from shotcast.research.report.answers import classes_advice
from shotcast.research.report.figures.panels import MOST_BANDS
from shotcast.research.report.figures.rows import KINDS, rung_value


def render(result: Result, frame: str) -> str:
    """A result's template is named after its class. One that has none gets the list of its fields."""
    found = drawings(result) | (drawings(result.validation) if isinstance(result, Assessment) else {})
    with report_style():
        pictures = {
            name: inline_svg(drawing.for_page(False), "wide") + inline_svg(drawing.for_page(True), "narrow")
            for name, drawing in found.items()
        }
    kind = type(result).__name__
    page = environment().select_template([f"pages/{kind.lower()}.html", "pages/fields.html"])
    subjects = {name: drawing.subject for name, drawing in found.items()}
    return page.render(result=result, kind=kind, frame=frame, pictures=pictures, subjects=subjects)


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
    helpers = (count, listing, wording.percent, wording.span, at_most, classes_advice, magnitude, duration)
    made.globals |= {helper.__name__: helper for helper in (*helpers, rung_value, example)}
    made.globals |= {"answers": answers, "verdicts": verdicts, "about": about}
    made.globals |= {"values": values, "KINDS": KINDS, "version": version("shotcast")}
    made.globals |= {"Head": Head, "MOST_BANDS": MOST_BANDS}
    made.filters |= {
        "shown": values.shown,
        "metric_name": values.metric_name,
        "grouped": "{:,}".format,
        "rough": lambda value: values.shown(float(f"{value:.3g}")),
        "last_part": lambda path: PurePath(path).name or path,
    }
    return made
