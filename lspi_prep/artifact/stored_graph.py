"""Read the graph that an artifact was built from."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import LspiError
from ..graph import Features, Graph, NodeSet, Origin, Relation, Task
from ..graph.checks import mark_checked
from ..graph.columns import NUMBER_KINDS, Column, Encoding
from ..graph.stored_rows import POSITIVE_FLOAT64, rows_from_arrays, time_from_arrays
from .metadata import Metadata, RelationEntry, TaskEntry
from .store import FINITE_FLOAT32, Shape, Span, Store
from .stored_nodes import LazyNodeSet


class StoredGraph:
    """Reads the graph in `store`, or single parts of it, as `metadata` and `task` describe them."""

    def __init__(self, store: Store, metadata: Metadata, task: TaskEntry) -> None:
        self._store = store
        self._metadata = metadata
        self._task = task
        self._counts = metadata.node_counts
        self._widths = {entry.type: entry.features for entry in metadata.nodes}
        self._entries = {entry.type: entry for entry in metadata.nodes}
        self._groups = {entry.type: f"nodes/{number}" for number, entry in enumerate(metadata.nodes)}

    def read(self, origin: Origin, lazy: bool) -> Graph:
        """The whole graph, with `origin` as its origin. If `lazy`, features are read only when they are used."""
        with self._store.reading("metadata"):
            nodes = {node_type: self._nodes(node_type, lazy) for node_type in self._counts}
            mark_checked(nodes)
            relations = tuple(self._relation(number, entry) for number, entry in enumerate(self._metadata.relations))
            return Graph(nodes, relations, self._metadata.target, self._read_task(), origin)

    def has_features(self, node_type: str) -> bool:
        """Whether `node_type` has features."""
        return self._widths[node_type] is not None

    def ids(self, node_type: str) -> list[str] | None:
        """The ids of `node_type` in row order, or None if its nodes are known by their row numbers."""
        return self._store.strings(f"{self._groups[node_type]}/ids", self._counts[node_type])

    def encoding(self, node_type: str) -> Encoding:
        """The rules that turned the columns of `node_type` into features."""
        return self._store.json(f"{self._groups[node_type]}/encoding", Encoding)

    def _nodes(self, node_type: str, lazy: bool) -> NodeSet:
        count, encoding = self._counts[node_type], self.encoding(node_type)
        columns = []
        for number, rule in enumerate(encoding):
            name = f"{self._groups[node_type]}/columns/{number}"
            if rule.kind in NUMBER_KINDS:
                cells = self._store.array(name, np.float64, rule.cell_shape(count))
                columns.append(Column(rule.name, rule.kind, cells, date_format=rule.date_format))
            else:
                columns.append(Column(rule.name, rule.kind, self._store.strings(name, count), exact=rule.exact))
        entry, width = self._entries[node_type], self._widths[node_type]
        nodes = NodeSet(count, self.ids(node_type), None, tuple(columns), encoding)
        nodes = replace(nodes, id_type=entry.id_type, label_type=entry.label_type)
        if entry.horizon is not None:
            time = time_from_arrays(self._store.array, self._groups[node_type], count)
            nodes = replace(nodes, time=time, horizon=entry.horizon)
        if width is None:
            return nodes
        read = partial(self._features, f"{self._groups[node_type]}/features", (count, width))
        if not lazy:
            return replace(nodes, features=read(None))
        name = f"{self._groups[node_type]}/checksums"
        checksums = self._store.array(name, np.float64, (count,)) if self._store.has(name) else None
        return LazyNodeSet.of(nodes, width, read, checksums)

    def _features(self, name: str, shape: tuple[int, int], rows: np.ndarray | None) -> Features:
        if self._store.is_group(name):
            return self._store.sparse(name, np.float32, shape, FINITE_FLOAT32, rows)
        return self._store.array(name, np.float32, shape, FINITE_FLOAT32, rows)

    def _relation(self, number: int, entry: RelationEntry) -> Relation:
        source, name, target = entry.key
        shape = (self._counts[source], self._counts[target])
        dtype = np.float64 if entry.weighted else None
        matrix = self._store.sparse(f"relations/{number}", dtype, shape, POSITIVE_FLOAT64)
        rows = rows_from_arrays(self._store.array, f"relations/{number}/rows", shape) if entry.rows else None
        try:
            return Relation(source, name, target, matrix, entry.repeats, rows)
        except LspiError as error:  # here it is the file that is wrong
            raise ValueError(str(error)) from error

    def _read_task(self) -> Task:
        task_class, header = self._task

        def read_array(name: str, dtype: type, shape: Shape, span: Span | None = None) -> np.ndarray:
            return self._store.array(f"{task_class.name}/{name}", dtype, shape, span)

        return task_class.from_stored(header, read_array, self._counts, self._metadata.target)
