from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestCentroid
from synthetic import blobs

from shotcast import Embeddings, InputError, load, measure
from shotcast.research.geometry import projections


def slow_tables(emb, margin):
    classes = [emb.features[emb.codes == code].astype(float) for code in range(len(emb.classes))]
    tables = np.full((4, len(classes), len(classes)), np.nan)
    for i, j in permutations(range(len(classes)), 2):
        rows, own, other = classes[i], classes[i].mean(axis=0), classes[j].mean(axis=0)
        line = other - own
        near, far = np.linalg.norm(rows - own, axis=1), np.linalg.norm(rows - other, axis=1)
        distance = np.linalg.norm(line)
        directional = line @ np.cov(rows.T, bias=True) @ line / distance**4
        tables[:, i, j] = distance, np.mean(near**2) / distance**2, directional, np.mean(far <= near + margin)
    return tables


@given(st.integers(2, 9), st.integers(2, 12), st.integers(2, 9), st.sampled_from([0, 0.7]), st.integers(0, 99))
def test_every_figure_matches_a_slow_loop(classes, rows, dimensions, margin, seed):
    emb = blobs(classes, rows, dimensions, seed=seed)
    distance, cdnv, directional, errors = slow_tables(emb, margin)
    found = measure(emb, margin=margin)
    assert found.min_distance == pytest.approx(np.nanmin(distance))
    assert found.cdnv == pytest.approx(np.nanmean(cdnv))
    assert found.directional_cdnv == pytest.approx(np.nanmean(directional), rel=1e-5)
    assert found.margin_error == pytest.approx(np.nanmean(errors))
    assert found.ncc_accuracy == NearestCentroid().fit(emb.features, emb.codes).score(emb.features, emb.codes)

    tables = found.pairs()
    np.testing.assert_allclose([tables.distance, tables.cdnv], [distance, cdnv])
    np.testing.assert_allclose(tables.directional_cdnv, directional, rtol=1e-4, atol=1e-9)
    i, j = np.unravel_index(np.nanargmax(cdnv + cdnv.T), cdnv.shape)
    assert {found.closest_pairs[0].first, found.closest_pairs[0].second} == {emb.classes[i], emb.classes[j]}


def test_a_class_split_over_several_steps_gives_the_same(monkeypatch):
    emb = blobs()
    whole, slices = measure(emb), projections.row_slices
    monkeypatch.setattr(projections, "row_slices", lambda rows, *_: slices(rows, 1, 7))
    split = measure(emb)
    assert (split.directional_cdnv, split.ncc_accuracy) == pytest.approx((whole.directional_cdnv, whole.ncc_accuracy))


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e7), (1e-20, 0), (1e20, 0)])
def test_offset_and_scale_change_nothing(scale, offset):
    emb = blobs()
    plain, moved = measure(emb), measure(Embeddings(emb.features * scale + offset, emb.labels))
    for name in ("cdnv", "corrected_cdnv", "directional_cdnv", "ncc_accuracy"):
        assert getattr(moved, name) == pytest.approx(getattr(plain, name), rel=1e-5)


def test_constant_features_and_coinciding_means_never_score_well():
    constant = measure(Embeddings(np.full((12, 3), 0.1), np.arange(12) % 3, groups="none"))
    assert (constant.cdnv, constant.corrected_cdnv, constant.directional_cdnv) == (np.inf,) * 3
    assert (constant.min_distance, constant.ncc_accuracy, constant.margin_error) == (0, 0, 1)

    rows = np.random.default_rng(0).normal(size=(30, 4))
    twins = measure(Embeddings(np.concatenate([rows, rows[::-1], rows + 9]), np.repeat(list("abc"), 30)))
    assert twins.cdnv == twins.collapse().nc1 == np.inf
    assert twins.weakest_classes == {"a": 0, "b": 0, "c": 1}
    assert any("same mean" in caveat and "a / b" in caveat for caveat in twins.caveats)


