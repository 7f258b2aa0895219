"""Views of the paths' summaries, alone or beside the views of another encoder."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from ..inputs.views import Inputs
from .encoder import Batch, Encoder, InputEffects
from .layers import SemanticAttention, dropout, elu_slopes, glorot
from .sparse import on_device


class SummaryEncoder(Encoder):
    """Embeds nodes by a view `elu(S W)` for each path's summaries `S`.

    Args:
        widths: The width of the summaries, by path.
        width: The width of an embedding.
        dropout: The rate on each view's output.
        of_mixes: Whether it reads the mixes that are kept apart, in place of the summaries.
    """

    edges_per_batch = 2_000_000

    def __init__(self, widths: Mapping[str, int], width: int, dropout: float, of_mixes: bool = False) -> None:
        super().__init__()
        self.view_names, self.width, self.dropout = list(widths), width, dropout
        self.of_mixes = of_mixes
        self.projections = nn.ParameterList(glorot(in_dim, width) for in_dim in widths.values())
        self.bias = nn.Parameter(torch.zeros(len(widths), 1, width))
        self.attentions = nn.ModuleList([SemanticAttention(width, len(widths), floor=1)])

    def prepare(self, inputs: Inputs, rows: np.ndarray, depth: int | None = None) -> Batch:
        """Each path's summaries of the nodes `rows`."""
        matrices = inputs.mixes if self.of_mixes else inputs.summaries
        parts = [on_device(matrices[name][rows], self.device) for name in self.view_names]
        return Batch(parts, sum(matrix.nbytes for matrix in parts))

    def views(self, batch: Batch) -> Tensor:
        """Project and activate a prepared `batch`, giving (views, nodes, width)."""
        projected = [matrix @ weights for matrix, weights in zip(batch.parts, self.projections, strict=True)]
        return dropout(elu(torch.stack(projected) + self.bias), self.dropout, self.training)

    def input_effects(self, inputs: Inputs, place: int, directions: Tensor) -> Iterator[InputEffects]:
        """Each summary's part in its path's view, as `Encoder` says."""
        for name, weights, bias, direction in zip(
            self.view_names, self.projections, self.bias, directions, strict=True
        ):
            cells = sp.csr_array((inputs.mixes if self.of_mixes else inputs.summaries)[name][[place]])
            first = inputs.summaries[name].shape[1] if self.of_mixes else 0
            slopes = elu_slopes(cells, weights, bias[0], direction)
            yield InputEffects(name, "summaries", first + cells.indices, cells.data * slopes[cells.indices])


class JoinedEncoder(Encoder):
    """Attends over the views of several encoders. A path has a view of its name in each that reads it.

    They are trained one after the other. Together, the one that memorises the training nodes fastest would leave the
    others nothing to learn.

    Args:
        members: The encoders, all of one width.
    """

    def __init__(self, members: Sequence[Encoder]) -> None:
        super().__init__()
        self.joined = nn.ModuleList(members)
        self.view_names = [name for member in members for name in member.view_names]
        self.width, self.edges_per_batch = members[0].width, members[0].edges_per_batch
        self.attentions = nn.ModuleList([SemanticAttention(self.width, len(self.view_names), floor=1)])

    @property
    def members(self) -> list[Encoder]:
        """The encoders, in the order of their training."""
        return cast(list[Encoder], list(self.joined))

    def prepare(self, inputs: Inputs, rows: np.ndarray, depth: int | None = None) -> Batch:
        """Each member's batch."""
        batches = [member.prepare(inputs, rows) for member in self.members]
        return Batch(batches, sum(batch.nbytes for batch in batches))

    def views(self, batch: Batch) -> Tensor:
        """The members' (views, nodes, width) views of a prepared `batch`, one after the other."""
        return torch.cat([member.views(own) for member, own in zip(self.members, batch.parts, strict=True)])

    def input_effects(self, inputs: Inputs, place: int, directions: Tensor) -> Iterator[InputEffects]:
        """What each member gives for its own `directions`."""
        sizes = [len(member.view_names) for member in self.members]
        for member, own in zip(self.members, directions.split(sizes), strict=True):
            yield from member.input_effects(inputs, place, own)
