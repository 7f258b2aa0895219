"""Finds the delimiter and the header of delimited text, by reading its first rows in Python."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from ...errors import LspiError, unknown

DELIMITERS = "\t;,| "
"""The delimiters that are tried, with the preferred one first."""

SEARCHED_ROWS = 200
"""The header must be among a file's first so many rows."""

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class Row(NamedTuple):
    """A row of text.

    Attributes:
        cells: Its cells, trimmed.
        line: The line on which it starts, from 1.
        end: The offset of the first byte after it.
    """

    cells: list[str]
    line: int
    end: int


class Layout(NamedTuple):
    """Where a file's table is.

    Attributes:
        delimiter: The character between cells.
        names: The name of each column.
        start: The offset of the first byte after the header.
    """

    delimiter: str
    names: list[str]
    start: int


class _Candidate(NamedTuple):
    """A row that may be the header, and the wanted columns that it lacks."""

    delimiter: str
    row: Row
    missing: set[str]


def read_rows(data: pa.Buffer, delimiter: str, strict: bool = False) -> Iterator[Row]:
    """The rows of UTF-8 `data` that are not blank. This is slow, but gives their places. `strict` checks quotes."""
    end, line = 0, 1

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(data):
            end = match.end()
            yield match[0].decode()

    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    reader = csv.reader(lines(), delimiter=delimiter, strict=strict)
    try:
        for untrimmed in reader:
            cells = [cell.strip() for cell in untrimmed]
            if any(cells):
                yield Row(cells, line, end)
            line = reader.line_num + 1
    except csv.Error as error:
        raise LspiError(f'line {line} has a stray quote ({error}). Quote the cell, and write " in it as "".') from error


def layout_with_header(data: pa.Buffer, delimiters: str, wanted: Collection[str]) -> Layout:
    """The layout of `data` whose header is the first row that, under one of `delimiters`, has all `wanted` columns."""
    by_folded_name = {name.casefold(): name for name in wanted}

    def rank(candidate: _Candidate) -> tuple[int, ...]:
        """Fewest missing columns, then any delimiter before a space, then the highest row, then the most cells."""
        delimiter, row, missing = candidate
        return len(missing), delimiter == " ", row.line, -len(row.cells), delimiters.index(delimiter)

    best = min(_header_candidates(data, delimiters, set(by_folded_name)), key=rank, default=None)
    if best is None:
        raise LspiError("it is empty.")
    if best.missing:
        error = unknown("column", by_folded_name[min(best.missing)], (cell[:60] for cell in best.row.cells))
        raise LspiError(f"{error} If the file has no header, say header = false and number the columns from 1.")
    return Layout(best.delimiter, best.row.cells, best.row.end)


def layout_without_header(data: pa.Buffer, delimiters: str, wanted: Collection[str]) -> Layout:
    """The layout of `data` under the best of `delimiters`, with columns numbered from 1, as those in `wanted` are."""
    if not all(name.isdecimal() and int(name) > 0 for name in wanted):
        raise LspiError(f"without a header, columns are numbers from 1 on, not {', '.join(sorted(wanted))}.")
    needed = max(map(int, wanted), default=1)
    if needed == 1 and len(delimiters) > 1:
        delimiters = delimiters.replace(" ", "")  # the cells of a lone column may hold spaces
    widths, ranks = {}, {}
    for delimiter in delimiters:
        row_widths = [len(row.cells) for row in islice(read_rows(data, delimiter), SEARCHED_ROWS)] or [needed]
        width = max(row_widths, key=row_widths.count)
        widths[delimiter] = width
        # Enough columns, then more than one, then any delimiter before a space, then the most rows of that width.
        ranks[delimiter] = (width >= needed, width > 1, delimiter != " ", row_widths.count(width))
    best = max(ranks, key=lambda delimiter: ranks[delimiter])
    return Layout(best, [str(number) for number in range(1, widths[best] + 1)], 0)


def _header_candidates(data: pa.Buffer, delimiters: str, wanted: set[str]) -> Iterator[_Candidate]:
    """The first rows under each delimiter. None below a row that holds all the `wanted` (case-folded) columns."""
    last_line = len(data)
    likeliest_first = sorted(delimiters, key=lambda one: (one == " ", one.encode() not in bytes(data[:4096])))
    for delimiter in likeliest_first:
        for row in islice(read_rows(data, delimiter), SEARCHED_ROWS):
            if row.line > last_line:
                break
            missing = wanted - {cell.casefold() for cell in row.cells}
            yield _Candidate(delimiter, row, missing)
            if not missing:
                last_line = row.line
                break
