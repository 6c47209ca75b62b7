"""Tags, in each form that tools and people save them."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import SERIES, TEXTS, X, table, write

from shotcast import InputError
from shotcast.data.read.loading import read_either, read_unasked
from shotcast.data.rows import Layout
from shotcast.data.tags import TagSet

NAMES = ["card", "fee", "refund"]
MATRIX = np.array([[bits >> 2, bits >> 1 & 1, bits & 1] for bits in (4, 6, 0, 3, 1, 5, 2, 7, 4, 0, 6, 1)])
LISTS = [[name for name, one in zip(NAMES, row, strict=True) if one] for row in MATRIX]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tags(path, **options):
    rows = read_either(path, Layout(**options))
    assert (rows.values == TEXTS) if rows.raw else (rows.values.tolist() == X.tolist())
    return [None if blank else list(each) for each, blank in zip(rows.labels, rows.having("unlabelled"), strict=True)]


def csv(cells, name="a.csv"):
    return table(Path(name), text=TEXTS, label=cells)


def records(name, lines, whole=False):
    return write(Path(name), json.dumps(list(lines)) if whole else "\n".join(map(json.dumps, lines)))


def parquet(labels, **more):
    pq.write_table(pa.table({"embedding": X.tolist(), "labels": labels}, **more), "a.parquet")
    return Path("a.parquet")


def arrays(**parts):
    np.savez("a.npz", features=X, **parts)
    return Path("a.npz")


def columns(yes, no, prefix="", **content):
    cells = {prefix + name: [yes if one else no for one in MATRIX[:, place]] for place, name in enumerate(NAMES)}
    return table(Path("a.csv"), id=range(12), **(content or {"text": TEXTS}), **cells)


def studio(chosen):
    return chosen[0] if len(chosen) == 1 else {"choices": chosen} if chosen else ""


ROWS = list(zip(TEXTS, LISTS, strict=True))
NUMBERS = [np.flatnonzero(row).tolist() for row in MATRIX]
HUB = {"huggingface": json.dumps({"info": {"features": {"labels": {"feature": {"names": NAMES}}}}})}
FORMS = {
    "JSON Lines": lambda: records("a.jsonl", ({"text": text, "labels": each, "fold": 0} for text, each in ROWS)),
    "JSON": lambda: records("a.json", ({"text": text, "tags": each} for text, each in ROWS), whole=True),
    "Parquet": lambda: parquet(LISTS),
    "Hugging Face's numbers": lambda: parquet(NUMBERS, metadata=HUB),
    "a matrix with names": lambda: arrays(labels=MATRIX, class_names=NAMES),
    "printed by Python": lambda: csv(map(str, LISTS)),
    "printed by NumPy": lambda: csv(str(np.array(each)) for each in LISTS),
    "printed as JSON": lambda: csv(map(json.dumps, LISTS)),
    "joined, with a word for none": lambda: csv("; ".join(each) or "None" for each in LISTS),
    "0 and 1": lambda: columns(1, 0),
    "0.0 and 1.0 beside features": lambda: columns("1.0", "0.0", **SERIES),
    "yes and no, and a text of any name": lambda: columns("Yes", "no", comment_text=TEXTS),
    "exponents": lambda: columns("1.00E+00", "0.00E+00"),
    "true and false": lambda: columns(True, False),
    "Label Studio's CSV": lambda: table(
        Path("a.csv"),
        annotation_id=range(12),
        text=TEXTS,
        topic=[json.dumps(each) if isinstance(each, dict) else each for each in map(studio, LISTS)],
    ),
    "Label Studio's JSON-MIN": lambda: records(
        "a.json", ({"text": text, "annotation_id": 1, "topic": studio(each) or None} for text, each in ROWS), whole=True
    ),
    "Label Studio's JSON": lambda: records(
        "a.json",
        (
            {"data": {"text": text}, "annotations": [{"result": [{"type": "choices", "value": {"choices": each}}]}]}
            for text, each in ROWS
        ),
        whole=True,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_tags_with_no_flag(form):
    assert tags(FORMS[form]()) == LISTS


def test_null_is_not_labelled_and_an_empty_list_is_no_tag():
    assert tags(parquet([None, *LISTS[1:]])) == [None, *LISTS[1:]]
    assert tags(csv(["", *map(str, LISTS[1:])])) == [None, *LISTS[1:]]
    assert tags(parquet(single := [each[:1] for each in LISTS])) == single
    assert read_either(parquet(single), Layout(blank="unlabelled")).labels[:3].tolist() == ["card", "card", None]
    assert tags(parquet(NUMBERS)) == tags(arrays(labels=MATRIX)) == NUMBERS


@pytest.mark.parametrize(
    "save",
    [*(lambda mark=mark: csv(map(mark.join, LISTS)) for mark in ("#", ",", " | ", ";")), lambda: columns("x", "")],
)
def test_what_a_blank_means_is_asked(save):
    with pytest.raises(InputError, match=r"lines 4, 11.*--blank no-tag.*--blank unlabelled"):
        tags(save())
    assert tags(save(), blank="no-tag") == LISTS
    assert tags(save(), blank="unlabelled") == [each or None for each in LISTS]


@pytest.mark.parametrize(
    "cells", [["a", "b", "a|c"], ["Food", "Drink", "Food, Drink"], ["a;b", "b;c", "d;e"], ["1,2", "2,5", "1,5"]]
)
def test_a_mark_that_may_be_part_of_a_name_is_asked_about(cells):
    with pytest.raises(InputError, match=r"--separator '[|,;]'.*--separator none"):
        tags(csv(cells * 4))
    assert read_either(csv(cells * 4), Layout(separator="none")).labels.tolist() == cells * 4
    mark = next(letter for letter in cells[2] if not letter.isalnum())
    assert tags(csv(cells * 4), separator=mark)[2] == sorted(part.strip() for part in cells[2].split(mark))


@pytest.mark.parametrize(
    "cells", [["C#", "F#", "C"], ["home|bed", "home|bath", "toys|ball"], ["Bend, OR", "Salem, OR", "Ely, NV"]]
)
def test_names_with_a_mark_stay_whole(cells):
    assert read_either(csv(cells * 4), Layout()).labels.tolist() == cells * 4


def test_columns_are_picked_by_pattern_and_a_blank_among_zeros_is_unknown():
    path = columns(1, 0, "is_", text=TEXTS, urgent=[1, 0] * 6)
    assert tags(path, label="is_*") == [[f"is_{name}" for name in each] for each in LISTS]
    assert tags(path, label="is_fee,urgent")[:2] == [["urgent"], ["is_fee"]]
    write(path, path.read_text().replace(",1,1,0,0\n", ",1,1,,0\n", 1).replace(",1,0,0,0\n", ",1,,,\n"))
    rows = read_either(path, Layout(label="is_*"))
    assert rows.labels[0] == TagSet(("is_card",), ("is_fee",)) and rows.having("unlabelled").nonzero()[0].tolist() == [
        2
    ]
    with pytest.raises(InputError, match="line 2: 'a fern seen, on day' in 'text' is neither a yes nor a no"):
        tags(path, label="is_fee,text")


def test_a_slip_does_not_drop_a_column_from_the_tags():
    path = columns(1, 0)
    with pytest.raises(InputError, match="line 2: 'maybe' in 'refund'"):
        tags(write(path, path.read_text().replace(",1,0,0\n", ",1,0,maybe\n", 1)))


def test_columns_with_one_yes_a_row_are_one_label():
    path = table(Path("a.csv"), text=TEXTS, spam=[1, 0, 0] * 4, ham=[0, 1, 1] * 4)
    assert read_either(path, Layout()).labels.tolist() == ["spam", "ham", "ham"] * 4


def test_a_row_for_each_text_and_tag_is_asked_about_and_gathered():
    lines = [(name, text, name in each) for name in NAMES for text, each in ROWS][:-1]
    path = table(Path("a.csv"), **dict(zip(("category", "text", "label"), zip(*lines, strict=True), strict=True)))
    with pytest.raises(InputError, match=r"--tag 'category'.*--label 'label'"):
        tags(path)
    assert tags(path, tag="category") == [*LISTS[:11], []]
    assert read_either(path, Layout(tag="category")).labels[11] == TagSet((), ("refund",))
    assert read_either(path, Layout(label="label")).classes == {"True", "False"}
    write(path, path.read_text() + f'card,"{TEXTS[0]}",False\n')
    with pytest.raises(InputError, match="line 37: an earlier row says the opposite of 'card'"):
        tags(path, tag="category")
    described = table(Path("a.csv"), category=NAMES * 4, text=TEXTS, label=[0, 1] * 6)
    assert read_either(described, Layout()).classes == {"0", "1"}


def test_tags_are_spelt_alike_and_a_test_file_follows_the_first():
    first, test = csv(map(str, LISTS)), csv(["Card", "fee ", "nan"] * 4, "test.csv")
    with pytest.raises(InputError, match="--label-case merge"):
        read_unasked(first, Layout(test=test))
    assert read_unasked(first, Layout(test=test, label_case="merge"))[1].labels[:3].tolist() == [
        TagSet(("card",)),
        TagSet(("fee",)),
        None,
    ]


def test_fasttext_lines_with_several_labels():
    lines = [" ".join([*(f"__label__{name}" for name in each), text]) for text, each in ROWS]
    assert tags(write(Path("a.txt"), "\n".join(lines))) == [each or None for each in LISTS]


def test_nlupp_reads_with_no_flag(data):
    rows = read_either(data / "nlupp" / "hotels.jsonl", Layout())
    with open(data / "nlupp" / "hotels.jsonl", encoding="utf-8") as file:
        assert [set(each) for each in rows.labels] == [set(json.loads(line)["labels"]) for line in file]
    assert (len(rows.classes), rows.having("unlabelled").any(), rows.caveats) == (40, False, ())
