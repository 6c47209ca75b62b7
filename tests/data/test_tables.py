import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotcast import InputError, load
from shotcast.data.read.loading import read_either
from shotcast.data.rows import Layout

X = np.random.default_rng(0).normal([0, -30, 1500], size=(8, 3)).round(4)
Y = ["café", "NA", "007", "7"] * 2
TEXTS = ["Where is it?", 'I said "no", twice', "two\nlines", "Crème; brûlée", "1,234.50 €", "it\u2019s", "a\tb", "end"]


def text(rows, delimiter=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return file.getvalue()


def wide(**columns):
    columns = {"label": Y, "f0": X[:, 0], "f1": X[:, 1], "f2": X[:, 2], **columns}
    columns = {name: cells for name, cells in columns.items() if cells is not None}
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        content = text(content) if isinstance(content, list) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def same(emb, caveats=0):
    np.testing.assert_array_equal(emb.features, X)
    assert emb.labels.tolist() == Y
    assert len(emb.caveats) == caveats


def commas(rows):
    return [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows]


WAYS_TO_SAVE = {
    "clean": text,
    "tabs": lambda rows: text(rows, "\t"),
    "bars": lambda rows: text(rows, "|"),
    "semicolons and decimal commas": lambda rows: text(commas(rows), ";"),
    "quoted decimal commas": lambda rows: text(commas(rows)),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda rows: text(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: text(rows, "\t").encode("utf-16"),
    "utf-16 with no mark": lambda rows: text(rows).encode("utf-16-be"),
    "windows-1252": lambda rows: text(rows).encode("cp1252"),
    "crlf": lambda rows: text(rows).replace("\n", "\r\n"),
    "cr": lambda rows: text(rows).replace("\n", "\r"),
    "no last line end": lambda rows: text(rows).rstrip(),
    "title": lambda rows: "My export\n\n" + text(rows),
    "padded title": lambda rows: text([["Export, March"] + [""] * (len(rows[0]) - 1), *rows], ";"),
    "separator line": lambda rows: "sep=;\n" + text(rows, ";"),
    "empty rows": lambda rows: text([[], *rows[:3], [], [""] * len(rows[0]), *rows[3:], [" "]]),
    "header in another case": lambda rows: text([[f" {name.upper()} " for name in rows[0]], *rows[1:]]),
    "trailing delimiter": lambda rows: text([[*row, ""] for row in rows]),
    "joined files": lambda rows: text(rows[:5]) + "\ufeff" + text([rows[0], *rows[5:]]),
    "columns reversed": lambda rows: text([row[::-1] for row in rows]),
    "pandas index": lambda rows: text([[place - 1 if place else "", *row] for place, row in enumerate(rows)]),
    "padded with NUL": lambda rows: text(rows).replace("NA", "NA\0", 1),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_every_way_to_save_gives_the_clean_result(saved, way):
    assumed = int(way == "windows-1252")
    same(load(saved(WAYS_TO_SAVE[way](wide()))), assumed)
    same(load(saved(WAYS_TO_SAVE[way]([["vector", "class"], *zip(map(str, X.tolist()), Y, strict=True)]))), assumed)
    rows = read_either(saved(WAYS_TO_SAVE[way]([["text", "intent"], *zip(TEXTS, Y, strict=True)])), Layout())
    assert (rows.values, rows.labels.tolist(), len(rows.caveats)) == (TEXTS, Y, assumed)


@pytest.mark.parametrize(
    "spell",
    [
        lambda vector: f"[{vector[0]} {vector[1]}\n {vector[2]}]",
        lambda vector: " ".join(map(str, vector)),
        lambda vector: ",".join(map(str, vector)),
        lambda vector: ";".join(map(str, vector)).replace(".", ","),
        lambda vector: "{" + ",".join(map(str, vector)) + "}",
        lambda vector: f"array({vector.tolist()}, dtype=float32)",
        lambda vector: f"tensor([{vector.tolist()}], device='cuda:0')",
        lambda vector: str(list(vector)),
    ],
)
def test_a_vector_in_one_cell(saved, spell):
    same(load(saved([["date", "z", "label"], *zip(["2024-01-02"] * 8, map(spell, X), Y, strict=True)])))


def test_parquet_and_json(tmp_path, saved):
    ids = list(range(10, 18))
    for vectors in (pa.array(X.tolist()), pa.array(X.tolist(), pa.list_(pa.float64(), 3))):
        columns = {"id": ids, "embedding": vectors, "label": pa.array(Y).dictionary_encode(), "text": TEXTS}
        pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=3)
        emb = load(tmp_path / "a.parquet")
        same(emb)
        assert (emb.ids.tolist(), emb.examples) == (ids, tuple(TEXTS))
    columns = {"__index_level_0__": ids, "meta": [{"label": y} for y in Y], **{str(n): X[:, n] for n in range(3)}}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    same(load(tmp_path / "a.parquet"))

    records = [{"values": x, "metadata": {"label": y}} for x, y in zip(X.tolist(), Y, strict=True)]
    records[0]["values"] = list(map(str, records[0]["values"]))
    same(load(saved("\n\n".join(map(json.dumps, records)), "a.jsonl")))
    same(load(saved(json.dumps(records, indent=1), "a.json")))
    same(load(saved(json.dumps({"embeddings": X.tolist(), "labels": Y}), "a.json")))


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "index", "Row", "ImageID", "sample_idx", "fold", "patient"])
def test_an_id_column_is_never_a_feature(saved, name):
    rows = wide(f0=None, f1=None, f2=None, a=X[:, 0], b=X[:, 1], c=X[:, 2], **{name: np.arange(8) * 1.5})
    same(load(saved(rows)))


