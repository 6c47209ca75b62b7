"""Tuning beside SetFit, on the same encoder and rows.

    python benchmarks/tuning.py setfit --results setfit.json    # needs the setfit package

Times are CPU seconds on one thread.
"""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from pools import data_folder

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETS = {name: f"sentences/{name}" for name in ("trec", "sst2", "emotion", "irony")} | {"banking77": "banking77"}
ROWS, TEST_ROWS = 128, 800


def sample(name, split, rows, seed):
    with open(data_folder() / SETS[name] / f"{split}.csv", newline="", encoding="utf-8") as file:
        _, *records = csv.reader(file)
    texts, labels = zip(*(records[row] for row in np.random.default_rng(seed).permutation(len(records))[:rows]))
    return list(texts), np.array(labels)


def setfit(texts, labels, tests, seed):
    """The package, with the paper's recipe: 20 like and 20 unlike pairs a row, and one epoch in batches of 16."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENCODER, device="cpu")
    classes, codes = np.unique(labels, return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(folder, batch_size=16, num_epochs=1, num_iterations=20, seed=seed, **quiet)
        start = time.process_time()
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": codes.tolist()})).train()
        seconds = time.process_time() - start
    return classes[np.asarray(model.predict(tests))], {"seconds": seconds}


def compare(options):
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for draw in options.draws:
        for name in options.sets:
            (texts, labels), (tests, truth) = sample(name, "train", ROWS, draw), sample(name, "test", TEST_ROWS, 0)
            predicted, figures = setfit(texts, labels, tests, draw)
            results[f"{name} {draw} setfit"] = {"accuracy": float(np.mean(predicted == truth)), **figures}
            options.results.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study")
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--draws", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--results", type=Path)
    compare(parser.parse_args())
