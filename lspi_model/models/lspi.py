"""LSPI (Eq. 11-16): a graph convolution per meta-path, and attention across the paths."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from lspi_prep.arguments import checked_arguments
from lspi_prep.artifact.reader import Artifact

from ..inputs.views import OWN_VIEW, Inputs, InputSpec
from ..inputs.weights import edge_weights
from ..settings import TrainSettings
from .encoder import Batch, Encoder, InputEffects, users_inputs
from .layers import SemanticAttention, dropout, elu_slopes, glorot
from .projections import LEAST_SHARE, SharedProjections
from .sparse import compact, multiply, on_device


class LSPIEncoder(Encoder):
    """Embeds nodes by attention over views, one for each path's adjacency `A`.

    By default a view is `elu(A X W)`, with a `W` of its own. With `shared_projection` it is `tanh(A tanh(X W) V)`,
    where all paths share Eq. 11's `W` and Eq. 12's `V`, and tanh stands as in the authors' code. Without any path,
    this is the features-only model.

    Args:
        paths: The names of the meta-paths.
        in_dim: The width of the features `X`.
        settings: The width, the dropout rates, and the choice of views and projections.
    """

    edges_per_batch = 2_000_000

    def __init__(self, paths: Sequence[str], in_dim: int, settings: TrainSettings) -> None:
        super().__init__()
        self.paths, self.settings, self.width = list(paths), settings, settings.hidden
        self.has_own_view = settings.own_view or not paths
        self.view_names = [*paths, OWN_VIEW] if self.has_own_view else list(paths)
        views = len(self.view_names)
        self.convolution = None
        if settings.shared_projection:
            self.projections = nn.ParameterList([glorot(in_dim, self.width)])
            nn.init.uniform_(self.projections[0], -(in_dim**-0.5), in_dim**-0.5)  # as `nn.Linear` starts
            self.convolution = glorot(self.width, self.width)
        else:
            self.projections = nn.ParameterList(glorot(in_dim, self.width) for _ in range(views))
        self.bias = nn.Parameter(torch.zeros(views, 1, self.width))
        self.attentions = nn.ModuleList([SemanticAttention(self.width, views, settings.attention_floor)])

    @classmethod
    def from_spec(cls, spec: InputSpec, settings: TrainSettings) -> Self:
        """An encoder with a view for each of `spec`'s paths, sized by `settings`."""
        return cls([view.name for view in spec.path_views], spec.in_dim, settings)

    def prepare(self, inputs: Inputs, rows: np.ndarray, depth: int | None = None) -> Batch:
        """For each projection: the features that it takes, then the matrices that gather from the result, if any."""
        features = inputs.features
        gathers = [inputs.paths[name][rows] for name in self.paths]
        groups: list[list[Any]]
        if self.settings.shared_projection:
            if self.has_own_view:
                identity = (np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1))
                gathers.append(sp.csr_array(identity, (len(rows), features.shape[0])))
            groups = [_narrowed(features, gathers)]
        else:
            if isinstance(features, np.ndarray):  # `A X` is no wider than `X`, so gather once for all epochs
                groups = [[multiply(matrix, features)] for matrix in gathers]
            else:
                groups = [_shared_or_narrowed(inputs, matrix) for matrix in gathers]
            if self.has_own_view:
                groups.append([features[rows]])
        parts = [[self._on_device(matrix) for matrix in group] for group in groups]
        return Batch(parts, sum(matrix.nbytes for group in parts for matrix in group))

    def _on_device(self, matrix: np.ndarray | sp.csr_array | SharedProjections) -> Any:
        return matrix if isinstance(matrix, SharedProjections) else on_device(matrix, self.device)

    def views(self, batch: Batch) -> Tensor:
        """Project, gather and activate a prepared `batch`, giving (views, nodes, width)."""
        gathered = []
        for projection, (features, *gathers) in zip(self.projections, batch.parts, strict=True):
            if isinstance(features, SharedProjections):
                gathered.append(gathers[0] @ features.projected(projection, self.settings.input_dropout, self.training))
                continue
            projected = features @ projection
            if self.settings.shared_projection:
                projected = torch.tanh(projected)
            if gathers:
                projected = dropout(projected, self.settings.input_dropout, self.training)
                gathered += [matrix @ projected for matrix in gathers]
            else:
                gathered.append(projected)
        views = torch.stack(gathered)
        views = elu(views + self.bias) if self.convolution is None else torch.tanh(views @ self.convolution + self.bias)
        return dropout(views, self.settings.dropout, self.training)

    def input_effects(self, inputs: Inputs, place: int, directions: Tensor) -> Iterator[InputEffects]:
        """Each kept neighbour's part in a path's view, and each feature's in the node's own, as `Encoder` says."""
        if self.settings.shared_projection:
            return
        for name, weights, bias, direction in zip(
            self.view_names, self.projections, self.bias, directions, strict=True
        ):
            if name in self.paths:
                gather = inputs.paths[name][[place]]
                features = inputs.features[gather.indices]
                slopes = elu_slopes(gather.data[None] @ features, weights, bias[0], direction)
                yield InputEffects(name, "neighbors", gather.indices, gather.data * (features @ slopes))
            else:
                own = sp.csr_array(inputs.features[[place]])
                slopes = elu_slopes(own, weights, bias[0], direction)
                yield InputEffects(name, "features", own.indices, own.data * slopes[own.indices])


