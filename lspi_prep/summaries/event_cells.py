"""The numbers that a path with times totals: a cell for each edge of its last hop."""

from typing import NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from ..kernels.timelines import mark_first_edges
from ..paths.syntax import MetaPath
from ..tasks.node_targets import NodeTargets
from .inputs import Inputs
from .plans import NumberPlan
from .timelines import Timelines


class Cells(NamedTuple):
    """The cells of a hop's edges, which are the (rows,) `values` at the (edges,) int32 `rows`. NaN is empty."""

    values: np.ndarray
    rows: np.ndarray


class EventCells:
    """The cells at the end of a `path` of `timelines`: the target's known labels for `votes`, and else the inputs.

    Attributes:
        lines: The timeline of each hop.
        last_changing: The number of the last hop that differs from moment to moment.
        inputs: What the last hop reaches.
    """

    def __init__(self, timelines: Timelines, path: MetaPath, votes: bool) -> None:
        graph = timelines.graph
        self._task = cast(NodeTargets, graph.task)
        self._known = self._task.known if graph.task.name else np.zeros(len(timelines.moments), bool)
        self.lines = timelines.to_known_labels(path, self._known) if votes else timelines.along(path)
        self.last_changing = timelines.last_changing(self.lines)
        self.inputs = Inputs(graph, path.steps[-1], self.lines[-1])

    def cells(self, number: NumberPlan) -> Cells:
        """The cells of the column that `number` summarises."""
        last, place = self.lines[-1], number.input.place
        if place in ("walks", "voters"):
            return Cells(np.ones(last.end_count), last.ends)
        if place == "first edges":
            is_first = np.empty(len(last.ends), np.int32)
            mark_first_edges(last.indptr, last.ends, np.full(last.end_count, -1, np.int32), is_first)
            return Cells(np.array([0.0, 1.0]), is_first)
        if place == "label":
            return Cells(self._labels(number.input.label), last.ends)
        return Cells(self._numbers(number), self.inputs.hop_to(number.input).ends)

    def _numbers(self, number: NumberPlan) -> np.ndarray:
        """A cell for each row of the table that holds the input of `number`."""
        if number.position is not None:
            cells = self.inputs.vectors(number.input, number.position + 1)[:, [number.position]]
            return (cells if isinstance(cells, np.ndarray) else cells.toarray())[:, 0]
        if number.equals is None:
            return self.inputs.numbers(number.input)
        if number.equals == "":
            return np.isnan(self.inputs.numbers(number.input))
        if isinstance(number.equals, str):
            matrix, features, known = self.inputs.sparse(number.input)
            chosen = np.array([feature == number.equals for feature in features], np.float32)
            return np.where(known, matrix @ chosen, np.float32(np.nan))
        cells = self.inputs.numbers(number.input)
        return np.where(np.isnan(cells), np.float32(np.nan), cells == number.equals)

    def _labels(self, output: str) -> np.ndarray:
        """The (target nodes,) values, or for a class named `output` whether each node has it."""
        labels, rows = np.zeros(len(self._known)), np.flatnonzero(self._known)
        if len(rows):
            targets = self._task.targets(rows)
            if not sp.issparse(targets):
                labels[rows] = targets[:, 0]
            elif output in self._task.output_names:
                labels[rows] = cast(sp.csr_array, targets)[:, [self._task.output_names.index(output)]].toarray()[:, 0]
        return labels
