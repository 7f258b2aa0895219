"""Cutting a graph's edges at a time, row by row, and joining the parts again.

A *start* is the time from which edges are held out: one number for everyone, or a (sources,) array with one for each.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..graph import Graph, Relation, RelationKey
from ..graph.snapshots import edge_rows_of, existing_from, has_edges, relation_of_rows
from .held_edges import among, edge_codes, edges_of
from .link_parts import gives_away

type Start = float | np.ndarray


class Events(NamedTuple):
    """The (rows,) `sources`, `targets` and `times` of a relation's rows. A pair that repeats has several."""

    sources: np.ndarray
    targets: np.ndarray
    times: np.ndarray


def is_dated(graph: Graph, relation: Relation) -> bool:
    """Whether `relation`, or its source type in `graph`, has times.

    A target's time alone, such as a movie's release, does not tell when its edges came.
    """
    return relation.time is not None or graph.nodes[relation.source].time is not None


def events_of(graph: Graph, relation: Relation) -> Events:
    """The rows of `relation`, each with the time from which it exists among the nodes of `graph`."""
    rows = edge_rows_of(relation)
    return Events(rows.sources, rows.targets, existing_from(graph, relation, rows))


def existing_nodes(graph: Graph, node_type: str, moment: float) -> np.ndarray:
    """A mask of the nodes of `node_type` that exist at `moment`, in a `graph` that has no later edges.

    One with neither a time nor features is known only from its edges, so it exists once one of them does.
    """
    nodes = graph.nodes[node_type]
    if moment == np.inf or nodes.time is not None or nodes.features is not None:
        return nodes.times <= moment
    return has_edges(node_type, nodes.count, graph.relations)


def latest_start(times: np.ndarray, wanted: float) -> float:
    """The one of `times` from which about `wanted` of them are left, and some come before it. Infinity if none does."""
    starts, counts = np.unique(times, return_counts=True)
    if len(starts) < 2:
        return np.inf
    left = np.cumsum(counts[::-1])[::-1]
    return float(starts[1 + np.argmin(np.abs(left[1:] - wanted))])


def own_starts(events: Events, count: int, share: float) -> np.ndarray:
    """For each of `count` sources, the time from which about a `share` of its `events` is left.

    A source keeps its earliest events, so one whose events all have one time gets infinity.
    """
    order = np.lexsort((events.times, events.sources))
    sources, times = events.sources[order], events.times[order]
    degrees = np.bincount(sources, minlength=count)
    ends = np.cumsum(degrees)
    active = np.flatnonzero(degrees)
    starts, first = np.full(count, np.inf), np.full(count, np.inf)
    starts[active] = times[ends[active] - np.ceil(share * degrees[active]).astype(np.int64)]
    first[active] = times[ends[active] - degrees[active]]
    later = (times >= starts[sources]) & (times > first[sources])
    return first_times(sources[later], times[later], count)


def first_times(nodes: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """The earliest of the `times` of each of `count` nodes, or infinity. `nodes` says whose each time is."""
    first = np.full(count, np.inf)
    np.minimum.at(first, nodes, times)
    return first


def cut_off(
    graph: Graph, key: RelationKey, start: Start, given: tuple[Relation, Relation] | None = None
) -> tuple[Graph, tuple[Relation, ...]]:
    """Take from every relation the rows that exist only from `start` on.

    A start for each source cuts the rows that have a source at either end. A relation that runs the other way than
    the predicted one, and has no times of its own, also loses the pairs that the predicted one loses.

    Args:
        graph: The graph. Its task is passed on unchanged.
        key: The relation to predict.
        start: From when rows are held out.
        given: The earlier and the later rows of the relation to predict, if `start` is not to decide them.

    Returns:
        The graph before `start`, and the later rows of each relation that has any.
    """
    predicted = graph.relation(key)
    before, after = given or divided(predicted, from_start(graph, predicted, key[0], start))
    relations, taken = [], []
    for relation in graph.relations:
        runs_back = relation.time is None and gives_away(graph, relation, predicted)
        if relation is predicted:
            earlier, later = before, after
        elif runs_back and relation.rows is None and relation.weighted and relation.mirrors(predicted):
            # Its weights are sums over the rows on both sides of the cut.
            earlier, later = (Relation(*relation.key, part.transposed) for part in (before, after))
        else:
            is_later = from_start(graph, relation, key[0], start)
            if runs_back:
                rows = edge_rows_of(relation)
                pairs = edge_codes(np.array([rows.targets, rows.sources]))
                is_later |= among(pairs, edge_codes(edges_of(after))) & ~among(pairs, edge_codes(edges_of(before)))
            earlier, later = divided(relation, is_later)
        relations.append(earlier)
        if later.matrix.nnz:
            taken.append(later)
    return replace(graph, relations=tuple(relations)), tuple(taken)


def divided(relation: Relation, is_later: np.ndarray) -> tuple[Relation, Relation]:
    """The rows of `relation` outside the mask `is_later` over its `edge_rows_of`, and those within it."""
    rows = edge_rows_of(relation)
    later = relation_of_rows(relation, rows.take(np.flatnonzero(is_later)))
    if not is_later.any():
        return relation, later
    earlier = relation_of_rows(relation, rows.take(np.flatnonzero(~is_later)))
    return (replace(earlier, repeats=relation.repeats) if relation.rows is None else earlier), later


def no_rows(relation: Relation) -> Relation:
    """`relation` without any edge."""
    return relation_of_rows(relation, edge_rows_of(relation).take(np.empty(0, np.int64)))


def joined(earlier: Relation, later: Relation) -> Relation:
    """The rows of two parts of one relation, under the encoding of the `earlier` one."""
    if not later.matrix.nnz:
        return earlier
    if earlier.rows is None or later.rows is None:
        return replace(earlier, matrix=(earlier.matrix + later.matrix).sorted_indices())
    return relation_of_rows(earlier, earlier.rows.followed_by(later.rows))


def all_joined(relations: Sequence[Relation], later: Sequence[Relation]) -> tuple[Relation, ...]:
    """The `relations`, each `joined` with the one of `later` that has its key."""
    by_key = {relation.key: relation for relation in later}
    return tuple(joined(own, by_key[own.key]) if own.key in by_key else own for own in relations)


def from_start(graph: Graph, relation: Relation, source_type: str, start: Start) -> np.ndarray:
    """A mask of the rows of `relation` that exist only from `start` on, which may be one for each of `source_type`."""
    events = events_of(graph, relation)
    if not isinstance(start, np.ndarray):
        return events.times >= start
    is_later = np.zeros(len(events.times), bool)
    for node_type, ends in ((relation.source, events.sources), (relation.target, events.targets)):
        if node_type == source_type:
            is_later |= events.times >= start[ends]
    return is_later
