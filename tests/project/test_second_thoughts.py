"""Corrections, renames and old files neither lose a label nor flatter a promise."""

import csv
import zlib

import numpy as np
import pytest

from shotcast import InputError, Project


def encoder(texts):
    return np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(size=4) for text in texts])


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def filled_sheet(found, path, without=None):
    found.project.sheet(40).to_csv(path)
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = [row | {"label": found.truth[int(row["id"])]} for row in csv.DictReader(file)]
    names = [name for name in rows[0] if name != without]
    write(path, [names, *([row[name] for name in names] for row in rows)])
    return [int(row["id"]) for row in rows]


def test_accepting_the_classifiers_guesses_does_not_flatter_a_later_test(desk, tmp_path):
    found = desk(rows=30, noise=2.0)
    (features, labels), fresh = found.draw(700), found.draw(4000)
    project = Project(tmp_path / "imported")
    project.add(features, labels=[*labels[:-1], None])
    project.label(699, labels[-1])
    fair, fair_labels = found.draw(40)
    project.add(fair, labels=fair_labels, random=True)
    for _ in range(8):
        for doubt in project.status().validation.doubts:
            project.label(doubt.id, doubt.predicted)
    assert project.prove(200) == 200 and sum(project.labels()[row] != labels[row] for row in range(700)) > 50
    model = project.classifier("proved")
    assert model.guarantee_.observed_error == pytest.approx(1 - model.score(*fresh), abs=0.07)


def test_undoing_a_merge_withdraws_the_promise_that_was_tested_under_it(desk):
    found = desk(noise=0.5, target=0.7)
    project = found.project
    found.label(80)
    project.rename("c0", "c1", by="boss")
    found.truth = {row: label.replace("c0", "c1") for row, label in found.truth.items()}
    found.label(project.prove(60), by="ann")
    assert project.status().advice.kind == "proved"
    assert project.undo(by="boss") and project.status().guarantee is None
    assert project.status().advice.kind != "proved" and "c0" in project.classifier().classes_


def test_a_name_that_is_in_use_is_renamed_back_and_not_undone(desk):
    found = desk()
    project = found.project
    found.label(30)
    project.rename("c0", "zebra", by="boss")
    assert project.undo(by="boss") and project.redo(by="boss")
    project.label(project.next()[0].id, "zebra", by="ann")
    with pytest.raises(InputError, match="rename it to 'c0'"):
        project.undo(by="boss")


def test_a_test_that_was_all_skipped_proves_nothing(desk):
    found = desk()
    found.label(60)
    for item in found.project.next(found.project.prove(20)):
        found.project.skip(item.id)
    assert found.project.status().advice.kind != "proved"


def test_an_old_sheet_undoes_no_correction(desk, tmp_path):
    found = desk()
    project, row = found.project, filled_sheet(found, tmp_path / "sheet.csv")[0]
    project.add(tmp_path / "sheet.csv")
    project.label(row, "corrected")
    project.rename(found.truth[row], "renamed")
    before = project.labels()
    project.add(tmp_path / "sheet.csv")
    with pytest.warns(UserWarning, match="Kept the later corrections of 1 row"):
        project.add(tmp_path / "sheet.csv", by="ann")
    assert project.labels() == before


def test_a_late_sheet_has_the_names_of_the_day_that_it_went_out(desk, tmp_path):
    found = desk()
    found.label(30, by="bo")
    rows = filled_sheet(found, tmp_path / "sheet.csv")
    found.project.rename("c0", "x")
    found.project.rename("c1", "c0")
    found.project.add(tmp_path / "sheet.csv")
    now = [{"c0": "x", "c1": "c0"}.get(found.truth[row], found.truth[row]) for row in rows]
    assert [found.project.labels()[row] for row in rows] == now and {"x", "c0"} <= set(now)


@pytest.mark.parametrize("column", ["label", "role", "id"])
def test_a_sheet_that_has_lost_a_column_is_not_taken_for_new_rows(desk, tmp_path, column):
    found = desk(rows=100)
    filled_sheet(found, tmp_path / "sheet.csv", without=column)
    with pytest.raises(InputError, match=f"no column '{column}'"):
        found.project.add(tmp_path / "sheet.csv")


def test_labels_find_their_ids_among_equal_texts_and_in_a_part_of_the_table(tmp_path):
    project, header = Project(tmp_path / "project", encoder), ["id", "text", "label"]
    project.add(write(tmp_path / "all.csv", [header, ["007", "same", ""], ["7", "same", ""], ["x", "other", ""]]))
    project.add(write(tmp_path / "part.csv", [header, ["7", "same", "seven"], ["007", "same", "bond"]]), label="label")
    assert project.labels() == {"7": "seven", "007": "bond"} and len(project) == 3


def test_a_projects_own_table_comes_back_as_it_was(tmp_path):
    texts, labels = ["- one", "=two", "three", "four", "five"], ["-1", "=x", "nan", "007"]
    project, other = Project(tmp_path / "project", encoder), Project(tmp_path / "other", encoder)
    project.add(texts, labels=[*labels, None])
    project.to_csv(tmp_path / "table.csv")
    ids = other.add(tmp_path / "table.csv", label="label")
    assert [other.item(row).example for row in ids] == texts and list(map(other.labels().get, ids)) == [*labels, None]
    project.label(2, "corrected")
    project.add(tmp_path / "table.csv", label="label")
    assert len(project) == 5 and project.labels()[2] == "corrected"


def test_random_rows_with_skips_among_them_are_no_fair_draw_for_another_project(tmp_path):
    project = Project(tmp_path / "project", encoder)
    project.add([f"text {row}" for row in range(200)])
    for turn, item in enumerate(project.next(60)):
        project.label(item.id, item.id % 2) if turn < 30 else project.skip(item.id)
    project.to_csv(tmp_path / "table.csv")
    with pytest.raises(InputError, match="no fair draw"):
        Project(tmp_path / "other", encoder).add(tmp_path / "table.csv", label="label", random=True)
