"""The layer "auto": the last layer with inner ones beside it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from small_models import save_sentence_model, save_timm, save_transformers, sentences, write_photos
from tiny import image_folder, tiny_recipe

from shotcast import FewShotClassifier, InputError, embed, load, pretraining
from shotcast.core.result_files import plain
from shotcast.data.identity import check_same_encoder
from shotcast.data.provenance import read_provenance
from shotcast.data.read.in_memory import as_examples
from shotcast.encoding.depths import inner_layers
from shotcast.encoding.exporting import export
from shotcast.encoding.serving import Embedder

torch = pytest.importorskip("torch")
hf = pytest.importorskip("transformers")
timm = pytest.importorskip("timm")

TEXTS = sentences()
LABELS = [n % 3 for n in range(len(TEXTS))]


def every_layer(emb):
    return emb.dataset.features.whole.view(emb.rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_sentence_model(tmp_path_factory.mktemp("taps") / "model", depth=6)


def test_the_taps_are_the_hidden_states_at_two_thirds_and_a_third(model, tmp_path):
    emb = embed(TEXTS, model, labels=LABELS, layer="auto")
    bert, tokenizer = hf.AutoModel.from_pretrained(model), hf.AutoTokenizer.from_pretrained(model)
    for text, found in zip(TEXTS, every_layer(emb), strict=True):
        states = bert(torch.tensor([tokenizer.encode(f"why {text}")]), output_hidden_states=True).hidden_states
        np.testing.assert_allclose(found, torch.cat([states[n][0].mean(0) for n in (6, 4, 2)]).detach(), atol=1e-5)
    origin, last = emb.provenance, embed(TEXTS, model, labels=LABELS, cache=False).provenance
    assert (origin.layer, origin.taps) == ("auto", (("final", 16), ("encoder.layer.3", 16), ("encoder.layer.1", 16)))
    assert origin.last_layer() == last == last.last_layer()
    assert read_provenance(json.loads(json.dumps(plain(origin)))) == origin
    emb.save(tmp_path / "e.safetensors")
    assert load(tmp_path / "e.safetensors").provenance == origin
    for other in (last, replace(origin, taps=origin.taps[:2])):
        with pytest.raises(InputError, match=r"layer final \+ encoder.layer.3 \+ encoder.layer.1"):
            check_same_encoder(origin, other)


def test_cached_taps_serve_again_and_serve_the_last_layer(model, monkeypatch):
    last = embed(TEXTS, model, labels=LABELS, cache=False)
    first = embed(TEXTS, model, labels=LABELS, layer="auto")
    monkeypatch.delattr("shotcast.encoding.pipeline.running")
    for layer, expected in (("auto", first), (None, last)):
        again = embed(TEXTS, model, labels=LABELS, layer=layer)
        np.testing.assert_array_equal(every_layer(again), every_layer(expected))
        assert again.provenance == expected.provenance


@pytest.mark.parametrize("kind", ["timm", "resnet", "vit", "clip", "run"])
def test_picture_encoders(tmp_path, kind):
    photos, folder = write_photos(tmp_path / "photos"), tmp_path / "model"
    if kind == "run":
        pretraining.train(tiny_recipe(image_folder(tmp_path / "tiles"), epochs=1), folder)
    else:
        save_timm(folder) if kind == "timm" else save_transformers(folder, kind, depth=3)
    emb = embed(photos, folder, layer="auto", cache=False)
    apart = embed(photos, folder, layer=[name for name, _ in emb.provenance.taps], cache=False)
    np.testing.assert_array_equal(every_layer(emb), np.hstack([each.features for each in apart.values()]))
    np.testing.assert_array_equal(emb.features, apart["final"].features)
    assert 1 < every_layer(emb).shape[1] / emb.dimensions <= 3
    assert kind != "clip" or list(apart) == ["final", "vision_model.encoder.layers.1"]  # a third would be too wide


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet18", ["layer3.1", "layer2.0"]),
        ("efficientnet_b0", ["blocks.4.2", "blocks.3.0"]),
        ("convnext_atto", ["stages.2", "stages.1"]),
        ("vit_tiny_patch16_224", ["blocks.7", "blocks.3"]),
    ],
)
def test_the_blocks_of_known_networks(name, expected):
    with torch.device("meta"):
        assert inner_layers(timm.create_model(name), "") == expected


def test_the_callers_stack_of_layers():
    nn, inputs = torch.nn, torch.rand(6, 3, generator=torch.Generator().manual_seed(0))
    stack = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True), nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 6))
    emb = embed(list(inputs), stack, labels=[0, 1] * 3, layer="auto")
    expected = torch.cat([stack(inputs), stack[:3](inputs), stack[0](inputs)], dim=1)
    np.testing.assert_allclose(every_layer(emb), expected.detach(), atol=1e-6)


@pytest.mark.parametrize("kind", ["function", "one block"])
def test_with_no_inner_layers_it_is_the_last_layer_and_says_so(tmp_path, kind):
    encoder = save_transformers(tmp_path, "t5") if kind == "one block" else lambda texts: [[len(t), 1] for t in texts]
    emb, last = (embed(TEXTS, encoder, labels=LABELS, layer=layer) for layer in ("auto", None))
    np.testing.assert_array_equal(every_layer(emb), last.features)
    assert emb.provenance == last.provenance
    assert [[caveat.kind for caveat in each.dataset.caveats] for each in (emb, last)] == [["last_layer_only"], []]


def test_an_export_carries_the_taps_and_gives_the_last_layer_too(model, tmp_path):
    tapped, last = (embed(TEXTS, model, labels=LABELS, layer=layer) for layer in ("auto", None))
    export(tapped.provenance, tmp_path / "a", write_classifier=FewShotClassifier().fit(tapped).save)
    export(last.provenance, tmp_path / "b", write_classifier=FewShotClassifier().fit(last).save, encoder=tmp_path / "a")
    for emb in (tapped, last):
        for encoder in (None, tmp_path / "a", tmp_path / "b"):
            embedder = Embedder(emb.provenance, encoder=encoder)
            rows = embedder(as_examples(TEXTS, "text")).layers[embedder.layer]
            np.testing.assert_allclose(rows.values, every_layer(emb), atol=1e-5)
            assert replace(rows.provenance, encoder=str(model)) == emb.provenance and not rows.caveats
