"""Which rows stand twice."""

import numpy as np

from shotcast.core.backend import Array, row_slices, take_rows, to_host


def copies(features: Array, rows: np.ndarray, others: Array, other_rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, whether one of `other_rows` has the very same features."""
    return np.isin(fingerprints(features, rows), fingerprints(others, other_rows))


def fingerprints(features: Array, rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """A 64-bit hash of each row's values in float32, the same on every machine and in any order of the rows."""
    factors = np.random.default_rng(seed).integers(1 << 63, size=features.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(rows), np.uint64)
    for part in row_slices(len(rows), features.shape[1]):
        with np.errstate(over="ignore"):
            values = to_host(take_rows(features, rows[part])).astype(np.float32) + np.float32(0)  # -0.0 becomes 0.0
        hashes[part] = values.view(np.uint32).astype(np.uint64) @ factors
    return hashes
