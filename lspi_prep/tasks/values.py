"""Node regression: a number to predict for each target node."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..graph import Graph, NodeSet, RelationKey, StoredArrays, TrainingLabels
from ..graph.task import PygAttributes
from ..records import Record
from .leaks import check_amounts
from .node_targets import NodeTargets
from .splits import Split, added_split, complete_split, drawn_parts
from .undated_copies import check_undated_copies

BINS = 5
"""Where classes are needed, in path choice and in plots, values fall into so many ranges of about equal size."""
LARGEST = float(np.finfo(np.float32).max)
"""No value may be further from 0, since models compute in float32."""


class ValuesHeader(Record, frozen=True):
    """What an artifact's metadata says of a numeric target: the name of its `column`."""

    column: str


@dataclass(frozen=True, eq=False, repr=False)
class Values(NodeTargets):
    """A regression task on the graph's target type.

    Attributes:
        values: (nodes,) float64 numbers, with NaN for an unlabelled node.
        split: The training, validation and test nodes.
        column: The name of the column that the values came from.
        drawn: As in `NodeTargets`.
    """

    name = "values"
    action = "predicts a value of"
    Header = ValuesHeader

    values: np.ndarray
    split: Split
    column: str = "value"
    drawn: tuple[int, ...] = ()

    @property
    def known(self) -> np.ndarray:
        """The (nodes,) mask of the nodes that have a value."""
        return ~np.isnan(self.values)

    @property
    def output_names(self) -> tuple[str, ...]:
        """The name of the one column of `targets`."""
        return (self.column,)

    def label_of(self, row: int) -> float:
        """The value of the labelled node `row`."""
        return float(self.values[row])

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """The values of the labelled nodes `rows`, as a (rows, 1) float64 matrix."""
        return self.values[rows, None]

    def strata(self) -> sp.csr_array:
        """One group of all the labelled nodes, so that a node's part does not depend on its value."""
        return sp.csr_array(self.known[:, None])

    def check_varies(self) -> None:
        """Refuse a source in which several nodes have a value, and all have the same one."""
        values = self.values[self.known]
        if len(values) > 1:
            self._refuse_constant(values, "labelled")

    def check_trainable(self) -> None:
        """Refuse to train where all the training nodes have the same value. Such values still do for predicting."""
        self._refuse_constant(self.values[self.split.train], "training")

    def _refuse_constant(self, values: np.ndarray, role: str) -> None:
        if len(values) and (values == values[0]).all():
            raise LspiError(
                f"All {len(values):,} {role} nodes have the same {self.column}, {values[0]:g}, and a constant leaves "
                "nothing to learn. Check that this is the right column, and leave a cell empty where it is unknown."
            )

    def fitted_to(self, graph: Graph) -> Self:
        """The values as float64, with a sorted split, once each target node has a finite one or NaN."""
        nodes = graph.nodes[graph.target]
        values = _checked_values(self.values, nodes, graph.target)
        return replace(self, values=values, split=Split.checked(self.split, ~np.isnan(values), nodes, graph.target))

    def check_leaks(
        self,
        graph: Graph,
        columns: Mapping[str, Collection[str]] | None = None,
        relations: Collection[RelationKey] | None = None,
    ) -> None:
        """Refuse an input that copies the values of the training and validation nodes. No test value is read."""
        check_undated_copies(graph)
        check_amounts(graph, np.concatenate([self.split.train, self.split.val]), self.values, columns, relations)

    def describe(self, graph: Graph) -> list[str]:
        """A line for the values and those of the split."""
        known = self.values[self.known]
        line = f"  values   {self.column} of {len(known):,} {graph.target} nodes"
        if len(known):
            line += f": {known.min():g} to {known.max():g}, median {np.median(known):g}"
        return [line, *self.split.describe(self.known, graph.nodes[graph.target])]

    def training_labels(self, graph: Graph, node_type: str) -> TrainingLabels | None:
        """The range that each training node's value lies in, if `node_type` is the target."""
        if node_type != graph.target:
            return None
        bins = _quantile_bins(self.values[self.split.train])
        indicators = sp.eye_array(bins.max(initial=0) + 1, dtype=np.float32, format="csr")[bins]
        return TrainingLabels(self.split.train, indicators)

    def named_test_nodes(self) -> tuple[np.ndarray, list[str]]:
        """The test nodes' rows, and for each the range that its value lies in, such as "18 to 24"."""
        values = self.values[self.split.test]
        bins = _quantile_bins(values)
        names = []
        for number in np.unique(bins):
            least, most = values[bins == number].min(), values[bins == number].max()
            names.append(f"{least:g}" if least == most else f"{least:g} to {most:g}")
        return self.split.test, [names[number] for number in bins]

    def pyg_attributes(self, graph: Graph) -> PygAttributes:
        """The target type's float32 `y`, with NaN where it is unknown, and its three masks."""
        return {graph.target: {"y": self.values.astype(np.float32), **self.split.masks(len(self.values))}}

    def stored(self) -> tuple[Record, dict[str, np.ndarray]]:
        """The column's name, and the arrays `values`, `train`, `val` and `test`."""
        return ValuesHeader(self.column), {"values": self.values, **self.split.stored()}

    @classmethod
    def from_stored(cls, header: ValuesHeader, arrays: StoredArrays, counts: Mapping[str, int], target: str) -> Self:
        """Read the values and the split back, and check that they fit together."""
        values = arrays("values", np.float64, (counts[target],))
        if (np.abs(values) > LARGEST).any():
            raise ValueError("a value is out of range")
        return cls(values, Split.from_stored(arrays, ~np.isnan(values)), header.column)

    @classmethod
    def _unlabelled(cls, tasks: Sequence[Self], count: int) -> Self:
        return cls(np.full(count, np.nan), Split.from_parts(np.empty(0)), tasks[0].column)


