"""The labelling page, driven in Chromium."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from labelling_app import save_picture_encoder, write_pictures
from small_models import write_photos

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
    monkeypatch.chdir(tmp_path)
    save_picture_encoder(tmp_path / "model")
    (pile := tmp_path / "pile").mkdir()
    photos = sorted(write_photos(tmp_path / "photos", 6).glob("*/*.png"))
    for number, photo in enumerate(photos):
        (pile / f"{number}.png").write_bytes(photo.read_bytes())
    assert main(shlex.split("suggest pile --encoder model --group none --count 12 --test 2 --html page.html")) == 0
    problems, typed = opened(tab, tmp_path / "page.html"), set()

    def label():
        name = ["cat", "dog", "éland"][np.argmax(tab.evaluate(COLOUR))]
        tab.keyboard.type(name[1:].upper() if name in typed else name)  # a search, once it is known
        if name in typed:
            tab.keyboard.press("ArrowDown")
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


def page_of(tab, folder, examples=None, classes=()):
    """Twelve texts, with classes from an earlier sheet."""
    examples = examples or [f"text {row}" for row in range(12)]
    features = np.random.default_rng(0).normal(size=(12, 3))
    pool = Unlabelled(features, np.arange(12), examples=examples, provenance=Provenance(modality="text"))
    shotcast.suggest(pool, count=12).to_csv(folder / "sheet.csv")
    (folder / "earlier.csv").write_text("round,id,label,role\n" + "".join(f"1,0,{name},chosen\n" for name in classes))
    sheets = [folder / "sheet.csv", *[folder / "earlier.csv"] * bool(classes)]
    assert main(["suggest", *map(str, sheets), "--html", str(folder / "page.html")]) == 0
    opened(tab, folder / "page.html")


def give(tab, *names):
    for name in names:
        tab.keyboard.type(name)
        tab.keyboard.press("Enter")


def labels(tab, folder):
    saved(tab, folder / "saved.csv")
    with open(folder / "saved.csv", newline="", encoding="utf-8-sig") as file:
        return [row["label"].removeprefix("'") for row in csv.DictReader(file) if row["label"]]


def test_tags_are_ticked_corrected_and_saved_and_no_tag_differs_from_a_skip(tab, tmp_path):
    pool = Unlabelled(np.random.default_rng(0).normal(size=(12, 3)), np.arange(12))
    found = shotcast.suggest(pool, count=12, several=True)
    found.to_html(tmp_path / "page.html")
    problems = opened(tab, tmp_path / "page.html")
    give(tab, "", "card", "=a; b", "slip", "slip", "")  # an idle Enter gives nothing
    tab.keyboard.press("-")
    tab.keyboard.press("ArrowRight")
    give(tab, "card")
    tab.keyboard.press("-")  # which must not wipe a tick
    give(tab, "")
    tab.keyboard.press("1")
    give(tab, "fee", "")
    tab.keyboard.press("ArrowLeft")
    assert tab.locator("[aria-checked=true]").count() == 2
    give(tab, "card", "")
    tab.click("summary")
    tab.click("#history li:nth-child(3) button")
    give(tab, "pin", "")
    expected = {0: ["=a; b", "card"], 1: [], 3: ["card", "pin"], 4: ["fee"]}
    saved(tab, tmp_path / "sheet.csv")
    emb = shotcast.with_sheets(pool, tmp_path / "sheet.csv")
    assert dict(zip(emb.ids, map(list, emb.labels), strict=True)) == {found.rows[at]: expected[at] for at in expected}
    assert problems == []


def test_what_was_typed_is_never_swapped_for_a_longer_name(tab, tmp_path):
    page_of(tab, tmp_path)
    give(tab, *(typed := ["not spam", "spam", "woman", "man", "10", "1"]), "Not_Spam", "")
    tab.keyboard.type("wom")
    assert tab.locator("[aria-selected=true]").count() == 0
    tab.keyboard.press("ArrowDown")
    give(tab, "", "10")
    assert labels(tab, tmp_path) == [*typed, "not spam", "woman", "10"]


def test_a_class_keeps_its_key_and_a_held_key_acts_once(tab, tmp_path):
    page_of(tab, tmp_path)
    give(tab, "spam", "spam", "ham", "ham", "ham", "ham")
    assert tab.inner_text("#classes").split() == ["1", "spam", "2", "ham"]
    for _ in range(4):
        tab.keyboard.down("1")
    tab.keyboard.up("1")
    give(tab, " 1st")
    assert labels(tab, tmp_path)[6:] == ["spam", "1st"]


def test_correcting_one_label_leaves_the_others(tab, tmp_path):
    page_of(tab, tmp_path)
    give(tab, *"abcdefghij")
    row = tab.inner_text("#text")
    tab.click("summary")
    tab.click("#history li:nth-child(5) button")
    give(tab, "z")
    assert labels(tab, tmp_path) == list("abcdzfghij") and tab.inner_text("#text") == row


def test_a_held_arrow_undoes_once_and_that_can_be_redone(tab, tmp_path):
    page_of(tab, tmp_path)
    give(tab, *"abcd")
    for _ in range(6):
        tab.keyboard.down("ArrowLeft")
    tab.keyboard.up("ArrowLeft")
    assert labels(tab, tmp_path) == list("abc")
    tab.keyboard.press("Shift+ArrowLeft")
    assert labels(tab, tmp_path) == list("abcd")


def test_a_double_click_gives_one_label(tab, tmp_path):
    page_of(tab, tmp_path, classes=["ham", "spam"])
    tab.dblclick("#classes li[title=spam]")
    assert labels(tab, tmp_path) == ["spam"]


@pytest.mark.parametrize("composing", [{"keyCode": 229}, {"isComposing": True}])
def test_the_enter_that_ends_an_input_methods_word_gives_no_label(tab, tmp_path, composing):
    page_of(tab, tmp_path)
    tab.keyboard.insert_text("猫")
    tab.dispatch_event("#search", "keydown", {"key": "Enter", **composing})
    assert tab.inner_text("#count") == "0 of 12 labelled"
    tab.keyboard.press("Enter")
    assert labels(tab, tmp_path) == ["猫"]


@pytest.mark.parametrize("kind", ["pile", "project"])
def test_a_download_goes_through_the_printed_command_to_the_next_page(tab, tmp_path, monkeypatch, capsys, kind):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    np.savez("pile.npz", features=np.random.default_rng(0).normal(size=(60, 4)))
    assert kind == "pile" or main(["add", "project", "pile.npz"]) == 0
    first = ["suggest", "pile.npz" if kind == "pile" else "project", "--count", "6", "--html", "round-1.html"]
    assert main(first) == 0
    printed = next(line for line in capsys.readouterr().out.splitlines() if "next round: shotcast " in line)
    again, page = shlex.split(printed.partition(": shotcast ")[2]), Path("round-1.html").read_bytes()
    opened(tab, tmp_path / "round-1.html")
    give(tab, *"ababcc")
    saved(tab, download := tmp_path / "Downloads" / "round-1.csv")

    assert main(again) == 2 and not Path("round-2.csv").exists()
    assert "round-1.csv is blank" in (message := capsys.readouterr().err) and str(download) in message
    assert main(shlex.split(message.partition("run: shotcast ")[2])) == 0 and Path("round-1-page.html").exists()
    download.replace("round-1.csv")
    assert main([*again[:-1], "round-1.html"]) == 2 and "never replaced" in capsys.readouterr().err
    assert main(again) == 0 and Path("round-1.html").read_bytes() == page
    opened(tab, tmp_path / "round-2.html")
    assert tab.locator("#classes span").all_inner_texts() == list("abc")


def test_another_browser_loads_a_saved_sheet(tab, browser, tmp_path):
    page_of(tab, tmp_path, [f'one, "two";\n{row}' for row in range(12)])
    give(tab, *(given := ["=sum", 'a "b", c', "猫"]))
    labels(tab, tmp_path)
    with open(tmp_path / "saved.csv", newline="", encoding="utf-8-sig") as file:
        header, *lines = csv.reader(file)
    with open(tmp_path / "sorted.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows([header, *reversed(lines)])
    for name in ("saved.csv", "sorted.csv"):
        with browser.new_context() as context:
            opened(other := context.new_page(), tmp_path / "page.html")
            other.set_input_files("#file", {"name": "x.csv", "mimeType": "text/csv", "buffer": b"key,label\nx,y"})
            other.wait_for_selector("#kept:has-text('none of this page')")
            other.set_input_files("#file", tmp_path / name)
            other.wait_for_selector("#kept:has-text('loaded')")
            assert labels(other, tmp_path / "out") == given
    assert main(["suggest", str(tmp_path / "saved.csv"), "--html", str(tmp_path / "half.html")]) == 0
    opened(tab, tmp_path / "half.html")
    assert labels(tab, tmp_path / "out") == given


def test_a_long_text_opens_at_its_start_and_scrolls_by_keyboard(tab, tmp_path):
    page_of(tab, tmp_path, [f"line {row}\n" * 200 for row in range(12)])
    tab.keyboard.press("PageDown")
    assert tab.evaluate("example.scrollTop") > 100
    give(tab, "long")
    assert tab.evaluate("example.scrollTop") == 0


def test_keys_label_after_a_click_on_save_and_any_layout_saves(tab, tmp_path):
    page_of(tab, tmp_path, classes=["ham", "spam"])
    with tab.expect_download():
        tab.click("#save")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    assert tab.inner_text("#last") == "The last one: ham"
    for key in ("S", "ы"):
        with tab.expect_download() as download:
            tab.dispatch_event("#search", "keydown", {"key": key, "code": "KeyS", "ctrlKey": True})
        assert '"ham"' in download.value.path().read_text()


def test_a_small_phone_shows_the_picture_and_fifteen_classes(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_picture_encoder(tmp_path / "model"), write_pictures(tmp_path / "pile", 20)
    assert main(shlex.split("suggest pile --encoder model --count 20 --html page.html")) == 0
    tab.set_viewport_size({"width": 375, "height": 553})
    opened(tab, tmp_path / "page.html")
    give(tab, *(f"class {letter}" for letter in "abcdefghijklmno"))
    tab.click("#classes li:last-child")
    listed = tab.locator("#classes").bounding_box()
    for part in tab.locator("#picture, #classes li, #skip, #save").all():
        box = part.bounding_box()
        assert 0 <= box["y"] <= 553 - box["height"] and 0 <= box["x"] <= 375 - box["width"]
    assert tab.evaluate("document.getElementById('classes').scrollHeight") <= listed["height"] + 1


def test_hundreds_of_classes_are_all_reachable(tab, tmp_path):
    page_of(tab, tmp_path, classes=[f"class {number}" for number in range(300)])
    assert tab.locator("#classes li").count() == 300
    tab.click("#classes li:last-child")
    assert labels(tab, tmp_path) == ["class 299"]
