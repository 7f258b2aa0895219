"""Walks and totals over the edges that exist at a moment. Each node's edges are sorted by time, so those are a range.

A range is totalled from single edges and from aligned blocks of `BLOCK`, 2 `BLOCK`, 4 `BLOCK`, ... edges, whose totals
are computed once. It so takes logarithmic time, and no total is ever subtracted from another, which an outlier would
spoil. Blocks are aligned to their node's first edge, so later edges do not change even the rounding of a result.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import helper, inlined, int64, kernel, uint64
from .totals import as_piece, cell_piece, no_totals, store_totals, stored_piece, with_piece

BLOCK = 8


class Arrivals(NamedTuple):
    """Where the walks of some rows have arrived. A row's walks to one node are one arrival.

    Attributes:
        indptr: (rows + 1,) int64, where each row's arrivals start.
        nodes: (arrivals,) int32.
        chances: (arrivals,) float64 probabilities that the row's random walk arrives there.
        walks: (arrivals,) float64 numbers of walks.
    """

    indptr: np.ndarray
    nodes: np.ndarray
    chances: np.ndarray
    walks: np.ndarray


class Events(NamedTuple):
    """The edges of one hop with what they lead to, and the totals of their blocks.

    Attributes:
        indptr: (nodes + 1,) int32, where each node's edges start.
        weights: (edges,) float64, or empty if all are 1.
        ends: (edges,) int32, the node that each edge leads to; or empty if `reached` holds the edges' own cells.
        reached: Flat float64: the (end nodes, `TOTALS`, `COLUMNS`) totals, or the (edges, `COLUMNS`) cells.
        block_totals: Flat (`block_slots`, `TOTALS`, `COLUMNS`) float64. Their mass is a sum of weights.
        block_weights: (`block_slots`,) float64, the weight of each block's edges.
    """

    indptr: np.ndarray
    weights: np.ndarray
    ends: np.ndarray
    reached: np.ndarray
    block_totals: np.ndarray
    block_weights: np.ndarray


def block_slots(edges: int) -> int:
    """The room for the blocks of so many `edges`. A node with `n` smallest blocks has fewer than `2 n` in all."""
    return 2 * (edges // BLOCK)


@kernel
def find_ranges(
    indptr: np.ndarray,
    times: np.ndarray,
    arrivals: Arrivals,
    moments: np.ndarray,
    cutoffs: np.ndarray,
    latest: int,
    ranges: np.ndarray,
) -> None:
    """Find the edges by which each arrival can go on.

    Args:
        indptr: (nodes + 1,) int32, where each node's edges start.
        times: (edges,) float64, ascending within each node.
        arrivals: The nodes that have been reached.
        moments: (rows,) float64, the time of each row of `arrivals`. Later edges do not exist for it.
        cutoffs: (rows,) float64. Only edges after this time count. Empty for all.
        latest: If positive, only so many of the latest edges count, and any others of the same time as those.
        ranges: (arrivals, 2) int32, which receives the first edge and the one after the last.
    """
    for row in range(len(moments)):
        for arrival in range(arrivals.indptr[row], arrivals.indptr[row + 1]):
            node = arrivals.nodes[arrival]
            first = int64(indptr[node])
            end = _first_after(times, first, int64(indptr[node + 1]), moments[row])
            if len(cutoffs):
                first = _first_after(times, first, end, cutoffs[row])
            if 0 < latest < end - first:
                oldest = end - latest
                if times[oldest - 1] == times[oldest]:
                    oldest = _first_after(times, first, oldest, np.nextafter(times[oldest], -np.inf))
                first = oldest
            ranges[arrival, 0], ranges[arrival, 1] = first, end


@kernel
def advance(
    arrivals: Arrivals, ranges: np.ndarray, ends: np.ndarray, weights: np.ndarray, places: np.ndarray, out: Arrivals
) -> None:
    """Take the walks one hop further.

    Args:
        arrivals: The nodes that have been reached.
        ranges: (arrivals, 2) int32, the edges by which each goes on.
        ends: (edges,) int32, the node that each edge leads to.
        weights: (edges,) float64, or empty if all are 1.
        places: (end nodes,) int64 scratch with any content. It says where in `out` a node may already be.
        out: Receives the new arrivals. It needs room for every edge of `ranges`.
    """
    filled = out.indptr[0] = 0
    for row in range(len(arrivals.indptr) - 1):
        row_start = filled
        for arrival in range(arrivals.indptr[row], arrivals.indptr[row + 1]):
            first, end = ranges[arrival, 0], ranges[arrival, 1]
            total = float(end - first)
            if len(weights):
                total = 0.0
                for edge in range(first, end):
                    total += weights[edge]
            unit = arrivals.chances[arrival] / total
            for edge in range(first, end):
                node = ends[edge]
                place = places[node]
                if not (row_start <= place < filled and out.nodes[place] == node):
                    place = places[node] = filled
                    out.nodes[place], out.chances[place], out.walks[place] = node, 0.0, 0.0
                    filled += 1
                out.chances[place] += unit * weights[edge] if len(weights) else unit
                out.walks[place] += arrivals.walks[arrival]
        out.indptr[row + 1] = filled


@kernel
def total_blocks(events: Events, start: int, end: int) -> None:
    """Fill in the totals and weights of the blocks of the nodes `start` to `end` in `events`, small ones first."""
    for node in range(start, end):
        origin = int64(events.indptr[node])
        for stop in range(BLOCK, events.indptr[node + 1] - origin + 1, BLOCK):
            size = BLOCK
            weight, totals = 0.0, no_totals()
            for edge in range(origin + stop - BLOCK, origin + stop):
                own_weight, piece = _edge_piece(events, edge)
                weight, totals = weight + own_weight, with_piece(totals, piece)
            while True:
                slot = _slot(origin, stop - size, size)
                events.block_weights[slot] = weight
                store_totals(events.block_totals, slot, totals)
                if stop & size:
                    break
                # This block is the second half of a larger one.
                first_half = _slot(origin, stop - 2 * size, size)
                weight += events.block_weights[first_half]
                totals = with_piece(totals, stored_piece(events.block_totals, first_half, 1.0))
                size *= 2


@kernel
def total_ranges(events: Events, arrivals: Arrivals, ranges: np.ndarray, out: np.ndarray) -> None:
    """Total, for each row, what its walks reach.

    Args:
        events: The hop by which the walks go on, with its blocks filled in.
        arrivals: The nodes that they have reached.
        ranges: (arrivals, 2) int32, the edges by which each goes on.
        out: Flat (rows, `TOTALS`, `COLUMNS`) float64, which receives the totals.
    """
    for row in range(len(arrivals.indptr) - 1):
        totals = no_totals()
        for arrival in range(arrivals.indptr[row], arrivals.indptr[row + 1]):
            origin = int64(events.indptr[arrivals.nodes[arrival]])
            first, end = ranges[arrival, 0] - origin, ranges[arrival, 1] - origin
            if first == end:
                continue
            weight, of_range = _range_totals(events, origin, first, end)
            mass, mean, variance, total, least, greatest = as_piece(of_range)
            share, total = mass * (arrivals.chances[arrival] / weight), total * arrivals.walks[arrival]
            totals = with_piece(totals, (share, mean, variance, total, least, greatest))
        store_totals(out, row, totals)


@kernel
def mark_first_edges(indptr: np.ndarray, ends: np.ndarray, last_start: np.ndarray, is_first: np.ndarray) -> None:
    """Set the (edges,) `is_first` to 1 for each pair's first edge, else 0. `last_start` is (end nodes,) -1 scratch."""
    for node in range(len(indptr) - 1):
        for edge in range(indptr[node], indptr[node + 1]):
            is_first[edge] = last_start[ends[edge]] != node
            last_start[ends[edge]] = node


