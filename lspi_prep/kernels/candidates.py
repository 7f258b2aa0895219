"""Screen and score the candidates of one row, for both algorithms of `search`.

A candidate that is new to the row is admitted to the screen. Once its transit probability is exact, `bound_scores`
drops it unless it might exceed the row's threshold. The others wait until `score_waiting` fetches their features, and
adds to the pool those that do exceed it. Each step takes many candidates, so that their memory fetches overlap.
"""

from typing import NamedTuple

import numpy as np

from .cosines import CHUNK, EPSILON, NO_FEATURES, Chunk, Scorer, fetch_first_rows, row_cosines
from .jit import helper, int64, uint64
from .lanes import LANES, aligned_zeros, lowest_bit
from .ranking import Pool, keep_best, make_key, score_of
from .sketches import BINS, Query, estimate_cosines, tallied_threshold, tally_score

BATCH = 1024
"""The most nodes that are screened together."""


class Screen(NamedTuple):
    """The candidates that wait to be scored, and what rules them out.

    Attributes:
        seen: A bit for each end node, in uint64 words, which is set if the row has admitted it.
        admitted: The nodes whose bit is set, uint32.
        nodes: The waiting candidates, uint32.
        transit: Their transit probabilities, float64.
        cosine_bounds: An upper bound from 0 to 1 on the cosine of each, float64.
        tally: How many of the row's candidates have a lower bound on their score in each bin, int32 of shape (BINS,).
        trial_tally: Room for a copy of `tally`.
        query_values: Room for the values of the row's `Query`.
    """

    seen: np.ndarray
    admitted: np.ndarray
    nodes: np.ndarray
    transit: np.ndarray
    cosine_bounds: np.ndarray
    tally: np.ndarray
    trial_tally: np.ndarray
    query_values: np.ndarray


def screen_capacity(top: int) -> int:
    """The most candidates that a screen holds for rows that keep up to `top` neighbours."""
    # Up to 2 top + BATCH / 2 go on waiting. A batch joins them, with less than a chunk or top / 2 more.
    return 3 * top + 2 * BATCH + LANES  # Whole vectors are read and written, so one may reach past the last.


