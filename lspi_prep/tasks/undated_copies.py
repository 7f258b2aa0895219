"""Find a relation that repeats the edges of one with times, but lacks those times."""

from itertools import permutations

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..graph import Graph, Relation, spell_relation
from ..graph.snapshots import edge_rows_of, existing_from


def check_undated_copies(graph: Graph) -> None:
    """Refuse a relation of `graph` that would show the target nodes later edges, because it is such a copy."""
    targets = graph.nodes[graph.target]
    if targets.time is None:
        return
    for dated, other in permutations(graph.relations, 2):
        if dated.time is not None and other.time is None and _has_same_pairs(other, dated) and _is_late(graph, dated):
            raise LspiError(
                f"{spell_relation(other.key)} has the edges of {spell_relation(dated.key)}, but not their times, so "
                "it would show them too early. Give it times too, or remove it. Any relation can be walked both ways."
            )


def _has_same_pairs(relation: Relation, other: Relation) -> bool:
    """Whether `relation` joins just the pairs that `other` does, in its direction or backwards, at any weights."""
    if relation.matrix.nnz != other.matrix.nnz:
        return False
    ends = (relation.source, relation.target)
    if ends == (other.source, other.target) and _has_same_entries(relation.matrix, other.matrix):
        return True
    return ends == (other.target, other.source) and _has_same_entries(relation.matrix, other.transposed)


def _has_same_entries(first: sp.csr_array, second: sp.csr_array) -> bool:
    return np.array_equal(first.indptr, second.indptr) and np.array_equal(first.indices, second.indices)


def _is_late(graph: Graph, relation: Relation) -> bool:
    """Whether any row of `relation` comes after both its ends, from when an edge without a time exists."""
    rows = edge_rows_of(relation)
    ends = np.maximum(
        graph.nodes[relation.source].times[rows.sources], graph.nodes[relation.target].times[rows.targets]
    )
    return bool((existing_from(graph, relation, rows) > ends).any())
