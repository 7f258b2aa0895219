"""Ways to weigh the edges of a hop."""

import numpy as np
import scipy.sparse as sp

SHRINKAGE = 10
"""This is added to each degree in a cosine, so that one shared neighbour does not make two rare nodes alike."""


def scaled(matrix: sp.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> sp.csr_array:
    """A float32 `matrix` with each row multiplied by its number in `rows`, and each column by its in `columns`."""
    data = matrix.data
    if rows is not None:
        data = data * np.repeat(rows.astype(data.dtype), np.diff(matrix.indptr))
    if columns is not None:
        data = data * columns.astype(data.dtype)[matrix.indices]
    return sp.csr_array((data.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def row_normalised(matrix: sp.csr_array) -> sp.csr_array:
    """A float32 `matrix` of positive weights with each row divided by its sum."""
    lengths = np.diff(matrix.indptr)
    data = matrix.data / np.repeat(matrix.sum(axis=1, dtype=np.float64), lengths)
    return sp.csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def relative_weights(matrix: sp.csr_array) -> sp.csr_array:
    """`matrix` in float32 with each weight `w` as `log2(1 + w / median)`: 1 for the median, and tame for outliers."""
    data = np.ones(matrix.nnz, np.float32)
    if (matrix.data != 1).any():
        logs = np.log2(matrix.data, dtype=np.float64)
        data[:] = np.logaddexp2(0, logs - np.median(logs))
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
