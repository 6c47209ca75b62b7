"""The labelling app, driven in Chromium."""

import os
import shutil
import signal
import threading
import zipfile
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
import uvicorn
from labelling_app import (
    COLOURS,
    TOPICS,
    Command,
    save_picture_encoder,
    save_text_encoder,
    tagged_texts,
    tags_of,
    texts,
    word_counts,
    write_pictures,
    write_texts,
)
from PIL import Image

from shotcast import FewShotClassifier, Project
from shotcast.app.labelling import labelling_app
from shotcast.app.listening import listen
from shotcast.app.work import Work

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ROW = """async () => {
  const picture = document.getElementById("picture"), text = document.getElementById("text");
  while (picture.hidden && text.className === "empty") await new Promise(requestAnimationFrame);
  if (picture.hidden) return text.textContent;
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  await picture.decode();
  canvas.drawImage(picture, 0, 0, 1, 1);
  return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


@pytest.fixture(scope="module")
def browser():
    installed = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := os.environ.get("SHOTCAST_CHROMIUM") or next(installed, None)):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def tab(browser):
    """No script fails, nothing breaks the page's policy, and nothing leaves this machine."""
    problems = []
    with browser.new_context() as context:
        context.on("weberror", lambda failure: problems.append(failure.error))
        context.on("console", lambda message: "Policy" in message.text and problems.append(message.text))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        yield context.new_page()
    assert problems == []


@contextmanager
def served(project):
    listening, address = listen("127.0.0.1", 0)
    with Work(project) as work:
        server = uvicorn.Server(uvicorn.Config(labelling_app(work, "secret"), log_level="warning", ws="none"))
        (thread := threading.Thread(target=server.run, args=([listening],))).start()
        try:
            yield f"{address}/?token=secret"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture
def project(tmp_path, tab):
    (made := Project(tmp_path / "project", word_counts)).add(texts(200))
    with served(made) as address:
        tab.goto(address)
        yield made


def enter(tab, words):
    tab.keyboard.insert_text(words)
    tab.keyboard.press("Enter")


def label(tab, count=1):
    """By a class's key once it shows one. Gives the rows."""
    rows, keys = [], {}
    for _ in range(count):
        rows.append(row := tab.evaluate(ROW))
        name = row.split()[0] if isinstance(row, str) else COLOURS[np.argmax(row)]
        keys[name] = keys.get(name) or tab.locator(f"#classes li[title={name}] kbd").all_text_contents()
        tab.keyboard.press(*keys[name]) if keys[name] else enter(tab, name)
    return rows


def tab_to(tab, selector):
    for _ in range(80):
        if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        tab.keyboard.press("Tab")
    raise AssertionError(f"The keyboard does not reach {selector}")


def press(tab, selector):
    tab_to(tab, selector)
    tab.keyboard.press("Enter")


def view(tab, name):
    press(tab, f"nav [href='#{name}']")
    expect(tab.locator(f"#view-{name}")).to_be_visible()


def saved(tab):
    expect(tab.locator("#saved")).to_have_text("All saved")


def prove_and_export(tab, folder):
    label(tab, 48)
    expect(tab.locator("#interval")).to_contain_text("95% interval")
    view(tab, "project")
    tab_to(tab, "#target")
    enter(tab, "70")
    expect(tab.locator("#target-form output")).to_have_text("The target is 70%.")
    tab_to(tab, "#size")
    enter(tab, "20")
    expect(tab.locator("#advice")).to_contain_text("A test is open")
    expect(tab.locator("#cost")).to_have_text("In a test, a skip counts as an error.")
    label(tab, 20)
    expect(tab.locator("#advice")).to_contain_text("70% is guaranteed")
    view(tab, "project")
    with tab.expect_download() as download:
        press(tab, "#export")
    zipfile.ZipFile(download.value.path()).extractall(folder)
    model = FewShotClassifier.load(folder / "model")
    assert model.guarantee_.rows == 20 and model.guarantee_.error_bound <= 0.3
    return model


