"""Time `shotcast train PRESET` on the CPU, then measure and certify its encoder on the unseen classes.

    python benchmarks/training_cpu.py glyphs            # --demo also rewrites the demo's embeddings
    python benchmarks/training_cpu.py omniglot --data .cache/datasets

Further flags go to `shotcast train`. The time covers the whole command, from a cold start.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import shotcast

ROOT = Path(__file__).resolve().parent.parent

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("preset")
parser.add_argument("--demo", action="store_true")
options, flags = parser.parse_known_args()
if options.demo and (options.preset != "glyphs" or flags):
    parser.error("the demo comes from the glyphs preset, unchanged")

folder = ROOT / ".cache" / "training" / Path(options.preset).stem
shutil.rmtree(folder, ignore_errors=True)
started = time.monotonic()
command = [sys.executable, "-m", "shotcast", "train", options.preset, "--device", "cpu", "--out", folder, *flags]
subprocess.run(command, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{time.monotonic() - started:.0f} s on the clock, {used.ru_utime + used.ru_stime:.0f} s of CPU time")

target = shotcast.load(folder / "target.safetensors")
found = shotcast.evaluate(target, ways=5, shots=5, episodes=10_000)
print(f"5-way 5-shot accuracy {found.accuracy:.4f}, these classes {found.these_classes}, new {found.new_classes}")
print(f"guaranteed new-class error {shotcast.certify(target, ways=5, shots=5, over='new_classes').error_bound:.4f}")

if options.demo:
    origin = replace(target.provenance, encoder="conv4, trained by `shotcast train glyphs`")
    path = ROOT / "src" / "shotcast" / "research" / "glyphs.safetensors"
    shotcast.Embeddings(target.features.astype(np.float16), target.labels, provenance=origin).save(path)
    print(f"wrote {path}: {path.stat().st_size:,} bytes")
