"""Select neighbours on a path of two hops that has neither features nor weights, by merging each row's lists.

A row's lists are the neighbours of its own neighbours. A list gives the same share to all its nodes, and a candidate's
score is the sum of its shares. The lists are taken by falling share, as in term-at-a-time retrieval. Once those that
are left cannot lift a new node into the best T, they are only searched for the candidates that are already known. So
no in-edge is read, which matters where the candidates are hubs themselves.
"""

from typing import NamedTuple

import numpy as np

from .hops import Walk
from .jit import helper, int64, kernel, uint64
from .ranking import Kept, Pool, keep_best, make_key, new_kept, new_pool, write_ranked

MOST_CANDIDATES = (1 << 15) - 1
"""A row that might have more candidates, or has more lists, is left to the other methods."""
_SLACK = 1 + 1e-9
"""Covers float64 rounding between a bound and a sum taken in another order."""
_FEW_CANDIDATES = 2
"""A row with at most this many candidates for each that it keeps is added up whole, since bounds would save little."""
_SEARCH_STEPS = 12
"""About how many nodes of a list can be read in the time of one binary search."""


class _Candidates(NamedTuple):
    """A row's candidates, in the slots from 1 on. Slots and sums are zero between rows."""

    slots: np.ndarray  # Each end node's slot, uint16.
    nodes: np.ndarray  # Each slot's node, uint32.
    sums: np.ndarray  # Each slot's shares so far, float64.
    places: np.ndarray  # Working memory of `_look_up` and `_scan`, uint32.


class MergeScratch(NamedTuple):
    """The working memory of `merge_rows`.

    Attributes:
        candidates: The row's candidates.
        lists: One row, whose indices are the lists by falling share.
        remaining: For each of these lists, the sum of its own and all later shares, float64.
        pool: Ranks the lists, and then the candidates.
    """

    candidates: _Candidates
    lists: Kept
    remaining: np.ndarray
    pool: Pool


def new_merge_scratch(walk: Walk) -> MergeScratch:
    """Allocate the memory to merge rows of `walk`."""
    size = min(int(walk.sizes[1:].max()), MOST_CANDIDATES) + 1
    slots = np.zeros(walk.sizes[-1], np.uint16)
    candidates = _Candidates(slots, np.empty(size, np.uint32), np.zeros(size), np.empty(size, np.uint32))
    return MergeScratch(candidates, new_kept(np.array([size]), with_transit=False), np.empty(size), new_pool(size))


@helper
def _sort_lists(walk: Walk, scratch: MergeScratch, source: int) -> None:
    """Fill the scratch's `lists` and `remaining` for node `source`."""
    _, lists, remaining, pool = scratch
    scales, own = walk.scales[walk.first_row[1] :], walk.indices[walk.indptr[source] : walk.indptr[source + 1]]
    for i in range(len(own)):
        pool.keys[i] = make_key(scales[own[i]], int64(own[i]))
    lists.indptr[1] = len(own)
    write_ranked(pool, int64(0), len(own), lists, int64(0))
    remaining[len(own)] = 0.0
    for i in range(len(own) - 1, -1, -1):
        remaining[i] = remaining[i + 1] + walk.scales[source] * scales[lists.indices[i]] * _SLACK


@helper
def _admit(candidates: _Candidates, count: int, nodes: np.ndarray, share: float) -> int:
    """Add `share` to all `nodes`, of which the new ones join the `count` candidates. Return the new count."""
    last = uint64(count)
    for i in range(uint64(len(nodes))):
        node = nodes[i]
        slot = uint64(candidates.slots[node])
        is_new = uint64(slot == 0)  # Arithmetic on this avoids an unpredictable branch.
        last += is_new
        slot += last * is_new
        candidates.slots[node], candidates.nodes[slot] = slot, node
        candidates.sums[slot] += share
    return int64(last)


@helper
def _admit_all(walk: Walk, candidates: _Candidates, source: int) -> int:
    """Add up all the lists of node `source`, and return the number of candidates."""
    count = int64(0)
    for edge in range(uint64(walk.indptr[source]), uint64(walk.indptr[source + 1])):
        at = uint64(walk.first_row[1] + walk.indices[edge])
        nodes = walk.indices[walk.indptr[at] : walk.indptr[at + uint64(1)]]
        count = _admit(candidates, count, nodes, walk.scales[source] * walk.scales[at])
    return count


@helper
def _scan(candidates: _Candidates, nodes: np.ndarray, share: float) -> None:
    """Add `share` to the candidates among `nodes`, by reading all of these."""
    found = uint64(0)
    for i in range(uint64(len(nodes))):
        slot = candidates.slots[nodes[i]]
        candidates.places[found] = slot
        found += uint64(slot != 0)
    for i in range(found):
        candidates.sums[candidates.places[i]] += share


