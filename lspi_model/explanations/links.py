"""Explain scored links: put each path's contribution together with its evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from lspi_prep.graph import RelationKey

from ..inputs.views import own_view_name
from ..models.network import Network
from ..models.ranker import Lists
from ..tasks.base import Problem
from ..tasks.links.candidates import MOST_SOURCES, read_lists
from ..tasks.links.metrics import ScoredLinks
from ..tasks.links.suggestions import RankerSuggestions, Suggestions
from .columns import OwnColumns
from .link_evidence import PathEvidence
from .link_network import NetworkEvidence, NetworkShares
from .link_ranker import RankerShares
from .link_words import LinkEvidence
from .phrases import phrases
from .records import Explanation, LinkExplanation, Part

TYPICAL_TARGETS = 512
"""A network alone has no candidates. Its typical target is the mean of at most so many, evenly spaced."""
MOST_LINKS = 64
"""So many links of one source are explained at once."""


class _Breakdown:
    """The `base` and the parts of the links from `source` to the (links,) `targets`, as they are found."""

    def __init__(self, source: int, targets: np.ndarray) -> None:
        self.source, self.targets, self.base = source, targets, 0.0
        self._contributions = defaultdict[str, np.ndarray](lambda: np.zeros(len(targets)))
        self._evidence = defaultdict[str, list[LinkEvidence]](lambda: [LinkEvidence()] * len(targets))

    def add(self, path: str, contributions: np.ndarray, evidence: Sequence[LinkEvidence]) -> None:
        """Add each link's contribution and evidence to the part `path`."""
        self._contributions[path] += contributions
        self._evidence[path] = [old + new for old, new in zip(self._evidence[path], evidence, strict=True)]

    def parts(self, link: int) -> tuple[Part, ...]:
        """The parts of one `link`, the largest in either direction first."""
        parts = []
        for path, contributions in self._contributions.items():
            evidence = self._evidence[path][link]
            parts.append(Part(path, float(contributions[link]), evidence.because, evidence.columns, evidence.neighbors))
        return tuple(sorted(parts, key=lambda part: -abs(part.contribution)))


def explain_links(
    networks: Sequence[Network],
    problem: Problem,
    relation: RelationKey,
    suggestions: Suggestions,
    links: ScoredLinks,
) -> list[Explanation]:
    """The explanation of each of some links, in their order.

    Args:
        networks: The trained seeds.
        problem: The artifact and its inputs.
        relation: The relation that is predicted.
        suggestions: What scored the links.
        links: The links.
    """
    graph = problem.graph
    shape = graph.relation(relation).matrix.shape
    pairs = sp.csr_array((np.ones(len(links.sources), bool), (links.sources, links.targets)), shape)
    explainer = _Explainer(networks, problem, relation, pairs)
    if isinstance(suggestions, RankerSuggestions):
        breakdowns = explainer.of_ranker(suggestions)
    else:
        breakdowns = explainer.of_networks()
    found = {}
    for breakdown in breakdowns:
        for link, target in enumerate(breakdown.targets.tolist()):
            found[breakdown.source, target] = breakdown.base, breakdown.parts(link)
    explanations: list[Explanation] = []
    for source, rank, target, score in zip(*(field.tolist() for field in links), strict=True):
        base, parts = found[source, target]
        source_id, target_id = graph.nodes[relation[0]].node_id(source), graph.nodes[relation[2]].node_id(target)
        explanations.append(
            LinkExplanation(
                scale="score", base=base, output=score, parts=parts, source=source_id, target=target_id, rank=rank
            )
        )
    return explanations


