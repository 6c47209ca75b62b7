"""Results as one self-contained page: Jinja2 templates, inline SVG and no script."""

from os import PathLike

from shotcast.core.atomic import check_writable, write_text
from shotcast.core.results import Result
from shotcast.report.html.pages import render


def write_html(result: Result, path: str | PathLike[str]) -> None:
    check_writable(path)
    write_text(path, render(result, "document.html"))


def notebook_html(result: Result) -> str:
    """The page's body, whose styles reach nothing outside it."""
    return render(result, "fragment.html")
