"""Exact neighbour counts (Eq. 1). A panel of 512 rows walks a meta-path together, with one bit for each row.

A node's mask says which of the panel's rows have reached it, and a hop ORs the masks along its edges. A row's degree
is the number of end nodes whose mask has its bit.
"""

from typing import Any, NamedTuple

import numpy as np

from .buckets import Buckets, one_bucket
from .hops import Frontier, Walk
from .jit import helper, int64, kernel, uint64
from .lanes import WORDS, above, aligned_zeros, load, lowest_bit, store, zeros

PANEL = 64 * WORDS
"""The rows that walk together: the bits of one vector."""
_LOW_BITS = 0x0101010101010101
"""The lowest bit of each byte."""
_COUNTER_LIMIT = 255
"""The masks that one-byte counters can count before they overflow."""


class _Scratch(NamedTuple):
    """The working memory of `_count_panels`. Masks, slots and counters are zero between panels."""

    frontiers: tuple[Frontier, Frontier]  # A node's mask is the vector at `values[node * WORDS]`.
    slots: np.ndarray  # For each node that the last hop starts from, where `_gather` has packed its mask.
    counters: np.ndarray  # A byte for each row. Vector `b` counts bit `b` of each byte of the masks.


def count_neighbors(walk: Walk, rows: np.ndarray, buckets: Buckets | None = None) -> tuple[np.ndarray, bytes]:
    """Count the neighbours of a block of rows.

    Args:
        walk: The packed path.
        rows: Distinct nodes of the path's first type, of shape (rows,).
        buckets: The end nodes in buckets, which are counted whole where they can be. The default is one bucket.

    Returns:
        Their degrees, int64 of shape (rows,), and a hash. With one bucket, equal neighbourhoods have equal hashes.
    """
    panels = (len(rows) + PANEL - 1) // PANEL
    degrees, hashes = np.zeros(panels * PANEL, np.int64), np.zeros(panels * WORDS, np.uint64)
    rows = rows.astype(np.uint32)
    nodes = int(walk.sizes.max()) + 1  # Every node of a type, and the empty slot of `_gather`.
    even, odd = (Frontier(np.empty(nodes, np.uint32), aligned_zeros(nodes * WORDS, np.uint64)) for _ in range(2))
    scratch = _Scratch((even, odd), np.zeros(walk.sizes[-2], np.uint32), np.zeros(8 * WORDS, np.uint64))
    _count_panels(walk, buckets or one_bucket(walk), scratch, rows, degrees, hashes)
    return degrees[: len(rows)], hashes.tobytes()


@helper
def _count_mask(counters: np.ndarray, mask: Any) -> None:
    """Add one to the counter of each row whose bit is set in `mask`."""
    for bit in range(8):
        store(counters, bit * WORDS, load(counters, bit * WORDS) + ((mask >> bit) & _LOW_BITS))


@helper
def _flush(counters: np.ndarray, degrees: np.ndarray) -> None:
    """Add the one-byte `counters` to the panel's `degrees`, and zero them."""
    for bit in range(8):
        for word in range(WORDS):
            packed = int64(counters[bit * WORDS + word])
            counters[bit * WORDS + word] = 0
            for byte in range(8):
                degrees[word * 64 + byte * 8 + bit] += (packed >> (8 * byte)) & 255


@helper
def _hash_mask(mask: Any, node: int) -> Any:
    """A hash of end node `node` and its `mask`. It is zero for an empty mask, so their sum ignores unreached nodes."""
    mixed = (mask ^ (mask >> 31)) * ((2 * node + 1) * 0x5851F42D4C957F2D)
    return mixed ^ (mixed >> 29)


@helper
def _scatter(walk: Walk, hop: int, frontier: Frontier, active: int, following: Frontier) -> int:
    """Move the masks of the `active` nodes over `hop` into `following`, and return the number of nodes reached."""
    indptr, reached = walk.indptr[walk.first_row[hop] :], 0
    for i in range(active):
        node = frontier.nodes[i]
        mask = load(frontier.values, node * WORDS)
        store(frontier.values, node * WORDS, 0)
        for edge in range(uint64(indptr[node]), uint64(indptr[node + 1])):
            to = walk.indices[edge]
            before = load(following.values, to * WORDS)
            if not above(before, 0):
                following.nodes[reached] = to
                reached += 1
            store(following.values, to * WORDS, before | mask)
    return reached


