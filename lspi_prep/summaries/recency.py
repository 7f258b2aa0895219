"""Add to a path's plan what times bring: the time since events, recent windows, and the labels known by then."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from msgspec.structs import replace

from .. import limits
from ..errors import LspiError
from ..graph.times import SECONDS, spell_span
from ..tasks.node_targets import NodeTargets
from .arrivals import Frontier, Starts, TooManyWalksError, walk
from .as_of import cut_for
from .inputs import Inputs
from .plans import VOTERS, WALKS, Input, NumberPlan, PathPlan, Pause, Statistic, Window
from .timelines import Timeline, Timelines

LATEST = (1, 5, 20)
SPANS = 4
"""The most spans of a path, beside the horizon."""
LEAST_EDGES = 10_000_000
EDGES_PER_EDGE = 2
"""The walks of one window may take `LEAST_EDGES` on a hop, or so many for each node and edge of the path if more."""
SHARES = 8
"""So many of a column's commonest categories have recent shares, and so many classes have recent votes."""
VOTED_CLASSES = 256
_SAMPLED_ROWS = 2000
_USUAL_SHARE = (0.1, 0.9)
"""A numeric column's empty cells, or its commonest value, have a share of their own if it lies in this range."""
_SINCE: tuple[Statistic, ...] = ("since_latest", "since_first", "since_mean", "spread")
_DATE_SPANS = np.array(
    [
        *(1, 10, 60, 600),
        *(SECONDS["h"] * hours for hours in (1, 3, 6, 12)),
        *(SECONDS["d"] * days for days in (1, 3, 7, 14, 28, 56, 91, 182, 364, 728, 1820, 3640, 7280)),
    ]
)
"""From a week on they are whole weeks, so that each holds every weekday equally often."""
_NUMBER_SPANS = np.array([float(f"{digit}e{power}") for power in range(-9, 31) for digit in (1, 2, 5)])


def with_times(timelines: Timelines, plan: PathPlan, at_any_cost: bool) -> PathPlan:
    """Extend a plan for a graph with times, and cut from it what would take more than about linear time.

    Args:
        timelines: Those of the graph as it stood at the training time.
        plan: What the path would have without times.
        at_any_cost: Whether the summaries over all the walks stay, however many walks there are, up to the limit.

    Returns:
        The plan.
    """
    graph, lines = timelines.graph, timelines.along(plan.path)
    inputs, sample = Inputs(graph, plan.steps[-1], lines[-1]), _Sample(timelines, lines)
    all_walks = sample.frontier(None, sample.budget)
    if all_walks is None and at_any_cost and sample.frontier(None, limits.DATED_WALKS) is None:
        raise LspiError(
            f"Summarising {plan.name} as of each row's time would follow more edges on one hop than the limit of "
            f"{limits.DATED_WALKS:,}. Leave it out, or name a shorter path."
        )
    one_walk = all(line.degrees.max(initial=0) <= 1 for line in lines)
    since = _SINCE[:1] if one_walk else _SINCE
    numbers = [
        replace(number, statistics=since) if graph.has_dates and inputs.holds_dates(number.input) else number
        for number in plan.numbers
    ]
    time = inputs.time(taken=[found.label for found in plan.inputs()])
    if time is not None:
        numbers.insert(0, NumberPlan(time, since))
    mixes = plan.mixes if all_walks is not None and sample.can_cross(all_walks) else ()
    windows = [window for window in sample.windows() if sample.affords(window)]
    number_shares = list(_number_shares(inputs, plan.numbers)) if windows else []
    category_shares = list(_category_shares(inputs, plan))
    recent = []
    for window in windows:
        recent += _recent(window, bool(plan.counts), [*numbers, *number_shares, *category_shares])
    numbers += number_shares if mixes else number_shares + category_shares
    if all_walks is None and not at_any_cost:
        plan, numbers = replace(plan, counts=(), vectors=()), []
    votes, vote_pauses = _votes(timelines, plan, at_any_cost)
    pauses = (*sample.pauses(windows, votes=False), *vote_pauses)
    return replace(plan, numbers=(*numbers, *votes, *recent), mixes=mixes, pauses=pauses)


