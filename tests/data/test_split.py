"""Which rows count as one, and which may see which."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import kinds

import shotcast
from shotcast import Embeddings, InputError, Unlabelled, load
from shotcast.data.dataset import as_dataset, first_alike
from shotcast.data.features import Features


def signs(features, labels, groups=None):
    return kinds(Embeddings(features, labels, groups=groups))


def copied(sources, copies, dimensions, noise):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.repeat(range(sources), copies))
    return rng.normal(size=(sources, dimensions))[source] + noise * rng.normal(size=(len(source), dimensions)), source


@given(
    st.integers(0, 999),
    st.sampled_from([1, 2, 3, 8, 64]),
    st.sampled_from([2, 5, 40]),
    st.sampled_from([0, 3, 30, 1e4]),
    st.sampled_from([3, 12]),
)
def test_independent_rows_stay_apart_however_sorted_or_separated(seed, dimensions, rows, separation, classes):
    rng, labels = np.random.default_rng(seed), np.repeat(range(classes), rows)
    features = separation * rng.normal(size=(classes, dimensions))[labels] + rng.normal(size=(len(labels), dimensions))
    assert signs(features, labels) == []


@pytest.mark.parametrize(
    ("sources", "copies", "dimensions", "noise"),
    [(15, 5, 48, 0.1), (21, 2, 6, 0.01), (900, 3, 100, 1e-6), (3000, 2, 64, 0.1), (30, 40, 20, 0.01), (50, 3, 9, 0)],
)
def test_near_copies_are_one_group_in_any_order_labelled_or_not(sources, copies, dimensions, noise):
    features, source = copied(sources, copies, dimensions, noise)
    emb, half = Embeddings(features, source % 3), len(source) // 2
    assert kinds(emb) == ["copies_grouped"] and np.mean(emb.split.groups == first_alike(source)) > 0.99
    mixed = Embeddings(features[:half], source[:half] % 3, unlabelled=features[half:])
    assert np.mean(mixed.split.groups == first_alike(source)) > 0.99
    assert signs(features, source % 3, source) == [] == signs(features, source % 3, "none")


def test_a_class_of_a_few_tight_clusters_is_not_a_few_items():
    features, source = copied(6, 50, 16, 0.05)
    assert signs(features, source % 3) == []


def test_copies_join_given_groups_unless_every_group_has_them():
    features, speakers = np.random.default_rng(0).normal(size=(200, 9)), np.arange(200) // 10
    features[15] = features[0]
    assert len(set(Embeddings(features, np.arange(200) % 3, groups=speakers).split.groups)) == 19
    features[::10] = features[0]
    emb = Embeddings(features, np.arange(200) % 2, groups=speakers)
    assert len(set(emb.split.groups)) == 20 and kinds(emb) == ["groups_share_items"]


def sessions(rng, centres, number, rows=12):
    labels = np.repeat(rng.integers(len(centres), size=number), rows)
    offsets = np.repeat(rng.normal(size=(number, centres.shape[1])), rows, axis=0)
    return centres[labels] + offsets + 0.6 * rng.normal(size=offsets.shape), labels


def test_neighbours_that_are_alike_are_left_out_in_blocks_and_promise_nothing():
    rng, gaps = np.random.default_rng(0), []
    for _ in range(6):
        centres = 0.3 * rng.normal(size=(3, 32))
        emb = Embeddings(*sessions(rng, centres, 50))
        model = shotcast.FewShotClassifier().fit(emb)
        gaps.append(model.measured_.accuracy - model.score(*sessions(rng, centres, 1000, 1)))
    assert kinds(emb) == ["neighbours_alike"] and -0.08 < np.mean(gaps) < 0.03
    assert shotcast.validate(emb.with_test(0.3)).guarantee is None
    with pytest.raises(InputError, match="no independent draws"):
        shotcast.certify(emb, ways=2, shots=1, over="these_classes")
    assert signs(emb.features, emb.labels, np.arange(600) // 12) == []


@given(st.integers(0, 999))
def test_no_group_is_on_two_sides(seed):
    rng = np.random.default_rng(seed)
    items, groups = rng.integers(150, size=120), rng.integers(400, size=120)
    features, roles = rng.normal(size=(150, 8))[items], rng.choice(["random", "chosen", "test"], 60)
    pool = Unlabelled(features[60:], groups=groups[60:])
    split = Embeddings(features[:60], items[:60] % 3, groups=groups[:60], roles=roles, unlabelled=pool).split
    for names in (items, groups):
        assert not set(names[split.test]) & set(names[np.append(split.fitted, split.neighbours)])
    assert not set(items[split.neighbours]) & set(items[:60])
    assert sorted([*split.test, *split.leaked]) == np.flatnonzero(roles == "test").tolist()
    assert split.scored.tolist() == np.flatnonzero(roles == "random").tolist()


def test_labelling_a_row_moves_nothing():
    features = np.arange(12.0).reshape(6, 2)
    data = as_dataset(features, ids=list("uvwxyz")).labelled(np.array([4, 1]), ["m", "z"], ["test", "chosen"])
    data = data.labelled(np.array([0]), ["a"], ["random"])
    emb = Embeddings.of(data)
    assert data.ids.tolist() == list("uvwxyz") and emb.unlabelled.ids.tolist() == list("wxz")
    assert list(zip(emb.ids, emb.labels, emb.roles, emb.features[:, 0], strict=True)) == [
        ("u", "a", "random", 0),
        ("v", "z", "chosen", 2),
        ("y", "m", "test", 8),
    ]


@given(st.lists(st.integers(0, 8), min_size=2, max_size=8))
def test_several_arrays_are_read_as_one(rows):
    whole = np.arange(18.0).reshape(9, 2)
    features, rows = Features((whole[:2].astype("f4"), whole[2:3], whole[3:])), np.array(rows)
    np.testing.assert_array_equal(features.take(rows[:, None]), whole[rows[:, None]])
    np.testing.assert_array_equal(features.view(np.unique(rows)), whole[np.unique(rows)])


@pytest.mark.parametrize(("loud", "dimensions"), [(2, 5), (4, 7), (12, 200)])
def test_a_few_columns_that_drown_the_rest(loud, dimensions):
    features = np.random.default_rng(0).normal(size=(60, dimensions))
    features[:, 1 : loud + 1] *= 1000
    (note,) = Embeddings(features, np.arange(60) % 3, columns=[f"c{place}" for place in range(dimensions)]).caveats
    assert note.kind == "loud_columns" and "lies in 'c1', 'c2'" in note


def test_real_embeddings_have_few_copies_and_no_other_sign(data):
    rng = np.random.default_rng(0)
    for path in sorted((data / "embeddings").glob("*.npz")):
        emb = load(path)
        samples = [np.flatnonzero(np.isin(emb.codes, rng.choice(20, 3, replace=False))) for _ in range(10)]
        for rows in (slice(None), *samples, *(np.sort(rng.choice(each, 30, replace=False)) for each in samples)):
            assert set(kinds(emb.take(rows))) <= {"copies_grouped"}
        assert len(set(emb.split.groups)) > 0.98 * len(emb)
