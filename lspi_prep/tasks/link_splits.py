"""Taking held-out pairs out of a graph without times, and adding given ones to it."""

import numpy as np

from ..graph import Graph, Relation
from .held_edges import among, edge_codes, edges_of, put_back, reversed_as, take_out
from .link_parts import gives_away, pair_codes


def split_pairs(
    graph: Graph, predicted: Relation, hidden: np.ndarray, held: Relation
) -> tuple[tuple[Relation, ...], tuple[Relation, ...]]:
    """The relations of `graph` without the (2, m) `hidden` edges of `predicted` and their mirrors, and what they lose.

    `held` has the given edges, which `graph` may lack.
    """
    pairs = np.sort(pair_codes(predicted, hidden))
    whole = with_edges(graph, predicted, held)
    relations, removed = [], []
    for before, relation in zip(graph.relations, whole, strict=True):
        if before is predicted or gives_away(graph, before, predicted):
            edges = edges_of(relation)
            chosen = among(pair_codes(predicted, edges if before is predicted else edges[::-1]), pairs)
            if relation is not before:  # what was added is no training edge, even where it is not scored
                chosen |= ~among(edge_codes(edges), edge_codes(edges_of(before)))
            if chosen.any():
                relation, taken = take_out(relation, chosen)
                removed.append(taken)
        relations.append(relation)
    return tuple(relations), tuple(removed)


def unweighted(relation: Relation, parts: list[np.ndarray | None]) -> Relation:
    """The edges of the `parts` that are given, as edges of `relation` with weight 1."""
    edges = np.hstack([np.empty((2, 0), np.int32), *(part for part in parts if part is not None)])
    return Relation.from_edges(relation.key, relation.matrix.shape, edges[0], edges[1])


def with_edges(graph: Graph, predicted: Relation, added: Relation) -> tuple[Relation, ...]:
    """The relations of `graph`, with `added` in the predicted one and, backwards, in each that is its exact mirror."""
    if not added.matrix.nnz:
        return graph.relations
    if predicted.symmetric:
        added = put_back(added, reversed_as(added, added.key))
    relations = []
    for relation in graph.relations:
        if relation is predicted:
            relation = put_back(relation, added)
        elif relation.mirrors(predicted):
            relation = put_back(relation, reversed_as(added, relation.key))
        relations.append(relation)
    return tuple(relations)
