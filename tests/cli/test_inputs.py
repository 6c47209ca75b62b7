import json
from pathlib import Path

import numpy as np
import pytest
from tables import LABELS, SERIES, TEXTS, X, table, write

from shotcast import Embeddings, FewShotClassifier, InputError, Unlabelled, evaluate, load, measure, validate
from shotcast.cli import main
from shotcast.cli.inputs import Source, read, read_pool


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_line_says_what_was_read(capsys):
    table(Path("a.csv"), **SERIES, intent=["-1", *LABELS[1:]], date=["today"] * 12, id=range(12))
    table(Path("b.csv"), **{name: -cells[:3] for name, cells in SERIES.items()}, intent=LABELS[:3])
    assert main(["embed", "a.csv", "--no-label", "-1", "--test", "b.csv", "--out", "c"]) == 0
    assert capsys.readouterr().err == (
        "Read 12 rows (1 unlabelled) in 3 classes from a.csv (4 dimensions; features: 'emb_0' to 'emb_3'; "
        "labels: 'intent'; ids: 'id'; not used: 'date'), and 3 rows (3 test) in 3 classes from b.csv "
        "(4 dimensions; features: 'emb_0' to 'emb_3'; labels: 'intent').\n"
    )
    assert repr(load("c")) == "Embeddings(14 rows, 4 dimensions, 3 classes, 3 test, 1 unlabelled)"


def test_a_pool_may_have_no_labels_or_one_class(capsys):
    for labels, classes, rows in (({}, 0, range(12)), ({"label": ["oak"] * 2 + [""] * 10}, 1, range(2, 12))):
        pool = read_pool(table(Path("a.csv"), **SERIES, text=TEXTS, **labels), Source())
        assert (len(pool.task), pool.known.sum()) == (classes, 12 - len(rows))
        rest = Unlabelled.of(pool)
        assert (rest.ids.tolist(), rest.examples) == (list(rows), tuple(TEXTS[rows[0] :]))
    np.save("b.npy", X)
    assert main(["embed", "b.npy", "--out", "b"]) == 0 and "with no labels" in capsys.readouterr().out
    with pytest.raises(InputError, match="no labels"):
        read(Path("b"), Source())


def test_no_output_replaces_a_file_that_was_read():
    np.save("x.npy", X)
    labels = write(Path("labels.txt"), "\n".join(LABELS))
    shard = table(Path("shards/0.csv"), **SERIES, label=LABELS)
    for path, source, output in (
        ("x.npy", Source(), labels),
        ("shards", Source(), shard),
        ("x.npy", Source(test="shards"), shard),
    ):
        with pytest.raises(InputError, match="would be lost"):
            read(Path(path), source, [None, output])
    assert len(read(Path("x.npy"), Source(), [write(Path("notes.txt"), "Any other file")])) == 12


def blobs(rows):
    labels = np.arange(rows) % 3
    return np.random.default_rng(0).normal(size=(rows, 8)) + np.eye(8)[labels], labels


def columns(features):
    return {f"emb_{index}": column for index, column in enumerate(features.T)}


def validated(*words):
    assert main(["validate", *words, "--head", "ncc", "--json", "result.json"]) == 0
    return json.loads(Path("result.json").read_text())["result"]["accuracy"]


@pytest.mark.parametrize("name", ["a.csv", "a.npz", "a.npy", "shards", "stored", "stored with groups"])
def test_group_none_counts_every_copy_in_any_input(name):
    features, labels = (np.repeat(each, 3, axis=0) for each in blobs(30))
    for path in ("a.csv", "shards/0.csv"):
        table(Path(path), **columns(features), label=labels)
    np.savez("a.npz", features=features, labels=labels)
    np.save("a.npy", features)
    np.save("a_labels.npy", labels)
    Embeddings(features, labels).save("stored")
    Embeddings(features, labels, groups=np.arange(90) // 3).save("stored with groups")
    together, apart = (
        validate(Embeddings(features, labels, groups=groups), head="ncc").accuracy for groups in (None, "none")
    )
    assert validated(name) == pytest.approx(together) != apart
    assert validated(name, "--group", "none") == pytest.approx(apart)
    assert main(["embed", name, "--group", "none", "--out", "again"]) == 0
    assert load("again").dataset.repeats and load("again").groups is None


def test_a_split_named_test_is_kept_from_the_classifier_and_pooled_for_the_encoder():
    features, labels = blobs(90)
    for name, rows in (("test", slice(30)), ("train", slice(30, None))):
        table(Path(f"data/{name}.csv"), **columns(features[rows]), label=labels[rows])
    assert main(["embed", "data", "--out", "stored"]) == 0
    pooled, alone = Embeddings(features, labels), FewShotClassifier("ncc").fit(features[30:], labels[30:])
    for name in ("data", "stored"):
        assert main(["fit", name, "--head", "ncc", "--out", "model"]) == 0
        model = FewShotClassifier.load("model")
        np.testing.assert_allclose(model.predict_proba(features), alone.predict_proba(features), atol=1e-5)
        assert model.guarantee_ is not None and alone.guarantee_ is None
        assert measure(load(name)).cdnv == pytest.approx(measure(pooled).cdnv)
        assert evaluate(load(name), ways=3, shots=2).accuracy == evaluate(pooled, ways=3, shots=2).accuracy
