from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from synthetic import Population, blobs

from shotcast import Embeddings, FewShotClassifier, InputError, Rounds
from shotcast.learning.heads import RULES
from shotcast.measuring import promises
from shotcast.measuring.outcomes import Outcomes
from shotcast.measuring.rates import kl_limit

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is accepted", "ignore:There is no promise")
POPULATION = Population(6, noise=1.5)
FRESH = POPULATION.draw(np.random.default_rng(9), 2000)


def drawn(rng, fit=150, test=300, **more):
    emb = POPULATION.draw(rng, fit + test).take(rng.permutation(6 * (fit + test))[: fit + test])
    return Embeddings(emb.features, emb.labels, roles=["random"] * fit + ["test"] * test, **more)


def kinds(model):
    return {caveat.kind for caveat in model.caveats_}


def errors(model, emb):
    test = emb.take(emb.roles == "test")
    return model.predict(test) != test.labels, test


@pytest.mark.parametrize(
    ("rounds", "delta", "blank"), [(None, 0.05, 0), (Rounds(3), 0.05 / 12, 0), (Rounds(None, 7), 0.05, 7)]
)
def test_the_error_bound_is_clopper_and_pearsons(rounds, delta, blank):
    emb = drawn(np.random.default_rng(0), rounds=rounds)
    model = FewShotClassifier().fit(emb)
    test = binomtest(int(errors(model, emb)[0].sum()) + blank, 300 + blank, alternative="less")
    assert model.guarantee_.error_bound == pytest.approx(test.proportion_ci(1 - delta).high)


