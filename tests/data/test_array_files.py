import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.numpy import save_file

from shotcast import Embeddings, InputError, Provenance, load

SAMPLES = Path(__file__).parent.parent / "samples"
X = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
Y = np.array(["NA", "007", "7", "NA", "007", "7"])


def same(emb, features=X, labels=Y):
    np.testing.assert_array_equal(emb.features, features)
    assert emb.labels.tolist() == list(labels)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "keys", [("features", "labels"), ("X", "y"), ("embeddings", "targets"), ("arr_0", "arr_1"), ("z", "Label")]
)
def test_npz_with_the_usual_keys(tmp_path, save, keys):
    save(tmp_path / "a.npz", **dict(zip(keys, (X, Y), strict=True)))
    emb = load(tmp_path / "a.npz")
    same(emb)


def test_npz_keeps_ids_groups_texts_and_class_names(tmp_path):
    np.savez(
        tmp_path / "a.npz",
        features=np.asfortranarray(X),
        labels=[2, 0, 1, 2, 0, 1],
        class_names=["007", "7", "NA"],
        ids=np.arange(6) * 3,
        groups=list("aabbcc"),
        texts=list("uvwxyz"),
        paths=np.array([{}] * 6),  # pickled, and not needed
    )
    emb = load(tmp_path / "a.npz")
    same(emb)
    assert (emb.ids[-1], emb.groups[-1], emb.examples[-1]) == (15, "c", "z")


def test_several_arrays_are_listed_and_can_be_chosen(tmp_path):
    np.savez(tmp_path / "a.npz", train=X, test=-X, fine=Y, coarse=list("aabbaa"))
    with pytest.raises(InputError, match="--column one of 'train', 'test'"):
        load(tmp_path / "a.npz")
    with pytest.raises(InputError, match="--label one of 'fine', 'coarse'"):
        load(tmp_path / "a.npz", column="test")
    same(load(tmp_path / "a.npz", "fine", column="test"), -X)


def test_rows_of_an_array_with_no_label_are_counted(tmp_path):
    np.savez(tmp_path / "a.npz", features=X, labels=[0, 1, np.nan, 0, 1, 1])
    emb = load(tmp_path / "a.npz")
    same(emb, X[[0, 1, 3, 4, 5]], [0, 1, 0, 1, 1])
    assert emb.caveats == ("Took 1 row with no label as unlabelled: row 2 (counting from 0).",)
    assert (emb.unlabelled.ids.tolist(), emb.unlabelled.features.tolist()) == ([2], [X[2].tolist()])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("y.txt", "\r\n".join(Y) + "\r\n\r\n"),
        ("y.txt", "Label\n" + "\n".join(Y)),
        ("y.csv", "species\n" + "\n".join(Y)),
        ("y.csv", "id,label\n" + "".join(f"{row},{label}\n" for row, label in enumerate(Y))),
        ("y.json", json.dumps(Y.tolist())),
        ("y.npy", None),
    ],
)
def test_npy_with_a_labels_file(tmp_path, name, content):
    np.save(tmp_path / "x.npy", X)
    if content is None:
        np.save(tmp_path / name, Y)
    else:
        (tmp_path / name).write_bytes(content.encode())
    emb = load(tmp_path / "x.npy", tmp_path / name)
    same(emb)


def test_npy_finds_its_labels_only_where_they_are_obvious(tmp_path):
    np.save(tmp_path / "test.npy", X)
    np.save(tmp_path / "train_labels.npy", Y[::-1])
    with pytest.raises(InputError, match=r"features alone.*train_labels\.npy"):
        load(tmp_path / "test.npy")
    np.save(tmp_path / "test_labels.npy", Y)
    same(load(tmp_path / "test.npy"))
    assert "test_labels.npy" in load(tmp_path / "test.npy").caveats[0]


def test_a_labels_file_of_another_length_or_order_is_refused(tmp_path):
    np.savez(tmp_path / "x.npz", features=X, ids=list("abcdef"))
    (tmp_path / "short.txt").write_text("a\nb\na\nb\n")
    with pytest.raises(InputError, match=r"6 rows of features, but .*short\.txt has 4 labels"):
        load(tmp_path / "x.npz", tmp_path / "short.txt")
    (tmp_path / "m.csv").write_text("id,kind,ward\n" + "".join(f"{i},{i < 'c'},{i > 'd'}\n" for i in "abcdef"))
    emb = load(tmp_path / "x.npz", "kind", group="ward", metadata=tmp_path / "m.csv")
    assert (emb.counts.tolist(), emb.groups[-1]) == ([4, 2], "True")
    (tmp_path / "m.csv").write_text("id,label\n" + "".join(f"{i},{i < 'c'}\n" for i in "fedcba"))
    with pytest.raises(InputError, match="another order"):
        load(tmp_path / "x.npz", metadata=tmp_path / "m.csv")


