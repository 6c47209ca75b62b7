"""Rows, offers and labels: nothing is lost, and nobody gets a row twice."""

import csv
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from shotcast import InputError, Project

TEXTS = [f"{word} number {row}" for row in range(30) for word in ("lost card", "what fee")]


def letters(texts):
    return np.array([[text.count(letter) for letter in "acdefhlostw0123456789"] for text in texts], float)


def test_a_source_gives_an_id_for_every_row_and_adds_nothing_again(tmp_path):
    project, texts = Project(tmp_path / "p", letters), [*TEXTS, TEXTS[0], ""]
    ids = project.add(texts)
    assert ids == list(range(62)) == project.add(texts) and len(project) == 62
    assert project.add(["new", *texts[1:-2], *texts[:1] * 2, ""]) == [62, *range(1, 60), 0, 60, 61]
    project.label(60, "card")
    assert project.labels() == {60: "card"} and project.status().rows["unusable"] == 1
    offered = {item.id: item.example for item in project.next(100)}
    assert offered == dict(enumerate(TEXTS)) | {62: "new"}


def test_reopening_keeps_the_settings_and_refuses_another_seed_or_encoder(desk, tmp_path):
    first = desk(target=0.8, seed=3, rows=200)
    offered, project = [item.id for item in first.project.next(9)], Project(tmp_path / "project")
    assert project.target == 0.8 and [item.id for item in project.next(9)] == offered
    assert Project(tmp_path / "project", target=0.7).target == 0.7 == project.target
    for wrong, message in (({"seed": 4}, "seed is 3"), ({"encoder": "a/model"}, "features come from")):
        with pytest.raises(InputError, match=message):
            Project(tmp_path / "project", **wrong)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda project: project.label(999, "a"), "no row 999"),
        (lambda project: project.label(0, " "), "one text or one whole number"),
        (lambda project: project.label(0, ["a"]), "one text or one whole number"),
        (lambda project: project.rename("a", "b"), "No row has the label 'a'"),
        (lambda project: project.add(["a text"]), "holds features"),
        (lambda project: project.add(np.ones((3, 5))), "not like the project's 16"),
        (lambda project: project.add([]), "nothing to add"),
        (lambda project: project.classifier(), "two classes"),
        (lambda project: project.prove(20), "two classes"),
        (lambda project: Project(Path(project.folder).parent), "is no project"),
        (lambda project: Project(project.folder, target=90), "fraction"),
    ],
)
def test_bad_input_changes_nothing(desk, call, message):
    project = desk(rows=50).project
    with pytest.raises(InputError, match=message):
        call(project)
    assert (len(project), project.labels()) == (50, {})


ACTIONS = st.one_of(
    st.tuples(st.just("label"), st.integers(0, 4), st.sampled_from("abc")),
    st.tuples(st.just("skip"), st.integers(0, 4)),
    st.tuples(st.just("rename"), st.sampled_from("abc"), st.sampled_from("abcd")),
    st.tuples(st.just("undo")),
)


@settings(max_examples=25)
@given(st.lists(ACTIONS, max_size=14))
def test_labels_follow_a_plain_stack_of_dictionaries(tmp_path_factory, actions):
    project, states = Project(tmp_path_factory.mktemp("stack")), [{}]
    project.add(np.eye(5))
    for name, *values in actions:
        now = states[-1]
        if name == "rename" and values[0] not in now.values():
            continue
        getattr(project, name)(*values)
        if name == "undo":
            states = states[:-1] or [{}]
        elif name == "rename":
            states.append({row: values[1] if label == values[0] else label for row, label in now.items()})
        else:
            states.append(now | dict([values]) if name == "label" else now)
        assert project.labels() == states[-1]


def test_undo_and_redo_keep_to_one_person_and_history_names_each(desk):
    project = desk(rows=20).project
    project.label(1, 7, by="ann")
    project.label(np.int64(1), "007", by="bob")
    project.label("2", "x", by="ann")
    assert project.undo(by="bob") and project.labels() == {1: 7, 2: "x"} and not project.undo(by="bob")
    assert project.redo(by="bob") and project.labels()[1] == "007" and not project.redo()
    assert [(each.by, each.label, time.time() - each.time < 60) for each in project.history(1)] == [
        ("ann", 7, True),
        ("bob", "007", True),
    ]


def test_every_fourth_row_is_random_and_all_rows_come_in_the_end(desk):
    found = desk(rows=300)
    first = found.label(100)
    roles = found.roles()
    assert [sum(roles[row] == "random" for row in first[start : start + 4]) for start in range(0, 100, 4)] == [1] * 25
    assert len({position % 4 for position, row in enumerate(first) if roles[row] == "random"}) == 4
    assert sorted(first + found.label(500)) == found.ids and found.project.next(5) == []


