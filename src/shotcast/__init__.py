"""From examples and a pretrained encoder to a classifier that you can trust, with the fewest labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shotcast.core.errors import InputError as InputError
from shotcast.core.results import Page, Result

if TYPE_CHECKING:
    from shotcast import theory as theory
    from shotcast.classifier.estimator import FewShotClassifier as FewShotClassifier
    from shotcast.classifier.model import validate as validate
    from shotcast.core.caveats import Caveat as Caveat
    from shotcast.core.result_files import load_result as load_result
    from shotcast.data.embeddings import Embeddings as Embeddings
    from shotcast.data.embeddings import Unlabelled as Unlabelled
    from shotcast.data.provenance import Provenance as Provenance
    from shotcast.data.read.loading import load as load
    from shotcast.data.rounds import Rounds as Rounds
    from shotcast.encoding.embedding import embed as embed
    from shotcast.encoding.naming import with_names as with_names
    from shotcast.learning.heads import Head as Head
    from shotcast.project.piles import with_sheets as with_sheets
    from shotcast.project.project import Project as Project
    from shotcast.project.suggestions import suggest as suggest
    from shotcast.research.assessment import assess as assess
    from shotcast.research.comparison import compare as compare
    from shotcast.research.episodes.evaluation import evaluate as evaluate
    from shotcast.research.forecasts.budgets import labels_needed as labels_needed
    from shotcast.research.forecasts.forecasting import forecast as forecast
    from shotcast.research.geometry.measurement import measure as measure
    from shotcast.research.monitor import Monitor as Monitor
    from shotcast.theory import certify as certify

# Names load on first use, so that `import shotcast` pays for no library that the caller does not need.
_HOMES = {
    "Caveat": "core.caveats",
    "Embeddings": "data.embeddings",
    "FewShotClassifier": "classifier.estimator",
    "Head": "learning.heads",
    "Monitor": "research.monitor",
    "Project": "project.project",
    "Provenance": "data.provenance",
    "Rounds": "data.rounds",
    "Unlabelled": "data.embeddings",
    "assess": "research.assessment",
    "certify": "theory",
    "compare": "research.comparison",
    "embed": "encoding.embedding",
    "evaluate": "research.episodes.evaluation",
    "forecast": "research.forecasts.forecasting",
    "labels_needed": "research.forecasts.budgets",
    "load": "data.read.loading",
    "load_result": "core.result_files",
    "measure": "research.geometry.measurement",
    "suggest": "project.suggestions",
    "validate": "classifier.model",
    "with_names": "encoding.naming",
    "with_sheets": "project.piles",
}
__all__ = [*_HOMES, "InputError", "theory"]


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
