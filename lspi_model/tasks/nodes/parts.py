"""A node model's outputs as a sum of parts, one for each view."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from ...inputs.batches import Batches
from ...inputs.views import Inputs
from ...models.network import Network
from .head import NodeHead


class NetworkParts(NamedTuple):
    """What the network and the kept neighbours add to some nodes' outputs.

    Attributes:
        by_view: (nodes, views, outputs), in the order of the model's views.
        of_votes: (nodes, views, outputs), the part of `by_view` that is the kept neighbours' labels.
        own_factors: (nodes,) the factor with which each node's own embedding enters the head's linear map.
    """

    by_view: Tensor
    of_votes: Tensor
    own_factors: Tensor


def stacked_views(network: Network, inputs: Inputs, rows: np.ndarray) -> Tensor:
    """The encoder's (views, nodes, width) output for the ascending `rows` of `inputs`, before its attention."""
    encoder = network.encoders[0].eval()
    batches = Batches(encoder, inputs, rows, network.design.settings.batch_size, cache_bytes=0)
    return torch.cat([encoder.views(batch) for _, batch in batches], dim=1)


def weighted_views(network: Network, inputs: Inputs, rows: np.ndarray) -> dict[str, Tensor]:
    """Each path's (nodes, width) part of the embeddings of the ascending `rows`. Without a network, there are none."""
    parts: dict[str, Tensor] = {}
    for encoder in network.encoders:
        views = encoder.attention.factors[:, None, None] * stacked_views(network, inputs, rows)
        for name, view in zip(encoder.view_names, views, strict=True):
            parts[name] = view + parts.get(name, 0)
    return parts


def network_parts(network: Network, inputs: Inputs, embeddings: Sequence[Tensor], rows: np.ndarray) -> NetworkParts:
    """Take apart all of the outputs but the trees' scores and the constants.

    A kept neighbour's embedding counts for the path that leads to it. Where a node is its own neighbour, that share
    counts for the views that its embedding is made of.

    Args:
        network: A trained network with a `NodeHead`.
        inputs: The target type's inputs.
        embeddings: As `NodeHead.evidence` takes them.
        rows: The nodes, ascending.
    """
    head, names = cast(NodeHead, network.head), [view.name for view in network.design.inputs[0].views]
    evidence = head.evidence(embeddings, inputs._replace(tree_table=None), rows, bool(head.blend_weights[1:].any()))
    by_view = head.offsets.new_zeros(len(rows), len(names), len(head.offsets))
    of_votes, own_factors = torch.zeros_like(by_view), by_view.new_full((len(rows),), head.network_factor)
    neighbor_factor = head.network_factor * head.blend_weights[1] / max(len(evidence.neighbors), 1)
    for name, means in evidence.neighbors.items():
        own_shares = by_view.new_tensor(_own_shares(inputs, name, rows))
        others = means - own_shares[:, None] * evidence.own
        by_view[:, names.index(name)] += neighbor_factor * others @ head.linear.weight.T
        own_factors -= neighbor_factor * (1 - own_shares)
    for weight, (name, votes) in zip(head.blend_weights[2:], evidence.votes.items(), strict=False):
        of_votes[:, names.index(name)] = weight * votes
    for name, view in weighted_views(network, inputs, rows).items():
        by_view[:, names.index(name)] += own_factors[:, None] * view @ head.linear.weight.T
    return NetworkParts(by_view + of_votes, of_votes, own_factors)


def _own_shares(inputs: Inputs, name: str, rows: np.ndarray) -> np.ndarray:
    """The (rows,) share that each node has among its own neighbours on the path `name`. It is 1 without any."""
    weights = inputs.paths[name][rows].tocoo()
    totals = np.bincount(weights.row, weights.data, len(rows))
    own = np.bincount(weights.row, weights.data * (weights.col == rows[weights.row]), len(rows))
    return np.divide(own, totals, out=np.ones(len(rows)), where=totals > 0)
