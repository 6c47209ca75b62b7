"""The CPU time of `shotcast predict` on a file of features, from a cold start.

    python benchmarks/predicting.py [--against SOURCE_FOLDER]

With the `src` folder of another commit, that code fits and predicts too, in the same run.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile

import numpy as np
from pools import pool

CASES = {
    "1,000 labels, ncc": "few.npz --head ncc",
    "1,000 labels, auto": "few.npz --head auto",
    "1,000 labels and 10,000 unlabelled, auto": "few.npz --head auto --unlabelled pool.npy",
    "3,000 labels, auto": "many.npz --head auto",
}


def cpu_seconds(line, source):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = os.environ | ({"PYTHONPATH": source} if source else {})
    subprocess.run([sys.executable, "-m", "shotcast", *line.split()], env=env, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=os.path.abspath)
    against, rng = parser.parse_args().against, np.random.default_rng(0)
    features, labels = pool("banking77")
    order = rng.permutation(len(labels))
    os.chdir(tempfile.mkdtemp())
    for name, rows in (("few", order[:1000]), ("many", order[:3000])):
        np.savez(name, features=features[rows], labels=labels[rows])
    np.save("pool", features[order[3000:13_000]])
    np.save("new", features[rng.choice(order[3000:], 50_000)] + rng.normal(0, 0.01, (50_000, 384)).astype("f4"))
    for case, flags in CASES.items():
        seconds = []
        for source in (None, against) if against else (None,):
            cpu_seconds(f"fit {flags} --out model", source)
            seconds.append(min(cpu_seconds("predict model new.npy --out predictions.csv", source) for _ in range(2)))
        ratio = f", against {seconds[1]:.1f} s: {seconds[1] / seconds[0]:.1f} times as fast" if against else ""
        print(f"{case}: {seconds[0]:.1f} s{ratio}", flush=True)
