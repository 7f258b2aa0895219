"""A graph as it stood at a moment. What has exactly that time exists by then."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .edge_rows import EdgeRows
from .encoding import fit_rules
from .graph import Graph
from .nodes import NodeSet
from .relations import Relation


def edge_rows_of(relation: Relation) -> EdgeRows:
    """The rows of `relation`. If it keeps none, a row for each entry of its matrix."""
    return EdgeRows.without_cells(relation.matrix, ()) if relation.rows is None else relation.rows


def existing_from(graph: Graph, relation: Relation, rows: EdgeRows) -> np.ndarray:
    """From when each of the `rows` of `relation` exists, as (rows,) float64.

    That is the latest of its own time and those of its ends in `graph`, or minus infinity if none has a time.
    """
    times = [] if rows.time is None else [rows.time.cells]
    for node_type, ends in ((relation.source, rows.sources), (relation.target, rows.targets)):
        time = graph.nodes[node_type].time
        if time is not None:
            times.append(time.cells[ends])
    if not times:
        return np.full(len(rows), -np.inf)
    return times[0] if len(times) == 1 else np.maximum.reduce(times)


def snapshot(graph: Graph, time: float) -> Graph:
    """`graph` with only the nodes and edges that exist at `time`, in their old order.

    A node that has neither a time nor features is known only from its edges, so it exists once one of them does.
    """
    if graph.latest_time <= time:
        return graph
    relations = [_relation_at(graph, relation, time) for relation in graph.relations]
    kept = {node_type: nodes.rows_by(time) for node_type, nodes in graph.nodes.items()}
    for node_type, nodes in graph.nodes.items():
        if nodes.time is None and nodes.features is None and node_type != graph.target:
            kept[node_type] = np.flatnonzero(has_edges(node_type, nodes.count, relations))
    return subgraph(replace(graph, relations=tuple(relations)), kept)


def training_snapshot(graph: Graph) -> Graph:
    """The `snapshot` of `graph` at the time of its latest training target. Without such a time, `graph` itself."""
    return snapshot(graph, graph.task.training_time(graph))


def subgraph(graph: Graph, kept: Mapping[str, np.ndarray]) -> Graph:
    """`graph` with only the `kept` rows (ascending) of each node type, the edges among them, and their targets."""
    nodes = {
        node_type: old if len(kept[node_type]) == old.count else old.take(kept[node_type])
        for node_type, old in graph.nodes.items()
    }
    relations = []
    for relation in graph.relations:
        whole = all(nodes[end] is graph.nodes[end] for end in (relation.source, relation.target))
        relations.append(relation if whole else relation.between(kept[relation.source], kept[relation.target]))
    return replace(graph, nodes=nodes, relations=tuple(relations), task=graph.task.restricted_to(graph, kept))


def encoded_by(graph: Graph, time: float) -> Graph:
    """`graph` with the scaling and the vocabulary of every column fitted only to the rows that exist at `time`."""
    if graph.latest_time <= time:
        return graph
    nodes = {node_type: _nodes_encoded_by(nodes, time) for node_type, nodes in graph.nodes.items()}
    relations = []
    for relation in graph.relations:
        rows = relation.rows
        if rows is not None and rows.columns:
            earlier = np.flatnonzero(existing_from(graph, relation, rows) <= time)
            relation = relation.encoded_as(fit_rules([column.take(earlier) for column in rows.columns]))
        relations.append(relation)
    return replace(graph, nodes=nodes, relations=tuple(relations))


def _nodes_encoded_by(nodes: NodeSet, time: float) -> NodeSet:
    if nodes.time is None or not nodes.columns:
        return nodes
    earlier = nodes.rows_by(time)
    return nodes.encoded_as(fit_rules([column.take(earlier) for column in nodes.columns]))


def _relation_at(graph: Graph, relation: Relation, time: float) -> Relation:
    """`relation` with only the edges that exist at `time`, between the same nodes."""
    rows = edge_rows_of(relation)
    exists = existing_from(graph, relation, rows) <= time
    if exists.all():
        return relation
    return relation_of_rows(relation, rows.take(np.flatnonzero(exists)))


def relation_of_rows(relation: Relation, rows: EdgeRows) -> Relation:
    """A relation like `relation` that has just these checked `rows`. It keeps them only if it has its own."""
    values = np.ones(len(rows), bool) if rows.weights is None else rows.weights
    matrix = sp.coo_array((values, (rows.sources, rows.targets)), relation.matrix.shape).tocsr()
    return Relation(*relation.key, matrix).with_rows(None if relation.rows is None else rows, len(rows) - matrix.nnz)


def has_edges(node_type: str, count: int, relations: Iterable[Relation]) -> np.ndarray:
    """A mask of the `count` nodes of `node_type` that have an edge in one of `relations`."""
    found = np.zeros(count, bool)
    for relation in relations:
        if relation.source == node_type:
            found |= np.diff(relation.matrix.indptr) > 0
        if relation.target == node_type:
            found[relation.matrix.indices] = True
    return found
