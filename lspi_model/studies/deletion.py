"""A graph with some of its nodes deleted (section 5.9)."""

import numpy as np

from lspi_prep.graph import Graph
from lspi_prep.graph.snapshots import subgraph


def without_nodes(graph: Graph, share: float, seed: int = 0) -> Graph:
    """Delete a share of each type's nodes at random, with their edges.

    Args:
        graph: The whole graph.
        share: From 0 to 1. A greater share deletes the same nodes and more.
        seed: Seeds the draw.
    """
    rng = np.random.default_rng(seed)
    kept = {
        name: np.sort(rng.permutation(nodes.count)[int(nodes.count * share) :]) for name, nodes in graph.nodes.items()
    }
    return subgraph(graph, kept)
