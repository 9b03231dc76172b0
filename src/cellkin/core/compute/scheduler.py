"""Large independent pieces of work, run on this machine or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from cellkin.core.compute.threads import map_threads, ranges, use_threads
from cellkin.errors import InputError
from cellkin.progress import tracked

CONNECT_SECONDS = 15
WORKER_SECONDS = 600  # a batch queue may start them late

_cluster: ContextVar[tuple[Any, int | None] | None] = ContextVar("cluster", default=None)


@contextmanager
def use_scheduler(scheduler: Any, threads: int | None) -> Iterator[None]:
    """Send the enclosed tasks to a Dask client or address; `None` keeps them here."""
    own = isinstance(scheduler, str)
    client = _connect(scheduler) if own else scheduler
    if client is not None and not hasattr(client, "submit"):
        raise InputError(f"scheduler= takes an address or a distributed.Client, not {client!r}.")
    token = _cluster.set(None if client is None else (client, threads))
    try:
        with use_threads(threads):
            yield
    finally:
        _cluster.reset(token)
        if own:
            client.close()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask: install cellkin's `distributed` extra."
        ) from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


def run_tasks(
    function: Callable[..., Any],
    calls: Sequence[tuple],
    finished: Callable[[int, Any], None] = lambda number, result: None,
    *,
    at_once: int = 1,
    name: str = "Working",
) -> list[Any]:
    """Call `function` with each tuple of arguments, and tell `finished` as each call returns.

    On one machine `at_once` calls share the threads, which fills the gaps in each one's work.
    """
    if calls and (cluster := _cluster.get()):
        return _run_on_cluster(*cluster, function, calls, finished, name)

    def run(number: int) -> Any:
        finished(number, result := function(*calls[number]))
        return result

    rounds = ranges(len(calls), at_once)
    return [
        result
        for some in tracked(rounds, name, len(rounds))
        for result in map_threads(run, range(some.start, some.stop))
    ]


def _run_on_cluster(
    client: Any,
    threads: int | None,
    function: Callable[..., Any],
    calls: Sequence[tuple],
    finished: Callable[[int, Any], None],
    name: str,
) -> list[Any]:
    from distributed import as_completed

    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(f"The Dask scheduler has had no worker for {WORKER_SECONDS} s.") from error
    arguments = {id(argument): argument for call in calls for argument in call}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # An argument is sent once, as a task: scattered data would die with its worker.
        sent = {
            key: client.submit(_Constant(value), pure=False) for key, value in arguments.items()
        }
    futures = {
        client.submit(
            _on_worker, function, threads, *(sent[id(argument)] for argument in call), pure=False
        ): number
        for number, call in enumerate(calls)
    }
    results: list[Any] = [None] * len(calls)
    try:
        for future in tracked(as_completed(futures, loop=client.loop), name, len(futures)):
            results[futures[future]] = result = _result_of(future)
            finished(futures[future], result)
    except BaseException:
        client.cancel([*futures, *sent.values()])
        raise
    return results


def _result_of(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except InputError:
        raise
    except Exception as error:
        cause = f"failed on a Dask worker, with {type(error).__name__}: {error}"
        if isinstance(error, KilledWorker):
            cause = (
                "killed every Dask worker that ran it, most likely for want of memory. Raise the "
                "workers' --memory-limit, or lower --sample-size"
            )
        raise InputError(
            f"A task {cause}. The tasks that were still to run are cancelled. Finished atlases and "
            "pairs are in the cache, if the run has one."
        ) from error


class _Constant:
    """Hides a value from Dask, which would search it for keys and tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def _on_worker(function: Callable[..., Any], threads: int | None, *arguments: Any) -> Any:
    with use_threads(threads):
        return function(*arguments)
