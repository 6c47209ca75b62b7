"""Stored classifiers on new labelled rows."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from synthetic import blobs

from shotcast import Embeddings, FewShotClassifier, InputError, compare

ALL = blobs(5, 90, dimensions=16, noise=2)
OLD, NEW = ALL.take(slice(200)), ALL.take(slice(200, None))


def kinds(result):
    return {caveat.kind for caveat in result.caveats}


def test_the_figures_are_the_new_rows_and_nothing_stored_takes_part():
    model = FewShotClassifier("ridge", prevalence="equal", min_precision=0.5).fit(OLD.with_test(0.4))
    before, guesses = model.guarantee_, model.predict(NEW.features)
    found = model.validate(NEW, delta=0.1)
    assert found.accuracy == pytest.approx(accuracy_score(NEW.labels, guesses))
    assert found.balanced_accuracy == pytest.approx(balanced_accuracy_score(NEW.labels, guesses))
    limit = binomtest(int((guesses != NEW.labels).sum()), len(NEW), alternative="less").proportion_ci(0.9).high
    assert found.guarantee.error_bound == pytest.approx(limit)
    assert (found.measured.on, found.acceptance, model.guarantee_) == ("test", None, before)
    assert kinds(found) == {"shares_as_in_rows", "no_forecast"}
    assert model.validate(NEW, prevalence="equal").accuracy == pytest.approx(found.balanced_accuracy)


def test_copies_of_fitted_rows_are_left_out_with_their_groups_and_named():
    model = FewShotClassifier("ncc").fit(OLD)
    features, labels = ALL.features[197:] + 1e-4, ALL.labels[197:]
    found = model.validate(features, labels)
    assert (found.measured.rows, found.accuracy) == (len(NEW), pytest.approx(model.score(NEW)))
    assert any("row 0, row 1, row 2. If traffic" in caveat for caveat in found.caveats)
    assert model.validate(features, labels, group="none").measured.rows == len(NEW) + 3
    paired = Embeddings(features, labels, groups=np.arange(len(labels)) // 2)
    assert model.validate(paired).measured.rows == len(NEW) - 1
    with pytest.raises(InputError, match="Every test row copies"):
        model.validate(OLD)


def test_there_is_no_promise_where_only_some_copies_can_be_found(monkeypatch):
    monkeypatch.setattr("shotcast.measuring.reference._KNOWN_ROWS", 50)
    model = FewShotClassifier("ncc").fit(OLD)
    assert model.validate(NEW).guarantee is not None
    mixed = model.validate(ALL)
    assert mixed.guarantee is None and {"copies_unchecked", "promise_withdrawn"} <= kinds(mixed)


def test_labels_match_as_text_and_an_unknown_class_is_wrong():
    known = OLD.codes < 4
    model = FewShotClassifier("ncc").fit(OLD.features[known], OLD.codes[known])
    found = model.validate(NEW.features, NEW.codes.astype(str))
    assert found.accuracy == pytest.approx(np.mean(model.predict(NEW.features) == NEW.codes))
    assert any("does not know '4'" in caveat for caveat in found.caveats)
    with pytest.raises(InputError, match="Spell them alike"):
        model.validate(NEW)


def test_a_classifier_of_version_1_is_scored():
    model = FewShotClassifier.load(Path(__file__).parents[1] / "samples" / "classifier-v1.safetensors")
    features = np.random.default_rng(0).normal(size=(60, model.n_features_in_))
    labels = model.classes_[np.arange(60) % len(model.classes_)]
    found = model.validate(features, labels, group="none")
    assert found.accuracy == pytest.approx(model.score(features, labels))
    assert found.guarantee.error_bound > 1 - found.accuracy and found.reliability == ()
    assert "copies_unchecked" in kinds(model.validate(features, labels))


def test_side_by_side_takes_the_rows_that_are_new_to_all():
    few = OLD.take(OLD.codes < 3)
    models = {"old": FewShotClassifier("ncc").fit(few), "new": FewShotClassifier("ncc").fit(ALL.take(slice(220)))}
    found = compare(models, test=(NEW.features, NEW.labels))
    old, new = (model.predict(NEW.features) == NEW.labels for model in models.values())
    (pair,) = found.classifiers.pairs
    assert (found.order, pair.better, pair.rows) == (["new", "old"], "new", len(NEW) - 20)
    assert (pair.only_first, pair.only_second) == ((new & ~old)[20:].sum(), (old & ~new)[20:].sum())
    assert found.gap("old", "new").difference == pytest.approx(old[20:].mean() - new[20:].mean())
    for win in found.classifiers.wins["new"]:
        row = int(win.id.removeprefix("row "))
        assert (new[row], old[row], win.label) == (True, False, NEW.labels[row])
        assert win.predicted == {"old": models["old"].predict(NEW.features[[row]])[0]}
    assert len(found.classifiers.wins["new"]) == 5
    assert any(caveat.startswith("old: The classifier does not know") for caveat in found.caveats)
    with pytest.raises(InputError, match="as `test`"):
        compare(models)


def test_the_interval_side_by_side_holds_the_true_gap():
    pool, rng = blobs(4, 5000, dimensions=16, noise=2.5), np.random.default_rng(0)
    models = {name: FewShotClassifier("ncc").fit(pool.take(slice(rows))) for name, rows in (("a", 100), ("b", 20))}
    rest = pool.take(slice(100, None))
    truth = models["a"].score(rest) - models["b"].score(rest)
    tests = (rest.take(rng.choice(len(rest), 80, replace=False)) for _ in range(100))
    assert sum(truth in compare(models, test=test).gap("a", "b").interval for test in tests) >= 91
