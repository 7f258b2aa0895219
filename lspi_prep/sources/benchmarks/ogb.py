"""The raw folder layout of the Open Graph Benchmark's heterogeneous node sets, such as ogbn-mag."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import LspiError, naming
from ...graph import Graph, NodeSet, Origin, Relation
from ...workers import in_parallel
from ..assembly import GivenLabels, assemble, edge_relation, node_set, with_origin
from .numeric_csv import read_numeric, whole_numbers
from .ogb_binary import read_ogb_binary
from .ogb_splits import read_split

_FEATURE_FILE = "node-feat.csv.gz"


def read_ogb(folder: Path, seed: int = 0) -> Graph:
    """Read an OGB dataset.

    Args:
        folder: The folder that holds `raw/`.
        seed: Seeds the parts of the split that have no file.

    Returns:
        The graph. Its target is the type that has labels, and its relations are named as their folders are.
    """
    raw = folder / "raw"
    for path in [*folder.glob("raw/**/*.csv"), *folder.glob("split/**/*.csv")]:
        if not path.with_suffix(".csv.gz").exists():
            raise LspiError(f"{path} was unzipped, but OGB's layout has {path.name}.gz. Compress it again with gzip.")
    if (raw / "edge_index_dict.npz").exists():
        return read_ogb_binary(folder, seed)
    if not (raw / "relations").is_dir():
        raise LspiError(
            f"{folder} is an OGB set without node types, and only heterogeneous ones are read. "
            "Load it with the ogb package, and give it to lspi_prep.from_pyg or from_arrays."
        )
    count_file = raw / "num-node-dict.csv.gz"
    counts = _read_counts(count_file)
    feature_files = {path.parent.name: path for path in raw.glob(f"node-feat/*/{_FEATURE_FILE}")}
    feature_files = {name: feature_files[name] for name in counts if name in feature_files}
    edge_files = sorted(raw.glob("relations/*___*___*/edge.csv.gz"))

    # Unzipping takes a core per file, so the large files are read together. Each is freed once it has been used.
    large_files = [*feature_files.values(), *edge_files]
    columns = dict(zip(large_files, in_parallel(_read_columns, large_files), strict=True))
    nodes = {}
    for name, count in counts.items():
        features = np.array(columns.pop(feature_files[name])).T if name in feature_files else None
        with naming(feature_files.get(name, count_file)):
            nodes[name] = node_set(name, count, None, features)
    relations = [_relation(path, columns.pop(path), nodes) for path in edge_files]

    label_file = _find_label_file(raw)
    target = label_file.parent.name
    parts, split_files = read_split(folder, target)
    with naming(folder):
        labels = GivenLabels(np.array(_read_columns(label_file)).T, parts=parts)
        graph = assemble(nodes, relations, target, labels, seed)
    files = [count_file, label_file, *large_files, *split_files]
    return with_origin(graph, Origin(folder.resolve().name), files)


def _read_columns(path: Path) -> list[np.ndarray]:
    dtype = np.float32 if path.name == _FEATURE_FILE else np.float64  # float32 would round large node numbers
    return read_numeric(path, ",", dtype, path)


def _read_counts(path: Path) -> dict[str, int]:
    with naming(path, OSError, IndexError, OverflowError, TypeError, ValueError, pa.ArrowException):
        rows = pyarrow.csv.read_csv(path).to_pylist()
        if len(rows) > 1:
            raise LspiError(f"it should hold the types' names and one row of counts, but has {len(rows):,} such rows.")
        return {name.strip(): int(count) for name, count in rows[0].items()}


def _relation(path: Path, columns: list[np.ndarray], nodes: Mapping[str, NodeSet]) -> Relation:
    """The relation in the `columns` of the edge file at `path`."""
    source, name, target = path.parent.name.split("___", 2)
    ends = [whole_numbers(column) for column in columns]
    if not ends:
        ends = [np.empty(0, int), np.empty(0, int)]
    found = len(ends[0])
    count_file = path.with_name("num-edge-list.csv.gz")
    stated = np.sum(_read_columns(count_file)) if count_file.exists() else found
    with naming(path):
        if not found and not count_file.exists():
            raise LspiError("it is empty. Download or export it again, or remove its folder.")
        if stated != found:
            raise LspiError(f"it has {found:,} edges, but {count_file.name} says {stated:,.0f}.")
        if source not in nodes or target not in nodes or len(ends) != 2:
            raise LspiError(f"it must have two columns, and join two of the types {', '.join(nodes)}.")
        return edge_relation((source, name, target), nodes, *ends)


def _find_label_file(raw: Path) -> Path:
    found = list(raw.glob("node-label/*/node-label.csv.gz"))
    if len(found) != 1:
        raise LspiError(f"{raw}/node-label must hold the labels of one type, but holds those of {len(found)}.")
    return found[0]
