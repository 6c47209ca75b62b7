"""A classifier in service against the bare sentence-transformers model, and an export against its original.

    python benchmarks/serving.py [texts] [photographs] [http] [--before CHECKOUT/src]

The texts are HWU64's, through all-MiniLM-L6-v2, and the photographs CIFAR-100's, through ResNet-18. The sides of each
timing take turns, and each keeps its median. With `--before`, the cold start is also that of an earlier checkout.
`http` sets `shotcast serve` against the export that it serves. With no study named, all are run.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from embedding_tiles import write_tiles
from pools import data_folder
from sentence_transformers import SentenceTransformer

import shotcast

TEXT_ENCODER, IMAGE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
ODD_TEXTS = ["", " \n", "\u200b", "wake me up " * 5000, "x" * 100_000, "明天叫醒我", "разбуди меня", "أيقظني", "⏰"]
# A child inherits its parent's peak memory, so a small process stands between this one and the command.
PEAK = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


def both_ways(emb, min_precision, folder):
    """The classifier from its file, and from its export."""
    model = shotcast.FewShotClassifier("auto", min_precision=min_precision).fit(emb)
    model.save(folder.with_suffix(".classifier"))
    print(f"{folder.name}: {model.export(folder)}")
    return shotcast.FewShotClassifier.load(folder.with_suffix(".classifier")), shotcast.FewShotClassifier.load(folder)


def agreement(name, original, exported, examples):
    pairs = list(zip(original.label(examples), exported.label(examples), strict=True))
    differing = {
        field: sum(getattr(a, field) != getattr(b, field) for a, b in pairs) for field in ("label", "accepted", "note")
    }
    gap = max(abs(a.probability - b.probability) for a, b in pairs if a.note is None)
    accepted = sum(bool(a.accepted) for a, _ in pairs)
    print(f"{name}: {len(pairs)} rows, {accepted} accepted; differing: {differing}; probabilities within {gap:.1g}")


def race(name, sides, inputs):
    """Every side on each input in turn. The first side is the reference, and the first input warms them up."""
    times = {side: [] for side in sides}
    for each in inputs:
        for side, call in sides.items():
            wall, cpu = time.perf_counter(), time.process_time()
            call(each)
            times[side].append((time.perf_counter() - wall, time.process_time() - cpu))
    medians = {side: np.median(taken[1:], axis=0) for side, taken in times.items()}
    reference = next(iter(medians.values()))
    print(name)
    for side, (wall, cpu) in medians.items():
        print(f"  {side:22}{1000 * wall:9.1f} ms {wall / reference[0]:5.2f} x    CPU time {cpu / reference[1]:5.2f} x")
    return [wall for wall, _ in medians.values()]


def cold_starts(sides, scratch, rounds=5):
    taken = {side: [] for side in sides}
    for number in range(rounds):
        (scratch / "one.txt").write_text(f"wake me up at {number + 5}\n")  # new to the cache
        for side, (classifier, environment) in sides.items():
            command = [sys.executable, "-m", "shotcast", "predict", classifier, scratch / "one.txt"]
            printed = subprocess.check_output([sys.executable, "-c", PEAK, *command], env=environment)
            taken[side].append(list(map(float, printed.split())))
    medians = {side: [statistics.median(column) for column in zip(*runs, strict=True)] for side, runs in taken.items()}
    reference = next(iter(medians.values()))
    print("shotcast predict, one text from a cold start")
    for side, (wall, cpu, peak) in medians.items():
        shares = f"{wall / reference[0]:5.2f} x    CPU time {cpu / reference[1]:5.2f} x"
        print(f"  {side:22}{wall:9.1f} s  {shares} {peak:6.0f} MB")


def intents(folder):
    """HWU64's training file, its test texts, and its classifier both ways."""
    train, test = data_folder() / "hwu64" / "train_10.csv", data_folder() / "hwu64" / "test.csv"
    with open(test, encoding="utf-8", newline="") as file:
        questions = [row["text"] for row in csv.DictReader(file)]
    return train, questions, *both_ways(shotcast.embed(train, TEXT_ENCODER, test=test), 0.9, folder)


