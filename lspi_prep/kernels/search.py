"""Select neighbours one row at a time.

A row's probability is carried to the start of its last hop. Each node there has a share of it, and a list of
neighbours in rising order. A candidate's transit probability is the sum, over the lists that hold it, of the list's
share times the edge's weight. `_bounded_search` reads only the lists that can matter, and `_add_up` reads them all.
Either gives up when it has spent what sweeping the row would cost.
"""

from typing import NamedTuple

import numpy as np

from .candidates import (
    BATCH,
    Screen,
    admit,
    bound_scores,
    cut_pool,
    forget_admitted,
    is_worth_cutting,
    key_bound,
    least_score_of,
    look_ahead,
    new_screen,
    prune,
    score_waiting,
)
from .cosines import CHUNK, NO_FEATURES, Chunk, Scorer, clear_row_query, new_chunk, set_row_query
from .costs import ADDING_UP, BOUNDED_SEARCH, SWEEP, Costs
from .hops import Frontier, Walk
from .jit import boolean, helper, inlined, int64, kernel, uint64
from .lanes import LANES, prefetch
from .ranking import Kept, Pool, make_key, new_kept, new_pool, write_ranked
from .signatures import fetch_entries, filter_by_transit
from .sketches import BINS, Query, filter_by_sketch, new_query

_SLACK = 1 + 1e-9
"""Covers float64 rounding between a bound and a sum taken in another order."""
_CACHED_NODES = 100_000
"""A frontier of up to this many nodes stays in the caches."""


class SearchScratch(NamedTuple):
    """The working memory of `search_rows`.

    Attributes:
        frontiers: The frontiers of even and odd hops. Their values are float64 probabilities, indexed by node, and
            are all zero between rows.
        lists: One row, whose indices are the last hop's lists by falling share.
        remaining: For each of these lists, the sum of its own and all later shares, float64.
        screen: The candidates that wait to be scored.
        chunk: The row's features, and room for cosines.
        pool: The best candidates so far.
    """

    frontiers: tuple[Frontier, Frontier]
    lists: Kept
    remaining: np.ndarray
    screen: Screen
    chunk: Chunk
    pool: Pool


class _Row(NamedTuple):
    """The row that is being searched."""

    top: int  # The number of neighbours to keep.
    lists: int  # The number of lists in its last hop.
    adding_up: float  # The cost of adding up all these lists.
    budget: float  # The cost beyond which the sweep is cheaper.
    sketched: bool  # Whether its cosines are bounded by the sketch before they are computed.
    query: Query


class _State(NamedTuple):
    """How far a row's search has come."""

    admitted: int  # The number of nodes that the screen has admitted.
    waiting: int  # The screen's size.
    held: int  # The pool's size.
    threshold: np.uint64
    spent: float  # The cost so far.


def new_search_scratch(walk: Walk, scorer: Scorer, top: int) -> SearchScratch:
    """Allocate the memory to search rows of `walk` with `scorer`, for up to `top` neighbours each."""
    # A frontier may hold every node of a type, and `_push` writes one entry past the last.
    nodes = int(walk.sizes.max()) + 1
    # The last hop has at most a list for each node that it starts from. On a path of one hop, that is the row alone.
    lists = int(walk.sizes[-2]) if len(walk.first_row) > 1 else 1
    # A pool of more than 2 top is cut before a chunk joins it. Before that, the same pool sorts the lists.
    capacity = max(2 * top + 2 * CHUNK, lists)
    even, odd = (Frontier(np.empty(nodes, np.uint32), np.zeros(nodes)) for _ in range(2))
    return SearchScratch(
        frontiers=(even, odd),
        lists=new_kept(np.array([lists]), with_transit=False),
        remaining=np.empty(lists + 1),  # The last sum is that of no list.
        screen=new_screen(scorer, int(walk.sizes[-1]), top),
        chunk=new_chunk(1, scorer.width),
        pool=new_pool(capacity),
    )


