"""Weights between targets, which turn a source's edges into scores: a ridge, RP3beta and cosines.

Each is a sparse (targets, targets) matrix whose row `j` says what an edge to `j` adds to the score of each target.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from ..kernels.ridge import Regressions, solve_block
from ..paths.candidates import best_targets
from ..tasks.held_edges import edges_of
from ..tasks.link_parts import draw_pairs
from ..workers import BlockMap
from .planning import step_budget
from .plans import LinkPlan
from .products import largest_in_rows, top_product
from .stages import Inputs
from .weights import SHRINKAGE, scaled

BETA = 0.4
"""RP3beta divides by a target's degree to this power."""
_LEAST_RIDGE_ENTRIES, _RIDGE_ENTRIES_PER_EDGE = 150_000_000, 16
"""The regressions' Gram matrices have at most the first number of entries in all, or the second for each edge."""
_LEAST_GRAM_ENTRIES, _GRAM_ENTRIES_PER_EDGE = 1 << 23, 8
"""A thread holds the first number of Gram entries at a time, or the second for each edge if that is more."""
_HISTORY_SEED = -5


class ItemWeights:
    """Computes the weights between the targets of `inputs` under `plan`, on `run`."""

    def __init__(self, inputs: Inputs, plan: LinkPlan, run: BlockMap) -> None:
        self._inputs = inputs
        self._plan = plan
        self._run = run
        self._id_order = inputs.graph.nodes[inputs.predicted.target].id_order
        self._ridges: dict[int, sp.csr_array] = {}

    def ridge(self, top: int) -> sp.csr_array:
        """Each target's `top` largest weights in the ridge regressions of other targets on their nearest by cosine."""
        if top not in self._ridges:
            self._ridges[top] = largest_in_rows(self._regressions, top, self._id_order, self._run)
        return self._ridges[top]

    @cached_property
    def _regressions(self) -> sp.csr_array:
        neighbors = self._regressors()
        shared = Regressions.of(self._histories, self._holders, neighbors, self._plan.penalty)
        entries = np.cumsum(np.diff(neighbors.indptr).astype(np.int64) ** 2)
        per_block = max(_LEAST_GRAM_ENTRIES, _GRAM_ENTRIES_PER_EDGE * self._histories.nnz)
        starts = np.flatnonzero(np.diff(entries // per_block, prepend=-1))
        weights = np.concatenate(list(self._run(solve_block, shared, pairwise([*starts, len(entries)]))))
        return sp.csr_array((weights, neighbors.indices, neighbors.indptr), neighbors.shape).T.tocsr()

    def _regressors(self) -> sp.csr_array:
        """Each target's nearest others. Their number grows as the root of its degree, which bounds the work."""
        cosines, edges = self._cosines, self._histories.nnz
        entries_per_edge = max(_LEAST_RIDGE_ENTRIES / max(edges, 1), _RIDGE_ENTRIES_PER_EDGE)
        allowed = np.sqrt(entries_per_edge * np.diff(self._holders.indptr))
        nearest = best_targets(
            [cosines], None, self._plan.neighbors, self._run, normalise=False, id_order=self._id_order
        )
        lengths = np.diff(nearest.indptr)
        ranks = np.arange(1, len(nearest.indices) + 1) - np.repeat(nearest.indptr[:-1], lengths)
        kept = sp.csr_array((ranks <= np.repeat(allowed, lengths), nearest.indices, nearest.indptr), cosines.shape)
        kept.eliminate_zeros()
        return kept.sorted_indices()

    def cosines(self, top: int) -> sp.csr_array:
        """Each target's `top` shrunk cosines with other targets."""
        return largest_in_rows(self._cosines, top, self._id_order, self._run)

    def rp3beta(self, top: int) -> sp.csr_array:
        """Each target's `top` chances of reaching another through a source, over that one's degree to `BETA`."""
        degrees = np.maximum(np.diff(self._holders.indptr), 1)
        lengths = np.maximum(np.diff(self._histories.indptr), 1)
        hops = [scaled(self._holders, rows=1 / degrees), scaled(self._histories, 1 / lengths, degrees**-BETA)]
        return top_product(hops, top, self._id_order, self._run, without_self=True)

    @cached_property
    def _cosines(self) -> sp.csr_array:
        tops = [score.top or 0 for score in self._plan.scores if score.kind == "item cosine"]
        scales = (np.diff(self._holders.indptr) + SHRINKAGE) ** -0.5
        hops = [scaled(self._holders, rows=scales), scaled(self._histories, columns=scales)]
        return top_product(hops, max(self._plan.neighbors, *tops), self._id_order, self._run, without_self=True)

    @cached_property
    def _histories(self) -> sp.csr_array:
        """The edges, but only a sample of those of the most active sources if their pairs would be too many."""
        inputs = self._inputs
        degrees = inputs.source_degrees.astype(np.float64)
        most = degrees.max(initial=0)
        while (np.minimum(degrees, most) ** 2).sum() > step_budget(inputs.edges.nnz):
            most *= 0.9
        if most == degrees.max(initial=0):
            return inputs.edges
        ends = edges_of(inputs.predicted)
        kept = draw_pairs(inputs.graph, inputs.predicted, ends, _HISTORY_SEED) * degrees[ends[0]] < most
        histories = inputs.edges.copy()
        histories.data[~kept] = 0
        histories.eliminate_zeros()
        return histories

    @cached_property
    def _holders(self) -> sp.csr_array:
        return self._histories.T.tocsr()
