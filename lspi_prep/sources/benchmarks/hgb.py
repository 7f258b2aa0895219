"""The folder layout of the Heterogeneous Graph Benchmark (Lv et al., 2021)."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ... import limits
from ...errors import LspiError, naming
from ...graph import Features, Graph, NodeSet, Origin, Relation, RelationKey, spell_relation
from ...tasks import hold_out, hold_out_given
from ...workers import in_parallel
from ..assembly import GivenLabels, assemble, edge_relation, label_values, node_set, with_origin, without_mirrors
from .hgb_names import Names, read_names
from .numeric_csv import read_numeric, whole_numbers

_FILES = ("node.dat", "link.dat", "label.dat", "label.dat.test", "link.dat.test", "info.dat")
_BATCH_BYTES = 1 << 23


class _Links(NamedTuple):
    """The (edges,) source rows, target rows and weights of one relation."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None


class _NodeIndex:
    """Finds the type and the row of HGB's global ids.

    Args:
        ids: The global ids of each type number, in row order.
        names: The name of each type number.

    Attributes:
        numbers: The type numbers, in the order of `names`. A type's index is its place here.
        names: The types' names, in that order.
    """

    def __init__(self, ids: Mapping[int, list[int]], names: Mapping[int, str]) -> None:
        self.numbers, self.names = list(names), list(names.values())
        counts = [len(ids[number]) for number in self.numbers]
        all_ids = np.concatenate([np.array(ids[number], np.int64) for number in self.numbers])
        order = np.argsort(all_ids)
        self._ids = all_ids[order]
        self._types = np.repeat(np.arange(len(counts)), counts)[order]
        self._rows = np.concatenate([np.arange(count) for count in counts])[order]
        repeated = self._ids[1:][np.diff(self._ids) == 0]
        if len(repeated):
            raise LspiError(f"the id {repeated[0]} is repeated.")

    def find(self, ids: np.ndarray, file: Path) -> tuple[np.ndarray, np.ndarray]:
        """The type index and the row of each of `ids`, which are floats read from `file`."""
        whole = whole_numbers(ids)
        last = len(self._ids) - 1
        ids_are_positions = self._ids[0] == 0 and self._ids[-1] == last
        positions = np.clip(whole if ids_are_positions else np.searchsorted(self._ids, whole), 0, last)
        unknown_ids = ids[self._ids[positions] != whole]
        if len(unknown_ids):
            raise LspiError(f"{file}: the node {unknown_ids[0]:.15g} is not in node.dat.")
        return self._types[positions], self._rows[positions]


def read_hgb(folder: Path, predict: str | None = None, seed: int = 0) -> Graph:
    """Read an HGB folder.

    Args:
        folder: The folder that holds `node.dat` and `link.dat`.
        predict: The relation whose links to predict. It defaults to the one in `link.dat.test`, if that exists.
        seed: Seeds the parts of the split that the folder does not give.

    Returns:
        The graph, whose nodes keep HGB's global ids. `info.dat` names its types, relations and classes. A tested
        relation within one type runs both ways, as the benchmark scores it, although its files hold a link once.
    """
    names = read_names(folder / "info.dat")
    nodes, index = _read_nodes(folder / "node.dat", names)
    keys: dict[RelationKey, int] = {}
    links = _read_links(folder / "link.dat", index, names, keys)
    test_file = folder / "link.dat.test"
    test_links = _read_links(test_file, index, names, keys) if test_file.exists() else {}
    with naming(folder / "link.dat"):
        relations = [edge_relation(key, nodes, *edges) for key, edges in links.items()]
    relations = [_both_ways(relation) if relation.key in test_links else relation for relation in relations]

    target, labels = index.names[0], None
    if (folder / "label.dat").exists():
        target, labels = _read_labels(folder, nodes, index, names)
    with naming(folder):
        graph = assemble(nodes, relations, target, labels, seed)

    if not predict and len(test_links) > 1:
        options = ", ".join(map(spell_relation, test_links))
        raise LspiError(f"{test_file} holds several relations. Choose one with --predict: {options}.")
    if predict or test_links:
        key = graph.relation(predict or next(iter(test_links))).key
        if key in test_links:
            test = np.array([test_links[key].sources, test_links[key].targets])
            graph = hold_out_given(graph, key, None, test, seed)
        else:
            graph = hold_out(graph, key, seed=seed)
    files = [folder / name for name in _FILES if (folder / name).exists()]
    return with_origin(without_mirrors(graph), Origin(folder.resolve().name), files)


