from itertools import combinations, product

import numpy as np
import pytest
from episode_oracles import episodes
from synthetic import Population, blobs
from threadpoolctl import threadpool_limits

from shotcast import Embeddings, InputError, Provenance, evaluate, load
from shotcast.learning.heads import HEADS
from shotcast.research.episodes.design import plan


def test_the_estimate_is_unbiased_and_episodes_only_covers_it_despite_sharing():
    emb = blobs(4, 25, 3)
    classes, exact = [emb.features[emb.codes == code] for code in range(4)], []
    for own, other in (pair[::step] for pair in combinations(classes, 2) for step in (1, -1)):
        near, far = (np.linalg.norm(own[:, None] - rows, axis=2) for rows in (own, other))
        exact.append((near[:, :, None] < far[:, None]).mean(axis=2)[~np.eye(len(own), dtype=bool)].mean())
    found = [evaluate(emb, ways=2, shots=1, queries=2, episodes=300, seed=seed) for seed in range(80)]
    estimates = [result.accuracy for result in found]
    assert abs(np.mean(estimates) - np.mean(exact)) < 3 * np.std(estimates) / 80**0.5
    assert np.mean([np.mean(exact) in result.episodes_only for result in found]) >= 0.9


@pytest.mark.parametrize(("over", "pool", "classes"), [("these_classes", 10, None), ("new_classes", 1000, 20)])
def test_the_honest_intervals_hold_the_truth_where_the_usual_one_does_not(over, pool, classes):
    population, rng, task = Population(pool, noise=1.3), np.random.default_rng(0), {"ways": 4, "shots": 3}
    truth = evaluate(population.draw(rng, 40_000 // pool), episodes=20_000, **task).accuracy
    found = [evaluate(population.draw(rng, 14, classes), episodes=500, seed=seed, **task) for seed in range(100)]
    intervals = [getattr(result, over) for result in found]
    assert np.mean([truth in interval for interval in intervals]) >= 0.9
    assert np.mean([each.high - each.low for each in intervals]) <= 2 * 3.92 * np.std([r.accuracy for r in found])
    assert np.mean([truth in result.episodes_only for result in found]) < 0.6


@pytest.mark.parametrize("crossed", [False, True])
def test_the_grouped_interval_holds_the_truth_where_the_ungrouped_one_does_not(crossed):
    population, rng, task = Population(6, noise=1.2), np.random.default_rng(0), {"ways": 3, "shots": 3, "episodes": 100}
    samples = [population.draw_groups(rng, 10, 8, crossed) for _ in range(80)]
    found = [evaluate(sample, seed=seed, **task) for seed, sample in enumerate(samples)]
    truth = np.mean([result.accuracy for result in found])
    assert np.mean([truth in result.these_classes for result in found]) >= 0.9
    ungrouped = [evaluate(Embeddings(sample.features, sample.labels, groups="none"), **task) for sample in samples[:30]]
    assert np.mean([truth in result.these_classes for result in ungrouped]) < 0.8


def test_the_row_that_stands_for_a_group_counts_as_noise():
    emb = Population(5, noise=1.3).draw(np.random.default_rng(0), 600)
    emb = Embeddings(emb.features, emb.labels, groups=np.arange(len(emb)) // 60)
    found = [evaluate(emb, shots=3, episodes=300, seed=seed) for seed in range(40)]
    centre = np.mean([result.accuracy for result in found])
    assert np.mean([centre in result.episodes_only for result in found]) >= 0.9


@pytest.mark.parametrize("ways", [3, "all"])
def test_confusions_and_spread_match_a_slow_loop(ways):
    emb = blobs(5, 10, 3)
    found = evaluate(emb, ways=ways, shots=2, episodes=50)
    shares, meetings, accuracies = np.zeros((5, 5)), np.zeros((5, 5)), []
    for support, asked in episodes(plan(emb, ways=ways, shots=2, queries=100, episodes=50, seed=0)):
        classes, centres = emb.codes[support[:, 0]], emb.features[support].mean(axis=1)
        answers = [classes[np.linalg.norm(emb.features[rows, None] - centres, axis=2).argmin(axis=1)] for rows in asked]
        for (actual, answer), predicted in product(zip(classes, answers, strict=True), classes):
            shares[actual, predicted] += np.mean(answer == predicted)
            meetings[actual, predicted] += 1
        accuracies.append(np.mean([np.mean(answer == actual) for actual, answer in zip(classes, answers, strict=True)]))
    assert len(found.confusions) == np.count_nonzero(shares) - 5
    for confusion in found.confusions:
        place = emb.classes.index(confusion.actual), emb.classes.index(confusion.predicted)
        assert confusion.rate == pytest.approx(shares[place] / meetings[place])
    assert (found.spread.low, found.spread.high) == pytest.approx(np.quantile(accuracies, [0.025, 0.975]))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("ways", "value"), [(3, 0.0), (3, 0.7), ("all", 0.7)])
def test_constant_features_score_no_better_than_chance(head, ways, value):
    found = evaluate(
        Embeddings(np.full((60, 4), value), np.arange(60) % 6, groups="none"), ways=ways, head=head, episodes=20
    )
    assert found.accuracy == pytest.approx(1 / found.ways, abs=1e-6)


@pytest.mark.parametrize("head", HEADS)
def test_the_number_of_threads_does_not_change_the_result(head):
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            results.append(evaluate(blobs(), head=head, episodes=200))
    assert results[0] == results[1]


def test_no_error_seen_is_not_certainty():
    found = evaluate(blobs(10, 10, noise=0.01, uneven=False), episodes=200)
    assert found.accuracy == pytest.approx(1)
    assert found.new_classes.low < found.these_classes.low == pytest.approx(0.97)


@pytest.mark.parametrize(
    ("setting", "missing", "reason"),
    [
        ({"ways": "all"}, "new_classes", "at least 13 classes"),
        ({"shots": 19}, "these_classes", "c000"),
        ({"episodes": 1}, "these_classes", "too few episodes"),
    ],
)
def test_an_interval_that_the_data_cannot_support_is_none_with_the_reason(setting, missing, reason):
    found = evaluate(blobs(10), **{"episodes": 50} | setting)
    assert getattr(found, missing) is None
    assert any(reason in caveat for caveat in found.caveats)


def test_classes_that_the_encoder_was_trained_on_are_not_new():
    emb = blobs(10)
    found = evaluate(Embeddings(emb.features, emb.labels, provenance=Provenance(source_classes=("C003",))), episodes=50)
    assert found.new_classes is None
    assert any("trained on c003" in caveat for caveat in found.caveats)


@pytest.mark.parametrize(("option", "message"), [({"center": [0, 1]}, "8 numbers"), ({"episodes": 0}, "episodes")])
def test_a_bad_option_is_named(option, message):
    with pytest.raises(InputError, match=message):
        evaluate(blobs(), **option)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cifar-fs_wrn_paper", (63.78, 82.20, 67.43, 79.28)),
        ("cifar-fs_wrn_rotation", (67.82, 84.81, 71.60, 83.18)),
        ("banking77-test_minilm", (87.12, 95.91, 87.36, 95.98)),
    ],
)
def test_real_embeddings_match_the_reference_accuracies(data, name, expected):
    emb = load(data / "embeddings" / f"{name}.npz")
    found = [100 * evaluate(emb, head=head, shots=shots).accuracy for head, shots in product(["ncc", "ridge"], [1, 5])]
    assert found == pytest.approx(expected, abs=0.3)


def test_the_default_logistic_penalty_serves_real_embeddings(data):
    emb = load(data / "embeddings" / "banking77-test_minilm.npz")
    assert evaluate(emb, ways="all", shots=20, head="logistic", episodes=3).accuracy > 0.875
