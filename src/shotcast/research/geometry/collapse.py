"""The four measures of neural collapse of Papyan, Han and Donoho (2020). Each is zero at full collapse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shotcast.core.backend import cast, row_slices, to_host
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.core.results import Result
from shotcast.data.embeddings import Embeddings
from shotcast.research.geometry.moments import Moments


@dataclass(frozen=True, kw_only=True)
class Collapse(Result):
    nc1: float
    """tr(S_W S_B^+) / classes: the spread within classes against the spread between them."""
    nc2_equinorm: float
    """The standard deviation of the centred means' lengths, over their average."""
    nc2_equiangular: float
    """The average of |cosine + 1 / (classes - 1)| over pairs of centred means."""
    nc3: float | None
    """|W / |W| - M / |M||^2 for the classifier's weights W and the centred means M, in Frobenius norm."""
    nc4: float | None
    """The share of rows on which the classifier and the nearest centre disagree."""
    caveats: tuple[str, ...]


def collapse(embeddings: Embeddings, moments: Moments, weights: Any, bias: Any, coincide: bool) -> Collapse:
    """Classes weigh the same, whatever their sizes."""
    classes, origin = len(moments.counts), moments.means.mean(axis=0)
    means = moments.means - origin
    weights, bias = _classifier(weights, bias, means.shape)
    lengths = np.linalg.norm(means, axis=1)
    if not lengths.any():
        raise InputError("Every class has the same mean, so collapse is undefined. Check that the encoder ran.")

    # S_B = M'M / classes = V' diag(s^2) V / classes, so tr(S_W S_B^+) / classes = E|(x - mean) V' / s|^2.
    _, strengths, axes = np.linalg.svd(means, full_matrices=False)
    real = strengths > 1e-7 * strengths[0]
    real[classes - 1 :] = False
    whitening = axes[real].T / strengths[real]
    nc1, disagreements = 0.0, 0
    for part in row_slices(len(embeddings), max(means.shape)):
        rows, codes = to_host(cast(embeddings.features[part], "float64")), embeddings.codes[part]
        nc1 += (((rows - moments.means[codes]) @ whitening) ** 2).sum(axis=1) @ (1 / (classes * moments.counts[codes]))
        if weights is not None:
            nearest = ((rows - origin) @ means.T - lengths**2 / 2).argmax(axis=1)
            disagreements += int((nearest != (rows @ weights.T + bias).argmax(axis=1)).sum())

    units = means / np.where(lengths > 0, lengths, 1)[:, None]
    skew = sum(np.abs(units[some] @ units.T + 1 / (classes - 1)).sum() for some in row_slices(classes, classes))
    skew -= (np.vecdot(units, units) + 1 / (classes - 1)).sum()
    nc3 = None if weights is None else ((weights / np.linalg.norm(weights) - means / np.linalg.norm(means)) ** 2).sum()
    caveats = list(embeddings.caveats)
    if coincide:
        caveats.append(Caveat(Kind.SAME_MEAN, "Two classes have the same mean, so NC1 is given as infinite."))
    return Collapse(
        nc1=np.inf if coincide else float(nc1),
        nc2_equinorm=float(lengths.std() / lengths.mean()),
        nc2_equiangular=max(float(skew / (classes * (classes - 1))), 0.0),
        nc3=None if nc3 is None else float(nc3),
        nc4=None if weights is None else float(disagreements / len(embeddings)),
        caveats=tuple(caveats),
    )


def _classifier(weights: Any, bias: Any, shape: tuple[int, ...]) -> tuple[np.ndarray | None, np.ndarray]:
    if weights is None:
        return None, np.zeros(shape[0])
    weights = to_host(weights).astype(np.float64)
    bias = np.zeros(shape[0]) if bias is None else to_host(bias).astype(np.float64)
    if weights.shape != shape or bias.shape != shape[:1]:
        raise InputError(
            f"The weights and bias have shapes {weights.shape} and {bias.shape}, not {shape} and {shape[:1]}. "
            "Give one row for each class, in the order of embeddings.classes."
        )
    if not (np.isfinite(weights).all() and np.isfinite(bias).all() and weights.any()):
        raise InputError("The classifier's weights are all zero, or not finite. Give those of a trained layer.")
    return weights, bias
