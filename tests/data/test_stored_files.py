"""What was loaded stays as it was, and what was damaged gets one message."""

import json
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from synthetic import blobs
from tables import CODES, X
from threadpoolctl import threadpool_info, threadpool_limits

from shotcast import Embeddings, FewShotClassifier, InputError, Unlabelled, load
from shotcast.core.atomic import replacing, write_text

SAMPLES = Path(__file__).parents[1] / "samples"
IDS = [f"row {row}" for row in range(len(X))]


def with_torch(path, features, ids):
    torch = pytest.importorskip("torch")
    torch.save({"features": torch.tensor(features), "labels": torch.tensor(CODES), "ids": ids}, path)


WRITERS = {
    "a.npz": lambda path, features, ids: np.savez(path, features=features, labels=CODES, ids=ids),
    "a.npy": lambda path, features, ids: np.save(path, features),
    "a.safetensors": lambda path, features, ids: Embeddings(features, CODES, ids).save(path),
    "plain.safetensors": lambda path, features, ids: save_file({"features": features, "labels": CODES}, path),
    "a.pt": with_torch,
}


@pytest.mark.parametrize("name", WRITERS)
def test_loaded_rows_stay_when_their_file_is_rewritten(tmp_path, name):
    WRITERS[name](tmp_path / name, X, IDS)
    emb = load(tmp_path / name)
    WRITERS[name](tmp_path / f"new-{name}", -X, IDS[::-1])
    shutil.copyfile(tmp_path / f"new-{name}", tmp_path / name)
    assert emb.features.tolist() == X.tolist()
    assert name in ("a.npy", "plain.safetensors") or emb.ids.tolist() == IDS


def test_an_array_too_large_to_copy_is_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr("shotcast.core.tensors.LARGEST_COPY", 100)
    np.savez(tmp_path / "a.npz", features=np.asfortranarray(X), labels=CODES)
    features = load(tmp_path / "a.npz").features
    assert features.tolist() == X.tolist() and isinstance(features.base, np.memmap)


def test_features_with_no_labels_load_as_unlabelled(tmp_path):
    np.savez(tmp_path / "a.npz", features=X, ids=IDS)
    rows = load(tmp_path / "a.npz")
    assert isinstance(rows, Unlabelled) and (rows.ids.tolist(), rows.features.tolist()) == (IDS, X.tolist())


def parts(path):
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118


def edits(value):
    """Copies with one field dropped, or given another value or type."""
    yield from (other for other in (None, "x", -1, 0, 1e308, [], {}, True) if repr(other) != repr(value))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: edited} for edited in edits(inner))
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from ([edited, *value[1:]] for edited in edits(value[0]))


def edited_files(source, path):
    arrays, metadata = parts(source)
    for details in edits(json.loads(arrays["details"].tobytes())):
        save_file(arrays | {"details": np.frombuffer(json.dumps(details).encode(), np.uint8)}, path, metadata)
        yield details


def test_any_change_to_a_classifier_fails_its_checksum(tmp_path):
    FewShotClassifier("ridge").fit(blobs(3, 20)).save(tmp_path / "whole")
    for _ in edited_files(tmp_path / "whole", tmp_path / "edited"):
        with pytest.raises(InputError, match=r"edited is cut short or damaged .*checksum"):
            FewShotClassifier.load(tmp_path / "edited")
    arrays, metadata = parts(tmp_path / "whole")
    for name in (name for name, array in arrays.items() if array.any()):
        save_file(arrays | {name: np.zeros_like(arrays[name])}, tmp_path / "zeroed", metadata)
        with pytest.raises(InputError, match="checksum"):
            FewShotClassifier.load(tmp_path / "zeroed")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample", [f"classifier-v{name}.safetensors" for name in (1, "2-two-scales", 3)])
def test_no_edit_of_a_classifier_without_a_checksum_gives_a_traceback(tmp_path, sample):
    rows = np.random.default_rng(0).normal(size=(3, FewShotClassifier.load(SAMPLES / sample).n_features_in_))
    for _ in edited_files(SAMPLES / sample, tmp_path / "edited"):
        with suppress(InputError):
            FewShotClassifier.load(tmp_path / "edited").label(rows)
    arrays, metadata = parts(SAMPLES / sample)
    zeroed = {name: np.zeros_like(array) for name, array in arrays.items() if name.startswith(("function", "weights"))}
    save_file(arrays | zeroed, tmp_path / "zeroed", metadata)
    with pytest.raises(InputError, match="damaged"):
        FewShotClassifier.load(tmp_path / "zeroed")


def test_a_thread_never_takes_a_name_that_another_has_claimed(tmp_path):
    with pytest.raises(InputError, match="never replaced"), replacing(tmp_path / "a.csv", new=True) as scratch:
        scratch.write_text("second")
        write_text(tmp_path / "a.csv", "first", new=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_threads_that_fit_at_once_leave_blas_as_it_was():
    def fit():
        for _ in range(4):
            FewShotClassifier().fit(rows).drift(rows.features)

    rows = blobs(3, 40)
    fit()  # loads every library
    with threadpool_limits(2, "blas"):
        threads = [threading.Thread(target=fit) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {2}
