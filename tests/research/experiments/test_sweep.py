import csv
import json
import shutil

import numpy as np
import pytest
from pyarrow import parquet
from scipy import stats
from tiny import image_folder, tiny_toml

from shotcast import InputError, load_result
from shotcast.cli import main
from shotcast.encoding.runs.record import read_run
from shotcast.experiments import read_reproduction, read_sweep
from shotcast.research.experiments import running
from shotcast.research.experiments.grid import expand, take_shard


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    pytest.importorskip("torch")
    return image_folder(tmp_path_factory.mktemp("images"))


def run(*words):
    return main([str(word) for word in words])


def test_a_grid_is_every_combination_at_every_seed():
    jobs = expand(
        {"epochs": 2, "seeds": [4, 7], "grid": {"preset": ["glyphs", "strong"], "source_classes": [5, "all"]}}
    )
    assert [(job.recipe.network, job.recipe.source_classes, job.recipe.seed) for job in jobs] == [
        (network, classes, seed) for network in ("conv4", "wrn-28-4") for classes in (5, None) for seed in (4, 7)
    ]
    for first in (0, 1):
        shards = [take_shard(jobs, f"{index}/3") for index in range(first, first + 3)]
        assert sorted(job.recipe.name for shard in shards for job in shard) == sorted(job.recipe.name for job in jobs)
    with pytest.raises(InputError, match="--shard must be"):
        take_shard(jobs, "4/3")


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"grid": {"rate": 0.1}}, "must be a list"),
        ({"grid": {"rate": [1, 1.0]}}, "same recipe twice"),
        ({"grid": {"seeds": [1]}}, r"above \[grid\]"),
        ({"rate": 1, "grid": {"rate": [2]}}, "both fixed and in"),
        ({"grid": {"rates": [2]}}, "Did you mean 'rate'"),
        ({"seeds": 10**30}, "more than 100,000 runs"),
        ({"seeds": []}, "seeds must be"),
    ],
)
def test_a_wrong_grid_is_refused(sweep, message):
    with pytest.raises(InputError, match=message):
        expand(sweep)


def test_shards_add_up_a_failure_stops_nothing_and_the_table_is_right(images, tmp_path, capsys):
    grid = tiny_toml(tmp_path / "grid.toml", images, "seeds = 3\n[grid]\nrate = [1e20, 0.1]\n")
    out = tmp_path / "out"
    assert run("sweep", grid, "--out", out, "--dry-run") == 0
    assert capsys.readouterr().out.count("not started") == 6 and not out.exists()

    assert run("sweep", grid, "--out", out, "--shard", "1/6") == 1
    assert run("sweep", grid, "--out", out, "--shard", "4/6") == 0
    assert [each.status for each in read_sweep(out).runs][1::3] == ["failed", "finished"]
    done = out / "runs" / read_sweep(out).runs[4].name / "run.json"
    stamp = done.stat().st_mtime_ns
    capsys.readouterr()
    assert run("sweep", grid, "--out", out, "--json", tmp_path / "copy.json") == 1
    assert done.stat().st_mtime_ns == stamp
    screen = capsys.readouterr().out
    assert "3 finished, 3 failed" in screen and "diverged" in screen
    assert load_result(tmp_path / "copy.json") == load_result(out / "sweep.json")

    runs = [read_run(out / "runs" / each.name) for each in read_sweep(out).having("finished")]
    values = [each.history[1].metrics["target_cdnv"] for each in runs]
    with open(out / "results.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    (row,) = (row for row in rows if (row["metric"], row["epoch"]) == ("target_cdnv", "2"))
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    expected = {"rate": 0.1, "seeds": 3, "step": 6, "mean": np.mean(values), "low": max(low, 0), "high": high}
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)
    assert parquet.read_table(out / "results.parquet")["mean"].to_pylist() == [float(row["mean"]) for row in rows]


def test_an_unforeseen_error_fails_one_run_which_resumes_next_time(images, tmp_path, monkeypatch):
    from shotcast.research.pretraining import loop

    grid, finish = tiny_toml(tmp_path / "grid.toml", images, "seeds = 2\n"), loop.finish
    with monkeypatch.context() as patch:
        patch.setattr(loop, "finish", lambda run, *rest: finish(run, *rest) if run.recipe["seed"] else 1 / 0)
        assert run("sweep", grid, "--out", tmp_path / "out") == 1
    assert [each.error for each in read_sweep(tmp_path / "out").runs] == ["ZeroDivisionError: division by zero", None]
    monkeypatch.setattr(loop.Stepper, "run", lambda *_: pytest.fail("it trained again"))
    assert run("sweep", grid, "--out", tmp_path / "out") == 0
    assert not list(tmp_path.glob("out/runs/*.txt"))


