"""The nodes of one type, and the checks on their features and row numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..errors import LspiError, listed, unknown
from .columns import Column, Encoding, join_features
from .encoding import conform, encode
from .hashing import hash_ids
from .id_types import IdType, spellings_of, typed, typed_id
from .ordering import IdOrder, order_ids
from .times import spell_time

type Features = np.ndarray | sp.csr_array
"""A float32 matrix of shape (nodes, width), dense or sparse."""
_ROW_DIGITS = 18
"""The longest number that always fits an int64."""


@dataclass(frozen=True, eq=False)
class NodeSet:
    """The nodes of one type.

    Attributes:
        count: The number of nodes.
        ids: The user's id of each node, or None where nodes are known by their row numbers.
        features: (count, width) float32 matrix, or None.
        columns: Where the features were made from a table, the cells of its columns.
        encoding: The rule that turned each of `columns` into features.
        time: From when each node exists, or None if all always do. A target node is also predicted at that moment.
        horizon: How long after its time a node's label becomes known, in seconds if times are dates. 0 is just after.
        id_type: The type that the `ids` came in, and that results give them.
        label_type: The same for the names of these nodes' classes.
    """

    count: int
    ids: Sequence[str] | None = None
    features: Features | None = None
    columns: tuple[Column, ...] = ()
    encoding: Encoding = ()
    time: Column | None = None
    horizon: float = 0.0
    id_type: IdType = "text"
    label_type: IdType = "text"

    def __post_init__(self) -> None:
        if self.ids is None:
            object.__setattr__(self, "id_type", "integer")

    def __repr__(self) -> str:
        facts = [f"{self.count:,} nodes", "row numbers as ids" if self.ids is None else f"{self.id_type} ids"]
        facts.append("no features" if self.features is None else f"{self.features.shape[1]:,} features")
        if self.columns:
            facts[-1] += f" from ({listed(column.name for column in self.columns)})"
        if self.time is not None:
            facts.append("with times")
        return f"NodeSet({', '.join(facts)})"

    @property
    def times(self) -> np.ndarray:
        """The (count,) float64 cells of `time`, or minus infinity throughout if there is none."""
        return np.full(self.count, -np.inf) if self.time is None else self.time.cells

    @cached_property
    def labels_known_from(self) -> np.ndarray:
        """The (count,) moments from which the nodes' labels are known. Each is later than its node's own time."""
        return np.maximum(self.times + self.horizon, np.nextafter(self.times, np.inf))

    def rows_by(self, time: float) -> np.ndarray:
        """The ascending rows of the nodes that exist at `time`."""
        return np.flatnonzero(self.times <= time)

    @property
    def has_dates(self) -> bool:
        """Whether these nodes have times that are dates."""
        return self.time is not None and self.time.kind == "time"

    def spell_time(self, time: float) -> str:
        """A `time`, written as these nodes' times are."""
        return spell_time(time, self.has_dates)

    def node_ids(self) -> list[str]:
        """The user's ids in row order, or the row numbers as text where the source has no ids."""
        return list(map(str, range(self.count)) if self.ids is None else self.ids)

    def node_id(self, row: int) -> str:
        """The user's id of the node in `row`."""
        return str(row) if self.ids is None else self.ids[row]

    def typed_ids(self, rows: np.ndarray | None = None) -> Any:
        """The ids of the nodes in `rows`, or of all, as a column of the type that they came in."""
        ids = self.node_ids() if rows is None else list(map(self.node_id, np.asarray(rows).tolist()))
        return typed(ids, self.id_type)

    def typed_id(self, row: int) -> Any:
        """The id of the node in `row`, as a plain Python value of the type that it came in."""
        return typed_id(self.node_id(row), self.id_type)

    def find(self, ids: Sequence[Any], node_type: str) -> np.ndarray:
        """The rows of a caller's `ids`, which are text or numbers, or an error about an unknown id of `node_type`."""
        rows = self.rows_of([spellings_of(node_id)[0] for node_id in ids])
        if (rows < 0).any():
            rows = np.where(rows < 0, self.rows_of([spellings_of(node_id)[-1] for node_id in ids]), rows)
        if (rows < 0).any():
            raise unknown(f"{node_type} id", str(ids[int(np.argmax(rows < 0))]), self.node_ids()[:5000])
        return rows

    @cached_property
    def id_hashes(self) -> np.ndarray:
        """The (count,) uint64 hashes of the ids, from which `hashing.uniform` draws."""
        return hash_ids(self.node_ids())

    @cached_property
    def id_order(self) -> IdOrder | None:
        """The nodes sorted by their ids, or None if the rows are in that order."""
        return order_ids(self.ids)

    def rows_of(self, ids: Sequence[str]) -> np.ndarray:
        """The row of each of `ids`, as an int64 array with -1 for an id that is not here."""
        if self.ids is None:
            rows = np.fromiter(map(_row_number, ids), np.int64, len(ids))
            return np.where(rows < self.count, rows, -1)
        return np.array([self._rows_by_id.get(node_id, -1) for node_id in ids], np.int64)

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return dict(zip(self.ids or (), range(self.count), strict=True))

    @property
    def width(self) -> int | None:
        """The number of features, or None without any."""
        return None if self.features is None else self.features.shape[1]

    def features_at(self, rows: np.ndarray) -> Features | None:
        """The (rows, width) features of the nodes in `rows`, or None without any."""
        return None if self.features is None else self.features[rows]

    def feature_checksums(self, rows: np.ndarray | None = None) -> np.ndarray:
        """A float64 weighted sum of the features in each of `rows`, or in all, which tells numbered nodes apart."""
        features = self.features if rows is None else self.features_at(rows)
        assert features is not None
        weights = np.cos(np.arange(features.shape[1]))
        if isinstance(features, np.ndarray):
            return np.einsum("ij,j", features, weights)  # unlike `@`, it makes no float64 copy
        return features @ weights

    def features_under(self, encoding: Encoding) -> Features | None:
        """The features that these nodes would have had in a graph whose columns were encoded by `encoding`."""
        if not encoding and not self.encoding:
            return self.features
        encoded = encode(self.columns, encoding)
        if self.features is None:
            return encoded
        encoded_width = sum(rule.width for rule in self.encoding)
        return join_features([encoded, self.features[:, encoded_width:]])

    def encoded_as(self, encoding: Encoding) -> NodeSet:
        """These nodes with the features, and the order and kinds of columns, that `encoding` gives."""
        if encoding == self.encoding:
            return self
        columns = conform(self.columns, encoding)
        return replace(self, features=self.features_under(encoding), columns=columns, encoding=encoding)

    def feature_names(self) -> list[str]:
        """A readable name for each feature. Those of a matrix are `x0`, `x1` and so on."""
        names = [name for rule in self.encoding for name in rule.feature_names()]
        return names + [f"x{number}" for number in range((self.width or 0) - len(names))]

    def take(self, rows: np.ndarray) -> NodeSet:
        """The nodes in `rows`, which keep their ids, features, cells and times."""
        columns = tuple(column.take(rows) for column in self.columns)
        time = None if self.time is None else self.time.take(rows)
        ids = list(map(self.node_id, np.asarray(rows).tolist()))
        return replace(self, count=len(rows), ids=ids, features=self.features_at(rows), columns=columns, time=time)


