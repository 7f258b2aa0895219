"""Fit the weights and factors that a plan's scores need, to one stage's input edges."""

import numpy as np
import scipy.sparse as sp

from ..workers import BlockMap
from .factors import als_factors, svd_factors
from .forms import Factors, Fitted, path_hops
from .history import History
from .items import ItemWeights
from .plans import LinkPlan, ScorePlan
from .products import largest_in_rows, top_product
from .stages import Inputs
from .weights import SHRINKAGE, scaled


def fit_scores(plan: LinkPlan, inputs: Inputs, history: History, run: BlockMap) -> Fitted:
    """All that the scores of `plan` fit to the edges of `inputs` and their `history`, computed on `run`."""
    fitter = _Fitter(plan, inputs, history, run)
    numbers = sorted({number for number in plan.fitted_numbers if number is not None})
    return {number: fitter.fit(plan.scores[number]) for number in numbers}


def reaches_new(score: ScorePlan, inputs: Inputs) -> bool:
    """Whether `score` follows a path that can end on a target without any of the edges of `inputs`."""
    return bool(score.steps) and (score.steps[-1].key != inputs.predicted.key or score.steps[-1].backwards)


class _Fitter:
    def __init__(self, plan: LinkPlan, inputs: Inputs, history: History, run: BlockMap) -> None:
        self._inputs, self._history, self._run = inputs, history, run
        self._items = ItemWeights(inputs, plan, run)
        self._targets = inputs.graph.nodes[inputs.predicted.target]

    def fit(self, score: ScorePlan) -> sp.csr_array | Factors:
        top = score.top or 0
        match score.kind:
            case "ridge" | "weighted ridge":
                return self._items.ridge(top)
            case "rp3beta":
                return self._items.rp3beta(top)
            case "item cosine":
                return self._items.cosines(top)
            case "user cosine":
                return self._source_cosines(top)
            case "successors":
                return self._largest(self._history.transitions, top)
            case "predecessors":
                return self._largest(self._history.transitions.T.tocsr(), top)
            case "contemporaries":
                return self._history.era_shares(self._largest)
            case "svd":
                return svd_factors(self._inputs.edges, self._targets.id_hashes, top)
            case "als":
                return als_factors(self._inputs.edges, self._targets.id_hashes, top)
            case _:
                return self._onward(score, top)

    def _largest(self, matrix: sp.csr_array, top: int) -> sp.csr_array:
        return largest_in_rows(matrix, top, self._targets.id_order, self._run)

    def _source_cosines(self, top: int) -> sp.csr_array:
        inputs = self._inputs
        edges = scaled(inputs.edges, rows=(inputs.source_degrees + SHRINKAGE) ** -0.5)
        id_order = inputs.graph.nodes[inputs.predicted.source].id_order
        return top_product([edges, edges.T.tocsr()], top, id_order, self._run, without_self=True)

    def _onward(self, score: ScorePlan, top: int) -> sp.csr_array:
        """The cut product of all but the first hop of a path."""
        hops, degrees = path_hops(score, self._inputs, self._history)[1:], self._inputs.target_degrees
        # Many walks tie, so those to popular targets are preferred. Targets without edges get room of their own.
        onward = self._cut(hops, top, np.sqrt(degrees))
        if reaches_new(score, self._inputs):
            onward += self._cut(hops, top, degrees == 0)
        return onward

    def _cut(self, hops: list[sp.csr_array], top: int, priorities: np.ndarray) -> sp.csr_array:
        """The product of `hops`, taken from the far end, with each row cut to its `top` targets after every hop."""
        product: list[sp.csr_array] = []
        for hop in reversed(hops):
            product = [top_product([hop, *product], top, self._targets.id_order, self._run, priorities=priorities)]
        return product[0]
