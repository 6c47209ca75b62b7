"""What happens between two classes: margin moments, soft-margin errors and effective dimensions.

Here a class is the uniform distribution on its rows, and supports are drawn with replacement, as in the paper.
In every matrix, entry [i, j] has its queries from class i and class j as the rival; the diagonal means nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist, squareform

from shotcast.core.backend import Array, cast, row_slices, take_rows, to_host
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count
from shotcast.data.embeddings import Embeddings
from shotcast.data.split.units import rows_by_class
from shotcast.research.geometry.separation import ratio

_MOST_CELLS = 1 << 25
_MOST_PRODUCTS = 2e10
_FEWEST_CLASSES = 16
_TIE = 1e-9
"""Distances that agree to this relative precision are tied, and a tie is an error."""


@dataclass(frozen=True, eq=False)
class ClassSample:
    """Some classes' rows, on the host in float64."""

    classes: np.ndarray
    means: np.ndarray
    deviations: list[np.ndarray]
    """Each class's rows, less its mean."""
    caveats: tuple[str, ...]

    @cached_property
    def variances(self) -> np.ndarray:
        return np.array([np.vecdot(rows, rows).mean() for rows in self.deviations])

    @cached_property
    def distances(self) -> np.ndarray:
        return squareform(pdist(self.means))

    @property
    def min_distance(self) -> float:
        return float(pdist(self.means).min())

    @property
    def cdnv(self) -> float:
        return pair_mean(ratio(self.variances[:, None], self.distances**2))


