"""A small sample of the graph that a model learned from, which tells whether a later artifact still holds it."""

import zlib
from collections.abc import Sequence
from typing import Self

import numpy as np

from lspi_prep.errors import LspiError
from lspi_prep.graph import Graph, NodeSet, Relation, RelationKey, spell_relation
from lspi_prep.graph.hashing import hash_pairs
from lspi_prep.records import Record

from .views import InputSpec

SAMPLE_SIZE = 256
"""How many nodes of a type, and edges of a relation, a model keeps."""
MOST_LOST = 0.5
"""A graph that lacks more than this share of a sample is another graph."""
MOST_CHANGED = 0.2
"""Row numbers mean other nodes once more than this share of the sampled rows hold other features."""


class NodeSample(Record, frozen=True):
    """Some nodes of one type.

    Attributes:
        node_type: Their type.
        ids: Their ids.
        numbered: Whether the ids are mere row numbers.
        checksums: What `row_checksums` gave for them.
    """

    node_type: str
    ids: tuple[str, ...]
    numbered: bool
    checksums: tuple[float, ...]

    @classmethod
    def of(cls, node_type: str, nodes: NodeSet) -> Self:
        """The `nodes` whose ids have the lowest hashes, and the earliest one if they have times."""
        rows = np.argsort(nodes.id_hashes, kind="stable")[:SAMPLE_SIZE]
        if nodes.time is not None and nodes.count:
            rows = np.union1d(rows, np.argmin(nodes.times))
        return cls(node_type, tuple(map(nodes.node_id, rows.tolist())), nodes.ids is None, row_checksums(nodes, rows))

    def loss(self, graph: Graph) -> str | None:
        """How `graph` has lost these nodes, in words, or None if it has not."""
        if self.node_type not in graph.nodes or not self.ids:
            return None
        nodes = graph.nodes[self.node_type]
        rows = nodes.rows_of(self.ids)
        absent = rows < 0
        if _is_lost(absent, graph):
            return (
                f"it lacks about {absent.mean():.0%} of the {self.node_type} nodes that the model learned from, "
                f"such as {self.ids[np.argmax(absent)]!r}."
            )
        changed = ~absent & ~same_nodes(nodes, rows, self.checksums)
        if changed.mean() > MOST_CHANGED and not _has_dated_target(graph):
            return (
                f"the {self.node_type} nodes are known by their row numbers, and about {changed.mean():.0%} of those "
                f"that the model learned from now hold other features, such as row {self.ids[np.argmax(changed)]}. "
                "Give the nodes ids if their features or their order can change."
            )
        return None


class EdgeSample(Record, frozen=True):
    """Some edges of the relation `key`, as the ids of their `sources` and `targets`."""

    key: RelationKey
    sources: tuple[str, ...]
    targets: tuple[str, ...]

    @classmethod
    def of(cls, relation: Relation, graph: Graph) -> Self:
        """One edge of each of the sources with the lowest hashes: the edge whose pair of ids has the lowest hash."""
        sources, targets = graph.nodes[relation.source], graph.nodes[relation.target]
        rows = np.flatnonzero(np.diff(relation.matrix.indptr))
        rows = rows[np.argsort(sources.id_hashes[rows], kind="stable")[:SAMPLE_SIZE]].tolist()
        target_ids = []
        for row in rows:
            ends = relation.matrix.indices[slice(*relation.matrix.indptr[row : row + 2])]
            hashes = hash_pairs(sources.id_hashes[row : row + 1], targets.id_hashes[ends])
            target_ids.append(targets.node_id(int(ends[np.argmin(hashes)])))
        return cls(relation.key, tuple(map(sources.node_id, rows)), tuple(target_ids))

    def loss(self, graph: Graph) -> str | None:
        """How `graph` has lost these edges, in words, or None if it has not."""
        if self.key not in [relation.key for relation in graph.relations] or not self.sources:
            return None
        sources, targets = (
            graph.nodes[self.key[0]].rows_of(self.sources),
            graph.nodes[self.key[2]].rows_of(self.targets),
        )
        absent = (sources < 0) | (targets < 0)
        if not absent.all():
            absent[~absent] = graph.relation(self.key).matrix[sources[~absent], targets[~absent]] == 0
        if not _is_lost(absent, graph) or (_has_dated_target(graph) and not graph.relation(self.key).matrix.nnz):
            return None
        edge = np.argmax(absent)
        return (
            f"it lacks about {absent.mean():.0%} of the {spell_relation(self.key)} edges that the model learned from, "
            f"such as {self.sources[edge]!r} to {self.targets[edge]!r}."
        )


