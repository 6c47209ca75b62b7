import numpy as np
import pytest
from scipy.stats import norm
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import NearestCentroid
from synthetic import Population, blobs

from shotcast import Embeddings, InputError, compare, evaluate, load, measure, validate
from shotcast.learning.learner import as_learner


def noisy(emb, amount, rng, **options):
    return Embeddings(emb.features + amount * rng.normal(size=emb.features.shape), emb.labels, **options)


@pytest.fixture
def nearest_centre(monkeypatch):
    """In the place of the auto head: it is quick, and scikit-learn has it."""
    monkeypatch.setattr("shotcast.classifier.encoders.as_learner", lambda _, size, **__: as_learner("ncc", size))


def test_the_ranking_agrees_with_evaluate_and_pairing_sees_a_small_gap():
    good = blobs(10, 60)
    worse = noisy(good, 0.25, np.random.default_rng(0))
    found = compare({"worse": worse, "good": good, "copy": good}, episodes=2000)
    assert found.order == ["good", "copy", "worse"]
    first, _, last = found.candidates
    assert (last.accuracy, last.cdnv) == (evaluate(worse, episodes=2000).accuracy, measure(worse).cdnv)
    assert last.interval.high > first.interval.low
    assert not found.tied("worse", "good")
    assert found.tied("good", "copy")
    assert found.gap("worse", "good").interval.high == -found.gap("good", "worse").interval.low < 0


@pytest.mark.parametrize(("encoders", "over"), [(2, "these_classes"), (4, "these_classes"), (2, "new_classes")])
def test_equally_good_encoders_are_rarely_told_apart(encoders, over, nearest_centre):
    population, rng, winners = Population(12), np.random.default_rng(0), np.zeros(2)
    for seed in range(50):
        base = population.draw(rng, 12)
        found = compare({name: noisy(base, 0.7, rng) for name in "abcd"[:encoders]}, over=over, episodes=100, seed=seed)
        winners += [not all(gap.tied for gap in gaps) for gaps in (found.gaps, found.paired_gaps)]
    assert winners.max() <= 4


