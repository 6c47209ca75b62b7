import base64
import io
import re
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image
from synthetic import blobs

import shotcast
from shotcast.core.results import Interval, Result
from shotcast.data.provenance import Provenance
from shotcast.report.wording import at_most, percent, span
from shotcast.research.experiments.stored import Average
from shotcast.research.report.catalogue import page_of


def test_an_assessment_opens_with_the_classifier_and_ends_with_the_bounds_folded(assessment, pages, words):
    source, found = pages["assessment"].read_text("utf-8"), assessment.validation
    page = words(source)
    opening, encoder = page.partition("Class by class")[0], page.partition("The encoder, on few-shot tasks")[2]
    assert f"measured {percent(found.accuracy, found.interval)} right" in opening and span(found.interval) in opening
    assert "Where it fails" in opening and "What next forecast" in opening
    assert not re.search("Guarantee|Labels needed|episode", opening)
    assert {caveat.about for caveat in assessment.caveats if caveat in opening} <= {"rows", "classifier"}
    assert all(page.count(caveat) == 1 for caveat in assessment.caveats)

    shown = assessment.evaluation
    assert f"measured {percent(shown.accuracy, shown.these_classes)}" in encoder and "episodes 500" in encoder
    assert f"{assessment.labels.shots} a class, for {100 * assessment.labels.target:g}%" in encoder
    assert "guaranteed ≤" in words(source.rpartition("<section>")[2].partition("<details>")[2])


def test_a_validation_shows_its_promises_and_every_class(results, pages, words):
    found, page = results["validation"], words(pages["validation"].read_text("utf-8"))
    assert f"guaranteed ≤ {at_most(found.guarantee.error_bound)}" in page and "guaranteed ≥ 50%" in page
    assert all(" ".join(label.split()) in page for label in found.classes)
    assert all(condition in page for condition in found.guarantee.conditions)


def test_every_page_carries_its_caveats(results, pages, words):
    for name, result in results.items():
        page = words(pages[name].read_text("utf-8"))
        assert [caveat for caveat in result.caveats if caveat not in page] == [], name


def test_the_printed_call_has_the_assessments_options(assessment, monkeypatch):
    task = replace(assessment.evaluation, head=shotcast.Head("ridge", 0.25), seed=3)
    normalized = replace(assessment.validation.options, normalized=True)
    assessment = replace(assessment, validation=replace(assessment.validation, options=normalized))
    monkeypatch.setattr(shotcast, "assess", lambda _, **options: options)
    call = page_of(replace(assessment, evaluation=task, target=0.7)).python_call
    options = eval(call, {"shotcast": shotcast, "embeddings": 0})
    fixed = {"ways": 5, "shots": 5, "delta": 0.05, "episodes": 500}
    assert options == fixed | {"head": task.head, "normalize": True, "seed": 3, "target": 0.7}


def test_the_table_marks_each_forecast_and_nothing_else(assessment, pages):
    table = (
        pages["assessment"]
        .read_text("utf-8")
        .partition("labels a class buy")[2]
        .partition("<tbody>")[2]
        .partition("</tbody>")[0]
    )
    points = [point for curve in assessment.curves for point in curve.points]
    assert {point.kind for point in points} == {"measured", "forecast"}
    assert sorted(re.findall(r'<span class="(\w+)">([^<]*)', table)) == sorted(
        (point.kind, "~" * (not point.measured) + percent(point.accuracy, point.interval)) for point in points
    )


def test_a_guarantee_is_rounded_up_and_a_vacuous_one_is_not_offered(results, words):
    certificate = replace(results["certificate"], error_bound=0.12301, vacuous=False)
    assert "guaranteed ≤ 12.4%" in words(certificate._repr_html_())
    assert "≤" not in words(replace(certificate, error_bound=0.9, vacuous=True)._repr_html_())


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"kind": "forecast", "shots": 40}, "forecast ~40 a class"),
        ({"status": "out_of_reach", "shots": None}, "forecast Out of reach"),
        ({"status": "too_few_rows", "shots": None}, "Too few rows"),
    ],
)
def test_a_label_budget_says_what_kind_of_answer_it_is(results, changes, phrase, words):
    assert phrase in words(replace(results["labels"], **changes)._repr_html_())


def test_thumbnails_are_small_and_a_missing_file_is_named(assessment, embeddings, tmp_path, undrawn):
    worst = assessment.validation.confusions[0]
    Image.new("RGB", (900, 600), "red").save(tmp_path / "kept.png")
    paths = [tmp_path / ("gone.png" if row == worst.examples[0] else "kept.png") for row in range(len(embeddings))]
    origin = Provenance(modality="image")
    pictured = shotcast.Embeddings(embeddings.features, embeddings.labels, examples=paths, provenance=origin)
    page = replace(assessment.validation, _embeddings=pictured)._repr_html_()
    first = page.split('class="pair"')[1]
    found = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', first)
    assert (len(found), first.count("gone.png")) == (1, 1)
    assert Image.open(io.BytesIO(base64.b64decode(found[0]))).size == (128, 85)
    assert str(tmp_path) not in page


