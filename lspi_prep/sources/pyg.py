"""A graph from PyTorch Geometric's `HeteroData` or `Data`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arguments import checked_arguments
from ..errors import LspiError, optional, unknown
from ..graph import Graph, RelationKey, node_rows
from ..pyg.imports import import_pyg
from ..reporting import log
from ..tasks import hold_out_given
from ..tasks.class_names import look_like_amounts
from .arrays import from_arrays
from .assembly import without_mirrors
from .pyg_times import hold_out_dated, time_attribute

geometric = import_pyg()
torch = optional("torch", "pyg")

_PART_NAMES = {
    part: [f"{word}_{form}" for word in words for form in ("mask", "idx", "index")]
    for part, words in (("train", ["train"]), ("val", ["val", "valid"]), ("test", ["test"]))
}
"""The attributes under which PyG's datasets give each part of a split."""
_SPLIT_NAMES = frozenset(name for names in _PART_NAMES.values() for name in names)
_HELD_OUT = ("val_edge_label_index", "test_edge_label_index")


@checked_arguments
def from_pyg(
    data: Any,
    target: str | None = None,
    *,
    numeric: bool | None = None,
    times: bool = True,
    horizon: Any = None,
    seed: int = 0,
) -> Graph:
    """Make a graph from a `HeteroData`, or from a `Data`, whose one edge type becomes `("node", "to", "node")`.

    Args:
        data: The graph. Its `edge_index`, `edge_weight`, `edge_attr`, `x`, `node_id` and `num_nodes` are read. So are
            the target type's `y`, with `y_index` if only some nodes have one, and its split, as in `train_mask` or
            `train_idx`. An edge type with `val_edge_label_index` or `test_edge_label_index` makes it a link task.
        target: The node type to predict. It defaults to the one type that has `y`.
        numeric: Whether `y` is a number to predict, and not a class. By default it is if it is one float per node,
            unless those are a few whole numbers that can be read as classes.
        times: Whether to read `time` on nodes, `time` or `edge_time` on edges, and `val_edge_label_time` and
            `test_edge_label_time` for held-out links.
        horizon: How long after its time a target node's label becomes known, as for `from_arrays`. It defaults to
            the target type's attribute `horizon`, if any.
        seed: Seeds the parts of the split that are not given.

    Returns:
        The graph. Of two edge types between different node types that are exact reverses, it keeps the first.

    Raises:
        LspiError: The target or the split is unknown or ambiguous, a split runs against the nodes' times, or an edge
            type has no `edge_index`.
    """
    data = _heterogeneous(data)
    _refuse_unread_splits(data)
    predicted = _predicted_edge_type(data)
    if target is None:
        target = predicted[0] if predicted else _labelled_type(data)
    if target not in data.node_types:
        raise unknown("target type", target, data.node_types)
    store = data[target]
    train, val, test = (_part(store, target, names) for names in _PART_NAMES.values())
    y = _to_numpy(store.get("y"))
    if numeric is None:
        numeric = _holds_amounts(y)
    node_times, edge_times = _times(data) if times else ({}, {})
    if horizon is None and node_times.get(target) is not None:
        horizon = store.get("horizon")
    graph = from_arrays(
        edge_lists(data, data.edge_types),
        target=target,
        features=node_features(data, data.node_types),
        edge_features={key: _edge_attributes(store) for key, store in data.edge_items()},
        times=node_times,
        edge_times=edge_times,
        horizon=horizon.item() if torch.is_tensor(horizon) else horizon,
        labels=None if numeric else _for_every_node(y, store, target, -1),
        values=_for_every_node(y, store, target, np.nan) if numeric else None,
        train=train,
        val=val,
        test=test,
        ids={name: _to_numpy(data[name].node_id) for name in data.node_types if "node_id" in data[name]},
        counts=node_counts(data),
        seed=seed,
    )
    if predicted:
        val, test = (_positive_edges(data[predicted], name) for name in _HELD_OUT)
        if graph.edge_time(predicted) is None:
            graph = hold_out_given(graph, predicted, val, test, seed)
        else:
            held_times = [_positive_times(data[predicted], name) for name in _HELD_OUT]
            graph = hold_out_dated(graph, predicted, (val, test), held_times)
    return without_mirrors(graph)


