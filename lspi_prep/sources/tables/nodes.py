"""The ids, times and features in a node table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp

from ...errors import LspiError, naming
from ...graph import Features, NodeSet, checked_features
from ...graph.checks import check_node_count
from ...graph.columns import Column, join_features
from ...graph.encoding import fit_encoding
from ..horizons import horizon_for
from ..numpy_files import load_matrix
from .cells import Table, factorize
from .features import read_columns
from .id_types import id_type_of
from .manifest import NodeSpec
from .time_columns import check_filled, read_time_column


def first_rows(node_type: str, spec: NodeSpec, table: Table) -> np.ndarray:
    """The (nodes,) ascending row of each node of `node_type` in `table`: the first one with its id.

    Raises:
        LspiError: An id is empty, or is repeated and `spec` does not allow that, or there are too many nodes.
    """
    if spec.id is None or not spec.keep_first:
        check_node_count(node_type, table.length)
    if spec.id is None:
        if table.has_blank_lines:
            raise LspiError(
                f"{table.name}: a blank line could be a node with an empty cell, or nothing. Add an id column."
            )
        return np.arange(table.length)
    ids = table.ids(spec.id)
    empty_row = pc.index(ids, "").as_py()
    if empty_row >= 0:
        raise table.error_at(empty_row, f"the id column {spec.id!r} is empty. Give the node an id, or delete the row.")
    _, codes = factorize(ids)
    # Codes follow first appearance, so a row has a new id exactly where their running maximum rises.
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    if not spec.keep_first and not is_first.all():
        row = int(np.argmin(is_first))
        earlier_row = int(np.argmax(codes == codes[row]))
        problem = f"the id {ids[row].as_py()!r} is repeated from {table.locate(earlier_row)}, in column {spec.id!r}."
        remedy = 'To keep the first row of each id, say duplicates = "first".'
        if spec.label is not None:
            remedy = (
                f"To read the labels of all its rows, move label = {spec.label!r} to a [labels] entry with the same "
                'file and id. Then duplicates = "first" takes only its features from the first row.'
            )
        if spec.time is not None:
            remedy = (
                "Each row with a time is a node of its own, so give it its own id or remove the id key, and join the "
                'rows to what they share by an edge. If the rows are copies, say duplicates = "first".'
            )
        raise table.error_at(row, f"{problem} {remedy}")
    check_node_count(node_type, int(is_first.sum()))
    return np.flatnonzero(is_first)


def read_nodes(node_type: str, spec: NodeSpec, table: Table, rows: np.ndarray, earlier: NodeSet | None) -> NodeSet:
    """Read one type's nodes.

    Args:
        node_type: The type's name.
        spec: Its entry in the manifest.
        table: Its whole table.
        rows: (nodes,) the row of each node, as `first_rows` gives them.
        earlier: The type's nodes in an earlier build, whose kinds of columns are used in place of any guess.

    Returns:
        The nodes, whose features are their encoded columns followed by their matrix.
    """
    own_rows = table.take(rows)
    nodes = NodeSet(own_rows.length)
    if spec.id is not None:
        ids = own_rows.ids(spec.id).to_pylist()
        nodes = NodeSet(len(ids), ids, id_type=id_type_of([(table, spec.id)], ids))
    if spec.time is not None:
        time = read_time_column(table, spec.time, None if earlier is None else earlier.time)
        check_filled(table, time, rows, node_type)
        _check_repeats_agree(spec, table, time, rows)
        nodes = replace(nodes, time=time.take(rows))
    with naming(f"[nodes.{node_type}]"):
        nodes = replace(nodes, horizon=horizon_for(spec.horizon, nodes.time))
    blocks = []
    if spec.columns:
        rules = () if earlier is None else earlier.encoding
        own_rows = replace(own_rows, node_id=nodes.node_id)
        columns = read_columns(
            own_rows, spec.columns, date_formats=spec.dates, exact_categories=spec.exact_categories, earlier=rules
        )
        encoding, features = fit_encoding(columns)
        nodes = replace(nodes, columns=columns, encoding=encoding)
        blocks.append(features)
    if spec.matrix is not None:
        blocks.append(_matrix_features(node_type, spec, table, rows, nodes))
    if not blocks:
        return nodes
    return replace(nodes, features=join_features(blocks))


def _check_repeats_agree(spec: NodeSpec, table: Table, time: Column, rows: np.ndarray) -> None:
    """Refuse a row that repeats an id with another `time` than the node's own row among `rows` has."""
    if spec.id is None or len(rows) == table.length:
        return
    _, codes = factorize(table.ids(spec.id))
    first = rows[codes]
    differs = (time.cells != time.cells[first]) & ~np.isnan(time.cells)
    if differs.any():
        row = int(np.argmax(differs))
        raise table.error_at(
            row,
            f"the id {table.cell(spec.id, row)!r} has the time {table.cell(time.name, row)!r} here, but "
            f"{table.cell(time.name, first[row])!r} in {table.locate(int(first[row]))}, and a node has one time. "
            "If the rows are events, move time to their [[edges]] entry. If each is to be predicted, give each row an "
            "id of its own.",
        )


def _matrix_features(node_type: str, spec: NodeSpec, table: Table, rows: np.ndarray, nodes: NodeSet) -> Features:
    """The entry's matrix, which has a row per node or, where ids repeat, may have one per row of `table`."""
    if isinstance(spec.matrix, Path):
        matrix, place = load_matrix(spec.matrix), str(spec.matrix)
    else:
        matrix, place = spec.matrix, table.name
    if len(rows) < table.length and matrix.shape[:1] == (table.length,):
        matrix = sp.csr_array(matrix) if sp.issparse(matrix) else np.asarray(matrix)
        matrix = matrix[rows]
    with naming(place):
        return checked_features(matrix, nodes, node_type)
