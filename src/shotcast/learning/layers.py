"""Inner layers hold what the last one has thrown away. Left-out rows decide how much say they get."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from shotcast.learning.sample import Sample
from shotcast.learning.transforms import unit_length

_CLEAR_GAIN = 2.0
"""In summed squared error. A mix that is this much worse than another gets 1/e of its say."""
_LEAST_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Mix:
    """Each layer is centred, and scaled to the root of its share, so that the cosine is the mean of theirs."""

    widths: tuple[int, ...]
    shares: tuple[float, ...]
    mean: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        spans = zip(self.shares, pairwise(np.cumsum([0, *self.widths])), strict=True)
        layers = [
            share**0.5 * unit_length(rows[..., start:end] - self.mean[start:end])
            for share, (start, end) in spans
            if share
        ]
        return np.concatenate(layers, axis=-1)


def mixed(sample: Sample, mix: Mix | None) -> Sample:
    """Without a mix, the rows are those of the last layer."""
    return sample if mix is None else _whole(sample).mapped(mix)


def _whole(sample: Sample) -> Sample:
    return replace(sample, features=sample.features.whole, widths=())


def even_mixes(sample: Sample) -> list[Mix | None]:
    """The last layer alone; with the next, and so on; and all but the last."""
    if (layers := len(sample.widths)) < 2:
        return [None]
    mean, depths = _whole(sample).typical.bounded(20_000)[0].mean, np.arange(layers)
    used = [*(depths <= depth for depth in depths[1:]), depths > 0]
    return [None, *(Mix(sample.widths, tuple((each / each.sum()).tolist()), mean) for each in used)]


def best_mix(sample: Sample, loss: Callable[[Sample], float]) -> Mix | None:
    """The even mixes, averaged by their left-out `loss`. Picking the best alone would follow luck."""
    mixes = even_mixes(sample)
    if (last := mixes[-1]) is None:
        return None
    losses = np.array([loss(mixed(sample, mix)) for mix in mixes])
    if losses.argmin() == 0:  # a classifier that can do without them is smaller, and takes plain features
        return None
    says = np.exp((losses.min() - losses) / _CLEAR_GAIN)
    shares = says @ [mix.shares if mix else np.eye(len(sample.widths))[0] for mix in mixes] / says.sum()
    shares[shares < _LEAST_SHARE] = 0
    return replace(last, shares=tuple((shares / shares.sum()).tolist())) if shares[1:].any() else None


def layers_in(mix: Mix | None, taps: tuple[tuple[str, int], ...]) -> tuple[str, ...]:
    """The names of those that have a say."""
    return tuple(name for (name, _), share in zip(taps, mix.shares if mix else (), strict=False) if share)
