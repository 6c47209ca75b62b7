import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from synthetic import blobs

import shotcast
from shotcast import Embeddings, FewShotClassifier, InputError, Provenance, Rounds, Unlabelled, suggest, with_sheets
from shotcast.cli import main

DATA = blobs(4, 100, noise=0.3, uneven=False)
LABELS = np.array(["café", "=sum", "top up", "lost card"])[DATA.codes]
IDS = [f"{row:04}" for row in range(len(DATA))]
TEXTS = [f'=text "{row}",\nà' for row in range(len(DATA))]
POOL = Unlabelled(DATA.features, IDS, examples=TEXTS, provenance=Provenance(modality="text"))
TRUTH = dict(zip(IDS, LABELS.tolist(), strict=True))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return path


def filled(given=POOL, path="1.csv"):
    suggest(given, count=40, test=10).to_csv(path)
    return [row | {"label": LABELS[int(row["id"])]} for row in read(path)]


def kinds(emb):
    return {caveat.kind for caveat in emb.caveats}


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: write("1.csv", rows),
        lambda rows: write("1.csv", sorted(rows, key=lambda row: row["label"]), "cp1252", delimiter=";"),
        lambda rows: write("1.txt", rows, "utf-16", delimiter="\t"),
        lambda rows: write("1.csv", [row | {"id": int(row["id"]), "round": "1.0", "example": "?"} for row in rows]),
        lambda rows: write("1.csv", [{"Notes": ""} | {k.upper(): row[k] for k in reversed(row)} for row in rows]),
        lambda rows: write("1.csv", [{key: row[key] for key in ("id", "label", "role")} for row in rows]),
    ],
)
def test_a_sheet_comes_back_whole_from_a_spreadsheet(saved):
    rows = filled()
    emb = with_sheets(POOL, [saved(rows)])
    assert sorted(zip(emb.ids, emb.labels, emb.roles, strict=True)) == sorted(
        (row["id"], row["label"], row["role"]) for row in rows
    )
    np.testing.assert_array_equal(emb.features, DATA.features[emb.ids.astype(int)])
    assert (len(emb.unlabelled), emb.rounds) == (360, Rounds(1))


def test_a_sheet_holds_no_guess_and_no_formula_and_is_never_replaced():
    filled()
    before = Path("1.csv").read_bytes()
    assert all(row["label"] == "" and row["example"].startswith("'=") for row in read("1.csv"))
    with pytest.raises(InputError, match="never replaced"):
        suggest(POOL).to_csv("1.csv")
    assert Path("1.csv").read_bytes() == before


def test_an_earlier_blank_test_row_is_an_error_and_later_ones_are_still_to_do():
    rows = filled()
    tests = [row for row in rows if row["role"] == "test"]
    tests[2]["label"] = tests[8]["label"] = tests[9]["label"] = ""
    emb = with_sheets(POOL, write("1.csv", rows[::-1]))
    assert emb.rounds.blank_tests == 1 and "skipped_test_rows" in kinds(emb)
    assert emb.rounds.open_tests == 2 and shotcast.validate(emb).guarantee is None
    again = suggest(emb, count=3, test=3)
    assert emb.unlabelled.ids[again.rows].tolist() == [tests[place]["id"] for place in (2, 8, 9)] and again.round == 2


def test_a_chosen_row_cannot_be_made_a_test_row():
    rows = [row | {"role": "test"} for row in filled()]
    assert (with_sheets(POOL, write("1.csv", rows)).roles == "test").sum() == 10
    emb = with_sheets(POOL, write("1.csv", [row | {"key": ""} for row in rows]))
    assert (emb.roles == "test").sum() == 10 and "not_test_rows" in kinds(emb)


def test_spellings_are_merged_slips_are_named_and_new_classes_are_kept():
    rows = filled()
    cards = [row for row in rows if row["label"] == "lost card"]
    cards[0]["label"], cards[1]["label"], cards[2]["label"] = " Lost_Card", "lost crad", "refund"
    emb = with_sheets(POOL, write("1.csv", rows))
    assert set(emb.classes) == {*LABELS, "lost crad", "refund"} and len(emb) == 40
    (slip,) = (caveat for caveat in emb.caveats if caveat.kind == "misspelt_labels")
    assert "'lost crad' for 'lost card'" in slip and "refund" not in slip


