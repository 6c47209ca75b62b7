"""Which features pass for those of a classifier's encoder."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from small_models import write_photos

from shotcast import InputError, embed
from shotcast.data.identity import check_same_encoder
from shotcast.data.provenance import Provenance

SETTINGS = {"library": "timm", "pooling": "avg", "preprocessing": {"crop_pct": 0.9}, "precision": "full"}
FITTED = Provenance(encoder="/models/a", revision="sha256:aa", modality="image", settings=SETTINGS)


def kinds(fitted, given):
    return [caveat.kind for caveat in check_same_encoder(fitted, given)]


@pytest.mark.parametrize(
    "change",
    [
        {"encoder": "/moved/a"},
        {"data": "other photos"},
        {"settings": SETTINGS | {"precision": "mixed"}},
        {"settings": SETTINGS | {"recorded later": 1, "preprocessing": {"crop_pct": 0.9, "also": 2}}},
    ],
)
def test_what_does_not_make_another_encoder(change):
    assert kinds(FITTED, replace(FITTED, **change)) == kinds(replace(FITTED, **change), FITTED) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"revision": "sha256:bb"}, "at revision bb"),
        ({"revision": None, "encoder": "other"}, "come from other"),
        ({"layer": "layer3"}, "layer layer3"),
        ({"settings": SETTINGS | {"preprocessing": {"crop_pct": 1.0}}}, "crop_pct 0.9, and these have 1.0"),
        ({"settings": SETTINGS | {"preprocessing": "the caller's"}}, "the caller's"),
        ({"settings": SETTINGS | {"pooling": "max"}}, "pooling 'avg'"),
        ({"settings": SETTINGS | {"prompt": "query: "}}, "the prompt ''"),
    ],
)
def test_what_does(change, message):
    with pytest.raises(InputError, match=message):
        check_same_encoder(FITTED, replace(FITTED, **change))


def test_features_that_name_no_encoder():
    assert kinds(FITTED, Provenance()) == kinds(Provenance(), FITTED) == ["encoder_unchecked"]
    assert kinds(Provenance(), Provenance()) == []


def lengths(texts, power=1):
    return [[len(text) ** power] for text in texts]


def closure(power):
    def encode(texts):
        return lengths(texts, power)

    return encode


class Counter:
    def __init__(self, power):
        self.power = power

    def __call__(self, texts):
        return lengths(texts, self.power)


def origin(encoder, **options):
    return embed(["a", "bb"], encoder, labels=[0, 1], **options).provenance


@pytest.mark.parametrize(
    "make",
    [
        lambda power: lambda texts: lengths(texts, power),
        lambda power: partial(lengths, power=power),
        lambda power: Counter(power).__call__,
        closure,
        Counter,
    ],
)
def test_two_functions_that_share_a_name_cannot_be_checked(make):
    assert kinds(origin(make(1)), origin(make(2))) == ["encoder_unchecked"]


def test_a_named_function_goes_by_its_name_and_its_preprocessing():
    assert kinds(origin(lengths), origin(lengths)) == []
    assert kinds(origin(lengths, preprocess=list), origin(lengths, preprocess=sorted)) == ["encoder_unchecked"]
    with pytest.raises(InputError, match="preprocessing"):
        check_same_encoder(origin(lengths), origin(lengths, preprocess=sorted))


def test_modules_with_the_same_weights(tmp_path):
    nn, timm = pytest.importorskip("torch").nn, pytest.importorskip("timm")
    linear, rows = nn.Linear(3, 2), np.ones((2, 3), np.float32)
    first, second = (embed(rows, nn.Sequential(linear, last), labels=[0, 1]) for last in (nn.ReLU(), nn.Tanh()))
    with pytest.raises(InputError, match="structure"):
        check_same_encoder(first.provenance, second.provenance)

    model, photos = timm.create_model("test_resnet"), write_photos(tmp_path, per_class=1)
    first = embed(photos, model)
    model.pretrained_cfg["input_size"] = (3, 32, 32)
    with pytest.raises(InputError, match="input_size"):
        check_same_encoder(first.provenance, embed(photos, model).provenance)
