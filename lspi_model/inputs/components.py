"""A label-free summary of each node's neighbourhoods.

Training on a few classes leaves little in an embedding but those classes. These columns keep the rest for whatever
a user fits on the embeddings afterwards. The model's own predictions never use them.
"""

import numpy as np
import scipy.sparse as sp
import torch

from ..models.sparse import SparseMatrix
from .views import Inputs

SAMPLE = 8192
SPREAD = 0.07
"""Each component's standard deviation: small, so that the learned part decides which nodes lie close."""


def principal_components(inputs: Inputs, count: int) -> np.ndarray:
    """The leading `count` components of each node's own plus gathered features in `inputs`, as (nodes, count).

    The axes are found by subspace iteration on a sample of the nodes.
    """
    features, paths = inputs.features, list(inputs.paths.values())
    nodes, rng = features.shape[0], np.random.default_rng(0)
    rows = np.sort(rng.permutation(inputs.fitting_rows)[:SAMPLE])
    own = sp.eye_array(nodes, dtype=np.float32, format="csr")
    gather = SparseMatrix(sp.hstack([matrix[rows] for matrix in (own, *paths)], format="csr"))
    gather.indices %= nodes  # side by side, then folded: the sum of the matrices without merging their entries
    gather.shape = (len(rows), nodes)
    values = torch.from_numpy(features) if isinstance(features, np.ndarray) else SparseMatrix(features)
    transposed = values.T if isinstance(values, torch.Tensor) else values.transposed[0]

    basis = torch.from_numpy(rng.standard_normal((features.shape[1], count + 8), np.float32))
    for remaining in (2, 1, 0):
        sample = gather @ (values @ basis)
        centre = sample.mean(0)
        if remaining:
            basis = torch.linalg.qr(transposed @ (gather.transposed[0] @ (sample - centre))).Q
    variances, axes = torch.linalg.eigh((sample - centre).T @ (sample - centre) / len(rows))
    variances, axes = variances[-count:].flip(0), axes[:, -count:].flip(1)
    axes = axes * SPREAD / (variances.clamp(min=0) + variances.mean() / 10 + 1e-12).sqrt()
    projected = values @ (basis @ axes)
    return (sum((SparseMatrix(matrix) @ projected for matrix in paths), projected) - centre @ axes).numpy()
