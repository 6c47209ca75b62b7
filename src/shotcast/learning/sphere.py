"""Rows as directions, which suit embeddings better than distances do.

They are seen from a point off the rows' mean along one more axis, which keeps what a row's distance from the mean says.
"""

import numpy as np

from shotcast.learning.sample import Sample
from shotcast.learning.transforms import unit_length


def sphere_origin(sample: Sample, lift: float = 0.5) -> np.ndarray:
    """`lift` is in units of the rows' spread."""
    shares = sample.weights / sample.weights.sum()
    squares = sum(shares[part] @ ((block - sample.mean) ** 2).sum(axis=1) for part, block in sample.blocks())
    return np.append(sample.mean, lift * squares**0.5 or 1e-9)


def on_sphere(rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return unit_length(np.concatenate([rows, np.zeros_like(rows[..., :1])], axis=-1) - origin)
