"""Wall time and peak memory of calls and commands."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

# A child's peak memory starts from its parent's, so commands are started by a process that holds nothing.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class Cost(NamedTuple):
    seconds: float
    peak: float

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.peak / 1e6:,.0f} MB"


def data_dir() -> Path:
    return Path(os.environ["LSPI_DATA_DIR"]).resolve()


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 999 else f"{seconds:,.0f} s"
    )


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}x" if theirs < 20 * ours else f"{theirs / ours:,.0f}x"


def best_of(call: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def command(program: str, *args: Any, repeats: int = 1, **environment: str) -> Cost:
    """The fastest of some runs of an installed command, start-up included."""
    line = [sys.executable, "-S", "-c", _LAUNCHER, str(Path(sys.executable).with_name(program)), *map(str, args)]
    costs = []
    for _ in range(repeats):
        result = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
        if result.returncode:
            raise RuntimeError(result.stderr)
        costs.append(Cost(*map(float, result.stdout.split())))
    return min(costs)


def isolated(measure: Callable[..., float], *args: Any) -> Cost:
    """Call a function that returns seconds in a fresh process, and add that process's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, measure, *args).result()


def _with_peak(measure: Callable[..., float], *args: Any) -> Cost:
    seconds = measure(*args)
    return Cost(seconds, 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]))
