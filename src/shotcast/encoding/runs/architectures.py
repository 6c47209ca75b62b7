"""What a network's name means. A recipe checks it without torch."""

import re

from shotcast.core.errors import InputError

_NETWORK = re.compile(r"(wrn|conv|relu)-([1-9]\d{0,17})-([1-9]\d{0,17})|conv4(?:-([1-9]\d{0,17}))?|resnet12")
_MOST_LAYERS, _MOST_WEIGHTS = 2000, 10**9


def parse_network(name: str) -> tuple[str, int, int]:
    """A network's family, depth and width."""
    match = _NETWORK.fullmatch(name)
    if not match:
        raise InputError(
            f"There is no network {name!r}. Give one such as wrn-28-4, conv-28-2, resnet12, conv4 or relu-3-256."
        )
    if name == "resnet12":
        return "resnet12", 12, 64
    family, depth, width = match[1] or "conv4", int(match[2] or 4), int(match[3] or match[4] or 64)
    if family in ("wrn", "conv") and (depth < 10 or depth % 6 != 4):
        raise InputError(f"The depth in {name!r} must be 6n + 4, such as 10, 16, 22 or 28.")
    # A 3 x 3 convolution between c channels has 9 c^2 weights, and a wide network's groups have 16, 32 and 64 widths.
    weights = width**2 * {"conv4": 27, "relu": depth}.get(family, 3 * (depth - 4) * (16**2 + 32**2 + 64**2))
    if depth > _MOST_LAYERS or weights > _MOST_WEIGHTS:
        raise InputError(
            f"The network {name!r} has {depth:,} layers and about {weights:.1e} weights. The most that are trained are "
            f"{_MOST_LAYERS:,} and {_MOST_WEIGHTS:.0e}. Give a smaller one."
        )
    return family, depth, width