@pytest.mark.parametrize("values", [range(8), [901, 17, 5, 88, 3, 41, 260, 7], [0, 1, 2, 3] * 2])
def test_nor_is_an_id_or_a_copy_of_the_labels_under_another_name(saved, values):
    emb = load(saved(wide(f0=None, f1=None, f2=None, a=X[:, 0], b=X[:, 1], c=X[:, 2], nummer=values)))
    same(emb, caveats=1)
    assert "not taken as features: 'nummer'" in emb.caveats[0]


def test_numbers_beside_a_series_are_named_and_a_pattern_picks_columns(saved):
    path = saved(wide(age=np.linspace(20, 61.5, 8)))
    same(load(path), caveats=1)
    same(load(path, column="f*"))
    assert load(path, column="*").dimensions == 4


def test_whole_numbers_can_be_features(saved):
    pixels = np.random.default_rng(1).integers(0, 255, (8, 3))
    emb = load(saved([["n", "a", "b", "c", "label"], *([n, *pixels[n], Y[n]] for n in range(8))]))
    np.testing.assert_array_equal(emb.features, pixels)


def test_tables_with_no_header_a_numbered_one_or_r_row_names(saved):
    labels = ["cat", "dog"] * 4
    rows = [[*x, y] for x, y in zip(X, labels, strict=True)]
    named = [["a", "b", "c", "label"], *([f"r{n}", *row] for n, row in enumerate(rows))]
    for content in (rows, [[0, 1, 2, "label"], *rows], named, text(rows, " "), text(rows).replace(",", ", ")):
        emb = load(saved(content))
        np.testing.assert_array_equal(emb.features, X)
        assert emb.labels.tolist() == labels
    bare = read_either(saved(list(zip(TEXTS, labels, strict=True))), Layout())
    assert (bare.values, bare.labels.tolist()) == (TEXTS, labels)


def test_the_label_column_is_found_or_the_candidates_are_listed(saved):
    species = ["fox", "owl"] * 4
    emb = load(saved(wide(label=None, species=species, split=["train"] * 4 + ["test"] * 4)))
    assert emb.labels.tolist() == species and "taken from 'species'" in emb.caveats[0]
    path = saved(wide(label=None, species=species, **{"Fur Colour": list("aaabbbcc")}))
    with pytest.raises(InputError, match="--label one of 'species', 'Fur Colour'"):
        load(path)
    assert load(path, "fur_colour").classes == ("a", "b", "c")
    with pytest.raises(InputError, match=r"no column 'colour'.*'Fur Colour'"):
        load(path, "colour")
    same(load(saved(wide(category=species))))
    with pytest.raises(InputError, match="'class', 'category'"):
        load(saved(wide(label=None, **{"class": Y, "category": species})))


def test_rows_with_no_label_are_counted_whatever_else_they_hold(saved):
    rows = wide()
    emb = load(saved([rows[0], ["", "mm", "mm", "kg"], *rows[1:], [" ", 1, 2, 3]]))
    same(emb, caveats=1)
    assert "unlabelled: lines 2, 11. Left out those with no usable features: line 2." in emb.caveats[0]
    assert emb.unlabelled.features.tolist() == [[1, 2, 3]]


