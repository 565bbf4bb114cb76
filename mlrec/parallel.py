"""One ordered map, on this machine or over a Dask cluster."""

import logging
import os
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

from mlrec.errors import MlrecError, require_extra

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8  # Each holds a block in memory, and they all share the interpreter.

# Each library reads its limit when it is first imported.
THREAD_LIMITS = (
    "POLARS_MAX_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Spread(Protocol):
    """Yields `work(shared, task)` for each task, in order. `work` is a module-level function."""

    def __call__(self, work: Callable[[S, T], R], shared: S, tasks: Iterable[T]) -> Iterator[R]: ...


def in_turn(work: Callable[[S, T], R], shared: S, tasks: Iterable[T]) -> Iterator[R]:
    """Run the tasks here, one after another."""
    return (work(shared, task) for task in tasks)


def on_threads(work: Callable[[S, T], R], shared: S, tasks: Iterable[T]) -> Iterator[R]:
    """Run the tasks here, a few at once. The first goes alone, and loads what they all need."""
    tasks = iter(tasks)
    yield from in_turn(work, shared, islice(tasks, 1))

    from concurrent.futures import ThreadPoolExecutor

    from polars import thread_pool_size
    from threadpoolctl import threadpool_limits

    threads = min(thread_pool_size(), MOST_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        yield from _in_order((pool.submit(work, shared, task) for task in tasks), lambda: threads)


@contextmanager
def on_cluster(address: str) -> Iterator[Spread]:
    """Connect to a Dask scheduler, or with `local` start one on loopback: a worker per core."""
    require_extra("dask", "distributed")
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if address == "local":
            cluster = LocalCluster(
                n_workers=int(os.environ.get(THREAD_LIMITS[0]) or os.cpu_count() or 1),
                threads_per_worker=1,
                memory_limit=None,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address=None,
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
                local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
                env=dict.fromkeys(THREAD_LIMITS, "1"),
            )
            address = stack.enter_context(cluster).scheduler_address
        try:
            client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise MlrecError(
                f"No Dask scheduler answers at {address}. Check the address, or use 'local'."
            ) from error
        yield partial(_through, client)


def _through(client: Any, work: Callable[[S, T], R], shared: S, tasks: Iterable[T]) -> Iterator[R]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    # Unlike scattered data, a task's result is made again when the worker that held it dies.
    with warnings.catch_warnings(action="ignore"):
        common = client.submit(partial(_same, shared), pure=False)
    futures = (client.submit(partial(_apply, work, task), common, pure=False) for task in tasks)
    try:
        yield from _in_order(futures, lambda: 2 * max(2, sum(client.nthreads().values())))
    except (KilledWorker, CancelledError) as error:
        raise MlrecError(
            "The Dask cluster lost its scheduler, or workers kept dying, perhaps for lack of "
            "memory. Check their logs and run this again."
        ) from error


def _in_order(futures: Iterable[Any], ahead: Callable[[], int]) -> Iterator[Any]:
    """Start only so many tasks `ahead`, so that results never pile up in memory."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > ahead():
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _same(shared: S) -> S:
    return shared


def _apply(work: Callable[[S, T], R], task: T, shared: S) -> R:
    """Tasks travel inside a partial, where Dask does not take their tuples for its own graphs."""
    return work(shared, task)