@pytest.mark.parametrize("copies", [1, 6])
def test_the_correction_removes_the_bias_of_few_rows_or_groups(copies):
    rng = np.random.default_rng(0)
    means, axes = rng.normal(size=(12, 60)) * 0.6, np.geomspace(1.5, 0.5, 60)
    squared = ((means[:, None] - means) ** 2).sum(axis=2)[~np.eye(12, dtype=bool)]
    truth, codes = np.mean((axes**2).sum() / squared), np.repeat(np.arange(12), 4)
    found = []
    for _ in range(30):
        features = np.repeat(means[codes] + axes * rng.normal(size=(48, 60)), copies, axis=0)
        groups = np.repeat(np.arange(48), copies) if copies > 1 else None
        found.append(measure(Embeddings(features, np.repeat(codes, copies), groups=groups)))
    assert np.mean([each.cdnv for each in found]) < 0.6 * truth
    assert np.mean([each.corrected_cdnv for each in found]) == pytest.approx(truth, rel=0.06)


def test_pairs_that_are_only_noise_are_flagged_and_stay_positive():
    features = np.random.default_rng(1).normal(size=(15, 40))
    features[10:] += 5
    found = measure(Embeddings(features, np.repeat(list("abc"), 5)))
    assert [pair.resolved for pair in found.closest_pairs] == [False, True, True]
    assert found.cdnv < found.corrected_cdnv < np.inf
    assert any("sampling noise" in caveat and "a / b" in caveat for caveat in found.caveats)


def test_one_row_a_class_has_no_corrected_value():
    found = measure(Embeddings(np.eye(3), [0, 1, 2]))
    assert found.corrected_cdnv is None
    assert "say nothing" in found.caveats[-1]


def test_collapse_matches_its_definitions():
    emb = blobs(5, 30, 8)
    classes = [emb.features[emb.codes == code] for code in range(5)]
    centres = np.array([rows.mean(axis=0) for rows in classes])
    means = centres - centres.mean(axis=0)
    within = np.mean([np.cov(rows.T, bias=True) for rows in classes], axis=0)
    lengths = np.linalg.norm(means, axis=1)
    cosines = (means @ means.T / np.outer(lengths, lengths))[~np.eye(5, dtype=bool)]
    weights, bias = means + np.random.default_rng(0).normal(size=means.shape), np.linspace(-1, 1, 5)
    nearest = NearestCentroid().fit(emb.features, emb.codes).predict(emb.features)

    found = measure(emb).collapse(weights=weights, bias=bias)
    assert found.nc1 == pytest.approx(np.trace(within @ np.linalg.pinv(means.T @ means / 5, rcond=1e-10)) / 5)
    assert found.nc2_equinorm == pytest.approx(lengths.std() / lengths.mean())
    assert found.nc2_equiangular == pytest.approx(np.abs(cosines + 1 / 4).mean())
    assert found.nc3 == pytest.approx(2 - 2 * np.vdot(weights, means) / np.linalg.norm(weights) / np.linalg.norm(means))
    assert found.nc4 == np.mean(nearest != (emb.features @ weights.T + bias).argmax(axis=1))
    with pytest.raises(InputError, match="one row for each class"):
        measure(emb).collapse(weights=weights.T)


def test_a_simplex_is_fully_collapsed():
    found = measure(Embeddings(np.repeat(np.eye(4), 2, axis=0), np.repeat(range(4), 2))).collapse(
        weights=np.eye(4) - 0.25
    )
    assert (found.nc1, found.nc2_equinorm, found.nc2_equiangular, found.nc3, found.nc4) == pytest.approx((0,) * 5)


@pytest.mark.parametrize(
    ("name", "figures", "pair"),
    [
        ("cifar-fs_wrn_paper", (1.34869059, 0.08034077, 1.62182603, 0.691583), ("baby", "man")),
        ("cifar-fs_wrn_rotation", (1.16998488, 0.07064569, 1.54104623, 0.732500), ("man", "woman")),
        ("banking77-test_minilm", (0.56783765, 0.01820633, 0.36164093, 0.867857), ("top_up_failed", "top_up_reverted")),
    ],
)
def test_real_embeddings_match_the_reference_figures(data, name, figures, pair):
    found = measure(load(data / "embeddings" / f"{name}.npz"))
    assert (found.cdnv, found.directional_cdnv, found.min_distance, found.ncc_accuracy) == pytest.approx(
        figures, rel=1e-5
    )
    assert (found.closest_pairs[0].first, found.closest_pairs[0].second) == pair
