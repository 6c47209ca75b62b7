"""The stored sample of an export, from Python and the command. Neither needs torch."""

import copy
import csv
import json
import pickle
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from shotcast import FewShotClassifier, InputError, embed
from shotcast.cli import main
from shotcast.data.read.in_memory import as_examples
from shotcast.encoding.encoder import Options
from shotcast.encoding.pipeline import encode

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


def single_edits(value):
    """Copies of a JSON value, each with one field at any depth dropped, or given another value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        dropped = copy.copy(value)
        del dropped[key]
        yield dropped
        for other in (None, "x", 1, -1.5, [], [[1]], {"x": None}, *single_edits(value[key])):
            if other != value[key]:
                edited = copy.copy(value)
                edited[key] = other
                yield edited


@pytest.mark.parametrize("version", [1, 2])
def test_no_edit_of_the_record_gives_a_traceback_and_since_version_2_none_passes(tmp_path, version):
    folder = shutil.copytree(SAMPLE.with_name(f"export-v{version}"), tmp_path / "export")
    for record in single_edits(json.loads((folder / "export.json").read_text())):
        (folder / "export.json").write_text(json.dumps(record))
        with suppress(InputError):
            FewShotClassifier.load(folder).predict(TEXTS)
            assert version == 1
        with suppress(InputError):
            embed(TEXTS, folder, layer="auto")
            assert version == 1


def test_version_2_opens_with_its_inner_layers_and_tuned_rows():
    folder = SAMPLE.with_name("export-v2")
    assert FewShotClassifier.load(folder).predict(TEXTS).tolist() == LABELS
    rows = encode(as_examples(["why the fee", *TEXTS], "text"), folder, ["auto"], Options()).layers["auto"]
    assert rows.values.shape == (3, 16) and rows.tuned_on.tolist() == [False, True, True]
