"""Tuning with the collapse loss, and what inner layers cost. Times are CPU seconds: set OMP_NUM_THREADS=1.

    python benchmarks/tuning.py setfit frozen tune fit    # on the same rows; `setfit` needs that package
    python benchmarks/tuning.py shuffled                  # `fit`, on labels that mean nothing
    python benchmarks/tuning.py transfer                  # does collapse carry over to intents that were held out?
    python benchmarks/tuning.py memory taps

A reported figure is about further training rows, since a published test set need not be the same traffic.
With --results, the runs on the same rows are kept in that file, and those that it holds are not repeated.
"""

import argparse
import csv
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from embedding_tiles import write_tiles
from pools import data_folder, intents

import shotcast
from shotcast.data.modality import TEXTS, modality_of
from shotcast.data.read.in_memory import any_examples
from shotcast.encoding import tuning
from shotcast.encoding.encoder import FINAL, TAPPED, Options
from shotcast.encoding.models import as_model
from shotcast.encoding.pipeline import encode

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETS = {name: f"sentences/{name}" for name in ("trec", "sst2", "emotion", "irony")} | {"banking77": "banking77"}
ROWS, TEST_ROWS = 128, 800
UNCACHED = Options(cache=False)


def sample(name, split, rows, seed):
    with open(data_folder() / SETS[name] / f"{split}.csv", newline="", encoding="utf-8") as file:
        _, *records = csv.reader(file)
    records = [records[row] for row in np.random.default_rng(seed).permutation(len(records))[:rows]]
    return [text for text, _ in records], np.array([label for _, label in records])


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def features(examples, model, layer=FINAL):
    return encode(any_examples(examples), model, [layer], UNCACHED).layers[layer].values


def tuned_model(texts, labels, base):
    tuned = tuning.tune(any_examples(texts), (labels[:, None] == np.unique(labels)).astype(float), base, UNCACHED)
    return tuning.tuned_model(base, tuned, TEXTS, UNCACHED)


