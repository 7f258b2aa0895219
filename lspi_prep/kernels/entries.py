"""Given entries of a product of any number of sparse matrices, one row or one panel of rows at a time."""

import numpy as np

from .chains import Chain, Walker, add_last_hop, release_slots, walk_panel, walk_row
from .jit import kernel, uint64
from .lanes import LANES
from .targets import Pattern


@kernel
def entries_by_rows(chain: Chain, pairs: Pattern, walker: Walker, totals: np.ndarray, scores: np.ndarray) -> None:
    """Fill `scores` with the product of `chain` at `pairs`, using a `walker` of one lane.

    `totals` is float64 scratch of shape (targets,). Only the entries that a row will read are cleared for it.
    """
    last = chain.hops[chain.length - 1]
    for row in range(len(pairs.indptr) - 1):
        start, stop = uint64(pairs.indptr[row]), uint64(pairs.indptr[row + 1])
        if start == stop:
            continue
        for pair in range(start, stop):
            totals[pairs.indices[pair]] = 0.0
        frontier, active = walk_row(chain, walker, row)
        add_last_hop(last, frontier, active, totals)
        for pair in range(start, stop):
            scores[pair] = totals[pairs.indices[pair]]


@kernel
def entries_by_panels(chain: Chain, pairs: Pattern, walker: Walker, rows: np.ndarray, scores: np.ndarray) -> None:
    """As `entries_by_rows`, with a `walker` of `LANES` lanes. `rows` counts the rows from 0, in uint32."""
    for first in range(0, len(rows), LANES):
        panel = rows[first : first + LANES]
        ends, reached = walk_panel(chain, walker, panel)
        for lane in range(len(panel)):
            for pair in range(uint64(pairs.indptr[first + lane]), uint64(pairs.indptr[first + lane + 1])):
                scores[pair] = ends.values[walker.slots[pairs.indices[pair]] * LANES + lane]
        release_slots(walker.slots, ends, reached)
