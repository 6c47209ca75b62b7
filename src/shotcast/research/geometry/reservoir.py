"""A bounded random sample of each class's rows, from a stream whose classes and length are not known in advance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Each row has a random key, and a class keeps its lowest. So samples can be joined or thinned, and stay fair."""

    rows: np.ndarray
    codes: np.ndarray
    keys: np.ndarray


def thinned(parts: list[Reservoir], most: int) -> Reservoir:
    """At most `most` rows of each class, from all the parts together."""
    codes, keys = np.concatenate([part.codes for part in parts]), np.concatenate([part.keys for part in parts])
    order = np.lexsort((keys, codes))
    kept = np.empty(len(codes), bool)
    kept[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order]) < most
    masks = np.split(kept, np.cumsum([len(part.codes) for part in parts[:-1]], dtype=int))
    rows = np.concatenate([part.rows[mask] for part, mask in zip(parts, masks, strict=True)])
    return Reservoir(rows, codes[kept], keys[kept])
