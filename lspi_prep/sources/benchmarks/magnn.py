"""MAGNN's folder layout: one matrix over all nodes, and a type number per node."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ...errors import LspiError, naming
from ...graph import Graph, NodeSet, Origin, Relation, node_rows
from ..assembly import GivenLabels, assemble, edge_relation, node_set, with_origin, without_mirrors
from ..numpy_files import load_matrix, load_split


def read_magnn(folder: Path, seed: int = 0, type_names: Sequence[str] = (), only: Iterable[str] = ()) -> Graph:
    """Read a MAGNN folder.

    Args:
        folder: The folder that holds `adjM.npz` and `node_types.npy`.
        seed: Seeds the parts of the split that the folder does not give.
        type_names: The name of each type number. Without them, types are called `0`, `1` and so on.
        only: If any are given, the file names among which feature files are sought.

    Returns:
        The graph, whose target is type 0.
    """
    matrix_file, types_file = folder / "adjM.npz", folder / "node_types.npy"
    adjacency, types = _read_adjacency(matrix_file, types_file)
    numbers, type_indices = np.unique(types, return_inverse=True)
    candidates = [folder / name for name in only] or list(folder.iterdir())
    files = [matrix_file, types_file]

    nodes = {}
    for number, count in zip(map(int, numbers), np.bincount(type_indices).tolist(), strict=True):
        name = type_names[number] if type_names else str(number)
        feature_file = _find_feature_file(candidates, number, name)
        features = None
        if feature_file is not None:
            features = load_matrix(feature_file)
            files.append(feature_file)
        with naming(feature_file or folder):
            nodes[name] = node_set(name, count, None, features)
    with naming(matrix_file):
        relations = list(_relations(adjacency, type_indices, nodes))

    target = next(iter(nodes))
    labels_file, split_file = folder / "labels.npy", folder / "train_val_test_idx.npz"
    files += [path for path in (labels_file, split_file) if path.exists()]
    parts = _read_parts(split_file, target, nodes[target].count)
    with naming(folder):
        labels = GivenLabels(load_matrix(labels_file), parts=parts) if labels_file.exists() else None
        graph = assemble(nodes, relations, target, labels, seed)
    return with_origin(without_mirrors(graph), Origin(folder.resolve().name), files)


def _read_adjacency(matrix_file: Path, types_file: Path) -> tuple[sp.csr_array, np.ndarray]:
    """The (nodes, nodes) matrix over all types, and the (nodes,) type numbers."""
    adjacency, types = sp.csr_array(load_matrix(matrix_file)), load_matrix(types_file)
    if types.ndim != 1 or adjacency.shape != (len(types), len(types)):
        raise LspiError(
            f"{matrix_file} has shape {adjacency.shape}, which does not fit {types_file} of shape {types.shape}."
        )
    are_whole = types.dtype.kind in "iuf" and (types >= 0).all() and not (types % 1).any()
    if not are_whole or 0 not in types:
        raise LspiError(f"{types_file} must hold whole type numbers from 0 on, with 0 for the target type.")
    return adjacency, types


def _find_feature_file(candidates: Iterable[Path], number: int, name: str) -> Path | None:
    """The file `features_NUMBER.npz` or `.npy`, else the one with a suffix after the number, else None."""
    pattern = re.compile(rf"features_{number}(_\w+)?\.np[yz]", re.IGNORECASE)
    matching = sorted(path for path in candidates if pattern.fullmatch(path.name))
    without_suffix = [path for path in matching if path.stem.count("_") == 1]
    found = without_suffix or matching
    if len(found) > 1:
        listed = ", ".join(path.name for path in found)
        raise LspiError(f"{found[0].parent} has several feature files for type {name}: {listed}. Keep one.")
    return found[0] if found else None


def _relations(adjacency: sp.csr_array, type_indices: np.ndarray, nodes: Mapping[str, NodeSet]) -> Iterator[Relation]:
    """A relation per pair of types with edges between them. `type_indices` gives each node's place in `nodes`."""
    names = list(nodes)
    members = [_slice_if_consecutive(np.flatnonzero(type_indices == index)) for index in range(len(names))]
    for source, rows in zip(names, members, strict=True):
        outgoing = adjacency[rows]
        for index in np.flatnonzero(np.bincount(type_indices[outgoing.indices])):
            target = names[index]
            block = outgoing[:, members[index]].tocoo()
            yield edge_relation((source, f"{source}_{target}", target), nodes, block.row, block.col, block.data)


def _slice_if_consecutive(rows: np.ndarray) -> np.ndarray | slice:
    """SciPy indexes far faster by a slice than by an array."""
    if rows[-1] - rows[0] + 1 == len(rows):
        return slice(rows[0], rows[-1] + 1)
    return rows


def _read_parts(path: Path, target: str, count: int) -> list[np.ndarray | None]:
    """The training, validation and test nodes, with None for a part that is not given."""
    if not path.exists():
        return [None, None, None]
    with naming(path):
        return [None if part is None else node_rows(part, count, "The split", target) for part in load_split(path)]
