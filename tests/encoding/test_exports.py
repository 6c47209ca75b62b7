"""An export gives its original's features, or is not written."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from small_models import save_sentence_model, save_timm, save_transformers, sentences, word_tokenizer, write_photos
from tiny import image_folder, tiny_recipe

from shotcast import FewShotClassifier, InputError, embed, pretraining
from shotcast.data.read.in_memory import as_examples
from shotcast.encoding import graphs
from shotcast.encoding.export_folder import open_export
from shotcast.encoding.exporting import export
from shotcast.encoding.serving import Embedder

torch = pytest.importorskip("torch")
st = pytest.importorskip("sentence_transformers")

TEXTS = [*sentences(), "", "my card " * 500, "卡 is lost", " cash\n"]
LABELS = [n % 3 for n in range(len(TEXTS))]


def exported(emb, folder, **options):
    return export(emb.provenance, folder, write_classifier=FewShotClassifier().fit(emb).save, **options)


def check_features(emb, folder, examples):
    embedder = Embedder(emb.provenance, encoder=open_export(folder)[1])
    rows = embedder(as_examples(examples, emb.provenance.modality)).layers[embedder.layer]
    np.testing.assert_allclose(rows.values, emb.features, atol=1e-5)
    assert np.ptp(emb.features, axis=0).max() > 1e-3
    assert rows.caveats == emb.dataset.caveats


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A sentence model with every kind of step: a prompt that pooling leaves out, a dense layer and normalising."""
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

    folder = tmp_path_factory.mktemp("original")
    steps = [Pooling(16, include_prompt=False), Dense(16, 6), Normalize()]
    model = st.SentenceTransformer(modules=[st.SentenceTransformer(str(save_sentence_model(folder / "a")))[0], *steps])
    model.save(str(folder / "model"), create_model_card=False)
    emb = embed(TEXTS, folder / "model", labels=LABELS, prompt="top up ", cache=False)
    checked = exported(emb, folder / "export")
    assert checked.difference < 1e-5 and checked.examples > 15
    return emb, folder / "export"


@pytest.fixture
def emb(original):
    return original[0]


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[1], tmp_path / "export")


def test_a_sentence_model(emb, folder):
    check_features(emb, folder, TEXTS)
    assert [caveat.kind for caveat in emb.dataset.caveats] == ["rows_left_out", "texts_truncated"]
    assert str(Path(torch.__file__).parent).encode() not in (folder / "encoder.onnx").read_bytes()


def test_a_layer_of_a_transformers_model(tmp_path):
    model = save_transformers(tmp_path / "model", "gpt2", side="left")
    emb = embed(TEXTS, model, labels=LABELS, layer="h.0", prompt="why ")
    exported(emb, tmp_path / "export")
    shutil.rmtree(model)
    check_features(emb, tmp_path / "export", TEXTS)
    assert embed(TEXTS, tmp_path / "export", labels=LABELS).provenance.layer == "h.0"


