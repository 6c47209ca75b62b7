import math

import numpy as np
import pytest
from synthetic import Population, blobs

from shotcast import Embeddings, InputError, evaluate, labels_needed, load


@pytest.fixture(scope="module")
def population():
    return Population(20, noise=1.3)


def test_the_range_holds_the_pools_answer(population):
    rng = np.random.default_rng(0)
    pool = population.draw(rng, 400)
    target = np.mean([evaluate(pool, ways="all", shots=shots, episodes=300).accuracy for shots in (7, 8)])
    assert labels_needed(pool, target=target).shots == 8
    found = [labels_needed(population.draw(rng, 6), target=target) for _ in range(12)]
    assert np.mean([each.low <= 8 <= each.high for each in found]) >= 0.9
    assert all(each.low <= each.shots <= each.high for each in found if each.status == "reached")


def test_a_target_over_the_ceiling_is_out_of_reach(population):
    rng = np.random.default_rng(1)
    found = labels_needed(population.draw(rng, 40), target=0.99)
    assert (found.status, found.shots, found.low, found.high) == ("out_of_reach", None, None, None)
    assert evaluate(population.draw(rng, 1300), ways="all", shots=1000, episodes=8).accuracy in found.ceiling.interval


def test_a_small_pilot_cannot_rule_a_target_out(population):
    pilot = population.draw(np.random.default_rng(2), 5)
    ceiling = labels_needed(pilot, target=0.9999).ceiling
    found = labels_needed(pilot, target=(ceiling.accuracy + ceiling.interval.high) / 2)
    assert (found.status, found.shots, found.high) == ("too_few_rows", None, math.inf)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_too_few_rows_for_a_curve(rows):
    found = labels_needed(blobs(rows=rows, uneven=False), target=0.99)
    assert (found.status, found.ceiling) == ("too_few_rows", None)
    assert any("at least 4 rows" in caveat for caveat in found.caveats)


def test_the_head_that_gets_there_first_is_named():
    rng, codes = np.random.default_rng(0), np.arange(240) % 4
    # One loud direction says nothing of the class. A centre is lost in it; a fitted head learns to ignore it.
    features = np.column_stack([np.eye(4)[codes] + 0.2 * rng.normal(size=(240, 4)), 8 * rng.normal(size=240)])
    found = labels_needed(Embeddings(features, codes), target=0.9, head=["ncc", "ridge"])
    assert (found.head.name, found.status, found.kind) == ("ridge", "reached", "measured")
    assert (found.others[0].shots or math.inf) > found.shots


def test_a_percentage_is_not_a_target():
    with pytest.raises(InputError, match="fraction"):
        labels_needed(blobs(), target=85)


def test_banking77_takes_about_nine_labels_for_80_percent(data):
    found = labels_needed(load(data / "embeddings" / "banking77-test_minilm.npz"), target=0.8)
    assert found.low <= 9 <= found.high < 20


def test_classes_of_one_row_do_not_hide_the_rest():
    emb = blobs(5, 20, noise=0.3)
    firsts = np.isin(np.arange(len(emb)), np.unique(emb.codes, return_index=True)[1])
    found = labels_needed(emb.take(firsts | (emb.codes < 2)), target=0.6)
    assert (found.status, found.ways) == ("reached", 2)
