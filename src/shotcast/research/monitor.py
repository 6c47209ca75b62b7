"""Collapse, measured batch by batch inside anyone's training loop."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing
from shotcast.core.limits import check_limit
from shotcast.core.results import Label
from shotcast.data.checks import as_features, as_names
from shotcast.data.embeddings import Embeddings
from shotcast.encoding.pooling import Pooling, first_output
from shotcast.research.geometry.moments import Moments, class_moments
from shotcast.research.geometry.projections import separation_of_rows
from shotcast.research.geometry.reservoir import Reservoir, thinned
from shotcast.research.geometry.separation import Separation

_HELD = 1 << 20  # numbers held back before they are folded in, which costs a pass over the classes
_SAMPLED = 1 << 19  # numbers in the sample of rows
_FEWEST_SAMPLED = 4  # rows a class, however many classes there are


class _State(NamedTuple):
    names: list[Label]
    moments: Moments
    sample: Reservoir


class Monitor:
    """Running class moments, from which CDNV and the least distance between class means follow exactly.

    It keeps a mean and a spread for each class, on the host in float64, and no gradient. Directional CDNV and the
    nearest-centre error come from a bounded random sample of each class's rows. Classes need not be known in advance.
    Rows whose label is `no_label`, such as torch's -100, are left out.

    `update` copies to the host, which waits for the GPU. A training epoch mixes the network's states, and an
    evaluation pass does not.
    """

    def __init__(self, *, no_label: Label | None = None) -> None:
        self._no_label = no_label
        self._watched: tuple[str, Pooling, list[Any]] | None = None
        self.reset()

    def reset(self) -> None:
        """Forget every row."""
        self._codes: dict[Label, int] = {}
        self._moments: Moments | None = None
        self._batches: list[tuple[np.ndarray, np.ndarray]] = []
        self._samples: list[Reservoir] = []
        self._rng = np.random.default_rng(0)
        self._width = self._held = 0

    def update(self, features: Any = None, labels: Any = None) -> None:
        """Add a batch. While a layer is watched, `update(labels=...)` takes the features from its last output."""
        if labels is None:
            raise InputError(
                "The labels are missing. Call update(features, labels), or update(labels=labels) in watch."
            )
        if features is None:
            features = self._take_output(len(labels))
        if getattr(features, "shape", (1,))[:1] == (0,) and len(labels) == 0:  # a rank's last batch may be empty
            return
        rows = to_host(as_features(features))
        labels = as_names("labels", labels, len(rows))
        kept = labels != self._no_label
        if not kept.any():
            return
        rows = rows[kept]  # a copy: the caller may reuse its buffer
        names, inverse = np.unique(labels[kept], return_inverse=True)
        self._batches.append((rows, self._encode(names.tolist(), rows.shape[1])[inverse]))
        self._held += rows.size
        if self._held >= _HELD:
            self._fold()

    def merge(self, other: Monitor) -> None:
        """Add the rows that another monitor has seen."""
        self._add(other._state())

    def compute(self, *, distributed: bool = True) -> Separation:
        """`cdnv`, `min_distance`, `directional_cdnv` and `ncc_error` over all rows since the last reset.

        Under `torch.distributed` it covers the rows of every rank, so every rank must call it; `distributed=False`
        covers this rank's alone. Rows that a sampler repeats count twice.
        """
        states = [self._state()]
        group = sys.modules.get("torch.distributed")
        if distributed and group and group.is_available() and group.is_initialized():
            own, states = states[0], [None] * group.get_world_size()
            group.all_gather_object(states, own)
        total = Monitor()
        for state in states:
            total._add(state)
        state = total._state()
        if state is None:
            raise InputError("The monitor has seen no rows. Call update(features, labels) first.")
        return _measured(state)

    @contextmanager
    def watch(self, model: Any, layer: str) -> Iterator[Monitor]:
        """Within the block, catch the output of the torch module's named layer for `update(labels=...)`.

        A sequence or a map is averaged over its positions, padding included. Where the axes are ambiguous, `update`
        asks for the layer's `output_fmt`. Watch a compiled model before its first call.
        """
        layers = dict(model.named_modules())
        if f"_orig_mod.{layer}" in layers:  # as torch.compile names it
            layer = f"_orig_mod.{layer}"
        if layer not in layers:
            raise InputError(f"The model has no layer {layer!r}. It has {listing(filter(None, layers), 12)}.")
        outputs: list[Any] = []

        def catch(module: Any, inputs: Any, output: Any) -> None:
            output = first_output(output)
            if not hasattr(output, "detach"):
                raise InputError(f"The layer {layer!r} gives a {type(output).__name__}, not a tensor. Watch another.")
            outputs[:] = [output.detach().clone()]  # the next layer may work in place

        self._watched = layer, Pooling(model, layer), outputs
        handle = layers[layer].register_forward_hook(catch)
        try:
            yield self
        finally:
            handle.remove()
            self._watched = None

    def _take_output(self, rows: int) -> Any:
        if self._watched is None:
            raise InputError("The features are missing. Give them, or call update inside `with monitor.watch(...)`.")
        layer, pooling, outputs = self._watched
        if not outputs:
            raise InputError(
                f"The layer {layer!r} has not run since the last update. Call the model first. A model that ran under "
                "torch.compile before it was watched skips the hook: watch it before its first call, "
                "or call torch.compiler.reset() inside the block."
            )
        return pooling(outputs.pop(), rows)

    def _encode(self, names: list[Label], width: int) -> np.ndarray:
        """Each class's code, after the checks that leave the monitor unchanged if they fail."""
        if self._width not in (0, width):
            raise InputError(
                f"These features have {width:,} dimensions, and earlier ones {self._width:,}. Reset first."
            )
        if self._codes and isinstance(names[0], str) != isinstance(next(iter(self._codes)), str):
            raise InputError("The labels mix strings and numbers from batch to batch. Give one kind.")
        check_limit("classes", len(self._codes) + sum(name not in self._codes for name in names))
        self._width = width
        return np.array([self._codes.setdefault(name, len(self._codes)) for name in names])

    def _fold(self) -> None:
        if self._batches:
            rows, codes = map(np.concatenate, zip(*self._batches, strict=True))
            self._batches, self._held = [], 0
            present, inverse = np.unique(codes, return_inverse=True)
            self._absorb(present, class_moments(rows, inverse, len(present)))
            self._sample(Reservoir(rows, codes, self._rng.random(len(codes))))

    def _state(self) -> _State | None:
        self._fold()
        if self._moments is None:
            return None
        self._samples = [thinned(self._samples, self._most_sampled())]
        return _State(list(self._codes), self._moments, self._samples[0])

    def _add(self, state: _State | None) -> None:
        if state is not None:
            codes = self._encode(state.names, state.moments.means.shape[1])
            self._absorb(codes, state.moments)
            self._sample(replace(state.sample, codes=codes[state.sample.codes]))

    def _most_sampled(self) -> int:
        return max(_FEWEST_SAMPLED, _SAMPLED // (self._width * len(self._codes)))

    def _sample(self, more: Reservoir) -> None:
        most = self._most_sampled()
        self._samples.append(thinned([more], most))
        # Thinning copies the sample, so it waits until that has doubled.
        if sum(len(part.codes) for part in self._samples) >= 2 * most * len(self._codes):
            self._samples = [thinned(self._samples, most)]

    def _absorb(self, codes: np.ndarray, moments: Moments) -> None:
        total = self._moments or Moments(np.zeros(0, np.int64), np.zeros((0, self._width)), np.zeros(0))
        new = len(self._codes) - len(total.counts)
        if new:
            ends = (0, new)
            total = Moments(
                np.pad(total.counts, ends), np.pad(total.means, (ends, (0, 0))), np.pad(total.squares, ends)
            )
        merged = total.take(codes).merge(moments)
        total.counts[codes], total.means[codes], total.squares[codes] = merged.counts, merged.means, merged.squares
        self._moments = total

    def __repr__(self) -> str:
        rows = self._held // max(self._width, 1) + (int(self._moments.counts.sum()) if self._moments else 0)
        return f"Monitor({rows:,} rows, {len(self._codes):,} classes)"


def _measured(state: _State) -> Separation:
    sample = state.sample
    found = separation_of_rows(Embeddings(sample.rows, sample.codes, groups="none"), state.moments)
    caveats = []
    marks = [name for name in (-100, -1) if name in state.names]
    if marks:
        text = f"The label {marks[0]} counts as a class. If it marks rows to ignore, give Monitor(no_label={marks[0]})."
        caveats.append(Caveat(Kind.PLACEHOLDER_LABEL, text))
    if len(sample.codes) < found.rows:
        text = f"directional_cdnv and ncc_error are estimates, from a random {len(sample.codes):,} of the rows."
        caveats.append(Caveat(Kind.GEOMETRY_SAMPLED, text))
    return replace(found, caveats=(*found.caveats, *caveats))