class _Sample:
    """Some target nodes of `timelines`, whose walks over `lines` show the path's spans and its cost.

    Attributes:
        budget: How many edges the walks of all the target nodes may take on one hop.
    """

    def __init__(self, timelines: Timelines, lines: Sequence[Timeline]) -> None:
        self._graph, self._lines = timelines.graph, lines
        nodes = self._graph.nodes[self._graph.target]
        rows = np.argsort(nodes.id_hashes, kind="stable")[:_SAMPLED_ROWS]
        self._starts = Starts(rows, timelines.moments[rows], timelines.moments[rows])
        self._all_moments = timelines.moments
        self._last_changing = timelines.last_changing(lines)
        size = nodes.count + sum(len(line.ends) for line in lines)
        self.budget = min(max(LEAST_EDGES, EDGES_PER_EDGE * size), limits.DATED_WALKS)
        self._share = len(rows) / nodes.count

    def affords(self, window: Window | None) -> bool:
        """Whether the walks of `window` are within the budget."""
        return self.frontier(window, self.budget) is not None

    def frontier(self, window: Window | None, edges: float) -> Frontier | None:
        """The walks of `window` before the totalled hop, or None if all the nodes' would take more `edges` on a hop."""
        lines = self._lines[: cut_for(window, self._last_changing) + 1]
        try:
            return walk(lines, self._starts, window, edges * self._share)
        except TooManyWalksError:
            return None

    def can_cross(self, frontier: Frontier) -> bool:
        """Whether the walks at `frontier` can also take each edge of the totalled hop, as a mix does."""
        return frontier.edge_count <= self.budget * self._share

    def windows(self) -> list[Window]:
        """The windows that suit the histories on the first hop with events. Without such a hop, none."""
        hops = tuple(number for number, line in enumerate(self._lines) if line.has_events)
        if not hops:
            return []
        try:
            arrivals, ranges = walk(self._lines[: hops[0] + 1], self._starts, None, self.budget * self._share)
        except TooManyWalksError:
            return []
        has_history = ranges[:, 0] < ranges[:, 1]
        if not has_history.any():
            return []
        moments = np.repeat(self._starts.moments, np.diff(arrivals.indptr))[has_history]
        firsts, ends = ranges[has_history].T
        times, longest = self._lines[hops[0]].times, np.quantile(ends - firsts, 0.9)
        spans = self._spans(moments - times[ends - 1], moments - times[firsts])
        dates = self._graph.has_dates
        windows = [Window(f"latest {count}", hops, latest=count) for count in LATEST if count < max(longest, 2)]
        return windows + [Window(f"last {spell_span(span, dates)}", hops, span=span) for span in spans]

    def pauses(self, windows: Sequence[Window], votes: bool) -> list[Pause]:
        """The pause on the last hop of these `windows`, if there are any. None shorter than a span counts as long."""
        if not windows or self._graph.nodes[self._graph.target].time is None:
            return []
        hop = windows[0].hops[-1]
        pauses = self._lines[hop].pauses(self._all_moments)
        pauses = pauses[~np.isnan(pauses)]
        if not len(pauses):
            return []
        shortest_span = min((window.span for window in windows if window.span), default=0.0)
        return [Pause(votes, hop, float(np.median(pauses)), max(float(pauses.max()), shortest_span))]

    def _spans(self, since_latest: np.ndarray, since_first: np.ndarray) -> list[float]:
        """Round spans from the usual time since the latest event towards a long history, and the horizon."""
        ages = np.concatenate([since_latest, since_first])
        ages = ages[(ages > 0) & (ages < np.inf)]
        if not len(ages):
            return []
        shortest, longest = np.quantile(ages, (0.25, 0.95))
        round_spans = _DATE_SPANS if self._graph.has_dates else _NUMBER_SPANS
        wanted = np.geomspace(shortest, longest, SPANS, endpoint=False)
        spans = set(round_spans[np.abs(np.log(round_spans / wanted[:, None])).argmin(axis=1)].tolist())
        horizon = float(self._graph.nodes[self._graph.target].horizon)
        if horizon:
            spans = {span for span in spans if not horizon / 1.5 < span < 1.5 * horizon} | {horizon}
        return sorted(spans)


def _recent(window: Window, counted: bool, numbers: Sequence[NumberPlan]) -> list[NumberPlan]:
    """The statistics of `numbers` within `window`, after the number of its walks if they are `counted`."""
    recent = [NumberPlan(WALKS, ("sum",), window)] if counted and window.span else []
    for number in numbers:
        statistics: tuple[Statistic, ...] = ("mean",)
        if number.input.place == "time":  # the time that the latest events took is their pace
            statistics = ("since_first",) if window.latest > 1 else ()
        elif "since_latest" in number.statistics:
            statistics = ("since_mean",)
        elif window.span and "sum" in number.statistics:
            statistics = ("mean", "sum")
        if statistics:
            recent.append(replace(number, statistics=statistics, window=window))
    return recent


def _number_shares(inputs: Inputs, numbers: Sequence[NumberPlan]) -> Iterator[NumberPlan]:
    """The shares of what a mean hides: of empty cells, and of a common whole number, such as zero or a status code."""
    least, most = _USUAL_SHARE
    for number in numbers:
        cells = inputs.numbers(number.input)
        missing = np.isnan(cells)
        if least <= missing.mean() <= most:
            yield NumberPlan(number.input, ("mean",), equals="")
        values, counts = np.unique(cells[~missing], return_counts=True)
        if len(values) > 2 and least <= counts.max() / counts.sum() <= most:
            commonest = float(values[np.argmax(counts)])
            if commonest.is_integer() and counts.max() > 1:
                yield NumberPlan(number.input, ("mean",), equals=commonest)


def _category_shares(inputs: Inputs, plan: PathPlan) -> Iterator[NumberPlan]:
    """The shares of the commonest categories and tags in the mixes of `plan`, and of ids if there are only a few."""
    for mix in plan.mixes:
        is_category = mix.input.place in ("node", "edge") and not mix.words
        if is_category or (mix.input.place == "id" and inputs.end_count <= 4 * SHARES):
            yield from (NumberPlan(mix.input, ("mean",), equals=feature) for feature in mix.features[:SHARES])


def _votes(timelines: Timelines, plan: PathPlan, at_any_cost: bool) -> tuple[list[NumberPlan], list[Pause]]:
    """The number and the means of the labels known by then, and their pause, on a closed path of nodes with times."""
    graph = timelines.graph
    if not plan.path.is_closed or graph.nodes[graph.target].time is None or not graph.task.name:
        return [], []
    task = cast(NodeTargets, graph.task)
    labels = [Input("label", "", name) for name in task.telling_outputs()[:VOTED_CLASSES]]
    sample = _Sample(timelines, timelines.to_known_labels(plan.path, task.known))
    votes, windows = [], sample.windows()
    for window in [None, *windows]:
        if (at_any_cost and window is None) or sample.affords(window):
            if window is None or window.span:
                votes.append(NumberPlan(VOTERS, ("sum",), window))
            voted = labels if window is None else labels[:SHARES]
            votes += [NumberPlan(label, ("mean",), window) for label in voted]
    return votes, sample.pauses(windows, votes=True) if votes else []
