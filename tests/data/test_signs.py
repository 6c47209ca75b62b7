import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import kinds

from shotcast import Embeddings, load


def signs(features, labels, groups=None):
    return kinds(Embeddings(features, labels, groups=groups))


@given(
    st.integers(0, 999), st.sampled_from([1, 2, 3, 8, 64]), st.sampled_from([2, 5, 40]), st.sampled_from([0, 3, 1e4])
)
def test_independent_rows_show_no_sign_however_sorted_or_separated(seed, dimensions, rows, separation):
    rng, labels = np.random.default_rng(seed), np.repeat(range(3), rows)
    assert signs(separation * np.eye(3, dimensions)[labels] + rng.normal(size=(3 * rows, dimensions)), labels) == []


@pytest.mark.parametrize(
    ("sources", "copies", "dimensions", "noise"),
    [(15, 5, 48, 0.1), (21, 2, 6, 0.01), (900, 3, 100, 1e-6), (9, 40, 20, 0.01)],
)
def test_near_copies_are_found_in_any_order_and_can_be_grouped(tmp_path, sources, copies, dimensions, noise):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.repeat(range(sources), copies))
    features = rng.normal(size=(sources, dimensions))[source] + noise * rng.normal(size=(len(source), dimensions))
    assert signs(features, source % 3) == ["near_copies"] == signs(features, source % 3, np.arange(len(source)))
    assert signs(features, source % 3, source) == []
    np.savez(tmp_path / "a.npz", features=features, labels=source % 3)
    groups = load(tmp_path / "a.npz", group="near-copies").groups
    assert len(set(groups)) == len(set(zip(groups, source, strict=True))) == sources


def test_duplicates_within_one_group_are_no_sign():
    features = np.random.default_rng(0).normal(size=(6, 9))[[0, 1, 2, 3, 4, 5, 0]]
    assert signs(features, [*"aaabbba"], [0, 1, 2, 3, 4, 5, 6]) == ["duplicates"]
    assert signs(features, [*"aaabbba"], [0, 1, 2, 3, 4, 5, 0]) == []


@pytest.mark.parametrize("labels", [np.arange(120) // 40, np.arange(120) // 10 % 3])
def test_rows_in_time_order(labels):
    rng = np.random.default_rng(0)
    walk, shuffled = rng.normal(size=(120, 20)).cumsum(axis=0), rng.permutation(120)
    assert signs(walk, labels) == ["neighbours_alike"]
    assert signs(walk, labels, np.arange(120) // 10) == [] == signs(walk[shuffled], labels[shuffled])


@pytest.mark.parametrize(("loud", "dimensions"), [(2, 5), (4, 7), (12, 200)])
def test_a_few_columns_that_drown_the_rest(loud, dimensions):
    features = np.random.default_rng(0).normal(size=(60, dimensions))
    features[:, 1 : loud + 1] *= 1000
    (note,) = Embeddings(features, np.arange(60) % 3, columns=[f"c{place}" for place in range(dimensions)]).caveats
    assert note.kind == "loud_columns" and note.startswith("Features 'c1', 'c2'")


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["1", "1.0", "2"], ["alike_labels"]),
        (["lost card", "lost_card"], ["alike_labels"]),
        (["007", "7", "1-2", "12", "1.5", "15"], []),
        ([-1, 0, 1], ["placeholder_label"]),
        ([-1, 1], []),
        (["NA", "EU"], []),
        (["a", "b", "a|c"], ["several_labels"]),
        (["a, b", "b, c", "c, a"], ["several_labels"]),
        (["['a']", "['b']", "['a', 'b']"], ["several_labels"]),
        (["haze", "road", "haze road"], ["several_labels"]),
        (["tabby, tabby cat", "tiger cat", "birds/crow", "birds/owl", "c", "c++"], []),
    ],
)
def test_odd_labels(classes, expected):
    assert signs(np.eye(len(classes)), classes) == expected


def test_real_embeddings_show_no_sign_but_their_duplicates(data):
    rng = np.random.default_rng(0)
    for path in sorted((data / "embeddings").glob("*.npz")):
        emb = load(path)
        samples = [np.flatnonzero(np.isin(emb.codes, rng.choice(20, 3, replace=False))) for _ in range(10)]
        for rows in (slice(None), *samples, *(np.sort(rng.choice(each, 30, replace=False)) for each in samples)):
            assert set(kinds(emb.take(rows))) <= {"duplicates"}
