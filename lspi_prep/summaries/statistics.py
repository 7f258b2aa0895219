"""The mean, sum, extremes and spread of number columns along a path, for up to `COLUMNS` columns at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels import summaries as kernels
from ..kernels.lanes import COLUMNS
from ..kernels.totals import GREATEST, LEAST, MEAN, SUM, TOTALS, VARIANCE
from ..workers import BlockMap
from .hops import Hop
from .plans import Statistic
from .products import row_blocks

_CELLS_AT_ONCE = 1 << 18
"""How many cells one thread copies at a time."""
_LINE_BYTES = 64
_TOTAL_OF = {
    "mean": MEAN,
    "sum": SUM,
    "max": GREATEST,
    "min": LEAST,
    "spread": VARIANCE,
    "since_mean": MEAN,
    "since_latest": GREATEST,
    "since_first": LEAST,
}


def last_hop_totals(hop: Hop, columns: Sequence[np.ndarray], run: BlockMap) -> np.ndarray:
    """The (start nodes, `TOTALS`, `COLUMNS`) totals over `hop` of some `columns`, each with a cell for every end."""
    cells = scratch(hop.end_count * COLUMNS)
    in_blocks(kernels.pack_cells, (padded(columns, np.float64), cells), even_blocks(hop.end_count, COLUMNS), run)
    return total_cells(hop, cells, run)


def total_cells(hop: Hop, cells: np.ndarray, run: BlockMap) -> np.ndarray:
    """As `last_hop_totals`, for the flat (end nodes, `COLUMNS`) `cells`."""
    return _totals(kernels.total_cells, hop, cells, run)


def carry_back(hops: Sequence[Hop], totals: np.ndarray, run: BlockMap) -> np.ndarray:
    """The totals of the nodes where `hops` start, from the `totals` of those where they end."""
    for hop in reversed(hops):
        totals = _totals(kernels.carry_totals, hop, totals, run)
    return totals


def write_statistics(
    totals: np.ndarray, wanted: Sequence[tuple[int, Statistic]], values: np.ndarray, first: int, run: BlockMap
) -> None:
    """Write each `wanted` pair of a column of `totals` and a statistic to the float32 `values`, from column `first`."""
    places = statistic_places([(column, name, first + number) for number, (column, name) in enumerate(wanted)])
    arguments = (totals, places, np.empty(0, np.int64), values)
    in_blocks(kernels.read_totals, arguments, even_blocks(len(totals), len(wanted)), run)


def statistic_places(wanted: Sequence[tuple[int, Statistic, int]]) -> np.ndarray:
    """The `wanted` columns of totals, each with a statistic and its position among the summaries, for `read_totals`."""
    return np.array([(_TOTAL_OF[statistic], column, position) for column, statistic, position in wanted], np.int64)


def _totals(kernel: Any, hop: Hop, reached: np.ndarray, run: BlockMap) -> np.ndarray:
    out = scratch(len(hop.degrees) * TOTALS * COLUMNS)
    chances = np.empty(0) if hop.weights is None else hop.chances
    in_blocks(kernel, (hop.indptr, hop.ends, chances, reached.ravel(), out), row_blocks(hop), run)
    return out.reshape(-1, TOTALS, COLUMNS)


def in_blocks(kernel: Any, arguments: tuple[Any, ...], blocks: Sequence[tuple[int, int]], run: BlockMap) -> None:
    """Call `kernel` with the `arguments` and then the start and the end of each of `blocks`."""
    if len(blocks) == 1:  # waking a thread would take longer
        kernel(*arguments, *blocks[0])
    else:
        list(run(lambda shared, block: kernel(*shared, *block), arguments, blocks))


def even_blocks(rows: int, width: int) -> list[tuple[int, int]]:
    """The start and the end of each block of so many `rows`, which have `width` cells each."""
    size = _CELLS_AT_ONCE // width
    return [(start, min(start + size, rows)) for start in range(0, rows, size)]


def scratch(size: int) -> np.ndarray:
    """Unfilled room for `size` float64 numbers, which starts on a cache line."""
    room = np.empty(size + _LINE_BYTES)
    return room[-room.ctypes.data % _LINE_BYTES // room.itemsize :][:size]


def padded(columns: Sequence[np.ndarray], dtype: type) -> tuple[np.ndarray, ...]:
    """The `columns` in this `dtype`, repeated until there are `COLUMNS`, as a kernel takes them."""
    views: list[np.ndarray] = [np.ascontiguousarray(column, dtype).view() for column in columns]
    for view in views:  # Numba would compile anew for each mix of writable and read-only arrays
        view.flags.writeable = False
    return tuple(views[number % len(views)] for number in range(COLUMNS))
