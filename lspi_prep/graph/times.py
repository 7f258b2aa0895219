"""The times of nodes and edges: their checks, and how times and spans are written.

A time is a `Column`. Its kind is `time` for dates, which are seconds since 1970 in UTC, or `numeric` for plain numbers.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..errors import LspiError
from .columns import Column, chain_columns

SECONDS = {"w": 604_800.0, "d": 86_400.0, "h": 3600.0, "min": 60.0, "s": 1.0}
"""The units in which a span between dates is written."""
_LARGEST_DATE = 1e13
"""Seconds from 1970. It is about 300,000 years."""
_LARGEST_NUMBER = 1e30
_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
"""The dates that are written as one number, by their digits. Ten digits are left to Unix seconds."""
_DIGIT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?)?")
_LEAST_SHARE_OF_DATES = 0.75
_SAMPLE = 2000
_LEAST_YEAR = 1000
_LEAST_UNIX_TIME = 1e8
_UNIT_RATIO = 100


def to_seconds(times: np.ndarray) -> np.ndarray:
    """`times` of type datetime64 or timedelta64 as float64 seconds, with NaN for NaT.

    A moment gives the same number in every unit, so equal times in two tables stay equal.
    """
    unit, _ = np.datetime_data(times.dtype)
    if unit not in ("s", "ms", "us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    if unit == "ns":  # a date has more nanoseconds than float64 holds exactly
        seconds = ticks // 1000 / 1e6 + ticks % 1000 / 1e9
    else:
        seconds = ticks / {"s": 1.0, "ms": 1e3, "us": 1e6}[unit]
    seconds[np.isnat(times)] = np.nan
    return seconds


def date_column(name: str, seconds: np.ndarray, has_zone: bool, date_format: str | None = None) -> Column:
    """The time `name` from (rows,) `seconds` since 1970, which were given with a zone or else count as UTC."""
    zoned: bool | None = has_zone
    if not has_zone and not (seconds % SECONDS["d"] > 0).any():
        zoned = None
    return Column(name, "time", seconds, date_format, zoned=zoned)


def digits_format(numbers: np.ndarray) -> str | None:
    """The `strptime` format of (rows,) `numbers` that mostly spell dates, as 20240131 does. Otherwise None."""
    known = numbers[~np.isnan(numbers)]
    texts = [f"{number:.15g}" for number in np.unique(known[:: len(known) // _SAMPLE + 1])]
    lengths = Counter(len(text) for text in texts if _DIGIT_DATE.fullmatch(text))
    if not lengths:
        return None
    length, count = lengths.most_common(1)[0]
    return _DIGIT_FORMATS[length] if count >= _LEAST_SHARE_OF_DATES * len(texts) else None


def checked_time(time: Column, count: int, holder: str) -> Column:
    """`time` with float64 cells, once it has a finite one for each of `count` rows. `holder` names their table."""
    if not isinstance(time, Column) or time.kind not in ("time", "numeric"):
        raise LspiError(f"The time of {holder} must be a Column of dates or of numbers.")
    cells = np.asarray(time.cells)
    if cells.shape != (count,) or cells.dtype.kind not in "iuf":
        raise LspiError(f"{holder} has {count:,} rows, but its times are {cells.dtype} of shape {cells.shape}.")
    cells = cells.astype(np.float64, copy=False)
    largest = _LARGEST_DATE if time.kind == "time" else _LARGEST_NUMBER
    if count and not -largest <= cells.min() <= cells.max() <= largest:  # NaN fails the comparison too
        row = int(np.argmin(np.abs(cells) <= largest))
        problem = "no time"
        if not np.isnan(cells[row]):
            limit = "about 300,000 years from 1970" if time.kind == "time" else f"{_LARGEST_NUMBER:g}"
            problem = f"the time {cells[row]:g}, which is out of range (the limit is {limit})"
        raise LspiError(f"Row {row} of {holder} has {problem}. Give every row its time, or leave the row out.")
    return replace(time, cells=cells)


def check_one_kind(times: Mapping[str, Column]) -> None:
    """Refuse `times`, which are keyed by their tables' names, if they cannot be compared with one another."""
    filled = [(holder, time) for holder, time in reversed(list(times.items())) if len(time.cells)]
    holders = {time.kind: holder for holder, time in filled}
    if len(holders) > 1:
        raise LspiError(
            f"The times of {holders['time']} are dates, but those of {holders['numeric']} are plain numbers, so they "
            "cannot be compared. Write all of a graph's times as dates, or all as numbers in one unit."
        )
    zones = {time.zoned: holder for holder, time in filled}
    if True in zones and False in zones:
        raise LspiError(
            f"The times of {zones[True]} have a time zone, but those of {zones[False]} are clock times without one, "
            "so it is unclear which came first. Give all of them a zone, or write all in one zone without naming it."
        )


def check_one_unit(times: Mapping[str, Column]) -> None:
    """Refuse plain numbers among `times`, keyed as for `check_one_kind`, that are Unix times beside years or such.

    All of one table would then count as earlier than all of the other.
    """
    numbers = {holder: time.cells for holder, time in times.items() if time.kind == "numeric" and len(time.cells)}
    ranges = {holder: (cells.min(), cells.max()) for holder, cells in numbers.items()}
    for (holder, (first, last)), (other, (other_first, _)) in permutations(ranges.items(), 2):
        if first >= _LEAST_YEAR and other_first >= max(_LEAST_UNIX_TIME, _UNIT_RATIO * last):
            raise LspiError(
                f"The times of {holder} end at {last:.15g}, and those of {other} start at {other_first:.15g}, so they "
                "seem to have different units, such as seconds and milliseconds. Write all in one unit, or as dates."
            )


def join_times(times: Sequence[Column]) -> Column:
    """The `times`, which `check_one_kind` has passed, one after another."""
    filled = [time for time in times if len(time.cells)] or [times[0]]
    zoned = next((time.zoned for time in filled if time.zoned is not None), None)
    return replace(chain_columns(filled), zoned=zoned)


def chain_times(old: Column | None, new: Column | None) -> Column | None:
    """The `old` times of a table followed by the `new` ones, or None if it has none. They must be of one kind."""
    if old is None and new is None:
        return None
    if old is None or new is None:
        has, lacks = ("new", "old") if old is None else ("old", "new")
        raise LspiError(f"the {has} rows have times, but the {lacks} ones have none. Give both a time, or neither.")
    check_one_kind({"the old rows": old, "the new ones": new})
    return join_times([old, new])


def spell_time(time: float, dates: bool) -> str:
    """A `time` as a plain number or, with `dates`, as a date in UTC that shows its clock time unless it is midnight."""
    if not dates:
        return f"{time:.15g}"
    return str(np.datetime64(int(np.floor(time)), "s")).removesuffix("T00:00:00").replace("T", " ")


def spell_span(span: float, dates: bool) -> str:
    """A `span` of time as a plain number or, with `dates`, in days or the largest smaller unit that divides it."""
    if not dates:
        return f"{span:.15g}"
    unit = next((unit for unit in ("d", "h", "min") if span % SECONDS[unit] == 0), "s")
    return f"{span / SECONDS[unit]:.15g}{unit}"


def describe_time(time: Column | None, horizon: float = 0.0) -> list[str]:
    """The line, if any, that `Graph.describe` shows for the `time` and the `horizon` of a table."""
    if time is None or not len(time.cells):
        return []
    dates = time.kind == "time"
    line = f"    time   {time.name}: {spell_time(time.cells.min(), dates)} to {spell_time(time.cells.max(), dates)}"
    if horizon:
        line += f"; labels are known {spell_span(horizon, dates)} later"
    return [line]
