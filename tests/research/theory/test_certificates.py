import runpy
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from synthetic import blobs

from shotcast import Caveat, Embeddings, Head, InputError, Provenance, certify, load, load_result
from shotcast.research.theory.designs import certificate_design
from shotcast.research.theory.tails import hinge_limit

STUDY = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "certificates.py"))
both = pytest.mark.parametrize("over", ["new_classes", "these_classes"])


@pytest.mark.parametrize(
    "name",
    [
        "hub classes, 20 classes, 5-way",
        "hub rows, 20 classes, 30 episodes",
        "nested groups, these classes",
        "crossed groups, new classes",
        "crossed groups, these classes",
    ],
)
def test_bounds_hold_on_populations_that_expose_a_careless_one(name):
    population = STUDY["POPULATIONS"][name]()
    observed, bounds, careless = STUDY["study"](population, trials=100)
    assert observed.mean() == pytest.approx(population.error, abs=3.5 * observed.std() / 10)
    assert np.mean(bounds < population.error) <= 0.05 < np.mean(careless < population.error)


def test_a_class_that_the_encoder_collapses_is_not_dropped_as_copies():
    emb = blobs(classes=12)
    hub = Embeddings(emb.features * (emb.codes > 0)[:, None], emb.labels)
    with pytest.raises(InputError, match=r"leave out c000.*--group none"):
        certify(hub)
    assert certify(Embeddings(hub.features, hub.labels, groups="none"), episodes=20).classes == 12


@both
def test_the_observed_error_is_the_mean_over_every_episode(over):
    rng = np.random.default_rng(0)
    classes = [rng.normal(shift, 1, (rows, 2)) for shift, rows in enumerate((3, 4, 7))]
    errors = []
    for own, rival in product(classes, repeat=2):
        if own is not rival:
            supports = product(combinations(range(len(own)), 2), combinations(rival, 2))
            tasks = [(np.delete(own, near, 0), own[list(near)].mean(0), np.mean(far, 0)) for near, far in supports]
            errors.append(np.mean([((x - a) ** 2).sum(1) >= ((x - b) ** 2).sum(1) for x, a, b in tasks]))
    emb = Embeddings(np.vstack(classes), np.repeat([0, 1, 2], [3, 4, 7]))
    found = certify(emb, ways=2, shots=2, over=over, episodes=40_000)
    assert found.observed_error == pytest.approx(np.mean(errors), abs=0.005)


