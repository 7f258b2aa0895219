"""Graph attention (Veličković et al., 2018) over one path, without ever holding a vector per edge."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from .layers import dropout, glorot
from .sparse import SparseMatrix

SLOPE = 0.2
"""LeakyReLU's slope below zero."""


class GraphAttention(nn.Module):
    """Multi-head attention over each node's neighbours.

    Args:
        in_dim: The width of the features.
        hidden_dim: The width of each head.
        heads: The number of heads, whose outputs are concatenated.
        dropout: The rate on the features and on the attention weights.
    """

    def __init__(self, in_dim: int, hidden_dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.weight = glorot(in_dim, heads * hidden_dim)
        self.bias = nn.Parameter(torch.zeros(heads * hidden_dim))
        self.own = glorot(heads, hidden_dim)
        self.neighbor = glorot(heads, hidden_dim)

    def forward(self, features: Tensor | SparseMatrix, edges: SparseMatrix, places: Tensor) -> Tensor:
        """Attend over the neighbours of some nodes.

        Args:
            features: (sources, in_dim) features of those nodes and of all their neighbours.
            edges: (nodes, sources) matrix whose row `v` names `v`'s neighbours. Its values are not used.
            places: (nodes,) row of each node's own features.

        Returns:
            (nodes, heads * hidden_dim) tensor.
        """
        if isinstance(features, SparseMatrix):
            projected = features.times(self.weight, dropout(features.values, self.dropout, self.training))
        else:
            projected = dropout(features, self.dropout, self.training) @ self.weight
        heads = projected.view(-1, *self.own.shape)
        node_scores = (heads.index_select(0, places) * self.own).sum(-1)
        neighbor_scores = (heads * self.neighbor).sum(-1)
        by_head = (part.transpose(0, 1).contiguous() for part in (heads, node_scores, neighbor_scores))
        return _Attend.apply(*by_head, edges, self.dropout if self.training else 0.0) + self.bias


class _SavedHead(NamedTuple):
    """What the backward pass needs of one head."""

    values: Tensor  # (sources, hidden_dim)
    output: Tensor  # (nodes, hidden_dim)
    totals: Tensor  # (nodes, 1): the softmax's denominators
    slopes: Tensor  # (edges,): LeakyReLU's derivative
    weights: Tensor  # (edges,): the softmax's numerators
    kept: Tensor  # (edges,): the numerators after dropout


class _Attend(torch.autograd.Function):
    """A softmax over each row's edges and the weighted sum, a head at a time so that its edge values stay in the cache.

    The score of the edge from `u` to `v` has the gradient `kept * (g_v . h_u) - weight * (g_v . out_v)`, with `g` the
    output's gradient over the row's total weight. Summed by row or by column, both terms are sparse products, so the
    gradient of each edge is never formed.
    """

    @staticmethod
    def forward(
        context: Any, heads: Tensor, node_scores: Tensor, neighbor_scores: Tensor, edges: SparseMatrix, rate: float
    ) -> Tensor:
        # LeakyReLU rises, so a row's greatest score comes from its neighbour with the greatest score.
        row_maxima = leaky_relu(node_scores + edges.reduce(neighbor_scores.T, "max").T, SLOPE).contiguous()
        ones = heads.new_ones(heads.shape[1], 1)
        outputs: list[Tensor] = []
        saved: list[Tensor] = []
        for values, by_row, by_column, maxima in zip(heads, node_scores, neighbor_scores, row_maxima, strict=True):
            scores = by_row.index_select(0, edges.owners).add_(by_column.index_select(0, edges.indices))
            slopes = scores.sign().clamp_(min=SLOPE)
            weights = scores.mul_(slopes).sub_(maxima.index_select(0, edges.owners)).exp_()
            kept = dropout(weights, rate, True)
            totals = edges.reduce(ones, "sum", weights).clamp_(min=0.5)  # only an empty row's is below 1
            outputs.append(edges.reduce(values, "sum", kept) / totals)
            if any(context.needs_input_grad):
                saved += _SavedHead(values, outputs[-1], totals, slopes, weights, kept)
        context.edges = edges
        context.save_for_backward(*saved)
        return torch.cat(outputs, dim=1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved, size = context.saved_tensors, len(_SavedHead._fields)
        heads = [_SavedHead(*saved[start : start + size]) for start in range(0, len(saved), size)]
        parts = gradient.chunk(len(heads), dim=1)
        by_head = [_head_gradients(context.edges, head, part) for head, part in zip(heads, parts, strict=True)]
        return *map(torch.stack, zip(*by_head, strict=True)), None, None


def _head_gradients(edges: SparseMatrix, head: _SavedHead, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of one head's values, node scores and neighbour scores."""
    scaled = gradient / head.totals
    along_output = (scaled * head.output).sum(1, keepdim=True)
    kept_slopes, all_slopes = head.kept * head.slopes, head.weights * head.slopes
    by_row = (scaled * edges.reduce(head.values, "sum", kept_slopes)).sum(1, keepdim=True)
    by_row -= along_output * edges.reduce(gradient.new_ones(edges.shape[1], 1), "sum", all_slopes)
    by_column = (head.values * edges.transposed_times(scaled, kept_slopes)).sum(1, keepdim=True)
    by_column -= edges.transposed_times(along_output, all_slopes)
    return edges.transposed_times(scaled, head.kept), by_row[:, 0], by_column[:, 0]
