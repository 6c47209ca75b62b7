"""Run a sweep on a real Ray head and worker node, and kill the worker in mid-run. `test_cluster.py` sets the scene."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ray._private.node import Node
from ray.cluster_utils import Cluster

import psutil  # isort: skip  # Ray ships it, and importing Ray puts it on the path

# With the dashboard and usage reporting off, Ray still starts the dashboard's process, which asks the clouds' metadata
# addresses where it is. Scheduling does not need that process.
assert callable(Node.start_api_server)
Node.start_api_server = lambda *_, **__: None

grid, out = map(Path, sys.argv[1:])
node = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "include_log_monitor": False}
cluster = Cluster()
try:
    cluster.add_node(num_cpus=0, no_monitor=True, **node)
    worker = cluster.add_node(num_cpus=1, **node)
    command = [sys.executable, "-m", "shotcast", "sweep", grid, "--out", out, "--ray", cluster.address]
    sweep = subprocess.Popen(command, stdout=sys.stderr)
    try:
        while not (checkpoints := list(out.glob("runs/*/checkpoint.safetensors"))) and sweep.poll() is None:
            time.sleep(0.03)
        sockets = [link for child in psutil.Process().children(recursive=True) for link in child.net_connections()]
        raylet = psutil.Process(worker.all_processes["raylet"][0].process.pid)
        for process in [*raylet.children(recursive=True), raylet]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        cluster.remove_node(worker, allow_graceful=False)
        at_death = json.loads((checkpoints[0].parent / "run.json").read_text())
        cluster.add_node(num_cpus=1, **node)
        code = sweep.wait(timeout=300)
    finally:
        sweep.kill()
finally:
    cluster.shutdown()
hosts = sorted({end.ip for link in sockets for end in (link.laddr, link.raddr) if end})
print(json.dumps({"code": code, "status": at_death["status"], "epoch": at_death["epoch"], "hosts": hosts}))
