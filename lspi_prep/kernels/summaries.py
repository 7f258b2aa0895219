"""Totals of number columns over each node's walks: first on a path's last hop, then back along the earlier ones.

Each node is one thread's work, in the order of its edges, so threads change no result.
"""

import numpy as np

from .jit import helper, int64, kernel, uint64
from .lanes import COLUMNS, prefetch, repeat_columns, store
from .totals import MASS, NODE_TOTALS, SUM, VARIANCE, cell_piece, no_totals, store_totals, stored_piece, with_piece

_AHEAD, _FAR_AHEAD = 16, 64
"""What the edge so many places ahead reads is fetched early. A loop that only copies looks further ahead."""
LARGEST_CELL = 1e150
"""Cells are cut to this size, so that their squares stay finite."""
LARGEST_RESULT = float(np.finfo(np.float32).max)


@kernel
def pack_cells(columns: tuple[np.ndarray, ...], cells: np.ndarray, start: int, end: int) -> None:
    """Copy the rows `start` to `end` of `COLUMNS` float64 `columns` into the flat (rows, `COLUMNS`) `cells`."""
    for row in range(uint64(start), uint64(end)):
        for number in range(COLUMNS):
            cells[row * uint64(COLUMNS) + uint64(number)] = _cut(columns[number][row], LARGEST_CELL)


@kernel
def gather_cells(
    columns: tuple[np.ndarray, ...], rows: tuple[np.ndarray, ...], used: int, cells: np.ndarray, start: int, end: int
) -> None:
    """Copy the cells of the edges `start` to `end`.

    Args:
        columns: `COLUMNS` float64 arrays.
        rows: For each of those, the (edges,) int32 places that the edges read.
        used: Only the first so many columns are read. The cells of the others are 0.
        cells: Flat (edges, `COLUMNS`) float64, which receives the cells.
        start: The first edge.
        end: The edge after the last.
    """
    for edge in range(start, end):
        store(cells, edge * COLUMNS, repeat_columns(0.0))
    for number in range(used):
        column, places = columns[number], rows[number]
        for edge in range(uint64(start), uint64(end)):
            if edge + uint64(_FAR_AHEAD) < len(places):
                prefetch(column, places[edge + uint64(_FAR_AHEAD)])
            cells[edge * uint64(COLUMNS) + uint64(number)] = _cut(column[uint64(places[edge])], LARGEST_CELL)


@kernel
def total_cells(
    indptr: np.ndarray, items: np.ndarray, chances: np.ndarray, cells: np.ndarray, out: np.ndarray, start: int, end: int
) -> None:
    """Total the cells that the last hop reaches from the nodes `start` to `end`.

    Args:
        indptr: (nodes + 1,) int32, where each node's edges start.
        items: (edges,) int32, the row of `cells` that each edge reads.
        chances: (edges,) float64 transition probabilities, or empty if a node's edges are equally likely.
        cells: Flat (rows, `COLUMNS`) float64, with NaN where a value is missing.
        out: Flat (nodes, `TOTALS`, `COLUMNS`) float64, which receives the totals.
        start: The first node.
        end: The node after the last.
    """
    for node in range(start, end):
        running = no_totals()
        even = 1 / max(indptr[node + 1] - indptr[node], 1)
        for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            if edge + uint64(_AHEAD) < len(items):
                prefetch(cells, int64(items[edge + uint64(_AHEAD)]) * COLUMNS)
            chance = chances[edge] if len(chances) else even
            running = with_piece(running, cell_piece(cells, int64(items[edge]), chance))
        store_totals(out, node, running)


@kernel
def carry_totals(
    indptr: np.ndarray, ends: np.ndarray, chances: np.ndarray, totals: np.ndarray, out: np.ndarray, start: int, end: int
) -> None:
    """Carry totals one hop back, to the nodes `start` to `end`.

    Args:
        indptr: (nodes + 1,) int32, where each node's edges start.
        ends: (edges,) int32, the node that each edge leads to.
        chances: (edges,) float64 transition probabilities, or empty if a node's edges are equally likely.
        totals: Flat (end nodes, `TOTALS`, `COLUMNS`) float64, the totals over the rest of the path.
        out: Flat (nodes, `TOTALS`, `COLUMNS`) float64, which receives the totals.
        start: The first node.
        end: The node after the last.
    """
    for node in range(start, end):
        running = no_totals()
        even = 1 / max(indptr[node + 1] - indptr[node], 1)
        for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            if edge + uint64(_AHEAD) < len(ends):
                for line in range(0, NODE_TOTALS, 2 * COLUMNS):
                    prefetch(totals, int64(ends[edge + uint64(_AHEAD)]) * NODE_TOTALS + line)
            chance = chances[edge] if len(chances) else even
            running = with_piece(running, stored_piece(totals, int64(ends[edge]), chance))
        store_totals(out, node, running)


@kernel
def read_totals(
    totals: np.ndarray, places: np.ndarray, rows: np.ndarray, values: np.ndarray, start: int, end: int
) -> None:
    """Write statistics of the nodes `start` to `end`. Empty is NaN, or 0 as a sum, and a variance gives its root.

    Args:
        totals: (nodes, `TOTALS`, `COLUMNS`) float64.
        places: (statistics, 3) int64: the total and the column of each, and the column of `values` that receives it.
        rows: (nodes,) int64, the row of `values` that receives each node's; or empty for the node's own number.
        values: (rows, width) float32.
        start: The first node.
        end: The node after the last.
    """
    for node in range(start, end):
        row = rows[node] if len(rows) else node
        for number in range(len(places)):
            total, column = places[number, 0], uint64(places[number, 1])
            value = totals[node, uint64(total), column]
            if total == VARIANCE:
                value = np.sqrt(value)
            if total != SUM and totals[node, MASS, column] == 0:
                value = np.nan
            values[row, uint64(places[number, 2])] = _cut(value, LARGEST_RESULT)


@helper
def _cut(value: float, largest: float) -> float:
    """`value` within plus and minus `largest`. NaN stays NaN."""
    if abs(value) > largest:
        return np.copysign(largest, value)
    return value