@helper
def _count_scattered(ends: Frontier, reached: int, counters: np.ndarray, degrees: np.ndarray) -> Any:
    """Count and clear the masks of the `reached` nodes of `ends`, and return the sum of their hashes."""
    digest = zeros(counters)
    for start in range(0, reached, _COUNTER_LIMIT):
        for i in range(uint64(start), uint64(min(start + _COUNTER_LIMIT, reached))):
            node = int64(ends.nodes[i])
            mask = load(ends.values, node * WORDS)
            store(ends.values, node * WORDS, 0)
            _count_mask(counters, mask)
            digest = digest + _hash_mask(mask, node)
        _flush(counters, degrees)
    return digest


@helper
def _gather(walk: Walk, buckets: Buckets, scratch: _Scratch, active: int, degrees: np.ndarray) -> Any:
    """Take the last hop from its `active` nodes by reading the in-edges of the end nodes, a bucket at a time.

    The masks are counted into the panel's `degrees` as they are found. The result is the sum of their hashes.
    """
    frontiers, slots, counters = scratch
    hop = len(walk.first_row) - 1
    frontier, packed = frontiers[hop % 2], frontiers[(hop + 1) % 2].values
    for i in range(active):  # Packed together, the masks stay in the cache. Slot 0 is empty.
        node = frontier.nodes[i]
        slots[node] = i + 1
        store(packed, (i + 1) * WORDS, load(frontier.values, node * WORDS))
        store(frontier.values, node * WORDS, 0)
    indptr, indices = buckets.indptr, buckets.indices
    digest, common, counted = zeros(counters), int64(0), int64(0)
    for bucket in range(len(buckets.starts) - 1):
        first, last = buckets.starts[bucket], buckets.starts[bucket + 1]
        by_hubs, hubs = zeros(packed), bucket
        while hubs and first < last:
            by_hubs = by_hubs | load(packed, slots[buckets.hubs[lowest_bit(hubs)]] * WORDS)
            hubs &= hubs - 1
        if not above(by_hubs ^ -1, 0):  # Every row reaches the whole bucket.
            common += last - first
            continue
        while first < last:
            count = min(last - first, _COUNTER_LIMIT - counted)
            for node in range(first, first + count):
                mask = by_hubs
                for edge in range(uint64(indptr[uint64(node)]), uint64(indptr[uint64(node + 1)])):
                    mask = mask | load(packed, slots[indices[edge]] * WORDS)
                _count_mask(counters, mask)
                digest = digest + _hash_mask(mask, node)
            first, counted = first + count, counted + count
            if counted == _COUNTER_LIMIT:
                _flush(counters, degrees)
                counted = 0
    _flush(counters, degrees)
    for row in range(PANEL):
        degrees[row] += common
    for i in range(active):
        slots[frontier.nodes[i]] = 0
        store(packed, (i + 1) * WORDS, 0)
    return digest


@kernel
def _count_panels(
    walk: Walk, buckets: Buckets, scratch: _Scratch, rows: np.ndarray, degrees: np.ndarray, hashes: np.ndarray
) -> None:
    """Add the degrees of `rows` to `degrees`, which is padded to whole panels, and write a vector of `hashes` each."""
    last_hop = len(walk.first_row) - 1
    for first in range(0, len(rows), PANEL):
        frontier, following = scratch.frontiers
        active = min(PANEL, len(rows) - first)
        for bit in range(active):
            node = rows[first + bit]
            frontier.nodes[bit] = node
            frontier.values[node * WORDS + bit // 64] = 1 << (bit % 64)
        for hop in range(last_hop):
            active = _scatter(walk, hop, frontier, active, following)
            frontier, following = following, frontier

        indptr, edges = walk.indptr[walk.first_row[last_hop] :], 0
        for i in range(active):
            edges += indptr[frontier.nodes[i] + 1] - indptr[frontier.nodes[i]]
        # Under hubs nearly every node is reached, and reading its in-edges is faster than scattering to it.
        if 3 * edges > len(walk.in_indices) + walk.sizes[-1]:
            digest = _gather(walk, buckets, scratch, active, degrees[first:])
        else:
            reached = _scatter(walk, last_hop, frontier, active, following)
            digest = _count_scattered(following, reached, scratch.counters, degrees[first:])
        store(hashes, first // PANEL * WORDS, digest)