def test_the_chooser_is_steered_by_no_random_rows_label(desk, tmp_path):
    found = desk()
    found.label(96)
    shutil.copytree(tmp_path / "project", tmp_path / "copy")
    copy = Project(tmp_path / "copy")
    for row, role in found.roles().items():
        if role == "random":
            copy.label(row, "spoilt")
    assert copy.next(80) == found.project.next(80)


def test_people_get_different_rows_until_an_offer_lapses(desk, tmp_path):
    project = desk(rows=200).project
    ann, bob = ([item.id for item in project.next(10, by=name)] for name in ("ann", "bob"))
    assert not set(ann) & set(bob) and project.status().out == {"ann": 10, "bob": 10}
    project.label(ann[0], "a", by="ann")
    project.skip(ann[1], by="ann")
    assert [item.id for item in project.next(8, by="ann")] == ann[2:]
    assert [item.id for item in Project(tmp_path / "project", hold=0).next(18, by="bob")] == bob + ann[2:]


def test_a_stated_share_goes_to_two_people_for_their_agreement(desk):
    found = desk(overlap=0.3)
    ann, project = set(found.label(200, by="ann")), found.project
    twice = [item.id for item in project.next(100, by="bob") if item.id in ann]
    for position, row in enumerate(twice):
        project.label(row, "other" if position < 5 else found.truth[row], by="bob")
    agreement = project.status().agreement
    assert 40 < len(twice) == agreement.rows < 80 and agreement.share == 1 - 5 / len(twice)
    assert agreement.disputed[twice[0]] == {"ann": found.truth[twice[0]], "bob": "other"}
    project.label(twice[0], "other", by="ann")
    assert len(project.status().agreement.disputed) == 4 and project.status().agreement.share == agreement.share


def test_copies_share_a_side_and_one_of_them_is_drawn(tmp_path):
    rng, project = np.random.default_rng(0), Project(tmp_path / "p")
    items = rng.normal(size=(150, 12))
    ids = project.add(items.repeat(2, axis=0) + 1e-3 * rng.normal(size=(300, 12)))
    ids += project.add(items + 1e-3 * rng.normal(size=items.shape))
    source = dict(zip(ids, [*np.arange(150).repeat(2), *range(150)], strict=True))
    for item in project.next(120):
        project.label(item.id, int(items[source[item.id], 0] > 0))
    emb = project.embeddings()
    drawn, chosen = ([source[row] for row in emb.ids[emb.roles == role]] for role in ("random", "chosen"))
    assert len(set(drawn)) == len(drawn) == 30 and not set(drawn) & set(chosen)


def test_a_half_labelled_table_comes_in_only_when_asked_and_goes_out_as_one(tmp_path):
    labels = ["=card" if row < 9 else "fee" if row < 20 else "" for row in range(60)]
    with open(path := tmp_path / "pile.csv", "w", newline="") as file:
        lines = zip((f"t{row}" for row in range(60)), TEXTS, labels, strict=True)
        csv.writer(file).writerows([("id", "text", "label"), *lines])
    project = Project(tmp_path / "p", letters)
    assert project.add(path)[:2] == ["t0", "t1"] and project.labels() == {}
    project.add(path, label="label", by="ann")
    project.label("t0", "fee")
    project.add(path, label="label", by="ann")
    assert len(project) == 60 and project.labels()["t0"] == "fee" and set(project.embeddings().roles) == {"chosen"}
    project.to_csv(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        rows = [(row["id"], row["example"], row["label"], row["by"]) for row in csv.DictReader(file)]
    assert (len(rows), rows[1], rows[20]) == (60, ("t1", TEXTS[1], "'=card", "ann"), ("t20", TEXTS[20], "", ""))


def test_labels_that_were_picked_never_measure_unless_they_are_said_to_be_random(desk):
    found = desk(rows=300)
    features, labels = found.draw(60)
    picked = found.project.add(features, labels=labels)
    found.label(300)
    assert {found.roles()[row] for row in picked} == {"chosen"}
    features, labels = found.draw(60)
    drawn = found.project.add(features, labels=labels, random=True)
    assert {found.roles()[row] for row in drawn} == {"random"}


def test_a_reserved_row_that_is_labelled_out_of_turn_waits_for_it(desk, tmp_path):
    found = desk(rows=400)
    shutil.copytree(tmp_path / "project", tmp_path / "copy")
    found.label(120)
    drawn, copy = [row for row, role in found.roles().items() if role == "random"], Project(tmp_path / "copy")
    for row in drawn[::2]:
        copy.label(row, found.truth[row])
    assert set(copy.embeddings().roles) == {"chosen"}
    found.project = copy
    assert not set(found.label(120)) & set(drawn[::2]) and {found.roles()[row] for row in drawn} == {"random"}


def test_a_frame_is_read_as_a_table(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"text": TEXTS, "intent": ["a", None] * 30, "day": "monday"})
    project = Project(tmp_path / "p", letters)
    ids = project.add(frame, label="intent")
    assert project.labels() == dict.fromkeys(ids[::2], "a") and project.item(ids[3]).example == TEXTS[3]
    assert project.add(frame["text"]) == ids


