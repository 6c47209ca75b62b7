"""Made-up classes with a pilot's second moments, on which ridge regression can be run at any size.

Ridge's learning curve need not rise: with a small penalty it dips where the labelled rows number about as many as the
dimensions, and recovers after. No fit to a few points foresees that. But ridge depends on little more than second
moments, so a stand-in that has them dips in the same place.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

from shotcast.core.backend import take_rows, to_host
from shotcast.data.embeddings import Embeddings
from shotcast.learning.heads import Head
from shotcast.learning.learner import Learner
from shotcast.research.episodes.design import plan
from shotcast.research.episodes.evaluation import episode_cost
from shotcast.research.episodes.scoring import episode_errors
from shotcast.research.forecasts.readings import Pilot

_CELLS = 1 << 24
_MOST_CLASSES = 200
_MOST_DIMENSIONS = 4096


@dataclass(frozen=True, eq=False)
class StandIn:
    """Everything is along the pilot's principal axes."""

    origin: np.ndarray
    means: np.ndarray
    """[classes, axes] About the origin, shrunk for their sampling noise."""
    between: np.ndarray
    """[axes] The variance of true class means."""
    within: np.ndarray
    """[axes] The variance inside a class."""
    strays: np.ndarray
    """[classes, rows, axes] The real rows' departures along the axes that tell classes apart. Gaussian noise alone
    would make classes far too easy, since real rows stray towards other classes."""

    def accuracies(self, heads: list[Head], ways: int, shots: int, seed: int, budget: float) -> list[float]:
        """Each head's accuracy on one sample. A task too large to run is cut down, with the same penalty a row."""
        shown = min(ways, _MOST_CLASSES)
        labelled = max(1, min(shots, _CELLS // (shown * len(self.within))))
        classes = max(shown, min(len(self.means), _CELLS // (4 * labelled * len(self.within))))
        sample = self._sample(classes, labelled + max(20, 3000 // classes), np.random.default_rng(seed))
        design = plan(sample, ways=shown, shots=labelled, seed=seed)
        affordable = int(budget / episode_cost(design, heads[-1], sample.dimensions))
        design = replace(design, episodes=max(min(affordable, 200), design.per_round, math.ceil(60 / shown)))
        cut = math.sqrt(shown * labelled / (ways * shots))
        heads = [Head(head.name, head.alpha and head.alpha * cut) for head in heads]
        return [1 - float(episode_errors(sample, design, Learner(head)).mean()) for head in heads]

    def _sample(self, classes: int, rows: int, rng: np.random.Generator) -> Embeddings:
        known, each, axes = self.strays.shape
        fresh = rng.standard_normal((max(classes - known, 0), axes)) * np.sqrt(self.between)
        means = (self.origin + np.concatenate([self.means, fresh])).astype(np.float32)
        rest = np.maximum(self.within - (self.strays**2).mean(axis=(0, 1)), self.within / 4)
        features = rng.standard_normal((classes, rows, axes), dtype=np.float32)
        features *= np.sqrt(rest).astype(np.float32)
        for code, block in enumerate(features):
            # Mostly other classes' strays: a head would learn a class's own few by heart.
            own = self.strays[code % known, np.arange(rows) % each]
            others = self.strays[rng.integers(known, size=rows), rng.integers(each, size=rows)]
            block += means[code] + 0.5 * own + rng.choice(np.array([-0.87, 0.87], np.float32), (rows, 1)) * others
        return Embeddings(features.reshape(-1, axes), np.repeat(np.arange(classes), rows), groups="none")


def fit_stand_in(pilot: Pilot) -> StandIn:
    rows = _balanced_sample(pilot)
    classes, each, width = rows.shape
    origin = rows.mean(axis=(0, 1))
    rows = rows - origin
    size = min(width, _MOST_DIMENSIONS)

    # The spectrum of few rows is far too steep, so each axis's variances come from rows that did not shape the axis.
    folds = min(each // 2, 3)
    between, total = np.zeros(size), np.zeros(size)
    for fold in range(folds):
        held = [2 * fold, 2 * fold + 1]
        pair = rows[:, held] - rows[:, held].mean(axis=(0, 1))
        along = pair @ _axes(np.delete(rows, held, axis=1), size)
        for variances, other in ((between, slice(None, None, -1)), (total, slice(None))):
            seen = (along * along[:, other]).mean(axis=(0, 1))
            unseen = (pair * pair[:, other]).sum(axis=2).mean() - seen.sum()
            variances += np.append(seen, np.full(size - len(seen), unseen / max(size - len(seen), 1))) / folds
    between = isotonic_regression(between * classes / (classes - 1), increasing=False).x.clip(0)
    total = isotonic_regression(total, increasing=False).x.clip(1e-300)
    between = np.minimum(between, 0.98 * total)

    axes = _axes(rows, size)
    padding = (0, size - axes.shape[1])
    rows, offset = np.pad(rows @ axes, ((0, 0), (0, 0), padding)), np.pad(origin @ axes, padding)
    offset[-1] = math.sqrt(max(origin @ origin - offset[:-1] @ offset[:-1], 0))
    means = rows.mean(axis=1)
    strays = 1.6 * np.sqrt(between / total) * (rows - means[:, None])
    means *= np.sqrt(between / np.maximum((means**2).sum(axis=0) / (classes - 1), between + 1e-300))
    return StandIn(offset, means, between, total - between, strays.astype(np.float32))


def _balanced_sample(pilot: Pilot) -> np.ndarray:
    """[classes, rows, dimensions], with at most a few thousand rows."""
    rng, units, features = np.random.default_rng(pilot.seed), pilot.embeddings.units, pilot.embeddings.features
    most = min(3000, _CELLS // pilot.embeddings.dimensions)
    classes = rng.permutation(np.flatnonzero(units.counts >= pilot.rows))[: min(_MOST_CLASSES, most // 4)]
    each = min(pilot.rows, most // len(classes))
    chosen = np.array([units.starts[code] + rng.choice(units.counts[code], each, replace=False) for code in classes])
    return to_host(pilot.transform.apply(take_rows(features, units.pick_rows(chosen, rng))))


def _axes(rows: np.ndarray, most: int) -> np.ndarray:
    """[dimensions, axes] The principal axes that the rows span, strongest first."""
    flat = rows.reshape(-1, rows.shape[-1])
    flat = flat - flat.mean(axis=0)
    wide = flat.shape[0] < flat.shape[1]
    strengths, vectors = np.linalg.eigh(flat @ flat.T if wide else flat.T @ flat)
    keep = np.flatnonzero(strengths > 1e-10 * max(strengths[-1], 0))[::-1][:most]
    return flat.T @ vectors[:, keep] / np.sqrt(strengths[keep]) if wide else vectors[:, keep]
