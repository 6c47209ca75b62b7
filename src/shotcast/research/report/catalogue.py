"""Which figures each kind of result has."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from shotcast.core.results import Result
from shotcast.encoding.runs.record import Run
from shotcast.measuring.validating import Validation
from shotcast.report.figures.classifier import growth_curve, sureness
from shotcast.report.figures.style import report_style
from shotcast.research.assessment import Assessment
from shotcast.research.comparison import Comparison
from shotcast.research.experiments.stored import Reproduction, Sweep
from shotcast.research.geometry.measurement import Geometry
from shotcast.research.report.figures.classes import class_map, pair_table
from shotcast.research.report.figures.curves import learning_curve, ways_curve
from shotcast.research.report.figures.panels import refitted
from shotcast.research.report.figures.paper import paper_figure
from shotcast.research.report.figures.rows import gaps_figure, ladder_figure, ranking_figure
from shotcast.research.report.figures.training import run_figure, sweep_figure
from shotcast.research.theory.results import Ladder


class Drawing(NamedTuple):
    draw: Callable[..., Figure]
    """Takes the subject, and gives the figure on its own."""
    subject: Any
    has_narrow_form: bool = True

    def for_page(self, narrow: bool) -> Figure:
        draw = self.draw if self.has_narrow_form else partial(refitted, self.draw)
        return draw(self.subject, narrow)


def figures(result: Result) -> dict[str, Figure]:
    with report_style():
        return {name: drawing.draw(drawing.subject) for name, drawing in drawings(result).items()}


def drawings(result: Result) -> dict[str, Drawing]:
    match result:
        case Validation():
            growing = {"growth": Drawing(growth_curve, result)} if result.growth else {}
            return growing | ({"sureness": Drawing(sureness, result)} if result.reliability else {})
        case Assessment() if result.geometry and result.ladder:
            found = {"learning_curve": Drawing(learning_curve, result)}
            if len(result.by_ways) > 1:
                found["ways"] = Drawing(ways_curve, result)
            return found | drawings(result.geometry) | drawings(result.ladder)
        case Geometry():
            return {
                "class_map": Drawing(class_map, result._class_map),
                "pairwise_cdnv": Drawing(pair_table, result._class_map.paired),
            }
        case Ladder() if result.rungs:
            return {"ladder": Drawing(ladder_figure, result)}
        case Comparison():
            gaps = {"gaps": Drawing(gaps_figure, result)} if result.gaps else {}
            return {"ranking": Drawing(ranking_figure, result)} | gaps
        case Run() if result.history:
            return {"training": Drawing(run_figure, result, has_narrow_form=False)}
        case Sweep() if result.averages:
            return {"training": Drawing(sweep_figure, result, has_narrow_form=False)}
        case Reproduction() if result.experiment != "table1" and result.sweep.averages:
            return {result.experiment: Drawing(paper_figure, result, has_narrow_form=False)}
    return {}
