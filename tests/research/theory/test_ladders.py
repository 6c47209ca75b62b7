import math
from contextlib import nullcontext
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from synthetic import blobs

from shotcast import Embeddings, InputError, Provenance, certify, evaluate, measure, theory
from shotcast.research.report.figures.rows import rung_value
from shotcast.research.theory import ladders

NETWORK = theory.Network(dimensions=8, depth=3, complexity=7, input_norm=2)


def quick(emb, **options):
    return theory.ladder(emb, evaluation=evaluate(emb, episodes=300), certificates=(), **options)


def by_name(ladder):
    return {rung.name: rung for rung in ladder.rungs}


@pytest.mark.parametrize("noise", [0.1, 0.5, 2])
def test_no_bound_lies_under_the_error_of_episodes_drawn_with_replacement(noise):
    emb, rng = blobs(classes=5, noise=noise), np.random.default_rng(0)
    drawn = np.array([rng.choice(emb.features[emb.codes == code], (2000, 6)) for code in range(5)])
    lengths = np.linalg.norm(drawn[:, None, :, 0] - drawn[:, :, 1:].mean(axis=2), axis=-1)
    error = np.mean(lengths.argmin(axis=1) != np.arange(5)[:, None])
    bounds = [rung for rung in quick(emb).rungs if rung.kind == "sample_bound"]
    assert len(bounds) == 5
    assert all(error <= rung.value and rung.vacuous == (rung.value >= 0.8) for rung in bounds)


def test_rungs_are_the_public_functions_averaged_over_pairs():
    emb = blobs(noise=0.4)
    rungs, pairs = by_name(quick(emb)), theory.pairwise(emb)

    def averaged(function, **options):
        return np.mean(
            [
                function(
                    variance=pairs.variances[i],
                    rival_variance=pairs.variances[j],
                    distance=pairs.distances[i, j],
                    margin=1e-12,
                    **options,
                ).value
                for i, j in np.argwhere(~np.eye(6, dtype=bool))
            ]
        )

    expected = {
        "Lemma 3": averaged(theory.lemma3),
        "Lemma 3, Minkowski form": averaged(theory.lemma3, form="minkowski"),
        "Lemma 5, corrected": averaged(theory.lemma5, dimensions=8),
        "Cantelli": np.nanmean(pairs.cantelli),
        "Gaussian margin": np.nanmean(pairs.gaussian_prediction),
    }
    for name, value in expected.items():
        assert (rungs[name].pair_value, rungs[name].value) == pytest.approx((value, 4 * value))
    assert {rungs[name].kind for name in ("Gaussian margin", "Lemma 5, corrected")} == {"prediction"}


def test_the_earlier_bound_is_a_named_baseline_and_no_bound():
    emb = blobs(noise=0.4)
    earlier = by_name(quick(emb))["Earlier CDNV bound"]
    assert earlier.value == pytest.approx((5 + 5 / 5) * measure(emb).cdnv)
    assert earlier.kind == "prediction" and "up to a constant" in earlier.note