def test_rows_are_matched_by_id():
    emb = blobs()
    first = Embeddings(emb.features, emb.labels, ids=np.arange(len(emb)))
    second = first.take(np.random.default_rng(0).permutation(len(emb)))
    assert compare({"a": first, "b": second}, episodes=50).gap("a", "b").difference == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda emb: emb.take(slice(1, None)), "1 id in only one"),
        (lambda emb: Embeddings(emb.features[1:], emb.labels[1:]), "rows and b has"),
        (lambda emb: Embeddings(emb.features[::-1], emb.labels[::-1]), "different labels"),
        (lambda emb: Embeddings(emb.features, emb.labels, groups=emb.ids // 3), "group their rows differently"),
    ],
)
def test_misaligned_inputs_are_refused(change, message):
    emb = blobs()
    emb = Embeddings(emb.features, emb.labels, ids=np.arange(len(emb)), groups=np.arange(len(emb)) // 2)
    with pytest.raises(InputError, match=message):
        compare({"a": emb, "b": change(emb)})


def test_a_candidate_that_fails_is_reported_and_the_rest_are_ranked():
    found = compare(
        {"broken": lambda: 1 / 0, "a": blobs, "b": noisy(blobs(), 2, np.random.default_rng(0))}, episodes=50
    )
    assert found.order == ["a", "b"]
    assert found.failures == {"broken": "ZeroDivisionError: division by zero"}
    with pytest.raises(InputError, match="Name two of: a, b"):
        found.tied("a", "broken")
    with pytest.raises(InputError, match="No candidate"):
        compare({"a": None, "b": None})


def test_a_gap_with_no_interval_is_a_tie():
    found = compare({"a": blobs(), "b": noisy(blobs(), 5, np.random.default_rng(0))}, over="new_classes", episodes=50)
    assert found.gap("a", "b").interval is None
    assert found.tied("a", "b")


def test_two_real_networks_are_told_apart(data):
    found = compare({name: load(data / "embeddings" / f"cifar-fs_wrn_{name}.npz") for name in ("paper", "rotation")})
    assert found.order == ["rotation", "paper"]
    assert 0 < found.gaps[0].interval.low < 0.8481 - 0.8220 < found.gaps[0].interval.high


def test_a_pilot_of_five_rows_gets_shots_that_leave_an_interval():
    good = blobs(8, 5, noise=0.3, uneven=False)
    found = compare({"good": good, "bad": noisy(good, 9, np.random.default_rng(0))}, episodes=100)
    assert (found.shots, found.tied("good", "bad")) == (3, False)


def test_copies_that_one_encoder_sees_are_grouped_for_all_unless_it_has_collapsed():
    emb = blobs(rows=10, uneven=False)
    twice = emb.take(np.tile(np.arange(len(emb)), 2))
    noise = np.random.default_rng(0).normal(size=twice.features.shape)
    named = {
        "blind": Embeddings(twice.features + 3 * noise, twice.labels),
        "collapsed": Embeddings(0 * noise, twice.labels),
        "sharp": twice,
    }
    expected = evaluate(twice, ways="all", episodes=50).accuracy
    for names in (named, reversed(named)):
        best = compare({name: named[name] for name in names}, episodes=50).candidates[0]
        assert (best.name, best.accuracy) == ("sharp", expected)


def test_the_order_is_that_of_the_classifiers_which_validate_measures():
    emb, rng = blobs(4, 40, noise=0.8), np.random.default_rng(0)
    # One loud direction of noise misleads the nearest centre, and not a classifier that can learn to ignore it.
    loud = Embeddings(emb.features + 6 * rng.normal(size=(len(emb), 1)), emb.labels)
    named = {"noisy": noisy(emb, 1.2, rng), "loud": loud}
    found = compare(named, episodes=100)
    assert (found.order, found.candidates[0].name) == (["loud", "noisy"], "noisy")
    for standing in found.classifiers.standings:
        alone = validate(named[standing.name])
        assert (standing.accuracy, standing.interval) == (alone.accuracy, alone.interval)
    assert not found.classifiers.tied("noisy", "loud")
    apart = compare(named, over="new_classes", episodes=100)
    assert (apart.classifiers, apart.order) == (None, ["noisy", "loud"])


def test_the_pairs_are_those_of_scikit_learns_left_out_predictions(nearest_centre):
    emb, rng = blobs(4, 20, noise=1.5), np.random.default_rng(0)
    roles = np.array(["random", "random", "chosen", "test"])[np.arange(len(emb)) % 4]
    named = {name: noisy(emb, amount, rng, roles=roles) for name, amount in zip("abc", (0, 1, 2), strict=True)}
    fitted, hits = roles != "test", {}
    for name, each in named.items():
        guesses = cross_val_predict(NearestCentroid(), each.features[fitted], emb.labels[fitted], cv=LeaveOneOut())
        hits[name] = (guesses == emb.labels[fitted])[roles[fitted] == "random"].astype(int)
    pairs = compare(named, episodes=50).classifiers.pairs
    assert len(pairs) == 3
    for pair in pairs:
        gaps = hits[pair.first] - hits[pair.second]
        won, lost, size = np.sum(gaps > 0), np.sum(gaps < 0), len(gaps) + 2
        assert (pair.only_first, pair.only_second, pair.rows) == (won, lost, len(gaps))
        variance = 1.6 * (won + lost + 1 - (won - lost) ** 2 / size) / size**2
        assert pair.interval.high == pytest.approx((won - lost) / size + norm.isf(0.025 / 3) * variance**0.5)


def test_the_classifiers_are_ranked_where_random_rows_are_too_few_for_episodes():
    emb = blobs(6, 6)
    roles = np.full(len(emb), "chosen")
    roles[np.unique(emb.codes, return_index=True)[1]] = "random"
    named = {name: noisy(emb, amount, np.random.default_rng(0), roles=roles) for name, amount in (("a", 9), ("b", 0))}
    found = compare(named)
    assert (found.order, found.classifiers.rows, found.candidates) == (["b", "a"], 6, ())
    assert set(found.figures()) == {"classifiers", "classifier_gaps"}
    with pytest.raises(InputError, match="shots=3"):
        compare(named, shots=3)
    with pytest.raises(InputError, match="Label some rows at random"):
        compare({name: Embeddings(emb.features, emb.labels, roles="chosen") for name in "ab"})


def test_the_smaller_of_tied_encoders_is_advised_and_many_rows_are_sampled(monkeypatch):
    monkeypatch.setattr("shotcast.classifier.encoders._MOST_ROWS", 70)
    emb = blobs()
    wide = Embeddings(np.tile(emb.features, 2), emb.labels, unlabelled=np.ones((3, 16)))
    found = compare({"wide": wide, "small": emb}, episodes=50)
    assert (found.classifiers.advised, found.classifiers.rows, found.rows) == ("small", 70, len(emb))
    assert "Take small, which is smaller: 8 dimensions against 16" in found._repr_html_()
    assert any(caveat.kind == "ranked_on_a_sample" for caveat in found.caveats)