def _row_number(node_id: str) -> int:
    """The row number that is written exactly as `node_id`, or -1 if there is none."""
    if len(node_id) > _ROW_DIGITS or not (node_id.isascii() and node_id.isdecimal()):
        return -1
    return -1 if node_id[0] == "0" and node_id != "0" else int(node_id)


def node_rows(values: Any, count: int, holder: str, node_type: str) -> np.ndarray:
    """Check row numbers.

    Args:
        values: (n,) whole numbers.
        count: The number of nodes that they choose among.
        holder: What holds the numbers, as the subject of a message, such as "The split".
        node_type: The nodes' type, for messages.

    Returns:
        The (n,) numbers as int32.

    Raises:
        LspiError: They are not a flat array of whole numbers, or one is out of range.
    """
    rows = np.asarray(values)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise LspiError(f"{holder} needs a flat array of whole numbers, not {rows.dtype} {rows.shape}.")
    if rows.size and (rows.min() < 0 or rows.max() >= count):
        outside = rows.min() if rows.min() < 0 else rows.max()
        raise LspiError(f"{holder} names node {outside}, but type {node_type!r} has nodes 0 to {count - 1}.")
    return rows.astype(np.int32, copy=False)


def checked_features(values: Any, nodes: NodeSet, node_type: str) -> Features:
    """Check a user's features.

    Args:
        values: A (nodes, width) matrix, sparse or dense, or a (nodes,) vector for one feature.
        nodes: The nodes that they belong to.
        node_type: The nodes' type, for messages.

    Returns:
        The (nodes, width) float32 matrix, as CSR if `values` is sparse.

    Raises:
        LspiError: The shape does not fit, or a value is not a finite float32 number.
    """
    matrix = values if sp.issparse(values) else np.asarray(values)
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != nodes.count or not matrix.shape[1]:
        raise LspiError(f"The features of {node_type!r} have shape {matrix.shape}, but it has {nodes.count:,} nodes.")
    if matrix.dtype.kind not in "biuf":
        raise LspiError(f"The features of {node_type!r} must be numbers, not {matrix.dtype}.")
    limits.check_limit(f"The number of features of {node_type!r}", matrix.shape[1], limits.FEATURES)
    with np.errstate(over="ignore"):
        if sp.issparse(matrix):
            matrix = checked_sparse(matrix).astype(np.float32)
            matrix.sum_duplicates()
        else:
            matrix = np.ascontiguousarray(matrix, np.float32)
    _check_finite(matrix, nodes, node_type)
    return matrix


def checked_sparse(matrix: Any) -> sp.csr_array:
    """A SciPy sparse `matrix` of any format as CSR, once its indices are known to lie within its shape."""
    limits.check_limit("A side of a sparse matrix", max(matrix.shape), limits.EDGES)
    try:
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    except ValueError as error:
        lowest = matrix.indices.min(initial=0)
        extreme = lowest if lowest < 0 else matrix.indices.max(initial=0)
        raise LspiError(f"A sparse matrix is malformed: {error} (indices reach {extreme}).") from error
    return sp.csr_array(matrix)


def _check_finite(matrix: Features, nodes: NodeSet, node_type: str) -> None:
    stored_values = matrix.data if sp.issparse(matrix) else matrix
    if np.isfinite(stored_values).all():
        return
    cells = sp.coo_array(matrix)
    first = np.argmin(np.isfinite(cells.data))
    raise LspiError(
        f"Feature column {cells.col[first]} of {node_type} {nodes.node_id(cells.row[first])!r} is "
        f"{cells.data[first]}. Features must be finite float32 numbers."
    )
