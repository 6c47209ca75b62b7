from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from synthetic import Population, blobs

import shotcast
from shotcast import Embeddings, FewShotClassifier, Head, InputError
from shotcast.data.split.folds import Folds
from shotcast.learning import heads, kernel, logistic
from shotcast.learning.discriminant import Scatter
from shotcast.learning.learner import Learner
from shotcast.learning.rule import Fit, Rule
from shotcast.learning.sample import Sample
from shotcast.learning.transforms import unit_length

NAMES = [rule.name for rule in heads.RULES]


def uneven_sample(dimensions, grouped):
    """Rows of length one with unequal weights, in groups of one to four that span classes."""
    emb, rng = blobs(4, 9, dimensions), np.random.default_rng(1)
    groups = rng.integers(len(emb) // 2, size=len(emb)) if grouped else None
    sample = Sample.of(unit_length(emb.features), np.arange(len(emb)), emb.codes)
    return replace(sample, folds=Folds.of(emb.codes, groups), weights=rng.uniform(0.5, 2, len(emb)))


def centres_of(X, y, w):
    return np.array([np.average(X[y == code], axis=0, weights=w[y == code]) for code in range(4)])


def discriminant(X, y, w, new, added):
    centres = centres_of(X, y, w)
    strays = X - centres[y]
    precision = np.linalg.inv(strays.T @ (strays * w[:, None]) + added * np.eye(X.shape[1]))
    return -(cdist(new, centres, "mahalanobis", VI=precision) ** 2) / 2


def cases(sample):
    """Each fit, with a slow oracle from rows, labels and weights to the scores of new rows."""
    scatter, one_hot, penalty = Scatter(sample), np.eye(4), 0.3 * sample.weights.sum() ** 0.5
    ridge, bent = Ridge(alpha=penalty, fit_intercept=False), KernelRidge(alpha=0.1, kernel="rbf", gamma=1.0)
    return {
        "ncc": (Head("ncc").rule.fit(sample, None), lambda X, y, w, new: -(cdist(new, centres_of(X, y, w)) ** 2) / 2),
        "cosine": (
            Head("cosine").rule.fit(sample, None),
            lambda X, y, w, new: -cdist(new, centres_of(X, y, w), "cosine"),
        ),
        "ridge": (Head("ridge").rule.fit(sample, 0.3), lambda X, y, w, new: ridge.fit(X, one_hot[y], w).predict(new)),
        "kernel": (kernel.fit_kernel(sample, 2.0, 0.1), lambda X, y, w, new: bent.fit(X, one_hot[y], w).predict(new)),
        "discriminant": (scatter.fit(2.0), lambda *data: 3 * scatter.unit * discriminant(*data, 2 * scatter.unit)),
    }


def same_but_for_a_shift(ours, theirs, tolerance=1e-8):
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=tolerance)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("dimensions", [5, 60])
def test_fits_and_left_out_scores_match_refitting_without_each_group(dimensions, grouped):
    sample = uneven_sample(dimensions, grouped)
    X, y, w = sample.read(slice(None)), sample.codes, sample.weights
    for fit, oracle in cases(sample).values():
        same_but_for_a_shift(fit.function(X[::-1]), oracle(X, y, w, X[::-1]))
        for batch in sample.whole_groups(np.arange(len(sample))):
            slow = [oracle(*(np.delete(part, group, axis=0) for part in (X, y, w)), X[group]) for group in batch]
            same_but_for_a_shift(fit.scores(sample, batch), np.concatenate(slow))


@pytest.mark.parametrize("landmarks", [False, True])
def test_a_left_out_row_can_be_scored_in_another_form_than_it_was_fitted_in(landmarks, monkeypatch):
    sample = uneven_sample(60, True)
    X, y, w = sample.read(slice(None)), sample.codes, sample.weights
    new = unit_length(X + np.random.default_rng(0).normal(0, 0.1, X.shape))
    if landmarks:
        monkeypatch.setattr(kernel, "EXACT_ROWS", 0)
        monkeypatch.setattr(kernel, "_landmarks", lambda _: slice(None))
    sample = replace(sample, as_new=sample.replaced_by(new))
    for fit, oracle in map(cases(sample).get, ("kernel", "discriminant")):
        for batch in sample.whole_groups(np.arange(len(sample))):
            slow = [oracle(*(np.delete(part, group, axis=0) for part in (X, y, w)), new[group]) for group in batch]
            same_but_for_a_shift(fit.scores(sample, batch), np.concatenate(slow), 2e-3 if landmarks else 1e-8)


def test_with_every_row_a_landmark_the_approximate_kernel_is_the_exact_one(monkeypatch):
    sample = uneven_sample(60, True)
    exact = kernel.fit_kernel(sample, 2.0, 0.1)
    monkeypatch.setattr(kernel, "EXACT_ROWS", 0)
    monkeypatch.setattr(kernel, "_landmarks", lambda _: slice(None))
    rough = kernel.fit_kernel(sample, 2.0, 0.1)
    for batch in sample.whole_groups(np.arange(len(sample))):
        np.testing.assert_allclose(rough.left_out(batch), exact.left_out(batch), atol=1e-3)


def test_logistic_folds_match_scikit_learn_without_those_rows():
    emb = blobs(4, 15, noise=2)
    left_out, masks = Learner(Head("logistic")).fit(emb.split).left_out, [np.arange(len(emb)) % 7 == n for n in (0, 3)]
    for mask, function in zip(masks, left_out.without(masks), strict=True):
        peer = LogisticRegression(C=100 / emb.features.var(axis=0).sum(), tol=1e-9)
        theirs, ours = (
            peer.fit(emb.features[~mask], emb.codes[~mask]).decision_function(emb.features),
            function(np.arange(len(emb))),
        )
        np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=0.15)


