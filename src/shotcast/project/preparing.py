"""What is done to a pile's rows before a fit: test rows kept back, the number of looks, and the classes' names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings
from shotcast.data.split import split_of, with_test_rows
from shotcast.encoding.naming import gets_names, with_names


@dataclass(frozen=True, kw_only=True)
class Preparation:
    test_share: float | None = None
    seed: int = 0
    looks: int | None = None
    names: Sequence[str | PathLike[str]] | None = None
    """None for no names but those of tags; else a file of descriptions, or none."""
    encoder: Mapping[str, Any] = field(default_factory=dict)
    """Where the names' encoder is, and how it runs."""

    def apply(self, data: Dataset) -> Embeddings:
        if self.test_share is not None:
            data = with_test_rows(split_of(data), self.test_share, self.seed)
        if self.looks is not None:
            data = replace(data, rounds=replace(data.rounds, looks=self.looks))
        emb = Embeddings.of(data)
        if self.names is None and not (gets_names(data) and data.provenance.taps):
            return emb
        return with_names(emb, *self.names or (), **self.encoder)
