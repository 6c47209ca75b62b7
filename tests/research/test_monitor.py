import json
import os
import runpy
import socket
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import blobs

from shotcast import Embeddings, InputError, Monitor, measure

EXAMPLES = Path(__file__).parents[2] / "examples"


def assert_matches(found, embeddings, rel=1e-9):
    expected = measure(embeddings)
    assert (found.cdnv, found.min_distance) == pytest.approx((expected.cdnv, expected.min_distance), rel=rel)
    assert found.directional_cdnv == pytest.approx(expected.directional_cdnv, rel=max(rel, 1e-5))
    assert (found.ncc_error, found.rows) == (pytest.approx(expected.margin_error), len(embeddings))


@given(cuts=st.lists(st.integers(0, 135), max_size=6), offset=st.sampled_from([0, 1e6]))
def test_any_batching_and_merging_matches_measure(cuts, offset):
    data = blobs()
    data = Embeddings(data.features + offset, data.labels).take(np.argsort(data.labels)[::-1])
    monitors = [Monitor(), Monitor()]
    for turn, rows in enumerate(np.split(np.arange(len(data)), sorted(cuts))):
        monitors[turn % 2].update(data.features[rows], data.labels[rows])
        if turn == 2:
            Monitor().merge(monitors[0])  # being read changes nothing
    monitors[1].merge(monitors[0])
    assert_matches(monitors[1].compute(), data, rel=1e-7)


def test_memory_does_not_grow_with_the_rows():
    batch, labels, monitor = np.random.default_rng(0).normal(size=(500, 512)), np.arange(500) % 10, Monitor()
    tracemalloc.start()
    for _ in range(100):  # 200 MB
        monitor.update(batch, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert monitor.compute().cdnv == pytest.approx(measure(Embeddings(batch, labels)).cdnv)


def test_the_sample_is_fair_to_early_late_and_rare_rows(monkeypatch):
    monkeypatch.setattr("shotcast.research.monitor._SAMPLED", 8 * 4 * 500)
    monkeypatch.setattr("shotcast.research.monitor._HELD", 8 * 700)
    data = blobs(classes=4, rows=6000, noise=1.5)
    data = data.take((data.codes > 0) | (np.arange(len(data)) < 200))
    data = data.take(np.argsort(np.linalg.norm(data.features, axis=1)))  # a stream that drifts
    first, second = Monitor(), Monitor()
    for turn, rows in enumerate(np.array_split(np.arange(len(data)), 60)):
        (first if turn < 10 else second).update(data.features[rows], data.labels[rows])
    first.merge(second)
    found, expected = first.compute(), measure(data)
    assert found.cdnv == pytest.approx(expected.cdnv)
    assert found.directional_cdnv == pytest.approx(expected.directional_cdnv, rel=0.1)
    assert found.ncc_error == pytest.approx(expected.margin_error, abs=0.015)
    assert found.caveats[-1].kind == "geometry_sampled" and f"{3 * 500 + data.counts[0]:,}" in found.caveats[-1]


@pytest.mark.parametrize("mark", [-100, -1])
def test_a_label_that_marks_rows_to_ignore_is_left_out_on_request_and_named_otherwise(mark):
    data, told, untold = blobs(), Monitor(no_label=mark), Monitor()
    for monitor in (told, untold):
        monitor.update(data.features[:3], [mark] * 3)
        monitor.update(data.features, np.where(data.codes == 2, mark, data.codes))
    assert_matches(told.compute(), data.take(data.codes != 2))
    assert not told.compute().caveats
    assert [(each.kind, f"no_label={mark}" in each) for each in untold.compute().caveats] == [
        ("placeholder_label", True)
    ]


def test_a_refused_batch_changes_nothing_and_a_buffer_may_be_reused():
    data, monitor = blobs(), Monitor()
    with pytest.raises(InputError, match="seen no rows"):
        monitor.compute()
    buffer = data.features.copy()
    monitor.update(buffer, data.labels)
    buffer[:] = 0
    for features, labels, message in (
        (np.ones((1, 3)), ["new"], "3 dimensions"),
        (np.ones((1, 8)), [7], "mix strings and numbers"),
        (np.full((1, 8), np.nan), ["new"], "NaN"),
        (np.ones((2, 8)), ["new"], "2 rows of features but 1 labels"),
        (None, ["new"], "features are missing"),
    ):
        with pytest.raises(InputError, match=message):
            monitor.update(features, labels)
    assert_matches(monitor.compute(), data)
    monitor.reset()
    assert repr(monitor) == "Monitor(0 rows, 0 classes)"


def test_a_watched_layer_is_pooled_before_the_next_layer_overwrites_it():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 5, 3), torch.nn.ReLU(inplace=True), torch.nn.Flatten())
    images, labels, monitor = torch.randn(30, 2, 6, 4), torch.arange(30) % 3, Monitor()
    with monitor.watch(model, "0"):
        for rows in torch.arange(30).split(7):
            model(images[rows]).sum().backward()
            monitor.update(labels=labels[rows])
        with pytest.raises(InputError, match="has not run since"):
            monitor.update(labels=labels)
    assert not model[0]._forward_hooks
    assert_matches(monitor.compute(), Embeddings(model[0](images).mean(dim=(2, 3)), labels), rel=1e-4)
    with pytest.raises(InputError, match=r"no layer 'fc'. It has 0, 1, 2"), monitor.watch(model, "fc"):
        pass


