"""Real pools of embeddings for the studies, built from the folder that SHOTCAST_DATA names.

    cifar100/             A JPEG sheet for each class, of 24 rows by 25 tiles of 32 pixels. The first 500 are training
                          images, the last 100 test images. splits.json lists the class splits
    omniglot/             background/ and evaluation/: a PNG for each alphabet, with a row of 20 tiles of 105 pixels
                          for each character
    banking77/, hwu64/    train.csv, test.csv, and the published few-shot splits train_5.csv and train_10.csv, with
                          the columns text and category
    sentences/            trec/, sst2/, emotion/ and irony/, each with train.csv and test.csv
    nlupp/                banking.jsonl and hotels.jsonl, with text, labels and fold; descriptions.csv
    embeddings/           features and labels: cifar-fs_wrn_{paper,rotation}.npz has CIFAR-FS's 20 test classes
                          through two WRN-28-4 networks, banking77-test_minilm.npz that set through all-MiniLM-L6-v2

Pools that need an encoder are embedded once, with the model's own library, and kept in `.cache/pools`.
"""

import argparse
import csv
import os
import sys
import time
import tracemalloc
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import shotcast

CACHE = Path(__file__).resolve().parent.parent / ".cache" / "pools"
STORED = {
    "cifar-fs-wrn": "cifar-fs_wrn_paper.npz",
    "cifar-fs-rotation": "cifar-fs_wrn_rotation.npz",
    "banking77-test": "banking77-test_minilm.npz",
}
TEXT_MODELS = {
    "": "sentence-transformers/all-MiniLM-L6-v2",
    "e5": "intfloat/e5-small-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
}
"""By the end of a pool's name, as in banking77-mpnet."""


def data_folder():
    if "SHOTCAST_DATA" not in os.environ:
        sys.exit("Set SHOTCAST_DATA to the folder of real data; docs/benchmarks.md describes it.")
    return Path(os.environ["SHOTCAST_DATA"])


def intents(dataset, *splits):
    """The texts and labels of some of a dataset's files."""
    rows = []
    for split in splits:
        with open(data_folder() / dataset / f"{split}.csv", newline="", encoding="utf-8") as file:
            rows += csv.DictReader(file)
    return [row["text"] for row in rows], [row["category"] for row in rows]


@cache
def text_model(pool):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(TEXT_MODELS[pool.partition("-")[2]])


def encoded(pool, texts):
    return text_model(pool).encode(texts, batch_size=64)


def sentences(pool):
    texts, labels = intents(pool.partition("-")[0], "train", "test")
    return encoded(pool, texts), labels


def named(emb, pool):
    """With the classes' names, through the pool's encoder."""
    return shotcast.with_names(emb, encoder=lambda texts: encoded(pool, list(texts)))


def cifar100(model, per_class=150, size=None):
    import timm
    import torch
    from PIL import Image

    network = timm.create_model(model, pretrained=True, num_classes=0).eval()
    network.to(memory_format=torch.channels_last)
    config = timm.data.resolve_model_data_config(network) | ({"input_size": (3, size, size)} if size else {})
    prepare = timm.data.create_transform(**config)
    features, labels = [], []
    for sheet in sorted((data_folder() / "cifar100").glob("*.jpg")):
        tiles = np.asarray(Image.open(sheet)).reshape(24, 32, 25, 32, 3).swapaxes(1, 2).reshape(600, 32, 32, 3)
        images = torch.stack([prepare(Image.fromarray(tile)) for tile in tiles[-per_class:]])
        with torch.inference_mode():
            features += [network(batch).numpy() for batch in images.split(10)]
        labels += [sheet.stem] * per_class
    return np.concatenate(features), labels


EMBEDDED = {
    "cifar100-resnet18": lambda: cifar100("resnet18.a1_in1k"),
    "cifar100-resnet50-96px": lambda: cifar100("resnet50.a1_in1k", per_class=80, size=96),
    "digits": lambda: load_digits(return_X_y=True),
}


def pool(name):
    """The features (float32) and labels of a named pool."""
    if name in STORED:
        path = data_folder() / "embeddings" / STORED[name]
    else:
        path = CACHE / f"{name}.npz"
        if not path.exists():
            features, labels = EMBEDDED[name]() if name in EMBEDDED else sentences(name)
            CACHE.mkdir(parents=True, exist_ok=True)
            np.savez(path, features=features, labels=labels)
    with np.load(path) as stored:
        return stored["features"].astype(np.float32), stored["labels"]


def embeddings(name):
    return shotcast.Embeddings(*pool(name))


def draw(source, rng, rows=None, classes=None):
    """A pilot: `rows` random rows (or all) of each of `classes` random classes (or all)."""
    codes = rng.permutation(len(source.classes))[:classes]
    return source.take(np.concatenate([rng.permutation(np.flatnonzero(source.codes == code))[:rows] for code in codes]))


POOLS = ("banking77", "hwu64", "cifar-fs-wrn")
"""Those of the studies on one classifier."""


def skewed(source, rng, rows):
    """Row numbers drawn from traffic with Zipf's class shares, the other rows, and those rows' weights."""
    shares = rng.permutation(1 / np.arange(1, len(source.classes) + 1))
    # A class has to keep rows to be tested on, however often it is drawn.
    shares = np.minimum(shares / shares.sum(), 0.55 * source.counts / rows)
    shares /= shares.sum()
    order, numbers = rng.permutation(len(source)), np.minimum(rng.multinomial(rows, shares), source.counts - 3)
    drawn = np.concatenate([order[source.codes[order] == code][:number] for code, number in enumerate(numbers)])
    rest = np.setdiff1d(order, drawn)
    return rng.permutation(drawn), rest, (shares / np.bincount(source.codes[rest]))[source.codes[rest]]


def shots(source, rng, number):
    """`number` rows of each class, the other rows, and weights that make their classes equal."""
    order = rng.permutation(len(source))
    drawn = np.concatenate([order[source.codes[order] == code][:number] for code in range(len(source.classes))])
    rest = np.setdiff1d(order, drawn)
    return drawn, rest, 1 / np.bincount(source.codes[rest])[source.codes[rest]]


def accuracy(model, source, rows, weights=None):
    return float(np.average(model.predict(source.features[rows]) == source.labels[rows], weights=weights))


def cost(job):
    """Its time, and from a second run, the most memory that it held."""
    start = time.perf_counter()
    job()
    took = time.perf_counter() - start
    tracemalloc.start()
    job()
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{took:.1f} s and {memory / 1e6:,.0f} MB"


def run(description, studies, **more):
    """Run the study that the command line names. `studies` gives each its trials, and `more` adds whole numbers."""
    named = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=named)
    parser.add_argument("--head", default="auto")
    parser.add_argument("--pools", nargs="+", default=POOLS)
    for name, default in {"trials": None, "seed": 0, **more}.items():
        parser.add_argument(f"--{name}", type=int, default=default, nargs="+" if isinstance(default, list) else None)
    options = parser.parse_args()
    options.trials = options.trials or studies[named[options.study]]
    warnings.simplefilter("ignore", UserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    named[options.study](options, np.random.default_rng(options.seed))
