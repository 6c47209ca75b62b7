"""The commands of docs/labelling.md, on HWU64."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shotcast import FewShotClassifier
from shotcast.cli import main

ROOT = Path(__file__).parents[2]


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_tutorial_ends_in_an_export_that_keeps_its_promises(data, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    try:
        pytest.importorskip("sentence_transformers").SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    except OSError:
        pytest.skip("the encoder cannot be downloaded")
    monkeypatch.chdir(tmp_path)
    Path("hwu64").symlink_to(data / "hwu64")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / "labelling.md").read_text(encoding="utf-8"), re.S | re.M)
    for program, *words in map(shlex.split, "".join(blocks).splitlines()):
        if program == "python":
            subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
        else:
            assert main(words) == 0

    found, truth = table("predictions.csv"), table("hwu64/test.csv")
    right = np.array([ours["label"] == theirs["category"] for ours, theirs in zip(found, truth, strict=True)])
    accepted, promise = np.array([not row["reason"] for row in found]), FewShotClassifier.load("intents").guarantee_
    assert 0.75 < 1 - promise.error_bound < right.mean() and promise.rows == 260
    assert accepted.mean() > 0.6 and right[accepted].mean() > 0.85
