"""Exact neighbour counts on a path of two hops, one row at a time, as the size of the union of the row's lists.

This is faster than a panel of `degrees` where the rows of a panel share few lists.
"""

import numpy as np

from .degrees import PANEL
from .hops import Walk
from .jit import int64, kernel, uint64
from .twins import find_twins


def count_unions(walk: Walk, rows: np.ndarray) -> np.ndarray | None:
    """The (rows,) int64 degrees of the nodes `rows`, or None if panels should be faster or are needed."""
    if len(walk.first_row) != 2 or len(rows) >= 1 << 16:
        return None
    rows = rows.astype(np.uint32)
    twins = find_twins(walk, rows)
    if not _unions_are_cheaper(walk, rows, twins, np.zeros(walk.sizes[1], np.uint8)):
        return None
    degrees = np.empty(len(rows), np.int64)
    _count_unions(walk, rows, twins, np.zeros(walk.sizes[-1], np.uint16), degrees)
    return degrees


@kernel
def _unions_are_cheaper(walk: Walk, rows: np.ndarray, twins: np.ndarray, last_panel: np.ndarray) -> bool:
    """Compare rough nanoseconds. `last_panel` starts as zeros, and notes the last panel that had each list."""
    indptr, by_rows, by_panels = walk.indptr[walk.first_row[1] :], 0, 0
    scatter_cost = 5 if walk.sizes[-1] < 100_000 else 15  # The masks of many nodes do not fit in the caches.
    for first in range(0, len(rows), PANEL):
        panel, scattered = first // PANEL + 1, 0
        for i in range(first, min(first + PANEL, len(rows))):
            if twins[i] != i:
                continue
            for node in walk.indices[walk.indptr[rows[i]] : walk.indptr[rows[i] + 1]]:
                length = indptr[node + 1] - indptr[node]
                by_rows += length
                if last_panel[node] != panel:
                    last_panel[node] = panel
                    scattered += length
        by_panels += min(scatter_cost * scattered, len(walk.in_indices) + 2 * walk.sizes[-1])
    return by_rows < by_panels


@kernel
def _count_unions(walk: Walk, rows: np.ndarray, twins: np.ndarray, seen: np.ndarray, degrees: np.ndarray) -> None:
    """Fill `degrees`. `seen` starts as zeros, and notes the last row that reached each end node."""
    indptr = walk.indptr[walk.first_row[1] :]
    for i in range(len(rows)):
        lists = walk.indices[walk.indptr[rows[i]] : walk.indptr[rows[i] + 1]]
        if twins[i] != i:
            degrees[i] = degrees[twins[i]]
        elif len(lists) == 1:
            degrees[i] = indptr[lists[0] + 1] - indptr[lists[0]]
        else:
            stamp, degree = np.uint16(i + 1), int64(0)
            for node in lists:
                for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
                    end = walk.indices[edge]
                    degree += seen[end] != stamp
                    seen[end] = stamp
            degrees[i] = degree
