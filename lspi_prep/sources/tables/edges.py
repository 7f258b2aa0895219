"""The edges in a table: from cells of ids to node numbers, and from those to relations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ... import limits
from ...graph import Graph, NodeSet, Relation, RelationKey, spell_relation
from ...graph.columns import Column, chain_columns
from ...graph.times import check_one_kind, join_times
from .cells import Table, release_memory
from .edge_columns import read_edge_columns
from .manifest import EdgeSpec, EndSpec, TableSpec
from .numbering import End, read_end
from .splits import PARTS, TRAIN, parts_from_column, parts_from_file
from .time_columns import check_filled, read_time_column


@dataclass(frozen=True, eq=False)
class EdgeGroup:
    """The rows of one `[[edges]]` entry that belong to one part of the split.

    Attributes:
        spec: The entry.
        part: `TRAIN`, `VAL` or `TEST`.
        table: Those rows of the entry's table.
        ends: The sources and the targets that they name.
        columns: The relation's feature columns, with a cell for each of these rows.
        time: The time of each of these rows, with NaN for an empty cell; or None if the entry names no time.
    """

    spec: EdgeSpec
    part: int
    table: Table
    ends: tuple[End, End]
    columns: tuple[Column, ...]
    time: Column | None


class _Edges(NamedTuple):
    """(edges,) node numbers, and `rows`, which indexes a column of the table to give a value per edge."""

    sources: np.ndarray
    targets: np.ndarray
    rows: np.ndarray | slice


def read_groups(specs: Sequence[EdgeSpec], tables: Mapping[TableSpec, Table], earlier: Graph | None) -> list[EdgeGroup]:
    """The rows of the entries `specs` in their `tables`, whose columns are read as in the `earlier` graph, if any."""
    columns: dict[EdgeSpec, tuple[Column, ...]] = {}
    for key in dict.fromkeys(spec.key for spec in specs if spec.columns):
        own = [spec for spec in specs if spec.key == key]
        encoding = () if earlier is None else earlier.edge_encoding(key)
        columns.update(zip(own, read_edge_columns(own, [tables[spec.table] for spec in own], encoding), strict=True))
    groups = []
    for spec in specs:
        table, time = tables[spec.table], None
        if spec.time is not None:
            time = read_time_column(table, spec.time, None if earlier is None else earlier.edge_time(spec.key))
        release_memory()
        groups += _split_rows(spec, table, columns.get(spec, ()), time)
    return groups


def _split_rows(spec: EdgeSpec, table: Table, columns: tuple[Column, ...], time: Column | None) -> list[EdgeGroup]:
    """The training rows of the entry `spec` in its `table`, then its validation and test rows if it has any."""
    if spec.split is None or not spec.predicted:
        return [_edge_group(spec, TRAIN, table, None, columns, time)]
    if isinstance(spec.split, Path):
        parts = parts_from_file(table, spec.split)
    else:
        parts = np.maximum(parts_from_column(table, spec.split), TRAIN)  # an empty cell means training
    groups = []
    for part in PARTS:
        rows = np.flatnonzero(parts == part)
        if part == TRAIN or len(rows):
            own_columns = tuple(column.take(rows) for column in columns)
            own_time = None if time is None else time.take(rows)
            groups.append(_edge_group(spec, part, table.take(rows), rows, own_columns, own_time))
    return groups


def ends_in_order(groups: Sequence[EdgeGroup]) -> list[End]:
    """The ends of all `groups`. Held-out rows come last, so that they do not change the other nodes' numbers."""
    return [end for group in sorted(groups, key=lambda group: group.part) for end in group.ends]


def relation_of(
    key: RelationKey, groups: Sequence[EdgeGroup], nodes: Mapping[str, NodeSet], parts: Sequence[int] = (TRAIN,)
) -> Relation:
    """The relation `key` between `nodes`, from its rows in these `parts` among the numbered `groups`."""
    own = [group for group in groups if group.spec.key == key and group.part in parts]
    edges = [_pair_ends(group) for group in own]
    weights = None
    if any(group.spec.weight for group in own):
        weights = np.concatenate([_weights(group, pairs.rows) for group, pairs in zip(own, edges, strict=True)])
    sources, targets, _ = edges[0]
    if len(edges) > 1:
        sources = np.concatenate([pairs.sources for pairs in edges])
        targets = np.concatenate([pairs.targets for pairs in edges])
    shape = (nodes[key[0]].count, nodes[key[2]].count)
    symmetric = any(group.spec.symmetric for group in own)
    cells = [_edge_cells(group, pairs.rows) for group, pairs in zip(own, edges, strict=True)]
    columns = [chain_columns(pieces) for pieces in zip(*cells, strict=True)]
    time = _edge_times(own, edges)
    return Relation.from_edges(key, shape, sources, targets, weights, symmetric, columns, time)


