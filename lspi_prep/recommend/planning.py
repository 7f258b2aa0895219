"""Choose the scores of a link task from its schema and its training edges, so that all take linear time."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..errors import LspiError
from ..graph import Graph, spell_relation
from ..paths.schema import MAX_ENUMERATED, distinct_steps_from
from ..paths.syntax import Step, spell
from ..tasks import DatedLinks
from .dated_planning import with_recency
from .features import crosses_features, feature_step
from .plans import Kind, LinkPlan, ScorePlan
from .stages import Inputs, links_of

MAX_HOPS = 3
MAX_PATHS = 12
"""The most paths over relations that become scores. The paths through features come on top."""
SMALL_EDGES, SMALL_NODES = 500_000, 50_000
"""A graph is small if the relation to predict has at most so many training edges, and so many nodes at each end."""
LEAST_STEPS, STEPS_PER_EDGE = 150_000_000, 50
"""A product is exact if it takes `LEAST_STEPS` multiplications, or so many for each edge if that is more."""
PENALTY_PER_DEGREE, PENALTY_PER_ROOT = 4.0, 0.5
"""The ridge's penalty is the larger of these multiples: of the sources' mean degree, and of the root of the edges."""


class _Sizes(NamedTuple):
    """The settings that depend on the size of the graph.

    Attributes:
        neighbors: As in `LinkPlan`, like `least_candidates` and `folds`.
        ridge_top: How many weights of the ridge leave each target.
        top: How many entries a row of any other cut product keeps.
        factors: The low-rank score. Alternating least squares is the better one, and the SVD the cheaper.
        rank: Its rank.
        by_ridge: How many candidates the ridge nominates.
        by_others: How many any other score nominates.
    """

    neighbors: int
    ridge_top: int
    top: int
    factors: Kind
    rank: int
    by_ridge: int
    by_others: int
    least_candidates: int
    folds: int


_SMALL = _Sizes(
    200, ridge_top=1000, top=200, factors="als", rank=96, by_ridge=80, by_others=25, least_candidates=100, folds=3
)
_LARGE = _Sizes(
    100, ridge_top=100, top=50, factors="svd", rank=24, by_ridge=40, by_others=20, least_candidates=60, folds=1
)


def is_small(graph: Graph) -> bool:
    """Whether the link task of `graph` is within `SMALL_EDGES` and `SMALL_NODES`."""
    matrix = graph.relation(links_of(graph).relation).matrix
    return matrix.nnz <= SMALL_EDGES and max(matrix.shape) <= SMALL_NODES


def plan_of(graph: Graph) -> LinkPlan:
    """The plan of the artifact that `graph` follows, once it fits the task, or else a new one."""
    plan, links = graph.origin.link_plan, links_of(graph)
    if plan is None:
        return plan_scores(graph)
    if plan.dated and not isinstance(links, DatedLinks):
        raise LspiError(
            f"The earlier artifact has times for {spell_relation(links.relation)}, but this graph has none."
        )
    if links.repeats and not plan.repeats:
        raise LspiError(
            "The earlier artifact does not predict repeats, so its models could not score them. To predict them, build "
            "without --like and --extend, and train again."
        )
    return plan


def plan_scores(graph: Graph) -> LinkPlan:
    """The scores of the link task of `graph`, and their settings. No held-out edge is read."""
    inputs = Inputs(graph)
    predicted, edges = inputs.predicted, inputs.edges
    sizes = _SMALL if is_small(graph) else _LARGE
    forwards = Step(*predicted.key)
    backwards = forwards if predicted.symmetric else forwards.reversed()
    shared = spell(graph, [forwards, backwards, forwards])
    scores = [ScorePlan("ridge", shared, sizes.by_ridge, top=sizes.ridge_top)]
    if predicted.weighted:
        scores.append(ScorePlan("weighted ridge", shared, sizes.by_others, top=sizes.ridge_top))
    scores.append(ScorePlan("rp3beta", shared, sizes.by_others, top=sizes.top))
    scores.append(ScorePlan("item cosine", shared, sizes.by_others, top=sizes.top))
    if is_linear([edges, predicted.transposed]):
        scores.append(ScorePlan("user cosine", shared, sizes.by_others, top=sizes.top // 2))
    scores.append(ScorePlan(sizes.factors, shared, top=sizes.rank))
    for steps in [*_relation_paths(inputs), *_feature_paths(inputs)]:
        top = None if is_linear([inputs.hop(step) for step in steps]) else sizes.top
        kinds: list[Kind] = ["transit", "walks"] if len(steps) == 2 else ["transit"]
        scores += [ScorePlan(kind, _spell(graph, steps), sizes.by_others, steps, top) for kind in kinds]
    scores.append(ScorePlan("popularity", "popularity", sizes.by_others))
    mean_degree = max(edges.nnz, 1) / max(int(np.count_nonzero(inputs.source_degrees)), 1)
    penalty = round(max(PENALTY_PER_DEGREE * mean_degree, PENALTY_PER_ROOT * edges.nnz**0.5), 1)
    plan = LinkPlan(tuple(scores), penalty, sizes.neighbors, sizes.least_candidates, sizes.folds)
    return with_recency(plan, inputs, is_small(graph)) if isinstance(graph.task, DatedLinks) else plan


def describe_plan(plan: LinkPlan) -> str:
    """A sentence that lists the scores of `plan`."""
    names = []
    for score in plan.scores:
        name = score.score.name
        if name == "ridge":
            name += f" (penalty {plan.penalty:g}, {plan.neighbors} neighbours)"
        elif score.steps and score.top is not None:
            name += f" (cut to the top {score.top})"
        names.append(name)
    return f"Scored each source's candidates by {len(names)} scores: {', '.join(names)}."


def step_budget(edges: int) -> int:
    """How many multiplications a product over so many `edges` may take."""
    return max(LEAST_STEPS, STEPS_PER_EDGE * edges)


def is_linear(hops: Sequence[sp.csr_array]) -> bool:
    """Whether the whole product of `hops`, row by row, keeps within the `step_budget` of their edges."""
    steps = 0.0
    for length in range(1, len(hops) + 1):
        walks = np.ones(hops[length - 1].shape[1])
        for hop in reversed(hops[:length]):
            walks = sp.csr_array((np.ones(hop.nnz), hop.indices, hop.indptr), hop.shape) @ walks
        steps += np.minimum(walks, hops[length - 1].nnz).sum()  # a row crosses each edge of a hop at most once
    return steps <= step_budget(sum(hop.nnz for hop in hops))


def _relation_paths(inputs: Inputs) -> list[tuple[Step, ...]]:
    """The paths from the source type to the target type: the shortest, and then those that go out and back."""
    graph, predicted = inputs.graph, inputs.predicted
    leaving = {node_type: distinct_steps_from(graph, node_type) for node_type in graph.nodes}

    def walks(start: str, hops: int) -> Iterator[tuple[Step, ...]]:
        for step in leaving[start]:
            if hops > 1:
                yield from ((step, *rest) for rest in walks(step.end, hops - 1))
            elif step.end == predicted.target:
                yield (step,)

    def priority(steps: tuple[Step, ...]) -> tuple[int, bool]:
        return len(steps), not any(first.key == second.key for first, second in pairwise(steps))

    # A relation that loses the held-out pairs would, in one hop, only tell which pairs are not held out.
    losing = links_of(graph).relations_that_lose_pairs(graph)
    paths = [steps for steps in walks(predicted.source, 1) if steps[0].key not in losing]
    for hops in range(2, MAX_HOPS + 1):
        paths += islice(walks(predicted.source, hops), MAX_ENUMERATED)
    return sorted(paths, key=priority)[:MAX_PATHS]


def _feature_paths(inputs: Inputs) -> list[tuple[Step, ...]]:
    """The paths through what sources with like features have, and through targets like those that a source has."""
    nodes, predicted = inputs.graph.nodes, inputs.predicted
    edge, of_source, of_target = Step(*predicted.key), feature_step(predicted.source), feature_step(predicted.target)
    paths: list[tuple[Step, ...]] = []
    if nodes[predicted.source].features is not None:
        if predicted.source == predicted.target:
            paths.append((of_source, of_source.reversed()))
        paths.append((of_source, of_source.reversed(), edge))
    if nodes[predicted.target].features is not None:
        paths.append((edge, of_target, of_target.reversed()))
    return paths


def _spell(graph: Graph, steps: tuple[Step, ...]) -> str:
    """As `spell`, for a path that may cross features."""
    text = steps[0].start
    for step in steps:
        text += f"-{step.end}" if crosses_features(step) else spell(graph, [step]).removeprefix(step.start)
    return text
