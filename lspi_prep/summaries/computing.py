"""Compute the summaries that a plan lists."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from ..kernels.lanes import COLUMNS
from ..kernels.summaries import LARGEST_CELL, LARGEST_RESULT
from ..workers import BlockMap
from . import PathSummaries
from .as_of import summarise_as_of
from .hops import Hop, Hops, count_walks
from .inputs import Inputs
from .mixes import mix_along, most_entries
from .plans import NumberPlan, PathPlan, VectorPlan
from .products import expect_dense
from .statistics import carry_back, last_hop_totals, write_statistics
from .timelines import Timelines

_POSITIONS_AT_ONCE = 16
_SCRATCH_PER_NODE = 400
"""The bytes that the columns in work take for each node of a path's largest type, on two hops together."""
_BYTES_PER_EDGE = 40
"""A hop's ends, rows, weights and probabilities, and the cells that are read beside them."""
_BYTES_PER_EVENT = 90
"""With times: an edge's time, its cells in work, and its part of their blocks."""


def summarise(all_hops: Hops, plan: PathPlan, run: BlockMap) -> PathSummaries:
    """The summaries in `plan`, on the graph of `all_hops`. `run` must be a map over local threads."""
    if isinstance(all_hops, Timelines):
        return summarise_as_of(all_hops, plan, run)
    hops = all_hops.along(plan.path)
    inputs = Inputs(all_hops.graph, plan.steps[-1], hops[-1])
    values = _dense_values(all_hops, plan, inputs, run)
    return plan.named(values, [mix_along(hops, inputs, mix, run) for mix in plan.mixes])


def summary_bytes(all_hops: Hops, plans: Sequence[PathPlan]) -> tuple[int, int]:
    """The most bytes that the summaries in `plans` take in an artifact, and in memory while they are computed."""
    disk = memory = 0
    for plan in plans:
        hops = all_hops.along(plan.path)
        inputs = Inputs(all_hops.graph, plan.steps[-1], hops[-1])
        entries = sum(most_entries(hops, inputs, mix) for mix in plan.mixes)
        stored = len(hops[0].degrees) * (4 * plan.width + 8) + 8 * entries
        scratch = 3 * 8 * entries + _BYTES_PER_EDGE * sum(len(hop.ends) for hop in hops)
        if plan.numbers or plan.vectors:
            scratch += _SCRATCH_PER_NODE * max(max(len(hop.degrees), hop.end_count) for hop in hops)
        if isinstance(all_hops, Timelines):
            scratch += _BYTES_PER_EVENT * max(len(hop.ends) for hop in hops)
        disk += stored
        memory = max(memory, stored + scratch)
    return disk, memory


def _dense_values(all_hops: Hops, plan: PathPlan, inputs: Inputs, run: BlockMap) -> np.ndarray:
    """The (start nodes, `plan.width`) float32 dense columns of `plan`, which are computed a few at a time."""
    hops = all_hops.along(plan.path)
    values = np.empty((len(hops[0].degrees), plan.width), np.float32)
    if "count" in plan.counts:
        values[:, plan.counts.index("count")] = np.minimum(count_walks(hops), LARGEST_RESULT)
    if "distinct" in plan.counts:
        values[:, plan.counts.index("distinct")] = np.diff(plan.steps[0].matrix(all_hops.graph).indptr)
    filled = len(plan.counts)
    for numbers in _number_groups(plan):
        columns = [inputs.numbers(number.input) for number in numbers]
        totals = carry_back(hops[:-1], last_hop_totals(inputs.hop_to(numbers[0].input), columns, run), run)
        wanted = [(column, statistic) for column, number in enumerate(numbers) for statistic in number.statistics]
        write_statistics(totals, wanted, values, filled, run)
        filled += len(wanted)
        del totals
    for vector in plan.vectors:
        for means in _vector_means(hops, inputs, vector, run):
            values[:, filled : filled + means.shape[1]] = np.clip(means, -LARGEST_RESULT, LARGEST_RESULT, out=means)
            filled += means.shape[1]
    return values


def _number_groups(plan: PathPlan) -> Iterator[list[NumberPlan]]:
    """The numbers of `plan` in order, in groups of at most `COLUMNS` that stand in one table."""
    for _, in_one_place in groupby(plan.numbers, lambda number: number.input.place):
        numbers = list(in_one_place)
        for first in range(0, len(numbers), COLUMNS):
            yield numbers[first : first + COLUMNS]


def _vector_means(hops: Sequence[Hop], inputs: Inputs, plan: VectorPlan, run: BlockMap) -> Iterator[np.ndarray]:
    hops = [*hops[:-1], inputs.hop_to(plan.input)]
    vectors = inputs.vectors(plan.input, plan.width)
    arriving = expect_dense(hops, np.ones((vectors.shape[0], 1)), run)
    for first in range(0, plan.width, _POSITIONS_AT_ONCE):
        part = vectors[:, first : min(first + _POSITIONS_AT_ONCE, plan.width)]
        cells = part.astype(np.float64) if isinstance(part, np.ndarray) else part.astype(np.float64).toarray()
        np.clip(cells, -LARGEST_CELL, LARGEST_CELL, out=cells)
        missing, mass = np.isnan(cells), arriving
        if missing.any():
            cells[missing] = 0
            mass = expect_dense(hops, (~missing).astype(np.float64), run)
        means = expect_dense(hops, cells, run)
        means /= np.where(mass > 0, mass, np.nan)
        yield means
