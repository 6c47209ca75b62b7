"""The labelling app over HTTP, and what it asks of a project."""

import csv
import io
import os
import sqlite3
import threading

import numpy as np
import pytest
from fastapi.testclient import TestClient
from labelling_app import TOPICS, tagged_texts, tags_of, texts, word_counts, write_pictures
from small_models import save_sentence_model

from shotcast import Project
from shotcast.app.digits import digit_pixels
from shotcast.app.door import MOST_UPLOADED, token_of
from shotcast.app.labelling import labelling_app
from shotcast.app.work import Work
from shotcast.cli import main
from shotcast.report.wording import percent

ROUTES = [("GET", path) for path in ("/", "/api/history", "/api/search", "/api/picture?id=0")]
ROUTES += [("POST", f"/api/{name}") for name in ("sync", "rows", "review", "mistakes", "try", "target", "prove")]
ROUTES += [("POST", f"/api/{name}") for name in ("abandon", "add", "export", "recall", "tune")]


@pytest.fixture
def project(tmp_path):
    (made := Project(tmp_path / "project", word_counts)).add(texts(300))
    return made


def client_of(work, host="127.0.0.1", token="secret"):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return TestClient(labelling_app(work, "secret", host), "http://127.0.0.1", headers=headers)


@pytest.fixture
def client(project):
    return client_of(Work(project))


def send(client, key, kind="label", tab="one", **change):
    return client.post("/api/sync", json={"changes": [{"key": key, "tab": tab, "kind": kind, **change}]}).json()


def label(project, count, by=None):
    items = project.next(count, by=by)
    for item in items:
        project.label(item.id, item.example.split()[0], by=by)
    return items


def query(project, statement):
    with sqlite3.connect(project.folder / "project.sqlite") as database:
        return [row[0] for row in database.execute(statement)]


def contents(project):
    with sqlite3.connect(project.folder / "project.sqlite") as database:
        return list(database.iterdump()), sorted(os.listdir(project.folder))


def test_strangers_and_oversized_bodies_are_refused_and_change_nothing(project, client):
    before, stranger = contents(project), client_of(Work(project), token=None)
    body = {"changes": [{"key": "k", "tab": "t", "kind": "label", "ids": ["0"], "label": "x"}], "target": 0.5}
    for method, path in ROUTES:
        assert stranger.request(method, path, json=body).status_code == 401
        assert stranger.request(method, path, json=body, params={"token": "wröng"}).status_code == 401
        assert client.request(method, path, json=body, headers={"host": "other.example"}).status_code == 400
        assert client.request(method, path, json=body, headers={"origin": "http://other.example"}).status_code == 403
    assert client.post("/api/sync", json=body | {"more": "x" * (1 << 20)}).status_code == 413
    assert client.post("/api/add", content=iter([b"x" * (MOST_UPLOADED + 1)])).status_code == 413
    assert contents(project) == before

    page = stranger.get("/?token=secret")
    assert page.status_code == stranger.get("/static/labeller.js").status_code == 200
    assert "default-src 'none'" in page.headers["content-security-policy"] and "unsafe" not in str(page.headers)
    team = {"host": "desk:8642"}
    assert client_of(Work(project), "0.0.0.0").get("/", headers=team).status_code == 200
    assert client_of(Work(project), "0.0.0.0", None).get("/", headers=team).status_code == 401


def test_no_request_names_a_path(project, client, tmp_path):
    pictures, before = write_pictures(tmp_path / "private", 3), contents(project)
    for path in ("/static/..%2Fdoor.py", "/static/index.html", f"/api/picture?id={pictures}/0.png", "/.token"):
        assert client.get(path).status_code == 404
    assert client.post("/api/export", json={"name": "../labels.csv"}).status_code == 422
    assert client.post("/api/add", files={"files": ("../escaped.csv", "text\nmy card")}).status_code == 400
    assert contents(project) == before and not (tmp_path / "escaped.csv").exists()

    empty, table = Project(tmp_path / "empty"), "\n".join(["path", *map(str, pictures.iterdir())])
    answer = client_of(Work(empty)).post("/api/add", files={"files": ("paths.csv", table)})
    assert "names files" in answer.json()["detail"] and len(empty) == 0


def test_the_token_is_private_and_lasts(project):
    assert token_of(project.folder) == token_of(project.folder) and len(token_of(project.folder)) >= 32
    assert (project.folder / ".token").stat().st_mode & 0o777 == 0o600


