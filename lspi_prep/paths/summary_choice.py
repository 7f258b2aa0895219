"""Choose the meta-paths along which the target's nodes are summarised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..graph import Graph, Relation
from .dated import has_walks_in_time, is_dated
from .relevance import measure_relevance
from .summary_walks import MAX_FAN_OUTS, SchemaWalk, summary_walks
from .syntax import MetaPath, Step, spell
from .transit import along, walks_after

MAX_PATHS = 24
"""How many paths are summarised unasked, unless those of one hop need more. They share one budget of columns."""
LEAST_PLACES = 4
"""The places that are left for the other paths, however many have one hop."""
NEAREST_SHARE = 2 / 3
"""Where not every path fits, the share of the places that may go to the nearest ones, whatever the labels say."""
WALKS_PER_EDGE = 8
"""A path with more walks than this for each edge and node that it uses is too costly to measure unasked."""


@dataclass(eq=False)
class SummaryCandidate:
    """A path from the target, and whether a build would summarise it.

    Attributes:
        path: The meta-path.
        walk: How it runs over the schema.
        chosen: Whether it is summarised.
        reason: Why, or why not.
        redundant_with: The name of an earlier path that has the same walks, or None.
    """

    path: MetaPath
    walk: SchemaWalk
    chosen: bool = False
    reason: str = ""
    redundant_with: str | None = None


def judge_summary_paths(graph: Graph, taken: Sequence[MetaPath] = ()) -> list[SummaryCandidate]:
    """Decide which paths to summarise. Training labels are read only if the useful paths are too many.

    Args:
        graph: The graph.
        taken: The paths that are summarised in any case. They count towards `MAX_PATHS`.

    Returns:
        The other paths from the target that were considered, nearest first.
    """
    taken_steps = {path.steps for path in taken}
    candidates = []
    useful: list[SummaryCandidate] = []
    sketches = _Sketches(graph)
    for path in taken:
        sketches.first_like(path)
    reached = {path.end_type for path in taken}
    for walk in summary_walks(graph):
        if walk.steps in taken_steps:
            continue
        path = MetaPath(spell(graph, walk.steps), walk.steps)
        candidate = SummaryCandidate(path, walk)
        candidates.append(candidate)
        read_relations = {other.path.steps[-1].key for other in useful}
        has_edge_columns = _has_columns(graph.relation(path.steps[-1].key))
        new_edge_columns = has_edge_columns and path.steps[-1].key not in read_relations
        if walk.objection:
            candidate.reason = walk.objection
        elif walk.fan_outs == MAX_FAN_OUTS and path.end_type in reached and not new_edge_columns:
            candidate.reason = f"a nearer path reaches {path.end_type}"
        elif not sketches.reaches_others(path):
            candidate.reason = "it reaches no other node"
        elif is_dated(graph, path) and not has_walks_in_time(graph, path):
            candidate.reason = f"its edges all come after the {graph.target} that they would describe"
        elif (earlier := sketches.first_like(path)) and not new_edge_columns:
            candidate.redundant_with = earlier
            candidate.reason = f"same walks as {earlier}"
        else:
            candidate.reason = f"it brings {_gains(graph, candidate)}"
            reached.add(path.end_type)
            useful.append(candidate)
    places = MAX_PATHS - len(taken)
    one_hop = [candidate for candidate in useful if len(candidate.path.steps) == 1]
    if len(one_hop) <= MAX_PATHS:
        for candidate in one_hop:
            candidate.chosen = True
        useful = [candidate for candidate in useful if not candidate.chosen]
        places -= len(one_hop)
    _choose(graph, useful, max(places, LEAST_PLACES))
    return candidates


def is_cheap(graph: Graph, path: MetaPath) -> bool:
    """Whether the exact neighbours on `path` take time linear in the graph, as they do unless it crosses hubs."""
    arriving: np.ndarray = np.ones(graph.nodes[path.node_type].count)
    walks = size = 0.0
    for step in path.steps:
        hop = step.matrix(graph)
        arriving = walks_after(hop, arriving)
        walks += arriving.sum()
        size += hop.nnz + hop.shape[0]
    return bool(walks <= WALKS_PER_EDGE * size)


class _Sketches:
    """Tells paths apart without their products, by what their walks add up to over random values of the end nodes."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._seen: dict[str, list[tuple[str, np.ndarray]]] = {}

    def reaches_others(self, path: MetaPath) -> bool:
        """Whether any walk along `path` ends on another node than its first."""
        sums = self._sums(path)
        if not path.is_closed:
            return bool(sums.any())
        counts = along([step.matrix(self._graph) for step in path.steps], np.ones(len(sums)))
        return not np.allclose(sums, counts * self._values(path), rtol=1e-10, atol=0)

    def first_like(self, path: MetaPath) -> str | None:
        """The name of a path with the same walks that was given here before. If there is none, `path` is noted."""
        sums, seen = self._sums(path), self._seen.setdefault(path.end_type, [])
        for name, other_sums in seen:
            if np.allclose(sums, other_sums, rtol=1e-10, atol=0):
                return name
        seen.append((path.name, sums))
        return None

    def _values(self, path: MetaPath) -> np.ndarray:
        return 1 + np.random.default_rng(0).random(self._graph.nodes[path.end_type].count)

    def _sums(self, path: MetaPath) -> np.ndarray:
        return along([step.matrix(self._graph) for step in path.steps], self._values(path))


