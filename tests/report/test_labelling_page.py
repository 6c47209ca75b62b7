"""The labelling page, driven in Chromium."""

import shlex

import numpy as np
import pytest
from small_models import save_timm, write_photos

import shotcast
from shotcast import FewShotClassifier, Provenance, Unlabelled
from shotcast.cli import main

COLOUR = """async () => {
  const picture = document.getElementById("picture"), canvas = new OffscreenCanvas(1, 1).getContext("2d");
  await picture.decode();
  canvas.drawImage(picture, 0, 0, 1, 1);
  return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


def opened(tab, page):
    problems = []
    tab.on("pageerror", problems.append)
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or problems.append(request))
    tab.goto(page.as_uri())
    return problems


def saved(tab, path):
    with tab.expect_download() as download:
        tab.keyboard.press("Control+s")
    download.value.save_as(path)
    return download.value.suggested_filename


def test_pictures_are_labelled_by_keyboard_and_fitted_from_the_saved_sheet(tab, tmp_path, monkeypatch):
    pytest.importorskip("timm")
    monkeypatch.chdir(tmp_path)
    save_timm(tmp_path / "model")
    (pile := tmp_path / "pile").mkdir()
    photos = sorted(write_photos(tmp_path / "photos", 6).glob("*/*.png"))
    for number, photo in enumerate(photos):
        (pile / f"{number}.png").write_bytes(photo.read_bytes())
    assert main(shlex.split("suggest pile --encoder model --group none --count 12 --test 2 --html page.html")) == 0
    problems, typed = opened(tab, tmp_path / "page.html"), set()

    def label():
        name = ["cat", "dog", "éland"][np.argmax(tab.evaluate(COLOUR))]
        tab.keyboard.type(name[1:].upper() if name in typed else name)  # a search, once it is known
        tab.keyboard.press("Enter")
        typed.add(name)

    tab.keyboard.press("ArrowRight")
    for _ in range(4):
        label()
    tab.keyboard.type("a slip")
    tab.keyboard.press("Enter")
    tab.reload()
    assert tab.inner_text("#count") == "5 of 12 labelled"
    tab.keyboard.press("ArrowLeft")
    assert tab.inner_text("#count") == "4 of 12 labelled" and "slip" not in tab.inner_text("#classes")
    for _ in range(8):  # the last is the one that was skipped
        label()
    assert saved(tab, "round-1.csv") == "round-1.csv" and tab.inner_text("#count") == "12 of 12 labelled"

    assert main(shlex.split("fit pile round-1.csv --encoder model --group none --out fitted")) == 0
    model = FewShotClassifier.load("fitted")
    assert model.predict(photos).tolist() == [photo.parent.name for photo in photos]
    assert model.guarantee_.rows == 2 and problems == []


def test_text_stays_text_and_a_blank_page_saves_the_sheet_as_it_was(tab, tmp_path, odd_names):
    texts = [f"</script><img src=x onerror=alert({row})>\n={name}" for row, name in enumerate(odd_names * 4)]
    features, origin = np.random.default_rng(0).normal(size=(24, 3)), Provenance(modality="text")
    pool = Unlabelled(features, np.arange(24), examples=texts, provenance=origin)
    found = shotcast.suggest(pool, count=6, test=2)
    found.to_html(tmp_path / "page.html")
    found.to_csv(tmp_path / "blank.csv")
    tab.set_viewport_size({"width": 360, "height": 700})
    problems = opened(tab, tmp_path / "page.html")
    saved(tab, tmp_path / "same.csv")
    assert (tmp_path / "same.csv").read_bytes() == (tmp_path / "blank.csv").read_bytes()

    labels = ["=1+1", *odd_names[:5]]
    for row, name in zip(found.rows, labels, strict=True):
        assert tab.text_content("#text") == texts[row] and "test" not in tab.inner_text("body")
        tab.fill("#search", name)
        tab.click("#classes li:last-child")
    saved(tab, tmp_path / "sheet.csv")
    emb = shotcast.with_sheets(pool, tmp_path / "sheet.csv")
    assert emb.labels.tolist() == [labels[place] for place in np.argsort(found.rows)]
    assert '"\'=1+1"' in (tmp_path / "sheet.csv").read_text(encoding="utf-8") and problems == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