def test_a_change_that_comes_twice_or_late_undoes_no_correction(project, client):
    send(client, "a", ids=["1"], label="cash")
    send(client, "b", ids=["1"], label="card")
    known = send(client, "a", ids=["1"], label="cash", since=0)["event"]
    assert [each.label for each in project.history(1)] == ["cash", "card"]

    send(client, "c", tab="two", ids=["2"], label="late")
    project.rename("card", "cards")
    assert "newer" in send(client, "d", ids=["2", "3"], label="card", since=known)["notes"][0]
    assert project.labels() == {1: "cards", 2: "late", 3: "cards"}
    send(client, "e", ids=["3"], label="cash", since=known)  # its own correction, as late
    assert project.labels()[3] == "cash"


def test_a_tab_undoes_its_own_change_and_a_bulk_is_one(project, client):
    send(client, "bulk", ids=["1", "2", "3"], label="cash")
    send(client, "other", tab="two", ids=["4"], label="card")
    send(client, "u", "undo", text="bulk")
    assert project.labels() == {4: "card"}
    send(client, "r", "redo", text="bulk")
    send(client, "u", "undo", text="bulk")
    assert len(project.labels()) == 4
    assert "no row" in send(client, "bad", ids=["5", "none"], label="cash")["notes"][0] and 5 not in project.labels()


def test_descriptions_follow_their_class_and_a_number_stays_one(project, client):
    project.label(0, 7)
    send(client, "a", ids=["1"], label="7")
    send(client, "b", "describe", label="fees", text="Charges")
    send(client, "c", "describe", label="costs", text="Newer")
    send(client, "d", "rename", label="costs", text="fees")
    assert send(client, "e", "rename", label="fees", text="prices")["classes"] == [
        {"name": "7", "rows": 2, "description": None},
        {"name": "prices", "rows": 0, "description": "Charges"},
    ]
    assert project.labels() == {0: 7, 1: 7}


def test_search_shows_neither_the_reserve_nor_an_offered_row_and_its_labels_are_chosen(project, client):
    offered = {item.id for item in [*label(project, 60), *project.next(8)]}
    project.prove(20)
    project.add(texts(40, seed=1), embed=False)
    hidden = {*query(project, "SELECT row FROM reserve UNION SELECT row FROM roles"), *offered, *range(300, 340)}
    searches = ({}, {"words": "cash fee", "meaning": True}, {"like": min(offered)})
    for options in searches:
        assert {item.id for item in project.search(count=999, **options)} == set(range(340)) - hidden
    for words in ({"words": "LATE"}, {"words": "late late late", "meaning": "true"}):
        found = client.get("/api/search", params=words).json()[:10]
        assert [row["text"].split()[0] for row in found] == ["late"] * 10 and set(found[0]) == {"id", "text"}
    assert client.get("/api/search", params={"like": query(project, "SELECT row FROM reserve")[0]}).status_code == 400

    send(client, "bulk", ids=[row["id"] for row in found], label="late")
    rows = project.embeddings()
    assert set(rows.roles[np.isin(rows.ids, [int(row["id"]) for row in found])]) == {"chosen"}


def test_a_guess_is_noted_when_it_is_shown_and_only_then(project):
    items, work = label(project, 100), Work(project)
    wrong = next(each for each in items if each.id in query(project, "SELECT row FROM roles WHERE role = 'random'"))
    true, client = wrong.example.split()[0], client_of(work)
    project.label(wrong.id, slip := "card" if true != "card" else "cash")
    work._refit()
    state, before = client.post("/api/sync", json={"changes": []}), project.status(shown=False).validation.accuracy
    assert wrong.example not in state.text and state.json()["panel"]["weakest"][0]["name"] == slip
    assert query(project, "SELECT row FROM guesses_shown") == []

    shown = [{"id": str(wrong.id), "text": wrong.example, "label": slip, "guess": true}]
    assert client.post("/api/mistakes", json={"label": slip}).json() == shown
    assert query(project, "SELECT row FROM guesses_shown") == [wrong.id]
    assert client.post("/api/review").json()["disputed"] == shown
    project.label(wrong.id, true)
    assert client.post("/api/review").json()["disputed"] == [] and project.status().validation.accuracy == before < 1

    assert client.post("/api/try", json={"text": "late late late my fee"}).json()["label"] == "late"
    assert client.post("/api/try", json={"text": project.next()[0].example}).status_code == 400
    client.post("/api/try", json={"text": items[-1].example})
    assert items[-1].id in query(project, "SELECT row FROM guesses_shown")


