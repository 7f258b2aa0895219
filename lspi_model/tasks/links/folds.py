"""A link network's inputs without the edges that it is asked to find.

A held-out edge is in no input, so a training edge must not be either. It would show in the id features of its ends,
and in every path that crosses the relation. The artifact's neighbours were selected with all training edges, so on
such a path a fold draws its own, by a fixed number of random walks from each node.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import scipy.sparse as sp

from lspi_prep.graph import Features, Graph
from lspi_prep.tasks import Links

from ...inputs.features import cheapest_layout, node_features
from ...inputs.views import Inputs, InputSpec
from ...inputs.weights import restore_lengths, weighted
from ...models.network import Design
from ..base import Task

WALKS = 32
"""The walks from each node along each path."""


def inputs_without(
    hidden: np.ndarray, graph: Graph, design: Design[Task], inputs: list[Inputs], rng: np.random.Generator
) -> list[Inputs]:
    """Make the inputs again, as if some training edges were held out.

    Args:
        hidden: (2, edges) source and target rows of the edges to leave out.
        graph: The graph with all training edges.
        design: What the network sees.
        inputs: Each embedded type's inputs on `graph`. Paths that do not cross a changed relation are shared.
        rng: Draws the walks.
    """
    rest, settings = cast(Links, graph.task).without_edges(graph, hidden), design.settings
    changed = {relation.key for relation in rest.relations if relation is not graph.relation(relation.key)}
    result = []
    for spec, whole in zip(design.inputs, inputs, strict=True):
        features = _features(rest, graph, spec)
        drawn = {}
        for view in spec.path_views:
            if changed.intersection(view.relations):
                hops = [step.matrix(rest) for step in view.steps]
                drawn[view.name] = weighted(walk_shares(hops, WALKS, rng), settings.weighting)
        if settings.restore_lengths and drawn:
            restore_lengths(list(drawn.values()), features)
        result.append(Inputs(features, whole.paths | drawn))
    return result


def _features(rest: Graph, graph: Graph, spec: InputSpec) -> Features:
    """The scaled features of `rest`. As in dropout, id columns are raised to the totals that they have in `graph`."""
    features = node_features(rest, spec)
    if spec.scaling:
        features = spec.scaling.apply(features)
        if spec.scaling.unit_rows:
            return cheapest_layout(features)
    gains = [np.ones(spec.width or 0)]
    for block in spec.id_features:
        gain = block.step.matrix(graph).nnz / max(block.step.matrix(rest).nnz, 1) if block.step else 1
        gains.append(np.full(len(block.ids), gain))
    return cheapest_layout(features @ sp.diags_array(np.concatenate(gains), dtype=np.float32))


def walk_shares(hops: Sequence[sp.csr_array], walks: int, rng: np.random.Generator) -> sp.csr_array:
    """Estimate the transit probabilities along the weighted `hops`, from so many `walks` for each start node.

    Returns:
        (start nodes, end nodes) float32 matrix of the share of a node's walks that end on each node.
    """
    count = hops[0].shape[0]
    starts = np.arange(count, dtype=np.int32).repeat(walks)
    places = starts
    # Evenly spaced draws spread a node's walks over its own edges in proportion.
    draws = ((np.arange(walks) + rng.random((count, 1))) / walks).ravel()
    for hop in hops:
        can_go_on = np.diff(hop.indptr)[places] > 0
        starts, places = starts[can_go_on], _follow(hop, places[can_go_on], draws[can_go_on])
        draws = rng.random(len(places))
    shares = np.full(len(starts), 1 / walks, np.float32)
    return sp.csr_array((shares, (starts, places)), (count, hops[-1].shape[1]))


def _follow(hop: sp.csr_array, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The end of one edge of each of `rows`, chosen in proportion to its weight by the uniform `draws`."""
    first, after = hop.indptr[rows], hop.indptr[rows + 1]
    if (hop.data == 1).all():
        edges = first + (draws * (after - first)).astype(np.int32)
    else:
        chances = hop.data / hop.sum(axis=1).repeat(np.diff(hop.indptr))
        totals = np.concatenate([[0], np.cumsum(chances, dtype=np.float64)])
        edges = np.searchsorted(totals, totals[first] + draws, "right") - 1
    return hop.indices[np.minimum(edges, after - 1)]
