"""The confidence limits, against a reference table and against exactly computed miss rates."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from shotcast import InputError, theory
from shotcast.research.theory.tails import hinge_limit, kl_limit, resampled_limit


@pytest.mark.parametrize(
    ("classes", "observed", "floored", "unfloored", "hinge", "bentkus"),
    [
        (20, 0, 0.5271291955, 0.5271291955, 0.5271291955, 0.6317278472),
        (20, 0.2, 0.7765206720, 0.7765206720, 0.6837722340, 0.8257610879),
        (64, 0.2, 0.5440545099, 0.5325934141, 0.4835527049, 0.5896750815),
        (100, 0.2, 0.4618420801, 0.4618420801, 0.4175242685, 0.4511706247),
        (1000, 0.02, 0.0543596641, 0.0543596641, 0.0481144234, 0.0526396863),
        (1000, 0.2, 0.2747800189, 0.2747800189, 0.2628455695, 0.2663292563),
    ],
)
def test_reference_table(classes, observed, floored, unfloored, hinge, bentkus):
    blocks = classes // 5
    assert kl_limit(observed, blocks, 0.05) == pytest.approx(floored, rel=1e-8)
    assert kl_limit(observed, classes / 5, 0.05) == pytest.approx(unfloored, rel=1e-8)
    assert hinge_limit(observed, blocks, 0.05) == pytest.approx(hinge, rel=1e-8)
    # Bentkus's form is not shipped, because the hinge is never worse.
    assert math.e * binom.cdf(math.ceil(blocks * observed), blocks, bentkus) == pytest.approx(0.05, rel=1e-8)
    assert hinge_limit(observed, blocks, 0.05) < bentkus


@given(st.floats(0, 1), st.integers(1, 3000), st.floats(1e-12, 0.999))
def test_the_hinge_lies_between_the_observed_error_and_kl(observed, blocks, delta):
    assert observed <= hinge_limit(observed, blocks, delta) <= kl_limit(observed, blocks, delta) + 1e-9


@given(st.floats(0, 0.99), st.floats(0.5, 1e5), st.integers(1, 10**6), st.floats(1e-9, 0.5))
def test_one_chernoff_bound_beats_two_and_never_ignores_either_draw(observed, samples, episodes, delta):
    limit = resampled_limit(observed, samples, episodes, delta)
    assert kl_limit(observed, min(samples, episodes), delta) - 1e-9 <= limit <= 1
    if episodes >= 10 * samples:
        assert limit <= kl_limit(kl_limit(observed, episodes, delta / 10), samples, 0.9 * delta) + 1e-9


def test_the_hinge_at_large_sizes():
    """For a Gaussian, the hinge is met 2.06 standard deviations out, where the tail's mean is."""
    limit = hinge_limit(0.3, 4_000_000, 0.05)
    assert (limit - 0.3) / math.sqrt(limit * (1 - limit) / 4e6) == pytest.approx(2.0627, abs=0.002)
    assert 0.3 < hinge_limit(0.3, 10**15, 0.05) < 0.3 + 1e-7


def test_many_episodes_cost_nothing():
    assert resampled_limit(0.2, 20 * 600 / 26, 10**12, 0.05) == pytest.approx(0.2480493458, rel=1e-8)


@pytest.mark.parametrize("limit", [kl_limit, hinge_limit])
def test_exact_miss_rates_on_two_valued_blocks(limit):
    rng, worst = np.random.default_rng(0), 0
    for _ in range(40):
        blocks = int(rng.integers(1, 25))
        low, high = rng.choice([0, rng.uniform(0, 0.2)]), rng.choice([1, rng.uniform(0.2, 1)])
        highs, shares = np.arange(blocks + 1), np.linspace(0.001, 0.999, 500)[:, None]
        limits = np.array([limit(low + (high - low) * seen / blocks, blocks, 0.05) for seen in highs])
        misses = binom.pmf(highs, blocks, shares) * (limits < low + (high - low) * shares)
        worst = max(worst, misses.sum(axis=1).max())
    assert 0.045 < worst <= 0.05


@pytest.mark.parametrize(("samples", "episodes"), [(1, 200), (4, 1), (4, 10), (10, 10), (30, 5), (20, 300)])
def test_exact_miss_rates_of_episodes_resampled_from_coin_flips(samples, episodes):
    wrong, bad, truths = np.arange(episodes + 1), np.arange(samples + 1), np.linspace(0.001, 0.999, 500)[:, None]
    chances = binom.pmf(bad, samples, truths) @ binom.pmf(wrong, episodes, bad[:, None] / samples)
    limits = np.array([resampled_limit(seen / episodes, samples, episodes, 0.05) for seen in wrong])
    assert (chances * (limits < truths)).sum(axis=1).max() <= 0.05
    if episodes <= samples:  # the test can tell: ignoring the draw of the episodes does miss too often
        careless = np.array([kl_limit(seen / episodes, samples, 0.05) for seen in wrong])
        assert (chances * (careless < truths)).sum(axis=1).max() > 0.05


def test_classes_needed_is_the_least_number_that_does():
    classes = theory.classes_needed(target=0.1, observed_error=0.04, ways=5)
    assert hinge_limit(0.04, classes // 5, 0.05) <= 0.1 < hinge_limit(0.04, classes // 5 - 1, 0.05)
    assert theory.classes_needed(target=0.05, observed_error=0, ways=3) == 3 * math.ceil(math.log(0.05, 0.95))
    for target in (0.03, 0.04, 0.04 + 1e-9):
        with pytest.raises(InputError, match="above the observed error"):
            theory.classes_needed(target=target, observed_error=0.04)