def test_the_panel_says_when_a_promise_is_outdated(project):
    label(project, 40)
    project.prove(10)
    label(project, 10)
    (work := Work(project))._refit()
    assert "at most" in work.panel["promise"] and not work.panel["outdated"]
    project.rename("late", "cash")
    work._refit()
    assert "merged" in work.panel["outdated"]
    assert "Which classifier" in client_of(work).post("/api/export", json={"name": "model.classifier"}).text


def test_a_tag_is_added_in_bulk_and_one_that_was_not_on_the_screen_stays_unknown(tmp_path):
    (project := Project(tmp_path / "project", word_counts, several=True)).add(tagged_texts(120))
    client = client_of(work := Work(project))
    for item in project.next(60):
        project.label(item.id, tags_of(item.example))
    first, second, third = (item.id for item in project.search(count=3))
    send(client, "a", ids=[str(first)], label=["card", "cash"])
    send(client, "b", ids=[str(first), str(second)], label="late", adding=True)
    assert send(client, "c", ids=[str(third)], label=[], seen=["card", "cash"])["labelled"] == 63
    assert [row["label"] for row in client.get("/api/history?count=3").json()] == [[], ["late"], list(TOPICS)]
    assert [project.history(id)[-1].unknown for id in (first, second, third)] == [(), ("card", "cash"), ("late",)]
    work._refit()
    found = project.status(shown=False).validation
    assert work.panel["number"] == percent(found.micro_f1, found.interval) and "micro-F1" in work.panel["interval"]
    assert client.post("/api/try", json={"text": "card card card late late late"}).json()["label"] == ["card", "late"]


def test_a_recall_is_set_led_with_proved_and_cleared(project, client):
    label(project, 80)
    project.target, work = 0.9, Work(project)
    assert client.post("/api/recall", json={"label": "cash", "least": 7}).status_code == 400
    for name, least in (("cash", 0.6), ("late", 0.5), ("late", None)):
        assert client.post("/api/recall", json={"label": name, "least": least}).status_code == 200
    state = client.post("/api/sync", json={"changes": []}).json()
    assert (state["min_recall"], state["target"]) == ({"cash": 0.6}, None)
    work._refit()
    assert "of cash found" in work.panel["interval"] and "It flags" in work.panel["price"] and not work.panel["promise"]
    label(project, client.post("/api/prove", json={"size": 50}).json())
    work._refit()
    assert "finds at least 60% of cash" in work.panel["promise"] and "It flags" in work.panel["promise"]
    assert "recall of 60% for cash is guaranteed" in work.panel["advice"]


def test_two_people_settle_a_disagreement(tmp_path):
    (project := Project(tmp_path / "team", word_counts, overlap=1)).add(texts(40))
    first, work = label(project, 3, "a")[0], Work(project)
    project.label(project.next(by="b")[0].id, "other", by="b")
    work._refit()
    (found,) = client_of(work).post("/api/review").json()["disagreements"]
    assert found["said"] == {"a": first.example.split()[0], "b": "other"}
    project.label(first.id, "other")
    assert project.status().agreement.disputed == {}


def test_tabs_get_different_rows_and_share_the_last_of_a_test(project, client):
    def deal(tab, holding=(), wanted=4):
        answer = client.post("/api/rows", json={"tab": tab, "by": "", "holding": holding, "wanted": wanted}).json()
        return answer["kept"] + [row["id"] for row in answer["new"]]

    label(project, 30)
    one, two = deal("one"), deal("two")
    assert len({*one, *two}) == 8 and deal("one") == one
    project.label(one[0], "card")
    assert deal("one", one, 0) == one[1:]
    project.prove(3)
    tested = deal("one", one)
    assert set(map(int, tested)) == set(query(project, "SELECT row FROM roles WHERE role = 'test'"))
    assert deal("two", two) == tested[-1:]


