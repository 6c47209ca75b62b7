"""Does `validate` tell the truth about the classifier that is fitted on the same rows?

python benchmarks/validation.py figures|few|copies|groups|noise|forecasts|suspects [--trials N] [--head HEAD]

Forecasts start from --rows, and are for --times as many. With --extras 1, `figures` adds names and unlabelled rows,
and `forecasts` names and 250 rows that `suggest` chose.
"""

import numpy as np
import pools

import shotcast
from shotcast import Embeddings, FewShotClassifier


def summary(name, found):
    """`found` has a row for each trial: the estimate, the ends of its interval, and the truth."""
    estimate, low, high, truth = 100 * np.array(found).T
    held, width = np.mean((low <= truth) & (truth <= high)), np.mean(high - low)
    print(
        f"{name:32} truth {truth.mean():.1f}  bias {np.mean(estimate - truth):+.1f}"
        f"  off {np.abs(estimate - truth).mean():.1f}  held {held:.0%}"
        f"  width {width:.1f}, {width / (3.92 * np.std(estimate - truth)):.2f} of the ideal",
        flush=True,
    )


def figures(options, rng):
    everything, balanced, small = [], [], []
    for name in options.pools:
        source = pools.embeddings(name)
        for rows in (250, 600):
            found = []
            for _ in range(options.trials):
                drawn, rest, weights = pools.skewed(source, rng, rows)
                emb = source.take(drawn)
                if options.extras:
                    emb = emb if name in pools.STORED else pools.named(emb, name)
                    pool = rng.permutation(len(rest))[: len(rest) // 2]
                    unlabelled = source.features[rest[pool[:2000]]]
                    emb = Embeddings(emb.features, emb.labels, roles=emb.roles, unlabelled=unlabelled)
                    rest, weights = np.delete(rest, pool[:2000]), np.delete(weights, pool[:2000])
                result = shotcast.validate(emb, head=options.head)
                hits = FewShotClassifier(options.head).fit(emb).predict(source.features[rest]) == source.labels[rest]
                found.append((result.accuracy, *vars(result.interval).values(), np.average(hits, weights=weights)))
                recalls = {
                    label: hits[source.labels[rest] == label].mean()
                    for label in set(emb.labels) & set(source.labels[rest])
                }
                mean = np.mean(list(recalls.values()))
                balanced.append((result.balanced_accuracy, *vars(result.balanced_interval).values(), mean))
                sevens = [
                    (label, each) for label, each in result.classes.items() if each.rows == 7 and label in recalls
                ]
                small += [(each.recall, *vars(each.recall_interval).values(), recalls[label]) for label, each in sevens]
            summary(f"{name}, {rows} rows", found)
            everything += found
    for name, found in (("all", everything), ("mean recall", balanced), ("recall with 7 rows", small)):
        summary(name, found)


def few(options, rng):
    """Random rows of five classes, where tuning can flatter the scores that it is done on."""
    for rows in (30, 60, 120, 240):
        found = []
        for name in options.pools:
            source = pools.embeddings(name)
            for _ in range(options.trials):
                order = rng.permutation(np.flatnonzero(np.isin(source.codes, rng.permutation(source.codes)[:5])))
                model = FewShotClassifier(options.head).fit(source.take(order[:rows]))
                truth = pools.accuracy(model, source, order[rows:])
                found.append((model.measured_.accuracy, *vars(model.measured_.interval).values(), truth))
        summary(f"{rows} rows", found)


def copies(options, rng):
    """What the default grouping changes on real rows."""
    for name in options.pools:
        source = pools.embeddings(name)
        for rows in (1000, 4000, len(source)):
            emb = source.take(np.sort(rng.permutation(len(source))[:rows]))
            apart = Embeddings(emb.features, emb.labels, groups="none")
            ours, theirs = (100 * FewShotClassifier(options.head).fit(each).measured_.accuracy for each in (emb, apart))
            grouped = rows - len(set(emb.split.groups))
            print(f"{name}, {rows:,} rows, {grouped} copies: {ours:.2f}, and {theirs:.2f} with no groups", flush=True)


def grouped(source, rng, rows, crossed):
    """Each drawn row becomes a group of noisy copies; or rows are dealt to speakers, who each shift theirs one way."""
    spread = source.features.std(axis=0)
    if crossed:
        groups = np.arange(len(rows)) // 10
        shifts = source.features[rng.choice(len(source), (groups.max() + 1, 2))]
        return source.features[rows] + 0.4 * (shifts[:, 0] - shifts[:, 1])[groups], source.labels[rows], groups
    groups = np.repeat(np.arange(len(rows)), 4)
    noise = 0.3 * spread * rng.standard_normal((len(groups), len(spread)), np.float32)
    return source.features[rows[groups]] + noise, source.labels[rows[groups]], groups


def groups(options, rng):
    for crossed in (False, True):
        found, ignored = [], []
        for name in options.pools:
            source = pools.embeddings(name)
            for _ in range(options.trials):
                order = rng.permutation(len(source))
                X, y, names = grouped(source, rng, order[: 400 if crossed else 120], crossed)
                emb = Embeddings(X, y, groups=names)
                fresh = grouped(source, rng, order[400 : 8400 if crossed else 2400], crossed)
                truth = FewShotClassifier(options.head).fit(emb).score(*fresh[:2])
                for results, given in ((found, emb), (ignored, Embeddings(X, y, groups="none"))):
                    result = FewShotClassifier(options.head).fit(given).measured_
                    results.append((result.accuracy, *vars(result.interval).values(), truth))
        summary("40 speakers" if crossed else "120 groups of near-copies", found)
        summary("  with groups ignored", ignored)


def noise(options, rng):
    for rows, shares in ((250, [0.7, 0.1, 0.1, 0.05, 0.05]), (250, [0.2] * 5), (36, [1 / 3] * 3)):
        found = []
        for _ in range(options.trials):
            emb = Embeddings(rng.normal(size=(rows, 64)), rng.choice(len(shares), rows, p=shares))
            result = FewShotClassifier(options.head).fit(emb).measured_
            found.append((result.accuracy, result.guessing))
        ours, theirs = np.mean(found, axis=0)
        print(f"{rows} rows: accuracy {ours:.1%}, the commonest class {theirs:.1%}")


def with_chosen(source, name, drawn, chosen):
    rows, roles = np.append(drawn, chosen), ["random"] * len(drawn) + ["chosen"] * len(chosen)
    emb = Embeddings(source.features[rows], source.labels[rows], roles=roles)
    return pools.named(emb, name) if len(chosen) and name not in pools.STORED else emb


def forecasts(options, rng):
    everything = []
    for name in options.pools:
        source = pools.embeddings(name)
        for rows in options.rows:
            found = []
            for _ in range(options.trials):
                drawn, rest, weights = pools.skewed(source, rng, options.times * rows)
                chosen = np.arange(0)
                if options.extras:
                    pile = rng.permutation(len(rest))[:2000]
                    chosen = rest[pile[shotcast.suggest(source.features[rest[pile]], count=250).rows]]
                    rest, weights = np.delete(rest, pile), np.delete(weights, pile)
                now, later = (with_chosen(source, name, some, chosen) for some in (drawn[:rows], drawn))
                ahead = shotcast.validate(now, head=options.head).forecast(rows=len(drawn))
                truth = pools.accuracy(FewShotClassifier(options.head).fit(later), source, rest, weights)
                found.append((ahead.accuracy, *vars(ahead.interval).values(), truth))
            summary(f"{name}, from {rows} rows", found)
            everything += found
    summary("all", everything)


def suspects(options, rng):
    for name in options.pools:
        source = pools.embeddings(name)
        for rows in (1000, 3000):
            shares = []
            for _ in range(options.trials):
                emb = source.take(rng.permutation(len(source))[:rows])
                changed, codes = rng.permutation(rows)[: rows // 20], emb.codes.copy()
                codes[changed] = (codes[changed] + rng.integers(1, len(emb.classes), len(changed))) % len(emb.classes)
                ranked = shotcast.validate(Embeddings(emb.features, codes), head=options.head).suspects
                shares.append(np.isin(changed, ranked[: len(changed)]).mean())
            print(f"{name}, {rows} rows: the first 5% hold {np.mean(shares):.0%} of the changed labels", flush=True)


if __name__ == "__main__":
    pools.run(
        __doc__,
        {figures: 100, few: 100, copies: 1, groups: 50, noise: 100, forecasts: 40, suspects: 10},
        rows=[250, 600],
        times=4,
        extras=0,
    )
