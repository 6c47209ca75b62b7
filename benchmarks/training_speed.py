"""The time of one training step, against a plain eager float32 step of the same network in the same run.

    python benchmarks/training_speed.py                                 # WRN-28-4 at batch 64, on a GPU
    python benchmarks/training_speed.py --device cpu --network conv4 --steps 10

The baseline is spared augmentation: its batches lie ready on the device. With one CPU thread, the clock is CPU time.
"""

import argparse
import time

import numpy as np
import torch

from shotcast.encoding.runs.views import as_floats
from shotcast.pretraining import make_recipe
from shotcast.research.pretraining.augment import draw_epoch
from shotcast.research.pretraining.hardware import choose_device, describe
from shotcast.research.pretraining.step import Classifier, Stepper

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--device", default="cuda")
parser.add_argument("--network", default="wrn-28-4")
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--compile", action="store_true", help="time a compiled network too")
options = parser.parse_args()

device, recipe = choose_device(options.device), make_recipe("paper-stepped", network=options.network)
rows = options.steps * recipe.batch_size
pixels, codes = np.random.default_rng(0).integers(0, 256, (rows, 32, 32, 3), np.uint8), np.arange(rows) % 64
clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter


def plain():
    model = Classifier(recipe, torch.from_numpy(pixels), 64).to(device)
    optimizer = torch.optim.SGD(model.parameters(), recipe.rate, recipe.momentum, weight_decay=recipe.weight_decay)
    images = as_floats(torch.from_numpy(pixels)).contiguous().to(device).split(recipe.batch_size)
    labels = torch.from_numpy(codes).to(device).split(recipe.batch_size)

    def epoch():
        for batch, wanted in zip(images, labels, strict=True):
            loss = torch.nn.functional.cross_entropy(model(batch), wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    return epoch


def ours(**how):
    stepper, rates = Stepper(recipe, pixels, codes, device, **how), np.full(options.steps, recipe.rate)
    return lambda: stepper.run(draw_epoch(recipe, 1, rows=rows, size=32, flip=True), rates)


epochs = {
    "plain eager float32": plain(),
    "channels-last float32": ours(bfloat16=False, graph=False),
    "channels-last bfloat16": ours(bfloat16=True, graph=False),
}
if device.type == "cuda":
    epochs["bfloat16, captured graph"] = ours(bfloat16=True)
if options.compile:
    epochs["bfloat16, compiled"] = ours(bfloat16=True, compile=True)

times = {name: [] for name in epochs}
for _ in range(4):  # in turns, so that a change in load falls on all alike; the first turn warms up
    for name, epoch in epochs.items():
        started = clock()
        epoch()
        times[name].append((clock() - started) / options.steps)
medians = {name: np.median(turns[1:]) for name, turns in times.items()}
print(f"{options.network}, batch {recipe.batch_size}, on {describe(device, False).rpartition(', ')[0]}")
for name, seconds in medians.items():
    print(f"{name:26} {1000 * seconds:7.2f} ms a step  {medians['plain eager float32'] / seconds:5.2f}x")
