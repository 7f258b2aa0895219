"""The few weights that are fitted on validation nodes: the attention over paths, and the blend.

A network can memorise its training nodes, so what each view, the neighbours and the trees are worth, and how sure the
model may be, shows only on other nodes. Every weight has a prior, so that few validation nodes move it little.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from ...models.encoder import Encoder
from .head import Blend, Evidence, NodeHead

type TotalLoss = Callable[[Tensor], Tensor]
"""The validation nodes' negative log-likelihood, given their (nodes, outputs) outputs."""

MOST_SMOOTHING = 0.75
ATTENTION_SPREAD = 0.5
"""The standard deviation of the prior on the logarithm of each view's weight."""
MEMBER_SPREAD = 2.0
"""The same for a factor that all the views of one member of the encoder share."""
VOTE_SPREAD = 0.25
OFFSET_SPREAD = 2.0
TREE_SHARE_SPREAD = 0.3


def fit_attention(encoder: Encoder, head: NodeHead, views: Tensor, loss: TotalLoss) -> None:
    """Weigh the validation nodes' (views, nodes, width) `views`, so that the `head`'s outputs have the least `loss`.

    The views are then brought to one scale, that of their effect on the outputs. A view therefore ends with a small
    weight both where it misleads and where it says little. The weights stay positive, and cannot collapse to one.
    """
    attention, sizes = encoder.attention, [len(member.view_names) for member in encoder.members]
    member_of = torch.tensor(np.repeat(range(len(sizes)), sizes), device=views.device)
    parts = views @ head.linear.weight.T
    means = parts.mean(1, keepdim=True)
    constant = (attention.fixed[:, None, None] * means).sum(0) + head.linear.bias + head.offsets
    parts = parts - means

    def weights_of(values: Tensor) -> Tensor:
        of_views, of_members = values[: len(views)], values[len(views) :]
        return attention.fixed * (ATTENTION_SPREAD * of_views + MEMBER_SPREAD * of_members[member_of]).exp()

    def objective(values: Tensor) -> Tensor:
        return loss((weights_of(values)[:, None, None] * parts).sum(0) + constant) + values.square().sum() / 2

    count = len(views) + len(sizes)
    weights = weights_of(_minimize(objective, views.new_zeros(count), [(-4, 4)] * count))
    weights /= weights.sum()
    head.linear.bias.add_(((attention.fixed - weights)[:, None] * means[:, 0]).sum(0))
    if parts.shape[2] > 1:
        parts -= parts.mean(2, keepdim=True)  # what raises every class alike has no effect
    effects = weights * parts.square().mean((1, 2)).sqrt().clamp(min=1e-6)
    attention.fixed.copy_(effects / effects.sum())
    attention.gains.copy_(weights / attention.fixed)


def fit_blend(head: NodeHead, evidence: Evidence, loss: TotalLoss, offset_units: Tensor, has_network: bool) -> None:
    """Fit the blend of the `head`.

    Args:
        head: The head, whose present blend is the start.
        evidence: The evidence on the validation nodes.
        loss: Their loss.
        offset_units: (outputs,) about the standard error of each offset, in which it is searched, since that of a rare
            class would hardly move otherwise. Zeros leave the offsets alone.
        has_network: Whether there is a network to share with the trees.
    """
    count = len(head.blend_weights)

    def blend_of(values: Tensor) -> Blend:
        return Blend(values[:count], values[count], values[0] * head.offsets + offset_units * values[count + 1 :])

    def objective(values: Tensor) -> Tensor:
        deviations = [
            values[:1].log(),
            values[2:count] / VOTE_SPREAD,
            (values[count : count + 1] - 0.5) / TREE_SHARE_SPREAD,
            offset_units * values[count + 1 :] / OFFSET_SPREAD,
        ]
        return loss(head.blend(evidence, blend_of(values))[1]) + torch.cat(deviations).square().sum() / 2

    share = (0.0, 1.0)  # the bounds of the trees' share
    if evidence.trees is None:
        share = (0.0, 0.0)
    elif not has_network:
        share = (1.0, 1.0)
    start = torch.cat([head.blend_weights, head.offsets.new_tensor([sum(share) / 2]), torch.zeros_like(offset_units)])
    free = (-np.inf, np.inf)
    bounds = [(0.01, 20), (0, MOST_SMOOTHING), *[free] * (count - 2), share, *[free] * len(offset_units)]
    head.blend_weights, head.tree_share, head.offsets = blend_of(_minimize(objective, start, bounds))


def _minimize(objective: Callable[[Tensor], Tensor], start: Tensor, bounds: Sequence[tuple[float, float]]) -> Tensor:
    """The values within their `bounds` that L-BFGS finds for the least `objective`, from `start`."""
    from scipy.optimize import minimize

    def with_gradient(array: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            values = start.new_tensor(array).requires_grad_()
            total = objective(values)
            return total.item(), torch.autograd.grad(total, values)[0].cpu().double().numpy()

    # SciPy's idle BLAS threads would spin on the cores that torch needs for each evaluation.
    with threadpool_limits(1, "blas"):
        found = minimize(
            with_gradient, start.tolist(), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 60}
        )
    return start.new_tensor(found.x)
