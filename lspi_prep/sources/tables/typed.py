"""Columns that come with types, from Parquet, Feather or a data frame, in the few types that the readers work on."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

import pyarrow as pa

from ...errors import LspiError, unknown


def frame_columns(frame: Any, wanted: Collection[str]) -> tuple[dict[str, pa.ChunkedArray], int]:
    """The `wanted` columns of a pandas, Polars or Arrow `frame` or a dict of columns, and its number of rows.

    Python objects are converted only in the wanted columns, since the others may hold some that Arrow cannot.
    """
    is_table = isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "iloc")
    if not is_table or len(getattr(frame, "shape", (0, 0))) != 2:
        remedy = " Call its .collect() first." if hasattr(frame, "collect") else ""
        raise LspiError(
            f"frame must be a data frame, an Arrow table or a dict of columns, not a {type(frame).__name__}.{remedy}"
        )
    if hasattr(frame, "iloc"):
        levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
        if levels:
            frame = frame.reset_index(levels)
        names = list(map(str, frame.columns))
        return {name: _converted(name, frame.iloc[:, column_index(name, names)]) for name in wanted}, len(frame)
    if isinstance(frame, Mapping):
        names, cells = list(map(str, frame)), list(frame.values())
        columns = {name: _converted(name, cells[column_index(name, names)]) for name in wanted}
        return columns, pa.table(columns).num_rows if columns else max(map(len, cells), default=0)
    table = pa.table(frame)
    return wanted_columns(table, table.column_names, wanted), table.num_rows


def wanted_columns(table: pa.Table, names: list[str], wanted: Collection[str]) -> dict[str, pa.ChunkedArray]:
    """The `wanted` columns of `table`, whose columns have these `names`."""
    return {name: _plain(table.column(column_index(name, names))) for name in wanted}


def column_index(wanted: str, names: list[str]) -> int:
    """Where `wanted` stands among `names`: as it is spelt, else in another case or with spaces around it."""
    found = [index for index, name in enumerate(names) if name == wanted]
    if not found:
        found = [index for index, name in enumerate(names) if name.strip().casefold() == wanted.casefold()]
    if not found:
        raise unknown("column", wanted, names)
    if len(found) > 1:
        raise LspiError(f"{len(found)} columns are called {wanted!r}. Rename all but one.")
    return found[0]


def _converted(name: str, cells: Any) -> pa.ChunkedArray:
    try:
        column = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        remedy = "Give it one type, such as text with .astype(str), and None where there is no value."
        raise LspiError(f"column {name!r} {_mixture(cells) or f'cannot be read ({error})'}. {remedy}") from error
    return _plain(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def _mixture(cells: Any) -> str | None:
    """Words for the first two types among `cells`, or None if they have only one."""
    examples: dict[type, str] = {}
    for row, cell in enumerate(cells, 1):
        is_missing = cell is None or (isinstance(cell, float) and cell != cell)
        if not is_missing and type(cell) not in examples:
            examples[type(cell)] = f"{cell!r:.60} ({type(cell).__name__}) in row {row}"
            if len(examples) == 2:
                return f"mixes types: {' and '.join(examples.values())}"
    return None


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` without views and UUIDs, also inside lists and categories, since few of Arrow's functions take them."""
    if _is_uuid(column.type):
        return pa.chunked_array([_uuid_text(column.to_pylist())], pa.large_string())
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    inner = getattr(column.type, "value_type", None)
    if inner is None or not (inner == pa.string_view() or _is_uuid(inner)):
        return column
    if _is_uuid(inner) and pa.types.is_dictionary(column.type):
        return _plain(column.cast(inner))
    if _is_uuid(inner):
        lists = [_uuid_text(cell or []) for cell in column.to_pylist()]
        return pa.chunked_array([lists], pa.large_list(pa.large_string()))
    if pa.types.is_dictionary(column.type):
        return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.cast(pa.large_list(pa.large_string()))


def _is_uuid(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.uuid(), pa.binary(16))


def _uuid_text(cells: list[UUID | bytes | None]) -> list[str | None]:
    uuids = [UUID(bytes=cell) if isinstance(cell, bytes) else cell for cell in cells]
    return [None if uuid is None else str(uuid) for uuid in uuids]
