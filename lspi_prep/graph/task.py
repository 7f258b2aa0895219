"""What a graph needs to know of its task. Each kind of task is one subclass in `lspi_prep.tasks`."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..records import Record
from .relations import RelationKey

if TYPE_CHECKING:
    from .graph import Graph

type PygAttributes = dict[str | RelationKey, dict[str, np.ndarray]]
"""Arrays under PyG's names, by the node or edge type that holds them."""


class TrainingLabels(NamedTuple):
    """The labels that path choice may see.

    Attributes:
        rows: (training nodes,) row numbers, ascending.
        indicators: (training nodes, classes) 0/1 matrix in the same order.
    """

    rows: np.ndarray
    indicators: sp.csr_array


class StoredArrays(Protocol):
    """Reads the arrays that a task has stored in an artifact."""

    def __call__(
        self, name: str, dtype: type, shape: tuple[int | None, ...], span: tuple[float, float] | None = None
    ) -> np.ndarray:
        """The array `name`, once it has this `dtype` and `shape` (None is any length), and values within `span`."""


class Task:
    """What to predict. This base class is the task of a graph that has nothing to predict yet.

    Attributes:
        name: The task's key in an artifact's metadata, and the group that holds its arrays.
        Header: The record that the metadata holds under that key.
        needs_paths_on_every_type: Whether a build chooses paths for an embedded type on which none of the user's
            paths starts.
        uses_summaries: Whether a build summarises paths for the nodes of the target type.
        uses_candidates: Whether a build finds and scores candidate links for them.
    """

    name: ClassVar[str] = ""
    Header: ClassVar[type[Record]] = Record
    needs_paths_on_every_type: ClassVar[bool] = False
    uses_summaries: ClassVar[bool] = True
    uses_candidates: ClassVar[bool] = False

    def __repr__(self) -> str:
        return "Task(nothing to predict)"

    def fitted_to(self, graph: "Graph") -> Self:
        """This task with its arrays in their usual types and order. Every `Graph` calls this when it is made.

        Raises:
            LspiError: The task does not fit the nodes and relations of `graph`.
        """
        return self

    def check_leaks(
        self,
        graph: "Graph",
        columns: Mapping[str, Collection[str]] | None = None,
        relations: Collection[RelationKey] | None = None,
    ) -> None:
        """Refuse inputs that would give the answer away. A build checks the whole graph, and training what it reads.

        Args:
            graph: The graph that has this task.
            columns: The names of the columns that are read, by node type. None is all of them.
            relations: The keys of the relations that are read. None is all of them.

        Raises:
            LspiError: One of them holds the answer. The message names it.
        """

    def embedded_types(self, graph: "Graph") -> tuple[str, ...]:
        """The node types of `graph` that a model embeds."""
        return (graph.target,)

    def needs_relation(self, key: RelationKey) -> bool:
        """Whether the relation `key` must stay in the graph, even where another one holds the same edges."""
        return False

    def describe(self, graph: "Graph") -> list[str]:
        """The lines that `Graph.describe` shows for the targets and the split."""
        return []

    def part_times(self, graph: "Graph") -> list[np.ndarray]:
        """The times of the training, validation and test targets. The list is empty unless the split is by time."""
        return []

    def training_labels(self, graph: "Graph", node_type: str) -> TrainingLabels | None:
        """The training labels of `node_type`, or None if that type has none."""
        return None

    def typed_labels(self, graph: "Graph", node_type: str, rows: np.ndarray) -> list[Any] | None:
        """The label of each of `rows` as it came in, with None where it is unknown. None if `node_type` has none."""
        return None

    def training_time(self, graph: "Graph") -> float:
        """The time up to which `graph` may inform a model: its paths, spans, scaling and vocabularies.

        It is that of the latest training target, or infinity where targets have no times.
        """
        return np.inf

    def named_test_nodes(self) -> tuple[np.ndarray, list[str]]:
        """The (test nodes,) rows of the target type and a class name for each, for plots. Without classes, none."""
        return np.empty(0, np.int32), []

    def check_varies(self) -> None:
        """Refuse a source whose targets are all alike, where that suggests that the wrong column was named."""

    def check_learnable(self, graph: "Graph") -> None:
        """Raise an `LspiError` with the remedy if training on the complete `graph` could only mislead."""

    def whole_graph(self, graph: "Graph") -> "Graph":
        """`graph` with all that this task took out of it for scoring. If that is nothing, `graph` itself."""
        return graph

    def with_repeats(self, graph: "Graph") -> "Graph":
        """`graph`, where a link that the source has had before is predicted too, or an error if this task cannot."""
        raise LspiError(
            "Repeats can be predicted only for links with times, which tell a later edge from an earlier one of the "
            'same pair. Name the relation with predict, and its column of dates with time = "COLUMN".'
        )

    def split_as(self, graph: "Graph", earlier: "Graph") -> "Graph":
        """`graph`, in whose drawn split whatever the `earlier` graph also has keeps its part. A given split stays."""
        return graph

    def merged(
        self, graph: "Graph", earlier: "Graph", added: "Graph", rows: Mapping[str, np.ndarray], seed: int
    ) -> "Graph":
        """Give a merged graph the targets of both its sources. What is old keeps its part of the split.

        Args:
            graph: All the nodes and edges, without a task. The old nodes come first, in their old order.
            earlier: The old graph. This is its task, unless it has none.
            added: The new rows, with any task.
            rows: For each type of `added`, the row of each of its nodes in `graph`.
            seed: Seeds the parts that `added` does not give.
        """
        return graph

    def restricted_to(self, graph: "Graph", kept: Mapping[str, np.ndarray]) -> Self:
        """This task for the graph that has only the `kept` rows (ascending) of each node type of `graph`."""
        return self

    def pyg_attributes(self, graph: "Graph") -> PygAttributes:
        """The targets and the split of `graph`, as PyG holds them."""
        return {}

    def stored(self) -> tuple[Record, dict[str, np.ndarray]]:
        """The `Header` and the named arrays, in their stored types, that an artifact keeps of this task."""
        return Record(), {}

    @classmethod
    def from_stored(cls, header: Any, arrays: StoredArrays, counts: Mapping[str, int], target: str) -> "Task":
        """Read back what `stored` gave.

        Args:
            header: This task's `Header`.
            arrays: Reads and checks an array by its name.
            counts: The number of nodes of each type.
            target: The graph's target type.

        Raises:
            ValueError: The arrays contradict each other.
        """
        return cls()
