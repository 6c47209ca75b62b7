from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from episode_oracles import episodes
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from synthetic import blobs

from shotcast import Embeddings, InputError
from shotcast.research.episodes.design import plan


def grouped(emb, kind):
    place = np.array([np.count_nonzero(emb.codes[:row] == code) for row, code in enumerate(emb.codes)]) // 2
    groups = {"none": None, "nested": emb.codes * 1000 + place, "crossed": place + emb.codes % 3}[kind]
    return Embeddings(emb.features, emb.labels, groups=groups)


@given(
    ways=st.sampled_from([2, 3, 5, "all"]),
    shots=st.integers(1, 4),
    queries=st.sampled_from([1, 3, 100]),
    independent=st.booleans(),
    kind=st.sampled_from(["none", "nested", "crossed"]),
    seed=st.integers(0, 99),
)
def test_episodes_are_well_formed(ways, shots, queries, independent, kind, seed):
    emb = grouped(blobs(7, 10), kind)
    design = plan(emb, ways=ways, shots=shots, queries=queries, episodes=24, seed=seed, independent=independent)
    groups = np.arange(len(emb)) if emb.groups is None else emb.groups
    drawn = list(episodes(design))
    assert len(drawn) == design.episodes
    for support, asked in drawn:
        classes = emb.codes[support[:, 0]]
        assert len(set(classes)) == design.ways
        assert set(groups[support.ravel()]).isdisjoint(groups[np.concatenate(asked)])
        assert any(map(len, asked))
        for code, labelled, rows in zip(classes, support, asked, strict=True):
            assert set(emb.codes[[*labelled, *rows]]) == {code}
            assert (len(set(groups[labelled])), len(set(groups[rows]))) == (shots, len(rows))
            available = len(set(groups[emb.codes == code])) - shots
            assert len(rows) <= min(queries, available) if kind == "crossed" else len(rows) == min(queries, available)


@pytest.mark.parametrize("independent", [False, True])
def test_every_pair_of_support_and_query_is_equally_likely(independent):
    emb = Embeddings(np.arange(12.0)[:, None], [0] * 5 + [1] * 7)
    seen = np.zeros((5, 5))
    for seed in range(600):
        design = plan(emb, ways=2, shots=1, queries=2, episodes=3, seed=seed, independent=independent)
        *_, (support, asked) = episodes(design)
        side = int(support[0, 0] >= 5)
        seen[support[side, 0], asked[side]] += 1
    assert chisquare(seen[~np.eye(5, dtype=bool)]).pvalue > 0.01


def test_a_round_is_a_partition_of_the_classes():
    emb = blobs(11)
    design = plan(emb, ways=3, shots=2, queries=5, episodes=20, seed=0)
    assert design.episodes == 21
    rounds = np.array([emb.codes[support[:, 0]] for support, _ in episodes(design)]).reshape(7, 9)
    assert all(len(set(classes)) == 9 for classes in rounds)


def test_a_short_run_is_the_start_of_a_long_one_and_global_state_is_untouched():
    design, state = plan(blobs(), ways=2, shots=2, queries=5, episodes=900, seed=3), np.random.get_state()[1].copy()  # noqa: NPY002
    for short, long in zip(episodes(replace(design, episodes=200)), islice(episodes(design), 200), strict=True):
        np.testing.assert_equal(short, long)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_classes_are_labelled_by_different_groups_where_there_are_plenty():
    emb = Embeddings(np.arange(200.0)[:, None], np.arange(200) % 2, groups=np.arange(200) // 2)
    drawn = episodes(plan(emb, ways=2, shots=1, queries=5, episodes=300, seed=0))
    assert np.mean([len(set(emb.groups[support.ravel()])) == 1 for support, _ in drawn]) < 0.05


def test_a_small_class_is_left_out_and_named():
    emb = Embeddings(np.arange(17.0)[:, None], ["a"] * 7 + ["tiny"] * 3 + ["b"] * 7)
    design = plan(emb, ways="all", shots=3, queries=5, episodes=4, seed=0)
    assert design.ways == 2
    assert "tiny" in design.caveats[0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"ways": 7}, "more than the 6 classes"),
        ({"ways": 1}, "at least 2"),
        ({"ways": "most"}, '"all"'),
        ({"shots": 21}, "Use shots=20 or fewer"),
        ({"shots": 2.5}, "whole number"),
        ({"episodes": 10**9}, "past the limit"),
        ({"seed": -1}, "seed"),
    ],
)
def test_an_impossible_setting_names_its_remedy(setting, message):
    with pytest.raises(InputError, match=message):
        plan(blobs(), **{"ways": 5, "shots": 5, "queries": 9, "episodes": 9, "seed": 0} | setting)
