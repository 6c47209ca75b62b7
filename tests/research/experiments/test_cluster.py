import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

import pytest
from tiny import image_folder, tiny_toml

from shotcast.cli import main
from shotcast.experiments import read_sweep
from shotcast.pretraining import Recipe
from shotcast.research.experiments.placement import Placement
from shotcast.research.experiments.running import attempt

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs ray")


def loopback_only(home):
    return os.environ | {
        "HOME": home,
        "RAY_TMPDIR": home,
        "RAY_USAGE_STATS_ENABLED": "0",
        # Unless the cluster is one machine, Ray swaps 127.0.0.1 for the address that routes to a public name server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_worker_niceness": "0",  # or a busy machine starves the run
        "RAY_health_check_period_ms": "500",  # notice the dead node sooner
        "RAY_health_check_initial_delay_ms": "500",
        "OMP_NUM_THREADS": str(torch.get_num_threads()),  # sums depend on how many threads share them
    }


def test_a_sweep_on_ray_that_loses_its_worker_gives_the_results_of_a_local_sweep(tmp_path):
    images = image_folder(tmp_path / "images")
    grid = tiny_toml(tmp_path / "grid.toml", images, "seeds = 2\n", epochs=80, measure_every=20)
    with tempfile.TemporaryDirectory() as home:  # a socket's path has to be short
        script = [sys.executable, Path(__file__).with_name("lose_a_worker.py"), grid, tmp_path / "ray"]
        ended = subprocess.run(script, env=loopback_only(home), capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    seen = json.loads(ended.stdout.splitlines()[-1])
    assert seen["code"] == 0, ended.stderr
    assert seen["status"] == "unfinished" and seen["epoch"] < 80
    assert seen["hosts"] and set(seen["hosts"]) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

    assert main(["sweep", str(grid), "--out", str(tmp_path / "local")]) == 0
    there, here = read_sweep(tmp_path / "ray"), read_sweep(tmp_path / "local")
    assert len(here.having("finished")) == 2
    assert (there.runs, there.averages) == (here.runs, here.averages)
    for run in here.runs:
        ours, theirs = (tmp_path / place / "runs" / run.name / "weights.safetensors" for place in ("local", "ray"))
        assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ray", "local"], "address of a running cluster"),
        (["--ray", "127.0.0.1:1", "--gpus", "2"], "one GPU at most"),
        (["--ray", "127.0.0.1:1", "--cpus", "0"], "--cpus must be"),
        (["--ray", "127.0.0.1:1", "--device", "cuda"], "Ray assigns the devices"),
    ],
)
def test_requests_that_ray_cannot_meet_are_refused_before_connecting(tmp_path, capsys, monkeypatch, flags, message):
    monkeypatch.setattr("ray.init", lambda **_: pytest.fail("it connected"))
    assert (
        main(["sweep", str(tiny_toml(tmp_path / "grid.toml", tmp_path)), "--out", str(tmp_path / "out"), *flags]) == 2
    )
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("kills", "retries", "finishes"), [(2, 2, True), (3, 2, False), (1, 0, False)])
def test_a_run_that_is_killed_for_memory_is_restarted_so_many_times(tmp_path, monkeypatch, kills, retries, finishes):
    """No cluster is started. Ray itself would restart such a run without end, unless its max_retries is 0."""
    from shotcast.research.experiments import cluster

    killed = cluster.ray.exceptions.OutOfMemoryError("killed by the memory monitor")
    ray = Mock(exceptions=cluster.ray.exceptions, cluster_resources=dict, wait=lambda waiting: (waiting[:1], []))
    ray.get.side_effect = [*[killed] * kills, None]
    monkeypatch.setattr(cluster, "ray", ray)
    ((_, problem),) = cluster.on_ray(attempt, [Recipe()], tmp_path, Placement(ray="a mock", retries=retries))
    assert ray.remote.call_args.kwargs["max_retries"] == 0 and ray.get.call_count == retries + 1
    assert problem is None if finishes else "OutOfMemoryError" in problem


def test_a_worker_that_cannot_see_the_folder_trains_nothing(tmp_path):
    from shotcast.research.experiments.cluster import _work

    assert "storage that all nodes mount" in _work(attempt, Recipe(), tmp_path / "runs" / ".shared", Placement())
    assert not list(tmp_path.iterdir())


def test_a_worker_without_torch_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert attempt(Recipe(), tmp_path, Placement()).endswith('pip install ".[torch]"')