def texts(scratch, before):
    train, questions, original, exported = intents(scratch / "intents")
    agreement("HWU64's test set", original, exported, questions)
    agreement("Empty, long and non-Latin texts", original, exported, ODD_TEXTS)

    sides = {
        "bare model": SentenceTransformer(TEXT_ENCODER, device="cpu").encode,
        "classifier, predict": original.use_encoder(device="cpu").predict,
        "classifier, label": original.label,
        "export, predict": exported.predict,
        "export, label": exported.label,
    }
    race("One text", sides, [[text] for text in questions[::3]])
    race(f"{len(questions)} texts", sides, [questions] * 4)

    starts = {"classifier": (scratch / "intents.classifier", None), "export": (scratch / "intents", None)}
    if before:
        earlier = os.environ | {"PYTHONPATH": str(before)}
        fit = ["fit", train, "--encoder", TEXT_ENCODER, "--out", scratch / "earlier"]
        subprocess.run([sys.executable, "-m", "shotcast", *fit], env=earlier, check=True, capture_output=True)
        starts = {"earlier checkout": (scratch / "earlier", earlier), **starts}
    cold_starts(starts, scratch)


def photographs(scratch):
    write_tiles(scratch / "tiles", 40)
    for folder in sorted((scratch / "tiles").iterdir())[::5]:
        (scratch / "photos").mkdir(exist_ok=True)
        folder.rename(scratch / "photos" / folder.name)
    emb = shotcast.embed(scratch / "photos", IMAGE_ENCODER).with_test(0.5)
    agreement("A folder of photographs", *both_ways(emb, 0.8, scratch / "objects"), scratch / "photos")


def ask(connection, text):
    connection.request("POST", "/predict", json.dumps({"texts": [text]}), {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["predictions"][0]


def rate(address, clients, expected):
    """Texts a second, one to a request. Every answer is checked."""

    def client(rows):
        with closing(HTTPConnection(address)) as connection:
            for row in rows:
                found = ask(connection, row.input)
                assert (found["input"], found["label"], found["accepted"]) == (row.input, row.label, row.accepted)
                assert abs(found["probability"] - row.probability) < 1e-4

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, [expected[first::clients] for first in range(clients)]))
    return len(expected) / (time.perf_counter() - start)


def http(scratch, rounds=9):
    _, questions, _, exported = intents(scratch / "served")
    command = [sys.executable, "-m", "shotcast", "serve", scratch / "served", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().removeprefix("http://")
            with closing(HTTPConnection(address)) as connection:
                sides = {
                    "export, label": lambda text: exported.label([text]),
                    "shotcast serve": lambda text: ask(connection, text),
                }
                own, served = race("One text over HTTP (the CPU time is the client's)", sides, questions)
            print(f"  {served / (1.5 * own + 0.002):.2f} of the limit: 1.5 times the export's own time plus 2 ms")
            expected = exported.label(questions[::5]).rows
            rates = np.array([[rate(address, clients, expected) for clients in (1, 8)] for _ in range(rounds)])
        finally:
            server.terminate()
    (one, eight), ratios = np.median(rates, axis=0), rates[:, 1] / rates[:, 0]
    print(f"Texts a second, all answered rightly: {one:.0f} for one client, and {eight:.0f} for eight")
    print(f"  {np.median(ratios):.2f} x, from {ratios.min():.2f} to {ratios.max():.2f} in {rounds} rounds")


if __name__ == "__main__":
    studies = {"texts": lambda scratch: texts(scratch, arguments.before), "photographs": photographs, "http": http}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=", ".join(studies))
    parser.add_argument("--before", type=Path, help="the src folder of an earlier checkout")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(studies):
        parser.error(f"there is no study {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHOTCAST_CACHE"] = os.path.join(folder, "cache")
        for name in arguments.studies or studies:
            studies[name](Path(folder))
