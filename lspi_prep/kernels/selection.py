"""Exact top-T neighbours (Eq. 6-10) of one block of rows.

`merging` takes the rows that it suits. `search` takes the others one at a time, and leaves to `sweep` those for which
that costs too much. All methods give the same result.
"""

import numpy as np

from .cosines import Scorer
from .costs import MERGE, NO_NEIGHBORS, SWEEP, Costs, scores_are_transit
from .hops import Walk
from .jit import kernel, uint64
from .lanes import LANES
from .merging import merge_rows, new_merge_scratch
from .ranking import Kept, new_kept
from .search import new_search_scratch, search_rows
from .sweep import new_sweep_scratch, sweep_rows
from .twins import copy_from_twins, find_twins


def select_block(
    walk: Walk, scorer: Scorer, costs: Costs, rows: np.ndarray, degrees: np.ndarray, top_t: int
) -> tuple[Kept, np.ndarray]:
    """Select the best neighbours of a block of rows.

    Args:
        walk: The packed path.
        scorer: The features.
        costs: What each unit of work costs, which chooses each row's method.
        rows: Fewer than 65,536 nodes of the path's first type, of shape (rows,).
        degrees: Their exact degrees, int64 of shape (rows,).
        top_t: The most neighbours to keep for a row.

    Returns:
        The kept neighbours, and the method that finished each row, as codes from `costs` of shape (rows,).
        Without features, `scores` and `transit` are one array.
    """
    rows = rows.astype(np.uint32)
    counts = np.minimum(degrees, top_t)
    kept = new_kept(counts, with_transit=not scores_are_transit(scorer))
    methods = np.full(len(rows), NO_NEIGHBORS, np.uint8)
    waiting = np.flatnonzero(counts)
    if scores_are_transit(scorer):
        twins = find_twins(walk, rows)
        waiting = waiting[twins[waiting] == waiting]
    if costs.merged_candidates:
        done = np.empty(len(waiting), np.bool_)
        merge_rows(walk, new_merge_scratch(walk), costs.merged_candidates, rows, degrees, waiting, kept, done)
        methods[waiting[done]] = MERGE
        waiting = waiting[~done]
    if len(waiting):
        _search_or_sweep(walk, scorer, costs, rows, degrees, waiting, kept, methods)
    if scores_are_transit(scorer):
        copy_from_twins(twins, kept)
        methods = methods[twins]
        kept = kept._replace(transit=kept.scores)
    return kept._replace(indices=kept.indices.view(np.int32)), methods


def _search_or_sweep(
    walk: Walk,
    scorer: Scorer,
    costs: Costs,
    rows: np.ndarray,
    degrees: np.ndarray,
    waiting: np.ndarray,
    kept: Kept,
    methods: np.ndarray,
) -> None:
    """Fill `kept` and `methods` at the `waiting` positions of `rows`."""
    top = int(np.diff(kept.indptr).max())
    # Rows with the same hub share most of their candidates, so taking them together fills panels and caches well.
    hubs = np.empty(len(waiting), np.int64)
    _find_hubs(walk, rows[waiting], hubs)
    _, groups, sizes = np.unique(hubs, return_inverse=True, return_counts=True)
    order = waiting[np.argsort(groups, kind="stable")]
    group_sizes = np.zeros(len(rows), np.int64)
    group_sizes[waiting] = sizes[groups]

    scratch = new_search_scratch(walk, scorer, top)
    search_rows(walk, scorer, costs, scratch, rows, degrees, group_sizes, order, kept, methods)
    left = order[methods[order] == SWEEP]
    reckoned = min(LANES, len(order) // LANES)
    while 0 < len(left) < reckoned:
        # So few rows would each bear more of a panel's cost than they reckoned with.
        reckoned, part = len(left), LANES / len(left)
        dearer = costs._replace(swept_candidate=part * costs.swept_candidate, swept_row=part * costs.swept_row)
        search_rows(walk, scorer, dearer, scratch, rows, degrees, group_sizes, left, kept, methods)
        left = left[methods[left] == SWEEP]
    if len(left):
        sweep_rows(walk, scorer, new_sweep_scratch(walk, scorer, rows[left], top), rows[left], left, kept)


@kernel
def renumber(nodes: np.ndarray, numbers: np.ndarray) -> None:
    """Replace each of the int32 `nodes` with its entry in `numbers`. NumPy's indexing would copy them twice."""
    for i in range(uint64(len(nodes))):
        nodes[i] = numbers[uint64(nodes[i])]


@kernel
def _find_hubs(walk: Walk, rows: np.ndarray, hubs: np.ndarray) -> None:
    """Fill `hubs` with each row's first neighbour that has the most onward edges, or a unique negative number."""
    for i in range(len(rows)):
        hubs[i] = -1 - i
        if len(walk.first_row) == 1:
            continue
        most = 0
        for edge in range(walk.indptr[rows[i]], walk.indptr[rows[i] + 1]):
            neighbor = walk.first_row[1] + walk.indices[edge]
            onward = walk.indptr[neighbor + 1] - walk.indptr[neighbor]
            if onward > most:
                hubs[i], most = neighbor, onward