def test_an_assessment_with_little_to_say_still_makes_a_page(assessment, words):
    unsure = [replace(point, interval=None) for point in assessment.curves[0].points[:1]]
    bare = replace(
        assessment,
        evaluation=replace(assessment.evaluation, these_classes=None, new_classes=None, confusions=()),
        curves=(replace(assessment.curves[0], points=tuple(unsure)),),
        by_ways=assessment.by_ways[:1],
        labels=None,
        ladder=replace(assessment.ladder, certificates=(), theorem=None),
    )
    page = words(bare._repr_html_())
    for phrase in ("too small for an interval", "Unknown", "cannot guarantee", "No class was taken for another"):
        assert phrase in page


def test_a_thousand_classes_show_a_stated_selection_in_a_small_file(assessment, tmp_path, words):
    many = blobs(1000, rows=3)
    many = shotcast.Embeddings(many.features, [f"{label} {'long name ' * 100}" for label in many.labels])
    path = tmp_path / "many.html"
    replace(assessment, geometry=shotcast.measure(many), validation=shotcast.validate(many, head="cosine")).to_html(
        path
    )
    assert path.stat().st_size < 1_200_000
    assert re.findall(r"the (\d+) of 1,000 classes", words(path.read_text("utf-8"))) == ["200", "40"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [0, 1], ids=["one mean", "no spread"])
def test_two_degenerate_classes_with_unprintable_names_draw_quietly(scale):
    emb = shotcast.Embeddings(scale * np.repeat(np.eye(2), 2, axis=0), ["a\x07\u202e"] * 2 + ["ಕನ್ನಡ 🐈\uffff"] * 2)
    page = shotcast.measure(emb)._repr_html_()
    assert page.count("a\\x07\\u202e</text>") == 4
    assert "\x07" not in page


def test_runs_that_are_joined_or_unfinished_make_pages(results, undrawn, words):
    run = results["run"]
    joined = replace(run, joined=(run.recipe, {**run.recipe, "rate": 2**-9}), history=(), kept_epoch=None)
    assert "rate 0.001953125" in words(joined._repr_html_())
    assert "This run diverged" in words(replace(run, status="diverged", scores=(), kept_epoch=None)._repr_html_())


def test_a_sweep_with_no_finished_run_names_the_failures(results, words):
    sweep = results["sweep"]
    failed = tuple(replace(run, status="failed", error="<out of memory>") for run in sweep.runs)
    page = words(replace(sweep, runs=failed, averages=(), hardware=())._repr_html_())
    assert "No finished run" in page
    assert page.count("<out of memory>") == 1


def test_a_sweep_of_fifty_settings_stays_under_two_megabytes(results):
    sweep, noise = results["sweep"], np.random.default_rng(0)
    settings = [{"rate": step / 100} for step in range(50)]
    averages = tuple(
        Average(setting, metric, "epoch", epoch, epoch, 2, mean, Interval(mean - 0.1, mean + 0.1))
        for setting in settings
        for metric in ("source_train_cdnv", "target_cdnv", "target_accuracy_5")
        for epoch, mean in enumerate(noise.uniform(0.3, 0.8, 100).tolist(), 1)
    )
    runs = tuple(replace(sweep.runs[0], setting=setting) for setting in settings)
    page = replace(sweep, varied=("rate",), runs=runs, averages=averages)._repr_html_()
    assert len(page.encode()) < 2_000_000
    assert "too many for bands" in page


def test_one_result_gives_one_page(results, pages, tmp_path):
    results["geometry"].to_html(tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == pages["geometry"].read_bytes()


def test_the_classifiers_pages_load_nothing_of_the_papers(tmp_path, words):
    script = """
import sys, numpy as np, shotcast
assert not {"torch", "matplotlib", "sklearn", "pyarrow"} & set(sys.modules)
found = shotcast.validate(shotcast.Embeddings(np.random.default_rng(0).random((9, 2)), [0, 1, 2] * 3), head="ncc")
found.to_html(sys.argv[1])
assert "shotcast.research.report" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "page.html"], check=True)
    assert "shotcast.validate(embeddings, head='ncc'" in words((tmp_path / "page.html").read_text("utf-8"))


def test_options_reach_the_labelling_page(embeddings, tmp_path):
    found = shotcast.suggest(shotcast.Unlabelled(embeddings.features), count=5)
    Result.to_html(found, tmp_path / "page.html", sheet="mine.csv")
    assert '"mine.csv"' in (tmp_path / "page.html").read_text("utf-8")
    assert found.figures() == {} and Result._repr_html_(found) is None


def test_json_holds_the_properties_that_a_result_names(tmp_path):
    @dataclass
    class Counted(Result):
        right: int
        json_properties = ("share",)
        share = property(lambda self: self.right / 8)
        unnamed = property(lambda self: 0)

    Counted(2).to_json(tmp_path / "counted.json")
    assert shotcast.load_result(tmp_path / "counted.json") == {"share": 0.25, "right": 2}


def test_a_folder_is_refused_as_the_path(results, tmp_path):
    with pytest.raises(shotcast.InputError, match="it is a folder"):
        results["forecast"].to_html(tmp_path)
