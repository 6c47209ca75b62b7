"""Training a classifier on source classes, as section 6.1 of the paper does. Recipes and datasets need no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shotcast.core.errors import require
from shotcast.encoding.runs.record import Run, read_run
from shotcast.research.pretraining.recipe import Recipe, make_recipe

if TYPE_CHECKING:
    from shotcast.encoding.runs.trained import open_run
    from shotcast.research.pretraining.ensembles import join_runs
    from shotcast.research.pretraining.loop import train

__all__ = ["Recipe", "Run", "join_runs", "make_recipe", "open_run", "read_run", "train"]

_NEED_TORCH = {
    "join_runs": "research.pretraining.ensembles",
    "open_run": "encoding.runs.trained",
    "train": "research.pretraining.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("torch", extra="torch", purpose="Training or opening a network")
    return getattr(import_module(f"shotcast.{_NEED_TORCH[name]}"), name)
