"""Attempts to break each inequality, and the counterexamples that break the paper's Lemmas 4 and 5."""

import numpy as np
import pytest
from pair_oracles import exact_loss

from shotcast import Embeddings, theory


@pytest.mark.parametrize(
    ("shots", "rarity", "margin", "printed", "corrected"),
    [
        (20, 1e-3, 0.48, 0.01734375, 0.0216796875),
        (100, 1e-4, 0.49, 0.001665805914, 0.01041128696),
        (100, 1e-4, 0.24, 0.00694375, 0.0433984375),
        (1000, 1e-6, 0.49, 0.00001665970845, 0.001041231778),
    ],
)
def test_printed_lemma4_fails_where_one_outlier_drags_the_rival_centre(shots, rarity, margin, printed, corrected):
    rival = np.array([[1.0], [1.0 - shots]])
    loss = exact_loss(np.zeros((1, 1)), rival, shots, margin, rival_weights=np.array([1 - rarity, rarity]))
    assert loss == pytest.approx(shots * rarity * (1 - rarity) ** (shots - 1))
    distance, rival_variance = 1 - shots * rarity, shots**2 * rarity * (1 - rarity)
    assert 2 * margin < distance  # so the margin error is zero
    assert 4 * rival_variance / (shots * margin) ** 2 == pytest.approx(printed)
    assert loss > printed

    pair = {"variance": 0, "rival_variance": rival_variance, "distance": distance, "margin": margin, "shots": shots}
    assert theory.lemma4(**pair, margin_error=0).value == pytest.approx(corrected)
    for form in ("sharp", "minimal", "cdnv")[: 2 + (margin <= distance / 4)]:
        assert loss <= theory.lemma4(**pair, margin_error=0, form=form).value


def gaussian_loss(rng, variance, rival_variance, margin, shots, dimensions, draws):
    """The soft-margin error of spherical Gaussians whose means are 1 apart, and its standard error."""
    query, own, rival = rng.normal(size=(3, draws, dimensions)) / np.sqrt(dimensions)
    query, own, rival = query * variance**0.5, own * (variance / shots) ** 0.5, rival * (rival_variance / shots) ** 0.5
    rival[:, 0] += 1
    losses = np.clip(1 + (np.linalg.norm(query - own, axis=1) - np.linalg.norm(query - rival, axis=1)) / margin, 0, 1)
    return losses.mean(), losses.std() / np.sqrt(draws)


@pytest.mark.parametrize(("shots", "expected"), [(1, 0.0516), (5, 0.0454)])
def test_printed_lemma5_fails_where_the_rival_is_wide(shots, expected):
    ratio = 0.0025 / 0.9**2
    printed = 3 * np.exp(-1 / (32 * ratio)) / np.sqrt(np.e * ratio)
    assert ratio <= 1 / 16
    assert printed == pytest.approx(0.0013122449)
    loss, error = gaussian_loss(np.random.default_rng(0), 0.0025, shots, 0.1, shots, 1, 200_000)
    assert loss == pytest.approx(expected, abs=4 * error)
    assert loss > 30 * printed

    pair = {"variance": 0.0025, "rival_variance": shots, "distance": 1, "margin": 0.1, "shots": shots, "dimensions": 1}
    assert loss <= theory.lemma5(**pair).value
    with pytest.raises(ValueError, match="1/16"):
        theory.lemma5(**pair, form="minimal")


def test_lemma5_holds_on_simulated_gaussians():
    rng, informative = np.random.default_rng(1), 0
    for _ in range(150):
        shots, dimensions, margin = int(rng.integers(1, 30)), int(rng.integers(1, 4)), rng.uniform(0.01, 0.9)
        variance, rival_variance = (1 - margin) ** 2 * 10 ** rng.uniform(-3, -0.8, 2) * [1, shots]
        loss, error = gaussian_loss(rng, variance, rival_variance, margin, shots, dimensions, 20_000)
        pair = {"variance": variance, "rival_variance": rival_variance, "distance": 1, "margin": margin}
        bound = theory.lemma5(**pair, shots=shots, dimensions=dimensions)
        assert loss - 4 * error <= bound.value
        informative += loss > 0 and not bound.vacuous
        if max(variance, rival_variance / shots) <= (1 - margin) ** 2 / 16:
            assert bound.value <= theory.lemma5(**pair, shots=shots, dimensions=dimensions, form="minimal").value
    assert informative > 20


