import csv
import io
import shlex
from pathlib import Path

import numpy as np
import pytest
from cyclopts import App
from hypothesis import given
from hypothesis import strategies as st
from small_models import save_timm, save_transformers, sentences, write_photos, write_table
from synthetic import blobs

from shotcast import Embeddings, FewShotClassifier, InputError, embed, load
from shotcast.cli import inputs, main
from shotcast.cli.inputs import Source, candidates, read
from shotcast.core.spreadsheets import write_rows


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos():
    pytest.importorskip("timm")
    save_timm(Path("model"))
    return write_photos(Path("photos"))


def run(command):
    return main(shlex.split(command))


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_from_photos_to_predictions(photos, capsys):
    assert run("embed photos --encoder model --layer layer2 --out photos.safetensors") == 0
    assert "9 rows of 48 dimensions in 3 classes" in capsys.readouterr().out
    assert run("fit photos --encoder model --layer layer2 --head cosine --normalize --out fitted") == 0
    expected = FewShotClassifier("cosine", normalize=True).fit(load("photos.safetensors"))
    features = load("photos.safetensors")
    scores = FewShotClassifier.load("fitted").decision_function(features)
    np.testing.assert_allclose(scores, expected.decision_function(features))

    (photos / "cat" / "00.png").write_bytes(b"no image")
    assert run("predict fitted photos --out new.csv") == 0
    rows = table(Path("new.csv").read_text(encoding="utf-8-sig"))
    assert rows.pop(1)["label"] == "" and "1 unreadable image" in capsys.readouterr().err
    assert [row["label"] for row in rows] == [row["id"].split("/")[0] for row in rows] and len(rows) == 9
    assert all(row["runner_up"] != row["label"] and float(row["score"]) > float(row["runner_up_score"]) for row in rows)

    Path("model").rename("moved")
    assert run("predict fitted photos/dog/0.png") == 2 and "--encoder" in capsys.readouterr().err
    assert run("predict fitted photos/dog/0.png photos/cat/1.png photos.safetensors --encoder moved") == 0
    assert [row["label"] for row in table(capsys.readouterr().out)][:3] == ["dog", "cat", "cat"]


def test_features_from_other_weights_are_refused_and_the_output_is_kept(photos, capsys):
    run("fit photos --encoder model --out fitted")
    embed(photos, save_timm(Path("other"), seed=1)).save("other.safetensors")
    Path("new.csv").write_text("earlier")
    for command in ("predict fitted other.safetensors", "predict fitted photos --encoder other"):
        assert run(f"{command} --out new.csv") == 2
        assert "was fitted on features from" in capsys.readouterr().err
    assert Path("new.csv").read_text() == "earlier"


def test_from_texts_to_predictions(capsys):
    pytest.importorskip("transformers")
    save_transformers(Path("model"), "bert")
    emb = embed(write_table(Path("questions.csv"), sentences()), "model")
    assert run("fit questions.csv --encoder model --head ridge --alpha 0.1 --out fitted") == 0
    Path("new.txt").write_text(f"{sentences()[4]}\n\n=my card, why\n")
    capsys.readouterr()
    assert run("predict fitted new.txt questions.csv") == 0
    rows, expected = table(capsys.readouterr().out), FewShotClassifier.load("fitted").predict(emb).tolist()
    assert [row["label"] for row in rows[3:]] == expected and rows[0]["label"] == expected[4]
    assert (rows[1]["note"], rows[2]["input"]) == ("empty text", "'=my card, why")


def test_features_with_no_encoder(capsys):
    emb = blobs(noise=0.1)
    labels = np.array(["=cmd()", "+1", "-x", "@a", "007", "plain"])[emb.codes]
    np.savez("a.npz", features=emb.features, labels=labels)
    np.save("new.npy", emb.features)
    np.save("narrow.npy", emb.features[:, :3])
    assert run("fit a.npz --out fitted") == 0
    capsys.readouterr()
    assert run("predict fitted new.npy") == 0
    shown = [row["label"] for row in table(capsys.readouterr().out)]
    assert shown == [label if label[0].isalnum() else f"'{label}" for label in labels]
    assert run("predict fitted narrow.npy") == 2 and "takes 8 features" in capsys.readouterr().err


