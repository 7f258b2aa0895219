"""The steps that all readers share: check nodes and edges, join them into a graph, and record where it came from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import LspiError, unknown
from ..graph import Graph, NodeSet, Origin, Relation, RelationKey, Task, checked_features, spell_relation
from ..graph.checks import check_node_count, mark_checked
from ..graph.columns import Column
from ..graph.snapshots import encoded_by
from ..graph.times import check_one_unit, checked_time
from ..tasks import make_labels, make_values
from ..tasks.classes import added_labels
from ..tasks.values import added_values
from ..workers import in_parallel


class GivenLabels(NamedTuple):
    """The labels and the split of the target nodes as a source gives them, before `make_labels` checks them.

    Attributes:
        values: (nodes,) classes, or (nodes, classes) zeros and ones.
        classes: The name of each class number or column, or None to name them by their values.
        parts: The training, validation and test nodes, each as row numbers, a mask, or None to draw it.
    """

    values: Any
    classes: Sequence[str] | None = None
    parts: Sequence[Any] = (None, None, None)

    def task(self, nodes: NodeSet, node_type: str, seed: int) -> Task:
        """The checked task on the `nodes` of `node_type`, with the rest of its split drawn from `seed`."""
        return make_labels(self.values, nodes, node_type, self.parts, self.classes, seed)

    def added_task(self) -> Task:
        """The task of rows that are to be merged into a graph."""
        return added_labels(self.values, self.classes or (), self.parts)


class GivenValues(NamedTuple):
    """As `GivenLabels`, for numbers to predict.

    Attributes:
        values: (nodes,) numbers, with NaN for an unlabelled node.
        column: What they are called.
        parts: As in `GivenLabels`.
    """

    values: Any
    column: str = "value"
    parts: Sequence[Any] = (None, None, None)

    def task(self, nodes: NodeSet, node_type: str, seed: int) -> Task:
        """The checked task on the `nodes` of `node_type`, with the rest of its split drawn from `seed`."""
        return make_values(self.values, nodes, node_type, self.parts, self.column, seed)

    def added_task(self) -> Task:
        """The task of rows that are to be merged into a graph."""
        return added_values(self.values, self.column, self.parts)


def node_set(
    node_type: str, count: int, ids: Sequence[str] | None = None, features: Any = None, time: Column | None = None
) -> NodeSet:
    """`count` nodes of `node_type` with distinct `ids`, finite (count, width) `features` and a `time` each, if any."""
    check_node_count(node_type, count, "Number nodes from 0 without gaps.")
    if ids is not None and (len(ids) != count or len(set(ids)) != count):
        problem = f"Type {node_type!r} needs {count:,} distinct ids, and has {len(set(ids)):,}."
        repeated = _first_repeat(ids)
        if repeated is not None:
            problem += f" Repeated: {repeated!r}."
        raise LspiError(problem)
    if time is not None:
        time = checked_time(time, count, f"the {node_type} nodes")
    nodes = NodeSet(int(count), ids, time=time)
    if features is None:
        return nodes
    return replace(nodes, features=checked_features(features, nodes, node_type))


def edge_relation(
    key: RelationKey,
    nodes: Mapping[str, NodeSet],
    sources: Any,
    targets: Any,
    weights: Any = None,
    *,
    columns: Sequence[Column] = (),
    time: Column | None = None,
) -> Relation:
    """Make a relation from a format in which weights that are all 1 mean "unweighted".

    Args:
        key: The relation's source type, name and target type.
        nodes: The nodes of each type.
        sources: (edges,) row numbers.
        targets: (edges,) row numbers.
        weights: (edges,) weights, or None.
        columns: Feature columns with a cell per edge.
        time: From when each edge exists.
    """
    if weights is not None and len(weights) == len(sources) and (np.asarray(weights) == 1).all():
        weights = None
    shape = (nodes[key[0]].count, nodes[key[2]].count)
    return Relation.from_edges(key, shape, sources, targets, weights, columns=columns, time=time)


def label_values(rows: np.ndarray, classes: np.ndarray, node_count: int, class_count: int) -> np.ndarray:
    """Turn pairs of a node and a class into labels.

    Args:
        rows: (pairs,) node numbers, ascending.
        classes: (pairs,) class numbers.
        node_count: The number of target nodes.
        class_count: The number of classes.

    Returns:
        (nodes,) int32 classes or, if any node is in two pairs, (nodes, classes) int8 zeros and ones. A node that is
        in no pair has -1.
    """
    if (np.diff(rows) == 0).any():
        indicators = np.full((node_count, class_count), -1, np.int8)
        indicators[rows] = 0
        indicators[rows, classes] = 1
        return indicators
    values = np.full(node_count, -1, np.int32)
    values[rows] = classes
    return values


def assemble(
    nodes: Mapping[str, NodeSet],
    relations: Iterable[Relation],
    target: str,
    labels: GivenLabels | GivenValues | None = None,
    seed: int = 0,
) -> Graph:
    """Join checked nodes and relations into a graph, whose columns are encoded without rows later than training.

    Args:
        nodes: The nodes of each type.
        relations: The edges between them.
        target: The type whose nodes are predicted.
        labels: Its labels and split, or None if there is nothing to predict yet.
        seed: Seeds the parts of the split that `labels` does not give.
    """
    if target not in nodes:
        raise unknown("target type", target, nodes)
    if not nodes[target].count:
        raise LspiError(f"The target type {target!r} has no nodes.")
    mark_checked(nodes)
    task = Task() if labels is None else labels.task(nodes[target], target, seed)
    graph = Graph(dict(nodes), tuple(relations), target, task)
    check_one_unit(graph.time_columns())
    return encoded_by(graph, graph.task.training_time(graph))


def without_mirrors(graph: Graph) -> Graph:
    """`graph` without each relation between two types that is the exact transpose of an earlier one.

    A relation that the task needs is always kept, and so is one whose columns differ from its mirror's. If only
    the later one has columns, the earlier one takes them. Times stay, whichever of the two has them.
    """
    kept: list[Relation] = []
    for relation in graph.relations:
        needed = relation.source == relation.target or graph.task.needs_relation(relation.key)
        mirrors = (place for place, other in enumerate(kept) if _repeats(relation, other))
        place = None if needed else next(mirrors, None)
        if place is None:
            kept.append(relation)
        elif relation.rows is not None and _has_more(relation, kept[place]):
            kept[place] = kept[place].with_rows(relation.rows.reversed(), relation.repeats)
    return replace(graph, relations=tuple(_with_times_of_mirror(relation, kept) for relation in kept))


def _has_more(relation: Relation, other: Relation) -> bool:
    """Whether `relation` has rows or times that `other`, which it repeats, lacks."""
    return other.rows is None or (other.time is None and relation.time is not None)


def _with_times_of_mirror(relation: Relation, relations: Sequence[Relation]) -> Relation:
    """`relation` with the times of its mirror among `relations`, if it has none. Else it would show future edges."""
    if relation.time is not None:
        return relation
    mirror = next((other for other in relations if other.time is not None and relation.mirrors(other)), None)
    if mirror is None or mirror.rows is None:
        return relation
    if relation.rows is not None:
        raise LspiError(
            f"{spell_relation(relation.key)} has the edges of {spell_relation(mirror.key)} the other way round, but "
            "not their times, so it would show them too early. Give it times too, or remove it."
        )
    return relation.with_rows(replace(mirror.rows.reversed(), columns=(), encoding=()), mirror.repeats)


def _repeats(relation: Relation, other: Relation) -> bool:
    """Whether `relation` is `other` walked backwards, with the same cells and times as far as both have any."""
    if not relation.mirrors(other):
        return False
    if relation.rows is None or other.rows is None:
        return True
    if [column.name for column in relation.rows.columns] != [column.name for column in other.rows.columns]:
        return False
    ends = [np.arange(count, dtype=np.uint64) for count in other.matrix.shape]
    rows, other_rows = relation.rows.reversed(), other.rows
    if rows.time is None or other_rows.time is None:
        rows, other_rows = replace(rows, time=None), replace(other_rows, time=None)
    return np.array_equal(np.sort(rows.hashes(*ends)), np.sort(other_rows.hashes(*ends)))


def with_origin(graph: Graph, origin: Origin, files: Iterable[Path]) -> Graph:
    """`graph` with this `origin`, whose checksum becomes the SHA-256 of the `files`' SHA-256 digests, in name order."""
    digests = "".join(in_parallel(_sha256, sorted(set(files))))
    checksum = hashlib.sha256(digests.encode()).hexdigest()
    return replace(graph, origin=replace(origin, checksum=checksum))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _first_repeat(ids: Iterable[str]) -> str | None:
    seen = set()
    for node_id in ids:
        if node_id in seen:
            return node_id
        seen.add(node_id)
    return None
