"""Weight initialisation, dropout and the attention over views, which the models share."""

import math
from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

ATTENTION_UNITS = 128


def glorot(*shape: int) -> nn.Parameter:
    """Glorot-uniform weights of this `shape`, whose last two axes are the inputs and the outputs."""
    bound = math.sqrt(6 / (shape[-2] + shape[-1]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Drop `values` at `rate`, rounded to 1/256, while `training`.

    It draws one random byte per value, which on a CPU is far cheaper than torch's dropout.
    """
    steps = min(round(rate * 256), 255)
    if not training or not steps:
        return values
    words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device).random_(-(2**63), None)
    draws = words.view(torch.uint8)[: values.numel()].view(values.shape).to(values.dtype)
    return values * draws.ge_(steps).mul_(256 / (256 - steps))  # a boolean mask takes five times as long


def elu_slopes(cells: np.ndarray | sp.csr_array, weights: Tensor, bias: Tensor, direction: Tensor) -> np.ndarray:
    """The slopes by which a view `elu(cells @ weights + bias)` departs from that of all-zero cells.

    Args:
        cells: (1, inputs) one node's inputs.
        weights: (inputs, width) the projection.
        bias: (width,) the bias.
        direction: (width,) the direction in which the view is measured.

    Returns:
        (inputs,) slopes, whose product with `cells` is that departure.
    """
    shift = bias.new_tensor((cells @ weights.detach().cpu().numpy())[0])
    shift = torch.where(shift.abs() < 1e-3, 1e-3, shift)
    return (weights @ (direction * (elu(shift + bias) - elu(bias)) / shift)).detach().cpu().numpy()


class SemanticAttention(nn.Module):
    """Eq. 14-16: one weight per view, shared by all nodes.

    The weights come from the mean over the batch until `fix` has set them. After that, evaluation uses those.

    Args:
        width: The width of a view.
        views: The number of views.
        floor: The share of the weight that is spread evenly, so that every view keeps some.

    Attributes:
        fixed: (views,) the weights of evaluation.
        gains: (views,) factors that bring the views to one scale, so that their weights can be compared.
    """

    fixed: Tensor
    gains: Tensor

    def __init__(self, width: int, views: int, floor: float = 0.0) -> None:
        super().__init__()
        self.floor = floor
        self.hidden = glorot(width, ATTENTION_UNITS)
        self.bias = nn.Parameter(torch.zeros(ATTENTION_UNITS))
        self.query = glorot(ATTENTION_UNITS, 1)
        self.register_buffer("fixed", torch.zeros(views) if floor < 1 else torch.full((views,), 1 / views))
        self.register_buffer("gains", torch.ones(views))

    @property
    def factors(self) -> Tensor:
        """The (views,) factor on each view in an embedding, once the weights are fixed."""
        return self.fixed * self.gains

    def scores(self, views: Tensor) -> Tensor:
        """Each node's score for each view: (views, nodes, width) to (views, nodes)."""
        if len(views) == 1:  # it gets all the weight, whatever its score
            return views.new_zeros(views.shape[:2])
        return (torch.tanh(views @ self.hidden + self.bias) @ self.query).squeeze(-1)

    def weights(self, mean_scores: Tensor) -> Tensor:
        """The (views,) weights, which add up to 1, for the (views,) `mean_scores` over nodes."""
        return (1 - self.floor) * mean_scores.softmax(0) + self.floor / len(mean_scores)

    def fix(self, batches: Iterable[Tensor]) -> None:
        """Set the weights from the mean over all nodes, whose (views, nodes, width) tensors come in `batches`."""
        if self.floor == 1:
            return
        total, count = torch.zeros_like(self.fixed, dtype=torch.float64), 0
        for views in batches:
            total += self.scores(views).sum(1, dtype=torch.float64)
            count += views.shape[1]
        self.fixed.copy_(self.weights(total / count))

    def forward(self, views: Tensor) -> Tensor:
        """The weighted sum of the views: (views, nodes, width) to (nodes, width)."""
        is_fixed = self.floor == 1 or (not self.training and self.fixed.any())
        weights = self.fixed if is_fixed else self.weights(self.scores(views).mean(1))
        return ((weights * self.gains)[:, None, None] * views).sum(0)