def test_texts_go_to_a_proved_export_through_a_killed_server(tab, tmp_path):
    pile, encoder = write_texts(tmp_path / "pile.csv", texts(400)), save_text_encoder(tmp_path / "words")
    with Command(tmp_path, "label", pile, "--project", "intents", "--encoder", encoder) as app:
        tab.goto(address := app.address)
        rows = label(tab, 3)
        saved(tab)
        app.stop()
        rows += label(tab, 3)
        expect(tab.locator("#saved")).to_have_text("3 unsaved")
        assert app.start(urlsplit(address).port).address == address
        saved(tab)
        project = Project(tmp_path / "intents")
        assert [(item.example, answer.event) for item, answer in project.recent()][::-1] == [
            (row, event) for event, row in enumerate(rows, 1)
        ]
        model = prove_and_export(tab, tmp_path)
        assert app.stop(signal.SIGINT) == 0
    assert model.predict(new := texts(20, seed=5)).tolist() == [text.split()[0] for text in new]


def test_pictures_go_to_a_proved_export(tab, tmp_path):
    pile, encoder = write_pictures(tmp_path / "pile", 200), save_picture_encoder(tmp_path / "pixels")
    (project := Project(tmp_path / "project", encoder)).add(pile, embed=False)
    with served(project) as address:
        tab.goto(address)
        model = prove_and_export(tab, tmp_path)
    paths = sorted(pile.iterdir())[:20]
    assert model.predict(paths).tolist() == [COLOURS[np.mean(Image.open(path), (0, 1)).argmax()] for path in paths]


def tag(tab, known):
    """Ticks what is missing, and ends the row. Gives its text, and the tags that it came with if it came back."""
    text, had = tab.evaluate(ROW), [each.get_attribute("title") for each in tab.locator("[aria-checked=true]").all()]
    asked = tab.is_visible("#asked")
    for name in set(tags_of(text, known)) - set(had):
        enter(tab, name)
    tab.keyboard.press("Enter" if tags_of(text, known) else "-")
    return text, had if asked else None


def test_rows_are_tagged_a_tag_comes_late_and_the_export_gives_lists(tab, tmp_path):
    (project := Project(tmp_path / "project", save_text_encoder(tmp_path / "words"), several=True)).add(
        tagged_texts(300)
    )
    with served(project) as address:
        tab.goto(address)
        early = [tag(tab, TOPICS[:2])[0] for _ in range(44)]
        expect(tab.locator("#count")).to_have_text("44 of 300")
        expect(tab.locator("#interval")).to_contain_text("micro-F1")
        assert sorted(project.labels().values()) == sorted(tags_of(text, TOPICS[:2]) for text in early)
        view(tab, "names")
        tab_to(tab, "#new-class input")
        enter(tab, "late")
        saved(tab)
        view(tab, "label")
        back = {}
        for _ in range(150):
            text, had = tag(tab, TOPICS)
            back |= {} if had is None else {text: had}
            if sum("late" in text.split() for text in back) > 2:
                break
        saved(tab)
        now = {project.item(id).example: tags for id, tags in project.labels().items()}
        assert back and all(sorted(had) == tags_of(text, TOPICS[:2]) for text, had in back.items())
        assert all(now[text] == tags_of(text) for text in back)

        view(tab, "history")
        item, answer = project.recent()[0]
        press(tab, "#history-rows .tag")
        enter(tab, "slip")
        tab.keyboard.press("Enter")
        saved(tab)
        assert project.labels()[item.id] == [*answer.label, "slip"]
        tab.keyboard.press("Control+z")
        tab.click("nav [href='#project']")
        with tab.expect_download() as download:
            press(tab, "#export")
        zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    said = FewShotClassifier.load(tmp_path / "model").predict(new := tagged_texts(40, seed=5))
    assert sum(sorted(tags) == tags_of(text) for tags, text in zip(said, new, strict=True)) >= 32


def test_two_tabs_get_different_rows_and_undo_their_own(tab, project):
    (other := tab.context.new_page()).goto(tab.url)
    rows = [row for _ in range(10) for each in (tab, other) for row in label(each)]
    tab.keyboard.press("ArrowLeft")
    assert tab.evaluate(ROW) == rows[-2] and len(set(rows)) == 20
    saved(tab), saved(other)
    assert {project.item(id).example for id in project.labels()} == set(rows) - {rows[-2]}
    tab.reload()
    expect(tab.locator("#redo")).to_be_enabled()
    tab.keyboard.press("Shift+ArrowLeft")
    expect(other.locator("#count")).to_have_text("20 of 200")


