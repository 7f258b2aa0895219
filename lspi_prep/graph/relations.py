"""The edges between two node types."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..errors import LspiError, naming
from .columns import Column, Encoding
from .edge_rows import EdgeRows, check_edge_columns
from .encoding import conform, fit_rules
from .nodes import checked_sparse, node_rows
from .times import checked_time

type RelationKey = tuple[str, str, str]
"""A relation's source type, name and target type."""


def spell_relation(key: RelationKey) -> str:
    """A relation's `key` as it is written in a meta-path: `source-[name]-target`."""
    return f"{key[0]}-[{key[1]}]-{key[2]}"


@dataclass(frozen=True, eq=False)
class Relation:
    """Edges from one node type to another.

    Attributes:
        source: The type that the edges leave.
        name: The relation's name.
        target: The type that the edges reach.
        matrix: (source nodes, target nodes) weights, with sorted, distinct and positive entries. Any other
            matrix is brought into that form, or refused.
        repeats: How many rows of the source repeated an earlier pair.
        rows: The source's rows with their cells, which have exactly the pairs of `matrix`. None without columns
            or times.
    """

    source: str
    name: str
    target: str
    matrix: sp.csr_array
    repeats: int = 0
    rows: EdgeRows | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", _normalised(self.matrix, spell_relation(self.key)))
        if self.rows is not None:
            object.__setattr__(self, "rows", _checked_rows(self.rows, self.matrix, self.key))

    def __repr__(self) -> str:
        facts = [spell_relation(self.key), f"{self.matrix.nnz:,} edges"]
        if self.weighted:
            facts.append("weighted")
        if self.rows is not None:
            facts.append(repr(self.rows))
        return f"Relation({', '.join(facts)})"

    @classmethod
    def from_edges(
        cls,
        key: RelationKey,
        shape: tuple[int, int],
        sources: Any,
        targets: Any,
        weights: Any = None,
        symmetric: bool = False,
        columns: Sequence[Column] = (),
        time: Column | None = None,
    ) -> Relation:
        """Check and merge a list of edges. Repeats count once, or add up where weighted.

        Args:
            key: The source type, name and target type.
            shape: The numbers of source and of target nodes.
            sources: (edges,) row numbers.
            targets: (edges,) row numbers.
            weights: (edges,) finite numbers from 0 on, where 0 is no edge; or None.
            symmetric: Whether each edge also runs the other way.
            columns: Feature columns with a cell per edge. With any, the relation keeps its `rows`.
            time: From when each edge exists. With it, too, the relation keeps its `rows`.
        """
        label = spell_relation(key)
        limits.check_limit(f"The number of edges of {label}", len(sources), limits.EDGES)
        sources = node_rows(sources, shape[0], f"An edge of {label}", key[0])
        targets = node_rows(targets, shape[1], f"An edge of {label}", key[2])
        values = np.ones(len(sources), bool) if weights is None else _checked_weights(weights, sources, targets, label)
        matrix = sp.coo_array((values, (sources, targets)), shape).tocsr()
        repeats = len(sources) - matrix.nnz
        if symmetric:
            matrix = (matrix + (sp.triu(matrix, 1) + sp.tril(matrix, -1)).T).tocsr()
        if not np.isfinite(matrix.data).all():
            raise LspiError(f"Repeated weights of {label} add up to infinity. Scale them down.")
        if not columns and time is None:
            return cls(*key, matrix, repeats)
        check_edge_columns(columns, len(sources), label)
        time = None if time is None else checked_time(time, len(sources), label)
        rows = EdgeRows(sources, targets, None if weights is None else values, tuple(columns), (), time)
        if not values.all():
            rows = rows.take(np.flatnonzero(values))
        rows = replace(rows, encoding=fit_rules(rows.columns))
        return cls(*key, matrix).with_rows(rows.both_ways() if symmetric else rows, repeats)

    def with_rows(self, rows: EdgeRows | None, repeats: int) -> Relation:
        """This relation with other `rows` and `repeats`.

        Unlike `replace`, it does not check the rows, which takes a sort of all of them. They must come from checked
        rows, and have exactly the pairs of the matrix.
        """
        if rows is not None:
            limits.check_limit(f"The number of rows of {spell_relation(self.key)}", len(rows), limits.EDGES)
        relation = copy(self)
        object.__setattr__(relation, "rows", rows)
        object.__setattr__(relation, "repeats", repeats)
        return relation

    def encoded_as(self, encoding: Encoding) -> Relation:
        """This relation with its rows under `encoding`. It is an error if that has other columns than they have."""
        conform(() if self.rows is None else self.rows.columns, encoding)
        if self.rows is None or self.rows.encoding == encoding:
            return self
        return self.with_rows(self.rows.encoded_as(encoding), self.repeats)

    def between(self, sources: np.ndarray, targets: np.ndarray) -> Relation:
        """The edges and rows among the distinct nodes `sources` and `targets`, numbered by their places in those."""
        rows = self.rows
        if rows is not None:
            rows = rows.renumbered(_places(sources, self.matrix.shape[0]), _places(targets, self.matrix.shape[1]))
        return Relation(*self.key, self.matrix[sources][:, targets].sorted_indices()).with_rows(rows, self.repeats)

    @property
    def key(self) -> RelationKey:
        """The source type, name and target type."""
        return self.source, self.name, self.target

    @property
    def time(self) -> Column | None:
        """The time of each of `rows`, or None if the edges have no times."""
        return None if self.rows is None else self.rows.time

    @cached_property
    def weighted(self) -> bool:
        """Whether any edge has another weight than 1."""
        return self.matrix.dtype != np.float32 and bool((self.matrix.data != 1).any())  # only ones are float32

    @cached_property
    def transposed(self) -> sp.csr_array:
        """The (target nodes, source nodes) matrix of the relation walked backwards."""
        return self.matrix.T.tocsr()

    @cached_property
    def symmetric(self) -> bool:
        """Whether the relation stays within one type and every edge runs both ways."""
        return self.source == self.target and self.mirrors(self)

    def mirrors(self, other: Relation) -> bool:
        """Whether this is exactly `other` walked backwards."""
        return (
            (self.source, self.target, self.matrix.nnz) == (other.target, other.source, other.matrix.nnz)
            and np.array_equal(self.matrix.indptr, other.transposed.indptr)
            and np.array_equal(self.matrix.indices, other.transposed.indices)
            and np.array_equal(self.matrix.data, other.transposed.data)
        )


