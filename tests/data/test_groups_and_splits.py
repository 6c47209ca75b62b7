"""Groups and test rows that a file shows, though no flag names them."""

from pathlib import Path

import numpy as np
import pytest
from tables import CODES, LABELS, SERIES, TEXTS, X, caveat, kinds, numbered, png, table, write

from shotcast import Embeddings, InputError, embed, load
from shotcast.data.read.loading import read_either, read_rows
from shotcast.data.rows import Layout

PATIENTS = [*"aaabbcccddee"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def csv(name="a.csv", rows=slice(None), **more):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    columns = {"label": LABELS, **SERIES, **more}
    return table(Path(name), **{key: list(cells)[rows] for key, cells in columns.items() if cells is not None})


def test_a_repeating_patient_gives_the_groups_and_is_said_to():
    rows = read_rows(csv(**{"Patient ID": ["a ", *PATIENTS[1:]]}), Layout())
    assert (rows.groups.tolist(), rows.caveats) == (PATIENTS, ())
    assert rows.choices[-1] == "groups: 'Patient ID', unless --group none"
    assert read_rows(csv(patient=[*"abcdefghijka"]), Layout()).groups.tolist() == [*"abcdefghijka"]
    assert read_rows(csv(patient=[*"abcdefghijkl"]), Layout()).groups is None


def test_so_it_does_in_arrays_and_on_either_side_of_a_join():
    np.savez("a.npz", features=X, labels=LABELS, speakers=PATIENTS)
    assert load("a.npz").groups.tolist() == PATIENTS
    bare = csv("bare.csv", label=None)
    assert load(bare, metadata=table(Path("b.csv"), label=LABELS, patient=PATIENTS)).groups.tolist() == PATIENTS
    labels = table(Path("b.csv"), label=LABELS)
    for group in (None, "patient"):
        assert load(csv(label=None, patient=PATIENTS), metadata=labels, group=group).groups.tolist() == PATIENTS


def test_none_takes_nothing_for_groups_but_a_column_of_that_name():
    np.savez("a.npz", features=X, labels=LABELS, groups=PATIENTS)
    Embeddings(X, LABELS, groups=PATIENTS).save("stored")
    for row, label in enumerate(LABELS):
        write(Path("tree", label, f"{row}.png"), png(row))
    for path in (csv(patient=PATIENTS), Path("a.npz"), Path("stored"), Path("tree")):
        rows = read_either(path, Layout(group="none"))
        assert (rows.groups, rows.caveats) == (None, ())
    assert read_rows(Path("a.npz"), Layout(group="none", metadata=csv(patient=PATIENTS))).groups is None
    assert read_rows(csv(none=PATIENTS), Layout(group="none")).groups.tolist() == PATIENTS


def test_a_stored_none_holds_until_another_group_is_given():
    embed(TEXTS, numbered, labels=LABELS, group="none").save("stored")
    assert load("stored").dataset.repeats
    assert not load("stored", group="near-copies").dataset.repeats
    assert not load("stored", metadata=csv(patient=PATIENTS), group="patient").dataset.repeats


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [("speaker", CODES, "restates the labels"), ("group", "ab" * 6, "too few"), ("id", [*range(4)] * 3, "a count")],
)
def test_a_column_that_may_be_no_groups_is_named(name, cells, reason):
    rows = read_rows(csv(**{name: cells}), Layout())
    assert rows.groups is None and reason in caveat(rows, "ungrouped")


