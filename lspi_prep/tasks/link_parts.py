"""Which edges of a relation are validation edges, and which are test edges."""

from typing import Any

import numpy as np

from ..errors import LspiError
from ..graph import Graph, Relation, node_rows
from ..graph.hashing import hash_pairs, uniform
from .held_edges import among, edge_codes, edges_of

VAL_SHARE, TEST_SHARE = 0.1, 0.2
_EDGES_PER_BLOCK = 1 << 16
"""So many edges are hashed at a time, which keeps the work in the cache."""


def pair_codes(relation: Relation, edges: np.ndarray) -> np.ndarray:
    """As `edge_codes`, but within one type an edge and its mirror share a code, since each gives the other away."""
    if relation.source == relation.target:
        edges = np.array([np.minimum(*edges), np.maximum(*edges)])
    return edge_codes(edges)


def distinct_edges(relation: Relation, edges: np.ndarray) -> np.ndarray:
    """The (2, m) `edges` of `relation` without repeats. If it is symmetric, a mirror is a repeat."""
    codes = pair_codes(relation, edges) if relation.symmetric else edge_codes(edges)
    return edges[:, np.unique(codes, return_index=True)[1]]


def complete_parts(
    graph: Graph, relation: Relation, val: np.ndarray | None, test: np.ndarray | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The validation and the test edges: those given, else those drawn among the pairs that no given part holds."""

    def without(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
        return edges[:, ~among(pair_codes(relation, edges), np.sort(pair_codes(relation, others)))]

    val, test = (None if part is None else distinct_edges(relation, part) for part in (val, test))
    if val is None or test is None:
        drawn_val, drawn_test = _draw_parts(graph, relation, seed)
        if test is None:
            test = drawn_test if val is None else without(drawn_test, val)
        if val is None:
            val = drawn_val
    return without(val, test), test


def _draw_parts(graph: Graph, relation: Relation, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The (2, edges) validation and test edges that the ids of their ends draw. A symmetric edge is listed once."""
    edges = edges_of(relation)
    if relation.symmetric:
        edges = edges[:, edges[0] <= edges[1]]
    draws = draw_pairs(graph, relation, edges, seed)
    return edges[:, (draws >= TEST_SHARE) & (draws < TEST_SHARE + VAL_SHARE)], edges[:, draws < TEST_SHARE]


def draw_pairs(graph: Graph, relation: Relation, edges: np.ndarray, seed: int) -> np.ndarray:
    """A number from 0 to below 1 for each of the (2, m) `edges`, which only `seed` and the ids of its ends decide."""
    source_hashes, target_hashes = graph.nodes[relation.source].id_hashes, graph.nodes[relation.target].id_hashes
    draws = []
    for block in np.array_split(edges, edges.shape[1] // _EDGES_PER_BLOCK + 1, axis=1):
        first, second = source_hashes[block[0]], target_hashes[block[1]]
        if relation.source == relation.target:  # an edge and its mirror draw the same number
            first, second = np.minimum(first, second), np.maximum(first, second)
        draws.append(uniform(hash_pairs(first, second), seed))
    return np.concatenate(draws)


def checked_edges(part: Any, relation: Relation) -> np.ndarray:
    """The given `part` as (2, m) int32 source and target rows, once they are among the nodes of `relation`."""
    if np.ndim(part) != 2 or len(part) != 2:
        raise LspiError(f"Held-out edges must have shape (2, m), not {np.shape(part)}: val and test are edges.")
    ends = zip(part, relation.matrix.shape, (relation.source, relation.target), strict=True)
    return np.array([node_rows(rows, count, "A held-out edge", node_type) for rows, count, node_type in ends])


def gives_away(graph: Graph, relation: Relation, predicted: Relation) -> bool:
    """Whether `relation` runs the other way than the predicted one, so that it must lose the held-out pairs too."""
    if (relation.target, relation.source) != (predicted.source, predicted.target):
        return False
    # If it is another relation's way back, gaps in it alone would mark the held-out pairs.
    return relation.mirrors(predicted) or not any(map(relation.mirrors, graph.relations))
