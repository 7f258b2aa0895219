"""Where row blocks run: on local threads or on a Dask cluster, behind one ordered `map`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol

from .cluster import ClusterMap, connect
from .errors import LspiError
from .machine import available_cores
from .settings import DEFAULT_WAIT_SECONDS


class BlockMap(Protocol):
    """Runs a function on blocks of rows. `block_map` makes one."""

    def __call__(self, function: Callable[..., Any], shared: Any, blocks: Iterable[Any]) -> Iterator[Any]:
        """Yield `function(shared, block)` for each block in order, with few results waiting at any time."""


def thread_count(threads: int | None) -> int:
    """How many local threads run when `threads` are asked for: at most four per core, and one per core for None."""
    if threads is None:
        return available_cores()
    if threads < 1:
        raise LspiError(f"The number of threads must be at least 1, not {threads}.")
    return min(threads, 4 * available_cores())


def in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """`function` of each item, on every core. Where several fail, the first item's error is raised."""
    with ThreadPoolExecutor(available_cores()) as pool:
        return list(pool.map(function, items))


@contextmanager
def block_map(threads: int | None = None, scheduler: Any = None, wait: float | None = None) -> Iterator[BlockMap]:
    """Open a `BlockMap` for the length of a `with` block.

    Args:
        threads: How many local threads to use, up to four per core. None uses every core.
        scheduler: A `distributed.Client` or a scheduler's address, to use that Dask cluster instead.
        wait: The most seconds to wait whenever that cluster has no worker. None is an hour.
    """
    threads = thread_count(threads)
    if wait is not None and scheduler is None:
        raise LspiError("--wait is the time to wait for a Dask worker, so it needs --scheduler.")
    if wait is not None and not wait >= 0:
        raise LspiError(f"--wait must be at least 0 seconds, not {wait}.")
    with ExitStack() as stack:
        if scheduler is None:
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            yield partial(_on_threads, pool, threads)
        else:
            client = stack.enter_context(connect(scheduler)) if isinstance(scheduler, str) else scheduler
            yield ClusterMap(client, DEFAULT_WAIT_SECONDS if wait is None else wait)


def _on_threads(
    pool: ThreadPoolExecutor, threads: int, function: Callable[..., Any], shared: Any, blocks: Iterable[Any]
) -> Iterator[Any]:
    waiting: deque[Future[Any]] = deque()
    for block in blocks:
        waiting.append(pool.submit(function, shared, block))
        if len(waiting) > 2 * threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
