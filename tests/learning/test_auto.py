import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.datasets import make_circles
from synthetic import Population, blobs

import shotcast
from shotcast import Embeddings, FewShotClassifier, InputError, Unlabelled
from shotcast.data.task import Task
from shotcast.learning import auto, blend, kernel, smoothing
from shotcast.learning.calibration import Scored
from shotcast.learning.heads import AUTO
from shotcast.learning.learner import Learner


def test_it_bends_where_a_line_cannot_do():
    X, y = make_circles(600, noise=0.08, factor=0.5, random_state=0)
    scores = {head: FewShotClassifier(head).fit(X[:150], y[:150]).score(X, y) for head in ("auto", "logistic")}
    assert scores["auto"] > 0.97 and scores["logistic"] < 0.65


@pytest.mark.parametrize("rows", [1, 2, 3, 10])
def test_from_one_row_a_class_it_keeps_up_with_the_nearest_centre(rows):
    population, rng = Population(20, noise=0.8), np.random.default_rng(0)
    fresh, draws = population.draw(rng, 50), [population.draw(rng, rows) for _ in range(4)]
    ours, theirs = (
        np.mean([FewShotClassifier(head).fit(emb).score(fresh) for emb in draws]) for head in ("auto", "ncc")
    )
    assert ours > theirs - 0.015


def test_landmarks_and_huge_groups_cost_little_accuracy(monkeypatch):
    population, rng = Population(4, noise=1.5), np.random.default_rng(0)
    emb, fresh = population.draw(rng, 600), population.draw(rng, 1000)
    exact = FewShotClassifier("auto").fit(emb).score(fresh)
    for module in (kernel, auto):
        monkeypatch.setattr(module, "EXACT_ROWS", 2000)
    two_sites = FewShotClassifier("auto").fit(Embeddings(emb.features, emb.labels, groups=np.arange(len(emb)) % 2))
    assert two_sites.score(fresh) > exact - 0.015 and two_sites.score(fresh) in two_sites.measured_.interval
    assert "landmarks" in {caveat.kind for caveat in two_sites.caveats_}


def clusters(seed, shots, classes=12):
    population, rng = Population(classes, noise=1.0, seed=seed), np.random.default_rng(seed)
    return population.draw(rng, shots), population.draw(rng, 80).features, population.draw(rng, 100)


def test_unlabelled_rows_help_two_labels_a_class_and_are_stored(tmp_path):
    gains = []
    for seed in range(3):
        emb, pool, fresh = clusters(seed, 2)
        model = FewShotClassifier("auto").fit(Embeddings(emb.features, emb.labels, unlabelled=pool))
        gains.append(model.score(fresh) - FewShotClassifier("auto").fit(emb).score(fresh))
    assert np.mean(gains) > 0.03
    model.save(tmp_path / "model")
    one_by_one = [
        FewShotClassifier.load(tmp_path / "model").decision_function(row[None])[0] for row in fresh.features[:3]
    ]
    np.testing.assert_allclose(one_by_one, model.decision_function(fresh)[:3], atol=1e-4)


def test_a_rows_own_label_does_not_reach_its_left_out_scores(monkeypatch):
    """With the few tuned numbers held still, nothing else may depend on it."""
    monkeypatch.setattr(auto, "_tuned", lambda views: auto._Mixture(None, blend.Settings(), 0.5))
    monkeypatch.setattr(blend.Scatter, "unit", property(lambda _: 0.5, lambda *_: None), raising=False)
    emb, pool, _ = clusters(0, 4)
    scores = []
    for label in (emb.labels[0], emb.labels[-1]):
        left_out = Learner(AUTO).fit(Embeddings(emb.features, [label, *emb.labels[1:]], unlabelled=pool).split).left_out
        assert left_out.fit.function.smoothed is not None
        scores.append(next(left_out.blocks(np.arange(1)))[1])
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_the_pool_is_sampled_and_never_holds_a_test_row_or_its_group(monkeypatch):
    emb, pool, _ = clusters(0, 4)
    roles, groups = np.where(np.arange(len(emb)) % 4, "random", "test"), np.arange(len(emb))
    unlabelled = Unlabelled(
        np.concatenate([emb.features[:8], pool]), groups=[*range(100, 108)] + [0] * 5 + [99] * (len(pool) - 5)
    )
    given = Embeddings(emb.features, emb.labels, groups=groups, roles=roles, unlabelled=unlabelled)
    assert (Learner(AUTO).sample(given.split).pool.rows.rows - len(emb)).tolist() == list(range(13, len(unlabelled)))
    monkeypatch.setattr("shotcast.learning.learner.MOST_ROWS", 100)
    assert len(Learner(AUTO).sample(given.split).pool.rows) == 100


@pytest.mark.parametrize("rows", [16, 50, 1001])
def test_the_highest_values_are_those_of_a_full_sort(rows):
    table = np.random.default_rng(0).normal(size=(rows, 7))
    positions, values = smoothing._highest(table, 16)
    np.testing.assert_array_equal(np.sort(positions), np.sort(np.argsort(table.T)[:, -16:]))
    np.testing.assert_array_equal(values[:, 0], np.sort(table.T)[:, -16])


def test_the_factors_are_those_of_a_general_minimiser():
    rng, task = np.random.default_rng(0), Task(tuple("abcd"))
    labels, shift = rng.choice(4, 200, p=[0.5, 0.3, 0.1, 0.1]), np.log([0.4, 0.3, 0.2, 0.1])
    scored = Scored.of(task, 7 * (task.targets(labels) + rng.normal(size=(200, 4))), labels, rng.uniform(1, 2, 200))

    def loss(factors):
        logs = log_softmax(factors[0] * scored.scores + factors[1] * shift, axis=1)
        pull = 0.125 * (factors[1] - 0.5) ** 2 / scored.observations
        return pull - np.average((logs * scored.wanted).sum(axis=1), weights=scored.weights)

    np.testing.assert_allclose(scored.factors([(shift, 0.5)]), minimize(loss, [0.1, 0.5], tol=1e-10).x, atol=1e-3)


def test_a_sample_of_very_many_rows_fixes_the_kernel_and_the_scatter(monkeypatch):
    population, rng = Population(4, noise=1.5, dimensions=8), np.random.default_rng(0)
    emb, fresh = population.draw(rng, 6000), population.draw(rng, 3000)
    monkeypatch.setattr(kernel, "_MOST_ROWS", 6000)
    model = FewShotClassifier().fit(emb)
    assert model.score(fresh) == pytest.approx(model.measured_.accuracy, abs=0.012)
    assert model.score(fresh) > FewShotClassifier("logistic").fit(emb).score(fresh) - 0.005


def test_episodes_take_it_but_curves_by_shots_keep_to_the_older_heads():
    emb = blobs(6, 12, noise=0.6)
    ours, theirs = (shotcast.evaluate(emb, shots=2, head=head, episodes=12).accuracy for head in ("auto", "ncc"))
    assert ours == pytest.approx(theirs, abs=0.04)
    with pytest.raises(InputError, match="no learning curve by shots"):
        shotcast.forecast(emb, head="auto")
