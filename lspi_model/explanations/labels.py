"""The labels that an explanation may show: those that the model could know when it made the prediction."""

import numpy as np
import scipy.sparse as sp

from lspi_prep.graph import Graph
from lspi_prep.paths.connections import Reach

from ..tasks.nodes.task import NodeTask
from .columns import rounded
from .records import ColumnEvidence
from .rows import dense_row


class VisibleLabels:
    """The labels of the `node_type` of `graph` that a model of this `task` reads. No node sees its own."""

    def __init__(self, task: NodeTask, graph: Graph, node_type: str) -> None:
        self._task, self._nodes = task, graph.nodes[node_type]
        rows, targets = task.readable_labels(graph)
        self._targets = sp.csr_array(targets)
        self._places = np.full(self._nodes.count, -1)
        self._places[rows] = np.arange(len(rows))
        self._columns: dict[int, np.ndarray] = {}

    def of(self, row: int, seen_from: int) -> str | float | None:
        """The label of the node in `row`, if the node `seen_from` may see it."""
        if not self.is_visible(np.array([row]), seen_from)[0]:
            return None
        return self._task.label_of(dense_row(self._targets, self._places[row]))

    def departures(self, reach: Reach, row: int, output: int) -> np.ndarray:
        """How far each node in the `reach` of `row` moves the mean label's `output` from its usual value."""
        visible, column = self.is_visible(reach.ends, row), self._column(output)
        departures = np.zeros(len(visible))
        if visible.any():
            departures[visible] = reach.chances[visible] * (
                column[self._places[reach.ends[visible]]] - self._usual(row, output)
            )
        return departures

    def votes(self, reach: Reach, row: int, output: int, effect: float) -> ColumnEvidence:
        """The mean `output` of the labels in the `reach` of `row`, as evidence with this `effect`."""
        visible, mean = self.is_visible(reach.ends, row), None
        if visible.any():
            mean = np.average(self._column(output)[self._places[reach.ends[visible]]], weights=reach.chances[visible])
        name = self._task.describe_votes(output, int(visible.sum()))
        return ColumnEvidence(name, rounded(mean), rounded(self._usual(row, output)), effect)

    def _usual(self, row: int, output: int) -> float:
        column = self._column(output)
        if self._nodes.time is not None:
            column = column[self._places[self.is_visible(np.arange(self._nodes.count), row)]]
        return float(column.mean()) if len(column) else np.nan

    def _column(self, output: int) -> np.ndarray:
        if output not in self._columns:
            self._columns[output] = self._targets[:, [output]].toarray()[:, 0]
        return self._columns[output]

    def is_visible(self, rows: np.ndarray, seen_from: int) -> np.ndarray:
        """The mask of the `rows` whose labels the node `seen_from` may see."""
        visible = (self._places[rows] >= 0) & (rows != seen_from)
        if self._nodes.time is not None:
            visible &= self._nodes.labels_known_from[rows] <= self._nodes.times[seen_from]
        return visible
