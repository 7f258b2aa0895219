"""The headerless, all-numeric text of the benchmark formats."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import naming
from ..arrow_memory import copy_to_arrow

_NON_BLANK_LINE = re.compile(rb"^.*\S.*\n?", re.MULTILINE)


def read_numeric(source: Path | bytes, delimiter: str, dtype: type, place: Path) -> list[np.ndarray]:
    """Parse delimited numbers.

    Args:
        source: A file, which may be gzipped, or the text itself.
        delimiter: The character between cells.
        dtype: The floating-point type of the result.
        place: The file that messages name.

    Returns:
        A (rows,) array per column, with NaN for an empty cell. Blank text has no columns.
    """
    with naming(place, OSError, pa.ArrowException):
        data = pa.input_stream(source).read_buffer() if isinstance(source, Path) else copy_to_arrow(source)
        match = _NON_BLANK_LINE.search(data)
        if match is None:
            return []
        first_line = match[0]
        names = [str(number) for number in range(first_line.count(delimiter.encode()) + 1)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, 64 * len(first_line))),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.from_numpy_dtype(dtype))),
        )
    return [column.to_numpy() for column in table.columns]


def whole_numbers(column: np.ndarray) -> np.ndarray:
    """A `column` of floats as int64, with -1 in place of anything that is not an exact whole number."""
    is_whole = (column == np.floor(column)) & (np.abs(column) < 2**53)
    return np.where(is_whole, column, -1).astype(np.int64)
