"""Several labels a row, on NLU++ through all-MiniLM-L6-v2; and a promised recall, on skewed pools.

python benchmarks/tags.py protocol|tuned|figures|loop|cost|recall [--trials N]

`protocol` is NLU++'s own: fit on one of the 20 folds, or on two, and score the rest. `tuned` runs its first trials.
"""

import csv
import json
import os
import tempfile
import time
from dataclasses import replace
from functools import cache

import layers
import numpy as np
import pools
from projects import folders
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from validation import summary

import shotcast
from shotcast import Embeddings, FewShotClassifier, Project

ENCODER = pools.TEXT_MODELS[""]


@cache
def nlupp(domain):
    """The embedded rows, their tags and folds, and the descriptions of this domain's tags."""
    with open(pools.data_folder() / "nlupp" / f"{domain}.jsonl", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    tags = [row["labels"] for row in rows]
    emb = shotcast.embed([row["text"] for row in rows], ENCODER, labels=tags, layer="auto")
    with open(pools.data_folder() / "nlupp" / "descriptions.csv", newline="", encoding="utf-8") as file:
        described = {tag: words for tag, words in csv.reader(file) if tag in emb.classes}
    return emb, np.array(tags, object), np.array([row["fold"] for row in rows]), described


def fitted(emb, rows, described=None, **options):
    return FewShotClassifier(**options).fit(shotcast.with_names(emb.take(rows), described, cache=True))


def splits(folds, size):
    return (np.isin(folds, range(first, first + size)) for first in range(0, 20, size))


def protocol(options, rng):
    for domain, size in ((domain, size) for domain in ("banking", "hotels") for size in (1, 2)):
        (emb, tags, folds, described), found = nlupp(domain), []
        table = MultiLabelBinarizer().fit_transform(tags)
        for train in splits(folds, size):
            peer = OneVsRestClassifier(LogisticRegression(C=100)).fit(emb.features[train], table[train])
            scores = [f1_score(table[~train], peer.predict(emb.features[~train]), average="micro")]
            scores += [(model := fitted(emb, train, each)).score(emb.take(~train)) for each in (None, described)]
            found.append([*scores, model.measured_.micro_f1])
        print(
            "{}, {} of the folds: logistic {:.1f}; with names {:.1f}; with descriptions too {:.1f}, which reported "
            "{:.1f}".format(domain, size, *100 * np.mean(found, axis=0)),
            flush=True,
        )


def tuned(options, rng):
    for domain in ("banking", "hotels"):
        emb, _, folds, described = nlupp(domain)
        for train in list(splits(folds, 1))[: options.trials]:
            rest = emb.take(np.flatnonzero(~train)[::2])
            frozen, model = (fitted(emb, train, described, tune=tune) for tune in (False, True))
            print(f"{domain}: frozen {frozen.score(rest):.1%}, with tune {model.score(rest):.1%}", model.tuning_)


def figures(options, rng):
    everything = []
    for domain, rows in (("banking", 100), ("banking", 300), ("hotels", 60), ("hotels", 200)):
        emb, found = nlupp(domain)[0], []
        for _ in range(options.trials):
            drawn, rest = np.split(rng.permutation(len(emb)), [rows])
            model = fitted(emb, drawn)
            found.append(
                (model.measured_.micro_f1, *vars(model.measured_.interval).values(), model.score(emb.take(rest)))
            )
        summary(f"{domain}, {rows} rows", found)
        everything += found
    summary("all", everything)


def loop(options, rng):
    """A project's chosen and random rows, against as many random ones. Both have the tags' names."""
    for domain, size, counts in (("banking", 1400, (120, 300)), ("hotels", 700, (80, 200))):
        (emb, tags, *_), found, peers = nlupp(domain), {rows: [] for rows in counts}, {rows: [] for rows in counts}
        for seed, folder in folders(options.trials):
            pile, rest = np.split(rng.permutation(len(emb)), [size])
            project, rest = Project(folder, ENCODER, several=True, seed=seed), emb.take(rest)
            truth = dict(zip(project.add([emb.examples[row] for row in pile]), tags[pile], strict=True))
            for rows in counts:
                while len(project.labels()) < rows:
                    for item in project.next(20):
                        project.label(item.id, truth[item.id])
                status = project.status().validation.measured
                found[rows].append((status.micro_f1, *vars(status.interval).values(), project.classifier().score(rest)))
                peers[rows].append(fitted(emb, pile[:rows]).score(rest))
        for rows in counts:
            summary(f"{domain}, {rows} labels (as many random: {np.mean(peers[rows]):.1%})", found[rows])


def cost(options, rng):
    emb = nlupp("banking")[0].take(rng.permutation(2000)[:1000])
    first = [each.present[row % len(each.present)] if each.present else "greet" for row, each in enumerate(emb.labels)]
    single = replace(emb.dataset, task=(other := Embeddings(emb.features, first).dataset).task, labels=other.labels)
    for name, rows in (("tags", emb), ("single classes", Embeddings.of(single))):
        seconds = []
        for _ in range(options.trials):
            start, model = time.process_time(), FewShotClassifier().fit(rows)
            seconds.append(time.process_time() - start)
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := os.path.join(folder, "model"))
            print(f"{len(rows.classes)} {name}: {min(seconds):.2f} CPU seconds, {os.path.getsize(path) / 1e6:.1f} MB")


def recall(options, rng):
    """Each of five classifiers gets fresh test rows many times, drawn from the rows that then judge it."""
    from shotcast.classifier.model import as_settings, evidence_for, frozen, prove

    emotion, images = layers.sentences("sentences/emotion", "train", 3000), pools.embeddings("cifar-fs-wrn")
    for source, rare in ((emotion, "optimism"), (images, str(images.classes[0]))):
        features, labels, found = source.features, np.where(source.labels == rare, rare, "other"), []
        for _ in range(5):
            train, rest = np.split(rng.permutation(len(labels)), [500])
            settings = as_settings("auto", source.dimensions, min_recall={rare: 0.9})
            model, _ = frozen(Embeddings(features[train], labels[train]).split, settings)
            own, others = rest[labels[rest] == rare], rest[labels[rest] != rare]
            scores = model.scorer(features[own])
            for _ in range(options.trials // 5):
                rows = np.append(rng.choice(own, 100), rng.choice(others, 20))
                test = Embeddings(features[rows], labels[rows], groups="none", roles="test").dataset
                scorer = prove(model, evidence_for(model, test)).scorer
                found.append(np.mean(model.classes[scorer.decide(scores)] == rare))
        failed, share = np.mean(np.array(found) < 0.9), np.mean(labels == rare)
        print(f"{rare} ({share:.0%} of rows): the promise failed in {failed:.1%}; true recall {np.mean(found):.1%}")


if __name__ == "__main__":
    pools.run(__doc__, {protocol: 1, tuned: 1, figures: 40, loop: 5, cost: 2, recall: 500})
