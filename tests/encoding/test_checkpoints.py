"""Checkpoints out of the ordinary, and what makes one another: its files and its prompt."""

import hashlib
import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from small_models import save_sentence_model, save_transformers, sentences, write_photos

from shotcast import InputError, embed
from shotcast.data import modality
from shotcast.data.identity import check_same_encoder
from shotcast.data.read.in_memory import as_examples
from shotcast.encoding.checkpoints import locate
from shotcast.encoding.serving import Embedder

torch = pytest.importorskip("torch")
hf = pytest.importorskip("transformers")
st = pytest.importorskip("sentence_transformers")

TEXTS = sentences()
LABELS = [n % 3 for n in range(len(TEXTS))]


def close(emb, expected):
    np.testing.assert_allclose(emb.features, expected, rtol=0, atol=1e-4)
    assert np.ptp(emb.features, axis=0).max() > 1e-3


def text_by_text(folder, kind, pick, texts=TEXTS):
    model, tokenizer = getattr(hf, kind).from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return torch.cat(
            [pick(model(torch.tensor([tokenizer.encode(text)]), output_hidden_states=True)) for text in texts]
        )


def mean_token(output):
    return output.hidden_states[-1].mean(1)


@pytest.mark.parametrize(
    ("saved", "kind", "pick"),
    [
        ("t5 encoder", "T5EncoderModel", mean_token),
        ("dpr questions", "DPRQuestionEncoder", lambda output: output.pooler_output),
        ("dpr passages", "DPRContextEncoder", lambda output: output.pooler_output),
        ("mamba", "MambaForCausalLM", mean_token),
        ("clip projected texts", "CLIPTextModelWithProjection", lambda output: output.text_embeds),
        ("clip texts", "CLIPTextModel", lambda output: output.last_hidden_state.mean(1)),
    ],
)
def test_checkpoints_that_are_part_of_a_model_or_no_transformer(tmp_path, saved, kind, pick):
    close(embed(TEXTS, save_transformers(tmp_path, saved), labels=LABELS), text_by_text(tmp_path, kind, pick))


def test_the_picture_half_of_clip_keeps_its_projection(tmp_path):
    folder = save_transformers(tmp_path / "model", "clip projected")
    emb = embed(write_photos(tmp_path / "photos"), folder)
    inputs = hf.AutoImageProcessor.from_pretrained(folder)([*map(Image.open, emb.examples)], return_tensors="pt")
    close(emb, hf.CLIPVisionModelWithProjection.from_pretrained(folder)(**inputs).image_embeds.detach())


def test_apples_gpu_running_out_of_memory_is_told_as_that(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn.Linear, "forward", Mock(side_effect=RuntimeError("MPS backend out of memory (...)")))
    with pytest.raises(InputError, match=r"ran out of memory at \d+ examples"):
        embed(TEXTS, save_transformers(tmp_path, "bert"), labels=LABELS)


def test_a_named_model_whose_layers_put_tokens_first(tmp_path):
    texts = ["my card is", "why the fee", "top up late"]
    emb = embed(texts, save_transformers(tmp_path, "xlnet"), labels=[0, 1, 0], layer="layer.0")
    close(emb, text_by_text(tmp_path, "XLNetModel", lambda output: output.hidden_states[1].mean(1), texts))


def test_a_model_that_loads_and_cannot_run_gives_its_cause(tmp_path):
    hf.ViTImageProcessor(size={"height": 24, "width": 24}).save_pretrained(save_transformers(tmp_path / "vit", "vit"))
    with pytest.raises(InputError, match=r"does not run on these examples alone: Input image size \(24\*24\)"):
        embed(write_photos(tmp_path / "photos"), tmp_path / "vit")


def test_sentence_transformers_clip_on_images(tmp_path):
    from sentence_transformers.sentence_transformer.modules import CLIPModel

    photos, folder = write_photos(tmp_path / "photos"), save_transformers(tmp_path / "model" / "0_CLIPModel", "clip")
    words = {word: place for place, word in enumerate(["<|startoftext|>", "a</w>", "<|endoftext|>"])}
    images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    hf.CLIPProcessor(images, hf.CLIPTokenizer(vocab=words, merges=[])).save_pretrained(folder)
    listed = [{"idx": 0, "name": "0", "path": folder.name, "type": "sentence_transformers.models.CLIPModel"}]
    (folder.parent / "modules.json").write_text(json.dumps(listed))
    module = st.SentenceTransformer(modules=[CLIPModel(str(folder))])
    for encoder in (module, folder.parent):
        emb = embed(photos, encoder)
        close(emb, module.encode([Image.open(path) for path in emb.examples]))
    with pytest.raises(InputError, match="does not embed images"):
        embed(photos, st.SentenceTransformer(str(save_sentence_model(tmp_path / "texts"))))


