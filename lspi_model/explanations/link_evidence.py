"""The evidence behind the ranker's path scores: the nodes through which they reach a target, and its popularity."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from lspi_prep.graph.times import spell_time
from lspi_prep.paths.syntax import Step
from lspi_prep.recommend.features import feature_node_names, feature_step
from lspi_prep.recommend.pairs import ServingScores
from lspi_prep.recommend.terms import ScoreTerms, Terms, Walks

from .link_ranker import PathShares
from .link_words import MOST_NAMED, LinkEvidence, heaviest, named, who_have
from .records import NeighborEvidence, NodeName


class PathEvidence:
    """Finds the evidence of each path that the serving `scores` are credited to."""

    def __init__(self, scores: ServingScores) -> None:
        self._scores, self._terms = scores, ScoreTerms(scores)
        self._plans, self._graph = scores.plan.scores, scores.inputs.graph
        self._edge = Step(*scores.inputs.predicted.key)
        self._featured = {feature_step(node_type).end: node_type for node_type in self._graph.nodes}
        self._feature_names = cache(lambda node_type: feature_node_names(self._graph.nodes[node_type]))
        self._rows_within = cache(scores.history.rows_within)

    def of(
        self, path: str, source: int, targets: np.ndarray, candidates: np.ndarray, shares: PathShares
    ) -> list[LinkEvidence]:
        """The evidence of `path` for each link of one source.

        Args:
            path: A path that scores are credited to.
            source: The source's row.
            targets: The (links,) rows of the targets.
            candidates: The rows of the source's candidates, whose median is what is usual.
            shares: The ranker's shares in these links.
        """
        numbers = [number for number, plan in enumerate(self._plans) if plan.path == path]
        plan = self._plans[numbers[0]]
        weights = _score_weights(shares.effects[:, numbers], shares.leads[:, numbers])
        if plan.kind in ("popularity", "contemporaries", "newness"):
            leading = np.array(numbers)[weights.argmax(1)]
            leads = shares.leads[np.arange(len(targets)), leading]
            found = [
                LinkEvidence((self._of_target(*own, candidates),)) for own in zip(leading, targets, leads, strict=True)
            ]
        else:
            if plan.kind == "repeats" or len(plan.steps) == 1:
                found = self._of_direct_edges(numbers[0], source, targets)
            else:
                found = self._of_nodes(numbers, weights, source, targets)
            leads = (shares.leads[:, numbers] * weights).sum(1)
            found = [_against_usual(*own) for own in zip(found, leads, strict=True)]
        return [_with_verdict(*own) for own in zip(found, shares.contributions[path], leads, strict=True)]

    def _of_target(self, number: int, target: int, lead: float, candidates: np.ndarray) -> str:
        """A phrase for a score that needs no node between. `lead` is how far it exceeds the usual one."""
        plan, degree = self._plans[number], "popular" if lead >= 0 else "less popular"
        if plan.kind == "contemporaries":
            return f"{degree} around the time of your latest edge"
        if plan.kind == "newness":
            births = self._scores.history.births
            own, usual = (self._spelled(time) for time in (births[target], _median(births[candidates])))
            return f"{'new' if lead > 0 else 'not new'}: it dates from {own}, against a usual {usual}"
        if plan.span is not None:
            counts = self._rows_within(plan.span)
            return (
                f"{degree} of late: taken {_times(counts[target])} in the last {plan.period}, "
                f"against a usual {_median(counts[candidates]):,}"
            )
        counts, kind = self._scores.inputs.target_degrees, self._edge.start
        holders = f"1 {kind} has" if counts[target] == 1 else f"{counts[target]:,} {kind.removesuffix('s')}s have"
        return f"{degree}: {holders} it, against a usual {_median(counts[candidates]):,}"

    def _spelled(self, time: float) -> str:
        return spell_time(time, self._graph.has_dates) if np.isfinite(time) else "no known time"

    def _of_direct_edges(self, number: int, source: int, targets: np.ndarray) -> list[LinkEvidence]:
        """The evidence of a score of one hop. The first of the `repeats` scores counts a pair's rows."""
        plan, values = self._plans[number], self._terms.direct(number, source, targets)
        if plan.kind == "repeats":
            return [LinkEvidence((f"you took it {_times(round(value))} before",) if value else ()) for value in values]
        return [
            LinkEvidence((f"you are linked to it by {plan.steps[0].relation}",) if value else ()) for value in values
        ]

    def _of_nodes(
        self, numbers: list[int], weights: np.ndarray, source: int, targets: np.ndarray
    ) -> list[LinkEvidence]:
        """The evidence of the scores `numbers` of one path, which count by their (links, scores) `weights`."""
        walks: list[Walks] = []
        steps: Sequence[Step] = (self._edge, self._edge.reversed(), self._edge)
        first: list[Terms] = []
        last: list[Terms] = []
        for number, weight in zip(numbers, weights.T, strict=True):
            plan = self._plans[number]
            if plan.steps:
                steps = plan.steps
                walks.append(self._terms.walks(number, source, targets))
                if self._names_last(steps):
                    last.append(_as_shares(walks[-1].last, weight))
                else:
                    first.append(_as_shares(walks[-1].first, weight))
            elif plan.kind == "user cosine":
                last.append(_as_shares(self._terms.first_terms(number, source, targets), weight))
            else:
                first.append(_as_shares(self._terms.first_terms(number, source, targets), weight))
        found = [LinkEvidence()] * len(targets)
        for terms, is_last in ((first, False), (last, True)):
            if terms:
                rows, values = _summed(terms)
                for link in range(len(targets)):
                    found[link] += self._of_strongest(heaviest(rows, values[:, link]), is_last, steps, walks, link)
        return found

    def _names_last(self, steps: Sequence[Step]) -> bool:
        """Whether a path is told by the sources that have the target, and not by its first nodes."""
        return steps[-1] == self._edge and (steps[0] != self._edge or len(steps) == 2)

    def _of_strongest(
        self, best: list[tuple[int, float]], is_last: bool, steps: Sequence[Step], walks: list[Walks], link: int
    ) -> LinkEvidence:
        """The evidence of the `best` rows and shares among a path's first or last nodes, for target number `link`."""
        if not best:
            return LinkEvidence()
        own_type, other_type = (steps[-1].start, steps[0].end) if is_last else (steps[0].end, steps[-1].start)
        neighbors = []
        for row, share in best:
            other = None
            if walks:
                other = walks[0].best_first(row, link) if is_last else walks[0].best_last(row, link)
            through = () if other is None else (self._name(other_type, other),)
            neighbors.append(NeighborEvidence(own_type, self._name(own_type, row).id, share, through=through))
        if is_last:
            phrase = f"through {named(neighbors)}, {who_have(neighbors)} it"
        elif steps[0] == self._edge:
            phrase = f"because of {named(neighbors)}, which you have"
        else:
            phrase = f"through {named(neighbors)}"
        between = list(dict.fromkeys(node for neighbor in neighbors[:MOST_NAMED] for node in neighbor.through))
        # The single nodes between say little on the path over shared targets, where many scores sum over all of them.
        if between and not all(step.key == self._edge.key for step in steps):
            phrase += f", by way of {named(between)}"
        return LinkEvidence((phrase,), neighbors=tuple(neighbors))

    def _name(self, node_type: str, row: int) -> NodeName:
        if node_type in self._featured:
            return NodeName(node_type, self._feature_names(self._featured[node_type])[row])
        return NodeName(node_type, self._graph.nodes[node_type].node_id(row))