def test_new_classes_use_whole_partitions_and_the_hinge():
    found = certify(blobs(classes=17), episodes=100, target=0.5)
    assert (found.episodes, found.effective_samples) == (102, 3)
    assert found.error_bound == hinge_limit(found.observed_error, 3, 0.05)
    assert hinge_limit(found.observed_error, found.classes_needed // 5, 0.05) <= 0.5


@both
def test_the_design_does_not_depend_on_the_features(over):
    easy, hard = (certify(blobs(noise=noise), over=over) for noise in (0.01, 5))
    assert easy.observed_error == 0 < hard.observed_error
    assert (easy.episodes, easy.effective_samples) == (hard.episodes, hard.effective_samples)


@both
@pytest.mark.parametrize("head", ["ncc", "cosine", Head("ridge", alpha=2), "logistic"], ids=str)
def test_ties_are_never_in_our_favour(over, head):
    found = certify(Embeddings(np.ones((60, 3)), np.arange(60) % 6, groups="none"), over=over, head=head, episodes=20)
    assert (found.observed_error, found.error_bound, found.vacuous, found.head) == (1, 1, True, str(head))


@both
def test_candidates_share_delta(over):
    options = {"over": over, "ways": 2, "episodes": 300}
    shared = certify(blobs(), candidates=4, **options)
    assert shared.error_bound == certify(blobs(), delta=0.0125, **options).error_bound
    assert shared.error_bound > certify(blobs(), **options).error_bound
    assert "4 candidates" in shared.conditions[0]


def test_source_classes_get_no_new_class_guarantee():
    plain = blobs()
    emb = Embeddings(plain.features, plain.labels, provenance=Provenance(source_classes=(" C002", "dog")))
    with pytest.raises(InputError, match="trained on c002"):
        certify(emb)
    assert any("trained on c002" in caveat for caveat in certify(emb, over="these_classes", episodes=10).caveats)


@both
def test_the_encoders_training_rows_get_no_guarantee_whatever_their_labels_are_called(over):
    plain = blobs()
    trained_on = Caveat("training_rows", "The encoder was trained on these rows.")
    emb = Embeddings(plain.features, plain.labels, provenance=Provenance(source_classes=("dog",)), caveats=[trained_on])
    with pytest.raises(InputError, match="trained on these very rows"):
        certify(emb, over=over)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nothing_may_be_centred_on_the_evaluated_rows(dtype):
    plain = blobs(dimensions=40)
    emb = Embeddings(plain.features.astype(dtype), plain.labels)
    class_means = np.array([emb.features[emb.codes == code].mean(axis=0, dtype=float) for code in range(6)])
    for center in (emb.features.mean(axis=0, dtype=float).astype(dtype), class_means.mean(axis=0)):
        with pytest.raises(InputError, match="mean of the evaluated rows"):
            certify(emb, center=center)
    elsewhere = blobs(dimensions=40, seed=1).features.mean(axis=0)
    assert certify(emb, center=elsewhere, normalize=True, episodes=10).caveats == ()

    centred = Embeddings((plain.features - plain.features.mean(axis=0)).astype(dtype), plain.labels)
    with pytest.raises(InputError, match="average to zero"):
        certify(centred, head="cosine")
    assert "average to zero" in certify(centred, episodes=10).caveats[0]


def test_copies_within_a_group_add_nothing():
    plain = blobs(uneven=False)
    rows = np.repeat(np.arange(len(plain)), 10)
    grouped = certify(Embeddings(plain.features[rows], plain.labels[rows], groups=rows), over="these_classes")
    alone = certify(plain, over="these_classes")
    assert grouped.effective_samples == alone.effective_samples == 6 * 20 / 26
    assert grouped.error_bound == pytest.approx(alone.error_bound, abs=0.01)


@both
def test_a_group_that_spans_classes_serves_only_one(over):
    rng = np.random.default_rng(0)
    emb = Embeddings(rng.normal(size=(900, 3)), rng.integers(6, size=900), groups=rng.integers(120, size=900))
    design = certificate_design(emb, over=over, ways=3, shots=5, head=Head("ncc"), episodes=10, seed=0)
    units = np.split(design.source.rows, design.source.bounds[1:-1])
    assert sorted(group for rows in units for group in set(emb.groups[rows])) == sorted(set(emb.groups))
    assert [code for rows in units for code in set(emb.codes[rows])] == np.repeat(range(6), design.units).tolist()
    assert np.ptp(design.units) <= 2


@both
def test_too_few_crossed_groups_are_refused(over):
    emb = Embeddings(np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) // 20, groups=np.arange(200) % 20)
    with pytest.raises(InputError, match="20 groups that span classes"):
        certify(emb, over=over)


def test_what_loosens_a_bound_is_named():
    plain = blobs(rows=200)
    emb = plain.take((plain.codes != 2) | (np.cumsum(plain.codes == 2) <= 50))
    first, second = certify(emb, over="these_classes", episodes=5).caveats
    assert "c002, with 50 rows" in first
    assert "only 5 episodes" in second
    unreachable = certify(plain, target=0.001, episodes=50)
    assert unreachable.classes_needed is None
    assert "No practical number" in unreachable.caveats[0]


@pytest.mark.parametrize(
    "options",
    [
        {"over": "all"},
        {"delta": 0},
        {"candidates": 0},
        {"target": 10},
        {"target": 0.1, "over": "these_classes"},
        {"ways": 7},
        {"shots": 50},
        {"episodes": 0},
        {"center": True},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        certify(blobs(), **options)


def test_json_and_repr(tmp_path):
    found = certify(blobs(), ways="all", episodes=20)
    found.to_json(tmp_path / "certificate.json")
    assert load_result(tmp_path / "certificate.json")["error_bound"] == found.error_bound
    assert repr(found).startswith("Certificate(6-way 5-shot ncc error over new classes <= 0.9")


@pytest.mark.parametrize(
    ("name", "over", "error", "most"),
    [("banking77-test_minilm", "new_classes", 0.0409, 0.26), ("cifar-fs_wrn_paper", "these_classes", 0.178, 0.25)],
)
def test_real_guarantees_are_useful(data, name, over, error, most):
    found = certify(load(data / "embeddings" / f"{name}.npz"), over=over)
    assert found.observed_error == pytest.approx(error, abs=0.005)
    assert error < found.error_bound <= most
