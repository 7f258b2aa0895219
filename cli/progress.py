"""Progress on standard error: a bar on a terminal, and occasional lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from lspi_prep.reporting import Progress, log

from .console import printable

_LINE_INTERVAL_SECONDS = 30


class _ProgressLines:
    """A `Progress` for log files: a line every `_LINE_INTERVAL_SECONDS`, and a debug message for each stage."""

    def __init__(self) -> None:
        self._stage = ""
        self._done_at_start = 0
        self._start_time = self._last_line_time = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage = stage
            self._done_at_start = 0
            log.debug("%s", stage)
        if self._done_at_start == 0:
            # The rate is measured from the end of the first block, since that block may have compiled kernels.
            self._done_at_start, self._start_time = done, now
        if now - self._last_line_time < _LINE_INTERVAL_SECONDS:
            return
        self._last_line_time = now
        line = f"{stage}: {done:,} of {total:,}"
        if self._done_at_start < done < total:
            seconds_per_step = (now - self._start_time) / (done - self._done_at_start)
            line += f", about {timedelta(seconds=round(seconds_per_step * (total - done)))} left"
        log.info("%s", line)


@contextmanager
def _show_progress_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn("line"),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Working", total=None)
        current_stage = ""

        def report_progress(stage: str, done: int, total: int) -> None:
            nonlocal current_stage
            if stage != current_stage:
                current_stage = stage
                bar.reset(task, description=printable(stage), total=total)
            bar.update(task, completed=done, total=total)

        yield report_progress


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a `Progress` for standard error: a bar with the remaining time on a terminal, and lines elsewhere."""
    if sys.stderr.isatty():
        with _show_progress_bar() as report_progress:
            yield report_progress
    else:
        yield _ProgressLines()
