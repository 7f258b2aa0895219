"""Each row's best columns of a product of sparse matrices, by three methods that give the same result.

`best_by_rows` follows only the edges that a row reaches. Where hubs let every row reach much of the graph,
`best_by_source_panels` walks `LANES` rows at once, and `best_by_target_panels` walks back from `LANES` columns at once.
"""

from typing import NamedTuple

import numpy as np

from .chains import Chain, Hop, Walker, add_last_hop, release_slots, walk_panel, walk_row
from .jit import helper, int64, kernel, uint64
from .lanes import LANES, above, aligned_zeros, convert, count_bits, float_bits, fma, load, lowest_bit, store, zeros
from .ranking import Kept, Pool, keep_best, make_key, new_pool, score_of, write_ranked

_INFINITY_BITS = 0x7F800000


class Ranking(NamedTuple):
    """How targets are ranked.

    Attributes:
        top: The most targets to keep for a row, at least 1.
        factors: What each target's entry of the product is multiplied by, float64. It is empty if all are 1.
        places: Each target's place among equal scores, int32. The kernels return places, not targets.
    """

    top: int
    factors: np.ndarray
    places: np.ndarray


class Pattern(NamedTuple):
    """The entries of a CSR matrix, without values: int64 `indptr` and uint32 `indices`."""

    indptr: np.ndarray
    indices: np.ndarray


class Leaders(NamedTuple):
    """The best targets so far of some rows.

    Attributes:
        pool: The targets, in one equal part for each row.
        part: The length of a part.
        held: The number of targets in each part, int64.
        floors: For each row, a float32 that a score must exceed to be among the best. It starts at zero.
        lanes: Scratch for two float64 vectors.
    """

    pool: Pool
    part: int
    held: np.ndarray
    floors: np.ndarray
    lanes: np.ndarray


class RowSums(NamedTuple):
    """One row of the product.

    Attributes:
        totals: Its entry for each target, float64. They are zero between rows.
        nodes: The gathered targets, which are those with a positive score, uint32.
        values: Their entries, float64.
        scores: Their scores, float32.
    """

    totals: np.ndarray
    nodes: np.ndarray
    values: np.ndarray
    scores: np.ndarray


def new_row_sums(targets: int) -> RowSums:
    """Allocate a row with this many `targets`."""
    room = targets + LANES
    return RowSums(np.zeros(targets), np.empty(room, np.uint32), np.empty(room), aligned_zeros(room, np.float32))


