"""A link network's vectors: those of the sources that are asked about, and those that a run saves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...inputs.batches import embed_once
from ...inputs.views import Inputs
from ...models.network import Network


@torch.no_grad()
def link_vectors(network: Network, inputs: Sequence[Inputs], sources: np.ndarray) -> tuple[Tensor, Tensor]:
    """The (nodes, width) vectors that `network` gives all sources and all targets on `inputs`.

    Those of the sources are meaningful only in the ascending rows `sources`.
    """
    size = network.design.settings.batch_size
    targets = embed_once(network.encoders[-1], inputs[-1], np.arange(inputs[-1].features.shape[0]), size)
    if len(inputs) == 1:
        return network.head([targets])
    encoder = network.encoders[0]
    embeddings = targets.new_zeros(inputs[0].features.shape[0], encoder.width)
    embeddings[sources] = embed_once(encoder, inputs[0], sources, size)
    return network.head([embeddings, targets])


def embedding_arrays(embeddings: Sequence[Tensor]) -> dict[str, np.ndarray]:
    """The (nodes, width) `embeddings` of the sources, and of the targets if they are of another type, by file name."""
    names = ("embeddings", "target-embeddings")
    return {name: own.cpu().numpy() for name, own in zip(names, embeddings, strict=False)}
