import errno
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from tiny import tiny_recipe, tiny_toml

import shotcast
from shotcast import InputError
from shotcast.cli import main

torch = pytest.importorskip("torch")

from shotcast.encoding.runs.weights import read_tensors  # noqa: E402
from shotcast.pretraining import join_runs, open_run, read_run, train  # noqa: E402
from shotcast.research.pretraining import loop  # noqa: E402
from shotcast.research.pretraining.folder import holding  # noqa: E402

SAMPLES = Path(__file__).parents[2] / "samples"


def weights(folder):
    return Path(folder, "weights.safetensors").read_bytes()


def stop_after(epoch):
    def on_epoch(run):
        if run.epoch == epoch:
            raise KeyboardInterrupt

    return on_epoch


@pytest.fixture(autouse=True)
def _save_every_epoch(monkeypatch):
    monkeypatch.setattr(loop, "_SAVING_SHARE", float("inf"))


def test_a_run_learns_and_its_record_describes_its_encoder(images, tmp_path):
    run = train(tiny_recipe(images, epochs=12, network="conv4-16", precision="float32"), tmp_path, device="cpu")
    assert run == read_run(tmp_path)
    assert [point.epoch for point in run.history] == [1, 2, 4, 6, 8, 10, 12]
    assert run.kept.metrics["source_test_accuracy"] > 0.8
    assert run.kept.metrics["source_train_cdnv"] < run.history[0].metrics["source_train_cdnv"] / 2

    everything = shotcast.embed(images, encoder=tmp_path)
    assert everything.provenance.source_classes == run.source_classes
    target = everything.take(np.isin(everything.labels, run.target_classes))
    np.testing.assert_allclose(target.features, shotcast.load(tmp_path / "target.safetensors").features, atol=1e-4)
    geometry = shotcast.measure(target)
    assert run.kept.metrics["target_cdnv"] == pytest.approx(geometry.cdnv, rel=1e-3)
    assert run.kept.metrics["target_distance"] == pytest.approx(geometry.min_distance, rel=1e-3)
    assert run.kept.metrics["target_directional_cdnv"] == pytest.approx(geometry.directional_cdnv, rel=1e-3)
    classes = [target.features[target.codes == code] for code in range(len(target.classes))]
    errors = [
        np.mean(np.linalg.norm(own - rival.mean(0), axis=1) <= np.linalg.norm(own - own.mean(0), axis=1))
        for own, rival in permutations(classes, 2)
    ]
    assert run.kept.metrics["target_ncc_error"] == pytest.approx(np.mean(errors), abs=1e-9)
    assert run.history[0].metrics["target_ncc_error"] > 0
    assert run.scores[1].accuracy == pytest.approx(shotcast.evaluate(target, shots=5).accuracy, abs=0.03)


