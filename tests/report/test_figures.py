import io
import math
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from shotcast.report.figures.style import shortened, text_width
from shotcast.report.wording import head_name
from shotcast.research.report.figures.curves import learning_curve
from shotcast.research.report.figures.rows import rung_value
from shotcast.research.theory.results import make_rung


@pytest.fixture(scope="module")
def figures(assessment):
    return assessment.figures()


def drawn(figure):
    return {line.get_label(): line for axes in figure.axes for line in axes.lines}


@pytest.mark.filterwarnings("ignore:Glyph")
def test_each_figure_is_matplotlibs_and_owes_nothing_to_pyplot(figures, results):
    assert list(figures) == ["learning_curve", "ways", "class_map", "pairwise_cdnv", "ladder"]
    for figure in figures.values():
        assert figure.canvas.manager is None
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert results["forecast"].figures() == {}


def test_measured_points_are_solid_and_forecasts_dashed(assessment, figures):
    lines = drawn(figures["learning_curve"])
    for curve in assessment.curves:
        solid, dashed = (lines[f"{head_name(curve.head)}, {kind}"] for kind in ("measured", "forecast"))
        assert (solid.get_linestyle(), dashed.get_linestyle()) == ("-", "--")
        for line, marked, measured in (
            (solid, np.isfinite(solid.get_ydata()), True),
            (dashed, dashed.get_markevery(), False),
        ):
            points = [(point.shots, 100 * point.accuracy) for point in curve.points if point.measured == measured]
            np.testing.assert_allclose(line.get_xydata()[marked], points)


@pytest.mark.parametrize("ways", [2, 50])
def test_the_chance_line_is_in_view_at_its_true_level(assessment, ways):
    figure = learning_curve(replace(assessment, evaluation=replace(assessment.evaluation, ways=ways)))
    floor = figure.axes[-1]
    assert any(list(line.get_ydata()) == [100 / ways] * 2 for line in floor.lines)
    assert floor.get_ylim()[0] < 100 / ways < floor.get_ylim()[1]


def test_the_users_matplotlib_settings_neither_matter_nor_change(results):
    plain = results["ladder"]._repr_html_()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "svg.fonttype": "path"}):
        assert results["ladder"]._repr_html_() == plain
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("measured", 0.12301, "12.3%"),
        ("guaranteed", 0.12301, "≤ 12.4%"),
        ("sample_bound", 0.0001, "≤ 0.1%"),
        ("prediction", 0.12301, "~12.3%"),
        ("sample_bound", 83.52, "vacuous"),
        ("sample_bound", 3e40, "vacuous"),
        ("sample_bound", math.inf, "vacuous"),
    ],
)
def test_a_rungs_value_shows_its_kind(kind, value, text):
    assert rung_value(make_rung("any", kind, value, 5, "")) == text


@pytest.mark.parametrize("name", ["start" + "x" * 50 + "end", "start" + "猫" * 50 + "end"])
def test_a_long_name_keeps_both_ends(name):
    short = shortened(name, 20)
    assert text_width(short) <= 20
    assert short.startswith("start") and short.endswith("end")
