"""The one way that work is spread over cores.

Kernels release the GIL and run on ranges of rows, with BLAS held to one thread each. The ranges do
not depend on the number of threads, so neither does any result.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from typing import Any

import numba
from threadpoolctl import threadpool_limits


def compiled(**options: Any) -> Any:
    """The decorator of a kernel, whose machine code is kept on disk if there is anywhere to write."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # the install and the home are both read-only
            dispatcher.enable_caching()
        return dispatcher

    return decorate


kernel = compiled()
# Lets the compiler reorder sums into SIMD lanes; NaN and infinity keep their meaning.
simd_kernel = compiled(fastmath={"reassoc", "contract", "nsz"})


@dataclass(frozen=True)
class _Pool:
    executor: ThreadPoolExecutor
    size: int
    is_member: bool = False  # whether the thread that sees this is one of the pool's


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)


def thread_count() -> int:
    """The threads asked for, or else the cores that this process may use."""
    if pool := _pool.get():
        return pool.size
    return os.process_cpu_count() or 1


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Run the enclosed work on one pool of `count` threads; `None` keeps the current number."""
    with threadpool_limits(1, user_api="blas"), _open_pool(count or thread_count()):
        yield


@contextmanager
def _open_pool(size: int) -> Iterator[_Pool]:
    if (current := _pool.get()) and current.size == size:
        yield current
        return
    with ThreadPoolExecutor(size, "cellkin") as executor:
        token = _pool.set(pool := _Pool(executor, size))
        try:
            yield pool
        finally:
            _pool.reset(token)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Apply `function` to the items side by side, and keep their order.

    Calls may nest. A thread of the pool works through its own items, and idle ones join in, so no
    more threads ever work than the pool has, and none waits for work that nobody has started.
    """
    items = list(items)
    if min(thread_count(), len(items)) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    # The queue alone refers to the work, so a helper that is never started keeps no array alive.
    queue = deque((function, item, results, place) for place, item in enumerate(items))
    with _open_pool(thread_count()) as pool:
        n_helpers = min(pool.size, len(items)) - pool.is_member
        helpers = [
            pool.executor.submit(copy_context().run, _help, pool, queue) for _ in range(n_helpers)
        ]
        try:
            if pool.is_member:
                _work_through(queue)
            else:
                wait(helpers)
        finally:
            queue.clear()
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
    for helper in started:
        helper.result()
    return results


def _help(pool: _Pool, queue: deque) -> None:
    _pool.set(replace(pool, is_member=True))
    _work_through(queue)


def _work_through(queue: deque) -> None:
    try:
        while task := _take(queue):
            function, item, results, place = task
            results[place] = function(item)
    finally:
        queue.clear()  # after an error, the others stop too


def _take(queue: deque) -> tuple | None:
    with suppress(IndexError):
        return queue.popleft()
    return None


def ranges(size: int, step: int) -> list[slice]:
    """Cut `range(size)` into slices of at most `step`."""
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def map_ranges[Result](function: Callable[[slice], Result], size: int, step: int) -> list[Result]:
    """Apply `function` to the slices of `range(size)` side by side."""
    return map_threads(function, ranges(size, step))
