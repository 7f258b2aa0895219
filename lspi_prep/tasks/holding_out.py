"""Turning a graph into a link task: by time where the relation has times, and by pairs where it has none."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arguments import checked_arguments
from ..errors import LspiError
from ..graph import Graph, Relation, RelationKey, Task, spell_relation
from ..graph.snapshots import edge_rows_of
from .dated_links import encoded_for_training, split_as_given, split_by_time
from .held_edges import among, edge_codes, edges_of, put_back
from .link_cuts import divided, is_dated
from .link_parts import checked_edges, distinct_edges, pair_codes
from .link_splits import unweighted
from .links import Links


@checked_arguments
def hold_out(
    graph: Graph, relation: str | RelationKey, val: Any = None, test: Any = None, seed: int = 0, repeats: bool = False
) -> Graph:
    """Turn a graph into a link-prediction task.

    Held-out edges leave the relation, and their mirrors leave every relation that runs the other way, before any
    meta-path is followed. A drawn edge's part depends only on the ids of its ends and on the seed. Where the relation
    or its sources have times, nothing is drawn: the latest edges are held out, and every relation loses its later rows.

    Args:
        graph: Any graph. Its labels, if any, are dropped, and edges that it holds out are put back first. If it has
            a given split of this relation and no other is given here, it stays as it is.
        relation: The name or key of the relation to predict.
        val: (2, edges) source and target rows of the validation edges, which need not be in the graph unless the
            relation has times. If None, about 10% of the edges are taken.
        test: The same for the test edges. If None, about 20% are taken, but none after given edges with times.
        seed: Seeds the draw.
        repeats: Whether a target that the source has had before is predicted too. It needs times.

    Returns:
        The graph without the held-out edges, with a `Links` task that holds them.
    """
    key, earlier = graph.relation(relation).key, graph.links
    has_given_split = earlier and earlier.relation == key and not earlier.drawn
    repeats = repeats or (earlier is not None and earlier.relation == key and earlier.repeats)
    if not has_given_split or val is not None or test is not None:
        graph = graph.task.whole_graph(graph)
        predicted = graph.relation(key)
        val, test = (None if part is None else checked_edges(part, predicted) for part in (val, test))
        if not is_dated(graph, predicted):
            graph = Links.split(graph, predicted, val, test, seed)
        elif val is None and test is None:
            graph = encoded_for_training(split_by_time(graph, key))
        else:
            graph = _hold_out_dated_pairs(graph, predicted, val, test)
    return graph.task.with_repeats(graph) if repeats else graph


def hold_out_given(
    graph: Graph, key: RelationKey, val: Any, test: Any, seed: int = 0, held: Relation | None = None
) -> Graph:
    """As `hold_out`, for a source that gives its training edges apart from its held-out ones.

    A pair that is also a training edge stays one. Its held-out copy is not scored, and is counted.

    Args:
        graph: A graph whose relation `key` has only the training edges.
        key: The relation to predict.
        val: (2, edges) source and target rows, or None to draw them from the training edges.
        test: The same for the test edges.
        seed: Seeds the draw.
        held: The edges of `val` and `test` with their weights. By default, each weighs 1.

    Returns:
        The graph without the held-out edges, with a `Links` task that holds them.
    """
    predicted = graph.relation(key)
    parts = [None if part is None else checked_edges(part, predicted) for part in (val, test)]
    if is_dated(graph, predicted):
        return hold_out(graph, key, parts[0], parts[1])
    held = held or unweighted(predicted, parts)
    known = np.sort(pair_codes(predicted, edges_of(predicted)))
    dropped = 0
    for number, part in enumerate(parts):
        if part is not None:
            part = distinct_edges(predicted, part)
            in_training = among(pair_codes(predicted, part), known)
            parts[number] = part[:, ~in_training]
            dropped += int(in_training.sum())
    return Links.split(graph, predicted, parts[0], parts[1], seed, held, dropped)


def hold_out_dated_rows(graph: Graph, val: Relation | None, test: Relation) -> Graph:
    """As `hold_out_given`, for the `val` and `test` rows of a dated relation, which keep their times and cells."""
    return encoded_for_training(split_as_given(graph, val, test))


def _hold_out_dated_pairs(graph: Graph, predicted: Relation, val: np.ndarray | None, test: np.ndarray | None) -> Graph:
    """Hold out all the rows of the given pairs. Where only the ends have times, a pair need not be in the graph."""
    whole = edge_codes(edges_of(predicted))
    train, parts = predicted, []
    for edges in (test, val):
        edges = np.empty((2, 0), np.int32) if edges is None else edges
        if predicted.symmetric:
            edges = np.hstack([edges, edges[::-1]])
        rows = edge_rows_of(train)
        train, part = divided(train, np.isin(edge_codes(np.array([rows.sources, rows.targets])), edge_codes(edges)))
        missing = edges[:, ~among(edge_codes(edges), whole)]
        if missing.size and predicted.time is not None:
            raise LspiError(
                f"{spell_relation(predicted.key)} has times, but {missing.shape[1]:,} held-out edges are not in it and "
                "so have none. Give all edges with their times, and the latest are held out."
            )
        parts.append(put_back(part, unweighted(predicted, [missing])))
    relations = tuple(train if own is predicted else own for own in graph.relations)
    return hold_out_dated_rows(
        replace(graph, relations=relations, task=Task()), None if val is None else parts[1], parts[0]
    )