def test_a_killed_student_resumes_to_the_result_of_an_unbroken_one(images, tmp_path):
    changes = {"epochs": 60, "measure_every": 10, "select": "source", "rotation": 0.5, "mixup": 1.0, "jitter": 0.2}
    changes["teacher"] = train(tiny_recipe(images), tmp_path / "teacher", device="cpu").folder
    toml, broken = tiny_toml(tmp_path / "recipe.toml", images, **changes), tmp_path / "broken"
    script = f"import torch; torch.set_num_threads({torch.get_num_threads()}); import shotcast.cli as c; c.main()"
    with subprocess.Popen([sys.executable, "-c", script, "train", toml, "--out", broken, "--device", "cpu"]) as process:
        while not (broken / "checkpoint.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert read_run(broken).status == "unfinished"
    with pytest.raises(InputError, match="Repeat its command to resume"):
        open_run(broken)
    (broken / ".checkpoint.safetensors.0000.part").write_text("half")

    epochs, recipe = [], tiny_recipe(images, **changes)
    resumed = train(recipe, broken, device="cpu", on_epoch=lambda run: epochs.append(run.epoch))
    unbroken = train(recipe, tmp_path / "whole", device="cpu")
    assert 1 < epochs[0] < 60
    assert replace(resumed, folder="", seconds=0) == replace(unbroken, folder="", seconds=0)
    assert weights(broken) == weights(tmp_path / "whole")
    assert not list(broken.glob("*.part")) and not (broken / "checkpoint.safetensors").exists()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_resumes_from_every_epoch_the_last_included(images, tmp_path, precision):
    recipe = tiny_recipe(images, precision=precision, select="source", select_within=2)
    for epoch in (1, 2, 3):
        with pytest.raises(KeyboardInterrupt):
            train(recipe, tmp_path / "broken", device="cpu", on_epoch=stop_after(epoch))
    resumed, unbroken = (train(recipe, tmp_path / name, device="cpu") for name in ("broken", "whole"))
    assert resumed.history == unbroken.history
    assert weights(resumed.folder) == weights(unbroken.folder)


def test_target_images_change_neither_the_weights_nor_the_selection(images, tmp_path):
    copy = shutil.copytree(images, tmp_path / "copy")
    first = train(tiny_recipe(images, select="source", normalize=True), tmp_path / "a", device="cpu")
    for path in (path for name in first.target_classes for path in (copy / name).iterdir()):
        Image.fromarray(np.asarray(Image.open(path)) // 3).save(path)
    second = train(tiny_recipe(copy, select="source", normalize=True), tmp_path / "b", device="cpu")
    assert weights(first.folder) == weights(second.folder)
    assert first.kept.metrics["target_cdnv"] != second.kept.metrics["target_cdnv"]


@pytest.mark.parametrize(("select", "kept"), [("source", 2), ("validation", 3)])
def test_the_kept_weights_are_those_of_the_best_early_epoch(images, tmp_path, monkeypatch, select, kept):
    script = iter([(0.3, 0.1), (0.6, 0.2), (0.6, 0.7), (0.9, 0.9)] * 2)

    def measured(*_):
        source, validation = next(script)
        return {"source_train_accuracy": 1, "source_test_accuracy": source, "validation_accuracy_1": validation}

    monkeypatch.setattr(loop, "measure_epoch", measured)
    split = {"target": ["class00", "class01"], "validation": ["class02", "class03"], "ways": 2}
    recipe = tiny_recipe(images, schedule="constant", measure_every=1, **split)
    selected = train(replace(recipe, epochs=4, select=select, select_within=3), tmp_path / "a", device="cpu")
    assert selected.kept_epoch == kept
    assert weights(selected.folder) == weights(train(replace(recipe, epochs=kept), tmp_path / "b", device="cpu").folder)


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(images, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "learning_rates", lambda recipe, epoch, steps: np.full(steps, 1e12 if epoch > 2 else 0.1))
    with pytest.raises(InputError, match=r"diverged in epoch 3.*Lower rate.*checkpoint of epoch 2"):
        train(tiny_recipe(images), tmp_path)
    tensors, record = read_tensors(tmp_path / "checkpoint.safetensors")
    assert json.loads(record)["epoch"] == 2 and all(tensor.isfinite().all() for tensor in tensors.values())
    assert read_run(tmp_path).status == "diverged"


def test_a_full_disk_stops_the_run_and_it_resumes_later(images, tmp_path, monkeypatch):
    def half_written(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space left.*epoch 1 .* is whole"):
        train(
            tiny_recipe(images),
            tmp_path / "a",
            device="cpu",
            on_epoch=lambda _: patch.setattr(Path, "write_bytes", half_written),
        )
    resumed, unbroken = (train(tiny_recipe(images), tmp_path / name, device="cpu") for name in "ab")
    assert weights(resumed.folder) == weights(unbroken.folder)


def test_a_folder_is_never_taken_from_its_owner(images, tmp_path):
    recipe = tiny_recipe(shutil.copytree(images, tmp_path / "images"))
    with pytest.raises(InputError, match="holds files, and is not a run"):
        train(recipe, tmp_path)
    with holding(tmp_path / "run"), pytest.raises(InputError, match="Another process"):
        train(recipe, tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "run", on_epoch=stop_after(1))
    with pytest.raises(InputError, match=r"another recipe: epochs is 3 \(not 4\)"):
        train(replace(recipe, epochs=4), tmp_path / "run")
    (tmp_path / "images" / "class00" / "00.png").unlink()
    with pytest.raises(InputError, match="images have changed"):
        train(recipe, tmp_path / "run")


@pytest.mark.parametrize("changed", ["class00", "class02", "class09"])
def test_a_finished_run_is_not_passed_off_as_one_of_changed_images(images, tmp_path, changed):
    split = {"target": ["class00", "class01"], "validation": ["class02", "class03"], "validate": True, "ways": 2}
    recipe = tiny_recipe(shutil.copytree(images, tmp_path / "images"), epochs=1, **split)
    run = train(recipe, tmp_path / "run")
    assert train(recipe, tmp_path / "run") == run
    (tmp_path / "images" / changed / "00.png").unlink()
    with pytest.raises(InputError, match="images have changed"):
        train(recipe, tmp_path / "run")
    with pytest.raises(InputError, match="images have changed"):
        join_runs([run.folder] * 2, tmp_path / "joined")
    shutil.rmtree(tmp_path / "images")
    assert train(recipe, tmp_path / "run") == run


def test_a_run_that_format_1_left_unfinished_resumes_and_cannot_teach(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(images, "images")
    shutil.copytree(SAMPLES / "run-v1-unfinished", "run")
    recipe = tiny_recipe("images", network="conv4-4", shots=[1], epochs=2, select="source", select_within=1)
    stored = read_tensors(Path("run", "checkpoint.safetensors"))[0]
    run = train(recipe, "~/run", device="cpu")
    assert (run.status, run.epoch, run.kept_epoch, Path("~").exists()) == ("finished", 2, 1, False)
    assert torch.equal(open_run("~/run").network[1][0].weight, stored["kept.1.0.weight"])
    with pytest.raises(InputError, match="no top layer"):
        train(replace(recipe, teacher="run"), "student")


def test_memory_that_cannot_be_had_is_one_message(images, tmp_path, monkeypatch):
    monkeypatch.setattr(loop.Stepper, "run", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(InputError, match="ran out of memory"):
        train(tiny_recipe(images), tmp_path, device="cpu")


def test_views_roots_centring_and_joining(images, tmp_path):
    recipe = tiny_recipe(images, views=2, flip=True, power=0.5, normalize=True)
    runs = [train(replace(recipe, seed=seed, source_classes=3), tmp_path / str(seed)) for seed in (0, 1)]
    encoders = [open_run(run.folder) for run in runs]

    def batch(classes, most):
        paths = [path for name in classes for path in sorted((images / name).iterdir())[:most]]
        return torch.stack([encoders[0].prepare(Image.open(path)) for path in paths])

    def roots(pictures, network=encoders[0].module.network):
        return ((network(pictures) + network(pictures.flip(3))) / 2).sqrt()

    pictures = batch(runs[0].target_classes, 2)
    centred = roots(pictures) - roots(batch(runs[0].source_classes, 10)).mean(dim=0)
    expected = centred / centred.norm(dim=1, keepdim=True)
    torch.testing.assert_close(encoders[0].module(pictures), expected, atol=5e-3, rtol=0)

    joined = join_runs([run.folder for run in runs], tmp_path / "joined")
    assert set(joined.source_classes) == {*runs[0].source_classes, *runs[1].source_classes}
    both = torch.cat([encoder.module(pictures) for encoder in encoders], dim=1)
    assert torch.equal(open_run(joined.folder).module(pictures), both)
    with pytest.raises(InputError, match="holds another run"):
        join_runs([run.folder for run in runs], runs[0].folder)


@pytest.mark.parametrize(
    ("name", "expected"), [("run", [0.0, 1.449, 0.8376, 0.0]), ("run-v2", [2.7905, 0.0, 1.0127, 1.0495])]
)
def test_a_stored_sample_still_gives_its_features(name, expected):
    encoder = open_run(SAMPLES / name)
    features = encoder.module(encoder.prepare(Image.radial_gradient("L"))[None])
    np.testing.assert_allclose(features[0], expected, rtol=1e-3, atol=1e-4)


def test_theorem_6_from_a_trained_plain_relu_network(images, tmp_path):
    run = train(tiny_recipe(images, network="relu-3-16", rate=0.01, epochs=5), tmp_path / "run")
    stored, source = read_tensors(tmp_path / "run" / "weights.safetensors")[0], tmp_path / "run" / "source.safetensors"
    first, second, last = (stored[f"network.{layer}.weight"].double().numpy() for layer in (1, 3, 5))
    picture = np.asarray(Image.open(images / run.source_classes[0] / "00.png")).transpose(2, 0, 1).ravel() / 255
    features = last @ np.maximum(second @ np.maximum(first @ picture, 0), 0)
    np.testing.assert_allclose(shotcast.load(source).features[0], features, atol=1e-4)

    assert main(["bound", str(source), "--encoder", run.folder, "--json", str(tmp_path / "bound.json")]) == 0
    rungs = {rung["name"]: rung for rung in shotcast.load_result(tmp_path / "bound.json")["rungs"]}
    complexity = np.linalg.norm(last, axis=1).max() * np.linalg.norm(second) * np.linalg.norm(first)  # equation 3
    assert f"C(f) = 10^{np.log10(complexity):.1f}, depth 3" in rungs["Theorem 6"]["note"]
    assert all(1 < rungs[name]["value"] < np.inf for name in ("Lemma 1", "Lemma 2", "Theorem 6"))


def test_the_rows_that_a_run_trained_on_get_no_guarantee(images, tmp_path):
    run = train(tiny_recipe(images, network="relu-2-16", rate=0.01, epochs=1), tmp_path / "run")
    source, task = shotcast.load(tmp_path / "run" / "source.safetensors"), {"ways": 2, "shots": 1, "episodes": 20}
    older = tmp_path / "older.safetensors"  # version 2 may know such rows by their provenance alone
    shotcast.Embeddings(source.features, source.labels, provenance=source.provenance).save(older)
    save_file(load_file(older), older, {"format": "shotcast-embeddings", "version": "2"})
    for emb in (source, shotcast.load(older), source.take(source.codes < 3)):
        with pytest.raises(InputError, match="trained on these very rows"):
            shotcast.certify(emb, over="these_classes", **task)
    assessed = shotcast.assess(source.take(source.codes < 2), **task)
    assert not assessed.certificates and {"no_guarantee", "training_rows"} <= {each.kind for each in assessed.caveats}

    def guarantees(path):
        assert main(["bound", str(path), "--encoder", run.folder, "--json", str(tmp_path / "bound.json")]) == 0
        return [each["over"] for each in shotcast.load_result(tmp_path / "bound.json")["certificates"]]

    assert guarantees(tmp_path / "run" / "source.safetensors") == guarantees(images) == []
    assert guarantees(tmp_path / "run" / "target.safetensors") == ["these_classes", "new_classes"]
