"""A hash of everything in a graph on which a run depends."""

import hashlib
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np

from lspi_prep.graph import Features, Graph
from lspi_prep.graph.columns import Column


def fingerprint(graph: Graph) -> str:
    """The hexadecimal SHA-256 of lspi's version and the task, ids, columns, features, edges and times of `graph`."""
    digest = hashlib.sha256(version("lspi").encode())
    for part in _parts(graph):
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


def _parts(graph: Graph) -> Iterator[object]:
    """Arrays, and small values whose `repr` holds all of them."""
    header, arrays = graph.task.stored()
    yield graph.target, header
    yield from arrays.values()
    for name, nodes in graph.nodes.items():
        yield name, nodes.count, bool(nodes.encoding)
        yield nodes.node_ids()  # They decide ties between neighbours.
        if nodes.features is not None:
            yield from _matrix_parts(nodes.features)
        yield from _column_parts(nodes.columns)
        if nodes.time is not None:
            yield from (nodes.time.cells, nodes.horizon)
    for relation in graph.relations:
        yield relation.key
        yield from _matrix_parts(relation.matrix)
        if relation.rows is not None:
            yield from (relation.rows.sources, relation.rows.targets, relation.rows.weights)
            yield from _column_parts(relation.rows.columns)
            if relation.rows.time is not None:
                yield relation.rows.time.cells


def _column_parts(columns: Sequence[Column]) -> Iterator[object]:
    for column in columns:
        yield column.name, column.kind
        yield column.cells


def _matrix_parts(matrix: Features) -> list[object]:
    if isinstance(matrix, np.ndarray):
        return [matrix]
    return [matrix.shape, matrix.indptr, matrix.indices, matrix.data]
