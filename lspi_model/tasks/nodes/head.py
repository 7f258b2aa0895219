"""The head that turns a node's embedding, its neighbours' embeddings and labels, and its trees' scores into outputs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from ...inputs.label_matrix import LabelMatrix
from ...inputs.views import Inputs
from ...models.sparse import multiply
from ...models.trees import Trees

BLOCK_ROWS, BLOCK_CELLS = 32_768, 4_000_000
"""Nodes are predicted in blocks of at most so many rows, and so many outputs in all."""


class Evidence(NamedTuple):
    """What is blended for some nodes.

    Attributes:
        own: (nodes, width) embeddings.
        neighbors: For each path, the (nodes, width) means of their neighbours' embeddings.
        votes: For each path, the (nodes, outputs) means of their neighbours' known labels.
        trees: (nodes, outputs) scores of the trees, if there are any.
    """

    own: Tensor
    neighbors: Mapping[str, Tensor]
    votes: Mapping[str, Tensor]
    trees: Tensor | None

    def every(self, step: int) -> Evidence:
        """The evidence on every `step`-th of its nodes."""
        neighbors = {name: means[::step] for name, means in self.neighbors.items()}
        votes = {name: means[::step] for name, means in self.votes.items()}
        return Evidence(self.own[::step], neighbors, votes, None if self.trees is None else self.trees[::step])


class Blend(NamedTuple):
    """The weights with which evidence is blended.

    Attributes:
        weights: (2 + paths,) the factor on the network's and the trees' outputs, the neighbours' share in an embedding,
            and what each path's votes add.
        tree_share: The trees' share against the network's.
        offsets: (outputs,) added last.
    """

    weights: Tensor
    tree_share: Tensor
    offsets: Tensor


class NodeHead(nn.Module):
    """Gives each node its outputs: class logits (Eq. 17), or a standardised value. Its buffers are a `Blend`.

    Where nodes have times, those from `later_from` on get the scores of `later_trees`, which have also learned from the
    validation labels.

    Args:
        width: The width of an embedding; 0 without a network.
        outputs: The number of outputs for a node.
        paths: The number of paths with kept neighbours.
        views: The number of views.

    Attributes:
        usual_parts: (views, outputs), what each view adds to a typical node's outputs, the trees apart.
    """

    blend_weights: Tensor
    tree_share: Tensor
    offsets: Tensor
    later_from: Tensor
    usual_parts: Tensor

    def __init__(self, width: int, outputs: int, paths: int, views: int) -> None:
        super().__init__()
        self.linear, self.trees = nn.Linear(max(width, 1), outputs), Trees(outputs)
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)
        self.register_buffer("blend_weights", torch.tensor([1.0, 0.0, *[0.0] * paths]))
        self.register_buffer("tree_share", torch.zeros(()))
        self.register_buffer("offsets", torch.zeros(outputs))
        self.later_trees = Trees(outputs)
        self.register_buffer("later_from", torch.tensor(np.inf, dtype=torch.float64))
        self.register_buffer("usual_parts", torch.zeros(views, outputs))

    def forward(self, embeddings: Tensor) -> Tensor:
        """The outputs that training sees, before any blending: (nodes, width) to (nodes, outputs)."""
        return self.linear(embeddings)

    def evidence(
        self, embeddings: Sequence[Tensor], inputs: Inputs, rows: np.ndarray, with_neighbors: bool
    ) -> Evidence:
        """The evidence on the nodes `rows`.

        Args:
            embeddings: All nodes' (nodes, width) embeddings, or nothing without a network.
            inputs: The target type's inputs.
            rows: The nodes.
            with_neighbors: Whether to gather the kept neighbours' embeddings and labels.
        """
        device = self.offsets.device
        own = embeddings[0][rows] if embeddings else torch.zeros(len(rows), 1, device=device)
        neighbors, votes, trees = {}, {}, None
        if with_neighbors and inputs.labels is not None:
            for name, matrix in inputs.paths.items():
                weights = matrix[rows]
                neighbors[name] = _neighbor_mean(weights, embeddings[0], own)
                votes[name] = torch.from_numpy(neighbor_votes(weights, rows, inputs.labels)).to(device)
        if self.trees.ensembles and inputs.tree_table:
            table, trees = inputs.tree_table.take(rows), self.offsets.new_empty(len(rows), len(self.offsets))
            for own_trees, places in self.trees_for(inputs.tree_table.times[rows]):
                trees[places] = own_trees(table if len(places) == len(rows) else table[places]).to(device)
        return Evidence(own, neighbors, votes, trees)

    def trees_for(self, times: np.ndarray) -> Iterator[tuple[Trees, np.ndarray]]:
        """The trees that score nodes with these (nodes,) `times`, each with the places of its nodes."""
        is_later = times >= self.later_from.item()
        for trees, chosen in ((self.trees, ~is_later), (self.later_trees, is_later)):
            if chosen.any():
                yield trees, np.flatnonzero(chosen)

    def blend(self, evidence: Evidence, blend: Blend | None = None) -> tuple[Tensor, Tensor]:
        """The final (nodes, width) embeddings and (nodes, outputs) outputs of `evidence`, by `blend` or the head's."""
        (sharpness, smoothing, *vote_weights), tree_share, offsets = blend or self.fitted
        embeddings = evidence.own
        if evidence.neighbors:
            embeddings = embeddings.lerp(torch.stack(list(evidence.neighbors.values())).mean(0), smoothing)
        outputs = self.linear(embeddings)
        if evidence.trees is not None:
            outputs = outputs.lerp(evidence.trees, tree_share)
        outputs = sharpness * outputs + offsets
        for weight, votes in zip(vote_weights, evidence.votes.values(), strict=False):
            outputs = outputs + weight * votes
        return embeddings, outputs

    @property
    def network_factor(self) -> float:
        """The factor on the linear map's outputs in the head's own blend."""
        return (self.blend_weights[0] * (1 - self.tree_share)).item()

    @property
    def fitted(self) -> Blend:
        """The head's own blend."""
        return Blend(self.blend_weights, self.tree_share, self.offsets)

    @property
    def smooths(self) -> bool:
        """Whether the head's own blend gives the neighbours' embeddings any share."""
        return bool(self.blend_weights[1])

    def blocks(self, count: int) -> list[slice]:
        """The blocks in which so many nodes are predicted, which keeps all that is (nodes, outputs) small."""
        size = min(BLOCK_ROWS, max(BLOCK_CELLS // len(self.offsets), 1))
        return [slice(start, start + size) for start in range(0, count, size)]

    @torch.no_grad()
    def predict(self, embeddings: Sequence[Tensor], inputs: Inputs, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """What `blend` gives for the `evidence` on `rows`, which is gathered a block at a time to save memory."""
        with_neighbors = bool(self.blend_weights[1:].any())
        blocks = (rows[block] for block in self.blocks(len(rows)))
        blended = [self.blend(self.evidence(embeddings, inputs, block, with_neighbors)) for block in blocks]
        return torch.cat([block[0] for block in blended]), torch.cat([block[1] for block in blended])


def neighbor_votes(weights: sp.csr_array, rows: np.ndarray, labels: LabelMatrix) -> np.ndarray:
    """The weighted mean of the known labels among some nodes' kept neighbours. No node sees its own.

    Args:
        weights: (rows, nodes) weights with which they gather.
        rows: The nodes.
        labels: The known labels of all nodes.

    Returns:
        (rows, outputs) array.
    """
    degrees = np.diff(weights.indptr)
    others = sp.csr_array(
        (weights.data * (weights.indices != rows.repeat(degrees)), weights.indices, weights.indptr), weights.shape
    )
    sums, totals = labels.weighted_sums(others)
    # The prior counts as one more neighbour of mean weight, so that few votes count for less than many.
    prior_weight = _row_sums(weights) / np.maximum(degrees, 1)
    return (sums / (totals + prior_weight + 1e-30)[:, None]).astype(np.float32, copy=False)


def _neighbor_mean(weights: sp.csr_array, embeddings: Tensor, own: Tensor) -> Tensor:
    """The weighted mean of each row's neighbours' `embeddings`. A node without any has its `own`."""
    sums = torch.from_numpy(multiply(weights, embeddings.cpu().numpy())).to(own.device)
    totals = torch.from_numpy(_row_sums(weights)).to(own.device)[:, None]
    return torch.where(totals > 0, sums / totals, own)


def _row_sums(weights: sp.csr_array) -> np.ndarray:
    """SciPy's own `sum` would first sort every row."""
    return weights @ np.ones(weights.shape[1], np.float32)
