"""A table of links to score."""

import os
from collections.abc import Mapping, Sequence, Set, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import LspiError
from ...graph import Graph, RelationKey
from .cells import Table
from .files import read_table
from .ids import without_zero_fractions
from .manifest import TableSpec


def read_pairs(source: Any, graph: Graph, relation: RelationKey) -> tuple[np.ndarray, np.ndarray]:
    """Read pairs of ids.

    Args:
        source: A file or a data frame with the columns `source` and `target`, or with a column named after each end's
            type; or a list of pairs.
        graph: The graph that has the nodes.
        relation: The relation that the pairs would be edges of.

    Returns:
        The (pairs,) rows of the sources and of the targets.

    Raises:
        LspiError: The table lacks the columns or is empty, or names a node that is not in the graph.
    """
    name = "The pairs"
    if isinstance(source, str | os.PathLike):
        source = Path(source)
        name = str(source)
    elif isinstance(source, list | tuple):
        source = _as_columns(source)
    types = (relation[0], relation[2])
    table, columns = _read_columns(source, name, types)
    if not table.length:
        raise LspiError(f"{name}: there is no pair to score.")
    return _rows(table, columns[0], graph, types[0]), _rows(table, columns[1], graph, types[1])


def _as_columns(pairs: Sequence[Any]) -> dict[str, list[str]]:
    """A list of `pairs` as the columns `source` and `target`."""
    for pair in pairs:
        if isinstance(pair, str | bytes | Set | Mapping) or not isinstance(pair, Sized) or len(pair) < 2:
            raise LspiError(f"The pairs: each must be a source id and a target id, as in ('u1', 'i7'), not {pair!r}.")
    return {"source": [str(pair[0]) for pair in pairs], "target": [str(pair[1]) for pair in pairs]}


def _read_columns(source: Any, name: str, types: tuple[str, str]) -> tuple[Table, tuple[str, str]]:
    if types[0] != types[1]:
        with suppress(LspiError):
            return read_table(TableSpec(source, name, wanted=set(types))), types
    try:
        return read_table(TableSpec(source, name, wanted={"source", "target"})), ("source", "target")
    except LspiError as error:
        cause = str(error).partition(" If the file has no header")[0]
        raise LspiError(f"{cause} A table of pairs has a header with the columns source and target.") from error


def _rows(table: Table, column: str, graph: Graph, node_type: str) -> np.ndarray:
    nodes, ids = graph.nodes[node_type], table.written(column)
    rows = nodes.rows_of(ids.to_pylist())
    if (rows < 0).any():
        rows = np.where(rows < 0, nodes.rows_of(without_zero_fractions(ids).to_pylist()), rows)
    if (rows < 0).any():
        row = int(np.argmax(rows < 0))
        if not ids[row].as_py():
            raise table.error_at(row, f"the column {column!r} is empty, and a pair needs both ends.")
        problem = f"the {node_type} {ids[row].as_py()!r} is not in the artifact. Add new nodes with build --extend."
        raise table.error_at(row, problem)
    return rows
