"""The steps from a manifest's tables to relations, labels and held-out edges."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...graph import Graph, NodeSet, Relation, RelationKey
from ...reporting import log
from ...tasks import hold_out, hold_out_dated_rows, hold_out_given
from ...tasks.link_cuts import is_dated, no_rows
from ...workers import in_parallel
from ..assembly import GivenLabels, GivenValues
from .cells import Table
from .edges import EdgeGroup, ends_in_order, held_out_edges, relation_of
from .labels import read_label_table, read_labels
from .manifest import Manifest, TableSpec
from .numbering import End, read_end
from .splits import NO_PART, TEST, VAL, parts_from_column
from .values import read_value_table, read_values


def read_relations(manifest: Manifest, groups: Sequence[EdgeGroup], nodes: Mapping[str, NodeSet]) -> list[Relation]:
    """The relations of the `manifest` between `nodes`, from the training rows among the numbered `groups`."""
    keys = dict.fromkeys(spec.key for spec in manifest.edges)
    return in_parallel(lambda key: relation_of(key, groups, nodes), keys)


def id_columns(manifest: Manifest, tables: Mapping[TableSpec, Table], groups: Sequence[EdgeGroup]) -> list[End]:
    """Every column of ids: the ends of the edges in `groups`, and last the id column of any table of labels."""
    ends = ends_in_order(groups)
    if manifest.labels is not None:
        ends.append(read_end(str(manifest.target), tables[manifest.labels.table], manifest.labels.id, None))
    return ends


def target_labels(
    manifest: Manifest,
    tables: Mapping[TableSpec, Table],
    rows: Mapping[str, np.ndarray],
    ends: Sequence[End],
    nodes: Mapping[str, NodeSet],
    numbers: Mapping[str, np.ndarray],
) -> GivenLabels | GivenValues | None:
    """The labels or values of all the target `nodes`, if any has one.

    Args:
        manifest: Says where the labels are.
        tables: Its tables.
        rows: For each type with a table, the rows of it that are nodes.
        ends: The numbered columns of ids, as `id_columns` gives them.
        nodes: The nodes of each type.
        numbers: The node number of each of those `rows`.
    """
    target = manifest.target
    if target is None or target not in nodes:
        return None
    parts = np.full(nodes[target].count, NO_PART)
    spec = manifest.nodes.get(target)
    if spec is not None and (spec.label is not None or spec.value is not None or manifest.labels is not None):
        own_rows = tables[spec.table].take(rows[target])
        if spec.split is not None:
            parts[numbers[target]] = parts_from_column(own_rows, spec.split)
        if spec.label is not None:
            return read_labels(spec, own_rows, numbers[target], parts)
        if spec.value is not None:
            return read_values(spec.value, own_rows, numbers[target], parts)
    if manifest.labels is None:
        return None
    if manifest.labels.value is not None:
        return read_value_table(manifest.labels, ends[-1], parts)
    return read_label_table(manifest.labels, ends[-1], parts)


def hold_out_rows(graph: Graph, key: RelationKey, groups: Sequence[EdgeGroup], seed: int) -> Graph:
    """`graph` as the task of predicting the relation `key`, split as its `groups` say or as `seed` draws.

    A given split is kept. Only where it has test rows but no validation rows are the latter drawn.
    """
    if all(group.spec.split is None for group in groups if group.spec.key == key):
        return hold_out(graph, key, seed=seed)
    val, test = held_out_edges(key, groups, VAL), held_out_edges(key, groups, TEST)
    no_edges = np.empty((2, 0), np.int32)
    if val is None and test is None:
        return hold_out_given(graph, key, no_edges, no_edges)
    if is_dated(graph, graph.relation(key)):
        val_rows = None if val is None else relation_of(key, groups, graph.nodes, (VAL,))
        test_rows = no_rows(graph.relation(key)) if test is None else relation_of(key, groups, graph.nodes, (TEST,))
        return hold_out_dated_rows(graph, val_rows, test_rows)
    held = relation_of(key, groups, graph.nodes, (VAL, TEST))
    return hold_out_given(graph, key, val, no_edges if test is None else test, seed, held)


def report_repeats(node_type: str, table_name: str, repeats: int) -> None:
    """Say how many rows of the table `table_name`, if any, are `repeats` of an id of `node_type`."""
    if repeats:
        message = "%s: %s rows repeat a %s id; the first row of each gives its features and label."
        log.info(message, table_name, f"{repeats:,}", node_type)
