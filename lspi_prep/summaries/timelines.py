"""A path's hops with each node's edges in the order of their times, so that those of any moment are a range."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ..graph import Graph
from ..graph.snapshots import edge_rows_of, existing_from
from ..paths.syntax import MetaPath, Step
from .hops import Hop, Hops, edges_leaving
from .time_order import by_start_and_time

_WEIGHT_RANGE = (1e-100, 1e100)
"""Weights are cut to this, so that their products with cells stay finite and their shares positive."""
_LEAST_LATER_SHARE = 0.01
"""A hop has events if more than this share of its edges come later than their node's first."""


@dataclass(frozen=True, eq=False)
class Timeline(Hop):
    """A hop whose edges also have `times`: (edges,) float64, from when each exists, ascending within each node."""

    times: np.ndarray

    @cached_property
    def has_events(self) -> bool:
        """Whether nodes gain their edges over time, so that recent edges differ from all of them."""
        first_times = self.times[self.indptr[:-1][self.degrees > 0]]
        later = np.count_nonzero(self.times > np.repeat(first_times, self.degrees[self.degrees > 0]))
        return bool(later > _LEAST_LATER_SHARE * len(self.times))

    def pauses(self, moments: np.ndarray) -> np.ndarray:
        """How long before each of the (n,) `moments` the latest edge of any node came, or NaN if none has come."""
        times = np.sort(self.times)
        times = times[np.searchsorted(times, -np.inf, side="right") :]
        order = np.argsort(moments)
        pauses = np.empty(len(moments))
        pauses[order] = moments[order] - np.append(np.nan, times)[np.searchsorted(times, moments[order], side="right")]
        return pauses

    def is_complete_by(self, moments: np.ndarray) -> bool:
        """Whether every node has all its edges at its own one of the (start nodes,) `moments`."""
        has_edges = self.degrees > 0
        return bool((self.times[self.indptr[1:][has_edges] - 1] <= moments[has_edges]).all())

    def earliest_arrivals(self, moments: np.ndarray) -> np.ndarray:
        """The (end nodes,) moments before which no walk gets there, if none starts before the (start nodes,) ones."""
        earliest = np.full(self.end_count, np.inf)
        np.minimum.at(earliest, self.ends, np.maximum(self.times, np.repeat(moments, self.degrees)))
        return earliest


class Timelines(Hops):
    """The hops of a `graph` with times.

    Attributes:
        moments: (target nodes,) the time as of which each is summarised: its own, or else the graph's latest.
    """

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        nodes = graph.nodes[graph.target]
        self.moments = np.full(nodes.count, graph.latest_time) if nodes.time is None else nodes.times

    def along(self, path: MetaPath) -> Sequence[Timeline]:
        """The timeline of each step of `path`."""
        return cast(Sequence[Timeline], super().along(path))

    def _make_hop(self, step: Step, nodes: np.ndarray | None = None) -> Timeline:
        return _timeline(self.graph, step, nodes=nodes)

    def to_known_labels(self, path: MetaPath, known: np.ndarray) -> list[Timeline]:
        """As `along`, but the last hop reaches only the (target nodes,) `known` labels, each once it is known."""
        nodes = self.graph.nodes[self.graph.target]
        known_from = np.where(known, nodes.labels_known_from, np.inf)
        return [*self.along(path)[:-1], _timeline(self.graph, path.steps[-1], known_from)]

    def last_changing(self, lines: Sequence[Timeline]) -> int:
        """The number of the last of `lines` on which a node gains edges after a walk can reach it, or 0 if none.

        Every walk sees the whole of the later hops, so their totals are the same at any moment.
        """
        earliest, last = self.moments, 0
        for number, line in enumerate(lines[1:], 1):
            earliest = lines[number - 1].earliest_arrivals(earliest)
            if not line.is_complete_by(earliest):
                last = number
        return last


def hops_of(graph: Graph) -> Hops:
    """The hops of `graph`, which are `Timelines` if it has times."""
    return Timelines(graph) if graph.has_times else Hops(graph)


def _timeline(
    graph: Graph, step: Step, ends_from: np.ndarray | None = None, nodes: np.ndarray | None = None
) -> Timeline:
    """The timeline of `step` from the distinct `nodes`, with a row for each, or else from all.

    With the (end nodes,) `ends_from`, an edge waits for its end's; infinity drops it.
    """
    relation = graph.relation(step.key)
    table = edge_rows_of(relation)
    starts, ends = (table.targets, table.sources) if step.backwards else (table.sources, table.targets)
    times = existing_from(graph, relation, table)
    if ends_from is not None:
        times = np.maximum(times, ends_from[ends])
    if nodes is None:
        indptr, rows, times = by_start_and_time(starts, graph.nodes[step.start].count, times)
    else:
        leaving, places = edges_leaving(starts, graph.nodes[step.start].count, nodes)
        indptr, order, times = by_start_and_time(places, len(nodes), times[leaving])
        rows = leaving[order]
    weights = None if table.weights is None else np.clip(table.weights[rows], *_WEIGHT_RANGE)
    own_rows = None if relation.rows is None else rows.astype(np.int32)
    return Timeline(indptr, ends.take(rows), graph.nodes[step.end].count, weights, own_rows, times)
