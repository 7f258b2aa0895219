"""Add to the plan of a link task with times: scores that favour what is recent, and fit stages that cut in time."""

import numpy as np
from msgspec.structs import replace

from ..graph.times import SECONDS, spell_span
from ..paths.syntax import Step, spell
from ..tasks.link_cuts import Events, events_of, latest_start
from .features import crosses_features
from .plans import LinkPlan, ScorePlan
from .stages import CUT_SHARE, Inputs, links_of

MEMORIES = (1.0, 4.0, 16.0, 64.0)
"""The steps back over which a history fades. One that is longer than the sources' mean history is left out."""
USUAL_MEMORY = MEMORIES[1]
"""The memory of a score that has only one."""
SPAN_SHARES = (0.02, 0.15)
"""Popularity fades over the spans of time that hold these shares of the training edges, the latest."""
ENOUGH_SOURCES = 5000
"""A cut for everyone is enough to learn from if so many sources have edges on both sides of it."""
MOST_CUTS = 2
"""The most fit stages with such a cut."""
MOST_RECENT_PATHS = 4
"""So many paths whose first hop has times are also walked from the latest edges of that hop."""


def with_recency(plan: LinkPlan, inputs: Inputs, small: bool) -> LinkPlan:
    """`plan` with the scores that need times. Their memories and spans come from the training edges in `inputs`.

    A graph that is not `small`, and has many sources, gets only the most useful of them.
    """
    graph, key = inputs.graph, inputs.predicted.key
    events, repeats = events_of(graph, inputs.predicted), links_of(graph).repeats
    has_few_sources = _sources_across_cut(events) < ENOUGH_SOURCES
    ridge, cosine = (next(own for own in plan.scores if own.kind == kind) for kind in ("ridge", "item cosine"))
    history = len(events.times) / max(int(np.count_nonzero(inputs.source_degrees)), 1)
    memories = [memory for memory in MEMORIES if memory <= max(history, USUAL_MEMORY)]
    spans = list(dict.fromkeys(_round(_recent_span(events.times, share), graph.has_dates) for share in SPAN_SHARES))

    def over(span: float, score: ScorePlan) -> ScorePlan:
        return replace(score, span=span, period=spell_span(span, graph.has_dates))

    if small or has_few_sources:
        few = cosine.nominated
        scores = [replace(ridge, nominated=ridge.nominated // 2, memory=memory) for memory in memories]
        scores.append(over(_round(_usual_gap(events), graph.has_dates), replace(ridge, nominated=few)))
        scores.append(replace(cosine, memory=USUAL_MEMORY))
        scores += [replace(cosine, kind="successors", memory=memory) for memory in memories[:3]]
        scores.append(replace(cosine, kind="predecessors", nominated=0, memory=USUAL_MEMORY))
        scores.append(ScorePlan("contemporaries", "recent popularity", few))
    else:
        few = cosine.nominated // 2
        scores = [replace(ridge, nominated=cosine.nominated, memory=USUAL_MEMORY)]
        scores += [replace(cosine, kind="successors", nominated=few, memory=memory) for memory in memories[:2]]
    paths = [own for own in plan.scores if own.kind == "transit" and _starts_with_times(inputs, own.steps[0])]
    paths = [own for own in paths if own.path != ridge.path]
    scores += [replace(own, nominated=few // 2, memory=USUAL_MEMORY) for own in paths[:MOST_RECENT_PATHS]]
    scores += [over(span, ScorePlan("popularity", "recent popularity", few)) for span in spans]
    scores.append(over(spans[-1], ScorePlan("newness", "newness", few // 4)))
    if repeats:
        own = ScorePlan("repeats", spell(graph, [Step(*key)]), ridge.nominated)
        scores += [own, *(replace(own, nominated=few, memory=memory) for memory in memories)]
        scores += [over(span, replace(own, nominated=0)) for span in spans]
    # The last stage of each source's own edges is for choosing the model, and not for fitting it.
    own_folds = plan.folds + 1 if has_few_sources else 0
    folds = own_folds + min(plan.folds, MOST_CUTS)
    return replace(plan, scores=(*plan.scores, *scores), folds=folds, own_folds=own_folds, dated=True, repeats=repeats)


def _starts_with_times(inputs: Inputs, step: Step) -> bool:
    return not crosses_features(step) and inputs.graph.edge_time(step.key) is not None


def _recent_span(times: np.ndarray, share: float) -> float:
    """The span that holds the latest `share` of `times`, and reaches at least the time before the latest."""
    earlier = times[times < times.max(initial=-np.inf)]
    if not len(earlier):
        return 1.0
    return float(times.max() - min(np.quantile(times, 1 - share), earlier.max()))


def _usual_gap(events: Events) -> float:
    """The lower quartile of the times from an event to the latest of its source, among those that are earlier."""
    latest = np.full(events.sources.max(initial=0) + 1, -np.inf)
    np.maximum.at(latest, events.sources, events.times)
    gaps = latest[events.sources] - events.times
    return float(np.quantile(gaps[gaps > 0], 0.25)) if gaps.any() else 1.0


def _round(span: float, dates: bool) -> float:
    """`span` in whole days, hours or minutes, whichever is the largest that it reaches, or else to two digits."""
    if dates:
        for name in ("d", "h", "min"):
            if span >= SECONDS[name]:
                return float(SECONDS[name] * round(span / SECONDS[name]))
    return float(f"{span:.2g}")


def _sources_across_cut(events: Events) -> int:
    """How many sources have events both before and after the first fit stage's cut for everyone."""
    is_later = events.times >= latest_start(events.times, CUT_SHARE * len(events.times))
    return len(np.intersect1d(events.sources[is_later], events.sources[~is_later]))