def new_screen(scorer: Scorer, end_nodes: int, top: int) -> Screen:
    """Allocate the screen of a path with this `scorer` and number of `end_nodes`, for up to `top` neighbours a row."""
    capacity = screen_capacity(top)
    return Screen(
        seen=np.zeros(end_nodes // 64 + 1, np.uint64),
        admitted=np.empty(end_nodes + 1, np.uint32),
        nodes=np.zeros(capacity, np.uint32),
        transit=np.zeros(capacity),
        cosine_bounds=np.zeros(capacity),
        tally=aligned_zeros(BINS, np.int32),
        trial_tally=aligned_zeros(BINS, np.int32),
        query_values=aligned_zeros(len(scorer.steps), np.int16),
    )


@helper
def key_bound(scorer: Scorer, transit: float, cosine: float, node: int) -> np.uint64:
    """The best key that `node` can have with at most this `transit` probability and this `cosine`, from 0 to 1."""
    factor = 1.0 if scorer.kind == NO_FEATURES else cosine + EPSILON
    return make_key(max(transit, scorer.floor) * factor, node)


@helper
def least_score_of(threshold: np.uint64) -> float:
    """A score that every candidate above `threshold` reaches. It is 0 or less where bounds can rule nothing out."""
    if not threshold:
        return 0.0
    # A score that rounds to the threshold's may still win by its index, so the cut is a little lower.
    return np.float64(score_of(threshold)) * (1 - 1e-6) - 1e-44


@helper
def look_ahead(
    query: Query, screen: Screen, first: int, count: int, least_transit: float, top: int, threshold: np.uint64
) -> tuple[int, np.uint64]:
    """Raise the row's `threshold` for its best `top` by `count` distinct nodes from `first` on, before admitting them.

    Each must have a transit probability of at least `least_transit`, and upper bounds on that and on its cosine.

    Returns:
        How many of the nodes might still exceed the threshold, and are moved to their front, and the threshold.
    """
    nodes, transit, cosines = screen.nodes[first:], screen.transit[first:], screen.cosine_bounds[first:]
    for k in range(BINS):
        screen.trial_tally[k] = screen.tally[k]
    for i in range(uint64(count)):
        node = uint64(nodes[i])
        is_new = (screen.seen[node >> uint64(6)] >> (node & uint64(63))) & uint64(1) == 0
        tally_score(screen.trial_tally, query, least_transit * (cosines[i] - 2 * query.error - EPSILON) * is_new)
    threshold = max(threshold, tallied_threshold(screen.trial_tally, query, top))
    least_score, kept = least_score_of(threshold), uint64(0)
    for i in range(uint64(count)):
        nodes[kept] = nodes[i]
        kept += uint64(max(transit[i] * cosines[i], 0.0) >= least_score)
    return int64(kept), threshold


@helper
def admit(screen: Screen, size: int, nodes: np.ndarray, admitted: int) -> int:
    """Append to the screen's `size` candidates the `nodes` that are not among the row's `admitted`, and count them."""
    waiting, log, count = screen.nodes[size:], screen.admitted[admitted:], uint64(0)
    for i in range(uint64(len(nodes))):
        node = uint64(nodes[i])
        word, bit = screen.seen[node >> uint64(6)], uint64(1) << (node & uint64(63))
        screen.seen[node >> uint64(6)] = word | bit
        waiting[count] = log[count] = node
        count += uint64(word & bit == 0)
    return int64(count)


@helper
def forget_admitted(screen: Screen, admitted: int) -> None:
    """Clear the bits of the row's `admitted` nodes."""
    for i in range(uint64(admitted)):
        screen.seen[uint64(screen.admitted[i]) >> uint64(6)] = 0


@helper
def prune(scorer: Scorer, screen: Screen, first: int, size: int, threshold: np.uint64) -> int:
    """Drop the candidates from `first` to `size` that cannot exceed `threshold`, and return the screen's new size."""
    nodes, transit, bounds = screen.nodes, screen.transit, screen.cosine_bounds
    kept = first
    for start in range(first, size, CHUNK):
        survivors = 0  # Collecting them in a mask avoids an unpredictable branch.
        for i in range(uint64(min(size - start, CHUNK))):
            at = uint64(start) + i
            survivors |= int64(key_bound(scorer, transit[at], bounds[at], int64(nodes[at])) > threshold) << int64(i)
        while survivors:
            at, to = uint64(start + lowest_bit(survivors)), uint64(kept)
            survivors &= survivors - 1
            nodes[to], transit[to], bounds[to] = nodes[at], transit[at], bounds[at]
            kept += 1
    return kept


@helper
def bound_scores(
    scorer: Scorer, query: Query, screen: Screen, first: int, size: int, top: int, threshold: np.uint64
) -> tuple[int, np.uint64]:
    """Bound by their sketch the scores of the candidates from `first` to `size`, whose transit must be exact.

    Returns:
        The screen's size without those that are ruled out, and the row's `threshold` for its best `top`.
    """
    estimate_cosines(scorer, query, screen.nodes[first:], size - first, screen.cosine_bounds[first:])
    for i in range(uint64(first), uint64(size)):
        cosine = screen.cosine_bounds[i]
        screen.cosine_bounds[i] = min(max(cosine + query.error, 0.0), 1.0)
        tally_score(screen.tally, query, max(screen.transit[i], scorer.floor) * (cosine - query.error))
    if size >= top or threshold:
        threshold = max(threshold, tallied_threshold(screen.tally, query, top))
    return prune(scorer, screen, first, size, threshold), threshold


@helper
def _score_chunk(scorer: Scorer, chunk: Chunk, size: int, pool: Pool, held: int, threshold: np.uint64) -> int:
    """Add to the `held` candidates of `pool` those of the chunk's `size` that exceed `threshold`. Return its size."""
    keys, survivors = pool.keys[held:], 0
    for i in range(uint64(size)):
        score = max(chunk.transit[i], scorer.floor)
        if scorer.kind != NO_FEATURES:
            score *= min(max(np.float64(chunk.cosines[i]), -1.0), 1.0) + EPSILON
        keys[i] = make_key(score, int64(chunk.nodes[i]))
        survivors |= int64(keys[i] > threshold) << int64(i)
    while survivors:
        i = uint64(lowest_bit(survivors))
        survivors &= survivors - 1
        pool.keys[held], pool.transit[held] = keys[i], chunk.transit[i]
        held += 1
    return held


@helper
def score_waiting(
    scorer: Scorer, screen: Screen, chunk: Chunk, size: int, pool: Pool, held: int, top: int, threshold: np.uint64
) -> tuple[int, np.uint64]:
    """Score the screen's `size` candidates, whose transit probabilities must be exact.

    Those that exceed `threshold` join the `held` candidates of `pool`, which is cut to its best `top` when it is full.

    Returns:
        The pool's new size, and the row's threshold.
    """
    fetch_first_rows(scorer, screen.nodes[:size])
    for start in range(0, size, CHUNK):
        if held > 2 * top:
            held, threshold = cut_pool(pool, held, top, threshold)
        waiting = Chunk(screen.nodes[start:], screen.transit[start:], chunk.cosines, chunk.query)
        row_cosines(scorer, waiting, min(size - start, CHUNK), size - start)
        held = _score_chunk(scorer, waiting, min(size - start, CHUNK), pool, held, threshold)
    return held, threshold


@helper
def cut_pool(pool: Pool, held: int, top: int, threshold: np.uint64) -> tuple[int, np.uint64]:
    """Cut the `held` candidates of a pool to the best `top`, and return its size and the row's `threshold`."""
    return top, max(threshold, keep_best(pool, int64(0), held, top))


@helper
def is_worth_cutting(held: int, top: int, threshold: np.uint64) -> bool:
    """Whether a pool of `held` candidates should be cut to its best `top`, to raise the row's `threshold`.

    A first threshold is set as early as possible. Later ones wait for a third more candidates, to repay the cut.
    """
    return held >= (top + top // 3 + 4 if threshold else top)