def ratios(atoms, logits, shots, share):
    """The exact loss over each bound, for two three-atom classes, at `share` of the largest margin allowed."""
    weights = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    means = np.einsum("ca,cap->cp", weights, atoms)
    deviations = atoms - means[:, None]
    own, rival = np.einsum("ca,cap,caq->cpq", weights, deviations, deviations)
    distance = np.linalg.norm(means[0] - means[1])
    s = max(1, np.trace(own) / np.linalg.eigvalsh(own)[-1])
    gaps = np.linalg.norm(atoms[0] - means[1], axis=1) - np.linalg.norm(deviations[0], axis=1)
    pair = {"variance": np.trace(own), "rival_variance": np.trace(rival), "distance": distance, "shots": shots}

    def ratio(function, form, most):
        margin = share * most * distance
        extra = {"margin_error": min(1, weights[0] @ (gaps <= 2 * margin))} if function is theory.lemma4 else {}
        bound = function(**pair, **extra, margin=margin, effective_dimension=s, form=form)
        return exact_loss(*atoms, shots, margin, *weights) / bound.value

    return {
        "lemma3": lambda: ratio(theory.lemma3, "paper", 0.1 / np.sqrt(s)),
        "minkowski": lambda: ratio(theory.lemma3, "minkowski", 1),
        "sharp": lambda: ratio(theory.lemma4, "sharp", 0.5),
        "minimal": lambda: ratio(theory.lemma4, "minimal", 0.5),
        "cdnv": lambda: ratio(theory.lemma4, "cdnv", 0.25),
    }


@pytest.mark.parametrize(
    ("name", "reached"), [("lemma3", 0.003), ("minkowski", 0.3), ("sharp", 0.7), ("minimal", 0.5), ("cdnv", 0.005)]
)
def test_a_hill_climb_on_exact_losses_does_not_break_the_lemmas(name, reached):
    rng, worst = np.random.default_rng(2), 0
    for shots, dimensions in ((1, 1), (2, 2), (5, 3), (10, 1)):
        state, best = (rng.normal(size=(2, 3, dimensions)), rng.normal(size=(2, 3)), rng.normal()), 0
        for _ in range(200):
            step = rng.choice([0.1, 0.7])
            trial = tuple(part + step * rng.normal(size=np.shape(part)) for part in state)
            ratio = ratios(trial[0], trial[1], shots, 1 / (1 + np.exp(-trial[2])))[name]()
            if ratio > best:
                state, best = trial, ratio
        worst = max(worst, best)
    assert reached < worst <= 1 + 1e-9


def test_cantelli_holds_on_exact_errors():
    rng, closest = np.random.default_rng(3), 0
    for _ in range(200):
        shots, dimensions = int(rng.integers(1, 5)), int(rng.integers(1, 4))
        own, rival = rng.standard_t(2, size=(2, 4, dimensions)) * 10 ** rng.uniform(-2, 0.5, (2, 1, 1))
        rival = rival + rng.normal(size=dimensions)
        emb = Embeddings(np.vstack([own, rival]), [0] * 4 + [1] * 4)
        bound = theory.pairwise(emb, shots=shots, draws=2).cantelli[0, 1]
        error = exact_loss(own, rival, shots, 0)
        assert error <= bound + 1e-12
        closest = max(closest, error / bound)
    assert closest > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_the_generalization_bounds_hold_on_a_simulated_pool(seed):
    """Class means lie in a cube and the encoder is the identity. Sizes are astronomical, or the bounds say nothing."""
    rng = np.random.default_rng(seed)
    dimensions, ways, shots, margin, noise = 8, 3, 4, 0.002, rng.uniform(0.15, 0.3)
    means = rng.uniform(-1, 1, (50_000, ways, dimensions))
    centres = means + noise * rng.uniform(-1, 1, (shots, *means.shape)).mean(axis=0) * 3
    queries = means[:, :1] + noise * rng.uniform(-1, 1, (len(means), 1, dimensions)) * 3
    lengths = np.linalg.norm(queries - centres, axis=2)
    error = (lengths.argmin(axis=1) != 0).mean()

    def loss(margin):
        return float(theory.soft_margin_loss(lengths[:, :1] - lengths[:, 1:], margin=margin).mean())

    network = theory.Network(dimensions=dimensions, depth=1, complexity=1, input_norm=2 * np.sqrt(dimensions))
    cdnv = (dimensions * 3 * noise**2 / ((means[:, 0] - means[:, 1]) ** 2).sum(axis=1)).mean()
    huge, task = {"classes": 10**26, "rows": 10**28}, {"ways": ways, "shots": shots}
    first = theory.lemma1(network, loss=loss(2 * margin), margin=margin, classes=huge["classes"], ways=ways)
    second = theory.lemma2(network, loss=loss(2 * margin), margin=margin, rows=huge["rows"], shots=shots)
    both = theory.equation55(network, loss=loss(4 * margin), margin=margin, **huge, **task)
    for bound in (first, both):
        assert 0 < error <= bound.value < 1.5 * error + 0.01
    assert loss(margin) <= second.value < loss(margin) + 0.01
    assert both.value <= theory.theorem6(network, cdnv=cdnv, min_distance=40 * margin, **huge, **task).value
