"""Row blocks on a Dask cluster, whose workers may join and leave at any time."""

import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from itertools import islice
from typing import Any, NamedTuple

from .errors import LspiError, optional
from .reporting import log

CONNECT_SECONDS = 10
"""How long a build tries to reach a scheduler."""
POLL_SECONDS = 0.5
"""How often a build asks which workers there are."""
_NOTICE_SECONDS = 30
_BLOCKS_PER_THREAD = 2


def connect(address: str) -> Any:
    """A `distributed.Client` for the scheduler at `address`."""
    distributed = optional("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LspiError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start one with `dask scheduler`, "
            "or leave out --scheduler to build on this machine."
        ) from error


class _Opaque:
    """Hides a value from Dask, which would otherwise take tuples apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def itself(self) -> _Opaque:
        """The task that puts this value on a worker."""
        return self


def _call(function: Callable[..., Any], shared: _Opaque, block: _Opaque) -> Any:
    return function(shared.value, block.value)


class _Submitted(NamedTuple):
    """A block's Dask future, and the address of the worker that it was meant for."""

    future: Any
    worker: str


class ClusterMap:
    """A `BlockMap` on a Dask cluster.

    Args:
        client: A `distributed.Client`.
        wait: The most seconds to wait whenever the cluster has no worker.
    """

    def __init__(self, client: Any, wait: float) -> None:
        if not hasattr(client, "submit"):
            raise LspiError(f"scheduler must be a distributed.Client or an address, not {client!r}.")
        self._client, self._wait = client, wait
        self._threads: dict[str, int] = {}
        self._next_poll = 0.0

    def __call__(self, function: Callable[..., Any], shared: Any, blocks: Iterable[Any]) -> Iterator[Any]:
        """Yield `function(shared, block)` for each of `blocks` in order."""
        distributed = optional("distributed", "dask")
        try:
            yield from self._results(function, shared, iter(blocks))
        except (OSError, futures.CancelledError, distributed.KilledWorker) as error:
            raise LspiError(
                f"The Dask cluster did not finish the work ({error or type(error).__name__}). Check that the scheduler "
                "runs and has workers (`dask worker ADDRESS`) with lspi installed and enough memory."
            ) from error

    def _results(self, function: Callable[..., Any], shared: Any, blocks: Iterator[Any]) -> Iterator[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # A task, unlike scattered data, can be run again when the worker that held it dies.
            sent = self._client.submit(_Opaque(shared).itself, key=f"lspi-graph-{uuid.uuid4().hex}")
        in_flight: deque[_Submitted] = deque()

        def submit_more() -> None:
            threads = self._worker_threads()
            room = _BLOCKS_PER_THREAD * sum(threads.values()) + 1 - len(in_flight)
            busy = Counter(worker for future, worker in in_flight if not future.done())
            for block in islice(blocks, max(room, 0)):
                # Left alone, Dask prefers the workers that hold the graph, and one that joins late may stay idle.
                worker = min(threads, key=lambda address: busy[address] / threads[address])
                future = self._client.submit(
                    _call, function, sent, _Opaque(block), pure=False, workers=[worker], allow_other_workers=True
                )
                in_flight.append(_Submitted(future, worker))
                busy[worker] += 1

        # A download has its own thread, because a timeout on Dask's `result` would start it again from the beginning.
        downloads = futures.ThreadPoolExecutor(1)
        try:
            submit_more()
            while in_flight:
                download = downloads.submit(in_flight[0].future.result)
                while not futures.wait([download], POLL_SECONDS).done:
                    submit_more()
                result = download.result()
                in_flight.popleft()
                submit_more()
                yield result
        finally:
            downloads.shutdown(wait=False)
            if in_flight and self._client.status == "running":
                self._client.cancel([submitted.future for submitted in in_flight])

    def _worker_threads(self) -> dict[str, int]:
        """The number of threads of each worker, by its address, once there is a worker."""
        if time.monotonic() >= self._next_poll:
            self._threads = self._client.nthreads() or self._wait_for_workers()
            self._next_poll = time.monotonic() + POLL_SECONDS
        return self._threads

    def _wait_for_workers(self) -> dict[str, int]:
        start, next_notice = time.monotonic(), 0.0
        while (waited := time.monotonic() - start) < self._wait:
            if waited >= next_notice:
                log.info("Waiting for a Dask worker: %.0f s of at most %g s (--wait)", waited, self._wait)
                next_notice += _NOTICE_SECONDS
            time.sleep(POLL_SECONDS)
            threads = self._client.nthreads()
            if threads:
                return threads
        raise LspiError(
            f"No worker joined the Dask cluster within {self._wait:g} s. Check that it has workers "
            "(`dask worker ADDRESS`), or give a longer --wait."
        )
