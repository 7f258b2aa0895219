"""A node type's feature matrix: the artifact's features, and columns that stand for ids."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from lspi_prep.errors import LspiError
from lspi_prep.graph import Features, Graph, NodeSet
from lspi_prep.graph.columns import join_features
from lspi_prep.graph.encoding import conform
from lspi_prep.graph.snapshots import edge_rows_of, existing_from
from lspi_prep.paths.syntax import Step

from .scaling import as_dense
from .views import IdFeatures, InputSpec

NARROW = 256
"""Features up to this wide are kept dense."""


def fitting_rows(graph: Graph, node_type: str) -> np.ndarray:
    """The ascending rows of `node_type` that exist by the training time of `graph`. Nothing is fitted to later ones."""
    return graph.nodes[node_type].rows_by(graph.task.training_time(graph))


def choose_id_features(
    graph: Graph, node_type: str, steps: Sequence[Step], least: int, most: int | None
) -> tuple[IdFeatures, ...]:
    """Describe nodes by the ids of their neighbours, or else by their own.

    Args:
        graph: The training graph.
        node_type: The type to describe.
        steps: The hops whose ends describe a node.
        least: How many nodes must have a neighbour for it to get a column.
        most: How many neighbours of each hop get one at most, commonest first; None is all.
    """
    blocks, rows = [], fitting_rows(graph, node_type)
    for step in dict.fromkeys(steps):
        counts = np.bincount(_own_edges(graph, step)[rows].indices)
        shared = np.flatnonzero(counts >= least)
        if most is not None and len(shared) > most:
            order = np.lexsort((graph.nodes[step.end].id_hashes[shared], -counts[shared]))
            shared = np.sort(shared[order[:most]])
        if len(shared):
            blocks.append(IdFeatures(step, tuple(map(graph.nodes[step.end].node_id, shared.tolist()))))
    return tuple(blocks) or (IdFeatures(None, tuple(map(graph.nodes[node_type].node_id, rows.tolist()))),)


def check_features(nodes: NodeSet, spec: InputSpec) -> None:
    """Refuse `nodes` whose columns, or whose number of features, are not those that `spec` was fitted to."""
    width = nodes.width
    if spec.encoding != nodes.encoding:
        conform(nodes.columns, spec.encoding)
        encoded_here, encoded_then = (sum(rule.width for rule in own.encoding) for own in (nodes, spec))
        width = (width or 0) - encoded_here + encoded_then
    if width != spec.width:
        raise LspiError(
            f"{spec.node_type} had {spec.width or 'no'} features in training, but here it has {width or 'none'}."
        )


def node_features(graph: Graph, spec: InputSpec, rows: np.ndarray | None = None) -> Features:
    """The unscaled (rows, `spec.in_dim`) features of some `rows` of `graph`, or of all.

    Every column means what it did in training, if `check_features` accepts the nodes.
    """
    nodes = graph.nodes[spec.node_type]
    if rows is not None:
        nodes = nodes.take(rows)
    own = nodes.features if spec.encoding == nodes.encoding else nodes.features_under(spec.encoding)
    blocks = [] if own is None else [own]
    blocks += [_id_columns(graph, spec.node_type, block, rows) for block in spec.id_features]
    if not blocks:
        return np.empty((nodes.count, 0), np.float32)
    return blocks[0] if len(blocks) == 1 else join_features(blocks)


def cheapest_layout(features: Features) -> Features:
    """`features` as an array if they are narrow or more than a quarter filled, and else as a CSR matrix."""
    count, width = features.shape
    if width <= NARROW:
        return as_dense(features)
    filled = np.count_nonzero(features) if isinstance(features, np.ndarray) else features.nnz
    return as_dense(features) if filled > count * width / 4 else sp.csr_array(features)


def _id_columns(graph: Graph, node_type: str, block: IdFeatures, described: np.ndarray | None) -> sp.csr_array:
    id_type = node_type if block.step is None else block.step.end
    rows = graph.nodes[id_type].rows_of(block.ids)
    present = np.flatnonzero(rows >= 0)
    if not len(present):
        raise LspiError(f"none of the {id_type} ids that the model learned is here.")
    shape = (graph.nodes[id_type].count, len(rows))
    one_hot = sp.csr_array((np.ones(len(present), np.float32), (rows[present], present)), shape)
    if block.step is None:
        return one_hot if described is None else one_hot[described]
    return (_own_edges(graph, block.step, described) != 0).astype(np.float32) @ one_hot


def _own_edges(graph: Graph, step: Step, described: np.ndarray | None = None) -> sp.csr_array:
    """The matrix of `step`, or its rows `described`. A node predicted at its own time has only the edges up to then."""
    nodes = graph.nodes[step.start]
    if nodes.time is None or not graph.task.uses_summaries:
        return step.matrix(graph, described)
    relation = graph.relation(step.key)
    rows = edge_rows_of(relation)
    starts, ends = (rows.targets, rows.sources) if step.backwards else (rows.sources, rows.targets)
    exists = existing_from(graph, relation, rows) <= nodes.times[starts]
    edges = sp.csr_array((exists[exists], (starts[exists], ends[exists])), (nodes.count, graph.nodes[step.end].count))
    return edges if described is None else edges[described]
