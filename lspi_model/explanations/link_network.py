"""What each view adds to a network's score of a link, and the neighbours that the view gathers from."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from lspi_prep.graph import Graph, RelationKey

from ..inputs.batches import Batches
from ..inputs.views import OWN_VIEW, Inputs, own_view_name
from ..models.network import Network
from ..tasks.links.objective import LinkHead
from .link_words import LinkEvidence, heaviest, named, who_have
from .records import NeighborEvidence
from .rows import row_entries


class _Views(NamedTuple):
    """The `names` of a type's views, and their weighted (views, nodes, width) `vectors` for the ascending `rows`."""

    names: list[str]
    rows: np.ndarray
    vectors: Tensor

    def at(self, rows: np.ndarray) -> Tensor:
        return self.vectors[:, np.searchsorted(self.rows, rows)]


class NetworkShares:
    """Splits the scores that `network` gives on `inputs`, between the ascending rows `sources` and `targets`."""

    def __init__(self, network: Network, inputs: Sequence[Inputs], sources: np.ndarray, targets: np.ndarray) -> None:
        self._head = cast(LinkHead, network.head)
        self._sources, self._targets = _views(network, inputs, 0, sources), _views(network, inputs, -1, targets)

    def split(self, source: int, targets: np.ndarray, typical: np.ndarray) -> tuple[float, dict[str, np.ndarray]]:
        """The mean score of `source` with the `typical` targets, and by view what it adds for each of `targets`.

        The score is a sum of products of one view of each end. Half of each product goes to either view.
        """
        own = self._sources.at(np.array([source]))[:, 0]
        offset = self._head([torch.zeros_like(own[0])])[0]
        own = self._head([own])[0] - offset
        usual = self._targets.at(typical).mean(1)
        differences = self._targets.at(targets) - usual[:, None]
        of_source = own @ differences.sum(0).T / 2
        of_target = differences @ (own.sum(0) / 2 + offset)
        contributions = defaultdict[str, np.ndarray](lambda: np.zeros(len(targets)))
        for views, shares in ((self._sources, of_source), (self._targets, of_target)):
            for name, share in zip(views.names, shares.cpu().numpy(), strict=True):
                contributions[name] += share
        return float((own.sum(0) + offset) @ usual.sum(0)), contributions


class NetworkEvidence:
    """Finds the gathered neighbours that have a link's other end, in the `inputs` for a `relation` of `graph`."""

    def __init__(self, inputs: Sequence[Inputs], graph: Graph, relation: RelationKey) -> None:
        self._inputs, self._graph, self._relation = inputs, graph, graph.relation(relation)

    def of(self, name: str, source: int, target: int) -> LinkEvidence:
        """The evidence of the view `name` for the link from `source` to `target`."""
        relation = self._relation
        if name.endswith(OWN_VIEW):
            whose = "both ends'"
            if relation.source != relation.target:
                whose = "your" if name == own_view_name(relation.source, False) else "its"
            return LinkEvidence((f"what the network learned of {whose} own features and edges",))
        evidence = LinkEvidence()
        if name in self._inputs[0].paths:
            holders = row_entries(relation.transposed, target)[0]
            found = self._gathered(0, name, source, holders, relation.source)
            if found:
                evidence += LinkEvidence((f"you are like {named(found)}, {who_have(found)} it",), neighbors=found)
        if name in self._inputs[-1].paths:
            found = self._gathered(-1, name, target, row_entries(relation.matrix, source)[0], relation.target)
            if found:
                evidence += LinkEvidence((f"it is like {named(found)}, which you have",), neighbors=found)
        return evidence

    def _gathered(
        self, end: int, name: str, row: int, linked: np.ndarray, node_type: str
    ) -> tuple[NeighborEvidence, ...]:
        """The neighbours among `linked` from which the view `name` of one `end` gathers most for `row`."""
        neighbors, weights = row_entries(self._inputs[end].paths[name], row)
        shares = weights / max(np.abs(weights).sum(), 1e-30)
        is_linked = np.isin(neighbors, linked) & (neighbors != row)
        nodes = self._graph.nodes[node_type]
        best = heaviest(neighbors[is_linked], shares[is_linked])
        return tuple(NeighborEvidence(node_type, nodes.node_id(found), share) for found, share in best)


def _views(network: Network, inputs: Sequence[Inputs], end: int, rows: np.ndarray) -> _Views:
    encoder, design = network.encoders[end].eval(), network.design
    batches = Batches(encoder, inputs[end], rows, design.settings.batch_size, cache_bytes=0)
    views = torch.cat([encoder.views(batch) for _, batch in batches], dim=1)
    weights = encoder.attention.factors
    names = network.view_names(end)
    return _Views(names, rows, weights[:, None, None] * views)
