import pickle

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, precision_score
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.neighbors import NearestCentroid
from synthetic import Population, blobs

import shotcast
from shotcast import Caveat, Embeddings, FewShotClassifier, InputError, validate
from shotcast.core.kinds import Kind
from shotcast.data.provenance import Provenance
from shotcast.measuring.rates import rate


def kinds(result):
    return {caveat.kind for caveat in result.caveats}


def test_every_figure_matches_a_slow_leave_one_out():
    emb = blobs(5, 8, noise=1.8)
    found, guesses = (
        validate(emb, head="ncc"),
        cross_val_predict(NearestCentroid(), emb.features, emb.labels, cv=LeaveOneOut()),
    )
    table = confusion_matrix(emb.labels, guesses)
    assert found.accuracy == pytest.approx(np.mean(guesses == emb.labels))
    assert found.balanced_accuracy == pytest.approx(balanced_accuracy_score(emb.labels, guesses))
    figures = [found.classes[label] for label in emb.classes]
    assert [(each.rows, each.predicted, each.correct) for each in figures] == list(
        zip(table.sum(1), table.sum(0), table.diagonal(), strict=True)
    )
    assert [each.precision for each in figures] == pytest.approx(precision_score(emb.labels, guesses, average=None))
    assert sorted(row for each in found.confusions for row in each.examples) == list(
        np.flatnonzero(guesses != emb.labels)
    )
    worst = found.confusions[0]
    assert worst.rows == (table - np.diag(table.diagonal())).max()
    assert {(emb.labels[row], guesses[row]) for row in worst.examples} == {(worst.actual, worst.predicted)}


def test_groups_are_left_out_whole_and_count_once():
    emb = blobs(4, 12, noise=1.8)
    groups = np.random.default_rng(0).integers(9, size=len(emb))
    hits = (
        cross_val_predict(NearestCentroid(), emb.features, emb.labels, groups=groups, cv=LeaveOneGroupOut())
        == emb.labels
    )
    found = validate(Embeddings(emb.features, emb.labels, groups=groups), head="ncc")
    assert found.accuracy == pytest.approx(np.mean([hits[groups == group].mean() for group in range(9)]))


@pytest.mark.parametrize("head", ["logistic", "auto"])
def test_copies_of_noise_score_at_chance_once_they_are_grouped(head):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(80), 3)
    features, labels = rng.normal(size=(80, 90))[groups], groups % 4
    assert validate(Embeddings(features, labels, groups="none"), head=head).accuracy > 0.95
    found = validate(Embeddings(features, labels, groups=groups), head=head)
    assert 0.25 in found.interval and found.measured == validate(Embeddings(features, labels), head=head).measured


def test_intervals_hold_the_fitted_classifiers_true_accuracy():
    population, rng, held, errors = Population(8, noise=1.6), np.random.default_rng(0), [], []
    fresh = population.draw(rng, 500)
    for _ in range(40):
        model = FewShotClassifier("auto").fit(population.draw(rng, 100).take(rng.permutation(800)[:100]))
        held.append(model.score(fresh) in model.measured_.interval)
        errors.append(model.measured_.accuracy - model.score(fresh))
    assert np.mean(held) >= 0.9 and abs(np.mean(errors)) < 0.025


def test_an_interval_counts_groups_that_fare_alike_once_and_others_by_their_rows():
    groups, rng = np.repeat(np.arange(100), 10), np.random.default_rng(0)
    widths = [
        np.ptp(list(vars(rate(hits, np.ones(1000), groups)[1]).values()))
        for hits in ((rng.random(100) < 0.5)[groups], rng.random(1000) < 0.5)
    ]
    assert widths == pytest.approx([1.96 / 100**0.5, 1.96 / 1000**0.5], rel=0.15)


def test_a_class_of_one_row_is_counted_as_wrong_but_is_no_suspect():
    rows = blobs(3, 10, noise=0.1)
    emb = Embeddings([*rows.features, np.full(8, 9.0)], [*rows.labels, "rare"])
    found = validate(emb)
    assert (found.classes["rare"].recall, found.accuracy) == (0, pytest.approx(1 - 1 / len(emb)))
    assert found.balanced_accuracy == 1 and found.doubts == ()
    assert "'rare'" in next(caveat for caveat in found.caveats if caveat.kind == "single_rows")


def test_prevalence_weighs_the_figures():
    emb, shares = blobs(3, 15, noise=2.5), {"c000": 0.7, "c001": 0.2, "c002": 0.1}
    found = validate(emb, prevalence=shares)
    assert found.accuracy == pytest.approx(sum(share * found.classes[label].recall for label, share in shares.items()))
    assert found.measured.guessing == pytest.approx(0.7) and not kinds(found) & {"shares_as_in_rows", "equal_shares"}
    assert "shares_as_in_rows" in kinds(validate(emb))