def edge_lists(
    data: Any, edge_types: Iterable[RelationKey], weighted: bool = True
) -> dict[RelationKey, tuple[Any, ...]]:
    """The `(sources, targets, weights)` of the `edge_types` of `data`. Weights are None if absent or not `weighted`."""
    lists = {}
    for key in edge_types:
        if "edge_index" not in data[key]:
            raise LspiError(f"The edge type {key} has no edge_index.")
        weights = _to_numpy(data[key].get("edge_weight")) if weighted else None
        lists[key] = (*_to_numpy(data[key].edge_index), weights)
    return lists


def node_features(data: Any, node_types: Iterable[str]) -> dict[str, Any]:
    """The (nodes, width) `x`, or None, of each of the `node_types` that `data` has."""
    return {name: _to_numpy(data[name].get("x")) for name in node_types if name in data.node_types}


def node_counts(data: Any) -> dict[str, int]:
    """The number of nodes of each type for which `data` states it."""
    return {name: data[name].num_nodes for name in data.node_types if "x" in data[name] or "num_nodes" in data[name]}


def _heterogeneous(data: Any) -> Any:
    if isinstance(data, geometric.data.HeteroData):
        return data
    if not isinstance(data, geometric.data.Data):
        raise LspiError(f"Give one HeteroData or Data, such as dataset[0], not a {type(data).__name__}.")
    if "node_type" in data or "edge_type" in data:
        raise LspiError("This Data has a node_type or an edge_type. Give data.to_heterogeneous(), which uses them.")
    typed = geometric.data.HeteroData()
    edges = typed["node", "to", "node"]
    for name, value in data.items():
        if name == "time" and np.shape(value)[:1] not in ((data.num_nodes,), (data.num_edges,)):
            log.warning("The time of the Data is not one for each node or each edge, so it is not read.")
            continue
        is_edge_time = name == "time" and len(value) != data.num_nodes
        store = edges if "edge_" in name or is_edge_time else typed["node"]
        store[name] = value
    typed["node"].num_nodes = data.num_nodes
    return typed


def _refuse_unread_splits(data: Any) -> None:
    """Refuse labels and splits that are given in a form whose meaning is open."""
    for key, store in data.edge_items():
        for name in store:
            marks_links = name.endswith(("edge_label_index", "pos_edge_index")) or name in _SPLIT_NAMES
            if marks_links and name not in _HELD_OUT:
                raise LspiError(
                    f"The edge type {key} has {name}, which may mark training or held-out links. Remove it, and give "
                    f"the held-out links as {' and '.join(_HELD_OUT)}, or to lspi_prep.hold_out."
                )
    for node_type, store in data.node_items():
        if "train_y" in store and "y" not in store:
            raise LspiError(f"{node_type!r} has train_y. Give all its labels as y, and their nodes as y_index.")
    misplaced = sorted((_SPLIT_NAMES | {"y_index"}) & set(data.stores[0]))
    if misplaced:
        raise LspiError(f"data.{misplaced[0]} belongs to no node type. Give it as data[TYPE].{misplaced[0]}.")


def _predicted_edge_type(data: Any) -> RelationKey | None:
    found = [key for key, store in data.edge_items() if any(name in store for name in _HELD_OUT)]
    if len(found) > 1:
        raise LspiError(f"Only one edge type may hold out links, but {found[0]} and {found[1]} both do.")
    return found[0] if found else None


def _positive_edges(store: Any, name: str) -> np.ndarray | None:
    """The (2, edges) index called `name`, without the negative samples, which have the label 0."""
    edges, labels = _to_numpy(store.get(name)), _to_numpy(store.get(name.removesuffix("_index")))
    if edges is None or labels is None:
        return edges
    if labels.shape != edges.shape[1:]:
        raise LspiError(f"{name} has the shape {edges.shape}, but its labels have the shape {labels.shape}.")
    return edges[:, labels != 0]


def _positive_times(store: Any, name: str) -> np.ndarray | None:
    """The times of the `_positive_edges` of the index called `name`, or None if `store` gives them none."""
    prefix = name.removesuffix("_index")
    times, labels = _to_numpy(store.get(f"{prefix}_time")), _to_numpy(store.get(prefix))
    if times is None or name not in store:
        return None
    if np.shape(times) != store[name].shape[1:]:
        raise LspiError(f"{name} has {store[name].shape[1]:,} links, but times of the shape {np.shape(times)}.")
    return times if labels is None else np.asarray(times)[labels != 0]


