"""What a row of a target type with times sees along a meta-path. Nothing here needs a compiled kernel.

A row's first hop is its own edges as of its own time. Its later hops run on a snapshot that it shares with other rows.
The nodes in the middle of the path are copied once for each snapshot whose rows reach them, so that one chain of
matrices serves all rows.
"""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ..graph import Graph
from ..graph.snapshots import edge_rows_of, existing_from
from .syntax import MetaPath, Step

_DOUBLING_UNTIL = 16
"""The numbers of rows at which snapshots are taken double up to this one, and then grow by a quarter."""


class CopiedSize(NamedTuple):
    """The size of `hops_as_of`: the `nodes` before the first hop and after each, and at most so many `edges` in all."""

    nodes: list[int]
    edges: int


class _Edges(NamedTuple):
    """The (edges,) `starts`, `ends` and any `weights` of a step, and the `times` from which they exist."""

    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray | None
    times: np.ndarray


class _Block(NamedTuple):
    """One snapshot's edges of one `hop`, between the numbers that `hops_as_of` gives. A pair may repeat.

    Attributes:
        hop: The hop's place in the path, from 0.
        starts: (edges,) row numbers.
        ends: (edges,) column numbers.
        weights: (edges,) weights, or True throughout if there are none.
        columns: How many columns the hop has, with those of all earlier snapshots.
    """

    hop: int
    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray
    columns: int


_sizes: WeakKeyDictionary[Graph, dict[MetaPath, CopiedSize]] = WeakKeyDictionary()


def has_dated_target(graph: Graph) -> bool:
    """Whether `graph` predicts nodes, each at its own time."""
    return graph.task.uses_summaries and graph.nodes[graph.target].time is not None


def is_dated(graph: Graph, path: MetaPath) -> bool:
    """Whether `path` starts on a target of `graph` that has times, so that each row walks it as of its own."""
    return has_dated_target(graph) and path.node_type == graph.target


def has_walks_in_time(graph: Graph, path: MetaPath) -> bool:
    """Whether any row has a walk, along a `path` that `is_dated`, whose edges all exist by the row's own time."""
    complete_from = np.full(graph.nodes[path.end_type].count, -np.inf)
    for step in reversed(path.steps):
        edges = _edges_of(graph, step)
        through_edge = np.maximum(edges.times, complete_from[edges.ends])
        complete_from = np.full(graph.nodes[step.start].count, np.inf)
        np.minimum.at(complete_from, edges.starts, through_edge)
    return bool((complete_from <= graph.nodes[path.node_type].times).any())


def snapshot_times(times: np.ndarray) -> np.ndarray:
    """The time of the snapshot that each row uses, given the (rows,) `times` of all target rows.

    It is the time of the m-th earliest row, where m is the largest of 1, 2, 4, 8, 16, 20, 25, 31 and so on that is at
    most the number of rows that exist at the row's own time. So no later row has a part in it.
    """
    steps = [1]
    while steps[-1] < len(times):
        steps.append(2 * steps[-1] if steps[-1] < _DOUBLING_UNTIL else steps[-1] + steps[-1] // 4)
    taken = np.sort(times)[[step - 1 for step in steps if step <= len(times)]]
    return taken[np.searchsorted(taken, times, side="right") - 1]


def hops_as_of(graph: Graph, path: MetaPath, rows: np.ndarray | None = None) -> list[sp.csr_array]:
    """The weights along a `path` that `is_dated`, as each row sees them.

    Args:
        graph: The graph.
        path: The meta-path.
        rows: The target rows that are to have edges, of shape (rows,). The default is all of them.

    Returns:
        A matrix for each hop, with sorted indices. The first has a row for each target node, and the last a column for
        each node of the end type. All other rows and columns are copies of nodes.
    """
    blocks: list[list[_Block]] = [[] for _ in path.steps]
    for block in _blocks(graph, path, rows):
        blocks[block.hop].append(block)
    hops = []
    row_count = graph.nodes[path.node_type].count
    while blocks:
        hops.append(_joined(blocks.pop(0), row_count))
        row_count = hops[-1].shape[1]
    return hops


def copied_size(graph: Graph, path: MetaPath) -> CopiedSize:
    """How large `hops_as_of` is for all rows of `graph` along `path`, found without holding it."""
    known = _sizes.setdefault(graph, {})
    if path not in known:
        nodes = [graph.nodes[path.node_type].count] + [0] * len(path.steps)
        edges = 0
        for block in _blocks(graph, path, None):
            nodes[block.hop + 1] = block.columns
            edges += len(block.starts)
        known[path] = CopiedSize(nodes, edges)
    return known[path]


def _blocks(graph: Graph, path: MetaPath, rows: np.ndarray | None) -> Iterator[_Block]:
    """The edges that the `rows` of each snapshot follow along `path`, snapshot by snapshot and hop by hop."""
    times = graph.nodes[path.node_type].times
    if rows is None:
        rows = np.arange(len(times))
    snapshots = snapshot_times(times)[rows]
    step_edges = [_edges_of(graph, step) for step in path.steps]
    exists_for_its_row = step_edges[0].times <= times[step_edges[0].starts]
    copies = [0] * len(path.steps)
    for snapshot in np.unique(snapshots):
        reached = np.zeros(len(times), bool)
        reached[rows[snapshots == snapshot]] = True
        numbers = np.arange(len(times), dtype=np.int32)
        for hop, (step, edges) in enumerate(zip(path.steps, step_edges, strict=True)):
            exists = exists_for_its_row if hop == 0 else edges.times <= snapshot
            followed = np.flatnonzero(exists & reached[edges.starts])
            starts, ends = numbers[edges.starts[followed]], edges.ends[followed]
            weights = np.ones(len(followed), bool) if edges.weights is None else edges.weights[followed]
            columns = graph.nodes[step.end].count
            if hop < len(path.steps) - 1:
                reached = np.zeros(columns, bool)
                reached[ends] = True
                numbers = np.cumsum(reached, dtype=np.int32) + (copies[hop] - 1)
                copies[hop] += int(np.count_nonzero(reached))
                ends, columns = numbers[ends], copies[hop]
            yield _Block(hop, starts, ends, weights, columns)


def _edges_of(graph: Graph, step: Step) -> _Edges:
    relation = graph.relation(step.key)
    rows = edge_rows_of(relation)
    starts, ends = (rows.targets, rows.sources) if step.backwards else (rows.sources, rows.targets)
    return _Edges(starts, ends, rows.weights, existing_from(graph, relation, rows))


def _joined(blocks: list[_Block], row_count: int) -> sp.csr_array:
    """The matrix of one hop's `blocks`. Repeats of a pair count once, or add up where they have weights."""
    starts = np.concatenate([block.starts for block in blocks])
    ends = np.concatenate([block.ends for block in blocks])
    weights = np.concatenate([block.weights for block in blocks])
    shape = (row_count, max(blocks[-1].columns, 1))  # the kernels need a node of every type, even one without edges
    return sp.coo_array((weights, (starts, ends)), shape).tocsr()
