"""Tuning with the collapse loss, and the encoder that it leaves."""

import copy
import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from small_models import save_sentence_model, save_timm, save_transformers, sentences, write_photos

from shotcast import Embeddings, FewShotClassifier, InputError, embed, measure
from shotcast.core.result_files import plain
from shotcast.data.identity import check_same_encoder
from shotcast.data.modality import PICTURES, TEXTS
from shotcast.data.read.in_memory import any_examples
from shotcast.encoding.encoder import FINAL, TAPPED, Options
from shotcast.encoding.exporting import export
from shotcast.encoding.models import as_model
from shotcast.encoding.pipeline import encode
from shotcast.encoding.serving import Embedder
from shotcast.encoding.tuning import Tuned, _Bank, check_tunable, tune, tuned_model

torch = pytest.importorskip("torch")
st = pytest.importorskip("sentence_transformers")
timm = pytest.importorskip("timm")

ALL = sentences(18)
ROWS, LABELS = any_examples(ALL[:12]), np.array([0, 1, 2, 0, 1, 0] * 2)
TARGETS, OPTIONS = np.eye(3)[LABELS], Options()


def features(rows, model, layer=FINAL):
    return encode(rows, model, [layer], OPTIONS).layers[layer]


def cdnv(rows, model, labels=LABELS):
    return measure(Embeddings(features(rows, model).values, labels)).cdnv


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_sentence_model(tmp_path_factory.mktemp("tuning") / "model", depth=3)


@pytest.fixture(scope="module")
def tuned(folder):
    return tune(ROWS, TARGETS, folder, Options(cache=False))


@pytest.fixture
def high_rate(monkeypatch):
    """Blocks that are tiny and random hardly move a text's features at the rate that suits trained ones."""
    monkeypatch.setattr("shotcast.encoding.tuning._RATE", 3e-3)


@pytest.mark.parametrize("kind", ["sentences", "gpt2", "vit", "timm"])
def test_classes_collapse_and_the_base_stays_as_it_was(tmp_path, folder, kind, high_rate):
    rows, labels, modality = ROWS, LABELS, TEXTS
    if kind in ("vit", "timm"):
        rows, modality = any_examples(sorted(write_photos(tmp_path / "photos", 2).glob("*/*"))), PICTURES
        labels = np.array([0, 0, 1, 1, 0, 0])
    if kind != "sentences":
        folder = save_timm(tmp_path / "model") if kind == "timm" else save_transformers(tmp_path / "model", kind)
    base = as_model(folder, modality, OPTIONS)
    before = copy.deepcopy(base.load().module.state_dict())
    model = tuned_model(base, tune(rows, np.eye(3)[labels], base, OPTIONS), modality, OPTIONS)
    assert cdnv(rows, model, labels) < 0.8 * cdnv(rows, base, labels)
    torch.testing.assert_close(base.load().module.state_dict(), before, rtol=0, atol=0)
    assert not [name for name in model.tuned.weights if "word_emb" in name or "wte" in name or "running" in name]


def test_the_callers_module_and_generator_are_left_alone_and_the_seed_decides(folder, tuned):
    module, told = st.SentenceTransformer(str(folder)).train().requires_grad_(False), []
    before, state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    with torch.inference_mode():
        again = tune(ROWS, TARGETS, module, OPTIONS, progress=lambda done, of: told.append(done / of))
    assert torch.equal(torch.get_rng_state(), state) and module.training
    assert not any(weight.requires_grad for weight in module.parameters())
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert told == sorted(told) and told[-1] == 1
    assert again.digest == tuned.digest != tune(ROWS, TARGETS, module, OPTIONS, seed=1).digest


def test_the_batch_size_does_not_change_the_result(folder, tuned):
    small = tune(ROWS, TARGETS, folder, Options(batch_size=6))
    one, other = (features(ROWS, tuned_model(folder, each, TEXTS, OPTIONS)).values for each in (tuned, small))
    np.testing.assert_allclose(one, other, atol=5e-3)


def test_several_tags_with_some_unknown(folder, high_rate):
    tags = np.stack([LABELS == 0, np.arange(12) < 4, np.zeros(12)], axis=1).astype(float)
    tags[[2, 7], 0] = np.nan
    model = tuned_model(folder, tune(ROWS, tags, folder, OPTIONS, several=True), TEXTS, OPTIONS)
    for tag in tags.T[:2]:
        known, labels = ROWS.without(np.flatnonzero(np.isnan(tag))), tag[~np.isnan(tag)].astype(int)
        assert cdnv(known, model, labels) < 0.8 * cdnv(known, folder, labels)


def test_the_banks_running_sums_are_those_of_its_rows():
    start, later = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    bank = _Bank(start, torch.tensor([[1, 0], [0, 1], [np.nan, 1], [0, 0], [1, 1]]))
    bank.write([4, 1], later[:2])
    rows = torch.nn.functional.normalize(start)
    rows[[4, 1]] = later[:2]
    torch.testing.assert_close(bank.means()[:, 0], torch.stack([rows[[0, 4]].mean(0), rows[[1, 3]].mean(0)]))


