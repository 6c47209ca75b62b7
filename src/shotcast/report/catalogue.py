"""Which page and figures each result of the classifier's side has."""

from os import PathLike

from matplotlib.figure import Figure

from shotcast.core.results import Result
from shotcast.measuring.validation import Validation
from shotcast.project.status import Status
from shotcast.project.suggestions import Suggestions
from shotcast.report.figures.classifier import growth_curve, sureness, trade_curves
from shotcast.report.html.labelling import write_page
from shotcast.report.html.pages import Drawing, Page, environment
from shotcast.report.values import python_call


class LabellingPage:
    """It runs a script, so it is only ever a file of its own."""

    def __init__(self, suggestions: Suggestions) -> None:
        self.suggestions = suggestions

    def write(self, path: str | PathLike[str], *, sheet: str | None = None) -> None:
        """The page saves its labels under the name `sheet`."""
        write_page(self.suggestions, path, sheet)

    def figures(self) -> dict[str, Figure]:
        return {}

    def fragment(self) -> None:
        return None


def page_of(result: Result) -> Page | LabellingPage:
    """A result with no page of its own gets the list of its fields."""
    match result:
        case Suggestions():
            return LabellingPage(result)
        case Validation():
            call = python_call(
                "validate", result, head=result.head, target=result.target, tune=bool(result.tuning) or None
            )
            return Page(result, environment().get_template("validation.html"), drawings_of(result), python_call=call)
        case Status():
            drawings = drawings_of(result.validation) if result.validation else {}
            return Page(result, environment().get_template("status.html"), drawings)
    return Page(result, environment().get_template("fields.html"))


def drawings_of(result: Validation) -> dict[str, Drawing]:
    """With every row right, there is no curve to follow and no doubt to weigh."""
    drawings: dict[str, Drawing] = {}
    if result.accuracy == 1:
        return drawings
    if result.skew and any(result.skew.curves.values()):
        drawings["trade"] = Drawing(trade_curves, result)
    if result.growth:
        drawings["growth"] = Drawing(growth_curve, result)
    if result.reliability:
        drawings["sureness"] = Drawing(sureness, result)
    return drawings
