"""How often `evaluate`'s intervals hold the truth, and how wide they are.

    python benchmarks/intervals.py these|new|groups|compare [--trials N]

The ideal width is that of the middle 95% of the estimates over the trials.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pools

import shotcast

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from synthetic import Population


def study(name, draw, true, which, trials, **setting):
    rng = np.random.default_rng(1)
    results = [shotcast.evaluate(draw(rng), seed=seed, **setting) for seed in range(trials)]
    ideal = np.ptp(np.quantile([result.accuracy for result in results], [0.025, 0.975]))
    found = [getattr(result, which) for result in results]
    width = np.mean([interval.high - interval.low for interval in found])
    held, usual = np.mean([true in each for each in found]), np.mean([true in r.episodes_only for r in results])
    task = f"{setting['ways']}-way {setting['shots']}-shot {setting.get('head', 'ncc')}"
    print(f"| {name} | {task} | {true:.1%} | {held:.0%} | {width / ideal:.2f} | {usual:.0%} |", flush=True)


def sources(classes):
    for name in ("cifar-fs-wrn", "banking77", "cifar100-resnet18"):
        pool = pools.embeddings(name)
        yield name, pool, lambda rng, rows, classes=None, pool=pool: pools.draw(pool, rng, rows, classes)
    for name, noise in (("simulated, hard", 1.6), ("simulated, easy", 0.8)):
        population = Population(classes, noise)
        yield name, population.draw(np.random.default_rng(9), 200_000 // classes), population.draw


def these(trials):
    """Real pilots are small beside their pools, so that rows drawn without replacement are all but fresh."""
    settings = [(10, 5, 1, "ncc", 1500), (10, 5, 5, "ridge", 800), (7, "all", 5, "ncc", 60), (20, 5, 5, "ncc", 1500)]
    for name, pool, draw in sources(20):
        larger = [(100, 5, 1, "ncc", 3000), (20, 5, 5, "logistic", 400)] if len(pool.classes) == 20 else []
        for rows, ways, shots, head, episodes in settings + larger:
            task = {"ways": ways, "shots": shots, "head": head}
            true = shotcast.evaluate(pool, episodes=200 if ways == "all" else 20_000, **task).accuracy
            sample = lambda rng, draw=draw, rows=rows: draw(rng, rows)  # noqa: E731
            study(f"{name}, {rows} rows", sample, true, "these_classes", trials, episodes=episodes, **task)


def new(trials):
    for name, pool, draw in sources(2000):
        if len(pool.classes) == 20:
            continue
        for classes, rows, ways, shots in [(20, 20, 5, 1), (20, 20, 5, 5), (20, 10, 10, 5), (8, 20, 5, 5)]:
            true = shotcast.evaluate(pool, ways=ways, shots=shots, episodes=20_000).accuracy
            sample = lambda rng, draw=draw, size=(rows, classes): draw(rng, *size)  # noqa: E731
            study(
                f"{name}, {classes} classes", sample, true, "new_classes", trials, ways=ways, shots=shots, episodes=1000
            )


def groups(trials):
    population, task = Population(10, 1.2), {"ways": 5, "shots": 3}
    for crossed, number, rows in [(False, 8, 10), (False, 20, 50), (True, 12, 5), (True, 30, 2)]:
        sample = lambda rng, shape=(number, rows, crossed): population.draw_groups(rng, *shape)  # noqa: E731
        rng = np.random.default_rng(9)
        true = np.mean([shotcast.evaluate(sample(rng), episodes=40, seed=s, **task).accuracy for s in range(500)])
        name = f"{number} {'crossed' if crossed else 'nested'} groups of {rows}"
        study(name, sample, true, "these_classes", trials, episodes=600, **task)

        def ungrouped(rng, sample=sample):
            drawn = sample(rng)
            return shotcast.Embeddings(drawn.features, drawn.labels, groups="none")

        study(f"{name}, groups ignored", ungrouped, true, "these_classes", trials, episodes=600, **task)


def compare(trials):
    """Equally good encoders: each sees the same examples through noise of its own."""
    for encoders, rows, own_noise, over in [
        (2, 10, 0.8, "these_classes"),
        (2, 40, 0.2, "these_classes"),
        (5, 20, 0.8, "these_classes"),
        (2, 20, 0.8, "new_classes"),
    ]:
        rng, winners = np.random.default_rng(1), 0
        population = Population(2000 if over == "new_classes" else 20, 1.0)
        for seed in range(trials):
            base, named = population.draw(rng, rows, 20), {}
            for name in "abcde"[:encoders]:
                noise = rng.normal(size=base.features.shape)
                if over == "new_classes":  # and each happens to suit some classes better
                    noise += 0.5 * rng.normal(size=(20, base.dimensions))[base.codes]
                named[name] = shotcast.Embeddings(base.features + own_noise * noise, base.labels)
            result = shotcast.compare(named, ways=5, shots=5, over=over, episodes=1000, seed=seed)
            winners += not all(gap.tied for gap in result.gaps)
        print(f"{encoders} encoders, {rows} rows, {over}: some gap declared real in {winners / trials:.1%}", flush=True)


if __name__ == "__main__":
    studies = {"these": these, "new": new, "groups": groups, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()
    if options.study != "compare":
        print("| Pool | Task | Truth | Held | Width / ideal | Episodes-only held |")
    studies[options.study](options.trials)
