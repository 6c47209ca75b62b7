from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import NearestCentroid
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import blobs

from shotcast import Embeddings, FewShotClassifier, Head, InputError, Provenance, load
from shotcast.learning.heads import RULES

HEADS = [rule.name for rule in RULES]
SAMPLES = Path(__file__).parents[1] / "samples"


@parametrize_with_checks([FewShotClassifier(head) for head in HEADS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_each_head_agrees_with_scikit_learn():
    emb = blobs(noise=1.5)
    X, y, new = emb.features[:60], emb.labels[:60], emb.features[60:]
    classes, centres = np.unique(y), NearestCentroid().fit(X, y)
    ridge = Ridge(alpha=np.sqrt(60), fit_intercept=False).fit(X, y[:, None] == classes)
    expected = {
        "ncc": centres.predict(new),
        "cosine": classes[cosine_similarity(new, centres.centroids_).argmax(axis=1)],
        "ridge": classes[ridge.predict(new).argmax(axis=1)],
        Head("logistic", 0.1): LogisticRegression(C=1 / (0.1 * X.var(axis=0).sum()), tol=1e-9).fit(X, y).predict(new),
    }
    for head, labels in expected.items():
        np.testing.assert_array_equal(FewShotClassifier(head).fit(X, y).predict(new), labels)


def test_transforms_apply_to_fitting_and_predicting_alike():
    emb, center = blobs(), np.linspace(-2, 3, 8)
    moved = (emb.features - center) / np.linalg.norm(emb.features - center, axis=1, keepdims=True)
    np.testing.assert_allclose(
        FewShotClassifier(center=center, normalize=True).fit(emb).decision_function(emb),
        FewShotClassifier().fit(moved, emb.labels).decision_function(moved),
    )


@pytest.mark.parametrize("head", ["ncc", "logistic", "auto"])
def test_a_large_common_offset_changes_nothing(head):
    emb = blobs()
    far = FewShotClassifier(head).fit(emb.features + 1e9, emb.labels).predict(emb.features + 1e9)
    np.testing.assert_array_equal(far, FewShotClassifier(head).fit(emb).predict(emb))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("head", HEADS)
def test_a_thousand_classes_of_two_rows(tmp_path, head):
    emb = blobs(classes=1000, rows=2, dimensions=64, noise=0.1, uneven=False)
    fitted = FewShotClassifier(head).fit(emb)
    fitted.save(tmp_path / "model")
    loaded = FewShotClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(emb), fitted.decision_function(emb))
    np.testing.assert_array_equal(loaded.predict(emb), fitted.predict(emb))
    assert loaded.score(emb) > 0.99


names = st.lists(st.text(st.characters(exclude_characters="\0")), min_size=3, max_size=3, unique=True)


@given(names | st.just([7, -1, 2**40]), st.sampled_from([*HEADS, Head("ridge", 0.3)]), st.booleans(), st.booleans())
def test_saving_and_loading_round_trip(tmp_path_factory, classes, head, centred, normalize):
    rows = blobs(classes=3, rows=4)
    emb = Embeddings(rows.features, [classes[code] for code in rows.codes], provenance=Provenance(encoder="e"))
    fitted = FewShotClassifier(head, center=np.arange(8) if centred else None, normalize=normalize).fit(emb)
    path = tmp_path_factory.mktemp("model") / "model"
    fitted.save(path)
    loaded = FewShotClassifier.load(path)
    np.testing.assert_array_equal(loaded.decision_function(emb), fitted.decision_function(emb))
    assert (loaded.classes_.tolist(), loaded.head, loaded.provenance_) == (sorted(classes), head, emb.provenance)


def test_the_runner_up_has_the_second_score():
    emb = blobs()
    model = FewShotClassifier("ridge").fit(emb)
    found = model.label(emb)
    labels, scores = [(row.label, row.runner_up) for row in found], [(row.score, row.runner_up_score) for row in found]
    every = model.decision_function(emb)
    np.testing.assert_array_equal(scores, -np.sort(-every)[:, :2])
    np.testing.assert_array_equal(labels, model.classes_[np.argsort(-every)[:, :2]])


def test_features_from_another_encoder_are_refused():
    rows, origin = blobs(), Provenance(encoder="a", revision="1")
    model = FewShotClassifier().fit(Embeddings(rows.features, rows.labels, provenance=origin))
    for change in ({"encoder": "b", "revision": None}, {"revision": "2"}, {"layer": "layer3"}):
        with pytest.raises(InputError, match="fitted on features from a at revision 1,"):
            model.predict(Embeddings(rows.features, rows.labels, provenance=replace(origin, **change)))
    moved = Embeddings(rows.features, rows.labels, provenance=replace(origin, encoder="moved"))
    np.testing.assert_array_equal(model.predict(moved), model.predict(rows.features))


@pytest.mark.parametrize(
    ("name", "unit", "sureness", "refused", "sizes", "bound"),
    [
        ("v2-two-scales", 1, [0.96083, 0.80915, 0.93996, 0.88194, 0.97589, 0.94164, 0.61269], [6], [6], 0.179064),
        ("v3", 900, [0.96246, 0.76579, 0.97297, 0.93426, 0.97883, 0.95586, 0.82829], [0], [1, 6], 0.175039),
    ],
)
def test_a_stored_classifier_answers_as_it_did_when_it_was_saved(tmp_path, name, unit, sureness, refused, sizes, bound):
    FewShotClassifier.load(SAMPLES / f"classifier-{name}.safetensors").save(tmp_path / "again")
    rows = blobs(3, 4, 4, noise=0.75).features[:7] * [1, unit, 1, 1]
    for model in map(FewShotClassifier.load, (SAMPLES / f"classifier-{name}.safetensors", tmp_path / "again")):
        assert model.predict_proba(rows).max(axis=1) == pytest.approx(sureness, abs=1e-4)
        assert np.flatnonzero(~model.accepts(rows)).tolist() == refused
        assert np.flatnonzero(model.predict_set(rows, coverage=0.95).sum(axis=1) > 1).tolist() == sizes
        assert model.guarantee_.error_bound == pytest.approx(bound, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "rows", "labels", "first"),
    [
        ("tags", [[2.5, 0, 2.5], [0, 0, 0]], [["007", "card"], []], [0.9882, 0.0208]),
        ("layers", [[0, 0, 0], [0.4, 2, 55]], [0, 2], [0.5414, 0.0912]),
        ("recall", [[0.25, 0, 0], [0.5, 0, 0]], ["ok", "dent"], [0.39, 0.47]),  # its threshold is 0.42
    ],
)
def test_version_4_keeps_its_tags_inner_layers_and_thresholds(name, rows, labels, first):
    model = FewShotClassifier.load(SAMPLES / f"classifier-v4-{name}.safetensors")
    assert [row.label for row in model.label(np.array(rows))] == labels
    assert model.predict_proba(np.array(rows))[:, 0] == pytest.approx(first, abs=5e-3)


