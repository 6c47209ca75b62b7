"""Tags go out in sheets, tables and predictions, and come back the same."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from tables import table

from shotcast import Embeddings, FewShotClassifier, InputError, Project, load, suggest, with_sheets
from shotcast.cli import main
from shotcast.data.read.loading import read_either
from shotcast.data.rows import Layout
from shotcast.data.tags import TagSet

NAMES = np.array(["=fee", "card, lost", "refund"])
MATRIX = np.random.default_rng(0).random((150, 3)) < [0.5, 0.4, 0.3]
FEATURES = 3 * MATRIX @ np.eye(3, 6) + np.random.default_rng(1).normal(0, 0.3, (150, 6))
LISTS = [NAMES[row].tolist() for row in MATRIX]


@pytest.fixture(autouse=True)
def _a_pile_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(Path("pile.csv"), id=range(150), text=[f"@text {row}" for row in range(150)], embedding=FEATURES.tolist())


def fill(path, cell=lambda tags: "; ".join(tags) or "none"):
    with open(path, newline="", encoding="utf-8-sig") as file:
        lines = [line | {"label": cell(LISTS[int(line["id"])])} for line in csv.DictReader(file)]
    table(Path(path), **{name: [line[name] for line in lines] for name in lines[0]})
    return {line["id"]: LISTS[int(line["id"])] for line in lines}


def given(emb):
    return {str(name): list(tags) for name, tags in zip(emb.ids.tolist(), emb.labels, strict=True)}


def test_a_pile_is_tagged_through_its_sheets(capsys):
    assert main(["suggest", "pile.csv", "--several", "--count", "40"]) == 0 and "`a; b`" in capsys.readouterr().out
    truth = fill("round-1.csv", json.dumps)
    assert main(["suggest", "pile.csv", "round-1.csv", "--count", "40"]) == 0 and "`a; b`" in capsys.readouterr().out
    truth |= fill("round-2.csv")
    assert given(with_sheets("pile.csv", ["round-1.csv", "round-2.csv"])) == truth and len(truth) == 80
    assert main(["fit", "pile.csv", "round-1.csv", "round-2.csv", "--out", "model"]) == 0
    assert FewShotClassifier.load("model").classes_.tolist() == NAMES.tolist()


def test_a_sheet_of_tags_stays_one_though_no_row_has_two_and_a_blank_is_no_label():
    suggest("pile.csv", count=40, several=True).to_csv("1.csv")
    truth = fill("1.csv", lambda tags: tags[0] if tags in (["=fee"], ["refund"]) else "")
    expected = {name: tags for name, tags in truth.items() if tags in (["=fee"], ["refund"])}
    assert given(with_sheets("pile.csv", "1.csv")) == expected


def test_a_comma_that_may_be_part_of_a_tag_is_asked_about():
    suggest("pile.csv", count=40, several=True).to_csv("1.csv")
    truth = fill("1.csv", lambda tags: "card, lost" if "card, lost" in tags else "refund")
    with pytest.raises(InputError, match="--separator ','"):
        with_sheets("pile.csv", "1.csv")
    assert with_sheets("pile.csv", "1.csv", separator=";").classes == ("card, lost", "refund") and truth


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl", "out.json"])
def test_predicted_tags_read_back(name):
    FewShotClassifier().fit(Embeddings(FEATURES, LISTS)).save("model")
    assert (
        main(["predict", "model", "pile.csv", "--out", name])
        == main(["predict", "model", "pile.csv", "--out", name])
        == 0
    )
    rows = read_either(Path(name), Layout(column="input"))
    assert [list(tags) for tags in rows.labels] == LISTS
    assert rows.values[0] == ("'@text 0" if name == "out.csv" else "@text 0")
    assert Path(name).read_bytes().startswith(b"\xef\xbb\xbf") == (name == "out.csv")


def test_a_project_is_tagged_through_its_sheets():
    assert main(["add", "books", "pile.csv", "--several"]) == main(["suggest", "books", "--count", "40"]) == 0
    truth = fill("round-1.csv")
    assert main(["suggest", "books", "round-1.csv", "--separator", ";", "--count", "20"]) == 0
    truth |= fill("round-2.csv", json.dumps)
    assert main(["add", "books", "round-2.csv"]) == 0
    assert Project("books").labels() == truth and [] in truth.values()


def test_a_projects_table_carries_its_tags_and_what_is_unknown():
    def encoder(texts):
        return [FEATURES[int(text.split()[-1])] if "@" in text else np.full(6, len(text)) for text in texts]

    project = Project("one", encoder, several=True)
    ids = project.add([f"@text {row}" for row in range(60)], labels=[*LISTS[:50], *[None] * 10])
    project.label(ids[50], TagSet(("refund",), ("=fee",)))
    project.to_csv("labels.csv")
    copy = Project("two", encoder)
    copy.add("labels.csv", label="label")
    assert copy.several and copy.labels() == {str(name): tags for name, tags in project.labels().items()}
    assert copy.history("50")[0].unknown == ("=fee",) and len(copy.labels()) == 51
    assert read_either(Path("labels.csv"), Layout(column="example")).labels[50] == TagSet(("refund",), ("=fee",))


def test_a_project_takes_tags_from_a_table_or_a_matrix():
    cells = ["#".join(tags) for tags in LISTS]
    path = str(table(Path("a.csv"), embedding=FEATURES.tolist(), topics=cells))
    assert main(["add", "one", path, "--label", "topics", "--separator", "#", "--blank", "no-tag"]) == 0
    assert list(Project("one").labels().values()) == LISTS
    (project := Project("two", several=True)).add(FEATURES, labels=MATRIX.astype(int))
    assert list(project.labels().values()) == [np.flatnonzero(row).tolist() for row in MATRIX]


def test_a_stored_classifier_of_tags_is_tested_on_a_table_with_one_tag_a_row():
    model = FewShotClassifier().fit(Embeddings(FEATURES[:100], LISTS[:100]))
    rows = [row for row in range(100, 150) if len(LISTS[row]) == 1]
    path = table(Path("test.csv"), embedding=FEATURES[rows].tolist(), label=[LISTS[row][0] for row in rows])
    assert model.validate(path).test.rows == len(rows)
    assert load(path).classes == tuple(NAMES)
