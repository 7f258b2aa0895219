"""The heterogeneous graph that every source yields and every later stage reads."""

from .edge_rows import EdgeRows
from .graph import Graph, Origin
from .nodes import Features, NodeSet, checked_features, checked_sparse, node_rows
from .relations import Relation, RelationKey, spell_relation
from .task import StoredArrays, Task, TrainingLabels

__all__ = [
    "EdgeRows",
    "Features",
    "Graph",
    "NodeSet",
    "Origin",
    "Relation",
    "RelationKey",
    "StoredArrays",
    "Task",
    "TrainingLabels",
    "checked_features",
    "checked_sparse",
    "node_rows",
    "spell_relation",
]
