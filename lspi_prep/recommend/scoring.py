"""Compute a plan's scores on some input edges, and find and score each source's candidates."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..graph import Graph
from ..kernels.shortlists import fill_up
from ..paths.candidates import best_targets, pair_scores
from ..reporting import Progress
from ..workers import BlockMap, block_map
from . import SERVING, CandidateBlock, Stage
from .factors import dot_products
from .fitting import fit_scores, reaches_new
from .forms import Factors, Fitted, forms_of
from .history import History
from .plans import LinkPlan
from .stages import SAMPLED_SOURCES, Inputs, StageInputs, stages_of

NEW_TARGETS = 3
"""How many targets without edges a path nominates, if it can reach them."""
_LEAST_BLOCK, _MOST_BLOCKS = 1 << 15, 32
"""A block has the first number of sources, or more where there would be more blocks than the second."""


class FittedScores:
    """The scores of `plan`, computed from `inputs` on `run`. `fitted` holds their weights and factors."""

    def __init__(self, inputs: Inputs, plan: LinkPlan, run: BlockMap) -> None:
        self._inputs = inputs
        self._plan = plan
        self._run = run
        self._targets = inputs.graph.nodes[inputs.predicted.target]
        self._is_new = inputs.target_degrees == 0
        history = History(inputs)
        self.fitted = fit_scores(plan, inputs, history, run)
        self._scores = forms_of(plan, inputs, history, self.fitted)

    def at(self, sources: np.ndarray, indptr: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The (pairs, scores) float32 scores of each of `sources` with its `targets`, which `indptr` delimits."""
        columns = np.empty((len(self._scores), len(targets)), np.float32)
        for column, score in zip(columns, self._scores, strict=True):
            if isinstance(score, Factors):
                column[:] = dot_products(score, sources, indptr, targets)
            elif isinstance(score, list):
                column[:] = pair_scores(score, sources, indptr, targets, self._run, normalise=False)
            else:
                column[:] = score[targets]
        return np.ascontiguousarray(columns.T)

    def candidates(self, sources: np.ndarray) -> CandidateBlock:
        """The scored candidates of the ascending rows `sources`."""
        excluded = self._inputs.excluded[sources]
        nominated = sp.csr_array(excluded.shape, dtype=bool)
        for plan, score in zip(self._plan.scores, self._scores, strict=True):
            if isinstance(score, np.ndarray) and plan.span is not None:
                nominated = self._filled_up(nominated, excluded, self._best_first(score), plan.nominated, 0)
            elif isinstance(score, list) and plan.nominated:
                hops = [score[0][sources], *score[1:]]
                nominated += self._best(hops, excluded, plan.nominated)
                if reaches_new(plan, self._inputs) and self._is_new.any():
                    nominated += self._best(hops, excluded, NEW_TARGETS, self._is_new)
        always = max(plan.nominated for plan in self._plan.scores if plan.kind == "popularity" and plan.span is None)
        popular = self._best_first(self._inputs.target_degrees)
        pairs = self._filled_up(nominated, excluded, popular, always, self._plan.least_candidates)
        return CandidateBlock(sources, pairs.indptr, pairs.indices, self.at(sources, pairs.indptr, pairs.indices))

    def _best(
        self, hops: list[sp.csr_array], excluded: sp.csr_array, top: int, among: np.ndarray | None = None
    ) -> sp.csr_array:
        """A bool matrix of each row's `top` targets under `hops`. The mask `among` limits the targets."""
        order = self._targets.id_order
        kept = best_targets(hops, excluded, top, self._run, normalise=False, factors=among, id_order=order)
        return sp.csr_array((np.ones(len(kept.indices), bool), kept.indices, kept.indptr), excluded.shape)

    def _filled_up(
        self, nominated: sp.csr_array, excluded: sp.csr_array, order: np.ndarray, always: int, least: int
    ) -> sp.csr_array:
        """`nominated` with sorted int32 columns, and with the first targets in `order` that are not `excluded`.

        A row gets `always` of those, and more until it has `least` entries.
        """
        rows, count = excluded.shape
        indptr = np.zeros(rows + 1, np.int64)
        targets = np.empty(nominated.nnz + rows * max(always, least), np.int32)
        given = nominated.indptr.astype(np.int64), nominated.indices.astype(np.int32)
        barred = excluded.indptr.astype(np.int64), excluded.indices.astype(np.int32)
        fill_up(*given, *barred, order, always, least, np.zeros(count, np.int64), indptr, targets)
        pairs = sp.csr_array((np.ones(indptr[-1], bool), targets[: indptr[-1]], indptr.astype(np.int32)), (rows, count))
        pairs.sort_indices()
        return pairs

    def _best_first(self, scores: np.ndarray) -> np.ndarray:
        """The targets that exist, by their descending (targets,) `scores` and then by id."""
        order = self._targets.id_order
        rows = np.arange(self._targets.count, dtype=np.int32) if order is None else order.rows
        rows = rows[self._inputs.existing(self._inputs.predicted.target)[rows]]
        return rows[np.argsort(-scores[rows], kind="stable")]


def scored_stages(
    graph: Graph, whole: Graph, plan: LinkPlan, threads: int | None, progress: Progress
) -> Iterator[tuple[Stage, Iterator[CandidateBlock], Fitted]]:
    """Each stage of `plan` with the blocks of its candidates, which must be read before the next stage is asked for.

    The stage `serving` also gives what was fitted to it, and the others give nothing.

    Args:
        graph: The graph with only the training edges.
        whole: The graph with every known edge.
        plan: The scores.
        threads: How many local threads to use. None uses every core.
        progress: Called with a stage's name, the sources done and the sources in all.
    """

    def blocks_of(scores: FittedScores, sources: np.ndarray, title: str) -> Iterator[CandidateBlock]:
        size = max(_LEAST_BLOCK, len(sources) // _MOST_BLOCKS + 1)
        for start in range(0, len(sources), size):
            yield scores.candidates(sources[start : start + size])
            progress(title, min(start + size, len(sources)), len(sources))

    def scored(stage: StageInputs, run: BlockMap) -> tuple[Stage, Iterator[CandidateBlock], Fitted]:
        if not len(stage.sources):
            return stage.stage, iter(()), {}
        title = f"Scoring candidates, {stage.name}"
        progress(title, 0, len(stage.sources))
        scores = FittedScores(stage.inputs, plan, run)
        return stage.stage, blocks_of(scores, stage.sources, title), scores.fitted if stage.name == SERVING else {}

    with block_map(threads) as run:
        for stage in stages_of(graph, whole, plan):
            yield scored(stage, run)


def candidate_bytes(whole: Graph, plan: LinkPlan) -> tuple[int, int]:
    """About how many bytes of disk, and of memory, the stages of `plan` take for the `whole` graph."""
    sources, targets = Inputs(whole).predicted.matrix.shape
    edges = sum(relation.matrix.nnz for relation in whole.relations)
    # The scores' nominations overlap: about half of them are distinct.
    per_source = min(max(sum(score.nominated for score in plan.scores) // 2, plan.least_candidates), targets)
    pair_bytes = 4 * (1 + len(plan.scores))
    scored = sources + (len(plan.stage_names) - 1) * min(sources, SAMPLED_SOURCES)
    disk = scored * per_source * pair_bytes + 12 * len(plan.stage_names) * (sources + targets)
    block = min(sources, max(_LEAST_BLOCK, sources // _MOST_BLOCKS)) * per_source * pair_bytes
    weights = 12 * targets * min(plan.neighbors, targets)
    return disk + 3 * weights, 3 * block + 3 * weights + edges * (112 + 8 * len(plan.scores))
