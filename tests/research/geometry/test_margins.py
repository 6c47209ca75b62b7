import numpy as np
import pytest
from pair_oracles import exact_loss, outcomes
from synthetic import blobs

from shotcast import Embeddings, theory
from shotcast.research.geometry import margins


def skewed(dimensions, offset=0.0):
    rng = np.random.default_rng(0)
    classes = [
        rng.exponential(scale, (rows, dimensions)) + shift
        for rows, scale, shift in [(3, 1, 0), (4, 2, -1), (5, 0.5, 1)]
    ]
    return classes, Embeddings(np.vstack(classes) + offset, np.repeat([0, 1, 2], [3, 4, 5]))


def whole(emb):
    return margins.sample_classes(emb, np.arange(len(emb.classes)), np.random.default_rng(0))


@pytest.mark.parametrize("shots", [1, 2, 4])
@pytest.mark.parametrize("dimensions", [2, 40], ids=["by covariances", "by inner products"])
def test_margin_moments_are_exact(shots, dimensions):
    classes, emb = skewed(dimensions, offset=1e6)
    means, variances = margins.margin_moments(whole(emb), shots)
    for i, j in [(0, 1), (1, 0), (2, 1), (0, 2)]:
        to_own, to_rival, weights = outcomes(classes[i], classes[j], shots)
        margin = to_rival**2 - to_own**2
        mean = (weights * margin).sum()
        assert (means[i, j], variances[i, j]) == pytest.approx((mean, (weights * (margin - mean) ** 2).sum()))


@pytest.mark.parametrize("margin", [0, 0.7])
def test_soft_margin_errors_and_their_standard_errors(margin):
    classes, emb = skewed(3)
    pairs = [(0, 1), (1, 0), (1, 2), (2, 0)]
    exact = np.array([exact_loss(classes[i], classes[j], 2, margin) for i, j in pairs])
    runs = [theory.pairwise(emb, shots=2, margin=margin, draws=400, seed=seed) for seed in range(60)]
    scores = np.array(
        [
            [(run.soft_margin_error[at] - x) / run.standard_error[at] for at, x in zip(pairs, exact, strict=True)]
            for run in runs
        ]
    )
    assert np.abs(scores.mean(axis=0)).max() < 0.5
    assert 0.85 < scores.std() < 1.15
    mean = np.mean([exact_loss(classes[i], classes[j], 2, margin) for i in range(3) for j in range(3) if i != j])
    assert all(mean < run.mean_soft_margin_limit < mean + 0.1 for run in runs)


def test_margin_errors_match_a_loop():
    emb = blobs()
    found = theory.pairwise(emb, margin=0.8, draws=2)
    classes = [emb.features[emb.codes == code] for code in range(6)]
    for i, j in np.argwhere(~np.eye(6, dtype=bool)):
        own, rival = (np.linalg.norm(classes[i] - classes[code].mean(axis=0), axis=1) for code in (i, j))
        assert found.margin_error[i, j] == np.mean(rival <= own + 0.8)
    assert np.isnan(np.diag(found.margin_error)).all()


def test_covariances_are_compared_strip_by_strip(monkeypatch):
    monkeypatch.setattr(margins, "row_slices", lambda *_, **__: [slice(0, 3), slice(3, 6), slice(6, 8)])
    deviations = whole(blobs()).deviations
    covariances = np.array([np.cov(rows.T, bias=True) for rows in deviations])
    assert margins._covariance_overlaps(deviations) == pytest.approx(np.einsum("ipq,jqp->ij", covariances, covariances))


def test_effective_dimension():
    axes = np.diag([3.0, 2.0, 1.0, 0, 0, 0, 0, 0])[:3]
    emb = Embeddings(np.vstack([axes, -axes, np.ones((2, 8)), np.eye(8), -np.eye(8)]), [0] * 6 + [1] * 2 + [2] * 16)
    assert margins.effective_dimensions(whole(emb)) == pytest.approx([14 / 9, 1, 8])


def test_ties_are_errors():
    found = theory.pairwise(
        Embeddings([[0.1, 0.7]] * 7 + [[5.3, 0.3]] * 3, [0] * 3 + [1] * 4 + [2] * 3), shots=3, draws=5
    )
    for errors in (found.soft_margin_error, found.margin_error, found.cantelli, found.gaussian_prediction):
        np.testing.assert_array_equal(errors, [[np.nan, 1, 0], [1, np.nan, 0], [0, 0, np.nan]])


@pytest.mark.parametrize("scale", [1e-100, 1e60])
def test_the_cantelli_bound_ignores_scale(scale):
    emb = blobs()
    plain, scaled = (theory.pairwise(Embeddings(emb.features * by, emb.labels), draws=2) for by in (1, scale))
    np.testing.assert_allclose(scaled.cantelli, plain.cantelli)


def test_the_ramp():
    assert theory.soft_margin_loss([-3, -2, -0.5, 0, 1], margin=2).tolist() == [0, 0, 0.75, 1, 1]


def test_large_inputs_are_sampled_and_say_so(monkeypatch):
    monkeypatch.setattr(margins, "_MOST_CELLS", 8 * 160)
    sample = whole(blobs(classes=40))
    assert [len(rows) for rows in sample.deviations] == [10] * 16
    assert "16 of the 40 classes" in sample.caveats[0]
    assert "10 random rows" in sample.caveats[1]


def test_real_features(data):
    with np.load(data / "embeddings" / "cifar-fs_wrn_paper.npz") as stored:
        found = theory.pairwise(Embeddings(stored["features"], stored["labels"]))
    assert np.nanmean(found.cantelli) == pytest.approx(0.284, abs=5e-4)
    assert np.nanmean(found.gaussian_prediction) == pytest.approx(0.062, abs=5e-4)
    assert found.mean_soft_margin_error == pytest.approx(0.063, abs=3e-3)
