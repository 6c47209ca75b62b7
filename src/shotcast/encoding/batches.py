"""Examples into batches, prepared on other threads while the model works on the batch before."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from shotcast.core.backend import Job, Outcome, threaded_map
from shotcast.data.modality import Modality
from shotcast.data.read.images import UnreadableError
from shotcast.encoding.encoder import Encoder

# On a CPU, a batch whose activations stay in the processor's cache is the fastest.
_EXAMPLES, _TOKENS = 4, 1024
_ACCELERATED = 16  # times as many, on any other device
_UNCOUNTED_TEXTS = 32


@dataclass
class Prepared:
    """What came of a few rows: batches, each with its rows, and the reason for each row that could not be read."""

    batches: list[tuple[list[int], Any]] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)


def _one_thread_each() -> None:
    """Keep torch from starting a team of threads for every worker, which would fight the model for the cores."""
    if "torch" in sys.modules:
        sys.modules["torch"].get_num_threads()  # torch sets a thread's count on first use, so get that over with
        threadpool_limits(1, "openmp")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prefetched(work: Callable[[Job], Outcome], jobs: Iterable[Job], workers: int | None = None) -> Generator[Outcome]:
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    if len(first) < 2:  # nothing to get ahead of, and starting a thread takes as long as embedding a sentence
        return (work(job) for job in first)
    return threaded_map(work, chain(first, jobs), workers or min(cores(), 8), _one_thread_each)


def split(rows: Sequence[int], size: int) -> Iterator[list[int]]:
    return (list(rows[start : start + size]) for start in range(0, len(rows), size))


def batches(
    modality: Modality,
    examples: Mapping[int, Any],
    tokens: Mapping[int, int],
    encoder: Encoder,
    device: str,
    batch_size: int | None,
) -> Generator[Prepared]:
    """`examples` and `tokens` are by row."""
    scale = 1 if device == "cpu" else _ACCELERATED
    if not modality.has_tokens:
        jobs = split(list(examples), batch_size or scale * _EXAMPLES)
        return prefetched(partial(_stacked, modality, examples, encoder), jobs)

    def tokenized(rows: list[int]) -> Prepared:
        texts = [examples[row] for row in rows]
        return Prepared([(rows, texts if encoder.prepare is None else encoder.prepare(texts))])

    if tokens:
        lengths = {row: min(tokens[row], encoder.max_tokens or tokens[row]) for row in examples}
        jobs = _by_length(lengths, scale, batch_size)
    else:
        jobs = split(sorted(examples, key=lambda row: -len(examples[row])), batch_size or _UNCOUNTED_TEXTS)
    return prefetched(tokenized, jobs, workers=1)  # a tokenizer may not be shared between threads


def _by_length(lengths: Mapping[int, int], scale: int, batch_size: int | None) -> Iterator[list[int]]:
    """Texts of one length, longest first.

    Nothing is padded, so no work is wasted, and no text's features can depend on the others or on the padding side.
    """
    for length, rows in groupby(sorted(lengths, key=lambda row: -lengths[row]), lengths.__getitem__):
        yield from split(list(rows), batch_size or max(1, scale * _TOKENS // length))


def _stacked(modality: Modality, examples: Mapping[int, Any], encoder: Encoder, rows: list[int]) -> Prepared:
    result = Prepared()
    alike: dict[object, dict[int, Any]] = defaultdict(dict)
    for row in rows:
        try:
            example = modality.read(examples[row])
        except UnreadableError as error:
            result.unreadable[row] = error.reason
            continue
        item = example if encoder.prepare is None else encoder.prepare(example)
        # Examples that come out in other sizes go separately: padding would make one depend on the others.
        alike[None if encoder.prepare is None else _shape(item)][row] = item
    for items in alike.values():
        batch = list(items.values())
        result.batches.append((list(items), batch if encoder.prepare is None else _stack(batch)))
    return result


def _shape(item: Any) -> object:
    return tuple(map(_shape, item.values())) if isinstance(item, Mapping) else getattr(item, "shape", None)


def _stack(items: list[Any]) -> Any:
    if isinstance(items[0], Mapping):
        return {name: _stack([item[name] for item in items]) for name in items[0]}
    if hasattr(items[0], "detach"):
        return sys.modules["torch"].stack(items)
    return np.stack(items) if isinstance(items[0], np.ndarray) else items


def token_counts(texts: Sequence[str] | Mapping[int, str], rows: list[int], encoder: Encoder) -> dict[int, int]:
    """Each row's length in tokens, where the encoder can tell."""
    if encoder.tokens is None:
        return {}
    counts = (count for some in split(rows, 1024) for count in encoder.tokens([texts[row] for row in some]))
    return dict(zip(rows, counts, strict=True))
