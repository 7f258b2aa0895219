"""The walks over a schema along which the target could be summarised, judged by the shape of their relations."""

from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from ..graph import Graph
from .schema import distinct_steps_from
from .syntax import Step

MAX_HOPS = 5
MAX_FAN_OUTS = 3
"""The most hops of a walk that lead from one node to several. A walk with so many has no other hop."""
MAX_WALKS = 128
_MAX_PER_LENGTH = 4096
_FEW_GROUPS = 100
_LARGE_GROUP = 50
"""At most `_FEW_GROUPS` nodes, with on average at least so many neighbours, are a few large groups."""


class SchemaWalk(NamedTuple):
    """A walk from the target type.

    Attributes:
        steps: Its hops, in order.
        fan_outs: How many of them lead from one node to several.
        shared: Whether several nodes can reach the same end node, whose id is then a category.
        distance: Its hops, plus 1 for each fan-out and 2 for each return to a type that does not close the walk.
        objection: Why neither it nor any continuation is worth summarising, or "".
    """

    steps: tuple[Step, ...]
    fan_outs: int
    shared: bool
    distance: int
    objection: str


def summary_walks(graph: Graph) -> list[SchemaWalk]:
    """The walks from the target of `graph`: all of one hop, and then the nearest others, up to `MAX_WALKS` in all."""
    leaving = {node_type: distinct_steps_from(graph, node_type) for node_type in graph.nodes}

    @cache
    def fans_out(step: Step) -> bool:
        return bool(np.diff(step.matrix(graph).indptr).max(initial=0) > 1)

    @cache
    def undoes(step: Step, following: Step) -> bool:
        if (following.start, following.end) != (step.end, step.start):
            return False
        relation, other = graph.relation(step.key), graph.relation(following.key)
        return following == step.reversed() or (step.backwards == following.backwards and relation.mirrors(other))

    def objection(steps: tuple[Step, ...]) -> str:
        turns = [step for step, following in pairwise(steps) if undoes(step, following)]
        if any(not fans_out(step.reversed()) for step in turns):
            return "it only walks straight back"
        if len(steps) <= 2:
            return ""
        if len(set(steps)) < len(steps):
            return "it takes the same hop again"
        if sum(step.end == graph.target for step in steps) > 1:
            return f"it comes back to {graph.target} twice"
        if any(_leads_to_few_groups(graph, step) for step in turns):
            return "it only averages over a few large groups"
        return ""

    def judged(steps: tuple[Step, ...]) -> SchemaWalk:
        fan_outs = sum(map(fans_out, steps))
        types = [graph.target, *(step.end for step in steps)]
        if types[-1] == graph.target:
            types.pop()
        returns = len(types) - len(set(types))
        shared = any(fans_out(step.reversed()) for step in steps)
        return SchemaWalk(steps, fan_outs, shared, len(steps) + fan_outs + 2 * returns, objection(steps))

    one_hop = level = [judged((step,)) for step in leaving[graph.target]]
    longer: list[SchemaWalk] = []
    for _ in range(MAX_HOPS - 1):
        continued = (
            judged((*walk.steps, step)) for walk in level if not walk.objection for step in leaving[walk.steps[-1].end]
        )
        level = sorted(filter(_is_near, islice(continued, _MAX_PER_LENGTH)), key=_distance)
        longer += level
    # Where there are too many, those with an objection are the first to go.
    longer.sort(key=lambda walk: (bool(walk.objection), walk.distance))
    return sorted(one_hop, key=_distance) + sorted(longer[: max(MAX_WALKS - len(one_hop), 0)], key=_distance)


def _distance(walk: SchemaWalk) -> int:
    return walk.distance


def _is_near(walk: SchemaWalk) -> bool:
    """Whether `walk` is short, or long only by hops to a single node, which average nothing away."""
    return walk.fan_outs < MAX_FAN_OUTS or len(walk.steps) == MAX_FAN_OUTS


def _leads_to_few_groups(graph: Graph, step: Step) -> bool:
    """Whether `step` ends on a type like a country or a genre, which has a few nodes with many neighbours each."""
    groups = graph.nodes[step.end].count
    return groups <= _FEW_GROUPS and graph.relation(step.key).matrix.nnz >= _LARGE_GROUP * groups