def test_pictures_are_uploaded_and_served_by_id_but_not_from_the_reserve(tmp_path):
    project = Project(tmp_path / "project", digit_pixels)
    client, paths = client_of(Work(project)), sorted(write_pictures(tmp_path / "pile", 30).iterdir())
    answer = client.post("/api/add", files=[("files", (path.name, path.read_bytes())) for path in paths])
    assert answer.json() == "Added 30 rows and 0 labels." and client.get("/api/picture?id=0.png").status_code == 404
    project.embed()
    refused = [path.name for path in paths if client.get(f"/api/picture?id={path.name}").status_code == 404]
    assert refused == sorted(query(project, "SELECT id FROM reserve JOIN rows USING (row)")) and refused
    rows = client.post("/api/rows", json={"tab": "t", "by": "", "holding": [], "wanted": 20})
    assert str(tmp_path) not in rows.text
    assert all(client.get(f"/api/picture?id={row['id']}").content[:2] == b"\xff\xd8" for row in rows.json()["new"])


def test_a_batch_is_uploaded_and_the_labels_are_downloaded(project, client):
    table = "\n".join(["a,b", *(f"{text},{text} fee" for text in texts(5, seed=2))])
    answer = client.post("/api/add", files={"files": ("new.csv", table)}, data={"column": "b"})
    assert answer.json().startswith("Added 5 rows") and project.item(304).example.endswith("fee")
    refused = client.post("/api/add", files={"files": ("empty.csv", "")})
    assert refused.status_code == 400 and str(project.folder) not in refused.text
    assert "no classifier yet" in client.post("/api/export", json={"name": "model.classifier"}).json()["detail"]
    project.label(3, "cash")
    sheet = client.post("/api/export", json={"name": "labels.csv"}).content.decode("utf-8-sig")
    assert [row["id"] for row in csv.DictReader(io.StringIO(sheet)) if row["label"]] == ["3"]
    assert not list(project.folder.glob("upload*"))


def test_rows_are_labelled_while_the_rest_are_embedded(tmp_path):
    seen, held, go_on = [], threading.Event(), threading.Event()

    def slow(batch):
        if len(seen) >= 600:
            held.set()
            go_on.wait()
        seen.extend(batch)
        return word_counts(batch)

    (project := Project(tmp_path / "project", slow)).add(texts(1200), embed=False)
    with Work(project) as work:
        try:
            assert held.wait(60)
            client = client_of(work)
            row = client.post("/api/rows", json={"tab": "t", "by": "", "holding": [], "wanted": 1}).json()["new"][0]
            bar = send(client, "a", ids=[row["id"]], label="card")["busy"]
        finally:
            go_on.set()
    assert 500 <= bar["done"] < bar["total"] == 1200 and project.labels() == {int(row["id"]): "card"}


def test_rows_are_labelled_while_the_encoder_is_tuned(tmp_path, monkeypatch):
    (project := Project(tmp_path / "project", save_sentence_model(tmp_path / "model"))).add(texts(200))
    client, held, go_on = client_of(work := Work(project)), threading.Event(), threading.Event()

    def state():
        return client.post("/api/sync", json={"changes": []}).json()

    def pausing(name, done, total):
        Work._progress(work, name, done, total)
        held.set()
        go_on.wait()

    client.post("/api/tune")
    work._threads[-1].join()
    assert state()["can_tune"] and "not tuned" in state()["tuned"]
    label(project, 80)
    monkeypatch.setattr(work, "_progress", pausing)
    try:
        client.post("/api/tune")
        assert held.wait(120) and client.post("/api/tune").status_code == 200
        row = client.post("/api/rows", json={"tab": "t", "by": "", "holding": [], "wanted": 1}).json()["new"][0]
        found = send(client, "a", ids=[row["id"]], label=row["text"].split()[0])
        assert found["labelled"] == 81 and found["tuning"] and "Tuning" in found["busy"]["words"]
    finally:
        go_on.set()
        work._threads[-1].join()
    assert "encoder is kept" in state()["tuned"] and not state()["busy"] and project.status().validation.tuning


def test_the_command_explains_bad_input(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pile.txt").write_text("\n".join(texts(5)))
    (tmp_path / "no-model").mkdir()
    for words, cause in ((["missing.csv"], "no missing.csv"), (["pile.txt", "--encoder", "no-model"], "no-model")):
        assert main(["label", *words, "--port", "0", "--no-browser"]) == 2
        printed = capsys.readouterr()
        assert cause in printed.err and not printed.out