def test_a_label_column_in_the_new_rows_is_not_a_feature(capsys):
    Path("a.csv").write_text("width,class,height\n0.5,0,9.5\n0.7,0,9.1\n8.5,1,0.5\n")
    assert run("fit a.csv --out fitted") == 0
    capsys.readouterr()
    assert run("predict fitted a.csv") == 0
    assert [row["label"] for row in table(capsys.readouterr().out)] == ["0", "0", "1"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit a.safetensors --out a.safetensors", "is an input"),
        ("fit a.safetensors --out a.safetensors/b", "Cannot write"),
        ("embed missing --encoder unused --out .", "is a folder"),
        ("embed a.safetensors --out b.npz", "b.safetensors"),
        ("fit a.safetensors --alpha 2 --out b", "no penalty"),
        ("fit a.safetensors --layer x --out b", "Give --encoder too"),
        ("fit a.safetensors --encoder x --out b", "holds features already"),
        ("fit . --encoder x --encoder y --out b", "shotcast compare"),
        ("fit . --out b", "images, text files or shards"),
        ("predict a.safetensors a.safetensors", "Give a shotcast-classifier file"),
    ],
)
def test_bad_commands_get_one_line(capsys, command, message):
    blobs().save("a.safetensors")
    assert run(command) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert len(load("a.safetensors")) == len(blobs())


def test_ctrl_c_leaves_the_earlier_predictions(monkeypatch, capsys):
    def interrupted(file, header, rows):
        file.write("half")
        raise KeyboardInterrupt

    blobs().save("a")
    run("fit a --out fitted")
    Path("new.csv").write_text("earlier")
    monkeypatch.setattr("shotcast.core.spreadsheets.write_rows", interrupted)
    assert run("predict fitted a --out new.csv") == 130 and "Interrupted" in capsys.readouterr().err
    assert Path("new.csv").read_text() == "earlier" and len(list(Path().iterdir())) == 3


@given(st.lists(st.text(st.sampled_from('=+-@\t\r\n ,;"a7é')), min_size=1), st.floats(-1e9, 1e9))
def test_predictions_round_trip_and_no_cell_starts_a_formula(texts, score):
    file = io.StringIO(newline="")
    write_rows(file, ["text", "score"], [(text, score) for text in texts])
    for text, row in zip(texts, table(file.getvalue()), strict=True):
        assert row["text"].removeprefix("'") == text and not row["text"].lstrip().startswith(tuple("=+-@"))
        assert float(row["score"]) == pytest.approx(score, rel=1e-6)


def test_a_source_spells_itself_back():
    app = App(result_action="return_value")

    @app.default
    def parse(*, source: Source = Source()):  # noqa: B008
        return source

    source = Source(label="-my label", metadata=Path("m.csv"), depth=1, encoder=("a", "b"), layer=("x",), cache=False)
    assert app(shlex.join(source.arguments())) == source
    source = Source(test="-t.csv", unlabelled=Path("./-u"), no_label=("-1", "nan"), prompt="query: ", role="r")
    assert app(shlex.join(source.arguments())) == source
    assert Source().arguments() == [] and Source(trust_remote_code=True).arguments() == ["--trust-remote-code"]


def test_candidates_are_named_by_what_differs_and_layers_share_a_pass(photos, monkeypatch):
    passes, encode = [], inputs.encode_with_bar
    monkeypatch.setattr(inputs, "encode_with_bar", lambda *given: passes.append(given[1]) or encode(*given))
    layers = candidates([photos], Source(encoder=("model",), layer=("layer1", "final"), cache=False))
    assert not passes
    assert {name: make().provenance.layer for name, make in layers.items()} == {"layer1": "layer1", "final": None}
    assert passes == ["model"]

    read(photos, Source(encoder=("model",))).save("stored.safetensors")
    mixed = candidates([photos, Path("stored.safetensors")], Source(encoder=("model",)))
    assert list(mixed) == ["model", "stored"] and all(isinstance(make(), Embeddings) for make in mixed.values())
    assert list(candidates([photos], Source(encoder=("a", "b"), layer=("x",)))) == ["a x", "b x"]
    assert list(candidates([Path("a/e.npz"), Path("b/e.npz")], Source())) == ["a/e.npz", "b/e.npz"]
    with pytest.raises(InputError, match="given twice"):
        candidates([photos], Source(encoder=("a", "a")))
