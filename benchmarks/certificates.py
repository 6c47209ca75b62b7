"""Do certificates hold as often as they say, how tight are they on real features, and what do they cost?

    python benchmarks/certificates.py coverage [--trials 1000]
    python benchmarks/certificates.py real
    python benchmarks/certificates.py scale [--rows 1000000] [--classes 1000]

`coverage` draws data sets from populations whose error is known, and counts how often the bound is under it. Beside
each stands a careless bound on the same data, which shows that the population can expose one.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from shotcast import Embeddings, certify, evaluate, theory
from shotcast.research.theory.tails import kl_limit

DELTA = 0.05
OVER = ("new_classes", "these_classes")


@dataclass(frozen=True)
class Population:
    error: float
    draw: Callable
    """From a random generator to embeddings."""
    task: dict
    careless: Callable
    """From the embeddings, their certificate and the task to a bound that overcounts the independent trials."""


def each_row_a_trial(emb, certificate, task):
    return kl_limit(certificate.observed_error, len(emb), DELTA)


def groups_ignored(emb, certificate, task):
    return certify(Embeddings(emb.features, emb.labels, groups="none"), **task).error_bound


def with_hubs(classes, rows, hubs):
    """Each class and each row has an axis to itself, so one shot is always enough, unless a support is at the origin.

    That hub is nearer (squared distance 3) to every query than the query's own support is (4).
    """
    codes = np.repeat(np.arange(classes), rows)
    features = np.hstack([np.eye(classes)[codes], np.sqrt(2) * np.eye(len(codes))])
    return Embeddings(features * ~hubs[:, None], codes, groups="none")


def hub_classes(classes, ways):
    """Whole classes are hubs, just often enough that a data set without one gets a bound that is too low."""

    def error(share):  # one hub class is right about itself alone, and two are tied
        return 1 - (1 - share) ** ways - share * (1 - share) ** (ways - 1)

    share = brentq(lambda share: error(share) - 1.001 * (1 - DELTA ** (1 / (classes // ways))), 0, 1)
    return Population(
        error(share),
        lambda rng: with_hubs(classes, 2, np.repeat(rng.random(classes) < share, 2)),
        {"ways": ways, "shots": 1, "over": "new_classes", "episodes": 40},
        each_row_a_trial,
    )


def hub_rows(classes, rows, ways, share, episodes):
    return Population(
        1 - (1 - share) ** (ways - 1) * (1 - share + share**2),
        lambda rng: with_hubs(classes, rows, rng.random(classes * rows) < share),
        {"ways": ways, "shots": 1, "over": "these_classes", "episodes": episodes},
        each_row_a_trial,
    )


def blank_groups(classes, groups, over, *, crossed, ways=2, share=0.08):
    """A row is its class's axis, or zero throughout a bad group. A crossed group has a row in every class."""
    names = np.tile(np.arange(groups), classes) if crossed else np.repeat(np.arange(groups), 20)
    codes = np.repeat(np.arange(classes), len(names) // classes)

    def draw(rng):
        emb = Embeddings(np.eye(classes)[codes] * (rng.random(groups) >= share)[names, None], codes, groups=names)
        return Embeddings.of(replace(emb.dataset, repeats=True))  # every group holds the same few items

    return Population(
        1 - (1 - share) ** 2 - share * (1 - share) ** (ways - 1),
        draw,
        {"ways": ways, "shots": 1, "over": over, "episodes": 1000},
        groups_ignored,
    )


def gaussians(classes, rows, over, ways=5, shots=5, dimensions=8, tasks=200_000):
    """Classes of unequal spread. The error comes from fresh tasks, scored here, and is good to about 0.001."""
    rng = np.random.default_rng(0)

    def new_classes(rng, *shape):
        return rng.normal(size=(*shape, dimensions)), rng.uniform(0.3, 1.3, (*shape, 1))

    fixed = new_classes(rng, classes)
    if over == "new_classes":
        means, spreads = new_classes(rng, tasks, ways)
    else:
        picks = rng.random((tasks, classes)).argsort(axis=1)[:, :ways]
        means, spreads = fixed[0][picks], fixed[1][picks]
    centres = means + spreads * rng.normal(size=means.shape) / np.sqrt(shots)
    queries = means[:, :1] + spreads[:, :1] * rng.normal(size=(tasks, 1, dimensions))
    codes = np.repeat(np.arange(classes), rows)

    def draw(rng):
        means, spreads = new_classes(rng, classes) if over == "new_classes" else fixed
        return Embeddings(means[codes] + spreads[codes] * rng.normal(size=(len(codes), dimensions)), codes)

    error = float((np.linalg.norm(queries - centres, axis=2).argmin(axis=1) != 0).mean())
    return Population(error, draw, {"ways": ways, "shots": shots, "over": over, "episodes": 400}, each_row_a_trial)


POPULATIONS = {
    "hub classes, 20 classes, 5-way": lambda: hub_classes(20, 5),
    "hub classes, 100 classes, 5-way": lambda: hub_classes(100, 5),
    "hub classes, 100 classes, 10-way": lambda: hub_classes(100, 10),
    "Gaussian pool, 50 classes": lambda: gaussians(50, 40, "new_classes"),
    "hub rows, 5 classes": lambda: hub_rows(5, 20, 5, 0.04, 1000),
    "hub rows, 20 classes, 30 episodes": lambda: hub_rows(20, 10, 5, 0.04, 30),
    "Gaussian classes, 10 classes": lambda: gaussians(10, 60, "these_classes"),
    "nested groups, new classes": lambda: blank_groups(60, 120, "new_classes", crossed=False),
    "nested groups, these classes": lambda: blank_groups(4, 40, "these_classes", crossed=False),
    "crossed groups, new classes": lambda: blank_groups(100, 30, "new_classes", crossed=True),
    "crossed groups, these classes": lambda: blank_groups(15, 30, "these_classes", crossed=True),
}


def study(population, trials):
    """Each trial's observed error, certified bound and careless bound."""
    rng, found = np.random.default_rng(1), []
    for trial in range(trials):
        emb, task = population.draw(rng), population.task | {"seed": trial, "delta": DELTA}
        certificate = certify(emb, **task)
        found.append((certificate.observed_error, certificate.error_bound, population.careless(emb, certificate, task)))
    return np.array(found).T


def coverage(options):
    print(
        "| Population | True error | Mean observed | Mean bound | Misses | Careless bound's misses |\n"
        + "|---" * 6
        + "|"
    )
    worst = 0
    for name, build in POPULATIONS.items():
        population = build()
        observed, bounds, careless = study(population, options.trials)
        misses = np.mean(bounds < population.error)
        figures = population.error, observed.mean(), bounds.mean(), misses, np.mean(careless < population.error)
        print(f"| {name} | " + " | ".join(f"{figure:.3f}" for figure in figures) + " |", flush=True)
        worst = max(worst, misses)
    return worst <= DELTA


def costs(emb):
    """Print what each step takes, beside one evaluation, and return the certificates."""

    def timed(name, work):
        start, cpu = time.perf_counter(), time.process_time()
        result = work()
        print(f"  {name}: {time.perf_counter() - start:.2f} s ({time.process_time() - cpu:.2f} s of CPU)", end="")
        if tracemalloc.is_tracing():
            print(f", peak {tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB extra", end="")
            tracemalloc.reset_peak()
        print(f"  {result!r}" if name in OVER else "", flush=True)
        return result

    evaluation = timed("evaluate", lambda: evaluate(emb))
    certificates = {over: timed(over, lambda over=over: certify(emb, over=over)) for over in OVER}
    timed("ladder", lambda: theory.ladder(emb, evaluation=evaluation, certificates=certificates.values()))
    return certificates


def real(options):
    from pools import pool

    met = True
    for name, over, most in (("banking77-test", "new_classes", 0.26), ("cifar-fs-wrn", "these_classes", 0.25)):
        print(name)
        met &= costs(Embeddings(*pool(name)))[over].error_bound <= most
    return met


def scale(options):
    rng, codes = np.random.default_rng(0), np.arange(options.rows) % options.classes
    means, features = (
        0.2 * rng.standard_normal((options.classes, 768), np.float32),
        np.empty((options.rows, 768), np.float32),
    )
    for start in range(0, options.rows, 10_000):
        part = features[start : start + 10_000]
        part[:] = means[codes[start : start + 10_000]] + rng.standard_normal(part.shape, np.float32)
    emb = Embeddings(features, codes)
    print(emb)
    tracemalloc.start()
    costs(emb)
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["coverage", "real", "scale"])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--classes", type=int, default=1000)
    arguments = parser.parse_args()
    if not {"coverage": coverage, "real": real, "scale": scale}[arguments.study](arguments):
        raise SystemExit("A target was missed.")
