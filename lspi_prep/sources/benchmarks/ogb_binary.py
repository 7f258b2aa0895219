"""The `.npz` layout of the Open Graph Benchmark's heterogeneous node sets."""

from pathlib import Path

import numpy as np

from ...errors import LspiError, naming
from ...graph import Graph, Origin
from ..assembly import GivenLabels, assemble, edge_relation, node_set, with_origin
from ..numpy_files import load_arrays
from .ogb_splits import read_split


def read_ogb_binary(folder: Path, seed: int = 0) -> Graph:
    """Read the OGB dataset whose `folder` holds `raw/edge_index_dict.npz`. Otherwise it is as `read_ogb`."""
    files = [folder / "raw" / f"{name}.npz" for name in ("num_nodes_dict", "edge_index_dict", "node-label")]
    count_file, edge_file, label_file = files
    feature_file, features = folder / "raw" / "node_feat_dict.npz", {}
    if feature_file.exists():
        features = load_arrays(feature_file)
        files.append(feature_file)
    nodes = {}
    for name, counts in load_arrays(count_file).items():
        if counts.size != 1:
            raise LspiError(f"{count_file} describes {counts.size:,} graphs. Only a set of one graph can be read.")
        with naming(feature_file if name in features else count_file):
            nodes[name] = node_set(name, int(counts.item()), None, features.pop(name, None))

    relations = []
    with naming(edge_file):
        for name, edges in load_arrays(edge_file).items():
            key = name.split("___")
            if len(key) != 3 or key[0] not in nodes or key[2] not in nodes or np.shape(edges)[:-1] != (2,):
                raise LspiError(f"{name} must have the shape (2, edges), and join two of the types {', '.join(nodes)}.")
            relations.append(edge_relation((key[0], key[1], key[2]), nodes, *edges))

    labels = load_arrays(label_file)
    if len(labels) != 1:
        raise LspiError(f"{label_file} must hold the labels of one type, but holds those of {len(labels)}.")
    target, values = labels.popitem()
    parts, split_files = read_split(folder, target)
    with naming(folder):
        graph = assemble(nodes, relations, target, GivenLabels(values, parts=parts), seed)
    return with_origin(graph, Origin(folder.resolve().name), [*files, *split_files])
