import html
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from synthetic import Population, blobs

import shotcast
from shotcast.encoding.runs.record import read_run
from shotcast.report.html.pages import Drawing
from shotcast.report.terminal.style import console
from shotcast.report.terminal.validation import render_validation
from shotcast.research.experiments.stored import Claim, Reproduction, TableEntry, read_sweep

SAMPLES = Path(__file__).parents[1] / "samples"
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
ODD_NAMES = ("<b>bold</b> & co", r"$\frac{1$ or $2", "[red]猫[/red]", "مرحبا بالعالم", "{{ 7 * 7 }}", "_a #fff000 'b'")


@pytest.fixture(scope="session")
def words():
    """What a reader sees of a page, outside the figures."""

    def seen(page):
        page = re.sub(r"<(style|svg)\b.*?</\1>", "", page, flags=re.DOTALL)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub("</?bdi[^>]*>", "", page))).split())

    return seen


@pytest.fixture(scope="session")
def printed():
    def seen(screen):
        with (terminal := console()).capture() as capture:
            terminal.print(screen)
        return " ".join(capture.get().split())

    return seen


@pytest.fixture(scope="session")
def both(words, printed):
    """A validation's page, and its screen."""
    return lambda found: (words(found._repr_html_()), printed(render_validation(found, every_class=True)))


@pytest.fixture
def undrawn(monkeypatch):
    """For tests of the words, which need not wait for Matplotlib."""
    monkeypatch.setattr(Drawing, "svg", lambda _: "")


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
def tagged():
    rng = np.random.default_rng(0)
    table = rng.random((200, 4)) < [0.5, 0.3, 0.2, 0.1]
    features = table @ rng.normal(size=(4, 8)) + rng.normal(size=(200, 8))
    return shotcast.Embeddings(features, [np.array(["card", *ODD_NAMES[:3]])[line].tolist() for line in table])


@pytest.fixture(scope="session")
def skewed():
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 500, p=[0.75, 0.17, 0.08])
    features = np.array([[0, 0, 0], [1, 0, 0], [0, 1.2, 0]])[codes] + rng.normal(size=(500, 3))
    return shotcast.Embeddings(features, np.array(["ok", "dent", ODD_NAMES[1]])[codes])


@pytest.fixture(scope="session")
def assessment(embeddings):
    return shotcast.assess(embeddings, episodes=500)


@pytest.fixture(scope="session")
def status(tmp_path_factory):
    """Of a project that has had two people, a proof, and then a batch with new classes."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("status")
    rows = Population(6, noise=1.2).draw(rng, 300).take(rng.permutation(1800))
    project, truth = shotcast.Project(folder / "project", target=0.6, overlap=0.3), {}

    def add(name, kept):
        texts = [f"<i>text</i> {row}" for row in kept]
        np.savez(folder / name, features=rows.features[kept], text=texts)
        truth.update(zip(project.add(folder / name), np.array(ODD_NAMES)[rows.labels[kept]].tolist(), strict=True))

    def label(count, by="ann"):
        for item in project.next(count, by=by):
            project.label(item.id, truth[item.id] if by == "ann" else ODD_NAMES[0], by=by)

    add("first.npz", np.flatnonzero(rows.labels[:1200] < 4))
    label(160)
    label(10, by="<u>bob</u>")
    label(project.prove(80))
    add("second.npz", np.arange(1200, 1800))
    label(200)
    return project.status()


@pytest.fixture(scope="session")
def results(assessment, embeddings, status, tagged, skewed):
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
        "tags": shotcast.validate(tagged),
        "skewed": shotcast.validate(skewed, min_recall={"dent": 0.8}),
        "status": status,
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
