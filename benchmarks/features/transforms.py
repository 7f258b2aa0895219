"""The features that take PyG's `HeteroData`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import AddMetaPaths

import lspi_prep

from .. import graphs
from .feature import Feature, Peer

PATHS = {
    "a sparse path": ([("0", "1"), ("1", "0")], False),
    "a sparse path, weighted": ([("0", "1"), ("1", "0")], True),
    "a sparse path without features": ([("1", "0"), ("0", "1")], False),
    "through hubs": ([("0", "2"), ("2", "0")], False),
}
"""Each row's path, and whether it is weighted."""


def hetero_data(graph: lspi_prep.Graph) -> HeteroData:
    """The paper `graph` with each relation in both directions."""
    data = HeteroData()
    for node_type, nodes in graph.nodes.items():
        data[node_type].num_nodes = nodes.count
    data["0"].x = torch.from_numpy(graph.nodes["0"].features)
    data["0"].y = torch.from_numpy(graph.labels.values)
    for relation in graph.relations:
        data[relation.key].edge_index = torch.from_numpy(np.array(relation.matrix.tocoo().coords, np.int64))
        data[relation.key[::-1]].edge_index = data[relation.key].edge_index.flip(0)
    return data


def features(folder: Path, papers: int) -> Iterator[Feature]:
    """The features on a graph of so many `papers`. They write nothing to `folder`."""
    data = hetero_data(graphs.make_graph(papers, seed=papers, hubs=0.9, features=64))
    yield Feature("from_pyg", lambda: lspi_prep.from_pyg(data))
    for name, (path, weighted) in PATHS.items():
        ours, theirs = lspi_prep.AddTopMetaPaths([path], weighted=weighted), AddMetaPaths([path], weighted=weighted)
        yield Feature(f"AddTopMetaPaths, {name}", partial(ours, data), peer=Peer("AddMetaPaths", partial(theirs, data)))