def test_tuned_features_are_another_encoders_in_the_cache_and_the_provenance(folder, tuned):
    frozen, found = features(ROWS, folder), features(ROWS, tuned_model(folder, tuned, TEXTS, OPTIONS))
    module = st.SentenceTransformer(str(folder))
    module.load_state_dict({name: torch.tensor(weight) for name, weight in tuned.weights.items()}, strict=False)
    np.testing.assert_allclose(found.values, module.encode(ROWS.values), atol=1e-5)
    assert found.provenance == replace(frozen.provenance, tuning=tuned.digest) and frozen.tuned_on is None
    with pytest.raises(InputError, match="tuned classifier's file"):
        check_same_encoder(found.provenance, frozen.provenance)
    embedder = Embedder(found.provenance, tuned=Tuned.from_arrays(tuned.arrays()))
    for each in (embedder, copy.deepcopy(embedder), pickle.loads(pickle.dumps(embedder))):
        np.testing.assert_allclose(each(ROWS).layers[FINAL].values, found.values, atol=1e-6)
    assert Tuned.from_arrays({"offsets": np.zeros(2)}) is None


def test_it_knows_its_rows_whether_cached_or_retyped(folder, tuned):
    rows = any_examples([ALL[13], "", f" {ALL[3].upper()}", ALL[0], ALL[14]])
    for _ in ("computed", "cached"):
        assert features(rows, tuned_model(folder, tuned, TEXTS, OPTIONS)).tuned_on.tolist() == [0, 1, 1, 0]


def test_it_knows_a_picture_in_memory_and_in_its_file(tmp_path):
    paths, module = sorted(write_photos(tmp_path, 1).glob("*/*")), timm.create_model(f"local-dir:{save_timm(tmp_path)}")
    pictures = [Image.open(path) for path in paths]
    model = tuned_model(module, tune(any_examples(pictures[:2]), np.eye(2), module, OPTIONS), PICTURES, OPTIONS)
    for examples in (paths, pictures):
        assert features(any_examples(examples), model).tuned_on.tolist() == [True, True, False]


def write_classifier(path, origin, arrays):
    details = np.frombuffer(json.dumps({"provenance": plain(origin)}).encode(), np.uint8)
    save_file({"details": details, **arrays}, path, {"format": "shotcast-classifier"})
    return path


def test_a_classifiers_file_is_an_encoder_that_can_be_tuned_again(folder, tuned, tmp_path):
    found = features(ROWS, tuned_model(folder, tuned, TEXTS, OPTIONS))
    path = write_classifier(tmp_path / "a", found.provenance, tuned.arrays())
    again = encode(ROWS, path, [FINAL], Options(cache=False)).layers[FINAL]
    np.testing.assert_array_equal(again.values, found.values)
    assert again.provenance == found.provenance and again.tuned_on.all()

    twice = tune(any_examples(ALL[12:16]), np.eye(2)[[0, 1, 1, 0]], path, OPTIONS)
    one, other = (features(any_examples(ALL), tuned_model(base, twice, TEXTS, OPTIONS)) for base in (folder, path))
    assert one.provenance == other.provenance and one.tuned_on.tolist() == [True] * 16 + [False] * 2

    frozen = embed(ROWS.values, folder, labels=LABELS, prompt="top ")
    FewShotClassifier().fit(frozen).save(tmp_path / "b")
    assert embed(ROWS.values, tmp_path / "b", labels=LABELS).provenance == frozen.provenance
    for arrays, message in ((twice.arrays(), "damaged"), ({}, "Give the export")):
        with pytest.raises(InputError, match=message):
            as_model(write_classifier(tmp_path / "c", found.provenance, arrays), TEXTS, OPTIONS)


def test_an_export_has_the_weights_and_knows_the_rows_with_no_torch(folder, tuned, tmp_path):
    found = features(any_examples(ALL), tuned_model(folder, tuned, TEXTS, OPTIONS), TAPPED)
    export(found.provenance, tmp_path / "out", write_classifier=lambda path: path.touch(), tuned=tuned)
    script = """
import json, sys

from shotcast.data.read.in_memory import any_examples
from shotcast.encoding.tuning import Options, encode
rows = encode(any_examples(sys.argv[2:]), sys.argv[1], ["auto"], Options()).layers["auto"]
assert "torch" not in sys.modules
print(json.dumps([rows.values.tolist(), rows.tuned_on.tolist(), rows.provenance.tuning]))
"""
    values, tuned_on, digest = json.loads(
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "out", *ALL])
    )
    np.testing.assert_allclose(values, found.values, atol=1e-5)
    assert (tuned_on, digest) == ([True] * 12 + [False] * 6, tuned.digest)
    with pytest.raises(InputError, match="cannot be tuned"):
        check_tunable(as_model(tmp_path / "out", TEXTS, OPTIONS))
    with pytest.raises(InputError, match="tuned to"):
        export(found.provenance, tmp_path / "other", write_classifier=lambda path: path.touch())


def test_what_cannot_be_tuned(folder, tuned, tmp_path):
    for encoder, targets, message in (
        (len, TARGETS, "cannot be tuned"),
        (torch.nn.Linear(2, 2), TARGETS, "cannot be tuned"),
        (folder, TARGETS[1:], "a row for each of 12"),
        (folder, np.eye(2)[[0] * 12], "differ in their labels"),
    ):
        with pytest.raises(InputError, match=message):
            tune(ROWS, targets, encoder, OPTIONS)
    with pytest.raises(InputError, match="do not fit"):
        features(ROWS, tuned_model(save_transformers(tmp_path, "gpt2"), tuned, TEXTS, OPTIONS))