def test_embedding_that_was_cut_off_leaves_a_fair_part_and_goes_on(tmp_path):
    texts, seen, most = [f"lost {row} of {row * 7 % 1300}" for row in range(1300)], [], [512]

    def failing(some):
        if len(seen) >= most[0]:
            raise KeyboardInterrupt
        seen.extend(some)
        return letters(some)

    with pytest.raises(KeyboardInterrupt):
        Project(tmp_path / "p", failing).add(texts)
    project = Project(tmp_path / "p")
    assert project.status().rows["not embedded"] == 788 and {item.example for item in project.next(30)} <= set(seen)
    assert np.mean([texts.index(text) for text in seen]) == pytest.approx(650, abs=60)
    with pytest.raises(InputError, match="Give it again"):
        project.embed()
    most[0] = 1300
    Project(tmp_path / "p", failing).embed()
    assert project.status().rows["not embedded"] == 0 and sorted(seen) == sorted(texts)


def test_pictures_are_found_by_their_content_when_they_move(tmp_path):
    (folder := tmp_path / "near" / "photos").mkdir(parents=True)
    for number in range(6):
        Image.new("RGB", (8, 8), (40 * number, 9, 200)).save(folder / f"{number}.png")
    project = Project(tmp_path / "near" / "p", lambda images: np.array([each.getpixel((0, 0)) for each in images]))
    ids = project.add(folder)

    def reds():
        return [Image.open(project.item(row).example).getpixel((0, 0))[0] for row in ids]

    folder = folder.rename(tmp_path / "near" / "renamed")
    assert reds() == [0, 40, 80, 120, 160, 200]
    for old, new in (("0", "x"), ("1", "0"), ("x", "1")):
        (folder / f"{old}.png").rename(folder / f"{new}.png")
    assert reds() == [0, 40, 80, 120, 160, 200]
    folder = folder.rename(tmp_path / "far")
    with pytest.raises(InputError, match="Add its folder again"):
        reds()
    assert sorted(project.add(folder)) == ids and reds() == [0, 40, 80, 120, 160, 200]


WRITER = """
import sys, shotcast
project = shotcast.Project(sys.argv[1])
for _ in range(int(sys.argv[2])):
    for item in project.next(3):
        project.label(item.id, f"c{item.id % 3}")
        print(item.id, flush=True)
"""


def writer(folder, turns):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder, str(turns)], stdout=subprocess.PIPE, text=True)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it takes SIGKILL")
def test_a_kill_loses_no_label_that_was_acknowledged_and_no_offer(desk):
    project, acknowledged, rng = desk().project, [], np.random.default_rng(0)
    for _ in range(4):
        with writer(project.folder, 300) as process:
            acknowledged += [int(process.stdout.readline()) for _ in range(rng.integers(1, 30))]
            process.kill()
            acknowledged += map(int, process.stdout)
    assert len(set(acknowledged)) == len(acknowledged) and set(acknowledged) <= project.labels().keys()
    held = project.status().out.get("", 0)
    assert held <= 3 and len(project.next(3)) == 3 == project.status().out[""]


def test_processes_and_threads_at_once_lose_nothing_and_share_no_row(desk):
    found = desk()
    processes = [writer(found.project.folder, 25) for _ in range(2)]
    with ThreadPoolExecutor(2) as threads:
        ours = threads.map(lambda name: [row for _ in range(25) for row in found.label(3, by=name)], ("ann", "bob"))
        rows = [row for each in ours for row in each]
    rows += [int(line) for process in processes for line in process.communicate()[0].split()]
    assert len(rows) == 300 and sorted(rows) == sorted(found.project.labels())


def test_a_newer_or_damaged_project_gets_one_message(desk, tmp_path):
    desk(rows=20)
    for name in ("newer", "damaged"):
        shutil.copytree(tmp_path / "project", tmp_path / name)
    sqlite3.connect(tmp_path / "newer" / "project.sqlite").execute("PRAGMA user_version = 99").connection.close()
    for path in (tmp_path / "damaged").glob("project.sqlite*"):
        path.write_bytes(b"not a database" * 500)
    for name, message in (("newer", "Upgrade shotcast"), ("damaged", "damaged")):
        with pytest.raises(InputError, match=message):
            Project(tmp_path / name)