@pytest.mark.parametrize("kind", ["timm", "a layer of a timm module", "run"])
def test_image_encoders(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(torch.backends, "fp32_precision", "ieee")
    timm = pytest.importorskip("timm")
    photos = write_photos(tmp_path / "photos")
    Image.open(photos / "cat" / "0.png").convert("LA").resize((300, 3)).save(photos / "cat" / "strip.png")
    model, layer = save_timm(tmp_path / "model"), None
    if kind == "run":
        model = tmp_path / "run"
        pretraining.train(
            tiny_recipe(image_folder(tmp_path / "tiles"), epochs=1, views=2, power=0.5, normalize=True), model
        )
    if kind == "a layer of a timm module":
        model, layer = timm.create_model(f"local-dir:{model}", pretrained=True), "layer2.0.bn1"
    emb = embed(photos, model, layer=layer)
    exported(emb, tmp_path / "export", encoder=model if layer else None)
    check_features(emb, tmp_path / "export", emb.examples)
    assert not layer or model.training


def test_an_export_is_an_encoder_to_fit_on_too(emb, folder):
    again = embed(TEXTS, folder, labels=LABELS)
    assert again.provenance == replace(emb.provenance, encoder=str(folder))
    assert not os.listdir(os.environ["SHOTCAST_CACHE"])
    np.testing.assert_allclose(
        Embedder(again.provenance)(as_examples(TEXTS, "text")).layers["final"].values, again.features
    )
    for options, message in (
        ({"prompt": "why "}, "exported with the prompt 'top up '"),
        ({"layer": "encoder.layer.0"}, "no layers to choose from"),
        ({"device": "cuda"}, "runs on the CPU"),
    ):
        with pytest.raises(InputError, match=message):
            embed(["top up"] * 2, folder, labels=[0, 1], **options)


@pytest.mark.parametrize(
    "fault",
    [
        lambda features, batch: features * 1.001,
        lambda features, batch: features[::-1],
        lambda features, batch: features + (len(features) > 2),
        lambda features, batch: features + (batch["input_ids"].shape[1] > 10),
        lambda features, batch: features * np.nan,
        lambda features, batch: features[:, 1:],
    ],
)
def test_features_that_differ_are_refused_and_the_earlier_export_stays(emb, folder, monkeypatch, fault):
    def faulty(graph, session, **described):
        encoder = graphs.graph_encoder(graph, session, **described)
        if graph.path.parent == folder:
            return encoder
        return replace(encoder, forward=lambda batch: fault(encoder.forward(batch), batch))

    monkeypatch.setattr("shotcast.encoding.export_folder.graph_encoder", faulty)
    with pytest.raises(InputError, match="does not match its original"):
        exported(emb, folder, encoder=folder)
    assert os.listdir(folder.parent) == ["export"]
    check_features(emb, folder, TEXTS)


def test_an_export_replaces_only_an_export(emb, folder, tmp_path):
    exported(emb, folder, encoder=folder)
    assert os.listdir(tmp_path) == ["export"]
    check_features(emb, folder, TEXTS)
    (folder / "notes.txt").touch()
    for target, message in ((folder, "holds notes.txt"), (tmp_path, "holds export"), (folder / "notes.txt", "Cannot")):
        with pytest.raises(InputError, match=message):
            exported(emb, target, encoder=folder)


def test_ctrl_c_leaves_nothing(emb, folder, tmp_path):
    def interrupted(path):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(emb.provenance, tmp_path / "new", write_classifier=interrupted, encoder=folder)
    assert os.listdir(tmp_path) == ["export"]


def test_what_cannot_be_exported(emb, tmp_path):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    def lengths(examples):
        return [[len(str(example)), 1] for example in examples]

    photos, vit = write_photos(tmp_path / "photos"), save_transformers(tmp_path / "vit", "vit")
    static = st.SentenceTransformer(modules=[StaticEmbedding(word_tokenizer(), embedding_dim=4)])
    for fitted, encoder, message in (
        (embed(TEXTS, static, labels=LABELS, layer="auto"), static, "static embedding model"),
        (embed(TEXTS, lengths, labels=LABELS), lengths, "is a function"),
        (embed(photos, lengths), lengths, "is a function"),
        (embed(TEXTS, lengths, labels=LABELS, preprocess=list), lengths, "its own preprocessing"),
        (embed(photos, vit), None, "others resize with torch"),
        (emb, save_sentence_model(tmp_path / "other"), "was fitted on features from"),
    ):
        with pytest.raises(InputError, match=message):
            exported(fitted, tmp_path / "export", encoder=encoder)
    assert not (tmp_path / "export").exists()


def edited(folder, **changes):
    record = folder / "export.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | changes))


def flip_a_weight(folder):
    weights = bytearray((folder / "encoder.onnx.data").read_bytes())
    weights[100] ^= 1
    (folder / "encoder.onnx.data").write_bytes(weights)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_weight, "encoder.onnx.data is missing, or is not the file"),
        (lambda folder: (folder / "classifier.safetensors").write_bytes(b"other"), "classifier.safetensors is missing"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json is missing"),
        (lambda folder: (folder / "export.json").unlink(), "has no export.json"),
        (lambda folder: (folder / "export.json").write_text('{"format'), "cut short or damaged"),
        (lambda folder: edited(folder, graph={}), "cut short or damaged"),
        (lambda folder: edited(folder, original=None), "cut short or damaged"),
        (lambda folder: edited(folder, version=3), "Upgrade shotcast"),
        (lambda folder: edited(folder, format="other"), "not the record of an export"),
    ],
)
def test_a_damaged_export(emb, folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        check_features(emb, folder, TEXTS)
