import subprocess
import sys

import numpy as np
import pytest

import shotcast
from shotcast import Embeddings, InputError
from shotcast.core.limits import LIMITS

FEATURES = np.arange(12.0).reshape(4, 3) ** 2


@pytest.mark.parametrize(
    "labels", [["b", "a", "b", "c"], [5, -1, 5, 9], np.array([5.0, 1, 5, 9]), [b"b", b"a", b"b", b"c"]]
)
def test_classes_are_sorted_and_counted(labels):
    emb = Embeddings(FEATURES.tolist(), labels)
    assert emb.codes.tolist() == [1, 0, 1, 2]
    assert emb.counts.tolist() == [1, 2, 1]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_tensors_keep_their_values(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(FEATURES, dtype=getattr(torch, dtype), requires_grad=True)
    np.testing.assert_array_equal(Embeddings(tensor, torch.tensor([0, 1, 0, 1])).features, FEATURES)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (np.where(np.arange(4)[:, None] % 2, np.nan, FEATURES), [0, 0, 1, 1], r"2 rows .*: 1, 3"),
        (np.where(FEATURES == 49, np.inf, FEATURES), [0, 0, 1, 1], r"1 row .*: 2"),
        (FEATURES, [0, 1, 1], "4 rows of features but 3 labels"),
        (FEATURES, ["a"] * 4, "at least two classes"),
        (FEATURES, ["a", None, "b", float("nan")], r"missing.*1, 3"),
        (FEATURES, ["7", 7, "8", 8], "mix strings and numbers"),
        (FEATURES, np.full((4, 4), 0.25), "a 0 or 1 for each tag"),
        (FEATURES[0], [0, 1, 1], "shape"),
        ([[1, 2], [3]], [0, 1], "same length"),
        ([["a"], ["b"]], [0, 1], "embedded first"),
    ],
)
def test_bad_input_names_its_cause(features, labels, message):
    with pytest.raises(InputError, match=message):
        Embeddings(features, labels)


def test_repeated_ids_are_refused():
    with pytest.raises(InputError, match="more than once: x"):
        Embeddings(FEATURES, [0, 0, 1, 1], ids=["x", "y", "x", "z"])


def test_copies_under_another_label_are_counted_and_labels_stand_as_given():
    assert Embeddings(FEATURES, list("aabb")).caveats == ()
    emb = Embeddings(FEATURES[[0, 1, 0, 1]], ["Cat", "dog", "cat ", "dog"])
    assert emb.classes == ("Cat", "cat ", "dog") and "2 rows, 1 of them under another label" in emb.caveats[0]


def test_a_size_past_a_limit_is_refused_without_reading_it():
    with pytest.raises(InputError, match="rows is past the limit"):
        Embeddings(np.broadcast_to(np.float32(0), (LIMITS["rows"] + 1, 768)), [0, 1])


def test_the_main_verbs_load_no_heavy_library():
    program = (
        "import sys, shotcast; shotcast.evaluate, shotcast.assess, shotcast.load;"
        "print(*{'torch', 'matplotlib', 'sklearn', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"


def test_every_public_name_resolves():
    assert all(getattr(shotcast, name) for name in shotcast.__all__)
