"""The stored sample of an export, from Python, the command and the example's web service. None needs torch."""

import csv
import json
import pickle
import runpy
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path

import pytest

from shotcast import FewShotClassifier
from shotcast.cli import main

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the onnx extra")

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "samples" / "export-v1"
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


@pytest.fixture(scope="module")
def post():
    def send(body, **headers):
        with closing(HTTPConnection("127.0.0.1", server.server_port, timeout=30)) as connection:
            connection.request("POST", "/", body, headers)
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    with runpy.run_path(str(ROOT / "examples" / "serve.py"))["make_server"](SAMPLE, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield send
        server.shutdown()


def test_the_service_answers_several_callers_at_once(post):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda turn: post(json.dumps({"texts": [TEXTS[turn % 2], ""]})), range(12)))
    for turn, (status, reply) in enumerate(replies):
        first, second = reply["predictions"]
        assert (status, first["label"], first["accepted"]) == (200, LABELS[turn % 2], ACCEPTED[turn % 2])
        assert (second["label"], second["note"]) == (None, "empty text")


@pytest.mark.parametrize("body", ["", "[1]", '{"texts": "one"}', '{"texts": [1]}', '{"texts": []}', '{"texts": [""]}'])
def test_the_service_explains_a_bad_request(post, body):
    status, reply = post(body)
    assert status == 400 and "text" in reply["error"]


def test_the_service_refuses_a_large_request_unread(post):
    assert post("", **{"Content-Length": "2000000"})[0] == 400
