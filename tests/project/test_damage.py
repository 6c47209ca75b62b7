"""Whatever befalls one value or one file of a project, a command gives one message or the right result."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from shotcast import FewShotClassifier, Project
from shotcast.cli import main
from shotcast.project.store import Store

SAMPLE = Path(__file__).parents[1] / "samples" / "project-v1"
COMMANDS = [
    "status p",
    "suggest p",
    "prove p --size 5",
    "add p new.npy",
    "validate p",
    "fit p --out model",
    "export p --out labels.csv",
]


def changed(statement, *values):
    with closing(sqlite3.connect("p/project.sqlite", isolation_level=None)) as database:
        return database.execute(statement, values).fetchall()


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("new.npy", np.eye(4))
    Project(shutil.copytree(SAMPLE, "p"))


def test_an_edit_of_any_cell_gets_one_message(capsys):
    rng, refused = np.random.default_rng(0), 0
    for (table,) in changed("SELECT name FROM checksums"):
        for _, column, *_, is_key in changed(f"PRAGMA table_info({table})"):
            if is_key or not (rows := changed(f"SELECT rowid, {column} FROM {table}")):
                continue
            (row, kept), edit = rows[rng.integers(len(rows))], f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
            changed(edit, ["x", -7, 1e308, b"\xff", "[0]"][rng.integers(5)], row)
            assert main(rng.choice(COMMANDS).split()) == 2
            (message,) = capsys.readouterr().err.splitlines()
            refused += f"changed its table '{table}'" in message
            changed(edit, kept, row)
            assert len(Project("p")) == 180
    assert refused > 35


def test_a_changed_project_can_be_taken_as_it_is(capsys):
    labels = Project("p").labels()
    changed("DELETE FROM offers")
    assert main(["status", "p"]) == 2 and "drop its table 'checksums'" in capsys.readouterr().err
    changed("DROP TABLE checksums")
    assert Project("p").labels() == labels


@pytest.mark.parametrize(("folder", "needs_it"), [("features", "status p"), ("classifiers", "fit p --out model")])
@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_missing_or_damaged_file_is_named_and_the_labels_still_come_out(folder, needs_it, damage, capsys):
    Project("p").to_csv("before.csv")
    for stored in Path("p", "classifiers").iterdir():  # the sample's has no checksum
        FewShotClassifier.load(stored).save(stored)
    file = next(Path("p", folder).iterdir())
    whole = file.read_bytes()
    file.unlink()
    if damage != "missing":
        file.write_bytes(whole[:-1] + (b"" if damage == "cut" else bytes([whole[-1] ^ 1])))
    assert main(needs_it.split()) == 2 and file.name in capsys.readouterr().err
    assert {main(command.split()) for command in COMMANDS[-1:] + COMMANDS[:-1]} <= {0, 2}
    assert Path("labels.csv").read_bytes() == Path("before.csv").read_bytes()


def test_values_that_sqlite_converts_are_not_taken_for_damage(tmp_path):
    store = Store(tmp_path / "new")
    store.run(
        "INSERT INTO attempts (traffic, number, time, file, error_bound) VALUES (?, ?, ?, ?, ?)", 0.0, "1", 5, 7, 1.0
    )
    for change in ("min_precision = 1", "error_bound = 0.0", "guaranteed = 1.0"):
        store.run(f"UPDATE attempts SET {change}")
        assert Store(tmp_path / "new").value("SELECT file FROM attempts") == "7"
    store.run("DELETE FROM attempts")
    assert not Store(tmp_path / "new").run("SELECT * FROM attempts")
