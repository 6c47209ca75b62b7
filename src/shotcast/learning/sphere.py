"""Rows as directions, which suit embeddings better than distances do.

They are seen from a point off the rows' mean along one more axis, which keeps what a row's distance from the mean says.
"""

import numpy as np

from shotcast.learning.sample import Sample


def sphere_origin(sample: Sample, lift: float = 0.5) -> np.ndarray:
    """`lift` is in units of the rows' spread."""
    sample, _ = sample.bounded(20_000)
    shares = sample.weights / sample.weights.sum()
    squares = sum(shares[part] @ ((block - sample.mean) ** 2).sum(axis=1) for part, block in sample.blocks())
    return np.append(sample.mean, lift * squares**0.5 or 1e-9)


def on_sphere(rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
    placed = np.empty((*rows.shape[:-1], len(origin)))
    np.subtract(rows, origin[:-1], out=placed[..., :-1])
    placed[..., -1] = -origin[-1]
    placed *= 1 / np.sqrt(np.vecdot(placed, placed)).clip(1e-300)[..., None]
    return placed
