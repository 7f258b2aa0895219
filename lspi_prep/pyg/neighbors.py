"""Each node's best neighbours along one path, for the transform. It ranks no more nodes than it must."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view

from ..artifact.room import threads_that_fit
from ..errors import optional
from ..graph import Graph
from ..kernels.ranking import Kept
from ..paths.degrees import count_degrees
from ..paths.selection import make_scorer, nonzero_entries, select_rows
from ..paths.syntax import MetaPath
from ..paths.walks import walk_of
from ..workers import block_map
from .export import edge_index
from .sparse_paths import is_sparse, list_neighbors, walks_from

torch = optional("torch", "pyg")

_FEW_NODES = 1 / 8
"""If at most this share of the nodes can take part in a ranking, the others' features are not read."""


def select(
    graph: Graph,
    path: MetaPath,
    features: Any,
    top_t: int,
    rows: np.ndarray | None = None,
    degrees: np.ndarray | None = None,
) -> Kept:
    """Rank neighbours along a path.

    Args:
        graph: A graph without features.
        path: The path.
        features: The unchecked (nodes, width) features of its first type, or None to rank without any.
        top_t: The most neighbours that a node keeps.
        rows: The nodes to rank for. By default, all.
        degrees: The degrees of `rows`. By default, they are counted.

    Returns:
        The kept neighbours of `rows`, best first.
    """
    if features is not None:
        nodes = replace(graph.nodes[path.node_type], features=features)
        graph = replace(graph, nodes={**graph.nodes, path.node_type: nodes})
    walk = walk_of(graph, path)
    with block_map(threads_that_fit(graph, {path: top_t}, None)) as run:
        if degrees is None:
            degrees = count_degrees(walk, run, rows).counts
        return select_rows(walk, make_scorer(graph.nodes[path.node_type].features), degrees, top_t, run, rows)


def unscored_edges(graph: Graph, path: MetaPath, features: Any, top_t: int) -> Any:
    """The (2, edges) index from each node's best neighbours to that node, for the same arguments as `select`.

    On a sparse path, only the nodes with more than `top_t` neighbours are ranked.
    """
    hops = [step.matrix(graph) for step in path.steps]
    walks = walks_from(hops)
    most_edges = int(np.minimum(walks, min(top_t, hops[-1].shape[1])).sum())
    if not is_sparse(hops, walks, most_edges):
        kept = select(graph, path, features, top_t)
        return edge_index(kept.indptr, kept.indices)

    cells = np.empty(2 * most_edges, np.int64)
    degrees = list_neighbors(hops, top_t, cells)
    counts = np.minimum(degrees, top_t)
    index = cells[: 2 * counts.sum()].reshape(2, -1)
    cut = np.flatnonzero(degrees > top_t)
    if len(cut):
        best = select(graph, path, _features_near(cut, hops, features), top_t, cut, degrees[cut]).indices
        sliding_window_view(index[0], top_t, writeable=True)[np.cumsum(counts)[cut] - top_t] = best.reshape(-1, top_t)
    index[1] = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return torch.from_numpy(index)


def _features_near(rows: np.ndarray, hops: Sequence[sp.csr_array], features: Any) -> Any:
    """Dense `features` with only those of `rows` and their neighbours along `hops`, if these are few. Else all."""
    if not isinstance(features, np.ndarray) or features.ndim != 2 or len(rows) > _FEW_NODES * len(features):
        return features
    reached = rows
    for hop in hops:
        reached = np.flatnonzero(np.bincount(hop[reached].indices))
    near = np.union1d(rows, reached)
    if len(near) > _FEW_NODES * len(features):
        return features
    cells = nonzero_entries(features[near]).tocoo()
    return sp.coo_array((cells.data, (near[cells.row], cells.col)), features.shape)