@pytest.mark.parametrize("seeds", [1, 2])
def test_a_sweep_is_refused_after_its_images_changed(images, tmp_path, capsys, seeds):
    copy, out = shutil.copytree(images, tmp_path / "images"), tmp_path / "out"
    assert run("sweep", tiny_toml(tmp_path / "grid.toml", copy, epochs=1), "--out", out) == 0
    before = (out / "sweep.json").read_bytes()
    shutil.copy(copy / "class00" / "00.png", copy / "class01" / "00.png")
    assert run("sweep", tiny_toml(tmp_path / "grid.toml", copy, epochs=1, seeds=seeds), "--out", out) == 2
    assert "images have changed" in capsys.readouterr().err
    assert (out / "sweep.json").read_bytes() == before and len(list(out.glob("runs/*"))) == 1


def test_a_sweep_is_refused_if_its_images_change_between_runs(images, tmp_path, capsys, monkeypatch):
    copy = shutil.copytree(images, tmp_path / "images")
    attempt = running.attempt
    monkeypatch.setattr(running, "attempt", lambda *job: next(copy.glob("class00/*")).unlink() or attempt(*job))
    assert run("sweep", tiny_toml(tmp_path / "grid.toml", copy, epochs=1, seeds=2), "--out", tmp_path / "out") == 2
    assert "images have changed" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "train a.toml --out run --json run/run.json",
        "train a.toml --out run --html run/../run/weights.safetensors",
        "train a.toml --out run --json run",
        "train a.toml --json a.toml",
        "train --json runs/glyphs_conv4_seed0_44136fa355/checkpoint.safetensors",
        "train --join a b --out run --json run/target.safetensors",
        "sweep a.toml --json runs/a/results.csv",
        "sweep a.toml --html a.toml",
        "sweep a.toml --json runs/a/runs/glyphs_conv4_seed0_44136fa355/run.json",
        "reproduce figure1 --scale medium --html runs/paper/figure1_omniglot_medium/figure1.png",
        "reproduce table1 --scale small --json runs/paper/table1_cifar-fs_small/reproduction.json",
    ],
)
def test_no_output_takes_the_place_of_a_commands_own_files(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shotcast.research.pretraining.loop.train", pytest.fail)
    (tmp_path / "a.toml").write_text("epochs = 8")
    assert run(*command.split()) == 2
    assert "Choose another name" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["a.toml"]


def test_flags_override_a_file_which_overrides_its_preset(images, tmp_path, capsys):
    toml = tiny_toml(tmp_path / "recipe.toml", images, preset="paper-selected", rate=0.02)
    flags = ("--epochs", 2, "--shots", 1, 2, "--nesterov", "--json", tmp_path / "run.json")
    assert run("train", toml, "--out", tmp_path / "run", *flags) == 0
    recipe = json.loads((tmp_path / "run.json").read_text())["result"]["recipe"]
    assert [recipe[name] for name in ("head", "rate", "epochs", "shots", "nesterov")] == [
        "ridge",
        0.02,
        2,
        [1, 2],
        True,
    ]
    printed = capsys.readouterr()
    assert printed.err.count("test images / unseen target classes") == 1
    assert "epoch 2/2" in printed.err and "5-way accuracy on unseen classes" in printed.out
    assert run("train", toml, "--device", "tpu") == 2


def test_the_papers_experiments_share_runs_and_say_that_they_are_reduced(images, tmp_path, capsys):
    options = ("--scale", "small", "--dataset", images, "--seeds", 1, "--out", tmp_path)
    assert run("reproduce", "figure4", *options) == run("reproduce", "table1", *options) == 0
    assert len(list(tmp_path.glob("runs/*"))) == 4 + 1
    figure, table = (read_reproduction(next(tmp_path.glob(f"{name}_*_small"))) for name in ("figure4", "table1"))
    assert figure.reduced and capsys.readouterr().out.count("Reduced scale") == 2
    assert {claim.verdict for claim in figure.claims} <= {"inconclusive", "not tested"}  # one seed proves nothing
    assert next(tmp_path.glob("figure4_*/figure4.png")).read_bytes()[1:4] == b"PNG"

    stepped = read_run(tmp_path / "runs" / table.sweep.runs[1].name)
    accuracy = [point.metrics["target_accuracy_5"] for point in stepped.history]
    best = np.argmax([point.metrics["source_test_accuracy"] for point in stepped.history[:6]])
    assert [entry.measured for entry in table.table[3::2]] == pytest.approx([np.mean(accuracy[8:]), accuracy[best]])
    assert {entry.published for entry in table.table} == {None}
