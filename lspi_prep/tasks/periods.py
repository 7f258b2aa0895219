"""The first and last times of each part of a split by time, as a build and a run report them."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from ..graph.times import spell_time

PART_NAMES = ("training", "validation", "test")


class Period(TypedDict):
    """The `first` and the `last` time of a part, as text."""

    first: str
    last: str


def periods_of(part_times: Sequence[np.ndarray], dates: bool) -> dict[str, Period]:
    """The period of each part that has any of the `part_times`, by name. They are `dates`, or else plain numbers."""
    return {
        name: Period(first=spell_time(times.min(), dates), last=spell_time(times.max(), dates))
        for name, times in zip(PART_NAMES, part_times, strict=False)
        if len(times)
    }


def describe_periods(periods: Mapping[str, Period]) -> list[str]:
    """The line that gives the `periods`, or no line if there are none."""
    parts = []
    for name, period in periods.items():
        first, last = period["first"], period["last"]
        parts.append(f"{name} {first}" if first == last else f"{name} {first} to {last}")
    return [f"  periods  {'; '.join(parts)}"] if parts else []