class _Explainer:
    """Breaks down the links in the (sources, targets) matrix `pairs`. The rest is as for `explain_links`."""

    def __init__(
        self, networks: Sequence[Network], problem: Problem, relation: RelationKey, pairs: sp.csr_array
    ) -> None:
        self._networks, self._problem, self._pairs = networks, problem, pairs
        self._sources = np.flatnonzero(np.diff(pairs.indptr))
        self._network_evidence = NetworkEvidence(problem.inputs, problem.graph, relation)

    def of_networks(self) -> Iterator[_Breakdown]:
        """The breakdowns of a model that is the mean of networks."""
        count = self._pairs.shape[1]
        typical = np.arange(0, count, -(-count // TYPICAL_TARGETS))
        for start in range(0, len(self._sources), MOST_SOURCES):
            sources = self._sources[start : start + MOST_SOURCES]
            seeds = [self._network_shares(network, sources, typical) for network in self._networks]
            for source in sources.tolist():
                breakdown = _Breakdown(source, self._pairs[[source]].indices)
                self._add_networks(breakdown, [(shares, 1.0) for shares in seeds], typical)
                yield breakdown

    def of_ranker(self, suggestions: RankerSuggestions) -> Iterator[_Breakdown]:
        """The breakdowns of the ranker behind `suggestions`, with any network or single score that it uses."""
        artifact, heads = self._problem.artifact, suggestions.heads
        ranker = RankerShares(heads, suggestions.ends, artifact.link_scores)
        evidence = PathEvidence(suggestions.serving)
        for lists in read_lists(artifact, "serving", self._sources):
            given = suggestions.scored(lists, self._pairs[lists.sources])
            seeds = [
                (head, self._network_shares(network, lists.sources, lists.targets[lists.targets >= 0]))
                for head, network in zip(heads, self._networks, strict=True)
                if head.network_weight
            ]
            for place in range(len(lists.sources)):
                own, candidates = _unpadded(given, place), _unpadded(lists, place)
                if not candidates.targets.size:
                    candidates = own
                weighted = [(shares, head.network_weight.item()) for head, shares in seeds if head.uses_ranker(own)]
                for start in range(0, own.targets.size, MOST_LINKS):
                    links = _columns(own, slice(start, start + MOST_LINKS))
                    breakdown = _Breakdown(int(links.sources[0]), links.targets[0])
                    self._add_ranker(breakdown, ranker, evidence, candidates, links)
                    self._add_networks(breakdown, weighted, candidates.targets[0])
                    yield breakdown

    def _add_ranker(
        self, breakdown: _Breakdown, ranker: RankerShares, evidence: PathEvidence, candidates: Lists, links: Lists
    ) -> None:
        shares, typical = ranker.of_paths(candidates, links), candidates.targets[0]
        breakdown.base += shares.base
        for path, contributions in shares.contributions.items():
            breakdown.add(path, contributions, evidence.of(path, breakdown.source, breakdown.targets, typical, shares))
        of_features = ranker.of_features(links)
        if of_features is not None:
            base, effects = of_features
            breakdown.base += base
            spec = self._networks[0].design.inputs[-1]
            own_columns, found = OwnColumns(self._problem.artifact, spec), []
            for target, own in zip(breakdown.targets.tolist(), effects, strict=True):
                columns = own_columns.evidence(target, own)
                found.append(LinkEvidence(phrases(own.sum(), columns, ()), tuple(columns)))
            breakdown.add(own_view_name(spec.node_type, len(self._problem.inputs) == 1), effects.sum(1), found)

    def _network_shares(self, network: Network, sources: np.ndarray, typical: np.ndarray) -> NetworkShares:
        targets = np.union1d(self._pairs[sources].indices, typical)
        return NetworkShares(network, self._problem.inputs, sources, targets)

    def _add_networks(
        self, breakdown: _Breakdown, weighted: Sequence[tuple[NetworkShares, float]], typical: np.ndarray
    ) -> None:
        """Add the seeds' networks that count, each with its weight, against the `typical` targets."""
        totals = defaultdict[str, np.ndarray](lambda: np.zeros(len(breakdown.targets)))
        for shares, weight in weighted:
            base, by_view = shares.split(breakdown.source, breakdown.targets, typical)
            breakdown.base += weight * base / len(self._networks)
            for name, contributions in by_view.items():
                totals[name] += weight * contributions / len(self._networks)
        for name, contributions in totals.items():
            evidence = [self._network_evidence.of(name, breakdown.source, target) for target in breakdown.targets]
            breakdown.add(name, contributions, evidence)


def _unpadded(lists: Lists, place: int) -> Lists:
    """The list at `place` in `lists`, without its padding."""
    return _columns(lists.take(np.array([place])), slice(np.count_nonzero(lists.targets[place] >= 0)))


def _columns(lists: Lists, part: slice) -> Lists:
    """A `part` of each of `lists`."""
    return lists._replace(
        targets=lists.targets[:, part], scores=lists.scores[:, part], target_degrees=lists.target_degrees[:, part]
    )
