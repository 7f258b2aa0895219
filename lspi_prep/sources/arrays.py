"""A graph from SciPy matrices and NumPy arrays."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..arguments import checked_arguments
from ..errors import LspiError, naming, unknown
from ..graph import Graph, RelationKey, checked_sparse, spell_relation
from ..graph.columns import Column
from ..graph.id_types import fitting_type, type_of
from .assembly import GivenLabels, GivenValues, assemble, edge_relation, node_set
from .horizons import horizon_for


@checked_arguments
def from_arrays(
    relations: Mapping[RelationKey, Any],
    *,
    target: str,
    features: Mapping[str, Any] | None = None,
    edge_features: Mapping[RelationKey, Any] | None = None,
    times: Mapping[str, Any] | None = None,
    edge_times: Mapping[RelationKey, Any] | None = None,
    horizon: Any = None,
    labels: Any = None,
    values: Any = None,
    classes: Sequence[str] | None = None,
    train: Any = None,
    val: Any = None,
    test: Any = None,
    ids: Mapping[str, Iterable[Any]] | None = None,
    counts: Mapping[str, int] | None = None,
    seed: int = 0,
) -> Graph:
    """Make a graph from a matrix or an edge list per relation.

    Args:
        relations: The edges of each `(source type, name, target type)`: a (sources, targets) matrix of weights,
            sparse or dense, or a tuple `(sources, targets)` or `(sources, targets, weights)` of (edges,) arrays, in
            which nodes are row numbers.
        target: The type whose nodes are predicted.
        features: A (nodes, width) matrix, sparse or dense, for each type that has features.
        edge_features: For each relation that has any, its (edges,) or (edges, width) numbers, or several such arrays
            by name, of which those of strings are categories. NaN is a missing number. The relation must be a tuple.
        times: For each type that has any, the (nodes,) times from which its nodes exist: datetime64, plain numbers, or
            whatever else a table's time column may hold. A target node is also predicted at its time.
        edge_times: The same for the (edges,) of each relation that has any. The relation must be a tuple.
        horizon: How long after its time a target node's label becomes known: text such as "28d" or a timedelta for
            dates, and a number for plain numbers.
        labels: (target nodes,) class numbers or names, with -1 for an unlabelled node; or (target nodes, classes)
            zeros and ones for several labels per node.
        values: In place of `labels`, (target nodes,) numbers to predict, with NaN for an unlabelled node.
        classes: The name of each class number, or of each column of `labels`.
        train: The training nodes, as row numbers or a mask.
        val: The validation nodes, likewise.
        test: The test nodes, likewise.
        ids: The distinct id of each node, for the types that have ids. They are kept as text.
        counts: The number of nodes of a type, where no matrix, features or ids show it. Without it, a type ends at
            the highest row number in its edges.
        seed: Seeds the parts of the split that are not given.

    Returns:
        The graph. For link prediction, pass it to `hold_out`.

    Raises:
        LspiError: Shapes disagree, a row number is out of range, or a value is not finite.

    Examples:
        >>> writes = ([0, 1, 1, 2], [0, 0, 1, 1])
        >>> from_arrays({("paper", "by", "author"): writes}, target="paper").nodes["author"].count
        2
    """
    if values is not None and (labels is not None or classes is not None):
        raise LspiError("Give either labels and their classes, or values (numbers to predict), not both.")
    targets: GivenLabels | GivenValues | None = None
    if labels is not None:
        targets = GivenLabels(labels, classes, (train, val, test))
    elif values is not None:
        targets = GivenValues(values, parts=(train, val, test))
    matrices = {node_type: _as_matrix(given) for node_type, given in (features or {}).items() if given is not None}
    _check_ids_and_counts(ids or {}, counts or {})
    given_ids = {node_type: list(given) for node_type, given in (ids or {}).items()}
    names = {node_type: list(map(str, given)) for node_type, given in given_ids.items()}
    stated = {node_type: matrix.shape[0] for node_type, matrix in matrices.items() if matrix.ndim}
    stated |= {node_type: len(given) for node_type, given in names.items()}
    stated |= dict(counts or {})
    node_times = {
        name: read_times_of(given, f"the {name} nodes") for name, given in (times or {}).items() if given is not None
    }

    edges = {key: _edge_list(key, given, stated) for key, given in relations.items()}
    if targets is not None and np.ndim(targets.values):
        stated.setdefault(target, len(targets.values))
    known_types = {*stated, *(end for key in edges for end in key[::2])}
    for node_type, time in node_times.items():
        if node_type not in known_types:
            raise unknown("node type in times", node_type, known_types)
        stated.setdefault(node_type, len(time.cells))
    nodes = {
        node_type: node_set(node_type, count, names.get(node_type), matrices.get(node_type), node_times.get(node_type))
        for node_type, count in _node_counts(edges, stated).items()
    }
    for node_type, given in given_ids.items():
        nodes[node_type] = replace(nodes[node_type], id_type=fitting_type(names[node_type], type_of(given)))
    if target in nodes and labels is not None and classes is None and np.ndim(labels) == 1:
        nodes[target] = replace(nodes[target], label_type=type_of(labels))
    if target in nodes:
        with naming(f"The {target} nodes"):
            nodes[target] = replace(nodes[target], horizon=horizon_for(horizon, nodes[target].time))
    columns = {key: _edge_columns(key, given, relations) for key, given in (edge_features or {}).items()}
    dated = {key: _edge_time(key, given, relations) for key, given in (edge_times or {}).items()}
    checked = [
        edge_relation(key, nodes, *edge_list, columns=columns.get(key, ()), time=dated.get(key))
        for key, edge_list in edges.items()
    ]
    graph = assemble(nodes, checked, target, targets, seed)
    graph.task.check_varies()
    return graph


def _check_ids_and_counts(ids: Mapping[str, Any], counts: Mapping[str, Any]) -> None:
    """Refuse a type whose `ids` are no list, or whose entry in `counts` is no whole number."""
    for node_type, given in ids.items():
        if not isinstance(given, Iterable):
            raise LspiError(f"ids[{node_type!r}] must be a list with an id for each node, not {given!r}.")
    for node_type, count in counts.items():
        if type_of([count]) != "integer":
            raise LspiError(f"counts[{node_type!r}] must be a whole number, not {count!r}.")


def _edge_columns(key: RelationKey, given: Any, relations: Mapping[RelationKey, Any]) -> tuple[Column, ...]:
    """The features that are `given` for the relation `key` among `relations`. An array without a name is `x`."""
    if given is None:
        return ()
    _check_is_edge_list(key, relations, "features")
    with naming(f"The features of {spell_relation(key)}"):
        named = given if hasattr(given, "keys") and not sp.issparse(given) else {"x": given}
        return tuple(_column(str(name), named[name]) for name in named.keys())  # noqa: SIM118


def _edge_time(key: RelationKey, given: Any, relations: Mapping[RelationKey, Any]) -> Column | None:
    """The times, if any, that are `given` for the relation `key` among `relations`."""
    if given is None:
        return None
    _check_is_edge_list(key, relations, "times")
    return read_times_of(given, spell_relation(key))


def _check_is_edge_list(key: RelationKey, relations: Mapping[RelationKey, Any], what: str) -> None:
    """Refuse the edges' `what`, their features or times, unless `relations` gives the relation `key` as a tuple."""
    if key not in relations:
        raise LspiError(f"edge_{what} has the key {key!r}, which is not among the relations.")
    if not isinstance(relations[key], tuple):
        raise LspiError(
            f"The {what} of {spell_relation(key)}: give the relation as a tuple (sources, targets), since a matrix has "
            "no order of edges."
        )