def _score_weights(effects: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """How much each of a path's (links, scores) counts in its evidence: by its share in their `effects`.

    A score counts if the model rewards it: its effect has the sign of its `leads`. If none does, all count alike.
    """
    weights = np.maximum(effects * np.sign(leads), 0)
    weights[~weights.any(1)] = 1
    return weights / weights.sum(1, keepdims=True)


def _as_shares(terms: Terms, weights: np.ndarray) -> Terms:
    """`terms` as shares of their absolute sum for each target, times the (targets,) `weights`."""
    return Terms(terms.rows, terms.values / np.maximum(np.abs(terms.values).sum(0), 1e-30) * weights)


def _summed(all_terms: Sequence[Terms]) -> Terms:
    rows = np.unique(np.concatenate([terms.rows for terms in all_terms]))
    values = np.zeros((len(rows), all_terms[0].values.shape[1]))
    for terms in all_terms:
        values[np.searchsorted(rows, terms.rows)] += terms.values
    return Terms(rows, values)


def _against_usual(evidence: LinkEvidence, lead: float) -> LinkEvidence:
    """`evidence`, which says so if there is none, or if the path's `lead` over the usual candidate is negative."""
    if not evidence.because:
        return LinkEvidence(("nothing leads to it along this path",))
    if lead < 0:
        return LinkEvidence(("weaker than for a usual candidate",)) + evidence
    return evidence


def _with_verdict(evidence: LinkEvidence, contribution: float, lead: float) -> LinkEvidence:
    """`evidence`, which says so if the `contribution` goes against the `lead`. A path that adds nothing has none."""
    if not contribution:
        return LinkEvidence()
    if contribution * lead >= 0:
        return evidence
    verdict = "against it" if contribution < 0 else "in its favour"
    return evidence + LinkEvidence((f"given the other paths, this counts {verdict}",))


def _median(values: np.ndarray) -> float:
    return np.quantile(values, 0.5, method="lower")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
