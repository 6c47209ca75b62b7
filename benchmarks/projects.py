"""A project's loop, with the true labels standing in for a person.

python benchmarks/projects.py figures|advice|months|kills|times [--trials N] [--pools NAME ...] [--seed N]

`figures` also takes the pool `skewed`. `advice` takes --gaps, the points by which the target lies over what the whole
pile gives, --pile, its rows, and --small 0 for the pools as they are. `times` takes --rows.

The manual's loops are `advice --pools banking77 hwu64` with each of these:

    --gaps 10 --trials 50
    --gaps -8 --trials 40
    --gaps -1 --pile 800 --trials 60
    --gaps -12 --pile 600 --trials 50
    --gaps -8 --small 0 --trials 10               and again with the pools swapped and --seed 1
    --gaps -8 --small 0 --pile 8000 --trials 5    for each pool alone
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter

import numpy as np
import pools
from sklearn.decomposition import PCA
from validation import summary

from shotcast import Embeddings, FewShotClassifier, Project


class Loop:
    def __init__(self, folder, features, labels, **settings):
        self.project, self.truth = Project(folder, **settings), {}
        self.add(features, labels)

    def add(self, features, labels):
        self.truth |= dict(zip(self.project.add(features), labels.tolist(), strict=True))

    def label(self, count):
        """Twenty at a time, as a person would."""
        for start in range(0, count, 20):
            for item in self.project.next(min(20, count - start)):
                self.project.label(item.id, self.truth[item.id])


def folders(trials):
    for trial in range(trials):
        with tempfile.TemporaryDirectory() as folder:
            yield trial, folder


def figures(options, rng):
    everything = []
    for name in options.pools:
        source, found, scores = pools.embeddings("banking77" if name == "skewed" else name), {}, {}
        for seed, folder in folders(options.trials):
            pile, rest, weights = *np.split(rng.permutation(len(source)), [4000]), None
            if name == "skewed":
                pile, rest, weights = pools.skewed(source, rng, 2500)
            X, y, done = source.features[pile], source.labels[pile], 0
            loop, rest, weights = Loop(folder, X, y, seed=seed), rest[:3000] if weights is None else rest, weights
            for labels in (240, 720):
                loop.label(labels - done)
                done, status = labels, loop.project.status().validation
                truth = pools.accuracy(loop.project.classifier(), source, rest, weights)
                found.setdefault(labels, []).append((status.accuracy, *vars(status.interval).values(), truth))
                for times in (1, 1.5) if name == "banking77" else (1,):
                    rows = int(times * labels)
                    peer = FewShotClassifier().fit(Embeddings(X[:rows], y[:rows], unlabelled=X[rows:]))
                    scores.setdefault(rows, []).append(pools.accuracy(peer, source, rest, weights))
        for labels, trials in found.items():
            summary(f"{name}, {labels} labels", trials)
            everything += trials
        cells = (f"{rows}: {100 * np.mean(each):.1f}" for rows, each in scores.items())
        print("  random labels, with the same unlabelled rows:", ", ".join(cells), flush=True)
    summary("all", everything)


def obey(loop, most=3000):
    """Until the advice is to stop."""
    while (advice := loop.project.status().advice).kind not in ("proved", "out_of_reach"):
        if len(loop.project.labels()) >= most:
            break
        loop.label(loop.project.prove() if advice.kind == "ready" else min(advice.more, 160))
    return advice


def advice(options, rng):
    """A small pool has 32 dimensions, and its classes merged into eight."""
    sources = [pools.pool(name) for name in options.pools]
    if options.small:
        sources = [(PCA(32).fit_transform(X), np.unique(y, return_inverse=True)[1] % 8) for X, y in sources]
    for gap in options.gaps:
        ends, labels, false, tries = Counter(), [], 0, 0
        for seed, folder in folders(options.trials):
            X, y = sources[seed % len(sources)]
            pile, rest = np.split(rng.permutation(len(y)), [options.pile])
            ceiling = FewShotClassifier().fit(X[pile], y[pile]).score(X[rest], y[rest])
            loop = Loop(folder, X[pile], y[pile], target=min(ceiling + gap / 100, 0.999), seed=seed)
            end = obey(loop)
            labels.append(len(loop.project.labels()))
            ends[f"{end.kind} ({end.reason})" + (" by 1,000 labels" if labels[-1] <= 1000 else "")] += 1
            tries += len(loop.project.status().tries)
            if end.kind == "proved":
                model = loop.project.classifier()
                false += model.score(X[rest], y[rest]) < 1 - model.guarantee_.error_bound
        print(
            f"{gap:+} points: {dict(ends)}; {tries} tries, {false} false promises; {np.median(labels):.0f} labels",
            flush=True,
        )


def months(options, rng):
    """Three classes are held back from the first month, and are 15% of the second."""
    for name in options.pools:
        source, found = pools.embeddings(name), []
        for seed, folder in folders(options.trials):
            new = np.isin(source.codes, rng.choice(np.flatnonzero(source.counts >= 120), 3, replace=False))
            known, fresh = (rng.permutation(np.flatnonzero(side)) for side in (~new, new))
            first, second, rest = known[:2500], np.append(known[2500:3350], fresh[:150]), known[3350:6350]
            loop = Loop(folder, source.features[first], source.labels[first], seed=seed)
            loop.label(400)
            loop.project.prove(100)
            loop.label(100)
            old = loop.project.classifier()
            loop.add(source.features[second], source.labels[second])
            batch = loop.project.status().batches[-1]
            shown = {loop.truth[item.id] for kind in batch.new_kinds for item in kind.items[:3]}
            loop.label(400)
            status, now = loop.project.status(), loop.project.classifier("current")
            gaps = [
                pools.accuracy(now, source, rows) - pools.accuracy(old, source, rows) for rows in (rest, fresh[150:])
            ]
            gap, seen = 0.85 * gaps[0] + 0.15 * gaps[1], len(shown & set(source.labels[fresh].tolist()))
            pair = status.comparison
            same = status.guarantee == old.guarantee_
            found.append((bool(batch.drifted), seen == 3, pair.better == pair.first, gap in pair.interval, same, gap))
        print(
            "{}: drift found {:.0%}, all three shown {:.0%}, the new one named better {:.0%}, the gap held {:.0%}, "
            "the promise unchanged {:.0%}; the true gap {:.1%}".format(name, *np.mean(found, axis=0)),
            flush=True,
        )


WRITER = """
import os, sys, shotcast
shotcast.Project
for line in sys.stdin:  # a child for each line, so that the imports are paid for once
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        project = shotcast.Project(sys.argv[1])
        while items := project.next(3):
            for item in items:
                project.label(item.id, f"c{item.id % 3}")
                os.write(1, f"{item.id}\\n".encode())
        os._exit(0)
    os.waitpid(child, 0)
    print("ended", flush=True)
