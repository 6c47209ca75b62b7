"""Several labels a row, against scikit-learn's metrics, slow loops and simulations."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score

import shotcast
from shotcast import Embeddings, FewShotClassifier, InputError
from shotcast.data.dataset import as_dataset
from shotcast.data.tags import TagSet
from shotcast.learning import tagging
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner

NAMES = np.array(["refund", "card", "pin", "lost", "fee"])
DIRECTIONS = np.random.default_rng(9).normal(size=(5, 12))


def tagged(rows, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    table = rng.random((rows, 5)) < [0.5, 0.3, 0.2, 0.15, 0.1]
    return table @ DIRECTIONS + noise * rng.normal(size=(rows, 12)), table.astype(int)


def as_lists(table):
    return [NAMES[line > 0].tolist() for line in table]


def test_each_form_of_labels_gives_its_own_form_of_the_same_answers(tmp_path):
    pd = pytest.importorskip("pandas")
    (X, table), (new, truth) = tagged(120), tagged(60, 1)
    matrix = FewShotClassifier().fit(X, table)
    answers = matrix.predict(new)
    assert answers.shape == (60, 5) and set(answers.ravel()) == {0, 1} and matrix.predict_proba(new).shape == (60, 5)
    assert matrix.score(new, truth) == pytest.approx(f1_score(truth, answers, average="micro"))
    frame, lists = FewShotClassifier().fit(X, pd.DataFrame(table, columns=NAMES)), FewShotClassifier()
    assert frame.classes_.tolist() == NAMES.tolist() and lists.fit(X, as_lists(table)).classes_.tolist() == sorted(
        NAMES
    )
    assert frame.score(new, truth) == pytest.approx(lists.score(new, as_lists(truth)))
    for model, expected in ((matrix, answers.tolist()), (frame, answers.tolist()), (lists, None)):
        model.save(tmp_path / "model")
        found = FewShotClassifier.load(tmp_path / "model").predict(new)
        assert (found.tolist() == expected) if expected else found == list(map(sorted, as_lists(answers)))
    assert [row.label for row in lists.label(new)] == lists.predict(new) and [] in lists.predict(new)


def test_the_figures_on_test_rows_are_scikit_learns():
    X, table = tagged(400, noise=1.5)
    emb = Embeddings(X, as_lists(table), roles=["chosen"] * 100 + ["test"] * 300)
    found, model = shotcast.validate(emb), FewShotClassifier().fit(emb)
    truth, said = table[100:], np.array([np.isin(NAMES, tags) for tags in model.predict(X[100:])], int)
    assert found.micro_f1 == pytest.approx(f1_score(truth, said, average="micro")) and found.micro_f1 in found.interval
    assert found.macro_f1 == pytest.approx(f1_score(truth, said, average="macro"))
    assert found.accuracy == pytest.approx(accuracy_score(truth, said))
    for figure, oracle in (("recall", recall_score), ("precision", precision_score)):
        assert [getattr(found.classes[tag], figure) for tag in NAMES] == pytest.approx(
            oracle(truth, said, average=None)
        )
    assert sum(each.rows for each in found.confusions) == (truth != said).sum()
    assert found.guarantee.figure == "micro-F1" and 0.02 < found.micro_f1 - (1 - found.guarantee.error_bound) < 0.15


@pytest.mark.parametrize("unknown", [False, True])
def test_left_out_scores_are_those_of_fitting_without_the_row_where_unknown_cells_weigh_little(unknown):
    X, table = tagged(40)
    table = table.astype(float)
    table[: 15 * unknown, 2] = np.nan
    view = tagging._View(None, Learner(AUTO).sample(Embeddings(X, table).split))
    rows, found = view.sample.read(slice(None)), view.fit(0.5, 0.03).left_out(np.arange(40)[:, None])[:, 0]
    kernel = np.exp(0.5 * (rows @ rows.T - 1))
    for row, tag in np.ndindex(40, 5):
        rest = np.flatnonzero(np.arange(40) != row)
        penalties = np.diag(np.where(np.isnan(table[rest, tag]), 3.0, 0.03))
        weights = np.linalg.solve(kernel[np.ix_(rest, rest)] + penalties, np.nan_to_num(table[rest, tag]))
        assert found[row, tag] == pytest.approx(kernel[row, rest] @ weights, abs=1e-3)


def test_a_tag_is_measured_where_it_is_known(tmp_path):
    X, table = tagged(200, noise=0.5)
    partly = table.astype(float)
    partly[:120, 0] = np.nan
    Embeddings(X, partly).save(tmp_path / "rows")
    found = shotcast.validate(shotcast.load(tmp_path / "rows"))
    assert found.classes[0].rows == table[120:, 0].sum() and found.classes[0].predicted <= 80
    assert found.classes[0].recall > 0.9 and "tags_unknown" in [each.kind for each in found.caveats]


def test_the_left_out_figure_and_the_promise_hold_over_draws():
    (new, truth), found = tagged(3000, 99, 1.5), []
    for seed in range(30):
        X, table = tagged(250, seed, 1.5)
        model = FewShotClassifier().fit(Embeddings(X, table, roles=["random"] * 100 + ["test"] * 150))
        true, said = model.score(new, truth), model.measured_
        found.append((said.micro_f1 - true, true in said.interval, 1 - true > model.guarantee_.error_bound))
    bias, held, broken = np.mean(found, axis=0)
    assert abs(bias) < 0.02 and held >= 0.9 and broken <= 0.1


def test_a_wrong_tag_is_the_first_doubt_and_there_is_a_forecast():
    X, table = tagged(150, noise=0.6)
    table[17, 1] = 1 - table[17, 1]
    found = shotcast.validate(Embeddings(X, as_lists(table)), target=0.99)
    assert found.doubts[0].row == found.suspects[0] == 17 and set(found.doubts[0].label) ^ set(
        found.doubts[0].predicted
    )
    assert found.growth.now.accuracy == found.micro_f1 <= found.forecast(rows=600).accuracy


def test_what_needs_one_label_a_row_says_so():
    X, table = tagged(60)
    for verb in (shotcast.measure, shotcast.evaluate, shotcast.certify, shotcast.assess):
        with pytest.raises(InputError, match="several labels each"):
            verb(Embeddings(X, table))
    with pytest.raises(InputError, match="head is auto"):
        FewShotClassifier("ncc").fit(X, table)
    with pytest.raises(InputError, match="Row 1"):
        FewShotClassifier().fit(X[:2], [["a"], None])
    with pytest.raises(InputError, match="another kind"):
        FewShotClassifier().fit(X, table).validate(X, table[:, 0])


def test_encoders_are_ranked_by_micro_f1():
    X, table = tagged(150)
    blurred = X + 2 * np.random.default_rng(1).normal(size=X.shape)
    found = shotcast.compare({"blurred": Embeddings(blurred, table), "clear": Embeddings(X, table)}).classifiers
    assert found.order == ["clear", "blurred"] and found.pairs[0].better == "clear"
    assert found.pairs[0].first_accuracy == pytest.approx(shotcast.validate(Embeddings(X, table)).micro_f1)


def one_hard_tag(rows, seed):
    rng = np.random.default_rng(seed)
    table = rng.random((rows, 4)) < [0.3, 0.25, 0.2, 0.35]
    return table * [3, 3, 3, 0.8] + rng.normal(size=table.shape), table.astype(float)


def test_a_tag_that_few_rows_were_asked_about_counts_in_full():
    (new, truth), found = one_hard_tag(2000, 99), []
    for seed in range(12):
        X, table = one_hard_tag(200, seed)
        table[:150, 3] = np.nan
        model = FewShotClassifier(min_recall={3: 0.7}).fit(X, table)
        said, shown = model.predict(new), model.measured_
        true = f1_score(truth, said, average="micro"), accuracy_score(truth, said), said[:, 3].mean()
        found.append(np.subtract((shown.micro_f1, shown.accuracy, model.thresholds_[3].flagged), true))
    assert np.abs(np.mean(found, axis=0)).max() < 0.035


def test_a_promise_counts_an_unknown_tag_as_wrong():
    (X, table), (new, truth) = one_hard_tag(1200, 0), one_hard_tag(3000, 99)
    table[200:, 3][X[200:, 3] < 0.3] = np.nan  # nobody could tell
    emb = Embeddings(X, table, roles=["random"] * 200 + ["test"] * 1000)
    model = FewShotClassifier().fit(emb)
    assert 0.5 < 1 - model.guarantee_.error_bound < model.score(new, truth)
    assert FewShotClassifier(min_recall={3: 0.9}).fit(emb).thresholds_[3].kind == "measured"
    assert FewShotClassifier(min_recall={2: 0.9}).fit(emb).thresholds_[2].kind == "guaranteed"
    with pytest.raises(InputError, match="tags have no shares"):
        model.validate(new, truth, prevalence="equal")


def test_rows_with_very_many_wrong_tags_count_in_full_in_a_promise():
    rng = np.random.default_rng(0)
    table = np.hstack([rng.random((4000, 4)) < 0.5, (rng.random((4000, 1)) < 0.05) & (rng.random((4000, 56)) < 0.6)])
    X = table[:, :4] * 5 + rng.normal(size=(4000, 4))
    model = FewShotClassifier().fit(Embeddings(X[:1000], table[:1000], roles=["random"] * 200 + ["test"] * 800))
    said = [np.isin(np.arange(60), tags) for tags in model.predict(X[1000:])]
    assert 0.5 < 1 - model.guarantee_.error_bound < f1_score(table[1000:], said, average="micro")


def test_a_name_does_not_vouch_for_the_only_row_of_its_tag():
    directions, found = np.random.default_rng(0).normal(size=(150, 64)), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = rng.random((1100, 150)) < 0.5 / np.arange(1, 151)
        X, seen = table @ directions + 0.7 * rng.normal(size=(1100, 64)), np.flatnonzero(table[:100].any(axis=0))
        rows = as_dataset(X[:100], [TagSet.of(np.flatnonzero(line)) for line in table[:100]])
        names = as_dataset(directions[seen], [TagSet.of([tag]) for tag in seen], roles="chosen")
        model = FewShotClassifier().fit(Embeddings.of(rows.followed_by(names)))
        said = [np.isin(np.arange(150), tags) for tags in model.predict(X[100:])]
        found.append(model.measured_.micro_f1 - f1_score(table[100:], said, average="micro"))
    assert abs(np.mean(found)) < 0.04


def test_a_row_may_be_a_copy_of_a_tags_name():
    words, rng = ["card", "fee", "late", "my", "the", "why"], np.random.default_rng(0)
    texts = ["card", *dict.fromkeys(" ".join(rng.choice(words, 4)) for _ in range(60))]
    tags = [[word for word in words[:3] if word in text.split()] for text in texts]
    tags[0] = ["card", "fee"]  # or the row would serve as the name

    def counts(batch):
        return np.array([[text.split().count(word) for word in words] for text in batch], float)

    emb = shotcast.with_names(shotcast.embed(texts, counts, labels=tags), encoder=counts)
    assert FewShotClassifier().fit(emb).measured_.rows == len(texts)
