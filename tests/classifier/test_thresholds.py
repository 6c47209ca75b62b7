"""A recall or a precision for one class."""

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.metrics import precision_score, recall_score

import shotcast
from shotcast import Embeddings, FewShotClassifier, InputError
from shotcast.cli import main
from shotcast.measuring.thresholds import fewest_rows, rank_for_recall, rows_to_hold

CLASSES = np.array(["ok", "dent", "scratch"])


def skewed(rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, rows, p=[0.7, 0.2, 0.1])
    return np.array([[0, 0, 0], [1.6, 0, 0], [0, 1.9, 0]])[codes] + rng.normal(size=(rows, 3)), CLASSES[codes]


def with_test(seed, tested=500):
    return Embeddings(*skewed(200 + tested, seed), roles=["random"] * 200 + ["test"] * tested)


NEW, TRUTH = skewed(20_000, 999)


def recall(model, name):
    return recall_score(name == TRUTH, model.predict(NEW) == name)


def test_the_rank_is_the_binomials():
    assert (rank_for_recall(28, 0.9, 0.05), rank_for_recall(29, 0.9, 0.05), fewest_rows(0.9, 0.05)) == (0, 1, 29)
    assert rank_for_recall(100, 0.9, 0.05) == 5 and binom.sf(4, 100, 0.1) >= 0.95 > binom.sf(5, 100, 0.1)
    rows = rows_to_hold(29, 0.05)
    assert binom.sf(28, rows, 0.05) >= 0.9 > binom.sf(28, rows - 1, 0.05)


def test_promised_recalls_fail_no_more_often_than_delta_and_waste_little():
    aims, found = {"dent": 0.7, "scratch": 0.5}, []
    for seed in range(100):
        model = FewShotClassifier("ncc", min_recall=aims, delta=0.2).fit(with_test(seed))
        assert {each.kind for each in model.thresholds_.values()} == {"guaranteed"} and model.guarantee_ is None
        found.append([recall(model, name) - least for name, least in aims.items()])
    assert np.mean(np.min(found, axis=1) < 0) <= 0.2 and np.mean(found, axis=0)[0] < 0.1


def test_a_measured_recall_is_unbiased_and_comes_with_its_price():
    found = []
    for seed in range(40):
        model = FewShotClassifier("ncc", min_recall={"dent": 0.9}).fit(*skewed(300, seed))
        own, said = model.thresholds_["dent"], model.predict(NEW)
        assert own.kind == "measured" and own.rows_needed == 29 and 100 < own.test_rows_needed < 300
        true = recall(model, "dent"), precision_score(TRUTH == "dent", said == "dent"), np.mean(said == "dent")
        true += (np.mean(said == TRUTH),)
        found.append(np.subtract((own.recall, own.precision, own.flagged, model.measured_.accuracy), true))
    assert np.abs(np.mean(found, axis=0)).max() < 0.025


def test_too_few_test_rows_give_no_promise_and_say_how_many_it_takes():
    model = FewShotClassifier("ncc", min_recall={"scratch": 0.9}).fit(with_test(0, 100))
    assert model.thresholds_["scratch"].kind == "measured"
    assert any("at least 29 test rows of that class" in caveat for caveat in model.caveats_)


@pytest.mark.filterwarnings("ignore:No threshold gives")
def test_a_threshold_is_set_again_once_an_earlier_class_has_taken_its_rows():
    for seed in range(10):
        model = FewShotClassifier("ncc", min_recall={"dent": 0.9, "scratch": 0.4}).fit(with_test(seed, 250))
        assert (own := model.thresholds_["scratch"]).kind != "measured" or own.recall >= 0.4


def test_a_skipped_test_row_counts_as_a_missed_one():
    emb = with_test(0)
    skipped = Embeddings(emb.features, emb.labels, roles=emb.roles, rounds=shotcast.Rounds(blank_tests=2))
    model = FewShotClassifier("ncc", min_recall={"dent": 0.9})
    assert model.fit(skipped).thresholds_["dent"].probability < model.fit(emb).thresholds_["dent"].probability


def test_a_promised_precision_holds():
    found = []
    for seed in range(40):
        model = FewShotClassifier("logistic", min_precision={"dent": 0.7}, delta=0.2).fit(with_test(seed, 2000))
        if model.thresholds_["dent"].kind == "guaranteed":
            found.append(precision_score(TRUTH == "dent", model.predict(NEW) == "dent"))
    assert len(found) > 20 and np.mean(np.array(found) < 0.7) <= 0.2