def test_a_label_whose_answer_was_lost_is_recorded_once_and_one_in_a_closed_tab_is_not_lost(tab, project):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    tab.evaluate(ROW)
    tab.route("**/api/sync", lose_the_answer)
    label(tab)
    expect(tab.locator("#saved")).to_have_text("1 unsaved")
    tab.route("**/api/sync", lambda route: route.abort())
    project.label(first := next(iter(project.labels())), "corrected")
    enter(tab, "offline")
    expect(tab.locator("#saved")).to_have_text("2 unsaved")
    other, address = tab.context.new_page(), tab.url
    tab.close()
    other.goto(address)
    expect(other.locator("#count")).to_have_text("2 of 200")
    assert sorted(project.labels().values()) == ["corrected", "offline"] and len(project.history(first)) == 2


def test_history_classes_search_and_review_by_keyboard(tab, project):
    label(tab, 30)
    saved(tab)
    before, keys, (item, _) = project.labels(), tab.inner_text("#classes"), project.recent()[4]
    slip = "card" if before[item.id] != "card" else "cash"
    view(tab, "history")
    expect(tab.locator("#history-rows li")).to_have_count(30)
    press(tab, "#history-rows li:nth-child(5) .tag")
    enter(tab, slip)
    saved(tab)
    assert project.labels() == before | {item.id: slip}

    project.status(shown=False)
    view(tab, "review")
    expect(tab.locator("#disputed li").first).to_contain_text(item.example)
    press(tab, "#disputed .tag + .tag")
    expect(tab.locator("#disputed")).not_to_contain_text(item.example)
    assert project.labels() == before

    view(tab, "names")
    tab_to(tab, "#new-class input")
    tab.keyboard.insert_text("<b>rare</b>")
    tab.keyboard.press("Tab")
    enter(tab, "<img src=x>")
    saved(tab)
    tab_to(tab, "[aria-label='Name of late']")
    enter(tab, "overdue")
    saved(tab)
    view(tab, "label")
    assert tab.inner_text("#classes").split()[:6] == keys.replace("late", "overdue").split()
    assert "<b>rare</b>\n<img src=x>" in tab.inner_text("#classes")

    view(tab, "find")
    tab_to(tab, "#find-form input")
    enter(tab, "late why")
    expect(tab.locator("#found input").first).to_be_visible()
    found = {each.id: "<b>rare</b>" for each in project.search("late why")}
    tab_to(tab, "#find-all")
    tab.keyboard.press("Space")
    press(tab, "#label-found")
    tab.keyboard.press("4")
    saved(tab)
    assert len(found) > 1 and found.items() < project.labels().items()
    press(tab, "#notice-undo")

    view(tab, "names")
    tab.once("dialog", lambda question: question.accept())
    press(tab, "[aria-label='Merge overdue']")
    enter(tab, "cash")
    saved(tab)
    assert project.labels() == {id: name.replace("late", "cash") for id, name in before.items()}


def test_every_view_fits_a_phone(tab, project):
    tab.set_viewport_size({"width": 375, "height": 553})
    label(tab, 5)
    for name in ("history", "names", "review", "find", "project", "label"):
        tab.click(f"nav [href='#{name}']")
        expect(tab.locator(f"#view-{name}")).to_be_in_viewport(ratio=1)
        expect(tab.locator("#advice")).to_be_in_viewport(ratio=1)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_demo_labels_digits_with_one_key_each(tab, tmp_path):
    with Command(tmp_path, "demo", "--label") as app:
        tab.goto(app.address)
        expect(tab.locator("#classes kbd")).to_have_count(10)
        for digit in "708":
            tab.evaluate(ROW)
            tab.keyboard.press(digit)
        saved(tab)
    assert [answer.label for _, answer in Project(tmp_path / "shotcast-demo").recent()] == list("807")
