"""Named recipes, as changes to the defaults. docs/training.md says which settings the paper gives."""

from typing import Any

_PAPER = {
    "dataset": "cifar-fs",
    "network": "wrn-28-4",
    "epochs": 100,
    "warmup": 0,
    "nesterov": False,
    "shift": 4,
    "head": "ridge",
    "measure_every": 1,
}
_STEPPED = _PAPER | {"schedule": "step", "rate": 0.05}
_STRONG = {
    "dataset": "cifar-fs",
    "network": "wrn-28-4",
    "epochs": 100,
    "batch_size": 256,
    "rate": 0.2,
    "warmup": 2,
    "shift": 0,
    "crop_area": 0.25,
    "jitter": 0.4,
    "rotation": 0.5,
    "views": 16,
    "normalize": True,
    "validate": True,
    "measure_every": 10,
}

PRESETS: dict[str, dict[str, Any]] = {
    "glyphs": {},
    "omniglot": {"dataset": "omniglot", "epochs": 20, "warp": 0.15, "shots": (1, 5, 10), "measure_every": 5},
    "relu": {"network": "relu-3-256", "epochs": 30, "rate": 0.05, "shift": 1, "measure_every": 5},
    "paper-constant": _PAPER | {"schedule": "constant", "rate": 2**-4},
    "paper-stepped": _STEPPED,
    "paper-selected": _STEPPED | {"select": "source", "select_within": 60},
    "strong": _STRONG,
    "strong-mixup": _STRONG | {"epochs": 200, "mixup": 1.0, "power": 0.5, "measure_every": 20},
}