def test_a_tag_has_its_recall_too():
    rng = np.random.default_rng(0)
    table = rng.random((6000, 3)) < [0.4, 0.2, 0.15]
    X = table * 1.5 + rng.normal(size=table.shape)
    emb = Embeddings(X[:1000], table[:1000], roles=["random"] * 300 + ["test"] * 700)
    plain, aimed = (FewShotClassifier(min_recall=aim).fit(emb) for aim in (None, {2: 0.9}))
    caught = [np.mean([2 in tags for tags in each.predict(X[1000:][table[1000:, 2]])]) for each in (plain, aimed)]
    assert aimed.thresholds_[2].kind == "guaranteed" and caught[0] < 0.8 and 0.9 <= caught[1] < 0.99


def test_the_stored_classifier_and_the_command_obey_the_threshold(tmp_path):
    emb = with_test(1)
    emb.save(tmp_path / "rows")
    assert main(["fit", str(tmp_path / "rows"), "--min-recall", "dent=90%", "--out", str(tmp_path / "model")]) == 0
    model, fresh = FewShotClassifier.load(tmp_path / "model"), FewShotClassifier(min_recall={"dent": 0.9}).fit(emb)
    assert model.min_recall == {"dent": 0.9} and model.thresholds_ == fresh.thresholds_
    assert [row.label for row in model.label(NEW[:90])] == fresh.predict(NEW[:90]).tolist()
    assert recall(model, "dent") > 0.88 > 0.7 > recall(FewShotClassifier().fit(emb), "dent")
    again = model.validate(NEW[:2000], TRUTH[:2000])
    assert again.accuracy == pytest.approx(model.score(NEW[:2000], TRUTH[:2000]), abs=0.005) and again.guarantee


def test_lists_can_cover_each_class():
    found = []
    for seed in range(20):
        model = FewShotClassifier().fit(with_test(seed))
        lists = (model.predict_set(NEW[:4000], coverage=0.9, each_class=each) for each in (False, True))
        found.append([listed[TRUTH[:4000] == "scratch", 2].mean() for listed in lists])
    mean, each = np.mean(found, axis=0)
    assert mean < 0.85 and 0.89 <= each < 0.95


def test_a_skewed_task_has_curves_for_its_rare_classes():
    X, y = skewed(600, 0)
    skew = shotcast.validate(Embeddings(X, y)).skew
    assert skew.commonest == "ok" and list(skew.curves) == ["dent", "scratch"] and not skew.no_better
    last = skew.curves["dent"][-1]
    assert last.recall == pytest.approx(1) and last.precision == pytest.approx(np.mean(y == "dent") / last.flagged)
    assert shotcast.validate(Embeddings(X, np.random.default_rng(0).permutation(y))).skew.no_better
    assert shotcast.validate(Embeddings(X, np.arange(600) % 2)).skew is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_recall": 0.9}, "names each class"),
        ({"min_recall": {"rust": 0.9}}, "No row to fit on has 'rust'"),
        ({"min_recall": {"dent": 90}}, "min_recall"),
        ({"min_recall": {"dent": 0.9}, "min_precision": 0.9}, "one of the two"),
        ({"min_recall": {"dent": 0.9}, "min_precision": {"ok": 0.9}}, "compete"),
    ],
)
def test_aims_that_cannot_be_kept_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        FewShotClassifier("ncc", **options).fit(*skewed(60, 0))


def test_rows_that_tie_with_a_threshold_pass_it_in_any_batch():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        items, drawn = rng.normal(size=(6, 40)).astype(np.float32), rng.integers(6, size=900)
        y = np.where(rng.random(900) < np.linspace(0.05, 0.6, 6)[drawn], "dent", "ok")
        emb = Embeddings(items[drawn], y, roles=["random"] * 200 + ["test"] * 700, groups="none")
        model = FewShotClassifier("logistic", min_recall={"dent": 0.8}).fit(emb)
        for nudge in (1 - 1e-6, 1 + 1e-6):
            caught = model.predict(items * nudge)[drawn[200:]] == "dent"
            assert recall_score(y[200:] == "dent", caught) > 0.8
            listed = model.predict_set(items * nudge, coverage=0.8, each_class=True)[drawn[200:], 0]
            assert listed[y[200:] == "dent"].mean() >= 0.8


@pytest.mark.filterwarnings("ignore:No threshold gives")
def test_a_measured_precision_allows_for_the_rows_that_set_it():
    found = []
    for seed in range(60):
        model = FewShotClassifier("ncc", min_precision={"dent": 0.7}).fit(*skewed(150, seed))
        if (own := model.thresholds_["dent"]).kind == "measured":
            found.append(own.precision - np.mean(TRUTH[model.predict(NEW) == "dent"] == "dent"))
    assert len(found) > 30 and abs(np.mean(found)) < 0.04
