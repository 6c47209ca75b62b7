"""Files and folders as other tools write them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import CODES, LABELS, NAMES, SERIES, TEXTS, X, by_row, caveat, numbered, png, table, write

from shotcast import InputError, embed, load

ROWS = dict(enumerate(LABELS))
VECTORS = pa.table({"embedding": X.tolist(), "label": LABELS})
HUGGING_FACE = {"huggingface": json.dumps({"info": {"features": {"label": {"names": NAMES, "_type": "ClassLabel"}}}})}


def same(emb):
    assert sorted(zip(emb.features.tolist(), emb.labels.tolist(), strict=True)) == sorted(
        zip(X.tolist(), LABELS, strict=True)
    )


def test_folders_of_shards(tmp_path):
    for place, name in enumerate(["train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"]):
        pq.write_table(VECTORS.slice(4 * place, 4), write(tmp_path / "hub" / "data" / f"{name}.parquet", ""))
    write(tmp_path / "hub" / "README.md", "A card")
    same(emb := load(tmp_path / "hub"))
    assert (emb.features[emb.roles == "test"].tolist(), emb.caveats) == (X[8:].tolist(), ())
    same(emb := load(tmp_path / "hub", test=tmp_path / "hub" / "data" / "test-00000-of-00001.parquet"))
    assert (emb.roles.tolist(), emb.caveats) == (["random"] * 8 + ["test"] * 4, ())
    second = tmp_path / "hub" / "data" / "train-00001-of-00002.parquet"
    assert load(tmp_path / "hub", test=second).roles.tolist() == ["random"] * 8 + ["test"] * 4
    pq.write_table(VECTORS.drop_columns("label"), tmp_path / "hub" / "other.parquet")
    with pytest.raises(InputError, match="different columns"):
        load(tmp_path / "hub")
    second.unlink()
    with pytest.raises(InputError, match=r"only 1 of the 2 shards train-\*-of-00002. Fetch the rest"):
        load(tmp_path / "hub")

    pq.write_to_dataset(pa.table({**SERIES, "label": LABELS}), tmp_path / "spark", ["label"])
    write(tmp_path / "spark" / "_SUCCESS", "")
    same(load(tmp_path / "spark"))


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_data_set_saved_to_disk(tmp_path, writer):
    rows = pa.table({"embedding": [*X.tolist(), [1.0] * 4], "label": [*CODES, -1]}, metadata=HUGGING_FACE)
    for name in ("data-00000-of-00001.arrow", "cache-1f.arrow"):
        with writer(tmp_path / name, rows.schema) as file:
            file.write_table(rows, 5)
    write(tmp_path / "state.json", "{}")
    same(emb := load(tmp_path))
    assert len(emb.unlabelled) == 1


def test_images_as_bytes_in_a_table(tmp_path):
    for images in ([{"bytes": png(row), "path": "gone.png"} for row in ROWS], [png(row) for row in ROWS]):
        pq.write_table(pa.table({"image": images, "label": CODES}, metadata=HUGGING_FACE), tmp_path / "a.parquet")
        assert by_row(embed(tmp_path / "a.parquet", numbered)) == ROWS
        with pytest.raises(InputError, match="To embed 'image', give --encoder"):
            load(tmp_path / "a.parquet")


RECORDS = [{"z": x, "kind": label} for x, label in zip(X.tolist(), LABELS, strict=True)]
DOCUMENTS = {
    "pandas columns": {"z": dict(enumerate(X.tolist())), "kind": ROWS},
    "pandas wide": {**{place: dict(enumerate(X[:, place])) for place in range(4)}, "label": ROWS},
    "pandas index": dict(enumerate(RECORDS)),
    "pandas index of names": {f"r{row}": record for row, record in enumerate(RECORDS)},
    "pandas split": {
        "columns": [0, 1, 2, 3, "label"],
        "index": [*ROWS],
        "data": [[*x, y] for x, y in zip(X, LABELS, strict=True)],
    },
    "pandas table": {"schema": {"fields": []}, "data": RECORDS},
    "pairs": [list(record.values()) for record in RECORDS],
    "under a key": {"version": 2, "classes": NAMES, "rows": RECORDS},
    "under splits": {"train": RECORDS[:6], "test": RECORDS[6:]},
    "lists of one label": [{"z": record["z"], "labels": [record["kind"]]} for record in RECORDS],
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_json_documents(tmp_path, name):
    same(emb := load(write(tmp_path / "a.json", json.dumps(DOCUMENTS[name]))))
    assert emb.roles.tolist() == ["random"] * 6 + ["test" if name == "under splits" else "random"] * 6


def test_json_that_has_to_be_saved_another_way(tmp_path):
    nested = [{"text": text, "annotations": [{"result": []}]} for text in TEXTS]
    for document, message in ((nested, "Export it as CSV"), ({"a": RECORDS, "b": RECORDS}, "rows under 'a', 'b'")):
        with pytest.raises(InputError, match=message):
            embed(write(tmp_path / "a.json", json.dumps(document)), numbered)


def test_an_array_for_each_class_and_one_hot_labels(tmp_path):
    np.savez(tmp_path / "a.npz", **{name: X[code == CODES] for code, name in enumerate(NAMES)})
    same(emb := load(tmp_path / "a.npz"))
    assert "'fern', 'moss', 'oak'" in caveat(emb, "labels_guessed")
    np.savez(tmp_path / "a.npz", z=X, y=np.eye(3)[CODES], class_names=NAMES)
    same(load(tmp_path / "a.npz"))
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "x_labels.npy", np.eye(3)[CODES])
    assert load(tmp_path / "x.npy").labels.tolist() == CODES.tolist()
    np.savez(tmp_path / "a.npz", train=X[:5], bus=X[5:])
    assert load(tmp_path / "a.npz").counts.tolist() == [7, 5]
    np.savez(tmp_path / "a.npz", features=X, labels=0.5 * np.eye(3)[CODES])
    with pytest.raises(InputError, match="one value for each row"):
        load(tmp_path / "a.npz")


def test_texts_in_two_files_in_folders_and_for_fasttext(tmp_path):
    lines = write(tmp_path / "seq.in", "\n".join(TEXTS))
    assert by_row(embed(lines, numbered, label=write(tmp_path / "label", "\n".join(LABELS)))) == ROWS
    marked = write(tmp_path / "a.txt", "".join(f"__label__{ROWS[row]} {TEXTS[row]}\n" for row in ROWS))
    assert by_row(embed(marked, numbered)) == ROWS
    for row, label in ROWS.items():
        write(tmp_path / "news" / label / f"{row}{'.txt' * (row % 2)}", TEXTS[row] + "\n")
    assert by_row(embed(tmp_path / "news", numbered)) == ROWS


@pytest.mark.parametrize(("column", "spell"), [("id", "{}"), ("Image", "p{}"), ("file", "p{}.png")])
def test_a_table_that_names_images_with_no_folder(tmp_path, column, spell):
    for row in ROWS:
        for folder, shown in (("train_images", row), ("test_images", 0)):
            write(tmp_path / folder / f"{spell.format(row).removesuffix('.png')}.png", png(shown))
    path = table(tmp_path / "train.csv", **{column: map(spell.format, ROWS)}, label=LABELS)
    assert by_row(embed(path, numbered)) == ROWS
    with pytest.raises(InputError, match="could be"):
        embed(path.rename(tmp_path / "all.csv"), numbered)


def test_ids_beside_texts_are_not_taken_for_images(tmp_path):
    for row in ROWS:
        write(tmp_path / f"{row}.png", png(0))
    assert by_row(embed(table(tmp_path / "a.csv", id=ROWS, tweet=TEXTS, label=LABELS), numbered)) == ROWS


def test_a_folder_of_images_with_tables_of_labels(tmp_path):
    for split, rows in (("train", range(7)), ("test", range(7, 12))):
        for row in rows:
            write(tmp_path / "a" / split / f"{row - rows[0]}.png", png(row))
        names = [f"{row - rows[0]}.png" for row in rows]
        table(tmp_path / "a" / split / "metadata.csv", file_name=names[::-1], label=[ROWS[row] for row in rows][::-1])
    write(tmp_path / "a" / "train" / "unlisted.png", png(20))
    emb = embed(tmp_path / "a", numbered)
    assert (by_row(emb), emb.unlabelled.ids.tolist()) == (ROWS, ["train/unlisted.png"])
    assert sorted(emb.features[emb.roles == "test", 0]) == [7, 8, 9, 10, 11]
    sheet = table(tmp_path / "b.csv", photo=[4, 3, 2, 1, 0], label=[*"abbba"])
    assert embed(tmp_path / "a" / "test", numbered, metadata=sheet).labels.tolist() == [*"abbba"]


@pytest.mark.parametrize("folder", ["test/images", "test1", "train/unsup"])
def test_files_in_no_class_are_unlabelled(tmp_path, folder):
    for row, label in ROWS.items():
        write(tmp_path / "train" / label / f"{row}.png", png(row))
    write(tmp_path / folder / "a.png", png(20))
    emb = embed(tmp_path, numbered)
    assert (by_row(emb), len(emb.unlabelled)) == (ROWS, 1) and f"{folder}/a.png" in caveat(emb, "unlabelled_rows")


def test_classes_that_are_named_after_splits(tmp_path):
    for row, label in enumerate(["freight_train", "night_train"]):
        write(tmp_path / label / "a.png", png(row))
    assert embed(tmp_path, numbered).classes == ("freight_train", "night_train")
