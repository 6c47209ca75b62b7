"""Where and how a sweep's runs train."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where and how runs train. None of it changes what a run is."""

    data: Path | None = None
    """A folder that holds the dataset's published files. Without it they are downloaded."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    compile: bool = False
    """Compile the network: slower to start, faster a step."""
    shard: str | None = None
    """Train only share i of n, as i/n: one task of a Slurm array."""
    ray: str | None = None
    """The address of a running Ray cluster, or auto."""
    cpus: float = 1
    """The CPUs that each run asks Ray for."""
    gpus: float | None = None
    """The GPUs that each run asks Ray for, such as 0.25. By default 1 if the cluster has any."""
    retries: int = 3
    """How often a run on Ray is restarted after its worker was lost, or was killed to free memory."""
