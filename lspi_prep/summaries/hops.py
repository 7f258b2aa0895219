"""A path's hops as lists of edges by start node, in which every row of an edge table is an edge of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..graph import Graph
from ..paths.syntax import MetaPath, Step

_LEAST_WEIGHT = 1e-30
"""The least weight of an edge, as a share of its node's largest, so that a walk's probability does not underflow."""
_SCANS_PER_SORT = 8
"""Sorting a relation's edges costs about as much as so many scans for those of a few nodes."""


@dataclass(frozen=True, eq=False)
class Hop:
    """The edges of one step, sorted by the node that they leave.

    Attributes:
        indptr: (start nodes + 1,) where each node's edges start.
        ends: (edges,) int32, the node that each edge leads to.
        end_count: The number of end nodes.
        weights: (edges,) positive float64 weights, or None if all are 1.
        rows: (edges,) int32, each edge's place in the relation's `EdgeRows`, or None if it has none.
    """

    indptr: np.ndarray
    ends: np.ndarray
    end_count: int
    weights: np.ndarray | None
    rows: np.ndarray | None

    @cached_property
    def degrees(self) -> np.ndarray:
        """The (start nodes,) numbers of edges."""
        return np.diff(self.indptr)

    @cached_property
    def shares_ends(self) -> bool:
        """Whether any two edges lead to the same node."""
        if len(self.ends) > self.end_count:
            return True
        reached = np.zeros(self.end_count, bool)
        reached[self.ends.astype(np.intp)] = True  # NumPy converts an index array more slowly itself
        return int(np.count_nonzero(reached)) < len(self.ends)

    @cached_property
    def chances(self) -> np.ndarray:
        """The (edges,) float64 probabilities with which a random walk takes each edge (Eq. 6)."""
        if self.weights is None:
            return np.repeat(1 / np.maximum(self.degrees, 1), self.degrees)
        starts, lengths = self.indptr[:-1][self.degrees > 0], self.degrees[self.degrees > 0]
        largest = np.repeat(np.maximum.reduceat(self.weights, starts), lengths)
        weights = np.maximum(self.weights / largest, _LEAST_WEIGHT)
        return weights / np.repeat(np.add.reduceat(weights, starts), lengths)

    @cached_property
    def transit(self) -> sp.csr_array:
        """The (start nodes, end nodes) matrix of `chances`, with an entry per edge."""
        return self.matrix(self.chances)

    def matrix(self, values: np.ndarray | None = None) -> sp.csr_array:
        """The (start nodes, end nodes) matrix of the (edges,) `values`, or of ones. It shares this hop's arrays."""
        values = np.ones(len(self.ends)) if values is None else values
        return sp.csr_array((values, self.ends, self.indptr), (len(self.degrees), self.end_count))

    def onto_edges(self, rows: np.ndarray, count: int) -> Hop:
        """The same hop, ending on the (edges,) `rows` of a table of `count` edges instead of on nodes."""
        return Hop(self.indptr, rows, count, self.weights, None)


class Hops:
    """The hops of one `graph`. Each is sorted once, however many paths take it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._known: dict[Step, Hop] = {}
        self._scans = Counter[Step]()

    def along(self, path: MetaPath) -> Sequence[Hop]:
        """The hop of each step of `path`."""
        return [self._whole_hop(step) for step in path.steps]

    def leaving(self, step: Step, nodes: np.ndarray) -> tuple[Hop, np.ndarray]:
        """A hop of `step` with at least the edges that leave the distinct `nodes`, and the row of each node in it.

        The first few calls for a step only scan its edges. Later ones share the whole hop, which takes a sort.
        """
        self._scans[step] += 1
        if step not in self._known and self._scans[step] <= _SCANS_PER_SORT:
            return self._make_hop(step, nodes), np.arange(len(nodes))
        return self._whole_hop(step), nodes

    def _whole_hop(self, step: Step) -> Hop:
        if step not in self._known:
            self._known[step] = self._make_hop(step)
        return self._known[step]

    def _make_hop(self, step: Step, nodes: np.ndarray | None = None) -> Hop:
        return _hop(self.graph, step, nodes)


def hops_from(graph: Graph, path: MetaPath, starts: np.ndarray) -> list[Hop]:
    """The hops of `path` with only the edges that a walk from the nodes `starts` can take.

    The first hop has a row for each of `starts`, and each later one for each node that the hop before it reaches, in
    ascending order. Only the last hop's ends are rows of `graph`.
    """
    hops = []
    for step in path.steps[:-1]:
        hop = _hop(graph, step, starts)
        starts, places = np.unique(hop.ends, return_inverse=True)
        hops.append(replace(hop, ends=places.astype(np.int32), end_count=len(starts)))
    return [*hops, _hop(graph, path.steps[-1], starts)]


def count_walks(hops: Sequence[Hop]) -> np.ndarray:
    """The (start nodes,) float64 numbers of walks along `hops`."""
    counts = hops[-1].degrees.astype(np.float64)
    for hop in reversed(hops[:-1]):
        counts = hop.matrix() @ counts
    return counts


def _hop(graph: Graph, step: Step, nodes: np.ndarray | None = None) -> Hop:
    """The hop of `step` from the distinct `nodes`, with a row for each, or else from all."""
    relation, end_count = graph.relation(step.key), graph.nodes[step.end].count
    table = relation.rows
    if table is None:
        matrix = step.matrix(graph, nodes)
        ends = matrix.indices.astype(np.int32, copy=False)
        return Hop(_narrow(matrix.indptr), ends, end_count, matrix.data if relation.weighted else None, None)
    starts, ends = (table.targets, table.sources) if step.backwards else (table.sources, table.targets)
    if nodes is None:
        indptr, rows = group_by_start(starts, graph.nodes[step.start].count)
    else:
        leaving, places = edges_leaving(starts, graph.nodes[step.start].count, nodes)
        indptr, order = group_by_start(places, len(nodes))
        rows = leaving[order]
    weights = None if table.weights is None else table.weights[rows].astype(np.float64, copy=False)
    return Hop(indptr, ends[rows], end_count, weights, rows)


def edges_leaving(starts: np.ndarray, count: int, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The int32 numbers of the edges whose `starts` are among the distinct `nodes` of `count`, and each one's place."""
    places = np.full(count, -1, np.int32)
    places[nodes] = np.arange(len(nodes))
    leaving = np.flatnonzero((places >= 0)[starts]).astype(np.int32)
    return leaving, places[starts[leaving]]


def group_by_start(starts: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort edges stably by their (edges,) `starts` among `count` nodes. Returns the int32 offsets and the order."""
    numbers = np.arange(len(starts), dtype=np.int32)
    # SciPy's conversion to CSR is a counting sort.
    grouped = sp.coo_array((np.ones(len(numbers), bool), (starts, numbers)), (count, len(starts))).tocsr()
    return _narrow(grouped.indptr), grouped.indices.astype(np.int32, copy=False)


def _narrow(indptr: np.ndarray) -> np.ndarray:
    """Row offsets as int32, which the limit on edges allows, so that SciPy does not widen the indices beside them."""
    return indptr.astype(np.int32, copy=False)
