"""Features against each library's documented usage, one example at a time."""

import json
from functools import partial

import numpy as np
import pytest
from PIL import Image
from small_models import MAX_TOKENS, save_sentence_model, save_timm, save_transformers, sentences, write_photos

from shotcast import InputError, embed, load, measure

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
hf = pytest.importorskip("transformers")
st = pytest.importorskip("sentence_transformers")

TEXTS = [*sentences(), "my card " * 20]
LABELS = [n % 3 for n in range(len(TEXTS))]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


def close(emb, expected):
    np.testing.assert_allclose(emb.features, expected, rtol=0, atol=1e-4)
    assert np.ptp(emb.features, axis=0).max() > 1e-3  # the examples differ by far more than the tolerance


def one_by_one(features_of, examples):
    with torch.no_grad():
        return np.stack([features_of(example).numpy().ravel() for example in examples])


def images(emb):
    return [Image.open(path) for path in emb.examples]


def by_timm(name, emb):
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model), is_training=False)
    return one_by_one(lambda image: model(transform(image)[None]), images(emb))


@pytest.mark.parametrize("batch_size", [None, 1, 7])
def test_timm(tmp_path, photos, batch_size):
    emb = embed(photos, save_timm(tmp_path), batch_size=batch_size)
    close(emb, by_timm(f"local-dir:{tmp_path}", emb))
    origin = emb.provenance
    assert (origin.encoder, origin.modality, origin.settings["pooling"]) == (str(tmp_path), "image", "avg")
    assert origin.revision.startswith("sha256:") and origin.settings["preprocessing"]["input_size"] == [3, 32, 32]


@pytest.mark.parametrize(
    ("kind", "pooling", "pick"),
    [
        ("vit", "class token", lambda model, inputs: model(**inputs).last_hidden_state[:, 0]),  # saved with no pooler
        ("dinov2", "pooler output", lambda model, inputs: model(**inputs).pooler_output),
        ("resnet", "pooler output", lambda model, inputs: model(**inputs).pooler_output),
        ("clip", "image projection", lambda model, inputs: model.get_image_features(**inputs).pooler_output),
    ],
)
def test_transformers_on_images(tmp_path, photos, kind, pooling, pick):
    emb = embed(photos, save_transformers(tmp_path, kind))
    model, processor = hf.AutoModel.from_pretrained(tmp_path), hf.AutoImageProcessor.from_pretrained(tmp_path)
    close(emb, one_by_one(lambda image: pick(model, processor(images=image, return_tensors="pt")), images(emb)))
    assert emb.provenance.settings["pooling"] == pooling


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("kind", "pick"),
    [
        ("bert", lambda model, inputs: model(**inputs).last_hidden_state.mean(1)),
        ("gpt2", lambda model, inputs: model(**inputs).last_hidden_state.mean(1)),
        ("t5", lambda model, inputs: model.encoder(**inputs).last_hidden_state.mean(1)),
        ("clip", lambda model, inputs: model.get_text_features(**inputs).pooler_output),
    ],
)
def test_transformers_on_texts_whatever_the_padding_side(tmp_path, kind, pick, side):
    emb = embed(TEXTS, save_transformers(tmp_path, kind, side), labels=LABELS)
    model, tokenizer = hf.AutoModel.from_pretrained(tmp_path), hf.AutoTokenizer.from_pretrained(tmp_path)
    close(emb, one_by_one(lambda text: pick(model, tokenizer(text, truncation=True, return_tensors="pt")), TEXTS))
    assert emb.dataset.caveats == (f"Truncated 1 text to the encoder's limit of {MAX_TOKENS} tokens.",)


@pytest.mark.parametrize("side", ["left", "right"])
def test_sentence_transformers_whatever_the_batch(tmp_path, side):
    folder = save_sentence_model(tmp_path / "model", side)
    model = st.SentenceTransformer(str(folder))
    expected = model.encode(TEXTS, batch_size=1)
    for encoder, batch_size in ((folder, None), (folder, 2), (model, None)):
        emb = embed(TEXTS, encoder, labels=LABELS, batch_size=batch_size, cache=False)
        close(emb, expected)
    close(embed(TEXTS[:1:-3], folder, labels=[0, 1] * 3, cache=False), expected[:1:-3])
    assert emb.provenance.settings["preprocessing"] == {"max_tokens": MAX_TOKENS, "prompt": "why "}


