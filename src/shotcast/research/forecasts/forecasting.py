"""Accuracy at more shots or more ways than the data holds."""

from typing import Any

from shotcast.core.errors import whole_number
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.learning.heads import Head, as_head
from shotcast.learning.transforms import as_transform
from shotcast.research.episodes.design import Ways, count_ways, usual_ways
from shotcast.research.forecasts.curves import Curve
from shotcast.research.forecasts.readings import Forecast, Pilot


def forecast(
    embeddings: Embeddings,
    *,
    ways: Ways | None = None,
    shots: int = 50,
    head: str | Head = "ncc",
    over: str = "these_classes",
    seed: int = 0,
    center: Any = None,
    normalize: bool = False,
) -> Forecast:
    """The accuracy to expect with `shots` labels for each of `ways` classes.

    Where the data has rows and classes enough, this measures, and the result's `kind` says so. More ways than the
    data has classes are new classes, so the interval then covers those whatever `over` says. `ways` is by
    default 5, or "all" where there are under 10 classes.
    """
    embeddings = random_rows(embeddings)
    pilot = Pilot(embeddings, as_transform(center, normalize, embeddings.dimensions), seed)
    head, shots, classes = as_head(head), whole_number("shots", shots), len(embeddings.classes)
    ways = usual_ways(embeddings, 1) if ways is None else ways
    curve = Curve(pilot, head, ways, over)
    if shots < pilot.counts.min() and count_ways(ways, classes) <= classes:
        return pilot.read(head, count_ways(ways, classes), shots, over)
    return curve.at(shots)