def make_values(values: Any, nodes: NodeSet, node_type: str, parts: Sequence[Any], column: str, seed: int) -> Values:
    """Check a source's values and complete its split.

    Args:
        values: (nodes,) numbers, where NaN or None is unlabelled.
        nodes: The target nodes.
        node_type: The target type's name, for messages.
        parts: The training, validation and test nodes, each as row numbers, a mask or None.
        column: What the values are called.
        seed: Seeds the parts that are drawn.
    """
    task = Values(_checked_values(values, nodes, node_type), Split.from_parts(np.empty(0)), column, drawn_parts(parts))
    if not task.known.any():
        raise LspiError(f"No {node_type} node has a value.")
    return replace(task, split=complete_split(parts, task.known, task.strata(), nodes, node_type, seed))


def added_values(values: np.ndarray, column: str, parts: Sequence[Any]) -> Values:
    """The (nodes,) `values` of rows that are to be merged into a graph, with `parts` as `added_split` takes them."""
    split, drawn = added_split(parts, ~np.isnan(values))
    return Values(values, split, column, drawn)


def _checked_values(given: Any, nodes: NodeSet, node_type: str) -> np.ndarray:
    values = np.asarray(given)
    if values.shape not in ((nodes.count,), (nodes.count, 1)):
        raise LspiError(f"The values have shape {values.shape}, but need one number for {nodes.count:,} {node_type!r}.")
    if values.dtype.kind not in "biufO":
        raise LspiError(f"The values must be numbers, not {values.dtype}. To predict classes, give them as labels.")
    try:
        values = values.astype(np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise LspiError(f"The values must be numbers, with NaN or None for no value: {error}.") from error
    too_large = np.abs(values) > LARGEST
    if too_large.any():
        row = int(np.argmax(too_large))
        raise LspiError(
            f"The value of {node_type} {nodes.node_id(row)!r} is {values[row]}, which is not a finite float32 number. "
            "Give NaN for no value."
        )
    return values


def _quantile_bins(values: np.ndarray) -> np.ndarray:
    """The range of each of the (n,) `values`, numbered from 0 without gaps. Equal values share theirs."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle_ranks = np.cumsum(counts) - counts / 2
    return np.unique(np.floor(middle_ranks * BINS / max(len(values), 1)), return_inverse=True)[1][places]