def test_only_random_rows_are_scored_and_test_rows_have_their_own_figure():
    emb = blobs(4, 30, noise=1.5)
    roles = np.resize(["random", "chosen", "test"], len(emb))
    given = Embeddings(emb.features, emb.labels, roles=roles)
    found, model = validate(given), FewShotClassifier("auto").fit(given)
    assert (found.measured, found.guarantee) == (model.measured_, model.guarantee_)
    assert found.measured.rows == (roles == "random").sum() and set(found.added) == {"chosen"}
    assert found.test.accuracy == pytest.approx(model.score(emb.take(roles == "test")))
    assert sorted(found.suspects) == np.flatnonzero(roles != "test").tolist()
    assert shotcast.evaluate(given, ways=3).accuracy == shotcast.evaluate(emb.take(roles == "random"), ways=3).accuracy
    assert "roles_left_out" in kinds(shotcast.measure(given))


def test_with_no_random_rows_what_needs_them_is_left_out_with_the_reason():
    emb = blobs(4, 30)
    given = Embeddings(emb.features, emb.labels, roles=np.resize(["chosen", "test"], len(emb)))
    whole = shotcast.assess(given)
    found = whole.validation
    assert found.measured.on == "test" and found.accuracy == found.test.accuracy and found.guarantee
    assert whole.evaluation is None and {"no_random_rows", "no_forecast"} <= kinds(whole)
    assert "are left out" in whole._repr_html_()
    with pytest.raises(InputError, match="no forecast"):
        found.forecast(rows=500)
    with pytest.raises(InputError, match="Label some rows at random"):
        shotcast.evaluate(given)
    for unmeasured in (Embeddings(emb.features, emb.labels, roles="chosen"), blobs(5, 1, uneven=False)):
        found = validate(unmeasured)
        assert found.accuracy is None and "not_measured" in kinds(found) and "Not measured" in found._repr_html_()


def test_changed_labels_come_first_among_the_suspects():
    emb = blobs(6, 50, noise=0.5)
    codes = emb.codes.copy()
    codes[:15] = (codes[:15] + 1) % 6
    found = validate(Embeddings(emb.features, codes, ids=np.arange(len(emb)) + 1000))
    assert np.isin(found.suspects[:15], range(15)).sum() >= 13
    first = found.doubts[0]
    assert (first.id, first.label, first.predicted) == (first.row + 1000, codes[first.row], emb.codes[first.row])


def test_a_wrong_label_between_two_other_classes_is_among_the_doubts():
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(4), 40)
    features = np.array([[9, 0], [0, 0.5], [0.4, -0.3], [-0.4, -0.3]])[codes] + rng.normal(size=(160, 2))
    features[0] = 0
    found = validate(Embeddings(features, np.array(["apple", "bus", "streetcar", "train"])[codes]))
    assert (found.doubts[0].row, found.doubts[0].label) == (0, "apple") and found.doubts[0].probability < 0.5
    assert [doubt.row for doubt in found.doubts] == found.suspects[: len(found.doubts)].tolist()


def test_class_names_are_never_suspects_even_from_a_stored_file(tmp_path):
    rows, origin = blobs(3, noise=0.3), Provenance(modality="text")
    emb = Embeddings(rows.features, np.array(["apple", "bus", "rose"])[rows.codes], provenance=origin)
    named = shotcast.with_names(emb, encoder=lambda texts: rows.features[rows.codes == 1][: len(texts)] + 0.2)
    named.save(tmp_path / "named.safetensors")
    for each in (named, shotcast.load(tmp_path / "named.safetensors")):
        found = validate(each)
        assert len(each) == len(emb) + 3 and found.doubts == () and sorted(found.suspects) == list(range(len(emb)))


@pytest.mark.parametrize(
    ("sizes", "equal"),
    [((5, 4, 3, 2), False), ((99, 1), False), ((3, 2, 2), False), ((2, 1), False), ((6, 6), True), ((20, 21), True)],
)
def test_only_equal_classes_are_called_equal(sizes, equal):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    found = validate(Embeddings(np.random.default_rng(0).normal(size=(len(codes), 6)), codes))
    assert ("equal_shares" in kinds(found)) == equal


