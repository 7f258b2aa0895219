"""Delimited text as people save it. Arrow parses it, and a slower second reading names the line of a fault."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...errors import LspiError
from ..arrow_memory import copy_to_arrow
from .header import DELIMITERS, Row, layout_with_header, layout_without_header, read_rows

_TOTALS = re.compile(r"(grand )?totals?:? [\W\d]*\d\W*", re.IGNORECASE)
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:sep=.(?=[\r\n]))?")
"""A byte order mark and Excel's line that names the delimiter, which are both optional."""
_QUOTE = re.compile(b'"')
_NOT_UTF8 = 'it is not UTF-8 text. Save it as UTF-8, or name its encoding, as in encoding = "cp1252" or "utf-16".'


@dataclass(frozen=True)
class Dialect:
    """What a manifest may say about how a table is written.

    Attributes:
        header: Whether a row names the columns.
        encoding: The text encoding, or None for UTF-8.
        delimiter: The character between cells, or None to find it.
        decimal: The decimal mark, or None to find it.
        missing: The words that mean "no value", or None if the manifest does not say.
        exact_ids: Whether ids are taken as they are written, even if they look like damaged numbers or lists.
    """

    header: bool = True
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    exact_ids: bool = False


class DelimitedFile:
    """A parsed text file.

    Args:
        data: The file's bytes, in memory that Arrow owns, as `arrow_memory` requires.
        dialect: How it is written.
        wanted: The columns by which the header is recognised.

    Attributes:
        delimiter: The character between cells.
        names: The name of each column of `table`.
        table: The cells as trimmed strings, without blank rows and repeats of the header.

    Raises:
        LspiError: The text has another encoding, lacks a wanted column, or has a malformed row or a row of totals.
    """

    def __init__(self, data: pa.Buffer, dialect: Dialect, wanted: Collection[str]) -> None:
        find_layout = layout_with_header if dialect.header else layout_without_header
        try:
            self._data = _as_utf8(data, dialect.encoding)
            self.delimiter, self.names, self._start = find_layout(self._data, dialect.delimiter or DELIMITERS, wanted)
            self._header = self.names if dialect.header else None
            self.table = self._parse()
            self._check_no_totals()
        except UnicodeError as error:
            if dialect.encoding:
                raise LspiError(f"it is not {dialect.encoding} text ({error}).") from error
            raise LspiError(_NOT_UTF8) from error

    def line_of(self, row: int) -> int:
        """The line on which `row` of `table` starts."""
        return next(islice(self._body(), row, None)).line

    def has_blank_lines(self) -> bool:
        """Whether this is a one-column table with blank lines between its rows."""
        return len(self.names) == 1 and len(bytes(self._data[self._start :]).strip().splitlines()) > self.table.num_rows

    def _body(self, strict: bool = False) -> Iterator[Row]:
        """The rows of `table`, with their places."""
        for row in read_rows(self._data, self.delimiter, strict):
            if row.end > self._start and row.cells != self._header:
                yield row

    def _parse(self) -> pa.Table:
        names = [str(number) for number in range(len(self.names))]  # the file's own names may repeat
        if self._start == len(self._data):
            return pa.table(dict.fromkeys(names, pa.array([], pa.string())))
        quoted = _QUOTE.search(self._data, self._start) is not None
        try:
            table = self._read_csv(names, quoted)
        except pa.ArrowInvalid:
            # Arrow names no line, so look for the two usual causes: another encoding, and a malformed row.
            str(self._data, "utf-8")
            self._check_rows()
            raise
        if quoted and any(map(_has_line_break, table.columns)):
            self._check_rows()  # after a stray quote, the following rows are read as one cell
        for number, name in enumerate(names):  # one at a time, so that the text is never in memory twice
            table = table.set_column(number, name, pc.utf8_trim_whitespace(table.column(number)))
        table = _without_rows(table, [""] * len(names))
        if self._header:
            table = _without_rows(table, self._header)  # files that were joined repeat it
        return table

    def _read_csv(self, names: list[str], quoted: bool) -> pa.Table:
        """Parse the rows after the header as the string columns `names`. If `quoted`, a value may span lines."""
        body = self._data[self._start :]
        read_options = pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24)
        parse_options = pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted)
        convert_options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(pa.BufferReader(body), read_options, parse_options, convert_options)
        # Skipping blank rows of the wrong width needs a Python callback, which a threaded reader must not hold.
        read_options.use_threads = False
        parse_options.invalid_row_handler = self._skip_if_blank
        return pyarrow.csv.read_csv(pa.BufferReader(body), read_options, parse_options, convert_options)

    def _skip_if_blank(self, row: pyarrow.csv.InvalidRow) -> str:
        """Tell Arrow what to do with a row that has the wrong number of cells."""
        content = row.text.replace(self.delimiter, "").replace('""', "").strip()
        return "error" if content else "skip"

    def _check_no_totals(self) -> None:
        if self.table.num_rows < 2:
            return
        last_row = " ".join(column[-1].as_py() for column in self.table.columns)
        if _TOTALS.fullmatch(last_row.strip()):
            raise LspiError(
                f"line {self.line_of(self.table.num_rows - 1)} looks like a spreadsheet's row of totals. "
                "Delete it, or if it is data, move it up from the last line."
            )

    def _check_rows(self) -> None:
        for row in self._body(strict=True):
            if len(row.cells) != len(self.names):
                raise LspiError(
                    f"line {row.line} has {len(row.cells)} cells, but the table has {len(self.names)} columns: "
                    f"{self.delimiter.join(row.cells)[:100]!r}. Mend the row, "
                    f"or quote cells that hold {self.delimiter!r}."
                )


def _as_utf8(data: pa.Buffer, encoding: str | None) -> pa.Buffer:
    if encoding:
        data = copy_to_arrow(str(data, encoding).encode())
    preamble = _PREAMBLE.match(data)
    return data[preamble.end() :] if preamble else data


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py())


def _without_rows(table: pa.Table, cells: list[str]) -> pa.Table:
    """`table` without the rows that consist of exactly these `cells`."""
    matching = True
    for column, cell in zip(table.columns, cells, strict=True):
        matching = pc.and_(pc.equal(column, cell), matching)
        if not pc.any(matching).as_py():
            return table
    return table.filter(pc.invert(matching))