def _places(chosen: np.ndarray, count: int) -> np.ndarray:
    """The place in `chosen` of each of `count` nodes, or -1."""
    places = np.full(count, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    return places


def _checked_rows(rows: EdgeRows, matrix: sp.csr_array, key: RelationKey) -> EdgeRows:
    """`rows` with int32 ends and float64 weights, once they fit their columns and have just the pairs of `matrix`."""
    label = spell_relation(key)
    if not isinstance(rows, EdgeRows):
        raise LspiError(f"The rows of {label} must be EdgeRows, not {type(rows).__name__}.")
    limits.check_limit(f"The number of rows of {label}", len(rows), limits.EDGES)
    sources = node_rows(rows.sources, matrix.shape[0], f"A row of {label}", key[0])
    targets = node_rows(rows.targets, matrix.shape[1], f"A row of {label}", key[2])
    if len(sources) != len(targets):
        raise LspiError(f"The rows of {label} have {len(sources):,} sources, but {len(targets):,} targets.")
    weights = None if rows.weights is None else _checked_weights(rows.weights, sources, targets, label)
    check_edge_columns(rows.columns, len(sources), label)
    time = None if rows.time is None else checked_time(rows.time, len(sources), label)
    if not rows.columns and time is None:
        raise LspiError(f"The rows of {label} need at least one column, or a time.")
    if [column.kind for column in rows.columns] != [rule.kind for rule in rows.encoding]:
        raise LspiError(f"The rows of {label} need a rule of its kind for each column.")
    pairs = sp.coo_array((np.ones(len(sources), bool), (sources, targets)), matrix.shape).tocsr()
    if not (np.array_equal(pairs.indptr, matrix.indptr) and np.array_equal(pairs.indices, matrix.indices)):
        raise LspiError(
            f"The rows of {label} have other pairs than its matrix. With a new matrix, give its rows or rows=None."
        )
    return replace(rows, sources=sources, targets=targets, weights=weights, time=time)


def _normalised(given: Any, label: str) -> sp.csr_array:
    """The `given` matrix as a `Relation` keeps it: float32 ones, or else float64 weights. `given` is not changed."""
    if not sp.issparse(given):
        given = np.asarray(given)
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise LspiError(f"The edges of {label} must be a matrix of numbers, not {given.dtype} {given.shape}.")
    with naming(label):
        matrix = checked_sparse(given)
    least, most = matrix.data.min(initial=1), matrix.data.max(initial=1)
    if not (least >= 0 and np.isfinite(most)):  # NaN fails the comparison too
        cells = matrix.tocoo()
        _checked_weights(cells.data, cells.row, cells.col, label)
    if least == 0 or not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.data = matrix.data.astype(np.float64)  # astype on the matrix would add up the repeats
        matrix.eliminate_zeros()
        repeats_count_once = (matrix.data == 1).all()
        matrix.sum_duplicates()
        if repeats_count_once:
            matrix.data[:] = 1
        return _normalised(matrix, label)
    matrix.data = matrix.data.astype(np.float32 if least == most == 1 else np.float64, copy=False)
    return matrix


def _checked_weights(weights: Any, sources: np.ndarray, targets: np.ndarray, label: str) -> np.ndarray:
    values = np.asarray(weights, np.float64)
    if values.shape != sources.shape:
        raise LspiError(f"{label} has {len(sources):,} edges but weights of shape {values.shape}.")
    valid = np.isfinite(values) & (values >= 0)
    if not valid.all():
        edge = np.argmin(valid)
        raise LspiError(
            f"The edge of {label} from node {sources[edge]} to node {targets[edge]} has weight "
            f"{values[edge]}. Weights must be finite and not negative."
        )
    return values
