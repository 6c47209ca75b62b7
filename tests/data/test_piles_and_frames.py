"""A pile keeps every row and gains no label, whether it comes as a file, a tool's export or a DataFrame."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from tables import LABELS, SERIES, TEXTS, X, by_row, caveat, numbered, png, table, write

from shotcast import FewShotClassifier, InputError, Project, Unlabelled, embed, load
from shotcast.data.read.loading import read_either
from shotcast.data.rows import Layout

ROWS = dict(enumerate(LABELS))
PILE, TO_PREDICT = Layout(labelled=None, pile=True), Layout(labelled=False)
DATES = [f"2024-03-0{1 + row % 3}" for row in ROWS]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("stray", [{"date": DATES}, {"channel": LABELS}, {"category": LABELS}, {"tags": ["a", ""] * 6}])
def test_no_stray_column_of_a_pile_becomes_its_labels(stray):
    rows = read_either(table(Path("pile.csv"), **stray, text=TEXTS), PILE)
    assert rows.labels is None and rows.values == TEXTS


def test_dates_never_stand_in_for_an_empty_column_of_texts():
    with pytest.raises(InputError, match="nothing in 'text'"):
        read_either(table(Path("pile.csv"), date=DATES, text=[""] * 12), PILE, examples_first=True)
    assert read_either(table(Path("pile.csv"), tweet=TEXTS, comment=[""] * 12), PILE).values == TEXTS


def test_a_half_labelled_pile_keeps_its_labels_and_dates_are_never_guessed():
    rows = read_either(table(Path("a.csv"), intent=LABELS[:4] + [""] * 8, date=DATES, text=TEXTS), PILE)
    assert rows.labels[~rows.having("unlabelled")].tolist() == LABELS[:4]
    assert isinstance(embed(table(Path("a.csv"), date=DATES, text=TEXTS), numbered), Unlabelled)
    rows = read_either(table(Path("a.csv"), kind=LABELS[:8] + [""] * 4, text=TEXTS), PILE)
    assert "--label one of 'kind'" in caveat(rows, "no_labels")


@pytest.mark.parametrize("closed", [3, 9, None])
@pytest.mark.parametrize("line", ["{label}\t{text}", "{text}\t{label}", "{label}\t{text}\tnote"])
def test_stray_quotes_between_tabs_lose_no_row(line, closed):
    texts = ['"' * (row == 2) + text + '"' * (row == closed) for row, text in enumerate(TEXTS)]
    lines = [
        line.format(label=label, text=text) for label, text in zip(["label", *LABELS], ["text", *texts], strict=True)
    ]
    rows = read_either(write(Path("a.tsv"), "\n".join(lines)), Layout())
    assert (rows.values, rows.labels.tolist()) == (texts, LABELS)


def test_stray_quotes_between_commas_are_refused_by_line():
    texts = ['"' * (row == 2) + f"text {row}" + '"' * (row == 8) for row in ROWS]
    with pytest.raises(InputError, match="line 4: a quotation mark"):
        read_either(write(Path("a.csv"), "label,text\n" + "\n".join(map("{},{}".format, LABELS, texts))), Layout())


@pytest.mark.parametrize("empty", ['""', ""])
def test_an_empty_line_of_one_column_is_a_row_to_predict(empty):
    rows = read_either(write(Path("a.csv"), f"text\none\n{empty}\ntwo\n{empty}\nthree\n\n\n"), TO_PREDICT)
    assert (rows.values, list(rows.lines)) == (["one", "", "two", "", "three"], [2, 3, 4, 5, 6])


@pytest.mark.parametrize("above", ['March\n""\n', "# From the help desk\n# 2024-02-28\n"])
def test_a_title_above_one_column_is_no_row(above):
    rows = read_either(write(Path("a.csv"), f"{above}text\nmy card\nthe fee\n"), PILE)
    assert rows.values == ["my card", "the fee"] and "above the header" in caveat(rows, "lines_skipped")


@pytest.mark.parametrize("end", ",;")
def test_an_empty_column_beside_the_only_one_is_no_part_of_its_texts(end):
    rows = read_either(write(Path("a.csv"), f'text{end}\nmy card{end}\n"the fee, again"{end}\n'), PILE)
    assert rows.values == ["my card", "the fee, again"]


def test_ids_that_were_saved_as_floats_are_the_same_ids():
    path = table(Path("a.csv"), id=[f"{101 + row}.0" for row in ROWS], **SERIES, label=LABELS)
    assert load(path).ids.tolist() == [str(101 + row) for row in ROWS]


@pytest.mark.parametrize(
    "address", ["/data/local-files/?d=my%20photos/p{}.png", "http://localhost:8080/data/upload/3/0a1b2c3d-p{}.png"]
)
def test_label_studios_addresses_find_their_pictures(address):
    for row in ROWS:
        write(Path("my photos", f"p{row}.png"), png(row))
    books = {"annotation_id": ROWS, "annotator": ["ann@a.b", "bo@a.b"] * 6, "created_at": DATES, "lead_time": X[:, 0]}
    path = table(Path("export.csv"), **books, id=ROWS, image=map(address.format, ROWS), plant=LABELS)
    assert by_row(embed(path, numbered)) == ROWS


def test_label_studios_json_is_read_without_what_was_cancelled():
    def answer(label, **more):
        return {"id": 7, "result": [{"from_name": "plant", "type": "choices", "value": {"choices": [label]}}], **more}

    answers = [[answer("wrong", was_cancelled=True), answer(label)] for label in LABELS[:10]]
    answers += [[answer("wrong"), answer(LABELS[10], ground_truth=True)], []]
    tasks = [{"id": 50 + row, "data": {"text": TEXTS[row]}, "annotations": answers[row]} for row in ROWS]
    emb = embed(write(Path("a.json"), json.dumps(tasks)), numbered)
    assert (by_row(emb), emb.unlabelled.ids.tolist()) == (dict(enumerate(LABELS[:11])), [61])


INDEX = [f"r{11 - row}" for row in ROWS]


@pytest.fixture
def frame():
    return pytest.importorskip("pandas").DataFrame


def test_a_frame_loads_as_its_file_would_and_keeps_its_index(frame):
    emb = load(frame({**SERIES, "label": [*LABELS[:11], None]}, index=INDEX))
    assert (emb.features.tolist(), emb.labels.tolist()) == (X[:11].tolist(), LABELS[:11])
    assert (emb.ids.tolist(), emb.unlabelled.ids.tolist()) == (INDEX[:11], INDEX[11:])
    vectors = frame({"id": range(100, 112), "embedding": list(X), "label": LABELS}, index=INDEX)
    emb = load(vectors[:8].astype({"label": "category"}), test=vectors[8:])
    assert (emb.ids.tolist(), emb.roles.tolist()) == (list(range(100, 112)), ["random"] * 8 + ["test"] * 4)
    np.testing.assert_array_equal(emb.features, X)


def test_a_project_takes_a_frame_or_a_series_under_its_index(frame):
    rows = frame({"date": DATES, "text": TEXTS, "kind": LABELS}, index=INDEX)
    project = Project("one", numbered)
    assert project.add(rows, label="kind") == INDEX and project.labels() == dict(zip(INDEX, LABELS, strict=True))
    assert Project("two", numbered).add(rows["text"]) == INDEX


def test_a_classifier_labels_a_frame_or_a_series_under_its_index(frame):
    rows = frame({"id": range(12), "text": TEXTS, "label": LABELS}, index=[7, 7, *INDEX[2:]])
    model = FewShotClassifier("ncc", encoder=lambda texts: [X[TEXTS.index(text)] for text in texts]).fit(TEXTS, LABELS)
    for given in (rows, rows["text"]):
        found = model.label(given).to_frame()
        assert found.index.equals(rows.index) and (found["input"].tolist(), found["label"].tolist()) == (TEXTS, LABELS)
    assert [row.id for row in model.label(rows, id="id")] == list(range(12))
    assert model.predict(rows[["text"]]).tolist() == LABELS


def test_a_classifier_takes_a_frames_features_by_name_or_as_they_are(frame):
    rows = frame({**SERIES, "label": LABELS}, index=INDEX)
    by_name, bare = FewShotClassifier("ncc").fit(load(rows)), FewShotClassifier("ncc").fit(X, LABELS)
    for found in (by_name.label(rows.iloc[:, ::-1]), bare.label(rows), bare.label(frame(X, index=INDEX))):
        assert [(row.id, row.label) for row in found] == list(zip(INDEX, LABELS, strict=True))


def test_every_line_to_predict_gets_a_line():
    model = FewShotClassifier("ncc", encoder=numbered).fit(TEXTS, LABELS)
    found = model.label(table(Path("a.csv"), text=[TEXTS[0], "", TEXTS[1], "", TEXTS[2]]))
    assert [row.note for row in found] == [None, "empty text", None, "empty text", None]


def test_a_text_like_a_formula_is_made_harmless_in_csv_alone():
    model = FewShotClassifier("ncc", encoder=lambda texts: [X[len(text) % 12] for text in texts]).fit(TEXTS, LABELS)
    for name in ("a.csv", "a.jsonl", "a.parquet"):
        model.label(["@ann hello"]).save(name)
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbfid,") and b"'@ann" in Path("a.csv").read_bytes()
    assert json.loads(Path("a.jsonl").read_text())["input"] == "@ann hello"
    assert pq.read_table("a.parquet")["input"].to_pylist() == ["@ann hello"]


def test_a_frames_rows_are_embedded_and_not_its_columns_name(frame):
    emb = embed(frame({"text": TEXTS, "label": LABELS}, index=INDEX), numbered)
    assert by_row(emb) == ROWS and emb.ids.tolist() == INDEX
