"""A project, and a pile with sheets, through the commands that each one prints."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from synthetic import blobs

from shotcast import FewShotClassifier, Project, load_result
from shotcast.cli import main

DATA = blobs(4, 300, noise=0.5, uneven=False)
ORDER = np.random.default_rng(0).permutation(len(DATA))
FEATURES, LABELS = DATA.features[ORDER], [f"c{code}" for code in DATA.codes[ORDER]]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "1000")
    np.save("pile.npy", FEATURES[:1000])

    def run(line, fails=False):
        code, (out, err) = main(shlex.split(line.removeprefix("shotcast "))), capsys.readouterr()
        assert bool(code) == fails, err
        return out + err

    return run


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def fill(path, keep=lambda line, row: True, delete=False):
    rows = [row | {"label": LABELS[int(row["id"])] * keep(line, row)} for line, row in enumerate(read(path))]
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row for row in rows if row["label"] or not delete)
    return rows


def test_a_project_is_proved_by_the_commands_that_it_prints(run):
    said = run("add books pile.npy --target 0.8")
    for _ in range(12):
        command = re.search(r"^(?:Next|Then): (.*)", said, re.M)[1]
        if "export" in command:
            break
        if " add " in command:
            fill(command.split()[-1])
        said = run(command)
    assert "You can stop" in said
    run("fit books --out proved.classifier")
    run("status books --json status.json --html status.html")
    model, status = FewShotClassifier.load("proved.classifier"), load_result("status.json")
    assert model.guarantee_.error_bound == pytest.approx(status["guarantee"]["error_bound"])
    assert 0.8 <= 1 - model.guarantee_.error_bound < model.score(FEATURES[1000:], LABELS[1000:])
    run("export books --out labels.csv")
    given = {int(row["id"]): row["label"] for row in read("labels.csv") if row["label"]}
    assert given == Project("books").labels() and len(read("labels.csv")) == 1000
    assert f"{100 * status['validation']['accuracy']:.1f}%" in run("validate books")


def test_two_people_get_different_sheets_and_a_forgotten_one_is_named(run):
    run("add books pile.npy")
    run("suggest books --by ann --count 40")
    run("suggest books --by bo --count 40")
    ann, bo = fill("round-1.csv"), read("round-2.csv")
    assert not {row["id"] for row in ann} & {row["id"] for row in bo} and len(bo) == 40
    assert {row["role"] for row in ann} == {""}
    said = run("add books round-1.csv --by ann")
    assert "40 labels" in said and re.search(r"40.*\bbo\b|\bbo\b.*40", said)
    assert "0 labels" in run("add books round-1.csv")


def test_a_test_stays_shut_until_its_blank_lines_are_skipped(run):
    run("add books pile.npy")
    run("suggest books --count 120")
    fill("round-1.csv")
    run("add books round-1.csv")
    assert "--count 50" in run("prove books --size 50")
    run("suggest books --count 50")
    fill("round-2.csv", lambda line, row: line < 40)
    assert "10 rows of it still to label" in run("add books round-2.csv")
    assert Project("books").status().guarantee is None
    run("add books round-2.csv --skip-blank")
    promise = Project("books").status().guarantee
    assert promise.rows == 40 and promise.error_bound > 10 / 50


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("status nowhere", "is no project"),
        ("add books", "what to add"),
        ("add books nothing.csv", "There is no nothing.csv"),
        ("prove books", "no classifier yet"),
        ("fit books --out x.classifier", "no classifier yet"),
        ("suggest books --test 20", "draws its own test rows"),
    ],
)
def test_a_command_that_cannot_work_names_the_cause(run, line, cause):
    run("add books pile.npy")
    assert cause in run(line, fails=True)


@pytest.mark.parametrize(
    ("flags", "roles"), [("", (25, 0)), ("--random 10", (10, 0)), ("--test 20%", (None, 20)), ("--test 30", (None, 30))]
)
def test_a_round_of_a_pile_draws_random_rows_unless_a_test_is_asked_for(run, flags, roles):
    run(f"suggest pile.npy {flags}")
    found = [row["role"] for row in read("round-1.csv")]
    assert len(found) == 100 and found.count("test") == roles[1] and roles[0] in (None, found.count("random"))


def figures(run, *inputs):
    run(f"validate {' '.join(inputs)} --json found.json")
    found = load_result("found.json")
    Path("found.json").unlink()
    return found


def test_a_pile_that_has_grown_blames_no_row_that_was_never_offered(run):
    run("suggest pile.npy --count 160 --test 60")
    fill("round-1.csv")
    before = figures(run, "pile.npy", "round-1.csv")["guarantee"]
    np.save("pile.npy", FEATURES)
    after = figures(run, "pile.npy", "round-1.csv")
    assert after["guarantee"]["rows"] == before["rows"] == 60
    assert after["guarantee"]["error_bound"] == pytest.approx(before["error_bound"], abs=0.05)
    assert "cannot be checked" in json.dumps(after)


def test_test_lines_that_were_deleted_do_not_flatter_the_promise(run):
    run("suggest pile.npy --count 160 --test 60")
    tests = [row["id"] for row in read("round-1.csv") if row["role"] == "test"]
    fill("round-1.csv", lambda line, row: row["id"] not in tests[:20], delete=True)
    promise = figures(run, "pile.npy", "round-1.csv")["guarantee"]
    assert promise is None or promise["error_bound"] > 20 / 60


def test_a_missing_round_is_named(run):
    run("suggest pile.npy")
    fill("round-1.csv")
    run("suggest pile.npy round-1.csv")
    fill("round-2.csv")
    assert re.search(r"[Rr]ound 1\b", run("validate pile.npy round-2.csv"))
