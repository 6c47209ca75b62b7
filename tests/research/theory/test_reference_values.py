"""Every formula against values that were computed separately, in 40-digit arithmetic."""

import json
import math

import pytest

from shotcast import InputError, load_result, theory
from shotcast.research.theory.tails import kl_limit

NETWORKS = (
    theory.Network(dimensions=256, depth=28, complexity=1, input_norm=1),
    theory.Network(dimensions=16, depth=3, complexity=2.5, input_norm=2),
)
SETTINGS = {
    "classes": (64, 1000),
    "rows": (500, 10_000),
    "shots": (5, 20),
    "ways": (5, 2),
    "delta": (0.05, 0.01),
    "min_distance": (1, 4),
    "effective_dimension": (1, 4),
    "cdnv": (0.1, 0.001),
    "margin": (0.025, 0.05),
    "loss": (0.1, 0.02),
    "margin_error": (0.05, 0.001),
}
PAIRS = (
    {"variance": 0.1, "rival_variance": 0.1, "distance": 1, "margin": 0.1, "shots": 5},
    {"variance": 0.008, "rival_variance": 0.024, "distance": 4, "margin": 0.2, "shots": 20},
)
GAUSSIANS = (
    PAIRS[0] | {"variance": 0.01, "rival_variance": 0.01, "dimensions": 256},
    PAIRS[1] | {"variance": 0.2, "rival_variance": 5, "dimensions": 16},
)


def options(names, column):
    return {name: SETTINGS[name][column] for name in names.split()}


THEOREM = "cdnv min_distance classes rows ways shots effective_dimension delta"

# The terms in order and then the total, for the paper's own setting and for a second one.
GENERALIZATION = [
    (
        theory.lemma1,
        "loss margin classes ways delta",
        [0.4, 0.01, 5.542793511e7, 2.065306888e5, 5.563446621e7],
        [0.02, 1e-4, 2.772820111e5, 2.882581285e3, 2.801646125e5],
    ),
    (
        theory.lemma2,
        "loss margin rows shots delta",
        [0.1010101010, 2.920674105e5, 7.375439658e5, 1.770105518e7, 1.787985372e7, 1.056377072e4, 3.662108414e7],
        [0.02004008016, 1.190203591e3, 1.192588769e4, 1.001774566e6, 1.003782130e6, 2.764350890e2, 2.018949242e6],
    ),
    (
        theory.equation55,
        "loss margin classes rows ways shots delta",
        [0.4040404040, 2.525252525e-3, 2.928841622e8, 1.108333398e5, 5.547164502e7, 2.183469844e5, 3.486849879e8],
        [0.02004008016, 2.505010020e-5, 4.037345574e6, 7.703533233e2, 2.775006729e5, 3.002545569e3, 4.318619166e6],
    ),
    (
        theory.theorem6,
        THEOREM,
        [78.22222222, 2.525252525e-3, 2.928841622e8, 1.112996952e5, 9.832093084e7, 2.183469844e5, 3.915348179e8],
        [0.04849699399, 2.505010020e-5, 4.037345574e6, 7.725067768e2, 4.918571363e5, 3.002545569e3, 4.532977811e6],
    ),
]
LEMMAS = [
    (theory.lemma3, "paper", "effective_dimension", [15.36, 4, 19.36], [0.0192, 0.01, 0.0292]),
    (theory.lemma3, "minkowski", "", [0.5925925926] * 2, [2.436413350e-3] * 2),
    (theory.lemma4, "minimal", "margin_error", [0.05, 16, 16.05], [0.001, 0.16, 0.161]),
    (theory.lemma4, "sharp", "margin_error", [0.05, 2, 2.05], [0.001, 1.866025404e-2, 1.966025404e-2]),
    (theory.lemma4, "cdnv", "effective_dimension", [6.464, 16, 22.464], [0.00808, 0.16, 0.16808]),
    (theory.lemma5, "minimal", "", [5.632299159e-93] * 2, [3.575676651e-2] * 2),
    (
        theory.lemma5,
        "chi2",
        "",
        [1.831413645e-138, 0, 0, 1.831413645e-138],
        [4.096330641e-9, 5.635586736e-298, 1.242231433e-6, 1.246327764e-6],
    ),
]


