"""The way from examples to features: modules and functions, rows that are left out, and the cache."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import weakref
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image
from small_models import save_timm, write_photos, write_table

from shotcast import InputError, embed
from shotcast.encoding import forward, models

torch = pytest.importorskip("torch")
pytest.importorskip("timm")


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", per_class=4)


def mean_colour(images):
    return [np.asarray(image).mean(axis=(0, 1)) for image in images]


def network():
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Conv2d(3, 5, 3), nn.ReLU(inplace=True), nn.BatchNorm2d(5), nn.Dropout(), nn.Conv2d(5, 4, 1))


def test_a_function_of_images(photos):
    emb = embed(photos, mean_colour)
    np.testing.assert_allclose(emb.features, mean_colour(map(Image.open, emb.examples)), rtol=1e-6)
    assert (emb.classes, emb.ids[0], emb.provenance.encoder) == (("cat", "dog", "éland"), "cat/0.png", "mean_colour")
    for given in (emb.examples, [Image.open(path) for path in emb.examples]):
        np.testing.assert_array_equal(embed(given, mean_colour, labels=emb.labels).features, emb.features)


def test_a_module_runs_in_evaluation_mode_and_comes_back_as_it_was(photos):
    module = network()
    module[1].eval()
    found = embed(photos, module, layer=["0", "final"])
    assert [part.training for part in module.modules()] == [True, True, False, True, True, True]
    assert module[2].num_batches_tracked == 0 and not module[0]._forward_hooks

    with torch.no_grad():
        images = [torch.tensor(np.array(Image.open(path))).permute(2, 0, 1)[None] / 255 for path in found["0"].examples]
        for layer, part in (("0", module[0]), ("final", module.eval())):
            expected = torch.cat([part(image).mean((2, 3)) for image in images])
            np.testing.assert_allclose(found[layer].features, expected, atol=1e-5)
    assert found["0"].features.min() < 0  # taken before the ReLU that works in place


def test_several_layers_take_one_pass_and_a_failure_still_restores_the_mode():
    module, sizes = network(), []
    module.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    embed(torch.rand(6, 3, 8, 8), module, labels=[0, 1] * 3, layer=["0", "2", "final"], batch_size=4)
    assert sizes == [4, 2]
    with pytest.raises(RuntimeError, match="channels"):
        embed(torch.rand(6, 2, 8, 8), module, labels=[0, 1] * 3)
    assert module.training


def test_a_training_run_is_an_encoder(tmp_path):
    from tiny import image_folder, tiny_recipe

    from shotcast.encoding.runs.trained import open_run
    from shotcast.pretraining import train

    photos = image_folder(tmp_path / "photos")
    train(tiny_recipe(photos, epochs=1), tmp_path / "run")
    run = open_run(tmp_path / "run")
    for _ in ("computed", "cached"):
        emb = embed(photos, tmp_path / "run")
        expected = run.module(torch.stack([run.prepare(Image.open(path)) for path in emb.examples]))
        np.testing.assert_allclose(emb.features, expected, atol=1e-4)
        assert (emb.provenance.source_classes, emb.provenance.revision) == (run.source_classes, run.revision)
    assert set() < set(run.source_classes) < set(emb.classes)
    assert [caveat.kind for caveat in emb.dataset.caveats] == ["training_rows"]
    for labels in (None, [f"renamed {label}" for label in emb.labels]):
        again = embed(emb.examples, tmp_path / "run", labels=labels)
        assert "training_rows" in [caveat.kind for caveat in again.caveats]
    new = emb.take(~np.isin(emb.labels, run.source_classes))
    assert not embed(new.examples, tmp_path / "run", labels=new.labels).dataset.caveats
    assert not embed(shutil.copytree(photos, tmp_path / "others"), tmp_path / "run").dataset.caveats


def test_unreadable_images_are_named_counted_and_left_out(photos):
    whole = embed(photos, mean_colour)
    (photos / "cat" / "1.png").write_bytes((photos / "cat" / "1.png").read_bytes()[:200])
    (photos / "dog" / "0.png").write_bytes(b"")
    emb = embed(photos, mean_colour)
    kept = whole.take(~np.isin(whole.ids, ["cat/1.png", "dog/0.png"]))
    np.testing.assert_array_equal(emb.features, kept.features)
    assert (emb.labels.tolist(), emb.examples) == (kept.labels.tolist(), kept.examples)
    assert all(part in emb.caveats[0] for part in ("2 unreadable images", "1.png (cut short", "0.png (an empty file)"))


def test_so_are_images_that_pillow_has_only_opened(photos):
    (photos / "cat" / "1.png").write_bytes((photos / "cat" / "1.png").read_bytes()[:200])
    images = [*map(Image.open, sorted(photos.glob("cat/*"))), Image.new("RGB", (0, 5))]
    emb = embed(images, mean_colour, labels=list("aabbc"))
    assert emb.labels.tolist() == list("abb") and "2 unreadable images" in emb.caveats[0]


def test_empty_texts_are_counted_and_left_out(tmp_path):
    table = write_table(tmp_path / "a.csv", ["a", " ", "two\nlines", "", "cc"])
    emb = embed(table, lambda texts: [[len(text), 1] for text in texts])
    assert (emb.features[:, 0].tolist(), emb.labels.tolist()) == ([1, 9, 2], ["a", "c", "b"])
    assert emb.caveats == ("Left out 2 empty texts: lines 3, 6.",)


def test_images_are_not_kept_once_they_are_embedded(tmp_path):
    seen, most = [], []

    def prepare(image):
        pixels = np.array(image.resize((4, 4)))
        seen.append(weakref.ref(pixels))
        return {"held": [pixels]}

    def encoder(batch):
        most.append(sum(reference() is not None for reference in seen))
        return np.ones((len(batch["held"]), 2))

    embed(write_photos(tmp_path, per_class=60), encoder, preprocess=prepare, batch_size=2)
    assert len(seen) == 180 and 2 <= max(most) <= 24


@pytest.fixture
def work(monkeypatch):
    """Counts the models that are loaded and the examples that go through them."""
    done = {"loads": 0, "examples": 0}
    load, checked = models.load_checkpoint, forward._checked

    def counted_load(*arguments):
        done["loads"] += 1
        return load(*arguments)

    def counted_pass(layer, output, size):
        done["examples"] += size
        return checked(layer, output, size)

    monkeypatch.setattr(models, "load_checkpoint", counted_load)
    monkeypatch.setattr(forward, "_checked", counted_pass)
    return done


def test_the_cache_goes_by_content_and_weights(tmp_path, photos, work):
    model = save_timm(tmp_path / "model")
    (photos / "dog" / "broken.png").write_bytes(b"no image")
    first = embed(photos, model)
    again = embed(shutil.copytree(photos, tmp_path / "moved"), model, batch_size=3)
    assert work == {"loads": 1, "examples": 12}
    np.testing.assert_array_equal(again.features, first.features)
    assert again.provenance.settings == first.provenance.settings and "broken.png" in again.caveats[0]

    stamp = (photos / "cat" / "0.png").stat()
    Image.new("RGB", (40, 40), "teal").save(photos / "cat" / "0.png")
    os.utime(photos / "cat" / "0.png", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    changed = embed(photos, model)
    assert work["examples"] == 13
    assert np.flatnonzero((changed.features != first.features).any(axis=1)).tolist() == [0]

    assert embed(photos, model, layer="layer1").dimensions != first.dimensions
    embed(photos, model, cache=False)
    assert not np.allclose(embed(photos, save_timm(model, seed=1)).features, changed.features)
    assert work["examples"] == 13 + 3 * 12


def test_an_interrupted_run_resumes(tmp_path, photos, work):
    def stop(done, total):
        assert total == 12
        if done >= 8:
            raise KeyboardInterrupt

    model = save_timm(tmp_path / "model")
    with pytest.raises(KeyboardInterrupt):
        embed(photos, model, batch_size=4, progress=stop)
    resumed = embed(photos, model)
    assert work["examples"] == 12
    np.testing.assert_allclose(resumed.features, embed(photos, model, cache=False).features, atol=1e-5)


def test_a_damaged_cache_says_what_to_do(tmp_path, photos, monkeypatch):
    monkeypatch.setenv("SHOTCAST_CACHE", str(tmp_path / "cache"))
    embed(photos, save_timm(tmp_path / "model"))
    next((tmp_path / "cache" / "embeddings").iterdir()).write_bytes(b"not a database" * 20)
    with pytest.raises(InputError, match=r"Delete that file.*--no-cache"):
        embed(photos, tmp_path / "model")


@pytest.mark.parametrize(
    ("damage", "again"),
    [
        ("UPDATE features SET vector = substr(vector, 1, 10) WHERE rowid = 1", 1),
        ("UPDATE features SET vector = substr(vector, 1, 8) WHERE rowid < 3", 2),
        ("UPDATE features SET vector = zeroblob(length(vector)) WHERE rowid = 5", 1),
        ("UPDATE features SET vector = NULL WHERE rowid = 5", 1),
        ("UPDATE about SET json = substr(json, 1, 20)", 12),
    ],
)
def test_a_damaged_entry_is_embedded_again_and_replaced(tmp_path, photos, work, monkeypatch, damage, again):
    monkeypatch.setenv("SHOTCAST_CACHE", str(tmp_path / "cache"))
    first = embed(photos, save_timm(tmp_path / "model"))
    with closing(sqlite3.connect(next((tmp_path / "cache" / "embeddings").iterdir()))) as database, database:
        database.execute(damage)
    for _ in range(2):
        np.testing.assert_allclose(embed(photos, tmp_path / "model").features, first.features, atol=1e-5)
    assert work["examples"] == 12 + again


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("allowed", ["tf32", "ieee"])
@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_full_precision_whatever_the_caller_has_allowed(device, allowed, monkeypatch):
    backends = torch.backends
    switches = {
        "cpu": (backends.mkldnn.matmul, backends.mkldnn.conv),
        "cuda": (backends.cuda.matmul, backends.cudnn.conv),
    }

    def settings():
        return [switch.fp32_precision for switch in switches[device]]

    untouched = settings()
    with monkeypatch.context() as patch:
        patch.setattr(backends, "fp32_precision", allowed)
        asked = settings()
        with forward._precision(device, mixed=False):
            assert settings() == ["ieee", "ieee"]
        assert settings() == asked
    assert settings() == untouched


def test_the_callers_autocast_does_not_reach_the_features(photos):
    with torch.autocast("cpu", torch.bfloat16):
        inside = embed(photos, network())
    np.testing.assert_array_equal(inside.features, embed(photos, network()).features)


def test_a_second_run_does_not_load_torch(tmp_path, photos):
    embed(photos, save_timm(tmp_path / "model"))
    script = "import sys, shotcast; print(len(shotcast.embed(*sys.argv[1:])), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, photos, tmp_path / "model"]) == b"12 False\n"


@pytest.mark.parametrize(
    ("encoder", "options", "message"),
    [
        (lambda images: np.ones((1, 3)), {}, r"shape \(1, 3\) for 4 examples"),
        (lambda images: np.full((len(images), 3), np.nan), {}, "NaN"),
        (mean_colour, {"layer": "one"}, "no layers"),
        (mean_colour, {"batch_size": 0}, "batch size"),
        (network(), {"device": "gpu"}, "no device 'gpu'"),
        (network(), {"label": "kind"}, "is a folder"),
        (7, {}, "The encoder is int"),
        ("./no/such/folder", {}, "neither a folder nor a model's name"),
    ],
)
def test_bad_requests(photos, encoder, options, message):
    with pytest.raises(InputError, match=message):
        embed(photos, encoder, **options)


@pytest.mark.parametrize("library", ["torch", "timm"])
def test_a_missing_extra_gives_the_install_command(tmp_path, photos, monkeypatch, library):
    model = save_timm(tmp_path / "model")
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setattr("shotcast.encoding.batches._one_thread_each", lambda: None)
    with pytest.raises(InputError, match=rf'needs {library}.*pip install "\.\[images\]"'):
        embed(photos, model)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, "RepoNotFound"), "offers no such model"),
        ((404, None), "offers no such model"),
        ((403, "GatedRepo"), "is gated"),
        ((503, None), "Cannot reach"),
        (None, "Cannot reach"),
    ],
)
def test_a_wrong_name_and_no_network_each_have_their_message(tmp_path, photos, answer, message):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if answer is not None:  # otherwise the connection drops
                self.send_response(answer[0])
                if answer[1]:
                    self.send_header("X-Error-Code", answer[1])
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        command = [
            sys.executable,
            "-m",
            "shotcast",
            "embed",
            photos,
            "--encoder",
            "timm/resnet81",
            "--out",
            tmp_path / "o",
        ]
        ended = subprocess.run(command, env=os.environ | hub | {"no_proxy": "*"}, capture_output=True, text=True)
        server.shutdown()
    (said,) = [line for line in ended.stderr.splitlines() if not line.startswith("Read ")]
    assert ended.returncode == 2 and message in said
