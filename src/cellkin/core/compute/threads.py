"""The one way that work is spread over cores.

Kernels release the GIL and run on ranges of rows, with BLAS held to one thread each. The ranges do
not depend on the number of threads, so neither does any result.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

import numba
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

kernel = numba.njit(nogil=True, cache=True, error_model="numpy")
# Lets the compiler reorder sums into SIMD lanes; NaN and infinity keep their meaning.
simd_kernel = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
)

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The threads asked for, or else the cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return _threads.get() or (len(affinity(0)) if affinity else os.cpu_count() or 1)


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Run the enclosed work on `count` threads; `None` keeps the current number."""
    token = _threads.set(count or _threads.get())
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        _threads.reset(token)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to the items side by side, and keep their order."""
    items = list(items)
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    context = copy_context()
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))


def ranges(size: int, step: int) -> list[slice]:
    """Cut `range(size)` into slices of at most `step`."""
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def map_ranges(function: Callable[[slice], Result], size: int, step: int) -> list[Result]:
    """Apply `function` to the slices of `range(size)` side by side."""
    return map_threads(function, ranges(size, step))
