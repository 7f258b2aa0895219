"""Judge the closed meta-paths of one type by their labels' agreement and their cost, and choose a few."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph import Graph
from ..graph.hashing import uniform
from ..results import Row
from ..workers import BlockMap
from .dated import has_dated_target
from .degrees import count_degrees
from .effort import Efforts
from .homophily import SAMPLED_NODES, Homophily, measure_homophily
from .schema import candidate_paths, is_symmetric
from .statistics import DegreeSummary
from .syntax import MetaPath
from .walks import walk_of

SHORT_HOPS = 2
"""A path with more hops than this is long."""
MAX_CHOSEN = 8
MAX_CHOSEN_LONG = 2
_SAMPLE_SEED = -1
"""No usual split has this seed, so the samples are independent of the split."""
_SAMPLE_BUDGET = 1 / 32
"""A path that is too costly to select on is still judged, if its sample takes at most this share of its budget."""
TOO_COSTLY = "its neighbours would take too long to select"


@dataclass(eq=False, repr=False)
class Candidate(Row):
    """A meta-path that the schema allows, and whether a build would choose it.

    Attributes:
        path: The meta-path.
        agreement: The chance that a walk from a training node to another one joins equal labels, or None.
        chance: The same for a random pair of training nodes, or None.
        coverage: The share of training nodes from which such a walk exists, or None without labels.
        signal: How far agreement lies from chance, in either direction, less its sampling error, weighted by coverage.
        noise: Whether there are enough training labels to say that agreement is no more than chance.
        cost: The estimated work of selecting on it, in edges followed.
        redundant_with: The name of an earlier candidate with the same neighbours, or None.
        chosen: Whether a build measures it and keeps its neighbours.
        summarised: Whether a build summarises the target along it.
        reason: Why it is chosen, or why not.
        degrees: Its degree statistics, which `find_metapaths` fills in unless they are costly and not needed.
    """

    path: MetaPath
    agreement: float | None = None
    chance: float | None = None
    coverage: float | None = None
    signal: float = 0.0
    noise: bool = False
    cost: int | None = None
    redundant_with: str | None = None
    chosen: bool = False
    summarised: bool = False
    reason: str = ""
    degrees: DegreeSummary | None = None

    def summary(self) -> dict[str, Any]:
        """The candidate's row of `lspi-prep paths --format json`."""
        return {
            "name": self.path.name,
            "node_type": self.path.node_type,
            "end_type": self.path.end_type,
            "hops": len(self.path.steps),
            **(dict.fromkeys(DegreeSummary._fields) if self.degrees is None else self.degrees._asdict()),
            "agreement": self.agreement,
            "chance": self.chance,
            "coverage": self.coverage,
            "cost": self.cost,
            "redundant_with": self.redundant_with,
            "chosen": self.chosen,
            "summarised": self.summarised,
            "reason": self.reason,
        }


