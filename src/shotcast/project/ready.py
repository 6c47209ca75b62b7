"""Features that come ready, and need no encoder."""

import numpy as np

from shotcast.data.rows import Rows
from shotcast.project.chunks import add_chunk
from shotcast.project.store import Store


def keep_features(store: Store, rows: Rows, numbers: np.ndarray) -> None:
    """Of the rows that have none yet: the new ones, or those of an `add` that was cut off."""
    for batch in store.column("SELECT batch FROM batches WHERE batch NOT IN (SELECT batch FROM chunks)"):
        first, last = store.run("SELECT min(row), max(row) FROM rows WHERE batch = ?", batch)[0]
        if (new := (numbers >= first) & (numbers <= last)).any():
            some = rows.without(np.flatnonzero(~new))
            add_chunk(store, batch, numbers[new], some.values, some.tuned_on)