def _times(data: Any) -> tuple[dict[str, Any], dict[RelationKey, Any]]:
    """The times, or None, of each node type and of each edge type of `data`."""

    def times_of(holder: Any, *names: str) -> Any:
        return time_attribute({name: _to_numpy(data[holder].get(name)) for name in names}, holder)

    node_times = {name: times_of(name, "time") for name in data.node_types}
    return node_times, {key: times_of(key, "time", "edge_time") for key in data.edge_types}


def _edge_attributes(store: Any) -> dict[str, Any] | None:
    """The edge type's `edge_attr` under that name, with one axis for all that an edge has, or None without any."""
    cells = _to_numpy(store.get("edge_attr"))
    if cells is None or 0 in np.shape(cells)[1:]:
        return None
    if np.ndim(cells) > 2:
        cells = np.reshape(cells, (len(cells), math.prod(np.shape(cells)[1:])))
    return {"edge_attr": cells}


def _holds_amounts(y: Any) -> bool:
    """Whether `y` is one float per node, and these cannot be class numbers with -1 or NaN for no class."""
    if not isinstance(y, np.ndarray) or y.dtype.kind != "f" or y.shape[1:] not in ((), (1,)):
        return False
    known = y[~np.isnan(y)]
    distinct = np.unique(known)
    if (distinct != np.floor(distinct)).any() or np.isinf(distinct).any() or (distinct < 0).sum() > 1:
        return True
    return look_like_amounts([f"{value:.0f}" for value in distinct[distinct >= 0]], int((known >= 0).sum()))


def _for_every_node(labels: Any, store: Any, node_type: str, unlabelled: float) -> Any:
    """The type's `y`, given as `labels`, with a row for every node. Those outside `y_index` hold `unlabelled`."""
    if labels is None or "y_index" not in store:
        return labels
    if "x" not in store and "num_nodes" not in store:
        raise LspiError(f"{node_type!r} has y_index, so it needs x or num_nodes to tell how many nodes it has.")
    rows = node_rows(_to_numpy(store.y_index), store.num_nodes, "y_index", node_type)
    labels = np.asarray(labels)
    if len(rows) != len(labels) or len(np.unique(rows)) != len(rows):
        raise LspiError(f"The y_index of {node_type!r} must name a different node for each of {len(labels):,} labels.")
    whole = np.full(
        (store.num_nodes, *labels.shape[1:]), unlabelled, object if labels.dtype.kind in "OU" else np.float64
    )
    whole[rows] = labels
    return whole


def _part(store: Any, node_type: str, names: Iterable[str]) -> np.ndarray | None:
    """One part of the split, as a mask or row numbers, from whichever of the attributes `names` is given."""
    given = {}
    for name in names:
        if name not in store:
            continue
        values = np.asarray(_to_numpy(store[name]))
        if values.ndim == 2 and values.shape[1] > 1:
            raise LspiError(
                f"The {name} of {node_type!r} has {values.shape[1]} columns, one for each split. "
                f"Choose one for every part, as in {name} = {name}[:, 0]."
            )
        given[name] = values.ravel()
        if name.endswith("mask") and np.isin(values, (0, 1)).all():
            given[name] = given[name] != 0
    if len(given) > 1:
        members = [np.flatnonzero(part) if part.dtype == bool else np.unique(part) for part in given.values()]
        if not all(np.array_equal(rows, members[0]) for rows in members):
            raise LspiError(f"The {' and '.join(given)} of {node_type!r} name different nodes. Keep only one.")
    return next(iter(given.values()), None)


def _labelled_type(data: Any) -> str:
    if len(data.node_types) == 1:
        return data.node_types[0]
    labelled = [name for name in data.node_types if "y" in data[name]]
    if len(labelled) != 1:
        options = ", ".join(data.node_types)
        raise LspiError(f"Name the target type, one of {options}: {len(labelled)} types have labels.")
    return labelled[0]


def _to_numpy(tensor: Any) -> Any:
    """A dense tensor as a NumPy array, and a sparse one as a SciPy matrix. Anything else is returned as it is."""
    if not torch.is_tensor(tensor):
        return tensor
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:  # NumPy has no such type
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    cells = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((cells.values().numpy(), tuple(cells.indices().numpy())), cells.shape)