def test_torch_files_and_other_safetensors(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    features, codes = torch.from_numpy(X).bfloat16(), torch.tensor([0, 1, 2, 0, 1, 2])
    torch.save({"embeddings": features, "labels": Y.tolist(), "epoch": 3}, tmp_path / "a.pt")
    same(load(tmp_path / "a.pt"), features.float().numpy())
    torch.save((torch.from_numpy(X).requires_grad_(), codes), tmp_path / "b.pt")
    same(load(tmp_path / "b.pt"), labels=codes.tolist())
    save_file({"features": features, "labels": codes}, tmp_path / "c.safetensors")
    same(load(tmp_path / "c.safetensors"), features.float().numpy(), codes.tolist())


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.pkl", "a.pt"])
def test_no_pickle_runs(tmp_path, name):
    objects, path = np.array([MakesFolder(tmp_path / "ran")] * 6), tmp_path / name
    if name == "a.npz":
        np.savez(path, features=X, labels=objects)
    elif name == "a.npy":
        np.save(path, objects)
    elif name == "a.pkl":
        path.write_bytes(pickle.dumps(objects))
    else:
        pytest.importorskip("torch").save({"features": objects[0]}, path)
    with pytest.raises(InputError, match="could run code"):
        load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["npy", "stored", "deflated", "safetensors"])
def test_a_header_that_claims_more_than_the_file_holds(tmp_path, kind):
    path, header = tmp_path / "claims", io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**5)})
    if kind == "npy":
        path.write_bytes(header.getvalue() + bytes(64))
    elif kind == "safetensors":
        text = json.dumps({"features": {"dtype": "F64", "shape": [10**7, 10**5], "data_offsets": [0, 8 * 10**12]}})
        path.write_bytes(len(text).to_bytes(8, "little") + text.encode() + bytes(64))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if kind == "stored" else zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("features.npy", header.getvalue() + bytes(64))
    with pytest.raises(InputError, match="cut short or damaged"):
        load(path)


@pytest.mark.parametrize("claimed", [3, 60])
def test_parquet_that_miscounts_its_rows(tmp_path, claimed):
    whole = write(tmp_path / "a.parquet")
    count = b"\x16\x0c\x19\x1c"  # in Thrift, the file's six rows and then its list of one row group
    assert whole.count(count) == 1
    (tmp_path / "a.parquet").write_bytes(whole.replace(count, bytes([0x16, 2 * claimed, 0x19, 0x1C])))
    with pytest.raises(InputError, match=f"claims {claimed} rows"):
        load(tmp_path / "a.parquet")


def test_too_many_dimensions_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 300_000), np.uint8))
    with pytest.raises(InputError, match="300,000 dimensions is past the limit"):
        load(tmp_path / "a.npy")


def write(path):
    if path.suffix == ".npz":
        np.savez_compressed(path, features=X, labels=Y)
    elif path.suffix == ".npy":
        np.save(path, X)
        np.save(path.with_name("labels.npy"), Y)
    elif path.suffix == ".safetensors":
        Embeddings(X, Y).save(path)
    elif path.suffix == ".pt":
        torch = pytest.importorskip("torch")
        torch.save({"features": torch.from_numpy(X), "labels": Y.tolist()}, path)
    else:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table({"embedding": list(X), "label": Y}), path)
    same(load(path))
    return path.read_bytes()


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".safetensors", ".pt", ".parquet"])
def test_a_truncated_file_gets_one_message_wherever_it_is_cut(tmp_path, suffix):
    whole = write(tmp_path / f"whole{suffix}")
    for length in [*range(12), *range(12, len(whole), 13), len(whole) - 1]:
        (tmp_path / f"cut{suffix}").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut short|is empty"):
            load(tmp_path / f"cut{suffix}")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".npz", ".npy", ".safetensors", ".pt", ".parquet"])
def test_a_changed_byte_loads_or_gets_a_message_but_no_traceback(tmp_path, suffix):
    whole, rng, refused = write(tmp_path / f"whole{suffix}"), np.random.default_rng(0), 0
    for _ in range(150):
        changed = bytearray(whole)
        changed[rng.integers(len(whole))] = rng.integers(256)
        (tmp_path / f"changed{suffix}").write_bytes(changed)
        try:
            load(tmp_path / f"changed{suffix}")
        except InputError:
            refused += 1
    assert refused > 10


