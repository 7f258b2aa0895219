"""A product of sparse matrices, and the walks of one row or of a panel of `LANES` rows along it.

Unlike a `Walk`, a chain shares its matrices' memory, and its weights may have any sign. Sums are float64.
"""

from typing import NamedTuple

import numpy as np

from .hops import Frontier
from .jit import helper, int64, uint64
from .lanes import LANES, aligned_zeros, fma, load, prefetch, store

_LINE = 16
"""Indices or weights in a cache line."""


class Hop(NamedTuple):
    """One CSR matrix. An entry is its row's scale times its weight.

    Attributes:
        indptr: Where each row's edges start, int64 of shape (rows + 1,).
        indices: The node that each edge leads to, uint32.
        weights: Each edge's weight, float32.
        scales: Each row's factor, float64 of shape (rows,).
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    scales: np.ndarray


class Chain(NamedTuple):
    """The matrices of a product.

    Attributes:
        hops: The matrices, then padding. Numba compiles once for each length of a tuple, so few lengths are used.
        length: The number of matrices.
        inner_nodes: The most nodes that a hop other than the last leads to, and at least `LANES`.
        end_nodes: The number of columns of the last matrix.
    """

    hops: tuple[Hop, ...]
    length: int
    inner_nodes: int
    end_nodes: int


class Walker(NamedTuple):
    """The working memory of a walk.

    Attributes:
        frontiers: The frontiers of even and odd hops. Slot `s`, from 1, holds node `nodes[s]`. Its value is
            `values[s]` for one row, and the vector at `values[s * LANES]` for a panel. Slot 0 stays zero.
        slots: Each node's slot, uint32. It is zero between walks.
    """

    frontiers: tuple[Frontier, Frontier]
    slots: np.ndarray


def new_walker(nodes: int, lanes: int) -> Walker:
    """Allocate the memory for `lanes` rows, 1 or `LANES`, to walk over types of up to this many `nodes`."""
    even, odd = (
        Frontier(np.empty(nodes + 1, np.uint32), aligned_zeros((nodes + 1) * lanes, np.float64)) for _ in range(2)
    )
    return Walker((even, odd), np.zeros(nodes, np.uint32))


@helper
def release_slots(slots: np.ndarray, frontier: Frontier, active: int) -> None:
    """Zero the `slots` of the `active` nodes of `frontier`."""
    for slot in range(uint64(1), uint64(active + 1)):
        slots[frontier.nodes[slot]] = 0


@helper
def walk_row(chain: Chain, walker: Walker, source: int) -> tuple[Frontier, int]:
    """Carry row `source` to the start of the last hop, and return the frontier there and its number of nodes."""
    (frontier, following), slots = walker
    frontier.nodes[1], frontier.values[1] = source, 1.0
    active = int64(1)
    for number in range(chain.length - 1):
        indptr, indices, weights, scales = chain.hops[number]
        reached = int64(0)
        for slot in range(1, active + 1):
            node = frontier.nodes[slot]
            share = frontier.values[slot] * scales[node]
            for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
                to = indices[edge]
                if slots[to] == 0:
                    reached += 1
                    slots[to], following.nodes[reached], following.values[reached] = reached, to, 0.0
                following.values[slots[to]] += share * weights[edge]
        release_slots(slots, following, reached)
        frontier, following, active = following, frontier, reached
    return frontier, active


@helper
def add_last_hop(hop: Hop, frontier: Frontier, active: int, totals: np.ndarray) -> int:
    """Add to `totals`, by end node, what `hop` carries from one row's `active` nodes. Return the edges followed."""
    indptr, indices, weights, scales = hop
    edges = int64(0)
    for slot in range(1, active + 1):
        prefetch(indptr, frontier.nodes[slot])
        frontier.values[slot] *= scales[frontier.nodes[slot]]
    for slot in range(1, active + 1):
        ahead = frontier.nodes[min(slot + 1, active)]
        for edge in range(indptr[ahead], min(indptr[ahead + 1], indptr[ahead] + 16 * _LINE), _LINE):
            prefetch(indices, edge)
            prefetch(weights, edge)
        node, share = frontier.nodes[slot], frontier.values[slot]
        edges += indptr[node + 1] - indptr[node]
        for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            totals[indices[edge]] += share * weights[edge]
    return edges


@helper
def walk_panel(chain: Chain, walker: Walker, sources: np.ndarray) -> tuple[Frontier, int]:
    """Carry up to `LANES` rows, `sources`, over every hop, and return the last frontier and its number of nodes.

    `walker.slots` then says where each end node is, until the caller calls `release_slots`.
    """
    (frontier, following), slots = walker
    active = int64(len(sources))
    for lane in range(active):
        frontier.nodes[lane + 1] = sources[lane]
        store(frontier.values, (lane + 1) * LANES, 0)
        frontier.values[(lane + 1) * LANES + lane] = 1.0
    for number in range(chain.length):
        if number > 0:
            release_slots(slots, frontier, active)
        indptr, indices, weights, scales = chain.hops[number]
        reached = int64(0)
        for slot in range(1, active + 1):
            prefetch(indptr, frontier.nodes[min(slot + 8, active)])
            prefetch(scales, frontier.nodes[min(slot + 8, active)])
            ahead = indptr[frontier.nodes[min(slot + 4, active)]]
            prefetch(indices, ahead)
            prefetch(weights, ahead)
            node = frontier.nodes[slot]
            share = load(frontier.values, slot * LANES) * scales[node]
            for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
                to = indices[edge]
                if slots[to] == 0:
                    reached += 1
                    slots[to], following.nodes[reached] = reached, to
                    store(following.values, reached * LANES, share * weights[edge])
                else:
                    at = slots[to] * LANES
                    store(following.values, at, fma(share, weights[edge], load(following.values, at)))
        frontier, following, active = following, frontier, reached
    return frontier, active
