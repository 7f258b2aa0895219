"""Walks along a meta-path as chains of SciPy products, for work that needs no compiled kernel."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..graph import Graph
from .dated import hops_as_of, is_dated
from .syntax import MetaPath


def along(hops: Sequence[sp.sparray], values: np.ndarray) -> np.ndarray:
    """The product of the matrices `hops` and the dense `values`, taken from the right so that it stays small."""
    for hop in reversed(hops):
        values = hop @ values
    return values


def walks_after(hop: sp.csr_array, leaving: np.ndarray) -> np.ndarray:
    """How many walks arrive at each column of `hop`, if so many are `leaving` each row. Weights play no part."""
    return np.bincount(hop.indices, np.repeat(leaving, np.diff(hop.indptr)), hop.shape[1])


def row_normalised(hop: sp.csr_array) -> sp.csr_array:
    """The float64 probabilities of one `hop` (Eq. 6). A row without edges stays empty."""
    totals = np.repeat(hop.sum(axis=1, dtype=np.float64), np.diff(hop.indptr))
    return sp.csr_array((hop.data / totals, hop.indices, hop.indptr), hop.shape)


def ranked_transit(graph: Graph, path: MetaPath, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of the node in `row` along `path`, and their float32 transit probabilities, likeliest first.

    Equal probabilities follow the order of the ids. A target node with a time walks as it would in a build.
    """
    if is_dated(graph, path):
        hops = hops_as_of(graph, path, np.array([row]))
    else:
        hops = [step.matrix(graph) for step in path.steps]
    start = np.zeros(graph.nodes[path.node_type].count)
    start[row] = 1
    transit = along([row_normalised(hop).T for hop in reversed(hops)], start)
    ends = np.flatnonzero(transit)
    id_order = graph.nodes[path.end_type].id_order
    rounded = transit[ends].astype(np.float32)
    best_first = np.lexsort((ends if id_order is None else id_order.places[ends], -rounded))
    return ends[best_first], rounded[best_first]