def test_what_is_not_a_file_of_features_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    (tmp_path / "noise").write_bytes(np.random.default_rng(0).bytes(500))
    (tmp_path / "lfs.npz").write_text("version https://git-lfs.github.com/spec/v1\n")
    cases = {"a.xlsx": "as CSV", "noise": "not in a format", "lfs.npz": "git lfs", "no": "No such", "": "--encoder"}
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


texts = st.text(st.characters(exclude_characters="\0"), max_size=6)
names = st.one_of(*(st.lists(kind, min_size=4, max_size=4, unique=True) for kind in (texts, st.integers(-9, 2**62))))
floats = st.sampled_from(["f2", "f4", "f8"]).flatmap(
    lambda dtype: arrays(dtype, (4, 3), elements=st.floats(-6e4, 6e4, width=16))
)


@given(floats, names, st.none() | names, st.none() | names, st.lists(texts, min_size=4, max_size=4), texts)
def test_our_own_format_round_trips(tmp_path_factory, features, labels, ids, groups, examples, note):
    origin = Provenance(encoder=note, revision="r", settings={"size": [1, 2], note: None}, source_classes=(note,))
    saved = Embeddings(features.T.copy().T, labels, ids, groups, examples=examples, provenance=origin, caveats=[note])
    path = tmp_path_factory.mktemp("own") / "any-name"
    saved.save(path)
    loaded = load(path)
    assert loaded.features.dtype == features.dtype
    same(loaded, features, labels)
    assert [None if each is None else each.tolist() for each in (loaded.ids, loaded.groups)] == [ids, groups]
    assert (loaded.examples, loaded.provenance, loaded.caveats) == (tuple(examples), origin, saved.caveats)


def test_version_1_still_opens():
    emb = load(SAMPLES / "embeddings-v1.safetensors")
    same(emb, [[0, 1], [2, 3], [4, 5], [6, 7]], ["007", "café", "007", "café"])
    assert (emb.ids.tolist(), emb.groups.tolist(), emb.examples[3]) == ([5, 6, 7, 8], list("aabb"), "four")
    assert (emb.provenance.encoder, emb.provenance.source_classes, emb.caveats) == ("some/model", ("x",), ("A note.",))


def test_a_newer_version_is_refused(tmp_path):
    save_file({"new": X}, tmp_path / "a", {"format": "shotcast-embeddings", "version": "4"})
    with pytest.raises(InputError, match=r"version 4.*Upgrade"):
        load(tmp_path / "a")


def test_a_group_that_was_not_stored_is_never_ignored(tmp_path):
    Embeddings(X, Y).save(tmp_path / "a")
    with pytest.raises(InputError, match="no 'patient'"):
        load(tmp_path / "a", group="patient")


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "Full"), InputError)]
)
def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch, failure, raised):
    def half_written(tensors, path, metadata):
        path.write_bytes(b"half")
        raise failure

    Embeddings(X, Y).save(tmp_path / "a")
    monkeypatch.setattr("shotcast.core.containers.save_file", half_written)
    with pytest.raises(raised):
        Embeddings(-X, Y).save(tmp_path / "a")
    same(load(tmp_path / "a"))
    assert os.listdir(tmp_path) == ["a"]


def test_a_mapped_file_can_be_saved_over_itself_with_ordinary_permissions(tmp_path):
    Embeddings(X, Y).save(tmp_path / "a")
    load(tmp_path / "a").take(slice(3)).save(tmp_path / "a")
    same(load(tmp_path / "a"), X[:3], Y[:3])
    (tmp_path / "b").touch()
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "b").stat().st_mode


def test_reading_an_npz_loads_no_heavy_library(tmp_path):
    np.savez(tmp_path / "a.npz", features=X, labels=Y)
    script = (
        "import sys, pathlib; from shotcast.cli.inputs import Source, read; read(pathlib.Path(sys.argv[1]), Source());"
        "print([name for name in ('torch', 'pyarrow', 'PIL', 'sklearn') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.npz"], text=True) == "[]\n"


def test_features_that_are_a_single_number_get_their_cause(tmp_path):
    np.savez(tmp_path / "a.npz", features=1.5, labels=Y)
    with pytest.raises(InputError, match=r"has shape \(\), not \(rows, dimensions\)"):
        load(tmp_path / "a.npz")
