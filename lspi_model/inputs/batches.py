"""Nodes in batches that fit a step. A graph that fits one step is simply one batch."""

from collections.abc import Iterator

import numpy as np
import torch

from ..models.encoder import Batch, Encoder
from ..models.projections import SharedProjections
from .views import Inputs

FEWEST_NODES, MOST_NODES = 32, 4096
CACHE_BYTES = 1 << 29


def batch_nodes(encoder: Encoder, inputs: Inputs) -> int:
    """How many nodes of `inputs` fit in one step of `encoder`."""
    rows = inputs.fitting_rows
    edges_per_node = sum(np.diff(matrix.indptr)[rows].sum() for matrix in inputs.paths.values()) / max(len(rows), 1)
    return int(np.clip(encoder.edges_per_batch // max(edges_per_node, 1), FEWEST_NODES, MOST_NODES))


class Batches:
    """Fixed batches of nodes. Indexing or iterating gives a batch's ascending rows, and what the encoder prepared.

    Args:
        encoder: Prepares each batch.
        inputs: The inputs of the nodes' type.
        rows: (nodes,) row numbers, in the order in which they are dealt into batches.
        size: The most nodes in a batch; 0 takes as many as fit.
        depth: How many of the encoder's layers to prepare for; None is all.
        cache_bytes: Prepared batches are kept for as long as they fit in this much memory.
        same_weights: Whether no step of training lies between the batches, so that all can share a projection.
    """

    def __init__(
        self,
        encoder: Encoder,
        inputs: Inputs,
        rows: np.ndarray,
        size: int = 0,
        depth: int | None = None,
        cache_bytes: int = CACHE_BYTES,
        same_weights: bool = False,
    ) -> None:
        self._encoder, self._depth, self._free_bytes = encoder, depth, cache_bytes
        count = -(-len(rows) // (size or batch_nodes(encoder, inputs)))
        self._inputs = inputs._replace(shared_by=count) if same_weights else inputs
        self._rows = [np.sort(part) for part in np.array_split(rows, count)] if count else []
        self._cache: dict[int, Batch] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> tuple[np.ndarray, Batch]:
        rows = self._rows[number]
        if number in self._cache:
            return rows, self._cache[number]
        batch = self._encoder.prepare(self._inputs, rows, self._depth)
        if batch.nbytes <= self._free_bytes:
            self._cache[number] = batch
            self._free_bytes -= batch.nbytes
        return rows, batch

    def __iter__(self) -> Iterator[tuple[np.ndarray, Batch]]:
        return (self[number] for number in range(len(self)))


def all_nodes(encoder: Encoder, inputs: Inputs, size: int = 0, cache_bytes: int = 0) -> Batches:
    """`Batches` of every node in row order, with the same parameters. By default none is kept."""
    return Batches(encoder, inputs, np.arange(inputs.features.shape[0]), size, cache_bytes=cache_bytes)


@torch.no_grad()
def fix_attention(encoder: Encoder, inputs: Inputs, size: int = 0) -> None:
    """Set each layer's path weights from all the `fitting_rows` of `inputs` (Eq. 14), taken in batches of `size`.

    From then on, no prediction depends on its batch.
    """
    encoder.eval()
    for depth, attention in enumerate(encoder.attentions, 1):
        batches = Batches(encoder, inputs, inputs.fitting_rows, size, depth, cache_bytes=0)
        attention.fix(encoder.views(batch) for _, batch in batches)  # type: ignore[operator]


@torch.no_grad()
def embed(encoder: Encoder, batches: Batches) -> torch.Tensor:
    """The (nodes, width) embeddings that `encoder` gives the nodes of `batches`, in their order."""
    encoder.eval()
    return torch.cat([encoder(batch) for _, batch in batches])


def embed_once(encoder: Encoder, inputs: Inputs, rows: np.ndarray, size: int) -> torch.Tensor:
    """As `embed`, for the ascending `rows` of `inputs`, in batches of `size` that are not needed again."""
    inputs = inputs._replace(shared=SharedProjections(inputs.features, encoder.device))
    return embed(encoder, Batches(encoder, inputs, rows, size, cache_bytes=0, same_weights=True))
