"""Select neighbours for a panel of `LANES` rows at a time, with one row in each lane of a vector.

This serves the rows for which no bound rules out much, as in a giant group or after four hops through hubs.
"""

from typing import NamedTuple

import numpy as np

from .cosines import (
    CHUNK,
    EPSILON,
    NO_FEATURES,
    SPARSE,
    Chunk,
    Scorer,
    clear_panel_query,
    new_chunk,
    panel_cosines,
    set_panel_query,
)
from .hops import Frontier, Walk
from .jit import helper, int64, kernel, uint64
from .lanes import (
    LANES,
    WORDS,
    above,
    aligned_empty,
    aligned_zeros,
    convert,
    count_bits,
    fma,
    larger,
    load,
    lowest_bit,
    smaller,
    store,
    zeros,
)
from .ranking import Kept, Pool, keep_best, make_key, new_pool, score_of, write_ranked


class _Lanes(NamedTuple):
    """The state of a panel's rows. `held` and `thresholds` have shape (LANES,)."""

    held: np.ndarray  # The size of each row's part of the pool, int64.
    thresholds: np.ndarray  # Each row's T-th best score known so far, float32.
    scores: np.ndarray  # The chunk's scores, float32, flat from shape (CHUNK, LANES).
    winners: np.ndarray  # For each of the chunk's candidates, a bit for each row whose threshold it exceeds, uint64.


class SweepScratch(NamedTuple):
    """The working memory of `sweep_rows`.

    Attributes:
        frontiers: The frontiers of even and odd hops. Slot `s` holds node `nodes[s]`, and the vector of its float64
            probabilities at `values[s * LANES]`. Slot 0 stays zero, and serves the nodes that were not reached.
        slots: Each node's slot, uint32. It is zero between panels.
        column_slots: Each sparse feature column's vector in the query, uint32. It is zero between panels.
        reached: For each end node, 1 if the panel reaches it, uint8. It is zero between panels.
        lanes: The state of the panel's rows.
        chunk: The candidates that are being scored.
        pool: The best candidates so far, in one part for each lane.
    """

    frontiers: tuple[Frontier, Frontier]
    slots: np.ndarray
    column_slots: np.ndarray
    reached: np.ndarray
    lanes: _Lanes
    chunk: Chunk
    pool: Pool


def new_sweep_scratch(walk: Walk, scorer: Scorer, sources: np.ndarray, top: int) -> SweepScratch:
    """Allocate the memory to sweep the nodes `sources` along `walk` with `scorer`, for up to `top` neighbours each."""
    # A frontier holds the panel's own rows or the nodes of an inner type, after slot 0.
    slot_count = int(walk.sizes[1:-1].max(initial=LANES)) + 1
    even, odd = (
        Frontier(np.empty(slot_count, np.uint32), aligned_empty(slot_count * LANES, np.float64)) for _ in range(2)
    )
    even.values[:LANES] = odd.values[:LANES] = 0
    columns = scorer.width
    if scorer.kind == SPARSE:  # The query holds only the columns that one panel uses, after the zero vector.
        longest = int((scorer.indptr[sources + 1] - scorer.indptr[sources]).max())
        columns = min(columns, LANES * longest) + 1
    return SweepScratch(
        frontiers=(even, odd),
        slots=np.zeros(walk.sizes.max(), np.uint32),
        column_slots=np.zeros(scorer.width, np.uint32),
        reached=np.zeros(walk.sizes[-1], np.uint8),
        lanes=_Lanes(
            held=np.zeros(LANES, np.int64),
            thresholds=np.zeros(LANES, np.float32),
            scores=aligned_zeros(CHUNK * LANES, np.float32),
            winners=aligned_zeros(CHUNK, np.uint64),
        ),
        chunk=new_chunk(LANES, columns),
        # A lane is cut once it holds 2 * top + CHUNK candidates, and one chunk can be added just before that.
        pool=new_pool(2 * top + 2 * CHUNK, LANES),
    )


