import numpy as np
import pytest
from synthetic import Population

from shotcast import Embeddings, FewShotClassifier, InputError, Unlabelled, suggest
from shotcast.choosing.herding import coverage, herd
from shotcast.data.split import reserve

POPULATION = Population(12, noise=0.8)


def pile(seed=0, rows=80):
    rng = np.random.default_rng(seed)
    emb = POPULATION.draw(rng, rows)
    order = rng.permutation(len(emb))
    return emb.features[order], emb.labels[order]


def loop(X, y, rounds, **options):
    """Row numbers in X, their roles, and the embeddings after the last round."""
    rows, roles, given = np.arange(0), np.zeros(0, str), X
    for _ in range(rounds):
        found = suggest(given, **options)
        rows, roles = np.append(rows, np.delete(np.arange(len(X)), rows)[found.rows]), np.append(roles, found.roles)
        given = Embeddings(X[rows], y[rows], roles=roles, unlabelled=np.delete(X, rows, axis=0), rounds=found.rounds)
    return rows, roles, given


def test_lazy_herding_picks_what_a_slow_greedy_loop_picks():
    rows = np.random.default_rng(0).normal(size=(150, 5))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    kernel, picks = np.exp(2 * (rows @ rows.T - 1)), [0, 1]
    for _ in range(12):
        picks.append(max(range(150), key=lambda row: kernel[[*picks, row]].max(axis=0).sum()))
    assert herd(rows, coverage(rows, rows[:2]), 12).tolist() == picks[2:]


def test_chosen_rows_beat_as_many_random_ones():
    fresh, gains = POPULATION.draw(np.random.default_rng(9), 200), []
    for seed in range(3):
        X, y = pile(seed)
        rows = loop(X, y, 3, count=12)[0]
        gains.append([FewShotClassifier("auto").fit(X[some], y[some]).score(fresh) for some in (rows, slice(36))])
    assert np.subtract(*np.mean(gains, axis=0)) > 0.05


def test_it_finds_a_rare_class_and_skips_near_copies():
    X, y = pile()
    rng = np.random.default_rng(0)
    rare, copies = 6 + 0.3 * rng.normal(size=(4, 24)), X[0] + 1e-3 * rng.normal(size=(400, 24))
    rows = suggest(np.concatenate([X, rare, copies]), count=30).rows
    assert ((rows >= len(y)) & (rows < len(y) + 4)).any() and ((rows == 0) | (rows >= len(y) + 4)).sum() == 1


def test_test_rows_are_the_same_whatever_was_chosen_and_their_labels_steer_nothing():
    X, y = pile()
    rows, roles, emb = loop(X, y, 3, count=40, test=10, seed=3)
    assert len(set(rows)) == 120 and emb.rounds.look == 3
    assert rows[roles == "test"].tolist() == suggest(X, count=30, test=30, seed=3).rows.tolist()
    spoilt = np.where(roles == "test", np.arange(120) % 15, y[rows])
    other = Embeddings(emb.features, spoilt, roles=roles, unlabelled=emb.unlabelled)
    assert suggest(other, test=5, seed=3).rows.tolist() == suggest(emb, test=5, seed=3).rows.tolist()
    with pytest.raises(InputError, match="another seed"):
        suggest(emb, test=5, seed=4)


def test_the_chooser_never_sees_the_reserve(monkeypatch):
    X, y = pile()
    drawn = np.random.default_rng(0).random(len(X) - 60)
    monkeypatch.setattr(reserve.Reserve, "draws", np.append(np.ones(60), drawn))
    moved = X[60:] + 9 * (drawn < reserve.SHARE)[:, None]
    first, second = (suggest(Embeddings(X[:60], y[:60], unlabelled=pool), count=20).rows for pool in (X[60:], moved))
    assert first.tolist() == second.tolist() and (drawn[first] >= reserve.SHARE).all()


def test_a_row_that_traffic_repeats_is_tested_as_often_as_it_comes():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((6000, 1)) < 0.3, 1.0, rng.normal(size=(6000, 4)))
    emb = Embeddings(X[:3000], np.arange(3000) % 2, groups="none", unlabelled=X[3000:])
    assert (X[3000:][suggest(emb, count=500, test=500).rows] == 1).mean() == pytest.approx(0.3, abs=0.06)


def test_a_group_gives_one_test_row_and_stays_on_one_side():
    X, _ = pile()
    groups = np.arange(len(X)) // 4
    found = suggest(Unlabelled(X, groups=groups), count=90, test=30)
    tested, chosen = (groups[found.rows[found.roles == role]] for role in ("test", "chosen"))
    assert len(set(tested)) == 30 and not set(tested) & set(chosen)
    assert 0 < (found.roles[:45] == "test").sum() < 30


def test_a_small_pool_is_given_whole_and_bad_requests_are_refused():
    X, y = pile(rows=2)
    found = suggest(X, count=100, test=20)
    assert sorted(found.rows) == list(range(24))
    assert {caveat.kind for caveat in found.caveats} == {"pool_exhausted", "reserve_exhausted"}
    with pytest.raises(InputError, match="more than count"):
        suggest(X, count=5, test=6)
    with pytest.raises(InputError, match="Every row has a label"):
        suggest(Embeddings(X, y))
