"""Compute the summaries of a graph with times, each as of its target node's own time.

A path is cut at the last hop that differs from moment to moment. Before it, each node's walks are followed. On it,
ranges of edges are totalled from blocks. The hops after it are totalled once, as in a graph without times.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..graph.times import SECONDS
from ..kernels import summaries as kernels
from ..kernels.lanes import COLUMNS
from ..kernels.timelines import Events, block_slots, total_blocks, total_ranges
from ..kernels.totals import GREATEST, LEAST, MEAN, NODE_TOTALS, TOTALS, VARIANCE
from ..workers import BlockMap
from . import PathSummaries, StaleSummaries
from .arrivals import Starts, walk
from .event_cells import Cells, EventCells
from .hops import count_walks
from .mixes import kept_features, normalised_mix
from .plans import MixPlan, NumberPlan, PathPlan, Statistic, Window
from .products import expect_dense, expect_sparse, row_blocks
from .statistics import carry_back, even_blocks, in_blocks, padded, scratch, statistic_places, total_cells
from .timelines import Timeline, Timelines

_BLOCK_ROWS = 4096
_BLOCK_WALKS = 1 << 19
"""A thread takes so many rows at a time, or fewer if they could have more than so many walks."""


class _Wanted(NamedTuple):
    """A `statistic` of a column over a `window`, and its `position` among the dense summaries."""

    window: Window | None
    statistic: Statistic
    position: int


def summarise_as_of(timelines: Timelines, plan: PathPlan, run: BlockMap) -> PathSummaries:
    """The summaries in `plan`, on the graph of `timelines`. `run` must be a map over local threads."""
    count, moments = len(timelines.moments), timelines.moments
    # Votes cross other edges than the inputs do, so both dicts are keyed by whether they are for votes.
    sources = {False: EventCells(timelines, plan.path, votes=False)}
    if any(number.is_vote for number in plan.numbers):
        sources[True] = EventCells(timelines, plan.path, votes=True)
    presents = {votes: moments.copy() for votes in (False, True)}
    for pause in plan.pauses:
        if pause.votes in sources:
            pauses = sources[pause.votes].lines[pause.hop].pauses(moments)
            presents[pause.votes] -= np.where(pauses > pause.longest, pauses - pause.usual, 0)
    # The stale rows are summarised a second time, after all the rows.
    stale = np.flatnonzero(np.minimum(*presents.values()) < moments)
    rows = np.concatenate([np.arange(count), stale])
    values = np.empty((len(rows), plan.width), np.float32)
    for votes, source in sources.items():
        starts = Starts(rows, moments[rows], np.concatenate([moments, presents[votes][stale]]))
        numbers = [(number, first) for number, first in plan.number_positions() if number.is_vote == votes]
        _write_numbers(timelines, source, starts, numbers, values, run)
    mixes = [_mix(timelines, sources[False], mix, run) for mix in plan.mixes]
    of_stale_rows = StaleSummaries(stale.astype(np.int32), values[count:]) if len(stale) else None
    return plan.named(values[:count], mixes, of_stale_rows)


def cut_for(window: Window | None, last_changing: int) -> int:
    """The number of the hop whose ranges are totalled for `window`, on a path with this `last_changing` hop."""
    return last_changing if window is None else max(last_changing, *window.hops)


def _write_numbers(
    timelines: Timelines,
    source: EventCells,
    starts: Starts,
    numbers: Sequence[tuple[NumberPlan, int]],
    values: np.ndarray,
    run: BlockMap,
) -> None:
    """Write the statistics of `numbers`, each from its first position on, into the (starts, width) `values`."""
    unit = SECONDS["d"] if timelines.graph.has_dates else 1.0
    wanted_by_cut: dict[int, dict[NumberPlan, list[_Wanted]]] = defaultdict(lambda: defaultdict(list))
    for number, first in numbers:
        wanted = wanted_by_cut[cut_for(number.window, source.last_changing)][number.column]
        wanted += [_Wanted(number.window, name, first + place) for place, name in enumerate(number.statistics)]
    for cut, by_column in wanted_by_cut.items():
        blocks = _blocks(source.lines[:cut], starts.rows, _nearby_order(source.lines[:cut], starts))
        columns, lines = list(by_column), source.lines[: cut + 1]
        for first in range(0, len(columns), COLUMNS):
            group = columns[first : first + COLUMNS]
            events = _events(source.lines[cut:], [source.cells(column) for column in group], run)
            of_group = [by_column[column] for column in group]
            list(run(partial(_write_block, lines, events, of_group, starts, unit), values, blocks))
            del events


def _write_block(
    lines: Sequence[Timeline],
    events: Events,
    wanted: Sequence[Sequence[_Wanted]],
    all_starts: Starts,
    unit: float,
    values: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Write what is `wanted` of each column of `events`, the last of `lines`, into these `rows` of `values`.

    Each row of `values` has one of `all_starts`. The time since an event is given in this `unit`.
    """
    starts = all_starts.take(rows)
    totals = scratch(len(rows) * NODE_TOTALS).reshape(-1, TOTALS, COLUMNS)
    for window in dict.fromkeys(one.window for own in wanted for one in own):
        total_ranges(events, *walk(lines, starts, window), totals.ravel())
        found = [(column, one) for column, own in enumerate(wanted) for one in own if one.window == window]
        for column in {column for column, one in found if one.statistic.startswith("since")}:
            for total in (MEAN, LEAST, GREATEST):
                totals[:, total, column] = (starts.presents - totals[:, total, column]) / unit
            totals[:, VARIANCE, column] /= unit**2
        places = statistic_places([(column, one.statistic, one.position) for column, one in found])
        kernels.read_totals(totals, places, rows, values, 0, len(rows))