@helper
def _walk_to_last_hop(walk: Walk, frontiers: tuple[Frontier, Frontier], slots: np.ndarray, sources: np.ndarray) -> int:
    """Carry the probabilities of the panel's `sources` to the last hop, and return the number of nodes there.

    That hop's frontier then holds each node's shares, and `slots` says where.
    """
    frontier, following = frontiers
    last_hop, weighted = len(walk.first_row) - 1, len(walk.weights) > 0
    active = len(sources)
    for lane in range(active):
        frontier.nodes[lane + 1] = sources[lane]
        store(frontier.values, (lane + 1) * LANES, 0)
        frontier.values[(lane + 1) * LANES + lane] = 1.0
    for hop in range(last_hop):
        reached = 0
        for slot in range(1, active + 1):
            row = walk.first_row[hop] + frontier.nodes[slot]
            share = load(frontier.values, slot * LANES) * walk.scales[row]
            for edge in range(uint64(walk.indptr[row]), uint64(walk.indptr[row + 1])):
                to = walk.indices[edge]
                if slots[to] == 0:
                    reached += 1
                    slots[to], following.nodes[reached] = reached, to
                    store(following.values, reached * LANES, 0)
                at = slots[to] * LANES
                weight = walk.weights[edge] if weighted else 1.0
                store(following.values, at, fma(share, weight, load(following.values, at)))
        for slot in range(1, reached + 1):
            slots[following.nodes[slot]] = 0
        frontier, following, active = following, frontier, reached
    for slot in range(1, active + 1):
        node = frontier.nodes[slot]
        scale = walk.scales[walk.first_row[last_hop] + node]
        store(frontier.values, slot * LANES, load(frontier.values, slot * LANES) * scale)
        slots[node] = slot
    return active


@helper
def _mark_reached(walk: Walk, nodes: np.ndarray, reached: np.ndarray) -> bool:
    """Mark in `reached` where the last hop leads from `nodes`, unless visiting all end nodes is cheaper.

    Returns:
        Whether nothing was marked, so that all end nodes must be visited.
    """
    indptr, edges = walk.indptr[walk.first_row[-1] :], 0
    for i in range(len(nodes)):
        edges += indptr[nodes[i] + 1] - indptr[nodes[i]]
    if 2 * edges > len(walk.in_indices) + len(reached):
        return True
    for i in range(len(nodes)):
        for edge in range(uint64(indptr[nodes[i]]), uint64(indptr[nodes[i] + 1])):
            reached[walk.indices[edge]] = 1
    return False


@helper
def _fill_chunk(
    walk: Walk, scorer: Scorer, scratch: SweepScratch, shares: np.ndarray, visit_all: bool, node: int
) -> tuple[int, int]:
    """Fill the chunk with the end nodes, from `node` on, that might exceed the threshold of some row.

    Their transit probabilities come from their in-edges and the last frontier's `shares`. Unless `visit_all` is set,
    only marked nodes are visited. The result is the chunk's size and the node to go on from.
    """
    _, slots, _, reached, lanes, chunk, _ = scratch
    largest_factor = 1.0 if scorer.kind == NO_FEATURES else 1 + EPSILON
    size, weighted = int64(0), len(walk.weights) > 0
    while node < len(reached) and size < CHUNK:
        if visit_all or reached[node]:
            reached[node] = 0
            transit = zeros(shares)
            for edge in range(uint64(walk.in_indptr[node]), uint64(walk.in_indptr[node + 1])):
                share = load(shares, slots[walk.in_indices[edge]] * LANES)
                transit = fma(share, walk.in_weights[edge] if weighted else 1.0, transit)
            bounds = convert(larger(transit, scorer.floor) * largest_factor)
            if above(transit, 0) & above(bounds, load(lanes.thresholds, 0)):
                chunk.nodes[size] = node
                store(chunk.transit, size * LANES, transit)
                size += 1
        node += 1
    return size, node


