"""Single rows of a matrix. SciPy's own indexing takes far longer than reading one."""

import numpy as np
import scipy.sparse as sp


def row_entries(matrix: np.ndarray | sp.csr_array, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of the entries in one `row` of `matrix`: those stored, or those that are not zero."""
    if isinstance(matrix, np.ndarray):
        columns = np.flatnonzero(matrix[row])
        return columns, matrix[row, columns]
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]


def dense_row(matrix: np.ndarray | sp.csr_array, row: int) -> np.ndarray:
    """The (columns,) cells of one `row` of `matrix`, which has no repeated entries."""
    columns, values = row_entries(matrix, row)
    cells = np.zeros(matrix.shape[1], matrix.dtype)
    cells[columns] = values
    return cells