def held_out_edges(key: RelationKey, groups: Sequence[EdgeGroup], part: int) -> np.ndarray | None:
    """The (2, edges) sources and targets of the relation `key` in one `part`, or None if `groups` has no such rows."""
    blocks = []
    for group in groups:
        if group.spec.key == key and group.part == part:
            sources, targets, rows = _pair_ends(group)
            blocks.append(np.array([sources, targets])[:, _weights(group, rows) > 0])
    return np.hstack(blocks) if blocks else None


def _edge_group(
    spec: EdgeSpec,
    part: int,
    table: Table,
    original_rows: np.ndarray | None,
    columns: tuple[Column, ...],
    time: Column | None,
) -> EdgeGroup:
    """`table` holds the `original_rows` of the entry's whole table, or all of them if that is None."""

    def end_of(end: EndSpec) -> End:
        if end.column is not None:
            return read_end(end.type, table, end.column, end.separator)
        own_nodes = np.arange(table.length) if original_rows is None else original_rows
        return End(end.type, table, None, None, None, own_nodes)

    source, target = spec.ends
    return EdgeGroup(spec, part, table, (end_of(source), end_of(target)), columns, time)


def _pair_ends(group: EdgeGroup) -> _Edges:
    """Join every source in a row to every target in that row."""
    source, target = group.ends
    if source.rows is None and target.rows is None:
        return _Edges(source.nodes, target.nodes, slice(None))
    source_rows = source.item_rows()
    targets_per_row = np.bincount(target.item_rows(), minlength=group.table.length)
    first_target_of_row = np.cumsum(targets_per_row) - targets_per_row
    edges_per_source = targets_per_row[source_rows]
    limits.check_limit(
        f"{group.table.name}: the number of edges of {spell_relation(group.spec.key)}",
        int(edges_per_source.sum()),
        limits.EDGES,
        "A row joins each of its sources to each of its targets. Make such a row a node, with an edge to each.",
    )
    first_edge_of_source = np.cumsum(edges_per_source) - edges_per_source
    # The k-th edge of a source leads to the k-th target of its row.
    offsets = first_target_of_row[source_rows] - first_edge_of_source
    target_items = offsets.repeat(edges_per_source) + np.arange(edges_per_source.sum())
    return _Edges(
        source.nodes.repeat(edges_per_source), target.nodes[target_items], source_rows.repeat(edges_per_source)
    )


def _edge_cells(group: EdgeGroup, rows: np.ndarray | slice) -> tuple[Column, ...]:
    """The group's columns with a cell for each of the edges in `rows`."""
    return group.columns if isinstance(rows, slice) else tuple(column.take(rows) for column in group.columns)


def _edge_times(groups: Sequence[EdgeGroup], edges: Sequence[_Edges]) -> Column | None:
    """The time of each of the `edges` of the `groups` of one relation, or None if it has no times."""
    times, holders = [], {}
    for group, (_, _, rows) in zip(groups, edges, strict=True):
        if group.time is None:
            return None
        time = replace(group.time, cells=group.time.cells[rows])
        if np.isnan(time.cells).any():
            is_edge = _weights(group, rows) > 0
            check_filled(group.table, group.time, np.arange(group.table.length)[rows][is_edge], "edge")
            time = replace(time, cells=np.nan_to_num(time.cells))  # the relation leaves out the rows of weight 0
        times.append(time)
        if len(time.cells):
            holders[f"{group.table.name}, column {time.name!r}"] = time
    check_one_kind(holders)
    return join_times(times)


def _weights(group: EdgeGroup, rows: np.ndarray | slice) -> np.ndarray:
    """The (edges,) weights of the edges in `rows`; ones if the entry has no weight column."""
    table, column = group.table, group.spec.weight
    if column is None:
        return np.ones(table.length)[rows]
    values, _ = table.numbers(column)
    weights = values[rows]
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = np.arange(table.length)[rows][np.argmin(valid)]
        edge = " to ".join(repr(table.cell(end.column, row)) for end in group.spec.ends if end.column)
        raise table.error_at(
            row,
            f"the weight column {column!r} holds {table.cell(column, row)!r} for the edge at {edge}. "
            "A weight is a finite number and not negative; 0 means no edge.",
        )
    return weights