def test_an_id_whose_rows_share_their_label_is_a_group():
    emb = load(csv(id=np.arange(12) // 2, label=[*"aabbaaaabbbb"]))
    assert (emb.groups.tolist(), emb.ids) == ([*"001122334455"], None)


def test_a_row_with_a_gap_is_its_own_group():
    rows = read_rows(csv(patient=["", *PATIENTS[1:11], ""]), Layout())
    assert rows.groups.tolist() == ["row 0", *PATIENTS[1:11], "row 11"] and "2 rows in no group" in rows.choices[-1]


def test_the_widest_of_nested_columns_is_taken_and_crossed_ones_are_asked_about():
    nested = csv(session=[*"112334456677"], patient=PATIENTS)
    assert load(nested).groups.tolist() == PATIENTS
    with pytest.raises(InputError, match=r"'session', 'patient'.*--group none"):
        load(csv(session=[*"1234" * 3], patient=PATIENTS))


@pytest.mark.parametrize("labels", [None, ["oak", "", "", "moss", *[""] * 8]])
def test_a_pile_is_grouped_too(labels):
    rows = read_rows(csv(label=labels, patient=PATIENTS), Layout(labelled=None))
    assert rows.groups.tolist() == PATIENTS and set(kinds(rows)) <= {"unlabelled_rows"}


@pytest.mark.parametrize("patients", [PATIENTS, [*"abcdefghaaaa"]])
def test_further_files_are_grouped_alike_however_few_their_values(patients):
    first, test, pile = (
        csv(name, rows, patient=patients)
        for name, rows in (("a.csv", slice(8)), ("b.csv", slice(8, 10)), ("c.csv", slice(10, 12)))
    )
    emb = load(first, test=test, unlabelled=pile)
    assert emb.groups.tolist() + emb.unlabelled.groups.tolist() == patients


def test_a_further_file_takes_the_column_that_the_first_took():
    test = csv("b.csv", group=PATIENTS[::-1], patient=PATIENTS)
    first = read_rows(csv(group=CODES, patient=PATIENTS), Layout())
    assert read_rows(test, Layout(further=True, first=first)).groups.tolist() == PATIENTS
    first = read_rows(csv(group=CODES), Layout())
    assert read_rows(test, Layout(further=True, first=first)).groups is None


def shards(**more):
    for name, rows in (("train", slice(5)), ("val", slice(5, 8)), ("test", slice(8, 12))):
        csv(f"data/{name}.csv", rows, **more)
    return Path("data")


def test_a_split_named_test_is_test_rows_but_for_its_unlabelled_ones():
    rows = read_rows(shards(label=[*LABELS[:11], ""]), Layout())
    assert rows.roles.tolist() == ["test"] * 3 + ["unlabelled"] + ["random"] * 8
    assert (rows.tests_inferred, rows.rounds.blank_tests) == (True, 0)
    assert {"test rows: the split 'test'", "pooled: 'train', 'val'"} <= set(rows.choices)


def test_so_is_a_folder():
    for row, label in enumerate(LABELS):
        write(Path("tree", ["train", "val", "Test"][row // 4], label, f"{row}.png"), png(row))
    emb = embed("tree", numbered)
    assert (len(emb), sorted(emb.features[emb.roles == "test", 0])) == (12, [8, 9, 10, 11])
    assert set(embed("tree/Test", numbered).roles) == {"random"}


def test_a_flag_wins_over_a_splits_name():
    data = shards(part=["test"] + ["random"] * 11)
    rows = read_rows(data, Layout(role="part"))
    assert (rows.values[rows.having("test")].tolist(), rows.tests_inferred) == (X[:1].tolist(), False)
    assert load(data, test=csv(rows=slice(2))).roles.tolist() == ["random"] * 12 + ["test"] * 2
    assert load(data, unlabelled="a.csv").roles.tolist() == ["test"] * 4 + ["random"] * 8


@pytest.mark.parametrize("names", [("test-0", "test-1"), ("blood_test", "scan"), ("kind=test/a", "kind=train/a")])
def test_names_that_set_no_test_rows_apart(names):
    for name, rows in zip(names, (slice(6), slice(6, 12)), strict=True):
        csv(f"data/{name}.csv", rows)
    assert load("data").roles.tolist() == ["random"] * 12


def test_splits_of_different_classes_are_pooled():
    assert load(shards(label=[*"aabbaccceeff"])).roles.tolist() == ["random"] * 12
