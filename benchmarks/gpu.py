"""All that a GPU has to show, in one command. `make gpu` runs it.

    python benchmarks/gpu.py                # downloads CIFAR-100, unless --data holds it
    python benchmarks/gpu.py --rehearse     # every stage on a CPU, at toy sizes: its figures mean nothing

The results go to runs/gpu/results.txt. The exit code is 1 if a stage failed; a missed aim is only reported.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import numpy as np
import speed
import torch
from PIL import Image

import shotcast
from shotcast.pretraining import make_recipe, open_run, train
from shotcast.research.experiments.paper import PUBLISHED
from shotcast.research.pretraining.datasets import load_dataset
from shotcast.research.pretraining.hardware import choose_device, describe

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "runs" / "gpu"

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", help="a folder that holds cifar-100-binary.tar.gz")
parser.add_argument("--rehearse", action="store_true")
options = parser.parse_args()
if not (options.rehearse or torch.cuda.is_available()):
    parser.error("torch sees no GPU. To try the stages on a CPU, give --rehearse.")

device = "cpu" if options.rehearse else "cuda"
toy = {"network": "conv4-16", "epochs": 2, "source_images": 50, "measure_images": 30} if options.rehearse else {}
recipe = make_recipe("paper-selected", **toy)


def python(*words):
    ended = subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"{ended.stdout}{ended.stderr}")
    return ended.stdout.strip().splitlines()


def against(value, aim):
    return f"the aim of {aim:,} is {'met' if value >= aim else 'missed'}"


def every_verb_against_numpy():
    yield python("-m", "pytest", "-q", "--tb=short", "tests/test_gpu.py")[-1]


def the_step():
    steps = "3" if options.rehearse else "100"
    lines = python("benchmarks/training_speed.py", "--device", device, "--network", recipe.network, "--steps", steps)
    yield from lines
    yield f"last line against the first: {against(float(lines[-1].split()[-1].removesuffix('x')), 4)}"


def episodes():
    """Random features of the shape of CIFAR-FS's: 20 classes of 600 rows in 256 dimensions."""
    rng, labels, number = np.random.default_rng(0), np.arange(12_000) % 20, 5000 if options.rehearse else 1_000_000
    features = (rng.normal(size=(20, 256))[labels] + 3 * rng.normal(size=(12_000, 256))).astype(np.float32)
    host, there = (shotcast.Embeddings(rows, labels) for rows in (features, torch.as_tensor(features, device=device)))
    looped = 1000 / speed.seconds(lambda: speed.loop(host, speed.nearest_centre, 1000), 2)
    rate = number / speed.seconds(lambda: shotcast.evaluate(there, episodes=number), 2)
    yield f"nearest-centre, {rate:,.0f} a second, {rate / looped:.1f} times a NumPy loop: {against(rate, 500_000)}"


def training():
    run = train(recipe, OUT / recipe.name, data=options.data, device=device)
    yield f"{recipe.network}, {run.epoch} epochs in {run.seconds:.0f} s, keeping epoch {run.kept_epoch}"
    for score, (published, _) in zip(run.scores, PUBLISHED["cifar-fs"][2], strict=False):
        yield f"{score.shots}-shot {100 * score.accuracy:.2f} at one seed; the paper has {published}"
    yield from run.caveats


def embedding():
    """From image files to features, through the trained run. Both sides decode the files and load the weights."""
    with tempfile.TemporaryDirectory() as folder:
        pixels = load_dataset(recipe, options.data).target.pixels[:4000]
        paths = [Path(folder, f"{row}.png") for row in range(len(pixels))]
        for path, image in zip(paths, pixels, strict=True):
            Image.fromarray(image).save(path)

        def plain():
            encoder = open_run(OUT / recipe.name)
            module, images = encoder.module.to(device), torch.stack([encoder.prepare(Image.open(p)) for p in paths])
            return torch.cat([module(batch.to(device)).cpu() for batch in images.split(256)]).numpy()

        def ours():
            labels = np.arange(len(paths)) % 2
            return shotcast.embed(paths, OUT / recipe.name, labels=labels, device=device, cache=False).features

        expected = plain()
        gap = np.linalg.norm(ours() - expected) / np.linalg.norm(expected)
        assert gap < 0.02, f"the features differ from a plain loop's by {gap:.1%}"
        theirs, took = speed.seconds(plain, 2), speed.seconds(ours, 2)
    yield f"{len(paths) / took:,.0f} images a second, {theirs / took:.2f} times a plain loop, within {gap:.1e} of it"


hardware = describe(choose_device(device), False).rpartition(", ")[0]
lines = [f"{'A REHEARSAL, not a result. ' * options.rehearse}{hardware}, torch {torch.__version__}"]
failed = False
OUT.mkdir(parents=True, exist_ok=True)
for stage in (every_verb_against_numpy, the_step, episodes, training, embedding):
    started = time.monotonic()
    try:
        found = list(stage())
    except Exception:
        failed, found = True, ["FAILED", *traceback.format_exc().splitlines()[-15:]]
    section = [f"{stage.__name__.replace('_', ' ').capitalize()} ({time.monotonic() - started:.0f} s)"]
    section += [f"  {line}" for line in found]
    print(*section, sep="\n", flush=True)
    lines += section
    (OUT / "results.txt").write_text("\n".join(lines) + "\n")
print(f"Wrote {OUT / 'results.txt'}")
sys.exit(failed)
