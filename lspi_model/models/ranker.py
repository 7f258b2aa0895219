"""A small network that ranks each source's candidate targets from their path scores."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from lspi_prep.graph import Features

from .layers import glorot
from .sparse import on_device

HIDDEN = 48
FEATURE_WIDTH = 8
"""The width to which each end's own features are projected."""


class Lists(NamedTuple):
    """Some sources' candidates, padded to one length.

    Attributes:
        sources: (sources,) rows.
        targets: (sources, length) rows, with -1 for padding.
        scores: (sources, length, scores) path scores, each over the largest in its source's list.
        largest: (sources, scores) those largest values.
        source_degrees: (sources,) numbers of input edges.
        target_degrees: (sources, length) the same, as a share of the mean over all targets.
    """

    sources: np.ndarray
    targets: np.ndarray
    scores: Tensor
    largest: Tensor
    source_degrees: Tensor
    target_degrees: Tensor

    def take(self, places: np.ndarray) -> Lists:
        """The lists at these `places`."""
        return Lists._make(field[places] for field in self)


class Ranker(nn.Module):
    """Scores a candidate from its path scores, both ends' degrees and both ends' features.

    Args:
        scores: The number of path scores.
        source_width: The width of the sources' features; 0 for none.
        target_width: The same for the targets.

    Attributes:
        usual_largest: (scores,) the typical `Lists.largest` in training.
    """

    usual_largest: Tensor

    def __init__(self, scores: int, source_width: int, target_width: int) -> None:
        super().__init__()
        self.register_buffer("usual_largest", torch.ones(scores))
        self.source_projection = glorot(source_width, FEATURE_WIDTH)
        self.target_projection = glorot(target_width, FEATURE_WIDTH)
        self.of_pair = nn.Linear(2 * scores + 2, HIDDEN)
        self.of_source = nn.Linear(scores + 2 + FEATURE_WIDTH, HIDDEN, bias=False)
        self.hidden = nn.Linear(HIDDEN, HIDDEN // 2)
        self.output = nn.Linear(HIDDEN // 2, 1)

    def forward(self, lists: Lists, source_features: Features, target_features: Features) -> Tensor:
        """The (sources, length) scores of `lists`, given all sources' and all targets' (nodes, width) features."""
        device = self.usual_largest.device
        scores, largest, source_degrees, target_degrees = (field.to(device) for field in lists[2:])
        sources = _projected(source_features, lists.sources, self.source_projection)
        # A score matters both near the top of its list and by its order of magnitude.
        pair = [
            scores,
            torch.asinh(30 * scores) / 4,
            torch.log1p(target_degrees)[..., None] / 2,
            (target_degrees == 0)[..., None],
        ]
        source = [
            torch.log1p(largest / self.usual_largest),
            torch.log1p(source_degrees)[:, None] / 3,
            (source_degrees == 0)[:, None],
            sources,
        ]
        hidden = silu(self.of_pair(torch.cat(pair, -1)) + self.of_source(torch.cat(source, -1))[:, None])
        outputs = self.output(silu(self.hidden(hidden)))[..., 0]
        if target_features.shape[1]:
            distinct, places = np.unique(np.maximum(lists.targets, 0), return_inverse=True)
            targets = _projected(target_features, distinct, self.target_projection)
            targets = targets.index_select(0, torch.from_numpy(places.ravel()).to(device)).view(*outputs.shape, -1)
            outputs = outputs + (targets * (1 + sources[:, None])).mean(-1)
        return outputs

    def feature_weights(self, sources: np.ndarray, source_features: Features) -> Tensor:
        """(sources, target width) what one unit of each feature of a target adds to its score for each of `sources`."""
        projected = _projected(source_features, sources, self.source_projection)
        return (1 + projected) @ self.target_projection.T / FEATURE_WIDTH


def _projected(features: Features, rows: np.ndarray, projection: Tensor) -> Tensor:
    return on_device(features[rows], projection.device) @ projection
