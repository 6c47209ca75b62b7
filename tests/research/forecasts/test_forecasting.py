import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from synthetic import Population, blobs

from shotcast import Embeddings, Head, InputError, evaluate, forecast, load
from shotcast.learning.heads import HEADS
from shotcast.research.forecasts.extrapolation import Estimate, more_shots


def test_the_fit_recovers_a_curve_of_its_own_form():
    def curve(shots):
        return ndtr((0.2 + 0.5 / np.asarray(shots)) ** -0.5 + ndtri(1 / 7))

    found = more_shots([2, 3, 5, 8], curve([2, 3, 5, 8]), Estimate(0, 0.1, 0.1), ways=7, shots=60, learns_shapes=False)
    assert found.accuracy == pytest.approx(curve(60))


def test_inside_the_data_it_measures_and_says_so():
    emb = blobs()
    found, measured = forecast(emb, ways=3, shots=4), evaluate(emb, ways=3, shots=4)
    assert found.kind == "measured"
    assert found.accuracy == pytest.approx(measured.accuracy, abs=0.01)
    assert forecast(emb, ways=3, shots=19).measured
    assert "kind='forecast'" in repr(forecast(emb, ways=3, shots=20))


def test_more_shots_beat_the_last_measured_point_and_are_covered():
    population, rng = Population(30, noise=1.5), np.random.default_rng(0)
    truth = evaluate(population.draw(rng, 600), ways="all", shots=50, episodes=100).accuracy
    pilots = [population.draw(rng, 8) for _ in range(20)]
    found = [forecast(pilot, ways="all", shots=50) for pilot in pilots]
    last = [forecast(pilot, ways="all", shots=7).accuracy for pilot in pilots]
    assert np.mean([abs(each.accuracy - truth) for each in found]) < 0.6 * np.mean(np.abs(np.array(last) - truth))
    assert np.mean([truth in each.interval for each in found]) >= 0.9


def test_more_ways_are_about_new_classes_and_are_covered():
    population, rng = Population(1000), np.random.default_rng(0)
    truth = evaluate(population.draw(rng, 15), ways=80, shots=5, episodes=200).accuracy
    found = [forecast(population.draw(rng, 12, 20), ways=80, shots=5) for _ in range(15)]
    assert {(each.kind, each.over) for each in found} == {("forecast", "new_classes")}
    assert np.mean([abs(each.accuracy - truth) for each in found]) < 0.05
    assert np.mean([truth in each.interval for each in found]) >= 0.9


def test_ridges_dip_is_foreseen():
    population, rng = Population(10, noise=2.2, dimensions=150), np.random.default_rng(0)
    population.means, population.spreads = 10 * population.means, 10 * population.spreads  # a penalty that is too small
    pool, pilot = population.draw(rng, 300), population.draw(rng, 10)
    for shots in (30, 100):  # 5 x 30 labelled rows meet the 150 dimensions
        truth, found = (
            evaluate(pool, shots=shots, head="ridge", episodes=60).accuracy,
            forecast(pilot, shots=shots, head="ridge"),
        )
        last = forecast(pilot, shots=8, head="ridge").accuracy
        assert (found.accuracy < last - 0.1) == (truth < last - 0.1) == (shots == 30)
        assert abs(found.accuracy - truth) < abs(last - truth) / 2


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("signal", "low", "high"), [(0, 0.1, 0.6), (100, 0.99, 1)])
def test_chance_and_perfection_are_forecast_calmly(head, signal, low, high):
    codes = np.arange(50) % 5
    found = forecast(
        Embeddings(signal * np.eye(8)[codes] + np.random.default_rng(0).normal(size=(50, 8)), codes), head=head
    )
    assert low <= found.accuracy <= high
    assert (1.0 if signal else 0.2) in found.interval
    assert found.interval.low < 0.97


@pytest.mark.parametrize("head", HEADS)
def test_constant_features_are_forecast_at_chance(head):
    emb = Embeddings(np.ones((40, 3)), np.arange(40) % 5, groups="none")
    assert forecast(emb, head=head).accuracy == pytest.approx(0.2, abs=0.02)


def test_one_tiny_class_does_not_cut_the_curve_short():
    emb = blobs(12)
    emb = emb.take((emb.codes > 0) | (np.cumsum(emb.codes == 0) <= 2))
    found = forecast(emb, ways="all", shots=50)
    assert (found.ways, found.over) == (11, "these_classes")
    assert any("Left out" in caveat and "c000" in caveat for caveat in found.caveats)
    assert forecast(emb, ways="all", shots=1).ways == 12


def test_a_smaller_and_harder_class_stays_in_the_curve():
    rng, codes = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 60, 20])
    emb = Embeddings(np.array([[0, 0], [8, 0], [8, 1]])[codes] + rng.normal(size=(140, 2)), codes)
    found = forecast(emb, ways="all", shots=50)
    assert (found.kind, found.ways) == ("forecast", 3)
    assert (1 + 2 * ndtr(0.5)) / 3 in found.interval
    assert found.interval.high < 0.95


def test_noise_is_not_forecast_to_climb():
    pilots = [Embeddings(np.random.default_rng(seed).normal(size=(40, 5)), np.arange(40) % 4) for seed in range(20)]
    assert max(forecast(pilot, shots=1000).accuracy for pilot in pilots) < 0.5


@pytest.mark.parametrize(
    ("setting", "outside"),
    [({}, False), ({"shots": 300}, True), ({"ways": 500, "shots": 5}, True), ({"head": Head("logistic", 1)}, True)],
)
def test_a_forecast_outside_the_validated_range_says_so(setting, outside):
    found = forecast(blobs(20, 6, uneven=False), **setting)
    assert any("outside the validated range" in caveat for caveat in found.caveats) == outside


def test_only_the_logistic_head_needs_twenty_classes_to_be_validated():
    pilot = blobs(12, 10, uneven=False)
    assert any("under 20 classes" in caveat for caveat in forecast(pilot, head="logistic").caveats)
    assert not forecast(pilot, head="ncc").caveats


def test_what_the_data_cannot_support():
    assert forecast(blobs(), ways="all", over="new_classes").interval is None
    with pytest.raises(InputError, match="at least 4 rows"):
        forecast(blobs(rows=3, uneven=False))
    with pytest.raises(InputError, match="over must be"):
        forecast(blobs(), over="rows")


def test_groups_not_rows_set_the_measured_range():
    emb = Population(6).draw_groups(np.random.default_rng(0), 6, 10, crossed=False)
    assert [forecast(emb, shots=shots).kind for shots in (5, 6)] == ["measured", "forecast"]


def test_a_real_pilot_forecasts_its_pool(data):
    pool = load(data / "embeddings" / "cifar-fs_wrn_paper.npz")
    pilot = pool.take(np.concatenate([np.flatnonzero(pool.codes == code)[:10] for code in range(20)]))
    assert evaluate(pool, shots=50, episodes=1000).accuracy in forecast(pilot, shots=50).interval


@pytest.mark.parametrize("verb", [evaluate, forecast])
def test_too_few_rows_are_blamed_on_copies_only_where_those_were_grouped(verb):
    few = blobs(rows=2, uneven=False)
    with pytest.raises(InputError, match=r"Copies .* --group none"):
        verb(few.take(np.tile(np.arange(len(few)), 8)))
    with pytest.raises(InputError) as refusal:
        verb(few)
    assert "Copies" not in str(refusal.value)
