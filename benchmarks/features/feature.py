"""A feature to time, and its cells in the table."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..timing import command, duration, ratio

REPEAT_SECONDS = 0.8
"""A call is repeated until it has taken this long in all, or has run `MOST_REPEATS` times."""
MOST_REPEATS = 10
SLOW_SECONDS = 2
"""A call that takes longer runs once. Any other runs at least twice, since its first run may load libraries."""


class Peer(NamedTuple):
    """Another tool's `name`, and the `call` in which it does a feature's job."""

    name: str
    call: Callable[[], Any]


class Feature(NamedTuple):
    """One job.

    Attributes:
        name: The row's name.
        call: Does it in Python.
        line: Does it as a command, and runs before `call`. Later features may read what either of them writes.
        peer: Does it with another tool.
    """

    name: str
    call: Callable[[], Any]
    line: Sequence[Any] = ()
    peer: Peer | None = None


class Seconds(float):
    """What a call returns if it has timed the part that counts by itself."""


def seconds_of(call: Callable[[], Any]) -> float:
    """The seconds of the fastest of some runs of `call`. A slow one runs once."""
    times, spent = [], 0.0
    for repeat in range(MOST_REPEATS):
        started = time.perf_counter()
        result = call()
        whole = time.perf_counter() - started
        times.append(result if isinstance(result, Seconds) else whole)
        spent += whole
        if spent > (REPEAT_SECONDS if repeat else SLOW_SECONDS):
            break
    return min(times)


def measure(feature: Feature, size: str) -> dict[str, str]:
    """The cells of `feature` at the `size` of this name. The peer's has its time as a multiple of the Python call's."""
    cells = {f"Command, {size}": str(command(*feature.line)) if feature.line else "-"}
    ours = seconds_of(feature.call)
    cells[f"Python, {size}"] = duration(ours)
    cells[f"Peer, {size}"] = "-"
    if feature.peer:
        theirs = seconds_of(feature.peer.call)
        lead = ratio(theirs, ours) if theirs >= ours / 2 else f"{theirs / ours:.2f}x"
        cells[f"Peer, {size}"] = f"{duration(theirs)} ({lead})"
    return cells
