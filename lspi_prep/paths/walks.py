"""Pack a meta-path's relations, row-normalised (Eq. 6), as the kernels read them."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ..graph import Graph, Relation, RelationKey
from ..graph.ordering import IdOrder
from ..kernels.hops import Walk
from .dated import hops_as_of, is_dated
from .shortcuts import with_shortcuts
from .syntax import MetaPath, Step

_LEAST_PRODUCT = 1e-240
"""The least product of weights along a walk. If one underflowed to zero, its end would stop being a neighbour."""

_renumbered: WeakKeyDictionary[Graph, dict[tuple[RelationKey, str], Relation]] = WeakKeyDictionary()
"""Each graph's relations with one type in id order, which its paths share."""


def walk_of(graph: Graph, path: MetaPath, rows: np.ndarray | None = None) -> Walk:
    """The relations of `graph` along `path`, packed for the kernels.

    The kernels give a tie to the lower number, so the type on which the path ends is numbered in the order of its ids.
    `count_degrees` and `select_blocks` take and return the graph's own rows.

    From a target with times, each row walks as of its own time. If the `rows` that will walk are given, the others may
    be left without edges.
    """
    end = path.steps[-1].end
    order = graph.nodes[end].id_order
    if is_dated(graph, path):
        hops = hops_as_of(graph, path, rows)
        if order is not None:
            hops[-1] = _columns_in_order(hops[-1], order)
            if path.is_closed:
                hops[0] = hops[0][order.rows]
        walk = pack(hops, hops[-1].T.tocsr())
    else:
        hops = [_hop(graph, step, end) for step in path.steps]
        last = hops[-1]
        if rows is None:  # A few rows would not repay the shortcuts.
            hops = with_shortcuts(hops)
        walk = pack(hops, _hop(graph, path.steps[-1].reversed(), end) if hops[-1] is last else hops[-1].T.tocsr())
    if order is None:
        return walk
    if path.node_type == end:
        walk = walk._replace(start_places=order.places)
    return walk._replace(end_rows=order.rows)


def start_nodes(walk: Walk, rows: np.ndarray) -> np.ndarray:
    """The numbers that `walk` gives to these `rows` of its first type."""
    return walk.start_places[rows].astype(np.int64) if len(walk.start_places) else rows


def _hop(graph: Graph, step: Step, node_type: str) -> sp.csr_array:
    """The (start nodes, end nodes) weights of `step`, with the nodes of `node_type` in id order."""
    order = graph.nodes[node_type].id_order
    if order is None or node_type not in (step.start, step.end):
        return step.matrix(graph)
    known = _renumbered.setdefault(graph, {})
    if (step.key, node_type) not in known:
        relation = graph.relation(step.key)
        matrix = relation.matrix[order.rows] if relation.source == node_type else relation.matrix.copy()
        if relation.target == node_type:
            matrix = _columns_in_order(matrix, order)
        known[step.key, node_type] = replace(relation, matrix=matrix, rows=None)
    relation = known[step.key, node_type]
    return relation.transposed if step.backwards else relation.matrix


def _columns_in_order(matrix: sp.csr_array, order: IdOrder) -> sp.csr_array:
    """`matrix` with its columns in the `order` of their ids. Its weights are reused, so it must not be read again."""
    matrix = sp.csr_array((matrix.data, order.places[matrix.indices], matrix.indptr), matrix.shape)
    matrix.sort_indices()
    return matrix


def pack(hops: Sequence[sp.csr_array], last_transposed: sp.csr_array) -> Walk:
    """Stack the matrices of a path. One that occurs twice is stored once.

    Args:
        hops: A matrix of positive weights for each hop, with sorted indices. Each has as many rows as the one before it
            has columns.
        last_transposed: The transpose of the last matrix.

    Returns:
        The packed path.
    """
    distinct = []
    first_rows: dict[int, int] = {}
    row_count = 0
    for matrix in hops:
        if id(matrix) not in first_rows:
            distinct.append(matrix)
            first_rows[id(matrix)] = row_count
            row_count += matrix.shape[0]
    first_row = np.array([first_rows[id(matrix)] for matrix in hops], np.int64)
    lengths = np.concatenate([np.diff(matrix.indptr) for matrix in distinct])
    indptr = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])

    weights = in_weights = np.empty(0)
    totals = lengths.astype(np.float64)
    if any((matrix.data != 1).any() for matrix in distinct):
        # Each row is divided by its largest weight, so that a list's share bounds what it gives to any candidate.
        weights = np.concatenate([matrix.data for matrix in distinct], dtype=np.float64)
        has_edges = lengths > 0
        largest = np.ones(row_count)
        largest[has_edges] = np.maximum.reduceat(weights, indptr[:-1][has_edges])
        least = _LEAST_PRODUCT ** (1 / len(hops))
        weights = np.maximum(weights / np.repeat(largest, lengths), least)
        in_weights = np.maximum(last_transposed.data / largest[first_row[-1] + last_transposed.indices], least)
        totals[has_edges] = np.add.reduceat(weights, indptr[:-1][has_edges])
    return Walk(
        sizes=np.array([hops[0].shape[0]] + [matrix.shape[1] for matrix in hops], np.int64),
        first_row=first_row,
        indptr=indptr,
        indices=np.concatenate([matrix.indices for matrix in distinct], dtype=np.uint32, casting="unsafe"),
        weights=weights,
        scales=1 / np.maximum(totals, 1),
        in_indptr=last_transposed.indptr.astype(np.int64),
        in_indices=last_transposed.indices.astype(np.uint32),
        in_weights=in_weights,
        start_places=np.empty(0, np.int32),
        end_rows=np.empty(0, np.int32),
    )
