"""Decide what is summarised along each path, within the budgets."""

from collections.abc import Callable, Collection, Sequence

import msgspec
import numpy as np

from ..graph import Graph
from ..graph.snapshots import training_snapshot
from ..paths.syntax import MetaPath
from .hops import Hop, Hops
from .inputs import WIDE, Inputs, Offer
from .mixes import commonest_features
from .plans import MixPlan, NumberPlan, PathPlan, Statistic, VectorPlan
from .recency import with_times
from .timelines import Timelines, hops_of

PATH_COLUMNS = 1024
"""The most dense columns of one path."""
ALL_COLUMNS = 4096
"""The most dense columns of all paths together."""
ALL_CELLS = 1 << 29
"""With many target nodes, the columns of all paths are cut to so many cells, but not below `FEWEST_COLUMNS`."""
FEWEST_COLUMNS = 256
PATH_MIXES = 32
"""The most inputs of one path that get a mix."""

_STATISTICS: dict[str, tuple[Statistic, ...]] = {
    "numeric": ("mean", "sum", "max", "min", "spread"),
    "boolean": ("mean", "sum"),
    "time": ("mean", "max", "min", "spread"),
}
"""The statistics of each kind of column. Where the budget is short, the last go first."""


def plan_summaries(
    hops: Hops,
    paths: Sequence[MetaPath],
    selected: Collection[MetaPath] = (),
    snapshot: Callable[[], Graph] | None = None,
) -> list[PathPlan]:
    """Decide the summaries along some paths. A graph that follows an earlier artifact keeps that one's plans.

    Nothing later than the training targets is read.

    Args:
        hops: The graph's hops.
        paths: The paths, which all start on the target type.
        selected: The paths whose neighbours the artifact keeps. Where such a path is closed, a network averages the
            target's own features along it, so the wide ones are not summarised.
        snapshot: Gives the graph's `training_snapshot`, if the caller shares one.

    Returns:
        The plan of each path.
    """
    plans = {plan.path: plan for plan in hops.graph.origin.summary_plans if plan.path in paths}
    if len(plans) == len(paths):
        return [plans[path] for path in paths]
    graph = training_snapshot(hops.graph) if snapshot is None else snapshot()
    if graph is not hops.graph:
        hops = hops_of(graph)
    room = int(np.clip(ALL_CELLS // max(graph.nodes[graph.target].count, 1), FEWEST_COLUMNS, ALL_COLUMNS))
    room -= sum(plan.width for plan in plans.values())
    wanted = [_plan(hops, path, paths, path in selected) for path in paths if path not in plans]
    if isinstance(hops, Timelines):
        wanted = [with_times(hops, plan, plan.path in selected) for plan in wanted]
    # The narrowest paths come first, so that the others share what they leave.
    for place, plan in enumerate(sorted(wanted, key=lambda plan: plan.width)):
        plans[plan.path] = _cut(plan, min(PATH_COLUMNS, room // (len(wanted) - place)))
        room -= plans[plan.path].width
    return [plans[path] for path in paths]


def _plan(all_hops: Hops, path: MetaPath, paths: Sequence[MetaPath], selected: bool) -> PathPlan:
    """All that is worth summarising along `path`, which is one of `paths`."""
    graph, hops = all_hops.graph, all_hops.along(path)
    inputs = Inputs(graph, path.steps[-1], hops[-1])
    returns = path.steps[-1].end == path.node_type
    one_walk = all(hop.degrees.max(initial=0) <= 1 for hop in hops)
    numbers, vectors, sparse = [], [], []
    for offer in inputs.offers():
        if returns and _is_redundant(offer, len(hops), selected):
            continue
        if offer.kind in _STATISTICS:
            numbers.append(NumberPlan(offer.input, ("mean",) if one_walk else _STATISTICS[offer.kind]))
        elif offer.kind == "vector":
            vectors.append(VectorPlan(offer.input, offer.width))
        else:
            sparse.append(offer)
    if len(sparse) > PATH_MIXES:  # the last is the ids, which stay
        sparse = [*sparse[: PATH_MIXES - 1], sparse[-1]]
    mixes = []
    for offer in sparse:
        features = commonest_features(hops, inputs, offer.input)
        if features:
            mixes.append(MixPlan(offer.input, features, words=offer.kind == "text"))
    plan = PathPlan(path.name, path.steps, (), tuple(numbers), tuple(vectors), tuple(mixes))
    return _with_counts(plan, graph, hops, paths)


def _is_redundant(offer: Offer, hop_count: int, selected: bool) -> bool:
    """Whether an input of a path that returns to the target needs no summary."""
    if offer.kind == "ids":  # beyond one hop, their mix is the product of the relations
        return hop_count > 1
    return selected and offer.width > WIDE and offer.input.place != "edge"


def _with_counts(plan: PathPlan, graph: Graph, hops: Sequence[Hop], paths: Sequence[MetaPath]) -> PathPlan:
    """`plan` with the counts that are neither 1 throughout nor those of a shorter one of `paths`."""
    length = len(hops)
    while length and (hops[length - 1].degrees == 1).all():
        length -= 1
        if not length or any(path.steps == plan.steps[:length] for path in paths):
            return plan
    # A dated row usually reaches its history through one node, as a case does through its customer.
    direct = len(hops) == 1 or (graph.has_times and all(hop.degrees.max(initial=0) <= 1 for hop in hops[:-1]))
    repeats = direct and len(hops[-1].ends) > graph.relation(plan.steps[-1].key).matrix.nnz
    return msgspec.structs.replace(plan, counts=("count", "distinct") if repeats else ("count",))


def _cut(plan: PathPlan, room: int) -> PathPlan:
    """`plan` with at most `room` dense columns: the counts, each number's mean, its other statistics, then vectors."""
    room -= len(plan.counts)
    kept: list[list[Statistic]] = [[] for _ in plan.numbers]
    for rank in range(len(_STATISTICS["numeric"])):
        for statistics, number in zip(kept, plan.numbers, strict=True):
            if room > 0 and rank < len(number.statistics):
                statistics.append(number.statistics[rank])
                room -= 1
    pairs = zip(plan.numbers, kept, strict=True)
    numbers = [msgspec.structs.replace(number, statistics=tuple(own)) for number, own in pairs if own]
    vectors = []
    for place, vector in enumerate(sorted(plan.vectors, key=lambda vector: vector.width)):
        width = min(vector.width, room // (len(plan.vectors) - place))
        if width > 0:
            vectors.append(VectorPlan(vector.input, width))
            room -= width
    return msgspec.structs.replace(plan, numbers=tuple(numbers), vectors=tuple(vectors))
