"""Where a run trains, and in what precision."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from shotcast.core.errors import InputError, count


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise InputError(f"Training runs on the device auto, cpu, cuda or cuda:N, not {name!r}.")
    if name == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch sees no device {name!r} on this machine. Use --device cpu, or a CUDA build of torch.")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # On a CPU, torch raises no type of its own.
        if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise InputError(
                "The device ran out of memory. Free some and repeat the command to resume, "
                "or lower batch_size or size, or take a smaller network."
            ) from error
        raise


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so "auto" asks for the instructions themselves."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return "avx512_bf16" in _processor().get("flags", "").split()


def describe(device: torch.device, bfloat16: bool) -> str:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        model = _processor().get("model name") or platform.processor() or platform.machine()
        name = f"{model}, {count(torch.get_num_threads(), 'thread')}"
    return f"{name}, {'bfloat16' if bfloat16 else 'float32'}"


def _processor() -> dict[str, str]:
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
        return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return {}
