"""Bound a candidate's transit probability without reading its in-edges.

Each list of the last hop has two of 64 bits, and an end node's signature has the bits of all the lists that hold it.
So a node whose signature lacks one of a list's bits is not in that list. Signatures are stored beside the lists'
entries, so that they are read in order.
"""

import numpy as np

from .hops import Walk
from .jit import helper, int64, kernel, uint64
from .lanes import WORDS, above, compress, count_bits, load, load_beside_words, prefetch, store, where_set

_LONG_LIST = 4
"""Signatures pay only where some list is this many times as long as the rows that are kept."""
_TESTED_LISTS = 4
"""How many of a row's next lists are looked for in a signature. Any later ones are taken to hold the node."""


def with_signatures(walk: Walk, top_t: int) -> Walk:
    """`walk` with its signatures, if they can speed up the selection of `top_t` neighbours a row."""
    first = walk.first_row[-1]
    indptr = walk.indptr[first : first + walk.sizes[-2] + 1]
    if len(walk.first_row) == 1 or np.diff(indptr).max(initial=0) <= _LONG_LIST * top_t:
        return walk
    signatures = np.empty(indptr[-1] - indptr[0], np.uint64)
    _sign_entries(walk, np.empty(walk.sizes[-1], np.uint64), signatures)
    return walk._replace(signatures=signatures)


@helper
def _bits_of(number: int) -> np.uint64:
    """The bits of the list with this `number`."""
    mixed = uint64(number + 1) * uint64(0x9E3779B97F4A7C15)
    return (uint64(1) << (mixed >> uint64(58))) | (uint64(1) << ((mixed >> uint64(40)) & uint64(63)))


@kernel
def _sign_entries(walk: Walk, of_nodes: np.ndarray, of_entries: np.ndarray) -> None:
    """Write the signature of each end node to `of_nodes`, and of each entry of the last hop's lists to `of_entries`."""
    for node in range(len(of_nodes)):
        signature = uint64(0)
        for edge in range(uint64(walk.in_indptr[node]), uint64(walk.in_indptr[node + 1])):
            signature |= _bits_of(int64(walk.in_indices[edge]))
        of_nodes[node] = signature
    entries = walk.indices[walk.indptr[walk.first_row[-1]] :]
    for i in range(uint64(len(of_entries))):
        of_entries[i] = of_nodes[entries[i]]


@helper
def filter_by_transit(
    walk: Walk,
    entries: tuple[int, int],
    shares: np.ndarray,
    lists: np.ndarray,
    remaining: np.ndarray,
    floor: float,
    least_score: float,
    passed: np.ndarray,
    bounds: np.ndarray,
) -> int:
    """Find the entries of a list that might reach `least_score`, supposing that no earlier list holds them.

    Args:
        walk: The packed path.
        entries: Where the entries start and stop in `walk.indices`.
        shares: The share of each list of the last hop.
        lists: The row's lists by falling share, from this one on.
        remaining: For each of `lists` and one more, a bound on the sum of its own and all later shares.
        floor: The scorer's floor.
        least_score: The score to reach.
        passed: Receives the nodes that might reach it. It has room for all the entries.
        bounds: Receives a bound on the transit probability of each of these, which is at least `floor`.

    Returns:
        The number of nodes that passed.
    """
    start, stop = entries
    tested = min(len(lists) - 1, _TESTED_LISTS) if len(walk.signatures) else 0

    def later(place: int) -> tuple[np.uint64, float]:
        if place > tested:
            return uint64(0), 0.0
        return _bits_of(int64(lists[place])), shares[lists[place]]

    count, first_entry = int64(0), walk.indptr[walk.first_row[-1]]
    if tested and not floor:
        (a, a_share), (b, b_share), (c, c_share), (d, d_share) = later(1), later(2), later(3), later(4)
        most = shares[lists[0]] + remaining[tested + 1]
        while start + WORDS <= stop:
            missing = load(walk.signatures, start - first_entry) ^ -1
            first_two = where_set(~above(missing & a, 0), a_share) + where_set(~above(missing & b, 0), b_share)
            last_two = where_set(~above(missing & c, 0), c_share) + where_set(~above(missing & d, 0), d_share)
            totals = first_two + last_two + most
            survivors = above(totals, least_score)
            store(passed, count, compress(load_beside_words(walk.indices, start), survivors))
            store(bounds, count, compress(totals, survivors))
            count += count_bits(survivors)
            start += WORDS
    # The entries that are left, too few to fill a vector or without signatures, are taken to be in every later list.
    most = max(shares[lists[0]] + remaining[1], floor)
    for i in range(uint64(stop - start)):
        passed[uint64(count) + i], bounds[uint64(count) + i] = walk.indices[uint64(start) + i], most
    return count + stop - start


@helper
def fetch_entries(walk: Walk, start: int, stop: int) -> None:
    """Start fetching `walk.indices[start:stop]`, which are entries of the last hop's lists, and their signatures."""
    for at in range(start, stop, 16):
        prefetch(walk.indices, at)
    if len(walk.signatures):
        for at in range(start, stop, 8):
            prefetch(walk.signatures, at - walk.indptr[walk.first_row[-1]])
