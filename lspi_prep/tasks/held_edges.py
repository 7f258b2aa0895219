"""Taking edges out of a relation, storing them, and putting them back, each with all that it carries."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..graph import EdgeRows, Relation, RelationKey, StoredArrays
from ..graph.stored_rows import rows_from_arrays, rows_to_arrays


def edges_of(relation: Relation) -> np.ndarray:
    """The (2, edges) int32 source and target rows of `relation`, in the order of its matrix."""
    return np.array(relation.matrix.tocoo().coords, np.int32)


def edge_codes(edges: np.ndarray) -> np.ndarray:
    """One int64 for each of the (2, m) `edges`. The codes of a relation's edges ascend."""
    return (edges[0].astype(np.int64) << 32) | edges[1]


def among(codes: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """A mask of the `codes` that are in the `ascending` ones. Unlike `np.isin`, it sorts nothing."""
    if not len(ascending):
        return np.zeros(len(codes), bool)
    return ascending.take(np.searchsorted(ascending, codes), mode="clip") == codes


def take_out(relation: Relation, chosen: np.ndarray) -> tuple[Relation, Relation]:
    """Split `relation` by the mask `chosen` over `edges_of(relation)`, into the other edges and the chosen ones."""
    taken = only(relation, chosen)
    return only(relation, ~chosen), taken.with_rows(taken.rows, repeats=0)


def put_back(relation: Relation, taken: Relation) -> Relation:
    """`relation` with the edges and rows of `taken`. An edge that it has already stays as it is."""
    new = only(taken, ~among(edge_codes(edges_of(taken)), edge_codes(edges_of(relation))))
    if not new.matrix.nnz:
        return relation
    rows = relation.rows
    if rows is not None:
        rows = rows.followed_by(EdgeRows.without_cells(new.matrix, rows.encoding) if new.rows is None else new.rows)
    return Relation(*relation.key, (relation.matrix + new.matrix).sorted_indices()).with_rows(rows, relation.repeats)


def reversed_as(relation: Relation, key: RelationKey) -> Relation:
    """The edges of `relation` walked backwards, as edges of the relation `key`. Another has no use for its rows."""
    rows = relation.rows.reversed() if relation.rows is not None and key == relation.key else None
    return Relation(*key, relation.transposed).with_rows(rows, repeats=0)


def to_arrays(relation: Relation, group: str) -> dict[str, np.ndarray]:
    """The arrays that store `relation`, by their names under `group`."""
    weights = relation.matrix.data if relation.weighted else []
    arrays = {f"{group}/edges": edges_of(relation), f"{group}/weights": np.asarray(weights, np.float64)}
    if relation.rows is not None:
        arrays |= rows_to_arrays(relation.rows, f"{group}/rows")
    return arrays


def from_arrays(arrays: StoredArrays, group: str, key: RelationKey, shape: tuple[int, int], has_rows: bool) -> Relation:
    """Read back what `to_arrays` stored under `group`, as the relation `key` between `shape` nodes."""
    sources, targets = read_edges(arrays, f"{group}/edges", shape)
    weights = arrays(f"{group}/weights", np.float64, (None,), (0, float(np.finfo(np.float64).max)))
    if len(weights) not in (0, len(sources)):
        raise ValueError("the held-out edges and their weights differ in number")
    relation = Relation.from_edges(key, shape, sources, targets, weights if len(weights) else None)
    return replace(relation, rows=rows_from_arrays(arrays, f"{group}/rows", shape)) if has_rows else relation


def read_edges(arrays: StoredArrays, name: str, shape: tuple[int, int]) -> np.ndarray:
    """The stored (2, edges) array `name`, once its ends are known to be among `shape` nodes."""
    edges = arrays(name, np.int32, (2, None), (0, max(shape)))
    if (edges >= np.array(shape)[:, None]).any():
        raise ValueError("a held-out edge is out of range")
    return edges


def only(relation: Relation, chosen: np.ndarray) -> Relation:
    """`relation` with only the edges that the mask `chosen` marks among `edges_of(relation)`."""
    matrix, places = relation.matrix, np.flatnonzero(chosen)
    indptr = np.searchsorted(places, matrix.indptr).astype(matrix.indptr.dtype)
    matrix = sp.csr_array((matrix.data[places], matrix.indices[places], indptr), matrix.shape)
    rows = None if relation.rows is None else relation.rows.within(matrix)
    return Relation(*relation.key, matrix).with_rows(rows, relation.repeats)
