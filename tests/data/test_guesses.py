"""Where a reader chooses, joins or drops, it says so or asks."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import CODES, LABELS, NAMES, SERIES, TEXTS, X, caveat, kinds, table, write

from shotcast import InputError, load
from shotcast.data.read.loading import read_either
from shotcast.data.rows import Layout

SENSORS = dict(zip(["speed", "Heat", "load", "y"], X.T, strict=True))
FILES = [f"shot {row}.jpg" for row in range(12)]


@given(st.permutations([*SENSORS, "label", "id", "extra"]))
def test_reordering_columns_changes_nothing(tmp_path_factory, order):
    columns = SENSORS | {"label": LABELS, "id": FILES, "extra": X[:, 0] * 2}
    folder = tmp_path_factory.mktemp("order")
    path = table(folder / "new.csv", **{name: columns[name] for name in order})
    emb = load(path)
    assert all(np.array_equal(cells, columns[name]) for name, cells in zip(emb.columns, emb.features.T, strict=True))
    emb.save(folder / "stored")
    for each in (path, folder / "stored"):
        rows = read_either(each, Layout(labelled=False, expected=tuple(SENSORS)))
        assert (rows.values.tolist(), rows.ids.tolist(), rows.caveats) == (X.tolist(), FILES, ())


@given(st.permutations(range(12)), st.sampled_from(["photo", "other name"]))
def test_reordering_a_joined_table_changes_nothing_in_silence(tmp_path_factory, order, key):
    folder = tmp_path_factory.mktemp("join")
    path = table(folder / "a.csv", photo=FILES, **SERIES)
    sheet = table(folder / "sheet.csv", **{key: np.take(FILES, order)}, label=np.take(LABELS, order))
    emb = load(path, metadata=sheet, id=key)
    assert (emb.features.tolist(), emb.labels.tolist(), emb.ids.tolist()) == (X.tolist(), LABELS, FILES)
    if order == sorted(order):
        assert load(path, metadata=sheet).labels.tolist() == LABELS
    else:
        with pytest.raises(InputError, match=f"'photo' in another order.*--id '{key}'"):
            load(path, metadata=sheet)


def test_expected_columns_that_are_missing_or_have_other_names(tmp_path):
    layout = Layout(labelled=False, expected=tuple(SENSORS))
    with pytest.raises(InputError, match="lacks 'load'"):
        read_either(table(tmp_path / "a.csv", SPEED=X[:, 0], heat=X[:, 1], lode=X[:, 2], y=X[:, 3]), layout)
    np.save(tmp_path / "a.npy", X)
    for path in (table(tmp_path / "a.csv", **SERIES), tmp_path / "a.npy"):
        rows = read_either(path, layout)
        assert rows.values.tolist() == X.tolist() and caveat(rows, "columns_by_position").about == "rows"
    path = table(tmp_path / "a.csv", text=LABELS, tweet=TEXTS, likes=X[:, 0])
    assert read_either(path, Layout(labelled=False, expected=("tweet",))).values == TEXTS


def test_a_join_accounts_for_every_row(tmp_path):
    np.savez(tmp_path / "a.npz", features=X, ids=np.arange(12), groups=np.arange(12) // 2)
    sheet = table(tmp_path / "b.csv", id=[99, *range(11, 0, -1)], label=["oak", *LABELS[:0:-1]])
    emb = load(tmp_path / "a.npz", metadata=sheet, id="id")
    assert (emb.labels.tolist(), emb.unlabelled.ids.tolist(), emb.groups[-1]) == (LABELS[1:], ["0"], 5)
    assert "99" in caveat(emb, "ids_unmatched")
    with pytest.raises(InputError, match="more than one row for '0'"):
        load(tmp_path / "a.npz", metadata=table(sheet, id=[0, *range(11)], label=LABELS), id="id")
    path = table(tmp_path / "a.csv", id=range(12), **SERIES)
    with pytest.raises(InputError, match="share no ids"):
        load(path, metadata=table(sheet, id=FILES, label=LABELS), id="id")


def test_a_shared_column_that_disagrees_is_refused(tmp_path):
    path = table(tmp_path / "a.csv", site=[*"aabbccaabbcc"], **SERIES)
    with pytest.raises(InputError, match=r"'site' in .* disagrees.*--id"):
        load(path, metadata=table(tmp_path / "b.csv", site=[*"abcabcabcabc"], label=LABELS))
    corrected = table(tmp_path / "b.csv", site=LABELS)
    assert load(path, "site", metadata=corrected).labels.tolist() == LABELS


@pytest.mark.parametrize("stem", ["label_", "prob_", "logits", "other_"])
@pytest.mark.parametrize("ours", ["emb_", "f"])
def test_a_series_that_gives_the_labels_away_is_no_feature(tmp_path, stem, ours):
    answers = {f"{stem}{code}": (code == CODES) * 9 for code in range(3)}
    features = {f"{ours}{place}": X[:, place] for place in range(4)}
    emb = load(table(tmp_path / "a.csv", **answers, **features, label=LABELS))
    assert emb.features.tolist() == X.tolist() and f"'{stem}0' to '{stem}2'" in caveat(emb, "columns_left_out")


def test_two_series_that_may_both_be_features_are_named(tmp_path):
    path = table(tmp_path / "a.csv", x1=X[:, 0], x2=X[:, 1], y1=X[:, 2], y2=X[:, 3], label=LABELS)
    assert load(path).features.tolist() == X.tolist() and kinds(load(path)) == ["several_series"]
    assert load(path, column="y*,x2").features.tolist() == X[:, [2, 3, 1]].tolist()


def test_a_measurement_that_is_named_like_an_id(tmp_path):
    emb = load(table(tmp_path / "a.csv", refractive_index=X[:, 0], pulse=X[:, 1], label=LABELS))
    assert (emb.features.tolist(), emb.caveats) == (X[:, :2].tolist(), ())
    emb = load(table(tmp_path / "a.csv", uv_index=np.arange(12) % 5, key=X[:, 0], pulse=X[:, 1], label=LABELS))
    assert emb.columns == ("pulse",) and "'key', 'uv_index'" in caveat(emb, "columns_left_out")


@pytest.mark.parametrize("spell", ["({})", "{}-", "${}", "{} %", "{} kg", "I saw {} of them today"])
def test_a_column_that_is_not_read_as_numbers_is_named(tmp_path, spell):
    emb = load(table(tmp_path / "a.csv", **SENSORS, price=map(spell.format, abs(X[:, 0])), label=LABELS))
    assert emb.columns == tuple(SENSORS) and "'price'" in caveat(emb, "columns_left_out")


@pytest.mark.parametrize("name", ["attention_mask", "input_ids", "ner_tags"])
def test_tokens_are_no_features(tmp_path, name):
    pq.write_table(
        pa.table({"text": TEXTS, name: np.eye(3, dtype=int)[CODES].tolist(), "label": LABELS}), tmp_path / "a"
    )
    with pytest.raises(InputError, match="To embed 'text', give --encoder"):
        load(tmp_path / "a")


@pytest.mark.parametrize("value", ["-1", "NA", "None", "?", "-100"])
def test_a_value_that_may_stand_for_no_label(tmp_path, value):
    path = table(tmp_path / "a.csv", **SERIES, label=[value, value, *LABELS[2:]])
    assert repr(value) in caveat(load(path), "placeholder_label") and "--no-label" in load(path).caveats[0]
    load(path).save(tmp_path / "stored")
    for each in (path, tmp_path / "stored"):
        emb = load(each, no_label=value)
        assert (emb.classes, emb.unlabelled.features.tolist()) == (tuple(NAMES), X[:2].tolist())


def test_a_second_column_of_text_is_named_and_can_be_joined(tmp_path):
    path = table(tmp_path / "a.csv", subject=[f"Re: my {name}" for name in LABELS], body=TEXTS, label=LABELS)
    assert "--column 'subject,body'" in caveat(read_either(path, Layout()), "columns_left_out")
    rows = read_either(path, Layout(column="subject,body"))
    assert (rows.values[1], rows.columns) == (f"Re: my moss\n{TEXTS[1]}", ("subject", "body"))


@pytest.mark.parametrize(("word", "encoding"), [("łódź", "cp1250"), ("кошка", "cp1251"), ("año", "cp1252")])
def test_text_that_is_not_unicode_says_what_was_assumed(tmp_path, word, encoding):
    path = write(tmp_path / "a.csv", f"label,f0\n{word},1.5\nb,2.5\n".encode(encoding))
    assert "Windows-1252" in (note := caveat(load(path), "encoding_assumed")) and "--encoding" in note
    emb = load(path, encoding=encoding)
    assert (emb.labels[0], emb.caveats) == (word, ())
    for wrong in ("utf-8", "no-such", "hex"):
        with pytest.raises(InputError, match="Check --encoding"):
            load(path, encoding=wrong)


@given(st.text(st.characters(categories=["L", "S", "P"]), min_size=1), st.sampled_from(["utf-8", "utf-16"]))
def test_any_unicode_comes_back_as_it_was(tmp_path_factory, text, encoding):
    path = write(tmp_path_factory.mktemp("text") / "a.txt", f"{text}\ncafÃ© ░▒\n".encode(encoding))
    rows = read_either(path, Layout(labelled=False))
    assert (rows.values, rows.caveats) == ([text, "cafÃ© ░▒"], ())


def test_a_changed_byte_in_an_uncompressed_npz_is_refused(tmp_path):
    np.savez(path := tmp_path / "a.npz", features=np.full((9000, 2), 0.25), labels=np.arange(9000) % 2)
    whole = path.read_bytes()
    path.write_bytes(whole[:70_000] + b"\1" + whole[70_001:])
    with pytest.raises(InputError, match=r"damaged.*CRC"):
        load(path)


def test_so_is_one_in_a_torch_file(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"features": torch.full((900, 2), 0.25), "labels": [0, 1] * 450}, path := tmp_path / "a.pt")
    path.write_bytes(path.read_bytes().replace(np.float32(0.25).tobytes(), bytes(4), 1))
    with pytest.raises(InputError, match=r"damaged.*checksum"):
        load(path)


def test_an_npz_that_would_not_fit_in_memory_is_refused_from_its_header(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", features=np.zeros((1000, 1000), np.int8), labels=np.arange(1000) % 2)
    monkeypatch.setattr("os.sysconf", lambda name: 2000)  # 4 MB: room for the bytes, but not for them as floats too
    monkeypatch.setattr(np.lib.format, "read_array", lambda *given, **options: pytest.fail("It was unpacked."))
    with pytest.raises(InputError, match="more memory than there is"):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize("column", ["label", "id", "ward"])
def test_one_long_name_does_not_widen_the_rest(tmp_path, column):
    rows = np.arange(4000)
    cells = {"label": [f"c{row % 3}" for row in rows], "id": [f"r{row}" for row in rows], "ward": [*"ab" * 2000]}
    cells[column][5] = "long" * 1250
    path = table(tmp_path / "a.csv", **cells, f0=rows / 7, f1=rows % 11 / 3)
    load(table(tmp_path / "first.csv", **SERIES, label=LABELS)).save(tmp_path / "b")  # so that imports are not counted
    tracemalloc.start()
    load(path, group="ward").save(tmp_path / "b")
    emb = load(tmp_path / "b")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [each.tolist() for each in (emb.labels, emb.ids, emb.groups)] == list(cells.values())
    assert peak < 8e6  # one array of NumPy's own strings would take 80 MB
