"""The embeddings that the predictions for some nodes are blended from."""

from typing import cast

import numpy as np
from torch import Tensor

from ...inputs.batches import embed_once
from ...inputs.views import Inputs
from ...models.network import Network
from .head import NodeHead


def needed_embeddings(network: Network, inputs: Inputs, places: np.ndarray) -> list[Tensor]:
    """Embed only some nodes and, if the head's blend smooths, their kept neighbours.

    Args:
        network: A trained network with a `NodeHead`.
        inputs: The target type's inputs.
        places: Where the nodes are in `inputs`.

    Returns:
        What `NodeHead.evidence` takes: one (nodes of `inputs`, width) tensor with zeros for the nodes that were not
        embedded, or nothing without an encoder.
    """
    if not network.encoders:
        return []
    is_needed = np.zeros(inputs.features.shape[0], bool)
    is_needed[places] = True
    if cast(NodeHead, network.head).smooths and not is_needed.all():
        for matrix in inputs.paths.values():
            is_needed[matrix[places].indices] = True
    encoder, needed = network.encoders[0], np.flatnonzero(is_needed)
    embedded = embed_once(encoder, inputs, needed, network.design.settings.batch_size)
    if is_needed.all():
        return [embedded]
    embeddings = embedded.new_zeros(len(is_needed), encoder.width)
    embeddings[needed] = embedded
    return [embeddings]
