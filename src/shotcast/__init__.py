"""From examples and a pretrained encoder to a classifier that you can trust, with the fewest labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shotcast.core.errors import InputError
from shotcast.core.results import Page, Result

if TYPE_CHECKING:
    from shotcast import theory
    from shotcast.choosing.suggesting import suggest
    from shotcast.classifier import FewShotClassifier
    from shotcast.core.caveats import Caveat
    from shotcast.core.result_files import load_result
    from shotcast.data.embeddings import Embeddings, Provenance, Rounds, Unlabelled
    from shotcast.data.read.loading import load
    from shotcast.encoding import embed
    from shotcast.encoding.naming import with_names
    from shotcast.learning.heads import Head
    from shotcast.measuring.validating import validate
    from shotcast.project.gathering import with_sheets
    from shotcast.research.assessment import assess
    from shotcast.research.comparison import compare
    from shotcast.research.episodes.evaluation import evaluate
    from shotcast.research.forecasts.budgets import labels_needed
    from shotcast.research.forecasts.forecasting import forecast
    from shotcast.research.geometry.measurement import measure
    from shotcast.research.monitor import Monitor
    from shotcast.theory import certify

__all__ = [
    "Caveat",
    "Embeddings",
    "FewShotClassifier",
    "Head",
    "InputError",
    "Monitor",
    "Provenance",
    "Rounds",
    "Unlabelled",
    "assess",
    "certify",
    "compare",
    "embed",
    "evaluate",
    "forecast",
    "labels_needed",
    "load",
    "load_result",
    "measure",
    "suggest",
    "theory",
    "validate",
    "with_names",
    "with_sheets",
]

# Names load on first use, so that `import shotcast` pays for no library that the caller does not need.
_HOMES = {
    "Caveat": "core.caveats",
    "Embeddings": "data.embeddings",
    "FewShotClassifier": "classifier",
    "Head": "learning.heads",
    "Monitor": "research.monitor",
    "Provenance": "data.embeddings",
    "Rounds": "data.embeddings",
    "Unlabelled": "data.embeddings",
    "assess": "research.assessment",
    "certify": "theory",
    "compare": "research.comparison",
    "embed": "encoding",
    "evaluate": "research.episodes.evaluation",
    "forecast": "research.forecasts.forecasting",
    "labels_needed": "research.forecasts.budgets",
    "load": "data.read.loading",
    "load_result": "core.result_files",
    "measure": "research.geometry.measurement",
    "suggest": "choosing.suggesting",
    "validate": "measuring.validating",
    "with_names": "encoding.naming",
    "with_sheets": "project.gathering",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("shotcast")
    if name == "theory":
        return import_module("shotcast.theory")
    if name in _HOMES:
        return getattr(import_module(f"shotcast.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'shotcast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _page_of(result: Result) -> Page:
    """Each side's catalogue loads with its first page. A run is the paper's, though encoders read its record."""
    of_paper = type(result).__module__.startswith(("shotcast.research.", "shotcast.encoding.runs."))
    catalogue = import_module("shotcast.research.report.catalogue" if of_paper else "shotcast.report.catalogue")
    return catalogue.page_of(result)


Result._page_of = _page_of