def watched(model, layer, batch):
    monitor = Monitor()
    with monitor.watch(model, layer):
        model(batch)
        monitor.update(labels=np.arange(12) % 3)
    return monitor.compute()


def test_a_watched_layer_may_have_its_channels_last_or_its_tokens_first():
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    swin = timm.models.SwinTransformer(img_size=32, embed_dim=8, depths=(1, 1), num_heads=(1, 2), window_size=4).eval()
    images, labels = torch.randn(12, 3, 32, 32), np.arange(12) % 3
    assert_matches(watched(swin, "norm", images), Embeddings(swin.forward_features(images).mean((1, 2)), labels), 1e-4)

    model, tokens = torch.nn.Sequential(torch.nn.GRU(4, 5)), torch.randn(12, 12, 4)  # as many tokens as rows
    assert_matches(watched(model, "0", tokens), Embeddings(model(tokens)[0].mean(0), labels), 1e-4)
    model = torch.nn.Sequential(torch.nn.Linear(4, 5))
    with pytest.raises(InputError, match="output_fmt"):
        watched(model, "0", tokens)
    model[0].output_fmt = "LNC"
    assert_matches(watched(model, "0", tokens), Embeddings(model(tokens).mean(0), labels), 1e-4)


def test_a_compiled_model_that_has_run_is_named_as_the_cause_and_the_remedy_works():
    torch = pytest.importorskip("torch")
    model, batch = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.ReLU()), torch.randn(12, 4)
    compiled = torch.compile(model, backend="eager")
    compiled(batch)
    with pytest.raises(InputError, match=r"torch\.compile before it was watched"):
        watched(compiled, "0", batch)
    torch.compiler.reset()
    assert_matches(watched(compiled, "0", batch), Embeddings(model[0](batch), np.arange(12) % 3), 1e-4)


RANK = """
import json, sys, torch
from shotcast import Monitor
from synthetic import blobs

rank, data, monitor = int(sys.argv[1]), blobs(), Monitor()
torch.distributed.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)
second = (data.codes == 5) | ((data.codes > 1) & (data.features[:, 0] > 0))  # each rank misses some class
for rows in torch.arange(len(data))[second == rank].split(16):
    monitor.update(torch.tensor(data.features[rows], requires_grad=True), torch.tensor(data.codes[rows]))
found = [monitor.compute(), monitor.compute(), monitor.compute(distributed=False)]
if rank:
    monitor.reset()
found.append(monitor.compute())
print(json.dumps([[each.cdnv, each.min_distance, each.classes] for each in found]))
torch.distributed.destroy_process_group()
"""


def test_two_processes_that_each_miss_a_class_match_measure(tmp_path):
    pytest.importorskip("torch")
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    options = {
        "cwd": Path(__file__).parents[1],
        "env": os.environ | {"GLOO_SOCKET_IFNAME": loopback},
        "stdout": subprocess.PIPE,
    }
    ranks = [
        subprocess.Popen([sys.executable, "-c", RANK, rank, (tmp_path / "meet").as_uri()], **options) for rank in "01"
    ]
    try:
        first, second = (json.loads(rank.communicate(timeout=200)[0].splitlines()[-1]) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    expected = measure(blobs())
    assert first[0] == first[1] == second[0] == pytest.approx([expected.cdnv, expected.min_distance, 6], rel=1e-12)
    assert first[2][2] < 6 and second[2][2] < 6
    assert first[3] == second[3] == first[2]  # a rank with no rows adds nothing


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("example", "library"), [("pytorch", "torch"), ("lightning", "lightning")])
def test_the_examples_show_collapse(example, library, capsys, tmp_path, monkeypatch):
    pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"monitor_{example}.py"))
    values = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines() if "CDNV" in line]
    assert len(values) >= 10 and values[-1] < 0.6 * values[0]