@helper
def _look_up(candidates: _Candidates, count: int, nodes: np.ndarray, share: float) -> None:
    """Add `share` to those of the `count` candidates that are among the rising `nodes`, by binary search.

    All searches take each step together, so that none waits for its own last read.
    """
    wanted, sums, places = candidates.nodes[1:], candidates.sums[1:], candidates.places
    for i in range(uint64(count)):
        places[i] = 0
    span = len(nodes)
    while span > 1:
        half = np.uint32(span // 2)
        middles = nodes[half:]
        for i in range(uint64(count)):
            places[i] += half * np.uint32(middles[places[i]] <= wanted[i])
        span -= span // 2
    for i in range(uint64(count)):
        sums[i] += share * (nodes[places[i]] == wanted[i])


@helper
def _fill_pool(candidates: _Candidates, count: int, pool: Pool, threshold: np.uint64) -> int:
    """Put those of the `count` candidates whose sums reach `threshold` into `pool`, and return their number."""
    held = uint64(0)
    for slot in range(uint64(1), uint64(count + 1)):
        key = make_key(candidates.sums[slot], int64(candidates.nodes[slot]))
        pool.keys[held] = key
        held += uint64(key >= threshold)
    return int64(held)


@helper
def _drop(candidates: _Candidates, count: int, remaining: float, threshold: np.uint64) -> int:
    """Drop the candidates that cannot reach `threshold` with the `remaining` shares, and return how many are left."""
    slots, nodes, sums, _ = candidates
    left = uint64(0)
    for slot in range(uint64(1), uint64(count + 1)):
        node, total = nodes[slot], sums[slot]
        stays = uint64(make_key(total * _SLACK + remaining, int64(node)) >= threshold)
        nodes[left + uint64(1)], sums[left + uint64(1)] = node, total
        left += stays
        slots[node] = left * stays
    for slot in range(left + uint64(1), uint64(count + 1)):
        sums[slot] = 0.0
    return int64(left)


@helper
def _merge(walk: Walk, scratch: MergeScratch, source: int, top: int, limit: int) -> tuple[int, np.uint64, bool]:
    """Find candidates that include the best `top` of node `source`, with their exact scores.

    Returns:
        The number of candidates, a key that the best `top` reach, and whether the row is finished. It is not if more
        than `limit` candidates might be needed.
    """
    candidates, lists, remaining, pool = scratch
    count, threshold, unranked = int64(0), uint64(0), int64(0)
    for i in range(lists.indptr[1]):
        at = walk.first_row[1] + lists.indices[i]
        nodes, share = walk.indices[walk.indptr[at] : walk.indptr[at + 1]], walk.scales[source] * walk.scales[at]
        if len(nodes) >= top:  # This list alone has enough nodes with at least its share.
            threshold = max(threshold, make_key(share, int64(nodes[top - 1])))
        unranked += len(nodes)
        if i > 1 and count > top and unranked > 8 * count:  # Ranking the candidates now costs less than the lists do.
            held = _fill_pool(candidates, count, pool, threshold)
            if held >= top:
                threshold = keep_best(pool, int64(0), held, top)
            if make_key(remaining[i], int64(0)) < threshold:
                count = _drop(candidates, count, remaining[i], threshold)
            unranked = int64(0)

        # Nodes come in rising order and ties go to the lower index, so those that may be new are a prefix of the list.
        admitted, refused = 0, len(nodes)
        if make_key(remaining[i], int64(0)) < threshold:
            refused = 0
        elif make_key(remaining[i], walk.sizes[-1]) >= threshold:
            admitted = refused
        while admitted < refused:
            middle = (admitted + refused) // 2
            if make_key(remaining[i], int64(nodes[middle])) >= threshold:
                admitted = middle + 1
            else:
                refused = middle
        if count + admitted > limit:
            return count, threshold, False
        rest = nodes[admitted:]
        if len(rest) > _SEARCH_STEPS * count:
            _look_up(candidates, count, rest, share)
        else:
            _scan(candidates, rest, share)
        count = _admit(candidates, count, nodes[:admitted], share)
    return count, threshold, True


@kernel
def merge_rows(
    walk: Walk,
    scratch: MergeScratch,
    limit: int,
    rows: np.ndarray,
    degrees: np.ndarray,
    order: np.ndarray,
    kept: Kept,
    done: np.ndarray,
) -> None:
    """Select the neighbours of the rows that need few enough candidates.

    Args:
        walk: The packed path, of two hops without weights.
        scratch: Memory from `new_merge_scratch`.
        limit: The most candidates and the most lists of a row, at most `MOST_CANDIDATES`.
        rows: The block's nodes, uint32 of shape (rows,).
        degrees: Their exact degrees, of shape (rows,).
        order: The positions in `rows` to select for. Each has neighbours.
        kept: Receives the indices and scores of each row that is finished here.
        done: Receives, for each entry of `order`, whether its row is finished.
    """
    candidates, _, _, pool = scratch
    for turn in range(len(order)):
        i = order[turn]
        source, start, top = int64(rows[i]), kept.indptr[i], kept.indptr[i + 1] - kept.indptr[i]
        lists = walk.indptr[source + 1] - walk.indptr[source]
        done[turn] = lists <= limit
        if not done[turn]:
            continue
        if lists == 1:  # All nodes of the only list tie, so its first ones are the best.
            at = walk.first_row[1] + walk.indices[walk.indptr[source]]
            nodes, indices, scores = walk.indices[walk.indptr[at] :], kept.indices[start:], kept.scores[start:]
            score = np.float32(walk.scales[at])
            for k in range(uint64(top)):
                indices[k], scores[k] = nodes[k], score
            continue
        if degrees[i] <= min(_FEW_CANDIDATES * top, limit):
            count, threshold = _admit_all(walk, candidates, source), uint64(0)
        else:
            _sort_lists(walk, scratch, source)
            count, threshold, done[turn] = _merge(walk, scratch, source, top, limit)
        if done[turn]:
            write_ranked(pool, int64(0), _fill_pool(candidates, count, pool, threshold), kept, i)
        for slot in range(uint64(1), uint64(count + 1)):
            candidates.slots[candidates.nodes[slot]], candidates.sums[slot] = 0, 0.0
