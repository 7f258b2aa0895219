"""The part of an alternating least squares step that runs over the edges."""

import numpy as np

from .jit import kernel, uint64
from .lanes import LANES, add_floats, fma, load, store, zeros


@kernel
def add_edge_terms(
    indptr: np.ndarray, indices: np.ndarray, columns: np.ndarray, vectors: np.ndarray, weight: float, out: np.ndarray
) -> None:
    """For each edge from `r` to `c`, add `weight * dot(vectors[r], columns[c]) * columns[c]` to `out[r]`.

    Args:
        indptr: Where each row's edges start, int64 of shape (rows + 1,).
        indices: The column of each edge, int32.
        columns: The columns' factors, float32 of shape (columns, rank). The rank is a multiple of `LANES`.
        vectors: A vector for each row, float32 of shape (rows, rank).
        weight: The weight of an edge.
        out: Float32 of shape (rows, rank).
    """
    rank = uint64(columns.shape[1])
    for row in range(uint64(len(vectors))):
        own = row * rank
        for edge in range(uint64(indptr[row]), uint64(indptr[row + uint64(1)])):
            other, products = uint64(indices[edge]) * rank, zeros(vectors)
            for k in range(uint64(0), rank, uint64(LANES)):
                products = fma(load(vectors, own + k), load(columns, other + k), products)
            factor = add_floats(products) * np.float32(weight)
            for k in range(uint64(0), rank, uint64(LANES)):
                store(out, own + k, fma(load(columns, other + k), factor, load(out, own + k)))