class TrainingGraph(Record, frozen=True):
    """Samples of the `nodes` and `edges` that a model depends on. One that reads only own features has none."""

    nodes: tuple[NodeSample, ...]
    edges: tuple[EdgeSample, ...]

    @classmethod
    def of(cls, graph: Graph, specs: Sequence[InputSpec]) -> Self:
        """Sample the node types and relations of `graph` that the inputs `specs` read."""
        node_types: list[str] = []
        keys: set[RelationKey] = set()
        for spec in specs:
            if spec.id_features or any(view.steps for view in spec.views):
                node_types += [spec.node_type, *_types_with_learned_ids(spec)]
            keys.update(key for view in spec.views for key in view.relations)
        relations = [r for r in graph.relations if r.key in keys or graph.task.needs_relation(r.key)]
        return cls(
            tuple(NodeSample.of(name, graph.nodes[name]) for name in dict.fromkeys(node_types)),
            tuple(EdgeSample.of(relation, graph) for relation in relations),
        )

    def check(self, graph: Graph, specs: Sequence[InputSpec], new_graph: bool) -> None:
        """Refuse a `graph` that has lost the training graph.

        Args:
            graph: The graph to predict on. A type or relation that it lacks altogether is reported elsewhere.
            specs: The model's inputs.
            new_graph: Whether the user says that it is another graph. Then only a model that learned something of
                each row number is refused.
        """
        samples: list[NodeSample | EdgeSample] = [*self.nodes, *self.edges]
        loss = next(filter(None, (sample.loss(graph) for sample in samples)), None)
        if loss is None:
            return
        if not new_graph:
            raise LspiError(
                f"{loss} To add new rows to the graph, build them with --extend and the artifact that the model was "
                "trained on. If this is meant to be another graph, say --new-graph (new_graph=True in Python)."
            )
        learned = {node_type for spec in specs for node_type in _types_with_learned_ids(spec)}
        for sample in self.nodes:
            if sample.numbered and sample.node_type in learned:
                raise LspiError(
                    f"the model learned each {sample.node_type} by its row number, which means another node in "
                    "another graph. Train on this graph."
                )


def row_checksums(nodes: NodeSet, rows: np.ndarray) -> tuple[float, ...]:
    """A checksum of the features in each of `rows`, if `nodes` have features and only row numbers as ids. Else none."""
    if nodes.ids is not None or nodes.width is None:
        return ()
    if nodes.columns:  # encoded features shift as a table grows, but its cells do not
        return tuple(sum(zlib.crc32(str(column.cells[row]).encode()) for column in nodes.columns) for row in rows)
    return tuple(nodes.feature_checksums(rows).tolist())


def same_nodes(nodes: NodeSet, rows: np.ndarray, checksums: Sequence[float]) -> np.ndarray:
    """A mask of the `rows` of `nodes` that exist (are not -1) and still have their earlier `checksums`, if any."""
    same = rows >= 0
    present = row_checksums(nodes, rows[same]) if checksums else ()
    if present:
        same[rows >= 0] = np.isclose(present, np.asarray(checksums)[rows >= 0])
    return same


def _has_dated_target(graph: Graph) -> bool:
    return graph.nodes[graph.target].time is not None


def _is_lost(absent: np.ndarray, graph: Graph) -> bool:
    """Whether `graph` is another one, given the mask of a sample's `absent` members.

    Where targets have times, the graph may be cut at any moment, so it is enough that something of the sample is there.
    """
    return bool(absent.all() if _has_dated_target(graph) else absent.mean() > MOST_LOST)


def _types_with_learned_ids(spec: InputSpec) -> list[str]:
    return [spec.node_type if block.step is None else block.step.end for block in spec.id_features]