def check(bound, expected):
    assert [*bound.terms.values(), bound.value] == pytest.approx(expected, rel=1e-8, abs=0)
    assert bound.vacuous == (expected[-1] >= 1)
    assert bound.assumptions


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("case", GENERALIZATION, ids=lambda case: case[0].__name__)
def test_generalization_bounds(case, column):
    function, names, *expected = case
    check(function(NETWORKS[column], **options(names, column)), expected[column])


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("case", LEMMAS, ids=lambda case: f"{case[0].__name__}-{case[1]}")
def test_pairwise_lemmas(case, column):
    function, form, names, *expected = case
    pair = (GAUSSIANS if function is theory.lemma5 else PAIRS)[column]
    check(function(**pair, **options(names, column), form=form), expected[column])


def test_these_classes_forms():
    samples = 20 * 600 / 26
    assert kl_limit(0.2, 100, 0.05) == pytest.approx(0.3085773594, rel=1e-8)
    assert kl_limit(0.2, samples, 0.05) == pytest.approx(0.2480493458, rel=1e-8)
    assert kl_limit(kl_limit(0.2, 1e5, 0.005), samples, 0.045) == pytest.approx(0.2533837754, rel=1e-8)


def test_without_a_network_the_theorem_keeps_the_terms_that_need_none():
    whole, part = (theory.theorem6(network, **options(THEOREM, 0)) for network in (NETWORKS[0], None))
    assert part.terms == {term: whole.terms[term] for term in ("empirical", "delta")}
    assert "no guarantee" in part.caveats[0]


def test_a_complexity_past_the_range_of_floats_keeps_its_logarithm(tmp_path):
    def bound(log10):
        network = theory.Network(dimensions=16, depth=200, log_complexity=log10 * math.log(10), input_norm=2)
        return theory.theorem6(network, **options(THEOREM, 1))

    assert bound(900).value == math.inf
    assert bound(900).log10_terms["samples"] == pytest.approx(bound(100).log10_terms["samples"] + 800)
    assert "10^90" in repr(bound(900))
    bound(900).to_json(tmp_path / "bound.json")
    json.loads((tmp_path / "bound.json").read_text(), parse_constant=pytest.fail)
    assert load_result(tmp_path / "bound.json")["log10"] == bound(900).log10


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rows": 5}, "rows > shots"),
        ({"classes": 1}, "classes"),
        ({"ways": 1}, "ways"),
        ({"delta": 1}, "delta"),
        ({"min_distance": 0}, "min_distance"),
        ({"cdnv": math.nan}, "cdnv"),
        ({"effective_dimension": 0.5}, "effective_dimension"),
        ({"effective_dimension": 257}, "effective_dimension"),
    ],
)
def test_the_theorem_names_a_broken_precondition(change, named):
    with pytest.raises(InputError, match=named):
        theory.theorem6(NETWORKS[0], **options(THEOREM, 0) | change)


@pytest.mark.parametrize(
    ("function", "change", "named"),
    [
        (theory.lemma3, {"margin": 0.11}, r"margin <= 0.1 \* distance"),
        (theory.lemma3, {"effective_dimension": 2}, r"margin <= 0.1 \* distance"),
        (theory.lemma3, {"margin": 1, "form": "minkowski"}, "margin < distance"),
        (theory.lemma3, {"variance": -1}, "variance"),
        (theory.lemma4, {}, "margin_error"),
        (theory.lemma4, {"margin": 0.26, "form": "cdnv"}, "margin <= distance / 4"),
        (theory.lemma5, {"dimensions": 4, "form": "minimal"}, "<= 1/16"),
        (theory.lemma5, {"dimensions": 4, "margin": 2}, "margin < distance"),
    ],
)
def test_a_lemma_names_a_broken_precondition(function, change, named):
    with pytest.raises(InputError, match=named):
        function(**PAIRS[0] | change)


def test_networks_are_checked():
    shape = {"dimensions": 4, "depth": 2, "input_norm": 1}
    for wrong in ({}, {"complexity": -1}, {"complexity": 2, "log_complexity": 2}, {"log_complexity": math.inf}):
        with pytest.raises(InputError, match="complexity"):
            theory.Network(**shape, **wrong)
    with pytest.raises(InputError, match="dimensions >= 2"):
        theory.theorem6(theory.Network(**shape | {"dimensions": 1}, complexity=1), **options(THEOREM, 0))
