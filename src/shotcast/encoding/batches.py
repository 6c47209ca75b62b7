"""Examples into batches, prepared on other threads while the model works on the batch before."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from shotcast.core.backend import Job, Outcome, threaded_map
from shotcast.data.read.images import UnreadableImageError, as_rgb, read_image
from shotcast.encoding.encoder import Encoder

# On a CPU, a batch whose activations stay in the processor's cache is the fastest.
_IMAGES = {"cpu": 4, "accelerator": 64}
_TOKENS = {"cpu": 1024, "accelerator": 16_384}
_TEXTS = 32


@dataclass
class Prepared:
    """What came of a few rows: batches, each with its rows, and the reason for each row that could not be read."""

    batches: list[tuple[list[int], Any]] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)


def _one_thread_each() -> None:
    """Keep torch from starting a team of threads for every worker, which would fight the model for the cores."""
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()  # torch sets a thread's count on first use, so get that over with
        threadpool_limits(1, "openmp")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(work: Callable[[Job], Outcome], jobs: Iterable[Job], workers: int | None = None) -> Generator[Outcome]:
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    if len(first) < 2:  # nothing to get ahead of, and starting a thread takes as long as embedding a sentence
        return (work(job) for job in first)
    return threaded_map(work, chain(first, jobs), workers or min(cores(), 8), _one_thread_each)


def split(rows: Sequence[int], size: int) -> Iterator[list[int]]:
    return (list(rows[start : start + size]) for start in range(0, len(rows), size))


def image_batches(
    images: Sequence[Any], rows: list[int], encoder: Encoder, device: str, batch_size: int | None
) -> Generator[Prepared]:
    def prepare(some: list[int]) -> Prepared:
        result = Prepared()
        alike: dict[object, dict[int, Any]] = defaultdict(dict)
        for row in some:
            try:
                image = _opened(images[row])
            except UnreadableImageError as error:
                result.unreadable[row] = error.reason
                continue
            item = image if encoder.prepare is None else encoder.prepare(image)
            # Images that come out in other sizes go separately: padding would make one depend on the others.
            alike[None if encoder.prepare is None else _shape(item)][row] = item
        for items in alike.values():
            batch = list(items.values())
            result.batches.append((list(items), batch if encoder.prepare is None else _stack(batch)))
        return result

    return ahead(prepare, split(rows, batch_size or _IMAGES["cpu" if device == "cpu" else "accelerator"]))


def _opened(image: Any) -> Any:
    if isinstance(image, Path):
        return read_image(image)
    if not hasattr(image, "getexif"):
        return image
    if not min(image.size):
        raise UnreadableImageError(image, "no pixels")
    try:
        return as_rgb(image)
    except OSError as error:  # Pillow reads a file only now
        raise UnreadableImageError(image, f"cut short or damaged: {error}") from error


def _shape(item: Any) -> object:
    return tuple(map(_shape, item.values())) if isinstance(item, Mapping) else getattr(item, "shape", None)


def _stack(items: list[Any]) -> Any:
    if isinstance(items[0], Mapping):
        return {name: _stack([item[name] for item in items]) for name in items[0]}
    if hasattr(items[0], "detach"):
        return sys.modules["torch"].stack(items)
    return np.stack(items) if isinstance(items[0], np.ndarray) else items


def token_counts(texts: Sequence[str], rows: list[int], encoder: Encoder) -> dict[int, int]:
    """Each row's length in tokens, where the encoder can tell."""
    if encoder.tokens is None:
        return {}
    counts = (count for some in split(rows, 1024) for count in encoder.tokens([texts[row] for row in some]))
    return dict(zip(rows, counts, strict=True))


def text_batches(
    texts: Sequence[str], rows: list[int], tokens: dict[int, int], encoder: Encoder, device: str, batch_size: int | None
) -> Generator[Prepared]:
    """Batches of texts of one length, longest first.

    Nothing is padded, so no work is wasted, and no text's features can depend on the others or on the padding side.
    """

    def length(row: int) -> int:
        return min(tokens[row], encoder.max_tokens or tokens[row])

    def jobs() -> Iterator[list[int]]:
        if not tokens:
            yield from split(sorted(rows, key=lambda row: -len(texts[row])), batch_size or _TEXTS)
            return
        budget = _TOKENS["cpu" if device == "cpu" else "accelerator"]
        for size, same in groupby(sorted(rows, key=length, reverse=True), length):
            yield from split(list(same), batch_size or max(1, budget // max(size, 1)))

    def prepare(some: list[int]) -> Prepared:
        batch = [texts[row] for row in some]
        return Prepared([(some, batch if encoder.prepare is None else encoder.prepare(batch))])

    return ahead(prepare, jobs(), workers=1)  # a tokenizer may not be shared between threads
