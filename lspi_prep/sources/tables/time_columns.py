"""The column that an entry names as its `time`: dates, timestamps or plain numbers."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pyarrow as pa

from ...errors import LspiError, naming
from ...graph import Graph
from ...graph.columns import Column
from ...graph.times import date_column, digits_format, to_seconds
from .cells import Table
from .leaks import edges_with_answers
from .manifest import Manifest, TableSpec, TimeSpec
from .times import holds_times, read_times
from .typed import frame_columns


def read_time_column(table: Table, spec: TimeSpec, earlier: Column | None = None) -> Column:
    """Read the times of a table's rows.

    Args:
        table: The table.
        spec: The column, and its format if the manifest gives one.
        earlier: The same table's times in an earlier build, which settle day and month.

    Returns:
        A column of dates or of numbers, with NaN for an empty cell.

    Raises:
        LspiError: A cell is neither a date nor a number, or is of another kind than the rest.
    """
    name, data_type = spec.column, table.columns[spec.column].type
    if pa.types.is_duration(data_type) or pa.types.is_time(data_type):
        raise LspiError(
            f"{table.name}: the time column {name!r} holds spans or times of day ({data_type}), not moments. "
            "Give it dates, timestamps or plain numbers."
        )
    earlier_format = None if earlier is None else earlier.date_format
    date_format = spec.date_format
    is_typed_number = pa.types.is_integer(data_type) or pa.types.is_floating(data_type)
    if date_format is None and (is_typed_number or not holds_times(table, name)):
        numbers = _read_numbers(table, name)
        date_format = _format_of_numbers(numbers, earlier)
        if date_format is None:
            return Column(name, "numeric", numbers)
    times = read_times(table, name, date_format, earlier_format, is_feature=False)
    return date_column(name, times.seconds, times.zoned, times.format or earlier_format)


def read_time_array(given: Any, place: str) -> Column:
    """Read the (rows,) times in the array, series or list `given`, which messages call `place`."""
    has_own_types = hasattr(given, "__arrow_c_stream__") or hasattr(given, "tz") or isinstance(given, pa.Array)
    if not has_own_types:  # NumPy would drop their zones
        given = np.asarray(given)
        if given.shape[1:] == (1,):
            given = given[:, 0]
        if given.ndim != 1:
            raise LspiError(f"{place} have the shape {given.shape}, but must be one time for each row.")
        if given.dtype.kind == "M":  # Arrow lacks most of NumPy's units
            return date_column("time", to_seconds(given), has_zone=False)
    with naming(place):
        columns, length = frame_columns({"time": given}, ["time"])
    return read_time_column(Table(place, columns, length, locate="row {}".format), TimeSpec("time", None))


def check_filled(table: Table, time: Column, rows: np.ndarray | slice, what: str) -> None:
    """Refuse an empty cell among the `rows` of the `time` column of `table`. `what` says what those rows are."""
    is_empty = np.isnan(time.cells[rows])
    if is_empty.any():
        row = np.arange(table.length)[rows][np.argmax(is_empty)]
        cell = table.cell(time.name, row)
        problem = f"holds {cell!r}, which is no time" if cell else "is empty"
        raise table.error_at(
            row, f"the time column {time.name!r} {problem}. Give the {what} its time, or delete the row."
        )


def check_answers_come_later(manifest: Manifest, tables: Mapping[TableSpec, Table], earlier: Graph | None) -> None:
    """Refuse edges that carry a target node's own answer and exist by that node's time.

    Args:
        manifest: The entries.
        tables: Their tables.
        earlier: The graph that the tables follow, if any.
    """
    for edge, column, use in edges_with_answers(manifest):
        table, target = tables[edge.table], str(manifest.target)
        node_spec, edge_spec = cast(TimeSpec, manifest.nodes[target].time), cast(TimeSpec, edge.time)
        old_nodes = None if earlier is None else earlier.nodes.get(target)
        node_time = read_time_column(table, node_spec, None if old_nodes is None else old_nodes.time)
        edge_time = read_time_column(table, edge_spec, None if earlier is None else earlier.edge_time(edge.key))
        too_early = edge_time.cells <= node_time.cells
        if edge_time.kind == node_time.kind and too_early.any():
            row = int(np.argmax(too_early))
            raise table.error_at(
                row,
                f"{column!r} is both the answer and {use}, whose time {table.cell(edge_time.name, row)!r} is not after "
                f"the {target}'s own, {table.cell(node_time.name, row)!r}. That would give the answer away. Give those "
                "edges the time at which the answer became known.",
            )


def _read_numbers(table: Table, name: str) -> np.ndarray:
    numbers, is_other_text = table.numbers(name)
    is_faulty = is_other_text | np.isinf(numbers)
    if is_faulty.any():
        row = int(np.argmax(is_faulty))
        problem = "but other cells hold plain numbers. Write all its times as dates, or all as numbers."
        if not np.isfinite(numbers).any():
            problem = (
                "which is neither a date nor a number. If the column holds dates, give their format, as in "
                f'dates = {{ "{name}" = "%d/%m/%Y" }}.'
            )
        raise table.error_at(row, f"the time column {name!r} holds {table.cell(name, row)!r}, {problem}")
    return numbers


def _format_of_numbers(numbers: np.ndarray, earlier: Column | None) -> str | None:
    """The `strptime` format of `numbers` that spell dates, or None for plain ones. `earlier` times come first."""
    if earlier is not None and earlier.kind == "numeric" and len(earlier.cells):
        return None
    if earlier is not None and earlier.date_format and set(earlier.date_format) <= set("%YymdjHMS"):
        return earlier.date_format
    return digits_format(numbers)
