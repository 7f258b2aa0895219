"""Default trainings on free cores, and beside one process that keeps a core busy."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import lspi_model
import lspi_prep

from .timing import command, duration, isolated

REPEATS = 3


@contextmanager
def busy_process() -> Iterator[None]:
    """Within the block, another process keeps one core busy."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def second_call(artifact: Path) -> float:
    """The seconds of a training in a process that has already loaded all that it needs."""
    lspi_model.train(artifact)
    started = time.perf_counter()
    lspi_model.train(artifact)
    return time.perf_counter() - started


def by_python(artifact: Path) -> float:
    """The `second_call` on `artifact` in a fresh process."""
    return isolated(second_call, artifact).seconds


def by_command(artifact: Path) -> float:
    """The seconds of `lspi-train` on `artifact`, start-up included."""
    with TemporaryDirectory() as out:
        return command("lspi-train", artifact, "--out", out).seconds


def run(folder: Path) -> Iterator[dict[str, str]]:
    """A row for each dataset and way of training, with artifacts built in `folder`."""
    for name in ("demo", "acm"):
        artifact = folder / f"{name}.h5"
        lspi_prep.build(lspi_prep.load_dataset(name), artifact)
        for way, measure in (("command", by_command), ("Python", by_python)):
            quiet = statistics.median(measure(artifact) for _ in range(REPEATS))
            with busy_process():
                slowest = max(measure(artifact) for _ in range(REPEATS))
            yield {
                "Training": f"{name}, by {way}",
                "Quiet, median": duration(quiet),
                "Busy, slowest": duration(slowest),
                "Ratio": f"{slowest / quiet:.1f}x",
            }