def test_layers_of_a_text_model(tmp_path):
    folder = save_sentence_model(tmp_path / "model")
    found = embed(TEXTS[:9], folder, labels=LABELS[:9], layer=["encoder.layer.0", "final"])
    model, tokenizer = hf.AutoModel.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)

    def first_block(text):
        return (
            model(**tokenizer(f"why {text}", return_tensors="pt"), output_hidden_states=True).hidden_states[1].mean(1)
        )

    close(found["encoder.layer.0"], one_by_one(first_block, TEXTS[:9]))
    assert [emb.provenance.layer for emb in found.values()] == ["encoder.layer.0", None]
    with pytest.raises(InputError, match=r"no layer 'encoder\.layer\.7'.*encoder\.layer\.0, encoder\.layer\.1"):
        embed(TEXTS, folder, labels=LABELS, layer="encoder.layer.7")


def test_padding_that_the_caller_adds_is_not_pooled(tmp_path):
    expected = embed(TEXTS, save_transformers(tmp_path, "bert"), labels=LABELS).features
    model, tokenizer = hf.AutoModel.from_pretrained(tmp_path), hf.AutoTokenizer.from_pretrained(tmp_path)
    padded = partial(tokenizer, padding=True, truncation=True, return_tensors="pt")
    close(embed(TEXTS, model, labels=LABELS, preprocess=padded), expected)


def test_layers_of_an_image_model(tmp_path, photos):
    emb = embed(photos, save_timm(tmp_path), layer="layer2")
    model = timm.create_model(f"local-dir:{tmp_path}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def second_stage(image):
        return model.forward_intermediates(transform(image)[None], indices=[2], intermediates_only=True)[0].mean((2, 3))

    close(emb, one_by_one(second_stage, images(emb)))


def test_a_timm_module_gives_its_features_not_its_logits(tmp_path, photos):
    model = timm.create_model(f"local-dir:{save_timm(tmp_path)}", pretrained=True)
    close(embed(photos, model), embed(photos, tmp_path).features)


def test_weights_that_would_be_random_are_refused(tmp_path, photos):
    config = save_transformers(tmp_path, "vit") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 3}))
    with pytest.raises(InputError, match="would be random"):
        embed(photos, tmp_path)


def test_an_encoder_of_the_other_kind_or_with_broken_weights(tmp_path, photos):
    with pytest.raises(InputError, match="does not embed texts"):
        embed(TEXTS, save_timm(tmp_path / "a"), labels=LABELS)
    with pytest.raises(InputError, match="does not embed images"):
        embed(photos, save_transformers(tmp_path / "b", "bert"))
    (tmp_path / "a" / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="Cannot load"):
        embed(photos, tmp_path / "a")


@pytest.mark.parametrize("library", ["transformers", "sentence-transformers"])
def test_a_models_own_code_does_not_run_unasked(tmp_path, library):
    folder = save_sentence_model(tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    if library == "transformers":
        (folder / "modules.json").unlink()
        config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
        (folder / "config.json").write_text(json.dumps(config))
    else:
        (folder / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Model"}]))
    with pytest.raises(InputError, match="--trust-remote-code"):
        embed(TEXTS, folder, labels=LABELS)
    assert not (tmp_path / "ran").exists()


def from_the_hub(*arguments, **options):
    try:
        return embed(*arguments, **options)
    except InputError as error:
        if "Cannot reach" in str(error):
            pytest.skip("the Hugging Face Hub cannot be reached")
        raise


def test_a_real_image_model(photos):
    emb = from_the_hub(photos, "timm/resnet18.a1_in1k", precision="full")
    close(emb, by_timm("resnet18.a1_in1k", emb))
    assert len(emb.provenance.revision) == 40


def test_a_downloaded_model_needs_no_network(monkeypatch):
    import huggingface_hub as hub

    def no_network(*arguments, **options):
        asked.append(arguments or options)
        raise hub.errors.OfflineModeIsEnabled

    online, asked = from_the_hub(TEXTS, "all-MiniLM-L6-v2", labels=LABELS, cache=False), []
    for module in (hub, hub.file_download):
        monkeypatch.setattr(module, "get_hf_file_metadata", no_network)
    close(embed(TEXTS, "all-MiniLM-L6-v2", labels=LABELS, cache=False), online.features)
    assert 1 <= len(asked) <= 2  # not once for every file that the model might have


def test_banking77_through_minilm(data):
    emb = from_the_hub(data / "banking77" / "test.csv", "all-MiniLM-L6-v2", precision="full")
    assert round(measure(emb).cdnv, 3) == 0.568
    assert emb.labels.tolist() == load(data / "embeddings" / "banking77-test_minilm.npz").labels.tolist()
    close(emb.take(slice(0, None, 50)), st.SentenceTransformer(emb.provenance.encoder).encode(emb.examples[::50]))
