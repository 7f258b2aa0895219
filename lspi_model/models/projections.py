"""Projections of all nodes' sparse features, which the passes between two steps of training share."""

from functools import cached_property

import scipy.sparse as sp
import torch
from torch import Tensor

from .layers import dropout
from .sparse import SparseMatrix

LEAST_SHARE = 0.4
"""Batches that gather from this share of all nodes between them take the shared projection, not their own."""


class SharedProjections:
    """Projects the (nodes, in_dim) `features` on a `device` once for each state of the weights.

    Validation, the pseudo-labels and both losses of the next step all see the same weights. Their gradients also add
    up before they pass through the projection, so that it takes one backward pass.
    """

    nbytes = 0
    """What it adds to the memory of a batch."""

    def __init__(self, features: sp.csr_array, device: torch.device) -> None:
        self._features, self._device = features, device
        self._whole: dict[Tensor, Tensor] = {}
        self._dropped: dict[Tensor, Tensor] = {}

    @cached_property
    def _matrix(self) -> SparseMatrix:
        return SparseMatrix(self._features, self._device)

    def projected(self, weights: Tensor, rate: float, training: bool) -> Tensor:
        """The (nodes, width) product with the (in_dim, width) `weights`, under dropout at `rate` while `training`."""
        with torch.enable_grad():  # a later pass may need the gradient, even if this one does not
            if weights not in self._whole:
                self._whole[weights] = self._matrix @ weights
            if not training:
                return self._whole[weights]
            if weights not in self._dropped:
                self._dropped[weights] = dropout(self._whole[weights], rate, training)
            return self._dropped[weights]

    def forget(self) -> None:
        """Drop the products. It must be called whenever the weights have changed."""
        self._whole.clear()
        self._dropped.clear()
