"""The bytes that one thread's scratch records take, known before any is allocated.

`tests/test_resources.py` holds these sums against what the kernels really allocate.
"""

from collections.abc import Sequence

from .candidates import screen_capacity
from .cosines import CHUNK
from .lanes import LANES, WORDS
from .merging import MOST_CANDIDATES

_SMALL_ARRAYS = 1 << 17
"""Room for the arrays whose size does not depend on the graph, and for alignment."""
_POOL_ENTRY = 8 + 4
"""A key and a transit probability."""
_MERGE_ENTRY = (4 + 8 + 4) + (8 + 8) + 2 * _POOL_ENTRY
"""A candidate, a list with its remaining shares, and a place in the pool and in its spare arrays."""


def degree_bytes(sizes: Sequence[int]) -> int:
    """The scratch of `count_neighbors`, on a path whose successive types have `sizes` nodes."""
    frontiers = 2 * (4 + 8 * WORDS) * max(sizes)
    slots = 4 * sizes[-2]
    return frontiers + slots + _SMALL_ARRAYS


def selection_bytes(sizes: Sequence[int], width: int, query_columns: int, top: int) -> int:
    """The most scratch that `select_block` holds: a `MergeScratch`, or a `SearchScratch` and a `SweepScratch`.

    Args:
        sizes: The node counts of the path's successive types.
        width: The number of feature columns.
        query_columns: The most of these columns that the rows of one panel use.
        top: The most neighbours that a row keeps.
    """
    pool_entries = 2 * top + 2 * CHUNK
    lists = sizes[-2] if len(sizes) > 2 else 1
    search = 2 * (4 + 8) * max(sizes)  # frontiers
    search += (8 + 8) * lists  # lists and their remaining shares
    search += 2 * _POOL_ENTRY * max(pool_entries, lists)  # the pool and its spare arrays
    search += 4 * sizes[-1] + sizes[-1] // 8 + (4 + 8 + 8) * screen_capacity(top)  # the screen
    search += (4 + 2) * width  # the queries

    sweep = 2 * (4 + 8 * LANES) * max(sizes[1:-1], default=LANES)  # frontiers
    sweep += 4 * max(sizes) + sizes[-1] + 4 * width  # slots, reached nodes and column slots
    sweep += LANES * 4 * query_columns + (LANES + 1) * _POOL_ENTRY * pool_entries
    merge = 2 * sizes[-1] + _MERGE_ENTRY * min(max(sizes), MOST_CANDIDATES)
    return max(merge, search + sweep) + _SMALL_ARRAYS