def test_a_sample_of_many_rows_keeps_every_class_and_is_weighed_back(monkeypatch):
    rows = Population(6, noise=1.5).draw(np.random.default_rng(0), 1500)
    emb = rows.take((rows.codes < 2) | (np.arange(len(rows)) % 60 == 0))
    whole = validate(emb, head="ncc")
    monkeypatch.setattr("shotcast.learning.left_out._EXACT_ROWS", 300)
    found = validate(emb, head="ncc")
    assert found.measured.rows < 500 and min(each.rows for each in found.classes.values()) >= 20
    assert whole.accuracy in found.interval and len(found.suspects) == len(emb) and "sampled_rows" in kinds(found)


def test_forecasts_beat_the_present_figure_and_say_how_many_rows_a_target_takes():
    population, rng, misses = Population(30, noise=1.1), np.random.default_rng(0), []
    fresh = population.draw(rng, 100)
    for _ in range(6):
        emb = population.draw(rng, 100).take(rng.permutation(3000)[:480])
        found, truth = validate(emb.take(slice(120))), FewShotClassifier("auto").fit(emb).score(fresh)
        ahead = found.forecast(rows=480)
        misses.append((abs(ahead.accuracy - truth), abs(found.accuracy - truth), truth in ahead.interval))
    ours, standing_still, held = np.mean(misses, axis=0)
    assert ours < standing_still / 2 and held > 0.8
    needed = found.rows_needed(target=ahead.accuracy)
    assert needed.low < needed.rows == pytest.approx(480, rel=0.02) and found.forecast(rows=120).kind == "measured"
    assert "unvalidated_forecast" in kinds(found.forecast(rows=5000))


def test_every_caveat_has_a_kind_that_survives_a_pickle(tmp_path):
    result = shotcast.assess(blobs(9, 4).with_test(0.2), target=0.99, min_precision=0.99)
    assert len(result.caveats) > 5 and all(
        isinstance(each, Caveat) and each.kind in set(Kind) - {"note"} for each in result.caveats
    )
    assert [vars(each) for each in pickle.loads(pickle.dumps(result.caveats))] == list(map(vars, result.caveats))
    result.to_json(tmp_path / "result.json")
    assert shotcast.load_result(tmp_path / "result.json")["validation"]["accuracy"] == result.validation.accuracy


def test_the_mean_recalls_interval_holds_where_a_rare_class_fares_worst():
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(10), [200] * 9 + [8])
    draws = (rng.random(len(codes)) < np.where(codes == 9, 0.5, 0.99) for _ in range(300))
    weights, groups = 1 / np.bincount(codes)[codes], np.arange(len(codes))
    assert np.mean([0.941 in rate(hits, weights, groups)[1] for hits in draws]) > 0.92


def test_with_two_rows_a_class_the_interval_reaches_up_to_the_classifier_that_ships():
    population, rng = Population(100, noise=0.9), np.random.default_rng(0)
    model = FewShotClassifier().fit(population.draw(rng, 2))
    truth = model.score(population.draw(rng, 50))
    assert truth > model.measured_.accuracy + 0.1 and truth in model.measured_.interval


def test_the_test_rows_labels_do_not_steer_the_doubts():
    emb = blobs(4, 50, noise=1.5)
    roles = np.resize(["chosen", "test"], len(emb))
    spoilt = np.where(roles == "test", np.roll(emb.labels, 1), emb.labels)
    first, second = (validate(Embeddings(emb.features, labels, roles=roles)) for labels in (emb.labels, spoilt))
    assert first.doubts == second.doubts != () and first.suspects.tolist() == second.suspects.tolist()


@pytest.mark.parametrize("every_class_described", [False, True])
def test_a_name_that_came_from_a_rows_label_leaves_with_that_row(every_class_described):
    rng = np.random.default_rng(0)
    names, y = rng.normal(size=(20, 8)), np.repeat(np.arange(12), [9, 7, 5, 3, 2, 2, 1, 1, 1, 1, 1, 1])
    X = names[y] + 0.4 * rng.normal(size=(len(y), 8))

    def named(rows):
        known = np.arange(20) if every_class_described else np.unique(y[rows])
        return np.vstack([X[rows], names[known]]), np.append(y[rows], known)

    slow = [NearestCentroid().fit(*named(rest)).predict(X[one]) == y[one] for rest, one in LeaveOneOut().split(X)]
    features, labels = named(np.arange(len(y)))
    roles = np.where(np.arange(len(labels)) < len(y), "random", "chosen")
    found = validate(Embeddings(features, labels, roles=roles), head="ncc")
    assert found.accuracy == pytest.approx(np.mean(slow))
    assert np.any(slow[-6:]) == every_class_described == ("single_rows" not in kinds(found))