class LSPI(nn.Module):
    """LSPI's network with a linear head, for a training loop of your own.

    Args:
        metapaths: The names of the paths to gather along.
        in_dim: The width of the features.
        out_dim: The number of outputs for each node.
        settings: The width, dropout, views and edge weighting. By default, those of the default recipe.

    >>> model = LSPI(["PAP"], 4, 3, TrainSettings.for_recipe("paper", hidden=8))
    >>> model({"PAP": sp.eye_array(5)}, torch.ones(5, 4)).shape
    torch.Size([5, 3])
    """

    @checked_arguments
    def __init__(
        self, metapaths: Sequence[str], in_dim: int, out_dim: int, settings: TrainSettings | None = None
    ) -> None:
        super().__init__()
        self.encoder = LSPIEncoder(metapaths, in_dim, settings or TrainSettings())
        self.head = nn.Linear(self.encoder.width, out_dim)

    def forward(self, graph: Artifact | Mapping[str, Any], features: Any) -> Tensor:
        """The (nodes, out_dim) logits of every node.

        Args:
            graph: An open artifact, or for each path's name a SciPy matrix whose row `v` holds the weights with which
                node `v` gathers.
            features: (nodes, in_dim) tensor, array or SciPy matrix. They are constants, and get no gradient.
        """
        values, paths, *_ = users_inputs(graph, features, self.encoder.paths, self._edge_weights)
        if torch.is_tensor(values):
            values = values.detach().float().cpu().numpy()
        return self.head(self.encoder(self.encoder.prepare(Inputs(values, paths), np.arange(values.shape[0]))))

    def _edge_weights(self, artifact: Artifact, name: str) -> sp.csr_array:
        return edge_weights(artifact, name, artifact.paths[name].top_t, self.encoder.settings.weighting)


def _shared_or_narrowed(inputs: Inputs, gather: sp.csr_array) -> list[Any]:
    """The shared projections and the matrix `gather`, if it reaches enough nodes; and else what `_narrowed` gives."""
    if inputs.shared:
        reached = np.count_nonzero(np.bincount(gather.indices))
        if inputs.shared_by * reached >= LEAST_SHARE * gather.shape[1]:
            return [inputs.shared, gather]
    return _narrowed(inputs.features, [gather])


def _narrowed(features: np.ndarray | sp.csr_array, gathers: list[sp.csr_array]) -> list[np.ndarray | sp.csr_array]:
    """The features of the nodes that the matrices gather from, and then the matrices over those nodes alone."""
    sources, gathers = compact(gathers)
    return [features if len(sources) == features.shape[0] else features[sources], *gathers]