def _read_lines(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """The id, type number and last cell of each line of `node.dat` or `label.dat`."""
    with naming(path, OSError), path.open("rb", buffering=1 << 20) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                node, _, node_type, *rest = line.split(b"\t", 3)
                node_id = int(node.removeprefix(BOM_UTF8))
                np.int64(node_id)  # raises if the id does not fit
                type_number = int(node_type)
            except (ValueError, OverflowError) as error:
                raise LspiError(f"line {number} is not an id, a name and a type number between tabs.") from error
            yield node_id, type_number, rest[0].strip() if rest else b""


def _read_nodes(path: Path, names: Names) -> tuple[dict[str, NodeSet], _NodeIndex]:
    ids: dict[int, list[int]] = defaultdict(list)
    cells: dict[int, list[bytes]] = defaultdict(list)
    for node_id, number, cell in _read_lines(path):
        ids[number].append(node_id)
        cells[number].append(cell)
    with naming(path):
        if not ids:
            raise LspiError("it is empty.")
        type_names = names.node_types(sorted(ids))
        index = _NodeIndex(ids, type_names)
        nodes = {}
        for number, name in type_names.items():
            features = _parse_features(cells.pop(number), ids[number], path)
            texts = list(map(str, ids[number]))
            nodes[name] = replace(node_set(name, len(texts), texts, features), id_type="integer")
    return nodes, index


def _parse_features(cells: list[bytes], ids: list[int], path: Path) -> Features | None:
    """One type's comma-separated features, parsed in batches. The matrix stays sparse if it is mostly zeros."""
    if not any(cells):
        return None
    width = cells[0].count(b",") + 1
    batch_size = max(_BATCH_BYTES // max(len(cells[0]), 1), 1)

    def parse_batch(start: int) -> sp.csr_array:
        batch, batch_ids = cells[start : start + batch_size], ids[start : start + batch_size]
        for node_id, cell in zip(batch_ids, batch, strict=True):
            if not cell or cell.count(b",") + 1 != width:
                raise LspiError(f"node {node_id} does not have {width} features, as node {ids[0]} of its type has.")
        # With a value per line, Arrow makes one long column in place of thousands of short ones.
        (values,) = read_numeric(b"\n".join(batch).replace(b",", b"\n"), ",", np.float32, path)
        if len(values) != len(batch) * width:
            raise LspiError(f"a feature is empty among nodes {batch_ids[0]} to {batch_ids[-1]}.")
        nonzero = np.flatnonzero(values != 0)
        return sp.csr_array((values[nonzero], np.divmod(nonzero, width)), (len(batch), width))

    matrix = sp.vstack(in_parallel(parse_batch, range(0, len(cells), batch_size)), format="csr")
    return matrix if matrix.nnz < len(cells) * width / 4 else matrix.toarray()


def _both_ways(relation: Relation) -> Relation:
    """`relation` with the mirror of each edge, if it stays within one type."""
    if relation.source != relation.target:
        return relation
    return replace(relation, matrix=relation.matrix.maximum(relation.transposed))


def _read_links(path: Path, index: _NodeIndex, names: Names, keys: dict[RelationKey, int]) -> dict[RelationKey, _Links]:
    """The edges of a link file, with a relation per combination of link type, source type and target type.

    `keys` holds the link type of each key that any file has used, so that a key means the same in all of them.
    """
    columns = read_numeric(path, "\t", np.float64, path)
    if not columns:
        raise LspiError(f"{path} is empty. Download or export it again.")
    if len(columns) not in (3, 4):
        raise LspiError(f"{path}: a line is a source, a target, a relation number and a weight between tabs.")
    source_types, sources = index.find(columns[0], path)
    target_types, targets = index.find(columns[1], path)
    link_types = whole_numbers(columns[2])
    if (link_types < 0).any():
        raise LspiError(f"{path}: {columns[2][link_types < 0][0]:.15g} is not a relation's number.")
    type_count = len(index.names)
    combinations = (link_types * type_count + source_types) * type_count + target_types
    order = np.argsort(combinations, kind="stable")
    links = {}
    for edges in np.split(order, np.flatnonzero(np.diff(combinations[order])) + 1):
        first = edges[0]
        source, target = index.names[source_types[first]], index.names[target_types[first]]
        name = names.relation(link_types[first])
        while keys.setdefault((source, name, target), link_types[first]) != link_types[first]:
            name = f"{name}_{link_types[first]}"
        weights = columns[3][edges] if len(columns) == 4 else None
        links[source, name, target] = _Links(sources[edges], targets[edges], weights)
    return links


def _read_labels(
    folder: Path, nodes: Mapping[str, NodeSet], index: _NodeIndex, names: Names
) -> tuple[str, GivenLabels]:
    """The target type, and its labels and split. A set is multi-label if any node has two classes."""
    parts, pairs = [], []
    type_indices: set[int] = set()
    for path in (folder / "label.dat", folder / "label.dat.test"):
        lines = [(node_id, cell) for node_id, _, cell in _read_lines(path) if cell] if path.exists() else []
        if path.exists() and not lines:
            raise LspiError(f"{path} holds no label. Download or export it again, or remove it.")
        types, rows = index.find(np.array([node_id for node_id, _ in lines], np.float64), path)
        type_indices.update(types.tolist())
        parts.append(rows if lines else None)
        with naming(path, ValueError, OverflowError):
            for row, (_, cell) in zip(rows, lines, strict=True):
                pairs += [(row, np.uint32(int(number))) for number in cell.split(b",")]  # uint32 refuses negatives
    if len(type_indices) != 1:
        raise LspiError(f"{folder}/label.dat must label nodes of one type, not of {len(type_indices)}.")
    type_index = type_indices.pop()
    target = index.names[type_index]
    rows, classes = np.unique(np.array(pairs, np.int64), axis=0).T
    class_count = int(classes.max()) + 1
    limits.check_limit("The number of classes", class_count, limits.CLASSES)
    values = label_values(rows, classes, nodes[target].count, class_count)
    train, test = parts
    return target, GivenLabels(values, names.classes(index.numbers[type_index], class_count), (train, None, test))
