"""HAN (Wang et al., 2019): multi-head attention over each path's neighbours, then over the paths."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from lspi_prep.arguments import checked_arguments
from lspi_prep.artifact.reader import Artifact
from lspi_prep.errors import LspiError

from ..inputs.views import Inputs, InputSpec
from ..settings import TrainSettings
from .edge_types import path_along
from .encoder import Batch, Encoder, users_inputs
from .gat import GraphAttention
from .layers import SemanticAttention
from .sparse import SparseMatrix, compact, on_device


class HANEncoder(Encoder):
    """HAN's layers for one node type: per path a GAT and ELU, then semantic attention.

    Args:
        paths: The names of the meta-paths.
        in_dim: The width of the features.
        hidden_dim: The width of each head.
        num_heads: The number of heads in each layer.
        dropout: The rate on features and on attention weights.
    """

    edges_per_batch = 1_000_000

    def __init__(
        self, paths: Sequence[str], in_dim: int, hidden_dim: int, num_heads: Sequence[int], dropout: float
    ) -> None:
        super().__init__()
        widths = [in_dim, *(hidden_dim * heads for heads in num_heads)]
        self.view_names, self.width = list(paths), widths[-1]
        self.layers = nn.ModuleList(
            nn.ModuleList(GraphAttention(width, hidden_dim, heads, dropout) for _ in paths)
            for width, heads in zip(widths, num_heads, strict=False)
        )
        self.attentions = nn.ModuleList(SemanticAttention(width, len(paths)) for width in widths[1:])

    @classmethod
    def from_spec(cls, spec: InputSpec, settings: TrainSettings) -> Self:
        """An encoder with a GAT for each of `spec`'s paths, sized by `settings`."""
        paths = [view.name for view in spec.path_views]
        return cls(paths, spec.in_dim, settings.hidden, [settings.heads] * settings.layers, settings.dropout)

    def prepare(self, inputs: Inputs, rows: np.ndarray, depth: int | None = None) -> Batch:
        """The features of all nodes within reach, and for each layer its paths' edges and its nodes' places."""
        blocks: list[tuple[list[SparseMatrix], Tensor]] = []
        for _ in range(depth or len(self.layers)):
            sources, matrices = compact([inputs.paths[name][rows] for name in self.view_names], rows)
            places = torch.from_numpy(np.searchsorted(sources, rows)).to(self.device)
            blocks.insert(0, ([SparseMatrix(matrix, self.device) for matrix in matrices], places))
            rows = sources
        features = inputs.features if len(rows) == inputs.features.shape[0] else inputs.features[rows]
        if not torch.is_tensor(features):
            features = on_device(features, self.device)
        return Batch((features, blocks), features.nbytes + sum(m.nbytes for matrices, _ in blocks for m in matrices))

    def views(self, batch: Batch) -> Tensor:
        """Take a prepared `batch` through its layers, giving the last one's (views, nodes, width)."""
        features, blocks = batch.parts
        for number, (matrices, places) in enumerate(blocks):
            gats = self.layers[number].children()
            views = elu(torch.stack([gat(features, edges, places) for gat, edges in zip(gats, matrices, strict=True)]))
            if number + 1 < len(blocks):
                features = self.attentions[number](views)
        return views


class HAN(nn.Module):
    """The Heterogeneous Graph Attention Network with OpenHGNN's arguments, for a training loop of your own.

    Args:
        ntype_meta_paths_dict: Each node type's meta-paths: a list of their names or, as in OpenHGNN, a dict from a name
            to a list of edge types. In an artifact, such a list finds the path that runs along it, whatever its name.
            Each type gets a network of its own.
        in_dim: The width of the features.
        hidden_dim: The width of each head.
        out_dim: The number of outputs for each node.
        num_heads: The number of heads in each layer.
        dropout: The rate on features and on attention weights.

    >>> import scipy.sparse as sp
    >>> model = HAN({"paper": {"PAP": ["pa", "ap"]}}, 4, 8, 3, [2], 0.5)
    >>> model({"PAP": sp.eye_array(5)}, {"paper": torch.ones(5, 4)})["paper"].shape
    torch.Size([5, 3])
    """

    @checked_arguments
    def __init__(
        self,
        ntype_meta_paths_dict: Mapping[str, Any],
        in_dim: int,
        hidden_dim: int,
        out_dim: int,
        num_heads: Sequence[int],
        dropout: float,
    ) -> None:
        super().__init__()
        if not num_heads or min(num_heads) < 1 or not all(map(len, ntype_meta_paths_dict.values())):
            raise LspiError(
                "HAN needs at least one layer, one head in each layer, and one meta-path for each node type."
            )
        for node_type, paths in ntype_meta_paths_dict.items():
            if isinstance(paths, str) or not all(isinstance(name, str) for name in paths):
                raise LspiError(
                    f"Give the meta-paths of {node_type!r} as a list of names, or as a dict from a name to a list of "
                    f"edge types, not as {paths!r}."
                )
        self.node_types = list(ntype_meta_paths_dict)
        self.edge_types = {
            key: dict(paths) for key, paths in ntype_meta_paths_dict.items() if isinstance(paths, Mapping)
        }
        encoders = [
            HANEncoder(list(paths), in_dim, hidden_dim, num_heads, dropout) for paths in ntype_meta_paths_dict.values()
        ]
        self.encoders = nn.ModuleList(encoders)
        self.heads = nn.ModuleList(nn.Linear(encoder.width, out_dim) for encoder in encoders)

    def forward(self, graph: Artifact | Mapping[str, Any], features: Mapping[str, Any]) -> dict[str, Tensor]:
        """The (nodes, out_dim) logits of each node type.

        Args:
            graph: An open artifact, or for each path's name a SciPy matrix whose row `v` holds `v`'s neighbours.
            features: For each node type, a (nodes, in_dim) tensor, array or SciPy matrix.
        """
        logits = {}
        for node_type, module, head in zip(self.node_types, self.encoders, self.heads, strict=True):
            encoder = cast(HANEncoder, module)
            names = [self._name_in(graph, node_type, name) for name in encoder.view_names]
            values, matrices, *_ = users_inputs(graph, features[node_type], names, Artifact.ranked)
            paths = {view: matrices[name] for view, name in zip(encoder.view_names, names, strict=True)}
            if torch.is_tensor(values):
                values = values.to(next(head.parameters()))
            logits[node_type] = head(encoder(encoder.prepare(Inputs(values, paths), np.arange(values.shape[0]))))
        return logits

    def _name_in(self, graph: Artifact | Mapping[str, Any], node_type: str, name: str) -> str:
        """What `graph` calls the path `name` of `node_type`."""
        edge_types = self.edge_types.get(node_type, {}).get(name)
        if not edge_types or not isinstance(graph, Artifact):
            return name
        return path_along(graph, node_type, name, edge_types)
