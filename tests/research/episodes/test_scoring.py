import numpy as np
import pytest
from episode_oracles import accuracies, scores
from scipy.special import softmax
from synthetic import blobs

from shotcast import Embeddings, Head, InputError
from shotcast.learning.heads import HEADS
from shotcast.learning.learner import Learner
from shotcast.learning.transforms import Transform
from shotcast.research.episodes import scoring
from shotcast.research.episodes.design import plan


def errors(emb, head, transform=None, **setting):
    design = plan(emb, **{"ways": 3, "shots": 4, "queries": 9, "episodes": 20, "seed": 0} | setting)
    return design, scoring.episode_errors(emb, design, Learner(head, transform or Transform()))


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize(
    ("dimensions", "setting"),
    [(5, {}), (30, {"ways": "all"}), (30, {"independent": True}), (5, {"ways": 2, "shots": 1})],
)
def test_each_head_agrees_with_scikit_learn_on_the_same_episodes(name, dimensions, setting):
    emb = blobs(7, 12, dimensions, noise=dimensions**0.5 / 2)
    design, found = errors(emb, Head(name), **setting)
    expected = 1 - accuracies(emb.features, design, Head(name))
    assert 0.05 < expected.mean() < 0.7
    # Logistic regression is solved to a tolerance, so a query on the boundary may fall either way.
    assert np.count_nonzero(np.abs(found - expected) > 1e-6) <= 2 * (name == "logistic")


@pytest.mark.parametrize("head", [Head("ridge", 3.0), Head("logistic"), Head("logistic", 2.0)])
@pytest.mark.parametrize("dimensions", [4, 90])
def test_a_single_fit_on_unequal_classes_gives_scikit_learns_scores(head, dimensions):
    emb, queries = blobs(5, 3, dimensions), blobs(5, 3, dimensions, seed=1).features
    function = Learner(head).fit(emb.split).scorer.function
    weights, bias = function.weights, function.bias
    found = queries @ weights.T + bias
    found = softmax(found, axis=1) if head.name == "logistic" else found
    np.testing.assert_allclose(found, scores(head, emb.features, emb.codes, queries), atol=2e-4)


def test_groups_that_span_classes_are_scored_like_a_slow_loop():
    emb = blobs(6, 8)
    emb = Embeddings(emb.features, emb.labels, groups=np.random.default_rng(0).integers(9, size=len(emb)))
    design, found = errors(emb, Head("ncc"), shots=2, queries=2, episodes=60)
    np.testing.assert_allclose(found, 1 - accuracies(emb.features, design, Head("ncc")), atol=1e-6)


def test_transforms_are_applied_before_the_head():
    emb, center = blobs(), np.linspace(-2, 1, 8)
    design, found = errors(emb, Head("ridge"), Transform(center, normalize=True))
    moved = (emb.features - center) / np.linalg.norm(emb.features - center, axis=1, keepdims=True)
    np.testing.assert_allclose(found, 1 - accuracies(moved, design, Head("ridge")), atol=1e-6)


@pytest.mark.parametrize("ways", [3, "all"])
def test_the_memory_budget_changes_nothing(monkeypatch, ways):
    _, roomy = errors(blobs(), Head("ridge"), ways=ways, episodes=80)
    monkeypatch.setattr(scoring, "HOST_CELLS", 20)
    monkeypatch.setattr("shotcast.research.episodes.prepared._KEPT_CELLS", 0)
    np.testing.assert_allclose(errors(blobs(), Head("ridge"), ways=ways, episodes=80)[1], roomy)


@pytest.mark.parametrize("name", ["ncc", "logistic"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e8), (1e-25, 0), (1e25, 0)])
def test_offset_and_scale_cost_no_accuracy(name, scale, offset):
    emb = blobs()
    moved = Embeddings(emb.features * scale + offset, emb.labels)
    assert errors(moved, Head(name))[1].mean() == pytest.approx(errors(emb, Head(name))[1].mean(), abs=0.003)


@pytest.mark.parametrize("name", ["ncc", "cosine", "ridge"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float16, 300), (np.float32, 1e4)])
def test_low_precision_input_scores_as_its_exact_values_do(name, dtype, offset):
    emb = blobs(dimensions=30, noise=3)
    emb = Embeddings((emb.features + offset).astype(dtype), emb.labels)
    design, found = errors(emb, Head(name))
    np.testing.assert_allclose(found, 1 - accuracies(emb.features.astype(float), design, Head(name)), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "alpha", "message"), [("svm", None, "one of"), ("ncc", 1, "no penalty"), ("ridge", 0, "positive")]
)
def test_a_bad_head_is_refused(name, alpha, message):
    with pytest.raises(InputError, match=message):
        Head(name, alpha)