def test_a_group_is_one_observation_and_one_that_was_fitted_on_is_left_out():
    groups = np.append(np.arange(150), 149 + np.arange(300) // 10)
    emb = drawn(np.random.default_rng(0), groups=groups)
    model = FewShotClassifier().fit(emb)
    assert model.guarantee_.error_bound == pytest.approx(kl_limit(errors(model, emb)[0][10:].mean(), 29, 0.05))
    assert "test_rows_share_groups" in kinds(model)


def test_given_shares_weigh_the_bound_and_an_untested_class_counts_as_wrong():
    emb, shares = drawn(np.random.default_rng(0)), np.array([0.5, 0.2, 0.1, 0.1, 0.05, 0.05])
    emb = emb.take((emb.roles != "test") | (emb.labels != 5))
    model = FewShotClassifier(prevalence=dict(enumerate(shares))).fit(emb)
    wrong, test = errors(model, emb)
    weights = (shares[:5] / 0.95 / test.counts)[test.codes]
    assert model.guarantee_.error_bound == pytest.approx(
        0.05 + 0.95 * kl_limit(weights @ wrong, 1 / weights.max(), 0.05)
    )
    assert "classes_untested" in kinds(model)


def test_no_promise_is_made_without_test_rows_or_on_copies_of_fitted_ones():
    emb = blobs()
    model = FewShotClassifier(min_precision=0.9).fit(emb)
    assert model.guarantee_ is None and not model.accepts(emb).any()
    assert "with 300" in next(caveat for caveat in model.caveats_ if caveat.kind == "no_test_rows")
    twice = Embeddings(
        np.tile(emb.features, (2, 1)), np.tile(emb.labels, 2), roles=np.repeat(["random", "test"], len(emb))
    )
    assert FewShotClassifier().fit(twice).guarantee_ is None
    with pytest.raises(InputError, match="min_precision"):
        FewShotClassifier().fit(emb).accepts(emb)


@pytest.mark.parametrize("role", ["random", "chosen"])
@pytest.mark.parametrize("head", [rule.name for rule in RULES])
def test_the_test_rows_labels_change_the_promise_and_never_a_prediction(head, role):
    emb = drawn(np.random.default_rng(0), 60, 60)
    roles, spoilt = (
        np.where(emb.roles == "test", "test", role),
        np.where(emb.roles == "test", np.arange(120) % 8 - 1, emb.labels),
    )
    first, second = (
        FewShotClassifier(head, prevalence="equal").fit(Embeddings(emb.features, labels, roles=roles))
        for labels in (emb.labels, spoilt)
    )
    np.testing.assert_array_equal(first.decision_function(FRESH), second.decision_function(FRESH))
    np.testing.assert_array_equal(first.novelty(FRESH), second.novelty(FRESH))
    assert first.guarantee_.error_bound < second.guarantee_.error_bound and first.classes_.tolist() == list(range(6))


def test_accepted_rows_keep_their_precision_and_lists_their_coverage():
    rng, found = np.random.default_rng(0), []
    for _ in range(25):
        model = FewShotClassifier("auto", min_precision=0.9).fit(drawn(rng))
        accepted, hits, lists = (
            model.accepts(FRESH),
            model.predict(FRESH) == FRESH.labels,
            model.predict_set(FRESH, coverage=0.95),
        )
        assert lists[np.arange(len(FRESH)), model.predict(FRESH)].all()
        assert model.acceptance_.share == pytest.approx(accepted.mean(), abs=0.1)
        broken = accepted.any() and hits[accepted].mean() < 0.9
        found.append((broken, accepted.mean(), hits.mean(), lists[np.arange(len(FRESH)), FRESH.codes].mean()))
    broken, share, accuracy, coverage = np.mean(found, axis=0)
    assert broken <= 0.08 and share > 0.4 and accuracy < 0.88 and coverage == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("size", [1, 5])
def test_a_precision_that_is_just_out_of_reach_is_promised_at_most_delta_of_the_time(size):
    """Every threshold has a precision of 0.89, and a group's rows fare alike. Trying them all would often find one."""
    rng, groups, promised = np.random.default_rng(0), np.repeat(np.arange(200), size), []
    starts = promises.starts_from(Outcomes(*np.zeros((12, 0))), np.zeros(0), 0.9)
    for _ in range(100):
        wrong, sure = (rng.random(200) < 0.11)[groups], rng.random(200)[groups]
        zeros, tally = 0 * groups, (1.0 * ~wrong, np.ones(len(groups)))
        outcomes = Outcomes(groups, zeros, zeros, 1 * wrong, ~wrong, *tally, zeros > 0, sure, sure, sure, groups)
        trial = promises.Trial(outcomes, np.full(len(groups), 1 / len(groups)), 0.0, 0, exact=size == 1)
        found = promises.acceptance(trial, groups >= 0, 0.9, 0.05, starts, iid=True)
        promised.append(found.threshold is not None)
    assert np.mean(promised) <= 0.05
    perfect = replace(trial, outcomes=replace(outcomes, hits=groups >= 0))
    assert promises.acceptance(perfect, groups >= 0, 0.9, 0.05, starts, iid=True).share == pytest.approx(1)


def test_too_few_test_rows_accept_nothing_and_say_how_many_it_takes():
    with pytest.warns(UserWarning, match="Nothing is accepted: 20 test rows"):
        model = FewShotClassifier(min_precision=0.95).fit(blobs(4, 25, noise=0.05, uneven=False).with_test(0.2))
    assert not model.accepts(blobs(4)).any() and 59 <= model.acceptance_.rows_needed <= 200


@pytest.mark.parametrize("head", [rule.name for rule in RULES])
def test_probabilities_agree_with_predict_and_are_calibrated(head):
    model = FewShotClassifier(head).fit(drawn(np.random.default_rng(0), 600, 0))
    chances, guesses = model.predict_proba(FRESH), model.predict(FRESH)
    np.testing.assert_array_equal(model.classes_[chances.argmax(axis=1)], guesses)
    gaps = (chances.max(axis=1) - (guesses == FRESH.labels))[np.argsort(chances.max(axis=1))]
    assert np.abs(gaps.reshape(10, -1).mean(axis=1)).mean() < 0.06


def test_one_row_a_class_gives_no_probability_with_confidence():
    emb = blobs(4, 1, uneven=False)
    model = FewShotClassifier().fit(emb)
    with pytest.warns(UserWarning, match="not calibrated"):
        model.predict_proba(emb)
    assert model.label(emb)[0].probability is None
    with pytest.raises(InputError, match="need test rows"):
        model.predict_set(emb)


def test_a_share_of_test_rows_is_drawn_by_seed_in_whole_groups():
    rows = blobs(4, 25, uneven=False)
    emb = Embeddings(rows.features, rows.labels, groups=np.arange(100) // 2, roles=["chosen"] * 20 + ["random"] * 80)
    first, again, other = (emb.with_test(0.25, seed=seed).roles for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any() and "test" not in emb.roles
    assert (first == "test").sum() == 20 and (first[::2] == first[1::2]).all() and (first[:20] == "chosen").all()


def test_under_given_shares_a_group_gives_one_row_and_a_leaked_class_counts_as_wrong():
    rows = blobs(3, 60, noise=0.05, uneven=False)
    roles = np.where((np.arange(180) >= 90) | (rows.codes == 2), "test", "random")
    groups = np.where(rows.codes == 2, np.flatnonzero(roles == "random")[0] // 3, np.arange(180) // 3)
    emb = Embeddings(rows.features, rows.codes, groups=groups, roles=roles)
    promise = FewShotClassifier(prevalence={0: 0.35, 1: 0.35, 2: 0.3}).fit(emb).guarantee_
    assert promise.rows == len(set(groups[roles == "test"]) - set(groups[roles == "random"]))
    assert promise.observed_error == 0 and promise.error_bound > 0.3 and "each group" in promise.weighing


def test_a_list_says_when_unknown_classes_put_its_coverage_out_of_reach():
    rows = blobs(4, 40, uneven=False)
    roles = np.where((np.arange(160) % 2 == 0) | (rows.codes == 3), "test", "random")
    with pytest.warns(UserWarning, match="No list can cover 90%"):
        FewShotClassifier().fit(Embeddings(rows.features, rows.labels, roles=roles)).predict_set(rows)
