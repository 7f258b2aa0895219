"""Each source's exact best targets under a product of sparse matrices, and that product at given pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..graph.ordering import IdOrder
from ..kernels.chains import Chain, Hop, new_walker
from ..kernels.entries import entries_by_panels, entries_by_rows
from ..kernels.lanes import LANES
from ..kernels.ranking import Kept, new_kept
from ..kernels.targets import (
    Pattern,
    Ranking,
    best_by_rows,
    best_by_source_panels,
    best_by_target_panels,
    new_leaders,
    new_row_sums,
)
from ..workers import BlockMap
from .products import (
    Method,
    chain_of,
    matrix_of,
    method_costs,
    pack_hops,
    pattern_of,
    plain,
    reversed_chain,
    slice_hop,
)

BLOCK_KEPT = 1 << 21
"""The most targets that a block of rows keeps, unless one panel of rows has more."""
_BLOCKS = 16
"""The blocks that a small product is cut into, to keep the workers evenly busy."""
_LEAST_PANELS = 16
"""The panels of rows that repay the setting up of a block."""
_TARGET_BLOCKS = 4
"""The blocks for target panels, where each block repeats the walks back from the targets."""


class _Search(NamedTuple):
    """What all blocks of `best_targets` share."""

    method: Method
    later_hops: list[Hop]
    backwards: Chain | None  # The later hops reversed, for target panels.
    ranking: Ranking
    every_target: np.ndarray  # The order in which the targets are tried, uint32.


def best_targets(
    hops: Sequence[sp.csr_array],
    excluded: sp.csr_array | None,
    top: int,
    run: BlockMap,
    rows: np.ndarray | None = None,
    *,
    normalise: bool = True,
    factors: np.ndarray | None = None,
    id_order: IdOrder | None = None,
    method: Method | None = None,
) -> Kept:
    """Find each source's best targets under the product of `hops`.

    Only targets with a positive score are kept, so a row may have fewer than `top`.

    Args:
        hops: Matrices that lead from the sources to the targets. Their weights are read as float32.
        excluded: A matrix of shape (sources, targets), whose stored entries are never kept, or None.
        top: The most targets to keep for a source.
        run: Runs the blocks on threads or on a cluster.
        rows: The sources to rank for, of shape (rows,). The default is all of them.
        normalise: Whether each row of each hop is divided by its sum, which makes the product a transit probability.
            Otherwise the weights are taken as they are, and may have any sign.
        factors: A non-negative number for each target, by which the product is multiplied to give the score.
        id_order: The order of the targets' ids, which settles equal scores. The default is the order of their rows.
        method: How to compute the result, which does not depend on it. The default is the one that looks fastest.

    Returns:
        The targets of each of `rows`, best first, with their `scores`, and the product without `factors` as `transit`.
    """
    sources, targets = hops[0].shape[0], hops[-1].shape[1]
    if excluded is None:
        excluded = sp.csr_array((sources, targets), dtype=bool)
    if excluded.shape != (sources, targets):
        raise ValueError(f"The excluded pairs have shape {excluded.shape}, and the product {(sources, targets)}.")
    if factors is not None and np.shape(factors) != (targets,):
        raise ValueError(f"There are {len(factors)} factors for {targets} targets.")
    excluded = sp.csr_array(excluded)
    if rows is not None:
        hops, excluded = [hops[0][rows], *hops[1:]], excluded[rows]
    packed = pack_hops(hops, normalise)
    count, top = hops[0].shape[0], min(top, targets)
    if count == 0 or top < 1:
        return new_kept(np.zeros(count, np.int64), np.int32)

    ranking = Ranking(
        top=top,
        factors=np.empty(0) if factors is None else plain(factors, np.float64),
        places=np.arange(targets, dtype=np.int32) if id_order is None else plain(id_order.places, np.int32),
    )
    target_blocks = _cut_rows(count, top + LANES, _TARGET_BLOCKS)  # Each row's pool has room for one more panel.
    if method is None:
        costs = method_costs(packed, targets, len(target_blocks))
        method = min(costs, key=costs.__getitem__)
    if method is Method.TARGET_PANELS and len(packed) > 1:
        search = _Search(method, packed[1:], reversed_chain(packed[1:], targets), ranking, _by_promise(packed, ranking))
        blocks = target_blocks
    else:
        search = _Search(method, packed[1:], None, ranking, np.arange(targets, dtype=np.uint32))
        blocks = _cut_rows(count, top, _BLOCKS)

    whole = new_kept(np.full(count, top), np.int32)
    parts = run(_best_of_block, search, ((slice_hop(packed[0], block), excluded[block]) for block in blocks))
    for block, part in zip(blocks, parts, strict=True):
        start = whole.indptr[block.start]
        whole.indptr[block.start : block.stop + 1] = start + part.indptr
        span = slice(start, start + len(part.indices))
        whole.indices[span] = part.indices if id_order is None else id_order.rows[part.indices]
        whole.scores[span], whole.transit[span] = part.scores, part.transit
    return _trimmed(whole)


def pair_scores(
    hops: Sequence[sp.csr_array],
    sources: np.ndarray,
    indptr: np.ndarray,
    targets: np.ndarray,
    run: BlockMap,
    *,
    normalise: bool = True,
    factors: np.ndarray | None = None,
    method: Method | None = None,
) -> np.ndarray:
    """Compute the scores of `best_targets` at given pairs, whatever their sign.

    Args:
        hops: Matrices that lead from the sources to the targets.
        sources: Rows of the first matrix, of shape (rows,).
        indptr: Where each source's pairs start in `targets`, of shape (rows + 1,).
        targets: Columns of the last matrix, in any order, of shape (pairs,).
        run: Runs the blocks on threads or on a cluster.
        normalise: As in `best_targets`.
        factors: As in `best_targets`.
        method: As in `best_targets`. Both kinds of panels mean panels of sources here.

    Returns:
        The scores, float32 of shape (pairs,).
    """
    columns = hops[-1].shape[1]
    if len(indptr) != len(sources) + 1 or indptr[0] != 0 or indptr[-1] != len(targets) or (np.diff(indptr) < 0).any():
        raise ValueError(f"The offsets do not divide {len(targets)} pairs among {len(sources)} sources.")
    scores = np.empty(len(targets), np.float32)
    if len(targets) == 0:
        return scores
    if targets.min() < 0 or targets.max() >= columns:
        raise ValueError(f"The targets must be from 0 to {columns - 1}.")
    packed = pack_hops([hops[0][sources], *hops[1:]], normalise)
    if method is None:
        costs = method_costs(packed, columns, 1)
        method = min(Method.ROWS, Method.SOURCE_PANELS, key=costs.__getitem__)
    indptr, targets = plain(indptr, np.int64), plain(targets, np.int32).view(np.uint32)
    blocks = _cut_rows(len(sources), len(targets) // len(sources) + 1, _BLOCKS)
    spans = [slice(indptr[block.start], indptr[block.stop]) for block in blocks]
    work = (
        (slice_hop(packed[0], block), Pattern(indptr[block.start : block.stop + 1] - span.start, targets[span]))
        for block, span in zip(blocks, spans, strict=True)
    )
    for span, part in zip(spans, run(_score_block, (method, packed[1:], columns, factors), work), strict=True):
        scores[span] = part
    return scores


def _cut_rows(count: int, per_row: int, blocks: int) -> list[slice]:
    """Cut `count` rows with `per_row` results each into about this many `blocks` of whole panels, or more if large."""
    even_panels = max(count // (blocks * LANES) + 1, _LEAST_PANELS)
    fitting_panels = max(BLOCK_KEPT // (per_row * LANES), 1)
    size = min(even_panels, fitting_panels) * LANES
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _by_promise(hops: Sequence[Hop], ranking: Ranking) -> np.ndarray:
    """The targets by falling total score from all rows."""
    totals = np.ones(len(hops[0].scales))
    sizes = [*(len(hop.scales) for hop in hops[1:]), len(ranking.places)]
    for hop, size in zip(hops, sizes, strict=True):
        totals = matrix_of(hop, size).T @ (totals * hop.scales).astype(np.float32)
    if len(ranking.factors):
        totals = totals * ranking.factors
    return np.argsort(-totals).astype(np.uint32)


def _trimmed(kept: Kept) -> Kept:
    """`kept` without the unused room after its last row."""
    size = kept.indptr[-1]
    return Kept(kept.indptr, kept.indices[:size], kept.scores[:size], kept.transit[:size])


def _best_of_block(search: _Search, block: tuple[Hop, sp.csr_array]) -> Kept:
    """Rank for one block, given as its rows of the first hop and of the excluded pairs. Targets come as places."""
    method, later_hops, backwards, ranking, every_target = search
    first_hop, excluded = block
    count, targets = excluded.shape
    kept = new_kept(np.full(count, ranking.top))
    chain = chain_of([first_hop, *later_hops], targets)
    if backwards is not None:
        walker, leaders = new_walker(chain.inner_nodes, LANES), new_leaders(count, ranking.top)
        excluding, masks, scales = pattern_of(excluded.T.tocsr()), np.zeros(count, np.int64), later_hops[0].scales
        best_by_target_panels(
            first_hop, backwards, scales, ranking, excluding, walker, leaders, masks, every_target, kept
        )
    elif method is Method.ROWS:
        walker, leaders = new_walker(chain.inner_nodes, 1), new_leaders(1, ranking.top)
        best_by_rows(chain, ranking, pattern_of(excluded), walker, leaders, new_row_sums(targets), every_target, kept)
    else:
        walker, leaders = new_walker(max(chain.inner_nodes, targets), LANES), new_leaders(LANES, ranking.top)
        rows = np.arange(count, dtype=np.uint32)
        best_by_source_panels(chain, ranking, pattern_of(excluded), walker, leaders, rows, kept)
    return _trimmed(kept._replace(indices=kept.indices.view(np.int32)))


def _score_block(shared: tuple[Method, list[Hop], int, np.ndarray | None], block: tuple[Hop, Pattern]) -> np.ndarray:
    """Score one block, given as its rows of the first hop and its pairs."""
    method, later_hops, targets, factors = shared
    first_hop, pairs = block
    chain = chain_of([first_hop, *later_hops], targets)
    scores = np.empty(len(pairs.indices))
    if method is Method.ROWS:
        entries_by_rows(chain, pairs, new_walker(chain.inner_nodes, 1), np.zeros(targets), scores)
    else:
        rows = np.arange(len(first_hop.scales), dtype=np.uint32)
        entries_by_panels(chain, pairs, new_walker(max(chain.inner_nodes, targets), LANES), rows, scores)
    if factors is not None:
        scores *= factors[pairs.indices]
    return scores.astype(np.float32)
