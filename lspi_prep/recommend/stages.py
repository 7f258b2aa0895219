"""The input edges of each stage, and the edges that it is to find."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..graph import Graph, Relation
from ..graph.hashing import uniform
from ..paths.syntax import Step
from ..tasks import DatedLinks, Links
from ..tasks.held_edges import edges_of
from ..tasks.link_cuts import Start, cut_off, events_of, existing_nodes, latest_start, own_starts
from ..tasks.link_parts import draw_pairs
from . import SERVING, TEST, VALIDATION, Stage
from .features import crosses_features, feature_edges
from .plans import LinkPlan
from .weights import scaled

FIT_SHARE = 0.2
"""The share of the training edges that a fit stage is to find. The shares of the folds do not overlap."""
CUT_SHARE = 0.15
"""With times, the share of its edges that a fit stage with one cut for everyone is to find."""
COLD_SHARE = 0.02
"""The share of the sources, and of the targets, that lose all their edges in a fit stage."""
SAMPLED_SOURCES = 20_000
"""The most sources of any stage but `serving`."""
_FIT_SEED, _COLD_SEED, _SAMPLE_SEED = -2, -3, -4
"""No usual split has these seeds, so the draws are independent of the split."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A `graph` with a link task, whose edges are all that some scores may see, and the `moment` of the prediction."""

    graph: Graph
    moment: float = np.inf

    @cached_property
    def predicted(self) -> Relation:
        """The relation to predict."""
        return self.graph.relation(links_of(self.graph).relation)

    @cached_property
    def edges(self) -> sp.csr_array:
        """The (sources, targets) float32 matrix with a 1 for each edge of the relation to predict."""
        matrix = self.predicted.matrix
        return sp.csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape)

    @cached_property
    def source_degrees(self) -> np.ndarray:
        """The (sources,) numbers of `edges`."""
        return np.diff(self.edges.indptr)

    @cached_property
    def target_degrees(self) -> np.ndarray:
        """The (targets,) numbers of `edges`."""
        return np.bincount(self.edges.indices, minlength=self.edges.shape[1])

    @cached_property
    def excluded(self) -> sp.csr_array:
        """The pairs that are never candidates: the `edges` unless they may repeat, and each node with itself."""
        known = sp.csr_array(self.edges.shape, dtype=np.float32) if links_of(self.graph).repeats else self.edges
        if self.predicted.source != self.predicted.target:
            return known
        return known + sp.eye_array(self.edges.shape[0], dtype=np.float32, format="csr")

    def existing(self, node_type: str) -> np.ndarray:
        """A mask of the nodes of `node_type` that exist at `moment`."""
        return existing_nodes(self.graph, node_type, self.moment)

    def hop(self, step: Step) -> sp.csr_array:
        """The (start nodes, end nodes) weights of `step`, which may cross features."""
        if not crosses_features(step):
            return step.matrix(self.graph)
        node_type = step.key[0]
        if node_type not in self._features:
            self._features[node_type] = feature_edges(self.graph.nodes[node_type])
        if not step.backwards:
            return self._features[node_type]
        hop = scaled(self._features[node_type], rows=self.existing(node_type)).T.tocsr()
        hop.eliminate_zeros()
        return hop

    @cached_property
    def _features(self) -> dict[str, sp.csr_array]:
        return {}


class StageInputs(NamedTuple):
    """A stage's `name`, its `inputs`, the (n,) ascending rows of its `sources`, and what is stored of the `stage`."""

    name: str
    inputs: Inputs
    sources: np.ndarray
    stage: Stage


def links_of(graph: Graph) -> Links:
    """The task of `graph`, which is to predict links."""
    assert graph.links is not None
    return graph.links


def stages_of(graph: Graph, whole: Graph, plan: LinkPlan) -> Iterator[StageInputs]:
    """The stages of `plan`, one at a time, of the training `graph` and the `whole` one."""
    links = links_of(graph)
    moments = links.moments(graph)
    if plan.dated:
        yield from _dated_fit_stages(graph, plan, moments[0])
    else:
        for fold in range(plan.folds):
            hidden = _fit_edges(graph, fold)
            yield _stage(f"fit-{fold}", Inputs(links.without_edges(graph, hidden)), hidden)
    yield _stage(VALIDATION, Inputs(graph, moments[0]), links.val)
    yield _stage(TEST, Inputs(links.with_validation_edges(graph), moments[1]), links.test)
    inputs = Inputs(whole)
    nothing = sp.csr_array(inputs.edges.shape, dtype=bool)
    everyone = np.arange(inputs.edges.shape[0])
    yield StageInputs(SERVING, inputs, everyone, Stage(nothing, inputs.source_degrees, inputs.target_degrees))


def _dated_fit_stages(graph: Graph, plan: LinkPlan, moment: float) -> Iterator[StageInputs]:
    """The stages that cut off each source's latest training edges again and again, and then those of everyone."""
    key, repeats = links_of(graph).relation, links_of(graph).repeats
    rest = graph
    for fold in range(plan.folds):
        if fold == plan.own_folds:
            rest = graph
        events = events_of(rest, rest.relation(key))
        start: Start
        if fold < plan.own_folds:
            start = own_starts(events, graph.nodes[key[0]].count, FIT_SHARE)
        else:
            start = latest_start(events.times, CUT_SHARE * len(events.times))
            moment = min(moment, float(np.nextafter(start, -np.inf)))
        rest, later = cut_off(rest, key, start)
        task = DatedLinks.of_periods(rest.relation(key), later, (), True, repeats)
        yield _stage(f"fit-{fold}", Inputs(rest, moment), task.val)


def _fit_edges(graph: Graph, fold: int) -> np.ndarray:
    """The (2, edges) training edges that the fit stage `fold` is to find. With an edge, its mirror is among them."""
    predicted = graph.relation(links_of(graph).relation)
    edges = edges_of(predicted)
    hidden = draw_pairs(graph, predicted, edges, _FIT_SEED) // FIT_SHARE == fold
    for node_type, ends in zip((predicted.source, predicted.target), edges, strict=True):
        is_cold = uniform(graph.nodes[node_type].id_hashes, _COLD_SEED) // COLD_SHARE == fold
        hidden |= is_cold[ends]
    return edges[:, hidden]


def _stage(name: str, inputs: Inputs, edges: np.ndarray) -> StageInputs:
    """The stage that is to find the (2, m) `edges` from `inputs`, for a sample of their sources."""
    graph, predicted = inputs.graph, inputs.predicted
    if predicted.source == predicted.target:
        edges = edges[:, edges[0] != edges[1]]
    if predicted.symmetric:
        edges = np.hstack([edges, edges[::-1]])
    sources = np.flatnonzero(np.bincount(edges[0]))
    if len(sources) > SAMPLED_SOURCES:
        draws = uniform(graph.nodes[predicted.source].id_hashes[sources], _SAMPLE_SEED)
        sources = np.sort(sources[np.argsort(draws)[:SAMPLED_SOURCES]])
        edges = edges[:, np.isin(edges[0], sources)]
    wanted = sp.coo_array((np.ones(edges.shape[1], bool), tuple(edges)), predicted.matrix.shape).tocsr()
    return StageInputs(name, inputs, sources, Stage(wanted, inputs.source_degrees, inputs.target_degrees))
