"""Every verb on device tensors, against NumPy. The device is a GPU where there is one, and a stand-in elsewhere."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from synthetic import blobs
from tiny import image_folder, tiny_recipe

import shotcast
from shotcast import Embeddings, FewShotClassifier, Monitor, theory
from shotcast.core.result_files import plain

torch = pytest.importorskip("torch")

from fake_gpu import fake_gpu  # noqa: E402

from shotcast.pretraining import join_runs, open_run, train  # noqa: E402

DATA = blobs(8, 14, 12, noise=1.5)
FEW = {"ways": 3, "shots": 2, "episodes": 60}
ALL = {"ways": "all", "shots": 4, "episodes": 60, "normalize": True}


def monitored(emb):
    monitor = Monitor()
    monitor.update(emb.features, emb.labels)
    return monitor.compute()


def stored(emb):
    emb.save("stored.safetensors")
    return shotcast.load("stored.safetensors").features


def fitted(emb, head="ridge"):
    """With test rows and unlabelled ones, and through its file."""
    roles = np.where(np.arange(len(emb)) % 3, "random", "test")
    emb = Embeddings(emb.features, emb.labels, roles=roles, unlabelled=emb.features[:40] * 1.5)
    FewShotClassifier(head, min_precision=0.3).fit(emb).save("model")
    return FewShotClassifier.load("model")


VERBS = {
    "save": stored,
    "measure": lambda emb: shotcast.measure(emb, margin=0.5),
    "pairs": lambda emb: shotcast.measure(emb).pairs(),
    "collapse": lambda emb: shotcast.measure(emb).collapse(weights=emb.features[:8], bias=emb.features[:8, 0]),
    "evaluate ncc": lambda emb: [shotcast.evaluate(emb, **task) for task in (FEW, ALL)],
    "evaluate cosine": lambda emb: [shotcast.evaluate(emb, head="cosine", **task) for task in (FEW, ALL)],
    "evaluate ridge": lambda emb: [shotcast.evaluate(emb, head="ridge", **task) for task in (FEW, ALL)],
    "evaluate logistic": lambda emb: shotcast.evaluate(emb, head="logistic", **FEW | {"episodes": 8}),
    "evaluate auto": lambda emb: shotcast.evaluate(emb, head="auto", **FEW | {"episodes": 2}),
    "evaluate centred": lambda emb: shotcast.evaluate(emb, center=emb.features[0], **ALL),
    "forecast": lambda emb: shotcast.forecast(emb, ways="all", shots=50),
    "labels_needed": lambda emb: shotcast.labels_needed(emb, target=0.6),
    "certify": lambda emb: shotcast.certify(emb, over="these_classes", **FEW),
    "compare": lambda emb: shotcast.compare({"a": emb, "b": Embeddings(emb.features[:, :5], emb.labels)}, **FEW),
    "pairwise": lambda emb: theory.pairwise(emb, draws=20),
    "ladder": lambda emb: theory.ladder(emb, ways=3),
    "assess": lambda emb: shotcast.assess(emb.take(np.arange(30)), ways=2, shots=1),
    "monitor": monitored,
    "validate": lambda emb: shotcast.validate(emb),
    "validate ncc": lambda emb: shotcast.validate(emb.with_test(0.3), head="ncc", prevalence="equal").forecast(
        rows=300
    ),
    "predict_proba": lambda emb: fitted(emb, "auto").predict_proba(emb.features),
    "predict_set": lambda emb: fitted(emb, "cosine").predict_set(emb.features, coverage=0.8),
    "accepts": lambda emb: fitted(emb, "logistic").accepts(emb.features),
    "novelty": lambda emb: fitted(emb).novelty(emb.features),
    "drift": lambda emb: fitted(emb).drift(emb.features * 2),
    "score": lambda emb: fitted(emb).score(emb),
    "decision_function": lambda emb: fitted(emb).decision_function(emb.features),
    "predict": lambda emb: FewShotClassifier().fit(emb.features, emb.labels).predict(emb),
}


@pytest.fixture(autouse=True)
def _device(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shotcast.research.episodes.evaluation._MOST_EPISODES", 60)  # the stand-in is slow
    monkeypatch.setattr("shotcast.research.assessment.HEADS", ["ncc"])
    with nullcontext() if torch.cuda.is_available() else fake_gpu():
        yield


def both(dtype):
    """The same rows on the host and on the device."""
    rows = torch.tensor(DATA.features).to(dtype)
    here, there = (Embeddings(rows.to(device), DATA.labels) for device in ("cpu", "cuda"))
    assert there.features.is_cuda
    return here, there


def leaves(value, place=""):
    """Every number and word of a result, by its place."""
    if not isinstance(value, dict | list):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for key, item in items for inner, leaf in leaves(item, f"{place}/{key}").items()}


def assert_same(found, expected):
    found, expected = leaves(plain(found)), leaves(plain(expected))
    assert found.keys() == expected.keys()
    close = {
        place: pytest.approx(v, rel=1e-3, abs=1e-4) if isinstance(v, float) else v for place, v in expected.items()
    }
    assert found == close


@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_gives_numpys_result_also_under_autocast(verb):
    here, there = both(torch.float32)
    expected = VERBS[verb](here)
    assert_same(VERBS[verb](there), expected)
    with torch.autocast("cuda", torch.bfloat16):
        assert_same(VERBS[verb](there), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("verb", ["save", "measure", "evaluate ridge", "certify", "pairwise", "monitor", "predict"])
def test_half_precision_features_are_computed_on_in_full(verb, dtype):
    here, there = both(dtype)
    assert_same(VERBS[verb](there), VERBS[verb](here))


def test_a_watched_layer_and_labels_on_the_device():
    model, (_, emb), monitor = torch.nn.Linear(12, 5).to("cuda"), both(torch.float32), Monitor()
    with monitor.watch(torch.nn.Sequential(model), "0"), torch.autocast("cuda", torch.bfloat16):
        outputs = model(emb.features)
        monitor.update(labels=torch.tensor(emb.codes, device="cuda"))
    assert monitor.compute().cdnv == pytest.approx(shotcast.measure(Embeddings(outputs.cpu(), emb.codes)).cdnv)


def test_training_distilling_joining_and_embedding(tmp_path):
    images = image_folder(tmp_path / "images")
    recipe = tiny_recipe(images, epochs=1, rate=0.01, rotation=0.5, mixup=1.0, jitter=0.2, views=2, normalize=True)
    here, there = (train(replace(recipe, precision="float32"), at, device=at, graph=False) for at in ("cpu", "cuda"))
    assert there.kept.metrics == pytest.approx(here.kept.metrics, rel=0.05, abs=0.05)

    student = train(replace(recipe, teacher="cuda"), "student", device="cuda", graph=False)
    assert student.hardware.endswith("bfloat16") or not torch.cuda.is_bf16_supported(including_emulation=False)
    joined = join_runs(["cuda", "student"], "joined", device="cuda")
    expected, found = (shotcast.embed(images, joined.folder, device=at, cache=False) for at in ("cpu", "cuda"))
    np.testing.assert_allclose(found.features, expected.features, atol=0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="the stand-in captures no graphs")
def test_a_captured_graph_trains_a_student_as_plain_steps_do(tmp_path):
    recipe = tiny_recipe(image_folder(tmp_path / "images"), preset="strong-mixup", epochs=1, rate=0.01)
    recipe = replace(recipe, precision="float32", teacher=train(recipe, "teacher").folder)
    weights = [open_run(train(recipe, f"{graph}", graph=graph).folder).module.state_dict() for graph in (True, False)]
    torch.testing.assert_close(*weights, atol=0.02, rtol=0.02)


@pytest.mark.parametrize(
    "fault",
    [
        lambda values: values.numpy(),
        lambda values: np.asarray(values[1:]),
        lambda values: values + torch.ones(3),
        lambda values: torch.ones(3)[values.long()],
        lambda values: torch.nn.Linear(3, 2)(values),
    ],
)
def test_the_device_refuses_what_cuda_refuses(fault):
    fault(torch.ones(3))
    with pytest.raises((TypeError, RuntimeError), match=r"device|numpy"):
        fault(torch.ones(3, device="cuda"))


def test_a_numpy_call_planted_in_the_product_is_caught(monkeypatch):
    here, there = both(torch.float32)
    monkeypatch.setattr("shotcast.research.geometry.moments.to_host", lambda a: a.numpy() if torch.is_tensor(a) else a)
    shotcast.measure(here)
    with pytest.raises(TypeError, match="to numpy"):
        shotcast.measure(there)
