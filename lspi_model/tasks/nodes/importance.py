"""Each path's importance: how much the validation loss rises when the model learns nothing from that path."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from ...inputs.tree_table import TreeTable
from .head import Evidence, NodeHead


def path_importance(
    head: NodeHead,
    evidence: Evidence,
    weighted_views: Mapping[str, Tensor],
    tree_table: TreeTable | None,
    rows: np.ndarray,
    loss: Callable[[Tensor], float],
) -> dict[str, float]:
    """Take each view out in turn. Its parts become their means, and its columns are shuffled among the nodes.

    Args:
        head: The fitted head.
        evidence: The evidence on some validation nodes.
        weighted_views: Each view's (nodes, width) part of their embeddings.
        tree_table: What the trees read, if there are any.
        rows: Those nodes.
        loss: Their mean loss, given their (nodes, outputs) outputs.

    Returns:
        The rise of the loss, by view. It is near or below zero for a view that adds nothing to the others.
    """
    table, column_views = np.empty((len(rows), 0)), np.empty(0, str)
    if evidence.trees is not None and tree_table:
        table, column_views = tree_table.take(rows), tree_table.column_views
    shuffled = table[np.random.default_rng(0).permutation(len(rows))]
    whole, importance = loss(head.blend(evidence)[1]), {}
    for name in dict.fromkeys([*weighted_views, *column_views.tolist()]):
        own, trees = evidence.own, evidence.trees
        if name in weighted_views:
            own = own - weighted_views[name] + weighted_views[name].mean(0)
        if name in column_views:
            trees = head.trees(np.where(column_views == name, shuffled, table)).to(own.device)
        without = Evidence(own, _flattened(evidence.neighbors, name), _flattened(evidence.votes, name), trees)
        importance[name] = loss(head.blend(without)[1]) - whole
    return importance


def _flattened(by_path: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The tensors `by_path`, with every row of the path `name` replaced by their mean."""
    return {path: torch.mean(rows, 0).expand_as(rows) if path == name else rows for path, rows in by_path.items()}
