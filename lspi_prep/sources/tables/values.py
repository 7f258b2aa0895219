"""The numbers to predict, from the target type's own table or from a table of labels."""

import numpy as np
import pyarrow as pa

from ...tasks.values import LARGEST
from ..assembly import GivenValues
from .cells import Table
from .labels import members_of_parts, nodes_of_rows, parts_of_nodes
from .manifest import LabelSpec
from .numbering import End
from .times import in_seconds


def read_values(column: str, table: Table, numbers: np.ndarray, parts: np.ndarray) -> GivenValues | None:
    """Read the values in a table whose rows are target nodes.

    Args:
        column: The column of values.
        table: The rows. Those of one node must agree, unless they are empty.
        numbers: (rows,) the node of each row.
        parts: (nodes,) each target node's part of the split, or `NO_PART`.

    Returns:
        The values of all the target nodes, or None if no node has one.
    """
    cells = _read_numbers(table, column)
    return _given_values(column, table, cells, numbers, parts)


def read_value_table(spec: LabelSpec, end: End, parts: np.ndarray) -> GivenValues | None:
    """As `read_values`, for the `[labels]` entry `spec`, whose id column has the numbered nodes `end`."""
    column = str(spec.value)
    cells = _read_numbers(end.table, column)
    node_of_row = nodes_of_rows(spec, end, np.flatnonzero(~np.isnan(cells)))
    if spec.split:
        parts = parts_of_nodes(end.table, spec.split, node_of_row, len(parts))
    return _given_values(column, end.table, cells, node_of_row, parts)


def _given_values(
    column: str, table: Table, cells: np.ndarray, node_of_row: np.ndarray, parts: np.ndarray
) -> GivenValues | None:
    rows = np.flatnonzero(~np.isnan(cells))
    if not len(rows):
        return None
    values = np.full(len(parts), np.nan)
    values[node_of_row[rows]] = cells[rows]
    differing = rows[values[node_of_row[rows]] != cells[rows]]
    if len(differing):
        row = differing[0]
        raise table.error_at(
            row,
            f"the value column {column!r} holds {table.cell(column, row)!r}, but another row of this node holds "
            f"{values[node_of_row[row]]:g}. Give each node one value.",
        )
    return GivenValues(values, column, members_of_parts(parts))


def _read_numbers(table: Table, column: str) -> np.ndarray:
    """The (rows,) numbers in `column`, with NaN for an empty cell. A typed duration is in seconds."""
    if pa.types.is_duration(table.columns[column].type):
        return in_seconds(table.columns[column])
    cells, is_other_text = table.numbers(column)
    is_faulty = is_other_text | (np.abs(cells) > LARGEST)
    if is_faulty.any():
        row = np.argmax(is_faulty)
        raise table.error_at(
            row,
            f"the value column {column!r} holds {table.cell(column, row)!r}, which is not a finite number. Mend the "
            "cell, or list its word under missing if it means no value. To predict classes, say label, not value.",
        )
    return cells
