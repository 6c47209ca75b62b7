"""What becomes of the labels in a user's file, wherever in it they are."""

from pathlib import Path

import numpy as np
import pytest
from tables import SERIES, X, caveat, kinds, numbered, png, table, write

from shotcast import Embeddings, InputError, embed, load
from shotcast.cli import main
from shotcast.data.read.loading import read_rows
from shotcast.data.rows import Layout


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def csv(labels, name="a.csv"):
    return table(Path(name), **{column: cells[: len(labels)] for column, cells in SERIES.items()}, label=labels)


def from_table(labels, **options):
    return load(csv(labels), **options)


def from_arrays(labels, **options):
    np.savez("a.npz", features=X[: len(labels)], labels=np.array(labels, "S"))
    return load("a.npz", **options)


def from_label_file(labels, **options):
    np.save("a.npy", X[: len(labels)])
    return load("a.npy", write(Path("y.txt"), "\n".join(labels)), **options)


def from_metadata(labels, **options):
    Embeddings(X[: len(labels)], np.arange(len(labels))).save("stored")
    return load("stored", metadata=table(Path("b.csv"), row=range(len(labels)), label=labels), **options)


def from_folders(labels, **options):
    for row, label in enumerate(labels):
        write(Path("tree", label, f"{row}.png"), png(row))
    emb = embed("tree", numbered, **options)
    return emb.take(np.argsort(emb.features[:, 0]))


@pytest.fixture(params=[from_table, from_arrays, from_label_file, from_metadata, from_folders])
def read(request):
    return request.param


def test_spaces_and_decimals_make_no_class(read):
    emb = read(["ice cream", "0.0", "ice  cream", "ice cream ", "0.0", "0", "ice cream", "1 2", "12"])
    assert emb.labels.tolist() == ["ice cream", "0", "ice cream", "ice cream", "0", "0", "ice cream", "1 2", "12"]
    assert "'0.0' as '0'" in caveat(emb, "labels_merged")


def test_the_form_of_a_letter_makes_no_class_and_a_full_stop_is_named():
    emb = from_table(["fee", "\uff46\uff45\uff45", "fee", "x2", "x\xb2", "fee.", "caf\xe9", "cafe\u0301", "caf\xe9"])
    assert emb.labels.tolist() == ["fee", "fee", "fee", "x2", "x\xb2", "fee.", *["caf\xe9"] * 3]
    assert "'fee' / 'fee.'" in caveat(emb, "alike_labels")


def test_letter_case_is_asked_about(read):
    labels = ["cat", "Cat", "dog", "Cat"]
    with pytest.raises(InputError, match=r"'Cat' / 'cat'.*--label-case merge.*--label-case keep"):
        read(labels)
    assert read(labels, label_case="merge").labels.tolist() == ["Cat", "Cat", "dog", "Cat"]
    assert read(labels, label_case="keep").labels.tolist() == labels
    with pytest.raises(InputError, match="label_case must be one of"):
        read(labels, label_case="lower")


def test_nan_is_no_label_unless_it_is_kept(read):
    emb = read(["eng", "nan", "fra", "eng"])
    assert (emb.labels.tolist(), len(emb.unlabelled)) == (["eng", "fra", "eng"], 1)
    assert read(["eng", "nan", "fra", "eng"], keep_label="nan").classes == ("eng", "fra", "nan")


def test_minus_one_among_class_numbers_is_asked_about(read):
    labels = ["0", "-1", "1", "2"]
    with pytest.raises(InputError, match=r"--no-label=-1.*--keep-label=-1"):
        read(labels)
    assert read(labels, no_label=-1).labels.tolist() == ["0", "1", "2"]
    assert read(labels, keep_label=-1).labels.tolist() == labels


def test_minus_one_is_asked_about_where_the_numbers_have_names():
    np.savez("a.npz", features=X[:4], labels=[1, -1, 0, 1], class_names=["fox", "owl"])
    with pytest.raises(InputError, match="--keep-label=-1"):
        load("a.npz")
    assert load("a.npz", no_label=-1).labels.tolist() == ["owl", "fox", "owl"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["lost card", "lost_card"], ["alike_labels"]),
        (["007", "7", "1-2", "12", "1.5", "15", "1", "1.000"], []),
        (["-1", "1"], []),
        (["-2", "-1", "0", "1"], []),
        (["NA", "EU"], []),
        (["cat", "unknown"], ["placeholder_label"]),
        (["[0.5, 1.5]", "[draft]"], []),
        (["haze", "road", "haze road"], ["several_labels"]),
        (["tabby, tabby cat", "tiger cat", "birds/crow", "birds/owl", "c", "c++"], []),
    ],
)
def test_what_cannot_be_known_stays_as_it_is(labels, expected):
    rows = read_rows(csv(labels), Layout())
    assert (rows.labels.tolist(), kinds(rows)) == (labels, expected)


def test_a_test_file_is_spelt_as_the_first():
    csv(["ice cream", "dog"])
    test = csv(["icecream", "Dog", "Dog"], "test.csv")
    with pytest.raises(InputError, match="'Dog' / 'dog'"):
        load("a.csv", test=test)
    assert load("a.csv", test=test, label_case="merge").labels.tolist()[2:] == ["ice cream", "dog", "dog"]
    emb = load("a.csv", test=csv(["dog", "nan", "dog "], "test.csv"))
    assert (emb.labels.tolist(), emb.rounds.blank_tests) == (["ice cream", "dog", "dog", "dog"], 1)


@pytest.mark.parametrize("labels", [["cat", "Cat", "cat ", "nan", "0", "0.0"], [-1, 0, 1, 2]])
def test_stored_labels_stand(labels):
    Embeddings(X[: len(labels)], labels).save("stored")
    assert load("stored").labels.tolist() == labels


@pytest.mark.parametrize(
    ("labels", "answer", "said"),
    [
        (["-1", "0", "1"], "--keep-label=-1", "12 rows in 3 classes"),
        (["-1", "0", "1"], "--no-label=-1", "(4 unlabelled) in 2 classes"),
        (["a", "A", "b"], "--label-case=merge", "12 rows in 2 classes"),
    ],
)
def test_a_command_asks_and_takes_the_answer(capsys, labels, answer, said):
    command = ["fit", str(csv(labels * 4)), "--out", "model"]
    assert main(command) == 2
    assert main([*command, answer]) == 0
    assert said in capsys.readouterr().err
