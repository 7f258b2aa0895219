"""The evidence under one path's contribution to a node: its columns, its neighbours, and the nodes between."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from lspi_prep.paths.connections import Reach, Walker
from lspi_prep.paths.syntax import MetaPath
from lspi_prep.summaries.plans import NumberPlan, PathPlan

from ..inputs.views import InputSpec, View
from ..models.encoder import InputEffects
from ..tasks.base import Problem
from ..tasks.nodes.task import NodeTask
from .columns import SHOWN_COLUMNS, OwnColumns, rounded, summary_evidence
from .labels import VisibleLabels
from .phrases import phrases
from .records import ColumnEvidence, NeighborEvidence, NodeName, Part
from .rows import dense_row

SHOWN_NEIGHBORS = 3


class NodeEvidence:
    """Finds the evidence on the nodes of `problem`, for a model of this `task` with the inputs `spec`."""

    def __init__(self, task: NodeTask, spec: InputSpec, problem: Problem) -> None:
        self._task, self._spec, self._problem = task, spec, problem
        self._own_columns, self._walker = OwnColumns(problem.artifact, spec), Walker(problem.graph)
        self._summaries: dict[str, tuple[np.ndarray, sp.csr_array]] = {}
        self._plans = {plan.steps: plan for plan in problem.artifact.summary_plans}
        self._numbers = {steps: _numbers_of(plan) for steps, plan in self._plans.items()}

    def part(self, view: View, contribution: float, effects: Sequence[InputEffects], row: int, explained: int) -> Part:
        """The part of one `view`.

        Args:
            view: The view.
            contribution: What it adds to the node's output.
            effects: What its single inputs add, for every seed.
            row: The node.
            explained: The number of the output that is explained.
        """
        if not view.steps:
            columns = self._own_columns.evidence(row, self._feature_effects(row, effects))
            return Part(view.name, contribution, phrases(contribution, columns, ()), tuple(columns))
        path, columns = MetaPath(view.name, view.steps), []
        if view.summaries:
            by_column = _added_up(effects, "summaries", view.summaries.width)
            columns = summary_evidence(view.summaries, self._summaries_of(view, row), by_column)
        reach = self._walker.reach(path, row)
        by_node = self._node_effects(path, reach, row, effects, columns, explained)
        votes = _votes(effects)
        if votes:
            columns.append(self._labels.votes(reach, row, explained, float(votes)))
            columns = sorted(columns, key=lambda column: -abs(column.effect))[:SHOWN_COLUMNS]
        supporting = by_node * np.sign(contribution)
        neighbors = self._neighbors(path, reach, row, supporting)
        told = neighbors if by_node.any() or len(reach.ends) == 1 else ()
        through = self._gateway(path, reach, row, supporting)
        because = phrases(contribution, columns, told, through if len(reach.flows[0].ends) > 1 else None)
        if path.is_closed and supporting[reach.ends == row].sum() > abs(contribution) / 2:
            because = ("its own features, since it is among its own neighbours", *because)
        return Part(view.name, contribution, because, tuple(columns), tuple(neighbors), through)

    def _feature_effects(self, row: int, effects: Sequence[InputEffects]) -> np.ndarray:
        """The (in_dim,) effects of the own features of the node in `row`, without those of ids that it lacks."""
        inputs, first_id = self._problem.inputs[0], self._spec.width or 0
        by_feature = _added_up(effects, "features", self._spec.in_dim)
        if self._spec.id_features:  # Once centred, a lacking id is negative and has an effect too.
            scaled = dense_row(inputs.features, int(inputs.places_of(np.array([row]))[0]))
            by_feature[first_id:] *= scaled[first_id:] > 0
        return by_feature

    def _gateway(self, path: MetaPath, reach: Reach, row: int, by_node: np.ndarray) -> NodeName | None:
        """The first node on the way to most of what the other nodes add, `by_node`, if `path` has several hops."""
        if path.is_closed:
            by_node = by_node * (reach.ends != row)
        if len(path.steps) == 1 or not (by_node > 0).any():
            return None
        node_type = path.steps[0].end
        return NodeName(node_type, self._problem.graph.nodes[node_type].node_id(reach.gateway(by_node)))

    def _node_effects(
        self,
        path: MetaPath,
        reach: Reach,
        row: int,
        effects: Sequence[InputEffects],
        columns: Sequence[ColumnEvidence],
        explained: int,
    ) -> np.ndarray:
        """About what each of the (reached nodes,) adds to the output: by its features, its label and its numbers."""
        by_node = np.zeros(len(reach.ends))
        if not len(by_node):
            return by_node
        votes = _votes(effects)
        for one in effects:
            if one.kind == "neighbors":
                ends = self._problem.inputs[0].rows_at(one.indices)
                places = np.searchsorted(reach.ends, ends).clip(max=len(by_node) - 1)
                np.add.at(by_node, places, one.effects * (reach.ends[places] == ends))
        numbers = self._numbers.get(path.steps, {})
        for column in columns:
            if column.name not in numbers:
                continue
            number, statistic = numbers[column.name]
            if number.is_vote:
                votes += column.effect
            elif number.input.place == "node" and number.equals is None:
                by_node += column.effect * self._shares_of_number(path, reach, column, number, statistic)
        if votes:
            by_node += votes * _shares(self._labels.departures(reach, row, explained))
        return by_node

    def _shares_of_number(
        self, path: MetaPath, reach: Reach, column: ColumnEvidence, number: NumberPlan, statistic: str
    ) -> np.ndarray:
        """Each reached node's share in the summary `column`, which is this `statistic` of a `number` of those nodes."""
        nodes = self._problem.graph.nodes[path.end_type]
        cells = next(own.cells for own in nodes.columns if own.name == number.input.column)[reach.ends]
        if number.window is not None or np.isnan(cells).all():
            return np.zeros(len(cells))
        if statistic in ("max", "min"):
            return _shares(cells == (np.nanmax(cells) if statistic == "max" else np.nanmin(cells)))
        if statistic == "mean" and isinstance(column.usual, float):
            return _shares(reach.chances * np.nan_to_num(cells - column.usual))
        return _shares(reach.chances * np.nan_to_num(cells)) if statistic == "sum" else np.zeros(len(cells))

    def _neighbors(self, path: MetaPath, reach: Reach, row: int, by_node: np.ndarray) -> list[NeighborEvidence]:
        """The other nodes in `reach` that add most, `by_node`. If none adds, the likeliest labelled ones."""
        is_other = reach.ends != row if path.is_closed else np.ones(len(by_node), bool)
        strengths = by_node * is_other
        if not (strengths > 0).any():
            labelled = self._labels.is_visible(reach.ends, row) if path.is_closed else is_other
            strengths = reach.chances * (labelled if labelled.any() else is_other)
        best = np.flatnonzero(strengths > 0)
        if len(best) > SHOWN_NEIGHBORS:
            best = best[strengths[best] >= np.partition(strengths[best], -SHOWN_NEIGHBORS)[-SHOWN_NEIGHBORS]]
        found, nodes = [], self._problem.graph.nodes[path.end_type]
        for place in best[np.argsort(-strengths[best], kind="stable")[:SHOWN_NEIGHBORS]].tolist():
            end = int(reach.ends[place])
            through = tuple(NodeName(*name) for name in self._walker.names_between(path, reach, end))
            label = self._labels.of(end, seen_from=row) if path.is_closed else None
            weight = rounded(reach.chances[place]) or 0.0
            found.append(NeighborEvidence(path.end_type, nodes.node_id(end), weight, label, through))
        return found

    @cached_property
    def _labels(self) -> VisibleLabels:
        return VisibleLabels(self._task, self._problem.graph, self._spec.node_type)

    def _summaries_of(self, view: View, row: int) -> np.ndarray:
        """The (width,) summaries of the node in `row` that `view` reads, before they are scaled."""
        assert view.summaries is not None
        inputs = self._problem.inputs[0]
        if view.name not in self._summaries:
            summaries = self._problem.artifact.summary_arrays(self._plans[view.steps].name, inputs.asked_rows)
            self._summaries[view.name] = view.summaries.select(summaries)
        place = row if inputs.asked_rows is None else int(np.searchsorted(inputs.asked_rows, row))
        values, mix = self._summaries[view.name]
        return np.concatenate([values[place], dense_row(mix, place)])


def _numbers_of(plan: PathPlan) -> dict[str, tuple[NumberPlan, str]]:
    """The number and the statistic behind each dense summary of `plan`, by its name."""
    return {
        name: (number, statistic)
        for number in plan.numbers
        for name, statistic in zip(number.names(), number.statistics, strict=True)
    }


def _added_up(effects: Sequence[InputEffects], kind: str, width: int) -> np.ndarray:
    """The (width,) total of those `effects` that are of this `kind`."""
    total = np.zeros(width)
    for one in effects:
        if one.kind == kind:
            total[one.indices] += one.effects
    return total


def _votes(effects: Sequence[InputEffects]) -> float:
    """What the neighbours' labels add, over all of `effects`."""
    return sum(one.effects.sum() for one in effects if one.kind == "votes")


def _shares(amounts: np.ndarray) -> np.ndarray:
    """`amounts` over their sum, or zeros if that is zero."""
    total = amounts.sum()
    return amounts / total if total else np.zeros(len(amounts))
