"""An artifact's pruned graph as `HeteroData`."""

from pathlib import Path
from typing import Any, cast

import numpy as np

from ..arguments import checked_arguments
from ..artifact.reader import Artifact, open_artifact
from ..errors import optional
from ..files import PathLike
from ..graph import EdgeRows, Graph, Relation, RelationKey
from ..graph.columns import Column
from ..tasks import Links
from ..tasks.held_edges import edge_codes, edges_of
from .imports import import_pyg
from .names import identifier, node_type_names
from .weights import walk_counts

geometric = import_pyg()
torch = optional("torch", "pyg")


@checked_arguments
def to_pyg(artifact: Artifact | PathLike, top: int | None = None) -> Any:
    """Give an artifact's kept neighbours to PyTorch Geometric.

    Args:
        artifact: An open artifact, or its path.
        top: How many neighbours a node keeps along each large path. It defaults to all that are stored.

    Returns:
        A `HeteroData` with an edge type `(end type, path name, start type)` per meta-path. Its (2, edges) `edge_index`
        leads from each kept neighbour to its node. Its (edges,) `edge_weight` counts the walks between them, as in
        `AddMetaPaths`, and `edge_score` is Eq. 9's score, which may be negative. Names are respelled for `to_hetero`,
        and `path_names` gives each of these edge types' path. Node types have `num_nodes` and, if they have features,
        a dense `x`. A labelled type has `y`, `train_mask`, `val_mask` and `test_mask`. A link task's relation has its
        training edges, `val_edge_label_index` and `test_edge_label_index`. Nodes with times have `time`, and a target
        its `horizon`. A training edge's `time` is the first of its pair, and `val_edge_label_time` and
        `test_edge_label_time` are the last in their periods. Dates are seconds since 1970, and whole times are int64.
    """
    if not isinstance(artifact, Artifact):
        with open_artifact(Path(artifact)) as opened:
            return to_pyg(opened, top)
    graph = artifact.graph
    data = geometric.data.HeteroData()
    path_types = [name for path in artifact.paths.values() for name in (path.path.node_type, path.path.end_type)]
    node_types = node_type_names([*path_types, *graph.embedded_types])
    for node_type, renamed in node_types.items():
        nodes = graph.nodes[node_type]
        data[renamed].num_nodes = nodes.count
        if nodes.features is not None:
            dense = nodes.features.copy() if isinstance(nodes.features, np.ndarray) else nodes.features.toarray()
            data[renamed].x = torch.from_numpy(dense)
        if nodes.time is not None:
            data[renamed].time = _time_tensor(nodes.time.cells)
        if nodes.horizon:
            data[renamed].horizon = nodes.horizon

    def new_edge_type(source: str, name: str, target: str) -> RelationKey:
        taken = [relation for _, relation, _ in data.edge_types]
        return node_types[source], identifier(name, "edge", taken), node_types[target]

    path_names = {}
    for name, path in artifact.paths.items():
        edge_type = new_edge_type(path.path.end_type, name, path.path.node_type)
        kept = artifact.ranked(name, top if path.large else None)
        counts = walk_counts([step.matrix(graph) for step in path.path.steps], kept.indptr, kept.indices)
        data[edge_type].edge_index = edge_index(kept.indptr, kept.indices)
        data[edge_type].edge_weight = torch.from_numpy(counts).float()
        data[edge_type].edge_score = torch.from_numpy(kept.data)
        path_names[edge_type] = name
    data.path_names = path_names
    for holder, attributes in graph.task.pyg_attributes(graph).items():
        store = data[node_types[holder] if isinstance(holder, str) else new_edge_type(*holder)]
        for attribute, values in attributes.items():
            store[attribute] = torch.from_numpy(values).contiguous()
        if not isinstance(holder, str) and graph.edge_time(holder) is not None:
            for attribute, times in _link_times(graph, cast(Links, graph.task)).items():
                store[attribute] = _time_tensor(times)
    return data


def _time_tensor(times: np.ndarray) -> Any:
    """The (rows,) `times` as int64, which PyG's temporal samplers need, unless that would change them."""
    is_whole = (times == np.floor(times)).all() and (np.abs(times) < 2.0**63).all()
    return torch.from_numpy(times.astype(np.int64 if is_whole else np.float64))


def _link_times(graph: Graph, links: Links) -> dict[str, np.ndarray]:
    """The times of the training edges and the held-out `links` of `graph`, under PyG's names."""
    key = links.relation
    return {
        "time": _pair_times(graph.relation(key), edges_of(graph.relation(key)), first=True),
        "val_edge_label_time": _pair_times(links.with_validation_edges(graph).relation(key), links.val, first=False),
        "test_edge_label_time": _pair_times(links.whole_graph(graph).relation(key), links.test, first=False),
    }


def _pair_times(relation: Relation, pairs: np.ndarray, first: bool) -> np.ndarray:
    """The time of the `first` row, or else the last, that each of the (2, m) `pairs` has in `relation`."""
    rows, times = cast(EdgeRows, relation.rows), cast(Column, relation.time).cells
    order = np.argsort(times if first else -times)
    codes, places = np.unique(edge_codes(np.array([rows.sources, rows.targets]))[order], return_index=True)
    return times[order[places[np.searchsorted(codes, edge_codes(pairs))]]]


def edge_index(indptr: np.ndarray, indices: np.ndarray) -> Any:
    """The (2, edges) int64 tensor that leads from each CSR entry's column, in `indices`, to its row, by `indptr`."""
    index = np.empty((2, len(indices)), np.int64)
    index[0] = indices
    index[1] = np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))
    return torch.from_numpy(index)