def read_times_of(given: Any, holder: str) -> Column:
    """The (rows,) times that are `given` for `holder`, read as a table's time column is."""
    from .tables.time_columns import read_time_array  # here, since other arrays need no Arrow

    return read_time_array(given, f"The times of {holder}")


def _column(name: str, given: Any) -> Column:
    cells = _as_matrix(given)
    if cells.ndim == 2:
        limits.check_limit(f"the width of {name!r}", cells.shape[1], limits.FEATURES)
    if sp.issparse(cells):
        cells = cells.toarray()
    if cells.ndim == 2 and cells.shape[1] == 1:
        cells = cells[:, 0]
    if cells.dtype.kind in "biuf" and cells.ndim == 1:
        return Column(name, "boolean" if cells.dtype == bool else "numeric", cells.astype(np.float64))
    if cells.dtype.kind in "biuf" and cells.ndim == 2 and cells.shape[1]:
        return Column(name, "vector", cells.astype(np.float64))
    if cells.ndim == 1 and all(cell is None or isinstance(cell, str) for cell in cells.tolist()):
        return Column(name, "categorical", [cell or "" for cell in cells.tolist()], exact=True)
    raise LspiError(
        f"{name!r} is {cells.dtype} {cells.shape}, but must be (edges,) or (edges, width) numbers, or (edges,) "
        "strings. from_frames reads other columns."
    )


def _as_matrix(values: Any) -> Any:
    return values if sp.issparse(values) else np.asarray(values)


def _edge_list(key: RelationKey, given: Any, stated: dict[str, int]) -> tuple[Any, ...]:
    """One relation as `(sources, targets[, weights])`. A matrix must fit the `stated` counts, and adds to them."""
    if not isinstance(key, tuple) or len(key) != 3 or not all(isinstance(part, str) for part in key):
        raise LspiError(f"A relation's key is (source type, name, target type), not {key!r}.")
    if isinstance(given, tuple):
        are_lists = all(isinstance(part, Sized) for part in given[:2])
        if len(given) not in (2, 3) or not are_lists or len(given[0]) != len(given[1]):
            raise LspiError(f"The edges of {spell_relation(key)} need equally long (sources, targets[, weights]).")
        return given
    with naming(spell_relation(key)):
        cells = _as_coo(given)
        for node_type, count in zip((key[0], key[2]), cells.shape, strict=True):
            if stated.setdefault(node_type, count) != count:
                raise LspiError(f"its shape is {cells.shape}, but {node_type!r} has {stated[node_type]:,} nodes.")
    return (*cells.coords, cells.data)


def _as_coo(matrix: Any) -> Any:
    if sp.issparse(matrix):
        return matrix if matrix.format == "coo" else checked_sparse(matrix).tocoo()
    if np.ndim(matrix) != 2:
        raise LspiError("give a matrix, or a tuple (sources, targets).")
    return sp.coo_array(matrix)


def _node_counts(edges: Mapping[RelationKey, tuple[Any, ...]], stated: Mapping[str, int]) -> dict[str, int]:
    """The number of nodes of each type, in the relations' order: as stated, else as many as the edges need."""
    counts: dict[str, int] = {}
    for (source, _, target), (sources, targets, *_) in edges.items():
        for node_type, rows in ((source, sources), (target, targets)):
            counts.setdefault(node_type, 0)
            if node_type not in stated:
                counts[node_type] = max(counts[node_type], _highest_row(np.asarray(rows)) + 1)
    return counts | dict(stated)


def _highest_row(rows: np.ndarray) -> int:
    if rows.dtype.kind not in "iu":
        return 0  # the relation refuses these, with the reason
    return int(rows.max(initial=0))
