"""The encoder that a classifier keeps."""

import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from small_models import save_sentence_model, save_timm, sentences, write_photos

from shotcast import InputError, embed
from shotcast.data.read.in_memory import as_examples
from shotcast.encoding import models
from shotcast.encoding.serving import Embedder

TEXTS = sentences()
LABELS = [n % 3 for n in range(len(TEXTS))]


def features(embedder, values):
    return embedder(as_examples(values, embedder.provenance.modality)).layers[embedder.layer].values


@pytest.fixture(scope="module")
def sentence_model(tmp_path_factory):
    pytest.importorskip("sentence_transformers")
    return save_sentence_model(tmp_path_factory.mktemp("models") / "sentences")


def test_threads_share_one_model_and_write_no_cache(sentence_model, monkeypatch):
    emb = embed(TEXTS, sentence_model, labels=LABELS, layer="encoder.layer.0", cache=False)
    loads, load = [], models.load_checkpoint
    monkeypatch.setattr(models, "load_checkpoint", lambda *given: loads.append(given) or load(*given))
    embedder = Embedder(emb.provenance)
    assert not loads
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda row: features(embedder, TEXTS[row:]), range(len(TEXTS))))
    for row, block in enumerate(found):
        np.testing.assert_allclose(block, emb.features[row:], atol=1e-5)
    assert len(loads) == 1 and not os.listdir(os.environ["SHOTCAST_CACHE"])

    assert len(pickle.dumps(embedder)) < 2000
    np.testing.assert_allclose(features(pickle.loads(pickle.dumps(embedder)), TEXTS), emb.features, atol=1e-5)


def test_a_folder_may_move_but_not_change(tmp_path):
    pytest.importorskip("timm")
    emb = embed(write_photos(tmp_path / "photos"), save_timm(tmp_path / "model"))
    moved = shutil.move(tmp_path / "model", tmp_path / "moved")
    with pytest.raises(InputError, match="not here to load"):
        features(Embedder(emb.provenance), emb.examples)
    images = [Image.open(path) for path in emb.examples]
    for given in (emb.examples, images, [np.array(image) for image in images], [images[0], *emb.examples[1:]]):
        np.testing.assert_allclose(features(Embedder(emb.provenance, encoder=moved), given), emb.features, atol=1e-5)
    with pytest.raises(InputError, match="was fitted on features from"):
        features(Embedder(emb.provenance, encoder=save_timm(moved, seed=1)), images)


def test_the_callers_module_is_handed_back_after_every_call(tmp_path):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 3), torch.nn.Dropout())
    emb = embed(write_photos(tmp_path), module, layer="1")
    embedder = Embedder(emb.provenance, encoder=module)
    np.testing.assert_allclose(features(embedder, emb.examples), emb.features, atol=1e-5)
    assert module.training and not module[1]._forward_hooks


def test_the_modality_decides_what_a_string_is():
    pandas = pytest.importorskip("pandas")
    names = ["cat.png", "dog.png"]
    for given in (names, tuple(names), np.array(names), np.array(names, object), pandas.Series(names, index=[7, 3])):
        assert as_examples(given, "text").values == names
        assert as_examples(given, "image").values == as_examples(given, None).values == list(map(Path, names))
    assert as_examples(["a", None, np.nan, pandas.NA], "text").values == ["a", "", "", ""]


@pytest.mark.parametrize("shape", [(2, 5, 7), (2, 5, 7, 1), (2, 5, 7, 3), (2, 5, 7, 4)])
def test_arrays_of_bytes_are_images(shape):
    assert [image.size for image in as_examples(np.zeros(shape, np.uint8), "image").values] == [(7, 5)] * 2


@pytest.mark.parametrize("modality", ["text", "image", None])
def test_features_are_not_examples(modality):
    for given in (np.ones((3, 4)), np.ones((3, 4), np.uint8), [[1, 2], [3, 4]], [np.ones(3, np.uint8)], np.ones(3), []):
        assert as_examples(given, modality) is None


@pytest.mark.parametrize(
    ("given", "modality", "message"),
    [
        ("one text", "text", "square brackets"),
        (np.zeros((8, 8, 3), np.uint8), "image", "is one image"),
        (np.zeros((2, 3, 8, 8), np.uint8), "image", "height x width x channels"),
        (["a", 7], "text", "Row 1 .* int"),
        ([Image.new("L", (2, 2))], "text", "takes texts"),
    ],
)
def test_what_cannot_be_examples(given, modality, message):
    with pytest.raises(InputError, match=message):
        as_examples(given, modality)


def test_importing_loads_no_torch():
    script = "import sys, shotcast.encoding.serving; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"
