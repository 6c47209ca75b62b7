"""The stored sample of an export, from Python and the command. Neither needs torch."""

import csv
import pickle
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from shotcast import FewShotClassifier
from shotcast.cli import main

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the onnx extra")

SAMPLE = Path(__file__).parents[1] / "samples" / "export-v1"
# What its original, a sentence-transformers model with random weights, gave in torch.
TEXTS = ["my card is lost", "top up late"]
LABELS, SCORES, ACCEPTED = ["card", "top up"], [0.2863626, 0.1098917], [False, True]


def test_version_1_opens_with_its_promises():
    model = FewShotClassifier.load(SAMPLE)
    found = model.label(TEXTS)
    assert [row.score for row in found] == pytest.approx(SCORES, abs=1e-5)
    assert (model.predict(TEXTS).tolist(), model.accepts(TEXTS).tolist()) == (LABELS, ACCEPTED)
    assert model.guarantee_.error_bound == pytest.approx(1 - 0.05 ** (1 / 63))  # none wrong among 63 test rows
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS).tolist() == LABELS


def test_predict_loads_no_torch_and_no_hub_and_writes_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTCAST_CACHE", str(tmp_path / "cache"))
    (tmp_path / "new.txt").write_text("\n".join(TEXTS))
    script = """
import sys
from shotcast.cli import main
assert main(sys.argv[1:]) == 0
assert not {"torch", "transformers", "huggingface_hub"} & set(sys.modules)
"""
    command = [
        sys.executable,
        "-c",
        script,
        "predict",
        shutil.copytree(SAMPLE, tmp_path / "moved"),
        tmp_path / "new.txt",
    ]
    assert [row["label"] for row in csv.DictReader(subprocess.check_output(command, text=True).splitlines())] == LABELS
    assert not (tmp_path / "cache").exists()


def test_the_export_command(tmp_path, capsys):
    classifier = SAMPLE / "classifier.safetensors"
    assert main(["export", str(classifier), "--out", str(tmp_path / "new")]) == 2
    assert "--encoder" in capsys.readouterr().err
    assert main(["export", str(classifier), "--out", str(tmp_path / "new"), "--encoder", str(SAMPLE)]) == 0
    assert "in batches of 1, 2, 5" in capsys.readouterr().out
    assert FewShotClassifier.load(tmp_path / "new").accepts(TEXTS).tolist() == ACCEPTED
