"""A saved model's embeddings, and the nodes that they put nearest to one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lspi_prep.arguments import checked_arguments
from lspi_prep.errors import LspiError, unknown
from lspi_prep.graph import NodeSet
from lspi_prep.graph.id_types import IdType, spellings_of
from lspi_prep.results import NodeTable

from .locating import GraphLike, RunLike, id_list
from .opening import OpenModel, open_model


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings(NodeTable):
    """A learned vector for each of some nodes.

    Attributes:
        ids: The nodes' ids, as text.
        matrix: (nodes, width) float32 vectors. Those of several seeds stand side by side.
        id_type: The type of the column `id`.
    """

    ids: list[str]
    matrix: np.ndarray
    id_type: IdType

    def columns(self) -> dict[str, Any]:
        """The columns `id`, `e0`, `e1` and so on."""
        return {"id": self.id_column()} | {f"e{number}": cells for number, cells in enumerate(self.matrix.T)}


@dataclass(frozen=True, eq=False, repr=False)
class SimilarNodes(NodeTable):
    """The nodes that are most like one node, the most alike first.

    Attributes:
        ids: Their ids, as text.
        similarity: (nodes,) cosines of their embeddings with that node's.
        labels: Each one's known class or value, or None for it. The list itself is None if their type has no labels.
        id_type: The type of the column `id`.
    """

    ids: list[str]
    similarity: np.ndarray
    labels: list[Any] | None
    id_type: IdType

    def columns(self) -> dict[str, Any]:
        """The columns `rank`, `id`, `similarity` and, where there are labels, `label`."""
        columns = {"rank": np.arange(1, len(self.ids) + 1), "id": self.id_column(), "similarity": self.similarity}
        return columns if self.labels is None else columns | {"label": self.labels}


@checked_arguments
def embeddings(
    run: RunLike,
    artifact: GraphLike | None = None,
    *,
    nodes: Any = None,
    node_type: str | None = None,
    extend: bool = False,
    new_graph: bool = False,
    device: str = "auto",
) -> Embeddings:
    """The vectors that a saved model gives the nodes of one type.

    Args:
        run: As for `predict`.
        artifact: As for `predict`.
        nodes: The ids of the nodes. By default, all.
        node_type: With a link model, the type at either end of its relation. By default, the target or the source.
        extend: As for `predict`.
        new_graph: As for `predict`.
        device: `auto`, `cpu` or `cuda`.
    """
    with open_model(run, artifact, new_graph, device, extend) as model:
        node_type = node_type or model.embedded_types[0]
        node_set, ids = _embedded_nodes(model, node_type), id_list(nodes)
        if not ids:
            return Embeddings(
                node_set.node_ids(), _embed(model, node_type, np.arange(node_set.count)), node_set.id_type
            )
        rows = node_set.find(ids, node_type)
        distinct, places = np.unique(rows, return_inverse=True)
        matrix = _embed(model, node_type, distinct)[places]
        return Embeddings(list(map(node_set.node_id, rows.tolist())), matrix, node_set.id_type)


@checked_arguments
def similar(
    run: RunLike,
    artifact: GraphLike | None,
    node: str | float,
    top: int = 10,
    *,
    node_type: str | None = None,
    extend: bool = False,
    new_graph: bool = False,
    device: str = "auto",
) -> SimilarNodes:
    """The other nodes of its type that are most like one node, by the cosine of their learned embeddings.

    Args:
        run: As for `predict`.
        artifact: As for `predict`.
        node: The node's id.
        top: How many nodes to give.
        node_type: With a link model, the node's type. It is needed only if both ends of the relation have that id.
        extend: As for `predict`.
        new_graph: As for `predict`.
        device: `auto`, `cpu` or `cuda`.
    """
    if top < 1:
        raise LspiError(f"top must be at least 1, not {top}.")
    with open_model(run, artifact, new_graph, device, extend) as model:
        graph = model.artifact.graph
        node_type = node_type or _type_with(model, node)
        nodes = _embedded_nodes(model, node_type)
        (row,) = nodes.find([node], node_type)
        matrix = _embed(model, node_type, np.arange(nodes.count))
        lengths = np.maximum(np.linalg.norm(matrix, axis=1), 1e-12)
        cosines = np.clip(matrix @ matrix[row] / (lengths * lengths[row]), -1, 1)
        best = np.argsort(-cosines, kind="stable")[: top + 1]
        best = best[best != row][:top]
        labels = graph.task.typed_labels(graph, node_type, best)
        return SimilarNodes(list(map(nodes.node_id, best.tolist())), cosines[best], labels, nodes.id_type)


def _type_with(model: OpenModel, node: Any) -> str:
    """The embedded type that has a node with this id, or the first type if none has."""
    types = model.embedded_types
    if len(types) == 1:
        return types[0]
    found = [name for name in types if (model.artifact.graph.nodes[name].rows_of(spellings_of(node)) >= 0).any()]
    if len(found) > 1:
        raise LspiError(f"Both {' and '.join(found)} have the id {node!r}. Say which with node_type (--node-type).")
    return (found or types)[0]


def _embedded_nodes(model: OpenModel, node_type: str) -> NodeSet:
    """The nodes of `node_type`, or an error if `model` gives them no embeddings."""
    if node_type not in model.embedded_types:
        raise unknown("embedded node_type", node_type, model.embedded_types)
    if not model.networks[0].encoders:
        raise LspiError(
            f"This model ({model.design.settings.model}) has no network, and so no embeddings. "
            "Train one with --model lspi."
        )
    return model.artifact.graph.nodes[node_type]


@torch.no_grad()
def _embed(model: OpenModel, node_type: str, rows: np.ndarray) -> np.ndarray:
    """The (rows, seeds * width) embeddings of the distinct, ascending `rows` of `node_type`."""
    type_number = model.embedded_types.index(node_type)
    problem = model.problem(rows if type_number == 0 else None)
    by_seed = [model.design.task.embed(network, problem, type_number, rows) for network in model.networks]
    return torch.cat(by_seed, dim=1).cpu().numpy()
