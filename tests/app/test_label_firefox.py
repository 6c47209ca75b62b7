"""The labelling app and the offline page in Firefox, over WebDriver. Playwright drives only its own build of it."""

import os
import re
import shutil
import subprocess
import time
import zipfile

import httpx
import pytest
from labelling_app import Command, save_text_encoder, texts, write_texts

from shotcast import FewShotClassifier, Project

ENTER, LEFT = "\ue007", "\ue012"


def until(found):
    for _ in range(2400):
        if result := found():
            return result
        time.sleep(0.025)
    raise AssertionError("It never happened.")


class Firefox:
    def __init__(self, client, downloads):
        settings = {"browser.download.dir": str(downloads), "browser.download.folderList": 2}
        options = {"args": ["-headless"], "prefs": settings | {"browser.download.alwaysOpenPanel": False}}
        if program := os.environ.get("SHOTCAST_FIREFOX"):
            options["binary"] = program
        self._client, self.path = client, "/session"
        self.path += "/" + self.post("", capabilities={"alwaysMatch": {"moz:firefoxOptions": options}})["sessionId"]

    def post(self, command, **body):
        answer = self._client.post(self.path + command, json=body)
        assert answer.is_success, answer.text
        return answer.json()["value"]

    def at(self, selector, part):
        return self.post(
            "/execute/sync", script=f"return document.querySelector(arguments[0])?.{part}", args=[selector]
        )

    def wait(self, selector, words=""):
        return until(lambda: words in (text := self.at(selector, "textContent") or "") and text)

    def type(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def type_in(self, selector, keys):
        until(lambda: self.at(selector, "checkVisibility()"))
        self.at(selector, "focus()")
        self.type(keys)

    def label(self, count):
        for _ in range(count):
            name = self.wait("#text:not(.empty)").split()[0]
            self.type(self.at(f"#classes [title={name}] kbd", "textContent") or name + ENTER)


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("geckodriver")):
        pytest.skip("geckodriver is not installed")
    with subprocess.Popen([program, "--port", "0", "--websocket-port", "0"], stdout=subprocess.PIPE) as driver:
        try:
            address = re.search(rb"Listening on (\S+)", driver.stdout.readline())[1].decode()
            with httpx.Client(base_url=f"http://{address}", timeout=120, trust_env=False) as client:
                yield (browser := Firefox(client, tmp_path))
                client.delete(browser.path)
        finally:
            driver.terminate()


def downloaded(path):
    until(lambda: path.exists() and path.stat().st_size and not list(path.parent.glob("*.part")))
    return path


def test_texts_go_to_a_proved_export_and_a_sheet_comes_back_from_its_page(firefox, tmp_path):
    pile, encoder = write_texts(tmp_path / "pile.csv", texts(300)), save_text_encoder(tmp_path / "words")
    with Command(tmp_path, "label", pile, "--encoder", encoder, "--target", "0.7") as app:
        firefox.post("/url", url=app.address)
        firefox.label(20)
        firefox.type(LEFT)
        firefox.wait("#count", "19 of")
        firefox.type_in("nav [href='#project']", ENTER)
        firefox.type_in("#size", "15" + ENTER)
        firefox.wait("#advice", "A test is open")
        firefox.label(15)
        firefox.wait("#advice", "70% is guaranteed")
        firefox.type_in("#step", ENTER)
        firefox.type_in("#export", ENTER)
        zipfile.ZipFile(downloaded(tmp_path / "model.zip")).extractall(tmp_path)
    assert FewShotClassifier.load(tmp_path / "model").guarantee_.rows == 15

    project = Project(tmp_path / "pile-project")
    project.sheet(4).to_html(tmp_path / "page.html")
    firefox.post("/url", url=(tmp_path / "page.html").as_uri())
    firefox.label(4)
    firefox.type_in("#save", ENTER)
    ids = project.add(downloaded(tmp_path / "round-1.csv"))
    assert [project.labels()[id] for id in ids] == [project.item(id).example.split()[0] for id in ids] and len(ids) == 4
