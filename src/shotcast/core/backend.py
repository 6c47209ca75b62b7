"""The one place that knows whether an array is NumPy's or torch's."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from array_api_compat import array_namespace, device, is_torch_array
from threadpoolctl import ThreadpoolController

Array: TypeAlias = Any
"""A NumPy array, or a torch tensor on an accelerator."""

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def namespace(array: Array) -> Any:
    """The array-API functions for this array."""
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray)


def to_host(array: Any) -> np.ndarray:
    if is_torch_array(array):
        array = array.detach().cpu()
        if str(array.dtype) == "torch.bfloat16":  # NumPy has no such type; float32 holds it exactly
            array = array.float()
        return array.numpy()
    return np.asarray(array)


def adopt(values: Any) -> Array:
    """Floating-point tensors on a CUDA device stay there; anything else becomes NumPy's."""
    if is_torch_array(values) and values.is_cuda and values.is_floating_point():
        return values.detach()
    return to_host(values)


def beside(values: np.ndarray, other: Array, dtype: Any = None) -> Array:
    """Host values as an array on the device of `other`."""
    if on_host(other):
        return np.asarray(values, dtype=dtype)
    return namespace(other).asarray(values, dtype=dtype, device=device(other))


def take_rows(array: Array, rows: np.ndarray) -> Array:
    """`array[rows]` for host indices. `take` is quicker, but first copies a strided or unaligned array whole."""
    if on_host(array) and array.flags.c_contiguous and array.flags.aligned:
        return array.take(rows, axis=0)
    return array[beside(rows, array)]


def cast(array: Array, dtype: str) -> Array:
    xp = namespace(array)
    return xp.astype(array, getattr(xp, dtype), copy=False)


def row_slices(rows: int, width: int, cells: int = 1 << 20) -> Iterator[slice]:
    """Consecutive slices of rows, each of about `cells` numbers."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def _blas() -> ThreadpoolController:
    return _loaded_blas("scipy.linalg" in sys.modules)


@cache
def _loaded_blas(_with_scipy: bool) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


_LIMITING = threading.Lock()


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """The limit holds for the whole process, so one thread at a time sets it, and the others go on under that."""
    if not _LIMITING.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=most):
            yield
    finally:
        _LIMITING.release()


def in_parallel(work: Callable[[Job], Outcome], jobs: Iterable[Job], like: Array) -> Iterator[Outcome]:
    """`map(work, jobs)`, spread over the threads that BLAS was allowed.

    NumPy runs everything but matrix products on one core, so one job a thread beats one threaded product at a time.
    """
    allowed = max((library["num_threads"] for library in _blas().info()), default=os.cpu_count() or 1)
    threads = min(allowed, 8)
    if not on_host(like):
        import torch

        # A caller's autocast would round every product to 8 or 11 bits.
        yield from map(torch.autocast(like.device.type, enabled=False)(work), jobs)
        return
    if threads == 1:
        yield from map(work, jobs)
        return
    with blas_threads(allowed // threads):
        yield from threaded_map(work, jobs, threads)


def threaded_map(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], threads: int, setup: Callable[[], None] | None = None
) -> Generator[Outcome]:
    """`map(work, jobs)` on other threads, with so few results waiting that memory does not grow with the jobs."""
    pool = ThreadPoolExecutor(threads, initializer=setup)
    pending: deque[Future[Outcome]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
