import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from synthetic import blobs

import shotcast
from shotcast.encoding.runs.record import read_run
from shotcast.research.experiments.stored import Claim, Reproduction, TableEntry, read_sweep

SAMPLES = Path(__file__).parents[1] / "samples"
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
ODD_NAMES = ("<b>bold</b> & co", r"$\frac{1$ or $2", "[red]猫[/red]", "مرحبا بالعالم", "{{ 7 * 7 }}", "_a #fff000 'b'")


@pytest.fixture(scope="session")
def odd_names():
    return ODD_NAMES


@pytest.fixture(scope="session")
def embeddings():
    plain = blobs(12, rows=12, noise=0.9)
    names = np.array([*ODD_NAMES, *plain.classes[len(ODD_NAMES) :]])
    texts = [f'<img src="row{row}.png">\n日本語' for row in range(len(plain))]
    return shotcast.Embeddings(plain.features, names[plain.codes], examples=texts)


@pytest.fixture(scope="session")
def assessment(embeddings):
    return shotcast.assess(embeddings, episodes=500)


@pytest.fixture(scope="session")
def results(assessment, embeddings):
    """One of each kind, by name."""
    fewer = shotcast.Embeddings(embeddings.features[:, :3], embeddings.labels)
    comparison = shotcast.compare({ODD_NAMES[0]: embeddings, ODD_NAMES[1]: fewer, "broken": list}, episodes=100)
    sweep = read_sweep(SAMPLES / "sweep")
    claims = (Claim("It falls", "held", "From 2 to 1."), Claim("It rises", "did not hold", "From 2 to 1."))
    runs, averages = (
        tuple(replace(row, setting={"source_classes": 4 << sweep.settings.index(row.setting)}) for row in rows)
        for rows in (sweep.runs, sweep.averages)
    )
    by_classes = replace(sweep, varied=("source_classes",), runs=runs, averages=averages)
    common = {"reduced": True, "description": "Reduced scale: a test", "cuts": (), "sweep": by_classes, "caveats": ()}
    entry = TableEntry("cifar-fs", "Ours", 1, 0.7001, 0.0042, 0.5, None, 1)
    entries = (entry, replace(entry, shots=5, published=None, published_margin=None, measured=None))
    return {
        "assessment": assessment,
        "validation": shotcast.validate(embeddings.with_test(0.4), min_precision=0.5, target=0.9),
        "comparison": comparison,
        "run": read_run(SAMPLES / "run"),
        "sweep": sweep,
        "figure": Reproduction(experiment="figure3", claims=claims, table=(), **common),
        "table": Reproduction(experiment="table1", claims=(), table=entries, **common),
        "evaluation": assessment.evaluation,
        "geometry": assessment.geometry,
        "forecast": assessment.curves[0].points[-1],
        "labels": assessment.labels,
        "certificate": assessment.certificates[0],
        "ladder": assessment.ladder,
        "bound": assessment.ladder.theorem,
        "collapse": assessment.geometry.collapse(),
    }


@pytest.fixture(scope="session")
def pages(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, result in results.items():
        result.to_html(folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in results}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    installed = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := os.environ.get("SHOTCAST_CHROMIUM") or next(installed, None)):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()