def test_a_later_round_corrects_a_label_and_one_round_must_agree_with_itself():
    rows = filled()
    write("1.csv", rows)
    emb = with_sheets(POOL, [write("2.csv", [rows[0] | {"label": "other", "round": 2}]), "1.csv"])
    assert emb.labels[emb.ids == rows[0]["id"]] == ["other"] and "label_corrected" in kinds(emb)
    with pytest.raises(InputError, match="Make them agree"):
        with_sheets(POOL, ["1.csv", write("copy.csv", [rows[0] | {"label": "other"}])])


def test_another_pool_and_a_sorted_column_are_refused():
    rows = filled()
    with pytest.raises(InputError, match="another example under that id"):
        with_sheets(Unlabelled(DATA.features, IDS, examples=TEXTS[::-1]), write("1.csv", rows))
    ids = sorted(row["id"] for row in rows)
    with pytest.raises(InputError, match="Sort whole rows"):
        with_sheets(POOL, write("1.csv", [row | {"id": name} for row, name in zip(rows, ids, strict=True)]))


GROUPS = np.arange(len(DATA)) // 2
POOLS = {
    "bare features": Unlabelled(DATA.features),
    "groups with labels": Embeddings(
        DATA.features[:200:2], LABELS[:200:2], groups=GROUPS[:200:2], unlabelled=Unlabelled(DATA.features, IDS, GROUPS)
    ),
}


@pytest.mark.parametrize("name", POOLS)
def test_rounds_of_sheets_keep_to_one_reserve(name):
    given = POOLS[name]
    for turn in (1, 2):
        write(f"{turn}.csv", filled(given, f"{turn}.csv"))
        given = with_sheets(POOLS[name], sorted(Path().glob("*.csv")))
        assert ((given.roles == "test").sum(), given.rounds) == (10 * turn, Rounds(turn))


@pytest.mark.parametrize(("version", "random"), [(1, 0), (2, 2), (3, 2)])
def test_each_version_of_a_sheet_opens(version, random):
    emb = with_sheets(POOL, Path(__file__).parents[1] / "samples" / f"sheet-v{version}.csv")
    assert (emb.roles == "random").sum() == random
    assert dict(zip(emb.ids, emb.labels, strict=True)).items() <= TRUTH.items()
    assert (len(emb), (emb.roles == "test").sum(), emb.rounds) == (8, 3, Rounds(1))


def test_a_stored_sheet_of_tags_opens():
    emb = with_sheets(POOL, Path(__file__).parents[1] / "samples" / "sheet-v3-tags.csv")
    assert sorted(map(list, emb.labels)) == [[], ["café"], ["café", "top up"]]


def test_the_loop_runs_on_the_commands_that_it_prints(capsys):
    POOL.save("pile.safetensors")
    command = "shotcast suggest pile.safetensors --count 40 --test 25 --target 0.9"
    for turn in (1, 2, 3, 4):
        assert main(shlex.split(command)[1:]) == 0
        lines = capsys.readouterr().out.splitlines()
        if any("You can stop" in line for line in lines):
            break
        command = lines[-2].removeprefix("For the next round: ")
        write(f"round-{turn}.csv", [row | {"label": TRUTH[row["id"]]} for row in read(f"round-{turn}.csv")])
    assert turn == 3  # 50 right of 50 prove 90% at a sixth of delta, and 25 of 25 do not at half of it
    assert main(shlex.split(lines[-1].removeprefix("Or to finish: shotcast "))) == 0
    promise = FewShotClassifier.load("model.classifier").guarantee_
    assert (promise.delta, promise.error_bound) == (0.05, pytest.approx(1 - (0.05 / 6) ** (1 / 50)))

    sheets = ["pile.safetensors", "round-2.csv", "round-1.csv"]
    assert main(["validate", *sheets, "--looks", "2", "--json", "two.json"]) == 0
    assert shotcast.load_result("two.json")["guarantee"]["spent"] == 0.025
    assert main(["validate", *sheets, "--looks", "1"]) == 0 and "past the 1 planned" in capsys.readouterr().out
    assert main(["suggest", *sheets, "--out", "round-1.csv"]) == 2 and read("round-1.csv")[0]["label"]
