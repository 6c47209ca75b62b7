"""`shotcast serve`, as a process on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

import httpx
import numpy as np
import pytest
from small_models import save_timm, sentences, write_photos
from synthetic import blobs

from shotcast import FewShotClassifier, Project, embed
from shotcast.classifier.predictions import Prediction
from shotcast.cli import main

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the onnx extra")

SAMPLE = Path(__file__).parents[1] / "samples" / "export-v1"
ONE = {"texts": ["top up late"]}
SCRIPT = """
import sys
from shotcast.cli import main
code = main(sys.argv[1:])
print(*sys.modules)
sys.exit(code)
"""


@contextmanager
def serving(*arguments, never=(), **environment):
    """A client. Afterwards the server has to stop on Ctrl-C, with no traceback and no module of `never` loaded."""
    command = [sys.executable, "-c", SCRIPT, "serve", *arguments, "--port", "0"]
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | environment
        ) as server,
    ):
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
            server.send_signal(signal.SIGINT)
            modules = server.communicate(timeout=60)[0].split()
        finally:
            server.kill()
            log.seek(0)
            print(logged := log.read())
    assert server.returncode == 0 and "Traceback" not in logged
    assert "uvicorn" in modules and not set(never) & set(modules)


@pytest.fixture(scope="module")
def client():
    with serving(SAMPLE, never=("torch", "sklearn")) as client:
        yield client


def check_rows(reply, expected):
    assert reply.status_code == 200, reply.text
    assert reply.json()["predictions"] == [pytest.approx(row._asdict(), abs=1e-5) for row in expected]


def refusal(reply, status=422):
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


def test_an_export_is_served_with_no_torch_no_scikit_learn_and_no_cache(tmp_path):
    with serving(SAMPLE, never=("torch", "sklearn"), SHOTCAST_CACHE=str(tmp_path / "cache")) as client:
        assert client.get("/health").json() == {"status": "ok"}
        assert client.post("/predict", json=ONE).json()["predictions"][0]["label"] == "top up"
    assert not (tmp_path / "cache").exists()


def test_the_answer_has_all_that_predict_writes(client):
    texts = ["my card is lost", "", "top up late " * 300, "我的卡 💳", "half a pair \ud83d"]
    reply, expected = client.post("/predict", content=json.dumps({"texts": texts})), FewShotClassifier.load(SAMPLE)
    check_rows(reply, found := expected.label(texts))
    assert found[1].note == "empty text" and len(found.caveats) > 1
    assert reply.json()["caveats"] == [{"kind": caveat.kind, "text": caveat} for caveat in found.caveats]


def test_tags_come_as_lists_and_the_description_says_so(client, tmp_path):
    features = np.random.default_rng(0).normal(size=(60, 2))
    FewShotClassifier().fit(features, [np.array(["a", "b"])[row > 0].tolist() for row in features]).save(tmp_path / "m")

    def label_types(served):
        label = served.get("/openapi.json").json()["components"]["schemas"]["Prediction"]["properties"]["label"]
        return {each["type"] for each in label["anyOf"]}

    with serving(tmp_path / "m") as tags:
        rows = tags.post("/predict", json={"features": [[1.0, 1.0], [-1.0, -1.0]]}).json()["predictions"]
        assert [row["label"] for row in rows] == [["a", "b"], []]
        assert label_types(tags) == {"array", "null"} and "array" not in label_types(client)


def test_empty_texts_alone_get_their_rows(client):
    rows = client.post("/predict", json={"texts": ["", " \n"]}).json()["predictions"]
    assert [(row["id"], row["label"], row["note"]) for row in rows] == [(n, None, "empty text") for n in (0, 1)]


def test_a_text_is_never_a_path(client, tmp_path):
    (tmp_path / "new.txt").write_text("top up\nmy card\n")
    for text in (str(tmp_path / "new.txt"), str(write_photos(tmp_path / "photos") / "cat" / "0.png")):
        check_rows(client.post("/predict", json={"texts": [text]}), FewShotClassifier.load(SAMPLE).label([text]))


def test_eight_clients_get_their_own_answers(client):
    model, texts = FewShotClassifier.load(SAMPLE), sentences(64)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda text: client.post("/predict", json={"texts": [text]}), texts))
    for text, reply in zip(texts, replies, strict=True):
        check_rows(reply, model.label([text]))


BAD = {
    "not JSON": [b"", b"\xff\xfe\xfd", b"[" * 100_000],
    "texts: Field required": [b"[1]", b'{"paths": ["a.txt"]}'],
    "valid list": [b'{"texts": "one"}'],
    "texts[1]: ": [b'{"texts": ["a", 1]}', b'{"texts": ["a", null]}'],
    "at least 1": [b'{"texts": []}'],
    "at most 1000": [json.dumps({"texts": ["a"] * 1001}).encode()],
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_request_is_explained(client, message):
    for body in BAD[message]:
        detail = refusal(client.post("/predict", content=body))
        assert message in detail and '{"texts": [' in detail


def test_openapi_has_the_types_and_no_page(client):
    described = client.get("/openapi.json").json()
    route, schemas = described["paths"]["/predict"]["post"], described["components"]["schemas"]
    texts = route["requestBody"]["content"]["application/json"]["schema"]["properties"]["texts"]
    assert texts["items"] == {"type": "string"}
    assert route["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/Answer")
    assert set(schemas["Answer"]["required"]) == {"predictions", "caveats"}
    assert set(schemas["Prediction"]["required"]) == set(Prediction._fields)
    assert [client.get(page).status_code for page in ("/docs", "/redoc")] == [404, 404]


def test_a_foreign_host_or_origin_is_refused(client):
    assert "another host" in refusal(client.post("/predict", json=ONE, headers={"Host": "other.example"}), 400)
    for origin in ("http://other.example", "null"):
        assert "another site" in refusal(client.post("/predict", json=ONE, headers={"Origin": origin}), 403)
    own = f"localhost:{client.base_url.port}"
    assert client.post("/predict", json=ONE, headers={"Host": own, "Origin": f"http://{own}"}).status_code == 200


def test_an_oversized_body_is_refused_with_or_without_a_length(client):
    full = json.dumps(ONE).encode().ljust(2_000_000)
    assert client.post("/predict", content=full).status_code == 200
    for body in (full + b" ", iter([full, b" "])):
        assert "2,000,000 bytes" in refusal(client.post("/predict", content=body), 413)


def test_a_client_that_leaves_midway_causes_no_traceback():
    with serving(SAMPLE) as client:
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
            connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        assert client.post("/predict", json=ONE).status_code == 200


@pytest.mark.parametrize(("flags", "environment"), [(["--token", "right"], {}), ([], {"SHOTCAST_TOKEN": "right"})])
def test_a_token_is_wanted_where_one_is_given(flags, environment):
    with serving(SAMPLE, *flags, **environment) as client:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert "Bearer" in refusal(client.post("/predict", json=ONE, headers=headers), 401)
        assert client.post("/predict", json=ONE, headers={"Authorization": "Bearer right"}).status_code == 200
        assert client.get("/health").status_code == 200


@pytest.mark.skipif(not find_spec("timm"), reason="needs the images extra")
def test_pictures_are_uploaded_and_never_named(tmp_path):
    model = FewShotClassifier().fit(embed(write_photos(tmp_path / "photos"), save_timm(tmp_path / "encoder")))
    model.save(tmp_path / "classifier")
    paths = [tmp_path / "photos" / name / "1.png" for name in ("dog", "cat", "éland")]
    paths[1].write_bytes(b"no picture")
    names = ["dog.png", str(paths[0]), "../éland.png"]
    with serving(tmp_path / "classifier") as client:
        files = [("pictures", (name, path.read_bytes())) for name, path in zip(names, paths, strict=True)]
        reply = client.post("/predict", files=files)
        check_rows(reply, [row._replace(input=name) for row, name in zip(model.label(paths), names, strict=True)])
        assert "Left out 1 unreadable image: row 1 (not an image)." in [c["text"] for c in reply.json()["caveats"]]
        (alone,) = client.post("/predict", files={"file": ("a.png", b"")}).json()["predictions"]
        assert (alone["input"], alone["label"], alone["note"]) == ("a.png", None, "an empty file")

        path = str(paths[0])
        for request in (
            {"json": {"texts": [path]}},
            {"data": {"pictures": path}},
            {"data": {"a": path}, "files": files},
        ):
            assert "no paths" in refusal(client.post("/predict", **request))
        assert "1000" in refusal(client.post("/predict", files=files[1:2] * 1001), 400)
        for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
            assert client.post("/predict", content=b"junk", headers={"Content-Type": kind}).is_client_error
        described = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
        assert list(described["content"]) == ["multipart/form-data"]


def test_a_classifier_with_no_encoder_takes_features(tmp_path, capsys):
    def lengths(texts):
        return np.array([[len(text), text.count("a"), 1] for text in texts])

    emb = embed(sentences(), lengths, labels=[n % 3 for n in range(18)])
    (model := FewShotClassifier().fit(emb)).save(tmp_path / "classifier")
    with serving(tmp_path / "classifier") as client:
        check_rows(client.post("/predict", json={"features": emb.features.tolist()}), model.label(emb.features))
        assert "no encoder" in refusal(client.post("/predict", json=ONE))
        bad = {"takes 3": [[1, 2]], "same length": [[1, 2, 3], [1]], "NaN": [[np.nan, 1, 1]], "number": [["1", 2, 3]]}
        for message, features in bad.items():
            assert message in refusal(client.post("/predict", content=json.dumps({"features": features})))
        for large in (1e18, 1e38, 1e100, 1e308, 10**400):
            assert not client.post("/predict", json={"features": [[large, -large, 0]]}).is_server_error
    assert "takes features" in capsys.readouterr().out


def test_a_project_serves_its_classifier(tmp_path, capsys):
    project, texts = Project(tmp_path / "project", SAMPLE), sentences(40)
    project.add(texts)
    assert main(["serve", str(project.folder), "--port", "0"]) == 2
    assert "no classifier yet" in capsys.readouterr().err
    for item in project.next(30):
        project.label(item.id, "card" if "card" in item.example else "other")
    with serving(project.folder) as client:
        check_rows(client.post("/predict", json={"texts": texts[:5]}), project.classifier().label(texts[:5]))
    assert "classifier of this moment" in capsys.readouterr().out


def test_what_cannot_be_served_gives_one_message_and_no_address(tmp_path, capsys):
    emb = embed(sentences(), shutil.copytree(SAMPLE, tmp_path / "gone"), labels=[0, 1] * 9)
    FewShotClassifier().fit(emb).save(tmp_path / "moved")
    shutil.rmtree(tmp_path / "gone")
    FewShotClassifier().fit(blobs()).save(tmp_path / "features")
    (shutil.copytree(SAMPLE, tmp_path / "damaged") / "encoder.onnx").write_bytes(b"")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "Cannot listen": [SAMPLE, "--port", taken.getsockname()[1]],
            "token is empty": [SAMPLE, "--port", 0, "--token", ""],
            "not a project": [SAMPLE, "--port", 0, "--which", "proved"],
            "Copy the folder again": [tmp_path / "damaged", "--port", 0],
            "not here to load": [tmp_path / "moved", "--port", 0],
            "bare features": [tmp_path / "features", "--port", 0, "--encoder", SAMPLE],
        }
        for message, arguments in cases.items():
            assert main(["serve", *map(str, arguments)]) == 2
            printed = capsys.readouterr()
            assert message in printed.err and not printed.out
