"""Adding new rows to an earlier graph. Nodes are matched by id, and keep their rows."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError, naming
from ..reporting import log
from .checks import check_node_count
from .columns import Column, chain_columns
from .edge_rows import EdgeRows
from .graph import Graph
from .hashing import hash_ids, hash_pairs
from .id_types import fitting_type
from .matching_times import check_same_horizon, check_same_time
from .nodes import Features, NodeSet
from .relations import Relation, RelationKey, spell_relation
from .times import chain_times

LEAST_REPEATED_ROWS = 30
"""So many new edge rows, if every one equals an old row, are taken to have been added before. With times, any."""
_REBUILD = "Build the whole tables with --like instead."


class MergedNodes(NamedTuple):
    """The old `nodes` of a type followed by its new ones, and the `rows` there of the nodes that were added."""

    nodes: NodeSet
    rows: np.ndarray


def merge_nodes(earlier: Graph, node_type: str, added: NodeSet) -> MergedNodes:
    """Add nodes to one type of the `earlier` graph, encoded as they are there.

    An `added` node with an old id is that node. Its filled cells and its matrix row replace the old ones, and where
    it has an empty cell or no features at all, the old ones stay. Its time cannot change.

    Raises:
        LspiError: The type is unknown, the added nodes have no ids, or their features or times are not of the earlier
            kind.
    """
    if node_type not in earlier.nodes:
        raise LspiError(f"it has no node type {node_type!r}, only {', '.join(earlier.nodes)}. {_REBUILD}")
    old = earlier.nodes[node_type]
    if not added.count:
        return MergedNodes(old, np.empty(0, np.int32))
    if added.ids is None:
        raise LspiError(
            f"the new {node_type} rows have no ids, so row 0 could be an old node or a new one. Give them ids; "
            f"where the old nodes have none, theirs are 0 to {old.count - 1}. Or build the whole tables with --like."
        )
    rows = old.rows_of(added.ids)
    new = np.flatnonzero(rows < 0)
    count = old.count + len(new)
    check_node_count(node_type, count)
    rows[new] = np.arange(old.count, count)
    rows = rows.astype(np.int32)
    ids = old.node_ids() + [added.ids[row] for row in new.tolist()] if len(new) else old.ids
    time = _merged_time(node_type, old, added, rows)
    id_type = fitting_type([added.ids[row] for row in new.tolist()], old.id_type)
    if added.features is None:
        if old.features is not None and len(new):
            raise LspiError(
                f"the {node_type} {added.ids[new[0]]!r} is new and has no features, which the old ones have. "
                f"Give it a row with features in the table of [nodes.{node_type}]."
            )
        return MergedNodes(replace(old, count=count, ids=ids, id_type=id_type, time=time), rows)

    added = _filled_from(old, added.encoded_as(old.encoding), rows)
    if added.width != old.width:
        raise LspiError(f"its {node_type} nodes have {old.width or 0} features, but the new ones have {added.width}.")
    if len(new) < added.count:
        message = "%s new rows repeat the id of a %s; their filled cells replace its old ones."
        log.info(message, f"{added.count - len(new):,}", node_type)
    order = np.arange(count)  # each node's place among the old nodes followed by the added ones
    order[rows] = old.count + np.arange(added.count)
    columns = tuple(chain_columns(pair).take(order) for pair in zip(old.columns, added.columns, strict=True))
    features = _stacked(old.features, added.features)[order]
    nodes = replace(old, count=count, ids=ids, id_type=id_type, features=features, columns=columns, time=time)
    return MergedNodes(nodes, rows)


def merge_graphs(
    earlier: Graph, added: Graph, merged: Mapping[str, MergedNodes], seed: int, summed: Collection[RelationKey] = ()
) -> Graph:
    """Add the edges and targets of one graph to another.

    Args:
        earlier: The graph to add to.
        added: The new edges and targets.
        merged: For each type of `added`, what `merge_nodes` gave.
        seed: Seeds the split of what is new.
        summed: The relations that are known to have weights, even if all of them are 1.

    Returns:
        The graph of both, with the origin of `added`.

    Raises:
        LspiError: A relation is unknown, edges with weights, columns or times have been added before, the times
            are of another kind, or the tasks differ.
    """
    nodes = dict(earlier.nodes) | {node_type: part.nodes for node_type, part in merged.items()}
    rows = {node_type: part.rows for node_type, part in merged.items()}
    old_relations = {relation.key: relation for relation in earlier.task.whole_graph(earlier).relations}
    relations = {key: _resized(relation, nodes) for key, relation in old_relations.items()}
    batches = list(earlier.origin.batches)
    for relation in added.task.whole_graph(added).relations:
        if relation.key not in relations:
            known = ", ".join(map(spell_relation, relations))
            raise LspiError(f"it has no relation {spell_relation(relation.key)}, only {known}. {_REBUILD}")
        if not relation.matrix.nnz:
            continue
        old, new = relations[relation.key], _renumbered(relation, rows, nodes)
        check_same_time(old.time, new.time, f"edges of {spell_relation(relation.key)}")
        adds_up = relation.key in summed or old.weighted or new.weighted
        if old.rows is not None or new.rows is not None:
            new = _with_columns_of(old, new)
            batches.append(_checked_batch(old, new, nodes, earlier.origin.batches))
        elif adds_up:
            batches.append(_checksum(new, nodes))
            if batches[-1] in earlier.origin.batches or _repeats_all(old, new):
                raise LspiError(
                    f"it already holds these edges of {spell_relation(relation.key)}, so their weights would count "
                    "twice. Give only rows that it lacks, or build the whole tables with --like."
                )
        relations[relation.key] = merge_relations(old, new, adds_up)
    graph = Graph(
        nodes, tuple(relations.values()), earlier.target, origin=replace(added.origin, batches=tuple(batches))
    )
    task = earlier.task if earlier.task.name else added.task
    return task.merged(graph, earlier, added, rows, seed)


def merge_relations(old: Relation, new: Relation, adds_up: bool) -> Relation:
    """The edges of two relations of one shape. A pair in both counts once, or has both weights if it `adds_up`."""
    first, second = old.matrix.tocoo(), new.matrix.tocoo()
    sources, targets = np.hstack([first.coords, second.coords])
    weights = np.concatenate([first.data, second.data]) if adds_up else None
    both = Relation.from_edges(old.key, first.shape, sources, targets, weights)
    rows = None if old.rows is None or new.rows is None else old.rows.followed_by(new.rows)
    return both.with_rows(rows, old.repeats + new.repeats + both.repeats)


def _merged_time(node_type: str, old: NodeSet, added: NodeSet, rows: np.ndarray) -> Column | None:
    """The time of the `old` nodes followed by those of the `added` ones whose `rows` are new.

    Nodes that are added without a horizon take the old one.
    """
    is_new = rows >= old.count
    if added.time is None:
        if old.time is not None and is_new.any():
            raise LspiError(
                f"the {node_type} {added.node_id(int(np.argmax(is_new)))!r} is new and has no time, which the old ones "
                f'have. Give it a row in the table of [nodes.{node_type}], and say time = "{old.time.name}" there.'
            )
        return old.time
    check_same_time(old.time, added.time, f"{node_type} nodes")
    if added.horizon:
        check_same_horizon(old, added, node_type)
    check_times_stay(node_type, old, added, rows)
    return chain_times(old.time, added.time.take(np.flatnonzero(is_new)))


def check_times_stay(node_type: str, old: NodeSet, added: NodeSet, rows: np.ndarray) -> None:
    """Refuse an `added` node of `node_type` that is in one of the `rows` of `old` but has another time there."""
    if old.time is None or added.time is None:
        return
    check_same_time(old.time, added.time, f"{node_type} nodes")
    repeated = np.flatnonzero((rows >= 0) & (rows < old.count))
    moved = repeated[added.times[repeated] != old.times[rows[repeated]]]
    if len(moved):
        before, now = old.spell_time(old.times[rows[moved[0]]]), old.spell_time(added.times[moved[0]])
        raise LspiError(
            f"its {node_type} {added.node_id(moved[0])!r} is of {before}, but the new rows have that id at {now}. "
            "Give a row of a new time a new id. To correct a time, build the whole tables with --like."
        )


def _with_columns_of(old: Relation, new: Relation) -> Relation:
    """`new` with the order and the kinds of the columns of `old`, or an error if it has other columns."""
    with naming(spell_relation(old.key)):
        return new.encoded_as(() if old.rows is None else old.rows.encoding)


def _checked_batch(old: Relation, new: Relation, nodes: Mapping[str, NodeSet], batches: Collection[str]) -> str:
    """The checksum of the rows of `new`, unless they are one of the earlier `batches` or the rows of `old` again."""
    label, ends = spell_relation(old.key), (nodes[old.source].id_hashes, nodes[old.target].id_hashes)
    old_rows, new_rows = (cast(EdgeRows, relation.rows).hashes(*ends) for relation in (old, new))
    checksum = _batch_checksum(old.key, new_rows)
    repeated = np.isin(new_rows, old_rows)
    only_repeats = repeated.all() and (len(new_rows) >= LEAST_REPEATED_ROWS or new.time is not None)
    repeats_all = len(old_rows) > 0 and np.isin(old_rows, new_rows).all()
    if checksum in batches or only_repeats or repeats_all:
        raise LspiError(
            f"it already holds these rows of {label}, so they would count twice. "
            "Give only rows that it lacks, or build the whole tables with --like."
        )
    if repeated.any():
        log.warning("%s new rows of %s equal an old row in every cell. Both count.", f"{repeated.sum():,}", label)
    return checksum


def _stacked(upper: Any, lower: Any) -> Features:
    """The rows of both matrices, in the layout of the `upper` one."""
    if sp.issparse(upper):
        return sp.vstack([upper, sp.csr_array(lower)], format="csr")
    return np.vstack([upper, lower.toarray() if sp.issparse(lower) else lower])


def _filled_from(old: NodeSet, added: NodeSet, rows: np.ndarray) -> NodeSet:
    """`added`, where each empty cell of a node that is also in `rows` of `old` has the old value."""
    is_old = rows < old.count
    if not added.columns or not is_old.any():
        return added
    own_places = old.count + np.arange(added.count)
    columns = tuple(
        chain_columns([before, column]).take(np.where(is_old & column.is_missing(), rows, own_places))
        for before, column in zip(old.columns, added.columns, strict=True)
    )
    added = replace(added, columns=columns)
    return replace(added, features=added.features_under(old.encoding))


def _resized(relation: Relation, nodes: Mapping[str, NodeSet]) -> Relation:
    """`relation` between `nodes`, which begin with its own."""
    shape = (nodes[relation.source].count, nodes[relation.target].count)
    matrix = relation.matrix
    if matrix.shape == shape:
        return relation
    indptr = np.pad(matrix.indptr, (0, shape[0] - matrix.shape[0]), mode="edge")
    resized = Relation(*relation.key, sp.csr_array((matrix.data, matrix.indices, indptr), shape))
    return resized.with_rows(relation.rows, relation.repeats)


def _renumbered(relation: Relation, rows: Mapping[str, np.ndarray], nodes: Mapping[str, NodeSet]) -> Relation:
    """`relation` between `nodes`, among which its own are at `rows`."""
    cells, shape = relation.matrix.tocoo(), (nodes[relation.source].count, nodes[relation.target].count)
    sources, targets = rows[relation.source][cells.row], rows[relation.target][cells.col]
    moved = Relation.from_edges(relation.key, shape, sources, targets, cells.data)
    edge_rows = relation.rows
    if edge_rows is not None:
        edge_rows = edge_rows.renumbered(rows[relation.source], rows[relation.target])
    return moved.with_rows(edge_rows, relation.repeats)


def _checksum(relation: Relation, nodes: Mapping[str, NodeSet]) -> str:
    """A checksum of the relation's name, pairs of ids and weights, whatever the order or format of their rows."""
    cells = relation.matrix.tocoo()
    pairs = hash_pairs(nodes[relation.source].id_hashes[cells.row], nodes[relation.target].id_hashes[cells.col])
    edges = hash_pairs(pairs, cells.data.astype(np.float32).view(np.uint32).astype(np.uint64))
    return _batch_checksum(relation.key, edges)


def _batch_checksum(key: RelationKey, hashes: np.ndarray) -> str:
    return f"{hash_pairs(hash_ids([spell_relation(key)]), hashes.sum(keepdims=True))[0]:016x}"


def _repeats_all(old: Relation, new: Relation) -> bool:
    """Whether `new` has every edge of `old`, mostly with the same weight, as the tables that `old` came from do."""
    if not 0 < old.matrix.nnz <= new.matrix.nnz:
        return False
    cells = old.matrix.tocoo()
    weights = new.matrix[cells.row, cells.col]
    return bool(weights.all() and np.isclose(weights, cells.data).mean() > 0.5)
