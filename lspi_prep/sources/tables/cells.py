"""A table in memory, whose columns can be read as text, lists of items or numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import LspiError, naming
from .ids import AS_WRITTEN, checked_ids
from .numbers import parse_numbers

LARGE_TEXT = 2**30
"""From so many bytes on, text gets 64-bit offsets. Arrow's ordinary strings end at 2 GiB."""


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    """The wanted columns of a user's file or data frame.

    Attributes:
        name: What messages call the table.
        columns: The cells of each column, under the manifest's name for it.
        length: The number of rows.
        locate: Says where a row stands in the user's file, as in "line 7".
        decimal: The decimal mark, if the manifest gives one.
        missing: The words that mean "no value", or None if the manifest does not say.
        exact_ids: Whether ids are taken as they are written, even if they look like damaged numbers or lists.
        usual_marks: The decimal mark to expect in a column, or None if there is no telling. By default it is a point.
        is_trimmed_text: Whether every cell is already a string without surrounding spaces.
        has_blank_lines: Whether it is one column with blank lines between its cells, which could be empty cells.
        node_id: Gives the id of a row's node for messages, if each row is a node.
    """

    name: str
    columns: dict[str, pa.ChunkedArray]
    length: int
    locate: Callable[[int], str] = _row_number
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    exact_ids: bool = False
    usual_marks: Mapping[str, str | None] = field(default_factory=dict)
    is_trimmed_text: bool = False
    has_blank_lines: bool = False
    node_id: Callable[[int], str] | None = None

    def error_at(self, row: int | np.integer, problem: str) -> LspiError:
        """The error for a `problem` in `row`, which names the table and the row's place in it."""
        return LspiError(f"{self.name}, {self.locate(int(row))}: {problem}")

    def take(self, rows: np.ndarray) -> Table:
        """The table of some `rows`, which are distinct and ascending."""
        if len(rows) == self.length:
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, length=len(rows), locate=lambda row: self.locate(int(rows[row])))

    def text(self, name: str) -> pa.ChunkedArray:
        """The column `name` as strings without surrounding spaces. Missing cells and `missing` words are empty."""
        return self._blanked(self.written(name))

    def written(self, name: str) -> pa.ChunkedArray:
        """The column `name` as `text` gives it, but with the `missing` words left in."""
        if self.is_trimmed_text:
            return self.columns[name]
        if pa.types.is_nested(self.columns[name].type):
            raise LspiError(
                f"{self.name}: column {name!r} holds lists or records ({self.columns[name].type}) where single values "
                "are needed. Give each cell one value."
            )
        with naming(f"{self.name}, column {name!r}", pa.ArrowException):
            return _trimmed_text(self.columns[name])

    def ids(self, name: str) -> pa.ChunkedArray:
        """The ids that the column `name` declares. No word is missing, and whole numbers lose a final `.0`.

        Raises:
            LspiError: An export has damaged the ids.
        """
        self.check_precision(name)
        written = self.written(name)

        def refusal(text: str, problem: str) -> LspiError:
            row = max(pc.index(written, text).as_py(), 0)
            return self.error_at(row, f"the id column {name!r} holds {text!r}, {problem}")

        return written if self.exact_ids else checked_ids(written, refusal)

    def check_precision(self, name: str) -> None:
        """Refuse a column `name` of ids that are floats too large for their type to hold every whole number."""
        column = self.columns[name]
        cells = pc.list_flatten(column) if holds_lists(column.type) else column
        if self.exact_ids or not pa.types.is_floating(cells.type):
            return
        values = cells.to_numpy()
        too_large = np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)
        if too_large.any():
            raise LspiError(
                f"{self.name}: column {name!r} holds the float {values[np.argmax(too_large)]}, which may have lost "
                f"digits, so that different ids become one. Load the column as text or integers. {AS_WRITTEN}"
            )

    def cell(self, name: str, row: int | np.integer) -> str:
        """The text in `row` of the column `name`, for a message."""
        return self.written(name)[int(row)].as_py()

    def items(self, name: str, separator: str | None) -> tuple[np.ndarray | None, pa.ChunkedArray]:
        """The items in a column whose cells may be lists or empty.

        Args:
            name: The column.
            separator: Splits a text cell into several items.

        Returns:
            The (items,) ascending row of each item, or None if item `i` is in row `i`; and the items as trimmed
            strings, without the empty ones.
        """
        column = self.columns[name]
        is_list = holds_lists(column.type)
        if is_list or separator:
            lists = column if is_list else pc.split_pattern(self.text(name), separator)
            rows = np.repeat(np.arange(self.length), pc.list_value_length(lists).fill_null(0).to_numpy())
            items = self._blanked(_trimmed_text(pc.list_flatten(lists)))
        else:
            rows = None
            items = self.text(name)
        filled = pc.not_equal(items, "")
        if pc.all(filled, min_count=0).as_py():
            return rows, items
        kept = np.flatnonzero(filled.to_numpy())
        return (kept if rows is None else rows[kept]), items.filter(filled)

    def numbers(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The column `name` as (rows,) float64 with NaN for no number, and a mask of the cells that hold other text."""
        column = self.columns[name]
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            values = pc.cast(column, pa.float64(), safe=False).to_numpy()
            if self.missing:
                values = np.where(pc.equal(self.text(name), "").to_numpy(), np.nan, values)
            return values, np.zeros(self.length, bool)
        with naming(f"{self.name}, column {name!r}"):
            return parse_numbers(self.text(name), self.usual_marks.get(name, "."), self.decimal, self.missing)

    def _blanked(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        if not self.missing:
            return texts
        return pc.if_else(pc.is_in(texts, pa.array(self.missing, texts.type)), pa.scalar("", texts.type), texts)


def factorize(texts: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct `texts` in order of first appearance, and each text's int32 index among them."""
    if not len(texts):
        return pa.array([], pa.string()), np.empty(0, np.int32)
    chunks = pc.dictionary_encode(texts).chunks
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def release_memory() -> None:
    """Give back the memory that Arrow has freed. It would otherwise keep it, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def widened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column`, with 64-bit offsets if it holds so much text that its chunks could not be joined without them."""
    if column.nbytes < LARGE_TEXT:
        return column
    if pa.types.is_list(column.type) and column.type.value_type == pa.string():
        return column.cast(pa.large_list(pa.large_string()))
    return column.cast(pa.large_string()) if column.type == pa.string() else column


def concatenated(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The cells of several `columns` of text, one after another."""
    is_large = sum(column.nbytes for column in columns) >= LARGE_TEXT
    is_mixed = any(column.type != pa.string() for column in columns)
    text_type = pa.large_string() if is_large or is_mixed else pa.string()
    return pa.chunked_array([chunk for column in columns for chunk in column.cast(text_type).chunks], text_type)


def holds_lists(data_type: pa.DataType) -> bool:
    """Whether cells of `data_type` are lists."""
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _trimmed_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):  # a data frame turns whole-number ids into floats where one is missing
        column = pc.if_else(pc.is_nan(column), None, column)
        fits_int64 = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        if pc.all(fits_int64).as_py():
            column = pc.cast(column, pa.int64())
    if pa.types.is_dictionary(column.type):  # its text may pass 2 GiB only once it is repeated for each row
        column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    text = column if column.type == pa.string() else pc.cast(column, pa.large_string())
    return pc.utf8_trim_whitespace(text.fill_null(""))