@helper
def _push(walk: Walk, hop: int, frontier: Frontier, active: int, following: Frontier) -> int:
    """Spread the shares of the `active` nodes over `hop` into `following`, and return the number of nodes reached."""
    reached, weighted = uint64(0), len(walk.weights) > 0
    for i in range(active):
        node = frontier.nodes[i]
        share, row = frontier.values[node], walk.first_row[hop] + node
        for edge in range(uint64(walk.indptr[row]), uint64(walk.indptr[row + 1])):
            to = walk.indices[edge]
            before = following.values[to]
            # Every node is written, but only a new one is counted, which avoids an unpredictable branch.
            following.nodes[reached] = to
            reached += uint64(before == 0)
            following.values[to] = before + (share * walk.weights[edge] if weighted else share)
    return int64(reached)


@helper
def _fetch_ends(walk: Walk, frontier: Frontier, lists: int, ends: Frontier) -> None:
    """Start fetching the values in `ends` of the first nodes in the last hop's `lists`, which `frontier` holds."""
    left = int64(BATCH // 2)
    for i in range(lists):
        row = walk.first_row[-1] + frontier.nodes[i]
        nodes = walk.indices[walk.indptr[row] : walk.indptr[row + 1]][:left]
        for node in nodes:
            prefetch(ends.values, node)
        left -= len(nodes)


@helper
def _clear(frontier: Frontier, active: int) -> None:
    """Zero the values of the frontier's `active` nodes."""
    for i in range(uint64(active)):
        frontier.values[frontier.nodes[i]] = 0.0


@helper
def _total_share(frontier: Frontier, active: int) -> float:
    """The sum of the values of the frontier's `active` nodes."""
    total = 0.0
    for i in range(uint64(active)):
        total += frontier.values[frontier.nodes[i]]
    return total


@helper
def _walk_to_last_hop(
    walk: Walk, costs: Costs, frontiers: tuple[Frontier, Frontier], source: int, budget: float
) -> tuple[int, int, int, float]:
    """Carry the probability of node `source` to the last hop, and leave each list's share in that hop's frontier.

    Returns:
        The number of lists, their total length, the longest length, and what is left of `budget`. If that is negative,
        the walk was abandoned and both frontiers are clear.
    """
    frontier, following = frontiers
    frontier.nodes[0], frontier.values[source] = source, 1.0
    hop, active = int64(0), int64(1)
    while True:
        edges = longest = int64(0)
        for i in range(active):
            row = walk.first_row[hop] + frontier.nodes[i]
            frontier.values[frontier.nodes[i]] *= walk.scales[row]
            length = walk.indptr[row + 1] - walk.indptr[row]
            prefetch(walk.indices, walk.indptr[row])
            edges += length
            longest = max(longest, length)
        is_last = hop == len(walk.first_row) - 1
        if not is_last:
            budget -= edges * costs.push
        if budget < 0:
            _clear(frontier, active)
        if is_last or budget < 0:
            return active, edges, longest, budget
        reached = _push(walk, hop, frontier, active, following)
        _clear(frontier, active)
        frontier, following = following, frontier
        hop, active = hop + 1, reached


@helper
def _sort_lists(frontier: Frontier, count: int, pool: Pool, lists: Kept, remaining: np.ndarray) -> None:
    """Fill `lists` and `remaining` from the `count` nodes of `frontier`, using the empty `pool`."""
    for i in range(count):
        pool.keys[i] = make_key(frontier.values[frontier.nodes[i]], int64(frontier.nodes[i]))
    lists.indptr[1] = count
    write_ranked(pool, int64(0), count, lists, int64(0))
    remaining[count] = 0.0
    for i in range(count - 1, -1, -1):
        remaining[i] = remaining[i + 1] + frontier.values[lists.indices[i]] * _SLACK


@helper
def _pull_transit(walk: Walk, shares: np.ndarray, screen: Screen, first: int, size: int) -> None:
    """Give the candidates from `first` to `size` their exact transit, from their in-edges and the lists' `shares`."""
    weighted = len(walk.weights) > 0
    for i in range(uint64(first), uint64(size)):
        prefetch(walk.in_indices, walk.in_indptr[screen.nodes[i]])
        prefetch(walk.in_indices, walk.in_indptr[screen.nodes[i] + 1] - 1)
    for i in range(uint64(first), uint64(size)):
        node, transit = screen.nodes[i], 0.0
        for edge in range(uint64(walk.in_indptr[node]), uint64(walk.in_indptr[node + 1])):
            transit += shares[walk.in_indices[edge]] * (walk.in_weights[edge] if weighted else 1.0)
        screen.transit[i] = transit


@helper
def _settle(
    scorer: Scorer, costs: Costs, scratch: SearchScratch, row: _Row, state: _State, new: int, is_last: bool
) -> _State:
    """Take in the `new` candidates that follow the screen's waiting ones. Their transit probabilities must be exact.

    With a sketch, those that might be kept go on waiting, until the screen is full or these are the row's last ones.
    Without one, they are scored at once.
    """
    _, _, _, screen, chunk, pool = scratch
    admitted, first, held, threshold, spent = state
    size = first + new
    for i in range(uint64(first), uint64(size)):
        screen.cosine_bounds[i] = 1.0
    if threshold:
        size = prune(scorer, screen, first, size, threshold)
    if row.sketched:
        size, threshold = bound_scores(scorer, row.query, screen, first, size, row.top, threshold)
        if is_last or size > 2 * row.top + BATCH // 2:
            size = prune(scorer, screen, int64(0), size, threshold)
            is_due = is_last or size > 3 * row.top // 2 + BATCH // 8
        else:
            is_due = False
        if not is_due:
            return _State(admitted + new, size, held, threshold, spent)
    held, threshold = score_waiting(scorer, screen, chunk, size, pool, held, row.top, threshold)
    if not is_last and is_worth_cutting(held, row.top, threshold):
        held, threshold = cut_pool(pool, held, row.top, threshold)
    return _State(admitted + new, int64(0), held, threshold, spent + size * costs.cosine)


@inlined
def _bounded_search(
    walk: Walk, scorer: Scorer, costs: Costs, scratch: SearchScratch, frontier: Frontier, row: _Row
) -> tuple[_State, bool]:
    """Fill the pool by MaxScore, with the last hop's lists as posting lists and their shares as upper bounds.

    The lists are read one at a time, by falling share. A node that first appears in list `i` is in no earlier list, so
    its transit probability is at most `remaining[i]`. Since a cosine is at most 1, that bounds its score. Once the
    bound does not exceed the threshold, the lists from `i` on are non-essential and are never read. A node that
    is admitted gets its exact transit probability from its own in-edges, and so is scored only once.

    Returns:
        The state of the search, and whether it is finished. It is not if the budget ran out or adding up has proved
        cheaper. The state then holds the best of the nodes that were admitted, so `_add_up` can go on from there.
    """
    _, lists, remaining, screen, _, pool = scratch
    shares, top = frontier.values, row.top
    _sort_lists(frontier, row.lists, pool, lists, remaining)

    def settle(state: _State, new: int, is_last: bool) -> _State:
        _pull_transit(walk, shares, screen, state.waiting, state.waiting + new)
        return _settle(scorer, costs, scratch, row, state, new, is_last)

    state = _State(int64(0), int64(0), int64(0), uint64(0), 0.0)
    new, read, screening, affordable = int64(0), int64(0), 0.0, boolean(True)
    least_batch = CHUNK if row.sketched else CHUNK // 2
    for i in range(row.lists):
        at = walk.first_row[-1] + lists.indices[i]
        start, end = walk.indptr[at], walk.indptr[at + 1]
        if end - start > top and state.admitted + new > top:  # A long list is worth an up-to-date threshold.
            state, new = settle(state, new, boolean(False)), int64(0)
            if state.held > top:
                held, threshold = cut_pool(pool, state.held, top, state.threshold)
                state = _State(state.admitted, state.waiting, held, threshold, state.spent)
        if not affordable or key_bound(scorer, remaining[i], 1.0, int64(0)) <= state.threshold:
            break
        if scorer.kind != NO_FEATURES:  # Ties will not end this list early, so its cost is known in advance.
            if row.sketched:
                node_cost = costs.screen
            elif key_bound(scorer, shares[lists.indices[i]], 1.0, int64(0)) > state.threshold:
                node_cost = costs.pull + costs.cosine
            else:
                node_cost = costs.pull
            affordable = state.spent + screening + state.admitted * costs.pull + (end - start) * node_cost <= row.budget
        while affordable and start < end:
            # Nodes come in rising order and ties go to the lower index, so the bound falls along the list too.
            if key_bound(scorer, remaining[i], 1.0, int64(walk.indices[start])) <= state.threshold:
                break
            size = state.waiting + new
            least_score = 0.0 if scorer.kind == NO_FEATURES else least_score_of(state.threshold)
            # Without weights, every node of a list gets its whole share, which gives a lower bound before any pull.
            looks_ahead = row.sketched and not len(walk.weights) and end - start > top // 2
            if looks_ahead:
                count = min(end - start, BATCH)
            elif least_score > 0:  # The more nodes have been read, the fewer of the next ones pass, so batches grow.
                count = min(end - start, max(least_batch, min(read, BATCH)))
            else:
                count = min(end - start, least_batch)
            nodes = walk.indices[start : start + count]
            if looks_ahead or least_score > 0:
                nodes, bounds, unread = screen.nodes[size:], screen.transit[size:], lists.indices[i : row.lists]
                passed = filter_by_transit(
                    walk,
                    (start, start + count),
                    shares,
                    unread,
                    remaining[i:],
                    scorer.floor,
                    least_score,
                    nodes,
                    bounds,
                )
                if start + count < end:
                    fetch_entries(walk, start + count, min(start + count + BATCH, end))
                elif i + 1 < row.lists and remaining[i + 1] > least_score:
                    following = walk.indptr[walk.first_row[-1] + lists.indices[i + 1] :]
                    fetch_entries(walk, following[0], min(following[0] + BATCH // 2, following[1]))
                if row.sketched:
                    screening += passed * costs.screen
                    cosines = screen.cosine_bounds[size:]
                    passed = filter_by_sketch(scorer, row.query, nodes, passed, bounds, cosines, least_score)
                if looks_ahead and passed > top // 4:
                    least_transit = max(shares[lists.indices[i]], scorer.floor)
                    passed, threshold = look_ahead(row.query, screen, size, passed, least_transit, top, state.threshold)
                    state = _State(state.admitted, state.waiting, state.held, threshold, state.spent)
                nodes = nodes[:passed]
            for j in range(uint64(len(nodes))):
                prefetch(walk.in_indptr, nodes[j])
            new += admit(screen, size, nodes, state.admitted + new)
            start, read = start + count, read + count
            if new >= least_batch:
                state, new = settle(state, new, boolean(False)), int64(0)
            pulling = state.admitted * costs.pull
            affordable = state.spent + screening + pulling <= row.budget and pulling <= row.adding_up
    admitted, waiting, held, threshold, spent = settle(state, new, affordable)
    return _State(admitted, waiting, held, threshold, spent + screening + admitted * costs.pull), affordable


@inlined
def _add_up(
    walk: Walk, scorer: Scorer, costs: Costs, scratch: SearchScratch, row: _Row, state: _State
) -> tuple[_State, bool]:
    """Fill the pool by adding up all lists of the last hop, as a sparse matrix product does.

    That gives every candidate's exact transit probability, so only cosines can still be saved. The search goes on from
    `state`, and skips the nodes that it has admitted.

    Returns:
        The state of the search, and whether it finished within the budget.
    """
    frontiers, _, _, screen, _, _ = scratch
    hop = len(walk.first_row) - 1
    ends = frontiers[(hop + 1) % 2]
    if len(ends.values) > _CACHED_NODES:
        _fetch_ends(walk, frontiers[hop % 2], row.lists, ends)
    reached = _push(walk, hop, frontiers[hop % 2], row.lists, ends)
    unread = ends.nodes[:reached]
    while len(unread) and state.spent <= row.budget:
        count = BATCH // 4 if row.sketched else CHUNK
        if len(unread) <= count + row.top // 2:  # So near to the end, a higher threshold would save little.
            count = len(unread)
        new = admit(screen, state.waiting, unread[:count], state.admitted)
        for i in range(uint64(state.waiting), uint64(state.waiting + new)):
            screen.transit[i] = ends.values[screen.nodes[i]]
        unread = unread[count:]
        state = _settle(scorer, costs, scratch, row, state, new, len(unread) == 0)
    _clear(ends, reached)
    return state, len(unread) == 0


@kernel
def search_rows(
    walk: Walk,
    scorer: Scorer,
    costs: Costs,
    scratch: SearchScratch,
    rows: np.ndarray,
    degrees: np.ndarray,
    group_sizes: np.ndarray,
    order: np.ndarray,
    kept: Kept,
    methods: np.ndarray,
) -> None:
    """Select the neighbours of the rows that are cheaper to search than to sweep.

    Args:
        walk: The packed path.
        scorer: The features.
        costs: What each unit of work costs.
        scratch: Unused memory from `new_search_scratch`.
        rows: The block's nodes, uint32 of shape (rows,).
        degrees: Their exact degrees, of shape (rows,).
        group_sizes: For each row, the number of rows that share its hub, of shape (rows,).
        order: The positions in `rows` to select for, grouped by hub.
        kept: Receives the neighbours of each row that is finished here.
        methods: Receives the method of each position in `order`. Those marked `SWEEP` are left to the sweep.
    """
    end_nodes = walk.sizes[-1]
    frontier = scratch.frontiers[(len(walk.first_row) - 1) % 2]
    failures = 0
    for turn in range(len(order)):
        i = order[turn]
        methods[i] = SWEEP
        if failures >= 4 and turn % 16 != 0:  # After a run of rows that needed the sweep, try only a few.
            continue
        failures += 1
        source, top = int64(rows[i]), kept.indptr[i + 1] - kept.indptr[i]
        budget = costs.swept_row + end_nodes * costs.swept_candidate
        lists, edges, longest, budget = _walk_to_last_hop(walk, costs, scratch.frontiers, source, budget)
        if budget < 0:
            continue
        # The sweep visits only the candidates of the row's panel, whose rows are taken to share just the longest list.
        panel_candidates = LANES * (degrees[i] - longest + longest / min(group_sizes[i], LANES))
        budget -= max(end_nodes - panel_candidates, 0.0) * costs.swept_candidate
        set_row_query(scorer, scratch.chunk.query, source)
        # The sketch pays only where it can rule out a good part of the candidates.
        sketched = len(scorer.steps) > 0 and 4 * degrees[i] > 5 * top
        query = Query(scratch.screen.query_values, 1.0, 1.0, int64(0))
        if sketched:
            query = new_query(scorer, scratch.screen.query_values, source, _total_share(frontier, lists))
            for k in range(BINS):
                scratch.screen.tally[k] = 0
        row = _Row(top, lists, edges * costs.add, budget, sketched, query)

        method, state, finished = BOUNDED_SEARCH, _State(int64(0), int64(0), int64(0), uint64(0), 0.0), False
        # At the least, a bounded search sorts the lists and pulls about twice the candidates that it keeps.
        if degrees[i] > top and row.adding_up > 2 * top * costs.pull + 10 * lists:
            state, finished = _bounded_search(walk, scorer, costs, scratch, frontier, row)
        expected = state.spent + row.adding_up + top * costs.cosine + degrees[i] * costs.screen / 2
        if not finished and expected <= budget:
            method = ADDING_UP
            state, finished = _add_up(walk, scorer, costs, scratch, row, state)
        if finished:
            write_ranked(scratch.pool, int64(0), state.held, kept, i)
            methods[i] = method
            failures = 0
        forget_admitted(scratch.screen, state.admitted)
        clear_row_query(scorer, scratch.chunk.query, source)
        _clear(frontier, lists)