def new_leaders(rows: int, top: int) -> Leaders:
    """Allocate the leaders of this many `rows`, which keep `top` targets each."""
    pool = new_pool(2 * top + LANES, rows)  # A part is cut at 2 * top, and one vector can be added just before that.
    lanes = aligned_zeros(2 * LANES, np.float64)
    return Leaders(pool, len(pool.keys) // rows, np.zeros(rows, np.int64), np.zeros(rows, np.float32), lanes)


@helper
def _factor(ranking: Ranking, target: int) -> float:
    return ranking.factors[target] if len(ranking.factors) else 1.0


@helper
def _cut(leaders: Leaders, row: int, top: int) -> None:
    """Cut the part of `row` to its best `top`, and raise its floor to just below the worst of them, which can tie."""
    worst = keep_best(leaders.pool, row * leaders.part, leaders.held[row], top)
    leaders.held[row], leaders.floors[row] = top, score_of(worst - uint64(1 << 32))


@helper
def _add(leaders: Leaders, ranking: Ranking, row: int, target: int, value: float) -> None:
    """Add `target`, whose entry of the product is `value`, to the part of `row`."""
    at = uint64(row * leaders.part + leaders.held[row])
    leaders.pool.keys[at] = make_key(value * _factor(ranking, target), int64(ranking.places[target]))
    leaders.pool.transit[at] = value
    leaders.held[row] += 1


@helper
def _finish(leaders: Leaders, row: int, top: int, kept: Kept, position: int) -> None:
    """Write the best `top` of `row` as the next row of `kept`, whose number is `position`, and empty its part."""
    kept.indptr[position + 1] = kept.indptr[position] + min(leaders.held[row], top)
    write_ranked(leaders.pool, row * leaders.part, leaders.held[row], kept, position)
    leaders.held[row], leaders.floors[row] = 0, 0.0


@helper
def _gather(sums: RowSums, ranking: Ranking, targets: np.ndarray, size: int) -> int:
    """Move the totals of `targets` that have a positive score behind the `size` gathered ones. Return the new size."""
    totals, nodes, values, scores = sums
    at = uint64(size)
    for i in range(uint64(len(targets))):
        target = targets[i]
        value = totals[target]
        totals[target] = 0.0
        score = np.float32(value * _factor(ranking, target))
        # Every target is written, but only a positive one is counted, which avoids an unpredictable branch.
        nodes[at], values[at], scores[at] = target, value, score
        at += uint64(score > 0)
    return int64(at)


@helper
def _find_floor(scores: np.ndarray, size: int, top: int) -> np.float32:
    """A float that the best `top` of `size` positive `scores` exceed, and few others unless they tie.

    Positive floats sort as their bits do, so this bisects the bits. Zeros must follow the scores, to fill a vector.
    """
    low, high, exceeding = int64(0), int64(_INFINITY_BITS), size
    while exceeding > top + top // 8 + 4 and high - low > 1:
        middle = (low + high) // 2
        floor, count = float_bits(np.uint32(middle)), int64(0)
        for start in range(0, size, LANES):
            count += count_bits(above(load(scores, start), floor))
        if count >= top:
            low, exceeding = middle, count
        else:
            high = middle
    return float_bits(np.uint32(low))


@helper
def _add_best(leaders: Leaders, ranking: Ranking, sums: RowSums, size: int) -> None:
    """Add the best of the `size` gathered targets to the only part of `leaders`."""
    row = int64(0)
    store(sums.scores, size, 0)
    leaders.floors[row] = _find_floor(sums.scores, size, ranking.top)
    for start in range(0, size, LANES):
        survivors = above(load(sums.scores, start), leaders.floors[row])
        while survivors:
            at = uint64(start + lowest_bit(survivors))
            survivors &= survivors - 1
            _add(leaders, ranking, row, sums.nodes[at], sums.values[at])
        if leaders.held[row] >= 2 * ranking.top:
            _cut(leaders, row, ranking.top)


@kernel
def best_by_rows(
    chain: Chain,
    ranking: Ranking,
    excluded: Pattern,
    walker: Walker,
    leaders: Leaders,
    sums: RowSums,
    every_target: np.ndarray,
    kept: Kept,
) -> None:
    """Rank the targets of one row at a time.

    Args:
        chain: The product, whose first hop has the rows to rank for.
        ranking: How targets are ranked.
        excluded: The targets that each row must not get.
        walker: Memory for one lane.
        leaders: Memory for one row.
        sums: Memory from `new_row_sums`.
        every_target: All targets, uint32.
        kept: Receives the rows, and has room for `ranking.top` targets each.
    """
    last, totals = chain.hops[chain.length - 1], sums.totals
    for row in range(len(kept.indptr) - 1):
        frontier, active = walk_row(chain, walker, row)
        edges = add_last_hop(last, frontier, active, totals)
        for at in range(excluded.indptr[row], excluded.indptr[row + 1]):
            totals[excluded.indices[at]] = 0.0
        size = int64(0)
        if edges > len(totals):
            size = _gather(sums, ranking, every_target, size)
        else:
            for slot in range(1, active + 1):
                node = frontier.nodes[slot]
                size = _gather(sums, ranking, last.indices[last.indptr[node] : last.indptr[node + 1]], size)
        _add_best(leaders, ranking, sums, size)
        _finish(leaders, int64(0), ranking.top, kept, row)


@kernel
def best_by_source_panels(
    chain: Chain, ranking: Ranking, excluded: Pattern, walker: Walker, leaders: Leaders, rows: np.ndarray, kept: Kept
) -> None:
    """Rank the targets of `LANES` rows at a time.

    The arguments are those of `best_by_rows`, with memory for `LANES` rows. `rows` counts the rows from 0, in uint32.
    """
    for first in range(0, len(rows), LANES):
        panel = rows[first : first + LANES]
        ends, reached = walk_panel(chain, walker, panel)
        for lane in range(len(panel)):
            for at in range(excluded.indptr[first + lane], excluded.indptr[first + lane + 1]):
                ends.values[walker.slots[excluded.indices[at]] * LANES + lane] = 0.0
        for slot in range(1, reached + 1):
            target = ends.nodes[slot]
            scores = convert(load(ends.values, slot * LANES) * _factor(ranking, target))
            survivors = above(scores, load(leaders.floors, 0))
            while survivors:
                lane = lowest_bit(survivors)
                survivors &= survivors - 1
                _add(leaders, ranking, lane, target, ends.values[slot * LANES + lane])
                if leaders.held[lane] >= 2 * ranking.top:
                    _cut(leaders, lane, ranking.top)
        release_slots(walker.slots, ends, reached)
        for lane in range(len(panel)):
            _finish(leaders, lane, ranking.top, kept, first + lane)


@kernel
def best_by_target_panels(
    first_hop: Hop,
    backwards: Chain,
    second_scales: np.ndarray,
    ranking: Ranking,
    excluding: Pattern,
    walker: Walker,
    leaders: Leaders,
    masks: np.ndarray,
    every_target: np.ndarray,
    kept: Kept,
) -> None:
    """Offer `LANES` targets at a time to every row.

    Args:
        first_hop: The rows to rank for.
        backwards: The later hops, transposed and from last to first. Each has the scales of the one before it here.
        second_scales: The scales that this leaves over, which are those of the second hop.
        ranking: How targets are ranked.
        excluding: For each target, the rows that must not get it.
        walker: Memory for `LANES` lanes.
        leaders: Memory for every row.
        masks: Scratch, int64 zeros of shape (rows,). It holds each row's excluded lanes.
        every_target: The targets to offer, uint32. It is fastest if likely winners come first.
        kept: Receives the rows, and has room for `ranking.top` targets each.
    """
    indptr, indices, weights, scales = first_hop
    slots, values, factors = walker.slots, leaders.lanes, leaders.lanes[LANES:]
    for first in range(0, len(every_target), LANES):
        panel = every_target[first : first + LANES]
        for lane in range(len(panel)):
            factors[lane] = _factor(ranking, panel[lane])
            for at in range(excluding.indptr[panel[lane]], excluding.indptr[panel[lane] + 1]):
                masks[excluding.indices[at]] |= 1 << lane
        inner, reached = walk_panel(backwards, walker, panel)
        for slot in range(1, reached + 1):
            store(inner.values, slot * LANES, load(inner.values, slot * LANES) * second_scales[inner.nodes[slot]])
        for row in range(len(masks)):
            total = zeros(values)
            for edge in range(uint64(indptr[row]), uint64(indptr[row + 1])):
                total = fma(load(inner.values, slots[indices[edge]] * LANES), weights[edge], total)
            total = total * scales[row]
            survivors = above(convert(total * load(factors, 0)), leaders.floors[row]) & ~masks[row]
            masks[row] = 0
            if survivors:
                store(values, 0, total)
                while survivors:
                    lane = lowest_bit(survivors)
                    survivors &= survivors - 1
                    _add(leaders, ranking, row, panel[lane], values[lane])
                # The best targets come first, so the first floor is set as early as possible.
                if leaders.held[row] >= (2 * ranking.top if leaders.floors[row] > 0 else ranking.top):
                    _cut(leaders, row, ranking.top)
        release_slots(slots, inner, reached)
    for row in range(len(masks)):
        _finish(leaders, row, ranking.top, kept, row)
