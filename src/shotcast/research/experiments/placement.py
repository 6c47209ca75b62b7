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
    """Train only share i of n, as i/n, counting from 0 or from 1: one task of a Slurm array."""
    ray: str | None = None
    """The address of a running Ray cluster, or auto."""
    cpus: float = 1
    """The CPUs that each run asks Ray for."""
    gpus: float | None = None
    """The GPUs that each run asks Ray for, by default 1 if there are any. A fraction shares a GPU without dividing its
    memory. A request that no node can meet waits."""
    retries: int = 3
    """How often a run on Ray resumes after its worker was lost or killed for memory. One that fails does not."""