def test_version_1_still_opens_and_other_files_are_refused(tmp_path):
    model = FewShotClassifier.load(SAMPLES / "classifier-v1.safetensors")
    assert model.predict([[0, 1], [9, 9]]).tolist() == ["007", "café"]
    assert (model.head, model.normalize, model.center.tolist()) == ("ridge", True, [3, 4])

    save_file({"new": np.ones(1)}, tmp_path / "newer", {"format": "shotcast-classifier", "version": "99"})
    (tmp_path / "cut").write_bytes((SAMPLES / "classifier-v1.safetensors").read_bytes()[:-9])
    cases = {
        tmp_path / "newer": "Upgrade",
        tmp_path / "cut": "cut short",
        SAMPLES / "embeddings-v1.safetensors": "Give a",
    }
    for path, message in cases.items():
        with pytest.raises(InputError, match=message):
            FewShotClassifier.load(path)
    with pytest.raises(InputError, match="is a shotcast-classifier file"):
        load(SAMPLES / "classifier-v1.safetensors")


@pytest.mark.parametrize("classes", [2, 4])
def test_coefficients_are_scikit_learns_on_the_features_as_given(classes):
    emb = blobs(classes)
    model = FewShotClassifier("ncc", center=np.arange(8)).fit(emb)
    assert model.coef_.shape == (1 if classes == 2 else classes, 8)
    found = (emb.features @ model.coef_.T + model.intercept_).squeeze()
    np.testing.assert_allclose(found, model.decision_function(emb.features), atol=1e-9)


def test_a_batch_of_identical_rows_gets_its_predictions():
    emb = blobs(rows=40)
    found = FewShotClassifier().fit(emb).label(np.repeat(emb.features[:2], [290, 10], axis=0))
    assert len(found) == 300 and len({row.label for row in found[:290]}) == 1


def test_unlabelled_rows_cost_a_byte_for_each_number_that_is_kept(tmp_path):
    emb = blobs(4, rows=500, dimensions=200, noise=7)
    few = Embeddings(emb.features[:8], np.resize(emb.classes, 8), unlabelled=emb.features[8:])
    (model := FewShotClassifier().fit(few)).save(tmp_path / "model")
    assert 2 * 128 * 1900 < (tmp_path / "model").stat().st_size < 3 * 128 * 2000
    stored = FewShotClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(stored.predict_proba(emb.features), model.predict_proba(emb.features))
