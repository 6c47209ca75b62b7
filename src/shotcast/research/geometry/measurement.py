"""How tightly classes cluster, and how far apart they lie (section 3)."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.core.results import Label, Progress, Result
from shotcast.data.embeddings import Embeddings, random_rows
from shotcast.research.geometry.classmap import ClassMap, map_classes
from shotcast.research.geometry.collapse import Collapse, collapse
from shotcast.research.geometry.debiasing import MeanNoise, mean_noise
from shotcast.research.geometry.moments import Moments, class_moments
from shotcast.research.geometry.projections import project
from shotcast.research.geometry.separation import MeanDistances, few_rows_caveats, ratio

_NAMED = 10


@dataclass(frozen=True)
class Pair:
    first: Label
    second: Label
    cdnv: float
    """The average of the pair's two CDNVs."""
    distance: float
    resolved: bool
    """False where the means lie no further apart than sampling noise alone could put them."""


@dataclass(frozen=True, eq=False)
class PairTables:
    """Entry [i, j] is about class i's spread against its distance to class j. The diagonal is NaN, or True."""

    classes: tuple[Label, ...]
    distance: np.ndarray = field(repr=False)
    cdnv: np.ndarray = field(repr=False)
    directional_cdnv: np.ndarray = field(repr=False)
    corrected_cdnv: np.ndarray = field(repr=False)
    resolved: np.ndarray = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Geometry(Result):
    """Averages run over ordered pairs of classes. Lower CDNV is better."""

    cdnv: float
    """A class's variance over its squared distance to another class, as the paper defines it on a sample."""
    corrected_cdnv: float | None
    """An estimate of the CDNV that unlimited rows would give."""
    directional_cdnv: float
    """CDNV with only the variance along the line between the two means."""
    min_distance: float
    ncc_accuracy: float
    """The share of rows strictly nearest to their own class's mean. The means include them, so it is optimistic."""
    margin_error: float
    """E_margin: how often another class's mean is within `margin` of being as near to a row as its own."""
    margin: float = field(repr=False)
    unresolved_pairs: int = field(repr=False)
    closest_pairs: tuple[Pair, ...] = field(repr=False)
    """The ten with the largest CDNV."""
    weakest_classes: dict[Label, float] = field(repr=False)
    """The ten with the lowest nearest-centre accuracy."""
    caveats: tuple[str, ...]
    _embeddings: Embeddings = field(repr=False, compare=False)
    _moments: Moments = field(repr=False, compare=False)
    _noise: MeanNoise | None = field(repr=False, compare=False)

    @cached_property
    def _class_map(self) -> ClassMap:
        """For figures. It is worked out once, when first wanted, since it can take a second."""
        return map_classes(self._moments, self._embeddings.classes)

    def pairs(self) -> PairTables:
        """Tables of every pair. They take another pass over the rows, and 33 bytes a pair."""
        moments, everything = self._moments, slice(0, len(self._moments.counts))
        squared = MeanDistances(moments)[everything]
        directional = np.zeros_like(squared)
        for part in project(self._embeddings, moments, 0.0, self.min_distance):
            directional[part.classes] += part.directional_cdnv
        corrected, unresolved = _corrected(moments, self._noise, everything, squared)
        tables = np.sqrt(squared), ratio(moments.variances[:, None], squared), directional, corrected
        for table in tables:
            np.fill_diagonal(table, np.nan)
        return PairTables(self._embeddings.classes, *tables, ~unresolved)

    def collapse(self, *, weights: Any = None, bias: Any = None) -> Collapse:
        """Papyan's NC1 and NC2; NC3 and NC4 too, given a classifier's weights [classes, dimensions]."""
        return collapse(self._embeddings, self._moments, weights, bias, coincide=self.min_distance == 0)