@helper
def _first_after(times: np.ndarray, first: int, end: int, moment: float) -> int:
    """The first place from `first` to `end` whose time is after `moment`, or `end`."""
    count = end - first
    while count > 1:  # the choice compiles without a branch
        half = count >> 1
        first += half if times[uint64(first + half - 1)] <= moment else 0
        count -= half
    if count == 1 and times[first] <= moment:
        first += 1
    return first


@helper
def _slot(origin: int, first: int, size: int) -> int:
    """Where the block of `size` edges is that starts `first` edges into a node whose edges start at `origin`."""
    return 2 * (origin // BLOCK) + (2 * first + size) // BLOCK - 1


@inlined
def _range_totals(events: Events, origin: int, first: int, end: int) -> Any:
    """The weight and the totals of the edges `first` to `end` of the node whose edges start at `origin`."""
    weight, totals = 0.0, no_totals()
    while first < end:
        if first % BLOCK == 0 and first + BLOCK <= end:
            size = BLOCK
            while first & size == 0 and first + 2 * size <= end:
                size *= 2
            slot = _slot(origin, first, size)
            weight += events.block_weights[slot]
            totals = with_piece(totals, stored_piece(events.block_totals, slot, 1.0))
            first += size
        else:
            own_weight, piece = _edge_piece(events, origin + first)
            weight += own_weight
            totals = with_piece(totals, piece)
            first += 1
    return weight, totals


@inlined
def _edge_piece(events: Events, edge: int) -> Any:
    """The weight of one `edge`, and the piece of what it reaches."""
    weight = events.weights[uint64(edge)] if len(events.weights) else 1.0
    if len(events.ends):
        return weight, stored_piece(events.reached, int64(events.ends[uint64(edge)]), weight)
    return weight, cell_piece(events.reached, edge, weight)