def released_digest(folder):
    """As the first release took it, and as its classifiers hold it."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*"), *folder.glob("[0-9]*_*/**/*")]):
        if path.suffix in (".json", ".safetensors"):
            digest.update(path.relative_to(folder).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"sha256:{digest.hexdigest()}"


def test_new_weights_in_a_named_subfolder_are_another_encoder(tmp_path):
    from sentence_transformers.base.modules import Router

    model, folder = st.SentenceTransformer(str(save_sentence_model(tmp_path / "plain"))), tmp_path / "routed"
    routed = st.SentenceTransformer(modules=[Router.for_query_document(list(model), list(model))])
    routed.save(str(folder), create_model_card=False)
    first = embed(TEXTS, folder, labels=LABELS)
    released = replace(first.provenance, revision=released_digest(folder))
    assert [caveat.kind for caveat in check_same_encoder(released, first.provenance)] == ["encoder_unchecked"]

    for weight in routed.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    routed.save(str(folder), create_model_card=False)
    second = embed(TEXTS, folder, labels=LABELS)
    close(second, routed.encode(TEXTS))
    with pytest.raises(InputError, match="fit again"):
        check_same_encoder(first.provenance, second.provenance)


def test_a_folders_revision_follows_the_files_that_are_loaded(tmp_path):
    folder = save_sentence_model(tmp_path / "model")
    shutil.copytree(tmp_path / "model-plain", folder / "checkpoint-500")
    (folder / "README.md").write_text("notes")
    seen = [locate(str(folder), modality.TEXTS).revision]
    assert seen == [released_digest(folder)]

    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "piezas-ñ/1.bin"}}))
    (folder / "piezas-ñ").mkdir()
    for file in ("source.spm", "bpe.codes", "piezas-ñ/1.bin"):
        for content in (b"one", b"two"):
            (folder / file).write_bytes(content)
            seen.append(locate(str(folder), modality.TEXTS).revision)
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("library", ["transformers", "sentence-transformers"])
def test_a_prompt_is_in_the_features_the_cache_key_and_the_provenance(tmp_path, library):
    folder = save_transformers(tmp_path, "bert") if library == "transformers" else save_sentence_model(tmp_path / "m")
    own, bare, asked = (embed(TEXTS, folder, labels=LABELS, prompt=prompt) for prompt in (None, "", "top up "))
    close(bare, text_by_text(folder, "BertModel", mean_token))
    close(asked, text_by_text(folder, "BertModel", mean_token, [f"top up {text}" for text in TEXTS]))
    assert np.allclose(own.features, bare.features) == (library == "transformers")
    for emb in (own, bare, asked):
        close(emb, Embedder(emb.provenance)(as_examples(TEXTS, "text")).layers["final"].values)
    with pytest.raises(InputError, match="with the prompt 'top up '"):
        check_same_encoder(asked.provenance, own.provenance)


def test_a_prompt_reaches_a_function_and_not_images(tmp_path):
    emb = embed(["a", "bb"], lambda texts: [[len(text)] for text in texts], labels=[0, 1], prompt="query: ")
    assert emb.features.tolist() == [[8], [9]]
    with pytest.raises(InputError, match="holds no texts"):
        embed(write_photos(tmp_path), len, prompt="query: ")


@pytest.mark.parametrize("status", [503, 401])
def test_an_outage_never_decides_a_models_pooling(tmp_path, monkeypatch, status):
    import huggingface_hub as hub

    def answer(status):
        def ask(*_):
            raise hub.errors.HfHubHTTPError("", response=Mock(status_code=status, headers={}, json=dict))

        monkeypatch.setattr("shotcast.encoding.hub.ask", ask)

    repository, commit = tmp_path / "models--someone--model", "1" * 40
    folder = save_transformers(repository / "snapshots" / commit, "bert")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    answer(status)
    with pytest.raises(InputError, match=r"not all of it|log in"):
        locate("someone/model", modality.TEXTS)
    assert locate("someone/model", modality.TEXTS, fitted=True).library == "transformers"  # checked afterwards
    answer(404)
    locate("someone/model", modality.TEXTS)
    answer(503)
    emb = embed(TEXTS, "someone/model", labels=LABELS)  # that it has no modules.json is now known
    close(emb, text_by_text(folder, "AutoModel", mean_token))
    assert emb.provenance.revision == commit
