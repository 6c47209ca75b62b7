"""ONNX models as others publish them. The graphs look up a table, so the right features are a line of NumPy."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from small_models import WORDS, sentences, word_tokenizer, write_photos, write_table

from shotcast import FewShotClassifier, InputError, Project, embed, load
from shotcast.cli import main
from shotcast.core.errors import MissingExtraError
from shotcast.data.read.in_memory import as_examples
from shotcast.encoding.exporting import export
from shotcast.encoding.serving import Embedder

onnx = pytest.importorskip("onnx")
pytest.importorskip("tokenizers")

TABLE = np.random.default_rng(0).normal(size=(14, 5)).astype(np.float32)
TEXTS = [*sentences(), "top " * 9 + "fee"]
LABELS = [n % 3 for n in range(len(TEXTS))]


def write(folder, **files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(contents))
    return folder


def save_graph(path, signature, body, weights=()):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> encoder {signature} {{ {body} }}')
    model.graph.initializer.extend(weights)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}_data", size_threshold=0)


def save_lookup(folder, file="onnx/model.onnx", output="last_hidden_state", more="", table=TABLE):
    signature = f"(int32[n, t] input_ids, int64[n, t] attention_mask{more}) => (float[n, t, 5] {output})"
    weights = [onnx.numpy_helper.from_array(table, "table")]
    save_graph(folder / file, signature, f"{output} = Gather(table, input_ids)", weights)
    tokenizer = word_tokenizer()
    tokenizer.enable_padding(length=30)  # as published files often have them
    tokenizer.enable_truncation(3)
    tokenizer.save(str(folder / "tokenizer.json"))
    return write(folder, tokenizer_config={"model_max_length": 8})


def with_modules(folder, pooling, *after):
    kinds = {"Transformer": "", "Pooling": "1_Pooling", **dict.fromkeys(after, "2")}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in kinds.items()]
    return write(folder, modules=modules, **{"1_Pooling/config": pooling})


def looked_up(pool, texts=TEXTS, limit=8):
    return np.array([pool(TABLE[[WORDS.index(word) + 2 for word in text.split()][:limit]]) for text in texts])


def unit_mean(tokens):
    return tokens.mean(0) / np.linalg.norm(tokens.mean(0))


@pytest.mark.parametrize("file", ["onnx/model.onnx", "model.onnx", "encoder-fp32.onnx"])
def test_pooling_that_is_not_stated_is_assumed_and_said(tmp_path, file):
    save_lookup(tmp_path, file)
    for _ in ("computed", "cached"):
        emb = embed(TEXTS, tmp_path, labels=LABELS)
        np.testing.assert_allclose(emb.features, looked_up(unit_mean), atol=1e-6)
        assert [caveat.kind for caveat in emb.dataset.caveats] == ["pooling_assumed", "texts_truncated"]
        assert emb.provenance.settings["pooling"] in emb.dataset.caveats[0]


@pytest.mark.parametrize(
    ("pooling", "after", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [], lambda tokens: tokens[0]),
        ({"pooling_mode": "mean"}, ["Normalize"], unit_mean),
        ({"pooling_mode": ["max"]}, [], lambda tokens: tokens.max(0)),
        ({"pooling_mode_lasttoken": True}, [], lambda tokens: tokens[-1]),
    ],
)
def test_stated_pooling_prompt_limit_and_letter_case(tmp_path, pooling, after, pool):
    prompts = {"prompts": {"query": "why "}, "default_prompt_name": "query"}
    write(
        tmp_path,
        sentence_bert_config={"max_seq_length": 5, "do_lower_case": True},
        config_sentence_transformers=prompts,
    )
    with_modules(save_lookup(tmp_path), pooling, *after)
    for prompt, start in ((None, "why "), ("cash ", "cash ")):
        emb = embed([text.upper() for text in TEXTS], tmp_path, labels=LABELS, prompt=prompt)
        np.testing.assert_allclose(emb.features, looked_up(pool, [start + text for text in TEXTS], 5), atol=1e-6)
        assert [caveat.kind for caveat in emb.dataset.caveats] == ["texts_truncated"]


def keep_weights_in(folder, name):
    graph = folder / "onnx" / "model.onnx"
    model = onnx.load(graph)
    graph.with_name("model.onnx_data").unlink()
    onnx.save(model, graph, save_as_external_data=True, location=name, size_threshold=0)
    return folder


@pytest.mark.parametrize("name", ["model.onnx_data", "model.onnx.data", "model.data", "table"])
def test_new_weights_beside_the_graph_are_not_taken_from_the_cache_and_are_exported(tmp_path, name):
    folder = keep_weights_in(save_lookup(tmp_path / "model"), name)
    first = embed(TEXTS, folder, labels=LABELS)
    export(first.provenance, tmp_path / "out", write_classifier=FewShotClassifier().fit(first).save)
    (folder / "onnx" / name).write_bytes((-TABLE).tobytes())
    np.testing.assert_allclose(embed(TEXTS, folder, labels=LABELS).features, -first.features)
    np.testing.assert_array_equal(embed(TEXTS, tmp_path / "out", labels=LABELS).features, first.features)


def test_the_weights_that_a_graph_names_are_fetched(tmp_path, monkeypatch):
    published = write(keep_weights_in(save_lookup(tmp_path / "hub"), "model.data"), config={})

    def download(repository, file, revision):
        target = tmp_path / ("1" * 40) / file
        target.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copyfile(published / file, target)

    monkeypatch.setattr("shotcast.encoding.hub.download", download)
    monkeypatch.setattr("shotcast.encoding.hub.offers", lambda repository, file, revision: (published / file).exists())
    np.testing.assert_allclose(embed(TEXTS, "someone/model", labels=LABELS).features, looked_up(unit_mean), atol=1e-6)


def test_images_through_a_graph_that_takes_one_at_a_time(tmp_path):
    signature = "(float[1, 3, 4, 6] pixel_values) => (float[1, 72] image_embeds)"
    save_graph(tmp_path / "model" / "model.onnx", signature, "image_embeds = Flatten(pixel_values)")
    steps = {"size": {"height": 4, "width": 6}, "resample": 3, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    emb = embed(write_photos(tmp_path / "photos"), write(tmp_path / "model", preprocessor_config=steps))
    small = np.array([Image.open(path).resize((6, 4)) for path in emb.examples]).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(emb.features, (small.reshape(9, -1) / 255 - 0.5) / 0.25, atol=1e-6)
    with pytest.raises(InputError, match="does not embed texts"):
        embed(TEXTS, tmp_path / "model", labels=LABELS)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: save_lookup(folder, output="logits"), "gives only logits"),
        (lambda folder: save_lookup(folder, more=", int64[n, t] decoder_input_ids"), "also takes decoder_input_ids"),
        (lambda folder: save_lookup(folder, table=TABLE[:3]), "does not run on these examples"),
        (lambda folder: save_lookup(save_lookup(folder, "a.onnx"), "b.onnx"), "several ONNX files: a.onnx, b.onnx"),
        (lambda folder: with_modules(save_lookup(folder), {"pooling_mode": "mean"}, "Dense"), "lacks its modules"),
        (lambda folder: with_modules(save_lookup(folder), {"pooling_mode": "weightedmean"}), "weightedmean"),
        (lambda folder: write(save_lookup(folder), config_sentence_transformers={"truncate_dim": 3}), "truncate_dim"),
        (
            lambda folder: write(
                save_lookup(folder), sentence_bert_config={"processing_kwargs": {"text": {"max_length": 4}}}
            ),
            "processing_kwargs",
        ),
        (lambda folder: write(save_lookup(folder), config={"model_type": "siglip"}), "padding to one length"),
        (lambda folder: (save_lookup(folder) / "onnx" / "model.onnx_data").unlink(), "has no onnx/model.onnx_data"),
        (lambda folder: (save_lookup(folder) / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: (save_lookup(folder) / "tokenizer.json").write_text("{"), "cut short or damaged"),
        (lambda folder: (save_lookup(folder) / "onnx" / "model.onnx").write_text("cut"), "Cannot load"),
    ],
)
def test_models_that_cannot_serve(tmp_path, make, message):
    make(tmp_path)
    with pytest.raises(InputError, match=message):
        embed(TEXTS, tmp_path, labels=LABELS)


def test_a_tokenizers_library_with_another_interface_is_named(tmp_path, monkeypatch):
    save_lookup(tmp_path)
    monkeypatch.setattr("tokenizers.__version__", "1.0.1")
    with pytest.raises(MissingExtraError, match=r"tokenizers 1\.0\.1.*tokenizers<1"):
        embed(TEXTS, tmp_path, labels=LABELS)


def test_an_onnx_encoder_is_exported_with_its_caveat(tmp_path):
    emb = embed(TEXTS, save_lookup(tmp_path / "model"), labels=LABELS)
    export(emb.provenance, tmp_path / "out", write_classifier=FewShotClassifier().fit(emb).save)
    (tmp_path / "model").rename(tmp_path / "gone")
    rows = Embedder(emb.provenance, encoder=tmp_path / "out")(as_examples(TEXTS, "text")).layers["final"]
    np.testing.assert_array_equal(rows.values, emb.features)
    assert rows.caveats == emb.dataset.caveats


def test_a_sentence_models_graph_stands_in_where_its_library_is_absent(tmp_path):
    folder = with_modules(save_lookup(tmp_path / "model"), {"pooling_mode": "mean"}, "Normalize")
    (folder / "model.safetensors").touch()
    script = """
