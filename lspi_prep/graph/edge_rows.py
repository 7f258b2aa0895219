"""The rows of a relation's table, each with its own cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError, listed
from .columns import NUMBER_KINDS, Column, Encoding, chain_columns, empty_column
from .encoding import conform
from .hashing import hash_cells, hash_pairs
from .times import chain_times


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """The rows that a relation was made from, in any order. Rows that repeat a pair are all kept.

    A row that lists several nodes is here once for each edge, and one of a symmetric relation once in each direction.
    A row without an end, or with weight 0, is no edge and is not here.

    Attributes:
        sources: (rows,) int32 row numbers of the source nodes.
        targets: (rows,) int32 row numbers of the target nodes.
        weights: (rows,) positive float64 weights, or None if the relation has none.
        columns: The cells of each feature column.
        encoding: The rule of each of `columns`.
        time: From when each row exists, or None if the relation has no times.
    """

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    columns: tuple[Column, ...]
    encoding: Encoding
    time: Column | None = None

    def __repr__(self) -> str:
        names = [column.name for column in (*self.columns, self.time) if column is not None]
        return f"EdgeRows({len(self):,} rows of {listed(names)})"

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: np.ndarray) -> Self:
        """Only the rows whose numbers are in `rows`."""
        weights = None if self.weights is None else self.weights[rows]
        columns = tuple(column.take(rows) for column in self.columns)
        time = None if self.time is None else self.time.take(rows)
        sources, targets = self.sources[rows], self.targets[rows]
        return replace(self, sources=sources, targets=targets, weights=weights, columns=columns, time=time)

    def within(self, matrix: sp.csr_array) -> Self:
        """Only the rows whose pair has an entry in the (source nodes, target nodes) `matrix`."""
        if not len(self):
            return self
        return self.take(np.flatnonzero(matrix[self.sources, self.targets]))

    def renumbered(self, sources: np.ndarray, targets: np.ndarray) -> Self:
        """The rows with the new number that `sources` and `targets` give each node. A node with -1 loses its rows."""
        rows = replace(
            self, sources=sources[self.sources].astype(np.int32), targets=targets[self.targets].astype(np.int32)
        )
        kept = (rows.sources >= 0) & (rows.targets >= 0)
        return rows if kept.all() else rows.take(np.flatnonzero(kept))

    def reversed(self) -> Self:
        """The same rows, each from its target to its source."""
        return replace(self, sources=self.targets, targets=self.sources)

    def both_ways(self) -> Self:
        """These rows within one node type, followed by their reverses. A loop stays one row."""
        return self.followed_by(self.take(np.flatnonzero(self.sources != self.targets)).reversed())

    def followed_by(self, other: EdgeRows) -> Self:
        """These rows and then the `other` ones, which need the same columns and kind of time. The encoding stays."""
        weights = None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate([self._weights_or_ones(), other._weights_or_ones()])
        pairs = zip(self.columns, conform(other.columns, self.encoding), strict=True)
        return replace(
            self,
            sources=np.concatenate([self.sources, other.sources]),
            targets=np.concatenate([self.targets, other.targets]),
            weights=weights,
            columns=tuple(chain_columns(pair) for pair in pairs),
            time=chain_times(self.time, other.time),
        )

    def encoded_as(self, encoding: Encoding) -> Self:
        """These rows with `encoding`, and with the order and the kinds of columns that it gives."""
        return replace(self, columns=conform(self.columns, encoding), encoding=encoding)

    def hashes(self, source_hashes: np.ndarray, target_hashes: np.ndarray) -> np.ndarray:
        """A (rows,) uint64 hash of each row's weight, cells, time and ends, given a hash for each node."""
        hashes = hash_pairs(source_hashes[self.sources], target_hashes[self.targets])
        columns = self.columns if self.time is None else (*self.columns, self.time)
        for cells in (self._weights_or_ones(), *(column.cells for column in columns)):
            hashes = hash_pairs(hashes, hash_cells(cells))
        return hashes

    def _weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @classmethod
    def without_cells(cls, matrix: sp.csr_array, encoding: Encoding) -> Self:
        """A row for each entry of `matrix`, with an empty cell in each column of `encoding`."""
        sources, targets = np.array(matrix.tocoo().coords, np.int32)
        weights = matrix.data.astype(np.float64) if (matrix.data != 1).any() else None
        return cls(sources, targets, weights, tuple(empty_column(rule, matrix.nnz) for rule in encoding), encoding)


def check_edge_columns(columns: Sequence[Column], count: int, label: str) -> None:
    """Refuse `columns` of the relation `label` that share a name, hold infinity, or lack a cell for `count` rows."""
    if len({column.name.casefold() for column in columns}) < len(columns):
        raise LspiError(f"Two columns of {label} have the same name.")
    for column in columns:
        if len(column.cells) != count:
            raise LspiError(f"{label} has {count:,} edges, but {len(column.cells):,} cells in {column.name!r}.")
        if column.kind in NUMBER_KINDS and np.isinf(column.cells).any():
            raise LspiError(f"The column {column.name!r} of {label} holds inf. Give NaN where a value is missing.")
