"""Dates and timestamps, typed or written as text, as seconds since 1970 in UTC."""

import re
import threading
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...graph.times import to_seconds
from .cells import Table, factorize
from .numbers import without_missing_words

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_SHAPES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?",
    r"(19|20)\d\d-(0\d|1[0-2])",
    r"\d{8}T\d{4}\d*",
    rf"(\w+,? )?(\d\d?\w*\W+)?{_MONTH}\W+\d+\w*",
)
_LOOKS_LIKE_DATE = rf"^({'|'.join(_DATE_SHAPES)})($|[ ,T])"
"""Only says which columns are meant as dates. What they say is left to Arrow and pandas."""
_HAS_ZONE = r":\d\d(\.\d+)? ?([AP]M )?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"
_CLOCK_OF_12_HOURS = re.compile(r"\d+(:[\d:]+ ?)[AP]M", re.IGNORECASE)
_SAMPLE = 200
_WARNING_FILTERS = threading.Lock()
"""Columns are read in threads, and the filters belong to the whole process."""


class Times(NamedTuple):
    """A column of times.

    Attributes:
        seconds: (rows,) float64 since 1970 in UTC, with NaN where there is none. A time without a zone counts as UTC.
        format: The `strptime` format that they were read with, unless they were typed or in ISO 8601.
        zoned: Whether they came with a time zone.
    """

    seconds: np.ndarray
    format: str | None = None
    zoned: bool = False


def holds_times(table: Table, name: str) -> bool:
    """Whether the column `name` is typed as dates or timestamps, or a sample of its values mostly looks so."""
    if _is_typed(table.columns[name].type):
        return True
    texts = table.text(name)
    filled = np.flatnonzero(pc.not_equal(texts, "").to_numpy())
    spread = _cells_in(texts, filled[:: len(filled) // (10 * _SAMPLE) + 1])
    sample = pc.unique(without_missing_words(spread, table.missing)).drop_null()
    looks_like_date = pc.match_substring_regex(sample, _LOOKS_LIKE_DATE, ignore_case=True)
    return len(sample) > 0 and 2 * looks_like_date.true_count >= len(sample)


def read_times(
    table: Table, name: str, date_format: str | None = None, earlier_format: str | None = None, is_feature: bool = True
) -> Times:
    """Read a column of dates or timestamps.

    Args:
        table: The table.
        name: The column.
        date_format: The `strptime` format that the manifest gives, if any.
        earlier_format: The format of an earlier build, which is preferred if it fits.
        is_feature: Whether the column is a feature, which a message may then suggest to read as categories.

    Returns:
        The times.

    Raises:
        LspiError: A cell is no date, day and month could swap, or only some of the cells have a zone.
    """
    if _is_typed(table.columns[name].type):
        seconds = in_seconds(table.columns[name])
        if table.missing:
            seconds = np.where(pc.equal(table.text(name), "").to_numpy(), np.nan, seconds)
        return Times(seconds, zoned=getattr(table.columns[name].type, "tz", None) is not None)
    texts = without_missing_words(table.text(name), table.missing)
    if date_format is None:
        for iso_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            try:
                return Times(in_seconds(pc.cast(texts, iso_type)), zoned=iso_type.tz is not None)
            except pa.ArrowInvalid:
                continue
    distinct, codes = factorize(texts.fill_null(""))
    cells, is_filled = distinct.to_pylist(), pc.not_equal(distinct, "").to_numpy(zero_copy_only=False)
    has_zone = pc.match_substring_regex(distinct, _HAS_ZONE).to_numpy(zero_copy_only=False)

    def refuse(is_faulty: np.ndarray, problem: str) -> Exception:
        row = int(np.argmax(is_faulty[codes]))
        return table.error_at(row, f"column {name!r} holds {table.cell(name, row)!r}, {problem}")

    if has_zone.any() and not has_zone[is_filled].all():
        raise refuse(is_filled & ~has_zone, "without the time zone that other cells have. Give all a zone, or none.")
    formats = [date_format] if date_format else _likely_formats(cells, earlier_format)
    try:
        readings = [Times(_parse(cells, candidate), candidate) for candidate in formats]
    except (ValueError, re.error) as error:
        raise refuse(is_filled, f"but its format under dates cannot be used: {error}.") from error
    readings.sort(key=lambda reading: np.isnan(reading.seconds).sum())
    best = readings[0]
    key = f'dates = {{ "{name}" = "%d/%m/%Y" }}'
    unread = is_filled & np.isnan(best.seconds)
    if unread.any():
        remedy = f"Mend the cell, or give the format as in {key}."
        if is_feature:
            remedy = (
                f"Mend the cell, list it under missing, give the format as in {key}, or list the column under "
                "categorical."
            )
        raise refuse(unread, f"which is not a date in the column's format (taken to be {best.format}). {remedy}")
    for other in readings[1:]:
        differs = is_filled & (other.seconds != best.seconds)
        if best.format != earlier_format and differs.any() and not np.isnan(other.seconds[is_filled]).any():
            options = " or ".join(f'dates = {{ "{name}" = "{reading.format}" }}' for reading in (best, other))
            raise refuse(differs, f"whose day and month could swap. Say {options}.")
    zoned = bool(has_zone.any()) or "%z" in str(best.format).lower()
    return Times(best.seconds[codes], None if best.format == "ISO8601" else best.format, zoned)


def _cells_in(texts: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """The `texts` in a few ascending `rows`. Arrow's `take` would first copy all its chunks into one."""
    is_chosen = np.zeros(len(texts), bool)
    is_chosen[rows] = True
    return texts.filter(is_chosen)


def _is_typed(data_type: pa.DataType) -> bool:
    return pa.types.is_timestamp(data_type) or pa.types.is_date(data_type)


def in_seconds(times: pa.ChunkedArray) -> np.ndarray:
    """Typed dates, timestamps or durations as (rows,) float64 seconds, with NaN for a missing one."""
    if pa.types.is_date(times.type):
        times = pc.cast(times, pa.timestamp("ms"))
    return to_seconds(times.to_numpy())


def _likely_formats(cells: list[str], earlier_format: str | None) -> list[str]:
    """`earlier_format`, ISO 8601, and the formats that pandas sees in a sample of `cells` with either part first."""
    from pandas.tseries.api import guess_datetime_format  # here, since most builds need no pandas

    formats = [earlier_format, "ISO8601"]
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        for cell in cells[:: len(cells) // _SAMPLE + 1]:
            morning = _CLOCK_OF_12_HOURS.sub(r"11\1AM", cell)  # pandas sees %I only where it equals %H
            formats += [guess_datetime_format(morning, dayfirst=day_first) for day_first in (True, False)]
    return [found for found in dict.fromkeys(formats) if found and _is_plausible(found, earlier_format)]


def _is_plausible(date_format: str, earlier_format: str | None) -> bool:
    if date_format in ("ISO8601", earlier_format):
        return True
    # Nobody writes the year, the day and then the month, and a format without a year would invent one.
    return "%Y" in date_format and not re.match(r"%Y\W?%d", date_format)


def _parse(cells: list[str], date_format: str) -> np.ndarray:
    """The seconds of each of `cells`, with NaN for those that do not fit `date_format`."""
    import pandas as pd

    times = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    return in_seconds(pa.chunked_array([pa.array(times)]))