"""


def kills(options, rng):
    """Two writers run at once, and each is killed at a random moment."""

    for _, folder in folders(1):
        Project(folder).add(rng.normal(size=(12_000, 8)))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        writers, acknowledged = [subprocess.Popen([sys.executable, "-c", WRITER, folder], **pipes) for _ in "ab"], []
        for turn in range(options.trials // 2):
            children = [print(file=each.stdin) or int(each.stdout.readline()) for each in writers]
            if turn % 4:  # most kills fall among the writes, and the rest while a project is opened
                acknowledged += [int(each.stdout.readline()) for each in writers]
            for child in children:
                time.sleep(rng.uniform(0, 0.03))
                os.kill(child, signal.SIGKILL)
            acknowledged += [int(line) for each in writers for line in iter(each.stdout.readline, "ended\n")]
        for each in writers:
            each.communicate()
        assert acknowledged
        lost, twice = set(acknowledged) - Project(folder).labels().keys(), len(acknowledged) - len(set(acknowledged))
        print(f"{options.trials} kills, {len(acknowledged):,} labels: {len(lost)} lost, {twice} offered twice")


def times(options, rng):
    source = pools.embeddings("banking77")
    for rows, (_, folder) in zip(options.rows, folders(len(options.rows)), strict=False):
        drawn = rng.integers(len(source), size=rows)
        features = source.features[drawn]
        for part in np.array_split(np.arange(rows), 1 + rows // 20_000):
            features[part] += 0.02 * rng.standard_normal((len(part), 384), np.float32)

        def took(job):
            start = time.perf_counter()
            job()
            return time.perf_counter() - start

        start, loop = time.perf_counter(), Loop(folder, features, source.labels[drawn])
        added, size = time.perf_counter() - start, features.nbytes
        del features
        loop.label(1000)
        opening, project, items = took(lambda folder=folder: Project(folder).next()), Project(folder), []
        nexts, labels = [], []
        for _ in range(300):
            nexts.append(took(lambda p=project, found=items: found.extend(p.next())))
            labels.append(took(lambda p=project, row=items[-1].id, truth=loop.truth: p.label(row, truth[row])))
        status, peak = took(project.status), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(
            f"{rows:,} rows: add {added:.1f} s, open and next {opening:.3f} s; at the 95th percentile next "
            f"{1000 * np.quantile(nexts, 0.95):.1f} ms, label {1000 * np.quantile(labels, 0.95):.1f} ms; "
            f"status {status:.1f} s; peak {peak / 1e9:.2f} GB, with {size / 1e9:.2f} GB of features",
            flush=True,
        )


if __name__ == "__main__":
    studies = {figures: 20, advice: 60, months: 10, kills: 200, times: 1}
    pools.run(__doc__, studies, gaps=[-8, -3, 10], small=1, pile=2400, rows=[100_000, 1_000_000])
