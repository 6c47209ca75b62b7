"""Which of a network's blocks lie at two thirds and at a third of its depth."""

import math
from collections.abc import Iterator
from typing import Any


def inner_layers(network: Any, trunk: str) -> list[str]:
    """Their names, the deeper one first. Two blocks give one name, and fewer give none."""
    members = dict(_listed(network.get_submodule(trunk), trunk))
    blocks = [name for name, part in members.items() if _is_block(part)]
    if len(blocks) < 2:  # a plain stack of layers
        blocks = [name for name, part in members.items() if _has_matrix(part)]
    depths = {min(math.ceil(len(blocks) * thirds / 3), len(blocks) - 1) for thirds in (1, 2)}
    return [blocks[depth - 1] for depth in sorted(depths, reverse=True) if depth > 0]


def _listed(module: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The members of the outermost lists. One that is itself a list of blocks is a stage, and gives its own."""
    for name, part in module.named_children():
        name = f"{path}.{name}" if path else name
        if _is_list(module) and not (_is_list(part) and any(map(_is_block, part))):
            yield name, part
        else:
            yield from _listed(part, name)


def _is_list(part: Any) -> bool:
    import torch

    return isinstance(part, torch.nn.ModuleList | torch.nn.Sequential)


def _is_block(part: Any) -> bool:
    return any(map(_has_matrix, part.children()))


def _has_matrix(part: Any) -> bool:
    return any(weight.ndim > 1 for weight in part.parameters())
