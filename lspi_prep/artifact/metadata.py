"""The records of an artifact's `metadata`, shared by the writer and the reader."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import msgspec

from ..graph import Graph, RelationKey, Task
from ..graph.id_types import IdType
from ..paths.statistics import PathStatistics
from ..paths.syntax import MetaPath, Step
from ..records import Record, to_plain
from ..settings import BuildSettings
from ..tasks import TASKS


class SourceEntry(Record, frozen=True):
    """The source's `name`, the `checksum` of its files if it has any, and the `batches` of its `Origin`."""

    name: str
    checksum: str | None
    batches: tuple[str, ...] = ()


class SettingsEntry(Record, frozen=True):
    """The fields of `BuildSettings`. `tau` is text, since JSON has no infinity."""

    metapaths: Sequence[str] | None
    tau: str | None
    top_t: int | None
    degree: str
    criterion: str
    large: Sequence[str] | None
    summary_paths: Sequence[str] | None = None

    @classmethod
    def from_settings(cls, settings: BuildSettings) -> Self:
        """The entry that stores `settings`."""
        fields = asdict(settings)
        if settings.tau is not None:
            fields["tau"] = str(settings.tau)
        return cls(**fields)

    def to_settings(self) -> BuildSettings:
        """The settings that this entry stores."""
        fields = msgspec.structs.asdict(self)
        if self.tau is not None:
            fields["tau"] = float(self.tau)
        return BuildSettings(**fields)


class NodesEntry(Record, frozen=True):
    """A node `type`, the width of any `features`, its `horizon` if it has times, and the rest as in `NodeSet`."""

    type: str
    count: int
    features: int | None
    horizon: float | None = None
    id_type: IdType = "text"
    label_type: IdType = "text"


class RelationEntry(Record, frozen=True):
    """A relation's `key`, whether it is `weighted`, how many `repeats` of an edge it had, and if it keeps `rows`."""

    key: RelationKey
    weighted: bool
    repeats: int
    rows: bool = False


class PathEntry(Record, frozen=True):
    """A meta-path's `name` and `steps`, and the fields of its `PathStatistics` other than the degrees."""

    name: str
    steps: tuple[Step, ...]
    relative_difference: float
    top_t: int | None
    same_as: str | None


class SummaryEntry(Record, frozen=True):
    """The `name` and `steps` of a summarised path."""

    name: str
    steps: tuple[Step, ...]


class CandidatesEntry(Record, frozen=True):
    """The `target_type` of a link task's candidates, and the names of their `stages`. Stage I is in group I."""

    target_type: str
    stages: tuple[str, ...]


class Metadata(Record, frozen=True):
    """All of the metadata but the task. Entry I of `nodes`, `relations`, `paths` or `summaries` describes group I.

    With `whole_paths`, the group of that name holds the same paths, selected with the held-out edges put back.
    """

    source: SourceEntry
    settings: SettingsEntry
    target: str
    nodes: tuple[NodesEntry, ...]
    relations: tuple[RelationEntry, ...]
    paths: tuple[PathEntry, ...]
    whole_paths: bool = False
    summaries: tuple[SummaryEntry, ...] = ()
    candidates: CandidatesEntry | None = None

    @property
    def node_counts(self) -> dict[str, int]:
        """The number of nodes of each type, in the order of `nodes`."""
        return {entry.type: entry.count for entry in self.nodes}


class TaskEntry(NamedTuple):
    """The class of the stored task, and its `Header`."""

    task_class: type[Task]
    header: Record


def describe_build(
    graph: Graph,
    settings: BuildSettings,
    paths: Sequence[PathStatistics],
    whole_paths: bool,
    summarised: Sequence[MetaPath],
    stages: Sequence[str],
) -> Metadata:
    """The metadata of an artifact that holds `paths`, the `summarised` ones and the `stages` of candidates."""
    nodes = []
    for node_type, node_set in graph.nodes.items():
        width = None if node_set.features is None else node_set.features.shape[1]
        horizon = None if node_set.time is None else float(node_set.horizon)
        nodes.append(NodesEntry(node_type, node_set.count, width, horizon, node_set.id_type, node_set.label_type))
    return Metadata(
        source=SourceEntry(graph.origin.name, graph.origin.checksum, graph.origin.batches),
        settings=SettingsEntry.from_settings(settings),
        target=graph.target,
        nodes=tuple(nodes),
        relations=tuple(RelationEntry(r.key, r.weighted, r.repeats, r.rows is not None) for r in graph.relations),
        paths=tuple(PathEntry(p.name, p.path.steps, p.relative_difference, p.top_t, p.same_as) for p in paths),
        whole_paths=whole_paths,
        summaries=tuple(SummaryEntry(path.name, path.steps) for path in summarised),
        candidates=CandidatesEntry(graph.embedded_types[-1], tuple(stages)) if stages else None,
    )


def to_document(metadata: Metadata, task: TaskEntry) -> object:
    """The JSON object of `metadata`, with a key for every kind of task. All but that of `task` are null."""
    document = to_plain(metadata)
    for task_class in TASKS:
        document[task_class.name] = to_plain(task.header) if task_class.name == task.task_class.name else None
    document["paths"] = document.pop("paths")  # the format lists the paths last
    return document


def from_document(document: Any) -> tuple[Metadata, TaskEntry]:
    """Check and read what `to_document` gave. A wrong key or type raises a `ValueError` that says where."""
    entries = dict(document)
    task = TaskEntry(Task, Record())
    for task_class in TASKS:
        header = entries.pop(task_class.name, None)  # a file has no key for a task that is newer than it
        if header is not None:
            task = TaskEntry(task_class, msgspec.convert(header, task_class.Header))
    return msgspec.convert(entries, Metadata), task