@helper
def _add_to_pool(scorer: Scorer, chunk: Chunk, size: int, lanes: _Lanes, pool: Pool) -> None:
    """Score the chunk's `size` candidates, and add each to the pool of the rows whose threshold it exceeds."""
    thresholds, rows = load(lanes.thresholds, 0), 0
    for i in range(size):
        transit = load(chunk.transit, i * LANES)
        scores = larger(transit, scorer.floor)
        if scorer.kind != NO_FEATURES:
            cosines = smaller(larger(load(chunk.cosines, i * LANES), -1), 1)
            scores = scores * (convert(cosines) + EPSILON)
        store(lanes.scores, i * LANES, convert(scores))
        winners = above(transit, 0) & above(convert(scores), thresholds)
        lanes.winners[i] = winners
        rows |= winners
    lanes.winners[size:] = 0

    # Row by row, so that each row's part of the pool is written in one run.
    part = len(pool.keys) // LANES
    while rows:
        lane = lowest_bit(rows)
        rows &= rows - 1
        survivors = 0
        for first in range(0, CHUNK, WORDS):
            survivors |= above(load(lanes.winners, first) & (1 << lane), 0) << first
        place = uint64(lane * part + lanes.held[lane])
        lanes.held[lane] += count_bits(survivors)
        while survivors:
            i = lowest_bit(survivors)
            survivors &= survivors - 1
            at = uint64(i * LANES + lane)
            pool.keys[place] = make_key(np.float64(lanes.scores[at]), int64(chunk.nodes[uint64(i)]))
            pool.transit[place] = chunk.transit[at]
            place += uint64(1)


@kernel
def sweep_rows(
    walk: Walk, scorer: Scorer, scratch: SweepScratch, sources: np.ndarray, positions: np.ndarray, kept: Kept
) -> None:
    """Select the neighbours of `sources`, a panel at a time.

    A panel walks to its last hop together. Then the end nodes that any of its rows reaches are visited in rising order,
    as in document-at-a-time retrieval. One pass over a node's in-edges gives its transit probability from every row,
    and one pass over its features gives every cosine. The cosines are skipped if even a cosine of 1 would lift the node
    above no row's threshold. Because of the rising order, a node that only ties with a threshold has lost, so
    thresholds are plain scores here and not keys.

    Args:
        walk: The packed path.
        scorer: The features.
        scratch: Memory from `new_sweep_scratch`.
        sources: The nodes to select for, uint32 of shape (rows,). Consecutive ones should share their candidates.
        positions: The row of `kept` for each source, of shape (rows,).
        kept: Receives the neighbours.
    """
    frontiers, slots, column_slots, reached, lanes, chunk, pool = scratch
    frontier = frontiers[(len(walk.first_row) - 1) % 2]
    part = len(pool.keys) // LANES
    for first in range(0, len(sources), LANES):
        panel, rows = sources[first : first + LANES], positions[first : first + LANES]
        for lane in range(len(panel)):
            lanes.held[lane], lanes.thresholds[lane] = 0, -np.inf
        set_panel_query(scorer, chunk.query, column_slots, panel)
        active = _walk_to_last_hop(walk, frontiers, slots, panel)
        visit_all = _mark_reached(walk, frontier.nodes[1 : active + 1], reached)

        node = int64(0)
        while node < walk.sizes[-1]:
            size, node = _fill_chunk(walk, scorer, scratch, frontier.values, visit_all, node)
            panel_cosines(scorer, chunk, size, column_slots)
            _add_to_pool(scorer, chunk, size, lanes, pool)
            for lane in range(len(panel)):
                top = kept.indptr[rows[lane] + 1] - kept.indptr[rows[lane]]
                if lanes.held[lane] >= 2 * top + CHUNK:
                    lanes.thresholds[lane] = score_of(keep_best(pool, lane * part, lanes.held[lane], top))
                    lanes.held[lane] = top

        for lane in range(len(panel)):
            write_ranked(pool, lane * part, lanes.held[lane], kept, rows[lane])
        for slot in range(1, active + 1):
            slots[frontier.nodes[slot]] = 0
        clear_panel_query(scorer, column_slots, panel)