def test_padding_and_the_way_an_accent_is_stored_make_no_class(saved):
    same(load(saved(wide(label=[f" {label} " for label in ["cafe\u0301", *Y[1:]]]))))


def test_groups_are_read_when_named(saved):
    patients = ["01", "01", "1", "1", "b", "b", "c", "c"]
    path = saved(wide(**{"Patient ID": patients}))
    assert load(path, group="patient id").groups.tolist() == patients
    with pytest.raises(InputError, match="no group in 'patient' on line 9"):
        load(saved(wide(patient=[*patients[:7], ""])), group="patient")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,f0,f1\na,1.5,2\nb,1.5\n", "missing or infinite feature on line 3, first in 'f1'"),
        ("label,f0,f1\na,1.5,2\nb,nan,1\n", "missing or infinite feature on line 3, first in 'f0'"),
        ("label,f0,f1\na,1.5,2\nb,#DIV/0!,1\n", "line 3: '#DIV/0!' in 'f0'"),
        ("label,f0,f1,f2\na,1.5,2,\nb,2.5,1,\n", "first in 'f2'"),
        ("label;f0;f1\na;1,234;2\nb;5,678;1\n", "line 2: '1,234' in 'f0'.*thousands"),
        ("label;f0;f1\na;0,5;2\nb;1.234;1\n", "line 3: '1.234' in 'f0'"),
        ("label,f0,f1\na,1.5,2\nb,1,5,2\na,1,2\n", "line 3: 4 cells under a header of 3"),
        ('label,v\na,"[1, 2]"\nb,"[1, 2, 3]"\n', "line 3: 'v' has 3 numbers"),
        ("label,v\na,[1 2 ... 3]\nb,[1 2 ... 4]\n", r"line 2.*'\.\.\.'"),
        ("label,v\na,[1 2 3]\nb,[1 2 3\n", "line 3.*cut short"),
        ('label,text\na,"open\nb,more\na,"shut" here\n', "line 2: a quotation mark is not closed"),
        ("label,f0,label\na,1,b\n", "more than one column named 'label'"),
        ("label,f0\n", "header but no rows"),
        ("\n \n", "no rows"),
        ("text,label,length\nhello,a,5\nbye,b,3\n", "give --encoder"),
        ('{"label": "a", "v": [1, 2]}\n{"label": "b", "v": [1,', "line 2: not JSON"),
        ('{"label": [1], "v": [1, 2]}\n{"label": [0.5, 2], "v": [1, 3]}', "one value for each row"),
    ],
)
def test_what_is_ambiguous_or_broken_gets_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        load(saved(content))


def test_tabs_with_no_quoting(saved):
    rows = read_either(saved('sentence\tlabel\n"Hi" she said\ta\nplain\tb\n', "a.tsv"), Layout())
    assert rows.values == ['"Hi" she said', "plain"]


def test_a_full_row_above_the_header_is_named(saved):
    rows = read_either(saved("Exported,today\ntext,label\nhello,a\nbye,b\n"), Layout())
    assert rows.values == ["hello", "bye"] and "'Exported,today'" in rows.caveats[0]


def test_paths_are_found_from_the_table_with_either_slash(tmp_path, saved):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "é.PNG").touch()
    path = saved([["Bild", "caption", "label"], ["sub\\é.PNG", "one", "a"], ["sub/é.PNG", "two", "b"]])
    with pytest.raises(InputError, match="--column one of 'Bild', 'caption'"):
        read_either(path, Layout())
    rows = read_either(path, Layout(column="bild"))
    assert rows.values == [tmp_path / "sub" / "é.PNG"] * 2 and rows.provenance.modality == "image"


cells = st.text(st.sampled_from("ab7 ,;|\t\n\"'é=#."), min_size=1, max_size=12).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_texts_and_labels_survive(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_text(text([["text", "label"], *rows], delimiter), encoding="utf-8")
    read = read_either(path, Layout(column="text", separator="none"), examples_first=True)
    assert list(zip(read.values, read.labels, strict=True)) == rows


def test_banking77(data):
    rows = read_either(data / "banking77" / "train.csv", Layout())
    with open(data / "banking77" / "train.csv", newline="", encoding="utf-8") as file:
        expected = [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]
    assert list(zip(rows.values, rows.labels, strict=True)) == expected and not rows.caveats