def test_logistic_at_size_agrees_with_the_precise_solution_and_is_not_flattered(monkeypatch):
    population, rng = Population(20, noise=1.6, dimensions=200), np.random.default_rng(0)
    emb, fresh = population.draw(rng, 700), population.draw(rng, 500)
    quick = FewShotClassifier("logistic").fit(emb)
    assert quick.measured_.rows < len(emb) / 2 and quick.score(fresh) in quick.measured_.interval
    monkeypatch.setattr(logistic, "_FEW_CELLS", 1 << 40)
    precise = Head("logistic").rule.fit(Sample.of(emb.features, np.arange(len(emb)), emb.codes), 0.01)
    assert np.mean(precise.function(fresh.features).argmax(axis=1) == quick.predict(fresh)) > 0.995


@pytest.mark.parametrize("head", NAMES)
def test_equal_prevalence_makes_a_large_class_no_burden(head):
    gaps = []
    for seed in range(3):
        population, rng = Population(5, noise=3.0, dimensions=128, seed=seed), np.random.default_rng(seed)
        plenty, fresh = population.draw(rng, 2000), population.draw(rng, 600)
        few = np.arange(len(plenty)) % 2000 < 20
        skewed = FewShotClassifier(head, prevalence="equal").fit(plenty.take(few | (plenty.codes == 2)))
        gaps.append(skewed.score(fresh) - FewShotClassifier(head).fit(plenty.take(few)).score(fresh))
    assert np.mean(gaps) > -0.02


@pytest.mark.parametrize("head", NAMES)
def test_given_shares_come_close_to_the_bayes_rule(head):
    rng = np.random.default_rng(0)
    means = np.array([[0.8, 0.0, 4.0], [-0.8, 0.0, 4.0]])
    codes, traffic = np.arange(600) % 2, 1 * (rng.random(20_000) < 0.1)
    X, new = (means[each] + rng.normal(size=(len(each), 3)) for each in (codes, traffic))
    best = np.mean((new[:, 0] < -np.log(9) / 1.6) == traffic)
    assert FewShotClassifier(head, prevalence={0: 9, "1": 1}).fit(X, codes).score(new, traffic) > best - 0.01
    assert FewShotClassifier(head).fit(X, codes).score(new, traffic) < best - 0.08


@pytest.mark.parametrize("head", NAMES)
def test_with_prevalence_a_group_counts_once_however_many_rows_it_has(head):
    emb = blobs(3, 12, noise=1.5, uneven=False)
    rows = np.append(np.arange(len(emb)), [0] * 30)
    padded = Embeddings(emb.features[rows], emb.labels[rows], groups=rows)
    ours, theirs = (FewShotClassifier(head, prevalence="equal").fit(each).predict_proba(emb) for each in (padded, emb))
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [
        ("balanced", "equal"),
        ({"c000": 1, "c001": 1}, "no share for 'c002'"),
        ({"c000": 1, "c001": 1, "c002": 1, "c3": 1}, "'c3', which no row has"),
        ({"c000": 1, "c001": 0, "c002": 1}, "positive share for 'c001'"),
    ],
)
def test_bad_shares_are_refused(prevalence, message):
    with pytest.raises(InputError, match=message):
        FewShotClassifier(prevalence=prevalence).fit(blobs(3))


def test_a_class_that_is_never_predicted_is_named():
    rows = Population(3, noise=4, dimensions=4).draw(np.random.default_rng(0), 400)
    emb = Embeddings(rows.features + 9, rows.labels).take((rows.codes != 1) | (np.arange(len(rows)) % 80 == 0))
    with pytest.warns(UserWarning, match="never predicts 1"):
        assert 1 not in FewShotClassifier(Head("ridge", 30)).fit(emb).predict(emb)
    assert 1 in FewShotClassifier(Head("ridge", 30), prevalence="equal").fit(emb).predict(emb)


@dataclass(frozen=True, eq=False)
class Nearest:
    rows: np.ndarray
    codes: np.ndarray

    def __call__(self, rows):
        distances = cdist(rows, self.rows)
        return np.column_stack([-distances[:, self.codes == code].min(axis=1) for code in np.unique(self.codes)])


def test_a_new_head_that_is_not_linear_takes_a_rule_and_a_place_in_the_list(monkeypatch, tmp_path):
    def fit(sample, _alpha):
        return Fit(Nearest(sample.read(slice(None)), sample.codes))

    rule = Rule(name="toy", title="nearest row", fit=fit, function=Nearest)
    monkeypatch.setattr(heads, "RULES", [*heads.RULES, rule])
    emb, new, peer = blobs(3, 5, noise=1.5), blobs(3, 20).features, KNeighborsClassifier(1)

    FewShotClassifier("toy").fit(emb).save(tmp_path / "model")
    model = FewShotClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(new), peer.fit(emb.features, emb.labels).predict(new))
    found = shotcast.validate(emb, head="toy")
    assert found.accuracy == pytest.approx(cross_val_score(peer, emb.features, emb.labels, cv=LeaveOneOut()).mean())
    assert "<bdi>nearest row</bdi>" in found._repr_html_()
    # With one shot, the nearest row is the nearest centre.
    ours, theirs = (shotcast.evaluate(emb, ways=2, shots=1, head=head, episodes=30) for head in ("toy", "ncc"))
    assert ours.accuracy == pytest.approx(theirs.accuracy) and ours.confusions == theirs.confusions
