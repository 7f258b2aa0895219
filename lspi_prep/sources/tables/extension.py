"""Adds the rows of a manifest's tables to an earlier graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...errors import LspiError
from ...graph import Graph, NodeSet
from ...graph.merging import MergedNodes, check_times_stay, merge_graphs, merge_nodes
from ...tasks.class_names import other_spelling
from ..assembly import assemble
from .cells import Table
from .edges import EdgeGroup
from .joining import hold_out_rows, id_columns, read_relations, report_repeats, target_labels
from .manifest import Manifest, TableSpec
from .numbering import number_nodes


def extend_graph(
    old: Graph,
    manifest: Manifest,
    tables: Mapping[TableSpec, Table],
    rows: Mapping[str, np.ndarray],
    declared: Mapping[str, NodeSet],
    groups: Sequence[EdgeGroup],
    seed: int,
) -> Graph:
    """Add the rows of some tables to a graph.

    Args:
        old: The graph to add to.
        manifest: Says what the tables hold.
        tables: Its tables.
        rows: For each type with a table, the rows of it that are nodes.
        declared: Those nodes.
        groups: The edge rows, not yet numbered.
        seed: Seeds the split of what is new.

    Returns:
        The graph of the old and the new rows.
    """
    rows, merged = dict(rows), {}
    for name, nodes in declared.items():
        spec = manifest.nodes[name]
        if spec.keep_first and nodes.ids is not None and name in old.nodes:  # an old node's first row is the old one
            old_rows = old.nodes[name].rows_of(nodes.ids)
            check_times_stay(name, old.nodes[name], nodes, old_rows)
            new = np.flatnonzero(old_rows < 0)
            report_repeats(name, spec.table.name, nodes.count - len(new))
            nodes, rows[name] = nodes.take(new), rows[name][new]
        merged[name] = merge_nodes(old, name, nodes)
    # Edges may name old nodes, so they are numbered among the merged ones.
    ends = id_columns(manifest, tables, groups)
    named = number_nodes(ends, {name: part.nodes for name, part in merged.items()})
    places = {name: np.arange(part.nodes.count) for name, part in merged.items()}
    for name in [name for name in named if name not in declared]:
        merged[name] = merge_nodes(old, name, named[name])
        places[name] = merged[name].rows
    for end in ends:
        end.nodes = places[end.type][end.nodes]
    nodes_of = dict(old.nodes) | {name: part.nodes for name, part in merged.items()}

    added = assemble(nodes_of, read_relations(manifest, groups, nodes_of), manifest.target or old.target)
    labels = target_labels(manifest, tables, rows, ends, nodes_of, {name: merged[name].rows for name in rows})
    if manifest.predict is not None:
        added = hold_out_rows(added, added.relation(manifest.predict).key, groups, seed)
    elif labels is not None:
        added = replace(added, task=labels.added_task())
        _check_spellings(old, manifest, () if added.labels is None else added.labels.classes)
    unmoved = {name: MergedNodes(nodes, np.arange(nodes.count)) for name, nodes in nodes_of.items()}
    return merge_graphs(old, added, unmoved, seed, summed={spec.key for spec in manifest.edges if spec.weight})


def _check_spellings(old: Graph, manifest: Manifest, classes: Sequence[str]) -> None:
    """Refuse any of the new rows' `classes` that looks like another spelling of a class of `old`."""
    spec = manifest.labels or manifest.nodes[str(manifest.target)]
    if old.labels is None or spec.exact_labels:
        return
    names = list(dict.fromkeys([*old.labels.classes, *classes]))
    spellings = other_spelling(names, np.zeros(len(names)))
    if spellings and spellings[0] not in old.labels.classes:
        raise LspiError(
            f"{spec.table.name} has the label {spellings[0]!r} in column {spec.label!r}, which looks like another "
            f"spelling of {spellings[1]!r}. Spell them alike, or say exact_labels = true if they differ."
        )