import os, sys, shotcast
sys.modules["sentence_transformers"] = None
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
shotcast.embed(*sys.argv[1:3]).save(sys.argv[3])
assert "torch" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    arguments = [write_table(tmp_path / "texts.csv", TEXTS), folder, tmp_path / "out.safetensors"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    np.testing.assert_allclose(load(tmp_path / "out.safetensors").features, looked_up(unit_mean), atol=1e-6)


def test_a_real_model_from_the_hub(data):
    reference = load(data / "embeddings" / "banking77-test_minilm.npz").take(slice(0, None, 40))
    texts = embed(data / "banking77" / "test.csv", lambda texts: np.ones((len(texts), 1))).examples[::40]
    try:
        emb = embed(texts, "Xenova/all-MiniLM-L6-v2", labels=reference.labels)
    except InputError as error:
        if "Cannot reach" not in str(error):
            raise
        pytest.skip("the Hugging Face Hub cannot be reached")
    np.testing.assert_allclose(emb.features, reference.features, atol=1e-3)  # the reference is float16


def test_e5_gets_its_prompt_unless_a_classifier_was_fitted_without(tmp_path):
    folder = save_lookup(tmp_path / "e5-small-v2")
    bare = embed(TEXTS, folder, labels=LABELS, prompt="")
    for _ in ("computed", "cached"):
        emb = embed(TEXTS, folder, labels=LABELS)
        assert "prompt_assumed" in [caveat.kind for caveat in emb.dataset.caveats]
    asked = embed(TEXTS, folder, labels=LABELS, prompt="query: ", cache=False)
    assert emb.provenance == asked.provenance and not np.allclose(emb.features, bare.features)
    earlier = replace(bare.provenance, settings={k: v for k, v in bare.provenance.settings.items() if k != "prompt"})
    for origin, expected in ((emb.provenance, asked), (earlier, bare)):
        export(origin, tmp_path / "out", write_classifier=Path.touch)
        for encoder in (None, tmp_path / "out"):
            rows = Embedder(origin, encoder=encoder)(as_examples(TEXTS, "text")).layers["final"]
            np.testing.assert_array_equal(rows.values, expected.features)


THAI = [f"{ask} {end}" for ask in ("ลืมรหัสผ่าน", "ขอคืนเงินได้ไหม", "my เข้าสู่ระบบไม่ได้") for end in ("ครับ", "ค่ะ")]


def test_a_pile_in_a_script_that_the_encoder_lacks_is_refused(tmp_path, capsys):
    folder, pile = save_lookup(tmp_path / "model"), tmp_path / "pile.csv"
    pile.write_text("\n".join(["text", *THAI, "my card"]), encoding="utf-8")
    assert main(["suggest", str(pile), "--encoder", str(folder), "--out", str(tmp_path / "sheet.csv")]) == 2
    assert "multilingual" in capsys.readouterr().err and not (tmp_path / "sheet.csv").exists()

    mixed = embed([*TEXTS, *THAI, "where is my card é 💳💳💳"], folder)
    assert "script of 6 texts" in " ".join(mixed.dataset.caveats)
    with pytest.raises(InputError, match="script of 6 of these 6 texts"):
        embed(THAI, folder)  # from the cache
    served = Embedder(mixed.provenance)(as_examples(THAI, "text")).layers["final"]
    assert len(served) == 6 and "texts_unread" in [caveat.kind for caveat in served.caveats]


@pytest.mark.parametrize("command", ["add books pile.csv", "label pile.csv --project books --port 0 --no-browser"])
def test_a_project_refuses_such_a_pile_and_then_takes_another_encoder(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shotcast.cli.label.run", lambda *_: None)
    Path("pile.csv").write_text("\n".join(["text", *THAI, "my card"]), encoding="utf-8")
    save_lookup(Path("english"))
    assert main([*command.split(), "--encoder", "english"]) == 2 and "multilingual" in capsys.readouterr().err
    tokenizer = save_lookup(Path("thai")) / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace("[UNK]", "[ANY]"))
    assert main([*command.split(), "--encoder", "thai"]) == 0
    assert len(project := Project("books")) == 7 and project.encoder.endswith("thai")


def test_a_kill_while_exporting_again_leaves_the_old_export_or_the_new(tmp_path, monkeypatch):
    folders = save_lookup(tmp_path / "a"), keep_weights_in(save_lookup(tmp_path / "b", table=-TABLE), "other.data")
    old, new = (
        FewShotClassifier().fit(embed(TEXTS, folder, labels=[f"{folder.name}{n}" for n in LABELS]))
        for folder in folders
    )
    old.export(out := tmp_path / "out")
    states = []

    def remembering(change):
        def changed(*arguments, **options):
            files = (path for path in out.rglob("*") if path.is_file())
            states.append({path.relative_to(out): path.read_bytes() for path in files})
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, remembering(getattr(os, name)))
        new.export(out)
    found = []
    for number, state in enumerate(dict.fromkeys(frozenset(state.items()) for state in states)):
        left = tmp_path / str(number)
        for name, contents in state:
            (left / name).parent.mkdir(exist_ok=True, parents=True)
            (left / name).write_bytes(contents)
        found.append(
            [model.predict(TEXTS).tolist() for model in (old, new)].index(
                FewShotClassifier.load(left).predict(TEXTS).tolist()
            )
        )
        new.export(left)
        assert sorted(os.listdir(left)) == sorted(os.listdir(out))
    assert found == sorted(found) and found[0] == 0 and found.count(1) > 5
