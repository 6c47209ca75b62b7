"""Stored classifiers on a test file, encoders on a project, and the default encoder."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta
from small_models import WORDS, save_timm, save_transformers, write_photos, write_table
from synthetic import blobs
from tables import table

import shotcast
from shotcast import FewShotClassifier, Project, load_result
from shotcast.cli import main
from shotcast.data.modality import PICTURES, TEXTS
from shotcast.encoding.checkpoints import CONVENTIONS

_RNG = np.random.default_rng(0)
SENTENCES = [" ".join([WORDS[row % 3]] * 2 + _RNG.choice(WORDS, 8).tolist()) for row in range(90)]


def run(command):
    return main(shlex.split(command))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for modality in (TEXTS, PICTURES):
        monkeypatch.setitem(CONVENTIONS, modality, replace(CONVENTIONS[modality], default=f"./default-{modality.noun}"))


@pytest.fixture
def texts():
    pytest.importorskip("transformers")
    save_transformers(Path("default-text"), "bert")
    save_transformers(Path("other"), "gpt2")
    write_table("old.csv", SENTENCES[:45])


@pytest.fixture
def stored():
    emb = blobs(3, 40, dimensions=16, noise=2)
    FewShotClassifier("ncc").fit(emb.take(slice(40))).save("old")
    FewShotClassifier("ncc").fit(emb.take(slice(20))).save("new")
    labels = ["", "", *emb.labels[42:]]
    table(Path("test.csv"), **{f"emb_{n}": cells for n, cells in enumerate(emb.features[40:].T)}, label=labels)
    return emb.take(slice(42, None))


def test_validate_scores_a_stored_classifier_and_blank_labels_count_against_the_bound(stored, capsys):
    assert run("validate old --test test.csv --json a.json --html a.html") == 0
    found, whole = load_result("a.json"), FewShotClassifier.load("old").validate(stored)
    assert found["accuracy"] == pytest.approx(FewShotClassifier.load("old").score(stored))
    assert found["guarantee"]["error_bound"] > whole.guarantee.error_bound + 0.01
    assert found["command"] == "shotcast validate old --test test.csv" and "fit_command" not in found
    assert f"checked on {len(stored)} test rows" in " ".join(capsys.readouterr().out.split())
    assert found["command"] in Path("a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("validate old", "--test FILE"),
        ("validate old --test gone.csv", "gone.csv"),
        ("validate old --test test.csv --min-precision 0.9", "fitted already"),
        ("validate old --test test.csv --json old", "would be lost"),
        ("validate old --test test.csv --json test.csv", "would be lost"),
        ("validate old --test test.csv --prevalence c000=1,c001=1", "no share for 'c002'"),
        ("compare old new", "--test FILE"),
        ("compare old test.csv", "OLD NEW --test FILE"),
        ("compare old gone --test test.csv", "gone"),
        ("compare old old --test test.csv", "given twice"),
        ("compare old new --test test.csv --shots 3", "no episodes"),
        ("compare old new --test test.csv --encoder x", "one for each"),
    ],
)
def test_a_slip_with_stored_classifiers_gets_one_message(stored, capsys, command, message):
    assert run(command) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_texts_get_the_default_encoder_and_classifiers_with_two_encoders_are_compared(texts, capsys):
    assert run("fit old.csv --out old") == 0
    assert "./default-text, the default for texts" in capsys.readouterr().err
    assert run("fit old.csv --encoder other --out new") == 0
    assert "default" not in capsys.readouterr().err
    write_table("test.csv", [*SENTENCES[42:], ""])
    assert run("validate old --test test.csv --json a.json") == 0
    alone = load_result("a.json")
    assert alone["measured"]["rows"] == 45 and any("could not be embedded: " in each for each in alone["caveats"])
    assert run("compare old new --test test.csv --json b.json --html b.html") == 0
    assert "line 2, line 3, line 4." in " ".join(capsys.readouterr().out.split())
    standings = load_result("b.json")["classifiers"]["standings"]
    for each in standings:
        accuracy = FewShotClassifier.load(each["name"]).score(SENTENCES[45:], list("abc" * 15))
        assert each["accuracy"] == pytest.approx(accuracy)
    assert len(standings) == 2 and "2 classifiers compared" in Path("b.html").read_text("utf-8")


def test_pictures_get_their_default_and_a_file_of_features_needs_none(capsys):
    pytest.importorskip("timm")
    save_timm(Path("default-image"))
    emb = shotcast.embed(write_photos(Path("photos")))
    assert emb.provenance.encoder.endswith("default-image") and "the default for images" in capsys.readouterr().err
    assert run("embed photos --layer layer2 --out stored") == 0
    assert shotcast.load("stored").provenance.layer == "layer2"
    table(Path("both.csv"), text=SENTENCES[:4], emb_0=[0.5, 1.5, 2.5, 0.1], emb_1=[1.5] * 4, label=list("abab"))
    assert shotcast.embed("both.csv").dimensions == 2
    table(Path("spoilt.csv"), text=SENTENCES[:4], emb_0=[0.5, "nan", 2.5, 0.1], emb_1=[1.5] * 4, label=list("abab"))
    capsys.readouterr()
    assert run("validate spoilt.csv") == 2 and "missing or infinite feature" in capsys.readouterr().err


def test_a_stored_classifier_is_scored_on_a_folder_with_an_unreadable_picture(capsys):
    pytest.importorskip("timm")
    save_timm(Path("default-image"))
    write_photos(Path("photos"))
    assert run("fit photos --head ncc --out old") == 0
    assert run("validate old --test photos") == 2 and "Every test row copies" in capsys.readouterr().err
    Path("photos/cat/cut.png").write_bytes(b"no picture")
    assert run("validate old --test photos --group none --json a.json --html a.html") == 0
    found = load_result("a.json")
    assert (found["accuracy"], found["measured"]["rows"]) == (1, 9)
    assert found["guarantee"]["error_bound"] == pytest.approx(beta.ppf(0.95, 2, 9))  # one error in ten


def test_compare_embeds_only_the_labelled_rows_of_a_table(texts, capsys):
    table(Path("half.csv"), text=SENTENCES, label=[*"abc" * 10, *[""] * 60])
    assert run("compare half.csv --encoder other --encoder default-text --json a.json") == 0
    assert load_result("a.json")["classifiers"]["rows"] == 30
    out = capsys.readouterr().out
    assert out.index("Your classifier with each") < out.index("Few-shot episodes")


def test_compare_embeds_a_projects_labelled_rows_in_their_roles(texts, capsys):
    project = Project("books")
    labels = dict(zip(project.add(SENTENCES), "abc" * 30, strict=True))
    for _ in range(3):
        for item in project.next(20):
            project.label(item.id, labels[item.id])
    assert run("compare books --encoder other --json a.json") == 0
    found = load_result("a.json")["classifiers"]
    assert found["rows"] == project.embeddings().dataset.sizes["random"] < 60
    assert {Path(each["name"]).name for each in found["standings"]} == {"default-text (in use)", "other"}
    assert run("compare books --encoder other --encoder default-text --json b.json") == 0
    again = load_result("b.json")["classifiers"]
    assert sorted(each["accuracy"] for each in again["standings"]) == sorted(
        each["accuracy"] for each in found["standings"]
    )
    Project("vectors").add(blobs().features, labels=blobs().labels)
    capsys.readouterr()
    assert run("compare vectors --encoder other") == 2 and "came as features" in capsys.readouterr().err
