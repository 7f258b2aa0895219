"""What selection on a meta-path would cost, estimated from the graph alone, and what a build may spend unasked.

The unit is the work of following one edge, of which a core does about 300 million a second.
"""

import numpy as np
import scipy.sparse as sp

from ..graph import Graph
from ..settings import DEFAULT_TOP_T
from .dated import has_dated_target
from .syntax import MetaPath, Step
from .transit import row_normalised, walks_after

LEAST_BUDGET = 1_000_000_000
"""What any path may cost, however small the graph and however little the path adds."""
BUDGET_PER_NODE = 30_000
"""Beyond that, what the path with the best signal may cost for each node that it starts from."""
BUDGETS_IN_ALL = 3
"""All the chosen paths together may cost so many times what one may."""
DATED_BUDGET = 500_000_000
"""What all the paths of a target with times may cost together, since its summaries take time too."""
_SAMPLED_ROWS = 256
_MOST_SAMPLED_WALKS = 20_000
"""The last hop is looked at on a sample only if a row has at most so many walks to its start."""
_SWEPT_ROWS, _COUNTED_ROWS = 16, 512
"""Where rows reach most of the graph, so many share the cost of an edge: in selection, and in counting degrees."""
_CANDIDATE = 8
"""The cost of bounding or scoring one candidate's cosine."""
_USUAL_COSINE = 1 / 3
_COPIES = 10
"""About how many snapshots hold an edge of a later hop."""
_COPIED_EDGE = 20
"""The cost of copying an edge for a snapshot."""
_KEPT_EDGE = 20
"""The cost of ranking and writing a kept neighbour."""


class Efforts:
    """Estimates the cost of paths in a `graph`, in time linear in its edges. Paths share their common first steps."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._arrivals: dict[tuple[Step, ...], np.ndarray] = {}

    def budget(self, path: MetaPath, worth: float = 1.0) -> float:
        """What `path` may cost, given its `worth` from 0 to 1 beside the best path."""
        if self._is_dated(path):
            return DATED_BUDGET
        return max(LEAST_BUDGET, worth * BUDGET_PER_NODE * self._graph.nodes[path.node_type].count)

    def whole_budget(self, path: MetaPath) -> float:
        """What all the chosen paths may cost that start on the same type as `path`."""
        return DATED_BUDGET if self._is_dated(path) else BUDGETS_IN_ALL * self.budget(path)

    def of_degrees(self, path: MetaPath) -> float:
        """The cost of counting the exact degrees of `path`."""
        effort = sum(self._followed(path, hop, _COUNTED_ROWS) for hop in range(len(path.steps)))
        for hop, step in enumerate(path.steps):
            edges = step.matrix(self._graph).nnz
            effort += edges
            if self._is_dated(path):
                effort += _COPIED_EDGE * min(self._walks(path, hop), _COPIES * edges)
        return effort

    def of(self, path: MetaPath) -> float:
        """The cost of counting the degrees of `path` and of selecting on it."""
        nodes, last = self._graph.nodes[path.node_type], len(path.steps) - 1
        effort = self.of_degrees(path) + sum(self._followed(path, hop, _SWEPT_ROWS) for hop in range(last))
        effort += _KEPT_EDGE * min(self._walks(path, last), nodes.count * DEFAULT_TOP_T)
        per_candidate = _CANDIDATE if path.is_closed and nodes.features is not None else 1
        pairs = nodes.count * self._graph.nodes[path.end_type].count
        candidates = min(self._walks(path, last), pairs / _SWEPT_ROWS)
        last_hop = self._followed(path, last, _SWEPT_ROWS) + per_candidate * candidates
        walks_before = self._walks(path, last - 1) / nodes.count if last else 1
        if last_hop > effort / 4 and walks_before <= _MOST_SAMPLED_WALKS:
            last_hop = min(last_hop, _CANDIDATE * nodes.count * self._searched_edges(path, per_candidate > 1))
        return effort + last_hop

    def _is_dated(self, path: MetaPath) -> bool:
        return has_dated_target(self._graph) and path.node_type == self._graph.target

    def _followed(self, path: MetaPath, hop: int, sharing_rows: int) -> float:
        """The edges that all rows follow on a `hop`: walk by walk, or else all of them once for so many rows."""
        rows = self._graph.nodes[path.node_type].count
        return min(self._walks(path, hop), rows * path.steps[hop].matrix(self._graph).nnz / sharing_rows)

    def _walks(self, path: MetaPath, hop: int) -> float:
        return float(self._arriving(path.steps[: hop + 1]).sum(dtype=np.float64))

    def _arriving(self, steps: tuple[Step, ...]) -> np.ndarray:
        """How many walks along `steps` end on each node."""
        if steps not in self._arrivals:
            hop = steps[-1].matrix(self._graph)
            leaving = self._arriving(steps[:-1]) if len(steps) > 1 else np.ones(hop.shape[0])
            self._arrivals[steps] = walks_after(hop, leaving).astype(np.float32)
        return self._arrivals[steps]

    def _searched_edges(self, path: MetaPath, by_cosine: bool) -> float:
        """How many edges of the last hop a bounded search reads for a row, on average over a sample.

        It reads the lists by falling share, until those left cannot reach the share that the T-th candidate has.
        """
        rows = np.argsort(self._graph.nodes[path.node_type].id_hashes, kind="stable")[:_SAMPLED_ROWS]
        lists = sp.eye_array(self._graph.nodes[path.node_type].count, format="csr")[rows]
        for step in path.steps[:-1]:
            reached = np.unique(lists.indices)
            lists = lists[:, reached] @ row_normalised(step.matrix(self._graph)[reached])
        all_lengths, read = np.diff(path.steps[-1].matrix(self._graph).indptr), 0
        for start, end in zip(lists.indptr[:-1], lists.indptr[1:], strict=True):
            lengths = all_lengths[lists.indices[start:end]]
            shares = lists.data[start:end][lengths > 0] / lengths[lengths > 0]
            order = np.argsort(-shares)
            shares, lengths = shares[order], lengths[lengths > 0][order]
            if lengths.sum() > DEFAULT_TOP_T:
                threshold = shares[np.searchsorted(np.cumsum(lengths), DEFAULT_TOP_T)]
                if by_cosine:
                    threshold *= _USUAL_COSINE
                else:  # in the last list all candidates tie, so its first ones win
                    lengths[-1] = min(lengths[-1], DEFAULT_TOP_T)
                lengths = lengths[np.cumsum(shares[::-1])[::-1] >= threshold]
            read += int(lengths.sum())
        return read / len(rows)