@pytest.mark.parametrize("input_norm", [2, 1e-15])  # the second leaves nothing of the terms in C(f)
def test_lemmas_1_and_2_are_the_public_ones_at_the_theorems_margin(input_norm):
    emb, network = blobs(noise=1.2), replace(NETWORK, input_norm=input_norm)
    margin, rungs = measure(emb).min_distance / 40, by_name(quick(emb, network=network))
    twice, four = (theory.pairwise(emb, margin=m * margin, draws=4000 // 6).mean_soft_margin_limit for m in (2, 4))
    first = theory.lemma1(network, loss=twice, margin=margin, classes=6)
    second = theory.lemma2(network, loss=four, margin=2 * margin, rows=20)
    close = {"rel": 1e-6 if input_norm > 1 else 0.05}
    assert rungs["Lemma 1"].value == pytest.approx(first.value, **close)
    assert rungs["Lemma 2"].value == pytest.approx(4 * second.value, **close) == 10 ** rungs["Lemma 2"].log10

    floors, error = by_name(quick(emb)), rungs["Sum of pairwise errors"].pair_value
    assert floors["Lemma 1, measured part"].value == pytest.approx(4 * (error + 0.05**2), rel=0.1)
    assert floors["Lemma 2, measured part"].value == pytest.approx(4 * 20 / 15 * error, rel=0.1)
    assert all(floors[f"{name}, measured part"].value < rungs[name].value for name in ("Lemma 1", "Lemma 2"))


def test_a_value_past_100_percent_is_not_shown_as_an_error():
    rungs = quick(blobs(noise=9), network=NETWORK).rungs
    assert {rung_value(rung) for rung in rungs if rung.value > 1} == {"vacuous", "over 100%"}


TRANSFORMS = [{}, {"normalize": True}, {"center": np.ones(8)}, {"center": np.arange(8)}]


@pytest.mark.parametrize(("theirs", "ours"), list(product(TRANSFORMS, repeat=2)))
def test_results_under_another_transform_are_refused(theirs, ours):
    emb = blobs(rows=8)
    for made in (theirs, ours), (ours, theirs):
        given = {
            "evaluation": evaluate(emb, episodes=8, **made[0]),
            "certificates": [certify(emb, episodes=8, **made[1])],
        }
        with nullcontext() if theirs is ours else pytest.raises(InputError, match="another center or normalize"):
            theory.ladder(emb, **given, **ours)


def test_given_results_are_not_computed_again(monkeypatch):
    emb = blobs()
    evaluation, certificate = evaluate(emb, episodes=50), certify(emb, episodes=50)
    monkeypatch.setattr(ladders, "evaluate", pytest.fail)
    monkeypatch.setattr(ladders, "certify", pytest.fail)
    measured, guaranteed, *_ = theory.ladder(emb, evaluation=evaluation, certificates=[certificate]).rungs
    assert (measured.value, guaranteed.value) == (1 - evaluation.accuracy, certificate.error_bound)
    with pytest.raises(InputError, match="same ways, shots and head"):
        theory.ladder(emb, shots=1, evaluation=evaluation, certificates=[certificate])


def test_the_theorem_is_a_guarantee_only_on_the_source_classes():
    plain = blobs(uneven=False)
    classes = [plain.features[plain.codes == code] for code in range(6)]
    pairs = [
        (a.var(axis=0).sum(), np.linalg.norm(a.mean(0) - b.mean(0))) for a in classes for b in classes if a is not b
    ]
    cdnv, nearest = np.mean([v / d**2 for v, d in pairs]), min(d for _, d in pairs)
    expected = theory.theorem6(NETWORK, cdnv=cdnv, min_distance=nearest, classes=6, rows=20)

    source = Embeddings(plain.features, plain.labels, provenance=Provenance(source_classes=plain.classes))
    found = theory.ladder(source, network=NETWORK)
    assert found.theorem.terms == pytest.approx(expected.terms)
    assert found.rungs[-1].kind == "guaranteed"
    assert [certificate.over for certificate in found.certificates] == ["these_classes"]
    assert any("no guarantee for new classes" in caveat for caveat in found.caveats)

    elsewhere = quick(plain, network=NETWORK)
    assert elsewhere.rungs[-1].kind == "sample_bound"
    assert "not known to be such rows" in elsewhere.caveats[-1]
    assert quick(plain).theorem.terms["empirical"] == pytest.approx(expected.terms["empirical"])
    with pytest.raises(InputError, match="own 8 features"):
        quick(blobs(dimensions=9), network=NETWORK)


@pytest.mark.parametrize("network", [None, NETWORK])
def test_classes_that_coincide_give_no_finite_lemma(network):
    found = quick(Embeddings(np.eye(8)[np.arange(60) % 6 // 2], np.arange(60) % 6, groups="none"), network=network)
    rungs = {rung.name: rung.value for rung in found.rungs}
    assert rungs["Cantelli"] == rungs["Sum of pairwise errors"] == pytest.approx(4 / 5)
    assert rungs["Lemma 3"] == rungs["Theorem 6"] == rungs["Earlier CDNV bound"] == math.inf


def test_many_classes_are_sampled():
    assert any("100 of the 300 classes" in caveat for caveat in quick(blobs(classes=300, rows=7)).caveats)
