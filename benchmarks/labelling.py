"""Labelling in rounds, with the true labels standing in for a person.

python benchmarks/labelling.py rows|loops|times [--trials N] [--pools NAME ...]

`rows` also needs scikit-activeml, which is no dependency: pip install scikit-activeml
"""

import numpy as np
import pools

import shotcast
from shotcast import Embeddings, FewShotClassifier, Rounds


def rounds(X, y, count, test, seed, groups=None):
    """The labelled rows after each round of `suggest`."""
    rows, roles, given = np.arange(0), np.zeros(0, str), shotcast.Unlabelled(X, groups=groups)
    while True:
        found, rest = shotcast.suggest(given, count=count, test=test, seed=seed), np.setdiff1d(np.arange(len(X)), rows)
        rows, roles = np.append(rows, rest[found.rows]), np.append(roles, found.roles)
        given = Embeddings(
            X[rows], y[rows], None, groups, roles=roles, unlabelled=np.delete(X, rows, axis=0), rounds=found.rounds
        )
        yield given


def alone(emb):
    return Embeddings(emb.features, emb.labels, groups="none", roles=emb.roles, rounds=emb.rounds)


def by_margin(X, y, count, rng):
    rows = rng.permutation(len(X))[:count]
    while True:
        yield Embeddings(X[rows], y[rows])
        chances = np.sort(FewShotClassifier("auto").fit(X[rows], y[rows]).predict_proba(X))
        order = np.argsort(chances[:, -1] - chances[:, -2])
        rows = np.append(rows, order[~np.isin(order, rows)][:count])


def by_typiclust(X, y, count, seed):
    from skactiveml.pool import TypiClust

    known, chooser = np.full(len(X), np.nan), TypiClust(random_state=seed, cluster_algo_dict={"random_state": seed})
    while True:
        picked = chooser.query(X, known, batch_size=count)
        known[picked] = y[picked]
        yield Embeddings(X[known >= 0], y[known >= 0])


def rows(options, rng):
    """Five rounds, each of as many labels as there are classes."""
    for name in (*options.pools, f"{options.pools[0]}, skewed"):
        source, found = pools.embeddings(name.partition(",")[0]), {}
        for seed in range(options.trials):
            if name.endswith("skewed"):
                pool, rest, weights = pools.skewed(source, rng, 2500)
            else:
                pool, rest, weights = *np.split(rng.permutation(len(source)), [7000]), None
            X, y, count = source.features[pool], source.codes[pool], len(source.classes)

            def fifth(loop):
                return [next(loop) for _ in range(5)][-1]

            chosen = fifth(rounds(X, y, count, 0, seed))
            fits = {
                "random": ("auto", Embeddings(X[: 5 * count], y[: 5 * count])),
                "twice as many, logistic": ("logistic", Embeddings(X[: 10 * count], y[: 10 * count])),
                "margins": ("auto", fifth(by_margin(X, y, count, rng))),
                "TypiClust": ("auto", fifth(by_typiclust(X, y, count, seed))),
                "suggest": ("auto", alone(chosen)),
                "with the pool": ("auto", chosen),
                "a fifth as test rows": ("auto", alone(fifth(rounds(X, y, count, count // 5, seed)))),
            }
            for title, (head, emb) in fits.items():
                hits = FewShotClassifier(head).fit(emb).predict(source.features[rest]) == source.codes[rest]
                found.setdefault(title, []).append((100 * np.average(hits, weights=weights), len(emb.classes)))
        cells = ("{} {:.1f} ({:.0f} classes)".format(title, *np.mean(each, axis=0)) for title, each in found.items())
        print(f"{name}:", ", ".join(cells), flush=True)


def loops(options, rng):
    """Stop when the promise first reaches a target that is near the best that the classifier gets to."""
    source = pools.embeddings("cifar-fs-wrn")
    source = source.take(source.codes < 5)
    for target in (0.75, 0.85):
        found = []
        for seed in range(options.trials):
            pool = rng.integers(len(source), size=3000)  # the whole source is the traffic
            first = {}
            X = source.features[pool] + 1e-3 * rng.standard_normal((len(pool), source.dimensions), np.float32)
            for _, emb in zip(range(8), rounds(X, source.labels[pool], 70, 50, seed, "none"), strict=False):
                careless = Embeddings(emb.features, emb.labels, groups="none", roles=emb.roles, rounds=Rounds())
                for title, given in (("ours", alone(emb)), ("careless", careless)):
                    model = FewShotClassifier("ncc").fit(given)
                    if title not in first and 1 - model.guarantee_.error_bound >= target:
                        first[title] = 1 - model.score(source) > model.guarantee_.error_bound
                if "ours" in first:
                    break
            found.append(("ours" in first, first.get("ours", False), first.get("careless", False), model.score(source)))
        print(
            "target {:.0%}: {:.0%} stopped, the promise failed in {:.1%}, or with no allowance for looks {:.1%}; "
            "accuracy {:.1%}".format(target, *np.mean(found, axis=0)),
            flush=True,
        )


def times(options, rng):
    source = pools.embeddings("banking77")
    few = source.take(rng.permutation(len(source))[:770])
    for size in (10_000, 1_000_000):
        pool = source.features[rng.integers(len(source), size=size)]
        pool += 0.01 * rng.standard_normal(pool.shape, np.float32)
        for title, given in (
            ("no labels", pool),
            ("770 labels", Embeddings(few.features, few.labels, unlabelled=pool)),
        ):
            print(
                f"{size:,} rows, {title}: {pools.cost(lambda given=given: shotcast.suggest(given, test=20))}",
                flush=True,
            )


if __name__ == "__main__":
    pools.run(__doc__, {rows: 3, loops: 200, times: 1})