def _has_columns(relation: Relation) -> bool:
    """Whether the edges of `relation` have weights, columns or times."""
    return relation.weighted or bool(relation.rows)


def _has_times(graph: Graph, step: Step) -> bool:
    rows = graph.relation(step.key).rows
    return graph.nodes[step.end].time is not None or (rows is not None and rows.time is not None)


def _gains(graph: Graph, candidate: SummaryCandidate) -> str:
    """What the summaries of a candidate would hold, in words."""
    path, gains = candidate.path, []
    if candidate.walk.fan_outs:
        gains.append("a count")
    if graph.nodes[path.end_type].features is not None:
        gains.append(f"the columns of {path.end_type}")
    relation = graph.relation(path.steps[-1].key)
    if relation.weighted or (relation.rows and relation.rows.columns):
        gains.append(f"the edge columns of {path.steps[-1].relation}")
    if _has_times(graph, path.steps[-1]):
        gains.append("recency")
    if path.is_closed:
        gains.append("label votes")
    elif candidate.walk.shared:
        gains.append(f"each {path.end_type} as a category")
    if not gains:
        return f"whether there is any {path.end_type}"
    return gains[0] if len(gains) == 1 else f"{', '.join(gains[:-1])} and {gains[-1]}"


def _choose(graph: Graph, useful: list[SummaryCandidate], places: int) -> None:
    """Mark up to so many `places` of the `useful` candidates, which come nearest first, as chosen."""
    nearest = useful
    if len(useful) > places:
        # Paths at one distance are taken together or not at all, so that the order of the relations decides nothing.
        too_far = useful[int(NEAREST_SHARE * places)].walk.distance
        nearest = [candidate for candidate in useful if candidate.walk.distance < too_far]
    for candidate in nearest:
        candidate.chosen = True
    for place, (candidate, relevance) in enumerate(_by_relevance(graph, useful[len(nearest) :]), len(nearest)):
        candidate.chosen = place < places
        if not candidate.chosen:
            candidate.reason = "enough nearer or more telling paths were chosen"
        elif relevance > 0:
            candidate.reason += ", and it goes with the training labels"


def _by_relevance(graph: Graph, candidates: list[SummaryCandidate]) -> list[tuple[SummaryCandidate, float]]:
    """The `candidates` with their relevance over their distance, best first. Equal ones keep their order."""
    labels = graph.task.training_labels(graph, graph.target)
    if labels is None or len(labels.rows) < 2:
        return [(candidate, 0.0) for candidate in candidates]
    scored = [(one, measure_relevance(graph, one.path, labels) / one.walk.distance) for one in candidates]
    return sorted(scored, key=lambda pair: -pair[1])
