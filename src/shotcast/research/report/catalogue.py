"""Which page and figures each result of the paper's side has."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader

from shotcast.core.results import Result
from shotcast.encoding.runs.record import Run
from shotcast.learning.heads import Head
from shotcast.report import catalogue, ranking, wording
from shotcast.report.html.pages import Drawing, Page, environment
from shotcast.report.values import python_call
from shotcast.research.assessment import Assessment
from shotcast.research.comparison import Comparison
from shotcast.research.experiments.stored import Reproduction, Sweep
from shotcast.research.geometry.measurement import Geometry
from shotcast.research.report import answers, values
from shotcast.research.report.figures.classes import class_map, pair_table
from shotcast.research.report.figures.curves import learning_curve, ways_curve
from shotcast.research.report.figures.panels import MOST_BANDS
from shotcast.research.report.figures.rows import gaps_figure, ladder_figure, ranking_figure, rung_value
from shotcast.research.report.figures.training import paper_figure, run_figure, sweep_figure
from shotcast.research.theory.results import Ladder


def page_of(result: Result) -> Page:
    """A result's template is named after its class. One that has none gets the list of its fields."""
    template = _environment().select_template([f"{type(result).__name__.lower()}.html", "fields.html"])
    drawings = _drawings(result)
    if isinstance(result, Assessment):
        task = {name: getattr(result.evaluation, name, None) for name in ("ways", "shots", "head", "episodes", "seed")}
        call = python_call("assess", result.validation, **task, target=result.target)
        return Page(result, template, drawings, catalogue.drawings_of(result.validation), call)
    return Page(result, template, drawings)


def _drawings(result: Result) -> dict[str, Drawing]:
    match result:
        case Assessment() if result.geometry and result.ladder:
            found = {"learning_curve": Drawing(learning_curve, result)}
            if len(result.by_ways) > 1:
                found["ways"] = Drawing(ways_curve, result)
            return found | _drawings(result.geometry) | _drawings(result.ladder)
        case Geometry():
            return {
                "class_map": Drawing(class_map, result._class_map),
                "pairwise_cdnv": Drawing(pair_table, result._class_map.paired),
            }
        case Ladder() if result.rungs:
            return {"ladder": Drawing(ladder_figure, result)}
        case Comparison():
            subjects = {
                "classifiers": Drawing(ranking_figure, result.classifiers),
                "classifier_gaps": Drawing(gaps_figure, result.paired_gaps),
                "ranking": Drawing(ranking_figure, result.candidates),
                "gaps": Drawing(gaps_figure, result.gaps),
            }
            return {name: drawing for name, drawing in subjects.items() if drawing.subject}
        case Run() if result.history:
            return {"training": Drawing(run_figure, result)}
        case Sweep() if result.averages:
            return {"training": Drawing(sweep_figure, result)}
        case Reproduction() if result.experiment != "table1" and result.sweep.averages:
            return {result.experiment: Drawing(paper_figure, result)}
    return {}


@cache
def _environment() -> Environment:
    """The shared templates and their helpers, with the paper's added."""
    shared = environment()
    assert shared.loader is not None
    made = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), shared.loader]))
    helpers = (answers.classes_advice, wording.magnitude, wording.duration, rung_value, Head)
    made.globals = shared.globals | {helper.__name__: helper for helper in helpers}
    made.globals |= {"answers": answers, "values": values, "KINDS": answers.KINDS, "MOST_BANDS": MOST_BANDS}
    made.globals["ranking"] = ranking
    made.filters = shared.filters | {"metric_name": values.metric_name, "rough": values.rough}
    return made