def _events(lines: Sequence[Timeline], columns: Sequence[Cells], run: BlockMap) -> Events:
    """The first of `lines` as events that reach up to `COLUMNS` `columns` of the last, with their blocks totalled."""
    line, last = lines[0], lines[-1]
    if len(lines) == 1:
        ends, reached = np.empty(0, np.int32), _edge_cells(columns, run)
    else:
        count = len(last.ends)
        onto_edges = last.onto_edges(np.arange(count, dtype=np.int32), count)
        totals = total_cells(onto_edges, _edge_cells(columns, run), run)
        ends, reached = line.ends, carry_back(lines[1:-1], totals, run).ravel()
    slots = block_slots(len(line.ends))
    weights = np.empty(0) if line.weights is None else line.weights
    events = Events(line.indptr, weights, ends, reached, scratch(slots * NODE_TOTALS), np.empty(slots))
    in_blocks(total_blocks, (events,), row_blocks(line), run)
    return events


def _edge_cells(columns: Sequence[Cells], run: BlockMap) -> np.ndarray:
    """The flat (edges, `COLUMNS`) cells of up to so many `columns`."""
    count = len(columns[0].rows)
    values, rows = zip(*columns, strict=True)
    cells = scratch(count * COLUMNS)
    arguments = (padded(values, np.float64), padded(rows, np.int32), len(columns), cells)
    in_blocks(kernels.gather_cells, arguments, even_blocks(count, COLUMNS), run)
    return cells


def _nearby_order(lines: Sequence[Timeline], starts: Starts) -> np.ndarray:
    """An order of `starts` in which neighbours read nearby edges beyond `lines`, which are then in the cache.

    That is by the one node that each reaches, or by time if they reach several.
    """
    if not lines or not len(lines[0].ends):
        return np.arange(len(starts.rows))
    if any(line.degrees.max(initial=0) > 1 for line in lines):
        return np.argsort(starts.moments)
    return np.argsort(lines[0].ends.take(lines[0].indptr[starts.rows], mode="clip"))


def _blocks(lines: Sequence[Timeline], rows: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """The places of the target `rows` in this `order`, in blocks that have few walks over `lines`."""
    work = np.full(len(rows), _BLOCK_WALKS / _BLOCK_ROWS)
    for length in range(1, len(lines) + 1):
        most_arrivals = sum(len(line.ends) for line in lines[:length])
        work = np.maximum(work, np.minimum(count_walks(lines[:length])[rows], most_arrivals))
    block_of = np.cumsum(work[order]) // _BLOCK_WALKS
    return np.split(order, np.flatnonzero(np.diff(block_of)) + 1)


def _mix(timelines: Timelines, source: EventCells, plan: MixPlan, run: BlockMap) -> sp.csr_array:
    """The (target nodes, kept features) float32 means of the features in `plan`. Missing cells are left out."""
    lines, cut = source.lines, source.last_changing
    hops = [*lines[:-1], source.inputs.hop_to(plan.input)]
    features, known = kept_features(source.inputs, plan)
    features = expect_sparse(hops[cut + 1 :], features, run)
    mass = expect_dense(hops[cut + 1 :], known.astype(np.float64)[:, None], run)[:, 0]

    def mix_of(starts: Starts, rows: np.ndarray) -> sp.csr_array:
        frontier = walk(lines[: cut + 1], starts.take(rows))
        reached = frontier.advanced(lines[cut], hops[cut].ends, hops[cut].end_count)
        entries = (reached.chances, reached.nodes, reached.indptr.astype(np.int32))
        transit = sp.csr_array(entries, (len(rows), hops[cut].end_count))
        return normalised_mix(transit @ features, transit @ mass)

    every = Starts(np.arange(len(timelines.moments)), timelines.moments, timelines.moments)
    return sp.vstack(list(run(mix_of, every, _blocks(lines[: cut + 1], every.rows, every.rows))), format="csr")
