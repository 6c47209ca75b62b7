"""Inner layers hold what the last one has thrown away. Left-out rows decide how much say they get."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from shotcast.learning.sample import Sample
from shotcast.learning.transforms import unit_length


@dataclass(frozen=True, eq=False)
class Mix:
    """Neighbouring layers with an even say: each is centred, and scaled to length one."""

    edges: tuple[int, ...]
    """Where each of them starts among all the layers' columns, and where the last ends."""
    mean: np.ndarray
    last: int
    """The width of the last layer, which comes first."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        layers = [unit_length(rows[..., start:end] - self.mean[start:end]) for start, end in pairwise(self.edges)]
        return np.concatenate(layers, axis=-1)


def mixes(sample: Sample) -> list[tuple[Mix | None, Sample]]:
    """The last layer alone, and then the rows in each mix, by how far it departs from that."""
    if len(sample.widths) < 2:
        return [(None, sample)]
    whole, edges = replace(sample, features=sample.features.whole, widths=()), np.cumsum([0, *sample.widths]).tolist()
    mean = whole.typical.bounded(20_000)[0].mean
    spans = [edges[: end + 1] for end in range(2, len(edges))] + [edges[1:]]
    return [(None, sample), *((mix, whole.mapped(mix)) for mix in (Mix(tuple(span), mean, edges[1]) for span in spans))]


def layers_in(mix: Mix | None, taps: tuple[tuple[str, int], ...]) -> tuple[str, ...]:
    """The names of those that have a say."""
    starts = np.cumsum([0, *(width for _, width in taps)]).tolist()
    return tuple(name for (name, _), start in zip(taps, starts, strict=False) if mix and start in mix.edges[:-1])