def judge_closed_paths(graph: Graph, node_type: str, max_hops: int, efforts: Efforts, run: BlockMap) -> list[Candidate]:
    """Measure each closed path of one type on a sample of its nodes, and mark it as chosen or not.

    Args:
        graph: The graph.
        node_type: The type on which the paths start and end.
        max_hops: The most hops of a path.
        efforts: The costs of paths in `graph`.
        run: Runs the blocks of rows.

    Returns:
        The candidates, shortest first.
    """
    paths = candidate_paths(graph, node_type, max_hops)
    dated = has_dated_target(graph) and node_type == graph.target
    if dated and graph.nodes[node_type].features is None:
        reason = f"{node_type} has no features to gather"
        return [Candidate(path, cost=round(efforts.of(path)), reason=reason) for path in paths]
    labels = graph.task.training_labels(graph, node_type)
    draws = uniform(graph.nodes[node_type].id_hashes, _SAMPLE_SEED)
    sample = np.argsort(draws)[:SAMPLED_NODES]
    label_order = np.empty(0, np.int64) if labels is None else np.argsort(draws[labels.rows])
    candidates: list[Candidate] = []
    eligible: list[Candidate] = []
    names_by_fingerprint: dict[str, str] = {}
    for path in paths:
        cost, budget = round(efforts.of(path)), efforts.budget(path)
        sample_is_cheap = not dated and cost * len(sample) / len(draws) <= _SAMPLE_BUDGET * budget
        if cost > budget and not sample_is_cheap and (dated or eligible):
            candidates.append(Candidate(path, cost=cost, reason=TOO_COSTLY))
            continue
        homophily = Homophily()
        if labels is not None and len(labels.rows) > 1:
            homophily = measure_homophily(graph, path, labels, label_order, run)
        candidate = Candidate(path, **homophily._asdict(), cost=cost)
        counts, fingerprint = count_degrees(walk_of(graph, path, sample), run, sample, identify=True)
        self_loops = 1 if is_symmetric(path.steps) else 0
        if counts.max(initial=0) <= self_loops:
            candidate.reason = "it reaches no other node in time" if dated else "it reaches no other node"
        elif fingerprint in names_by_fingerprint:
            candidate.redundant_with = names_by_fingerprint[fingerprint]
            candidate.reason = f"same neighbours as {candidate.redundant_with}"
        else:
            names_by_fingerprint[fingerprint] = path.name
            eligible.append(candidate)
        candidates.append(candidate)
    _choose(eligible)
    chosen = [candidate for candidate in eligible if candidate.chosen]
    _keep_within_budget(chosen, efforts)
    if chosen and not graph.task.uses_summaries and not any(candidate.chosen for candidate in chosen):
        cheapest = min(chosen, key=lambda candidate: candidate.cost or 0)  # a link network needs a path on each type
        cheapest.chosen, cheapest.reason = True, "the cheapest of the paths that are worth choosing"
    return candidates


def _keep_within_budget(chosen: list[Candidate], efforts: Efforts) -> None:
    """Only summarise each of the `chosen` paths that costs more than it adds, or than the better ones have left.

    A path adds in proportion to its signal, and a long one half of that, since it repeats what shorter ones say.
    """
    best_signal, spent = max((candidate.signal for candidate in chosen), default=0), 0
    for candidate in sorted(chosen, key=_preference):
        cost, worth = candidate.cost or 0, candidate.signal / best_signal if best_signal else 1.0
        if _is_long(candidate) and spent:
            worth /= 2
        if cost <= min(efforts.budget(candidate.path, worth), efforts.whole_budget(candidate.path) - spent):
            spent += cost
        else:
            candidate.chosen, candidate.summarised = False, True
            candidate.reason = f"{TOO_COSTLY} for what they add"


def _preference(candidate: Candidate) -> tuple[bool, float]:
    """Sorts the short paths before the long ones, and each of them best first."""
    return _is_long(candidate), -candidate.signal


def _is_long(candidate: Candidate) -> bool:
    return len(candidate.path.steps) > SHORT_HOPS


def _choose(candidates: list[Candidate]) -> None:
    """Take the short paths, best first, and then the few long ones whose labels agree best."""
    best_signal = max((candidate.signal for candidate in candidates), default=0)
    chosen: list[Candidate] = []
    for candidate in sorted(candidates, key=_preference):
        long = _is_long(candidate)
        if candidate.noise and best_signal > 0:
            candidate.reason = "its labels agree only by chance"
        elif long and chosen and all(step.start == step.end for step in candidate.path.steps):
            candidate.reason = "longer, and it never leaves its type"
        elif long and chosen and candidate.signal <= best_signal / 2:
            candidate.reason = "longer, and its labels agree little"
        elif len(chosen) == MAX_CHOSEN or (long and sum(map(_is_long, chosen)) == MAX_CHOSEN_LONG):
            candidate.reason = "enough better paths were chosen"
        else:
            chosen.append(candidate)
            candidate.chosen = True
            candidate.reason = "among the best longer paths" if long else "a short path with neighbours of its own"
            if candidate.agreement is not None:
                candidate.reason += (
                    f", whose labels agree {candidate.agreement:.0%} against {candidate.chance:.0%} by chance"
                )
