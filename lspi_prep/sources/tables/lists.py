"""Feature columns whose cells are lists: vectors of numbers, and tags."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...graph.columns import TAG_SEPARATOR, Column
from .cells import Table, holds_lists


def holds_vectors(data_type: pa.DataType) -> bool:
    """Whether cells of `data_type` are lists of numbers."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return holds_lists(data_type) and any(test(data_type.value_type) for test in tests)


def read_vectors(table: Table, name: str) -> Column:
    """The column `name` of lists of numbers, which must be finite and of one length. An empty list is missing."""
    lists = table.columns[name]
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    is_filled = lengths > 0
    length = int(lengths[np.argmax(is_filled)]) if is_filled.any() else 1
    differs = is_filled & (lengths != length)
    if differs.any():
        row = int(np.argmax(differs))
        raise table.error_at(
            row,
            f"column {name!r} holds a list of {lengths[row]:,} numbers, but earlier rows have {length:,}. "
            f'Give the vectors one length, or say categorical = ["{name}"] if the numbers are tags.',
        )
    cells = np.full((table.length, length), np.nan)
    cells[is_filled] = pc.cast(pc.list_flatten(lists), pa.float64(), safe=False).to_numpy().reshape(-1, length)
    is_infinite = np.isinf(cells).any(axis=1)
    if is_infinite.any():
        raise table.error_at(np.argmax(is_infinite), f"column {name!r} holds inf, which is not a finite number.")
    return Column(name, "vector", cells)


def joined_items(table: Table, name: str) -> list[str]:
    """The items of each cell of the column `name`, joined by `TAG_SEPARATOR`."""
    rows, items = table.items(name, None)
    if rows is None:
        return items.to_pylist()
    offsets = np.searchsorted(rows, np.arange(table.length + 1))
    lists = pa.LargeListArray.from_arrays(offsets, items.cast(pa.large_string()).combine_chunks())
    return pc.binary_join(lists, pa.scalar(TAG_SEPARATOR, pa.large_string())).to_pylist()
