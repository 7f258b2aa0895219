"""Node sets, relations and a task, joined into one graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from ..errors import LspiError, counted, listed, unknown
from ..settings import BuildSettings
from .checks import check_relations, checked_nodes
from .column_report import describe_columns
from .columns import Column, Encoding
from .nodes import NodeSet
from .relations import Relation, RelationKey, spell_relation
from .task import Task
from .times import check_one_kind, describe_time

if TYPE_CHECKING:
    from ..recommend.plans import LinkPlan
    from ..summaries.plans import PathPlan
    from ..tasks import Labels, Links, Values


@dataclass(frozen=True)
class Origin:
    """Where a graph came from, and the build settings that came with it.

    Attributes:
        name: The source's name, after which outputs are called.
        checksum: The SHA-256 over the source's files, or None without files.
        metapaths: The paths that the source names.
        tau: The preset's tau, if any.
        top_t: The preset's T, if any.
        batches: A checksum of each batch of edges with weights or columns that `--extend` has added.
        follows: The path of the artifact that the graph was read to be like, and whether it extends that one.
        settings: The settings that such a graph takes from that artifact.
        summary_paths: The paths that the source asks to summarise beside its `metapaths`. None, as in a preset, leaves
            them to the build.
        summary_plans: The summaries of the artifact that the graph follows, which a build computes again.
        link_plan: The same for the scores of a link task.
    """

    name: str = "graph"
    checksum: str | None = None
    metapaths: tuple[str, ...] = ()
    tau: float | None = None
    top_t: int | None = None
    batches: tuple[str, ...] = field(default=(), repr=False)
    follows: tuple[str, bool] | None = None
    settings: BuildSettings | None = None
    summary_paths: tuple[str, ...] | None = ()
    summary_plans: "tuple[PathPlan, ...]" = field(default=(), repr=False)
    link_plan: "LinkPlan | None" = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Graph:
    """A heterogeneous graph, and what to predict on it.

    Make one with `load_graph`, `load_dataset`, `from_arrays`, `from_frames` or `from_pyg`. A graph checks and
    normalises its parts when it is made, also by `dataclasses.replace`.

    Attributes:
        nodes: The nodes of each type.
        relations: The edges between them.
        target: The type whose nodes are predicted; for links, the type that they leave.
        task: The targets and their split.
        origin: Where the graph came from.
    """

    nodes: Mapping[str, NodeSet]
    relations: tuple[Relation, ...]
    target: str
    task: Task = field(default_factory=Task)
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", {name: checked_nodes(nodes, name) for name, nodes in self.nodes.items()})
        object.__setattr__(self, "relations", tuple(self.relations))
        check_relations(self.relations, self.nodes)
        check_one_kind(self.time_columns())
        if self.target not in self.nodes:
            raise unknown("target type", self.target, self.nodes)
        if not isinstance(self.task, Task):
            raise LspiError(f"A graph's task must be a Task, not {type(self.task).__name__}.")
        object.__setattr__(self, "task", self.task.fitted_to(self))

    def __repr__(self) -> str:
        nodes = listed(f"{name} {own.count:,}" for name, own in self.nodes.items())
        edges = listed(f"{spell_relation(relation.key)} {relation.matrix.nnz:,}" for relation in self.relations)
        title = f"Graph {self.origin.name!r}, for {self.target}"
        return f"{title}\n  nodes  {nodes}\n  edges  {edges}\n  task   {self.task!r}"

    @property
    def has_times(self) -> bool:
        """Whether any node or edge has a time."""
        return bool(self.time_columns())

    @property
    def has_dates(self) -> bool:
        """Whether the times are dates, in seconds since 1970 in UTC, and not plain numbers."""
        return any(time.kind == "time" and len(time.cells) for time in self.time_columns().values())

    @cached_property
    def latest_time(self) -> float:
        """The latest time of any node or edge, or minus infinity if none has one."""
        return max((float(time.cells.max(initial=-np.inf)) for time in self.time_columns().values()), default=-np.inf)

    def time_columns(self) -> dict[str, Column]:
        """The time of each node type and relation that has one, by what a message calls it."""
        times = {f"the {name} nodes": nodes.time for name, nodes in self.nodes.items()}
        times |= {spell_relation(relation.key): relation.time for relation in self.relations}
        return {holder: time for holder, time in times.items() if time is not None}

    @property
    def embedded_types(self) -> tuple[str, ...]:
        """The node types that a model embeds: the target, or the ends of the relation to predict."""
        return self.task.embedded_types(self)

    @property
    def labels(self) -> "Labels | None":
        """The classes, labels and split, if the task is to classify nodes."""
        return cast("Labels", self.task) if self.task.name == "labels" else None

    @property
    def values(self) -> "Values | None":
        """The numbers and their split, if the task is to predict a number for each node."""
        return cast("Values", self.task) if self.task.name == "values" else None

    @property
    def links(self) -> "Links | None":
        """The relation and its held-out edges, if the task is to predict links."""
        return cast("Links", self.task) if self.task.name == "links" else None

    def relation(self, name: str | RelationKey) -> Relation:
        """The relation that `name` means: a key, a bare name, or `source-[name]-target`."""
        found = [r for r in self.relations if name in (r.key, r.name, spell_relation(r.key))]
        if len(found) > 1:
            options = " or ".join(spell_relation(r.key) for r in found)
            raise LspiError(f"Several relations are called {name!r}. Write {options}.")
        if not found:
            raise unknown("relation", name, (r.name for r in self.relations))
        return found[0]

    def edge_encoding(self, key: RelationKey) -> Encoding:
        """The rules of the columns of the relation `key`. There are none if it has no columns, or is not here."""
        return next((r.rows.encoding for r in self.relations if r.key == key and r.rows is not None), ())

    def edge_time(self, key: RelationKey) -> Column | None:
        """The time of the rows of the relation `key`, or None if it has no times or is not here."""
        return next((relation.time for relation in self.relations if relation.key == key), None)

    def describe(self) -> str:
        """The source's name, nodes, feature columns, edges, repeats, classes and split, a line each."""
        lines = [self.origin.name]
        for name, nodes in self.nodes.items():
            features = "no features" if nodes.features is None else counted(nodes.features.shape[1], "feature")
            lines.append(f"  nodes    {name}: {nodes.count:,}, {features}")
            lines += describe_time(nodes.time, nodes.horizon) + describe_columns(nodes.columns, nodes.encoding)
        for relation in self.relations:
            facts = [f"{relation.matrix.nnz:,}"]
            if relation.weighted:
                facts.append("weighted")
            if relation.repeats and relation.rows is None:
                facts.append(f"{relation.repeats:,} repeats merged")
            elif relation.repeats:
                facts.append(f"{relation.repeats:,} more rows that repeat a pair")
            lines.append(f"  edges    {spell_relation(relation.key)}: {', '.join(facts)}")
            if relation.rows is not None:
                lines += describe_time(relation.rows.time)
                lines += describe_columns(relation.rows.columns, relation.rows.encoding)
        return "\n".join(lines + self.task.describe(self))
