"""One pass of every row against every class mean: directional CDNV, nearest-centre accuracy and the margin error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shotcast.core.backend import beside, cast, in_parallel, namespace, row_slices, take_rows, to_host
from shotcast.data.embeddings import Embeddings
from shotcast.research.geometry.moments import Moments
from shotcast.research.geometry.separation import MeanDistances, Separation, ratio, separation


@dataclass(frozen=True, eq=False)
class Projections:
    """What some rows of the classes in `classes` add to each figure. A class can be split over several."""

    classes: slice
    directional_cdnv: np.ndarray
    """[classes, every class]"""
    correct: np.ndarray
    """[classes] Rows that are strictly nearest to their own mean."""
    margin_errors: np.ndarray
    """[classes] (row, rival) pairs in which the rival's mean is within the margin of being as near."""


def project(embeddings: Embeddings, moments: Moments, margin: float, least_distance: float) -> Iterator[Projections]:
    """With w = mean_j - mean_i and a row x of class i, everything follows from t = (x - mean_i).w:

    directional CDNV = E t^2 / |w|^4,    |x - mean_j|^2 - |x - mean_i|^2 = |w|^2 - 2 t
    """
    features, distances = embeddings.features, MeanDistances(moments)
    xp = namespace(features)
    reach = float(distances.squares.max() + moments.variances.max())
    dtype = "float32" if 1e-8 < reach < min(1e4 * least_distance**2, 1e8) else "float64"
    directions = cast(beside(distances.centred, features), dtype)
    order = np.argsort(embeddings.codes, kind="stable")
    codes = embeddings.codes[order]

    def work(part: slice) -> Projections:
        classes = slice(int(codes[part.start]), int(codes[part.stop - 1]) + 1)
        bounds = np.searchsorted(codes[part], np.arange(classes.start, classes.stop + 1))
        pieces = [slice(a, b) for a, b in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)]
        rows = take_rows(features, order[part])
        residuals = xp.empty_like(rows, dtype=directions.dtype)
        for piece, mean in zip(pieces, beside(moments.means[classes], features), strict=True):
            residuals[piece] = rows[piece] - mean
        products = residuals @ directions.mT
        table = distances[classes]
        halves = cast(beside(np.where(table > 0, table / 2, -np.inf), features), dtype)  # a twin beats every row

        squares, correct, errors = np.zeros(table.shape), np.zeros(len(table)), np.zeros(len(table))
        for index, piece in enumerate(pieces):
            along = products[piece] - products[piece, classes.start + index, None]
            beaten = along >= halves[index]
            correct[index] = len(along) - int(xp.count_nonzero(xp.any(beaten, axis=1)))
            if margin:  # |x - mean_j| <= |x - mean_i| + margin, squared
                lengths = xp.linalg.vector_norm(residuals[piece], axis=1, keepdims=True)
                beaten = along + margin * (lengths + margin / 2) >= halves[index]
            errors[index] = int(xp.count_nonzero(beaten))
            along *= along
            squares[index] = to_host(xp.sum(along, axis=0))
        return Projections(classes, ratio(squares / embeddings.counts[classes, None], table**2), correct, errors)

    width = max(len(moments.counts) // 4, embeddings.dimensions)
    return in_parallel(work, row_slices(len(order), width, 1 << 20), features)


def separation_of_rows(embeddings: Embeddings, moments: Moments) -> Separation:
    """With directional CDNV, and the nearest-centre error of eq. 5, Avg_{i != j} E_0(f; S_i, S_j).

    `moments` may be those of more rows than `embeddings`, which is then a sample of each class.
    """
    found, counts = separation(moments), embeddings.counts
    directional = errors = 0.0
    for part in project(embeddings, moments, 0.0, found.min_distance):
        directional += part.directional_cdnv.sum()
        errors += (part.margin_errors / counts[part.classes]).sum()
    pairs = len(counts) * (len(counts) - 1)
    return replace(found, directional_cdnv=float(directional / pairs), ncc_error=float(errors / pairs))
