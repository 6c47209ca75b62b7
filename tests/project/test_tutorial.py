"""The commands of docs/labelling.md, on HWU64."""

import csv
import re
import shlex
import subprocess
import sys
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from shotcast import FewShotClassifier
from shotcast.cli import main

ROOT = Path(__file__).parents[2]


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def run(program, *words):
    if program == "python":
        subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
    else:
        assert main(words) == 0


def check(export, target, test_rows):
    found, truth = table("predictions.csv"), table("hwu64/test.csv")
    right = np.array([ours["label"] == theirs["category"] for ours, theirs in zip(found, truth, strict=True)])
    accepted, promise = np.array([not row["reason"] for row in found]), FewShotClassifier.load(export).guarantee_
    assert target < 1 - promise.error_bound < right.mean() and promise.rows == test_rows
    assert accepted.mean() > 0.6 and right[accepted].mean() > 0.85


def test_a_project_and_a_pile_each_end_in_an_export_that_keeps_its_promises(data, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    try:
        pytest.importorskip("sentence_transformers").SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    except OSError:
        pytest.skip("the encoder cannot be downloaded")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / "labelling.md").read_text(encoding="utf-8"), re.S | re.M)
    *project, pile = (list(map(shlex.split, block.splitlines())) for block in blocks)

    def enter(name):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("hwu64").symlink_to(data / "hwu64")

    enter("project")
    for line in chain(*project):
        run(*line)
    check("model", 0.72, 300)

    enter("pile")
    Path("new.csv").symlink_to(data / "hwu64" / "test.csv")
    run(*project[0][0])
    for turn, line in enumerate(pile, 1):
        run(*line)
        if "suggest" in line:
            run("python", "examples/stand_in.py", "fill", "hwu64/train.csv", f"round-{turn}.csv")
    check("intents", 0.75, 200)