def sample_classes(
    emb: Embeddings,
    classes: np.ndarray,
    rng: np.random.Generator,
    *,
    most: int = 100,
    prepare: Callable[[Array], Array] = lambda rows: rows,
) -> ClassSample:
    """The given classes, or a random part of them and of their rows where all would cost too much."""
    width = emb.dimensions
    budget = int(min(_MOST_CELLS / width, max(_MOST_PRODUCTS / width**2, (_MOST_PRODUCTS / width) ** 0.5)))
    # Dropping rows biases distances, and dropping classes only adds noise, so classes go first.
    kept = min(len(classes), most, max(_FEWEST_CLASSES, int(budget / emb.counts[classes].mean())))
    caveats = []
    if kept < len(classes):
        text = f"Pairwise figures use the pairs among a random {kept:,} of the {len(classes):,} classes."
        caveats.append(Caveat(Kind.PAIRS_SAMPLED, text))
        classes = np.sort(rng.choice(classes, kept, replace=False))
    members = rows_by_class(emb.codes, len(emb.classes))
    sizes = emb.counts[classes]
    cap = sizes.max() if sizes.sum() <= 1.25 * budget else max(2, budget // kept)
    if cap < sizes.max():
        text = f"Pairwise figures use at most {count(int(cap), 'random row')} of each class."
        caveats.append(Caveat(Kind.PAIRS_SAMPLED, text))

    means, deviations = [], []
    for code in classes:
        picked = members[code] if len(members[code]) <= cap else np.sort(rng.choice(members[code], cap, replace=False))
        rows = to_host(prepare(cast(take_rows(emb.features, picked), "float64"))).astype(np.float64)
        # Measuring from the first row keeps a constant class at exactly zero spread.
        offsets = rows - rows[0]
        means.append(rows[0] + offsets.mean(axis=0))
        deviations.append(offsets - offsets.mean(axis=0))
    return ClassSample(classes, np.array(means) - np.mean(means, axis=0), deviations, tuple(caveats))


def pair_mean(values: np.ndarray) -> float:
    """The mean over ordered pairs of different classes."""
    return float(values[~np.eye(len(values), dtype=bool)].mean())


def soft_margin(excess: np.ndarray, margin: float) -> np.ndarray:
    """clip(1 + excess/margin, 0, 1), where `excess` is the distance to one's own centre less that to the rival's."""
    return np.clip(1 + excess / margin, 0, 1) if margin else (excess >= 0).astype(float)


def soft_margin_errors(
    sample: ClassSample, shots: int, margin: float, draws: int, rng: np.random.Generator, queries: int = 8
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's few-shot soft-margin error and its standard error, from `draws` independent sets of supports."""
    classes, width = sample.means.shape
    total, squares = np.zeros((2, classes, classes))
    own = np.arange(classes)
    for part in row_slices(draws, classes * max((queries + 1) * width, queries * classes)):
        size = part.stop - part.start
        centres, points = np.empty((size, classes, width)), np.empty((size, classes, queries, width))
        for code, (mean, rows) in enumerate(zip(sample.means, sample.deviations, strict=True)):
            centres[:, code] = mean + rows[rng.integers(len(rows), size=(size, shots))].mean(axis=1)
            points[:, code] = mean + rows[rng.integers(len(rows), size=(size, queries))]
        lengths = _lengths(points.reshape(size, -1, width), centres).reshape(size, classes, queries, classes)
        to_own = np.moveaxis(lengths[:, own, :, own], 0, 1)[..., None]
        losses = soft_margin(to_own * (1 + _TIE) - lengths, margin).mean(axis=2)
        total += losses.sum(axis=0)
        squares += (losses**2).sum(axis=0)
    errors = total / draws
    return errors, np.sqrt(np.maximum(squares / draws - errors**2, 0) / (draws - 1))


def margin_errors(sample: ClassSample, margins: np.ndarray) -> np.ndarray:
    """P(|u - mean_j| <= |u - mean_i| + margin), exactly. `margins` and the result have the shape [..., i, j]."""
    errors = np.empty(margins.shape)
    for code, rows in enumerate(sample.deviations):
        lengths = _lengths(rows, sample.means - sample.means[code])
        gaps = lengths - lengths[:, [code]] * (1 + _TIE)
        errors[..., code, :] = (gaps <= margins[..., code, None, :]).mean(axis=-2)
    return errors


def _lengths(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = np.vecdot(points, points)[..., None] + np.vecdot(centres, centres)[..., None, :]
    distances = squares - 2 * points @ centres.mT
    # What is left of a cancellation is rounding, which must not break a tie at distance zero.
    return np.sqrt(np.where(distances > 1e-14 * squares, distances, 0))


def margin_moments(sample: ClassSample, shots: int) -> tuple[np.ndarray, np.ndarray]:
    """The exact mean and variance of M = |u - centre_j|^2 - |u - centre_i|^2, with n-shot centres.

    With w = mean_j - mean_i, covariances S, v = tr(S) and z a centred row:

        mean = |w|^2 + (v_j - v_i)/n
        var  = 4*w'S_i w + 4*(w'S_j w + tr(S_i S_j) + tr(S_i^2))/n + 4*E[(w.z_j)*|z_j|^2]/n^2 + G_i + G_j
        G    = (Var(|z|^2) + 2*(n-1)*tr(S^2))/n^3
    """
    along, skew = np.empty((2, *sample.distances.shape))
    fourth = np.empty(len(along))
    for code, rows in enumerate(sample.deviations):
        projections = rows @ (sample.means - sample.means[code]).T
        norms = np.vecdot(rows, rows)
        along[code], skew[code], fourth[code] = (
            (projections**2).mean(axis=0),
            norms @ projections / len(rows),
            norms.var(),
        )
    overlaps = _covariance_overlaps(sample.deviations)
    own = np.diag(overlaps)
    g = (fourth + 2 * (shots - 1) * own) / shots**3
    mean = sample.distances**2 + (sample.variances - sample.variances[:, None]) / shots
    # Class j's projections were taken on -w, hence the sign of the skew.
    variance = 4 * along + 4 * (along.T + overlaps + own[:, None]) / shots - 4 * skew.T / shots**2 + g[:, None] + g
    return mean, np.maximum(variance, 0)


def _covariance_overlaps(deviations: list[np.ndarray]) -> np.ndarray:
    """tr(S_i S_j), from covariances or from inner products of rows, whichever takes fewer operations."""
    sizes = np.array([len(rows) for rows in deviations])
    classes, width = len(sizes), deviations[0].shape[1]
    overlaps = np.zeros((classes, classes))
    if width * (sizes.sum() + classes**2 / 2) < float(sizes.sum()) ** 2 / 2:
        for part in row_slices(width, classes * width, cells=1 << 21):
            height = part.stop - part.start
            strips = np.empty((classes, height, width - part.start))
            for strip, rows in zip(strips, deviations, strict=True):
                np.matmul(rows[:, part].T, rows[:, part.start :], out=strip)
            strips[..., height:] *= np.sqrt(2)  # right of the diagonal block, an entry stands for its mirror image too
            overlaps += strips.reshape(classes, -1) @ strips.reshape(classes, -1).T
    else:
        for i, j in zip(*np.triu_indices(classes), strict=True):
            for part in row_slices(sizes[i], sizes[j]):
                overlaps[i, j] += ((deviations[i][part] @ deviations[j].T) ** 2).sum()
            overlaps[j, i] = overlaps[i, j]
    return overlaps / np.outer(sizes, sizes)


def effective_dimensions(sample: ClassSample) -> np.ndarray:
    """trace(S) / largest eigenvalue of S for each class, which can stand for the paper's s; 1 with no spread."""
    dimensions = np.ones(len(sample.deviations))
    for code, rows in enumerate(sample.deviations):
        gram = rows.T @ rows if rows.shape[1] < len(rows) else rows @ rows.T
        trace = np.trace(gram)
        if trace > 0:
            dimensions[code] = trace / np.linalg.eigvalsh(gram)[-1]
    return np.clip(dimensions, 1, sample.means.shape[1])
