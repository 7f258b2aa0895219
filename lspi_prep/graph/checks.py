"""The checks that a graph makes of its nodes and relations, however it was put together."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from weakref import WeakSet

from .. import limits
from ..errors import LspiError, unknown
from .id_types import fitting_type, type_of
from .nodes import NodeSet, checked_features
from .relations import Relation, spell_relation
from .times import checked_time

_checked: WeakSet[NodeSet] = WeakSet()
"""The node sets that need no further pass over their ids and features."""


def mark_checked(nodes: Mapping[str, NodeSet]) -> None:
    """Spare the `nodes` of each type a second check, since the reader that made them has checked them.

    Times are checked here in any case.
    """
    _checked.update(node_set for node_set in nodes.values() if node_set.time is None and not node_set.horizon)


def check_node_count(node_type: str, count: int, remedy: str = "") -> None:
    """Refuse a `count` of nodes of `node_type` that is above the limit, with this `remedy`."""
    limits.check_limit(f"The number of {node_type!r} nodes", count, limits.NODES, remedy)


def checked_nodes(nodes: NodeSet, node_type: str) -> NodeSet:
    """`nodes` with a distinct text id and a finite float32 row of features each, or an error about `node_type`."""
    if not isinstance(nodes, NodeSet):
        raise LspiError(f"The nodes of {node_type!r} must be a NodeSet, not {type(nodes).__name__}.")
    if nodes in _checked:
        return nodes
    if not hasattr(nodes.count, "__index__") or nodes.count < 0:
        raise LspiError(f"The number of {node_type!r} nodes must be a whole number from 0 on, not {nodes.count!r}.")
    check_node_count(node_type, nodes.count)
    ids = None if nodes.ids is None else list(map(str, nodes.ids))
    if ids is not None and not len(ids) == len(set(ids)) == nodes.count:
        raise LspiError(
            f"Type {node_type!r} has {nodes.count:,} nodes, but {len(ids):,} ids ({len(set(ids)):,} distinct)."
        )
    id_type = nodes.id_type
    if nodes.ids is not None and ids is not None:
        given_type = type_of(nodes.ids)
        id_type = fitting_type(ids, id_type if given_type == "text" else given_type)
    nodes = replace(nodes, count=int(nodes.count), ids=ids, id_type=id_type)
    if nodes.features is not None:
        nodes = replace(nodes, features=checked_features(nodes.features, nodes, node_type))
    if nodes.features is None or nodes.features.shape[1] < sum(rule.width for rule in nodes.encoding):
        nodes = replace(nodes, columns=(), encoding=())  # the features no longer come from the columns
    for column in nodes.columns:
        cells = len(column.cells)
        if cells != nodes.count:
            raise LspiError(f"Type {node_type!r} has {nodes.count:,} nodes, but {cells:,} cells in {column.name!r}.")
    if nodes.time is not None:
        nodes = replace(nodes, time=checked_time(nodes.time, nodes.count, f"the {node_type} nodes"))
    _check_horizon(nodes, node_type)
    _checked.add(nodes)
    return nodes


def _check_horizon(nodes: NodeSet, node_type: str) -> None:
    if not isinstance(nodes.horizon, Real) or not 0 <= float(nodes.horizon) < math.inf:
        raise LspiError(f"The horizon of {node_type!r} must be a span of time from 0 on, not {nodes.horizon!r}.")
    if nodes.horizon and nodes.time is None:
        raise LspiError(f"The {node_type} nodes have a horizon, but no time from which it counts. Give them a time.")


def check_relations(relations: Iterable[Relation], nodes: Mapping[str, NodeSet]) -> None:
    """Refuse `relations` that repeat a key, or whose matrices do not fit the `nodes` of their types."""
    keys = set()
    for relation in relations:
        if not isinstance(relation, Relation):
            raise LspiError(f"A graph's relations must each be a Relation, not {type(relation).__name__}.")
        label = spell_relation(relation.key)
        if relation.key in keys:
            raise LspiError(f"The graph has the relation {label} twice.")
        keys.add(relation.key)
        for node_type in (relation.source, relation.target):
            if node_type not in nodes:
                raise unknown(f"node type of {label}", node_type, nodes)
        shape = (nodes[relation.source].count, nodes[relation.target].count)
        if relation.matrix.shape != shape:
            raise LspiError(f"The matrix of {label} has shape {relation.matrix.shape}, but its types need {shape}.")
