"""Features as a head sees them, in the cheapest precision that costs no accuracy."""

import numpy as np

from shotcast.core.backend import Array, beside, cast, namespace, row_slices, take_rows, to_host
from shotcast.data.embeddings import Embeddings
from shotcast.learning.learner import Learner

_KEPT_CELLS = 1 << 25  # larger inputs are converted as they are read, so that no second copy is held


class Prepared:
    """`prepared[rows]` gives those rows transformed, for an index array of any shape."""

    def __init__(self, embeddings: Embeddings, learner: Learner) -> None:
        self.features = features = embeddings.features
        self.transform = transform = learner.transform
        head = learner.head
        self.dimensions = embeddings.dimensions

        # Neighbours in class order show how fine the detail is that has to survive rounding.
        order = np.argsort(embeddings.codes, kind="stable")
        firsts = np.unique(np.linspace(0, len(order) - 2, 128).astype(np.intp))
        pairs = to_host(transform.apply(take_rows(features, order[np.stack([firsts, firsts + 1])])))
        offset = np.median(pairs[0], axis=0) if head.rule.ignores_offset else np.zeros_like(pairs[0, 0])
        reach = float(((pairs - offset) ** 2).sum(axis=2).max())
        detail = float(np.median(((pairs[0] - pairs[1]) ** 2).sum(axis=1)))
        detail = min(detail, head.rule.finest_detail(head.alpha))
        self.dtype = "float32" if 1e-12 < reach < min(1e3 * detail, 1e12) else "float64"
        # Taking the offset away in float32 is exact where it matters: near the offset.
        self.offset = beside(offset.astype(np.float32), features) if 0 < np.abs(offset).max() < 1e30 else None

        self.kept: Array | None = None
        if len(embeddings) * self.dimensions <= _KEPT_CELLS:
            parts = [self._convert(features[rows]) for rows in row_slices(*features.shape)]
            self.kept = namespace(features).concat(parts)

    def __getitem__(self, rows: np.ndarray) -> Array:
        if self.kept is not None:
            return take_rows(self.kept, rows)
        return self._convert(take_rows(self.features, rows))

    def _convert(self, rows: Array) -> Array:
        if self.transform.center is not None or self.transform.normalize or self.dtype == "float64":
            rows = self.transform.apply(rows)
        return cast(rows if self.offset is None else rows - self.offset, self.dtype)