def measure(embeddings: Embeddings, *, margin: float = 0.0, progress: Progress | None = None) -> Geometry:
    """The geometry of the classes. `margin` is a distance, and affects `margin_error` alone."""
    embeddings = random_rows(embeddings)
    if not isinstance(margin, Real) or not 0 <= margin < math.inf:
        raise InputError(f"margin must be a distance of 0 or more, not {margin!r}.")
    names, classes = embeddings.classes, len(embeddings.classes)
    moments = class_moments(embeddings.features, embeddings.codes, classes)
    noise = mean_noise(embeddings, moments)
    variances, pairs = moments.variances, classes * (classes - 1)

    cdnv = corrected = 0.0
    least, unresolved = math.inf, 0
    closest: list[Pair] = []
    for some, squared in MeanDistances(moments):
        least = min(least, math.sqrt(squared.min()))
        cdnv += ratio(variances[some, None], squared).sum()
        table, doubtful = _corrected(moments, noise, some, squared)
        corrected += table.sum()
        unresolved += np.count_nonzero(np.triu(doubtful, some.start + 1))
        symmetric = ratio((variances[some, None] + variances) / 2, squared)
        symmetric[np.arange(classes) <= np.arange(classes)[some, None]] = -1
        for index in np.argpartition(-symmetric, min(_NAMED, symmetric.size - 1), axis=None)[:_NAMED].tolist():
            i, j = divmod(index, classes)
            if symmetric[i, j] >= 0:
                distance = math.sqrt(squared[i, j])
                closest.append(Pair(names[some][i], names[j], float(symmetric[i, j]), distance, not doubtful[i, j]))
    closest = sorted(closest, key=lambda pair: (-pair.cdnv, pair.distance))[:_NAMED]

    directional, correct, errors = 0.0, np.zeros(classes), np.zeros(classes)
    for part in project(embeddings, moments, float(margin), least):
        directional += part.directional_cdnv.sum()
        correct[part.classes] += part.correct
        errors[part.classes] += part.margin_errors
        if progress:
            progress(part.classes.stop, classes)

    rates = correct / moments.counts
    return Geometry(
        cdnv=float(cdnv / pairs),
        corrected_cdnv=None if noise is None else float(corrected / pairs),
        directional_cdnv=float(directional / pairs),
        min_distance=least,
        ncc_accuracy=float(correct.sum() / len(embeddings)),
        margin_error=float((errors / moments.counts).sum() / pairs),
        margin=float(margin),
        unresolved_pairs=int(unresolved),
        closest_pairs=tuple(closest),
        weakest_classes={names[code]: float(rates[code]) for code in np.argsort(rates, kind="stable")[:_NAMED]},
        caveats=(*embeddings.caveats, *_caveats(embeddings, closest, int(unresolved), noise is not None)),
        _embeddings=embeddings,
        _moments=moments,
        _noise=noise,
    )


def _corrected(
    moments: Moments, noise: MeanNoise | None, some: slice, squared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Corrected CDNV for some rows of the table, and which of those pairs are unresolved."""
    if noise is None:
        return np.full(squared.shape, np.nan), np.isfinite(squared)
    distances, unresolved = noise.distances(some, squared)
    return ratio((moments.variances + noise.variances)[some, None], distances), unresolved


def _caveats(embeddings: Embeddings, closest: list[Pair], unresolved: int, corrected: bool) -> list[Caveat]:
    caveats = []
    same = [f"{pair.first} / {pair.second}" for pair in closest if pair.distance == 0]
    if same:
        text = (
            f"Some classes have the same mean, so CDNV is infinite: {listing(same, 3)}. "
            "Check that the features are not constant, and that no class is there twice."
        )
        caveats.append(Caveat(Kind.SAME_MEAN, text))
    if not corrected:
        text = "No class has two independent rows, so CDNV and nearest-centre accuracy say nothing here."
        return [*caveats, Caveat(Kind.NO_SPREAD, text)]
    caveats += few_rows_caveats(embeddings.counts, "Use the corrected value.")
    if unresolved and not same:
        named = [f"{pair.first} / {pair.second}" for pair in closest if not pair.resolved]
        which = f" ({listing(named[:3])})" if named else ""
        text = (
            f"The means of {count(unresolved, 'pair')} of classes lie no further apart than sampling noise could put "
            f"them{which}, so even the corrected CDNV may be too low."
        )
        caveats.append(Caveat(Kind.UNRESOLVED_PAIRS, text))
    return caveats
