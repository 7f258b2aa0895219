"""How many CPU threads training uses, and how they wait for each other.

Torch's and LightGBM's OpenMP threads spin between operations. That is fastest on free cores, but beside another busy
process each small operation can wait for milliseconds. GNU OpenMP reads `OMP_WAIT_POLICY` only as it loads, which may
be before this package does. However, its threads sleep at once for as long as it has more of them than there are cores,
and an idle team brings that about. How threads wait changes no result.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import torch

from lspi_prep.errors import LspiError

WATCH_SECONDS = 0.1
"""The cores' load is measured over periods of this length."""
TOLERATED_CORES = 0.25
"""The cores are crowded once other processes take this much of those that our threads need."""


@contextmanager
def limited_threads(threads: int | None) -> Iterator[None]:
    """Within the block, let torch, and all that follows its count, use so many `threads`. None keeps that count."""
    if threads is not None and threads < 1:
        raise LspiError(f"The number of threads must be at least 1, not {threads}.")
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Within the block, waiting OpenMP threads sleep whenever the cores are crowded. It needs GNU OpenMP on Linux."""
    openmp, threads = _gnu_openmp(), torch.get_num_threads()
    if openmp is None or threads == 1:
        yield
        return
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(openmp, threads, finished), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _gnu_openmp() -> ctypes.CDLL | None:
    """GNU's OpenMP library, if it is the one that torch has loaded."""
    if sys.platform != "linux":
        return None
    try:
        return ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None


def _watch(openmp: ctypes.CDLL, threads: int, finished: threading.Event) -> None:
    """Keep an idle team at first, and then whenever the cores have no room for so many `threads`, until `finished`."""
    while not finished.is_set():
        with ThreadPoolExecutor(1) as owner:  # a team lasts as long as the thread that started it
            owner.submit(openmp.GOMP_parallel, openmp.omp_get_thread_num, None, psutil.cpu_count() + 1, 0)
            while _is_crowded(threads, finished) and not finished.is_set():
                continue
        while not _is_crowded(threads, finished) and not finished.is_set():
            continue


def _is_crowded(threads: int, finished: threading.Event) -> bool:
    """Wait for a period, or until `finished`, and say whether other processes left no room for so many `threads`."""
    started, before = time.perf_counter(), _seconds_left_to_us()
    finished.wait(WATCH_SECONDS)
    return _seconds_left_to_us() - before < (threads - TOLERATED_CORES) * (time.perf_counter() - started)


def _seconds_left_to_us() -> float:
    """The CPU time so far of this process, and the idle time of the cores that it may use."""
    cores = psutil.Process().cpu_affinity()
    times = [own for core, own in enumerate(psutil.cpu_times(percpu=True)) if core in cores]
    return time.process_time() + sum(own.idle + own.iowait for own in times)
