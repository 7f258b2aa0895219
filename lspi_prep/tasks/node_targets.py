"""What the tasks that predict something of each target node share: a value per node, and a split of the nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError, listed
from ..graph import Graph, NodeSet, Task
from ..graph.id_types import fitting_type, typed_id
from ..reporting import log
from .splits import Split, complete_split
from .time_splits import parts_by_cuts


class NodeTargets(Task):
    """The base of `Labels` and `Values`, which are dataclasses with the last three of these as fields.

    Attributes:
        action: What the task does to the nodes, as a message says it.
        values: What is known of each target node, along the first axis.
        split: The training, validation and test nodes.
        drawn: The parts between which a draw decided, as `Split.parts` numbers them. An artifact does not keep this.
    """

    action: ClassVar[str]
    values: np.ndarray
    split: Split
    drawn: tuple[int, ...]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({listed(self.output_names)}; {self.split!r})"

    @property
    def known(self) -> np.ndarray:
        """The (nodes,) mask of the labelled nodes."""
        raise NotImplementedError

    @property
    def output_names(self) -> tuple[str, ...]:
        """The name of each column of `targets`."""
        raise NotImplementedError

    def telling_outputs(self) -> list[str]:
        """Those of `output_names` that say something of their own, the most telling first."""
        return list(self.output_names)

    def label_of(self, row: int) -> str | float:
        """The label of the labelled node `row`, as a person reads it."""
        raise NotImplementedError

    def typed_labels(self, graph: Graph, node_type: str, rows: np.ndarray) -> list[Any] | None:
        """The `label_of` each of the target nodes `rows`, of the type that it came in, or None where it is unknown."""
        if node_type != graph.target:
            return None
        label_type = fitting_type(self.output_names, graph.nodes[node_type].label_type)
        known, labels = self.known, []
        for row in rows.tolist():
            label = self.label_of(row) if known[row] else None
            labels.append(typed_id(label, label_type) if isinstance(label, str) and self.values.ndim == 1 else label)
        return labels

    def targets(self, rows: np.ndarray) -> np.ndarray | sp.csr_array:
        """What is to be predicted of the labelled nodes `rows`, as a (rows, outputs) matrix."""
        raise NotImplementedError

    def strata(self) -> sp.csr_array:
        """A (nodes, groups) boolean matrix of the groups that a drawn split gives nodes of each part."""
        raise NotImplementedError

    def part_times(self, graph: Graph) -> list[np.ndarray]:
        """The times of the nodes in each part of the split, if they have any."""
        return self.split.times(graph.nodes[graph.target])

    def training_time(self, graph: Graph) -> float:
        """The time of the latest training node, or infinity if there is none or the nodes have no times."""
        nodes = graph.nodes[graph.target]
        if nodes.time is None or not len(self.split.train):
            return np.inf
        return float(nodes.times[self.split.train].max())

    def check_learnable(self, graph: Graph) -> None:
        """Refuse nodes whose times leave no label to learn from before others are scored.

        A graph that follows an earlier artifact may be only for predicting, so it passes.
        """
        nodes, (train, val, test) = graph.nodes[graph.target], self.split
        if nodes.time is None or graph.origin.follows or (len(train) and (len(val) or len(test))):
            return
        times = nodes.times[self.known]
        first, last = nodes.spell_time(times.min()), nodes.spell_time(times.max())
        period = f"all are of {first}" if first == last else f"they run from {first} to {last}"
        raise LspiError(
            f"The labelled {graph.target} nodes cannot be split by time: {period}, and no training label is known yet "
            "when the later ones are predicted. Add labelled rows of earlier dates, or check the split and the horizon."
        )

    def split_as(self, graph: Graph, earlier: Graph) -> Graph:
        """`graph`, where each node whose part was drawn has the one that it had in `earlier`, if any.

        Nodes with times are cut at the same dates as there.
        """
        if not isinstance(earlier.task, NodeTargets) or earlier.target != graph.target or not self.drawn:
            return graph
        nodes, old_nodes = graph.nodes[graph.target], earlier.nodes[graph.target]
        if nodes.time is not None:
            return replace(graph, task=self._with(split=self._cut_as(nodes, earlier)))
        old_rows = old_nodes.rows_of(nodes.node_ids())
        old_parts = np.where(old_rows >= 0, earlier.task.split.parts(old_nodes.count)[old_rows], -1)
        parts = self.split.parts(nodes.count)
        keeps_part = np.isin(parts, self.drawn) & np.isin(old_parts, self.drawn)
        return replace(graph, task=self._with(split=Split.from_parts(np.where(keeps_part, old_parts, parts))))

    def merged(self, graph: Graph, earlier: Graph, added: Graph, rows: Mapping[str, np.ndarray], seed: int) -> Graph:
        """`graph` with the labels of both. A new label replaces an old one, and a node without one keeps its own."""
        if added.task.name and (added.task.name != self.name or added.target != earlier.target):
            raise LspiError(f"it {self.action} {earlier.target} nodes, and the new rows ask for another task.")
        nodes = graph.nodes[graph.target]
        sources: list[tuple[NodeTargets, np.ndarray]] = []
        if earlier.task.name:
            sources.append((cast(NodeTargets, earlier.task), np.arange(earlier.nodes[graph.target].count)))
        if added.task.name:
            sources.append((cast(NodeTargets, added.task), rows[graph.target]))
        both = self._unlabelled([task for task, _ in sources], nodes.count)
        parts, needs_draw = np.full(nodes.count, -1, np.int8), np.zeros(nodes.count, bool)
        for task, places in sources:
            own = np.flatnonzero(task.known)
            places, new_values = places[own], task._values_for(both, own)
            is_first = ~both.known[places]
            changed = len(np.unique(np.nonzero(both.values[places[~is_first]] != new_values[~is_first])[0]))
            if changed:
                log.info("The new rows change the label of %s %s nodes.", f"{changed:,}", graph.target)
            both.values[places] = new_values
            parts[places[is_first]] = task.split.parts(len(task.values))[own[is_first]]
            needs_draw[places[is_first]] = len(task.drawn) == len(Split._fields)
        drawn = _parts_by_old_cuts(nodes, earlier)
        if drawn is None:
            split = complete_split((None, None, None), both.known, both.strata(), nodes, graph.target, seed)
            drawn = split.parts(nodes.count)
        parts[needs_draw] = drawn[needs_draw]
        return replace(graph, task=both._with(split=Split.from_parts(parts)))

    def _cut_as(self, nodes: NodeSet, earlier: Graph) -> Split:
        """The split of these `nodes` with times, where the cuts that the source leaves open are those of `earlier`."""
        old_parts = _parts_by_old_cuts(nodes, earlier)
        if old_parts is None or 1 not in self.drawn:
            return self.split
        if len(self.drawn) == len(Split._fields):
            return Split.from_parts(np.where(self.known, old_parts, -1))
        # Only the validation nodes were cut from given training nodes. The labels left out before that cut return.
        train, val, test = self.split
        val_start = nodes.times[val].min(initial=np.inf)
        is_left_out = self.known & (nodes.times < val_start) & (nodes.labels_known_from > val_start)
        rows = np.union1d(np.union1d(train, val), np.flatnonzero(is_left_out))
        is_training = old_parts[rows] == 0
        return Split(rows[is_training], rows[~is_training], test)

    def restricted_to(self, graph: Graph, kept: Mapping[str, np.ndarray]) -> Self:
        """The labels and the split of the `kept` target nodes."""
        rows = kept[graph.target]
        return self._with(values=self.values[rows], split=self.split.restricted_to(rows))

    @classmethod
    def _unlabelled(cls, tasks: Sequence[Self], count: int) -> Self:
        """A task on `count` unlabelled nodes, whose `values` can hold those of all `tasks`."""
        raise NotImplementedError

    def _values_for(self, merged: Self, rows: np.ndarray) -> np.ndarray:
        """The values of the labelled `rows`, in the form that the task `merged` has them."""
        return self.values[rows]

    def _with(self, **changes: Any) -> Self:
        return replace(cast(Any, self), **changes)


def _parts_by_old_cuts(nodes: NodeSet, earlier: Graph) -> np.ndarray | None:
    """The (nodes,) part of each of `nodes` under the cut dates of the `earlier` graph, or None if it has none."""
    old_nodes = earlier.nodes[earlier.target]
    if old_nodes.time is None or not isinstance(earlier.task, NodeTargets) or not any(map(len, earlier.task.split)):
        return None
    return parts_by_cuts(nodes.times, [old_nodes.times[rows] for rows in earlier.task.split])
