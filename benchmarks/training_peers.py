"""An epoch (one step and one validation pass) of the same networks built from PyG's layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GCNConv, HANConv

import lspi_prep
from lspi_model.inputs.weights import edge_weights

from .selection_peers import torch_csr
from .timing import best_of


def gcn_epoch(artifact: Path) -> float:
    """The paper's network from `GCNConv`, on CSR adjacencies and dense features."""
    with lspi_prep.open_artifact(artifact) as opened:
        nodes = lspi_prep.to_pyg(opened)[opened.target]
        matrices = [torch_csr(edge_weights(opened, name, path.top_t, "score")) for name, path in opened.paths.items()]
    project, head = nn.Linear(nodes.x.shape[1], 64, bias=False), nn.Linear(64, int(nodes.y.max()) + 1)
    convolutions = [GCNConv(64, 64, normalize=False) for _ in matrices]
    attention = nn.Sequential(nn.Linear(64, 128), nn.Tanh(), nn.Linear(128, 1, bias=False))

    def forward(training: bool) -> torch.Tensor:
        projected = project(nodes.x)
        views = torch.stack(
            [conv(projected, matrix).tanh() for conv, matrix in zip(convolutions, matrices, strict=True)]
        )
        views = dropout(views, 0.5, training)
        return head((attention(views).mean(1, keepdim=True).softmax(0) * views).sum(0))

    return _epoch(nn.ModuleList([project, head, attention, *convolutions]), forward, nodes, 6)


def han_epoch(artifact: Path) -> float:
    """`HANConv` with 8 heads of 8."""
    data = lspi_prep.to_pyg(artifact)
    (node_type,) = data.node_types
    nodes = data[node_type]
    conv, head = (
        HANConv(nodes.x.shape[1], 64, data.metadata(), heads=8, dropout=0.6),
        nn.Linear(64, int(nodes.y.max()) + 1),
    )
    return _epoch(
        nn.ModuleList([conv, head]), lambda _: head(conv(data.x_dict, data.edge_index_dict)[node_type]), nodes, 2
    )


def _epoch(model: nn.Module, forward: Callable[[bool], torch.Tensor], nodes: Any, repeats: int) -> float:
    optimizer = torch.optim.Adam(model.parameters(), 0.005, weight_decay=6e-4)

    def epoch() -> None:
        model.train()
        optimizer.zero_grad()
        cross_entropy(forward(True)[nodes.train_mask], nodes.y[nodes.train_mask]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            cross_entropy(forward(False)[nodes.val_mask], nodes.y[nodes.val_mask]).item()

    return best_of(epoch, repeats)