def setfit(texts, labels, tests, seed):
    """The package, with the paper's recipe: 20 like and 20 unlike pairs a row, and one epoch in batches of 16."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENCODER, device="cpu")
    classes, codes = np.unique(labels, return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(folder, batch_size=16, num_epochs=1, num_iterations=20, seed=seed, **quiet)
        _, seconds = timed(Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": codes.tolist()})).train)
    return classes[np.asarray(model.predict(tests))], {"seconds": seconds}


def tune(texts, labels, tests, _seed):
    """One tuning, under the usual head on the last layer."""
    base = as_model(ENCODER, TEXTS, UNCACHED)
    base.load()
    model, seconds = timed(lambda: tuned_model(texts, labels, base))
    head = shotcast.FewShotClassifier().fit(features(texts, model), labels)
    return head.predict(features(tests, model)), {"seconds": seconds}


def fit(texts, labels, tests, _seed, tune=True):
    """All that a user waits for, with loading and the figures."""
    model, seconds = timed(lambda: shotcast.FewShotClassifier(encoder=ENCODER, tune=tune).fit(texts, labels))
    kept = bool(model.tuning_ and model.tuning_.kept)
    return model.predict(tests), {"seconds": seconds, "reported": model.measured_.accuracy, "tuned": kept}


def frozen(texts, labels, tests, seed):
    return fit(texts, labels, tests, seed, tune=False)


def shuffled(texts, labels, tests, seed):
    return fit(texts, np.random.default_rng(seed).permutation(labels), tests, seed)


def compare(methods, options):
    results = json.loads(options.results.read_text()) if options.results and options.results.exists() else {}
    for draw in options.draws:
        for name in options.sets:
            (texts, labels), (tests, truth) = (
                sample(name, "train", ROWS + TEST_ROWS, draw),
                sample(name, "test", TEST_ROWS, 0),
            )
            for method in methods:
                if (run := f"{name} {draw} {method.__name__}") not in results:
                    predicted, figures = method(texts[:ROWS], labels[:ROWS], tests + texts[ROWS:], draw)
                    tested, alike = np.split(predicted == np.append(truth, labels[ROWS:]), [len(tests)])
                    results[run] = {"accuracy": tested.mean(), "on training rows": alike.mean(), **figures}
                print(f"{run:22}", *(f"{what} {value:.3f}" for what, value in results[run].items()), flush=True)
                if options.results:
                    options.results.write_text(json.dumps(results, indent=1))


def transfer(options):
    """Tune on 8 rows of each of some intents, and measure on the test rows of 37 others."""
    (texts, labels), (tests, truth) = (map(np.array, intents("banking77", split)) for split in ("train", "test"))
    base = as_model(ENCODER, TEXTS, UNCACHED)
    for draw in options.draws:
        rng = np.random.default_rng(draw)
        order = rng.permutation(np.unique(labels))
        held_out = np.isin(truth, order[40:])
        drawn = np.concatenate([rng.permutation(np.flatnonzero(labels == intent))[:8] for intent in order[:40]])
        for number in (0, 10, 20, 40):
            rows = drawn[: 8 * number]
            model = tuned_model(texts[rows].tolist(), labels[rows], base) if number else base
            emb = shotcast.Embeddings(features(tests[held_out].tolist(), model), truth[held_out])
            five, every = (shotcast.evaluate(emb, ways=ways, shots=5).accuracy for ways in (5, 37))
            cdnv = shotcast.measure(emb).cdnv
            print(
                f"draw {draw}, {number:2} intents: CDNV {cdnv:.3f}, 5 shots {five:.3f} of 5 and {every:.3f} of 37",
                flush=True,
            )


def memory(_options):
    """The peak on Linux, over one epoch. A tiny network leaves the rows' share in plain view."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, StaticEmbedding

    def resident(field):
        return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024

    tokenizer = as_model(ENCODER, TEXTS, UNCACHED).load().tokenizer
    base = SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=32), Dense(32, 384)], device="cpu")
    tuning._EPOCHS = 1
    for rows in (1000, 4000, 16000, 64000):
        texts, labels = sample("sst2", "train", 1000, 0)
        texts, labels = [f"{texts[row % 1000]} {row}" for row in range(rows)], np.resize(labels, rows)
        Path("/proc/self/clear_refs").write_text("5")  # starts the peak anew
        before = resident("VmRSS")
        _, seconds = timed(lambda texts=texts, labels=labels: tuned_model(texts, labels, base))
        print(f"{rows:6,} rows: {resident('VmHWM') - before:.0f} MB more at the peak, {seconds:.1f} s", flush=True)


def taps(_options):
    """The two take turns, and each keeps its best round."""
    with tempfile.TemporaryDirectory() as folder:
        write_tiles(Path(folder), 1)
        inputs = {
            ENCODER: sample("banking77", "test", 400, 0)[0],
            "timm/resnet18.a1_in1k": [*Path(folder).glob("*/*")][:40],
        }
        for name, examples in inputs.items():
            model = as_model(name, modality_of(any_examples(examples).provenance.modality), UNCACHED)
            rounds = [
                [timed(lambda: features(examples, model, layer)) for layer in (FINAL, TAPPED)]  # noqa: B023
                for _ in range(5)
            ]
            last, tapped = np.min([[seconds for _, seconds in each] for each in rounds], axis=0)
            widths = [values.shape[1] for values, _ in rounds[0]]
            print(f"{name}: {tapped / last:.2f} times the time, and {widths[1]} features for {widths[0]}", flush=True)


if __name__ == "__main__":
    methods = {method.__name__: method for method in (setfit, frozen, tune, fit, shuffled)}
    studies = {study.__name__: study for study in (transfer, memory, taps)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", choices=[*methods, *studies])
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--draws", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--results", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SHOTCAST_CACHE"] = cache
        compare([methods[name] for name in arguments.names if name in methods], arguments)
        for name in filter(studies.get, arguments.names):
            studies[name](arguments)
