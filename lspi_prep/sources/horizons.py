"""A horizon as users write it, turned into the unit of the times that it counts from."""

import datetime
import math
import re
from numbers import Real
from typing import Any

import numpy as np

from ..errors import LspiError
from ..graph.columns import Column
from ..graph.times import SECONDS

_UNIT_OF_WORD = {
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), "w"),
    **dict.fromkeys(("d", "day", "days"), "d"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "h"),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "min"),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
}
_CALENDAR_WORDS = ("mo", "mon", "mos", "month", "months", "q", "quarter", "quarters", "y", "yr", "yrs", "year", "years")
_NUMBER = r"\d+(?:\.\d+)?"
_TERM = rf"({_NUMBER})\s*([a-z]+)\s*"
_EXAMPLES = '"28d", "4w", "12h" or "90min"'
_NO_FIXED_SPAN = 'months and years differ in length. Give the longest in days, as in "31d" or "366d".'


def horizon_for(given: Any, time: Column | None) -> float:
    """Read a horizon.

    Args:
        given: For dates, text such as "28d" or a timedelta of Python, pandas or NumPy. For plain numbers, a number.
            None is no horizon.
        time: The times of the target nodes.

    Returns:
        The horizon in seconds if the times are dates, and else in their own unit.

    Raises:
        LspiError: There are no times, or the horizon is no span of their kind.
    """
    if given is None:
        return 0.0
    if time is None:
        raise LspiError("a horizon counts from each target node's time, and these nodes have none. Give them a time.")
    span, has_unit = _span(given)
    if not 0 <= span < math.inf:
        raise LspiError(f"the horizon must be a span of time from 0 on, not {given!r}.")
    if not span or not len(time.cells):
        return span
    if time.kind == "time" and not has_unit:
        raise LspiError(
            f'the times in {time.name!r} are dates, so the horizon {span:.15g} needs a unit, as in "{span:.15g}d".'
        )
    if time.kind != "time" and has_unit:
        raise LspiError(
            f"the times in {time.name!r} are plain numbers, so the horizon is a number in their own unit, not "
            f"{given!r}. If they are seconds, say horizon = {span:.15g}, and if days, {span / SECONDS['d']:g}. "
            "Or write the times as dates."
        )
    return span


def _span(given: Any) -> tuple[float, bool]:
    """The length of the span `given`, and whether it has a unit. With one, the length is in seconds."""
    if isinstance(given, np.timedelta64):
        unit, _ = np.datetime_data(given.dtype)
        if unit in ("Y", "M"):
            raise LspiError(f"the horizon is {given}, but {_NO_FIXED_SPAN}")
        return float(given / np.timedelta64(1, "s")), unit != "generic"
    if isinstance(given, datetime.timedelta):
        return given.total_seconds(), True
    if isinstance(given, Real) and not isinstance(given, bool):
        return float(given), False
    text = given.strip().lower() if isinstance(given, str) else ""
    if re.fullmatch(_NUMBER, text):
        return float(text), False
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise LspiError(
            f"the horizon must be a span from 0 on such as {_EXAMPLES}, or a number for numeric times, not {given!r}."
        )
    return sum(float(number) * _seconds_in(word, given) for number, word in re.findall(_TERM, text)), True


def _seconds_in(word: str, horizon: str) -> float:
    if word == "m":
        raise LspiError(
            f'the horizon {horizon!r} could mean minutes or months. Write minutes as in "90min", and months in days, '
            'as in "31d".'
        )
    if word in _CALENDAR_WORDS:
        raise LspiError(f"the horizon is {horizon!r}, but {_NO_FIXED_SPAN}")
    if word not in _UNIT_OF_WORD:
        raise LspiError(f"the horizon {horizon!r} has the unknown unit {word!r}. Write it as in {_EXAMPLES}.")
    return SECONDS[_UNIT_OF_WORD[word]]
