"""A run's tensors on disk, as safetensors: whole or absent, and never a pickle."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shotcast.core.atomic import replacing
from shotcast.core.errors import InputError


def write_tensors(path: Path, tensors: Mapping[str, Tensor], record: str | None = None) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(packed, metadata=None if record is None else {"record": record}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    """The tensors, and the record that was written with them."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, (file.metadata() or {}).get("record", "")
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{path} is missing or damaged ({error}). Copy the run again, or train in a new folder."
        ) from error


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name[len(prefix) + 1 :]: tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}.")}
